"""A service's consumer, which fetches whole batches and commits only what was handled."""

import asyncio
import logging
import time
import traceback
from collections.abc import Container, Coroutine, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.fetcher import FetchError
from aiokafka.errors import CommitFailedError, IllegalStateError, KafkaError, RequestTimedOutError

from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.clients import Record
from tagstream_services.runtime.kafka.compression import within_fetch_limit
from tagstream_services.runtime.kafka.faust_import import driver, faust_log
from tagstream_services.runtime.kafka.positions import Position
from tagstream_services.runtime.kafka.stalls import UnreadableBatch

log = logging.getLogger(__name__)

T = TypeVar("T")


class Fetch(list[Record]):
    """Records, and by partition the offsets that they cover. An offset in a span with no record here has none."""

    def __init__(self) -> None:
        self.spans: dict[int, range] = {}
        self.unreadable: list[UnreadableBatch] = []


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = faust_log
    app: Any

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        """Faust's would read aborted transactions, and let a fetch of quiet partitions hold up a busy one for 1.5 s."""
        session_ms = round(self.app.kafka.session_timeout * 1000)
        rebalance_ms = max(30_000, session_ms)
        own = {"fetch_max_wait_ms": 100, "heartbeat_interval_ms": 1000, "max_poll_interval_ms": 1_000_000}
        options = self.app.options_for(AIOKafkaConsumer, own)
        # A join is answered only after the rebalance.
        options["request_timeout_ms"] = max(options.get("request_timeout_ms", 0), rebalance_ms + 5000)
        return AIOKafkaConsumer(
            **options,
            group_id=self.app.conf.id,
            session_timeout_ms=session_ms,
            rebalance_timeout_ms=rebalance_ms,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
        )


