"""Reading dead letters, and giving them another try."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from google.protobuf.message import DecodeError

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import DeadLetter
from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.records import MAX_MESSAGE_BYTES, Record
from tagstream_services.kafka.sender import Sender
from tagstream_services.kafka.settings import KafkaSettings


def read(settings: KafkaSettings) -> list[DeadLetter]:
    """All that the topic holds now, oldest first. A record that a service rejected twice is listed once."""
    with clients.admin(settings) as admin:
        count = topics.partition_counts(admin, settings).get("dead-letters")
        if not count:
            return []
        spans = topics.spans(admin, topics.partitions(settings, "dead-letters", count))
    letters: dict[tuple[str, str, int, int], DeadLetter] = {}
    with clients.reader(settings) as reader:
        for records in topics.read_spans(reader, spans):
            for letter in letters_in(records):
                letters.setdefault((letter.service, letter.topic, letter.partition, letter.offset), letter)
    return sorted(letters.values(), key=lambda letter: letter.time_ms)


def letters_in(records: Iterable[Record]) -> Iterator[DeadLetter]:
    for record in records:
        with suppress(DecodeError):  # junk has nowhere further to go
            if (letter := DeadLetter.FromString(record.value or b"")).service:
                yield letter


def resend(settings: KafkaSettings, letters: Iterable[DeadLetter]) -> int:
    """Put the records back where they came from, and return how many. Those too large for any service are left out.

    The letters stay on their topic. A record that returns to `posts` counts as a new, later event.
    """
    ours = {settings.topic(name) for name in topics.TOPICS}
    by_topic = defaultdict(list)
    for letter in letters:
        if letter.topic not in ours:
            raise InvalidInput(f"a dead letter names the topic {letter.topic[:80]!r}, which is not one of ours")
        if len(letter.key) + len(letter.value) <= MAX_MESSAGE_BYTES:
            by_topic[letter.topic].append((letter.key or None, letter.value, letter.partition))
    with Sender(settings, clients.TIMEOUT) as sender:
        return sum(len(sender.send_records(topic, records)) for topic, records in by_topic.items())
