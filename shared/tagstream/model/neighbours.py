"""The learned posts most like a new one, and what their tags say."""

import os

import numpy as np

from tagstream.model.arrays import Bytes, Floats, Ints, Lists, Longs, Votes, grown, kernel, offer
from tagstream.model.rows import LENGTH, START, Rows, append
from tagstream.model.shortlist import WIDTH

NEIGHBOURS = int(os.environ.get("NEIGHBOURS", 24))
SEARCHED = int(os.environ.get("SEARCHED", 100))  # the newest posts of each word that are considered
POST, WORDS = 0, 1

FEATURES = {
    "share": 2e-2,  # of the neighbours that have the tag
    "votes": 5e-3,  # the same, weighted by the square of their cosine
    "near_votes": 5e-3,  # and by its sixth power
    "nearest": 1e-1,  # the cosine of the nearest that has it
}
SHARE, VOTES, NEAR_VOTES, NEAREST = range(len(FEATURES))


class Postings:
    """For each word, the posts that hold it, oldest first, each with its number of words."""

    def __init__(self) -> None:
        self._rows = Rows.empty().with_rows(1)
        self._overlaps: Floats = np.zeros(0, np.float32)

    def reserve(self, words: int) -> None:
        self._rows = self._rows.with_rows(words)

    def add(self, first_post: int, words: Lists) -> None:
        self._overlaps = grown(self._overlaps, first_post + len(words.starts))
        done = 0
        while (done := _add(self._rows, first_post, words, done)) < len(words.values):
            self._rows = self._rows.with_more_cells()

    def remove(self, posts: Longs, words: Lists) -> None:
        _remove(self._rows, posts, words)

    def nearest(self, words: Lists, idf: Floats, learned: Lists, levels: Bytes, by_level: Floats) -> Votes:
        """In place of tags, the result holds posts, with their cosines."""
        return _nearest(self._rows, words, idf, learned, levels, by_level, self._overlaps)


@kernel
def _add(rows: Rows, first_post: int, words: Lists, done: int) -> int:
    for post in range(len(words.starts) - 1):
        start, end = words.starts[post], words.starts[post + 1]
        for i in range(max(start, done), end):
            if not append(rows.heads, rows.cells, rows.used, words.values[i], first_post + post, end - start):
                return i
    return len(words.values)


@kernel
def _remove(rows: Rows, posts: Longs, words: Lists) -> None:
    heads, cells = rows.heads, rows.cells
    for i, post in enumerate(posts):
        for word in words.values[words.starts[i] : words.starts[i + 1]]:
            heads[word, LENGTH] -= 1
            cell = heads[word, START] + heads[word, LENGTH]
            held, held_words = cells[cell, POST], cells[cell, WORDS]
            while held != post:  # from the newest back, since those are the posts that get edited
                cell -= 1
                held, cells[cell, POST] = cells[cell, POST], held
                held_words, cells[cell, WORDS] = cells[cell, WORDS], held_words


@kernel
def _nearest(
    rows: Rows, words: Lists, idf: Floats, learned: Lists, levels: Bytes, by_level: Floats, overlaps: Floats
) -> Votes:
    heads, cells, posts = rows.heads, rows.cells, len(words.starts) - 1
    starts = np.zeros(posts + 1, np.int64)
    found, cosines = np.empty(posts * NEIGHBOURS, np.int32), np.empty(posts * NEIGHBOURS, np.float32)
    board, scores = np.empty(NEIGHBOURS, np.int32), np.empty(NEIGHBOURS, np.float64)
    for post in range(posts):
        first, last = words.starts[post], words.starts[post + 1]
        met, n_met, size, square = np.empty(((last - first) * SEARCHED + 1, 2), np.int32), 0, 0, 1e-6
        for i in first + np.argsort(-idf[first:last], kind="mergesort"):
            word, weight = words.values[i], idf[i] * idf[i]
            start, end = heads[word, START], heads[word, START] + heads[word, LENGTH]
            square += weight * (end > start)
            for cell in range(end - 1, max(start, end - SEARCHED) - 1, -1):
                other = cells[cell, POST]
                met[n_met, POST], met[n_met, WORDS] = other, cells[cell, WORDS]
                n_met += overlaps[other] == 0
                overlaps[other] += weight
        for i in range(n_met):
            other = met[i, POST]
            size = offer(board, scores, size, other, overlaps[other] ** 2 / np.float32(met[i, WORDS] + 2))
            overlaps[other] = 0
        for place in range(size):
            other, dot, other_square = board[place], 0.0, 0.0
            for j in range(learned.starts[other], learned.starts[other + 1]):
                word = learned.values[j]
                weight = by_level[levels[word]] ** 2
                other_square += weight
                shared = 0
                for i in range(first, last):
                    shared += words.values[i] == word
                dot += weight * shared
            found[starts[post] + place], cosines[starts[post] + place] = other, dot / np.sqrt(square * other_square)
        starts[post + 1] = starts[post] + size
    return Votes(starts, found[: starts[-1]], cosines[: starts[-1]])


@kernel
def neighbour_votes(nearest: Votes, tags: Lists) -> Votes:
    """Each neighbour votes for its tags with the square of its cosine, out of a total of one for each post."""
    size = 0
    for other in nearest.tags:
        size += tags.starts[other + 1] - tags.starts[other]
    votes = Votes(np.zeros(len(nearest.starts), np.int64), np.empty(size, np.int32), np.empty(size, np.float32))
    size = 0
    for post in range(len(nearest.starts) - 1):
        total = 1e-2
        for i in range(nearest.starts[post], nearest.starts[post + 1]):
            total += nearest.weights[i] ** 2
        for i in range(nearest.starts[post], nearest.starts[post + 1]):
            for j in range(tags.starts[nearest.tags[i]], tags.starts[nearest.tags[i] + 1]):
                votes.tags[size], votes.weights[size] = tags.values[j], nearest.weights[i] ** 2 / total
                size += 1
        votes.starts[post + 1] = size
    return votes


@kernel
def describe(nearest: Votes, tags: Lists, candidates: Ints, place_of: Ints, out: Floats, first: int) -> None:
    sums = np.zeros((4, WIDTH + 1), np.float32)
    for post in range(len(candidates)):
        for place in range(WIDTH):
            place_of[candidates[post, place]] = place
        sums[:] = 0
        total, near_total = 1e-2, 1e-5
        for i in range(nearest.starts[post], nearest.starts[post + 1]):
            other, cosine = nearest.tags[i], nearest.weights[i]
            vote = cosine * cosine
            near_vote = vote * vote * vote
            total, near_total = total + vote, near_total + near_vote
            for j in range(tags.starts[other], tags.starts[other + 1]):
                place = place_of[tags.values[j]]
                sums[SHARE, place] += 1
                sums[VOTES, place] += vote
                sums[NEAR_VOTES, place] += near_vote
                sums[NEAREST, place] = max(sums[NEAREST, place], cosine)
        for place in range(WIDTH):
            place_of[candidates[post, place]] = WIDTH
            out[post, first + SHARE, place] = sums[SHARE, place] / NEIGHBOURS
            out[post, first + VOTES, place] = sums[VOTES, place] / total
            out[post, first + NEAR_VOTES, place] = sums[NEAR_VOTES, place] / near_total
            out[post, first + NEAREST, place] = sums[NEAREST, place]
