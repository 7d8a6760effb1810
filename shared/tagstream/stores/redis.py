"""The store that services share: ledgers, centroids and records in Redis."""

import os
import secrets
import time
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import compress, islice
from pathlib import Path
from typing import Any

import orjson
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random_exponential

from tagstream.errors import Unavailable
from tagstream.fingerprint import Fingerprint, change_in_sums, columns_of, rows_of
from tagstream.ledger import ModelId, Owner, resolve_entries
from tagstream.messages_pb2 import Entry
from tagstream.replaced import replaced_records
from tagstream.stores import base
from tagstream.stores.base import DOCUMENTS, NO_SITE, Changes, Cursor, Entries, Notices, Records, Size, Store
from tagstream.stores.redis_connection import NOTICES, PREFIX, SITES, RedisConnection, SiteKeys
from tagstream.stores.redis_persistence import rewrite_files

SYNC_SECONDS = 2  # the most that a crash can undo, with `appendfsync everysec`
SNAPSHOTS_VARIABLE = "TAGSTREAM_SNAPSHOTS"

_RETRY_SECONDS = 10
_CENTROIDS_AT_ONCE = 1000
_Centroid = tuple[str, Iterable[tuple[str, int]]]


class _LedgerChanged(Unavailable):
    """Another writer changed one of the posts between our read and our write."""


