"""The few tags that are worth a close look, by the votes of every source."""

import os

import numpy as np

from tagstream.model.arrays import Floats, Ints, Lists, Votes, kernel, offer
from tagstream.model.counts import COUNT, TAG, leading
from tagstream.model.rows import TOTAL, Rows

WIDTH = int(os.environ.get("WIDTH", 24))  # candidates a post; where there are fewer, NONE fills the rest
VOTING = int(os.environ.get("VOTING", 12))  # the leading tags of a row that get its vote


@kernel
def row_votes(rows: Rows, terms: Lists, most: int) -> Votes:
    """Each term votes for its leading tags with P(tag | term)."""
    starts, size = np.zeros(len(terms.starts), np.int64), 0
    tags, weights = np.empty(len(terms.values) * most, np.int32), np.empty(len(terms.values) * most, np.float32)
    for post in range(len(starts) - 1):
        for row in terms.values[terms.starts[post] : terms.starts[post + 1]]:
            start, end, _ = leading(rows.heads, rows.cells, row, most)
            share = np.float32(1 / (rows.heads[row, TOTAL] + 2))
            for cell in range(start, end):
                tags[size], weights[size] = rows.cells[cell, TAG], rows.cells[cell, COUNT] * share
                size += 1
        starts[post + 1] = size
    return Votes(starts, tags[:size], weights[:size])


@kernel
def elect(sources: tuple[Votes, ...], say: Floats, standing: Floats, tally: Floats) -> tuple[Ints, Floats]:
    """Each post's WIDTH tags with the most votes, best first, and those votes.

    A source's votes are multiplied by its `say`, and a tag's by its `standing`, which also breaks ties.
    `tally` is scratch space by tag, zero before and after.
    """
    posts = len(sources[0].starts) - 1
    elected, totals = np.zeros((posts, WIDTH), np.int32), np.zeros((posts, WIDTH), np.float32)
    voted = np.empty(len(tally) + 1, np.int32)
    board, scores = np.empty(WIDTH, np.int32), np.empty(WIDTH, np.float64)
    for post in range(posts):
        n_voted = size = 0
        for source in range(len(sources)):
            starts, tags, weights = sources[source]
            for i in range(starts[post], starts[post + 1]):
                voted[n_voted] = tags[i]
                n_voted += tally[tags[i]] == 0
                tally[tags[i]] += say[source] * weights[i] + np.float32(1e-9)
        for tag in voted[:n_voted]:
            size = offer(board, scores, size, tag, np.float64(tally[tag]) * standing[tag])
            tally[tag] = 0
        for place in range(size):
            elected[post, place], totals[post, place] = board[place], scores[place]
    return elected, totals
