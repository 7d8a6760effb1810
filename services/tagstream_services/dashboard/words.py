"""A tag's strongest words. The model holds only their hashes, so they come from the newest part of the ledger."""

import math
import threading
from collections import Counter, OrderedDict
from typing import Any

from tagstream.ledger import is_learned
from tagstream.stores.base import Cursor, Store
from tagstream.tags import tag_key

POSTS = 20_000
MAX_CHARACTERS = 4_000_000
LISTED = 16
_PAGE = 2000


class Vocabulary:
    """One model's latest learned posts. Each call reads only what was written since the last. Safe across threads."""

    def __init__(self, store: Store, model: str) -> None:
        self._store, self._model = store, model
        self._lock = threading.Lock()
        self._cursor = Cursor()
        self._posts: OrderedDict[str, tuple[str, tuple[str, ...]]] = OrderedDict()  # terms and tag keys, oldest first
        self._frequencies = Counter[str]()  # by word, the posts that have it
        self._characters = 0

    def strongest(self, tag: str) -> list[dict[str, Any]]:
        """The largest components of the tag's centroid: each stem's posts with the tag, weighted by its idf."""
        key = tag_key(tag)
        with self._lock:
            self._catch_up()
            counts = Counter(word for terms, tags in self._posts.values() if key in tags for word in terms.split())
            top = math.log(len(self._posts) + 2)
            weights = {word: n * (top - math.log(self._frequencies[word] + 1)) for word, n in counts.items()}
        best = sorted(weights, key=lambda word: (-weights[word], word))[:LISTED]
        return [{"word": word, "posts": counts[word], "weight": weights[word] / weights[best[0]]} for word in best]

    def _catch_up(self) -> None:
        probe = self._store.changes(self._model, self._cursor, 1)
        head = probe.cursor.sequence + probe.remaining
        if probe.from_scratch or head - self._cursor.sequence > POSTS:
            self._start_at(Cursor(probe.cursor.lineage, max(0, head - POSTS)))
        while self._cursor.sequence < head:
            changes = self._store.changes(self._model, self._cursor, _PAGE)
            if changes.from_scratch:
                return self._start_at(Cursor())
            for entry in changes.entries:
                self._forget(entry.id)
                if is_learned(entry):
                    self._learn(entry.id, entry.terms, tuple(map(tag_key, entry.tags.names[:])))
            self._cursor = changes.cursor
        return None

    def _start_at(self, cursor: Cursor) -> None:
        self._cursor, self._posts, self._frequencies, self._characters = cursor, OrderedDict(), Counter(), 0

    def _learn(self, post: str, terms: str, tags: tuple[str, ...]) -> None:
        words = {term for term in terms.split() if term[0] not in "_-" and term[-1] != "-"}  # see `text.analyzer`
        self._posts[post] = kept = " ".join(words), tags
        self._frequencies.update(words)
        self._characters += _size(*kept)
        while len(self._posts) > POSTS or self._characters > MAX_CHARACTERS:
            self._forget(next(iter(self._posts)))

    def _forget(self, post: str) -> None:
        terms, tags = self._posts.pop(post, ("", ()))
        self._characters -= _size(terms, tags)
        for word in terms.split():
            self._frequencies[word] -= 1
            if not self._frequencies[word]:
                del self._frequencies[word]


def _size(terms: str, tags: tuple[str, ...]) -> int:
    return len(terms) + sum(map(len, tags))
