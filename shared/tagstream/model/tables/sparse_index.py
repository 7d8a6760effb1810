"""An index for keys that mostly occur in one post only, such as pairs of words.

The counts of such a key are just its post's tags, so it points to a row that all such keys with those tags share. A key
gets a row of its own when a second post has it.
"""

import numpy as np

from tagstream.model.tables.arrays import NONE, Flags, Ints, Lists, Longs, grown, kernel, span
from tagstream.model.tables.counts import LENGTH, START, TAG, CountTable, Rows
from tagstream.model.tables.index import Index
from tagstream.model.tables.keys import Keys, KeyTable, Slots, extend_key, get, put
from tagstream.text.term_keys import EMPTY_KEY


class SparseIndex:
    def __init__(self) -> None:
        self._table, self._rows, self._shared_rows = CountTable(), KeyTable(), KeyTable()
        self._is_shared: Flags = np.zeros(1, np.bool_)  # by row
        self._size = 1  # of the rows

    @property
    def index(self) -> Index:
        return Index(self._rows.slots, self._table.counts)

    def add(self, keys: Keys, tags: Lists, sign: int) -> None:
        """As `CountTable.add`. A post's keys must be distinct."""
        if sign < 0:
            self._table.add(_release(self._rows.slots, self._is_shared, keys), tags, sign)
            return
        self._is_shared = grown(self._is_shared, self._size + len(keys.starts) + len(keys.values))
        self._rows.reserve(len(keys.values))
        self._shared_rows.reserve(len(keys.starts))
        self._size, new_keys, new_shared, own, split, origins = _assign(
            self._rows.slots, self._shared_rows.slots, self._is_shared, self._size, keys, _tag_set_keys(tags)
        )
        self._rows.size += new_keys
        self._shared_rows.size += new_shared
        self._table.add(own, tags, +1)
        self._table.add(Lists(np.arange(len(split) + 1), split), _tags_of(self._table.rows, origins), +1)


@kernel
def _tag_set_keys(tags: Lists) -> Longs:
    keys = np.full(len(tags.starts) - 1, EMPTY_KEY, np.int64)
    for post in range(len(keys)):
        for i in span(tags.starts, post):
            keys[post] += extend_key(extend_key(EMPTY_KEY, tags.values[i]), 0)
    return keys


@kernel
def _assign(
    slots: Slots, shared_rows: Slots, is_shared: Flags, size: int, keys: Keys, tag_sets: Longs
) -> tuple[int, int, int, Lists, Ints, Ints]:
    """Returns the new `size`, how many keys each table has gained, and the rows in which to count each post.

    Last come the rows that were split off, and the shared rows that they have to start as.
    """
    starts, rows = np.zeros(len(keys.starts), np.int64), np.empty(len(keys.values), np.int32)
    split, origins = np.empty_like(rows), np.empty_like(rows)
    new_keys = new_shared = counted = moved = 0
    for post in range(len(tag_sets)):
        for i in span(keys.starts, post):
            row = get(slots, keys.values[i])
            if row == NONE:
                if get(shared_rows, tag_sets[post]) == NONE:
                    new_shared += put(shared_rows, tag_sets[post], size)
                    is_shared[size], rows[counted], counted, size = True, size, counted + 1, size + 1
                new_keys += put(slots, keys.values[i], get(shared_rows, tag_sets[post]))
                continue
            if is_shared[row]:
                put(slots, keys.values[i], size)
                split[moved], origins[moved], row, moved, size = size, row, size, moved + 1, size + 1
            rows[counted], counted = row, counted + 1
        starts[post + 1] = counted
    return size, new_keys, new_shared, Lists(starts, rows[:counted]), split[:moved], origins[:moved]


@kernel
def _release(slots: Slots, is_shared: Flags, keys: Keys) -> Lists:
    """Clears the keys that only these posts had, and returns the rows of their others."""
    starts, rows, size = np.zeros(len(keys.starts), np.int64), np.empty(len(keys.values), np.int32), 0
    for post in range(len(starts) - 1):
        for i in span(keys.starts, post):
            row = get(slots, keys.values[i])
            if is_shared[row]:
                put(slots, keys.values[i], NONE)
            elif row != NONE:
                rows[size], size = row, size + 1
        starts[post + 1] = size
    return Lists(starts, rows[:size])


@kernel
def _tags_of(table: Rows, rows: Ints) -> Lists:
    starts = np.zeros(len(rows) + 1, np.int64)
    for i, row in enumerate(rows):
        starts[i + 1] = starts[i] + table.heads[row, LENGTH]
    tags = np.empty(starts[-1], np.int32)
    for i, row in enumerate(rows):
        for place in range(table.heads[row, LENGTH]):
            tags[starts[i] + place] = table.cells[table.heads[row, START] + place, TAG]
    return Lists(starts, tags)
