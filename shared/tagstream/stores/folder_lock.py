"""One writer at a time in a folder, among all threads and processes."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random


class FolderLock:
    """SQLite's write lock leaves out checkpoints. Before 3.51.3, one that races with a write can damage the file."""

    def __init__(self, folder: Path, timeout: float) -> None:
        self._folder, self._timeout = folder, timeout
        self._threads = threading.Lock()  # they queue here, since the wait for another process is a poll
        self._patiently = Retrying(
            retry=retry_if_exception_type(BlockingIOError),
            stop=stop_after_delay(timeout),
            wait=wait_random(0, 0.005),
            reraise=True,
        )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Raises `BlockingIOError` when the wait is too long. The lock ends with its process, however that ends."""
        with ExitStack() as stack:
            if not self._threads.acquire(timeout=self._timeout):
                raise BlockingIOError
            stack.callback(self._threads.release)
            descriptor = os.open(self._folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            self._patiently(fcntl.flock, descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
