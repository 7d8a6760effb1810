"""The newest dead letters, without the records in them."""

from typing import Any, NamedTuple

from kafka import TopicPartition

from tagstream.events import MAX_ID_LENGTH
from tagstream.messages_pb2 import DeadLetter
from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.dead_letters import letters_in
from tagstream_services.kafka.settings import KafkaSettings

KEPT = 200  # of all sites together
_LONGEST = 4 * MAX_ID_LENGTH


class Letter(NamedTuple):
    time: float
    site: str | None  # as the record's key names it
    post: str
    service: str
    reason: str


class RecentLetters:
    """Each call reads only what has come since the last, and no more of that than could be kept."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._reached: dict[TopicPartition, int] = {}
        self._letters: dict[Any, Letter] = {}  # by service and record, as one can be rejected twice

    def read(self) -> list[Letter]:
        """Newest first."""
        with clients.admin(self._settings) as admin:
            count = topics.partition_counts(admin, self._settings).get("dead-letters")
            spans = topics.spans(admin, topics.partitions(self._settings, "dead-letters", count)) if count else {}
        unread = {at: range(max(span.start, self._reached.get(at, 0)), span.stop)[-KEPT:] for at, span in spans.items()}
        if any(unread.values()):
            with clients.reader(self._settings) as reader:
                for records in topics.read_spans(reader, unread):
                    for letter in letters_in(records):
                        place = letter.service, letter.topic, letter.partition, letter.offset
                        self._letters[place] = _summary(letter)
        self._reached = {partition: span.stop for partition, span in spans.items()}
        self._letters = dict(sorted(self._letters.items(), key=lambda pair: -pair[1].time)[:KEPT])
        return list(self._letters.values())


def _summary(letter: DeadLetter) -> Letter:
    key = letter.key[:_LONGEST].decode(errors="replace")
    site, slash, post = key.partition("/")
    owner, post = (site, post) if site and slash else (None, key)
    return Letter(letter.time_ms / 1000, owner, post, letter.service[:_LONGEST], letter.reason[:_LONGEST])
