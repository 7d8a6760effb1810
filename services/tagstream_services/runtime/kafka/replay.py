"""Streaming a site's events through the running services, no faster than they are learned."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from google.protobuf.message import DecodeError
from kafka import KafkaConsumer

from tagstream.errors import InvalidPost, Unavailable
from tagstream.ledger import entry_for, resolve_entries, supersedes
from tagstream.messages_pb2 import ORIGIN_LIVE, Entry, Event, Result
from tagstream.stores.base import Store
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.cluster import DEAD_LETTERS, PATIENCE_SECONDS, Cluster, Progress, no_progress
from tagstream_services.runtime.kafka.dead_letters import parse_dead_letters
from tagstream_services.runtime.kafka.history import History
from tagstream_services.runtime.kafka.producer import Producer, RecordLocation
from tagstream_services.runtime.kafka.waiting import held_by, wait_for_sink

BATCHES_IN_FLIGHT = 2  # so that the services work side by side
_HOLD_CHECK_SECONDS = 3  # of waiting for one result, after which the services are asked whether they hold the site


class HistoryToReplay(History):
    """Without the replayed events that the site passed over: once all are replayed, they would win.

    A deletion stands in for each event that was erased later, so that an interrupted replay resumes at the same count.
    """

    def __iter__(self) -> Iterator[Event]:
        latest: dict[str, bytes] = {}  # by post, its entry without words; serialised, to save memory
        erasures = self.erasures()
        for event in super().__iter__():
            if (erasure := erasures.get(event.id)) and not supersedes(event, erasure):
                event.CopyFrom(Event(site=event.site, id=event.id, arrival=event.arrival, deleted=True))
            stored = {post: Entry.FromString(latest[post])} if (post := event.id) in latest else {}
            entry = entry_for(event, "")
            for field in ("text", "tags"):
                entry.ClearField(field)
            if written := resolve_entries(stored, [entry]):
                latest[post] = written[post].SerializeToString()
            if written or not event.replay or stored.get(post, Entry()).origin != ORIGIN_LIVE:
                yield event


class KafkaReplay:
    """One replay, whose events all carry its `name`. An event is known by its record's location on `posts`."""

    def __init__(
        self, cluster: Cluster, store: Store, site: str, name: str, patience: float = PATIENCE_SECONDS
    ) -> None:
        self._cluster, self._store, self._site, self._name, self._patience = cluster, store, site, name, patience
        self._results: dict[RecordLocation, Result] = {}
        self._yielded: dict[int, int] = {}  # by partition, the last offset whose result is handed over

    def run(self, batches: Iterator[list[Event]]) -> Iterator[list[Result]]:
        """Yield the results of each batch, in input order, once it is both answered and learned.

        Raises `Unavailable` when nothing has moved for `patience` seconds, and `InvalidInput` if a service rejects an
        event or holds the site. What was sent stays in Kafka, and is learned when the services go on.
        """
        cluster, settings, pipeline = self._cluster, self._cluster.settings, self._cluster.pipeline
        count = cluster.create_topics()
        sinks = [service for service in pipeline.downstream(pipeline.posts) if not (service.writes or service.optional)]
        # Offsets are asked for on a connection of their own, where they do not queue behind a fetch.
        with (
            Producer(cluster, self._patience) as producer,
            clients.reader(settings) as reader,
            clients.reader(settings) as offsets,
        ):
            watched = cluster.partitions(pipeline.results.name, count) + cluster.partitions(DEAD_LETTERS, count)
            clients.start_at(reader, offsets.end_offsets(watched))
            in_flight: deque[list[RecordLocation]] = deque()
            while True:
                while len(in_flight) < BATCHES_IN_FLIGHT and (batch := next(batches, None)):
                    in_flight.append(producer.send(pipeline.posts, batch))
                if not in_flight:
                    return
                results = [self._await_result(reader, location) for location in in_flight.popleft()]
                for sink in sinks:  # whatever has a result is on the sink's topic by now
                    partitions = cluster.partitions(sink.reads.name, count)
                    ends = offsets.end_offsets(partitions, timeout_ms=self._patience * 1000)
                    by_number = {where.partition: end for where, end in ends.items()}
                    wait_for_sink(self._store, sink, by_number, self._patience, self._site)
                yield results

    def _await_result(self, reader: KafkaConsumer, location: RecordLocation) -> Result:
        moved_at = checked_at = time.monotonic()
        while location not in self._results:
            if location.partition in self._collect(reader):
                moved_at = time.monotonic()
            elif time.monotonic() > moved_at + self._patience:
                raise no_progress(self._furthest_behind(), self._patience)
            if time.monotonic() > checked_at + _HOLD_CHECK_SECONDS:
                self._check_not_held()
                checked_at = time.monotonic()
        self._yielded[location.partition] = location.offset
        return self._results.pop(location)

    def _collect(self, reader: KafkaConsumer) -> set[int]:
        """Take in what has come. Returns the partitions with any result, since ours may be queued behind others'."""
        moved = set()
        for where, records in reader.poll(timeout_ms=100, max_records=2000).items():
            if where.topic == self._cluster.settings.topic(DEAD_LETTERS):
                for letter in parse_dead_letters(records):
                    if self._name.encode() in letter.value:
                        post = letter.key.decode(errors="replace")
                        raise InvalidPost(f"the {letter.service} rejected post {post!r}: {letter.reason}")
                continue
            moved.add(where.partition)
            for record in records:
                with suppress(DecodeError):
                    result = Result.FromString(record.value or b"")
                    location = RecordLocation(record.partition, result.event.arrival.offset)
                    if result.event.replay == self._name and location.offset > self._yielded.get(record.partition, -1):
                        self._results.setdefault(location, result)
        return moved

    def _check_not_held(self) -> None:
        progress: dict[str, Progress] = {}
        with suppress(Unavailable):  # the wait for the result decides how long Kafka may be down
            progress = self._cluster.progress()
        for service in self._cluster.pipeline.scoring_path():
            if self._site in progress.get(service.name, Progress()).held_sites:
                raise held_by(service.name, self._site)

    def _furthest_behind(self) -> str:
        progress = self._cluster.progress()
        name = max((one.name for one in self._cluster.pipeline.scoring_path()), key=lambda name: progress[name].waiting)
        return name if progress[name].waiting else "pipeline"
