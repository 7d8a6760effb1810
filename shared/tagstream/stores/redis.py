"""The shared store: ledgers, centroids, documents, records and the learner's positions in Redis."""

import secrets
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import orjson
from google.protobuf.message import DecodeError
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random_exponential

from tagstream.errors import InvalidInput, TagstreamError, Unavailable
from tagstream.fingerprint import change_in_sums
from tagstream.ledger import settle
from tagstream.messages_pb2 import Entry
from tagstream.stores.base import Changes, Cursor, Size, Store, Swap, Tables, check_keys
from tagstream.stores.redis_fingerprint import Centroid, fingerprint_while_written
from tagstream.stores.redis_keys import EPOCH, POSITIONS, SITES, SiteKeys
from tagstream.stores.redis_link import RedisLink

Advance = Mapping[int, tuple[int | None, int]]

_RACE_SECONDS = 10
_ANYTHING = b"*"


class PositionMoved(TagstreamError):
    """Another learner has written, or Redis has lost writes. Nothing was written: resume from `positions()`."""


class _Raced(Unavailable):
    """Another writer changed one of the posts between our read and our write."""


class RedisStore(Store):
    """Connects at once. `password` takes the place of one in the URL. Writes are as durable as Redis is set to be."""

    def __init__(self, url: str, password: str | None = None) -> None:
        self._link = RedisLink(url, password)

    def sites(self) -> list[str]:
        return sorted(site.decode() for site in self._link.call("SMEMBERS", SITES))

    def positions(self, reader: str = "") -> dict[int, int]:
        """The next offset by partition: the learner's, or that of a reader named in `put_if`."""
        stored = self._link.call("HGETALL", f"{POSITIONS}:{reader}" if reader else POSITIONS)
        return {int(partition): int(offset) for partition, offset in stored.items()}

    def run_id(self) -> str:
        """Differs after a restart or a failover, either of which may have lost the last writes."""
        return str(self._link.call("INFO", "server")["run_id"])

    def logs_writes(self) -> bool:
        """Whether the append-only file is on. Without it, a crash loses all since the last snapshot."""
        return bool(self._link.call("INFO", "persistence").get("aof_enabled", True))

    def epoch(self) -> str | None:
        """A name that only a wipe removes."""
        stored = self._link.call("GET", EPOCH)
        return None if stored is None else str(stored.decode())

    def set_epoch(self, name: str, *, first: bool) -> None:
        """Takes effect only if there is none yet (`first`), or else only if there still is one."""
        self._link.call("SET", EPOCH, name, "NX" if first else "XX")

    def learn(self, entries: Mapping[str, Sequence[Entry]], advance: Advance | None = None) -> None:
        """In the same write, move each partition in `advance` from its expected position (`None`: none) to a new one.

        Raises `PositionMoved` if any stands elsewhere, as it does after an `Unavailable` that lost only the answer.
        """
        until_unraced = Retrying(
            retry=retry_if_exception_type(_Raced),
            stop=stop_after_delay(_RACE_SECONDS),
            wait=wait_random_exponential(0.002, max=0.1),
            reraise=True,
        )
        until_unraced(self._learn, {site: offered for site, offered in entries.items() if offered}, advance or {})

    def changes(self, site: str, cursor: Cursor, limit: int = 5000) -> Changes:
        return self._changes_and_centroids(site, cursor, (), limit)[0]

    def size(self, site: str) -> Size:
        return Size(*self._link.run("size", [site]))

    def fingerprint(self, site: str) -> str:
        return fingerprint_while_written(
            partial(self._changes_and_centroids, site),
            lambda: {tag.decode() for tag in self._link.call("SMEMBERS", SiteKeys.of(site).tags)},
        )

    def read(self, site: str, name: str) -> bytes | None:
        content: bytes | None = self._link.call("HGET", SiteKeys.of(site).documents, name)
        return content

    def swap(self, site: str, name: str, old: bytes | None, new: bytes | None) -> bool:
        return bool(self._link.run("swap", [site], site, name, _marked(old), _marked(new), only_removes=new is None))

    def put(self, site: str, table: str, records: Mapping[str, bytes | None]) -> None:
        self._put(site, table, {key: (_ANYTHING, _marked(new)) for key, new in records.items()})

    def swap_records(self, site: str, table: str, swaps: Mapping[str, Swap]) -> set[str]:
        return self._put(site, table, {key: (_marked(old), _marked(new)) for key, (old, new) in swaps.items()})

    def put_if(self, expected: Tables, records: Tables, reader: str = "", advance: Advance | None = None) -> bool:
        """In the same write, move a reader's positions, as `learn` moves the learner's."""
        tables, contents = [], []
        for site, table in {*expected, *records}:
            read, written = expected.get((site, table), {}), records.get((site, table), {})
            check_keys(written)
            tables.append({"site": site, "name": table, "read": list(read), "written": list(written)})
            contents += [*map(_marked, read.values()), *map(_marked, written.values())]
        plan = orjson.dumps({"tables": tables, "reader": reader, "advance": _moves(advance or {})})
        only_removes = not advance and all(new is None for written in records.values() for new in written.values())
        sites = [str(table["site"]) for table in tables]
        answer = self._link.run("put_if", sites, plan, *contents, only_removes=only_removes)
        _check_moved(answer, advance or {})
        return bool(answer == [b"written"])

    def get(self, site: str, table: str, keys: Sequence[str]) -> list[bytes | None]:
        return self._link.call("HMGET", SiteKeys.of(site).records + table, *keys) if keys else []

    def scan(self, site: str, table: str, after: str = "", limit: int = 1000) -> list[tuple[str, bytes]]:
        keys, contents = self._link.run("scan", [site], table, after, limit)
        return list(zip(map(bytes.decode, keys), contents, strict=True))

    def count(self, site: str, table: str) -> int:
        return int(self._link.call("HLEN", SiteKeys.of(site).records + table))

    def drop(self, site: str) -> None:
        self._link.run("drop", [site], site, only_removes=True)

    def close(self) -> None:
        self._link.close()

    def _put(self, site: str, table: str, swaps: Mapping[str, tuple[bytes, bytes]]) -> set[str]:
        check_keys(swaps)
        arguments: list[str | bytes] = []
        for key, (old, new) in swaps.items():
            arguments += key, old, new
        only_removes = not any(new for _, new in swaps.values())
        return {
            key.decode() for key in self._link.run("put", [site], site, table, *arguments, only_removes=only_removes)
        }

    def _learn(self, entries: Mapping[str, Sequence[Entry]], advance: Advance) -> None:
        sites = [self._plan(site, offered) for site, offered in entries.items()]
        plan = {
            "lineage": secrets.token_hex(8),
            "sites": [plan for plan, _ in sites],
            "advance": _moves(advance),
        }
        match self._link.run("learn", entries, orjson.dumps(plan), *(blob for _, blobs in sites for blob in blobs)):
            case [b"raced"]:
                raise _Raced(f"cannot use {self._link.place} just now: other writers keep changing the same posts")
            case answer:
                _check_moved(answer, advance)

    def _plan(self, site: str, offered: Sequence[Entry]) -> tuple[dict[str, Any], list[bytes]]:
        """A site's part of the plan that `lua/learn.lua` takes, and the entries that go with it."""
        posts = list({entry.id for entry in offered})
        found = self._link.call("HMGET", SiteKeys.of(site).ledger, *posts)
        stored = {post: self._entry(blob) for post, blob in zip(posts, found, strict=True) if blob is not None}
        written = settle(stored, offered)
        change = change_in_sums(written.values(), (old for post, old in stored.items() if post in written))
        sums = [(tag, list(row), list(row.values())) for tag, row in change.items()]
        blobs = [blob or b"" for blob in found] + [entry.SerializeToString() for entry in written.values()]
        return {"name": site, "read": posts, "written": list(written), "sums": sums}, blobs

    def _entry(self, blob: bytes) -> Entry:
        try:
            return Entry.FromString(blob)
        except DecodeError as error:
            raise InvalidInput(f"the state in {self._link.place} is damaged: an entry cannot be read") from error

    def _changes_and_centroids(
        self, site: str, cursor: Cursor, tags: Sequence[str], limit: int = 5000
    ) -> tuple[Changes, list[Centroid]]:
        blobs, lineage, reached, from_scratch, remaining, rows = self._link.run(
            "changes", [site], cursor.lineage, cursor.sequence, limit, *tags
        )
        entries = list(map(self._entry, blobs))
        centroids: list[Centroid] = [
            (tag, zip(map(bytes.decode, row[::2]), map(int, row[1::2]), strict=True))
            for tag, row in zip(tags, rows, strict=False)
        ]
        return Changes(entries, Cursor(lineage.decode(), reached), bool(from_scratch), remaining), centroids


def _moves(advance: Advance) -> list[dict[str, str]]:
    """As text, since Lua's numbers cannot hold every offset."""
    return [
        {"partition": str(partition), "expected": str(expected), "new": str(new)}
        for partition, (expected, new) in advance.items()
    ]


def _check_moved(answer: list[bytes], advance: Advance) -> None:
    if answer[0] == b"moved":
        partition, stored = int(answer[1]), answer[2].decode()
        raise PositionMoved(f"the position in partition {partition} is {stored}, not {advance[partition][0]}")


def _marked(content: bytes | None) -> bytes:
    """A script's arguments have no `None`, and empty content is not the same as none."""
    return b"" if content is None else b"=" + content
