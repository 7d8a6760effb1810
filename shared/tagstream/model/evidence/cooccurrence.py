"""Evidence from co-occurrence: how often a candidate is on the same post as the candidates with the most votes."""

from typing import NamedTuple

import numpy as np

from tagstream.model.evidence.base import BySource, CandidateTags, EvidenceSource, Query
from tagstream.model.evidence.terms import describe_rows, row_features
from tagstream.model.post_keys import PostKeys
from tagstream.model.tables.arrays import Floats, Lists, inner_kernel
from tagstream.model.tables.counts import Counts, CountTable
from tagstream.model.tables.posts import LearnedPosts

_TOP = 4  # candidates whose rows are read


class CoOccurrenceTables(NamedTuple):
    counts: Counts


class CoOccurrence(EvidenceSource):
    features = row_features("cooccurrence")

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self.table = CountTable()  # by tag and tag

    def count(self, posts: PostKeys, tags: Lists, sign: int) -> None:
        self.table.add(tags, tags, sign)

    def tables(self) -> CoOccurrenceTables:
        return CoOccurrenceTables(self.table.counts)

    @staticmethod
    @inner_kernel
    def describe(tables: CoOccurrenceTables, query: Query, found: int, candidates: CandidateTags, out: Floats) -> None:
        tags, votes = candidates.tags[:, :_TOP].flatten(), candidates.votes[:, :_TOP].flatten()
        rows = Lists(np.arange(0, len(tags) + 1, _TOP), tags)
        describe_rows(tables.counts, rows, votes, 96, True, candidates.smoothed_uses, candidates, out)
