"""Whether confidences mean what they say, and what tagging automatically from each of them would do."""

from typing import Any

from tagstream.evaluation.trial import Guess, share

_STEPS = 20


class Confidences:
    def __init__(self) -> None:
        self._tests = self._true_tags = 0
        # Each of these is by step of confidence.
        self._suggestions, self._right, self._posts_led = [0] * _STEPS, [0] * _STEPS, [0] * _STEPS
        self._stated = [0.0] * _STEPS

    def add(self, guesses: list[Guess], wanted: int) -> None:
        self._tests += 1
        self._true_tags += wanted
        for place, guess in enumerate(guesses):
            step = min(int(guess.confidence * _STEPS), _STEPS - 1)
            self._suggestions[step] += 1
            self._right[step] += guess.right
            self._stated[step] += guess.confidence
            self._posts_led[step] += place == 0

    def figures(self) -> dict[str, Any]:
        bands = [self._band(step, step + 2) for step in range(0, _STEPS, 2)]
        bands = [band for band in bands if band["suggestions"]]
        gap = sum(band["suggestions"] * abs(band["confidence"] - band["precision"]) for band in bands)
        return {
            "calibration_error": share(gap, sum(self._suggestions)),
            "calibration": bands,
            "thresholds": [self._from(step) for step in range(1, _STEPS)],
        }

    def _band(self, low: int, high: int) -> dict[str, Any]:
        suggestions = sum(self._suggestions[low:high])
        return {
            "from": low / _STEPS,
            "to": high / _STEPS,
            "suggestions": suggestions,
            "confidence": share(sum(self._stated[low:high]), suggestions),
            "precision": share(sum(self._right[low:high]), suggestions),
        }

    def _from(self, step: int) -> dict[str, Any]:
        suggestions, right = sum(self._suggestions[step:]), sum(self._right[step:])
        return {
            "confidence": step / _STEPS,
            "suggestions": suggestions,
            "precision": share(right, suggestions),
            "recall": share(right, self._true_tags),
            "coverage": share(sum(self._posts_led[step:]), self._tests),
        }
