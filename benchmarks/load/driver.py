"""Sending posts into a pipeline and seeing them come out.

Posts are dealt to the partitions in turn. A result has the partition and the offset of its post, as long as none is
lost or repeated, so no result is decoded: `Driver.drain` and the keys that `Driver.listen` compares make sure of it.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import islice
from typing import Any

import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from numpy.typing import NDArray

from benchmarks.load.pipeline import RunningPipeline
from benchmarks.load.traffic import Traffic

POLL_SECONDS = 0.05
_STALL_SECONDS = 60
_AT_ONCE = 5000


class Driver:
    def __init__(self, pipeline: RunningPipeline, producer: AIOKafkaProducer, consumer: AIOKafkaConsumer) -> None:
        self.pipeline, self._producer, self._consumer = pipeline, producer, consumer
        self._posts, self._width = pipeline.settings.topic("posts"), pipeline.settings.partitions
        self._results = [TopicPartition(pipeline.settings.topic("suggestions"), p) for p in range(self._width)]
        self.sent = 0

    async def send(self, traffic: Traffic, posts: int) -> None:
        """Returns once the broker has them."""
        for left in range(posts, 0, -_AT_ONCE):
            batches = defaultdict[int, Any](self._producer.create_batch)
            for number, (key, value) in enumerate(islice(traffic, min(left, _AT_ONCE)), self.sent):
                if batches[number % self._width].append(key=key, value=value, timestamp=None) is None:
                    raise ValueError("these posts are too long for the generator's batches")
            acks = [await self._producer.send_batch(batch, self._posts, partition=p) for p, batch in batches.items()]
            await asyncio.gather(*acks)
            self.sent += min(left, _AT_ONCE)

    async def send_on_schedule(self, traffic: Traffic, posts: int, rate: float, start: float, tick: float) -> None:
        """Post `n` is due `n / rate` seconds after `start`. Each tick sends all that is due, however late it comes."""
        first = self.sent
        while self.sent < first + posts:
            now = time.perf_counter()
            await self.send(traffic, first + min(posts, int((now - start) * rate) + 1) - self.sent)
            await asyncio.sleep(now + tick - time.perf_counter())

    async def finished(self) -> int:
        """How many posts are both answered and learned."""
        answered = await self._answered()
        if not (learned := self.pipeline.learned):
            return answered
        return min(answered, sum(position.offset for position in learned.read(range(self._width)).values()))

    async def drain(self) -> None:
        reached, moved_at = 0, time.monotonic()
        while (finished := await self.finished()) < self.sent:
            if finished > reached:
                reached, moved_at = finished, time.monotonic()
            elif time.monotonic() > moved_at + _STALL_SECONDS:
                self.pipeline.check()
                raise RuntimeError(f"the pipeline has stalled at {finished} of {self.sent} posts")
            await asyncio.sleep(POLL_SECONDS)
        if (answered := await self._answered()) != self.sent:
            raise RuntimeError(f"{self.sent} posts got {answered} results")

    async def start_listening(self) -> None:
        self._consumer.assign(self._results)
        await self._consumer.seek_to_end()

    async def listen(self, first: int, keys: list[bytes]) -> NDArray[np.float64]:
        """When the result of each post came, from post number `first` on. They must have these keys."""
        times, heard = np.zeros(len(keys)), 0
        while heard < len(keys):
            if not (fetched := await self._consumer.getmany(timeout_ms=_STALL_SECONDS * 1000)):
                self.pipeline.check()
                raise RuntimeError(f"the pipeline has stalled at {heard} of {len(keys)} posts")
            now = time.perf_counter()
            for where, records in fetched.items():
                start, last = (records[end].offset * self._width + where.partition - first for end in (0, -1))
                if records[-1].key != keys[last]:
                    raise RuntimeError("a result was lost or repeated")
                times[start : last + 1 : self._width] = now
                heard += len(records)
        self._consumer.unsubscribe()
        return times

    async def _answered(self) -> int:
        return int(sum((await self._consumer.end_offsets(self._results)).values()))


@asynccontextmanager
async def driving(pipeline: RunningPipeline) -> AsyncIterator[Driver]:
    servers = pipeline.settings.servers
    async with (
        AIOKafkaProducer(bootstrap_servers=servers, acks="all", max_batch_size=512 * 1024) as producer,
        AIOKafkaConsumer(bootstrap_servers=servers, check_crcs=False, fetch_max_wait_ms=100) as consumer,
    ):
        yield Driver(pipeline, producer, consumer)
