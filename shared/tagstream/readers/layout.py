"""How one file writes its posts, judged from its first rows."""

import re
from collections.abc import Sequence
from typing import Any

from tagstream.errors import InvalidInput
from tagstream.readers.columns import USUAL_NAMES, require_columns
from tagstream.readers.dates import Dates
from tagstream.readers.options import ReadOptions
from tagstream.readers.tag_cells import TagCells

_WHOLE_NUMBER = re.compile(r"(\d{1,30})(?:[.,]0)?", re.ASCII)  # one empty cell makes pandas write 12 as 12.0
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)
_TRUTH = dict.fromkeys(("true", "t", "yes", "1"), True) | dict.fromkeys(("false", "f", "no", "0", ""), False)


class Layout:
    """Turns a row's values into a post in its JSON form. `typed` is true of JSON, and false where all is text."""

    def __init__(self, sample: Sequence[dict[str, Any]], options: ReadOptions, *, typed: bool, learning: bool) -> None:
        names = dict.fromkeys(name for values in sample for name in values)
        found = require_columns(names, options, () if "deleted" in names else ("text",)) if names else {}
        # A JSON field may first appear after the sample.
        self._columns = {field: field for field in USUAL_NAMES if field not in found.values()} | found
        self._typed = typed
        self.has_ids = "id" in found
        self.is_native = typed and all(self._columns.get(field) == field for field in USUAL_NAMES)
        if not learning:  # a question about dates would be beside the point
            self._columns.pop("created_at", None)

        def strings(field: str) -> list[str]:
            column = self._columns.get(field, "")
            return [value for values in sample if isinstance(value := values.get(column), str)]

        self._tags = TagCells(options.tag_separator, strings("tags"))
        self._dates = Dates(options.date_order, strings("created_at"))

    def post(self, values: dict[str, Any]) -> dict[str, Any]:
        """Values that cannot be converted are left for `event_from_json` to refuse."""
        post: dict[str, Any] = {field: values.get(column) for field, column in self._columns.items()}
        post["id"] = self._id(post.get("id"))
        if isinstance(tags := post.get("tags"), str):
            post["tags"] = self._tags.split(tags)
        date = post.get("created_at")
        post["created_at"] = None if date in (None, "") else self._dates.read(date)
        if not self._typed:
            if isinstance(version := post.get("version"), str):
                post["version"] = int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(version)) else version or None
            if isinstance(deleted := post.get("deleted"), str):
                post["deleted"] = _TRUTH.get(deleted.lower(), deleted)
        return post

    def _id(self, value: object) -> object:
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            return int(value)
        if self._typed or not isinstance(value, str):
            return value
        if _ROUNDED_NUMBER.fullmatch(value):
            raise InvalidInput(f"a spreadsheet has rounded the id to {value[:40]}: export that column as text")
        return match[1] if (match := _WHOLE_NUMBER.fullmatch(value)) else value or None
