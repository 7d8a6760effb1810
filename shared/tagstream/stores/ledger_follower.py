"""Reading a ledger while it is being written."""

from collections.abc import Iterator
from dataclasses import replace

from tagstream.ledger import ModelId
from tagstream.stores.base import Changes, Cursor, Store

PAGE = 2000  # entries: few enough for one write to Redis, or for a model's readers to wait for


class LedgerFollower:
    """Each call of `pages` yields what was written since the last. A post that changes meanwhile comes again.

    A reader has an exact copy if it empties its own at each page that is `from_scratch`, and puts each entry in
    place of the one that it has for that post. With `newest`, older writes than about that many are skipped.
    A reader that keeps no entries gives a `start` whose `replaced` is set, and unlearns each page's `replaced`.
    """

    def __init__(self, store: Store, model: ModelId, newest: int | None = None, start: Cursor | None = None) -> None:
        self._store, self._model, self._newest = store, model, newest
        self.cursor = start or Cursor()
        self._from_scratch = not self.cursor.sequence

    def pages(self) -> Iterator[Changes]:
        """At least one page. After an error of the store, the next call goes on from the same position."""
        while True:
            page = self._store.changes(self._model, self.cursor, PAGE)
            self.cursor = page.cursor
            if self._newest is not None and page.remaining > self._newest:
                self.cursor = replace(page.cursor, sequence=page.cursor.sequence + page.remaining - self._newest)
                self._from_scratch = True
                continue
            if self._from_scratch:
                page, self._from_scratch = replace(page, from_scratch=True), False
            yield page
            if not page.remaining:
                return
