"""The embedded store: ledgers, documents and records in one SQLite file. Centroids are left to the ledger to imply."""

import secrets
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from sqlite3 import Connection

from tagstream.fingerprint import ALL, fingerprint_of_ledger, rows_of
from tagstream.ledger import is_learned, settle
from tagstream.messages_pb2 import Entry
from tagstream.stores.base import Changes, Cursor, Size, Store, Swap, Tables, check_keys
from tagstream.stores.sqlite_file import SqliteFile

_SCHEMA = (
    "CREATE TABLE sites (site TEXT PRIMARY KEY, lineage TEXT NOT NULL, sequence INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE TABLE ledger (site TEXT, sequence INTEGER, post TEXT NOT NULL, entry BLOB NOT NULL,"
    " PRIMARY KEY (site, sequence)) WITHOUT ROWID",
    "CREATE UNIQUE INDEX ledger_by_post ON ledger (site, post)",
    "CREATE TABLE tags (site TEXT, tag TEXT, posts INTEGER NOT NULL, PRIMARY KEY (site, tag)) WITHOUT ROWID",
    "CREATE TABLE documents (site TEXT, name TEXT, content BLOB NOT NULL, PRIMARY KEY (site, name))",
    "CREATE TABLE records (site TEXT, name TEXT, key TEXT, content BLOB NOT NULL, PRIMARY KEY (site, name, key))",
)
# Steps from one site's records to the next site's, where DISTINCT would read them all.
_SITES = """
    WITH RECURSIVE keeping(site) AS (
        SELECT min(site) FROM records
        UNION ALL SELECT (SELECT min(site) FROM records WHERE site > keeping.site) FROM keeping WHERE site NOT NULL
    )
    SELECT site FROM keeping WHERE site NOT NULL UNION SELECT site FROM sites UNION SELECT site FROM documents
    ORDER BY 1
"""
_IDS_PER_QUERY = 500


class SqliteStore(Store):
    """With `create=False`, a folder that holds no state is refused. `timeout` is the longest wait for a lock."""

    def __init__(self, folder: Path, *, create: bool = True, timeout: float = 30) -> None:
        self._file = SqliteFile(folder, _SCHEMA, create=create, timeout=timeout)

    def sites(self) -> list[str]:
        with self._file.reading() as db:
            return [site for (site,) in db.execute(_SITES)]

    def learn(self, entries: Mapping[str, Sequence[Entry]]) -> None:
        with self._file.writing() as db:
            for site, offered in entries.items():
                stored = _stored(db, site, [entry.id for entry in offered])
                if written := settle(stored, offered):
                    replaced = [entry for post, entry in stored.items() if post in written]
                    _append(db, site, written)
                    _count_tags(db, site, written.values(), replaced)
                    if any(is_learned(old) and not is_learned(written[old.id]) for old in replaced):
                        self._file.erase_history()

    def changes(self, site: str, cursor: Cursor, limit: int = 5000) -> Changes:
        with self._file.reading() as db:
            head = _head(db, site)
            from_scratch = cursor.lineage != head.lineage or cursor.sequence > head.sequence
            after = 0 if from_scratch else cursor.sequence
            rows = db.execute(
                "SELECT sequence, entry FROM ledger WHERE site = ? AND sequence > ? ORDER BY sequence LIMIT ?",
                (site, after, limit),
            ).fetchall()
            entries = [Entry.FromString(entry) for _, entry in rows]
        reached = rows[-1][0] if rows else after
        return Changes(entries, Cursor(head.lineage, reached), from_scratch, head.sequence - reached)

    def size(self, site: str) -> Size:
        with self._file.reading() as db:
            row = db.execute(
                "SELECT posts, (SELECT count(*) - 1 FROM tags WHERE site = :site)"
                " FROM tags WHERE site = :site AND tag = :all",
                {"site": site, "all": ALL},
            ).fetchone()
        return Size(*row) if row else Size(0, 0)

    def fingerprint(self, site: str) -> str:
        with self._file.reading() as db:
            rows = db.execute("SELECT entry FROM ledger WHERE site = ?", (site,))
            return fingerprint_of_ledger(Entry.FromString(entry) for (entry,) in rows)

    def read(self, site: str, name: str) -> bytes | None:
        with self._file.reading() as db:
            return _document(db, site, name)

    def swap(self, site: str, name: str, old: bytes | None, new: bytes | None) -> bool:
        with self._file.writing() as db:
            if _document(db, site, name) != old:
                return False
            if new is None:
                db.execute("DELETE FROM documents WHERE site = ? AND name = ?", (site, name))
            else:
                db.execute("REPLACE INTO documents VALUES (?, ?, ?)", (site, name, new))
            return True

    def put(self, site: str, table: str, records: Mapping[str, bytes | None]) -> None:
        check_keys(records)
        with self._file.writing() as db:
            _put(db, site, table, records)

    def swap_records(self, site: str, table: str, swaps: Mapping[str, Swap]) -> set[str]:
        check_keys(swaps)
        with self._file.writing() as db:
            stored = _records(db, site, table, list(swaps))
            standing = {key: new for key, (old, new) in swaps.items() if stored.get(key) == old}
            _put(db, site, table, standing)
        return swaps.keys() - standing

    def put_if(self, expected: Tables, records: Tables) -> bool:
        check_keys(chain.from_iterable(records.values()))
        with self._file.writing() as db:
            for (site, table), wanted in expected.items():
                stored = _records(db, site, table, list(wanted))
                if any(stored.get(key) != content for key, content in wanted.items()):
                    return False
            for (site, table), written in records.items():
                _put(db, site, table, written)
            return True

    def get(self, site: str, table: str, keys: Sequence[str]) -> list[bytes | None]:
        with self._file.reading() as db:
            return list(map(_records(db, site, table, keys).get, keys))

    def scan(self, site: str, table: str, after: str = "", limit: int = 1000) -> list[tuple[str, bytes]]:
        with self._file.reading() as db:
            query = "SELECT key, content FROM records WHERE site = ? AND name = ? AND key > ? ORDER BY key LIMIT ?"
            return db.execute(query, (site, table, after, limit)).fetchall()

    def count(self, site: str, table: str) -> int:
        with self._file.reading() as db:
            return int(
                db.execute("SELECT count(*) FROM records WHERE site = ? AND name = ?", (site, table)).fetchone()[0]
            )

    def drop(self, site: str) -> None:
        with self._file.writing() as db:
            for table in ("sites", "ledger", "tags", "documents", "records"):
                db.execute(f"DELETE FROM {table} WHERE site = ?", (site,))
            self._file.erase_history()

    def close(self) -> None:
        self._file.close()


