"""A site's latest posts with their suggestions, for the dashboard."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from time import time_ns
from typing import Any

import orjson

from tagstream.messages_pb2 import Result
from tagstream.stores.base import Store, Transaction
from tagstream.suggestions import ABSTENTIONS, EXPLANATIONS
from tagstream.tags import distinct_tags, tag_key
from tagstream_services.monitoring.counters import LIVE
from tagstream_services.sites.results import stored_results

LENGTH = 20
MAX_TEXT = 300
MAX_TAGS = 10
_KEY, _ERASED_AT = "feed", "erased at"
_REMEMBERED_DELETIONS = 1000

Post = dict[str, Any]


class FeedWriter:
    """Collects one site's changes to the feed. Of a fast stream, only the newest posts are ever written."""

    def __init__(self, site: str) -> None:
        self._site = site
        self._newest: list[tuple[Result, float]] = []
        self._outdated: set[str] = set()
        self._deleted: list[str] = []  # until the publisher has them too, only this keeps a stale event out

    def add(self, results: Sequence[Result], time: float) -> bool:
        """Says whether any was a deletion."""
        events = [result.event for result in results]
        posts, deleted = {event.id for event in events}, [event.id for event in events if event.deleted]
        self._outdated |= posts
        if deleted:
            self._deleted = (self._deleted + deleted)[-max(_REMEMBERED_DELETIONS, len(deleted)) :]
        untouched = [pair for pair in self._newest if pair[0].event.id not in posts]
        self._newest = (untouched + [(result, time) for result in results[-LENGTH:]])[-LENGTH:]
        return bool(deleted)

    def write(self, transaction: Transaction) -> None:
        """What came before an erasure in another process is left out, as it may be or name what was erased."""
        transaction.load(self._site, LIVE, [_KEY, _ERASED_AT])
        deleted, erased_at = set(self._deleted), _parse(transaction.get(self._site, LIVE, _ERASED_AT))
        new = {
            result.event.id: _post(result, time)
            for result, time in self._newest
            if result.event.id not in deleted and time > max(erased_at, default=-math.inf)
        }
        old = [post for post in _parse(transaction.get(self._site, LIVE, _KEY)) if post["id"] not in self._outdated]
        posts = _current(transaction.store, self._site, [*reversed(new.values()), *old][:LENGTH])
        transaction.put(self._site, LIVE, _KEY, orjson.dumps(posts))

    def clear(self) -> None:
        self._newest, self._outdated = [], set()


def read_feed(store: Store, site: str) -> list[Post]:
    """Newest first."""
    return _current(store, site, _parse(*store.get(site, LIVE, [_KEY])))


def erase_from_feed(transaction: Transaction, site: str, tag_keys: Collection[str]) -> None:
    """Remove the posts whose deletion the publisher has stored, and these tags from the others' suggestions."""
    posts = _current(transaction.store, site, _parse(transaction.get(site, LIVE, _KEY)))
    for post in posts:
        post["suggestions"] = [one for one in post["suggestions"] if tag_key(one["tag"]) not in tag_keys]
    transaction.put(site, LIVE, _KEY, orjson.dumps(posts))
    transaction.put(site, LIVE, _ERASED_AT, orjson.dumps([time_ns() / 1e9]))


def _parse(stored: bytes | None) -> list[Any]:
    with suppress(ValueError):  # a damaged feed is not worth stopping a site for
        return list(orjson.loads(stored or b"[]"))
    return []


def _current(store: Store, site: str, posts: list[Post]) -> list[Post]:
    """Without those that the publisher knows to be deleted or stale, perhaps from another process."""
    latest = [result.event for result in stored_results(store, site, [post["id"] for post in posts])]
    return [
        post
        for post, event in zip(posts, latest, strict=True)
        if not event.deleted and (post["version"] is None or post["version"] >= event.version)
    ]


def _post(result: Result, time: float) -> Post:
    event, language = result.event, result.language
    chosen = distinct_tags(event.tags.names, language)
    suggested = {tag_key(one.tag, language) for one in result.suggestions}
    tags = [{"tag": tag, "suggested": key in suggested} for key, tag in chosen.items()]
    return {
        "id": event.id,
        "version": event.version if event.HasField("version") else None,
        "time": time,
        "text": event.text[:MAX_TEXT] + "…" * (len(event.text) > MAX_TEXT),
        "held_out": result.held_out,
        "abstention": EXPLANATIONS.get(ABSTENTIONS.get(result.abstention)),
        "tags": tags[:MAX_TAGS] if event.HasField("tags") else None,
        "suggestions": [
            {
                "tag": one.tag,
                "confidence": round(one.confidence, 2),
                "selected": one.selected,
                "chosen": tag_key(one.tag, language) in chosen,
            }
            for one in result.suggestions
        ],
    }
