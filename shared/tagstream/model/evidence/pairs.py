"""Evidence from pairs of nearby content words.

Nine pairs in ten occur in one post only, so their counts are just that post's tags. All such pairs of a post share one
row, which the post owns. A pair gets a separate row when a second post has it.
"""

import numpy as np

from tagstream.messages_pb2 import Entry
from tagstream.model.evidence.base import BySource, CandidateTags, EvidenceSource, Votes
from tagstream.model.evidence.terms import Terms, describe_rows, row_features, row_votes
from tagstream.model.tables.arrays import NONE, Flags, Floats, Ints, Lists, Longs, grown, kernel, span
from tagstream.model.tables.counts import CountTable
from tagstream.model.tables.index import find_rows
from tagstream.model.tables.keys import Keys, KeyTable, Slots, get, pair_key, put
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.analyzer import Analyses
from tagstream.text.posts import AnalyzedPosts

WINDOW = 2  # two content words this near to each other form a pair, in either order
_NO_OWNER = -1
PairQuery = tuple[Lists, Ints]  # each text's rows, and how many of its pairs occur in a learned post


class WordPairs(EvidenceSource[PairQuery]):
    features = row_features("pairs")

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._posts = posts
        self._terms: Terms = earlier[Terms]
        self.counts, self.rows = CountTable(), KeyTable()
        self._owners: Ints = np.full(1, _NO_OWNER, np.int32)  # by row
        self._size = 1

    def add(self, posts: Longs, entries: list[Entry], new_tags: Analyses) -> None:
        keys = _pair_keys(self._terms.words.by_post.pick(posts))
        self.rows.reserve(len(keys.values))
        self._owners = grown(self._owners, self._size + len(keys.values))
        self._size, new_keys, rows, owners = _assign_rows(
            self.rows.slots, self._owners, self._size, keys, posts[0], self._posts.is_live
        )
        self.rows.size += new_keys
        self.counts.reserve(self._size)
        self.counts.add(Lists(np.arange(len(rows) + 1), rows), self._posts.tags_by_post.pick(owners), +1)

    def count(self, posts: Longs, tags: Lists, sign: int) -> None:
        rows, _ = find_rows(self.rows.slots, self.counts.rows.heads, _pair_keys(self._terms.words.by_post.pick(posts)))
        self.counts.add(_distinct(rows, self._owners), tags, sign)

    def look_up(self, texts: AnalyzedPosts, earlier: BySource) -> PairQuery:
        return find_rows(self.rows.slots, self.counts.rows.heads, _pair_keys(earlier[Terms].words))

    def propose(self, query: PairQuery) -> list[Votes]:
        return [row_votes(self.counts.rows, query[0], 12, 0.5)]

    def describe(self, query: PairQuery, candidates: CandidateTags, out: Floats) -> None:
        describe_rows(self.counts.rows, query[0], self._terms.idf, 48, False, candidates.smoothed_uses, candidates, out)


@kernel
def _pair_keys(words: Lists) -> Keys:
    starts, keys, size = np.zeros(len(words.starts), np.int64), np.empty(len(words.values) * WINDOW, np.int64), 0
    for post in range(len(starts) - 1):
        end = words.starts[post + 1]
        for i in range(words.starts[post], end):
            for j in range(i + 1, min(i + 1 + WINDOW, end)):
                keys[size] = pair_key(min(words.values[i], words.values[j]), max(words.values[i], words.values[j]))
                size += 1
        starts[post + 1] = size
    return Keys(starts, keys[:size])


@kernel
def _assign_rows(
    slots: Slots, owners: Ints, size: int, keys: Keys, first_post: int, is_live: Flags
) -> tuple[int, int, Ints, Longs]:
    """Returns the new `size`, the number of new keys, and the rows split off from earlier posts, with those posts."""
    rows, posts = np.empty(len(keys.values), np.int32), np.empty(len(keys.values), np.int64)
    new_keys = moved = 0
    for post in range(len(keys.starts) - 1):
        own = NONE
        for i in range(keys.starts[post], keys.starts[post + 1]):
            row = get(slots, keys.values[i])
            owner = owners[row]
            if row == NONE:
                if own == NONE:
                    own, owners[size] = size, first_post + post
                    size += 1
                new_keys += put(slots, keys.values[i], own)
            elif owner != _NO_OWNER:
                if owner < first_post and is_live[owner]:
                    rows[moved], posts[moved] = size, owner
                    moved += 1
                put(slots, keys.values[i], size)
                owners[size] = _NO_OWNER
                size += 1
    return size, new_keys, rows[:moved], posts[:moved]


@kernel
def _distinct(rows: Lists, owners: Ints) -> Lists:
    """Each post's rows, with the row that it owns listed only once."""
    starts, values, size = np.zeros(len(rows.starts), np.int64), np.empty(len(rows.values), np.int32), 0
    for post in range(len(starts) - 1):
        has_own = False
        for i in span(rows.starts, post):
            values[size], is_own = rows.values[i], owners[rows.values[i]] != _NO_OWNER
            size += not (is_own and has_own)
            has_own |= is_own
        starts[post + 1] = size
    return Lists(starts, values[:size])
