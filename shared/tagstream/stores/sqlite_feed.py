"""A ledger in SQLite as a change feed: the numbering of its entries, and the history that its readers need."""

import secrets
from collections.abc import Mapping
from sqlite3 import Connection

import orjson

from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Entry
from tagstream.stores import base
from tagstream.stores.base import NO_SITE, Changes, Cursor
from tagstream.stores.sqlite_log import ROWS, NumberedLog


class Feed:
    """Within one transaction. It does what `lua/changes.lua` and `lua/write.lua` do in Redis."""

    _lineage: str  # the last write's random name
    _head: int  # the last sequence number
    _complete_after: int  # no entry is missing that was replaced after this number
    _erasures: int

    def __init__(self, db: Connection, model: ModelId) -> None:
        self._db, self._model, self._name = db, model, str(model)
        self._writes, self._replaced = NumberedLog(db, f"writes of {model}"), NumberedLog(db, f"replaced in {model}")
        self._state = NO_SITE, "feeds", self._name
        head = db.execute("SELECT lineage, sequence FROM sites WHERE site = ?", (self._name,)).fetchone()
        self._lineage, self._head = head or ("", 0)
        state = db.execute(f"SELECT content {ROWS} AND key = ?", self._state).fetchone()
        # Format 1 kept no replaced entries.
        self._complete_after, self._erasures = orjson.loads(state[0]) if state else (self._head, 0)

    def changes(self, cursor: Cursor, limit: int, address: str) -> Changes:
        from_scratch, records, through = not self._continues(cursor), dict[int, bytes](), self._head
        if not from_scratch and cursor.replaced is not None:
            records = self._replaced.after(cursor.replaced, limit)
            if len(records) == limit:  # more may follow, and all of them come before any entry
                through, limit = max(records, default=cursor.replaced), 0
        after = 0 if from_scratch else cursor.sequence
        query = "SELECT sequence, entry FROM ledger WHERE site = ? AND sequence > ? ORDER BY sequence LIMIT ?"
        rows = self._db.execute(query, (self._name, after, limit)).fetchall()
        reached = rows[-1][0] if rows else after
        return Changes(
            list(base.parse_entries([entry for _, entry in rows], self._model, address)),
            Cursor(self._lineage, reached, None if cursor.replaced is None else through, self._erasures),
            from_scratch,
            self._head - reached,
            base.parse_replaced(records.values(), cursor, self._model, address),
        )

    def append(self, written: Mapping[str, Entry], replaced: Mapping[str, bytes]) -> None:
        """`replaced` has the records of the learned entries that these take the place of."""
        numbers = {post: number for number, post in enumerate(written, self._head + 1)}
        self._keep_state(self._head - base.HISTORY_KEPT)
        self._replaced.add({numbers[post]: b"%d %b" % (self._number(post), old) for post, old in replaced.items()})
        self._db.executemany(
            "REPLACE INTO ledger VALUES (?, ?, ?, ?)",
            [(self._name, numbers[post], post, entry.SerializeToString()) for post, entry in written.items()],
        )
        if self._lineage:
            self._writes.append(self._lineage.encode(), base.HISTORY_KEPT)
        head = self._name, secrets.token_hex(8), self._head + len(written)
        self._db.execute("REPLACE INTO sites VALUES (?, ?, ?)", head)

    def forget_replaced(self, through: int) -> None:
        if self._lineage:
            self._erasures += 1
            self._keep_state(through)

    def drop(self) -> None:
        self._writes.trim(self._writes.last())
        self._replaced.trim(self._head)
        self._db.execute(f"DELETE {ROWS} AND key = ?", self._state)
        for table in "sites", "ledger":
            self._db.execute(f"DELETE FROM {table} WHERE site = ?", (self._name,))

    def _continues(self, cursor: Cursor) -> bool:
        """A file that is put back from a backup gives its numbers out again, but not the names of its writes."""
        if cursor.sequence > self._head or (cursor.replaced is not None and cursor.replaced < self._complete_after):
            return False
        return cursor.lineage == self._lineage or bool(cursor.lineage and self._writes.holds(cursor.lineage.encode()))

    def _number(self, post: str) -> int:
        query = "SELECT sequence FROM ledger INDEXED BY ledger_by_post WHERE site = ? AND post = ?"
        return int(self._db.execute(query, (self._name, post)).fetchone()[0])

    def _keep_state(self, trim_through: int) -> None:
        state = orjson.dumps([self._replaced.trim(trim_through) or self._complete_after, self._erasures])
        self._db.execute("REPLACE INTO records VALUES (?, ?, ?, ?)", (*self._state, state))
