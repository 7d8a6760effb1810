"""What a post's rows of a count table say about each of its candidates, through p = P(tag | row)."""

import os

import numpy as np

from tagstream.model.arrays import Floats, Ints, Lists, kernel
from tagstream.model.counts import COUNT, TAG, count, leading
from tagstream.model.keytable import Slots
from tagstream.model.rows import TOTAL, Rows
from tagstream.model.shortlist import WIDTH

READ = int(os.environ.get("READ", 48))  # the leading tags of a row that are read
EXACT = int(os.environ.get("EXACT", 0))

# Each feature with the smallest value that matters.
FEATURES = {
    "odds": 2e-3,  # the sum of p / (1 - p), which ranks like a noisy-or
    "best": 2e-3,  # the highest p
    "second": 2e-3,
    "support": 1.0,  # the count behind the highest p
    "mean": 1e-3,  # p, averaged with the rows' weights
    "root": 1e-2,  # the same for the root of p, which asks more rows to agree
    "coverage": 1e-1,  # the share of the weight on rows that have met the tag
    "typical": 1e-2,  # the highest weight * P(row | tag)
    "cosine": 2e-3,  # Rocchio's score
}
ODDS, BEST, SECOND, SUPPORT, MEAN, ROOT, COVERAGE, TYPICAL, COSINE = range(len(FEATURES))
_ONE = np.float32(1)


@kernel
def describe(
    rows: Rows,
    places: Slots,
    terms: Lists,
    weights: Floats,
    are_tags: bool,
    candidates: Ints,
    uses: Ints,
    lengths: Floats,
    place_of: Ints,
    out: Floats,
    first: int,
) -> None:
    """Fill FEATURES into `out[post, first:, candidate]`. Rows that `are_tags` say nothing about themselves.

    `uses` and `lengths` are by tag. So is the scratch space `place_of`, which holds WIDTH before and after.
    """
    heads, cells = rows.heads, rows.cells
    counts, sums = np.zeros(WIDTH + 1, np.float32), np.zeros((len(FEATURE_RANGE), WIDTH), np.float32)
    for post in range(len(candidates)):
        for place in range(WIDTH):
            place_of[candidates[post, place]] = place
        sums[:] = 0
        weight_sum = square_sum = np.float32(1e-6)
        for i in range(terms.starts[post], terms.starts[post + 1]):
            row, weight = terms.values[i], weights[i]
            if heads[row, TOTAL] == 0:
                continue
            weight_sum += weight
            square_sum += weight * weight
            counts[:] = 0
            start, end, cut = leading(heads, cells, row, READ)
            for cell in range(start, end):
                counts[place_of[cells[cell, TAG]]] = cells[cell, COUNT]
            if EXACT and cut:
                for place in range(WIDTH):
                    if counts[place] == 0:
                        counts[place] = count(heads, cells, places, row, candidates[post, place])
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
            tag = candidates[post, place]
            place_of[tag] = WIDTH
            sums[MEAN, place] /= weight_sum
            sums[ROOT, place] /= weight_sum
            sums[COVERAGE, place] /= weight_sum
            sums[TYPICAL, place] /= np.float32(uses[tag] + 1)
            sums[COSINE, place] /= lengths[tag] * np.sqrt(square_sum)
        for feature in range(len(sums)):
            for place in range(WIDTH):
                out[post, first + feature, place] = sums[feature, place]


FEATURE_RANGE = tuple(range(len(FEATURES)))
