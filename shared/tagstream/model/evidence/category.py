"""Evidence from the category in which a post was made."""

from typing import NamedTuple

from tagstream.model.evidence.base import BySource, CandidateTags, EvidenceSource, Query, Votes
from tagstream.model.evidence.same_title import describe_single_row, single_row_features
from tagstream.model.evidence.terms import row_votes
from tagstream.model.post_keys import PostKeys
from tagstream.model.tables.arrays import Floats, Lists, inner_kernel
from tagstream.model.tables.index import Index, TermIndex, find_rows
from tagstream.model.tables.keys import whole_keys
from tagstream.model.tables.posts import LearnedPosts


class CategoryTables(NamedTuple):
    categories: Index


class Category(EvidenceSource):
    features = single_row_features("category")

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._categories = TermIndex()

    def count(self, posts: PostKeys, tags: Lists, sign: int) -> None:
        self._categories.table.add(self._categories.number(posts.category), tags, sign)

    def tables(self) -> CategoryTables:
        return CategoryTables(self._categories.index)

    @staticmethod
    @inner_kernel
    def look_up(tables: CategoryTables, query: Query) -> tuple[Lists, tuple[Votes, ...]]:
        rows, _ = find_rows(tables.categories, whole_keys(query.texts.categories))
        return rows, (row_votes(tables.categories.counts, rows, 6, 0.5),)

    @staticmethod
    @inner_kernel
    def describe(tables: CategoryTables, query: Query, found: Lists, candidates: CandidateTags, out: Floats) -> None:
        describe_single_row(tables.categories.counts, found, candidates, out)
