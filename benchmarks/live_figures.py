"""What recording the live figures costs: python -m benchmarks.live_figures FILE"""

import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import orjson
from xopen import xopen

from tagstream.events import event_from_json
from tagstream.messages_pb2 import Result
from tagstream.stores.base import Store
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.monitoring.recorder import Recorder
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.embedded import EmbeddedRuntime
from tagstream_services.runtime.step_runner import SYNC_SECONDS
from tagstream_services.runtime.steps import Context

SITE = "default"
POSTS = 45_000
BATCHES = 40  # the last of the replay, which are of full size
ROUNDS = 5


def recording(store: Store, batches: list[Sequence[Result]], rate: int) -> float:
    """CPU seconds a post, writes included, by a clock at which posts come at this rate."""
    now, write_at = time.time(), 0.0
    recorder, started = Recorder(store, SITE, lambda: now), time.process_time()
    for batch in batches * ROUNDS:
        now += len(batch) / rate
        recorder.observe(batch, now - 0.02)
        if now >= write_at:  # as often as a runtime does
            recorder.write()
            write_at = now + SYNC_SECONDS
    return (time.process_time() - started) / (ROUNDS * sum(map(len, batches)))


def main(file: str) -> None:
    with xopen(file, "rb") as lines:
        events = [event_from_json(orjson.loads(line), SITE) for line in islice(lines, POSTS)]
    with (
        tempfile.TemporaryDirectory() as folder,
        EmbeddedRuntime(PIPELINE, Context(SqliteStore(Path(folder)))) as runtime,
    ):
        runtime.suggester.refresh(SITE)  # loads the kernels
        started = time.process_time()
        batches = list(runtime.replay(SITE, events))[-BATCHES:]
        print(f"whole replay: {(time.process_time() - started) / len(events) * 1e6:.1f} µs a post")
        for rate in (5_000, 15_000):
            print(f"recording at {rate:,} posts a second: {recording(runtime.store, batches, rate) * 1e6:.1f} µs")


if __name__ == "__main__":
    main(*sys.argv[1:])
