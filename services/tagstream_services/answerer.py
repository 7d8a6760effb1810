"""The answerer: from questions with their replies to the words that answer them."""

from collections.abc import Sequence

from tagstream.answers.features import extract_features
from tagstream.answers.parsing import Parser
from tagstream.answers.questions import check_question
from tagstream.answers.ranker import Ranker, load_ranker
from tagstream.messages_pb2 import Answer, Question, Snippet


class Answerer:
    """Keeps nothing between questions. A call blocks while it computes, and only one thread may call at a time.

    Making one loads spaCy's English model, and raises InvalidInput if that is not installed.
    """

    def __init__(self, ranker: Ranker | None = None) -> None:
        self._ranker = ranker or load_ranker()
        self._parser = Parser()

    def __call__(self, questions: Sequence[Question]) -> list[Answer]:
        """One answer for each question, in order. Raises InvalidInput, before any work, if one breaks a limit."""
        for question in questions:
            check_question(question)
        return [self._answer(question) for question in questions]

    def _answer(self, question: Question) -> Answer:
        answer = Answer(site=question.site, id=question.id)
        if choice := self._ranker.best(extract_features(question, self._parser)):
            phrase = choice.phrase
            answer.snippet.CopyFrom(
                Snippet(text=phrase.text, passage=phrase.passage, start=phrase.start, end=phrase.end)
            )
            answer.confidence = self._ranker.confidence(choice)
        return answer
