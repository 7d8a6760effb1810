"""How long the topics keep a record.

Kafka deletes whole segments, once the newest record of each is `retention.ms` old, and starts a segment every
`segment.ms`. So a record can stay for the sum of the two.
"""

import math
from collections.abc import Mapping

DAY_MS = 24 * 3600 * 1000
RETENTION_KEYS = ("retention.ms", "segment.ms", "max.compaction.lag.ms")

_Config = Mapping[str, str]


def limited(config: _Config, days: float | None) -> dict[str, str]:
    """A topic's settings, shortened so that no record stays for longer than `days`.

    >>> limited({"retention.ms": "-1"}, 1)
    {'retention.ms': '64800000', 'segment.ms': '21600000'}
    """
    most = math.inf if days is None else days * DAY_MS
    segment = min(DAY_MS, most / 4)
    key = "retention.ms" if "retention.ms" in config else "max.compaction.lag.ms"
    kept = min(_milliseconds(config[key]), most - segment)
    return {**config, key: "-1" if kept >= 2**63 else str(int(kept)), "segment.ms": str(int(segment))}


def longest_stay(config: _Config) -> str:
    """
    >>> longest_stay({"retention.ms": "604800000", "segment.ms": "86400000"}), longest_stay({"retention.ms": "-1"})
    ('for up to 8 days', 'for ever')
    """
    days = (_milliseconds(config["retention.ms"]) + int(config.get("segment.ms", 0))) / DAY_MS
    return "for ever" if days == math.inf else f"for up to {round(days, 2):g} day" + "s" * (days != 1)


def _milliseconds(setting: str) -> float:
    return math.inf if int(setting) < 0 else int(setting)
