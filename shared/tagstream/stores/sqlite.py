"""The embedded store: ledgers and records in one SQLite file. It keeps no centroids: the ledger implies them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from sqlite3 import Connection

from tagstream.fingerprint import ALL, fingerprint_of_ledger, rows_of
from tagstream.ledger import ModelId, Owner, has_terms, resolve_entries
from tagstream.messages_pb2 import Entry
from tagstream.replaced import replaced_records
from tagstream.stores import base
from tagstream.stores.base import DOCUMENTS, NO_SITE, Changes, Cursor, Entries, Notices, Records, Size, Store
from tagstream.stores.sqlite_feed import Feed
from tagstream.stores.sqlite_file import SqliteFile
from tagstream.stores.sqlite_log import NumberedLog

# A column `site` holds the name of a site or of one of its models.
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
    WITH RECURSIVE listed(site) AS (
        SELECT min(site) FROM records
        UNION ALL SELECT (SELECT min(site) FROM records WHERE site > listed.site) FROM listed WHERE site NOT NULL
    )
    SELECT site FROM listed WHERE site NOT NULL UNION SELECT site FROM sites UNION SELECT site FROM documents
    ORDER BY 1
"""
_IDS_PER_QUERY = 500
_NOTICES = "notices"


class SqliteStore(Store):
    """With `create=False`, a folder that holds no state is refused. `timeout` is the longest wait for a lock."""

    label = "The state folder"

    def __init__(self, folder: Path, *, create: bool = True, timeout: float = 30) -> None:
        self._file = SqliteFile(folder, _SCHEMA, create=create, timeout=timeout)
        self.snapshot_folder = folder.absolute() / "snapshots"

    def models(self) -> list[ModelId]:
        with self._file.reading() as db:
            return [ModelId.parse(name) for (name,) in db.execute(_SITES) if name != NO_SITE]

    def has_site(self, site: str) -> bool:
        query = " UNION ALL ".join(
            f"SELECT 1 FROM {name} WHERE site = :site" for name in ("sites", "documents", "records")
        )
        with self._file.reading() as db:
            return db.execute(f"{query} LIMIT 1", {"site": site}).fetchone() is not None

    def notices(self, position: str) -> Notices:
        with self._file.reading() as db:
            log = NumberedLog(db, _NOTICES)
            if position and (found := base.parse_notices(position, _notices_from(log, int(base.notice_key(position))))):
                return found
            return Notices(None, base.notice_position(*last[0]) if (last := _notices_from(log, log.last())) else "")

    def write(
        self, *, entries: Entries | None = None, records: Records | None = None, expected: Records | None = None
    ) -> bool:
        base.check_keys(records or {})
        with self._file.writing() as db:
            for (owner, table), wanted in (expected or {}).items():
                if _get(db, str(owner), table, list(wanted)) != list(wanted.values()):
                    return False
            for (owner, table), changed in (records or {}).items():
                _put(db, str(owner), table, changed)
            learned = [model for model, offered in (entries or {}).items() if self._learn(db, model, offered)]
            _leave_notice(db, base.notice_of(learned, records))
            return True

    def changes(self, model: ModelId, cursor: Cursor, limit: int = 5000) -> Changes:
        with self._file.reading() as db:
            return Feed(db, model).changes(cursor, limit, self._file.address)

    def forget_replaced(self, model: ModelId, through: int) -> None:
        with self._file.writing() as db:
            Feed(db, model).forget_replaced(through)
            _leave_notice(db, base.notice_of([model]))

    def entries(self, model: ModelId, posts: Sequence[str]) -> dict[str, Entry]:
        with self._file.reading() as db:
            return self._entries(db, model, posts)

    def revision(self) -> object:
        return self._file.revision()

    def size(self, model: ModelId) -> Size:
        with self._file.reading() as db:
            row = db.execute(
                "SELECT posts, (SELECT count(*) - 1 FROM tags WHERE site = :site)"
                " FROM tags WHERE site = :site AND tag = :all",
                {"site": str(model), "all": ALL},
            ).fetchone()
        return Size(*row) if row else Size(0, 0)

    def used_tags(self, model: ModelId, keys: Sequence[str]) -> set[str]:
        with self._file.reading() as db:
            return set(_look_up(db, "SELECT tag, posts FROM tags WHERE site = ? AND tag", [str(model)], keys))

    def fingerprint(self, model: ModelId) -> str:
        with self._file.reading() as db:
            rows = db.execute("SELECT entry FROM ledger WHERE site = ?", (str(model),))
            return fingerprint_of_ledger(base.parse_entries((entry for (entry,) in rows), model, self._file.address))

    def drop(self, model: ModelId) -> None:
        with self._file.writing() as db:
            Feed(db, model).drop()
            db.execute("DELETE FROM tags WHERE site = ?", (str(model),))
            _leave_notice(db, base.notice_of([model]))
            self._file.erase_history()

    def get(self, owner: Owner, table: str, keys: Sequence[str]) -> list[bytes | None]:
        with self._file.reading() as db:
            return _get(db, str(owner), table, keys)

    def scan(self, site: str, table: str, after: str = "", limit: int = 1000) -> list[tuple[str, bytes]]:
        with self._file.reading() as db:
            query = "SELECT key, content FROM records WHERE site = ? AND name = ? AND key > ? ORDER BY key LIMIT ?"
            return db.execute(query, (site, table, after, limit)).fetchall()

    def tables(self, site: str) -> list[str]:
        with self._file.reading() as db:
            query = "SELECT DISTINCT name FROM records WHERE site = ? ORDER BY name"
            return [name for (name,) in db.execute(query, (site,))]

    def purge(self) -> list[str]:
        self._file.rewrite()
        return []

    def count(self, site: str, table: str) -> int:
        with self._file.reading() as db:
            query = "SELECT count(*) FROM records WHERE site = ? AND name = ?"
            return int(db.execute(query, (site, table)).fetchone()[0])

    def wait_until_durable(self) -> None:
        """Each write is on the disk when its call returns."""

    def close(self) -> None:
        self._file.close()

    def _entries(self, db: Connection, model: ModelId, posts: Sequence[str]) -> dict[str, Entry]:
        # Left to choose, SQLite reads the whole ledger for a long list of posts.
        query = "SELECT post, entry FROM ledger INDEXED BY ledger_by_post WHERE site = ? AND post"
        found = _look_up(db, query, [str(model)], posts)
        with base.attributed_to(model.site):
            return dict(zip(found, base.parse_entries(found.values(), model, self._file.address), strict=True))

    def _learn(self, db: Connection, model: ModelId, offered: Sequence[Entry]) -> bool:
        """Says whether any entry won."""
        stored = self._entries(db, model, [entry.id for entry in offered])
        if written := resolve_entries(stored, offered):
            replaced = [entry for post, entry in stored.items() if post in written]
            Feed(db, model).append(written, replaced_records(stored, written))
            _count_tags(db, str(model), written.values(), replaced)
            if any(has_terms(old) and not has_terms(written[old.id]) for old in replaced):
                self._file.erase_history()
        return bool(written)


