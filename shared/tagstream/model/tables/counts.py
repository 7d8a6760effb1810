"""Post counts by row (a term, a pair of terms, another tag) and tag, with each row kept largest first.

Scoring reads only the leading cells of a row, so its time does not grow with the number of tags. All counts are
kept, so a tag moves up into the lead, or back out of it, exactly as if the table had been built afresh.
"""

from typing import Any

import numpy as np

from tagstream.model.tables.arrays import NONE, Floats, Ints, Lists, at, inlined, kernel
from tagstream.model.tables.keytable import KeyTable, Slots, get, joined, put
from tagstream.model.tables.rows import LENGTH, START, TOTAL, Rows, append

TAG, COUNT = 0, 1
_MOST_TIED = 128
_SCANNED = 96  # cells this near the front of their row are found by looking, and the others through `places`


class CountTable:
    def __init__(self) -> None:
        self.rows = Rows.empty().with_rows(1)
        self.places = KeyTable()

    def reserve(self, rows: int) -> None:
        self.rows = self.rows.with_rows(rows)

    def add(self, rows: Lists, tags: Lists, sign: int) -> tuple[Ints, Ints]:
        """Count posts in (+1) or out (-1). Returns the (row, tag) cells that changed, and their counts before."""
        self.reserve(rows.values.max(initial=0) + 1)
        changed = _cross(self.rows.heads, rows, tags, sign)
        before = np.empty(len(changed), np.int32)
        self.places.reserve(len(changed))
        done = 0
        while True:
            done, placed = _add(self.rows, self.places.slots, changed, sign, before, done)
            self.places.size += placed
            if done == len(changed):
                return changed, before
            self.rows = self.rows.with_more_cells()

    def lookup(self, rows: Ints, tags: Ints) -> Floats:
        """The counts of these rows by these tags."""
        return _lookup(self.rows, self.places.slots, rows, tags)


@inlined
def leading(heads: Ints, cells: Ints, row: int, most: int) -> Any:
    """The indices of a row's `most` largest cells.

    Cells that tie with one beyond those are left out too: their order is an accident of history. Where that would
    leave nothing, as after one post with very many tags, up to _MOST_TIED are taken.
    """
    start, length = heads[row, START], heads[row, LENGTH]
    if length > most and cells[start, COUNT] == cells[start + most, COUNT]:
        while most < min(length, _MOST_TIED) and cells[start + most, COUNT] == cells[start, COUNT]:
            most += 1
    cut = cells[start + most, COUNT] if length > most else 0
    end = start + min(length, most)
    while end > start and cells[end - 1, COUNT] <= cut:
        end -= 1
    return range(at(start), at(end))


@inlined
def leading_total(heads: Ints, cells: Ints, rows: Ints, most: int) -> int:
    total = 0
    for row in rows:
        total += len(leading(heads, cells, row, most))
    return total


@inlined
def _place(heads: Ints, cells: Ints, places: Slots, row: int, tag: int) -> int:
    """Where in its row a tag stands, or -1."""
    start, length = heads[row, START], heads[row, LENGTH]
    for place in range(min(length, _SCANNED)):
        if cells[start + place, TAG] == tag:
            return place
    place = get(places, joined(row, tag)) if length > _SCANNED else NONE
    return -1 if place == NONE else place


@inlined
def count(heads: Ints, cells: Ints, places: Slots, row: int, tag: int) -> int:
    place = _place(heads, cells, places, row, tag)
    return 0 if place < 0 else int(cells[heads[row, START] + place, COUNT])


@kernel
def _lookup(rows: Rows, places: Slots, which: Ints, tags: Ints) -> Floats:
    counts = np.empty((len(which), len(tags)), np.float32)
    for i in range(len(which)):
        for j in range(len(tags)):
            counts[i, j] = count(rows.heads, rows.cells, places, which[i], tags[j])
    return counts


@kernel
def _cross(heads: Ints, rows: Lists, tags: Lists, sign: int) -> Ints:
    """Each post's rows with each of its tags. Brings the rows' totals up to date on the way."""
    size = 0
    for post in range(len(rows.starts) - 1):
        size += (rows.starts[post + 1] - rows.starts[post]) * (tags.starts[post + 1] - tags.starts[post])
    crossed, size = np.empty((size, 2), np.int32), 0
    for post in range(len(rows.starts) - 1):
        for i in range(rows.starts[post], rows.starts[post + 1]):
            heads[rows.values[i], TOTAL] += sign
            for j in range(tags.starts[post], tags.starts[post + 1]):
                crossed[size, 0], crossed[size, 1] = rows.values[i], tags.values[j]
                size += 1
    return crossed


@kernel
def _add(rows: Rows, places: Slots, changed: Ints, sign: int, before: Ints, done: int) -> tuple[int, int]:
    """Work on from `done` until finished or out of cells. Returns how far it got, and the new keys in `places`."""
    heads, cells, used = rows
    placed = 0
    for i in range(done, len(changed)):
        row, tag = changed[i, 0], changed[i, 1]
        place = _place(heads, cells, places, row, tag)
        if place < 0:
            place = heads[row, LENGTH]
            if not append(heads, cells, used, row, tag, 0):
                return i, placed
        start = heads[row, START]
        before[i] = old = cells[start + place, COUNT]
        # A count moves by one, so swapping with the first (or last) cell of the same count keeps the order.
        low, high = (0, place) if sign > 0 else (place, heads[row, LENGTH])
        while low < high:
            middle = (low + high) // 2
            if cells[start + middle, COUNT] >= old + (sign > 0):
                low = middle + 1
            else:
                high = middle
        target = low - (sign < 0)
        other = cells[start + target, TAG]
        cells[start + place, TAG] = other
        cells[start + target, TAG], cells[start + target, COUNT] = tag, old + sign
        if target != place and place >= _SCANNED:
            placed += put(places, joined(row, other), place)
        if target >= _SCANNED and (target != place or old == 0):
            placed += put(places, joined(row, tag), target)
    return len(changed), placed
