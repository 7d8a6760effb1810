"""Which events of a history are replayed, and when."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tagstream.messages_pb2 import Event

_LONGEST_SLEEP = 3600


def time_of(event: Event) -> int:
    """When Kafka got the event, or else when the post was written; 0 if neither is known."""
    return event.arrival.time_ms or event.created_at_ms


@dataclass
class Window:
    """From `since` up to but not including `until`, in milliseconds. It counts the events that it sees."""

    since: int | None = None
    until: int | None = None
    inside: int = 0
    outside: int = 0
    undated: int = 0

    def select(self, events: Iterable[Event]) -> Iterable[Event]:
        return events if self.since is None and self.until is None else filter(self._admit, events)

    def _admit(self, event: Event) -> bool:
        if not (moment := time_of(event)):
            self.undated += not event.deleted
            return event.deleted  # deletions seldom have a date, and a deleted post must not stay
        inside = (self.since is None or moment >= self.since) and (self.until is None or moment < self.until)
        self.inside += inside
        self.outside += not inside
        return inside


def paced(
    events: Iterable[Event],
    speed: float,
    clock: Callable[[], float] = time.monotonic,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[Event]:
    """At `speed` times the original pace. An event without a time, or out of order, does not wait."""
    first, started = 0, 0.0
    for event in events:
        if moment := time_of(event):
            if not first:
                first, started = moment, clock()
            while (wait := started + (moment - first) / 1000 / speed - clock()) > 0:
                sleep(min(wait, _LONGEST_SLEEP))
        yield event
