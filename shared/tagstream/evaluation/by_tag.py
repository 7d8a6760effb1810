"""Accuracy for each tag, and for rare and frequent ones."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tagstream.evaluation.trial import Guess, share
from tagstream.tags import distinct_tags

_EARLIER_USES = (0, 1, 10, 100, 1000)  # where each band of frequency starts


@dataclass(slots=True)
class _Counts:
    uses: int = 0
    suggested_right: int = 0
    selected: int = 0
    selected_right: int = 0

    def add(self, guess: Guess) -> None:
        self.suggested_right += guess.right
        self.selected += guess.selected
        self.selected_right += guess.right and guess.selected

    def figures(self) -> dict[str, Any]:
        return {
            "uses": self.uses,
            "recall_at_5": share(self.suggested_right, self.uses),
            "selected": self.selected,
            "precision": share(self.selected_right, self.selected),
            "recall": share(self.selected_right, self.uses),
            "f1": share(2 * self.selected_right, self.selected + self.uses),
        }


class TagCounts:
    """Precision, recall and F1 judge the suggestions that were selected."""

    def __init__(self) -> None:
        self._tags = defaultdict[str, _Counts](_Counts)
        self._spellings: dict[str, str] = {}
        self._bands = [_Counts() for _ in _EARLIER_USES]

    def add(self, guesses: list[Guess], tags: Iterable[str]) -> None:
        for guess in guesses:
            if guess.right or guess.selected:
                for counts in self._counts(guess.key, guess.tag):
                    counts.add(guess)
        for key, spelling in distinct_tags(tags).items():
            for counts in self._counts(key, spelling):
                counts.uses += 1

    def _counts(self, key: str, spelling: str) -> tuple[_Counts, _Counts]:
        """The tag's own, and those of the band that it has reached so far."""
        self._spellings.setdefault(key, spelling)
        counts = self._tags[key]
        return counts, self._bands[bisect_right(_EARLIER_USES, counts.uses) - 1]

    def figures(self) -> dict[str, Any]:
        commonest_first = sorted(self._tags, key=lambda key: (-self._tags[key].uses, key))
        tags = [{"tag": self._spellings[key]} | self._tags[key].figures() for key in commonest_first]
        pooled = _Counts(
            uses=sum(band.uses for band in self._bands),
            selected=sum(band.selected for band in self._bands),
            selected_right=sum(band.selected_right for band in self._bands),
        ).figures()
        ends = [start - 1 for start in _EARLIER_USES[1:]]
        return {
            **{f"micro_{name}": pooled[name] for name in ("precision", "recall", "f1")},
            "macro_f1": share(sum(counts.figures()["f1"] for counts in self._tags.values()), len(tags)),
            "by_frequency": [
                {"from": start, "to": end} | band.figures()
                for start, end, band in zip(_EARLIER_USES, [*ends, None], self._bands, strict=True)
                if band.uses or band.selected
            ],
            "by_tag": tags,
        }
