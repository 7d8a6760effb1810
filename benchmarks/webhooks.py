"""How quickly results are queued and delivered, and what the publisher adds to a replay.

python -m benchmarks.webhooks [RESULTS]
"""

import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from multiprocessing import Process
from pathlib import Path

from aiohttp import web

from deploy.local import RedisServer
from tagstream.messages_pb2 import Event, Result, Suggestion
from tagstream.stores.base import Store
from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.pipeline import PUBLISHER
from tagstream_services.publisher import outbox
from tagstream_services.publisher.sender import WebhookSender
from tagstream_services.runtime.base import as_replayed
from tagstream_services.runtime.batches import ResultBatch
from tagstream_services.runtime.step_runner import SiteFaults, StepRunner
from tagstream_services.runtime.steps import LARGEST_BATCH, Context
from tagstream_services.sites.webhooks import set_webhook

SUGGESTIONS = [Suggestion(tag=f"some-tag-{rank}", confidence=0.3) for rank in range(5)]


def receive(listener: socket.socket) -> None:
    async def accept(request: web.Request) -> web.Response:
        await request.read()
        return web.Response(status=204)

    app = web.Application()
    app.router.add_post("/", accept)
    web.run_app(app, sock=listener, print=None)


@contextmanager
def timed(what: str, count: int) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"  {what:42}{wall:7.1f} s {cpu / count * 1e6:7.1f} µs of CPU each", flush=True)


def batches(count: int, replay: str = "") -> list[ResultBatch]:
    events = (Event(site="site", id=f"{replay}{n}", text="Why is my bread flat?", replay=replay) for n in range(count))
    results = [Result(event=event, suggestions=SUGGESTIONS) for event in events]
    return [ResultBatch("site", results[start : start + LARGEST_BATCH]) for start in range(0, count, LARGEST_BATCH)]


def measure(store: Store, url: str, count: int) -> None:
    set_webhook(store, "site", url)
    live, history = batches(count), batches(count, "old")
    publisher, faults = StepRunner(PUBLISHER, Context(store)), SiteFaults()
    with timed("history, no live results yet", count):
        for batch in history:
            publisher.write([batch], faults)
    with timed("storing and queueing", count):
        for batch in live:
            publisher.write([batch], faults)
    with timed("history, beside live results", count):
        for batch in history:
            publisher.write([batch], faults)
    if faults:
        raise faults["site"]
    with timed("delivering", count), WebhookSender(store):
        while store.scan("site", outbox.OUTBOX, limit=1):
            time.sleep(0.1)
    if failed := store.count("site", outbox.FAILED):
        sys.exit(f"{failed} deliveries failed")


def main(count: int) -> None:
    events = [result.event for batch in batches(count) for result in batch.results]
    with timed("marking an event as replayed", count):
        for event in events:
            as_replayed(event, "old")
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as folder:
        url, site = f"http://127.0.0.1:{listener.getsockname()[1]}/", Process(target=receive, args=[listener])
        site.daemon = True
        site.start()
        with RedisServer(Path(folder) / "redis") as redis:
            for store in (SqliteStore(Path(folder)), RedisStore(redis.url)):
                print(type(store).__name__)
                with closing(store):
                    measure(store, url, count)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
