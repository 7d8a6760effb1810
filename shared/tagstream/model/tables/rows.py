"""Rows that grow one cell at a time, all in one array, so that learning never rebuilds an index."""

from typing import NamedTuple

import numpy as np

from tagstream.model.tables.arrays import Ints, grown, inlined, kernel

START, LENGTH, ROOM, TOTAL = range(4)


class Rows(NamedTuple):
    heads: Ints  # for each row: START, LENGTH and ROOM in `cells`, and the TOTAL of posts that it covers
    cells: Ints  # two numbers each
    used: Ints  # one number: where the free part of `cells` starts

    @classmethod
    def empty(cls) -> "Rows":
        return cls(np.zeros((0, 4), np.int32), np.zeros((64, 2), np.int32), np.zeros(1, np.int32))

    def with_rows(self, rows: int) -> "Rows":
        return self._replace(heads=grown(self.heads, rows))

    def with_more_cells(self) -> "Rows":
        """A copy without the places that rows have moved out of, and with room for any row to move."""
        rooms = self.heads[:, ROOM]
        cells = np.zeros((int(rooms.sum()) * 3 // 2 + 2 * int(rooms.max()) + 64, 2), np.int32)
        _compact(self, cells)
        return self._replace(cells=cells)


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


@inlined
def append(heads: Ints, cells: Ints, used: Ints, row: int, first: int, second: int) -> bool:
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
    cells[start + length, 0], cells[start + length, 1] = first, second
    heads[row, LENGTH] = length + 1
    return True
