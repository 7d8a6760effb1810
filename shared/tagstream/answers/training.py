"""Trains a ranker on labelled questions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tagstream.answers.features import Floats, QuestionFeatures
from tagstream.answers.ranker import Ranker, choice_probabilities, log_odds
from tagstream.decision.costs import ratio_from_counts, threshold_for
from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Question

MAX_EXTRA_WORDS = 3
PENALTY = 1.0  # on the squared distance of the weights from where they started
CALIBRATION_FOLDS = 5
UNTRAINED = Ranker({})

Item = TypeVar("Item")


def accepted_answers(question: Question) -> set[str]:
    return {answer for passage in question.passages for answer in passage.answers}


def matches_answer(phrase: str, accepted: Iterable[str]) -> bool:
    """Whether the phrase holds an accepted answer and at most three more words, articles aside.

    >>> matches_answer("the author Hugo Young", ["Young"]), matches_answer("Hugo", ["Hugo Young"])
    (True, False)
    """
    given = _words(phrase)
    return any(
        given[start : start + len(answer)] == answer
        for answer in map(_words, accepted)
        if answer and len(given) - len(answer) <= MAX_EXTRA_WORDS
        for start in range(len(given))
    )


def phrase_labels(example: QuestionFeatures) -> NDArray[np.bool_]:
    """For each phrase, whether it is an answer that was accepted in its own passage."""
    passages = example.question.passages
    return np.array([matches_answer(each.text, passages[each.passage].answers) for each in example.phrases], dtype=bool)


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.lower()) if word not in {"a", "an", "the"}]


class _ChoiceSet(NamedTuple):
    """The alternatives of one choice. At most one of them is right."""

    columns: list[int]  # the weight that each column of `features` belongs to
    features: Floats
    target: Floats  # sums to 1, or to 0 if none is right


def train(questions: Sequence[QuestionFeatures], start: Ranker = UNTRAINED) -> Ranker:
    """Fits a ranker whose weights are regularised towards `start`, so a few questions cannot ruin a good one.

    A question without labels counts as having no answer. Raises `InvalidInput` if no phrase matches any label.
    """
    labelled = [(question, right) for question in questions if len(right := phrase_labels(question))]
    positives = sum(int(right.sum()) for _, right in labelled)
    if not positives:
        raise InvalidInput("nothing to learn: no passage's answers match a noun phrase, name or number in its text")
    negatives = sum(len(right) for _, right in labelled) - positives
    names = sorted({name for question in questions for name in question.feature_names}.union(start.weights))
    column = {name: index for index, name in enumerate(names)}
    examples = []
    for question, right in labelled:
        columns = [column[name] for name in question.feature_names]
        examples.append((question, _ChoiceSet(columns, question.features, right / max(sum(right), 1))))
    prior = np.array([start.weights.get(name, 0.0) for name in names])

    def fitted(examples: Sequence[tuple[QuestionFeatures, _ChoiceSet]]) -> Ranker:
        return Ranker(dict(zip(names, _fit([each for _, each in examples], prior).tolist(), strict=True)))

    # A ranker is overconfident on its training questions, so the calibration is fitted to held-out ones.
    outcomes = []
    for learned, held_out in folds(examples, CALIBRATION_FOLDS):
        ranker = fitted(learned)
        for question, _ in held_out:
            if choice := ranker.best(question):
                hit = matches_answer(choice.phrase.text, accepted_answers(question.question))
                features = np.array([[log_odds(choice.votes), 1]])
                outcomes.append(_ChoiceSet([0, 1], features, np.array([float(hit)])))
    slope, intercept = _fit(outcomes, np.array(start.calibration, dtype=np.float64)).tolist()
    threshold = threshold_for(ratio_from_counts(positives, negatives))
    if start.threshold:  # a handful of questions says little about the class ratio
        threshold = min(threshold, start.threshold)
    return replace(fitted(examples), threshold=threshold, calibration=(slope, intercept))


def folds(items: Sequence[Item], count: int) -> Iterator[tuple[list[Item], list[Item]]]:
    """Pairs of items to learn and items to hold out. Each item is held out once."""
    for fold in range(min(count, len(items))):
        yield [item for index, item in enumerate(items) if index % count != fold], list(items[fold::count])


def _fit(choice_sets: Sequence[_ChoiceSet], prior: Floats) -> Floats:
    """Conditional logistic regression by Newton's method. The loss is convex, so the result is the same every time."""

    def loss(weights: Floats) -> float:
        scores = ((features @ weights[columns], target) for columns, features, target in choice_sets)
        misfit = sum(np.logaddexp.reduce(each, initial=0) - each @ target for each, target in scores)
        return float(misfit + PENALTY / 2 * np.square(weights - prior).sum())

    weights = prior
    while True:
        gradient, hessian = PENALTY * (weights - prior), PENALTY * np.eye(len(prior))
        for columns, features, target in choice_sets:
            expected = choice_probabilities(features @ weights[columns])
            mean = expected @ features
            gradient[columns] += mean - target @ features
            hessian[np.ix_(columns, columns)] += (features.T * expected) @ features - np.outer(mean, mean)
        step, before = np.linalg.solve(hessian, gradient), loss(weights)
        while (gain := before - loss(weights - step)) < 0:
            step /= 2
        weights = weights - step
        if gain < 1e-6:
            return weights
