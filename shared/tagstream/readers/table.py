"""Reads the rows of a CSV or TSV file, after finding its header and its delimiter."""

import csv
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain, islice

from tagstream.errors import InvalidInput
from tagstream.readers.formats import NOT_A_QUESTION, QUESTION_POST_TYPE
from tagstream.readers.layout import (
    OPTIONAL_CONTENT,
    Columns,
    ReadOptions,
    find_columns,
    names_in,
    plain_name,
    require_columns,
)
from tagstream.readers.rows import BadRow, Row, overlong_row
from tagstream.readers.text_file import MAX_ROW_LENGTH, whole_lines

_HEADER_SEARCH_LINES = 30
_MAX_HEADER_LENGTH = 20_000
_DELIMITERS = "\t,;|"  # the tab is first so that a file of one column keeps the commas in its texts
_NULLS = {"NULL", "\\N"}  # as databases export an empty cell

_Record = tuple[int, list[str], str]  # its first line, its cells and its text


def table_rows(
    pieces: Iterator[str], options: ReadOptions, skipped: Counter[str], *, learning: bool
) -> Iterator[Row | BadRow]:
    """Yields the rows below the header, and counts in `skipped` every other line that is not blank.

    Raises `InvalidInput` if no header names the text or the body and, for `learning`, the tags.
    """
    lines = whole_lines(pieces)
    top = list(islice(lines, _HEADER_SEARCH_LINES))
    header_index, delimiter, header = _find_header(top, options)
    columns = require_columns(header, options, ("text", "tags") if learning else ("text",), learning)
    _check_distinct(header, columns, options)
    named_width = max(index for index, name in enumerate(header, 1) if name)
    post_type = next((name for name in header if plain_name(name) == "posttypeid"), None)
    # Stack Exchange's Data Explorer lists answers among the questions, with neither title nor tags.
    skips_untitled = learning and _text_name(columns) == "title" and "deleted" not in columns
    text_and_tags = columns.get("text", []) + columns.get("tags", [])
    skipped.update("above the header" for line in top[:header_index] if line.strip())

    for record in _RecordReader(chain(top[header_index + 1 :], lines), delimiter, header_index + 2):
        if isinstance(record, BadRow):
            yield record
            continue
        number, cells, content = record
        if not any(cells) or cells == header:
            if content.strip():
                skipped["repeating the header" if any(cells) else "with only empty cells"] += 1
            continue
        if len(cells) < named_width or any(cells[len(header) :]):
            yield BadRow(number, f"the row has {len(cells)} cells and the header has {len(header)}", content)
            continue
        values = {name: "" if cell in _NULLS else cell for name, cell in zip(header, cells, strict=False)}
        if post_type is not None and values[post_type] not in (QUESTION_POST_TYPE, ""):
            skipped[NOT_A_QUESTION] += 1
        elif skips_untitled and not any(map(values.get, text_and_tags)):
            skipped["with neither title nor tags"] += 1
        else:
            yield number, values, content


def _find_header(top: list[str], options: ReadOptions) -> tuple[int, str, list[str]]:
    """Returns the line index, delimiter and cells of the possible header that names the most fields of a post."""
    headers = [
        (index, delimiter, [cell.strip() for cell in cells])
        for index, line in enumerate(top)
        for delimiter in ("\t" if options.format == "tsv" else _DELIMITERS)
        for cells in csv.reader([line[:_MAX_HEADER_LENGTH]], delimiter=delimiter, skipinitialspace=True)
        if line.strip()
    ]
    if not headers:
        raise InvalidInput(f"its first {_HEADER_SEARCH_LINES} lines are blank, where a header should be")
    best = max(headers, key=lambda header: _header_rank(find_columns(header[2], options)))
    if not find_columns(best[2], options):
        wanted = f"a column {options.text_column!r}" if options.text_column else "a column such as title or text"
        raise InvalidInput(
            f"none of its first {_HEADER_SEARCH_LINES} lines is a header with {wanted}: "
            "add one, or name the columns with --text-column and --tags-column"
        )
    return best


def _header_rank(columns: Columns) -> tuple[int, int]:
    """A line above the header may well say "Description" or "Forum", so such names only break ties."""
    return len(columns.keys() - OPTIONAL_CONTENT), len(columns)


def _text_name(columns: Columns) -> str | None:
    return plain_name(columns["text"][0]) if "text" in columns else None


def _check_distinct(header: list[str], columns: Columns, options: ReadOptions) -> None:
    """Of several columns with the name of a body or a category the last is read, since a file can do without them."""
    used = names_in(columns)
    for name in sorted(names_in({field: columns[field] for field in columns.keys() - OPTIONAL_CONTENT})):
        if header.count(name) > 1:
            raise InvalidInput(f"it has {header.count(name)} columns named {name!r}: merge or rename them")
    unused = {plain_name(name) for name in header if name not in used}
    if not options.text_column and _text_name(columns) == "text" and "title" in unused:
        raise InvalidInput(
            "it has both a title and a text column: choose one with --text-column, or repeat it."
            " If the text is the body, pass --body-column text"
        )


class _RecordReader:
    """Splits lines into cells. A line with a stray quote is a bad row, and the lines after it are parsed again."""

    def __init__(self, lines: Iterator[str], delimiter: str, first_line: int) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_LENGTH))
        self._lines, self._delimiter, self._line_number = lines, delimiter, first_line
        self._record_lines: list[str] = []  # the lines of the current record
        self._length = 0
        self._to_reread: deque[str] = deque()

    def _next_line(self) -> str:
        line = self._to_reread.popleft() if self._to_reread else next(self._lines)
        self._record_lines.append(line)
        self._length += len(line)
        if self._length > MAX_ROW_LENGTH:
            raise csv.Error
        return line

    def __iter__(self) -> Iterator[_Record | BadRow]:
        reread_until = 0
        while True:
            reader = csv.reader(
                iter(self._next_line, None), delimiter=self._delimiter, skipinitialspace=True, strict=True
            )
            try:
                for cells in reader:
                    yield self._line_number, [cell.strip() for cell in cells], self._end_record()
                return
            except csv.Error:
                if self._line_number >= reread_until:  # no line is read over and over
                    reread_until = self._line_number + len(self._record_lines) - 1
                    self._to_reread.extendleft(reversed(self._record_lines[1:]))
                    del self._record_lines[1:]
                yield self._misquoted(self._line_number, self._end_record())

    def _end_record(self) -> str:
        content = "".join(self._record_lines)
        self._line_number += len(self._record_lines)
        self._record_lines, self._length = [], 0
        return content

    def _misquoted(self, number: int, content: str) -> _Record | BadRow:
        if len(content) > MAX_ROW_LENGTH:
            return overlong_row(number, content)
        if self._delimiter == "\t" and "\n" not in content[:-1]:  # most programs write TSV with no quoting at all
            return number, [cell.strip() for cell in content.split("\t")], content
        return BadRow(number, "a quote is not closed, or stands inside a quoted cell without being doubled", content)
