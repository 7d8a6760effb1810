"""The learner's stage. Redis, not the consumer group, says how far it has come."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from kafka import TopicPartition

from tagstream.messages_pb2 import Candidates, Entry, Event, TextSettings, Tokens
from tagstream.stores.redis import Advance, PositionMoved, RedisStore
from tagstream_services.documents import settle_text_settings
from tagstream_services.kafka import clients, topics
from tagstream_services.kafka.records import M, Record, decoder, intake
from tagstream_services.kafka.settings import KafkaSettings
from tagstream_services.kafka.stage import Outcome, OutOfStep, Stage
from tagstream_services.models import models

log = logging.getLogger(__name__)

Entries = Mapping[str, Sequence[Entry]]
_Route = tuple[str, str, str]  # the site, model and standby model that tokens name

_REBUILD_SECONDS = 3  # at a stretch, so that signals and rebalances are still heard


@dataclass
class Learning(Stage):
    """Every write names the position that it continues from, so a stale or second learner can write nothing.

    Position `p` is the next offset in partition `p` of `candidates`. Position `~p`, which is negative, is how far
    a rebuild has read partition `p` of `posts`.
    """

    pace_seconds = 0.2  # no suggestion waits for the learner, and each of its writes is work for every scorer

    settings: KafkaSettings
    store: RedisStore
    entries_by_site: Callable[[list[Candidates]], Entries]
    tokenize: Callable[[list[Event]], Sequence[Tokens]]
    _text_settings: dict[str, TextSettings] = field(default_factory=dict, init=False)  # outlives a wiped Redis

    def handle(self, records: Sequence[Record], outcome: Outcome) -> None:
        stored = self.store.positions()
        reached: dict[int, int] = {}
        for record in records:
            if record.partition not in reached and record.offset != stored.get(record.partition, 0):
                raise OutOfStep
            reached[record.partition] = record.offset + 1
        entries = _entries(outcome, decoder(Candidates), self._entries_of_candidates, records)
        # Not before the dead letters are safe: once the position has moved, these records are not read again.
        outcome.finish = partial(self._learn, entries, {p: (stored.get(p), end) for p, end in reached.items()})

    def tend(self, positions: Mapping[int, int]) -> Mapping[int, int]:
        stored = self.store.positions()  # before Kafka is asked, or another learner could seem to be past the end
        topic = self.settings.topic("candidates")
        astray = [TopicPartition(topic, p) for p, offset in positions.items() if offset != stored.get(p, 0)]
        if not astray:
            return {}
        with clients.admin(self.settings) as admin:
            spans = {partition.partition: span for partition, span in topics.spans(admin, astray).items()}
        resume, deadline = {}, time.monotonic() + _REBUILD_SECONDS
        for partition, span in spans.items():
            position = stored.get(partition, 0)
            place = {"partition": partition, "position": position}
            if position > span.stop:
                log.warning("Redis is ahead of Kafka, which has lost records: starting over", extra=place)
                self._learn({}, {key: (stored.get(key), 0) for key in (partition, ~partition)})
            elif position >= span.start:
                log.info("resuming from the position in Redis", extra=place)
            elif time.monotonic() < deadline:
                log.warning("the candidates that Redis lacks have expired: rebuilding from posts", extra=place)
                self._rebuild(partition, stored, span.start, deadline)
            resume[partition] = position if span.start <= position <= span.stop else span.start
        return resume

    def _rebuild(self, partition: int, stored: Mapping[int, int], first_candidate: int, deadline: float) -> None:
        """Learn a further stretch of `posts`. Once all is learned, move on to the candidates that remain.

        Those repeat some of the same events, which the ledger knows by their arrival.
        """
        posts = TopicPartition(self.settings.topic("posts"), partition)
        with clients.admin(self.settings) as admin:
            span = topics.spans(admin, [posts])[posts]
        done = stored.get(~partition)
        if span.start > (done or 0):
            log.error("posts have expired too, and are lost", extra={"partition": partition, "offset": span.start})
        with clients.reader(self.settings) as reader:
            for records in topics.read_spans(reader, {posts: range(max(span.start, done or 0), span.stop)}):
                # The tokenizer has sent, or will send, the dead letters of this outcome.
                entries = _entries(Outcome("learner"), intake, self._entries_of_events, records)
                self._learn(entries, {~partition: (done, records[-1].offset + 1)})
                done = records[-1].offset + 1
                if time.monotonic() > deadline:
                    return
        self._learn({}, {partition: (stored.get(partition), first_candidate), ~partition: (done, span.stop)})

    def _entries_of_candidates(self, candidates: list[Candidates]) -> Entries:
        """Terms mean nothing without their site's text settings, so a Redis that lost those gets them back."""
        awaited = any(one.tokens.event.replay for one in candidates)  # a replay sends more only once these are learned
        self.pace_seconds = Stage.pace_seconds if awaited else Learning.pace_seconds
        routes = [((tokens := one.tokens).event.site, tokens.model, tokens.standby) for one in candidates]
        firsts = {route[0]: one for route, one in zip(reversed(routes), reversed(candidates), strict=True)}
        for site, first in firsts.items():
            if first.tokens.HasField("settings"):
                self._text_settings[site] = settle_text_settings(self.store, site, first.tokens.settings)
        return self.entries_by_site(self._for_present_models(candidates, routes))

    def _for_present_models(self, candidates: list[Candidates], routes: list[_Route]) -> list[Candidates]:
        """What was tokenized for other models than the site now has, as after a wipe, is tokenized again."""

        def is_stale(site: str, model: str, standby: str) -> bool:
            return {model or site, standby or None} != {*models(self.store, site)}

        current = list(candidates)
        if stale_routes := {route for route in set(routes) if is_stale(*route)}:
            stale = [place for place, route in enumerate(routes) if route in stale_routes]
            for place, tokens in zip(stale, self.tokenize([candidates[p].tokens.event for p in stale]), strict=True):
                current[place] = Candidates(tokens=tokens)
        return current

    def _entries_of_events(self, events: list[Event]) -> Entries:
        for site in {event.site for event in events} & self._text_settings.keys():
            settle_text_settings(self.store, site, self._text_settings[site])
        return self.entries_by_site([Candidates(tokens=tokens) for tokens in self.tokenize(events)])

    def _learn(self, entries: Entries, advance: Advance) -> None:
        try:
            self.store.learn(entries, advance)
        except PositionMoved as error:
            raise OutOfStep from error


def _entries(
    outcome: Outcome, decode: Callable[[Record], M], step: Callable[[list[M]], Entries], records: Sequence[Record]
) -> Entries:
    entries: dict[str, list[Entry]] = defaultdict(list)
    for _, some in outcome.apply(decode, step, records):
        for site, offered in some.items():
            entries[site] += offered
    return entries
