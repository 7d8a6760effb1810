"""What a post's rows of a count table say about each of its candidates, through p = P(tag | row)."""

from typing import NamedTuple

import numpy as np

from tagstream.model.shortlist import WIDTH
from tagstream.model.tables.arrays import Floats, Ints, Lists, at, kernel, span
from tagstream.model.tables.counts import COUNT, TAG, leading
from tagstream.model.tables.rows import TOTAL, Rows

# Each feature with the smallest value that matters.
FEATURES = {
    "odds": 2e-3,  # the sum of about p / (1 - p), which ranks like a noisy-or
    "best": 2e-3,  # the highest p
    "second": 2e-3,
    "support": 1.0,  # the count behind the highest p
    "mean": 1e-3,  # of p, with the rows' weights
    "root": 1e-2,  # the same for the root of p, which asks more rows to agree
    "coverage": 1e-1,  # the share of the weight on rows that have met the tag
    "typical": 1e-2,  # the highest weight * P(row | tag)
    "cosine": 2e-3,  # Rocchio's score
}
ODDS, BEST, SECOND, SUPPORT, MEAN, ROOT, COVERAGE, TYPICAL, COSINE = range(len(FEATURES))
_FEATURES, _ONE = len(FEATURES), np.float32(1)


class Witnesses(NamedTuple):
    """The rows that each post asks."""

    rows: Lists
    weights: Floats
    most: int  # the leading tags of a row that are read; the others count as zero
    are_tags: bool  # then a row says nothing about itself
    lengths: Floats  # of the centroids, by tag


@kernel
def describe(table: Rows, asked: Witnesses, tags: Ints, uses: Floats, place_of: Ints, out: Floats, first: int) -> None:
    """Fill FEATURES into `out[post, first:, candidate]`.

    `uses` is by tag. So is the scratch space `place_of`, which holds WIDTH before and after.
    """
    heads, cells, _ = table
    rows, weights, most, are_tags, lengths = asked
    # A row is first spread out by candidate, so that the sums can be taken for all of them at once.
    counts, sums = np.zeros(WIDTH + 1, np.float32), np.zeros((_FEATURES, WIDTH), np.float32)
    for post in range(len(tags)):
        for place in range(WIDTH):
            place_of[tags[post, place]] = place
        sums[:] = 0
        weight_sum = square_sum = np.float32(1e-6)
        for i in span(rows.starts, post):
            row, weight = rows.values[i], weights[i]
            if heads[row, TOTAL] == 0:
                continue
            weight_sum += weight
            square_sum += weight * weight
            counts[:] = 0
            for cell in leading(heads, cells, row, most):
                counts[at(place_of[at(cells[cell, TAG])])] = cells[cell, COUNT]
            if are_tags:
                counts[place_of[row]] = 0
            share = _ONE / np.float32(heads[row, TOTAL] + 2)
            for place in range(WIDTH):
                n = counts[place]
                p, best = n * share, sums[BEST, place]
                sums[ODDS, place] += p / (np.float32(1.1) - p)
                sums[SUPPORT, place] = n if p > best else sums[SUPPORT, place]
                sums[SECOND, place] = max(sums[SECOND, place], min(p, best))
                sums[BEST, place] = max(p, best)
                sums[MEAN, place] += weight * p
                sums[ROOT, place] += weight * np.sqrt(p)
                sums[COVERAGE, place] += weight * min(n, _ONE)
                sums[TYPICAL, place] = max(sums[TYPICAL, place], weight * n)
                sums[COSINE, place] += weight * weight * n
        for place in range(WIDTH):
            tag = at(tags[post, place])
            place_of[tag] = WIDTH
            sums[MEAN, place] /= weight_sum
            sums[ROOT, place] /= weight_sum
            sums[COVERAGE, place] /= weight_sum
            sums[TYPICAL, place] /= uses[tag] + _ONE
            sums[COSINE, place] /= lengths[tag] * np.sqrt(square_sum)
        for feature in range(_FEATURES):
            for place in range(WIDTH):
                out[post, at(first + feature), place] = sums[feature, place]
