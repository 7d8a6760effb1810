"""A site's live figures as the store keeps them: named counts, to which any number of processes add.

Each kind of tally has a fixed number of slots, so nothing ever needs pruning. A slot names its owner, which is a
stretch of time or a tag's hash, and starts again from nothing when another owner takes it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import orjson

from tagstream.stores.base import Store
from tagstream.tags import tag_hash
from tagstream_services.publisher.draft import Draft

TABLE = "live"
POINTS = 120  # of a timeline
STEP_SECONDS = {"10m": 5, "24h": 720, "30d": 21_600}  # by a timeline's span
TICK_SECONDS = min(STEP_SECONDS.values())  # divides every step
MEMORY = 1000  # about how many cases a tally of recent ones holds
_TAG_SLOTS = 1 << 16

Counts = defaultdict[str, float]


def counts(known: Mapping[str, float] | None = None) -> Counts:
    return defaultdict(int, known or {})


class Place(NamedTuple):
    key: str
    owner: int = 0
    cases: str | None = None  # the count that is held to MEMORY, as older cases fade; None for a plain sum


RECENT = Place("recent", cases="tests")
SHOWN = Place("shown", cases="selected")


def of_tag(tag: str) -> Place:
    owner = tag_hash(tag)
    return Place(f"tag/{owner % _TAG_SLOTS}", owner, "posts")


def of_time(span: str, time: float) -> Place:
    step = int(time // STEP_SECONDS[span])
    return Place(f"{span}/{step % (POINTS + 1)}", step)  # one more, for the step that is under way


def add(draft: Draft, site: str, tallies: Mapping[Place, Counts]) -> None:
    draft.load(site, TABLE, (place.key for place in tallies))
    for place, new in tallies.items():
        total = _owned(draft.get(site, TABLE, place.key), place)
        if place.cases and total[place.cases] > (room := max(0, MEMORY - new[place.cases])):
            fading = room / total[place.cases]
            total = counts({name: count * fading for name, count in total.items()})
        for name, count in new.items():
            total[name] += count
        draft.put(site, TABLE, place.key, orjson.dumps([place.owner, total]))


def read(store: Store, site: str, places: Sequence[Place]) -> list[Counts]:
    return list(map(_owned, store.get(site, TABLE, [place.key for place in places]), places))


def summed(tallies: Iterable[Mapping[str, float]]) -> Counts:
    total = counts()
    for tally in tallies:
        for name, count in tally.items():
            total[name] += count
    return total


def _owned(stored: bytes | None, place: Place) -> Counts:
    owner, known = orjson.loads(stored) if stored else (None, None)
    return counts(known if owner == place.owner else None)
