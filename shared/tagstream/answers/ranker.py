"""The ranker, which picks the answer among a question's candidate phrases, and its JSON file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from tagstream.answers.features import Floats, Phrase, QuestionFeatures
from tagstream.errors import InvalidSetting

SHIPPED_RANKER = Path(__file__).with_name("data") / "ranker.json"

_VOTERS = 30  # only the likeliest phrases vote; the rest have next to no probability


class Choice(NamedTuple):
    phrase: Phrase
    votes: float  # its probability, plus that of each other phrase times the fraction of words that they share


@dataclass(frozen=True)
class Ranker:
    """A linear model with a softmax over the phrases and "no answer". Phrases with words in common pool their votes."""

    weights: Mapping[str, float]
    threshold: float = 0  # with fewer votes, giving no answer has the lower expected cost
    calibration: tuple[float, float] = (1, 0)  # slope and intercept, from the votes' log-odds to the confidence's

    def best(self, question: QuestionFeatures) -> Choice | None:
        """Returns the phrase with most votes, or None if it does not reach the threshold."""
        weights = np.array([self.weights.get(name, 0) for name in question.feature_names])
        probabilities = choice_probabilities(question.features @ weights)
        likeliest = np.argsort(-probabilities, kind="stable")[:_VOTERS]
        voters = [(question.phrases[index], probabilities[index]) for index in likeliest]
        choices = (
            Choice(phrase, math.fsum(probability * _overlap(phrase, other) for other, probability in voters))
            for phrase, _ in voters
        )
        best = max(choices, key=lambda choice: choice.votes, default=None)
        return best if best and best.votes >= self.threshold else None

    def confidence(self, choice: Choice) -> float:
        """The probability that the choice is right."""
        slope, intercept = self.calibration
        return float(choice_probabilities(np.array([slope * log_odds(choice.votes) + intercept]))[0])


def choice_probabilities(scores: Floats) -> Floats:
    """A softmax with one more alternative, "no answer", whose score is 0. For one score it is the logistic function.

    >>> choice_probabilities(np.log([1.0, 2.0])).round(2).tolist()
    [0.25, 0.5]
    """
    result: Floats = np.exp(scores - np.logaddexp.reduce(scores, initial=0))
    return result


def log_odds(probability: float) -> float:
    return math.log((probability + 1e-6) / (1 - probability + 1e-6))


def _overlap(first: Phrase, second: Phrase) -> float:
    return len(first.stems & second.stems) / len(first.stems | second.stems)


_Weight = Annotated[float, Field(ge=-1e6, le=1e6)]


class _StoredRanker(BaseModel):
    format: Literal[1]  # changes when a feature's meaning does
    threshold: Annotated[float, Field(ge=0, le=1)]
    calibration: tuple[_Weight, _Weight]
    weights: dict[str, _Weight]


def load_ranker(path: Path = SHIPPED_RANKER) -> Ranker:
    """Raises `InvalidSetting` if the file cannot be read, or is not a ranker in this format."""
    try:
        stored = _StoredRanker.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InvalidSetting(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        raise InvalidSetting(
            f"{path} is not an answer model of this version: `tagstream train-answers` makes one"
        ) from error
    return Ranker(stored.weights, stored.threshold, stored.calibration)


def save_ranker(ranker: Ranker, path: Path) -> None:
    """Replaces the file atomically. Raises `InvalidSetting` if it cannot be written, and then the old file stays."""
    slope, intercept = ranker.calibration
    stored = _StoredRanker(
        format=1,
        threshold=round(ranker.threshold, 4),
        calibration=(round(slope, 4), round(intercept, 4)),
        weights={name: round(weight, 4) for name, weight in sorted(ranker.weights.items())},
    )
    temporary = path.with_name(f".{path.name}.partial")
    try:
        temporary.write_text(stored.model_dump_json(indent=1) + "\n", encoding="utf-8")
        temporary.replace(path)
    except OSError as error:
        raise InvalidSetting(f"cannot write {path}: {error.strerror}") from error