def _head(db: Connection, site: str) -> Cursor:
    row = db.execute("SELECT lineage, sequence FROM sites WHERE site = ?", (site,)).fetchone()
    return Cursor(*row) if row else Cursor()


def _document(db: Connection, site: str, name: str) -> bytes | None:
    row = db.execute("SELECT content FROM documents WHERE site = ? AND name = ?", (site, name)).fetchone()
    return row[0] if row else None


def _stored(db: Connection, site: str, posts: list[str]) -> dict[str, Entry]:
    # Left to choose, SQLite reads the site's whole ledger for a long list of posts.
    found = _look_up(
        db, "SELECT post, entry FROM ledger INDEXED BY ledger_by_post WHERE site = ? AND post", (site,), posts
    )
    return {post: Entry.FromString(entry) for post, entry in found.items()}


def _records(db: Connection, site: str, table: str, keys: Sequence[str]) -> dict[str, bytes]:
    return _look_up(db, "SELECT key, content FROM records WHERE site = ? AND name = ? AND key", (site, table), keys)


def _look_up(db: Connection, query: str, scope: Sequence[str], keys: Sequence[str]) -> dict[str, bytes]:
    """Finish a query with `IN (keys)`, a few at a time, since SQLite limits a statement's parameters."""
    found: dict[str, bytes] = {}
    for start in range(0, len(keys), _IDS_PER_QUERY):
        some = keys[start : start + _IDS_PER_QUERY]
        found.update(db.execute(f"{query} IN ({','.join('?' * len(some))})", (*scope, *some)))
    return found


def _put(db: Connection, site: str, table: str, records: Mapping[str, bytes | None]) -> None:
    db.executemany(
        "INSERT INTO records VALUES (?, ?, ?, ?)"
        " ON CONFLICT (site, name, key) DO UPDATE SET content = excluded.content",
        [(site, table, key, content) for key, content in records.items() if content is not None],
    )
    db.executemany(
        "DELETE FROM records WHERE site = ? AND name = ? AND key = ?",
        [(site, table, key) for key, content in records.items() if content is None],
    )


def _append(db: Connection, site: str, written: Mapping[str, Entry]) -> None:
    head = _head(db, site)
    numbered = enumerate(written.items(), head.sequence + 1)
    db.executemany(
        "REPLACE INTO ledger VALUES (?, ?, ?, ?)",
        [(site, sequence, post, entry.SerializeToString()) for sequence, (post, entry) in numbered],
    )
    lineage = head.lineage or secrets.token_hex(8)
    db.execute("REPLACE INTO sites VALUES (?, ?, ?)", (site, lineage, head.sequence + len(written)))


def _count_tags(db: Connection, site: str, added: Iterable[Entry], removed: Iterable[Entry]) -> None:
    change = Counter(chain.from_iterable(map(rows_of, added)))
    change.subtract(chain.from_iterable(map(rows_of, removed)))
    db.executemany(
        "INSERT INTO tags VALUES (?, ?, ?) ON CONFLICT (site, tag) DO UPDATE SET posts = posts + excluded.posts",
        [(site, tag, posts) for tag, posts in change.items() if posts],
    )
    db.executemany(
        "DELETE FROM tags WHERE site = ? AND tag = ? AND posts = 0",
        [(site, tag) for tag, posts in change.items() if posts < 0],
    )
