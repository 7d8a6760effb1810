"""Which results are test cases, and their headline metrics. Imports nothing that is slow to load."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from itertools import repeat
from typing import Any, Self

from tagstream.messages_pb2 import Result
from tagstream.tags import tag_key

TOP_K = 5  # how many of a post's suggestions are evaluated


def true_tag_keys(result: Result) -> set[str]:
    """The keys of the tags that people gave a held-out post. A result is a test case only if there are any."""
    return set(map(tag_key, result.event.tags.names, repeat(result.language))) - {""} if result.held_out else set()


def suggested_tag_keys(result: Result) -> list[str]:
    """The keys of the suggestions that are evaluated, best first."""
    language = result.language
    return [tag_key(suggestion.tag, language) for suggestion in result.suggestions[:TOP_K]]


def ratio(part: float, whole: float) -> float | None:
    """Divides, but returns None if `whole` is 0: a metric of no cases is unknown, not zero."""
    return part / whole if whole else None


@dataclass(slots=True)
class RankingMetrics:
    """Sums over test cases, from which precision, recall and hit rate follow."""

    posts: int = 0
    first_right: int = 0
    right: int = 0
    any_right: int = 0
    recall_sum: float = 0.0

    def add(self, right: list[bool], true_tags: int) -> None:
        """Counts one test case. `right` says of each suggestion, best first, whether it is a true tag."""
        found = sum(right)
        self.posts += 1
        self.first_right += right[:1] == [True]
        self.right += found
        self.any_right += found > 0
        self.recall_sum += found / true_tags

    def __add__(self, other: Self) -> Self:
        return type(self)(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    def figures(self) -> dict[str, float | None]:
        return {
            "precision_at_1": ratio(self.first_right, self.posts),
            "precision_at_5": ratio(self.right, TOP_K * self.posts),
            "recall_at_5": ratio(self.recall_sum, self.posts),
            "hit_rate_at_5": ratio(self.any_right, self.posts),
        }


class Scorecard:
    """The headline metrics of a stream of results. A test case without suggestions counts as a miss."""

    def __init__(self) -> None:
        self._events = self._abstained = 0
        self._ranking = RankingMetrics()

    def add(self, results: Iterable[Result]) -> None:
        for result in results:
            self._events += 1
            if true := true_tag_keys(result):
                right = [key in true for key in suggested_tag_keys(result)]
                self._abstained += not right
                self._ranking.add(right, len(true))

    def figures(self) -> dict[str, Any]:
        """The metrics are None until there is a test case."""
        ranking = self._ranking.figures()
        return {
            "events": self._events,
            "tested": self._ranking.posts,
            "precision_at_1": ranking["precision_at_1"],
            "recall_at_5": ranking["recall_at_5"],
            "abstained": ratio(self._abstained, self._ranking.posts),
        }
