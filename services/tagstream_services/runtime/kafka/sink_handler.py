"""Running a sink on Kafka: its position moves with its work in Redis, and it goes back when Redis has lost writes."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from tagstream.learning_cost import MAX_BATCH_COST
from tagstream.stores.base import Transaction
from tagstream_services.runtime.kafka.blocks import PLACEHOLDER
from tagstream_services.runtime.kafka.clients import Record
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.handlers import Handler, Outcome, Positions
from tagstream_services.runtime.kafka.positions import Position, PositionMoved, StoredPositions
from tagstream_services.runtime.kafka.record_groups import RecordGroup, learning_cost
from tagstream_services.runtime.steps import Context, Service

log = logging.getLogger(__name__)

_RECOVERY_SECONDS = 3  # at a time, so that signals and rebalances are still handled


class SinkHandler(Handler):
    """Redis, and not the consumer group, says how far it has come."""

    def __init__(self, service: Service, context: Context, cluster: Cluster) -> None:
        super().__init__(service, context, cluster)
        self._stored = StoredPositions(context.store, service, recovery=isinstance(self, _Recovery))
        self._recovery = service.recovery and _Recovery(service.recovery, context, cluster)
        if self._recovery:
            self._clients.callback(self._recovery.close)

    def split(self, records: Sequence[Record]) -> Iterator[Sequence[Record]]:
        """A write blocks Redis for every site, so each is kept to about MAX_BATCH_COST."""
        start, cost = 0, 0
        for place, record in enumerate(records):
            if record.value != PLACEHOLDER:
                if cost + (more := learning_cost(record.value, self.service.reads)) > MAX_BATCH_COST and cost:
                    yield records[start:place]
                    start, cost = place, 0
                cost += more
        yield records[start:]

    def finish(self, outcome: Outcome) -> None:
        """The write comes only after the dead letters are safe: once the position has moved, nothing is read again."""

        def move_positions(transaction: Transaction) -> None:
            for records, batch in outcome.batches:
                if batch.site in outcome.faults:
                    outcome.hold(batch.site, records)
            self._stored.move(transaction, outcome.start, outcome.end)

        self.runner.write([batch for _, batch in outcome.batches], outcome.faults, move_positions)
        super().finish(outcome)

    def align(self, positions: Positions) -> Positions:
        deadline = time.monotonic() + _RECOVERY_SECONDS
        stored = self._stored.read(positions)  # before Kafka is asked, or another instance could seem past the end
        if moved := [partition for partition in stored if stored[partition].offset != positions[partition].offset]:
            spans = self._spans()
            for partition in moved:
                stored[partition] = self._resume(partition, stored[partition], spans[partition], deadline)
        if self._recovery:
            self._recovery.retry_sites(positions, deadline)
        return stored

    def _add(self, group: RecordGroup, outcome: Outcome) -> None:
        outcome.batches.append((group.record_of_each_post(), group.batch()))

    def _on_expired(self, partition: int, offset: int) -> None:
        """Goes back to the held site's offset, so that `align` starts the recovery."""
        if not self._recovery:
            return super()._on_expired(partition, offset)
        self._stored.replace(partition, self._stored.read([partition])[partition], Position(offset))
        raise PositionMoved(f"the held records of partition {partition} have expired")

    def _spans(self) -> dict[int, range]:
        return {where.partition: span for where, span in self._cluster.spans(self.service.reads.name).items()}

    def _resume(self, partition: int, stored: Position, span: range, deadline: float) -> Position:
        """The position to read from. While a recovery is unfinished it is not the stored one, so no write succeeds."""
        fields = {"topic": self.service.reads.name, "partition": partition, "position": stored.offset}
        if stored.offset > span.stop:
            log.warning("Redis is ahead of Kafka, which has lost records: starting over", extra=fields)
            if self._recovery:
                self._recovery.start_over(partition)
            self._stored.replace(partition, stored, stored := Position())
        if stored.offset >= span.start:
            log.info("resuming from the position in Redis", extra=fields)
            return stored
        if not self._recovery:
            log.error("records have expired unhandled: going on from the oldest that is left", extra=fields)
        else:
            log.warning("the records that Redis lacks have expired: rebuilding from posts", extra=fields)
            if not self._recovery.catch_up(partition, deadline):
                return Position(span.start)
        self._stored.replace(partition, stored, Position(span.start))
        return Position(span.start)


class _Recovery(SinkHandler):
    """Redoes a sink's work from an earlier topic. It sends no dead letters: that topic's usual reader does."""

    def catch_up(self, partition: int, deadline: float) -> bool:
        """Handle a partition from the stored position on. Says whether it reached the end before the deadline."""
        if time.monotonic() > deadline:
            return False
        positions = self._stored.read([partition])
        fetched = self._read(partition, range(positions[partition].offset, self._spans()[partition].stop))
        for records in chain.from_iterable(map(self.split, fetched)):
            self.finish(outcome := self.handle(records, positions))
            positions = outcome.end
            if time.monotonic() > deadline:
                return False
        return True

    def retry_sites(self, partitions: Iterable[int], deadline: float) -> None:
        """Go on with the sites that `catch_up` had to hold."""
        while time.monotonic() < deadline and (outcome := self.retry_held(self._stored.read(partitions))):
            self.finish(outcome)

    def start_over(self, partition: int) -> None:
        self._stored.replace(partition, self._stored.read([partition])[partition], Position())
