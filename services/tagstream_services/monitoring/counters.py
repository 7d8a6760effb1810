"""A site's live figures as the store keeps them: named counts, to which any number of processes add.

Each kind of counts has a fixed number of slots, so nothing ever needs pruning. A slot names its owner. An interval of
time takes its slot over from an earlier one, and tags that have the same slot are kept side by side, by their hashes.
"""

import math
import struct
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, starmap
from typing import Any, NamedTuple

import orjson

from tagstream.evaluation.scorecard import LATEST, ratio
from tagstream.stores.base import Store, Transaction
from tagstream.tags import tag_hash

LIVE = "live"  # the table
POINTS = 120  # of a timeline
INTERVAL_SECONDS = {"10m": 5, "24h": 720, "30d": 21_600}  # by a timeline's span
_TAG_SLOTS = 1 << 16
_WRITE_DELAY_SECONDS = 0.5  # on average, since counts are written once a second
_LATENCY, _BINS_TO_DOUBLE, _SHORTEST_MS = "latency/", 4, 0.25

Counts = defaultdict[str, float]


def new_counts(known: Mapping[str, float] | None = None) -> Counts:
    return defaultdict(int, known or {})


def summed(parts: Iterable[Mapping[str, float]]) -> Counts:
    total = new_counts()
    for part in parts:
        for name, count in part.items():
            total[name] += count
    return total


class Slot(NamedTuple):
    key: str
    owner: int = 0
    is_shared: bool = False  # whether other owners' counts stay in it


TESTS = Slot("recent")  # all of them; the key is as release 0.1.0 stored it
SHOWN = Slot("shown")  # all posts that were given suggestions while untagged, and were tagged later
MACHINE_TAGS = Slot("machine tags")  # how many people have kept and removed, and how many are waiting for one


def tag_slot(tag: str, language: str = "") -> Slot:
    owner = tag_hash(tag, language)
    return Slot(f"tag/{owner % _TAG_SLOTS}", owner, is_shared=True)


def time_slot(span: str, time: float) -> Slot:
    interval = int(time // INTERVAL_SECONDS[span])
    return Slot(f"{span}/{interval % (POINTS + 1)}", interval)  # one more, for the interval that is under way


def add_counts(transaction: Transaction, site: str, additions: Mapping[Slot, Mapping[str, float]]) -> None:
    transaction.load(site, LIVE, (slot.key for slot in additions))
    for (key, owner, is_shared), new in additions.items():
        by_owner = _parse(transaction.get(site, LIVE, key))
        counts = by_owner.pop(owner, {})
        for name, count in new.items():
            counts[name] = counts.get(name, 0) + count
        others = chain(*by_owner.items()) if is_shared else ()
        transaction.put(site, LIVE, key, orjson.dumps([owner, counts, *others]))


def read_counts(store: Store, site: str, slots: Sequence[Slot]) -> list[Counts]:
    stored = store.get(site, LIVE, [slot.key for slot in slots])
    return [new_counts(_parse(content).get(slot.owner)) for content, slot in zip(stored, slots, strict=True)]


def _parse(stored: bytes | None) -> dict[int, dict[str, float]]:
    """A record is a list in which each owner is followed by its counts."""
    try:
        items = orjson.loads(stored or b"[]")
        return dict(zip(items[::2], map(dict, items[1::2]), strict=True))
    except (ValueError, TypeError, KeyError):  # damaged figures are not worth stopping a site for
        return {}


# One post's numbers of tags that were chosen, suggested, first and right, suggested and chosen, selected, and selected
# and chosen. A plain tuple, since one is made for every post.
Outcome = tuple[int, int, int, int, int, int]
_OUTCOME = struct.Struct("<H5B")


def outcome_counts(outcomes: Iterable[Outcome]) -> Counts:
    """Their sums. Those of posts that have tags are tests."""
    counts = new_counts()
    for (chosen, suggested, first_right, found, selected, kept), posts in Counter(outcomes).items():
        counts["selected"] += posts * selected
        counts["kept"] += posts * kept
        if chosen:
            counts["tests"] += posts
            counts["abstained"] += posts * (not suggested)
            counts["first_right"] += posts * first_right
            counts["recall"] += posts * found / chosen
    return counts


def add_latest(transaction: Transaction, site: str, slot: Slot, outcomes: Iterable[Outcome]) -> None:
    """Beside the sums in TESTS or SHOWN, the last LATEST outcomes are kept one by one."""
    old = _whole_outcomes(transaction.get(site, LIVE, key := _latest_key(slot)))
    transaction.put(site, LIVE, key, b"".join([old, *starmap(_OUTCOME.pack, outcomes)])[-LATEST * _OUTCOME.size :])


def read_latest(store: Store, site: str, slot: Slot) -> list[Outcome]:
    return list(_OUTCOME.iter_unpack(_whole_outcomes(*store.get(site, LIVE, [_latest_key(slot)]))))


def _latest_key(slot: Slot) -> str:
    return f"{slot.key}/latest"


def _whole_outcomes(stored: bytes | None) -> bytes:
    return stored if stored and len(stored) % _OUTCOME.size == 0 else b""


def latency_bin(milliseconds: float) -> str:
    """The name of a latency's count. Unlike percentiles, such counts can be added up over processes and over time."""
    return f"{_LATENCY}{round(math.log2(max(milliseconds, _SHORTEST_MS)) * _BINS_TO_DOUBLE)}"


def latency_percentile(counts: Mapping[str, float], fraction: float) -> float | None:
    """In milliseconds, within 10%. None if no latency was counted."""
    bins = sorted((int(name.removeprefix(_LATENCY)), n) for name, n in counts.items() if name.startswith(_LATENCY))
    left = fraction * sum(n for _, n in bins)
    for number, n in bins:
        if (left := left - n) <= 0:
            return math.pow(2, number / _BINS_TO_DOUBLE)
    return None


def accuracy(counts: Counts) -> dict[str, Any]:
    names = {"precision_at_1": "first_right", "recall_at_5": "recall", "abstained": "abstained"}
    shares = {name: ratio(counts[own], counts["tests"]) for name, own in names.items()}
    return {"tests": round(counts["tests"])} | shares


class Timeline:
    """A site's counts over a span of time that ends now."""

    def __init__(self, store: Store, site: str, span: str) -> None:
        self.span, self.interval_seconds, self._now = span, INTERVAL_SECONDS[span], time.time()
        slots = [time_slot(span, self._now - back * self.interval_seconds) for back in range(POINTS, -1, -1)]
        self.intervals = read_counts(store, site, slots)  # oldest first; the last is under way

    def rate(self) -> float:
        """Events a second over the last two intervals."""
        seconds = self.interval_seconds + self._now % self.interval_seconds - _WRITE_DELAY_SECONDS
        return sum(counts["events"] for counts in self.intervals[-2:]) / seconds

    def rates(self) -> list[float | None]:
        """Events a second in each interval. That of the last is over the time that has passed, if any is written."""
        *past, current = (counts["events"] for counts in self.intervals)
        seconds = self._now % self.interval_seconds - _WRITE_DELAY_SECONDS
        is_known = current or seconds >= 1
        return [*(events / self.interval_seconds for events in past), current / max(seconds, 1) if is_known else None]

    def latest(self) -> Counts:
        """The sum of the last three intervals in which anything happened."""
        return summed([counts for counts in self.intervals if counts["events"]][-3:])

    def latency(self) -> dict[str, float | None]:
        latest = self.latest()
        percentiles = {"median": latency_percentile(latest, 0.5), "p95": latency_percentile(latest, 0.95)}
        return percentiles | {"events": latest["events"]}
