"""The replicas that one process has loaded."""

import threading
from weakref import WeakValueDictionary

from tagstream.ledger import ModelId
from tagstream.stores.base import Store
from tagstream_services.sites.replica import Replica


class Replicas:
    """One replica of each model for a whole process. It is freed once no step holds it."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self.loaded = WeakValueDictionary[ModelId, Replica]()

    def __getitem__(self, model: ModelId) -> Replica:
        with self._lock:
            return self.loaded.get(model) or self.loaded.setdefault(model, Replica(self._store, model))

    def items(self) -> list[tuple[ModelId, Replica]]:
        with self._lock:
            return list(self.loaded.items())

    def behind(self) -> int:
        return sum(replica.behind for _, replica in self.items())
