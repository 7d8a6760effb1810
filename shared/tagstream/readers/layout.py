"""Converts a file's rows to posts, by the columns, dates and separators that its first rows show."""

import re
from collections.abc import Sequence
from typing import Any

from tagstream.errors import InvalidPost
from tagstream.readers.cells import DateParser, TagSplitter
from tagstream.readers.columns import (
    OTHER_TAG_FIELDS,
    USUAL_NAMES,
    ignored_names,
    names_in,
    plain_name,
    require_columns,
    text_is_body,
    unsuitable_fields,
)
from tagstream.readers.options import ReadOptions
from tagstream.typed_numbers import restore_numbers

_WHOLE_NUMBER = re.compile(r"(\d{1,30})(?:[.,]0)?", re.ASCII)  # one empty cell makes pandas write 12 as 12.0
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "1"), True) | dict.fromkeys(("false", "f", "no", "0", ""), False)


class Layout:
    """Converts one file's rows to posts in their JSON form. Columns, dates and separators are inferred from `sample`.

    `typed` says that the values have JSON's types; otherwise all are strings. `is_native` is true if the file is JSON
    with our own field names, so that most rows need no conversion. `found` has the columns that the sample showed.
    """

    def __init__(self, sample: Sequence[dict[str, Any]], options: ReadOptions, *, typed: bool, learning: bool) -> None:
        names = dict.fromkeys(name for values in sample for name in values)
        unsuitable = unsuitable_fields(sample, names) if typed else set()
        required = () if "deleted" in names else ("text",)
        self.found = found = require_columns(names, options, required, learning, unsuitable) if names else {}
        # A JSON field may first appear after the sample.
        ignored = ignored_names(options)
        unavailable = names_in(found) | unsuitable | ({"body"} if text_is_body(found) else set())
        late = [field for field in USUAL_NAMES if field not in unavailable and plain_name(field) not in ignored]
        self.columns = {field: [field] for field in late} | found
        self._read = names_in(self.columns) | {name for name in names if plain_name(name) in ignored}
        self._typed = typed
        self.has_ids = "id" in found
        self.is_native = typed and all(self.columns.get(field) == [field] for field in USUAL_NAMES)
        if not learning:  # dates are not used then, so an ambiguous one must not stop the reading
            self.columns.pop("created_at", None)
        self._first = {field: columns[0] for field, columns in self.columns.items()}
        self._texts = self.columns.get("text", [])

        def strings(column: str) -> list[str]:
            held = (values.get(column) for values in sample)
            cells = (cell for value in held for cell in (value if type(value) is tuple else (value,)))
            return [cell for cell in cells if isinstance(cell, str)]

        self._tags = {name: TagSplitter(options.tag_separator, strings(name)) for name in self.columns.get("tags", ())}
        separator = next((splitter.separator for splitter in self._tags.values()), None)
        self._other_tags = {
            field: TagSplitter(options.tag_separator, strings(self._first[field]), usual=separator)
            for field in OTHER_TAG_FIELDS
            if field in self._first
        }
        self._tag_columns = [*self._tags, *(self._first[field] for field in self._other_tags)]
        self._dates = DateParser(options.date_order, strings(self._first.get("created_at", "")))

    def unread(self, values: dict[str, Any]) -> list[str]:
        """The names of a row's columns that hold something and are no part of its post."""
        return [name for name, value in values.items() if name not in self._read and value not in (None, "", [])]

    def to_post(self, values: dict[str, Any], content: str) -> dict[str, Any]:
        """Raises `InvalidPost` for a bad date, tag list or id. Other faults are left for `event_from_json`."""
        if self._typed:
            restore_numbers(values, content, self._first.get("id", ""), *self._tag_columns)
        post: dict[str, Any] = {field: values.get(column) for field, column in self._first.items()}
        post["id"], post["tags"] = self._id(post.get("id")), self._joined_tags(values)
        for field, splitter in self._other_tags.items():
            if (tags := post.pop(field)) not in (None, ""):
                post[field] = _tag_list(tags, splitter)
        if len(self._texts) > 1:
            post["text"] = self._joined_text(values)
        date = post.get("created_at")
        post["created_at"] = None if date in (None, "") else self._dates.parse(date)
        if not self._typed:
            if isinstance(version := post.get("version"), str):
                post["version"] = int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(version)) else version or None
            if isinstance(author := post.get("author"), str) and (match := _WHOLE_NUMBER.fullmatch(author)):
                post["author"] = match[1]
            if isinstance(deleted := post.get("deleted"), str):
                post["deleted"] = _BOOLEANS.get(deleted.lower(), deleted)
        return post

    def _joined_text(self, values: dict[str, Any]) -> object:
        parts = [part for name in self._texts if (part := values.get(name)) is not None]
        if wrong := [part for part in parts if not isinstance(part, str)]:
            return wrong[0]
        return "\n".join(filter(None, parts)) if parts else None

    def _joined_tags(self, values: dict[str, Any]) -> object:
        joined = None
        for name, splitter in self._tags.items():
            if isinstance(tags := _tag_list(values.get(name), splitter), list):
                joined = joined + tags if joined else tags
            elif tags is not None:
                return tags
        return joined

    def _id(self, value: object) -> object:
        if self._typed or not isinstance(value, str):
            return value
        if _ROUNDED_NUMBER.fullmatch(value):
            raise InvalidPost(f"a spreadsheet has rounded the id to {value[:40]}: export that column as text", "id")
        return match[1] if (match := _WHOLE_NUMBER.fullmatch(value)) else value or None


def _tag_list(value: object, splitter: TagSplitter) -> object:
    """A tuple holds the cells of a column whose name repeats. What cannot be tags is returned as it is."""
    if isinstance(value, str):
        return splitter.split(value)
    if type(value) is tuple:
        return [tag for cell in value for tag in splitter.split(cell)]
    return [value] if type(value) is int else value
