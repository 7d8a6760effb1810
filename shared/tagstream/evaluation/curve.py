"""The learning curve: ranking accuracy in successive stretches of a replay, beside a baseline's."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from typing import Any, Self

from tagstream.evaluation.trial import PLACES, share

_SHORTEST_STRETCH = 50


class PopularTags:
    """The baseline. It never reads a post, and offers the tags that were used most so far."""

    def __init__(self) -> None:
        self.leaders: list[str] = []
        self._uses = Counter[str]()

    def learn(self, keys: Iterable[str]) -> None:
        keys = sorted(keys)  # so that ties fall the same way in every run
        self._uses.update(keys)
        # Counts only rise, so no other tag can have overtaken a leader.
        self.leaders = sorted(dict.fromkeys(self.leaders + keys), key=self._uses.__getitem__, reverse=True)[:PLACES]


@dataclass(slots=True)
class _Ranking:
    posts: int = 0
    first_right: int = 0
    right: int = 0
    any_right: int = 0
    recall_sum: float = 0.0

    def add(self, right: list[bool], wanted: int) -> None:
        found = sum(right)
        self.posts += 1
        self.first_right += right[:1] == [True]
        self.right += found
        self.any_right += found > 0
        self.recall_sum += found / wanted

    def __add__(self, other: Self) -> Self:
        return type(self)(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    def figures(self) -> dict[str, float | None]:
        return {
            "precision_at_1": share(self.first_right, self.posts),
            "precision_at_5": share(self.right, PLACES * self.posts),
            "recall_at_5": share(self.recall_sum, self.posts),
            "hit_rate_at_5": share(self.any_right, self.posts),
        }


@dataclass(slots=True)
class _Stretch:
    start: int = 0  # the tests before it
    model: _Ranking = field(default_factory=_Ranking)
    baseline: _Ranking = field(default_factory=_Ranking)

    @property
    def length(self) -> int:
        """Learning slows down, so stretches grow: a billion posts make 73."""
        return max(_SHORTEST_STRETCH, self.start // 4)

    @property
    def end(self) -> int:
        return self.start + self.model.posts

    def __add__(self, later: Self) -> Self:
        return type(self)(self.start, self.model + later.model, self.baseline + later.baseline)

    def figures(self) -> dict[str, Any]:
        return self.model.figures() | {"baseline": self.baseline.figures()}


class Curve:
    def __init__(self) -> None:
        self._popular = PopularTags()
        self._stretches = [_Stretch()]

    def add(self, right: list[bool], true: set[str]) -> None:
        stretch = self._stretches[-1]
        if stretch.model.posts == stretch.length:
            self._stretches.append(stretch := _Stretch(stretch.end))
        stretch.model.add(right, len(true))
        stretch.baseline.add([key in true for key in self._popular.leaders], len(true))
        self._popular.learn(true)

    def figures(self) -> dict[str, Any]:
        *stretches, last = self._stretches
        if stretches and last.model.posts < last.length / 2:  # too short to be more than noise
            last = stretches.pop() + last
        points = [{"first": s.start + 1, "last": s.end} | s.figures() for s in [*stretches, last] if s.end]
        return sum(self._stretches, _Stretch()).figures() | {"curve": points}
