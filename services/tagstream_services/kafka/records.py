"""From Kafka's records to messages, and back."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar, cast

from google.protobuf.message import DecodeError

from tagstream.errors import InvalidInput
from tagstream.events import DEFAULT_SITE, MAX_EVENT_BYTES, check_event
from tagstream.messages_pb2 import Answer, Candidates, Event, Question, Result, Tokens

Message = Event | Tokens | Candidates | Result
M = TypeVar("M", bound=Message)

# What a broker takes by default, less room for the key and the batch's header.
MAX_MESSAGE_BYTES = 1_000_000


class Record(Protocol):
    """As aiokafka and kafka-python both give it."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


class Outgoing(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes


def event_of(message: Message) -> Event:
    if isinstance(message, Candidates):
        return message.tokens.event
    return message if isinstance(message, Event) else message.event


def key_of(event: Event | Question | Answer) -> bytes:
    return f"{event.site}/{event.id}".encode()


def intake(record: Record) -> Event:
    """A record of `posts`, where sites write, as a checked event that knows its arrival."""
    event = _parse(Event, record, MAX_EVENT_BYTES)
    event.site = event.site or DEFAULT_SITE
    event.arrival.time_ms = record.timestamp
    event.arrival.offset = record.offset
    return check_event(event)


def decoder(kind: type[M]) -> Callable[[Record], M]:
    """For the topics that services write."""

    def decode(record: Record) -> M:
        message = _parse(kind, record, MAX_MESSAGE_BYTES)
        check_event(event_of(message))  # junk often parses, as a message with nothing in it
        return message

    return decode


def _parse(kind: type[M], record: Record, limit: int) -> M:
    if record.value is None:
        raise InvalidInput("the record has no value; a deletion is an Event with `deleted` set")
    if len(record.value) > limit:
        raise InvalidInput(f"the record has {len(record.value)} bytes; the limit is {limit}")
    try:
        return cast(M, kind.FromString(record.value))
    except DecodeError:
        raise InvalidInput(f"the record is not a protobuf {kind.DESCRIPTOR.full_name}") from None