class BatchConsumer(driver.Consumer):
    """Reads one topic, and commits nothing but what its user has put in `done`."""

    logger = faust_log
    app: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.done: dict[int, Position] = {}  # by partition
        self.working = asyncio.Lock()  # held while a batch is handled; a rebalance waits for it
        self.joined = False
        self._topic = ""
        self._fetch_at = 0.0
        self._committed: dict[int, Position] = {}

    @property
    def _client(self) -> AIOKafkaConsumer:
        return self._thread._ensure_consumer()

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def join(self, topic: str) -> None:
        self._topic = topic
        await self.subscribe([topic])

    async def fetch(self, timeout: float, most: int, pause: float, skipped: Container[int] = ()) -> Fetch:
        """After any pause for the last batch, returns as soon as there is a record. Raises the group's errors.

        What a failed or cancelled call has taken is gone from the consumer. `positions` leads back to it.
        """
        return await self._on_thread(self._fetch(timeout, most, pause, skipped))

    async def _fetch(self, timeout: float, most: int, pause: float, skipped: Container[int]) -> Fetch:
        """Not aiokafka's `getmany`, which drops what it has of other partitions if one fails, and hides the spans."""
        client, fetch = self._client, Fetch()
        fetcher, subscription = client._fetcher, client._subscription
        await asyncio.sleep(self._fetch_at - time.monotonic())
        client._coordinator.check_errors()
        client.resume(*(tp for tp in client.paused() if tp.partition not in skipped))
        client.pause(*(tp for tp in client.assignment() if tp.partition in skipped))
        with subscription.fetch_context(), suppress(TimeoutError):
            if subscription.reassignment_in_progress or not fetcher._records:
                async with asyncio.timeout(timeout):
                    await fetcher._create_fetch_waiter()
        for tp in [] if subscription.reassignment_in_progress else list(fetcher._records):
            if len(fetch) < most and not self._take(tp, most, fetch):
                del fetcher._records[tp]
                fetcher._notify(fetcher._wait_consume_future)
        ends = {p: client.highwater(TopicPartition(self._topic, p)) or 0 for p in fetch.spans}
        if 0 < len(fetch) < most and all(span.stop >= ends[p] for p, span in fetch.spans.items()):
            # Fetching ahead would close the next batch now, and all that comes later would wait a whole turn more.
            client.pause(*client.assignment())
            self._fetch_at = time.monotonic() + pause
        return fetch

    def _take(self, tp: TopicPartition, most: int, fetch: Fetch) -> bool:
        """Fill `fetch` from a partition's buffer. Says whether to keep the buffer, or else fetch its rest again."""
        buffer = self._client._fetcher._records[tp]
        if isinstance(buffer, FetchError):
            if fetch.spans or fetch.unreadable:
                return True  # for the next call to raise
            self._client._fetcher.seek_to(tp, self._client._subscription._assigned_state(tp).position)
            buffer.check_raise()
        if not buffer.check_assignment(tp):
            return False
        records = buffer._partition_records
        start = records.next_fetch_offset
        try:
            fetch.extend(within_fetch_limit(islice(records, most - len(fetch))))
        except Exception as error:  # each decompressor has errors of its own
            where = tp.topic, tp.partition, records.next_fetch_offset
            if after := self.app.kafka.offset_after_skipped(*where):
                log.warning("a batch is given up", extra={"partition": tp.partition, "offset": where[2]})
                records.next_fetch_offset = after
            else:
                fetch.unreadable.append(UnreadableBatch(*where, error, _end_of_batch(error)))
        if span := range(start, records.next_fetch_offset):
            fetch.spans[tp.partition] = span
            buffer._update_position()
        return len(fetch) == most

    async def next_offsets(self, starts: Mapping[int, int]) -> dict[int, int]:
        """For each assigned partition, its offset in `starts` or else, if known yet, the next to be fetched."""

        async def read() -> dict[int, int]:
            assigned = self._client.assignment() if self.joined else ()
            states = {tp.partition: self._client._subscription._assigned_state(tp) for tp in assigned}
            offsets = {p: state.position for p, state in states.items() if state.has_valid_position}
            return offsets | {p: start for p, start in starts.items() if p in states}

        return await self._on_thread(read())

    async def positions(self, offsets: Mapping[int, int]) -> dict[int, Position]:
        """Where to go on in each partition, if the consumer stands at these offsets.

        That is what is `done`, or for a newly assigned partition its last commit. The consumer's offset counts only if
        it is earlier, as after a log was cut short, or as far as the broker has deleted the records before it.
        """
        new = [TopicPartition(self._topic, p) for p in offsets if p not in self.done]
        known = {p: self.done[p] for p in offsets if p in self.done}
        ahead = [TopicPartition(self._topic, p) for p, done in known.items() if offsets[p] > done.offset]
        try:
            async with asyncio.timeout(clients.TIMEOUT):
                found = await self._on_thread(self._client._coordinator.fetch_committed_offsets(new)) if new else {}
                first = await self._on_thread(self._client.beginning_offsets(ahead)) if ahead else {}
        except TimeoutError:
            raise RequestTimedOutError("the partitions' offsets did not come") from None
        positions = {tp.partition: Position.committed(*found.get(tp, (0, ""))) for tp in new}
        for p, done in known.items():
            oldest = first.get(TopicPartition(self._topic, p), 0)
            positions[p] = done.at(min(offsets[p], max(done.offset, oldest)))
            if 0 < done.offset < oldest:
                log.warning("records have expired unread", extra={"topic": self._topic, "partition": p})
        return positions

    async def seek_to(self, offsets: Mapping[int, int]) -> None:
        async def seek() -> None:
            for tp in self._client.assignment():
                if tp.partition in offsets:
                    self._client.seek(tp, offsets[tp.partition])

        if offsets:
            await self._on_thread(seek())

    async def lag(self) -> int:
        """As the broker tells it now, so an answer also shows that the broker is there."""
        ends = await self._on_thread(self._client.end_offsets(list(self._client.assignment())))
        return sum(max(0, end - self.done.get(tp.partition, Position()).offset) for tp, end in ends.items())

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        """Faust calls this every second. A commit that fails only means that some records may be read twice."""
        ours = {tp.partition for tp in self.assignment()}
        due = {p: position for p, position in self.done.items() if p in ours and position != self._committed.get(p)}
        offsets = {TopicPartition(self._topic, p): (position.offset, position.metadata) for p, position in due.items()}
        if not due:
            return False
        try:
            async with asyncio.timeout(clients.TIMEOUT):
                await self._on_thread(self._client.commit(offsets))
        except (KafkaError, TimeoutError) as error:
            rebalanced = isinstance(error, CommitFailedError | IllegalStateError)
            log.log(logging.INFO if rebalanced else logging.WARNING, "offsets not committed: %r", error)
            return False
        self._committed.update(due)
        return True

    async def wait_empty(self) -> None:
        async with self.working:
            await self.force_commit()
            self.done.clear()
            self._committed.clear()

    async def on_partitions_revoked(self, revoked: Any) -> None:
        self.joined = False
        await self.wait_empty()

    async def on_partitions_assigned(self, assigned: Any, generation_id: int = 0) -> None:
        self.joined = True
        log.info("partitions assigned", extra={"partitions": sorted(tp.partition for tp in assigned)})

    def verify_event_path(self, now: float, tp: Any) -> None:
        """Faust's check looks for agents at work. `HealthCheck` takes its place."""

    async def _on_thread(self, call: Coroutine[Any, Any, T]) -> T:
        # Faust's `call_thread` has two workers and cannot cancel, so two calls to a dead broker would block it.
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, self._thread.thread_loop))


def _end_of_batch(error: Exception) -> int | None:
    """Only the frame in which aiokafka failed knows the batch."""
    batches = (frame.f_locals.get("next_batch") for frame, _ in traceback.walk_tb(error.__traceback__))
    return next((batch.next_offset for batch in batches if batch is not None), None)
