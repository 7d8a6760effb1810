"""Evidence from a linear model of the newest posts, which weighs words against each other as sums cannot.

It is fitted anew whenever the number of posts reaches one of a fixed series, and learns each post in between as it
comes. So every process that holds the same ledger has the same weights, also after a restart.
An edit or a deletion makes it stale, until `refit`. So does a fit that is due, in a large model that `defers_fits`.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np

from tagstream.model.evidence.base import WIDTH, BySource, CandidateTags, EvidenceSource, Query, Votes
from tagstream.model.tables.arrays import NONE, Floats, Ints, Lists, Longs, grown, inner_kernel, kernel
from tagstream.model.tables.posts import LearnedPosts
from tagstream.model.tables.svm import BODY, LETTERS, Fitted, LinearSvm, post_keys, score_posts

WINDOW = 8192  # posts that are fitted
STEP = 2048  # the most posts between two fits
MOST_TAGS, SPARE_TAGS = 224, 32  # the window's most used tags, and those that come into use before the next fit
MOST_PASSES = 6  # over a site's posts, while they are so few that this costs no more than one pass over the window
RATE = 0.22  # for one pass
_AT_ONCE_UP_TO = 500  # posts of a site that is so quick to fit that it is never left stale
_LEAST_VOTE = np.float32(-0.8)  # the lowest score that gives one
_SUFFICIENT_SHARE = 0.5  # of a title's n-grams that must be known to suggest tags from them alone
_FEATURES = {
    "linear.covers": 0.5,  # 1 if the tag is one of the model's
    "linear.title_score": 4e-3,  # as exp(4 * score), which the encoding makes linear again
    "linear.score": 4e-3,
    "linear.known_letters": 0.1,  # the share of the title's n-grams that the model knows, by idf
    "linear.known_body": 0.1,
}
COVERS, TITLE_SCORE, SCORE, KNOWN_LETTERS, KNOWN_BODY = range(len(_FEATURES))


class LinearTables(NamedTuple):
    svm: Fitted
    tags: Ints  # by column
    columns: Ints  # by tag
    uses: Ints


def last_fit(posts: int) -> int:
    """The greatest number of posts, up to `posts`, at which the model is fitted.

    >>> [last_fit(posts) for posts in (7, 100, 1000, 100_000)]
    [7, 96, 896, 98304]
    """
    return posts - posts % min(1 << max(posts.bit_length() - 3, 0), STEP)


class LinearModel(EvidenceSource):
    features = _FEATURES
    _svm: LinearSvm  # this and the next two are set by each fit
    _rate: float
    _columns: Ints  # by tag

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._posts, self._recent = posts, posts.recent
        self._fitted_at = -1  # a number of posts
        self._added = self._removed = 0  # those counts of the recent posts that it is up to date with

    @property
    def is_stale(self) -> bool:
        return self._removed != self._recent.removed or (self._is_fit_due and self._may_wait)

    @property
    def _is_fit_due(self) -> bool:
        return last_fit(self._posts.written) > self._fitted_at

    @property
    def _may_wait(self) -> bool:
        return self._posts.defers_fits and self._fitted_at >= WINDOW

    def refit(self) -> None:
        self._fitted_at = -1

    def fit_without(self, places: Longs) -> None:
        self._fit(np.setdiff1d(self._recent.since(), places)[-WINDOW:])
        self._fitted_at, self._added = self._posts.written, self._recent.added

    def tables(self) -> LinearTables:
        size, recent = self._posts.written, self._recent
        is_due = (self._is_fit_due and not self._may_wait) or recent.added - self._added > STEP
        if is_due or (self.is_stale and size <= _AT_ONCE_UP_TO):
            self._fitted_at, newest = last_fit(size), recent.since()
            end = max(len(newest) - (size - self._fitted_at), 0)
            self._fit(newest[max(end - WINDOW, 0) : end])
            posts = newest[end:]
        else:
            posts = recent.since(self._added)
        self._columns, self._added = grown(self._columns, len(self._posts.tags)), recent.added
        if len(posts):
            tags = recent.tags.pick(posts)
            self._add_columns(tags.values[self._columns[tags.values] == NONE].tolist())
            self._svm.learn(self._svm.inputs(recent.keys(posts)), self._columns_of(tags), self._rate)
        return LinearTables(self._svm.fitted, self._tags, self._columns, self._posts.tags.uses)

    def _fit(self, posts: Longs) -> None:
        tags, vocabulary, self._removed = self._recent.tags.pick(posts), self._posts.tags, self._recent.removed
        used, uses = np.unique(tags.values, return_counts=True)
        best = np.lexsort((vocabulary.hashes[used], -uses))[:MOST_TAGS]
        shares = np.full(-(-(len(best) + min(len(best), SPARE_TAGS - 1) + 1) // 8) * 8, 1e-3, np.float32)
        shares[1 : len(best) + 1] = uses[best] / (len(posts) + 1)
        self._tags, self._size = np.zeros(len(shares), np.int32), 1  # by column; column NONE has no tag
        self._columns = np.zeros(len(vocabulary), np.int32)
        self._add_columns(used[best].tolist())
        keys = self._recent.keys(posts)
        self._svm = LinearSvm(keys.values, len(posts), shares)
        inputs, columns = self._svm.inputs(keys), self._columns_of(tags)
        passes = min(WINDOW // max(len(posts), 1), MOST_PASSES)
        self._rate = RATE / passes**0.5
        for _ in range(passes):
            self._svm.learn(inputs, columns, self._rate)

    def _add_columns(self, tags: list[int]) -> None:
        for tag in islice(dict.fromkeys(tags), len(self._tags) - self._size):
            self._tags[self._size], self._columns[tag] = tag, self._size
            self._size += 1

    def _columns_of(self, tags: Lists) -> Lists:
        """Without the tags that have none."""
        columns = self._columns[tags.values]
        return Lists(np.append(0, np.cumsum(columns != NONE))[tags.starts], columns[columns != NONE])

    @staticmethod
    @inner_kernel
    def look_up(tables: LinearTables, query: Query) -> tuple[tuple[Floats, Floats], tuple[Votes, ...]]:
        texts = query.texts
        scores, known = found = score_posts(tables.svm, post_keys(texts.terms, texts.bodies, texts.categories))
        for text in range(len(known)):
            query.recognized[text] |= known[text, LETTERS] >= _SUFFICIENT_SHARE
        return found, (_votes(scores, tables.tags, tables.uses),)

    @staticmethod
    @inner_kernel
    def describe(
        tables: LinearTables, query: Query, found: tuple[Floats, Floats], candidates: CandidateTags, out: Floats
    ) -> None:
        _describe(found[0], found[1], tables.columns, candidates.tags, out)


@kernel
def _votes(scores: Floats, tag_of: Ints, uses: Ints) -> Votes:
    starts, size = np.zeros(len(scores) + 1, np.int64), 0
    tags, weights = np.empty(len(scores) * len(tag_of), np.int32), np.empty(len(scores) * len(tag_of), np.float32)
    for text in range(len(scores)):
        for column in range(len(tag_of)):
            if scores[text, 1, column] > _LEAST_VOTE and uses[tag_of[column]]:
                tags[size], weights[size] = tag_of[column], (scores[text, 1, column] + 1) / 2
                size += 1
        starts[text + 1] = size
    return Votes(starts, tags[:size], weights[:size])


@kernel
def _describe(scores: Floats, known: Floats, column_of: Ints, tags: Ints, out: Floats) -> None:
    for text in range(len(tags)):
        for place in range(WIDTH):
            column = column_of[tags[text, place]]
            out[COVERS, text, place] = column != NONE
            for model in range(2):
                out[TITLE_SCORE + model, text, place] = np.exp(4 * min(scores[text, model, column], 2)) if column else 0
            out[KNOWN_LETTERS, text, place], out[KNOWN_BODY, text, place] = known[text, LETTERS], known[text, BODY]
