"""Latencies as counts in bins, which unlike percentiles can be added up over processes and over time."""

import math
from collections.abc import Mapping

_PREFIX = "latency/"
_BINS_TO_DOUBLE = 4
_SHORTEST_MS = 0.25


def bin_of(milliseconds: float) -> str:
    return f"{_PREFIX}{round(math.log2(max(milliseconds, _SHORTEST_MS)) * _BINS_TO_DOUBLE)}"


def percentile(tally: Mapping[str, float], share: float) -> float | None:
    """In milliseconds, within 10%. None if the tally has no latencies."""
    bins = sorted((int(name.removeprefix(_PREFIX)), n) for name, n in tally.items() if name.startswith(_PREFIX))
    left = share * sum(n for _, n in bins)
    for number, n in bins:
        if (left := left - n) <= 0:
            return math.pow(2, number / _BINS_TO_DOUBLE)
    return None
