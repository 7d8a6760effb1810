"""A small neural network that scores each candidate from its own features and their maxima over the post's list."""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from tagstream.model.tables.arrays import Bytes, Floats, at, kernel

SCALE = np.float32(1 / 32)  # brings a feature's byte to about unit spread


class Layers(NamedTuple):
    """Views into one flat vector of weights."""

    centre: Floats  # subtracted from the features; not learned
    own: Floats  # first layer, from the candidate's features
    pooled: Floats  # first layer, from each feature's highest value among the post's candidates
    first_bias: Floats
    second: Floats
    second_bias: Floats
    last: Floats
    last_bias: Floats


class Activations(NamedTuple):
    """The values of each layer, with one row for each candidate of each post."""

    own: Floats
    pooled: Floats  # one row for each post
    first: Floats
    second: Floats
    logits: Floats  # [post, candidate]


class Network:
    """The shape of a network with two hidden layers. It holds no weights: they are passed in as a vector."""

    def __init__(self, inputs: int, first: int, second: int) -> None:
        first_layer = (inputs, first), (inputs, first), (first,)
        shapes = [(inputs,), *first_layer, (first, second), (second,), (second,), (1,)]  # of `Layers`
        self.bounds = bounds = list(accumulate(map(math.prod, shapes), initial=0))
        self.size, self._parts = bounds[-1], list(zip(map(slice, bounds, bounds[1:]), shapes, strict=True))

    def layers(self, weights: Floats) -> Layers:
        return Layers(*(weights[part].reshape(shape) for part, shape in self._parts))


def forward(layers: Layers, features: Bytes) -> Activations:
    own, pooled = _inputs(features, layers.centre)
    first = _rectify(own @ layers.own, pooled @ layers.pooled + layers.first_bias)
    second = _rectify(first @ layers.second, layers.second_bias[None])
    logits = second @ layers.last + layers.last_bias
    return Activations(own, pooled, first, second, logits.reshape(features.shape[:2]))


@kernel
def _inputs(features: Bytes, centre: Floats) -> tuple[Floats, Floats]:
    posts, width, inputs = features.shape
    own, pooled = np.empty((posts * width, inputs), np.float32), np.full((posts, inputs), -np.inf, np.float32)
    for post in range(posts):
        for place in range(width):
            row = at(post * width + place)
            for i in range(inputs):
                own[row, i] = (np.float32(features[post, place, i]) - centre[i]) * SCALE
            for i in range(inputs):
                pooled[post, i] = max(pooled[post, i], own[row, i])
    return own, pooled


@kernel
def _rectify(values: Floats, biases: Floats) -> Floats:
    """Add the biases and apply ReLU, in place. Each row of `biases` serves an equal share of the rows."""
    run = len(values) // len(biases)
    for bias in range(len(biases)):
        for row in range(at(bias * run), at((bias + 1) * run)):
            for i in range(values.shape[1]):
                values[row, i] = max(values[row, i] + biases[bias, i], np.float32(0))
    return values


@kernel
def _second_gradient(errors: Floats, last: Floats, second: Floats) -> Floats:
    """The gradient at the second layer, before its rectifier."""
    at_second = np.empty_like(second)
    for row in range(len(second)):
        for i in range(second.shape[1]):
            at_second[row, i] = last[i] * errors[row] * np.float32(second[row, i] > 0)
    return at_second


@kernel
def _first_gradient(at_first: Floats, first: Floats, posts: int) -> Floats:
    """Apply the derivative of ReLU to the first layer's gradient, in place. Returns its sum for each post."""
    sums, width = np.zeros((posts, first.shape[1]), first.dtype), len(first) // posts
    for post in range(posts):
        for row in range(at(post * width), at((post + 1) * width)):
            for i in range(first.shape[1]):
                at_first[row, i] *= np.float32(first[row, i] > 0)
            for i in range(first.shape[1]):
                sums[post, i] += at_first[row, i]
    return sums


def gradient(layers: Layers, activations: Activations, errors: Floats) -> Floats:
    """The gradient of the log loss, as a flat vector. `errors` is confidence minus label, and zero for padding."""
    at_logits = errors.ravel()
    at_second = _second_gradient(at_logits, layers.last, activations.second)
    at_first = at_second @ layers.second.T
    at_posts = _first_gradient(at_first, activations.first, len(errors))
    parts = Layers(
        centre=np.zeros_like(layers.centre),
        own=activations.own.T @ at_first,
        pooled=activations.pooled.T @ at_posts,
        first_bias=at_posts.sum(axis=0),
        second=activations.first.T @ at_second,
        second_bias=np.ones_like(at_logits) @ at_second,
        last=at_logits @ activations.second,
        last_bias=at_logits.sum(keepdims=True),
    )
    return np.concatenate(parts, axis=None)


def sigmoid(logits: Floats) -> Floats:
    chances: Floats = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return chances


class Adam:
    """The Adam optimiser, which turns each gradient into a change of the weights."""

    def __init__(self, size: int, rate: float) -> None:
        self.rate = rate
        self._mean, self._square = np.zeros(size, np.float32), np.zeros(size, np.float32)
        self._steps = 0

    def step(self, gradient: Floats) -> Floats:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        # The floor keeps the moments of idle weights out of the denormal range, where arithmetic is very slow.
        self._square += 0.01 * (gradient * gradient + 1e-12 - self._square)
        self._mean[np.abs(self._mean) < 1e-20] = 0
        step: Floats = self._mean * -self.rate / np.sqrt(self._square / (1 - 0.99**self._steps))
        return step
