"""Rows of a CSV or TSV file, whatever its delimiter and wherever its header."""

import csv
from collections.abc import Iterator
from itertools import chain, islice

from tagstream.errors import InvalidInput
from tagstream.readers.columns import find_columns, plain, require_columns
from tagstream.readers.options import ReadOptions
from tagstream.readers.records import Records
from tagstream.readers.rejects import BadRow
from tagstream.readers.rows import Row
from tagstream.readers.source import whole_lines
from tagstream.readers.stack_exchange import QUESTION

_HEADER_WITHIN = 30  # lines
_MAX_HEADER_LENGTH = 20_000
_DELIMITERS = "\t,;|"  # the tab is first so that a file of one column keeps the commas in its texts
_NULLS = {"NULL", "\\N"}  # as databases export an empty cell


def table_rows(pieces: Iterator[str], options: ReadOptions, required: tuple[str, ...]) -> Iterator[Row | BadRow]:
    """Raises `InvalidInput` if no header has a column for each of the `required` fields."""
    lines = whole_lines(pieces)
    top = list(islice(lines, _HEADER_WITHIN))
    above, delimiter, header = _find_header(top, options)
    columns = require_columns(header, options, required)
    _check_distinct(header, columns, options)
    named_width = max(place for place, name in enumerate(header, 1) if name)
    post_type = next((name for name in header if plain(name) == "posttypeid"), None)
    titled = "tags" in columns and plain(columns["text"]) == "title"

    for record in Records(chain(top[above + 1 :], lines), delimiter, above + 2):
        if isinstance(record, BadRow):
            yield record
            continue
        number, cells, content = record
        if not any(cells) or cells == header:
            continue
        if len(cells) < named_width or any(cells[len(header) :]):
            yield BadRow(number, f"the row has {len(cells)} cells and the header has {len(header)}", content)
            continue
        values = {name: "" if cell in _NULLS else cell for name, cell in zip(header, cells, strict=False)}
        # Stack Exchange's Data Explorer lists answers among the questions, with neither title nor tags.
        untitled = titled and not (values[columns["text"]] or values[columns["tags"]] or "deleted" in columns)
        if not untitled and (post_type is None or values[post_type] in (QUESTION, "")):
            yield number, values, content


def _find_header(top: list[str], options: ReadOptions) -> tuple[int, str, list[str]]:
    """The line and delimiter that name the most fields of a post."""
    readings = [
        (place, delimiter, [cell.strip() for cell in cells])
        for place, line in enumerate(top)
        for delimiter in ("\t" if options.format == "tsv" else _DELIMITERS)
        for cells in csv.reader([line[:_MAX_HEADER_LENGTH]], delimiter=delimiter, skipinitialspace=True)
        if line.strip()
    ]
    if not readings:
        raise InvalidInput(f"its first {_HEADER_WITHIN} lines are blank, where a header should be")
    best = max(readings, key=lambda reading: len(find_columns(reading[2], options)))
    if not find_columns(best[2], options):
        wanted = f"a column {options.text_column!r}" if options.text_column else "a column such as title or text"
        raise InvalidInput(
            f"none of its first {_HEADER_WITHIN} lines is a header with {wanted}: "
            "add one, or name the columns with --text-column and --tags-column"
        )
    return best


def _check_distinct(header: list[str], columns: dict[str, str], options: ReadOptions) -> None:
    for name in columns.values():
        if header.count(name) > 1:
            raise InvalidInput(f"it has {header.count(name)} columns named {name!r}: merge or rename them")
    unused = {plain(name) for name in header if name not in columns.values()}
    if not options.text_column and plain(columns["text"]) == "text" and "title" in unused:
        raise InvalidInput("it has both a title and a text column: choose one with --text-column")
