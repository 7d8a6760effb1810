"""Post counts by row (a term, a pair of terms, another tag) and tag, with each row sorted by falling count.

Scoring reads only the top cells of a row, so its time does not grow with the number of tags. All counts are kept, so
after any change the top cells are those that a newly built table would have.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tagstream.model.tables.arrays import NONE, Ints, Lists, at, grown, inlined, kernel
from tagstream.model.tables.keys import KeyTable, Slots, get, pair_key, put

START, LENGTH, ROOM, TOTAL = range(4)
TAG, COUNT = 0, 1
_MOST_TIED = 128
_SCANNED = 96  # the first cells of a row are found by a linear search, and later ones through `places`
_CELLS_AT_ONCE = 1 << 16  # bounds memory: `places` reserves room as if each changed cell were new


class Rows(NamedTuple):
    """Rows that grow one cell at a time, all in one array, so that learning never rebuilds the table."""

    heads: Ints  # by row: START, LENGTH and ROOM in `cells`, and the TOTAL of posts counted in the row
    cells: Ints  # by cell: TAG and COUNT
    used: Ints  # one number: where the free part of `cells` starts


class Counts(NamedTuple):
    """What kernels read of a `CountTable`."""

    heads: Ints
    cells: Ints
    places: Slots


class CountTable:
    def __init__(self) -> None:
        self.rows = Rows(np.zeros((1, 4), np.int32), np.zeros((64, 2), np.int32), np.zeros(1, np.int32))
        self.places = KeyTable()  # from a row and a tag to the cell's place in the row

    @property
    def counts(self) -> Counts:
        return Counts(self.rows.heads, self.rows.cells, self.places.slots)

    def occupancy(self) -> tuple[int, int]:
        """About how many cells count a post, and how many there are. A cell stays when its count falls to 0."""
        heads, cells, used = self.rows
        return int(np.count_nonzero(cells[: used[0], COUNT])), int(heads[:, LENGTH].sum())

    def reserve(self, rows: int) -> None:
        if rows > len(self.rows.heads):
            self.rows = self.rows._replace(heads=grown(self.rows.heads, rows))

    def add(self, rows: Lists, tags: Lists, sign: int, listener: Callable[..., None] | None = None) -> None:
        """Add `sign` (+1 or -1) to the count of each of a post's rows with each of its tags, for all posts.

        `listener` gets the table, the changed rows, the changed (row, tag) cells, their old counts, and the sign.
        """
        self.reserve(rows.values.max(initial=0) + 1)
        first = 0
        while first < len(rows.starts) - 1:
            changed, end = _cross(self.rows.heads, rows, tags, sign, first, _CELLS_AT_ONCE)
            before, done = np.empty(len(changed), np.int32), 0
            self.places.reserve(len(changed))
            while done < len(changed):
                done, placed = _add(self.rows, self.places.slots, changed, sign, before, done)
                self.places.size += placed
                if done < len(changed):
                    self._grow()
            if listener:
                listener(self.rows, rows.values[rows.starts[first] : rows.starts[end]], changed, before, sign)
            first = end

    def _grow(self) -> None:
        """Copy the cells, without gaps, into an array in which any row has room to move."""
        rooms = self.rows.heads[:, ROOM]
        cells = np.zeros((int(rooms.sum()) * 3 // 2 + 2 * int(rooms.max()) + 64, 2), np.int32)
        _compact(self.rows, cells)
        self.rows = self.rows._replace(cells=cells)


@inlined
def top_cells(heads: Ints, cells: Ints, row: int, most: int) -> Any:
    """The indices of a row's `most` largest cells.

    Cells that tie with the first excluded cell are excluded too, because their order depends on the order of learning.
    If that would exclude all cells, as after one post with very many tags, up to _MOST_TIED are taken.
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
def _place(heads: Ints, cells: Ints, places: Slots, row: int, tag: int) -> int:
    """The place of a tag's cell in the row, or -1."""
    start, length = heads[row, START], heads[row, LENGTH]
    for place in range(min(length, _SCANNED)):
        if cells[start + place, TAG] == tag:
            return place
    place = get(places, pair_key(row, tag)) if length > _SCANNED else NONE
    return -1 if place == NONE else place


@inlined
def count_of(counts: Counts, row: int, tag: int) -> int:
    heads, cells, places = counts
    place = _place(heads, cells, places, row, tag)
    return 0 if place < 0 else int(cells[heads[row, START] + place, COUNT])


@kernel
def _cross(heads: Ints, rows: Lists, tags: Lists, sign: int, first: int, enough: int) -> tuple[Ints, int]:
    """The (row, tag) cells of posts from `first` on until there are `enough`, and the next post. Updates TOTAL."""
    size, end = 0, first
    while end < len(rows.starts) - 1 and size < enough:
        size += (rows.starts[end + 1] - rows.starts[end]) * (tags.starts[end + 1] - tags.starts[end])
        end += 1
    crossed, size = np.empty((size, 2), np.int32), 0
    for post in range(first, end):
        for i in range(rows.starts[post], rows.starts[post + 1]):
            heads[rows.values[i], TOTAL] += sign
            for j in range(tags.starts[post], tags.starts[post + 1]):
                crossed[size, 0], crossed[size, 1] = rows.values[i], tags.values[j]
                size += 1
    return crossed, end


@kernel
def _add(rows: Rows, places: Slots, changed: Ints, sign: int, before: Ints, done: int) -> tuple[int, int]:
    """Change the cells from `done` on until `cells` is full. Returns the new `done`, and how many keys it added."""
    heads, cells, used = rows
    placed = 0
    for i in range(done, len(changed)):
        row, tag = changed[i, 0], changed[i, 1]
        place = _place(heads, cells, places, row, tag)
        if place < 0:
            place = heads[row, LENGTH]
            if not _append(heads, cells, used, row, tag):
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
            placed += put(places, pair_key(row, other), place)
        if target >= _SCANNED and (target != place or old == 0):
            placed += put(places, pair_key(row, tag), target)
    return len(changed), placed


@inlined
def _append(heads: Ints, cells: Ints, used: Ints, row: int, tag: int) -> bool:
    """Add a cell to a row, moving the row if it is full. False, with nothing changed, if `cells` is too small."""
    start, length = heads[row, START], heads[row, LENGTH]
    if length == heads[row, ROOM]:
        # The last row grows in place, so that the many rows which only ever see one post fit exactly.
        is_last = length > 0 and start + length == used[0]
        target, room = (start, length + 1) if is_last else (used[0], length + length // 2 + 1)
        if target + room > len(cells):
            return False
        if not is_last:
            for i in range(length):
                cells[target + i, 0], cells[target + i, 1] = cells[start + i, 0], cells[start + i, 1]
        heads[row, START], heads[row, ROOM], used[0], start = target, room, target + room, target
    cells[start + length, TAG], cells[start + length, COUNT] = tag, 0
    heads[row, LENGTH] = length + 1
    return True


@kernel
def _compact(rows: Rows, target: Ints) -> None:
    heads, cells, used = rows
    used[0] = 0
    for row in range(len(heads)):
        if heads[row, ROOM]:
            for i in range(heads[row, LENGTH]):
                source = heads[row, START] + i
                target[used[0] + i, 0], target[used[0] + i, 1] = cells[source, 0], cells[source, 1]
            heads[row, START] = used[0]
            used[0] += heads[row, ROOM]
