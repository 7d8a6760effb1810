"""Evidence from sentence vectors, for a site that has an encoder.

It keeps integer sums of the vectors, by tag, and of their outer products. Centroids, whitening and a ridge regression
all follow from those, so a post is unlearned exactly.
"""

from typing import NamedTuple

import numpy as np

from tagstream.model.evidence.base import WIDTH, BySource, CandidateTags, EvidenceSource, Query, Votes
from tagstream.model.post_keys import PostKeys
from tagstream.model.tables.arrays import Doubles, Floats, Lists, dot, grown, inner_kernel, kernel
from tagstream.model.tables.posts import LearnedPosts

RIDGE = 2.0  # for vectors of length 1
_VOTES = 8  # tags, by each of the cosine and the regression
_SUFFICIENT_COSINE = 0.3
_FEATURES = {
    "meaning.used": 0.5,  # 1 if the post has a vector, and the site has learned some
    "meaning.cosine": 0.1,  # to the tag's centroid, both less the mean of all posts
    "meaning.whitened": 0.03,  # the same, once the posts vary alike in all directions
    "meaning.ridge": 0.01,  # the regression's estimate of the tag's chance
}
USED, COSINE, WHITENED, ESTIMATE = range(len(_FEATURES))


class MeaningTables(NamedTuple):
    """The arrays are empty if no post has a vector."""

    mean: Doubles
    scale: float  # gives the vectors a length of about 1
    inverse: Doubles  # of the scatter matrix, with the ridge
    centred: Doubles  # by tag, as are the next three: the sum of its posts' vectors, each less the mean
    lengths: Doubles
    whitened_lengths: Doubles  # each is computed when it is first needed
    shares: Doubles


class Likeness(NamedTuple):
    """By text, and the first two then by tag."""

    cosines: Floats
    products: Floats  # the whitened vector times the tag's whitened sum
    whitened_lengths: Doubles  # zero for a text without a vector


