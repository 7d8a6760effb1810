"""Evidence from earlier posts with the same terms in their title.

The other sources read only the top cells of a common word's row, where a tag that was used once never is.
"""

import numpy as np

from tagstream.messages_pb2 import Entry
from tagstream.model.evidence.base import WIDTH, BySource, CandidateTags, EvidenceSource, Votes
from tagstream.model.evidence.terms import row_votes
from tagstream.model.tables.arrays import NONE, Floats, Ints, Lists, Longs, Texts, kernel, span
from tagstream.model.tables.counts import TOTAL, Rows, count_of
from tagstream.model.tables.index import TermIndex, find_rows
from tagstream.model.tables.keys import EMPTY_KEY, Keys, Slots, term_keys
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.analyzer import Analyses
from tagstream.text.posts import AnalyzedPosts

_FEATURES = {"posts": 0.2, "share": 0.02, "of_tag": 0.05}  # of the row's posts that have the tag, and of the tag's


def single_row_features(group: str) -> dict[str, float]:
    """The features that `describe_single_row` computes, named for one group."""
    return {f"{group}.{name}": unit for name, unit in _FEATURES.items()}


class SameTitle(EvidenceSource[Lists]):
    features = single_row_features("same_title")

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._index = TermIndex()

    def add(self, posts: Longs, entries: list[Entry], new_tags: Analyses) -> None:
        self._index.by_post.extend(self._index.number(_title_keys(Texts.of(entry.terms for entry in entries))))

    def count(self, posts: Longs, tags: Lists, sign: int) -> None:
        self._index.counts.add(self._index.by_post.pick(posts), tags, sign)

    def look_up(self, texts: AnalyzedPosts, earlier: BySource) -> Lists:
        return find_rows(self._index.rows.slots, self._index.counts.rows.heads, _title_keys(Texts.of(texts.terms)))[0]

    def propose(self, query: Lists) -> list[Votes]:
        return [row_votes(self._index.counts.rows, query, 12, 3.0)]

    def describe(self, query: Lists, candidates: CandidateTags, out: Floats) -> None:
        counts = self._index.counts
        describe_single_row(counts.rows, counts.places.slots, query, candidates.tags, candidates.smoothed_uses, out)


@kernel
def _title_keys(terms: Texts) -> Keys:
    """One key for each title that has content words, whatever their order."""
    words, _ = term_keys(terms)
    starts, keys = np.zeros(len(words.starts), np.int64), np.full(len(words.starts), EMPTY_KEY, np.int64)
    for title in range(len(starts) - 1):
        for i in span(words.starts, title):
            keys[starts[title]] ^= words.values[i]
        starts[title + 1] = starts[title] + (words.starts[title + 1] > words.starts[title])
    return Keys(starts, keys[: starts[-1]])


@kernel
def describe_single_row(table: Rows, places: Slots, rows: Lists, tags: Ints, uses: Floats, out: Floats) -> None:
    """For texts that have one row or none. Each count is exact, however far down its row it is."""
    heads, cells, _ = table
    out[:] = 0
    for text in range(len(tags)):
        for i in span(rows.starts, text):
            row = rows.values[i]
            if row != NONE:
                for place in range(WIDTH):
                    posts = count_of(heads, cells, places, row, tags[text, place])
                    out[0, text, place] = heads[row, TOTAL]
                    out[1, text, place] = posts / (heads[row, TOTAL] + 1)
                    out[2, text, place] = posts / uses[tags[text, place]]
