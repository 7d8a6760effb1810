"""The meta-classifier: one network for all tags, with a bias for each, trained as the stream runs."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np

from tagstream.decision.costs import ratio_from_counts, threshold_for
from tagstream.decision.network import Adam, Network, forward, gradient, sigmoid
from tagstream.errors import InvalidInput
from tagstream.model.features import FEATURES
from tagstream.model.tables.arrays import Bytes, Flags, Floats, Hashes, Ints

NETWORK = Network(len(FEATURES), 64, 32)
STEP_POSTS = 32
_AT_ONCE = 64  # posts whose arrays stay in the processor's cache from one layer to the next
_BIASES = 1 << 13  # tags share them by hash, so the state has one size and holds no names
_RATE, _BIAS_RATE = 1e-3, 0.03
_SMOOTHING = 0.02  # the state follows the jittery weights of training at this rate
_MEMORY = 10_000  # posts, of the tally
_PRIOR_TALLY = np.array([25, 50, 50, 45, 500], np.float32)  # what is assumed of a new site: about twenty posts' worth
_HITS, _SELECTED, _TRUE, _POSITIVES, _NEGATIVES = range(len(_PRIOR_TALLY))


class Cases(NamedTuple):
    """Posts' candidates, by post and candidate."""

    features: Bytes
    hashes: Hashes  # of the tags
    present: Flags  # False where a short list is filled up


class Lesson(NamedTuple):
    """Posts that were scored before they were learned, with what people chose."""

    features: Bytes
    hashes: Hashes
    present: Flags
    right: Flags
    true_tags: Ints  # by post, whether or not they are among the candidates


@cache
def shipped(name: str) -> Floats:
    with files("tagstream.decision").joinpath("weights", f"{name}.npy").open("rb") as file:
        weights: Floats = np.load(file)
    return weights


class MetaClassifier:
    """All that it has learned is the one vector `state`, so that several can pool their work by adding up changes."""

    def __init__(self, weights: Floats | None = None, rate: float = _RATE) -> None:
        start = shipped("decider") if weights is None else weights
        self.state = np.concatenate([start, np.zeros(_BIASES + len(_PRIOR_TALLY), np.float32)])
        self.weights, self._biases, self._tally = np.split(self.state, [NETWORK.size, NETWORK.size + _BIASES])
        self._layers = NETWORK.layers(self.weights)
        self._trial = start.copy()
        self._trial_layers = NETWORK.layers(self._trial)
        self._adam = Adam(NETWORK.size, rate)
        self._waiting: list[Lesson] = []

    @classmethod
    def from_bytes(cls, stored: bytes | None) -> Self:
        classifier = cls()
        if stored is not None:
            classifier.move_to(classifier.parse(stored))
        return classifier

    def parse(self, stored: bytes) -> Floats:
        if len(stored) != self.state.nbytes:
            raise InvalidInput("the stored weights of the decider are damaged, or are a later release's")
        return np.frombuffer(stored, "<f4")

    def move_to(self, state: Floats) -> None:
        self._trial += state[: NETWORK.size] - self.weights
        self.state[:] = state

    def confidences(self, cases: Cases) -> Floats:
        logits = self._biases[cases.hashes % _BIASES]
        for start in range(0, len(logits), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            logits[part] += forward(self._layers, cases.features[part]).logits
        return sigmoid(logits) * cases.present

    def threshold(self, miss_cost: str | float) -> float:
        """The confidence from which a candidate is selected."""
        tally = np.maximum(self._tally, 0) + _PRIOR_TALLY
        if miss_cost == "f1":  # for calibrated confidences, the best cut is half of the F1 that it gives
            return float(tally[_HITS] / (tally[_SELECTED] + tally[_TRUE]))
        if miss_cost == "counts":
            return threshold_for(ratio_from_counts(float(tally[_POSITIVES]), float(tally[_NEGATIVES])))
        return threshold_for(float(miss_cost))

    def learn(self, lesson: Lesson) -> None:
        """Take a step for each STEP_POSTS posts, however they are batched. The rest wait for more."""
        self._waiting.append(lesson)
        posts = sum(len(waiting.features) for waiting in self._waiting)
        if posts >= STEP_POSTS:
            columns = [np.concatenate(column) for column in zip(*self._waiting, strict=True)]
            *whole, rest = (
                Lesson(*(column[start : start + STEP_POSTS] for column in columns))
                for start in range(0, posts + 1, STEP_POSTS)
            )
            self._waiting = [rest]
            for part in whole:
                self._step(part)

    def _step(self, lesson: Lesson) -> None:
        slots, done = lesson.hashes % _BIASES, forward(self._trial_layers, lesson.features)
        confidences = sigmoid(done.logits + self._biases[slots]) * lesson.present
        errors = confidences - lesson.right

        selected, positives = confidences >= self.threshold("f1"), lesson.right.sum()
        hits, negatives = (selected & lesson.right).sum(), lesson.present.sum() - positives
        self._tally *= 1 - STEP_POSTS / _MEMORY
        self._tally += (hits, selected.sum(), lesson.true_tags.sum(), positives, negatives)

        np.add.at(self._biases, slots.ravel(), -_BIAS_RATE * errors.ravel())
        self._trial += self._adam.step(gradient(self._trial_layers, done, errors))
        self.weights += _SMOOTHING * (self._trial - self.weights)
