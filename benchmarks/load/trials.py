"""The three ways in which a pipeline is loaded."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from benchmarks.load.driver import POLL_SECONDS, Driver
from benchmarks.load.traffic import Traffic

IN_FLIGHT = 20_000
TICK = 0.005  # a post waits for the next tick, and that counts towards its latency
_LEAST_TOP_UP = 2000
_BURST_TICK = 0.01


@dataclass
class Tally:
    """Adds up over rounds."""

    posts: int = 0
    seconds: float = 0
    cpu_seconds: Counter[str] = field(default_factory=Counter)
    latencies: list[float] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return self.posts / self.seconds

    def add(self, posts: int, seconds: float, cpu_before: dict[str, float], cpu_after: dict[str, float]) -> None:
        self.posts += posts
        self.seconds += seconds
        self.cpu_seconds.update({name: cpu_after[name] - cpu_before[name] for name in cpu_before})

    def milliseconds(self, percentile: float) -> float:
        return float(np.percentile(self.latencies, percentile)) * 1000


@dataclass(frozen=True)
class Burst:
    posts: int
    rate: float  # at which the broker took them
    peak_lag: int
    seconds: float  # until all were answered and learned
    megabytes_before: dict[str, float]
    peak_megabytes: dict[str, float]


async def flood(driver: Driver, traffic: Traffic, seconds: float, tally: Tally) -> None:
    """Keep the pipeline full for a while. The clock stops when the last post is answered and learned."""
    first, cpu, start = driver.sent, driver.pipeline.cpu_seconds(), time.perf_counter()
    while time.perf_counter() < start + seconds:
        if (room := IN_FLIGHT - driver.sent + await driver.finished()) >= _LEAST_TOP_UP:
            await driver.send(traffic, room)
        await asyncio.sleep(POLL_SECONDS)
    await driver.drain()
    tally.add(driver.sent - first, time.perf_counter() - start, cpu, driver.pipeline.cpu_seconds())


async def steady(driver: Driver, traffic: Traffic, rate: float, seconds: float, tally: Tally) -> None:
    """Posts fall due at even intervals. Each one's latency runs from then until its result has been read."""
    records = list(islice(traffic, round(rate * seconds)))
    await driver.start_listening()
    listening = driver.listen(driver.sent, [key for key, _ in records])
    cpu, start = driver.pipeline.cpu_seconds(), time.perf_counter()
    heard, _ = await asyncio.gather(listening, driver.send_on_schedule(iter(records), len(records), rate, start, TICK))
    await driver.drain()
    tally.add(len(records), seconds, cpu, driver.pipeline.cpu_seconds())
    tally.latencies += (heard - start - np.arange(len(records)) / rate).tolist()


async def burst(driver: Driver, traffic: Traffic, rate: float, seconds: float) -> Burst:
    posts = round(rate * seconds)
    before = driver.pipeline.megabytes()
    peaks = dict(before)

    async def watch() -> None:
        while True:
            peaks.update({name: max(now, peaks[name]) for name, now in driver.pipeline.megabytes().items()})
            await asyncio.sleep(0.2)

    watching, start = asyncio.create_task(watch()), time.perf_counter()
    await driver.send_on_schedule(traffic, posts, rate, start, _BURST_TICK)
    taken, lag = time.perf_counter() - start, driver.sent - await driver.finished()
    await driver.drain()
    watching.cancel()
    return Burst(posts, posts / taken, lag, time.perf_counter() - start, before, peaks)
