"""The few tags that are worth a close look, by the votes of every source."""

import numpy as np

from tagstream.model.tables.arrays import Floats, Hashes, Ints, Lists, Votes, at, inlined, kernel, span
from tagstream.model.tables.counts import COUNT, TAG, leading, leading_total
from tagstream.model.tables.rows import TOTAL, Rows

WIDTH = 24  # candidates a post; where there are fewer, NONE fills the rest


@kernel
def row_votes(table: Rows, rows: Lists, most: int) -> Votes:
    """Each row votes for its `most` leading tags with P(tag | row)."""
    heads, cells, _ = table
    starts, size = np.zeros(len(rows.starts), np.int64), 0
    total = leading_total(heads, cells, rows.values, most)
    tags, weights = np.empty(total, np.int32), np.empty(total, np.float32)
    for post in range(len(starts) - 1):
        for i in span(rows.starts, post):
            share = np.float32(1) / np.float32(heads[rows.values[i], TOTAL] + 2)
            for cell in leading(heads, cells, rows.values[i], most):
                tags[at(size)], weights[at(size)] = cells[cell, TAG], np.float32(cells[cell, COUNT]) * share
                size += 1
        starts[post + 1] = size
    return Votes(starts, tags, weights)


@kernel
def elect(
    sources: tuple[Votes, ...], say: Floats, standing: Floats, hashes: Hashes, tally: Floats
) -> tuple[Ints, Floats]:
    """Each post's WIDTH tags with the most votes, best first, and those votes.

    A source's votes, all above zero, are multiplied by its `say`, and a tag's by its `standing`. Ties go by a tag's
    hash, since its number is an accident of history. `tally` is scratch space by tag, zero before and after.
    """
    posts = len(sources[0].starts) - 1
    elected, totals = np.zeros((posts, WIDTH), np.int32), np.zeros((posts, WIDTH), np.float32)
    voted, scores = np.empty(len(tally) + 1, np.int32), np.empty(len(tally) + 1, np.float32)
    bits, keys = scores.view(np.int32), np.empty(len(tally) + 1, np.int64)  # positive floats sort like their bits
    for post in range(posts):
        size = kept = 0
        for source in range(len(sources)):
            starts, tags, weights = sources[source]
            for i in span(starts, post):
                tag = at(tags[i])
                voted[at(size)] = tag
                size += tally[tag] == 0
                tally[tag] += say[source] * weights[i]
        for i in range(size):
            tag = at(voted[i])
            scores[i], tally[tag] = tally[tag] * standing[tag], 0
        # Ranking by counting has no branch to mispredict, and so beats a heap or a sort several times over.
        cut = _cut(bits, size)
        for i in range(size):
            bits[at(kept)], voted[at(kept)] = bits[i], voted[i]
            kept += bits[i] >= cut
        for i in range(kept):
            keys[i] = np.int64(bits[i]) << 32 | hashes[voted[i]]
        for i in range(kept):
            place = 0
            for j in range(kept):
                place += keys[j] > keys[i]
            while place < WIDTH and elected[post, place]:  # two tags with one hash
                place += 1
            if place < WIDTH:
                elected[post, place], totals[post, place] = voted[i], scores[i]
    return elected, totals


@inlined
def _cut(values: Ints, size: int) -> np.int32:
    """A value that at least WIDTH of the first `size` reach, and few more."""
    low, high, above = np.int32(0), np.int32(2**31 - 1), np.int32(size)
    while above > WIDTH + 8 and high - low > 1:
        middle, reached = np.int32(low + (high - low) // 2), np.int32(0)
        for i in range(size):
            reached = np.int32(reached + np.int32(values[i] >= middle))
        if reached >= WIDTH:
            low, above = middle, reached
        else:
            high = middle
    return low
