"""Metrics over single predictions: calibration, accuracy by tag, and the most confident mistakes."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tagstream.evaluation.scorecard import ratio
from tagstream.messages_pb2 import Event
from tagstream.tags import distinct_tags

_BINS = 20  # of confidence
_FREQUENCY_BANDS = (0, 1, 10, 100, 1000)  # the number of earlier uses of a tag at which each band starts
MAX_MISTAKES = 10
MIN_MISTAKE_CONFIDENCE = 0.5


class Prediction(NamedTuple):
    """A suggestion for a test case, and whether people gave the post that tag."""

    key: str
    tag: str
    confidence: float
    selected: bool
    right: bool


class Calibration:
    """Compares stated confidence with precision, and measures automatic tagging at each confidence threshold."""

    def __init__(self) -> None:
        self._tests = self._true_tags = 0
        # Each list has an item for each bin of confidence.
        self._suggestions, self._right, self._ranked_first = [0] * _BINS, [0] * _BINS, [0] * _BINS
        self._confidence_sums = [0.0] * _BINS

    def add(self, predictions: list[Prediction], true_tags: int) -> None:
        """Counts the predictions of one test case, best first."""
        self._tests += 1
        self._true_tags += true_tags
        for rank, prediction in enumerate(predictions):
            index = min(int(prediction.confidence * _BINS), _BINS - 1)
            self._suggestions[index] += 1
            self._right[index] += prediction.right
            self._confidence_sums[index] += prediction.confidence
            self._ranked_first[index] += rank == 0

    def figures(self) -> dict[str, Any]:
        bands = [self._band(index, index + 2) for index in range(0, _BINS, 2)]
        bands = [band for band in bands if band["suggestions"]]
        gap = sum(band["suggestions"] * abs(band["confidence"] - band["precision"]) for band in bands)
        return {
            "calibration_error": ratio(gap, sum(self._suggestions)),
            "calibration": bands,
            "thresholds": [self._threshold(index) for index in range(1, _BINS)],
        }

    def _band(self, low: int, high: int) -> dict[str, Any]:
        suggestions = sum(self._suggestions[low:high])
        return {
            "from": low / _BINS,
            "to": high / _BINS,
            "suggestions": suggestions,
            "confidence": ratio(sum(self._confidence_sums[low:high]), suggestions),
            "precision": ratio(sum(self._right[low:high]), suggestions),
        }

    def _threshold(self, index: int) -> dict[str, Any]:
        suggestions, right = sum(self._suggestions[index:]), sum(self._right[index:])
        return {
            "confidence": index / _BINS,
            "suggestions": suggestions,
            "precision": ratio(right, suggestions),
            "recall": ratio(right, self._true_tags),
            "coverage": ratio(sum(self._ranked_first[index:]), self._tests),
        }


@dataclass(slots=True)
class _TagCounts:
    uses: int = 0
    suggested_right: int = 0
    selected: int = 0
    selected_right: int = 0

    def add(self, prediction: Prediction) -> None:
        self.suggested_right += prediction.right
        self.selected += prediction.selected
        self.selected_right += prediction.right and prediction.selected

    def figures(self) -> dict[str, Any]:
        return {
            "uses": self.uses,
            "recall_at_5": ratio(self.suggested_right, self.uses),
            "selected": self.selected,
            "precision": ratio(self.selected_right, self.selected),
            "recall": ratio(self.selected_right, self.uses),
            "f1": ratio(2 * self.selected_right, self.selected + self.uses),
        }


class TagMetrics:
    """Accuracy by tag and by tag frequency. Precision, recall and F1 are those of the selected suggestions."""

    def __init__(self) -> None:
        self._tags = defaultdict[str, _TagCounts](_TagCounts)
        self._spellings: dict[str, str] = {}
        self._bands = [_TagCounts() for _ in _FREQUENCY_BANDS]

    def add(self, predictions: list[Prediction], tags: Iterable[str], language: str = "") -> None:
        for prediction in predictions:
            if prediction.right or prediction.selected:
                for counts in self._counts(prediction.key, prediction.tag):
                    counts.add(prediction)
        for key, spelling in distinct_tags(tags, language).items():
            for counts in self._counts(key, spelling):
                counts.uses += 1

    def _counts(self, key: str, spelling: str) -> tuple[_TagCounts, _TagCounts]:
        """Returns the tag's own counts, and those of the frequency band that it is in now."""
        self._spellings.setdefault(key, spelling)
        counts = self._tags[key]
        return counts, self._bands[bisect_right(_FREQUENCY_BANDS, counts.uses) - 1]

    def figures(self) -> dict[str, Any]:
        commonest_first = sorted(self._tags, key=lambda key: (-self._tags[key].uses, key))
        tags = [{"tag": self._spellings[key]} | self._tags[key].figures() for key in commonest_first]
        pooled = _TagCounts(
            uses=sum(band.uses for band in self._bands),
            selected=sum(band.selected for band in self._bands),
            selected_right=sum(band.selected_right for band in self._bands),
        ).figures()
        ends = [start - 1 for start in _FREQUENCY_BANDS[1:]]
        return {
            **{f"micro_{name}": pooled[name] for name in ("precision", "recall", "f1")},
            "macro_f1": ratio(sum(counts.figures()["f1"] for counts in self._tags.values()), len(tags)),
            "by_frequency": [
                {"from": start, "to": end} | band.figures()
                for start, end, band in zip(_FREQUENCY_BANDS, [*ends, None], self._bands, strict=True)
                if band.uses or band.selected
            ],
            "by_tag": tags,
        }


class ConfidentMistakes:
    """The most confident first suggestions that were wrong. Each tag has at most one, so no tag can fill the list."""

    def __init__(self) -> None:
        self._by_tag: dict[str, dict[str, Any]] = {}

    def add(self, first: Prediction, event: Event) -> None:
        if first.right or first.confidence < MIN_MISTAKE_CONFIDENCE:
            return
        if first.key in self._by_tag and first.confidence <= self._by_tag[first.key]["confidence"]:
            return
        self._by_tag[first.key] = {
            "id": event.id,
            "text": event.text,
            "tags": event.tags.names[:],
            "suggested": first.tag,
            "confidence": first.confidence,
        }
        if len(self._by_tag) > MAX_MISTAKES:
            del self._by_tag[min(self._by_tag, key=lambda key: self._by_tag[key]["confidence"])]

    def forget(self, post_id: str) -> None:
        """Drops a deleted post, whose text must not appear in a report."""
        self._by_tag = {key: mistake for key, mistake in self._by_tag.items() if mistake["id"] != post_id}

    def figures(self) -> dict[str, Any]:
        return {"mistakes": sorted(self._by_tag.values(), key=lambda mistake: -mistake["confidence"])}
