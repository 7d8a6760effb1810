"""Writing events to the `posts` topic."""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from kafka import KafkaProducer
from kafka.errors import KafkaTimeoutError

from tagstream.errors import InvalidInput, TagstreamError, Unavailable
from tagstream.events import MAX_EVENT_BYTES, check_event
from tagstream.messages_pb2 import Event
from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.records import key_of
from tagstream_services.kafka.settings import KafkaSettings

_AT_ONCE = 1000


class Place(NamedTuple):
    partition: int
    offset: int


class Sender:
    """Safe across threads. It connects, and creates missing topics, when first used and again after a failure."""

    def __init__(self, settings: KafkaSettings, timeout: float = 3.0) -> None:
        self._settings, self._timeout = settings, timeout
        self._lock = threading.Lock()
        self._producer: KafkaProducer | None = None

    def send(self, events: Iterable[Event]) -> list[Place]:
        """Return each event's place on `posts`, once Kafka has acknowledged them all.

        After `InvalidInput` for an event, none was sent. After `Unavailable` some may have been: send all again.
        """
        records = [(key_of(check_event(event)), event.SerializeToString(), None) for event in events]
        if any(len(value) > MAX_EVENT_BYTES for _, value, _ in records):
            raise InvalidInput(f"an event is above the limit of {MAX_EVENT_BYTES} bytes")
        return self.send_records(self._settings.topic("posts"), records)

    def send_records(self, topic: str, records: Sequence[tuple[bytes | None, bytes, int | None]]) -> list[Place]:
        """The same for keys, values and partitions as they are. Without a partition, the key chooses."""
        places = []
        for start in range(0, len(records), _AT_ONCE):
            producer = self._connect(time.monotonic() + self._timeout)
            # Only from now: if connecting used up the time, each try would fail and make the next connect again.
            deadline = time.monotonic() + self._timeout
            try:
                with clients.translating(self._settings):
                    futures = [
                        producer.send(topic, value, key, partition=partition)
                        for key, value, partition in records[start : start + _AT_ONCE]
                    ]
                    acknowledged = [future.get(_left(deadline)) for future in futures]
            except TagstreamError:
                self._discard(producer)  # or what it still holds would arrive long after the caller was told no
                raise
            places += [Place(record.partition, record.offset) for record in acknowledged]
        return places

    def close(self) -> None:
        self._discard(self._producer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self, deadline: float) -> KafkaProducer:
        if not self._lock.acquire(timeout=_left(deadline)):
            raise Unavailable(f"cannot reach Kafka at {self._settings.servers} just now")
        try:
            if self._producer is None:
                topics.create_topics(self._settings, _left(deadline))
                with clients.translating(self._settings):
                    self._producer = KafkaProducer(
                        **clients.options(self._settings, self._timeout),
                        acks="all",
                        enable_idempotence=True,
                        allow_auto_create_topics=False,
                        batch_size=256 * 1024,
                        max_block_ms=self._timeout * 1000,
                        metrics_enabled=False,
                    )
            return self._producer
        finally:
            self._lock.release()

    def _discard(self, producer: KafkaProducer | None) -> None:
        if producer is self._producer and producer is not None:
            self._producer = None
            producer._sender.force_close()  # `close` alone flushes first, and gives up closing if that times out
            with suppress(KafkaTimeoutError):
                producer.close(timeout=0.5)


def _left(deadline: float) -> float:
    return max(0.05, deadline - time.monotonic())
