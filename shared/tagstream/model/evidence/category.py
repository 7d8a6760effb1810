"""Evidence from the category in which a post was made."""

from collections.abc import Sequence

from tagstream.messages_pb2 import Entry
from tagstream.model.evidence.base import BySource, CandidateTags, EvidenceSource, Votes
from tagstream.model.evidence.same_title import describe_single_row, single_row_features
from tagstream.model.evidence.terms import row_votes
from tagstream.model.tables.arrays import NONE, Floats, GrowingLists, Lists, Longs
from tagstream.model.tables.counts import CountTable
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.analyzer import Analyses
from tagstream.text.posts import AnalyzedPosts


class Category(EvidenceSource[Lists]):
    features = single_row_features("category")

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._counts, self._by_post = CountTable(), GrowingLists()
        self._rows = {"": NONE}

    def add(self, posts: Longs, entries: list[Entry], new_tags: Analyses) -> None:
        categories = [entry.category for entry in entries]
        for category in dict.fromkeys(categories):
            self._rows.setdefault(category, len(self._rows))
        self._by_post.extend(self._find(categories))

    def count(self, posts: Longs, tags: Lists, sign: int) -> None:
        self._counts.add(self._by_post.pick(posts), tags, sign)

    def look_up(self, texts: AnalyzedPosts, earlier: BySource) -> Lists:
        return self._find(texts.categories)

    def propose(self, query: Lists) -> list[Votes]:
        return [row_votes(self._counts.rows, query, 6, 0.5)]

    def describe(self, query: Lists, candidates: CandidateTags, out: Floats) -> None:
        counts = self._counts
        describe_single_row(counts.rows, counts.places.slots, query, candidates.tags, candidates.smoothed_uses, out)

    def _find(self, categories: Sequence[str]) -> Lists:
        return Lists.of([(row,) if (row := self._rows.get(category)) else () for category in categories])
