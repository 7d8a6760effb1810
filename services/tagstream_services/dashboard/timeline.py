"""A site's tallies over time, and the figures that follow from them."""

import time
from dataclasses import dataclass
from typing import Any, Self

from tagstream.evaluation.scorecard import ratio
from tagstream.stores.base import Store
from tagstream_services.live import latency, tallies
from tagstream_services.live.recorder import WRITE_SECONDS
from tagstream_services.live.tallies import Counts


@dataclass(frozen=True)
class Timeline:
    span: str
    now: float
    steps: list[Counts]  # oldest first; the last is under way

    @classmethod
    def read(cls, store: Store, site: str, span: str) -> Self:
        now, step = time.time(), tallies.STEP_SECONDS[span]
        places = [tallies.of_time(span, now - back * step) for back in range(tallies.POINTS, -1, -1)]
        return cls(span, now, tallies.read(store, site, places))

    @property
    def step_seconds(self) -> int:
        return tallies.STEP_SECONDS[self.span]

    def rate(self) -> float:
        """Events a second over the last two steps, less the part that is yet to be written, on average."""
        seconds = self.step_seconds + self.now % self.step_seconds - WRITE_SECONDS / 2
        return sum(step["events"] for step in self.steps[-2:]) / seconds

    def latest(self) -> Counts:
        """The last three steps in which anything happened."""
        return tallies.summed([step for step in self.steps if step["events"]][-3:])

    def latency(self) -> dict[str, float | None]:
        latest = self.latest()
        return {"median": latency.percentile(latest, 0.5), "p95": latency.percentile(latest, 0.95)}


def quality(tally: Counts) -> dict[str, Any]:
    names = {"precision_at_1": "first_right", "recall_at_5": "recall", "abstained": "abstained"}
    return {"tests": round(tally["tests"])} | {name: ratio(tally[own], tally["tests"]) for name, own in names.items()}
