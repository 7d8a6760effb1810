"""Make the decider's starting weights: `python -m scripts.train_weights DATA`.

Every post of `training_streams` is scored before it is learned, as it is in the product.
"""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scripts.training_streams import SITES, Stream, foreign_titles, read_site, site_streams
from tagstream.decision import chosen, classifier
from tagstream.decision.classifier import CandidateFeatures, MetaClassifier
from tagstream.decision.network import Adam, Network, forward, gradient, sigmoid
from tagstream.model.features import FEATURE_LIST
from tagstream.model.model import Model
from tagstream.model.tables.arrays import NONE, Bytes, Flags, Floats, Ints, Lists
from tagstream.text.posts import AnalyzedPosts

EPOCHS = 10
WEIGHTS = Path(classifier.__file__).with_name("weights")


class Examples(NamedTuple):
    features: Bytes
    present: Flags
    labels: Flags


class Scored(NamedTuple):
    model: Model
    tags: Ints
    features: Bytes
    true: list[list[int]]


def scored(streams: Iterable[Stream]) -> Iterator[Scored]:
    for language, steps, count in streams:
        model, remaining = Model(language), iter(steps)
        model.learn(step.entry for step in islice(remaining, max(len(steps) - count, 1)))
        while batch := list(islice(remaining, min(len(model) // 50 + 1, 250))):
            tags, _, features, _ = model.score(AnalyzedPosts(*zip(*[step.question for step in batch], strict=True)))
            yield Scored(model, tags, features, [list(map(model.tags.find, step.tags)) for step in batch])
            model.learn(step.entry for step in batch)


def examples(tags: Ints, features: Bytes, true: list[list[int]]) -> Examples:
    labels = np.array([np.isin(candidates, of_post) for candidates, of_post in zip(tags, true, strict=True)])
    return Examples(features, tags != NONE, labels & (tags != NONE))


def with_tags_chosen(batches: Iterator[Scored], weights: Floats, random: np.random.Generator) -> Iterator[Examples]:
    """Each post's author has chosen some of its tags, and now and then all of them."""
    decider = MetaClassifier(weights)
    for model, tags, features, true in batches:
        confidences = decider.confidences(CandidateFeatures(features, model.tags.hashes[tags], tags != NONE))
        for post, of_post in enumerate(true):
            taken = random.permutation(of_post)[: random.integers(len(of_post) or 1) + 1].tolist()
            if tags[post, 0] != NONE and (known := [tag for tag in taken if tag != NONE]):
                yield examples(*chosen.describe(model, tags[[post]], confidences[[post]], Lists.of([known])), [of_post])


def initial_weights(network: Network, seen: Bytes, random: np.random.Generator) -> Floats:
    """A feature that is mostly zero is not centred, so a site that lacks it does not move its weights."""
    weights = np.zeros(network.size, np.float32)
    layers = network.layers(weights)
    layers.centre[:], layers.last_bias[:] = seen.mean(axis=0) * (np.median(seen, axis=0) > 0), -3
    for layer in layers.own, layers.second, layers.last:
        layer[:] = random.normal(0, len(layer) ** -0.5, layer.shape)
    return weights


def train(network: Network, parts: Iterable[Examples], random: np.random.Generator) -> Floats:
    features, present, labels = (np.concatenate(column) for column in zip(*parts, strict=True))
    weights = initial_weights(network, features[::10][present[::10]], random)
    layers, adam = network.layers(weights), Adam(network.size, 0)
    order = np.concatenate([random.permutation(len(features)) for _ in range(EPOCHS)])
    batches = np.array_split(order, len(order) // 64)
    for step, posts in enumerate(batches):
        adam.rate = 4e-3 * min(1 - step / len(batches), step / 100)
        activations = forward(layers, features[posts])
        weights += adam.step(
            gradient(layers, activations, sigmoid(activations.logits) * present[posts] - labels[posts])
        )
    return weights


def main(data: Path) -> None:
    random, posts = np.random.default_rng(0), {site.name: read_site(data, site) for site in SITES}
    streams = [
        stream for site in SITES for stream in site_streams(site, posts[site.name], foreign_titles(site, posts), random)
    ]
    weights = train(classifier.NETWORK, (examples(*batch[1:]) for batch in scored(streams)), random)
    np.savez(WEIGHTS / "decider.npz", weights=weights, feature_list=FEATURE_LIST)
    shorter = (stream._replace(scored=min(stream.scored, 10_000)) for stream in streams)
    weights = train(chosen.NETWORK, with_tags_chosen(scored(shorter), weights, random), random)
    np.savez(WEIGHTS / "chosen.npz", weights=weights, feature_list=chosen.FEATURE_LIST)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
