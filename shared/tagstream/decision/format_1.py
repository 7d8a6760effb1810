"""What the decider takes over from format 1, whose feature list is the start of the present one."""

from functools import cache

import numpy as np

from tagstream.decision.classifier import NETWORK, MetaClassifier, parse_state, shipped_weights
from tagstream.decision.network import Network
from tagstream.model.features import FORMAT_1_FEATURE_LIST, KNOWN_LISTS

_NETWORK = Network(KNOWN_LISTS[FORMAT_1_FEATURE_LIST], 64, 32)


@cache
def format_1_classifier() -> MetaClassifier:
    """For candidates that were in flight during the upgrade. It gives the features that they lack no weight."""
    weights = np.zeros(NETWORK.size, np.float32)
    old = _NETWORK.layers(shipped_weights("decider-format-1", FORMAT_1_FEATURE_LIST))
    for new_layer, old_layer in zip(NETWORK.layers(weights), old, strict=True):
        new_layer[tuple(map(slice, old_layer.shape))] = old_layer
    return MetaClassifier(weights)


def upgraded_classifier(stored: bytes) -> MetaClassifier:
    """The shipped network, which knows the new features, with the site's biases and the totals behind its threshold."""
    classifier = MetaClassifier()
    kept = classifier.state[NETWORK.size :]
    kept[:] = parse_state(stored, _NETWORK.size + len(kept))[_NETWORK.size :]
    return classifier
