"""Prometheus with the configuration and alerts of the compose file, watching processes on this machine."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from deploy.local import programs
from deploy.local.process import HOST, Server, free_port
from deploy.local.services import Service

CONFIG = Path(__file__).parents[1] / "prometheus/prometheus.yml"


class PrometheusServer(Server):
    """`interval`, read at each start, replaces the time between scrapes and between evaluations of the rules."""

    def __init__(
        self, folder: Path, services: Sequence[Service], *, port: int | None = None, interval: str | None = None
    ) -> None:
        self.port = port or free_port()
        self.url = f"http://{HOST}:{self.port}"
        self._services, self.interval = services, interval
        super().__init__("prometheus", folder, [self.port])

    def _prepare(self) -> list[str | Path]:
        config = yaml.safe_load(CONFIG.read_text())
        config["rule_files"] = [str(CONFIG.with_name(name)) for name in config["rule_files"]]
        if self.interval:
            config["global"] |= {"scrape_interval": self.interval, "evaluation_interval": self.interval}
        [job] = config["scrape_configs"]
        del job["dns_sd_configs"]
        job["static_configs"] = [
            {"targets": [f"{HOST}:{service.metrics_port}"], "labels": {"__meta_dns_name": service.name}}
            for service in self._services
        ]
        (self.folder / CONFIG.name).write_text(yaml.safe_dump(config))
        return [programs.prometheus(), f"--config.file={CONFIG.name}", f"--web.listen-address={HOST}:{self.port}"]

    def _is_ready(self) -> bool:
        return "Server is ready to receive web requests" in self._output()
