"""Each service's rate and lag for the dashboard. Kafka is polled in the background, so that no request waits for it."""

import logging
import threading
import time
from collections import deque
from collections.abc import Mapping

from tagstream.errors import TagstreamError
from tagstream.evaluation.scorecard import ratio
from tagstream_services.runtime.base import Activity, ServiceLoad
from tagstream_services.runtime.kafka.cluster import Cluster, Progress
from tagstream_services.runtime.kafka.dead_letters import RecentDeadLetters

log = logging.getLogger(__name__)

STUCK_SECONDS = 6  # services commit once a second
BEHIND_SECONDS = 10  # of work, at the present rate
_RATE_SECONDS = 10
_POLL_SECONDS = 1.0
_POLL_IF_DOWN_SECONDS = 10  # the client logs each attempt to connect
_STALE_SECONDS = 15


class ActivityPoller:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._loads, self._letters = cluster, LoadEstimator(), RecentDeadLetters(cluster)
        self._polling = threading.Lock()
        self._latest, self._polled_at = Activity(dead_letters=[]), -float("inf")

    def latest(self) -> Activity:
        """What the last poll found, unless that was long ago. Starts the next poll, which all callers share."""
        latest, age = self._latest, time.monotonic() - self._polled_at
        if age > (_POLL_IF_DOWN_SECONDS if latest.unreachable else _POLL_SECONDS) and self._polling.acquire(False):
            threading.Thread(target=self._poll, name="dashboard", daemon=True).start()
        return latest if age < _STALE_SECONDS or latest.unreachable else Activity(dead_letters=latest.dead_letters)

    def _poll(self) -> None:
        try:
            progress = self._cluster.progress()
            held = frozenset[str]().union(*(found.held_sites for found in progress.values()))
            self._latest = Activity(self._loads.update(time.monotonic(), progress), self._letters.read(), held)
        except TagstreamError as error:
            if not self._latest.unreachable:
                log.warning("the dashboard cannot see Kafka: %s", error)
            self._latest = Activity(dead_letters=self._latest.dead_letters, unreachable=("Kafka",))
        finally:
            self._polled_at = time.monotonic()
            self._polling.release()


class LoadEstimator:
    """Judges services by their offsets alone, since one that has stopped reports nothing."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, Mapping[str, Progress]]] = deque()
        self._still_since: dict[str, float] = {}

    def update(self, now: float, progress: Mapping[str, Progress]) -> list[ServiceLoad]:
        while self._samples and self._samples[0][0] < now - _RATE_SECONDS:
            self._samples.popleft()
        self._samples.append((now, progress))
        return [self._load(name, reached, now) for name, reached in progress.items()]

    def _load(self, name: str, reached: Progress, now: float) -> ServiceLoad:
        seen = [(time, progress[name].done) for time, progress in self._samples if name in progress]
        (start, first), (_, previous) = seen[0], seen[max(0, len(seen) - 2)]
        rate = ratio(max(0, reached.done - first), now - start)
        if not reached.waiting or reached.done != previous or len(seen) == 1:
            self._still_since.pop(name, None)
        still = now - self._still_since.setdefault(name, now) if reached.waiting else 0
        if still >= STUCK_SECONDS:
            return ServiceLoad(name, "stuck", 0, reached.waiting, still)
        lasting = min(progress.get(name, Progress()).waiting for _, progress in self._samples)  # a burst is no backlog
        if rate and now - start >= STUCK_SECONDS and lasting > BEHIND_SECONDS * rate:
            return ServiceLoad(name, "behind", rate, reached.waiting)
        return ServiceLoad(name, "flowing" if rate else "idle", rate, reached.waiting)
