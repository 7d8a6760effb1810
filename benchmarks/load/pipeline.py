"""The processes that are measured: one of each service, on a broker and a Redis."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from deploy.local import KafkaServer, LaunchError, RedisServer, free_port
from deploy.local.process import Server, tail
from deploy.local.services import TAGSTREAM, Service
from tagstream.stores.redis import RedisStore
from tagstream_services.pipeline import LEARNER, PIPELINE
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.positions import StoredPositions
from tagstream_services.runtime.kafka.settings import KafkaSettings

SERVICES = ("tokenizer", "scorer", "decider", "learner")
PRODUCT, BASELINE = "tagstream", "do-nothing"

_PROGRAMS: dict[str, list[str | Path]] = {
    PRODUCT: [TAGSTREAM],
    BASELINE: [sys.executable, "-P", Path(__file__).with_name("do_nothing.py")],
}


class _Service(Service):
    def __init__(self, name: str, folder: Path, settings: KafkaSettings, redis: str) -> None:
        super().__init__(name, folder, kafka=settings.servers, redis=redis, metrics_port=free_port())
        self._kind = settings.topic_prefix

    def _prepare(self) -> list[str | Path]:
        return [*_PROGRAMS[self._kind], "run", self.name, *self._options, "--topic-prefix", self._kind]


@dataclass
class RunningPipeline:
    settings: KafkaSettings
    learned: StoredPositions | None  # the learner's; the do-nothing pipeline stores none
    servers: Sequence[Server]

    def cpu_seconds(self) -> dict[str, float]:
        """So far, by process. Redis's includes the children that rewrite its log; `generator` is this process."""
        used = {name: sum(process.cpu_times()[:4]) for name, process in self._processes().items()}
        return used | {"generator": sum(psutil.Process().cpu_times()[:2])}

    def megabytes(self) -> dict[str, float]:
        """Resident now, by process."""
        return {name: process.memory_info().rss / 1e6 for name, process in self._processes().items()}

    def check(self) -> None:
        self._processes()

    def _processes(self) -> dict[str, psutil.Process]:
        processes = {}
        for server in self.servers:
            if not (process := server._find()):
                raise LaunchError(f"{server.name} has exited. The end of its log:\n{tail(server.log.read_text())}")
            processes[server.name] = process
        return processes


@contextmanager
def running(*kinds: str) -> Iterator[list[RunningPipeline]]:
    """A pipeline of each kind, with default settings, on one new broker and one new Redis."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tagstream-load-")))
        kafka = stack.enter_context(KafkaServer(folder / "kafka"))
        redis = stack.enter_context(RedisServer(folder / "redis"))
        store = stack.enter_context(closing(RedisStore(redis.url)))
        pipelines, started = [], []
        for kind in kinds:
            settings = KafkaSettings(kafka.address, topic_prefix=kind)
            Cluster(settings, PIPELINE).create_topics(timeout=30)
            services = [_Service(name, folder / kind / name, settings, redis.url) for name in SERVICES]
            for service in services:
                stack.callback(service.kill)
                service.launch()
            started += services
            learned = StoredPositions(store, LEARNER) if kind == PRODUCT else None
            pipelines.append(RunningPipeline(settings, learned, [*services, redis, kafka]))
        for service in started:
            service.wait_until_ready()
        yield pipelines
