"""Writing records from outside the services: the gateway's posts, a replay's, and dead letters that are sent again."""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from kafka import KafkaProducer

from tagstream.errors import TagstreamError, Unavailable
from tagstream.messages_pb2 import Arrival
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.clients import OutgoingRecord, record_key
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.steps import Topic

_AT_ONCE = 1000


class RecordLocation(NamedTuple):
    partition: int
    offset: int


class Producer(AbstractContextManager["Producer"]):
    """Safe across threads. It connects, and creates missing topics, when first used and again after a failure."""

    def __init__(self, cluster: Cluster, timeout: float = 3.0) -> None:
        self._cluster, self._settings, self._timeout = cluster, cluster.settings, timeout
        self._lock = threading.Lock()
        self._producer: KafkaProducer | None = None

    def send(self, topic: Topic, messages: Iterable[Any]) -> list[RecordLocation]:
        """Returns once Kafka has acknowledged them all. After `Unavailable` some may have been sent: send all again."""
        return self.send_records(self._records(topic, messages))

    def arrivals_of(self, topic: Topic, messages: Iterable[Any]) -> list[Arrival]:
        """As `send`, and returns the arrivals that the services will give the messages."""
        acknowledged = self._acknowledged(self._records(topic, messages))
        return [Arrival(time_ms=one.timestamp, offset=one.offset, partition=one.partition) for one in acknowledged]

    def send_records(self, records: Sequence[OutgoingRecord]) -> list[RecordLocation]:
        return [RecordLocation(record.partition, record.offset) for record in self._acknowledged(records)]

    def close(self) -> None:
        self._discard(self._producer)

    def __exit__(self, *_: object) -> None:
        self.close()

    def _records(self, topic: Topic, messages: Iterable[Any]) -> list[OutgoingRecord]:
        name = self._settings.topic(topic.name)
        return [OutgoingRecord(name, None, record_key(message), message.SerializeToString()) for message in messages]

    def _acknowledged(self, records: Sequence[OutgoingRecord]) -> list[Any]:
        acknowledged = []
        for start in range(0, len(records), _AT_ONCE):
            producer = self._connect(time.monotonic() + self._timeout)
            # Only from now: if connecting used up the time, each try would fail and make the next connect again.
            deadline = time.monotonic() + self._timeout
            try:
                with clients.translating_errors(self._settings):
                    futures = [
                        producer.send(topic, value, key, partition=partition)
                        for topic, partition, key, value in records[start : start + _AT_ONCE]
                    ]
                    acknowledged += [future.get(_seconds_left(deadline)) for future in futures]
            except TagstreamError:
                self._discard(producer)  # or what it still holds would arrive long after the caller was told no
                raise
        return acknowledged

    def _connect(self, deadline: float) -> KafkaProducer:
        if not self._lock.acquire(timeout=_seconds_left(deadline)):
            raise Unavailable(f"cannot reach Kafka at {self._settings.servers} just now")
        try:
            if self._producer is None:
                self._cluster.create_topics(_seconds_left(deadline))
                self._producer = clients.open_producer(self._settings, self._timeout)
            return self._producer
        finally:
            self._lock.release()

    def _discard(self, producer: KafkaProducer | None) -> None:
        if producer is self._producer and producer is not None:
            self._producer = None
            clients.close_producer(producer)


def _seconds_left(deadline: float) -> float:
    return max(0.05, deadline - time.monotonic())
