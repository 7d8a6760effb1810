"""Make the decider's starting weights: `python scripts/train_weights.py DATA`.

Reads the oldest 80% of four sites. Every post is scored before it is learned, as it is in the product, and each site
is also started afresh several times, since starting weights matter most to a site that has few posts.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tagstream.decision import chosen, classifier
from tagstream.decision.classifier import CandidateFeatures, MetaClassifier
from tagstream.decision.network import Adam, Network, forward, gradient, sigmoid
from tagstream.ledger import entry_for
from tagstream.messages_pb2 import Entry, Event, TextSettings, Tokens
from tagstream.model.features import FEATURE_LIST
from tagstream.model.model import Model
from tagstream.model.tables.arrays import NONE, Bytes, Flags, Floats, Ints
from tagstream.readers import PostFile, ReadOptions
from tagstream.text.analyzer import Analyses, Analyzer
from tagstream.text.settings import with_defaults

SITES = (
    ("stackoverflow", TextSettings(language="en")),
    ("se-physics", TextSettings(language="en")),
    ("se-cooking", TextSettings(language="en", word_classes="all")),  # so that function words are met too
    ("tibkat-de", TextSettings(language="de")),
)
SHARE = 0.8
FRESH_STARTS, FRESH_POSTS, FRESH_TAGS = 16, 1500, (None, 5, None, 25)
LATE_POSTS = 60_000  # of a site's whole history, only the newest are scored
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


def training_part(path: Path, settings: TextSettings) -> list[Tokens]:
    with PostFile(str(path), "site", ReadOptions()) as rows:
        events = [row for row in rows if isinstance(row, Event)]
    events = events[: int(len(events) * SHARE)]
    analyses = Analyzer(with_defaults(settings))([event.text for event in events])
    return [
        Tokens(event=e, settings=settings, words=words, terms=terms)
        for e, words, terms in zip(events, *analyses, strict=True)
    ]


def entry_of(post: Tokens) -> Entry:
    return entry_for(post.event, post.terms)


def stream(posts: list[Tokens], scored: int) -> Iterator[Scored]:
    """Score the last `scored` posts, each batch before it is learned."""
    model, remaining = Model(posts[0].settings.language), iter(posts)
    model.apply(map(entry_of, islice(remaining, max(len(posts) - scored, 1))))
    while batch := list(islice(remaining, min(len(model) // 50 + 1, 250))):
        tags, features, _ = model.score(Analyses([post.words for post in batch], [post.terms for post in batch]))
        yield Scored(model, tags, features, [list(map(model.tags.find, post.event.tags.names)) for post in batch])
        model.apply(map(entry_of, batch))


def streams(sites: list[list[Tokens]], late: int, starts: int) -> Iterator[Scored]:
    for posts in sites:
        yield from stream(posts, late)
        for start, kept in zip(np.linspace(0, len(posts) - FRESH_POSTS, starts, dtype=int), cycle(FRESH_TAGS)):
            yield from stream(with_common_tags(posts[start : start + FRESH_POSTS], kept), FRESH_POSTS)


def with_common_tags(posts: list[Tokens], kept: int | None) -> list[Tokens]:
    """The posts that have one of the `kept` commonest tags, with only those: a site that has a short, fixed list."""
    common = dict(Counter(tag for post in posts for tag in post.event.tags.names).most_common(kept))
    copies = [deepcopy(post) for post in posts if any(tag in common for tag in post.event.tags.names)]
    for copy in copies:
        copy.event.tags.names[:] = [tag for tag in copy.event.tags.names if tag in common]
    return copies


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
                candidates, described = chosen.describe(model, tags[post], confidences[post], known)
                yield examples(candidates[None], described[None], [of_post])


def initial_weights(network: Network, centre: Floats, random: np.random.Generator) -> Floats:
    weights = np.zeros(network.size, np.float32)
    layers = network.layers(weights)
    layers.centre[:], layers.last_bias[:] = centre, -3
    for layer in layers.own, layers.second, layers.last:
        layer[:] = random.normal(0, len(layer) ** -0.5, layer.shape)
    return weights


def train(network: Network, parts: Iterator[Examples], epochs: int, random: np.random.Generator) -> Floats:
    features, present, labels = (np.concatenate(column) for column in zip(*parts, strict=True))
    weights = initial_weights(network, features[::10][present[::10]].mean(axis=0), random)
    layers, adam = network.layers(weights), Adam(network.size, 0)
    order = np.concatenate([random.permutation(len(features)) for _ in range(epochs)])
    batches = np.array_split(order, len(order) // 64)
    for step, posts in enumerate(batches):
        adam.rate = 4e-3 * min(1 - step / len(batches), step / 100)
        activations = forward(layers, features[posts])
        weights += adam.step(
            gradient(layers, activations, sigmoid(activations.logits) * present[posts] - labels[posts])
        )
    return weights


def main(data: Path) -> None:
    random = np.random.default_rng(0)
    sites = [training_part(data / f"{name}.jsonl.gz", settings) for name, settings in SITES]
    from_text = (examples(*batch[1:]) for batch in streams(sites, LATE_POSTS, FRESH_STARTS))
    weights = train(classifier.NETWORK, from_text, 8, random)
    np.savez(WEIGHTS / "decider.npz", weights=weights, feature_list=FEATURE_LIST)
    from_tags = with_tags_chosen(streams(sites, LATE_POSTS // 4, FRESH_STARTS), weights, random)
    weights = train(chosen.NETWORK, from_tags, 8, random)
    np.savez(WEIGHTS / "chosen.npz", weights=weights, feature_list=chosen.FEATURE_LIST)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
