"""The meta-classifier: one network for all tags, with a bias for each, trained as the stream runs."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np

from tagstream.decision.costs import ratio_from_counts, threshold_for
from tagstream.decision.network import SCALE, Adam, Network, forward, gradient, sigmoid
from tagstream.errors import DamagedState
from tagstream.model.features import FEATURE_LIST, FEATURES
from tagstream.model.tables.arrays import Bytes, Flags, Floats, Hashes, Ints, kernel
from tagstream.model.tables.row_sums import add_rows

_FIRST, _SECOND = 64, 32
NETWORK = Network(len(FEATURES), _FIRST, _SECOND)
_BOUNDS, _INPUTS = tuple(NETWORK.bounds), len(FEATURES)
STEP_POSTS = 32
_BIASES = 1 << 13  # tags share them by hash, so the state has one size and holds no names
_RATE, _BIAS_RATE = 1e-3, 0.015
_SMOOTHING = 0.02  # the weights in use are a moving average of the trained weights, with this rate
_MEMORY = 10_000  # the totals that set the threshold decay over about this many posts
_PRIOR_TOTALS = 25, 50, 50, 45, 500  # assumed for a new site: about twenty posts
_HITS, _SELECTED, _TRUE, _POSITIVES, _NEGATIVES = range(len(_PRIOR_TOTALS))


class CandidateFeatures(NamedTuple):
    """The candidates of several posts. Each array is indexed by post and candidate."""

    features: Bytes
    hashes: Hashes  # of the tags
    present: Flags  # False for the padding of a shorter list


class TrainingBatch(NamedTuple):
    """A `CandidateFeatures` of posts that were scored before they were learned, with their true tags."""

    features: Bytes
    hashes: Hashes
    present: Flags
    labels: Flags  # True for a candidate that people chose
    true_tags: Ints  # by post: how many tags it has, including those that are not candidates


@cache
def shipped_weights(name: str, feature_list: str) -> Floats:
    """The starting weights of a network. Raises DamagedState if they were trained for another feature list."""
    with files("tagstream.decision").joinpath("weights", f"{name}.npz").open("rb") as file, np.load(file) as stored:
        if (found := str(stored["feature_list"])) != feature_list:
            raise DamagedState(f"{name}.npz is for feature list {found!r}, not {feature_list!r}: run `make weights`")
        return np.asarray(stored["weights"])


def parse_state(stored: bytes, size: int) -> Floats:
    """The `size` numbers in these bytes. Raises DamagedState for a wrong size, or a value that is not finite."""
    if len(stored) != 4 * size:
        raise DamagedState(f"the decider's stored weights have {len(stored)} bytes, not {4 * size}")
    if not np.isfinite(state := np.frombuffer(stored, "<f4")).all():
        raise DamagedState("the decider's stored weights hold values that are not finite")
    return state


class MetaClassifier:
    """Turns features into confidences. All it learns is the vector `state`, so instances can add up their changes."""

    def __init__(self, weights: Floats | None = None, rate: float = _RATE) -> None:
        start = shipped_weights("decider", FEATURE_LIST) if weights is None else weights
        self.state = np.concatenate([start, np.zeros(_BIASES + len(_PRIOR_TOTALS), np.float32)])
        self.weights, self._biases, self._totals = np.split(self.state, [NETWORK.size, NETWORK.size + _BIASES])
        self._unsmoothed = start.copy()
        self._unsmoothed_layers = NETWORK.layers(self._unsmoothed)
        self._adam = Adam(NETWORK.size, rate)
        self._waiting: list[TrainingBatch] = []
        self._thresholds: dict[str | float, float] = {}  # by miss cost, until the state changes

    @classmethod
    def from_bytes(cls, stored: bytes | None) -> Self:
        classifier = cls()
        if stored is not None:
            classifier.set_state(parse_state(stored, len(classifier.state)))
        return classifier

    @staticmethod
    def serialize(state: Floats) -> bytes:
        return state.astype("<f4").tobytes()

    def set_state(self, state: Floats) -> None:
        self._unsmoothed += state[: NETWORK.size] - self.weights
        self.state[:], self._thresholds = state, {}

    def confidences(self, candidates: CandidateFeatures) -> Floats:
        return _confidences(self.state, candidates.features, candidates.hashes, candidates.present)

    def threshold(self, miss_cost: str | float) -> float:
        """The lowest confidence at which a candidate is selected."""
        if miss_cost not in (known := self._thresholds):
            known[miss_cost] = self._threshold(miss_cost)
        return known[miss_cost]

    def _threshold(self, miss_cost: str | float) -> float:
        totals = [max(total, 0) + prior for total, prior in zip(self._totals.tolist(), _PRIOR_TOTALS, strict=True)]
        if miss_cost == "f1":  # for calibrated confidences, the best threshold is half of the F1 that it gives
            return float(totals[_HITS] / (totals[_SELECTED] + totals[_TRUE]))
        if miss_cost == "counts":
            return threshold_for(ratio_from_counts(float(totals[_POSITIVES]), float(totals[_NEGATIVES])))
        return threshold_for(float(miss_cost))

    def learn(self, batch: TrainingBatch) -> None:
        """Take one gradient step for every STEP_POSTS posts. Posts left over are kept for the next call."""
        self._waiting.append(batch)
        posts = sum(len(waiting.features) for waiting in self._waiting)
        if posts >= STEP_POSTS:
            columns = [np.concatenate(column) for column in zip(*self._waiting, strict=True)]
            *whole, rest = (
                TrainingBatch(*(column[start : start + STEP_POSTS] for column in columns))
                for start in range(0, posts + 1, STEP_POSTS)
            )
            self._waiting = [rest]
            for part in whole:
                self._step(part)

    def _step(self, batch: TrainingBatch) -> None:
        slots, activations = batch.hashes % _BIASES, forward(self._unsmoothed_layers, batch.features)
        confidences = sigmoid(activations.logits + self._biases[slots]) * batch.present
        errors = confidences - batch.labels

        selected, positives = confidences >= self.threshold("f1"), batch.labels.sum()
        hits, negatives = (selected & batch.labels).sum(), batch.present.sum() - positives
        self._totals *= 1 - STEP_POSTS / _MEMORY
        self._totals += (hits, selected.sum(), batch.true_tags.sum(), positives, negatives)
        self._thresholds = {}

        np.add.at(self._biases, slots.ravel(), -_BIAS_RATE * errors.ravel())
        self._unsmoothed += self._adam.step(gradient(self._unsmoothed_layers, activations, errors))
        self.weights += _SMOOTHING * (self._unsmoothed - self.weights)


@kernel
def _confidences(state: Floats, features: Bytes, hashes: Hashes, present: Flags) -> Floats:
    """`forward` for one post at a time. A feature that all of a post's candidates share is multiplied only once."""
    centre, own, pooled, first_bias, second, second_bias, last, last_bias = [
        state[_BOUNDS[i] : _BOUNDS[i + 1]] for i in range(len(_BOUNDS) - 1)
    ]
    own, pooled, second = own.reshape(-1, _FIRST), pooled.reshape(-1, _FIRST), second.reshape(-1, _SECOND)
    out, biases, every = np.zeros(present.shape, np.float32), state[_BOUNDS[-1] :], np.arange(_INPUTS, dtype=np.int32)
    lowest, highest, varying = np.empty(_INPUTS, np.uint8), np.empty(_INPUTS, np.uint8), np.empty(_INPUTS, np.int32)
    inputs, shared = np.empty(_INPUTS, np.float32), np.empty(_FIRST, np.float32)
    hidden, top, all_hidden = np.empty(_FIRST, np.float32), np.empty(_SECOND, np.float32), every[:_FIRST]
    for post in range(len(features)):
        lowest[:], highest[:], size = 255, 0, 0
        for place in range(features.shape[1]):
            for i in range(_INPUTS):
                lowest[i], highest[i] = (
                    min(lowest[i], features[post, place, i]),
                    max(highest[i], features[post, place, i]),
                )
        for i in range(_FIRST):
            shared[i] = first_bias[i]
        for extreme, layer in (highest, pooled), (lowest, own):
            for i in range(_INPUTS):
                inputs[i] = (np.float32(extreme[i]) - centre[i]) * SCALE
            add_rows(shared, layer, every, inputs, _FIRST)
        for i in range(_INPUTS):
            varying[size], size = i, size + (lowest[i] < highest[i])
        rows = varying[:size]
        for place in range(features.shape[1]):
            if present[post, place]:
                for i in range(_INPUTS):
                    inputs[i] = (np.float32(features[post, place, i]) - np.float32(lowest[i])) * SCALE
                for i in range(_FIRST):
                    hidden[i] = shared[i]
                add_rows(hidden, own, rows, inputs, _FIRST)
                for i in range(_FIRST):
                    hidden[i] = max(hidden[i], np.float32(0))
                for i in range(_SECOND):
                    top[i] = second_bias[i]
                add_rows(top, second, all_hidden, hidden, _SECOND)
                logit = last_bias[0] + biases[hashes[post, place] % _BIASES]
                for i in range(_SECOND):
                    logit += last[i] * max(top[i], np.float32(0))
                out[post, place] = np.float32(1) / (np.float32(1) + np.exp(-logit))
    return out
