"""Every figure of the report, from a stream of results."""

from collections.abc import Iterable
from typing import Any

from tagstream.evaluation.by_tag import TagCounts
from tagstream.evaluation.confidence import Confidences
from tagstream.evaluation.curve import Curve
from tagstream.evaluation.mistakes import Mistakes
from tagstream.evaluation.scorecard import Scorecard
from tagstream.evaluation.trial import guesses, true_keys
from tagstream.messages_pb2 import Result


class FullScorecard(Scorecard):
    """Slower than the headline figures alone. It keeps a few counts for each tag, and none for each post."""

    def __init__(self) -> None:
        super().__init__()
        self._curve, self._confidences, self._tags, self._mistakes = Curve(), Confidences(), TagCounts(), Mistakes()

    def add(self, results: Iterable[Result]) -> None:
        for result in results:
            super().add([result])
            if result.event.deleted:
                self._mistakes.forget(result.event.id)
            elif true := true_keys(result):
                guessed = guesses(result, true)
                self._curve.add([guess.right for guess in guessed], true)
                self._confidences.add(guessed, len(true))
                self._tags.add(guessed, result.event.tags.names)
                if guessed:
                    self._mistakes.add(guessed[0], result.event)

    def figures(self) -> dict[str, Any]:
        """Plain JSON values. The headline figures are among them, unchanged."""
        parts = self._curve.figures() | self._confidences.figures() | self._tags.figures() | self._mistakes.figures()
        headline = super().figures()
        return headline | {name: value for name, value in parts.items() if name not in headline}
