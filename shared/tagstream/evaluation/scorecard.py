"""The headline figures of a stream of results."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tagstream.evaluation.trial import PLACES, share, true_keys
from tagstream.messages_pb2 import Result
from tagstream.tags import tag_key


@dataclass
class Scorecard:
    """A post is tested if it was held out and people gave it a tag. No suggestion counts as a miss."""

    events: int = 0
    tested: int = 0
    abstained: int = 0
    first_right: int = 0
    recall_sum: float = 0.0

    def add(self, results: Iterable[Result]) -> None:
        for result in results:
            self.events += 1
            if true := true_keys(result):
                right = [tag_key(suggestion.tag) in true for suggestion in result.suggestions[:PLACES]]
                self.tested += 1
                self.abstained += not right
                self.first_right += right[:1] == [True]
                self.recall_sum += sum(right) / len(true)

    def figures(self) -> dict[str, Any]:
        """The shares are None while nothing has been tested."""
        sums = {"precision_at_1": self.first_right, "recall_at_5": self.recall_sum, "abstained": self.abstained}
        shares = {name: share(total, self.tested) for name, total in sums.items()}
        return {"events": self.events, "tested": self.tested} | shares
