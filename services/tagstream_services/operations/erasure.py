"""Erasing a post, an author's posts or a whole site from everything that a deployment keeps.

It writes to the store itself, so it needs no running service. After any failure it can be run again.
"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tagstream.erasure import Selection
from tagstream.ledger import ModelId, entry_for, has_terms, is_learned, resolve_entries
from tagstream.messages_pb2 import Entry, Event, Result
from tagstream.readers.rejects import ValueFinder
from tagstream.stores.base import DOCUMENTS, Cursor, Transaction
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream.stores.snapshots import Snapshots
from tagstream.tags import stored_tag_key, tag_key
from tagstream_services.connectors import records as connector
from tagstream_services.connectors.inbox import INBOX
from tagstream_services.monitoring.feed import erase_from_feed
from tagstream_services.publisher.erased_tags import remove_suggestions
from tagstream_services.publisher.outbox import ANSWERS
from tagstream_services.publisher.step import Publisher
from tagstream_services.runtime.base import Runtime
from tagstream_services.runtime.batches import ResultBatch
from tagstream_services.runtime.steps import LARGEST_BATCH
from tagstream_services.sites.connection import site_connection
from tagstream_services.sites.model_copy import SNAPSHOT_FROM
from tagstream_services.sites.models import MODELS, parse_models, serving_model
from tagstream_services.sites.policy import POLICY, site_policy
from tagstream_services.sites.rejects_files import REJECTS_FILES, erase_from_rejects_files
from tagstream_services.sites.results import RESULTS
from tagstream_services.sites.reviews import REVIEWS, remove_reviews_about
from tagstream_services.sites.webhooks import WEBHOOK
from tagstream_services.sites.weights import StoredWeights

_BY_POST_ID = (REVIEWS, connector.POSTS, INBOX)  # tables; the publisher clears its own
_UNLEARNING_SECONDS = 1.0  # for running processes to unlearn the posts; one that comes later has to reload the site


class Erased(NamedTuple):
    posts: int
    remaining: list[str]  # sentences: where copies may be left, and what the operator can do

    def to_json(self) -> dict[str, Any]:
        return {"erased": self.posts} | ({"remaining": self.remaining} if self.remaining else {})


class Erasure:
    """Making one finds the posts and changes nothing. Only for a single post does it not read the whole ledger."""

    def __init__(self, runtime: Runtime, selection: Selection) -> None:
        self._runtime, self._store, self._selection, self._site = runtime, runtime.store, selection, selection.site
        self.posts: dict[str, Entry] = {}  # by id, those of which anything is kept
        self._others = {selection.post: Entry(id=selection.post)} if selection.post else {}  # they only get a tombstone
        self._tags: dict[str, str] = {}  # that the posts have, by their keys in the sums
        unhandled = self._latest_of(runtime.unhandled_events(self._site))
        for model in self._models():
            self._add(self._selected_entries(model))
        stored = self._store.entries(serving_model(self._store, self._site), list(unhandled))
        self._add(resolve_entries(stored, unhandled.values()).values())
        self.posts = {post: Entry(id=post) for post in self._answered()} | self.posts

    def run(self, rejects_files: Iterable[Path] = ()) -> Erased:
        """`rejects_files` are searched besides those that the site's replays have noted."""
        store, selection = self._store, self._selection
        posts = list((self._others | self.posts).values())
        # These come first: once the ledger is erased, a second run could not tell which posts were the author's.
        remaining = self._erase_rejects(posts, rejects_files)
        remaining += self._runtime.erase_dead_letters(selection, {post.id for post in posts})
        is_connected = site_connection(store, self._site) is not None
        needs_tombstones = not selection.is_whole_site or self._runtime.redelivers or is_connected
        if needs_tombstones:
            self._erase_connector_writes({post.id for post in posts})
            for start in range(0, len(posts), LARGEST_BATCH):
                self._erase_posts(posts[start : start + LARGEST_BATCH])
        if selection.is_whole_site:
            self._erase_site(keep_tombstones=needs_tombstones, is_connected=is_connected)
        if unused := self._unused_tags():
            remove_suggestions(store, self._site, unused)
            remove_reviews_about(store, self._site, unused)
        store.transact(lambda transaction: erase_from_feed(transaction, self._site, unused))
        self._erase_copies()
        remaining += store.purge() + self._runtime.describe_other_copies(self._site)
        return Erased(len(self.posts), remaining + self._runtime.describe_retention())

    def _models(self) -> list[ModelId]:
        """Also those that an interrupted rebuild or import has left."""
        return [model for model in self._store.models() if model.site == self._site]

    def _latest_of(self, events: Iterable[Event]) -> dict[str, Entry]:
        latest: dict[str, Entry] = {}
        for event in events:
            if event.id in latest or self._selection.includes(event):
                latest |= resolve_entries(latest, [entry_for(event, "")])
        return {post: entry for post, entry in latest.items() if self._selection.includes(entry)}

    def _selected_entries(self, model: ModelId) -> Iterable[Entry]:
        if post := self._selection.post:
            return self._store.entries(model, [post]).values()
        pages = LedgerFollower(self._store, model).pages()
        return (entry for page in pages for entry in page.entries if self._selection.includes(entry))

    def _add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            kept = Entry(id=entry.id, text=entry.text, url=entry.url, arrival=entry.arrival)
            if entry.HasField("version"):
                kept.version = entry.version
            (self.posts if has_terms(entry) else self._others)[entry.id] = kept
            if is_learned(entry) and not self._selection.is_whole_site:
                self._tags |= {stored_tag_key(name, entry.language): name for name in entry.tags.names}

    def _answered(self) -> Iterable[str]:
        """A question can have a stored answer without being a post."""
        if self._selection.is_whole_site:
            return [post for page in self._store.pages(self._site, ANSWERS) for post in page]
        post = self._selection.post
        return [post] if post and self._store.get(self._site, ANSWERS, [post])[0] else []

    def _erase_rejects(self, posts: Sequence[Entry], others: Iterable[Path]) -> list[str]:
        if self._selection.is_whole_site:
            return erase_from_rejects_files(self._store, self._site, lambda _: True, others)
        values = [self._selection.author, *(value for post in posts for value in (post.id, post.text, post.url))]
        return erase_from_rejects_files(self._store, self._site, ValueFinder(values), others)

    def _erase_connector_writes(self, posts: Collection[str]) -> None:
        for page in self._store.pages(self._site, connector.WRITES):
            self._remove(connector.WRITES, [key for key in page if connector.post_of_write(key) in posts])

    def _erase_posts(self, posts: Sequence[Entry]) -> None:
        events = [self._selection.event_for(post) for post in posts]
        self._runtime.send_erasures(events)
        for event, post in zip(events, posts, strict=True):
            if post.arrival.time_ms >= event.arrival.time_ms:  # it was imported from where the clock is ahead
                event.arrival.time_ms = post.arrival.time_ms + 1
        self._store.transact(partial(self._store_erasures, events, self._models()))

    def _store_erasures(self, events: Sequence[Event], models: Sequence[ModelId], transaction: Transaction) -> None:
        """What the learner and the publisher do with these events, in one write."""
        tombstones: Mapping[str, Entry] = {event.id: entry_for(event, "") for event in events}
        in_use = set(filter(None, parse_models(self._site, transaction.get(self._site, DOCUMENTS, MODELS))))
        for model in in_use.union(models):
            posts = tombstones if model in in_use else self._store.entries(model, list(tombstones))
            transaction.learn(model, [tombstones[post] for post in posts])
        results = ResultBatch(self._site, [Result(event=event) for event in events])
        Publisher(self._runtime.context, self._site)(results, transaction)
        for table in _BY_POST_ID:
            for post in tombstones:
                transaction.put(self._site, table, post, None)

    def _erase_site(self, *, keep_tombstones: bool, is_connected: bool) -> None:
        """Every table goes unless it is known to hold nothing of the posts, so a new one cannot be forgotten."""
        store, site = self._store, self._site
        for model in self._models():
            if not keep_tombstones:
                store.drop(model)
            store.write(records={(model, DOCUMENTS): StoredWeights().as_records()})
        if store.document(site, POLICY) is not None:
            store.write(records={(site, DOCUMENTS): {POLICY: None}})
        for table in set(store.tables(site)) - {WEBHOOK, REJECTS_FILES, *[connector.STATE] * is_connected}:
            spares_tombstones = keep_tombstones and table == RESULTS
            for page in store.pages(site, table):
                self._remove(table, [key for key in page if not (spares_tombstones and _is_erased(page[key]))])

    def _erase_copies(self) -> None:
        """What the ledgers keep for unlearning, and this machine's snapshots. No snapshot elsewhere is used again."""
        ends = {model: self._store.changes(model, Cursor(), 0).remaining for model in self._models()}
        if any(end >= SNAPSHOT_FROM for end in ends.values()):
            time.sleep(_UNLEARNING_SECONDS)
        for model, end in ends.items():
            self._store.forget_replaced(model, end)
        Snapshots(self._store).remove_stale()

    def _unused_tags(self) -> set[str]:
        """The keys of those that only the erased posts had."""
        if not self._tags:
            return set()
        used = self._store.used_tags(serving_model(self._store, self._site), list(self._tags))
        declared = site_policy(self._store, self._site).declared
        return {tag_key(name) for key, name in self._tags.items() if key not in used} - set(map(tag_key, declared))

    def _remove(self, table: str, keys: Sequence[str]) -> None:
        if keys:
            self._store.write(records={(self._site, table): dict.fromkeys(keys)})


def _is_erased(stored_result: bytes) -> bool:
    return Result.FromString(stored_result).event.erased
