"""Evidence from earlier posts with the same terms in their title.

The other sources read only the top cells of a common word's row, where a tag that was used once never is.
"""

from typing import NamedTuple

import numpy as np

from tagstream.model.evidence.base import WIDTH, BySource, CandidateTags, EvidenceSource, Query, Votes
from tagstream.model.evidence.terms import row_votes
from tagstream.model.post_keys import PostKeys
from tagstream.model.tables.arrays import NONE, Floats, Lists, inner_kernel, kernel, span
from tagstream.model.tables.counts import TOTAL, Counts, count_of
from tagstream.model.tables.index import Index, find_rows
from tagstream.model.tables.keys import Keys
from tagstream.model.tables.posts import LearnedPosts
from tagstream.model.tables.sparse_index import SparseIndex
from tagstream.text.term_keys import EMPTY_KEY

_FEATURES = {"posts": 0.2, "share": 0.02, "of_tag": 0.05}  # of the row's posts that have the tag, and of the tag's


def single_row_features(group: str) -> dict[str, float]:
    """The features that `describe_single_row` computes, named for one group."""
    return {f"{group}.{name}": unit for name, unit in _FEATURES.items()}


class TitleTables(NamedTuple):
    titles: Index


class SameTitle(EvidenceSource):
    features = single_row_features("same_title")

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._titles = SparseIndex()

    def count(self, posts: PostKeys, tags: Lists, sign: int) -> None:
        self._titles.add(_title_keys(posts.words), tags, sign)

    def tables(self) -> TitleTables:
        return TitleTables(self._titles.index)

    @staticmethod
    @inner_kernel
    def look_up(tables: TitleTables, query: Query) -> tuple[Lists, tuple[Votes, ...]]:
        rows, _ = find_rows(tables.titles, _title_keys(query.word_keys))
        return rows, (row_votes(tables.titles.counts, rows, 12, 3.0),)

    @staticmethod
    @inner_kernel
    def describe(tables: TitleTables, query: Query, found: Lists, candidates: CandidateTags, out: Floats) -> None:
        describe_single_row(tables.titles.counts, found, candidates, out)


@kernel
def _title_keys(words: Keys) -> Keys:
    """One key for each title that has content words, whatever their order."""
    starts, keys = np.zeros(len(words.starts), np.int64), np.full(len(words.starts), EMPTY_KEY, np.int64)
    for title in range(len(starts) - 1):
        for i in span(words.starts, title):
            keys[starts[title]] ^= words.values[i]
        starts[title + 1] = starts[title] + (words.starts[title + 1] > words.starts[title])
    return Keys(starts, keys[: starts[-1]])


@kernel
def describe_single_row(counts: Counts, rows: Lists, candidates: CandidateTags, out: Floats) -> None:
    """For texts that have one row or none. Each count is exact, however far down its row it is."""
    heads, tags, uses = counts.heads, candidates.tags, candidates.smoothed_uses
    out[:] = 0
    for text in range(len(tags)):
        for i in span(rows.starts, text):
            row = rows.values[i]
            if row != NONE:
                for place in range(WIDTH):
                    posts = count_of(counts, row, tags[text, place])
                    out[0, text, place] = heads[row, TOTAL]
                    out[1, text, place] = posts / (heads[row, TOTAL] + 1)
                    out[2, text, place] = posts / uses[tags[text, place]]
