"""The answerer's step: questions with their replies in, the words that answer them out."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tagstream.answers.features import extract_features
from tagstream.answers.parsing import Parser
from tagstream.answers.questions import check_question
from tagstream.answers.ranker import Ranker, load_ranker
from tagstream.messages_pb2 import Answer, Passage, Question, Snippet
from tagstream_services.runtime.batches import AnswerBatch, QuestionBatch
from tagstream_services.runtime.steps import Context, Transform


class Answerer:
    """Keeps nothing between questions. A call blocks while it computes, and only one thread may call at a time.

    Making one loads spaCy's English model, and raises InvalidSetting if that is not installed.
    """

    def __init__(self, ranker: Ranker | None = None) -> None:
        self._ranker = ranker or load_ranker()
        self._parser = Parser()

    def __call__(self, questions: Sequence[Question]) -> list[Answer]:
        """One answer for each question, in order. Raises InvalidPost, before any work, if one breaks a limit."""
        for question in questions:
            check_question(question)
        return [self._answer(question) for question in questions]

    def _answer(self, question: Question) -> Answer:
        answer = Answer(site=question.site, id=question.id)
        if choice := self._ranker.best(extract_features(question, self._parser)):
            phrase = choice.phrase
            snippet = Snippet(text=phrase.text, passage=phrase.passage, start=phrase.start, end=phrase.end)
            answer.snippet.CopyFrom(snippet)
            answer.confidence = self._ranker.confidence(choice)
        return answer


@cache
def shared_answerer(model: Path | None) -> Answerer:
    """This process's answerer, with a model from `train-answers` or else the shipped one."""
    return Answerer(load_ranker(model) if model else None)


class AnswerStep(Transform[QuestionBatch, AnswerBatch]):
    uses_store = False

    @classmethod
    def warm_up(cls, context: Context) -> None:
        """The first question loads tables, for long enough to cost a service its place in the consumer group."""
        question = Question(id="warm-up", question="Who wrote it?", passages=[Passage(text="A poet wrote it.")])
        shared_answerer(context.answer_model)([question])

    def __call__(self, questions: QuestionBatch) -> AnswerBatch:
        return AnswerBatch(self.site, shared_answerer(self.context.answer_model)(questions.messages))
