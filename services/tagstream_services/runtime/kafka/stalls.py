"""A batch that cannot be decoded stalls its partition, since nothing says whose posts it holds."""

import logging
import time
from typing import NamedTuple

from tagstream.errors import Unavailable

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0
_FORGET_SECONDS = 10.0


class UnreadableBatch(Unavailable):
    """`end` is the offset after the batch, if that is known."""

    def __init__(self, topic: str, partition: int, offset: int, cause: Exception, end: int | None = None) -> None:
        reason = " ".join(str(cause).split())[:200] or type(cause).__name__
        remedy = f"; `--skip-batch {topic}:{partition}:{offset}:{end}` gives it up" if end else ""
        super().__init__(
            f"cannot decode the batch at offset {offset} of {topic}, partition {partition}: {reason}{remedy}"
        )
        self.partition, self.offset = partition, offset


class _Stall(NamedTuple):
    reason: str
    seen_at: float


class StalledPartitions:
    """Each is left alone for a while and then tried again. It counts as stalled until its tries stop failing."""

    def __init__(self) -> None:
        self._stalls: dict[int, _Stall] = {}

    def add(self, error: UnreadableBatch) -> None:
        known = self._seen_within(_FORGET_SECONDS).get(error.partition)
        if not known or known.reason != str(error):
            log.error("a partition is stalled", extra={"partition": error.partition, "reason": str(error)})
        self._stalls[error.partition] = _Stall(str(error), time.monotonic())

    def paused(self) -> set[int]:
        return set(self._seen_within(_RETRY_SECONDS))

    def fault(self) -> str | None:
        return "; ".join(stall.reason for stall in self._seen_within(_FORGET_SECONDS).values()) or None

    def _seen_within(self, seconds: float) -> dict[int, _Stall]:
        return {p: stall for p, stall in self._stalls.items() if time.monotonic() - stall.seen_at < seconds}
