"""Picking the answer out of a question's replies."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from tagstream.answers.questions import (
    MAX_PASSAGES,
    MAX_PASSAGES_LENGTH,
    MAX_QUESTION_LENGTH,
    answer_to_json,
    question_from_json,
)
from tagstream.errors import InvalidInput
from tagstream.events import MAX_ID_LENGTH
from tagstream.messages_pb2 import Answer, Question
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import OwnSite
from tagstream_services.gateway.bodies import json_response, read_object
from tagstream_services.gateway.problems import Problem
from tagstream_services.gateway.state import gateway_of

if TYPE_CHECKING:
    from tagstream_services.answerer import Answerer

MAX_WAITING_QUESTIONS = 32

router = APIRouter(prefix="/v1/sites/{site}", tags=["answers"], responses=schemas.SITE_REFUSALS)


class FactoidQuestion(BaseModel):
    id: Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)] | int = Field(
        description="That of the question's post."
    )
    question: str = Field(max_length=MAX_QUESTION_LENGTH, pattern=r"\S", examples=["When was Mozart born?"])
    passages: list[str] = Field(
        max_length=MAX_PASSAGES,
        description=f'The replies, {MAX_PASSAGES_LENGTH:,} characters in all. Each may also be {{"text": ...}}.',
    )


class Snippet(BaseModel):
    id: str
    answer: str | None = Field(description="Null, like its place, when nothing is plausible.")
    passage: int | None = Field(description="An index into the passages.")
    start: int | None = Field(description="In Unicode code points.")
    end: int | None = Field(description="Exclusive.")
    confidence: float = Field(ge=0, le=1)


class _Desk:
    """Answers one question at a time, on a thread of its own. spaCy is loaded for the first."""

    def __init__(self, model: Path | None) -> None:
        self._model = model
        self._thread = ThreadPoolExecutor(1, "answerer")
        self._answerer: Answerer | None = None
        self._waiting = 0

    async def answer(self, question: Question) -> Answer:
        if self._waiting >= MAX_WAITING_QUESTIONS:
            raise Problem(429, f"the limit is {MAX_WAITING_QUESTIONS} questions waiting at once")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, self._answer, question)
        finally:
            self._waiting -= 1

    def _answer(self, question: Question) -> Answer:
        self._answerer = self._answerer or self._load()
        return self._answerer([question])[0]

    def _load(self) -> "Answerer":
        from tagstream.answers.ranker import load_ranker
        from tagstream_services.answerer import Answerer

        try:
            ranker = load_ranker(self._model) if self._model else None
        except (InvalidInput, OSError) as error:
            logging.getLogger(__name__).warning("cannot answer: %s", error)  # the cause names a path
            raise Problem(503, "the server cannot read its --answer-model: its log has the cause") from None
        try:
            return Answerer(ranker)
        except InvalidInput as error:
            raise Problem(503, str(error)) from None


@router.post(
    "/answer",
    response_model=Snippet,
    responses=schemas.BODY_REFUSALS,
    openapi_extra=schemas.takes(FactoidQuestion),
)
async def answer_question(request: Request, site: OwnSite) -> Response:
    """The words of the replies that answer an English factoid question. The site's webhook gets them too."""
    gateway, state = gateway_of(request), request.app.state
    try:
        question = question_from_json(await read_object(request), site)
    except InvalidInput as error:
        raise Problem(422, str(error), str(error).split()[0]) from None  # each of its messages opens with the field
    if not hasattr(state, "desk"):
        state.desk = _Desk(gateway.settings.answer_model)
    answer = await state.desk.answer(question)
    await asyncio.to_thread(gateway.runtime.publish_answers, [answer])
    return json_response(answer_to_json(answer))
