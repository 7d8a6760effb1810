"""Idle CPU, and a busy site's latency, with many sites over with one. Every site is loaded and has a webhook."""

import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, cycle
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory

import click
import httpx
import numpy as np
import orjson
import psutil

from benchmarks.heavy_site import EmbeddedServer, made_up_words
from benchmarks.http_load import Load, drive, request
from benchmarks.markdown import print_table
from deploy.local import KafkaServer, RedisServer, free_port
from deploy.local.process import HOST, Server
from deploy.local.services import SERVICES, TAGSTREAM, Gateway, Service
from tagstream.decision.classifier import MetaClassifier
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Entry, Tags
from tagstream.model.features import FEATURE_LIST
from tagstream.stores.base import Store
from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore
from tagstream.text.analyzer import Analyzer
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.sites.settings import ensure_text_settings
from tagstream_services.sites.webhooks import set_webhook
from tagstream_services.sites.weights import StoredWeights, write_weights

BUSY, LARGE = "busy", "large"
BUSY_POSTS, SMALL_POSTS = 2000, 20
TURNS, POSTS_A_TURN = 10, 8
SETTLE_SECONDS = 18  # after which the webhooks' connections have closed
_SECRET = "whsec_" + "A" * 32
_RANDOM = random.Random(0)
_WORDS = made_up_words(_RANDOM, 5000)
_POST_IDS = count()


def title() -> str:
    return " ".join(_WORDS[int(len(_WORDS) ** _RANDOM.random()) - 1] for _ in range(8))


def add_site(store: Store, site: str, posts: int, webhook: str) -> None:
    ensure_text_settings(store, model := ModelId(site), DEFAULT_TEXT_SETTINGS)
    write_weights(store, model, StoredWeights(MetaClassifier.serialize(MetaClassifier().state), FEATURE_LIST))
    set_webhook(store, site, webhook, _SECRET)
    analyzer = Analyzer(DEFAULT_TEXT_SETTINGS)
    for first in range(0, posts, 2000):
        texts = [title() for _ in range(min(2000, posts - first))]
        entries = [
            Entry(id=f"old{number}", terms=terms, tags=Tags(names=sorted(set(text.split()[:2]))))
            for number, (text, terms) in enumerate(zip(texts, analyzer(texts).terms, strict=True), first)
        ]
        store.write(entries={model: entries})


