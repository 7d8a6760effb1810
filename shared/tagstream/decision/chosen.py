"""Rescoring a post's candidates with a second network, given the tags that its author has already chosen."""

from collections.abc import Sequence

import numpy as np

from tagstream.decision.classifier import shipped_weights
from tagstream.decision.network import Network, forward, sigmoid
from tagstream.model.evidence.base import WIDTH
from tagstream.model.evidence.cooccurrence import CoOccurrence
from tagstream.model.evidence.terms import row_votes
from tagstream.model.features import feature_list_id
from tagstream.model.model import Model
from tagstream.model.tables.arrays import NONE, Bytes, Floats, Ints, Lists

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


def describe(model: Model, tags: Ints, confidences: Floats, chosen: Sequence[int]) -> tuple[Ints, Bytes]:
    """One post's new candidates, padded with NONE, and their features. Co-occurring tags replace the chosen tags."""
    table, uses, given = model.sources[CoOccurrence].counts, model.tags.uses, np.array(chosen, np.int32)
    before = dict(zip(tags.tolist(), confidences.tolist(), strict=True))
    others = set(row_votes(table.rows, Lists.of([chosen]), 2 * EXTRA, 1.0).tags.tolist())
    pool = np.array(sorted(others - {*before, *chosen}, key=model.tags.keys.__getitem__), np.int32)
    strength = (table.look_up(given, pool) / uses[given, None]).sum(axis=0)
    kept = [tag for tag in before if tag != NONE and tag not in chosen]
    kept += pool[np.argsort(-strength, kind="stable")[:EXTRA]].tolist()

    candidates, features = np.zeros(WIDTH + EXTRA, np.int32), np.zeros((WIDTH + EXTRA, len(FEATURES)))
    candidates[: len(kept)] = kept
    alone = np.array([before.get(tag, 0.0) for tag in candidates.tolist()])
    together = table.look_up(given, candidates)
    chances = together / (uses[given, None] + 2)
    prior = uses[given, None] / len(model)
    if_tag = (together + prior) / (uses[candidates] + 1)
    if_not = (uses[given, None] - together + prior) / (len(model) - uses[candidates] + 1)
    columns = (
        alone / (1.02 - alone),
        len(chosen),
        sum(before.get(tag, 0.0) for tag in chosen),
        uses[candidates],
        uses[candidates] / len(model),
        together.max(axis=0),
        chances.max(axis=0),
        chances.min(axis=0),
        np.exp(np.log(if_tag / if_not).sum(axis=0).clip(max=10)),
        together.max(axis=0) / (uses[candidates] + 2),
        uses[given].min(),
        uses.sum() / len(model),
    )
    for feature, column in enumerate(columns):
        features[:, feature] = column
    features[len(kept) :] = 0
    return candidates, np.minimum(16 * np.log2(1 + features * _SCALES), 255).astype(np.uint8)


def rescore_with_chosen(
    model: Model, tags: Ints, confidences: Floats, chosen: Sequence[Sequence[str]]
) -> tuple[Ints, Floats]:
    """New candidates and confidences. A post is unchanged if it has no candidates, or no chosen tag that is in use."""
    room = (0, 0), (0, EXTRA)
    tags, confidences = np.pad(tags, room), np.pad(confidences, room)
    uses, layers = model.tags.uses, NETWORK.layers(shipped_weights("chosen", FEATURE_LIST))
    for post, names in enumerate(chosen):
        known = [tag for tag in dict.fromkeys(map(model.tags.find, names)) if uses[tag]]
        if known and tags[post, 0] != NONE:
            tags[post], features = describe(model, tags[post], confidences[post], known)
            confidences[post] = sigmoid(forward(layers, features[None]).logits[0]) * (tags[post] != NONE)
    return tags, confidences