class Meaning(EvidenceSource):
    features = _FEATURES

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._posts, self._learned = posts, 0
        self._start(0)

    def _start(self, size: int) -> None:
        self._total, self._products = np.zeros(size, np.int64), np.zeros((size, size), np.int64)
        self._sums, self._uses = np.zeros((1, size), np.int64), np.zeros(1, np.int64)  # by tag

    def count(self, posts: PostKeys, tags: Lists, sign: int) -> None:
        """All vectors must be as long as the first."""
        if not any(posts.vectors):
            return
        if not len(self._total):
            self._start(max(map(len, posts.vectors)))
        size, sizes = len(self._total), np.diff(tags.starts)
        joined = b"".join([vector if len(vector) == size else bytes(size) for vector in posts.vectors])
        vectors = np.frombuffer(joined, np.int8).reshape(-1, size)
        exact = vectors.astype(np.float64)  # whole numbers of this size are exact, and multiply much faster so
        self._products += sign * (exact.T @ exact).astype(np.int64)
        self._total += sign * vectors.sum(axis=0, dtype=np.int64)
        self._learned += sign * int((given := vectors.any(axis=1)).sum())
        self._sums, self._uses = grown(self._sums, len(self._posts.tags)), grown(self._uses, len(self._posts.tags))
        np.add.at(self._uses, tags.values, sign * np.repeat(given, sizes))
        for post, vector in enumerate(sign * vectors.astype(np.int64)):
            self._sums[tags.values[tags.starts[post] : tags.starts[post + 1]]] += vector

    def tables(self) -> MeaningTables:
        if not self._learned:
            return _NO_VECTORS
        tags, mean = len(self._posts.tags), self._total / self._learned
        sums, uses = grown(self._sums, tags)[:tags], grown(self._uses, tags)[:tags]
        scale = float(np.sqrt(self._learned / np.trace(self._products)))
        scatter = (self._products - np.outer(self._total, mean)) * scale**2
        inverse = np.linalg.inv(scatter + RIDGE * np.eye(len(scatter))).astype(np.float64)
        centred = (sums - np.outer(uses, mean)) * scale
        lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred)) + 1e-6
        return MeaningTables(mean, scale, inverse, centred, lengths, np.zeros(tags), uses / self._learned)

    @staticmethod
    @inner_kernel
    def look_up(tables: MeaningTables, query: Query) -> tuple[Likeness, tuple[Votes, ...]]:
        """A text that is close to a centroid gets suggestions, though all its words are new."""
        (starts, values), texts, tags = query.texts.vectors, len(query.recognized), len(tables.centred)
        cosines, products = np.zeros((texts, tags), np.float32), np.zeros((texts, tags), np.float32)
        whitened_lengths = np.zeros(texts)
        for text in range(len(starts) - 1 if tags else 0):
            if starts[text + 1] - starts[text] == len(tables.mean):
                centred = (values[starts[text] : starts[text + 1]].view(np.int8) - tables.mean) * tables.scale
                whitened, length = _whiten(tables.inverse, centred), np.sqrt(dot(centred, centred)) + 1e-6
                whitened_lengths[text] = np.sqrt(dot(centred, whitened)) + 1e-6
                for tag in range(tags):
                    cosines[text, tag] = dot(centred, tables.centred[tag]) / tables.lengths[tag] / length
                    products[text, tag] = dot(whitened, tables.centred[tag])
                    query.recognized[text] |= cosines[text, tag] > _SUFFICIENT_COSINE
        by_cosine = _best(np.maximum(cosines, np.float32(0)) * cosines * np.float32(0.7))
        return Likeness(cosines, products, whitened_lengths), (by_cosine, _best(products))

    @staticmethod
    @inner_kernel
    def describe(tables: MeaningTables, query: Query, found: Likeness, candidates: CandidateTags, out: Floats) -> None:
        """The shifts keep slightly negative values apart."""
        out[:] = 0
        for text, length in enumerate(found.whitened_lengths):
            for place in range(WIDTH if length else 0):
                tag = candidates.tags[text, place]
                if not tables.whitened_lengths[tag]:
                    sums = tables.centred[tag]
                    tables.whitened_lengths[tag] = np.sqrt(max(dot(_whiten(tables.inverse, sums), sums), 0)) + 1e-6
                product = found.products[text, tag]
                out[USED, text, place], out[COSINE, text, place] = 1, max(found.cosines[text, tag] + 0.15, 0)
                out[WHITENED, text, place] = max(product / tables.whitened_lengths[tag] / length + 0.05, 0)
                out[ESTIMATE, text, place] = max(product + tables.shares[tag] + 0.02, 0)


_NO_VECTORS = MeaningTables(np.zeros(0), 1.0, *np.zeros((2, 0, 0)), *np.zeros((3, 0)))


@kernel
def _whiten(inverse: Doubles, vector: Doubles) -> Doubles:
    whitened = np.empty(len(vector))
    for i in range(len(vector)):
        whitened[i] = dot(inverse[i], vector)
    return whitened


@kernel
def _best(scores: Floats) -> Votes:
    """Ties at the last place are left out, since a tag's number depends on the order of learning."""
    starts = np.zeros(len(scores) + 1, np.int64)
    tags, weights = np.empty(len(scores) * _VOTES, np.int32), np.empty(len(scores) * _VOTES, np.float32)
    highest, size = np.empty(_VOTES + 1, np.float32), 0
    for text in range(len(scores)):
        highest[:] = 0.01
        for score in scores[text]:
            if score > highest[0]:
                highest[0] = score
                for i in range(_VOTES):  # keeps them rising
                    highest[i], highest[i + 1] = min(highest[i], highest[i + 1]), max(highest[i], highest[i + 1])
        for tag, score in enumerate(scores[text]):
            if score > highest[0]:
                tags[size], weights[size], size = tag, score, size + 1
        starts[text + 1] = size
    return Votes(starts, tags[:size], weights[:size])
