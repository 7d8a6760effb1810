"""Numbered records in SQLite, for the change feed's history and for notices."""

from collections.abc import Mapping
from sqlite3 import Connection

from tagstream.stores.base import NO_SITE

ROWS = "FROM records WHERE site = ? AND name = ?"


class NumberedLog:
    """Records by number. They are kept among the others, so that a file of any format has room for them."""

    def __init__(self, db: Connection, name: str) -> None:
        self._db, self._table = db, (NO_SITE, name)

    def add(self, records: Mapping[int, bytes]) -> None:
        rows = [(*self._table, _key(number), content) for number, content in records.items()]
        self._db.executemany("REPLACE INTO records VALUES (?, ?, ?, ?)", rows)

    def append(self, content: bytes, kept: int) -> None:
        """Under the next number. Only the last `kept` records stay."""
        self.add({(number := self.last() + 1): content})
        self.trim(number - kept)

    def after(self, number: int, limit: int = -1) -> dict[int, bytes]:
        query = f"SELECT key, content {ROWS} AND key > ? ORDER BY key LIMIT ?"
        return {int(key): content for key, content in self._db.execute(query, (*self._table, _key(number), limit))}

    def holds(self, content: bytes) -> bool:
        query = f"SELECT 1 {ROWS} AND content = ? ORDER BY key DESC LIMIT 1"
        return self._db.execute(query, (*self._table, content)).fetchone() is not None

    def last(self, through: int = 10**15 - 1) -> int:
        """The highest number up to this one, or 0."""
        (key,) = self._db.execute(f"SELECT max(key) {ROWS} AND key <= ?", (*self._table, _key(through))).fetchone()
        return int(key or 0)

    def trim(self, through: int) -> int:
        """Returns the highest number that it has removed, or 0."""
        if through <= 0 or not (last := self.last(through)):
            return 0
        self._db.execute(f"DELETE {ROWS} AND key <= ?", (*self._table, _key(last)))
        return last


def _key(number: int) -> str:
    return f"{number:015d}"
