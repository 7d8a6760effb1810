"""Reporting faults that stop one site, and running background tasks that outlast any fault."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from tagstream.errors import InvalidInput, TagstreamError
from tagstream.stores.base import attributed_to
from tagstream_services.monitoring import metrics

log = logging.getLogger(__name__)

_LOG_SECONDS = 60
_logged_at: dict[tuple[str, str | None, str], float] = {}


def report_site_fault(service: str, error: InvalidInput) -> None:
    """Count a fault of one site for the alert, and log it once a minute. An error that names no site is raised."""
    if error.site is None:
        raise error
    metrics.SITE_ERRORS.labels(service, error.site).inc()
    fault, now = (service, error.site, str(error)), time.monotonic()
    if fault not in _logged_at or now > _logged_at[fault] + _LOG_SECONDS:
        _logged_at[fault] = now
        log.error("site %s is in trouble: %s", error.site, error, extra={"site": error.site, "reason": str(error)})


@contextmanager
def isolating_site(service: str, site: str) -> Iterator[None]:
    """Report a fault of this site and end the block, so that a loop over sites goes on with the next."""
    try:
        with attributed_to(site):
            yield
    except InvalidInput as error:
        report_site_fault(service, error)


class BackgroundTasks(ExitStack):
    """Threads that repeat some work until the `with` block ends."""

    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service
        self.failing: dict[str, str] = {}  # by task, why its last run failed

    def repeat(self, task: str, work: Callable[[], None], seconds: float) -> None:
        stopped = threading.Event()

        def loop() -> None:
            while not stopped.wait(seconds):
                with self.catching_errors(task):
                    work()

        thread = threading.Thread(target=loop, name=task)
        thread.start()
        self.callback(thread.join)
        self.callback(stopped.set)

    @contextmanager
    def catching_errors(self, task: str) -> Iterator[None]:
        """Logs a failure when it begins and when it ends."""
        try:
            yield
        except Exception as error:
            expected = isinstance(error, TagstreamError)
            cause = str(error) if expected else type(error).__name__
            if isinstance(error, InvalidInput) and error.site:
                report_site_fault(self._service, error)
            elif self.failing.get(task) != cause:
                log.warning("cannot %s: %s", task, cause, exc_info=not expected)
            self.failing[task] = cause
        else:
            if self.failing.pop(task, None):
                log.info("can %s again", task)
