"""Answering concurrent `suggest` requests with one call, which costs far less than a call each."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from tagstream.suggestions import Suggestions
from tagstream_services.suggester import Suggester


class _Question(NamedTuple):
    text: str
    chosen: Sequence[str]
    answer: asyncio.Future[Suggestions]


class Asker:
    """Gathers what arrives in one turn of the event loop, so a lone request waits for nothing.

    The call runs on the loop: it is shorter than handing it to a thread and back.
    """

    def __init__(self, suggester: Suggester) -> None:
        self._suggester = suggester
        self._waiting: dict[tuple[str, int, bool], list[_Question]] = {}

    def ask(
        self, site: str, text: str, chosen: Sequence[str], limit: int, explain: bool
    ) -> asyncio.Future[Suggestions]:
        """The input must be within the limits, since a fault fails all that were gathered with it."""
        loop, group = asyncio.get_running_loop(), (site, limit, explain)
        if group not in self._waiting:
            self._waiting[group] = []
            loop.call_soon(self._answer, *group)
        question = _Question(text, chosen, loop.create_future())
        self._waiting[group].append(question)
        return question.answer

    def _answer(self, site: str, limit: int, explain: bool) -> None:
        questions = [q for q in self._waiting.pop((site, limit, explain)) if not q.answer.cancelled()]
        texts, chosen = [q.text for q in questions], [q.chosen for q in questions]
        try:
            answers = self._suggester.suggest(site, texts, chosen, limit=limit, explain=explain)
        except Exception as error:
            for question in questions:
                question.answer.set_exception(error)
        else:
            for question, answer in zip(questions, answers, strict=True):
                question.answer.set_result(answer)
