"""Rescoring a post's candidates with a second network, given the tags that its author has already chosen."""

from collections.abc import Iterable, Sequence

import numpy as np

from tagstream.decision.classifier import shipped_weights
from tagstream.decision.network import Network, forward, sigmoid
from tagstream.model.evidence.base import WIDTH
from tagstream.model.evidence.cooccurrence import CoOccurrence
from tagstream.model.features import feature_list_id
from tagstream.model.model import Model
from tagstream.model.tables.arrays import (
    NONE,
    Bytes,
    Doubles,
    Floats,
    Hashes,
    Ints,
    Lists,
    holds,
    inlined,
    kernel,
    span,
)
from tagstream.model.tables.counts import TAG, Counts, count_of, top_cells

EXTRA = 8  # candidates added to the shortlist because they often co-occur with the chosen tags

FEATURES = {  # with their units
    "odds": 1e-3,  # from the text alone
    "chosen": 1.0,  # the number of chosen tags
    "expected": 1e-2,  # the sum of their confidences from the text alone
    "uses": 1.0,
    "share": 1e-4,
    "together": 1.0,  # the most posts that the tag shares with a chosen one
    "most": 1e-3,  # the highest P(tag | chosen tag)
    "least": 1e-3,
    "ratio": 5e-2,  # P(chosen tags | tag) / P(chosen tags | not tag), by which Bayes would multiply the odds
    "reverse": 1e-3,  # the highest P(chosen tag | tag)
    "rarest": 1.0,  # the uses of the rarest chosen tag
    "site_tags": 0.5,  # the mean number of tags on a post
}
FEATURE_LIST, NETWORK = feature_list_id(FEATURES), Network(len(FEATURES), 32, 16)
_SCALES = 1 / np.array(list(FEATURES.values()))


def describe(model: Model, tags: Ints, confidences: Floats, chosen: Lists) -> tuple[Ints, Bytes]:
    """Each post's new candidates, padded with NONE, and their features. Co-occurring tags replace the chosen tags."""
    counts, uses = model.sources[CoOccurrence].table.counts, model.tags.uses
    candidates = _candidates(counts, uses, model.tags.hashes, tags, chosen)
    features = _features(counts, uses, model.examples, tags, confidences, chosen, candidates)
    return candidates, np.minimum(16 * np.log2(1 + features * _SCALES, dtype=np.float32), 255).astype(np.uint8)


def rescore_with_chosen(
    model: Model, tags: Ints, confidences: Floats, chosen: Sequence[Iterable[int]]
) -> tuple[Ints, Floats]:
    """New candidates and confidences. A post is unchanged if it has no candidates, or no chosen tag that is in use."""
    uses, layers = model.tags.uses, NETWORK.layers(shipped_weights("chosen", FEATURE_LIST))
    known = Lists.of([[tag for tag in dict.fromkeys(of_post) if uses[tag]] for of_post in chosen])
    candidates, features = describe(model, tags, confidences, known)
    rescored = sigmoid(forward(layers, features).logits) * (candidates != NONE)
    unchanged = (known.starts[1:] == known.starts[:-1]) | (tags[:, 0] == NONE)
    candidates[unchanged], rescored[unchanged] = NONE, 0
    candidates[unchanged, :WIDTH], rescored[unchanged, :WIDTH] = tags[unchanged], confidences[unchanged]
    return candidates, rescored


@inlined
def _place(tags: Ints, post: int, tag: int) -> int:
    """In the post's row, or else -1."""
    for place in range(tags.shape[1]):
        if tags[post, place] == tag:
            return place
    return -1


@kernel
def _candidates(counts: Counts, uses: Ints, hashes: Hashes, tags: Ints, chosen: Lists) -> Ints:
    heads, cells, _ = counts
    candidates = np.zeros((len(tags), WIDTH + EXTRA), np.int32)
    most_pooled = sum([len(top_cells(heads, cells, tag, 2 * EXTRA)) for tag in chosen.values])
    pool, strengths = np.empty(most_pooled, np.int32), np.empty(most_pooled, np.float64)
    for post in range(len(tags)):
        size = pooled = 0
        for tag in tags[post]:
            if tag != NONE and not holds(chosen, post, tag):
                candidates[post, size], size = tag, size + 1
        for i in span(chosen.starts, post):
            for cell in top_cells(heads, cells, chosen.values[i], 2 * EXTRA):
                tag = cells[cell, TAG]
                if _place(tags, post, tag) < 0 and not holds(chosen, post, tag):
                    pool[pooled], strengths[pooled] = tag, hashes[tag] * 1e-19  # the hash decides a tie
                    for j in span(chosen.starts, post):
                        given = chosen.values[j]
                        strengths[pooled] += count_of(counts, given, tag) / uses[given]
                    pooled += 1
        end = size + EXTRA
        for i in np.argsort(-strengths[:pooled]):
            if size < end and _place(candidates, post, pool[i]) < 0:
                candidates[post, size], size = pool[i], size + 1
    return candidates


@kernel
def _features(
    counts: Counts, uses: Ints, posts: int, tags: Ints, alone: Floats, chosen: Lists, candidates: Ints
) -> Doubles:
    features, site_tags = np.zeros((len(tags), WIDTH + EXTRA, len(_SCALES))), uses.sum() / posts
    for post in range(len(tags)):
        count, expected, rarest = 0.0, 0.0, float(posts)
        for i in span(chosen.starts, post):
            place = _place(tags, post, chosen.values[i])
            count, rarest = count + 1, min(rarest, uses[chosen.values[i]])
            expected += alone[post, place] if place >= 0 else 0
        for column, tag in enumerate(candidates[post]):
            if tag == NONE:
                break
            place, used = _place(tags, post, tag), float(uses[tag])
            chance, shared, most, least, log_ratio = alone[post, place] if place >= 0 else 0.0, 0.0, 0.0, 1.0, 0.0
            for i in span(chosen.starts, post):
                given = chosen.values[i]
                together, prior = count_of(counts, given, tag), uses[given] / posts
                shared = max(shared, together)
                most, least = max(most, together / (uses[given] + 2)), min(least, together / (uses[given] + 2))
                if_tag, if_not = (together + prior) / (used + 1), (uses[given] - together + prior) / (posts - used + 1)
                log_ratio += np.log(if_tag / if_not)
            odds, ratio, reverse = chance / (1.02 - chance), np.exp(min(log_ratio, 10)), shared / (used + 2)
            values = odds, count, expected, used, used / posts, shared, most, least, ratio, reverse, rarest, site_tags
            for feature, value in enumerate(values):
                features[post, column, feature] = value
    return features
