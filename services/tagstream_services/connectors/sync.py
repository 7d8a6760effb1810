"""Bringing the model up to date with posts as the platform shows them, and writing to the new ones."""

import logging
from collections.abc import Iterable, Sequence
from copy import deepcopy
from datetime import timedelta
from functools import cache, partial
from hashlib import blake2b
from typing import NamedTuple

from tagstream.errors import InvalidPost, Unavailable
from tagstream.events import MAX_BODY_BYTES, event_from_json, now_ms
from tagstream.ledger import has_terms, is_learned
from tagstream.messages_pb2 import ConnectedPost, Entry, Event, Suggestion
from tagstream.suggestions import Suggestion as Offered
from tagstream_services.connectors.inbox import INBOX, add_to_inbox, inbox_entry, remove_from_inbox
from tagstream_services.connectors.platforms.base import Platform, Post, Summary
from tagstream_services.connectors.platforms.client import PlatformRefused
from tagstream_services.connectors.precision import PrecisionMonitor
from tagstream_services.connectors.records import POSTS, Progress, Records
from tagstream_services.connectors.tag_origins import ids_of, observe_tags, peoples_tags, restore_from_ledger
from tagstream_services.connectors.vocabulary import Vocabulary
from tagstream_services.connectors.writer import SETTLE_SECONDS, Writer, WriteSettings
from tagstream_services.runtime.base import Runtime
from tagstream_services.sites.models import serving_model

log = logging.getLogger(__name__)

RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 10.0, 3600.0
_NO_POST, _UNKNOWN = 0, 1  # digests: the model does not have the post, and it is not known what it has
_LEARNING_MICROSECONDS = 60 * 10**6  # for which the ledger may lack an event that was sent
_EARLIEST_VERSION = 10**15  # a time in 2001
_CLOCK_RESOLUTION = timedelta(seconds=2)  # of a platform's times, with room for the age of a list
_BODY_LENGTH = MAX_BODY_BYTES // 4  # always within the limit, and far more than is kept


class Change(NamedTuple):
    record: ConnectedPost  # to be saved once the event is durable
    event: Event | None  # None if the model has the post as it is
    post: Post | None
    can_score: bool  # the model has not learned the post
    retry_write: bool


