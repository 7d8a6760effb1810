"""The list of a candidate's features, its id, and the encoding of each feature as one byte."""

from hashlib import blake2b

import numpy as np

from tagstream.errors import DamagedState
from tagstream.model.evidence import SOURCES
from tagstream.model.evidence.base import WIDTH
from tagstream.model.tables.arrays import NONE, Bytes, Floats, Ints, kernel


def feature_list_id(features: dict[str, float]) -> str:
    """A short digest of the features' names, order and units. Rename a feature whose meaning changes."""
    return blake2b(repr([(name, float(unit)) for name, unit in features.items()]).encode(), digest_size=4).hexdigest()


FEATURES = {name: unit for source in SOURCES for name, unit in source.features.items()}
FEATURE_LIST = feature_list_id(FEATURES)
FORMAT_1_FEATURE_LIST = "31e43223"  # the list of weights and messages that carry no id
# The lists that this release reads, with their lengths. Each earlier one is the start of the present one.
KNOWN_LISTS = {FORMAT_1_FEATURE_LIST: 55, FEATURE_LIST: len(FEATURES)}


def check_feature_list(found: str | None, what: str) -> str:
    """Returns the id, which is format 1's if there is none. Raises DamagedState, naming `what`, for an unknown one."""
    if (found := found or FORMAT_1_FEATURE_LIST) not in KNOWN_LISTS:
        raise DamagedState(f"{what}: made for feature list {found[:40]!r}, but this release has {FEATURE_LIST!r}")
    return found


@kernel
def encode(values: Floats, scales: Floats, candidates: Ints, out: Bytes) -> None:
    """Write `values[feature, text, candidate]` to `out[text, candidate, feature]` as 16 log2(1 + value * scale).

    The logarithm is approximate: it is the float's exponent and first four bits, which is within 2.5 of the true value.
    The bytes of padding stay as they are.
    """
    logarithms = np.empty((len(scales), WIDTH), np.int32)
    for text in range(len(candidates)):
        for feature, scale in enumerate(scales):  # the transposition comes last, so this loop uses vector instructions
            for place in range(WIDTH):
                scaled = min(np.float32(1) + values[feature, text, place] * scale, np.float32(65535))
                logarithms[feature, place] = (np.float32(scaled).view(np.int32) >> 19) - 127 * 16
        for place in range(WIDTH):
            if candidates[text, place] != NONE:
                for feature in range(len(scales)):
                    out[text, place, feature] = logarithms[feature, place]
