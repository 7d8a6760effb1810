"""Dead letters: making them, reading them, sending their records again, and erasing them."""

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse

from google.protobuf.message import DecodeError

from tagstream.attribution import author_name
from tagstream.erasure import Selection
from tagstream.errors import InvalidInput, InvalidPost
from tagstream.events import DEFAULT_SITE, MAX_ID_LENGTH, now_ms
from tagstream.messages_pb2 import DeadLetter, Event
from tagstream_services.runtime.base import DeadLetterSummary
from tagstream_services.runtime.batches import MAX_MESSAGE_BYTES
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.blocks import CODECS, is_block
from tagstream_services.runtime.kafka.clients import OutgoingRecord, Record
from tagstream_services.runtime.kafka.cluster import DEAD_LETTERS, MAX_LETTER_BYTES, Cluster, Spans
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


def erase_dead_letters(cluster: Cluster, selection: Selection, posts: Container[str]) -> None:
    """Kafka can only cut off a partition's start. So the other letters there are first written again, at its end."""

    def is_erased(letter: DeadLetter) -> bool:
        if (events := _events_in(letter, cluster)) is None:  # it may hold any of its site's posts
            return _named_by_key(letter).site == selection.site
        return any(one.site == selection.site and (selection.includes(one) or one.id in posts) for one in events)

    for partition, span in cluster.spans(DEAD_LETTERS).items():
        letters = [letter for _, letter in _read(cluster, {partition: span})]
        if len(kept := list(filterfalse(is_erased, letters))) == len(letters):
            continue
        producer = clients.open_producer(cluster.settings, max_request_size=MAX_LETTER_BYTES)
        try:
            with clients.admin(cluster.settings) as admin:
                for letter in kept:  # under its own time, so that it expires no later than it would have
                    record = partition.topic, letter.SerializeToString(), letter.key or None
                    sent = producer.send(*record, partition=partition.partition, timestamp_ms=letter.time_ms)
                    sent.get(clients.TIMEOUT)
                admin.delete_records({partition: span.stop})
        finally:
            clients.close_producer(producer)


def is_of_site(letter: DeadLetter, cluster: Cluster, site: str) -> bool:
    return any(event.site == site for event in _events_in(letter, cluster) or [_named_by_key(letter)])


def _events_in(letter: DeadLetter, cluster: Cluster) -> Sequence[Event] | None:
    """As much of them as can be told: from the record if that is readable, and else from its key.

    None for a block that cannot be read, whose key names only its first post.
    """
    codecs = {cluster.settings.topic(topic.name): CODECS.get(topic.batch) for topic in cluster.pipeline.topics}
    if (codec := codecs.get(letter.topic)) and is_block(letter.value):
        try:
            codec.check(block := codec.parse(letter.value))
        except InvalidPost:
            return None
        return codec.events(block)
    if letter.topic == cluster.settings.topic(cluster.pipeline.posts.name):
        with suppress(DecodeError):
            if (event := Event.FromString(letter.value)).id or event.author:
                return [Event(site=event.site or DEFAULT_SITE, id=event.id, author=author_name(event.author))]
    return [_named_by_key(letter)]


def _named_by_key(letter: DeadLetter) -> Event:
    site, _, post = letter.key.decode(errors="replace").partition("/")
    return Event(site=site, id=post)


class RecentDeadLetters:
    """The newest dead letters, without their records. Each call reads only what has come since the last."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._spans: Spans = {}  # as they were at the last call
        self._letters: dict[_LetterId, DeadLetterSummary] = {}

    def read(self) -> list[DeadLetterSummary]:
        """Newest first."""
        spans = self._cluster.spans(DEAD_LETTERS)
        if any(span.start != self._spans.get(p, span).start for p, span in spans.items()):  # erased or expired
            self._spans, self._letters = {}, {}
        reached = {partition: span.stop for partition, span in self._spans.items()}
        unread = {p: range(max(span.start, reached.get(p, 0)), span.stop)[-RECENT:] for p, span in spans.items()}
        self._letters |= {letter_id: _summary(letter) for letter_id, letter in _read(self._cluster, unread)}
        self._spans = spans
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
