"""A JSON Lines file of questions."""

from collections.abc import Iterator
from contextlib import closing

import orjson

from tagstream.answers.questions import question_from_json
from tagstream.errors import InvalidInput
from tagstream.events import DEFAULT_SITE
from tagstream.messages_pb2 import Question
from tagstream.readers import BadRow
from tagstream.readers.rows import overlong_row
from tagstream.readers.text_file import MAX_ROW_LENGTH, TextFile, whole_lines


def question_rows(path: str, encoding: str | None = None) -> Iterator[Question | BadRow]:
    """A question or a `BadRow` for each line that is not blank. The path "-" is standard input.

    A fault of the whole file raises `InvalidInput`.
    """
    try:
        with closing(TextFile(path, encoding)) as source:
            yield from (
                _row(number, line) for number, line in enumerate(whole_lines(source.lines()), 1) if line.strip()
            )
    except InvalidInput as error:
        raise InvalidInput(f"cannot read {'standard input' if path == '-' else path}: {error}") from error


def read_questions(path: str, encoding: str | None = None) -> Iterator[Question]:
    """As `question_rows`, but a bad row raises `InvalidInput`."""
    for row in question_rows(path, encoding):
        if isinstance(row, BadRow):
            raise InvalidInput(f"{path}, line {row.line}: {row.reason}")
        yield row


def _row(number: int, line: str) -> Question | BadRow:
    if len(line) > MAX_ROW_LENGTH:
        return overlong_row(number, line)
    try:
        return question_from_json(orjson.loads(line), DEFAULT_SITE)
    except orjson.JSONDecodeError as error:
        return BadRow(number, f"not JSON ({error.msg}): write each question as one line of JSON", line)
    except InvalidInput as error:
        return BadRow(number, str(error), line)
