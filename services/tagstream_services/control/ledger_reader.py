"""Reading a whole ledger while it is being written."""

from collections.abc import Iterator

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Entry
from tagstream.stores.base import Cursor, Store

_PAGE = 2000  # few enough for one write to Redis


class LedgerReader:
    """Each loop over it yields pages of what was written since the last. A post that changes meanwhile comes again."""

    def __init__(self, store: Store, model: str) -> None:
        self._store, self._model, self._cursor = store, model, Cursor()

    def __iter__(self) -> Iterator[list[Entry]]:
        while True:
            changes = self._store.changes(self._model, self._cursor, _PAGE)
            if changes.from_scratch and self._cursor.sequence:
                raise Unavailable("the store was restarted or emptied while its ledger was being read: try again")
            self._cursor = changes.cursor
            yield changes.entries
            if not changes.remaining:
                return
