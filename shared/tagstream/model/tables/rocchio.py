"""Rocchio: the cosine between a post and a tag's centroid, both weighted by idf.

Every idf moves with every post, and with it every centroid's length. So a word's frequency is rounded to a level q,
which makes idf = top - q * STEP, and the squared length a polynomial in `top` whose three coefficients are integer
sums. Learning updates those, exactly and reversibly, and never walks over the whole index.
"""

import math
from typing import NamedTuple

import numpy as np

from tagstream.model.tables.arrays import Bytes, Floats, Ints, Lists, Longs, grown, inlined, kernel
from tagstream.model.tables.counts import COUNT, TAG
from tagstream.model.tables.rows import LENGTH, START, TOTAL, Rows

STEP = math.log(2) / 4


class Idf(NamedTuple):
    levels: Bytes  # by word
    by_level: Floats


class Centroids:
    def __init__(self) -> None:
        self._levels: Bytes = np.zeros(1, np.uint8)  # by word
        self._moments: Longs = np.zeros((1, 3), np.int64)  # by tag: the sums of count², count² q and count² q²

    def reserve(self, words: int, tags: int) -> None:
        self._levels, self._moments = grown(self._levels, words), grown(self._moments, tags)

    def follow(self, rows: Rows, words: Lists, changed: Ints, before: Ints, sign: int) -> None:
        """Keep up with what `CountTable.add` has just done."""
        _follow(rows, self._levels, self._moments, words.values, changed, before, sign)

    def idf(self, posts: int) -> Idf:
        return Idf(self._levels, (math.log(posts + 2) - STEP * np.arange(128)).astype(np.float32))

    def lengths(self, posts: int) -> Floats:
        """By tag. An empty centroid has length 1, so that it can be divided by."""
        top = math.log(posts + 2)
        squares = self._moments @ np.array([top * top, -2 * top * STEP, STEP * STEP])
        lengths: Floats = np.sqrt(np.where(self._moments[:, 0], squares, 1), dtype=np.float32)
        return lengths


@inlined
def level_of(posts: int) -> int:
    return int(math.log2(posts + 1) * 4)


@kernel
def _follow(rows: Rows, levels: Bytes, moments: Longs, words: Ints, changed: Ints, before: Ints, sign: int) -> None:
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


@kernel
def idfs(heads: Ints, rows: Ints, by_level: Floats) -> Floats:
    """The idf of each of these rows of any count table."""
    values = np.empty(len(rows), np.float32)
    for i, row in enumerate(rows):
        values[i] = by_level[level_of(heads[row, TOTAL])]
    return values
