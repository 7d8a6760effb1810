"""A service's producer, which sends a step's output in whole batches."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from aiokafka import AIOKafkaProducer

from tagstream_services.runtime.kafka.clients import OutgoingRecord
from tagstream_services.runtime.kafka.faust_import import driver, faust_log

_BATCH_BYTES = 512 * 1024
_RECORD_OVERHEAD_BYTES = 200  # at most, even for a record with a batch and a topic to itself


class BatchProducer(driver.Producer):
    logger = faust_log
    app: Any
    _needs_restart = False

    def _new_producer(self, transactional_id: str | None = None) -> AIOKafkaProducer:
        own = {"max_batch_size": _BATCH_BYTES, "request_timeout_ms": 15_000}
        options = self.app.options_for(AIOKafkaProducer, own)
        self._max_request_bytes = options.get("max_request_size")
        return AIOKafkaProducer(**options, acks="all", enable_idempotence=True)

    async def deliver(self, outgoing: Iterable[OutgoingRecord]) -> None:
        """Return once every record is acknowledged. This waits for a broker that is down."""
        if self._needs_restart:
            await self._ensure_producer().stop()
            self._producer = self._new_producer()
            await self._producer.start()
            self._needs_restart = False
        by_partition = defaultdict(list)
        for record in outgoing:
            by_partition[record.topic, record.partition].append(record)
        turns = asyncio.Semaphore(len(by_partition) if self._fit_one_request(by_partition.values()) else 1)

        async def send(topic: str, partition: int | None) -> None:
            async with turns:
                await _send(self._ensure_producer(), topic, partition, by_partition[topic, partition])

        for failure in await asyncio.gather(*(send(*where) for where in by_partition), return_exceptions=True):
            if failure:
                self._needs_restart = True  # the broker refuses the gap that it leaves in the sequence numbers
                raise failure

    def _fit_one_request(self, groups: Iterable[Sequence[OutgoingRecord]]) -> bool:
        """aiokafka puts a batch of each partition into one request, whatever its `max_request_size`."""
        sizes = (len(one.key or b"") + len(one.value) + _RECORD_OVERHEAD_BYTES for group in groups for one in group)
        return not self._max_request_bytes or sum(sizes) <= self._max_request_bytes


async def _send(
    producer: AIOKafkaProducer, topic: str, partition: int | None, records: Sequence[OutgoingRecord]
) -> None:
    """One batch after the other, so that a failure lets no later record overtake."""
    batch = producer.create_batch()
    for record in records:
        while batch.append(key=record.key, value=record.value, timestamp=None) is None:
            await (await producer.send_batch(batch, topic, partition=partition))
            batch = producer.create_batch()
    await (await producer.send_batch(batch, topic, partition=partition))
