"""The decider's weights as they are stored for a model, with the id of the feature list that they were trained on."""

import threading
from collections.abc import Mapping
from typing import NamedTuple
from weakref import WeakValueDictionary

from tagstream.decision.classifier import MetaClassifier
from tagstream.decision.format_1 import upgraded_classifier
from tagstream.errors import DamagedState
from tagstream.ledger import ModelId
from tagstream.model.features import FORMAT_1_FEATURE_LIST, check_feature_list
from tagstream.stores.base import DOCUMENTS, Store
from tagstream.stores.notice_follower import NoticeFollower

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


class Revision:
    """Stands for a site's stored weights for as long as they are unchanged."""


class WeightsRevisions:
    """Tells whether weights have changed, in one small read. Safe across threads."""

    def __init__(self, store: Store) -> None:
        self._notices, self._lock = NoticeFollower(store, [WEIGHTS, FEATURE_LIST]), threading.Lock()
        self._current = WeakValueDictionary[str, Revision]()

    def of(self, site: str) -> Revision:
        """Ask before reading the weights. The same object again means that they need not be read."""
        with self._lock:
            for changed in self._notices.changed(self._current.keys):
                self._current.pop(changed, None)
            return self._current.setdefault(site, Revision())


def read_weights(store: Store, model: ModelId) -> StoredWeights:
    content, feature_list = store.get(model, DOCUMENTS, [WEIGHTS, FEATURE_LIST])
    return StoredWeights(content, None if feature_list is None else feature_list.decode(errors="replace"))


def write_weights(store: Store, model: ModelId, new: StoredWeights, expected: StoredWeights | None = None) -> bool:
    """With `expected`, only if those are still the stored ones. Says whether it wrote."""
    check = {} if expected is None else {WEIGHTS: expected.content}
    return store.write(records={(model, DOCUMENTS): new.as_records()}, expected={(model, DOCUMENTS): check})
