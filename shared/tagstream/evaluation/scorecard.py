"""Which results are test cases, and their headline metrics. Imports nothing that is slow to load."""

from collections import deque
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any, Self

from tagstream.messages_pb2 import Result
from tagstream.tags import tag_key

TOP_K = 5  # how many of a post's suggestions are evaluated
LATEST = 1000  # test cases, which show how good the suggestions are now


def true_tag_keys(result: Result) -> set[str]:
    """The keys of the tags that people gave a held-out post. A result is a test case only if there are any."""
    if not (result.held_out and (event := result.event).HasField("tags")):
        return set()
    language = result.language
    return {key for tag in event.tags.names[:] if (key := tag_key(tag, language))}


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
        self._abstained, self._ranking = 0, RankingMetrics()
        self._latest = deque[tuple[list[bool], int]](maxlen=LATEST)
        self._untested = dict.fromkeys(("already_learned", "untagged", "deletions", "passed_over"), 0)

    def add(self, results: Iterable[Result]) -> None:
        for result in results:
            if true := true_tag_keys(result):
                self._add_test(result, true)
            else:
                self._untested[_why_untested(result)] += 1

    def _add_test(self, result: Result, true: set[str]) -> None:
        right = [key in true for key in suggested_tag_keys(result)]
        self._abstained += not right
        self._ranking.add(right, len(true))
        self._latest.append((right, len(true)))

    def figures(self) -> dict[str, Any]:
        """The metrics are None until there is a test case. `latest` has those of the last LATEST test cases."""
        ranking, latest = self._ranking.figures(), RankingMetrics()
        for right, true_tags in self._latest:
            latest.add(right, true_tags)
        abstained = ratio(sum(not right for right, _ in self._latest), latest.posts)
        return {
            "events": self._ranking.posts + sum(self._untested.values()),
            "tested": self._ranking.posts,
            "precision_at_1": ranking["precision_at_1"],
            "recall_at_5": ranking["recall_at_5"],
            "abstained": ratio(self._abstained, self._ranking.posts),
            "latest": {"tested": latest.posts} | latest.figures() | {"abstained": abstained},
            "untested": dict(self._untested),
        }


def _why_untested(result: Result) -> str:
    if not (event := result.event).id:  # a replay's result for a row that lost to a live change
        return "passed_over"
    if event.deleted:
        return "deletions"
    return "already_learned" if any(map(tag_key, event.tags.names)) else "untagged"
