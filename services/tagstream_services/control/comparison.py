"""A site's two models on the same posts."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from tagstream.evaluation.scorecard import Scorecard
from tagstream.messages_pb2 import Event, Result, Suggestion
from tagstream.stores.base import Store
from tagstream_services.control.rebuild import both_models
from tagstream_services.replica import Replicas
from tagstream_services.suggester import Suggester

_AT_ONCE = 1000


class Comparison:
    """Keeps both models as they were when it was made, so posts that the site learns later are still a fair test."""

    def __init__(self, store: Store, site: str) -> None:
        self._site, replicas = site, Replicas(store)
        self._sides = {role: (Suggester(store, replicas), Scorecard()) for role in ("serving", "standby")}
        names = both_models(store, site)
        for _ in range(2):  # the second round is quick, so neither model is much fresher than the other
            for (suggester, _card), model in zip(self._sides.values(), names, strict=True):
                suggester.refresh(site, model)
        self._models = [replicas[model].model for model in names]
        self._tested: set[str] = set()
        self._learned = 0

    def add(self, events: Iterable[Event]) -> None:
        """Test each tagged post once, unless either model has learned it."""
        fair = filter(self._admit, events)
        while batch := list(islice(fair, _AT_ONCE)):
            for suggester, scorecard in self._sides.values():
                answers = suggester.suggest(self._site, [event.text for event in batch])
                scorecard.add(
                    Result(
                        event=event,
                        held_out=True,
                        suggestions=[
                            Suggestion(tag=s.tag, confidence=s.confidence, selected=s.selected) for s in answer
                        ],
                    )
                    for event, answer in zip(batch, answers, strict=True)
                )

    def figures(self) -> dict[str, Any]:
        sides = {role: scorecard.figures() for role, (_, scorecard) in self._sides.items()}
        return {"tested": sides["serving"]["tested"], "already_learned": self._learned} | {
            role: {name: side[name] for name in ("precision_at_1", "recall_at_5")} for role, side in sides.items()
        }

    def _admit(self, event: Event) -> bool:
        if event.deleted or not event.tags.names or event.id in self._tested:
            return False
        if any(event.id in model for model in self._models):
            self._learned += 1
            return False
        self._tested.add(event.id)
        return True
