"""Learning a ranker from labelled questions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from tagstream.answers.labels import accepted_answers, is_right, labels
from tagstream.answers.ranker import Ranker, log_odds, shares
from tagstream.answers.reading import Floats, Reading
from tagstream.costs import ratio_from_counts, threshold_for
from tagstream.errors import InvalidInput

PENALTY = 1.0  # on the squared distance of the weights from where they started
CALIBRATION_FOLDS = 5
UNTRAINED = Ranker({})

Item = TypeVar("Item")


class _Contest(NamedTuple):
    """Alternatives of which at most one is chosen."""

    columns: list[int]  # the weight that each column of `features` belongs to
    features: Floats
    target: Floats  # sums to 1, or to 0 if none is right


def train(readings: Sequence[Reading], start: Ranker = UNTRAINED) -> Ranker:
    """A ranker that departs from `start` as far as the labels warrant, so a few questions cannot ruin a good one.

    A question without labels teaches that its replies hold no answer. Raises InvalidInput if no label can be learned.
    """
    labelled = [(reading, right) for reading in readings if len(right := labels(reading))]
    positives = sum(int(right.sum()) for _, right in labelled)
    if not positives:
        raise InvalidInput("nothing to learn: no passage's answers match a noun phrase, name or number in its text")
    negatives = sum(len(right) for _, right in labelled) - positives
    names = sorted({name for reading in readings for name in reading.feature_names}.union(start.weights))
    column = {name: at for at, name in enumerate(names)}
    examples = [
        (
            reading,
            _Contest([column[name] for name in reading.feature_names], reading.features, right / max(sum(right), 1)),
        )
        for reading, right in labelled
    ]
    prior = np.array([start.weights.get(name, 0.0) for name in names])

    def fitted(examples: Sequence[tuple[Reading, _Contest]]) -> Ranker:
        return Ranker(dict(zip(names, _fit([contest for _, contest in examples], prior).tolist(), strict=True)))

    # A ranker is surer of the questions that it has learned, so confidence is fitted to held-out ones.
    outcomes = []
    for learned, held_out in folds(examples, CALIBRATION_FOLDS):
        ranker = fitted(learned)
        for reading, _ in held_out:
            if choice := ranker.best(reading):
                hit = is_right(choice.phrase.text, accepted_answers(reading.question))
                outcomes.append(_Contest([0, 1], np.array([[log_odds(choice.votes), 1]]), np.array([float(hit)])))
    slope, intercept = _fit(outcomes, np.array(start.calibration, dtype=np.float64)).tolist()
    threshold = threshold_for(ratio_from_counts(positives, negatives))
    if start.threshold:  # a handful of questions says little about the class ratio
        threshold = min(threshold, start.threshold)
    return replace(fitted(examples), threshold=threshold, calibration=(slope, intercept))


def folds(items: Sequence[Item], count: int) -> Iterator[tuple[list[Item], list[Item]]]:
    """Pairs of items to learn and items to hold out. Each item is held out once."""
    for fold in range(min(count, len(items))):
        yield [item for at, item in enumerate(items) if at % count != fold], list(items[fold::count])


def _fit(contests: Sequence[_Contest], prior: Floats) -> Floats:
    """Conditional logistic regression by Newton's method. The loss is convex, so the result is the same every time."""

    def loss(weights: Floats) -> float:
        scores = ((features @ weights[columns], target) for columns, features, target in contests)
        misfit = sum(np.logaddexp.reduce(each, initial=0) - each @ target for each, target in scores)
        return float(misfit + PENALTY / 2 * np.square(weights - prior).sum())

    weights = prior
    while True:
        gradient, hessian = PENALTY * (weights - prior), PENALTY * np.eye(len(prior))
        for columns, features, target in contests:
            expected = shares(features @ weights[columns])
            mean = expected @ features
            gradient[columns] += mean - target @ features
            hessian[np.ix_(columns, columns)] += (features.T * expected) @ features - np.outer(mean, mean)
        step, before = np.linalg.solve(hessian, gradient), loss(weights)
        while (gain := before - loss(weights - step)) < 0:
            step /= 2
        weights = weights - step
        if gain < 1e-6:
            return weights