class Synchronizer:
    """Use it while holding the lock of `records`. Handling a post again changes nothing."""

    def __init__(self, runtime: Runtime, site: str, platform: Platform, settings: WriteSettings) -> None:
        self.runtime, self.site, self.platform = runtime, site, platform
        self.records, self.vocabulary = Records(runtime.store, site), Vocabulary(platform)
        self.monitor = PrecisionMonitor(self.vocabulary)
        self.writer = Writer(platform, self.records, self.vocabulary, self.monitor, settings)
        self.refused: set[str] = set()  # the posts that break a limit
        self.failing: set[str] = set()  # those whose last reading or writing failed

    def sync(self, listed: Sequence[Post | Summary], failures: int = 0, *, reread: bool = False) -> None:
        """A post that cannot be read or written to just now goes to the inbox. `failures` counts the earlier tries.

        A summary's post is read if its revision is empty or new, or with `reread`: not every edit shows in a list.
        """
        for change in self.changes(listed, failures, reread=reread):
            record, event, may_write = change.record, change.event, change.retry_write
            if event and not event.deleted and change.can_score and not record.write:
                self._score(record, event)
                may_write = True
            self._send(event)
            try:
                if change.post and may_write:
                    self._write(record, change.post)
            except (Unavailable, PlatformRefused) as error:  # the record that was last saved says what is left to do
                self._try_later(record.id, error, failures)
                continue
            self.save([record])

    def changes(self, listed: Sequence[Post | Summary], failures: int = 0, *, reread: bool = False) -> list[Change]:
        """For the posts that differ from their records. An erased post is not read again."""
        latest = {item.id: item for item in listed}
        store, ids = self.runtime.store, list(latest)
        entries, changes = store.entries(serving_model(store, self.site), ids), []
        records, imported_at_ms = self.records.posts(ids), self.records.progress().imported_at_ms
        self.records.check_lock()  # without its record and its entry, a post's machine tags would pass for people's
        self.monitor.add(records)  # another follower may have saved them
        self.failing -= latest.keys()
        for item, stored in zip(latest.values(), records, strict=True):
            record, entry = deepcopy(stored), entries.get(item.id, Entry())
            if entry.erased:
                if stored.version:  # it was being handled during the erasure
                    self.records.save(also={POSTS: {item.id: None}})
                continue
            if _differs_from_ledger(record, entry):
                record.digest = _UNKNOWN
            elif isinstance(item, Summary) and item.revision and item.revision == record.revision and not reread:
                continue
            if seconds := self.writer.seconds_to_settle(record):
                add_to_inbox(store, self.site, [record.id], seconds)
                continue
            try:
                change = self._change(item, record, entry, imported_at_ms)
            except (Unavailable, PlatformRefused) as error:
                self._try_later(item.id, error, failures)
                continue
            if change and (change.record != stored or change.retry_write):
                changes.append(change)
        return changes

    def event_for(self, record: ConnectedPost, post: Post | None) -> Event | None:
        """Gives the record the next version, unless the event would say what the last one did."""
        fields: dict[str, object] = {"id": record.id, "deleted": True}
        if post:
            tags = sorted({tag.name for tag in (*record.tags, *record.machine_tags)})
            fields = {
                "id": post.id,
                "text": post.title,
                "body": post.body[:_BODY_LENGTH],
                "category": post.category,
                "tags": tags or None,  # nobody has chosen that it has none
                "machine_tags": sorted(tag.name for tag in record.machine_tags),
                "rejected_tags": sorted(map(self.vocabulary.name_of, record.rejected_tags)),
                "created_at": post.created_at,
                "url": post.url,
                "author": post.author,
            }
        digest = int.from_bytes(blake2b(ascii(fields).encode(), digest_size=8).digest()) if post else _NO_POST
        if digest == record.digest:
            return None
        # Not the platform's time, which several changes share and a renamed tag does not move.
        record.digest, record.version = digest, max(1000 * now_ms(), record.version + 1)
        try:
            event = event_from_json(fields | {"version": record.version}, self.site)
        except InvalidPost as error:
            log.warning("post %s is left out: %s", record.id, error)
            self.refused.add(record.id)
            return Event(site=self.site, id=record.id, version=record.version, deleted=True)
        event.from_connector = True
        return event

    def set_suggestions(self, record: ConnectedPost, suggestions: Iterable[Suggestion | Offered]) -> None:
        record.scored = True
        del record.suggestions[:]
        for suggestion in suggestions:
            tag = self.vocabulary.named(suggestion.tag)
            tag.confidence, tag.selected = suggestion.confidence, suggestion.selected
            record.suggestions.append(tag)

    def save(self, records: Sequence[ConnectedPost], progress: Progress | None = None) -> None:
        self.records.save(records, progress=progress)
        self.monitor.add(records)

    def _change(self, item: Post | Summary, record: ConnectedPost, entry: Entry, imported_at_ms: int) -> Change | None:
        # A list can lag behind our own write, which would then look as if a person had taken it back.
        is_doubtful = isinstance(item, Post) and record.write and ids_of(item.tags) != ids_of(record.tags)
        post = self.platform.post(item.id) if isinstance(item, Summary) or is_doubtful else item
        if post is None and not (record.version or is_from_a_connector(entry)):
            return None
        revision = self._revision(item)
        retry_write = record.write_unsettled and self.writer.settle(record, post)
        can_score = not (peoples_tags(record) or is_learned(entry))
        if post:
            record.created_at_ms = round(post.created_at.timestamp() * 1000)
            record.is_new |= not record.version and 0 < imported_at_ms <= record.created_at_ms
            restore_from_ledger(record, entry, self.vocabulary)
            is_touched = isinstance(item, Summary) or not revision or revision != record.revision
            changes = cache(partial(self.platform.tag_changes, post.id))
            observe_tags(record, post.tags, self.vocabulary, changes, is_touched=is_touched)
        record.revision = revision if isinstance(item, Summary) or record.machine_tags else ""
        record.version = max(record.version, entry.version)
        return Change(record, self.event_for(record, post), post, can_score, retry_write)

    def _revision(self, item: Post | Summary) -> str:
        """Empty while the post could change again within the same second."""
        if isinstance(item, Summary):
            return item.revision
        is_past = item.updated_at and (self.platform.client.time - item.updated_at) > _CLOCK_RESOLUTION
        return str(item.updated_at) if is_past else ""

    def _write(self, record: ConnectedPost, post: Post) -> None:
        """Its tags are machine tags in the record and in the stream of events before the platform is called."""
        if (write := self.writer.plan(record, post)) is None:
            return
        announcement, reminder = self.event_for(record, post), inbox_entry(SETTLE_SECONDS)
        self.records.save([record], write, also={INBOX: {post.id: reminder}})
        self._send(announcement)
        self.writer.make(record, write, post)
        self._send(self.event_for(record, post))
        remove_from_inbox(self.runtime.store, self.site, post.id, reminder)

    def _score(self, record: ConnectedPost, event: Event) -> None:
        self.runtime.suggester.refresh(self.site)
        (offered,) = self.runtime.suggester.suggest(
            self.site, [event.text], bodies=[event.body], categories=[event.category]
        )
        self.set_suggestions(record, offered)

    def _send(self, event: Event | None) -> None:
        if event and (faults := self.runtime.send(self.runtime.pipeline.posts, [event])):
            raise faults[self.site]

    def _try_later(self, post: str, error: Exception, failures: int) -> None:
        self.failing.add(post)
        seconds = min(RETRY_SECONDS * 2 ** min(failures, 10), _LONGEST_RETRY_SECONDS)
        log.warning("post %s is tried again in %.0f s: %s", post, seconds, error)
        add_to_inbox(self.runtime.store, self.site, [post], seconds, failures + 1)


def is_from_a_connector(entry: Entry) -> bool:
    """Whether its id and version are of the kind that a connector gives, and it is not deleted."""
    return entry.id.isdecimal() and entry.version >= _EARLIEST_VERSION and has_terms(entry)


def _differs_from_ledger(record: ConnectedPost, entry: Entry) -> bool:
    """A crash before the record was saved leaves the ledger ahead of it, and restoring a backup leaves it behind."""
    return entry.version > record.version or entry.version < record.version < 1000 * now_ms() - _LEARNING_MICROSECONDS
