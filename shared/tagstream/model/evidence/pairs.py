"""Evidence from pairs of nearby content words."""

from typing import NamedTuple

import numpy as np

from tagstream.model.evidence.base import BySource, CandidateTags, EvidenceSource, Query, Votes
from tagstream.model.evidence.terms import Terms, describe_rows, row_features, row_votes
from tagstream.model.post_keys import PostKeys
from tagstream.model.tables.arrays import Floats, Lists, inner_kernel, kernel
from tagstream.model.tables.index import Index, find_rows
from tagstream.model.tables.keys import Keys, joint_key
from tagstream.model.tables.posts import LearnedPosts
from tagstream.model.tables.sparse_index import SparseIndex

WINDOW = 2  # two content words this near to each other form a pair, in either order


class PairTables(NamedTuple):
    pairs: Index
    idf: Floats


class WordPairs(EvidenceSource):
    features = row_features("pairs")

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._terms: Terms = earlier[Terms]
        self.pairs = SparseIndex()

    def count(self, posts: PostKeys, tags: Lists, sign: int) -> None:
        self.pairs.add(pair_keys(posts.words), tags, sign)

    def tables(self) -> PairTables:
        return PairTables(self.pairs.index, self._terms.idf)

    @staticmethod
    @inner_kernel
    def look_up(tables: PairTables, query: Query) -> tuple[Lists, tuple[Votes, ...]]:
        rows, _ = find_rows(tables.pairs, pair_keys(query.word_keys))
        return rows, (row_votes(tables.pairs.counts, rows, 12, 0.5),)

    @staticmethod
    @inner_kernel
    def describe(tables: PairTables, query: Query, found: Lists, candidates: CandidateTags, out: Floats) -> None:
        describe_rows(tables.pairs.counts, found, tables.idf, 48, False, candidates.smoothed_uses, candidates, out)


@kernel
def pair_keys(words: Keys) -> Keys:
    starts, keys, size = np.zeros(len(words.starts), np.int64), np.empty(len(words.values) * WINDOW, np.int64), 0
    for post in range(len(starts) - 1):
        end = words.starts[post + 1]
        for i in range(words.starts[post], end):
            for j in range(i + 1, min(i + 1 + WINDOW, end)):
                keys[size] = joint_key(words.values[i], words.values[j])
                size += 1
        starts[post + 1] = size
    return Keys(starts, keys[:size])
