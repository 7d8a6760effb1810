"""What a connector stores: a record of each post, its log of writes, its progress, and whose turn it is."""

import logging
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any

import orjson

from tagstream.errors import Unavailable
from tagstream.events import now_ms
from tagstream.messages_pb2 import ConnectedPost, Write
from tagstream.stores import base
from tagstream.stores.base import Store, attributed_to
from tagstream_services.monitoring.faults import BackgroundTasks
from tagstream_services.sites.connection import site_connection

log = logging.getLogger(__name__)

POSTS, WRITES, STATE = "connector posts", "connector writes", "connector"  # tables
_PROGRESS, _SOURCE, _HOLDER, _HEARTBEAT = "progress", "source", "lock holder", "lock heartbeat"  # keys of the last
_HEARTBEAT_SECONDS, _ABANDONED_SECONDS, _WAIT_SECONDS = 1.0, 5.0, 0.05


@dataclass
class Progress:
    cursor: str = ""  # of an unfinished import
    done: int = 0  # the posts before that cursor
    imported_at_ms: int = 0  # when it ended, in whole seconds on the platform's clock
    read_at_ms: int = 0  # when the platform last said what had changed
    error: str = ""  # why it has not since


class Records:
    """One site's. Only the holder of `lock` can `save`, so two processes never write to the same post."""

    def __init__(self, store: Store, site: str) -> None:
        self.store, self.site = store, site
        self._holder = secrets.token_bytes(8)

    def posts(self, ids: Sequence[str]) -> list[ConnectedPost]:
        """A blank record for a post that has none."""
        with attributed_to(self.site):
            stored = zip(ids, self.store.get(self.site, POSTS, ids), strict=True)
            return [ConnectedPost.FromString(found) if found else ConnectedPost(id=post) for post, found in stored]

    def all_posts(self) -> Iterator[ConnectedPost]:
        with attributed_to(self.site):
            yield from (ConnectedPost.FromString(stored) for _, stored in scan_all(self.store, self.site, POSTS))

    def write(self, key: str) -> Write:
        with attributed_to(self.site):
            return Write.FromString(self.store.get(self.site, WRITES, [key])[0] or b"")

    def writes_since(self, time_ms: int) -> Iterator[tuple[str, Write]]:
        """With their keys, oldest first."""
        with attributed_to(self.site):
            for key, stored in scan_all(self.store, self.site, WRITES, after=write_key(Write(time_ms=max(0, time_ms)))):
                yield key, Write.FromString(stored)

    def progress(self) -> Progress:
        with suppress(ValueError, TypeError):  # if it is damaged, the import runs again
            return Progress(**orjson.loads(self.store.get(self.site, STATE, [_PROGRESS])[0] or b"{}"))
        return Progress()

    def move_to(self, source: str, tag_id: Callable[[str], str]) -> None:
        """Another host numbers its tags anew, so they are looked up by name, and the import runs again."""
        if (earlier := self.store.get(self.site, STATE, [_SOURCE])[0]) == source.encode():
            return
        if earlier:
            self.save(progress=Progress())
            for post in self.all_posts():
                for tag in (*post.tags, *post.machine_tags, *post.rejected_tags, *post.suggestions):
                    tag.id = tag_id(tag.name)
                self.save([post])
        self.save(also={STATE: {_SOURCE: source.encode()}})

    def save(
        self,
        posts: Iterable[ConnectedPost] = (),
        write: Write | None = None,
        progress: Progress | None = None,
        also: Mapping[str, Mapping[str, bytes | None]] | None = None,
    ) -> None:
        """All in one write. `also` holds other records, by table and key."""
        tables = {
            POSTS: {post.id: post.SerializeToString() for post in posts},
            WRITES: {write_key(write): write.SerializeToString()} if write else {},
            STATE: {_PROGRESS: orjson.dumps(asdict(progress))} if progress else {},
            **(also or {}),
        }
        records: base.Records = {(self.site, table): changed for table, changed in tables.items() if changed}
        if records and not self.store.write(records=records, expected={(self.site, STATE): {_HOLDER: self._holder}}):
            raise self._lock_lost()

    def check_lock(self) -> None:
        """What was read before this call did not come from a store that has been wiped meanwhile."""
        if self.store.get(self.site, STATE, [_HOLDER]) != [self._holder]:
            raise self._lock_lost()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Waits for its holder, or until that one's heartbeat has stopped."""
        self._acquire()
        try:
            with BackgroundTasks("connector") as tasks:
                tasks.repeat("keep the connector's lock", self._beat, _HEARTBEAT_SECONDS)
                yield
        finally:
            with suppress(Unavailable):  # the next holder will find it abandoned
                self.save(also={STATE: {_HOLDER: None}})

    def _acquire(self) -> None:
        table, keys = (self.site, STATE), [_HOLDER, _HEARTBEAT]
        seen, changed_at = None, 0.0
        told_at = time.monotonic() + _ABANDONED_SECONDS + 1
        while True:
            found, now = dict(zip(keys, self.store.get(*table, keys), strict=True)), time.monotonic()
            if found != seen:
                seen, changed_at = found, now
            is_free = found[_HOLDER] in (None, self._holder) or now > changed_at + _ABANDONED_SECONDS
            if is_free and self.store.write(records={table: {_HOLDER: self._holder}}, expected={table: found}):
                return
            if now > told_at:
                log.warning("another connector is working on site %s: waiting for it", self.site)
                told_at = now + 60
            time.sleep(_WAIT_SECONDS)

    def _lock_lost(self) -> Unavailable:
        return Unavailable(f"another connector has taken over site {self.site}, or the store has lost its lock")

    def _beat(self) -> None:
        self.save(also={STATE: {_HEARTBEAT: secrets.token_bytes(8)}})


def write_key(write: Write) -> str:
    return f"{write.time_ms:015} {write.post}"


def post_of_write(key: str) -> str:
    return key.partition(" ")[2]


def scan_all(store: Store, site: str, table: str, after: str = "") -> Iterator[tuple[str, bytes]]:
    for page in store.pages(site, table, after):
        yield from page.items()


def describe_connector(store: Store, site: str) -> dict[str, Any] | None:
    """For `tagstream status` and the dashboard."""
    if (connection := site_connection(store, site)) is None:
        return None
    progress = Records(store, site).progress()
    return {
        "platform": connection.platform,
        "url": connection.url,
        "imported": bool(progress.imported_at_ms),
        "idle_seconds": max(0, now_ms() - progress.read_at_ms) // 1000 if progress.read_at_ms else None,
        "error": progress.error or None,
    }
