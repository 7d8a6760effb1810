"""Dead letters: making them, reading them, and sending their records again."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from google.protobuf.message import DecodeError
from kafka import TopicPartition

from tagstream.errors import InvalidInput
from tagstream.events import MAX_ID_LENGTH, now_ms
from tagstream.messages_pb2 import DeadLetter
from tagstream_services.runtime.base import DeadLetterSummary
from tagstream_services.runtime.batches import MAX_MESSAGE_BYTES
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.clients import OutgoingRecord, Record
from tagstream_services.runtime.kafka.cluster import DEAD_LETTERS, Cluster, Spans
from tagstream_services.runtime.kafka.producer import Producer

# More than a broker takes by default, and little enough that a key and a value fit in one dead letter.
MAX_KEPT_BYTES = 1536 * 1024
RECENT = 200  # of all sites together
_LONGEST_FIELD = 4 * MAX_ID_LENGTH  # of a summary

_LetterId = tuple[str, str, int, int]  # equal if one service rejected one record twice


def dead_letter(service: str, record: Record, reason: str) -> DeadLetter:
    key, value = record.key or b"", record.value or b""
    if max(len(key), len(value)) > MAX_KEPT_BYTES:
        reason += f" (only the first {MAX_KEPT_BYTES} bytes are kept here)"
    return DeadLetter(
        service=service,
        reason=reason,
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        key=key[:MAX_KEPT_BYTES],
        value=value[:MAX_KEPT_BYTES],
        time_ms=now_ms(),
    )


def read_dead_letters(cluster: Cluster) -> list[DeadLetter]:
    """All that the topic holds now, oldest first. A record that a service rejected twice is listed once."""
    letters: dict[_LetterId, DeadLetter] = {}
    for letter_id, letter in _read(cluster, cluster.spans(DEAD_LETTERS)):
        letters.setdefault(letter_id, letter)
    return sorted(letters.values(), key=lambda letter: letter.time_ms)


def parse_dead_letters(records: Iterable[Record]) -> Iterator[DeadLetter]:
    for record in records:
        with suppress(DecodeError):  # junk on this topic is skipped
            if (letter := DeadLetter.FromString(record.value or b"")).service:
                yield letter


def resend_dead_letters(cluster: Cluster, letters: Iterable[DeadLetter]) -> int:
    """Put the records back where they came from, and return how many. Those too large for any service are left out.

    The letters stay on their topic. A record that returns to `posts` counts as a new, later event.
    """
    ours, records = {cluster.settings.topic(topic.name) for topic in cluster.pipeline.topics}, []
    for letter in letters:
        if letter.topic not in ours:
            raise InvalidInput(f"a dead letter names the topic {letter.topic[:80]!r}, which is not one of ours")
        if len(letter.key) + len(letter.value) <= MAX_MESSAGE_BYTES:
            records.append(OutgoingRecord(letter.topic, letter.partition, letter.key or None, letter.value))
    with Producer(cluster, clients.TIMEOUT) as producer:
        return len(producer.send_records(records))


class RecentDeadLetters:
    """The newest dead letters, without their records. Each call reads only what has come since the last."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._reached: dict[TopicPartition, int] = {}
        self._letters: dict[_LetterId, DeadLetterSummary] = {}

    def read(self) -> list[DeadLetterSummary]:
        """Newest first."""
        spans = self._cluster.spans(DEAD_LETTERS)
        unread = {p: range(max(span.start, self._reached.get(p, 0)), span.stop)[-RECENT:] for p, span in spans.items()}
        self._letters |= {letter_id: _summary(letter) for letter_id, letter in _read(self._cluster, unread)}
        self._reached = {partition: span.stop for partition, span in spans.items()}
        self._letters = dict(sorted(self._letters.items(), key=lambda pair: -pair[1].time)[:RECENT])
        return list(self._letters.values())


def _read(cluster: Cluster, spans: Spans) -> Iterator[tuple[_LetterId, DeadLetter]]:
    if any(spans.values()):
        with clients.reader(cluster.settings) as reader:
            for records in clients.read_spans(reader, spans):
                for letter in parse_dead_letters(records):
                    yield (letter.service, letter.topic, letter.partition, letter.offset), letter


def _summary(letter: DeadLetter) -> DeadLetterSummary:
    key = letter.key[:_LONGEST_FIELD].decode(errors="replace")
    site, slash, post = key.partition("/")
    owner, post = (site, post) if site and slash else (None, key)
    service, reason = letter.service[:_LONGEST_FIELD], letter.reason[:_LONGEST_FIELD]
    return DeadLetterSummary(letter.time_ms / 1000, owner, post, service, reason)
