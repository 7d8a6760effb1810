"""When a phrase counts as the answer that a person accepted."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tagstream.answers.reading import Reading
from tagstream.messages_pb2 import Question

MOST_EXTRA_WORDS = 3


def accepted_answers(question: Question) -> set[str]:
    return {answer for passage in question.passages for answer in passage.answers}


def is_right(phrase: str, accepted: Iterable[str]) -> bool:
    """Whether the phrase holds an accepted answer and at most three more words, articles aside.

    >>> is_right("the author Hugo Young", ["Young"]), is_right("Hugo", ["Hugo Young"])
    (True, False)
    """
    given = _words(phrase)
    return any(
        given[start : start + len(answer)] == answer
        for answer in map(_words, accepted)
        if answer and len(given) - len(answer) <= MOST_EXTRA_WORDS
        for start in range(len(given))
    )


def labels(reading: Reading) -> NDArray[np.bool_]:
    """For each phrase, whether it is an answer that was accepted in its own passage."""
    passages = reading.question.passages
    return np.array([is_right(each.text, passages[each.passage].answers) for each in reading.phrases], dtype=bool)


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.lower()) if word not in {"a", "an", "the"}]
