"""An inverted index from terms to tags, with idf weights and the lengths of the tags' Rocchio centroids.

Each new post changes every idf, and so every centroid's length. To keep learning cheap, a term's frequency is rounded
to a level q, so that idf = log(posts + 2) - q * STEP. A squared length is then a polynomial in log(posts + 2) whose
three coefficients are integer sums, which learning updates exactly and reversibly.
"""

import math
from typing import NamedTuple

import numpy as np

from tagstream.model.tables.arrays import Bytes, Floats, Ints, Lists, Longs, grown, inlined, kernel
from tagstream.model.tables.counts import COUNT, LENGTH, START, TAG, TOTAL, Counts, CountTable, Rows
from tagstream.model.tables.keys import Keys, KeyTable, Slots, get

STEP = math.log(2) / 4


class Index(NamedTuple):
    """What kernels read of an index."""

    slots: Slots  # from a key to its row
    counts: Counts


class TermIndex:
    """Counts for one kind of term, with a row for each term. An unknown term has row NONE, which is always empty."""

    def __init__(self) -> None:
        self.table = CountTable()
        self.rows = KeyTable()  # from a term's key to its row

    def __len__(self) -> int:
        """The number of rows, including NONE."""
        return self.rows.size + 1

    def number(self, keys: Keys) -> Lists:
        """The rows of these terms. A new term gets an empty row."""
        rows = Lists(keys.starts, self.rows.number(keys.values))
        self.table.reserve(len(self))
        return rows

    @property
    def index(self) -> Index:
        return Index(self.rows.slots, self.table.counts)


class Centroids:
    """The centroid lengths for one count table. Pass `update` to each `CountTable.add` as its listener."""

    def __init__(self) -> None:
        self.levels: Bytes = np.zeros(1, np.uint8)  # by row
        self._moments: Longs = np.zeros((1, 3), np.int64)  # by tag: the sums of count², count² q and count² q²

    def reserve(self, rows: int, tags: int) -> None:
        self.levels, self._moments = grown(self.levels, rows), grown(self._moments, tags)

    def update(self, table: Rows, rows: Ints, changed: Ints, before: Ints, sign: int) -> None:
        _update(table, self.levels, self._moments, rows, changed, before, sign)

    def lengths(self, posts: int) -> Floats:
        """By tag. An empty centroid has length 1, so that it can be divided by."""
        top = math.log(posts + 2)
        squares = self._moments @ np.array([top * top, -2 * top * STEP, STEP * STEP])
        lengths: Floats = np.sqrt(np.where(self._moments[:, 0], squares, 1), dtype=np.float32)
        return lengths


@kernel
def find_rows(index: Index, keys: Keys) -> tuple[Lists, Ints]:
    """The rows of each text's keys, and how many of those rows count at least one post."""
    slots, heads = index.slots, index.counts.heads
    rows, known = np.empty(len(keys.values), np.int32), np.zeros(len(keys.starts) - 1, np.int32)
    for i, key in enumerate(keys.values):
        rows[i] = get(slots, key)
    for text in range(len(known)):
        for i in range(keys.starts[text], keys.starts[text + 1]):
            known[text] += heads[rows[i], TOTAL] > 0
    return Lists(keys.starts, rows), known


def idf_by_level(posts: int) -> Floats:
    return (math.log(posts + 2) - STEP * np.arange(128)).astype(np.float32)


@inlined
def level_of(posts: int) -> int:
    return int(math.log2(posts + 1) * 4)


@kernel
def _update(rows: Rows, levels: Bytes, moments: Longs, words: Ints, changed: Ints, before: Ints, sign: int) -> None:
    for i in range(len(changed)):
        level, tag = np.int64(levels[changed[i, 0]]), changed[i, 1]
        growth = 2 * sign * before[i] + 1
        moments[tag, 0] += growth
        moments[tag, 1] += growth * level
        moments[tag, 2] += growth * level * level
    for word in words:
        old, new = np.int64(levels[word]), level_of(rows.heads[word, TOTAL])
        if new != old:
            levels[word] = new
            for cell in range(rows.heads[word, START], rows.heads[word, START] + rows.heads[word, LENGTH]):
                tag, square = rows.cells[cell, TAG], np.int64(rows.cells[cell, COUNT]) ** 2
                moments[tag, 1] += square * (new - old)
                moments[tag, 2] += square * (new * new - old * old)
