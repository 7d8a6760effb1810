"""The decider's weights as they are stored for a model, with the id of the feature list that they were trained on."""

from collections.abc import Mapping
from typing import NamedTuple

from tagstream.decision.classifier import MetaClassifier
from tagstream.decision.format_1 import upgraded_classifier
from tagstream.errors import DamagedState
from tagstream.ledger import ModelId
from tagstream.model.features import FORMAT_1_FEATURE_LIST, check_feature_list
from tagstream.stores.base import DOCUMENTS, Store

WEIGHTS, FEATURE_LIST = "weights", "feature_list"


class StoredWeights(NamedTuple):
    """A model without any starts from the shipped weights."""

    content: bytes | None = None
    feature_list: str | None = None

    def classifier(self, site: str) -> MetaClassifier:
        """Raises `DamagedState` if the weights are damaged, or are for features that this release does not know."""
        try:
            if (
                self.content is not None
                and check_feature_list(self.feature_list, "the stored weights") == FORMAT_1_FEATURE_LIST
            ):
                return upgraded_classifier(self.content)
            return MetaClassifier.from_bytes(self.content)
        except DamagedState as error:
            raise DamagedState(f"{error}; `tagstream repair --site {site}` discards them") from None

    def is_usable(self) -> bool:
        try:
            self.classifier("")
        except DamagedState:
            return False
        return True

    def as_records(self) -> Mapping[str, bytes | None]:
        return {WEIGHTS: self.content, FEATURE_LIST: None if self.feature_list is None else self.feature_list.encode()}


def read_weights(store: Store, model: ModelId) -> StoredWeights:
    content, feature_list = store.get(model, DOCUMENTS, [WEIGHTS, FEATURE_LIST])
    return StoredWeights(content, None if feature_list is None else feature_list.decode(errors="replace"))


def write_weights(store: Store, model: ModelId, new: StoredWeights, expected: StoredWeights | None = None) -> bool:
    """With `expected`, only if those are still the stored ones. Says whether it wrote."""
    check = {} if expected is None else {WEIGHTS: expected.content}
    return store.write(records={(model, DOCUMENTS): new.as_records()}, expected={(model, DOCUMENTS): check})
