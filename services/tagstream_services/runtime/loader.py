"""Threads that load sites beside the ones that serve."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field

SLOW_SECONDS = 0.5
_MOST_QUICK, _MOST_RUNNING = 2, 16


@dataclass
class _Job:
    work: Callable[[], None]
    done: Future[None] = field(default_factory=Future)
    slow_at: float = 0.0


_Key = tuple[str, Hashable]  # a site, and who asks


class Loader:
    """Runs two jobs at a time, in order. One that has run for SLOW_SECONDS no longer counts, so it holds up no other.

    Safe across threads. Unlike those of an executor, its threads do not keep a process from ending.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queued: dict[_Key, _Job] = {}
        self._running: dict[_Key, _Job] = {}
        self._timer: threading.Timer | None = None

    def start(self, site: str, caller: Hashable, work: Callable[[], None]) -> Future[None]:
        """If the caller's last job for this site is unfinished, that one is returned and `work` is not done."""
        with self._lock:
            job = self._running.get((site, caller)) or self._queued.setdefault((site, caller), _Job(work))
            self._start_threads()
        return job.done

    def sites(self, caller: Hashable = None) -> set[str]:
        """Those with an unfinished job of this caller, or of any."""
        with self._lock:
            return {site for site, whose in (*self._queued, *self._running) if caller in (None, whose)}

    def slow_sites(self) -> set[str]:
        with self._lock:
            return {site for (site, _), job in self._running.items() if time.monotonic() >= job.slow_at}

    def _start_threads(self) -> None:
        now = time.monotonic()
        while self._queued and len(self._running) < _MOST_RUNNING:
            if sum(now < job.slow_at for job in self._running.values()) >= _MOST_QUICK:
                self._look_again_later()
                return
            key = next(iter(self._queued))
            job = self._running[key] = self._queued.pop(key)
            job.slow_at = now + SLOW_SECONDS
            threading.Thread(target=self._run, args=(key, job), name=f"load {key[0]}", daemon=True).start()

    def _look_again_later(self) -> None:
        def look() -> None:
            with self._lock:
                self._timer = None
                self._start_threads()

        if not self._timer:
            self._timer = threading.Timer(SLOW_SECONDS / 4, look)
            self._timer.daemon = True
            self._timer.start()

    def _run(self, key: _Key, job: _Job) -> None:
        try:
            try:
                job.work()
            finally:  # first, so that whoever sees the result can start the next job
                with self._lock:
                    del self._running[key]
                    self._start_threads()
        except BaseException as error:
            job.done.set_exception(error)
        else:
            job.done.set_result(None)
