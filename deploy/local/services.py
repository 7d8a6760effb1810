"""Tagstream's own processes."""

import os
import sys
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from deploy.local.process import HOST, Server

SERVICES = ("tokenizer", "scorer", "decider", "learner", "publisher")
TAGSTREAM = Path(sys.executable).with_name("tagstream")


class Service(Server):
    def __init__(self, name: str, folder: Path, *, kafka: str, redis: str, metrics_port: int) -> None:
        super().__init__(name, folder, [metrics_port])
        self.metrics_port = metrics_port
        self._options = ["--kafka", kafka, "--redis", redis, "--metrics-port", str(metrics_port)]

    def _prepare(self) -> list[str | Path]:
        return [TAGSTREAM, "run", self.name, *self._options]

    def _process_options(self) -> dict[str, Any]:
        """Snapshots stay beside the stack's other data."""
        return {"env": os.environ | {"TAGSTREAM_SNAPSHOTS": str(self.folder.absolute().parent / "snapshots")}}

    def _is_ready(self) -> bool:
        connection = HTTPConnection(HOST, self.metrics_port, timeout=2)
        try:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()


class Gateway(Service):
    """Its one port has the API, the pages and the metrics."""

    def __init__(self, folder: Path, *, kafka: str, redis: str, port: int) -> None:
        super().__init__("gateway", folder, kafka=kafka, redis=redis, metrics_port=port)
        self.url = f"http://{HOST}:{port}"
        self._options = ["--kafka", kafka, "--redis", redis, "--port", str(port)]
