"""A service's loop, and the one place that orders its effects: the step, the sends, a sink's write, then offsets."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from aiokafka.errors import KafkaError

from tagstream.errors import TagstreamError
from tagstream.messages_pb2 import Event
from tagstream_services.monitoring import metrics
from tagstream_services.monitoring.health import HealthCheck
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.clients import OutgoingRecord, Record
from tagstream_services.runtime.kafka.cluster import DEAD_LETTERS
from tagstream_services.runtime.kafka.faust_app import batch_app
from tagstream_services.runtime.kafka.faust_consumer import Fetch
from tagstream_services.runtime.kafka.handlers import Handler, Outcome, Positions, TooManyHolds
from tagstream_services.runtime.kafka.positions import PositionMoved
from tagstream_services.runtime.kafka.settings import KafkaSettings
from tagstream_services.runtime.kafka.stalls import StalledPartitions, UnreadableBatch
from tagstream_services.runtime.step_runner import SYNC_SECONDS
from tagstream_services.runtime.steps import PAUSE_SECONDS

log = logging.getLogger(__name__)

T = TypeVar("T")

_FETCH_SECONDS, _CATCH_UP_FETCH_SECONDS = 0.25, 0.01
_CATCH_UP_SECONDS = 0.1  # for held sites, between two batches of the others
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.1, 2.0


class Worker:
    """Steps run on the event loop itself: with one batch at a time, it has nothing else to do. Models load beside it.

    A partition's position moves over a fetched span only if that span starts at the position, and once it is handled.
    So whatever the consumer drops is fetched again.
    """

    def __init__(self, handler: Handler, settings: KafkaSettings, health: HealthCheck) -> None:
        self._handler, self._service, self._settings, self._health = handler, handler.service, settings, health
        name = handler.service.name
        self._app = batch_app(settings, name)
        self._sync_at, self._pause, self._backlog = 0.0, self._service.pause_seconds, 0
        self._stalls, self._catching_up = StalledPartitions(), False
        self._messages = metrics.MESSAGES.labels(name)
        self._dead_letters = metrics.DEAD_LETTERS.labels(name)
        self._errors = metrics.ERRORS.labels(name)
        self._batch_seconds = metrics.BATCH_SECONDS.labels(name)
        self._latency_seconds = metrics.LATENCY_SECONDS.labels(name)
        self._lag = metrics.CONSUMER_LAG.labels(name)

    async def run(self) -> None:
        """Work until `HealthCheck.stop`, then commit and leave the group."""
        measuring = asyncio.create_task(self._measure_lag())
        try:
            with clients.translating_errors(self._settings):
                await self._app.start()
                await self._app.consumer.join(self._settings.topic(self._service.reads.name))
            await self._work()
            with suppress(TagstreamError):
                self._handler.runner.sync()
        finally:
            self._health.stop()
            measuring.cancel()
            await self._app.stop()

    async def _work(self) -> None:
        backoff = _FIRST_BACKOFF
        while not self._health.stopping:
            try:
                worked = await self._poll()
            except PositionMoved:
                self._sync_at, self._health.error = 0, None
                self._health.note_progress()
            except TagstreamError as error:  # neither a post's fault nor one site's, so wait for it to pass
                self._sync_at = 0
                self._errors.inc()
                if self._health.error != str(error):
                    log.warning("waiting to try again", extra={"reason": str(error)})
                self._health.error = str(error)
                if not isinstance(error.__cause__, KafkaError):
                    self._health.note_progress()  # a restart would not bring Redis back, but may fix a Kafka client
                await asyncio.sleep(backoff)
                backoff = min(2 * backoff, _LONGEST_BACKOFF)
            else:
                if fault := self._stalls.fault():
                    self._health.error, backoff = fault, _FIRST_BACKOFF
                elif self._health.error and self._app.consumer.joined and (worked or not self._backlog):
                    log.info("working")
                    self._health.error, backoff = None, _FIRST_BACKOFF

    async def _poll(self) -> bool:
        """Fetch a batch and handle it, or put it back. Says whether there was one."""
        consumer = self._app.consumer
        with clients.translating_errors(self._settings):
            paused = self._stalls.paused()
            timeout = _CATCH_UP_FETCH_SECONDS if self._catching_up else _FETCH_SECONDS
            fetch = await consumer.fetch(timeout, self._service.largest_batch, self._pause, paused)
            async with consumer.working:
                try:
                    if spans := await self._align(fetch):
                        await self._handle([record for record in fetch if record.partition in spans], spans)
                except (TagstreamError, KafkaError) as failure:
                    await consumer.seek_to({p: span.start for p, span in fetch.spans.items()})
                    if isinstance(failure, TooManyHolds):
                        await self._retry_held(_LONGEST_BACKOFF)
                    raise
                for error in fetch.unreadable:
                    self._stall(error)
                await self._retry_held(_CATCH_UP_SECONDS)
        return bool(spans)

    async def _retry_held(self, seconds: float) -> None:
        deadline, self._catching_up = time.monotonic() + seconds, False
        while not self._catching_up and (outcome := self._call(self._handler.retry_held, self._app.consumer.done)):
            await self._complete(outcome)
            self._catching_up = time.monotonic() > deadline

    async def _align(self, fetch: Fetch) -> dict[int, range]:
        """Do each second's upkeep, and move the consumer to where the handler wants to go on.

        Returns the spans that start there.
        """
        consumer, starts = self._app.consumer, {p: span.start for p, span in fetch.spans.items()}
        due = time.monotonic() >= self._sync_at
        if (due or fetch.spans) and self._service.step.uses_store:
            self._handler.store.restore_if_wiped()  # or a step would take a wiped site for a new one
        if due:
            self._handler.runner.sync()
            self._handler.sites.evict_over_budget()
            if self._service.step.uses_store:
                self._handler.sites.evict_dropped()
        if not due and all(p in consumer.done and consumer.done[p].offset == start for p, start in starts.items()):
            return fetch.spans
        fetched = await consumer.next_offsets(starts)
        wanted = self._call(self._handler.align, await consumer.positions(fetched))
        moves = {p: start for p, start in starts.items() if p not in wanted}  # put back, for a rebalance or a stall
        moves |= {p: position.offset for p, position in wanted.items() if position.offset != fetched[p]}
        await consumer.seek_to(moves)
        consumer.done.update(wanted)
        if due:
            self._sync_at = time.monotonic() + SYNC_SECONDS
        return {p: span for p, span in fetch.spans.items() if p not in moves}

    def _call(self, method: Callable[[Positions], T], positions: Positions) -> T:
        """Call the handler for the partitions that are not stalled. It may read outside the group, and stall more."""
        stalled = self._stalls.paused()
        while True:
            try:
                return method({p: position for p, position in positions.items() if p not in stalled})
            except UnreadableBatch as error:
                if error.partition in stalled:
                    raise
                stalled.add(error.partition)
                self._stall(error)

    def _stall(self, error: UnreadableBatch) -> None:
        self._stalls.add(error)
        self._errors.inc()
        self._health.note_progress()  # a restart would not help

    async def _handle(self, records: list[Record], spans: Mapping[int, range]) -> None:
        started = time.perf_counter()
        *earlier, last = self._handler.split(records)
        for part in earlier:
            await self._complete(self._handler.handle(part, dict(self._app.consumer.done)))
        outcome = self._handler.handle(last, dict(self._app.consumer.done))
        outcome.extend_to({p: span.stop for p, span in spans.items()})
        await self._complete(outcome)
        self._messages.inc(len(records))
        self._batch_seconds.observe(time.perf_counter() - started)
        if self._service.pause_seconds != PAUSE_SECONDS:  # a replay sends more only once these are handled
            subjects = (subject for _, batch in outcome.batches for subject in batch.subjects())
            replayed = any(isinstance(subject, Event) and subject.replay for subject in subjects)
            self._pause = PAUSE_SECONDS if replayed else self._service.pause_seconds

    async def _complete(self, outcome: Outcome) -> None:
        topic = self._settings.topic(DEAD_LETTERS)
        letters = [
            OutgoingRecord(topic, letter.partition, letter.key or None, letter.SerializeToString())
            for letter in outcome.dead_letters
        ]
        await self._app.producer.deliver(outcome.outputs + letters)
        self._handler.finish(outcome)
        self._app.consumer.done.update(outcome.end)

        self._health.note_progress()
        self._dead_letters.inc(len(letters))
        now, arrivals = time.time(), Counter(outcome.arrivals_ms())
        for arrival_ms, times in arrivals.items():
            self._latency_seconds.observe_times(max(0, now - arrival_ms / 1000), times)

    async def _measure_lag(self) -> None:
        """An empty fetch looks the same when the group has stalled. Only a lag of zero shows that all is well."""
        while True:
            await asyncio.sleep(SYNC_SECONDS)
            if self._app.consumer.joined:
                with suppress(KafkaError, TimeoutError):
                    async with asyncio.timeout(clients.TIMEOUT):
                        self._backlog = await self._app.consumer.lag()
                    self._lag.set(self._backlog)
                    if not self._backlog:
                        self._health.note_progress()
