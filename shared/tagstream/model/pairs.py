"""An inverted index from pairs of nearby words to the tags that they have come with.

Nine pairs in ten occur in one post only, so their counts are just that post's tags. All such pairs of a post share one
row, which the post owns. A pair gets a row to itself when a second post has it.
"""

import numpy as np

from tagstream.model.tables.arrays import NONE, Flags, Ints, Lists, Longs, grown, kernel, pick, span
from tagstream.model.tables.counts import CountTable
from tagstream.model.tables.keys import Keys
from tagstream.model.tables.keytable import KeyTable, Slots, get, get_all, joined, put

WINDOW = 2  # two content words this near to each other form a pair, in either order
_NOBODY = -1


class Pairs:
    def __init__(self) -> None:
        self.counts = CountTable()
        self._rows = KeyTable()
        self._owners: Ints = np.full(1, _NOBODY, np.int32)  # by row
        self._size = 1

    def look_up(self, words: Lists) -> Lists:
        """A row for each pair of each post's words."""
        keys = pair_keys(words)
        return Lists(keys.starts, get_all(self._rows.slots, keys.values))

    def admit(self, first_post: int, words: Lists, tags_by_post: Lists, is_live: Flags) -> None:
        """Make rows for the pairs of new posts, which are yet to be counted."""
        keys = pair_keys(words)
        self._rows.reserve(len(keys.values))
        self._owners = grown(self._owners, self._size + len(keys.values))
        self._size, new_keys, rows, posts = _admit(
            self._rows.slots, self._owners, self._size, keys, first_post, is_live
        )
        self._rows.size += new_keys
        self.counts.reserve(self._size)
        self.counts.add(Lists(np.arange(len(rows) + 1), rows), pick(tags_by_post, posts), +1)

    def rows_of(self, words: Lists) -> Lists:
        """The distinct rows in which each admitted post counts."""
        return _distinct(self.look_up(words), self._owners)


@kernel
def pair_keys(words: Lists) -> Keys:
    starts, keys, size = np.zeros(len(words.starts), np.int64), np.empty(len(words.values) * WINDOW, np.int64), 0
    for post in range(len(starts) - 1):
        end = words.starts[post + 1]
        for i in range(words.starts[post], end):
            for j in range(i + 1, min(i + 1 + WINDOW, end)):
                keys[size] = joined(min(words.values[i], words.values[j]), max(words.values[i], words.values[j]))
                size += 1
        starts[post + 1] = size
    return Keys(starts, keys[:size])


@kernel
def _admit(
    slots: Slots, owners: Ints, size: int, keys: Keys, first_post: int, is_live: Flags
) -> tuple[int, int, Ints, Longs]:
    """Returns the number of rows and of new keys, and the new rows in which an earlier post has to be counted."""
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
            elif owner != _NOBODY:
                if owner < first_post and is_live[owner]:
                    rows[moved], posts[moved] = size, owner
                    moved += 1
                put(slots, keys.values[i], size)
                owners[size] = _NOBODY
                size += 1
    return size, new_keys, rows[:moved], posts[:moved]


@kernel
def _distinct(rows: Lists, owners: Ints) -> Lists:
    starts, values, size = np.zeros(len(rows.starts), np.int64), np.empty(len(rows.values), np.int32), 0
    for post in range(len(starts) - 1):
        has_own = False
        for i in span(rows.starts, post):
            values[size], is_own = rows.values[i], owners[rows.values[i]] != _NOBODY
            size += not (is_own and has_own)
            has_own |= is_own
        starts[post + 1] = size
    return Lists(starts, values[:size])
