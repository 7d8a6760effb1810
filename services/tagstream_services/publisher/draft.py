"""Changes to several records that take effect together, or not at all."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

from tagstream.errors import Unavailable
from tagstream.stores.base import Store, Tables

T = TypeVar("T")

_ATTEMPTS = 50


class Draft:
    """Remembers what it has read, so that it is written only if all of that still stands. It sees its own writes."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.read: dict[tuple[str, str], dict[str, bytes | None]] = defaultdict(dict)
        self.written: dict[tuple[str, str], dict[str, bytes | None]] = defaultdict(dict)

    def load(self, site: str, table: str, keys: Iterable[str]) -> None:
        """Read in one trip what `get` will be asked for."""
        read = self.read[site, table]
        if missing := [key for key in keys if key not in read]:
            read.update(zip(missing, self.store.get(site, table, missing), strict=True))

    def get(self, site: str, table: str, key: str) -> bytes | None:
        if key in (written := self.written.get((site, table), {})):
            return written[key]
        self.load(site, table, [key])
        return self.read[site, table][key]

    def put(self, site: str, table: str, key: str, content: bytes | None) -> None:
        self.written[site, table][key] = content


def transact(store: Store, change: Callable[[Draft], T], put_if: Callable[[Tables, Tables], bool] | None = None) -> T:
    """Draft a change and write it, starting over whenever another writer came between.

    A `put_if` in place of the store's is called even if the draft is empty.
    """
    for _ in range(_ATTEMPTS):
        draft = Draft(store)
        made = change(draft)
        if not (draft.written or put_if) or (put_if or store.put_if)(draft.read, draft.written):
            return made
    raise Unavailable("other writers keep changing the same results")