def _notices_from(log: NumberedLog, first: int) -> list[tuple[str, bytes]]:
    return [(str(number), notice) for number, notice in log.after(first - 1).items()]


def _leave_notice(db: Connection, notice: str) -> None:
    if notice:
        NumberedLog(db, _NOTICES).append(notice.encode(), base.NOTICES_KEPT)


def _look_up(db: Connection, query: str, scope: Sequence[str], keys: Sequence[str]) -> dict[str, bytes]:
    """Finish a query with `IN (keys)`, a few at a time, since SQLite limits a statement's parameters."""
    found: dict[str, bytes] = {}
    for start in range(0, len(keys), _IDS_PER_QUERY):
        some = keys[start : start + _IDS_PER_QUERY]
        found.update(db.execute(f"{query} IN ({','.join('?' * len(some))})", (*scope, *some)))
    return found


def _locate(owner: str, table: str) -> tuple[str, str, str, tuple[str, ...]]:
    """A table's SQL table, the condition that selects its rows, its key column, and the condition's values."""
    if table == DOCUMENTS:
        return "documents", "site = ?", "name", (owner,)
    return "records", "site = ? AND name = ?", "key", (owner, table)


def _get(db: Connection, owner: str, table: str, keys: Sequence[str]) -> list[bytes | None]:
    name, condition, column, scope = _locate(owner, table)
    found = _look_up(db, f"SELECT {column}, content FROM {name} WHERE {condition} AND {column}", scope, keys)
    return list(map(found.get, keys))


def _put(db: Connection, owner: str, table: str, records: Mapping[str, bytes | None]) -> None:
    name, condition, column, scope = _locate(owner, table)
    primary_key = "site, name" if table == DOCUMENTS else "site, name, key"
    db.executemany(
        f"INSERT INTO {name} VALUES ({'?, ' * len(scope)}?, ?)"
        f" ON CONFLICT ({primary_key}) DO UPDATE SET content = excluded.content",
        [(*scope, key, content) for key, content in records.items() if content is not None],
    )
    db.executemany(
        f"DELETE FROM {name} WHERE {condition} AND {column} = ?",
        [(*scope, key) for key, content in records.items() if content is None],
    )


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
