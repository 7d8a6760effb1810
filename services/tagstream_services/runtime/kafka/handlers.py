"""What becomes of each record that a service reads: it is handled, it is a dead letter, or it is held.

A record is held if its site's state or settings cannot be used, or while its model is being loaded. It stays on its
topic, and the service's position notes where that site's unhandled records begin. The service goes on with the other
sites, and reads the held site's records again, in order, once it can.
"""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from tagstream.errors import InvalidPost, Unavailable
from tagstream.messages_pb2 import DeadLetter, Event
from tagstream_services.monitoring.faults import report_site_fault
from tagstream_services.runtime.background_refresh import SiteLoading
from tagstream_services.runtime.batches import MAX_MESSAGE_BYTES, Batch
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.blocks import CODECS, PLACEHOLDER
from tagstream_services.runtime.kafka.clients import OutgoingRecord, Record, record_key
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.dead_letters import dead_letter
from tagstream_services.runtime.kafka.inner_format import writes_blocks
from tagstream_services.runtime.kafka.other_groups import Refusal, refusal_of
from tagstream_services.runtime.kafka.positions import Position
from tagstream_services.runtime.kafka.record_groups import RecordGroup, group_records
from tagstream_services.runtime.step_runner import SiteFaults, StepRunner
from tagstream_services.runtime.steps import Context, Service

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0  # between tries of a held site
_MAX_METADATA_BYTES = 4096  # that a broker stores with an offset, by default

Positions = Mapping[int, Position]  # by partition


class TooManyHolds(Unavailable):
    """The batch has to wait until held sites have caught up, or until its own have loaded."""


def first_offsets(records: Sequence[Record]) -> dict[int, int]:
    return {record.partition: record.offset for record in reversed(records)}


@dataclass
class Outcome:
    """Records are done once the outputs and dead letters are acknowledged, and `Handler.finish` has then returned."""

    start: Positions
    end: dict[int, Position]
    outputs: list[OutgoingRecord] = field(default_factory=list)
    dead_letters: list[DeadLetter] = field(default_factory=list)
    batches: list[tuple[list[Record], Batch[Any]]] = field(default_factory=list)  # with each post's record
    faults: SiteFaults = field(default_factory=dict)

    def hold(self, site: str, records: Sequence[Record]) -> None:
        """`records` has each post's record. A loading site's posts are lag, so its hold takes in their placeholders."""
        loading = isinstance(self.faults[site], SiteLoading)
        for partition, first in first_offsets(records).items():
            posts = sum((record.partition, record.offset) == (partition, first) for record in records)
            offset = max(0, first + 1 - posts) if loading else first
            self.end[partition] = position = self.end[partition].holding(site, offset, loading=loading)
            if site not in self.start[partition].held and position.metadata_room > _MAX_METADATA_BYTES:
                state = "in trouble or loading" if position.loading else "in trouble"
                raise TooManyHolds(f"{len(position.held)} sites are {state}: a commit cannot list that many")

    def extend_to(self, offsets: Mapping[int, int]) -> None:
        """Also pass what follows the records and is none: transaction markers, aborted and compacted records."""
        for partition, offset in offsets.items():
            self.end[partition] = self.end.get(partition, self.start[partition]).at(offset)

    def arrivals_ms(self) -> Iterator[int]:
        """When each handled message's event came to `posts`, or else when the message came to its own topic."""
        for records, batch in self.batches:
            if batch.site not in self.faults:
                for record, subject in zip(records, batch.subjects(), strict=True):
                    yield subject.arrival.time_ms if isinstance(subject, Event) else record.timestamp


