"""The limits and JSON form of questions and answers, and reading a JSON Lines file of questions."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import orjson

from tagstream.errors import InvalidInput, InvalidPost
from tagstream.events import DEFAULT_SITE, check_identity
from tagstream.messages_pb2 import Answer, Passage, Question
from tagstream.readers.rows import BadRow, overlong_row
from tagstream.readers.text_file import MAX_ROW_LENGTH, TextFile, naming_file, whole_lines
from tagstream.typed_numbers import restore_numbers

MAX_QUESTION_LENGTH = 1000
MAX_PASSAGES = 1000
MAX_PASSAGES_LENGTH = 200_000  # characters in all passages and their labels, so that a question fits a Kafka record


def check_question(question: Question) -> Question:
    """Returns the question, or raises `InvalidPost` with the field that breaks a limit."""
    check_identity(question.site or DEFAULT_SITE, question.id)
    if not question.question.strip():
        raise InvalidPost("question is missing", "question")
    length = sum(len(passage.text) + sum(map(len, passage.answers)) for passage in question.passages)
    for field, size, unit, limit in [
        ("question", len(question.question), "characters", MAX_QUESTION_LENGTH),
        ("passages", len(question.passages), "items", MAX_PASSAGES),
        ("passages", length, "characters", MAX_PASSAGES_LENGTH),
    ]:
        if size > limit:
            raise InvalidPost(f"{field} has {size} {unit}; the limit is {limit}", field)
    return question


def question_from_json(row: Any, site: str) -> Question:
    """Makes a question from parsed JSON, or raises `InvalidPost` with the field at fault.

    Unknown fields are ignored, and a passage may be a bare string.

    >>> row = {"id": 7, "question": "When was Mozart born?", "passages": ["In 1756.", {"text": "No idea."}]}
    >>> [passage.text for passage in question_from_json(row, "music").passages]
    ['In 1756.', 'No idea.']
    """
    if not isinstance(row, dict):
        raise InvalidPost("a question must be a JSON object", "question")
    for field, types, wanted in [
        ("id", (str, int), "a string or a whole number"),
        ("question", (str,), "a string"),
        ("passages", (list,), "a list"),
    ]:
        if type(row.get(field)) not in types:
            raise InvalidPost(f"{field} is missing" if row.get(field) is None else f"{field} must be {wanted}", field)
    try:
        passages = [_passage(index, item) for index, item in enumerate(row["passages"])]
        return check_question(Question(site=site, id=str(row["id"]), question=row["question"], passages=passages))
    except UnicodeError:
        raise InvalidPost("the question holds half of a Unicode surrogate pair", "question") from None


def answer_to_json(answer: Answer) -> dict[str, Any]:
    """Returns an answer's JSON form, which has every field. Without a snippet, the answer and its offsets are null."""
    snippet = answer.snippet
    place = {"answer": snippet.text, "passage": snippet.passage, "start": snippet.start, "end": snippet.end}
    return {
        "id": answer.id,
        **(place if answer.HasField("snippet") else dict.fromkeys(place)),
        "confidence": round(answer.confidence, 4),
    }


def _passage(index: int, item: Any) -> Passage:
    field = f"passages[{index}]"
    text, answers = (item.get("text"), item.get("answers")) if isinstance(item, dict) else (item, None)
    if not isinstance(text, str):
        raise InvalidPost(f"{field} must be a string, or an object whose text is a string", field)
    if answers is not None and not (isinstance(answers, list) and all(isinstance(each, str) for each in answers)):
        raise InvalidPost(f"{field}.answers must be a list of strings", f"{field}.answers")
    return Passage(text=text, answers=answers)


def question_rows(path: str, encoding: str | None = None) -> Iterator[Question | BadRow]:
    """Yields a question or a `BadRow` for each line that is not blank. The path "-" is standard input.

    A fault of the whole file raises `InvalidInput`.
    """
    with naming_file(path), closing(TextFile(path, encoding)) as file:
        for number, line in enumerate(whole_lines(file.lines()), 1):
            if line.strip():
                yield _parse_line(number, line)


def read_questions(path: str, encoding: str | None = None) -> Iterator[Question]:
    """As `question_rows`, but a bad row is a fault of the whole file."""
    for row in question_rows(path, encoding):
        if isinstance(row, BadRow):
            raise InvalidInput(f"{path}, line {row.line}: {row.reason}")
        yield row


def _parse_line(number: int, line: str) -> Question | BadRow:
    if len(line) > MAX_ROW_LENGTH:
        return overlong_row(number, line)
    try:
        if isinstance(row := orjson.loads(line), dict):
            restore_numbers(row, line, "id")
        return question_from_json(row, DEFAULT_SITE)
    except orjson.JSONDecodeError as error:
        return BadRow(number, f"not JSON ({error.msg}): write each question as one line of JSON", line)
    except InvalidPost as error:
        return BadRow(number, str(error), line)
