"""The features of a candidate, and the one byte in which each travels.

Stored decider weights and messages in flight rest on this table: a change to it needs a new format version.
"""

import numpy as np

from tagstream.model import evidence, names, popularity, spelled
from tagstream.model.shortlist import WIDTH
from tagstream.model.tables.arrays import NONE, Bytes, Floats, Ints, kernel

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
    out, flat = np.zeros((len(values), WIDTH, len(scales)), np.uint8), values.reshape(-1, len(scales) * WIDTH)
    scaled, factors = np.empty(flat.shape[1], np.float32), np.repeat(scales, WIDTH)
    bits, logarithms = scaled.view(np.int32), np.empty(len(scaled), np.uint8)
    for post in range(len(values)):
        # Turning the table over comes last, so that the other two loops can use vector instructions.
        for i in range(len(scaled)):
            scaled[i] = min(np.float32(1) + flat[post, i] * factors[i], np.float32(65535))
        for i in range(len(scaled)):
            logarithms[i] = (bits[i] >> 19) - 127 * 16
        for place in range(WIDTH):
            if candidates[post, place] != NONE:
                for feature in range(len(scales)):
                    out[post, place, feature] = logarithms[feature * WIDTH + place]
    return out
