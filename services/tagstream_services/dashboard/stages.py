"""Each stage's rate and lag, and whether it keeps up."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from tagstream.evaluation.scorecard import ratio
from tagstream_services.dashboard.timeline import Timeline
from tagstream_services.kafka.lag import Progress

STUCK_SECONDS = 6  # services commit once a second
BEHIND_SECONDS = 10  # of work, at the present rate
_RATE_SECONDS = 10
_EMBEDDED = ("tokenizer", "scorer", "decider", "learner", "publisher")


@dataclass(frozen=True)
class Stage:
    name: str
    state: Literal["idle", "flowing", "behind", "stuck"]
    rate: float | None  # messages a second
    waiting: int
    stuck_seconds: float = 0
    seconds_each: float | None = None  # of a message; only the embedded runtime has it


def embedded_stages(timeline: Timeline, waiting: int) -> list[Stage]:
    """One site's, from whichever process handles its events. Nothing waits between steps, only before the first."""
    rate, latest = timeline.rate(), timeline.latest()
    return [
        Stage(
            name,
            "flowing" if rate else "idle",
            rate,
            waiting if name == _EMBEDDED[0] else 0,
            seconds_each=ratio(latest[f"seconds/{name}"], latest["timed"]),
        )
        for name in _EMBEDDED
    ]


class KafkaStages:
    """Judges services by their offsets alone, since one that has stopped reports nothing."""

    def __init__(self) -> None:
        self._looks: deque[tuple[float, Mapping[str, Progress]]] = deque()
        self._still_since: dict[str, float] = {}

    def after(self, now: float, progress: Mapping[str, Progress]) -> list[Stage]:
        while self._looks and self._looks[0][0] < now - _RATE_SECONDS:
            self._looks.popleft()
        self._looks.append((now, progress))
        return [self._stage(name, reached, now) for name, reached in progress.items()]

    def _stage(self, name: str, reached: Progress, now: float) -> Stage:
        seen = [(time, progress[name].done) for time, progress in self._looks if name in progress]
        (start, first), (_, previous) = seen[0], seen[max(0, len(seen) - 2)]
        rate = ratio(max(0, reached.done - first), now - start)
        if not reached.waiting or reached.done != previous or len(seen) == 1:
            self._still_since.pop(name, None)
        still = now - self._still_since.setdefault(name, now) if reached.waiting else 0
        if still >= STUCK_SECONDS:
            return Stage(name, "stuck", 0, reached.waiting, still)
        lasting = min(progress.get(name, Progress()).waiting for _, progress in self._looks)  # a burst is no backlog
        if rate and now - start >= STUCK_SECONDS and lasting > BEHIND_SECONDS * rate:
            return Stage(name, "behind", rate, reached.waiting)
        return Stage(name, "flowing" if rate else "idle", rate, reached.waiting)
