"""Controlling a replay: which events it takes, at what pace, and where it resumes after an interruption."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from hashlib import blake2b
from queue import SimpleQueue

import orjson

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Event, Result
from tagstream.stores.base import Store
from tagstream_services.runtime.base import Runtime
from tagstream_services.runtime.live_changes import LiveChanges
from tagstream_services.runtime.steps import LARGEST_BATCH
from tagstream_services.sites.models import serving_model

_TABLE = "replays"
_SAVING_SECONDS = 1.0
_LONGEST_SLEEP = 3600


def time_of(event: Event) -> int:
    """When Kafka got the event, or else when the post was written; 0 if neither is known."""
    return event.arrival.time_ms or event.created_at_ms


@dataclass
class TimeWindow:
    """From `since` up to but not including `until`, in milliseconds. It counts the events that it sees."""

    since: int | None = None
    until: int | None = None
    inside: int = 0
    outside: int = 0
    undated: int = 0

    def select(self, events: Iterable[Event]) -> Iterable[Event]:
        return events if self.since is None and self.until is None else filter(self._includes, events)

    def _includes(self, event: Event) -> bool:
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


def replay_stream(
    runtime: Runtime,
    site: str,
    events: Iterable[Event],
    on_results: Callable[[Sequence[Result]], None],
    live: LiveChanges | None = None,
) -> None:
    """Replay a source that can block, such as a pipe. Each batch is whatever has come, so no post waits for later ones.

    `on_results` is called on another thread. The reading stays on this one, where Ctrl-C can end it. What was read by
    then is still learned.
    """
    waiting = SimpleQueue[Event | None]()
    room = threading.Semaphore(2 * LARGEST_BATCH)
    failures: list[Exception] = []

    def taken() -> Iterator[Event]:
        while (event := waiting.get()) is not None:
            room.release()
            yield event

    def learn() -> None:
        try:
            for results in runtime.replay(site, taken(), waiting.qsize, live):
                on_results(results)
        except Exception as error:
            failures.append(error)
            room.release()

    learner = threading.Thread(target=learn, daemon=True)
    learner.start()
    try:
        for event in events:
            room.acquire()
            if failures:
                break
            waiting.put(event)
    finally:
        waiting.put(None)
        learner.join()
    if failures:
        raise failures[0]


class Checkpoint(AbstractContextManager["Checkpoint"]):
    """Counts a source's learned events, in the site's own store, so that it is lost if they are.

    `done` starts where the last run stopped, if that had equal `conditions` and the same model; `outdated` says that
    it had not. A source without a name, such as a pipe, has no checkpoint. A block that ends without an error
    removes it.
    """

    def __init__(self, store: Store, site: str, source: str | None, conditions: object) -> None:
        self._store, self._site = store, site
        self._key = source and _digest(source)
        self._conditions = _digest((conditions, str(serving_model(store, site))))
        stored = store.get(site, _TABLE, [self._key])[0] if self._key else None
        saved = orjson.loads(stored) if stored else None
        self.outdated = bool(saved and saved["conditions"] != self._conditions)
        self.done: int = saved["done"] if saved and not self.outdated else 0
        self._save_at = 0.0

    @property
    def resumable(self) -> bool:
        return bool(self._key and self.done)

    def advance(self, events: int) -> None:
        """After a crash the last second's events are sent again, which changes nothing."""
        self.done += events
        if time.monotonic() >= self._save_at:
            self._save()

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            with suppress(Unavailable):  # the earlier checkpoint remains
                self._save()
        elif self._key:
            self._store.write(records={(self._site, _TABLE): {self._key: None}})

    def _save(self) -> None:
        if self._key and self.done:
            saved = orjson.dumps({"conditions": self._conditions, "done": self.done})
            self._store.write(records={(self._site, _TABLE): {self._key: saved}})
        self._save_at = time.monotonic() + _SAVING_SECONDS


def _digest(value: object) -> str:
    return blake2b(ascii(value).encode(), digest_size=16).hexdigest()
