"""Running audits beside the gateway, and keeping each site's latest."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Literal

from tagstream.errors import TagstreamError
from tagstream.events import now_ms
from tagstream.stores.base import attributed_to
from tagstream_services.operations.audit import Audit, audit_site
from tagstream_services.runtime.deployment import Deployment

log = logging.getLogger(__name__)

AuditState = Literal["none", "waiting", "running", "done", "failed"]
_REPORT_SECONDS = 0.2
_NICENESS = 5


@dataclass(frozen=True)
class AuditStatus:
    state: AuditState = "none"
    judged: int = 0
    posts: int = 0
    latest: Audit | None = None  # stays until the next one is done. It holds ids and tags, and no text.
    finished_at_ms: int | None = None


class AuditRunner:
    """One audit at a time, in a process of lower priority: in a thread it would make `suggest` wait for the GIL."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._statuses: dict[str, AuditStatus] = {}
        self._thread, self._lock, self._closed = ThreadPoolExecutor(1, "audit"), threading.Lock(), threading.Event()

    def status(self, site: str) -> AuditStatus:
        return self._statuses.get(site, AuditStatus())

    def start(self, site: str) -> None:
        """It does nothing while an audit of this site waits or runs."""
        with self._lock:
            if (status := self.status(site)).state not in ("waiting", "running"):
                self._statuses[site] = replace(status, state="waiting", judged=0, posts=0)
                self._thread.submit(self._run, site)

    def close(self) -> None:
        self._closed.set()
        self._thread.shutdown(cancel_futures=True)

    def _run(self, site: str) -> None:
        self._statuses[site] = replace(self.status(site), state="running")
        try:
            outcome = self._audit(site)
        except (EOFError, OSError) as error:
            outcome = str(error) or "its process has ended, perhaps for lack of memory"
        if isinstance(outcome, Audit):
            self._statuses[site] = AuditStatus("done", outcome.posts, outcome.posts, outcome, now_ms())
        elif not self._closed.is_set():
            log.warning("the audit of site %s has failed: %s", site, outcome)
            self._statuses[site] = replace(self.status(site), state="failed")

    def _audit(self, site: str) -> Audit | str:
        """The audit, or why there is none."""
        context = multiprocessing.get_context("spawn")  # a fork would copy the locks that other threads hold
        reports, sender = context.Pipe(duplex=False)
        process = context.Process(target=_audit_and_report, args=(self._deployment, site, sender))
        with reports:
            with sender:
                process.start()
            try:
                while not self._closed.is_set():
                    if reports.poll(_REPORT_SECONDS):
                        if isinstance(report := reports.recv(), Audit | str):
                            return report
                        self._statuses[site] = replace(self.status(site), judged=report[0], posts=report[1])
                return "the server is stopping"
            finally:
                process.kill()
                process.join()


def _audit_and_report(deployment: Deployment, site: str, reports: Connection) -> None:
    """Sends its progress, and then the audit or an error's message. If the gateway is gone, the next report ends it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the gateway too, which ends this process
    os.nice(_NICENESS)
    report_at = 0.0

    def progress(judged: int, posts: int) -> None:
        nonlocal report_at
        if time.monotonic() >= report_at:
            report_at = time.monotonic() + _REPORT_SECONDS
            reports.send((judged, posts))

    with suppress(BrokenPipeError):
        outcome: Audit | str
        try:
            with closing(deployment.open_store(create=False)) as store, attributed_to(site):
                outcome = audit_site(store, site, progress)
        except TagstreamError as error:
            outcome = str(error)
        reports.send(outcome)
