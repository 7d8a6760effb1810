"""Picking the answer out of a question's replies."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fastapi import APIRouter, Request, Response

from tagstream.answers.questions import answer_to_json, question_from_json
from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Answer, Question
from tagstream_services.answerer.step import shared_answerer
from tagstream_services.gateway import schemas
from tagstream_services.gateway.access import AuthorizedSite
from tagstream_services.gateway.protocol import Problem, json_response, read_object
from tagstream_services.gateway.state import gateway_of
from tagstream_services.gateway.unknown_fields import UnknownFields
from tagstream_services.pipeline import ANSWERS

MAX_WAITING_QUESTIONS = 32

router = APIRouter(prefix="/v1/sites/{site}", tags=["answers"], responses=schemas.SITE_REFUSALS)


class AnswerQueue:
    """Answers one question at a time, on a thread of its own. spaCy is loaded for the first."""

    def __init__(self, model: Path | None) -> None:
        self._model, self._thread, self._waiting = model, ThreadPoolExecutor(1, "answerer"), 0

    async def answer(self, question: Question) -> Answer:
        if self._waiting >= MAX_WAITING_QUESTIONS:
            raise Problem(429, f"the limit is {MAX_WAITING_QUESTIONS} questions waiting at once")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, self._answer, question)
        finally:
            self._waiting -= 1

    def _answer(self, question: Question) -> Answer:
        try:
            answerer = shared_answerer(self._model)
        except (InvalidInput, OSError) as error:
            logging.getLogger(__name__).warning("cannot answer: %s", error)
            hidden = "the server cannot load its --answer-model or spaCy's: its log has the cause"  # it names a path
            raise Problem(503, hidden if self._model else str(error)) from None
        return answerer([question])[0]


@router.post(
    "/answer",
    response_model=schemas.Snippet,
    responses=schemas.BODY_REFUSALS,
    openapi_extra=schemas.request_body(schemas.FactoidQuestion),
)
async def answer_question(request: Request, site: AuthorizedSite) -> Response:
    """The words of the replies that answer an English factoid question. The site's webhook gets them too."""
    body, unknown = await read_object(request), UnknownFields(request, schemas.FactoidQuestion.model_fields)
    unknown.check(body)
    answer = await request.app.state.answers.answer(question_from_json(body, site))
    if faults := await asyncio.to_thread(gateway_of(request).runtime.send, ANSWERS, [answer]):
        raise faults[site]
    return json_response(answer_to_json(answer) | unknown.to_json())
