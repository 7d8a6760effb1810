"""Evidence from a text's terms, through p = P(tag | term). Other sources use `row_votes` and `describe_rows` too."""

from typing import NamedTuple

import numpy as np

from tagstream.model.evidence.base import WIDTH, BySource, CandidateTags, EvidenceSource, PostTexts, Query, Votes
from tagstream.model.post_keys import PostKeys
from tagstream.model.tables.arrays import Doubles, Floats, Ints, Lists, at, inlined, inner_kernel, kernel, span
from tagstream.model.tables.counts import COUNT, TAG, TOTAL, Counts, count_of, top_cells
from tagstream.model.tables.index import Centroids, Index, TermIndex, find_rows, idf_by_level, level_of
from tagstream.model.tables.keys import term_keys
from tagstream.model.tables.posts import LearnedPosts

_ROW_FEATURES = {
    "odds": 2e-3,  # the sum of about p / (1 - p), which ranks like a noisy-or
    "best": 2e-3,  # the highest p
    "second": 2e-3,
    "support": 1.0,  # the count behind the highest p
    "mean": 1e-3,  # of p, with the rows' weights
    "root": 1e-2,  # the same for the root of p, which is high only if several rows agree
    "coverage": 1e-1,  # the share of the weight on rows that count the tag
    "typical": 1e-2,  # the highest weight * P(row | tag)
    "cosine": 2e-3,  # Rocchio's score
}
ODDS, BEST, SECOND, SUPPORT, MEAN, ROOT, COVERAGE, TYPICAL, COSINE = range(len(_ROW_FEATURES))
_SIZE, _ONE = len(_ROW_FEATURES), np.float32(1)


def row_features(group: str) -> dict[str, float]:
    """The features that `describe_rows` computes, named for one group."""
    return {f"{group}.{name}": unit for name, unit in _ROW_FEATURES.items()}


class TermTables(NamedTuple):
    words: Index
    minor: Index
    idf: Floats  # by level
    lengths: Floats  # by tag, of its centroid
    uses: Ints  # by tag
    posts: int


class Terms(EvidenceSource):
    """Has one index for content words, and one for minor terms: function words and the ends of words."""

    features = row_features("words") | row_features("minor_terms")

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._posts = posts
        self.words, self.minor, self.centroids = TermIndex(), TermIndex(), Centroids()

    def count(self, posts: PostKeys, tags: Lists, sign: int) -> None:
        words, minor = self.words.number(posts.words), self.minor.number(posts.minor)
        self.centroids.reserve(len(self.words), len(self._posts.tags))
        self.words.table.add(words, tags, sign, self.centroids.update)
        self.minor.table.add(minor, tags, sign)

    def tables(self) -> TermTables:
        self.centroids.reserve(len(self.words), len(self._posts.tags))
        posts, uses = len(self._posts), self._posts.tags.uses
        self.idf = idf_by_level(posts)
        return TermTables(self.words.index, self.minor.index, self.idf, self.centroids.lengths(posts), uses, posts)

    @staticmethod
    @inner_kernel
    def look_up(tables: TermTables, query: Query) -> tuple[int, tuple[Votes, ...]]:
        words, minor = tables.words.counts, tables.minor.counts
        return 0, (row_votes(words, query.words, 24, 1.0), row_votes(minor, query.minor, 6, 0.25))

    @staticmethod
    @inner_kernel
    def describe(tables: TermTables, query: Query, found: int, candidates: CandidateTags, out: Floats) -> None:
        words, minor, uses = tables.words.counts, tables.minor.counts, candidates.smoothed_uses
        describe_rows(words, query.words, tables.idf, 96, False, tables.lengths, candidates, out[:_SIZE])
        describe_rows(minor, query.minor, tables.idf, 48, False, uses, candidates, out[_SIZE:])

    @staticmethod
    @inner_kernel
    def explain(tables: TermTables, words: Query, tags: Ints, out: Doubles) -> None:
        counts, minor, uses, posts = tables.words.counts, tables.minor.counts, tables.uses, tables.posts
        for word in range(len(out)):
            for place, tag in enumerate(tags):
                share = uses[tag] / (posts + 2)
                of_minor = lift_over_share(minor, words.minor, word, tag, share)
                out[word, place] += max(lift_over_share(counts, words.words, word, tag, share), of_minor / 10)