@contextmanager
def webhook_receiver() -> Iterator[tuple[str, SimpleQueue[str]]]:
    """Its URL, and the site of each delivery."""
    delivered = SimpleQueue[str]()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            delivered.put(orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))["data"]["site"])
            self.send_response(204)
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Receiver(ThreadingHTTPServer):
        request_queue_size = 1024

    with Receiver((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}", delivered
        finally:
            server.shutdown()


class Deployment:
    """On Kafka if `kafka` is given, and else embedded."""

    def __init__(self, stack: ExitStack, folder: Path, kafka: str | None, sites: int) -> None:
        self.webhook, self._delivered = stack.enter_context(webhook_receiver())
        self.sites = [BUSY, *(f"site-{number}" for number in range(1, sites))]
        self.servers: list[Server]
        self.store: Store
        if kafka:
            redis = stack.enter_context(RedisServer(folder / "redis"))
            services = [Gateway(folder / "gateway", kafka=kafka, redis=redis.url, port=free_port())] + [
                Service(name, folder / name, kafka=kafka, redis=redis.url, metrics_port=free_port())
                for name in SERVICES
            ]
            for service in services:
                service._options += ["--topic-prefix", folder.name]
            self.servers, self.store = [*services, redis], RedisStore(redis.url)
        else:
            self.servers, self.store = [EmbeddedServer(TAGSTREAM, folder)], SqliteStore(folder / "state")
        stack.enter_context(closing(self.store))
        for site in self.sites:
            add_site(self.store, site, BUSY_POSTS if site == BUSY else SMALL_POSTS, self.webhook)
        own = [server for server in self.servers if not server.running]
        for server in own:
            stack.callback(server.kill)
            server.launch()
        for server in own:
            server.wait_until_ready()
        self._port = self.servers[0].ports[0]
        self.http = stack.enter_context(
            httpx.Client(base_url=f"http://{HOST}:{self._port}", timeout=60, trust_env=False)
        )

    def load_all(self) -> None:
        for site in self.sites:
            while not self.answers(site):
                pass
            self.put(site)
        waiting = set(self.sites)
        while waiting:
            waiting.discard(self._delivered.get(timeout=120))

    def answers(self, site: str) -> bool:
        """False while it is loading."""
        response = self.http.post(f"/v1/sites/{site}/suggest", json={"text": title()})
        return response.status_code != 503 and bool(response.raise_for_status().json()["suggestions"])

    def put(self, site: str) -> None:
        post = {"text": (text := title()), "tags": text.split()[:1]}
        self.http.put(f"/v1/sites/{site}/posts/{next(_POST_IDS)}", json=post).raise_for_status()

    def cpu_seconds(self) -> dict[str, float]:
        return {
            server.name: sum(psutil.Process(int(server._pid_file.read_text())).cpu_times()[:2])
            for server in self.servers
        }

    def loaded_sites(self) -> str:
        lines = self.http.get("/metrics").text.splitlines()
        gauges = {
            line.split()[0]: float(line.split()[1])
            for line in lines
            if line.startswith("tagstream_") and "{" not in line
        }
        return f"{gauges['tagstream_loaded_sites']:,.0f} in {gauges['tagstream_site_memory_bytes'] / 2**20:,.0f} MB"

    def suggest_seconds(self) -> list[float]:
        headers, path = {"Content-Type": "application/json"}, f"/v1/sites/{BUSY}/suggest"
        requests = [request("POST", path, headers, orjson.dumps({"text": title()})) for _ in range(200)]
        drive(self._port, cycle(requests), 1, 0.5, load := Load())
        return load.latencies

    def delivery_seconds(self) -> list[float]:
        """From a post's request until its webhook has the suggestions."""
        seconds = []
        for _ in range(POSTS_A_TURN):
            time.sleep(_RANDOM.uniform(0, 0.1))  # or the posts would fall in step with the server's timers
            started = time.perf_counter()
            self.put(BUSY)
            while self._delivered.get(timeout=60) != BUSY:
                pass
            seconds.append(time.perf_counter() - started)
        return seconds


def row(measure: str, before: float, after: float) -> list[str]:
    return [measure, f"{before:,.2f}", f"{after:,.2f}", f"{after / before:.2f}" if before else ""]


def idle_rows(pair: Sequence[Deployment], seconds: int) -> Iterator[list[str]]:
    time.sleep(SETTLE_SECONDS)
    before = [one.cpu_seconds() for one in pair]
    time.sleep(seconds)
    used = [
        {name: 100 * (total - start[name]) / seconds for name, total in one.cpu_seconds().items()}
        for one, start in zip(pair, before, strict=True)
    ]
    yield row("Idle CPU, % of a core", *(sum(one.values()) for one in used))
    for name in used[0] if len(used[0]) > 1 else ():
        yield row(f"… of {name}", *(one[name] for one in used))


def latency_rows(measure: str, before: Sequence[float], after: Sequence[float], tail: int) -> Iterator[list[str]]:
    for name, percent in ("median", 50), (f"{tail}th percentile", tail):
        yield row(f"{measure}, {name} ms", *(1000 * float(np.percentile(one, percent)) for one in (before, after)))


_MEASURES: list[tuple[str, Callable[[Deployment], list[float]], int]] = [
    ("`suggest`", Deployment.suggest_seconds, 99),
    ("A post to its webhook", Deployment.delivery_seconds, 90),
]


def compare(kafka: str | None, folder: Path, sites: int, idle_seconds: int, large_posts: int) -> None:
    with ExitStack() as stack:
        pair = [Deployment(stack, folder / name, kafka, size) for name, size in (("one", 1), ("many", sites))]
        for deployment in pair:
            deployment.load_all()
        rows, usual = list(idle_rows(pair, idle_seconds)), dict[str, list[float]]()
        for measure, take, tail in _MEASURES:
            turns = [[take(deployment) for deployment in pair] for _ in range(TURNS)]
            one, usual[measure] = ([seconds for turn in turns for seconds in turn[side]] for side in (0, 1))
            rows += latency_rows(measure, one, usual[measure], tail)
        rows.append(["Sites in the gateway's memory", *(deployment.loaded_sites() for deployment in pair), ""])
        print_table(["On Kafka" if kafka else "Embedded", "1 site", f"{sites:,} sites", "Ratio"], rows)
        if large_posts:
            rows = [
                line
                for number, (measure, take, tail) in enumerate(_MEASURES)
                for line in latency_rows(
                    measure, usual[measure], while_loading(pair[1], number, large_posts, take), tail
                )
            ]
            print_table(["The busy site", "Usually", f"While another loads {large_posts:,} posts", "Ratio"], rows)


def while_loading(
    deployment: Deployment, number: int, posts: int, take: Callable[[Deployment], list[float]]
) -> list[float]:
    """The gateway and the scorer both load the site, and this measures until the gateway has."""
    add_site(deployment.store, site := f"{LARGE}-{number}", posts, deployment.webhook)
    time.sleep(0.5)  # for the gateway to hear of it

    def load() -> None:
        deployment.http.put(f"/v1/sites/{site}/posts/1", json={"text": title()})
        while not deployment.answers(site):
            pass

    (loading := threading.Thread(target=load)).start()
    seconds = list[float]()
    while loading.is_alive():
        seconds += take(deployment)
    return seconds


@click.command()
@click.option("--sites", default=1000, show_default=True)
@click.option("--idle-seconds", default=60, show_default=True, help="The settings are compared with Kafka's every 60.")
@click.option("--large-posts", default=0, help="Also measure the busy site while one of this size is loaded.")
@click.option("--embedded", is_flag=True, help="Measure `tagstream serve --state` in place of the services.")
def main(sites: int, idle_seconds: int, large_posts: int, embedded: bool) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="tagstream-sites-")))
        kafka = None if embedded else stack.enter_context(KafkaServer(folder / "kafka")).address
        compare(kafka, folder, sites, idle_seconds, large_posts)


if __name__ == "__main__":
    main()
