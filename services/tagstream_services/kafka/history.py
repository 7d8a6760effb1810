"""Reading a site's past from the `posts` topic, outside any consumer group, and waiting for the present."""

import heapq
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from operator import attrgetter

from kafka import TopicPartition

from tagstream.errors import InvalidInput, Unavailable
from tagstream.messages_pb2 import Event
from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.records import intake
from tagstream_services.kafka.services import SERVICES
from tagstream_services.kafka.settings import KafkaSettings

Spans = dict[TopicPartition, range]


class History:
    """A site's events with their original arrivals, oldest first, as far as the topic went when this was made.

    The times are the broker's, in milliseconds: `since` is the first that is wanted, `until` the first that is not.
    `position` counts the records that have been read, of any site, up to `size`.
    """

    def __init__(self, settings: KafkaSettings, site: str, since: int | None = None, until: int | None = None) -> None:
        self._settings, self._site = settings, site
        self.spans = _spans(settings, "posts")
        if not self.spans:
            raise InvalidInput(f"Kafka at {settings.servers} has no topic {settings.topic('posts')}")
        if since is not None:
            self.spans = {p: range(offset, self.spans[p].stop) for p, offset in self._offsets_at(since).items()}
        if until is not None:
            self.spans = {p: range(self.spans[p].start, offset) for p, offset in self._offsets_at(until).items()}
        self.position = 0

    def __str__(self) -> str:
        return f"site {self._site} on {self._settings.topic('posts')} at {self._settings.servers}"

    @property
    def size(self) -> int:
        return sum(map(len, self.spans.values()))

    def sequel(self) -> "History":
        """What has come since this one was made."""
        later = History(self._settings, self._site)
        later.spans = {p: range(self.spans.get(p, range(0)).stop, span.stop) for p, span in later.spans.items()}
        return later

    def __iter__(self) -> Iterator[Event]:
        with ExitStack() as readers:
            partitions = [
                chain.from_iterable(topics.read_spans(readers.enter_context(clients.reader(self._settings)), {p: span}))
                for p, span in self.spans.items()
                if span
            ]
            for record in heapq.merge(*partitions, key=attrgetter("timestamp")):
                self.position += 1
                with suppress(InvalidInput):  # the tokenizer has made a dead letter of it
                    if (event := intake(record)).site == self._site:
                        yield event

    def _offsets_at(self, time_ms: int) -> dict[TopicPartition, int]:
        with clients.reader(self._settings) as reader:
            found = reader.offsets_for_times(dict.fromkeys(self.spans, max(0, time_ms)))
        return {p: min(found[p].offset, span.stop) if found[p] else span.stop for p, span in self.spans.items()}


def same_cluster(*both: KafkaSettings) -> bool:
    """One cluster can have several addresses."""
    names = set()
    for settings in both:
        with clients.admin(settings) as admin:
            names.add(admin.describe_cluster()["cluster_id"])
    return len(names) == 1


def await_services(settings: KafkaSettings, patience: float = 60.0) -> None:
    """Return once all that was sent before the call is answered and learned, however much has come since."""
    for service in ("tokenizer", "scorer", "decider", "learner"):
        backlog = _backlog(settings, service)
        least, deadline = None, 0.0
        while waiting := backlog():
            if waiting != least:
                least, deadline = waiting, time.monotonic() + patience
            elif time.monotonic() > deadline:
                raise Unavailable(f"the {service} has made no progress for {patience:.0f} s: check that it is running")
            time.sleep(0.1)


def _backlog(settings: KafkaSettings, service: str) -> Callable[[], int]:
    """Counts how many of the messages that a service's topic holds now are still to be done."""
    spans, group = _spans(settings, SERVICES[service].reads), settings.group(service)

    @clients.awaiting_groups
    def count() -> int:
        with clients.admin(settings) as admin:
            done = admin.list_group_offsets(group)[group]
        return sum(len(range(done[p].offset, span.stop) if p in done and span else span) for p, span in spans.items())

    return count


def _spans(settings: KafkaSettings, topic: str) -> Spans:
    with clients.admin(settings) as admin:
        count = topics.partition_counts(admin, settings).get(topic)
        return topics.spans(admin, topics.partitions(settings, topic, count)) if count else {}
