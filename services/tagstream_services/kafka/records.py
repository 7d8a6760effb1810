"""From Kafka's records to messages, and back."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple, Protocol, TypeVar

from google.protobuf.message import DecodeError

from tagstream.answers.questions import check_question
from tagstream.errors import InvalidInput
from tagstream.events import DEFAULT_SITE, MAX_EVENT_BYTES, check_event, check_identity
from tagstream.messages_pb2 import Answer, Candidates, Event, Question, Result, Tokens

Message = Event | Tokens | Candidates | Result
M = TypeVar("M", bound=Message)
_Parsed = TypeVar("_Parsed", bound=Message | Question | Answer)

# What a broker takes by default, less room for the key and the batch's header.
MAX_MESSAGE_BYTES = 1_000_000

_EVENT_OF: dict[type, Callable[[Any], Event]] = {
    Event: lambda event: event,
    Tokens: attrgetter("event"),
    Candidates: attrgetter("tokens.event"),
    Result: attrgetter("event"),
}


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
    return _EVENT_OF[type(message)](message)


def key_of(event: Event | Question | Answer) -> bytes:
    return f"{event.site}/{event.id}".encode()


def intake(record: Record) -> Event:
    """A record of `posts`, where sites write, as a checked event that knows its arrival."""
    event = _parse(Event, record, MAX_EVENT_BYTES)
    if not event.site:
        event.site = DEFAULT_SITE
    arrival = event.arrival
    arrival.time_ms, arrival.offset, arrival.partition = record.timestamp, record.offset, record.partition
    return check_event(event)


def decoder(kind: type[M]) -> Callable[[Record], M]:
    """For the topics that services write, whose events `intake` has checked."""

    def decode(record: Record) -> M:
        message = _parse(kind, record, MAX_MESSAGE_BYTES)
        check_identity(event_of(message))  # junk often parses, as a message with nothing in it
        return message

    return decode


def question_in(record: Record) -> Question:
    question = _parse(Question, record, MAX_MESSAGE_BYTES)
    question.site = question.site or DEFAULT_SITE
    return check_question(question)


def answer_in(record: Record) -> Answer:
    """A record of `answers`, as an answer that knows its arrival."""
    answer = _parse(Answer, record, MAX_MESSAGE_BYTES)
    check_identity(Event(site=answer.site, id=answer.id))
    answer.arrival.time_ms, answer.arrival.offset = record.timestamp, record.offset
    return answer


def _parse(kind: type[_Parsed], record: Record, limit: int) -> _Parsed:
    if record.value is None:
        raise InvalidInput("the record has no value; a deletion is an Event with `deleted` set")
    if len(record.value) > limit:
        raise InvalidInput(f"the record has {len(record.value)} bytes; the limit is {limit}")
    try:
        return kind.FromString(record.value)  # type: ignore[return-value]
    except DecodeError:
        raise InvalidInput(f"the record is not a protobuf {kind.DESCRIPTOR.full_name}") from None
