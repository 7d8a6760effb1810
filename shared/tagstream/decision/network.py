"""A small neural network that reads a post's candidates side by side."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tagstream.model.arrays import Bytes, Floats

_SCALE = np.float32(1 / 32)  # brings a feature's byte to about unit spread


class Layers(NamedTuple):
    """Views into one flat vector of weights."""

    centre: Floats  # subtracted from the features; not learned
    own: Floats  # first layer, from the candidate's features
    rivals: Floats  # first layer, from each feature's highest value among the post's candidates
    first_bias: Floats
    second: Floats
    second_bias: Floats
    last: Floats
    last_bias: Floats


class Pass(NamedTuple):
    """What each layer held, with one row for each candidate of each post."""

    own: Floats
    rivals: Floats  # one row a post
    first: Floats
    second: Floats
    logits: Floats  # [post, candidate]


class Network:
    """The shape of a network with two hidden layers. Its weights are passed in, so that it can serve several sets."""

    def __init__(self, inputs: int, first: int, second: int) -> None:
        self._shapes = [
            (inputs,),
            (inputs, first),
            (inputs, first),
            (first,),
            (first, second),
            (second,),
            (second,),
            (1,),
        ]
        self.size = sum(map(math.prod, self._shapes))

    def layers(self, weights: Floats) -> Layers:
        return Layers(*self._views(weights))

    def untrained(self, centre: Floats, random: np.random.Generator) -> Floats:
        weights = np.zeros(self.size, np.float32)
        layers = self.layers(weights)
        layers.centre[:], layers.last_bias[:] = centre, -3
        for layer in layers.own, layers.second, layers.last:
            layer[:] = random.normal(0, len(layer) ** -0.5, layer.shape)
        return weights

    def _views(self, weights: Floats) -> Iterator[Floats]:
        start = 0
        for shape in self._shapes:
            yield weights[start : (start := start + math.prod(shape))].reshape(shape)


def forward(layers: Layers, features: Bytes) -> Pass:
    posts, width, inputs = features.shape
    own, rivals = features.reshape(-1, inputs).astype(np.float32), features.max(axis=1).astype(np.float32)
    for values in own, rivals:
        values -= layers.centre
        values *= _SCALE
    first = own @ layers.own
    by_post = first.reshape(posts, width, -1)
    by_post += (rivals @ layers.rivals + layers.first_bias)[:, None]
    second = _rectified(first) @ layers.second
    second += layers.second_bias
    logits = _rectified(second) @ layers.last + layers.last_bias
    return Pass(own, rivals, first, second, logits.reshape(posts, width))


def _rectified(values: Floats) -> Floats:
    np.maximum(values, np.zeros_like(values[0]), out=values)  # against a scalar, NumPy takes twice as long
    return values


def gradient(layers: Layers, done: Pass, errors: Floats) -> Floats:
    """Of the log loss, as a flat vector. `errors` is confidence less truth, and zero where there is no candidate."""
    at_logits = errors.ravel()
    at_second = (done.second > 0) * layers.last * at_logits[:, None]
    at_first = at_second @ layers.second.T
    at_first *= done.first > 0
    at_posts = at_first.reshape(*errors.shape, -1).sum(axis=1)
    parts = Layers(
        centre=np.zeros_like(layers.centre),
        own=done.own.T @ at_first,
        rivals=done.rivals.T @ at_posts,
        first_bias=at_posts.sum(axis=0),
        second=done.first.T @ at_second,
        second_bias=np.ones_like(at_logits) @ at_second,
        last=at_logits @ done.second,
        last_bias=at_logits.sum(keepdims=True),
    )
    return np.concatenate(parts, axis=None)


def sigmoid(logits: Floats) -> Floats:
    chances: Floats = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return chances


class Adam:
    """Turns gradients into steps."""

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
