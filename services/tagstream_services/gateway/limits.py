"""What the gateway takes in one request, and how often. The limits on a post's fields are in `tagstream.events`."""

import time
from collections.abc import Hashable

MAX_BODY_BYTES = 1024 * 1024
MAX_BULK_BYTES = 16 * 1024 * 1024
MAX_BULK_LINES = 10_000
MAX_NESTING = 1024  # orjson's own
MAX_WAITING_EVENTS = 20_000
BODY_SECONDS = 60


class RateCounter:
    """Counts within each second of the clock, and so remembers only that second's callers."""

    def __init__(self) -> None:
        self._second = 0
        self._counts: dict[Hashable, int] = {}

    def count(self, caller: Hashable) -> int:
        """The caller's requests in this second, this one included."""
        if (second := int(time.monotonic())) != self._second:
            self._second, self._counts = second, {}
        self._counts[caller] = count = self._counts.get(caller, 0) + 1
        return count
