"""A faust app that moves whole batches. Every use of faust's and aiokafka's private API is in this module.

Faust's agents acknowledge a message even when handling or sending it failed, and cost several tasks for each. So the
app runs only faust's producer and its consumer, whose own thread keeps the group's heartbeat while a step blocks.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import faust
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.consumer.fetcher import READ_COMMITTED
from aiokafka.errors import CommitFailedError, IllegalStateError, KafkaError, RequestTimedOutError
from faust.transport.drivers import aiokafka as driver

from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.clients import OutgoingRecord, Record
from tagstream_services.runtime.kafka.positions import Position
from tagstream_services.runtime.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)
_faust_log = logging.getLogger("faust")  # or a subclass would report its every start and stop in our name

T = TypeVar("T")


class BatchProducer(driver.Producer):
    logger = _faust_log
    _needs_restart = False

    def _settings_extra(self) -> Mapping[str, Any]:
        return {"acks": "all", "enable_idempotence": True}

    async def deliver(self, outgoing: Iterable[OutgoingRecord]) -> None:
        """Return once every record is acknowledged. This waits for a broker that is down."""
        if self._needs_restart:
            await self._ensure_producer().stop()
            self._producer = self._new_producer()
            await self._producer.start()
            self._needs_restart = False
        by_partition = defaultdict(list)
        for record in outgoing:
            by_partition[record.topic, record.partition].append(record)
        sends = (_send(self._ensure_producer(), *where, records) for where, records in by_partition.items())
        for failure in await asyncio.gather(*sends, return_exceptions=True):
            if failure:
                self._needs_restart = True  # the broker refuses the gap that it leaves in the sequence numbers
                raise failure


async def _send(
    producer: AIOKafkaProducer, topic: str, partition: int | None, records: Sequence[OutgoingRecord]
) -> None:
    """One batch after the other, so that a failure lets no later record overtake."""
    batch = producer.create_batch()
    for record in records:
        while batch.append(key=record.key, value=record.value, timestamp=None) is None:
            await (await producer.send_batch(batch, topic, partition=partition))
            batch = producer.create_batch()
    await (await producer.send_batch(batch, topic, partition=partition))


class BatchConsumer(driver.Consumer):
    """Reads one topic, and commits nothing but what its user has put in `done`."""

    logger = _faust_log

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

    async def join(self, topic: str) -> None:
        self._topic = topic
        # Faust fixes this at 1.5 s, for which a fetch of quiet partitions would hold up a busy one.
        self._client._fetcher._fetch_max_wait_ms = 100
        # Faust would also read what a site wrote in a transaction and then took back.
        self._client._fetcher._isolation_level = READ_COMMITTED
        await self.subscribe([topic])

    async def fetch(self, timeout: float, most: int, pause: float) -> list[Record]:
        """After any pause for the last batch, returns as soon as there is a record. Raises the group's errors."""
        if not self.joined:
            self._client._coordinator.check_errors()
        fetched = await self._on_thread(self._fetch(timeout, most, pause))
        return [record for records in fetched.values() for record in records]

    async def _fetch(self, timeout: float, most: int, pause: float) -> Any:
        client, fetched = self._client, {}
        await asyncio.sleep(self._fetch_at - time.monotonic())
        client.resume(*client.paused())
        # During a rebalance aiokafka ignores its timeout. It takes records without yielding, so none are lost here.
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * timeout):
                fetched = await client.getmany(timeout_ms=timeout * 1000, max_records=most)
        caught_up = all(records[-1].offset + 1 >= (client.highwater(tp) or 0) for tp, records in fetched.items())
        if caught_up and 0 < sum(map(len, fetched.values())) < most:
            # Fetching ahead would close the next batch now, and all that comes later would wait a whole turn more.
            client.pause(*client.assignment())
            self._fetch_at = time.monotonic() + pause
        return fetched

    async def next_offsets(self, starts: Mapping[int, int]) -> dict[int, int]:
        """For each assigned partition, its offset in `starts` or else, if known yet, the next to be fetched."""

        async def read() -> dict[int, int]:
            assigned = self._client.assignment() if self.joined else ()
            states = {tp.partition: self._client._subscription._assigned_state(tp) for tp in assigned}
            offsets = {p: state.position for p, state in states.items() if state.has_valid_position}
            return offsets | {p: start for p, start in starts.items() if p in states}

        return await self._on_thread(read())

    async def positions(self, offsets: Mapping[int, int]) -> dict[int, Position]:
        """A newly assigned partition starts at its last commit, which says nothing of sites that were held later."""
        new = [TopicPartition(self._topic, p) for p in offsets if p not in self.done]
        try:
            async with asyncio.timeout(clients.TIMEOUT):
                found = await self._on_thread(self._client._coordinator.fetch_committed_offsets(new)) if new else {}
        except TimeoutError:
            raise RequestTimedOutError("the group's committed offsets did not come") from None
        committed = {tp.partition: Position.committed(*found.get(tp, (0, ""))) for tp in new}
        return committed | {p: Position(offset, self.done[p].held) for p, offset in offsets.items() if p in self.done}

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


class BatchApp(faust.App):
    logger = _faust_log
    producer: BatchProducer
    consumer: BatchConsumer

    def on_init_dependencies(self) -> Iterable[Any]:
        transport: Any = self.transport
        transport.Producer, transport.Consumer = BatchProducer, BatchConsumer
        return [self.producer, self.consumer]

    async def on_first_start(self) -> None:
        """There are no tables, so no folder is made for them."""

    async def on_started(self) -> None:
        """Nor is their recovery awaited."""

    async def on_stop(self) -> None:
        """The consumer commits as it stops."""

    def on_rebalance_start(self) -> None:
        """The consumer handles rebalances."""


def batch_app(settings: KafkaSettings, service: str) -> BatchApp:
    """Call this inside the event loop that the app is to run on."""
    return BatchApp(
        settings.group(service),
        loop=asyncio.get_running_loop(),
        broker=[f"kafka://{server}" for server in settings.server_list],
        broker_client_id=f"tagstream-{service}",
        broker_credentials=_credentials(settings),
        broker_commit_interval=1.0,
        broker_heartbeat_interval=1.0,
        broker_session_timeout=settings.session_timeout,
        broker_rebalance_timeout=max(30, settings.session_timeout),
        broker_request_timeout=max(30, settings.session_timeout) + 5,  # a join is answered only after the rebalance
        consumer_auto_offset_reset="earliest",
        consumer_max_fetch_size=1024 * 1024,  # for each partition, and all that is ever buffered
        producer_linger=0,
        producer_max_batch_size=512 * 1024,
        producer_request_timeout=15,
        table_standby_replicas=0,  # selects Kafka's usual round-robin assignment
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )


def _credentials(settings: KafkaSettings) -> Any:
    context = clients.security(settings).get("ssl_context")
    if settings.uses_sasl:
        return faust.SASLCredentials(
            username=settings.sasl_username,
            password=settings.sasl_password,
            mechanism=settings.sasl_mechanism,
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None
