"""The list of a candidate's features, and their encoding as one byte each."""

import numpy as np

from tagstream.model.evidence import SOURCES
from tagstream.model.evidence.base import WIDTH
from tagstream.model.tables.arrays import NONE, Bytes, Floats, Ints, at, kernel

FEATURES = {name: unit for source in SOURCES for name, unit in source.features.items()}
_TILE = 192  # candidates that are encoded at once, so that their bytes stay in the processor's cache


@kernel
def encode(values: Floats, scales: Floats, candidates: Ints) -> Bytes:
    """Convert `values[feature, text, candidate]` to bytes `[text, candidate, feature]` of 16 log2(1 + value * scale).

    The logarithm is approximate: it is the float's exponent and first four bits, which is within 1.5 of the true value.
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
