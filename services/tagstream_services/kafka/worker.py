"""A service's loop, and the one place that orders its effects: step, sends, the stage's own write, then offsets."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from aiokafka.errors import KafkaError

from tagstream.errors import Unavailable
from tagstream_services import metrics
from tagstream_services.kafka import clients
from tagstream_services.kafka.faust_app import batch_app
from tagstream_services.kafka.health import Health
from tagstream_services.kafka.records import Outgoing, Record
from tagstream_services.kafka.settings import KafkaSettings
from tagstream_services.kafka.stage import Outcome, OutOfStep, Stage

log = logging.getLogger(__name__)

_TEND_SECONDS = 1.0
_FETCH_SECONDS = 0.25
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


class Worker:
    """Steps run on the event loop itself: with one batch in hand at a time, it has nothing else to do."""

    def __init__(self, name: str, topic: str, stage: Stage, settings: KafkaSettings, health: Health) -> None:
        self._name, self._topic, self._stage, self._settings, self._health = name, topic, stage, settings, health
        self._app = batch_app(settings, name)
        self._tend_at = 0.0
        self._backlog = 0
        self._messages = metrics.MESSAGES.labels(name)
        self._dead_letters = metrics.DEAD_LETTERS.labels(name)
        self._errors = metrics.ERRORS.labels(name)
        self._batch_seconds = metrics.BATCH_SECONDS.labels(name)
        self._latency_seconds = metrics.LATENCY_SECONDS.labels(name)
        self._lag = metrics.CONSUMER_LAG.labels(name)

    async def run(self) -> None:
        """Work until `Health.stop`, then commit and leave the group."""
        measuring = asyncio.create_task(self._measure_lag())
        try:
            with clients.translating(self._settings):
                await self._app.start()
                await self._app.consumer.join(self._topic)
            await self._work()
        finally:
            self._health.stop()
            measuring.cancel()
            await self._app.stop()

    async def _work(self) -> None:
        pause = _FIRST_PAUSE
        while not self._health.stopping:
            try:
                worked = await self._turn()
            except OutOfStep:
                self._tend_at = 0
                self._health.trouble = None
                self._health.beat()
            except Unavailable as error:
                self._tend_at = 0
                self._errors.inc()
                if self._health.trouble != str(error):
                    log.warning("waiting to try again", extra={"reason": str(error)})
                self._health.trouble = str(error)
                if not isinstance(error.__cause__, KafkaError):
                    self._health.beat()  # a restart would not bring Redis back, but may mend a Kafka client
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                if self._health.trouble and self._app.consumer.joined and (worked or not self._backlog):
                    log.info("working")
                    self._health.trouble, pause = None, _FIRST_PAUSE

    async def _turn(self) -> bool:
        """Fetch a batch and see it through, or put it back. Says whether there was one."""
        consumer = self._app.consumer
        with clients.translating(self._settings):
            records = await consumer.fetch(_FETCH_SECONDS, self._stage.largest_batch, self._stage.pace_seconds)
            async with consumer.in_hand:
                starts = {record.partition: record.offset for record in reversed(records)}
                try:
                    if time.monotonic() >= self._tend_at:
                        records = await self._tend(records, starts)
                    if records:
                        await self._handle(records)
                except (Unavailable, OutOfStep, KafkaError):
                    await consumer.move_to({record.partition: record.offset for record in reversed(records)})
                    raise
        return bool(records)

    async def _tend(self, records: list[Record], starts: dict[int, int]) -> list[Record]:
        """Returns the records that are still wanted."""
        consumer = self._app.consumer
        positions = await consumer.positions() | starts
        consumer.done.update(positions)
        moves = self._stage.tend(positions)
        await consumer.move_to(moves)
        self._tend_at = time.monotonic() + _TEND_SECONDS
        return [record for record in records if record.partition not in moves]

    async def _handle(self, records: Sequence[Record]) -> None:
        started = time.perf_counter()
        outcome = Outcome(self._name)
        self._stage.handle(records, outcome)
        topic = self._settings.topic("dead-letters")
        letters = [
            Outgoing(topic, letter.partition, letter.key or None, letter.SerializeToString())
            for letter in outcome.dead_letters
        ]
        await self._app.producer.deliver(outcome.outputs + letters)
        outcome.finish()
        self._app.consumer.done.update({record.partition: record.offset + 1 for record in records})

        self._health.beat()
        self._messages.inc(len(records))
        self._dead_letters.inc(len(letters))
        self._batch_seconds.observe(time.perf_counter() - started)
        now = time.time()
        for arrival_ms, times in Counter(outcome.arrivals_ms).items():
            self._latency_seconds.observe_times(max(0, now - arrival_ms / 1000), times)

    async def _measure_lag(self) -> None:
        """An empty fetch looks the same when the group has stalled. Only a lag of zero shows that all is well."""
        while True:
            await asyncio.sleep(_TEND_SECONDS)
            if self._app.consumer.joined:
                with suppress(KafkaError, TimeoutError):
                    async with asyncio.timeout(clients.TIMEOUT):
                        self._backlog = await self._app.consumer.lag()
                    self._lag.set(self._backlog)
                    if not self._backlog:
                        self._health.beat()
