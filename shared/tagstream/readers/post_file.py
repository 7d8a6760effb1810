"""Reads a file of posts as a stream of events."""

import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from hashlib import blake2b
from itertools import chain
from typing import Any, Self

from tagstream.errors import InvalidInput, InvalidPost, Unavailable
from tagstream.events import POST_FIELDS, check_site, event_from_json
from tagstream.messages_pb2 import Event
from tagstream.readers.cells import AmbiguousFile
from tagstream.readers.formats import detect_format, json_rows, stack_exchange_rows
from tagstream.readers.layout import Layout, ReadOptions
from tagstream.readers.rows import BadRow, Row
from tagstream.readers.summary import ReadSummary
from tagstream.readers.table import table_rows
from tagstream.readers.text_file import TextFile, naming_file
from tagstream.tags import stored_tag_key

SAMPLE_ROWS = 1000
_SAMPLE_LENGTH = 4 * 2**20  # characters


class _ContentIds:
    """Makes ids for posts that have none, from their text, tags and date and the number of equal posts before them.

    A post so keeps its id when the file is sorted or extended, and a post that differs overwrites no other. The ids
    are stored, so the way they are computed must never change. A body therefore counts only in a row that has no text
    field, where it takes the text's place.
    """

    def __init__(self) -> None:
        # A nameless database is a temporary file with a small cache, where a dict would grow with the file.
        self._seen = sqlite3.connect("", check_same_thread=False)
        self._seen.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID")

    def next_for(self, event: Event, text: str) -> str:
        text = " ".join(unicodedata.normalize("NFKC", text).split())
        tags = sorted(set(map(stored_tag_key, event.tags.names)) - {""})
        content = "\n".join((text, str(event.created_at_ms), str(event.HasField("tags")), *tags))
        digest = blake2b(content.encode(), digest_size=12).digest()
        try:
            [(times,)] = self._seen.execute(
                "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times", (digest,)
            )
        except sqlite3.OperationalError as error:
            raise Unavailable(f"cannot number the posts in a temporary file: {error}") from error
        return f"{digest.hex()}-{times}"

    def close(self) -> None:
        self._seen.close()


class PostFile:
    """Yields an event or a `BadRow` for each row, in order, in constant memory. The path "-" is standard input.

    A fault of the whole file raises `InvalidInput`. With `learning=False` a table needs no tags, and a post without
    an id is named by its line. `size` and `position` count bytes as stored; the size of a pipe is None.
    `summary` accounts for the rows that have been read.
    """

    def __init__(self, path: str, site: str, options: ReadOptions, *, learning: bool = True) -> None:
        self._path, self._site, self._options, self._learning = path, check_site(site), options, learning
        self.size: int | None = None
        self.summary = ReadSummary()

    def __enter__(self) -> Self:
        with naming_file(self._path):
            self._file = TextFile(self._path, self._options.encoding)
        self.size = self._file.size
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def position(self) -> int:
        return self._file.position

    def __iter__(self) -> Iterator[Event | BadRow]:
        with naming_file(self._path), closing(_ContentIds()) as content_ids:
            rows, typed = self._rows()
            sample, rows = _sample(rows, is_json_pipe=typed and self.size is None)
            layout = Layout(sample, self._options, typed=typed, learning=self._learning)
            site, is_native, summarize = self._site, layout.is_native, self.summary.add
            for row in rows:
                if isinstance(row, BadRow):
                    yield row
                    continue
                try:
                    event = event_from_json(row[1], site) if is_native else None
                except InvalidPost:  # the row may still be good once its cells are converted
                    event = None
                item = self._convert(row, layout, content_ids) if event is None else event
                if not isinstance(item, BadRow):
                    summarize(item, row[1], layout)
                yield item

    def _rows(self) -> tuple[Iterator[Row | BadRow], bool]:
        """Returns the rows, and whether their values have JSON's types."""
        format, lines, skipped = self._options.format, self._file.lines(), self.summary.skipped
        if format is None:
            format, lines = detect_format(lines)
        if format in ("csv", "tsv"):
            return table_rows(lines, self._options, skipped, learning=self._learning), False
        return (stack_exchange_rows(lines, skipped), False) if format == "xml" else (json_rows(lines), True)

    def _convert(self, row: Row, layout: Layout, content_ids: _ContentIds) -> Event | BadRow:
        line, values, content = row
        try:
            post = layout.to_post(values, content)
            if post["id"] is not None or post.get("deleted") or (layout.has_ids and self._learning):
                return event_from_json(post, self._site)
            event = event_from_json(post | {"id": line}, self._site)
        except AmbiguousFile as error:
            raise InvalidInput(f"line {line}: {error}") from None
        except InvalidPost as error:
            return BadRow(line, str(error), content)
        if self._learning:
            event.id = content_ids.next_for(event, post["body"] if post.get("text") is None else event.text)
        return event


def _sample(rows: Iterator[Row | BadRow], *, is_json_pipe: bool) -> tuple[list[dict[str, Any]], Iterator[Row | BadRow]]:
    """Returns the values of the first rows, and all the rows again.

    A pipe may be slow, so with `is_json_pipe` the sample ends at the first post that has our own field names.
    """
    first: list[Row | BadRow] = []
    length = 0
    try:
        for row in rows:
            first.append(row)
            length += len(row[2])
            if len(first) == SAMPLE_ROWS or length > _SAMPLE_LENGTH or (is_json_pipe and _is_native(row)):
                break
    except InvalidInput as fault:
        rows = _raising(fault)  # raised once the rows before it have been read
    return [row[1] for row in first if not isinstance(row, BadRow)], chain(first, rows)


def _is_native(row: Row | BadRow) -> bool:
    if isinstance(row, BadRow) or "id" not in (values := row[1]) or not isinstance(values.get("tags"), list):
        return False
    return "text" in values or ("body" in values and values.keys() <= set(POST_FIELDS))


def _raising(fault: InvalidInput) -> Iterator[Row | BadRow]:
    yield from ()
    raise fault
