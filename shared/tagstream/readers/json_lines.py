"""Rows of a JSON Lines file."""

from collections.abc import Iterator

import orjson

from tagstream.readers.rejects import BadRow
from tagstream.readers.rows import Row, overlong
from tagstream.readers.source import MAX_ROW_LENGTH, whole_lines


def json_rows(lines: Iterator[str]) -> Iterator[Row | BadRow]:
    for number, line in enumerate(whole_lines(lines), 1):
        if len(line) > MAX_ROW_LENGTH:
            yield overlong(number, line)
            continue
        try:
            values = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            if line.strip():
                yield BadRow(number, f"not JSON: {error.msg} at character {error.pos + 1}", line)
        else:
            yield (
                (number, values, line) if type(values) is dict else BadRow(number, "a post must be a JSON object", line)
            )
