"""The rows that each format's reader yields."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tagstream.readers.options import ReadOptions
from tagstream.readers.text_file import MAX_ROW_LENGTH

# The line where the row starts, its values by column name, and its text. A bare tuple, because each post makes one.
Row = tuple[int, dict[str, Any], str]


class BadRow(NamedTuple):
    line: int  # where the row starts, counted from 1
    reason: str
    content: str


class RowStream(NamedTuple):
    rows: Iterator[Row | BadRow]
    options: ReadOptions  # the user's, and the columns that the format implies
    typed: bool  # whether the values have JSON's types
    unit: str = "line"  # what a row's number counts: a line, an item of JSON, a row of a sheet, or a file


def overlong_row(line: int, content: str) -> BadRow:
    return BadRow(line, f"the row has more than {MAX_ROW_LENGTH} characters; only its start is kept", content[:1000])
