"""The publisher's stages. As for the learner, Redis says how far they have come, in the same write as their work."""

import logging
import threading
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from kafka import TopicPartition

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Result
from tagstream.stores.redis import Advance, PositionMoved, RedisStore
from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.records import Record, answer_in, decoder
from tagstream_services.kafka.settings import KafkaSettings
from tagstream_services.kafka.stage import Outcome, OutOfStep, Stage
from tagstream_services.publisher.draft import Draft, transact
from tagstream_services.publisher.results import draft_answers, draft_results

log = logging.getLogger(__name__)


class _Publishing(Stage):
    """Whatever Redis loses, it loses with the position after it, and so that is read again."""

    topic: str  # also the name of its positions

    def __init__(self, settings: KafkaSettings, store: RedisStore) -> None:
        self._settings, self._store = settings, store

    @abstractmethod
    def _change_for(self, records: Sequence[Record], outcome: Outcome) -> Callable[[Draft], None]: ...

    def handle(self, records: Sequence[Record], outcome: Outcome) -> None:
        stored = self._store.positions(self.topic)
        starts = {record.partition: record.offset for record in reversed(records)}
        if any(offset != stored.get(partition, 0) for partition, offset in starts.items()):
            raise OutOfStep
        advance = {record.partition: (stored.get(record.partition), record.offset + 1) for record in records}
        outcome.finish = partial(self._write, self._change_for(records, outcome), advance)

    def tend(self, positions: Mapping[int, int]) -> Mapping[int, int]:
        stored = self._store.positions(self.topic)
        if all(offset == stored.get(partition, 0) for partition, offset in positions.items()):
            return {}
        resume = {}
        for partition, span in _spans(self._settings, self.topic).items():
            position = stored.get(partition, 0)
            if positions.get(partition, position) == position:
                continue
            place = {"topic": self.topic, "partition": partition, "position": position}
            if span.start <= position <= span.stop:
                log.info("resuming from the position in Redis", extra=place)
            else:
                lost = "records have expired unpublished" if position < span.start else "Kafka has lost records"
                log.error("%s: going on from the oldest that is left", lost, extra=place)
                self._write(lambda _: None, {partition: (stored.get(partition), span.start)})
                position = span.start
            resume[partition] = position
        return resume

    def _write(self, change: Callable[[Draft], None], advance: Advance) -> None:
        try:
            transact(self._store, change, partial(self._store.put_if, reader=self.topic, advance=advance))
        except PositionMoved as error:
            raise OutOfStep from error


class PublishingResults(_Publishing):
    topic = "suggestions"

    def _change_for(self, records: Sequence[Record], outcome: Outcome) -> Callable[[Draft], None]:
        results = [result for run, _ in outcome.apply(decoder(Result), len, records) for _, result in run]
        return partial(draft_results, results=results)


class PublishingAnswers(_Publishing):
    topic = "answers"

    def _change_for(self, records: Sequence[Record], outcome: Outcome) -> Callable[[Draft], None]:
        answers = []
        for record in records:
            try:
                answers.append(answer_in(record))
            except InvalidInput as error:
                outcome.reject(record, str(error))
        return partial(draft_answers, answers=answers)


class CaughtUp:
    """Says whether the courier may deliver. Safe across threads.

    A Redis that has lost writes may hold a delivery whose successor the site already has. So after a start, a restart
    of Redis or a step backwards, nothing is sent until all that the topics then held has been queued again.
    """

    def __init__(self, settings: KafkaSettings, store: RedisStore) -> None:
        self._settings, self._store = settings, store
        self._lock = threading.Lock()
        self._run_id = ""
        self._seen: dict[tuple[str, int], int] = {}
        self._goal: dict[tuple[str, int], int] = {}

    def __call__(self) -> bool:
        names = PublishingResults.topic, PublishingAnswers.topic
        with self._lock:
            reached = {(name, p): offset for name in names for p, offset in self._store.positions(name).items()}
            run_id = self._store.run_id()
            if run_id != self._run_id or any(reached.get(place, 0) < offset for place, offset in self._seen.items()):
                spans = {(name, p): span for name in names for p, span in _spans(self._settings, name).items()}
                self._goal = {place: span.stop for place, span in spans.items() if span}
            self._run_id, self._seen = run_id, reached
            return all(reached.get(place, 0) >= offset for place, offset in self._goal.items())


def _spans(settings: KafkaSettings, name: str) -> dict[int, range]:
    with clients.admin(settings) as admin:
        count = topics.partition_counts(admin, settings).get(name, 0)
        found: dict[TopicPartition, range] = topics.spans(admin, topics.partitions(settings, name, count))
    return {partition.partition: span for partition, span in found.items()}
