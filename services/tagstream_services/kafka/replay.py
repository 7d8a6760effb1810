"""Streaming a file's events through the running services, no faster than they are learned."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from google.protobuf.message import DecodeError
from kafka import KafkaConsumer

from tagstream.errors import InvalidInput, Unavailable
from tagstream.messages_pb2 import Event, Result
from tagstream.stores.redis import RedisStore
from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.dead_letters import letters_in
from tagstream_services.kafka.lag import lags
from tagstream_services.kafka.sender import Place, Sender
from tagstream_services.kafka.settings import KafkaSettings

BATCHES_IN_FLIGHT = 2  # so that the services work side by side


def replay(
    events: Iterable[Event],
    settings: KafkaSettings,
    store: RedisStore,
    batch_size: Callable[[], int],
    patience: float = 60.0,
) -> Iterator[list[Result]]:
    """Yield the results of each batch, in input order, once it is both answered and learned.

    Raises `Unavailable` when nothing has moved for `patience` seconds, and `InvalidInput` if a service rejects an
    event. What was sent by then stays in Kafka, and is learned when the services go on.
    """
    count = topics.create_topics(settings)
    remaining = iter(events)
    # Offsets are asked for on a connection of their own, where they do not queue behind a fetch.
    with Sender(settings, patience) as sender, clients.reader(settings) as reader, clients.reader(settings) as asker:
        progress = _Progress(settings, store, count, reader, asker, patience)
        in_flight: deque[list[Place]] = deque()
        while True:
            while len(in_flight) < BATCHES_IN_FLIGHT and (batch := list(islice(remaining, max(1, batch_size())))):
                in_flight.append(sender.send(map(progress.mark, batch)))
            if not in_flight:
                return
            results = progress.await_results(in_flight.popleft())
            progress.await_learner()
            yield results


class _Progress:
    """Follows one replay's events. An event is known by its place on `posts`, which its result repeats."""

    def __init__(
        self,
        settings: KafkaSettings,
        store: RedisStore,
        count: int,
        reader: KafkaConsumer,
        asker: KafkaConsumer,
        patience: float,
    ) -> None:
        self._settings, self._store, self._patience = settings, store, patience
        self._reader, self._asker = reader, asker
        self._name = uuid.uuid4().hex
        self._candidates = topics.partitions(settings, "candidates", count)
        self._results: dict[Place, Result] = {}
        self._taken: dict[int, int] = {}  # by partition, the last offset whose result is handed over
        watched = topics.partitions(settings, "suggestions", count) + topics.partitions(settings, "dead-letters", count)
        clients.start_at(reader, asker.end_offsets(watched))

    def mark(self, event: Event) -> Event:
        marked = Event()
        marked.CopyFrom(event)
        marked.replay = self._name
        return marked

    def await_results(self, places: list[Place]) -> list[Result]:
        results = []
        deadline = time.monotonic() + self._patience
        for place in places:
            while place not in self._results:
                if place.partition in self._collect():
                    deadline = time.monotonic() + self._patience
                elif time.monotonic() > deadline:
                    raise self._stuck(self._furthest_behind())
            results.append(self._results.pop(place))
            self._taken[place.partition] = place.offset
        return results

    def await_learner(self) -> None:
        """Whatever has a result is among the candidates by now, so wait until Redis has reached their end."""
        ends = self._asker.end_offsets(self._candidates, timeout_ms=self._patience * 1000)
        seen, deadline = None, time.monotonic() + self._patience
        while True:
            try:
                positions = self._store.positions()
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
                continue
            behind = [tp.partition for tp, end in ends.items() if positions.get(tp.partition, 0) < end]
            if not behind:
                return
            reached = [(positions.get(p), positions.get(~p)) for p in behind]  # ~p moves during a rebuild
            if reached != seen:
                seen, deadline = reached, time.monotonic() + self._patience
            elif time.monotonic() > deadline:
                raise self._stuck("learner")
            time.sleep(0.005)

    def _collect(self) -> set[int]:
        """Take in what has come. Returns the partitions with any result, since ours may be queued behind others'."""
        moved = set()
        for partition, records in self._reader.poll(timeout_ms=100, max_records=2000).items():
            if partition.topic == self._settings.topic("dead-letters"):
                for letter in letters_in(records):
                    if self._name.encode() in letter.value:
                        post = letter.key.decode(errors="replace")
                        raise InvalidInput(f"the {letter.service} rejected post {post!r}: {letter.reason}")
                continue
            moved.add(partition.partition)
            for record in records:
                with suppress(DecodeError):
                    result = Result.FromString(record.value or b"")
                    place = Place(record.partition, result.event.arrival.offset)
                    if result.event.replay == self._name and place.offset > self._taken.get(place.partition, -1):
                        self._results.setdefault(place, result)
        return moved

    def _furthest_behind(self) -> str:
        waiting = lags(self._settings)
        service = max(("tokenizer", "scorer", "decider"), key=waiting.__getitem__)
        return service if waiting[service] else "pipeline"

    def _stuck(self, service: str) -> Unavailable:
        return Unavailable(
            f"the {service} has made no progress for {self._patience:.0f} s: check that it is running, and its log"
        )
