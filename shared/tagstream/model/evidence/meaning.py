"""Evidence from sentence vectors, for a site that has an encoder.

It keeps integer sums of the vectors, by tag, and of their outer products. Centroids, whitening and a ridge regression
all follow from those, so a post is unlearned exactly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagstream.messages_pb2 import Entry
from tagstream.model.evidence.base import BySource, CandidateTags, EvidenceSource, Votes
from tagstream.model.tables.arrays import Doubles, Flags, Floats, Lists, Longs, grown
from tagstream.model.tables.posts import LearnedPosts
from tagstream.text.analyzer import Analyses
from tagstream.text.posts import AnalyzedPosts

RIDGE = 2.0  # for vectors of length 1
_VOTES = 8  # tags, by each of the cosine and the regression
_SUFFICIENT_COSINE = 0.3
_FEATURES = {
    "meaning.used": 0.5,  # 1 if the post has a vector, and the site has learned some
    "meaning.cosine": 0.1,  # to the tag's centroid, both less the mean of all posts
    "meaning.whitened": 0.03,  # the same, once the posts vary alike in all directions
    "meaning.ridge": 0.01,  # the regression's estimate of the tag's chance
}


class MeaningQuery(NamedTuple):
    texts: Longs  # those that have a vector; the other arrays have a row for each
    size: int  # of the whole batch
    cosines: Floats  # [text, tag]
    products: Floats  # [text, tag]: the whitened vector times the tag's whitened sum
    whitened_lengths: Floats


class Meaning(EvidenceSource[MeaningQuery | int]):
    """A batch without vectors has its size for a query."""

    features = _FEATURES

    def __init__(self, posts: LearnedPosts, earlier: BySource) -> None:
        self._posts, self._learned = posts, 0
        self._vectors = np.zeros((0, 0), np.int8)  # by post; its width is that of the first vector

    def add(self, posts: Longs, entries: list[Entry], new_tags: Analyses) -> None:
        vectors = [entry.vector for entry in entries]
        if not self._vectors.size and (size := max(map(len, vectors))):
            self._vectors, self._total = np.zeros((0, size), np.int8), np.zeros(size, np.int64)
            self._products, self._sums = np.zeros((size, size), np.int64), np.zeros((1, size), np.int64)
            self._uses = np.zeros(1, np.int64)  # by tag, of posts with a vector
        if self._vectors.shape[1]:
            self._vectors = grown(self._vectors, posts[-1] + 1)
            given, matrix = self._unpack(vectors)
            self._vectors[posts[given]] = matrix

    def count(self, posts: Longs, tags: Lists, sign: int) -> None:
        if not self._vectors.size:
            return
        vectors, sizes = self._vectors[posts], np.diff(tags.starts)
        exact = vectors.astype(np.float64)  # whole numbers of this size are exact, and multiply much faster so
        self._products += sign * (exact.T @ exact).astype(np.int64)
        self._total += sign * vectors.sum(axis=0, dtype=np.int64)
        self._learned += sign * int((given := vectors.any(axis=1)).sum())
        self._sums, self._uses = grown(self._sums, len(self._posts.tags)), grown(self._uses, len(self._posts.tags))
        np.add.at(self._uses, tags.values, sign * np.repeat(given, sizes))
        for post, vector in enumerate(sign * vectors.astype(np.int64)):
            self._sums[tags.values[tags.starts[post] : tags.starts[post + 1]]] += vector

    def refresh(self) -> None:
        if not self._learned:
            return
        tags, self._mean = len(self._posts.tags), self._total / self._learned
        self._scale = np.sqrt(self._learned / np.trace(self._products))
        scatter = (self._products - np.outer(self._total, self._mean)) * self._scale**2
        self._inverse: Doubles = np.linalg.inv(scatter + RIDGE * np.eye(len(scatter)))
        self._centred: Doubles = (self._sums[:tags] - np.outer(self._uses[:tags], self._mean)) * self._scale
        self._lengths = np.sqrt(np.einsum("ij,ij->i", self._centred, self._centred)) + 1e-6
        self._whitened_lengths = np.zeros(tags)  # by tag; each is computed when it is first needed

    def look_up(self, texts: AnalyzedPosts, earlier: BySource) -> MeaningQuery | int:
        if not (self._learned and any(texts.vectors)):
            return len(texts.vectors)
        given, matrix = self._unpack(texts.vectors)
        whitened = (centred := (matrix - self._mean) * self._scale) @ self._inverse
        cosines = centred @ self._centred.T / self._lengths / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)
        lengths = np.sqrt(np.einsum("ij,ij->i", centred, whitened))[:, None] + 1e-6
        single = (values.astype(np.float32) for values in (cosines, whitened @ self._centred.T, lengths))
        return MeaningQuery(given.nonzero()[0], len(given), *single)

    def propose(self, query: MeaningQuery | int) -> list[Votes]:
        if isinstance(query, int):
            return [Votes(np.zeros(query + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))] * 2
        return [_best(query, query.cosines.clip(0) ** 2 * 0.7), _best(query, query.products)]

    def unrecognized(self, query: MeaningQuery | int, texts: list[int]) -> list[int]:
        """A text that is close to a centroid gets suggestions, though all its words are new."""
        if isinstance(query, int):
            return texts
        return sorted(set(texts) - set(query.texts[query.cosines.max(axis=1) > _SUFFICIENT_COSINE].tolist()))

    def describe(self, query: MeaningQuery | int, candidates: CandidateTags, out: Floats) -> None:
        out[:] = 0
        if isinstance(query, int):
            return
        tags = candidates.tags[query.texts]
        missing = np.unique(tags[self._whitened_lengths[tags] == 0])
        sums = self._centred[missing]
        self._whitened_lengths[missing] = np.sqrt(np.einsum("ij,ij->i", sums @ self._inverse, sums)) + 1e-6
        cosines, products = (np.take_along_axis(values, tags, 1) for values in (query.cosines, query.products))
        whitened = products / self._whitened_lengths[tags] / query.whitened_lengths
        ridge = products + self._uses[tags] / self._learned
        # The shifts keep slightly negative values apart.
        out[:, query.texts] = np.stack([np.ones_like(ridge), cosines + 0.15, whitened + 0.05, ridge + 0.02]).clip(0)

    def _unpack(self, vectors: Sequence[bytes]) -> tuple[Flags, np.ndarray]:
        """Which posts have a vector, and those vectors."""
        size = self._vectors.shape[1]
        joined = b"".join([vector for vector in vectors if len(vector) == size])
        return np.array(list(map(len, vectors))) == size, np.frombuffer(joined, np.int8).reshape(-1, size)


def _best(query: MeaningQuery, scores: Floats) -> Votes:
    """Ties at the last place are left out, since a tag's number depends on the order of learning."""
    last = np.partition(scores, -_VOTES - 1, axis=1)[:, -_VOTES - 1, None] if scores.shape[1] > _VOTES else 0
    rows, tags = np.nonzero(scores > np.maximum(last, 0.01))
    starts = np.searchsorted(query.texts[rows], np.arange(query.size + 1))
    return Votes(starts, tags.astype(np.int32), scores[rows, tags])
