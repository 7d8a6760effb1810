"""Two ways from a base classifier to a yes or no for each tag: one-vs-all, and the paper's stacking (MVS)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from sklearn.model_selection import KFold

from benchmarks.papers.mvs.bases import Base, Floats, Train, has_tag, ranks
from benchmarks.papers.mvs.examples import Examples
from benchmarks.papers.mvs.rules import Rules
from tagstream.decision.costs import ratio_from_counts, threshold_for

TOP = 10  # the paper leaves it open; this beat 3 and 5 on the last quarter of the training headlines
FOLDS = 10


class OneVsAll:
    """With `costs`, each kind of error costs as much as the other class is frequent."""

    def __init__(self, train: Train, examples: Examples, *, costs: bool = False) -> None:
        self._base, self._examples, self._costs = train(examples), examples, costs

    def decide(self, terms: csr_array, tags: Sequence[int]) -> NDArray[np.bool_]:
        """A row for each post, and a column for each of `tags`."""
        return np.column_stack([self._base.against_rest(terms, tag) > self._threshold(tag) for tag in tags])

    def _threshold(self, tag: int) -> float:
        has = has_tag(self._examples, tag)
        return threshold_for(ratio_from_counts(int(has.sum()), int((~has).sum())) if self._costs else 1)


class Stack:
    """Algorithm 1: for each tag, rules on its rank and confidence judge the posts where a base has it in the top.

    As published, the rules learn from predictions for posts that the bases have learned. With `held_out` they learn
    from cross-validated ones.
    """

    def __init__(self, trains: Sequence[Train], examples: Examples, *, held_out: bool = False) -> None:
        self._bases: list[Base] = [train(examples) for train in trains]
        self._examples = examples
        self._lessons = _Predictions(
            [cross_validated(train, examples) for train in trains]
            if held_out
            else [base.confidences(examples.terms) for base in self._bases]
        )

    def decide(self, terms: csr_array, tags: Sequence[int], seed: int = 0) -> NDArray[np.bool_]:
        """A row for each post, and a column for each of `tags`. Rules are slow to learn, so only these get any."""
        predictions = _Predictions([base.confidences(terms) for base in self._bases])
        decisions = np.zeros((terms.shape[0], len(tags)), bool)
        for column, tag in enumerate(tags):
            posts, features = self._lessons.of(tag)
            rules = Rules(features, has_tag(self._examples, tag)[posts], seed)
            posts, features = predictions.of(tag)
            decisions[posts, column] = rules(features)
        return decisions


class _Predictions:
    def __init__(self, confidences: Sequence[csr_array]) -> None:
        self._confidences = np.stack([each.toarray() for each in confidences], axis=-1)
        places = np.stack([ranks(each, TOP).toarray() for each in confidences], axis=-1)
        self._ranks = np.where(places, places, TOP + 1)

    def of(self, tag: int) -> tuple[NDArray[np.bool_], Floats]:
        """The posts for which any base has the tag in its top, and each base's rank and confidence for those."""
        posts = np.asarray((self._ranks[:, tag] <= TOP).any(axis=1))
        return posts, np.hstack([self._ranks[posts, tag], self._confidences[posts, tag]])


def cross_validated(train: Train, examples: Examples) -> csr_array:
    """Each post's confidences, from a base that has not learned it. A fold is a stretch of time."""
    terms, tags = examples
    folds = KFold(FOLDS).split(terms)
    return vstack([train(Examples(terms[rest], tags[rest])).confidences(terms[fold]) for rest, fold in folds], "csr")
