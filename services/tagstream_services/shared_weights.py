"""One site's meta-classifier, pooled with those of the other deciders through the store."""

import numpy as np

from tagstream.decision.classifier import MetaClassifier
from tagstream.stores.base import Store
from tagstream_services.documents import WEIGHTS


class SharedWeights:
    def __init__(self, store: Store, site: str) -> None:
        self._store, self._site = store, site
        self.classifier = MetaClassifier.from_bytes(store.read(site, WEIGHTS))
        self._shared = self.classifier.state.copy()  # the state as last read or written

    def share(self) -> None:
        """Add what was learned here to what the others have stored, and go on from the sum."""
        mine = self.classifier.state
        while True:
            stored = self._store.read(self._site, WEIGHTS)
            theirs = self._shared if stored is None else self.classifier.parse(stored)
            if np.array_equal(mine, self._shared):
                pooled = theirs
                break
            pooled = mine if np.array_equal(theirs, self._shared) else theirs + (mine - self._shared)
            if self._store.swap(self._site, WEIGHTS, stored, pooled.astype("<f4").tobytes()):
                break
        self.classifier.set_state(pooled)
        self._shared = pooled.copy()
