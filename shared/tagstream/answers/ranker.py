"""The model: a question's phrases compete with each other and with "no answer", and those that agree pool votes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tagstream.answers.reading import Floats, Phrase, Reading

VOTERS = 30  # the likeliest phrases; the rest hold next to no probability


class Choice(NamedTuple):
    phrase: Phrase
    votes: float  # its probability, plus that of each other phrase times the share of words that they have in common


@dataclass(frozen=True)
class Ranker:
    weights: Mapping[str, float]
    threshold: float = 0  # the votes below which silence costs less than an answer
    calibration: tuple[float, float] = (1, 0)  # slope and intercept, from the votes' log-odds to the confidence's

    def best(self, reading: Reading) -> Choice | None:
        """None if no phrase is plausible."""
        weights = np.array([self.weights.get(name, 0) for name in reading.feature_names])
        probabilities = shares(reading.features @ weights)
        voters = [(reading.phrases[at], probabilities[at]) for at in np.argsort(-probabilities, kind="stable")[:VOTERS]]
        choices = (
            Choice(phrase, math.fsum(share * _overlap(phrase, other) for other, share in voters))
            for phrase, _ in voters
        )
        best = max(choices, key=lambda choice: choice.votes, default=None)
        return best if best and best.votes >= self.threshold else None

    def confidence(self, choice: Choice) -> float:
        """The chance that the choice is right."""
        slope, intercept = self.calibration
        return float(shares(np.array([slope * log_odds(choice.votes) + intercept]))[0])


def shares(scores: Floats) -> Floats:
    """A softmax with one more alternative, "no answer", whose score is 0. For one score it is the logistic function.

    >>> shares(np.log([1.0, 2.0])).round(2).tolist()
    [0.25, 0.5]
    """
    result: Floats = np.exp(scores - np.logaddexp.reduce(scores, initial=0))
    return result


def log_odds(probability: float) -> float:
    return math.log((probability + 1e-6) / (1 - probability + 1e-6))


def _overlap(first: Phrase, second: Phrase) -> float:
    return len(first.stems & second.stems) / len(first.stems | second.stems)
