"""A site's model in this process's memory, kept current from the store."""

import threading
from contextlib import nullcontext

from tagstream.model.model import Model
from tagstream.stores.base import Cursor, Store
from tagstream.warm_up import compile_kernels

_PAGE = 2000  # entries applied at a stretch, while readers wait
_SPARE_POSTS = 10_000  # forgotten posts that may take up room in any model


class Replica:
    """Hold `lock` while using `model`."""

    def __init__(self, store: Store, site: str) -> None:
        compile_kernels()
        self._store, self._site = store, site
        self._cursor = Cursor()
        self._following = threading.Lock()
        self.lock = threading.Lock()
        self.model = Model("en")

    def catch_up(self, language: str | None = None) -> int:
        """Apply what had been written when the call began, and return how many writes that was."""
        with self._following:
            model, cursor = self.model, self._cursor
            if (language or model.language) != model.language or model.forgotten > len(model) + _SPARE_POSTS:
                cursor = Cursor()
            applied, behind = 0, None
            while behind is None or applied < behind:
                changes = self._store.changes(self._site, cursor, _PAGE)
                if changes.from_scratch or cursor == Cursor():  # readers keep the old model until the new one is whole
                    model, applied, behind = Model(language or model.language), 0, None
                if behind is None or not changes.remaining:
                    behind = applied + len(changes.entries) + changes.remaining
                if in_use := model is self.model:
                    self._cursor = Cursor()  # Ctrl-C or lack of memory can leave it half changed, and then it reloads
                with self.lock if in_use else nullcontext():
                    model.apply(changes.entries)
                applied, cursor = applied + len(changes.entries), changes.cursor
                if in_use:
                    self._cursor = cursor
            if model is not self.model:
                with self.lock:
                    self.model, self._cursor = model, cursor
            return behind


class Replicas(dict[str, Replica]):
    """By site. Everything in one process can share them."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __missing__(self, site: str) -> Replica:
        return self.setdefault(site, Replica(self._store, site))
