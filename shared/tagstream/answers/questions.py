"""Questions and answers as sites write and read them: their limits, and their JSON form."""

from typing import Any

from tagstream.errors import InvalidInput
from tagstream.events import MAX_ID_LENGTH, check_site
from tagstream.messages_pb2 import Answer, Passage, Question

MAX_QUESTION_LENGTH = 1000
MAX_PASSAGES = 1000
MAX_PASSAGES_LENGTH = 200_000  # characters in all passages and their labels, so that a question fits a Kafka record


def check_question(question: Question) -> Question:
    """Return the question, or raise `InvalidInput` naming the field that breaks a limit."""
    if question.site:
        check_site(question.site)
    if not question.id:
        raise InvalidInput("id is missing")
    if not question.question.strip():
        raise InvalidInput("question is missing")
    length = sum(len(passage.text) + sum(map(len, passage.answers)) for passage in question.passages)
    for field, size, unit, limit in [
        ("id", len(question.id), "characters", MAX_ID_LENGTH),
        ("question", len(question.question), "characters", MAX_QUESTION_LENGTH),
        ("passages", len(question.passages), "items", MAX_PASSAGES),
        ("passages", length, "characters", MAX_PASSAGES_LENGTH),
    ]:
        if size > limit:
            raise InvalidInput(f"{field} has {size} {unit}; the limit is {limit}")
    return question


def question_from_json(row: Any, site: str) -> Question:
    """A checked question from parsed JSON. Unknown fields are ignored, and a passage may be a bare string.

    >>> row = {"id": 7, "question": "When was Mozart born?", "passages": ["In 1756.", {"text": "No idea."}]}
    >>> [passage.text for passage in question_from_json(row, "music").passages]
    ['In 1756.', 'No idea.']
    """
    if not isinstance(row, dict):
        raise InvalidInput("a question must be a JSON object")
    for field, types, wanted in [
        ("id", (str, int), "a string or a whole number"),
        ("question", (str,), "a string"),
        ("passages", (list,), "a list"),
    ]:
        if type(row.get(field)) not in types:
            raise InvalidInput(f"{field} is missing" if row.get(field) is None else f"{field} must be {wanted}")
    try:
        passages = [_passage(index, item) for index, item in enumerate(row["passages"])]
        return check_question(Question(site=site, id=str(row["id"]), question=row["question"], passages=passages))
    except UnicodeError:
        raise InvalidInput("the question holds half of a Unicode surrogate pair") from None


def answer_to_json(answer: Answer) -> dict[str, Any]:
    """Every field is always present. Without a snippet, the answer and its place are null."""
    snippet = answer.snippet
    place = {"answer": snippet.text, "passage": snippet.passage, "start": snippet.start, "end": snippet.end}
    return {
        "id": answer.id,
        **(place if answer.HasField("snippet") else dict.fromkeys(place)),
        "confidence": round(answer.confidence, 4),
    }


def _passage(index: int, item: Any) -> Passage:
    text, answers = (item.get("text"), item.get("answers")) if isinstance(item, dict) else (item, None)
    if not isinstance(text, str):
        raise InvalidInput(f"passages[{index}] must be a string, or an object whose text is a string")
    if answers is not None and not (isinstance(answers, list) and all(isinstance(each, str) for each in answers)):
        raise InvalidInput(f"passages[{index}].answers must be a list of strings")
    return Passage(text=text, answers=answers)
