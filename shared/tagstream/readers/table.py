"""Turns the cells of a table into rows by its header, whether they come from CSV or from a sheet."""

from collections.abc import Iterable, Iterator, Sequence

from tagstream.attribution import ATTRIBUTION_FIELDS
from tagstream.errors import InvalidInput
from tagstream.readers.columns import (
    OPTIONAL_CONTENT,
    OTHER_TAG_FIELDS,
    Columns,
    find_columns,
    names_in,
    plain_name,
    require_columns,
)
from tagstream.readers.exports import table_export
from tagstream.readers.options import ReadOptions
from tagstream.readers.rows import BadRow, Row
from tagstream.readers.stack_exchange import NOT_A_QUESTION, QUESTION_POST_TYPE
from tagstream.readers.summary import ReadSummary

HEADER_SEARCH_LINES = 30

Record = tuple[int, list[str], str]  # its first line, its cells and its text

_NULLS = {"NULL", "\\N"}  # as databases export an empty cell
_TAG_FIELDS = ("tags", *OTHER_TAG_FIELDS)


def find_header(candidates: Sequence[list[str]], options: ReadOptions) -> int:
    """Returns the index of the one that names the most fields of a post. Raises `InvalidInput` if none names any."""
    found = [
        find_columns(cells, export.options if (export := table_export(cells, options)) else options)
        for cells in candidates
    ]
    found = [{field: columns[field] for field in columns.keys() - ATTRIBUTION_FIELDS} for columns in found]
    if not any(found):
        wanted = f"a column {options.text_column!r}" if options.text_column else "a column such as title or text"
        raise InvalidInput(
            f"none of its first {HEADER_SEARCH_LINES} lines is a header with {wanted}: "
            "add one, or name the columns with --text-column and --tags-column"
        )
    return found.index(max(found, key=_header_rank))


def _header_rank(columns: Columns) -> tuple[int, int]:
    """A line above the header may well say "Description" or "Forum", so such names only break ties."""
    return len(columns.keys() - OPTIONAL_CONTENT), len(columns)


class Table:
    """Raises `InvalidInput` if the header does not name the text or the body and, for `learning`, the tags.

    `options` are the user's, with the columns of the program that wrote the table. They are not added to a CSV file
    that can be replayed without them, unless --format names the program: sites hold its posts under other ids.
    """

    def __init__(
        self, header: list[str], options: ReadOptions, summary: ReadSummary, *, learning: bool, is_csv: bool = True
    ) -> None:
        self._skipped, self._learning = summary.skipped, learning
        export = table_export(header, options)
        if export and is_csv and options.format != export.format and _is_plain_table(header, options):
            if find_columns(header, options) != find_columns(header, export.options):
                summary.remarks.append(
                    f"This looks like {export.name}, and is read as any table. For a site that does not have its"
                    f" posts yet, --format {export.format} reads it with its own columns and ids."
                )
            export = None
        self._export, self.options = export, export.options if export else options
        self._use_header(header)

    def _use_header(self, header: list[str]) -> None:
        required = ("text", "tags") if self._learning else ("text",)
        self.columns = columns = require_columns(header, self.options, required, self._learning)
        _check_distinct(header, columns, self.options)
        self.header = header
        self._named_width = max(index for index, name in enumerate(header, 1) if name)
        self._post_type = next((name for name in header if plain_name(name) == "posttypeid"), None)
        # Stack Exchange's Data Explorer lists answers among the questions, with neither title nor tags.
        self._skips_untitled = self._learning and _text_name(columns) == "title" and "deleted" not in columns
        self._text_and_tags = columns.get("text", []) + columns.get("tags", [])
        self._repeated = {
            name: [index for index, other in enumerate(header) if other == name]
            for field in _TAG_FIELDS
            for name in columns.get(field, ())
            if header.count(name) > 1
        }

    def rows(self, records: Iterable[Record | BadRow]) -> Iterator[Row | BadRow]:
        """Yields the rows below the header, and counts as skipped every other line that is not blank."""
        for record in records:
            if isinstance(record, BadRow):
                yield record
                continue
            number, cells, content = record
            if not any(cells):
                if content.strip():
                    self._skipped["with only empty cells"] += 1
            elif cells == self.header or self._starts_next_export(cells):
                self._skipped["repeating the header"] += 1
            elif len(cells) < self._named_width or any(cells[len(self.header) :]):
                yield BadRow(number, f"the row has {len(cells)} cells and the header has {len(self.header)}", content)
            elif values := self._values(cells):
                yield number, self._export.convert(values) if self._export else values, content

    def _starts_next_export(self, cells: list[str]) -> bool:
        """Takes up the header of the next of several joined exports. Jira's each have their own number of columns."""
        if not (self._export and cells[0] == self.header[0] and names_in(self.columns) <= set(cells)):
            return False
        self._use_header(cells)
        return True

    def _values(self, cells: list[str]) -> dict[str, object] | None:
        """None for a row that is skipped. A tags column whose name repeats has a tuple of its cells that are filled."""
        cells = ["" if cell in _NULLS else cell for cell in cells]
        values: dict[str, object] = dict(zip(self.header, cells, strict=False))
        for name, indexes in self._repeated.items():
            values[name] = tuple(cells[index] for index in indexes if cells[index])
        if self._post_type is not None and values[self._post_type] not in (QUESTION_POST_TYPE, ""):
            self._skipped[NOT_A_QUESTION] += 1
        elif self._skips_untitled and not any(map(values.get, self._text_and_tags)):
            self._skipped["with neither title nor tags"] += 1
        else:
            return values
        return None


def _is_plain_table(header: list[str], options: ReadOptions) -> bool:
    """Whether the usual names and the user's options give a title and tags, with no tags column repeated."""
    try:
        columns = require_columns(header, options, ("text", "tags"), learning=True)
        _check_distinct(header, columns, options)
    except InvalidInput:
        return False
    return "text" in columns and all(header.count(name) == 1 for name in columns["tags"])


def _text_name(columns: Columns) -> str | None:
    return plain_name(columns["text"][0]) if "text" in columns else None


def _check_distinct(header: list[str], columns: Columns, options: ReadOptions) -> None:
    """Of several columns with the name of a body, category, url or author the last is read: a file can lack them."""
    used = names_in(columns)
    single = columns.keys() - {*OPTIONAL_CONTENT, *ATTRIBUTION_FIELDS, *_TAG_FIELDS}
    for name in sorted(names_in({field: columns[field] for field in single})):
        if header.count(name) > 1:
            raise InvalidInput(f"it has {header.count(name)} columns named {name!r}: merge or rename them")
    unused = {plain_name(name) for name in header if name not in used}
    if not options.text_column and _text_name(columns) == "text" and "title" in unused:
        raise InvalidInput(
            "it has both a title and a text column: choose one with --text-column, or repeat it."
            " If the text is the body, pass --body-column text"
        )
