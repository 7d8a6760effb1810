"""A service's health check, its watchdog, and the port that serves `/healthz` and `/metrics`."""

import logging
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from tagstream.errors import InvalidSetting

log = logging.getLogger(__name__)

UNHEALTHY_SECONDS = 15.0
STUCK_SECONDS = 300.0
STOP_SECONDS = 8.0  # container runtimes commonly kill after 10


class HealthCheck:
    """Safe across threads. A service that waits for a store is unhealthy, but the watchdog leaves it running."""

    def __init__(self, stuck_seconds: float = STUCK_SECONDS) -> None:
        self._stuck_seconds = stuck_seconds
        self._progress_at = time.monotonic()
        self._stop_at: float | None = None
        self.error: str | None = "starting"

    def note_progress(self) -> None:
        self._progress_at = time.monotonic()

    def stop(self) -> None:
        self._stop_at = self._stop_at or time.monotonic() + STOP_SECONDS

    @property
    def stopping(self) -> bool:
        return self._stop_at is not None

    def fault(self) -> str | None:
        if self.stopping:
            return "stopping"
        silence = time.monotonic() - self._progress_at
        return self.error or (f"no progress for {silence:.0f} s" if silence > UNHEALTHY_SECONDS else None)

    @contextmanager
    def watchdog(self) -> Iterator[None]:
        """End the process if it is stuck, or slow to stop. That is as safe as a crash: unfinished work is redone."""
        over = threading.Event()

        def watch() -> None:
            while not over.wait(0.25):
                if self._stop_at and time.monotonic() > self._stop_at:
                    log.error("could not stop cleanly in %.0f s: exiting", STOP_SECONDS)
                    os._exit(1)
                if time.monotonic() - self._progress_at > self._stuck_seconds:
                    log.error("no progress for %.0f s: exiting, to be restarted", self._stuck_seconds)
                    os._exit(1)

        threading.Thread(target=watch, name="watchdog", daemon=True).start()
        try:
            yield
        finally:
            over.set()


class _UnloggedHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: object) -> None:
        """Probes would fill the log."""


@contextmanager
def serving_metrics(health: HealthCheck, host: str, port: int | None) -> Iterator[None]:
    """Answer `/healthz` and `/metrics` from threads of their own, so also while a step blocks."""
    if port is None:
        yield
        return
    metrics = make_wsgi_app()

    def route(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] == "/metrics":
            return list(metrics(environ, respond))
        if environ["PATH_INFO"] != "/healthz":
            status, text = "404 Not Found", "try /healthz or /metrics"
        elif fault := health.fault():
            status, text = "503 Service Unavailable", fault
        else:
            status, text = "200 OK", "ok"
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]

    try:
        server = make_server(host, port, route, ThreadingWSGIServer, _UnloggedHandler)
    except (OSError, OverflowError) as error:
        raise InvalidSetting(f"cannot serve metrics on {host}:{port}: {error}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="metrics", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
