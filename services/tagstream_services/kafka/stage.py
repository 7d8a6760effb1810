"""A step between two topics: what becomes of each record of a batch. Nothing here talks to Kafka."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import DeadLetter, Event
from tagstream_services.kafka.records import MAX_MESSAGE_BYTES, M, Message, Outgoing, Record, event_of, key_of

log = logging.getLogger(__name__)

T = TypeVar("T")

# More than a broker takes by default, and little enough that a key and a value fit in one dead letter.
MAX_KEPT_BYTES = 1536 * 1024


class OutOfStep(Exception):
    """The batch is not the one that the stage needs next. `Stage.tend` knows where to go on."""


@dataclass
class Outcome:
    """A batch is done once its outputs and dead letters are acknowledged, and `finish` has then returned."""

    service: str
    outputs: list[Outgoing] = field(default_factory=list)
    dead_letters: list[DeadLetter] = field(default_factory=list)
    arrivals_ms: list[int] = field(default_factory=list)
    finish: Callable[[], None] = lambda: None

    def reject(self, record: Record, reason: str, event: Event | None = None) -> None:
        key, value = record.key or b"", record.value or b""
        if max(len(key), len(value)) > MAX_KEPT_BYTES:
            reason += f" (only the first {MAX_KEPT_BYTES} bytes are kept here)"
        self.dead_letters.append(
            DeadLetter(
                service=self.service,
                reason=reason,
                topic=record.topic,
                partition=record.partition,
                offset=record.offset,
                key=key[:MAX_KEPT_BYTES],
                value=value[:MAX_KEPT_BYTES],
                time_ms=time.time_ns() // 1_000_000,
            )
        )
        place = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        post = {"site": event.site, "post": event.id} if event else {}
        log.warning("dead letter", extra={"reason": reason} | place | post)

    def apply(
        self, decode: Callable[[Record], M], step: Callable[[list[M]], T], records: Sequence[Record]
    ) -> Iterator[tuple[list[tuple[Record, M]], T]]:
        """Runs of good records, in order, each with what the step made of it. The bad ones are rejected."""
        decoded = []
        for record in records:
            try:
                decoded.append((record, decode(record)))
            except InvalidInput as error:
                self.reject(record, str(error))
        runs = [decoded] if decoded else []
        while runs:
            run = runs.pop()
            try:
                made = step([message for _, message in run])
            except InvalidInput as error:
                if half := len(run) // 2:
                    runs += run[half:], run[:half]
                else:
                    self.reject(run[0][0], str(error), event_of(run[0][1]))
            else:
                self.arrivals_ms += [event_of(message).arrival.time_ms for _, message in run]
                yield run, made


class Stage(ABC):
    """Both methods block. After `Unavailable` or `OutOfStep`, the same records are offered again."""

    largest_batch = 500
    # Between small batches. Each costs milliseconds, so unpaced, light steps would take the processor from heavy ones.
    pace_seconds = 0.02

    @abstractmethod
    def handle(self, records: Sequence[Record], outcome: Outcome) -> None:
        """Fill in the outcome. Each partition's records come in order."""

    def tend(self, positions: Mapping[int, int]) -> Mapping[int, int]:
        """Called between batches about once a second, with the next offset of each of this instance's partitions.

        Returns those that are to be read from elsewhere.
        """
        return {}


@dataclass
class Transform(Stage, Generic[M]):
    """Writes one message for each that it reads, to the partition of the same number."""

    decode: Callable[[Record], M]
    step: Callable[[list[M]], Sequence[Message]]
    topic: str
    upkeep: Callable[[], None] = lambda: None

    def handle(self, records: Sequence[Record], outcome: Outcome) -> None:
        for run, outputs in outcome.apply(self.decode, self.step, records):
            for (record, _), output in zip(run, outputs, strict=True):
                event, value = event_of(output), output.SerializeToString()
                if len(value) > MAX_MESSAGE_BYTES:
                    outcome.reject(
                        record, f"its output has {len(value)} bytes; the limit is {MAX_MESSAGE_BYTES}", event
                    )
                else:
                    outcome.outputs.append(Outgoing(self.topic, record.partition, key_of(event), value))

    def tend(self, positions: Mapping[int, int]) -> Mapping[int, int]:
        self.upkeep()
        return {}
