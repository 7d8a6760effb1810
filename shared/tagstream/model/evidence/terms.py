"""Evidence from a text's terms, through p = P(tag | term). Other sources use `row_votes` and `describe_rows` too."""

from typing import NamedTuple

import numpy as np

from tagstream.messages_pb2 import Entry
from tagstream.model.evidence.base import WIDTH, BySource, CandidateTags, EvidenceSource, Votes
from tagstream.model.tables.arrays import Doubles, Floats, Ints, Lists, Longs, Texts, at, kernel, span
from tagstream.model.tables.counts import COUNT, TAG, TOTAL, CountTable, Rows, top_cells
from tagstream.model.tables.index import Centroids, TermIndex, find_rows, idf_by_level, level_of
from tagstream.model.tables.keys import Slots, term_keys
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.analyzer import Analyses
from tagstream.text.posts import AnalyzedPosts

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


class TermQuery(NamedTuple):
    words: Lists  # each text's rows
    minor: Lists
    known_words: Ints  # by text: how many of its content words occur in a learned post


class Terms(EvidenceSource[TermQuery]):
    """Has one index for content words, and one for minor terms: function words and the ends of words."""

    features = row_features("words") | row_features("minor_terms")

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._posts = posts
        self.words, self.minor, self.centroids = TermIndex(), TermIndex(), Centroids()

    def add(self, posts: Longs, entries: list[Entry], new_tags: Analyses) -> None:
        words, minor = term_keys(Texts.of(entry.terms for entry in entries))
        self.words.by_post.extend(self.words.number(words))
        self.minor.by_post.extend(self.minor.number(minor))

    def count(self, posts: Longs, tags: Lists, sign: int) -> None:
        self.centroids.reserve(len(self.words), len(self._posts.tags))
        self.words.counts.add(self.words.by_post.pick(posts), tags, sign, self.centroids.update)
        self.minor.counts.add(self.minor.by_post.pick(posts), tags, sign)

    def refresh(self) -> None:
        self.idf, self._lengths = idf_by_level(len(self._posts)), self.centroids.lengths(len(self._posts))

    def look_up(self, texts: AnalyzedPosts, earlier: BySource) -> TermQuery:
        words, minor, terms = self.words, self.minor, Texts.of(texts.terms)
        return _look_up(terms, words.rows.slots, words.counts.rows.heads, minor.rows.slots, minor.counts.rows.heads)

    def propose(self, query: TermQuery) -> list[Votes]:
        words, minor = self.words.counts.rows, self.minor.counts.rows
        return [row_votes(words, query.words, 24, 1.0), row_votes(minor, query.minor, 6, 0.25)]

    def unrecognized(self, query: TermQuery, texts: list[int]) -> list[int]:
        known = query.known_words.tolist()
        return [text for text in texts if not known[text]]

    def describe(self, query: TermQuery, candidates: CandidateTags, out: Floats) -> None:
        words, minor, uses = self.words.counts.rows, self.minor.counts.rows, candidates.smoothed_uses
        describe_rows(words, query.words, self.idf, 96, False, self._lengths, candidates, out[:_SIZE])
        describe_rows(minor, query.minor, self.idf, 48, False, uses, candidates, out[_SIZE:])

    def explain(self, words: AnalyzedPosts, tags: Ints, out: Doubles) -> None:
        query = self.look_up(words, {})
        of_words = lift_over_share(self.words.counts, query.words, tags, self._posts)
        out += np.maximum(of_words, lift_over_share(self.minor.counts, query.minor, tags, self._posts) / 10)


def lift_over_share(table: CountTable, rows: Lists, tags: Ints, posts: LearnedPosts) -> Doubles:
    """By list of rows and tag: how far one of the rows raises the tag's probability above the tag's share of posts."""
    chances, lifts = table.look_up(rows.values, tags), np.zeros((len(rows.starts) - 1, len(tags)))
    chances /= table.rows.heads[rows.values, TOTAL, None] + 2
    shares, owners = posts.tags.uses[tags] / (len(posts) + 2), np.repeat(np.arange(len(lifts)), np.diff(rows.starts))
    np.maximum.at(lifts, owners, np.maximum(chances - shares, chances / 100))
    return lifts


@kernel
def _look_up(terms: Texts, word_slots: Slots, word_heads: Ints, minor_slots: Slots, minor_heads: Ints) -> TermQuery:
    word_keys, minor_keys = term_keys(terms)
    words, known = find_rows(word_slots, word_heads, word_keys)
    return TermQuery(words, find_rows(minor_slots, minor_heads, minor_keys)[0], known)


@kernel
def row_votes(table: Rows, rows: Lists, most: int, weight: float) -> Votes:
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
    table: Rows, rows: Lists, weights: Floats, most: int, rows_are_tags: bool, lengths: Floats,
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
