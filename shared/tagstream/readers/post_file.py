"""A file of posts, as a stream of events."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import Any, Self

from tagstream.errors import InvalidInput
from tagstream.events import check_site, event_from_json
from tagstream.messages_pb2 import Event
from tagstream.readers.content_ids import ContentIds
from tagstream.readers.formats import detect_format
from tagstream.readers.json_lines import json_rows
from tagstream.readers.layout import Layout
from tagstream.readers.options import ReadOptions
from tagstream.readers.rejects import Ambiguous, BadRow
from tagstream.readers.rows import Row
from tagstream.readers.source import MAX_ROW_LENGTH, Source
from tagstream.readers.stack_exchange import question_rows
from tagstream.readers.table import table_rows

SAMPLE_ROWS = 1000
_SAMPLE_LENGTH = 4 * MAX_ROW_LENGTH


class PostFile:
    """Yields an event or a `BadRow` for each row, in order, in constant memory. The path "-" is standard input.

    A fault of the whole file raises `InvalidInput`. With `learning=False` a table needs no tags, and a post without
    an id is named by its line. `size` and `position` count bytes as stored; the size of a pipe is None.
    """

    def __init__(self, path: str, site: str, options: ReadOptions, *, learning: bool = True) -> None:
        self._path, self._site, self._options, self._learning = path, check_site(site), options, learning
        self.size: int | None = None

    def __enter__(self) -> Self:
        try:
            self._source = Source(self._path, self._options.encoding)
        except InvalidInput as error:
            raise self._unreadable(error) from error
        self.size = self._source.size
        return self

    def __exit__(self, *_: object) -> None:
        self._source.close()

    @property
    def position(self) -> int:
        return self._source.position

    def __iter__(self) -> Iterator[Event | BadRow]:
        try:
            rows, typed = self._rows()
            sample, rows = _peek(rows, hurried=typed and self.size is None)
            layout = Layout(sample, self._options, typed=typed, learning=self._learning)
            site, is_native = self._site, layout.is_native
            with closing(ContentIds()) as content_ids:
                for row in rows:
                    if isinstance(row, BadRow):
                        yield row
                        continue
                    try:
                        event = event_from_json(row[1], site) if is_native else None
                    except InvalidInput:
                        event = None
                    yield self._convert(row, layout, content_ids) if event is None else event
        except InvalidInput as error:
            raise self._unreadable(error) from error

    def _rows(self) -> tuple[Iterator[Row | BadRow], bool]:
        """The rows, and whether their values have JSON's types."""
        format, lines = self._options.format, self._source.lines()
        if format is None:
            format, lines = detect_format(lines)
        if format in ("csv", "tsv"):
            return table_rows(lines, self._options, ("text", "tags") if self._learning else ("text",)), False
        return (question_rows(lines), False) if format == "xml" else (json_rows(lines), True)

    def _convert(self, row: Row, layout: Layout, content_ids: ContentIds) -> Event | BadRow:
        line, values, content = row
        try:
            post = layout.post(values)
            if post["id"] is not None or post.get("deleted") or (layout.has_ids and self._learning):
                return event_from_json(post, self._site)
            event = event_from_json(post | {"id": line}, self._site)
        except Ambiguous as error:
            raise InvalidInput(f"line {line}: {error}") from None
        except InvalidInput as error:
            return BadRow(line, str(error), content)
        if self._learning:
            event.id = content_ids.next_for(event)
        return event

    def _unreadable(self, error: InvalidInput) -> InvalidInput:
        return InvalidInput(f"cannot read {'standard input' if self._path == '-' else self._path}: {error}")


def _peek(rows: Iterator[Row | BadRow], *, hurried: bool) -> tuple[list[dict[str, Any]], Iterator[Row | BadRow]]:
    """The values of the first rows, and all the rows again. If `hurried`, one post in the native form is enough."""
    first: list[Row | BadRow] = []
    length = 0
    try:
        for row in rows:
            first.append(row)
            length += len(row[2])
            if len(first) == SAMPLE_ROWS or length > _SAMPLE_LENGTH or (hurried and _is_native(row)):
                break
    except InvalidInput as fault:
        rows = _failing(fault)  # in its turn, after the good rows
    return [row[1] for row in first if not isinstance(row, BadRow)], chain(first, rows)


def _is_native(row: Row | BadRow) -> bool:
    return not isinstance(row, BadRow) and {"id", "text"} <= row[1].keys() and isinstance(row[1].get("tags"), list)


def _failing(fault: InvalidInput) -> Iterator[Row | BadRow]:
    yield from ()
    raise fault
