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
        self.defers_fits = False  # a server sets it. Without it, results never depend on timing.
        self.loaded = WeakValueDictionary[ModelId, Replica]()

    def __getitem__(self, model: ModelId) -> Replica:
        with self._lock:
            if not (replica := self.loaded.get(model)):
                replica = self.loaded[model] = Replica(self._store, model, defers_fits=self.defers_fits)
            return replica

    def items(self) -> list[tuple[ModelId, Replica]]:
        with self._lock:
            return list(self.loaded.items())

    def behind(self) -> int:
        return sum(replica.behind for _, replica in self.items())
