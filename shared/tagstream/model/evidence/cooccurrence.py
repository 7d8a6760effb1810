"""Evidence from co-occurrence: how often a candidate is on the same post as the candidates with the most votes."""

import numpy as np

from tagstream.model.evidence.base import BySource, CandidateTags, EvidenceSource
from tagstream.model.evidence.terms import describe_rows, row_features
from tagstream.model.tables.arrays import Floats, Lists, Longs
from tagstream.model.tables.counts import CountTable
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.posts import AnalyzedPosts

_TOP = 4  # candidates whose rows are read


class CoOccurrence(EvidenceSource[AnalyzedPosts]):
    features = row_features("cooccurrence")

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self.counts = CountTable()  # by tag and tag

    def count(self, posts: Longs, tags: Lists, sign: int) -> None:
        self.counts.add(tags, tags, sign)

    def describe(self, query: AnalyzedPosts, candidates: CandidateTags, out: Floats) -> None:
        tags, votes = candidates.tags[:, :_TOP].flatten(), candidates.votes[:, :_TOP].flatten()
        rows = Lists(np.arange(0, len(tags) + 1, _TOP), tags)
        describe_rows(self.counts.rows, rows, votes, 96, True, candidates.smoothed_uses, candidates, out)
