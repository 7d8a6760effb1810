"""What the dashboard shows of tags: which are new or rising, and a tag's strongest words."""

import math
import threading
from collections import Counter, OrderedDict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tagstream.ledger import ModelId, is_learned
from tagstream.stores.base import Store
from tagstream.stores.ledger_follower import LedgerFollower
from tagstream.tags import tag_key
from tagstream.text.languages import fold_accents
from tagstream.text.terms import is_minor_term
from tagstream_services.sites.replica import Replica

LISTED_TAGS, LISTED_WORDS = 8, 16
RECENT_POSTS, MAX_CHARACTERS = 20_000, 4_000_000  # whose words are kept in memory
_WINDOWS = (200, 2000, 10000)  # posts
_LEAST_POSTS = 3  # of a rising tag, in the window
_LEAST_SURPRISE = 2.0  # in standard deviations


@dataclass(frozen=True)
class Trends:
    window: int = 0  # the newest posts, which are compared with those before them
    rising: list[dict[str, Any]] = field(default_factory=list)
    new: list[dict[str, Any]] = field(default_factory=list)
    before: int = 0  # how many posts they are compared with
    all_rising: int = 0  # how many tags there are, of which LISTED_TAGS are listed
    all_new: int = 0


def tag_trends(replica: Replica | None) -> Trends:
    """A tag is new if all its posts are in the window. Counting posts, and not days, suits sites of any pace."""
    if replica is None:
        return Trends()
    with replica.lock:
        model = replica.model
        posts, names = len(model), model.tags.names[: len(model.tags)].copy()
        short = int(posts >= _WINDOWS[-1])
        window, longer = (min(posts, size) for size in _WINDOWS[short : short + 2])
        uses, recent, in_longer = (model.tag_counts(newest).astype(np.float32) for newest in (None, window, longer))
    before = in_longer - recent
    new = np.flatnonzero((recent > 0) & (recent == uses))[::-1]  # tags are numbered as they first appear

    usual = np.maximum(before, 1) * window / max(1, longer - window)
    surprise = (recent - usual) / np.sqrt(usual + 1) * (recent >= _LEAST_POSTS) * (recent < uses)
    rising = sorted(np.flatnonzero(surprise >= _LEAST_SURPRISE), key=lambda tag: -recent[tag] / usual[tag])
    return Trends(
        window,
        [
            {
                "tag": names[tag],
                "posts": int(recent[tag]),
                "before": int(before[tag]),
                "times": float(recent[tag] / usual[tag]),  # a lower bound if `before` is 0
            }
            for tag in rising[:LISTED_TAGS]
        ],
        [{"tag": names[tag], "posts": int(recent[tag])} for tag in new[:LISTED_TAGS]],
        longer - window,
        len(rising),
        len(new),
    )


class RecentWords:
    """The words of a model's latest posts, from its ledger: the model holds only their hashes. Safe across threads."""

    def __init__(self, store: Store, model: ModelId, language: str = "") -> None:
        self._language = language
        self._ledger, self._lock = LedgerFollower(store, model, newest=RECENT_POSTS), threading.Lock()
        self._posts: OrderedDict[str, tuple[str, tuple[str, ...]]] = OrderedDict()  # terms and tag keys, oldest first
        self._frequencies = Counter[str]()  # by word, the posts that have it
        self._characters = 0

    @property
    def posts(self) -> int:
        """How many the last call of `strongest` has read."""
        return len(self._posts)

    def strongest(self, *names: str) -> list[dict[str, Any]]:
        """The largest components of a tag's centroid: each stem's posts with any of its names, weighted by its idf."""
        keys = {tag_key(name, self._language) for name in names}
        with self._lock:
            self._catch_up()
            texts = (terms for terms, tags in self._posts.values() if not keys.isdisjoint(tags))
            counts = Counter(word for terms in texts for word in terms.split())
            top = math.log(len(self._posts) + 2)
            weights = {word: n * (top - math.log(self._frequencies[word] + 1)) for word, n in counts.items()}
        best = sorted(weights, key=lambda word: (-weights[word], word))[:LISTED_WORDS]
        return [{"word": word, "posts": counts[word], "weight": weights[word] / weights[best[0]]} for word in best]

    def _catch_up(self) -> None:
        for page in self._ledger.pages():
            if page.from_scratch:
                self._posts, self._frequencies, self._characters = OrderedDict(), Counter(), 0
            for entry in page.entries:
                self._forget(entry.id)
                if is_learned(entry):
                    keys = tuple(tag_key(name, self._language) for name in entry.tags.names)
                    self._learn(entry.id, fold_accents(entry.terms, self._language), keys)

    def _learn(self, post: str, terms: str, tags: tuple[str, ...]) -> None:
        words = {term for term in terms.split() if not is_minor_term(term)}
        self._posts[post] = kept = " ".join(words), tags
        self._frequencies.update(words)
        self._characters += _size(*kept)
        while len(self._posts) > RECENT_POSTS or self._characters > MAX_CHARACTERS:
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
