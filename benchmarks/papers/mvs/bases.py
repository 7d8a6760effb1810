"""The three base classifiers. Each is trained by its constructor."""

from collections.abc import Callable
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import normalize

from benchmarks.papers.mvs.examples import Examples
from tagstream.model.tables.index import idf_by_level, level_of

Floats = NDArray[np.float64]


class Base(Protocol):
    def confidences(self, terms: csr_array) -> csr_array:
        """All tags compete: a row for each post, a column for each tag. Zero means that the tag is not offered."""

    def against_rest(self, terms: csr_array, tag: int) -> Floats:
        """One tag against all posts without it: from 0 to 1 for each post, where a half is a draw."""


Train = Callable[[Examples], Base]


class NaiveBayes:
    """Multinomial, with Laplace smoothing. A post with several tags is an example of each."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        counts = (examples.terms.T @ examples.tags).toarray() + 1
        self._likelihoods = np.log(counts / counts.sum(axis=0))
        with np.errstate(divide="ignore"):  # a tag that is absent from a fold gets no probability
            self._priors = np.log(examples.tags.sum(axis=0))

    def confidences(self, terms: csr_array) -> csr_array:
        return csr_array(softmax(terms @ self._likelihoods + self._priors, axis=1))

    def against_rest(self, terms: csr_array, tag: int) -> Floats:
        model = MultinomialNB().fit(self._examples.terms, has_tag(self._examples, tag))
        return np.asarray(model.predict_proba(terms)[:, 1])


class Rocchio:
    """The cosine to a tag's centroid, weighted as in the product: the number of its posts with a term, times idf."""

    def __init__(self, examples: Examples) -> None:
        self._examples, self._weigh = examples, _Weighting(examples.terms)
        self._index = self._weigh(examples.tags.T @ examples.terms).T.tocsr()

    def confidences(self, terms: csr_array) -> csr_array:
        return self._weigh(terms) @ self._index

    def against_rest(self, terms: csr_array, tag: int) -> Floats:
        has = has_tag(self._examples, tag)
        centroids = self._weigh(csr_array([has, ~has], dtype=float) @ self._examples.terms)
        near, far = (centroids @ self._weigh(terms).T).toarray()
        return np.asarray((1 + near - far) / 2)


class Neighbours:
    """The k most similar posts vote, each with the weight of its cosine."""

    def __init__(self, examples: Examples, k: int = 10) -> None:
        self._tags, self._k, self._weigh = examples.tags, k, _Weighting(examples.terms)
        self._index = self._weigh(examples.terms).T.tocsr()

    def confidences(self, terms: csr_array) -> csr_array:
        similarities = self._weigh(terms) @ self._index
        nearest = similarities * (ranks(similarities, self._k) > 0)
        return csr_array(normalize(nearest, "l1")) @ self._tags

    def against_rest(self, terms: csr_array, tag: int) -> Floats:
        return np.asarray(self.confidences(terms)[:, [tag]].toarray().ravel())


class _Weighting:
    """Rows of counts become rows of unit length, weighted by the product's idf."""

    def __init__(self, terms: csr_array) -> None:
        levels = [level_of(int(posts)) for posts in terms.sum(axis=0)]
        self._idf = idf_by_level(terms.shape[0])[levels]

    def __call__(self, counts: csr_array) -> csr_array:
        weighted = csr_array(counts, copy=True)
        weighted.data *= self._idf[weighted.indices]
        return csr_array(normalize(weighted))


def has_tag(examples: Examples, tag: int) -> NDArray[np.bool_]:
    return np.asarray(examples.tags[:, [tag]].toarray().ravel() > 0)


def ranks(scores: csr_array, top: int) -> csr_array:
    """The places, from 1, of the `top` highest scores of each row. Of equal scores the first column wins."""
    places = np.zeros(scores.nnz, int)
    for start, end in pairwise(scores.indptr):
        row, columns = scores.data[start:end], scores.indices[start:end]
        best = np.flatnonzero(row >= np.partition(row, -top)[-top]) if len(row) > top else np.arange(len(row))
        best = best[np.lexsort((columns[best], -row[best]))[:top]]
        places[start + best] = np.arange(1, len(best) + 1)
    ranked = csr_array((places, scores.indices, scores.indptr), scores.shape, copy=True)
    ranked.eliminate_zeros()
    return ranked
