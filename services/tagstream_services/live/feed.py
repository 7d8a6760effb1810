"""A site's latest posts with their suggestions: the only place where a store holds posts' text."""

from collections.abc import Sequence
from typing import Any

import orjson

from tagstream.messages_pb2 import Result
from tagstream.stores.base import Store
from tagstream.suggestions import ABSTENTIONS, EXPLANATIONS
from tagstream.tags import distinct_tags, tag_key
from tagstream_services.live.tallies import TABLE
from tagstream_services.publisher.draft import Draft
from tagstream_services.publisher.results import RESULTS

LENGTH = 20
MAX_TEXT = 300
MAX_TAGS = 10
_KEY = "feed"
_REMEMBERED_DELETIONS = 1000

Post = dict[str, Any]


class FeedWriter:
    """Gathers one site's changes to the feed. Of a fast stream, only the newest posts are ever written."""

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

    def write(self, draft: Draft) -> None:
        deleted = set(self._deleted)
        new = {result.event.id: _post(result, time) for result, time in self._newest if result.event.id not in deleted}
        old = [post for post in _parse(draft.get(self._site, TABLE, _KEY)) if post["id"] not in self._outdated]
        posts = _standing(draft.store, self._site, [*reversed(new.values()), *old][:LENGTH])
        draft.put(self._site, TABLE, _KEY, orjson.dumps(posts))

    def clear(self) -> None:
        self._newest, self._outdated = [], set()


def read(store: Store, site: str) -> list[Post]:
    """Newest first."""
    return _standing(store, site, _parse(*store.get(site, TABLE, [_KEY])))


def _parse(stored: bytes | None) -> list[Post]:
    return orjson.loads(stored) if stored else []


def _standing(store: Store, site: str, posts: list[Post]) -> list[Post]:
    """Without those that the publisher knows to be deleted or stale, perhaps from another process."""

    def stands(post: Post, stored: bytes | None) -> bool:
        latest = Result.FromString(stored or b"").event
        return not latest.deleted and (post["version"] is None or post["version"] >= latest.version)

    known = store.get(site, RESULTS, [post["id"] for post in posts])
    return [post for post, stored in zip(posts, known, strict=True) if stands(post, stored)]


def _post(result: Result, time: float) -> Post:
    event = result.event
    chosen, suggested = distinct_tags(event.tags.names), {tag_key(one.tag) for one in result.suggestions}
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
                "chosen": tag_key(one.tag) in chosen,
            }
            for one in result.suggestions
        ],
    }
