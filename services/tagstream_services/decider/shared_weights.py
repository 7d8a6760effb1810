"""One model's meta-classifier, pooled with those of the other deciders through the store."""

import numpy as np

from tagstream.decision.classifier import MetaClassifier, TrainingBatch
from tagstream.ledger import ModelId
from tagstream.model.features import FEATURE_LIST
from tagstream.model.tables.arrays import Floats
from tagstream.stores.base import Store
from tagstream_services.sites.weights import StoredWeights, read_weights, write_weights


class SharedWeights:
    """Both `load` and `share` raise `DamagedState` for stored weights that cannot be used, and leave them alone."""

    def __init__(self, store: Store, model: ModelId) -> None:
        self._store, self._model = store, model
        self.classifier, self._loaded = MetaClassifier(), StoredWeights()
        self._shared: Floats | None = None  # once this one trains: its state as last read or written

    def load(self) -> None:
        """Until this one trains, use the stored weights as they are. Other threads may be using `classifier`."""
        if self._shared is None and (stored := read_weights(self._store, self._model)) != self._loaded:
            self.classifier, self._loaded = stored.classifier(self._model.site), stored

    def learn(self, batch: TrainingBatch) -> None:
        if self._shared is None:
            self._shared = self.classifier.state.copy()
        self.classifier.learn(batch)

    def share(self) -> None:
        """Add what was learned here to what the others have stored, and go on from the sum."""
        if (shared := self._shared) is None:
            return
        mine = self.classifier.state
        while True:
            stored = read_weights(self._store, self._model)
            pooled = theirs = shared if stored.content is None else stored.classifier(self._model.site).state
            if np.array_equal(mine, shared):
                break
            pooled = mine if np.array_equal(theirs, shared) else theirs + (mine - shared)
            new = StoredWeights(MetaClassifier.serialize(pooled), FEATURE_LIST)
            if write_weights(self._store, self._model, new, expected=stored):
                break
        self.classifier.set_state(pooled)
        self._shared = pooled.copy()
