"""What both runtimes offer to the command line, the gateway and the Python API."""

import uuid
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, NamedTuple

from tagstream.erasure import Selection
from tagstream.events import now_ms
from tagstream.ledger import ModelId, Owner
from tagstream.messages_pb2 import Event, Result
from tagstream_services.monitoring.counters import Timeline
from tagstream_services.monitoring.faults import BackgroundTasks
from tagstream_services.runtime.live_changes import LiveChanges
from tagstream_services.runtime.step_runner import SiteFaults
from tagstream_services.runtime.steps import LARGEST_BATCH, Context, Pipeline, Topic
from tagstream_services.runtime.suggester import Suggester
from tagstream_services.sites.models import serving_model


@dataclass(frozen=True)
class ServiceLoad:
    name: str
    state: Literal["idle", "flowing", "behind", "stuck"]
    rate: float | None  # messages a second
    waiting: int
    stuck_seconds: float = 0
    seconds_each: float | None = None  # for one message, if known


class DeadLetterSummary(NamedTuple):
    time: float
    site: str | None  # as the record's key names it
    post: str
    service: str
    reason: str


@dataclass(frozen=True)
class Activity:
    """What the dashboard shows of the services."""

    services: list[ServiceLoad] = field(default_factory=list)
    dead_letters: list[DeadLetterSummary] | None = None  # newest first; None if the runtime makes none
    held_sites: frozenset[str] = frozenset()
    unreachable: tuple[str, ...] = ()


class Runtime(AbstractContextManager["Runtime"]):
    name: str  # for display
    redelivers: bool  # whether an event that was handled can come again

    def __init__(self, pipeline: Pipeline, context: Context) -> None:
        self.pipeline, self.context, self.store = pipeline, context, context.store
        self.suggester = Suggester(pipeline, context)

    @abstractmethod
    def send(self, topic: Topic, messages: Sequence[Any]) -> SiteFaults:
        """Return once the checked messages are durable, except those of the sites returned. Safe across threads.

        Send those again later, and after `Unavailable` all of them.
        """

    def replay(
        self,
        owner: Owner,
        events: Iterable[Event],
        available: Callable[[], int] = lambda: LARGEST_BATCH,
        live: LiveChanges | None = None,
    ) -> Iterator[Sequence[Result]]:
        """Score and then learn a site's events, and yield the results of each batch, in order, once it is learned.

        A post cannot profit from others of its own batch, so batches stay at about 2% of what has been learned.
        `available` says how many events can be had without waiting, and a batch waits for no more than its first.

        An event that `live` keeps out has an empty result, at the end of a batch. Events for one model alone are not
        marked as replayed, and keep the origin that they have.
        """
        learned = self.store.size(owner if isinstance(owner, ModelId) else serving_model(self.store, owner)).posts
        remaining, name = iter(events), uuid.uuid4().hex
        if live is None and isinstance(owner, str):
            live = LiveChanges(self.store, owner)
        kept_out = deque([0])  # for each batch in flight, and for the next
        in_flight = deque[Sequence[Event]]()  # the events of results have no bodies

        def batches() -> Iterator[list[Event]]:
            while batch := list(islice(remaining, max(1, min(learned // 50, LARGEST_BATCH, available())))):
                admitted = [as_replayed(event, name, live.overwrite) for event in live.admit(batch)] if live else batch
                kept_out[-1] += len(batch) - len(admitted)
                if admitted:
                    kept_out.append(0)
                    in_flight.append(admitted)
                    yield admitted

        for results in self._replay(owner, name, batches()):
            learned, sent = learned + len(results), in_flight.popleft()
            if live and results[0].event.HasField("arrival"):  # a live change may have been ahead of it on the topic
                live.admit(sent)
            yield [*results, *[Result()] * kept_out.popleft()]
        if kept_out[0]:
            yield [Result()] * kept_out[0]

    @abstractmethod
    def _replay(self, owner: Owner, name: str, batches: Iterator[list[Event]]) -> Iterator[Sequence[Result]]: ...

    @abstractmethod
    def wait_until_handled(self, patience: float | None = None) -> None:
        """Return once all that was sent before the call is answered and learned, however much has come since.

        Raises `Unavailable` if nothing moves for `patience` seconds, or else for as long as a replay would wait.
        """

    def unhandled_events(self, site: str) -> Iterable[Event]:
        """At least the site's events that are durable and not yet in the store. It may first wait for the services."""
        return ()

    def send_erasures(self, events: Sequence[Event]) -> None:
        """Put them wherever the store is rebuilt from, and give each its arrival. The caller stores them."""
        for event in events:
            event.arrival.time_ms = now_ms()

    def erase_dead_letters(self, selection: Selection, posts: Container[str]) -> list[str]:
        """Those that are selected, or are about these posts. Returns what is left to the operator."""
        return []

    def describe_other_copies(self, site: str) -> list[str]:
        """Sentences about the other groups that hold the site, which no erasure here reaches."""
        return []

    def describe_retention(self) -> list[str]:
        """Sentences that say for how long events are kept outside the store, if they are."""
        return []

    @abstractmethod
    def start_background(self, tasks: BackgroundTasks) -> None:
        """Start what has to run beside a gateway."""

    @abstractmethod
    def activity(self, timeline: Timeline | None, unsent: int) -> Activity:
        """`timeline` is a site's last ten minutes, if the store answers. `unsent` events still wait for `send`."""

    def evict_sites(self) -> None:
        """Call it about once a second, in a server."""
        self.context.sites.evict_over_budget()
        self.context.sites.evict_dropped()

    def close(self) -> None:
        self.context.sites.save()
        self.store.close()

    def __exit__(self, *_: object) -> None:
        self.close()


def as_replayed(event: Event, replay: str, overwrites: bool = False) -> Event:
    marked = Event()
    marked.CopyFrom(event)
    marked.replay, marked.overwrites = replay, overwrites
    return marked
