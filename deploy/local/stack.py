"""Kafka, Redis, Prometheus and every service, started and stopped together."""

import json
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

from deploy.local import programs
from deploy.local.kafka_server import KafkaServer
from deploy.local.process import LaunchError, Server, require_free
from deploy.local.prometheus_server import PrometheusServer
from deploy.local.redis_server import RedisServer
from deploy.local.services import SERVICES, Gateway, Service
from tagstream.text.taggers import SPACY_MODELS


@dataclass(frozen=True)
class Ports:
    """Kafka's controller takes the port after `kafka`, and the services count up from `metrics`."""

    kafka: int = 9092
    redis: int = 6379
    metrics: int = 9401
    gateway: int = 8000
    prometheus: int = 9090


class Stack:
    def __init__(self, folder: Path, ports: Ports) -> None:
        self.kafka = KafkaServer(folder / "kafka", port=ports.kafka, controller_port=ports.kafka + 1)
        self.redis = RedisServer(folder / "redis", port=ports.redis)
        answerer = ["answerer"] if find_spec(SPACY_MODELS["en"]) else []  # `make install` goes on without that model
        self.services = [
            Service(name, folder / name, kafka=self.kafka.address, redis=self.redis.url, metrics_port=port)
            for port, name in enumerate((*SERVICES, *answerer), ports.metrics)
        ]
        self.gateway = Gateway(folder / "gateway", kafka=self.kafka.address, redis=self.redis.url, port=ports.gateway)
        self.services.append(self.gateway)
        self.prometheus = PrometheusServer(folder / "prometheus", self.services, port=ports.prometheus)
        self._stages: list[Sequence[Server]] = [[self.kafka, self.redis, self.prometheus], self.services]
        self._ports = json.dumps(asdict(ports))
        self._ports_file = folder / "ports.json"

    def up(self) -> None:
        """Start whatever is not running. If any of it fails, stop what this call started.

        Nothing depends on Prometheus, so it is left out where it cannot be installed.
        """
        servers = [server for stage in self._stages for server in stage]
        missing = [server for server in servers if not server.running]
        if missing != servers and (in_use := self._ports_file.read_text()) != self._ports:
            raise LaunchError(f"Tagstream is already up on other ports, {in_use}. Run `make down` first.")
        if self.prometheus in missing and not _install_prometheus():
            missing.remove(self.prometheus)
        for server in missing:
            for port in server.ports:
                require_free(port, server.name)
        self._ports_file.parent.mkdir(parents=True, exist_ok=True)
        self._ports_file.write_text(self._ports)
        try:
            for stage in self._stages:
                starting = [server for server in stage if server in missing]
                for server in starting:
                    server.launch(detached=True)
                for server in starting:
                    server.wait_until_ready()
        except BaseException:
            for server in reversed(missing):
                server.stop()
            raise

    def down(self) -> None:
        """Services go first, so that they can finish the batch in hand. The data stays."""
        with ThreadPoolExecutor() as pool:
            for stage in reversed(self._stages):
                list(pool.map(Server.stop, stage))


def _install_prometheus() -> bool:
    try:
        programs.prometheus()
    except LaunchError as error:
        print(f"Going on without Prometheus, so no alerts are evaluated. {error}", file=sys.stderr)
        return False
    return True
