"""The features of a candidate, and the one byte in which each travels.

Stored decider weights and messages in flight rest on this table: a change to it needs a new format version.
"""

import numpy as np

from tagstream.model import evidence, names, popularity, spelled
from tagstream.model.arrays import NONE, Bytes, Floats, Ints, kernel
from tagstream.model.shortlist import WIDTH

_GROUPS = {
    "words": evidence.FEATURES,
    "hints": evidence.FEATURES,
    "pairs": evidence.FEATURES,
    "leaders": evidence.FEATURES,
    "spelled": spelled.FEATURES,
    "name": names.FEATURES,
    "tag": popularity.FEATURES,
}
FEATURES = {f"{group}.{name}": unit for group, units in _GROUPS.items() for name, unit in units.items()}
FIRST = {group: list(FEATURES).index(f"{group}.{next(iter(units))}") for group, units in _GROUPS.items()}
SCALES = np.array([1 / unit for unit in FEATURES.values()], np.float32)


@kernel
def to_bytes(values: Floats, scales: Floats, candidates: Ints) -> Bytes:
    """From `values[post, feature, candidate]` to `[post, candidate, feature]`, as about 16 log2(1 + value * scale).

    A float's exponent and its four leading bits are that logarithm, within a step and a half.
    """
    out = np.zeros((len(values), WIDTH, len(scales)), np.uint8)
    scaled = np.empty((len(scales), WIDTH), np.float32)
    bits = scaled.view(np.int32)
    for post in range(len(values)):
        for feature in range(len(scales)):
            for place in range(WIDTH):
                scaled[feature, place] = min(
                    np.float32(1) + values[post, feature, place] * scales[feature], np.float32(65535)
                )
        for place in range(WIDTH):
            if candidates[post, place] != NONE:
                for feature in range(len(scales)):
                    out[post, place, feature] = (bits[feature, place] >> 19) - 127 * 16
    return out