class Handler(ABC):
    """Runs a service's step on records. Every method blocks. After any error, the same records are offered again."""

    def __init__(self, service: Service, context: Context, cluster: Cluster) -> None:
        self.service, self.runner, self._cluster = service, StepRunner(service, context), cluster
        self.store, self.sites = context.store, context.sites
        self._retry_at: dict[tuple[int, str], float] = {}  # by partition and held site
        self._retried_at: dict[int, float] = {}  # by partition, so that they take turns
        self._clients = ExitStack()

    def split(self, records: Sequence[Record]) -> Iterator[Sequence[Record]]:
        """The parts to `handle` and `finish` one after the other. There is at least one."""
        yield records

    def handle(self, records: Sequence[Record], positions: Positions) -> Outcome:
        """Each partition's records come in order, from its position on."""
        end = {record.partition: record.offset + 1 for record in records}
        outcome = Outcome(positions, {p: positions[p].at(offset) for p, offset in end.items()})
        return self._run(records, outcome)

    def retry_held(self, positions: Positions) -> Outcome | None:
        """Handle the next records of one partition's held sites, if any are due for another try."""
        for partition in sorted(positions, key=lambda partition: self._retried_at.get(partition, 0)):
            position = positions[partition]
            if not (due := {site: start for site, start in position.held.items() if self._is_due(partition, site)}):
                continue
            self._retried_at[partition] = time.monotonic()
            records: Sequence[Record] = next(self._read(partition, range(min(due.values()), position.offset)), [])
            records = next(self.split(records[: self.service.largest_batch]))
            reached = records[-1].offset + 1 if records else position.offset
            end = position.with_holds({site: max(start, reached) for site, start in due.items()})
            return self._run(records, Outcome(positions, {partition: end}), due)
        return None

    def finish(self, outcome: Outcome) -> None:
        for partition, position in outcome.end.items():
            in_trouble = (outcome.faults.keys() & position.held) - position.loading
            self._retry_at |= {(partition, site): time.monotonic() + RETRY_SECONDS for site in in_trouble}
            for site in outcome.start[partition].held.keys() - position.held.keys():
                self._retry_at.pop((partition, site), None)
                log.info("a held site has caught up", extra={"site": site, "partition": partition})

    @abstractmethod
    def align(self, positions: Positions) -> Positions:
        """Where to go on in each partition, given where the consumer stands. Called at least once a second."""

    @abstractmethod
    def _add(self, group: RecordGroup, outcome: Outcome) -> None: ...

    def close(self) -> None:
        self._clients.close()

    def _is_due(self, partition: int, site: str) -> bool:
        return time.monotonic() >= self._retry_at.get((partition, site), 0) and not self.runner.is_loading(site)

    def _run(self, records: Sequence[Record], outcome: Outcome, retried: Mapping[str, int] | None = None) -> Outcome:
        """With `retried`, the records have been read before, and only those sites' are handled, from those offsets."""

        def reject(record: Record, reason: str) -> None:
            if not retried:
                self._reject(record, reason, outcome)

        def skips(site: str, record: Record) -> bool:
            if retried:
                return site not in retried or record.offset < retried[site]
            return site in outcome.start[record.partition].held

        by_site = group_records(records, self.service.reads, reject, skips)
        for site, groups in by_site.items():
            if refusal := refusal_of(self._cluster.membership, site):
                self._refuse(site, groups, refusal, outcome)
            else:
                for group in groups:
                    self._add(group, outcome)
        return outcome

    def _refuse(self, site: str, groups: Sequence[RecordGroup], refusal: Refusal, outcome: Outcome) -> None:
        """For a site that is not in this group of sites. Each partition is held from its first record that may wait."""
        first_held: dict[int, Record] = {}
        for group in groups:
            for record, message in zip(group.records, group.messages, strict=True):
                if record.partition in first_held or record.timestamp > refusal.held_after_ms:
                    first_held.setdefault(record.partition, record)
                else:
                    for post in replace(group, records=[record], messages=[message]).smallest_records():
                        self._reject(post, str(refusal.error), outcome)
        if first_held:
            report_site_fault(self.service.name, refusal.error)
            outcome.faults[site] = refusal.error
            outcome.hold(site, list(first_held.values()))

    def _reject(self, record: Record, reason: str, outcome: Outcome, subject: Any = None) -> None:
        outcome.dead_letters.append(letter := dead_letter(self.service.name, record, reason))
        fields = {name: getattr(letter, name) for name in ("reason", "topic", "partition", "offset")}
        log.warning("dead letter", extra=fields | ({"site": subject.site, "post": subject.id} if subject else {}))

    @cached_property
    def _reader(self) -> KafkaConsumer:
        return self._clients.enter_context(clients.reader(self._cluster.settings))

    def _read(self, partition: int, span: range) -> Iterator[list[Record]]:
        """Read outside the consumer group."""
        where = TopicPartition(self._cluster.settings.topic(self.service.reads.name), partition)
        with clients.translating_errors(self._cluster.settings):
            first = self._reader.beginning_offsets([where], timeout_ms=clients.TIMEOUT * 1000)[where]
            if first > span.start:
                self._on_expired(partition, span.start)
            yield from clients.read_spans(self._reader, {where: range(max(first, span.start), span.stop)})

    def _on_expired(self, partition: int, offset: int) -> None:
        log.error("records have expired unhandled", extra={"topic": self.service.reads.name, "partition": partition})


class TransformHandler(Handler):
    """Writes one message for each that it reads, alone or in a block, to the partition of the same number."""

    def __init__(self, service: Service, context: Context, cluster: Cluster) -> None:
        super().__init__(service, context, cluster)
        topic = service.writes
        self._codec = CODECS[topic.batch] if topic and topic.batch in CODECS and writes_blocks(cluster, topic) else None

    def align(self, positions: Positions) -> Positions:
        return positions

    def _add(self, group: RecordGroup, outcome: Outcome) -> None:
        """A batch with a bad post is divided until that post stands alone."""
        batch = group.batch()
        try:
            output = self.runner.transform(batch, outcome.faults)
        except InvalidPost as error:
            if not (parts := group.parts()):
                self._reject(group.records[0], str(error), outcome, batch.subjects()[0])
            for part in parts:
                self._add(part, outcome)
            return None
        records = group.record_of_each_post()
        if output is None:
            return outcome.hold(batch.site, records)
        self._add_outputs(group, records, output, batch.subjects(), outcome)
        return outcome.batches.append((records, batch))

    def _add_outputs(
        self,
        group: RecordGroup,
        records: Sequence[Record],
        output: Batch[Any],
        subjects: Sequence[Any],
        outcome: Outcome,
    ) -> None:
        assert self.service.writes
        topic, outputs = self._cluster.settings.topic(self.service.writes.name), outcome.outputs
        for first, count, value in self._encode(output, records):
            partition, subject = records[first].partition, subjects[first]
            if len(value) > MAX_MESSAGE_BYTES:
                reason = f"its output has {len(value)} bytes; the limit is {MAX_MESSAGE_BYTES}"
                self._reject(next(islice(group.smallest_records(), first, None)), reason, outcome, subject)
                continue
            if count > 1:
                outputs += [OutgoingRecord(topic, partition, None, PLACEHOLDER)] * (count - 1)
            outputs.append(OutgoingRecord(topic, partition, record_key(subject), value))

    def _encode(self, output: Batch[Any], records: Sequence[Record]) -> Iterator[tuple[int, int, bytes]]:
        """For each record to write: its first post's place in the batch, its number of posts, and its value."""
        if not self._codec:
            for place, message in zip(range(len(records)), output.to_messages(), strict=True):
                yield place, 1, message.SerializeToString()
            return
        start = 0
        for _, run in groupby(records, attrgetter("partition")):
            for posts, value in self._codec.encode(output, range(start, start := start + len(list(run)))):
                yield posts.start, len(posts), value
