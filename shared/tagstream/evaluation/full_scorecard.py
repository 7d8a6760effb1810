"""Every figure of the report, from a stream of results: the metrics, and the learning curve beside a baseline's."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from tagstream.evaluation.metrics import Calibration, ConfidentMistakes, Prediction, TagMetrics
from tagstream.evaluation.scorecard import LATEST, TOP_K, RankingMetrics, Scorecard
from tagstream.messages_pb2 import Result
from tagstream.tags import tag_key

_MIN_WINDOW = 50  # test cases


class FullScorecard(Scorecard):
    """Adds the report's figures to the headline ones, and is slower. Its memory grows with tags, not with posts."""

    def __init__(self) -> None:
        super().__init__()
        self._curve, self._calibration = _LearningCurve(), Calibration()
        self._tags, self._mistakes = TagMetrics(), ConfidentMistakes()
        self._latest_predictions = deque[tuple[list[Prediction], int]](maxlen=LATEST)

    def add(self, results: Iterable[Result]) -> None:
        for result in results:
            super().add([result])
            if result.event.deleted:
                self._mistakes.forget(result.event.id)

    def _add_test(self, result: Result, true: set[str]) -> None:
        super()._add_test(result, true)
        predictions = _predictions(result, true)
        self._curve.add([prediction.right for prediction in predictions], true)
        self._calibration.add(predictions, len(true))
        self._latest_predictions.append((predictions, len(true)))
        self._tags.add(predictions, result.event.tags.names, result.language)
        if predictions:
            self._mistakes.add(predictions[0], result.event)

    def figures(self) -> dict[str, Any]:
        """Returns plain JSON values. The headline figures are among them, unchanged."""
        parts = self._curve.figures() | self._calibration.figures() | self._tags.figures() | self._mistakes.figures()
        headline, latest = super().figures(), Calibration()
        for predictions, true_tags in self._latest_predictions:
            latest.add(predictions, true_tags)
        headline["latest"] |= latest.figures()
        return headline | {name: value for name, value in parts.items() if name not in headline}


def _predictions(result: Result, true: set[str]) -> list[Prediction]:
    return [
        Prediction(key := tag_key(each.tag, result.language), each.tag, each.confidence, each.selected, key in true)
        for each in result.suggestions[:TOP_K]
    ]


class PopularityBaseline:
    """Suggests the tags that were used most so far, whatever the post says."""

    def __init__(self) -> None:
        self.top: list[str] = []
        self._uses = Counter[str]()

    def learn(self, keys: Iterable[str]) -> None:
        keys = sorted(keys)  # so that ties fall the same way in every run
        self._uses.update(keys)
        # Counts only rise, so no other tag can have entered the top.
        self.top = sorted(dict.fromkeys(self.top + keys), key=self._uses.__getitem__, reverse=True)[:TOP_K]


@dataclass(slots=True)
class _Window:
    """Consecutive test cases that make one point of the learning curve."""

    start: int = 0  # the number of test cases before it
    model: RankingMetrics = field(default_factory=RankingMetrics)
    baseline: RankingMetrics = field(default_factory=RankingMetrics)

    @property
    def length(self) -> int:
        """The size at which it is full. Learning slows down, so windows grow: a billion posts make 73."""
        return max(_MIN_WINDOW, self.start // 4)

    @property
    def end(self) -> int:
        return self.start + self.model.posts

    def __add__(self, later: Self) -> Self:
        return type(self)(self.start, self.model + later.model, self.baseline + later.baseline)

    def figures(self) -> dict[str, Any]:
        return self.model.figures() | {"baseline": self.baseline.figures()}


class _LearningCurve:
    """The ranking metrics of the model and of the baseline, overall and in successive windows."""

    def __init__(self) -> None:
        self._baseline = PopularityBaseline()
        self._windows = [_Window()]

    def add(self, right: list[bool], true: set[str]) -> None:
        window = self._windows[-1]
        if window.model.posts == window.length:
            self._windows.append(window := _Window(window.end))
        window.model.add(right, len(true))
        window.baseline.add([key in true for key in self._baseline.top], len(true))
        self._baseline.learn(true)

    def figures(self) -> dict[str, Any]:
        *windows, last = self._windows
        if windows and last.model.posts < last.length / 2:  # too short to be more than noise
            last = windows.pop() + last
        points = [{"first": each.start + 1, "last": each.end} | each.figures() for each in [*windows, last] if each.end]
        return sum(self._windows, _Window()).figures() | {"curve": points}
