"""The list of a candidate's features, its id, and the encoding of each feature as one byte."""

from hashlib import blake2b

import numpy as np

from tagstream.errors import DamagedState
from tagstream.model.evidence import SOURCES
from tagstream.model.evidence.base import WIDTH
from tagstream.model.tables.arrays import NONE, Bytes, Floats, Ints, at, kernel


def feature_list_id(features: dict[str, float]) -> str:
    """A short digest of the features' names, order and units. Rename a feature whose meaning changes."""
    return blake2b(repr([(name, float(unit)) for name, unit in features.items()]).encode(), digest_size=4).hexdigest()


FEATURES = {name: unit for source in SOURCES for name, unit in source.features.items()}
FEATURE_LIST = feature_list_id(FEATURES)
FORMAT_1_FEATURE_LIST = "31e43223"  # the list of weights and messages that carry no id
# The lists that this release reads, with their lengths. Each earlier one is the start of the present one.
KNOWN_LISTS = {FORMAT_1_FEATURE_LIST: 55, FEATURE_LIST: len(FEATURES)}
_TILE = 192  # candidates that are encoded at once, so that their bytes stay in the processor's cache


def check_feature_list(found: str | None, what: str) -> str:
    """Returns the id, which is format 1's if there is none. Raises DamagedState, naming `what`, for an unknown one."""
    if (found := found or FORMAT_1_FEATURE_LIST) not in KNOWN_LISTS:
        raise DamagedState(f"{what}: made for feature list {found[:40]!r}, but this release has {FEATURE_LIST!r}")
    return found


@kernel
def encode(values: Floats, scales: Floats, candidates: Ints) -> Bytes:
    """Convert `values[feature, text, candidate]` to bytes `[text, candidate, feature]` of 16 log2(1 + value * scale).

    The logarithm is approximate: it is the float's exponent and first four bits, which is within 2.5 of the true value.
    """
    out = np.zeros((candidates.size, len(scales)), np.uint8)
    columns, tags = values.reshape(len(scales), candidates.size), candidates.ravel()
    logarithms = np.empty(len(scales) * _TILE, np.uint8)
    for first in range(0, len(tags), _TILE):
        size = min(_TILE, len(tags) - first)
        for feature, scale in enumerate(scales):  # the transposition comes last, so this loop uses vector instructions
            for i in range(size):
                scaled = min(np.float32(1) + columns[feature, at(first + i)] * scale, np.float32(65535))
                logarithms[at(feature * _TILE + i)] = (np.float32(scaled).view(np.int32) >> 19) - 127 * 16
        for i in range(size):
            if tags[first + i] != NONE:
                for feature in range(len(scales)):
                    out[at(first + i), feature] = logarithms[at(feature * _TILE + i)]
    return out.reshape(len(candidates), WIDTH, len(scales))
