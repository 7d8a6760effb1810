"""Everything that a site's learned posts add up to."""

from collections.abc import Iterable, Sequence

import numpy as np

from tagstream.ledger import is_learned
from tagstream.messages_pb2 import Entry, TextSettings
from tagstream.model.names import Names
from tagstream.model.pairs import Pairs
from tagstream.model.tables.arrays import GrowingLists, Longs, Texts, grown, pick
from tagstream.model.tables.counts import CountTable
from tagstream.model.tables.index import Index
from tagstream.model.tables.keys import TermKeys
from tagstream.model.tables.rocchio import Centroids
from tagstream.model.tables.tagbook import TagBook
from tagstream.text.analyzer import Analyzer

_CELLS = 1 << 18  # counted at once, since a table makes room for all of them to be new


class Model:
    """A copy of a ledger, summed up for scoring. What it says depends on the ledger alone, not on how that came about.

    Posts are numbered in the order in which they were learned. Not safe across threads.
    """

    def __init__(self, language: str) -> None:
        self.language = language
        self.tags = TagBook()
        self.words, self.hints, self.pairs = Index(), Index(), Pairs()
        self.companions = CountTable()  # by tag and tag
        self.names = Names(self.words, self.hints)
        self.centroids = Centroids()
        self.tags_by_post = GrowingLists()
        self.is_live = np.zeros(0, np.bool_)  # by post: False once it has been edited or deleted
        self.revision = 0
        self._spellings_by_post = GrowingLists()
        self._posts: dict[str, int] = {}
        self._analyze_names = Analyzer(TextSettings(language=language, tagger="lexicon", word_classes="open"))

    def __len__(self) -> int:
        return len(self._posts)

    def __contains__(self, post_id: str) -> bool:
        return post_id in self._posts

    @property
    def forgotten(self) -> int:
        """How many posts no longer count but still take up room."""
        return self.tags_by_post.size - len(self)

    def apply(self, entries: Iterable[Entry]) -> None:
        """Put each entry in the place of what is known of its post."""
        latest: dict[str, Entry] = {}
        for entry in entries:
            latest.pop(entry.id, None)
            latest[entry.id] = entry
        if stale := [self._posts.pop(post_id) for post_id in latest if post_id in self._posts]:
            self._forget(np.array(stale, np.int64))
        if learned := list(filter(is_learned, latest.values())):
            self._learn(learned)
        self.revision += bool(stale or learned)

    def _learn(self, entries: Sequence[Entry]) -> None:
        first, last = self.tags_by_post.size, self.tags_by_post.size + len(entries)
        self._posts.update(zip((entry.id for entry in entries), range(first, last), strict=True))
        self.is_live = grown(self.is_live, last)
        self.is_live[first:last] = True

        spellings = self.tags.spellings([entry.tags.names[:] for entry in entries])
        self._spellings_by_post.extend(spellings)
        self.tags_by_post.extend(self.tags.tags_of(spellings))
        if new_tags := self.tags.keys[len(self.names) :]:
            self.names.extend(self._analyze_names(new_tags))

        keys = TermKeys.of(Texts.of(entry.terms for entry in entries))
        words, hints = self.words.number(keys.words), self.hints.number(keys.hints)
        self.words.by_post.extend(words)
        self.hints.by_post.extend(hints)
        self.pairs.admit(first, words, self.tags_by_post.lists, self.is_live)
        self.centroids.reserve(self.words.size, len(self.tags))
        self._count(np.arange(first, last), +1)

    def _forget(self, posts: Longs) -> None:
        self.is_live[posts] = False
        self._count(posts, -1)

    def _count(self, posts: Longs, sign: int) -> None:
        logs = self.words.by_post, self.hints.by_post, self._spellings_by_post
        words, hints, spellings = (pick(log.lists, posts) for log in logs)
        cells = np.diff(words.starts + hints.starts + spellings.starts) @ np.diff(spellings.starts)
        if cells > _CELLS and len(posts) > 1:
            for half in np.array_split(posts, 2):
                self._count(half, sign)
            return
        tags = self.tags.count(spellings, sign)
        changed, before = self.words.counts.add(words, tags, sign)
        self.centroids.follow(self.words.counts.rows, words, changed, before, sign)
        self.hints.counts.add(hints, tags, sign)
        self.pairs.counts.add(self.pairs.rows_of(words), tags, sign)
        self.companions.add(tags, tags, sign)
        self.names.count(tags.values, sign)