@kernel
def query_for(tables: TermTables, texts: PostTexts) -> Query:
    word_keys, minor_keys = term_keys(texts.terms)
    words, known = find_rows(tables.words, word_keys)
    return Query(texts, word_keys, words, find_rows(tables.minor, minor_keys)[0], known, known > 0)


@inlined
def lift_over_share(counts: Counts, rows: Lists, which: int, tag: int, share: float) -> float:
    """How far one row of a list raises the tag's probability above its share of the posts."""
    lift = 0.0
    for i in span(rows.starts, which):
        chance = count_of(counts, rows.values[i], tag) / (counts.heads[rows.values[i], TOTAL] + 2)
        lift = max(lift, chance - share, chance / 100)
    return lift


@kernel
def row_votes(table: Counts, rows: Lists, most: int, weight: float) -> Votes:
    """Each row votes for its `most` top tags with weight * P(tag | row)."""
    heads, cells, _ = table
    starts, size, total = np.zeros(len(rows.starts), np.int64), 0, 0
    for row in rows.values:
        total += len(top_cells(heads, cells, row, most))
    tags, weights = np.empty(total, np.int32), np.empty(total, np.float32)
    for text in range(len(starts) - 1):
        for i in span(rows.starts, text):
            share = _ONE / np.float32(heads[rows.values[i], TOTAL] + 2)
            for cell in top_cells(heads, cells, rows.values[i], most):
                tags[at(size)] = cells[cell, TAG]
                weights[at(size)] = np.float32(cells[cell, COUNT]) * share * np.float32(weight)
                size += 1
        starts[text + 1] = size
    return Votes(starts, tags, weights)


@kernel
def describe_rows(
    table: Counts, rows: Lists, weights: Floats, most: int, rows_are_tags: bool, lengths: Floats,
    candidates: CandidateTags, out: Floats,
) -> None:  # fmt: skip
    """Fill `out` with `row_features`, from the `most` top cells of each row.

    `weights` is the idf by level. If `rows_are_tags`, it has a weight for each row, and a tag's own row is skipped.
    `lengths` has the centroid lengths by tag. For a table without centroids, pass `candidates.smoothed_uses`.
    """
    heads, cells, _ = table
    tags, _, smoothed_uses, place_of = candidates
    # A row's counts are first copied out by candidate, so that the loop over candidates can use vector instructions.
    counts, sums = np.zeros(WIDTH + 1, np.float32), np.zeros((_SIZE, WIDTH), np.float32)
    for text in range(len(tags)):
        for place in range(WIDTH):
            place_of[tags[text, place]] = place
        sums[:] = 0
        weight_sum = square_sum = np.float32(1e-6)
        for i in span(rows.starts, text):
            row = rows.values[i]
            if heads[row, TOTAL] == 0:
                continue
            weight = weights[i] if rows_are_tags else weights[level_of(heads[row, TOTAL])]
            weight_sum += weight
            square_sum += weight * weight
            counts[:] = 0
            for cell in top_cells(heads, cells, row, most):
                counts[at(place_of[at(cells[cell, TAG])])] = cells[cell, COUNT]
            if rows_are_tags:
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
            tag = at(tags[text, place])
            place_of[tag] = WIDTH
            sums[MEAN, place] /= weight_sum
            sums[ROOT, place] /= weight_sum
            sums[COVERAGE, place] /= weight_sum
            sums[TYPICAL, place] /= smoothed_uses[tag]
            sums[COSINE, place] /= lengths[tag] * np.sqrt(square_sum)
        for feature in range(_SIZE):
            for place in range(WIDTH):
                out[feature, text, place] = sums[feature, place]