class RedisStore(Store):
    """Connects at once. `password` takes the place of one in the URL. Writes are as durable as Redis is set to be."""

    label = "Redis"

    def __init__(self, url: str, password: str | None = None) -> None:
        self._redis = RedisConnection(url, password)
        snapshots = Path(os.environ.get(SNAPSHOTS_VARIABLE) or _cache_folder() / "tagstream" / "snapshots")
        location = f"{self._redis.address}/{self._redis.database}"
        self.snapshot_folder = snapshots / blake2b(location.encode(), digest_size=8).hexdigest()

    def models(self) -> list[ModelId]:
        return [ModelId.parse(name.decode()) for name in sorted(self._redis.call("SMEMBERS", SITES))]

    def has_site(self, site: str) -> bool:
        return bool(self._redis.call("SISMEMBER", SITES, site))

    def notices(self, position: str) -> Notices:
        def read(*command: str) -> list[tuple[str, bytes]]:
            return [(key.decode(), fields[b"notice"]) for key, fields in self._redis.call(*command)]

        if position and (
            found := base.parse_notices(position, read("XRANGE", NOTICES, base.notice_key(position), "+"))
        ):
            return found
        last = read("XREVRANGE", NOTICES, "+", "-", "COUNT", "1")
        return Notices(None, base.notice_position(*last[0]) if last else "")

    def write(
        self, *, entries: Entries | None = None, records: Records | None = None, expected: Records | None = None
    ) -> bool:
        base.check_keys(records or {})
        retrying = Retrying(
            retry=retry_if_exception_type(_LedgerChanged),
            stop=stop_after_delay(_RETRY_SECONDS),
            wait=wait_random_exponential(0.002, max=0.1),
            reraise=True,
        )
        return retrying(self._write, entries or {}, records or {}, expected or {})

    def changes(self, model: ModelId, cursor: Cursor, limit: int = 5000) -> Changes:
        return self._changes_and_centroids(model, cursor, (), limit)[0]

    def forget_replaced(self, model: ModelId, through: int) -> None:
        self._redis.run("forget", [model], through, base.notice_of([model]), base.NOTICES_KEPT, only_removes=True)

    def entries(self, model: ModelId, posts: Sequence[str]) -> dict[str, Entry]:
        return self._entries(model, posts)[0]

    def size(self, model: ModelId) -> Size:
        return Size(*self._redis.run("size", [model]))

    def used_tags(self, model: ModelId, keys: Sequence[str]) -> set[str]:
        return set(compress(keys, self._redis.call("SMISMEMBER", SiteKeys.of(model).tags, *keys) if keys else ()))

    def fingerprint(self, model: ModelId) -> str:
        while (fingerprint := self._fingerprint(model)) is None:
            pass
        return fingerprint

    def drop(self, model: ModelId) -> None:
        self._redis.run("drop", [model], str(model), base.notice_of([model]), base.NOTICES_KEPT, only_removes=True)

    def get(self, owner: Owner, table: str, keys: Sequence[str]) -> list[bytes | None]:
        return self._redis.call("HMGET", _hash_of(owner, table), *keys) if keys else []

    def scan(self, site: str, table: str, after: str = "", limit: int = 1000) -> list[tuple[str, bytes]]:
        keys, contents = self._redis.run("scan", [site], table, after, limit)
        return list(zip(map(bytes.decode, keys), contents, strict=True))

    def tables(self, site: str) -> list[str]:
        return sorted(name.decode() for name in self._redis.call("SMEMBERS", SiteKeys.of(site).tables))

    def purge(self) -> list[str]:
        return rewrite_files(self._redis)

    def count(self, site: str, table: str) -> int:
        return int(self._redis.call("HLEN", _hash_of(site, table)))

    def wait_until_durable(self) -> None:
        time.sleep(SYNC_SECONDS)

    def run_id(self) -> str:
        """Differs after a restart or a failover, either of which may have lost the last writes."""
        return str(self._redis.call("INFO", "server")["run_id"])

    def database_id(self) -> tuple[str, int]:
        """The same by whichever address the database is reached, until its server restarts."""
        return self.run_id(), self._redis.database

    def close(self) -> None:
        self._redis.close()

    def _entries(self, model: ModelId, posts: Sequence[str]) -> tuple[dict[str, Entry], list[bytes | None]]:
        """Also each post's entry as it is stored."""
        with base.attributed_to(model.site):
            found = self._redis.call("HMGET", SiteKeys.of(model).ledger, *posts) if posts else []
            known = {post: content for post, content in zip(posts, found, strict=True) if content is not None}
            return dict(zip(known, base.parse_entries(known.values(), model, self._redis.address), strict=True)), found

    def _write(self, entries: Entries, records: Records, expected: Records) -> bool:
        """Builds the plan that `lua/write.lua` describes."""
        checks = [{"hash": _hash_of(*table), "keys": list(found)} for table, found in expected.items()]
        checked = [content for found in expected.values() for content in found.values()]
        written = [content for changed in records.values() for content in changed.values()]
        writes: list[dict[str, Any]] = [
            {"owner": str(owner), "hash": _hash_of(owner, table), "keys": list(changed)}
            | ({} if owner == NO_SITE or table == DOCUMENTS else {"table": table})
            for (owner, table), changed in records.items()
        ]
        learned = []
        for model, offered in entries.items():
            posts, ledger = list({entry.id for entry in offered}), SiteKeys.of(model).ledger
            stored, found = self._entries(model, posts)
            checks.append({"hash": ledger, "keys": posts})
            checked += found
            if new := resolve_entries(stored, offered):
                change = change_in_sums(new.values(), (old for post, old in stored.items() if post in new))
                sums = [(tag, list(row), list(row.values())) for tag, row in change.items()]
                replaced = replaced_records(stored, new)
                places = [place for place, post in enumerate(new, 1) if post in replaced]
                writes.append({"owner": str(model), "hash": ledger, "keys": [*new], "sums": sums, "replaced": places})
                written += [entry.SerializeToString() for entry in new.values()] + [*replaced.values()]
                learned.append(model)
        plan = {"checks": checks, "writes": writes, "lineage": secrets.token_hex(8), "history_kept": base.HISTORY_KEPT}
        plan |= {"notice": base.notice_of(learned, records), "notices_kept": base.NOTICES_KEPT}
        failed_check: int = self._redis.run(
            "write",
            [write["owner"] for write in writes],
            orjson.dumps(plan),
            # A script's arguments have no `None`, and empty content is not the same as none.
            *[b"" if content is None else b"=" + content for content in checked + written],
            only_removes=all(content is None for content in written),
        )
        if failed_check > len(expected):
            raise _LedgerChanged(
                f"cannot use {self._redis.address} just now: other writers keep changing the same posts"
            )
        return not failed_check

    def _changes_and_centroids(
        self, model: ModelId, cursor: Cursor, tags: Sequence[str], limit: int = 5000
    ) -> tuple[Changes, list[_Centroid]]:
        """The changes after a cursor and, if none remain, the centroids of the first few of `tags`."""
        position = cursor.lineage, cursor.sequence, "" if cursor.replaced is None else cursor.replaced
        stored, records, (lineage, reached, through, erasures), from_scratch, remaining, rows = self._redis.run(
            "changes", [model], *position, limit, *tags
        )
        replaced = base.parse_replaced(records, cursor, model, self._redis.address)
        entries = list(base.parse_entries(stored, model, self._redis.address))
        centroids: list[_Centroid] = [
            (tag, zip(map(bytes.decode, row[::2]), map(int, row[1::2]), strict=True))
            for tag, row in zip(tags, rows, strict=False)
        ]
        cursor = Cursor(lineage.decode(), reached, None if cursor.replaced is None else through, erasures)
        return Changes(entries, cursor, bool(from_scratch), remaining, replaced), centroids

    def _fingerprint(self, model: ModelId) -> str | None:
        """Digest centroids that may change while they are read. None if the ledger started anew meanwhile.

        Reading all at once would stall Redis for seconds. So a few are read at a time, each time together with the
        entries written since the last, and those entries bring the centroids already digested up to date. A wrong
        count in Redis stays in the digest, since the ledger supplies only the differences.
        """
        changes, centroids = self._changes_and_centroids(model, Cursor(), ())
        unread = {tag.decode() for tag in self._redis.call("SMEMBERS", SiteKeys.of(model).tags)}
        fingerprint, digested = Fingerprint(), set[str]()
        ledger: dict[str, bytes] = {}  # serialised, at a fraction of the memory
        while True:
            for entry in changes.entries:
                rows = rows_of(entry)
                unread |= rows - digested
                if digested:
                    old = Entry.FromString(ledger.get(entry.id, b""))
                    fingerprint.add_post(rows_of(old) & digested, columns_of(old), -1)
                    fingerprint.add_post(rows & digested, columns_of(entry))
                ledger[entry.id] = entry.SerializeToString()
            for tag, counts in centroids:
                fingerprint.add_centroid(tag, counts)
                unread.remove(tag)
                digested.add(tag)
            if not unread and not changes.remaining:
                return str(fingerprint)
            next_tags = list(islice(unread, _CENTROIDS_AT_ONCE))
            changes, centroids = self._changes_and_centroids(model, changes.cursor, next_tags)
            if changes.from_scratch:
                return None


def _hash_of(owner: Owner, table: str) -> str:
    """The key of the hash that holds a table."""
    if owner == NO_SITE:
        return PREFIX + table
    return SiteKeys.of(owner).documents if table == DOCUMENTS else SiteKeys.of(owner).records + table


def _cache_folder() -> Path:
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    except RuntimeError:  # a user without a home, as in many containers
        return Path("/var/cache")
