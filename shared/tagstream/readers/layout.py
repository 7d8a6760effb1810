"""Which column or JSON field holds which part of a post: as the user says, or as the file's first rows show."""

import dataclasses
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from tagstream.errors import InvalidInput, InvalidPost, InvalidSetting
from tagstream.readers.cells import DateParser, TagSplitter

# For each field of a post, its usual column names, the likeliest first.
_USUAL_NAMES = {
    "id": ("id", "postid", "questionid", "topicid", "threadid", "qid"),
    "text": ("text", "title", "questiontitle", "posttitle", "headline", "subject", "question", "titel"),
    "tags": ("tags", "labels", "tagnames", "tag", "label", "keywords", "topics", "categories", "category"),
    "created_at": ("createdat", "creationdate", "created", "createddate", "date", "timestamp", "publishedat", "datum"),
    "version": ("version",),
    "deleted": ("deleted",),
}
_COLUMN_OPTIONS = {"id": "id_column", "text": "text_column", "tags": "tags_column", "created_at": "date_column"}
_PUNCTUATION = re.compile(r"[\W_]+")
_WHOLE_NUMBER = re.compile(r"(\d{1,30})(?:[.,]0)?", re.ASCII)  # one empty cell makes pandas write 12 as 12.0
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "1"), True) | dict.fromkeys(("false", "f", "no", "0", ""), False)


def _option(help: str, *choices: str) -> Any:
    return dataclasses.field(default=None, metadata={"help": help} | ({"choices": choices} if choices else {}))


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """What a user can say about a file. Each field is also a command-line option, and None means "detect it".

    Raises `InvalidSetting` for a wrong value.
    """

    format: str | None = _option("The file's format, if its start does not show it.", "jsonl", "csv", "tsv", "xml")
    encoding: str | None = _option("The file's encoding, such as cp1252 or utf-16, if it is not UTF-8.")
    id_column: str | None = _option("The column or field that identifies a post.")
    text_column: str | None = _option("The column or field that holds the text.")
    tags_column: str | None = _option("The column or field that holds the tags.")
    date_column: str | None = _option("The column or field that says when a post was written.")
    tag_separator: str | None = _option("What stands between the tags of one cell.")
    date_order: str | None = _option("How to read a date such as 01/02/2024.", "dmy", "mdy", "ymd")

    def __post_init__(self) -> None:
        for option in dataclasses.fields(self):
            value, choices = getattr(self, option.name), option.metadata.get("choices")
            if value == "":
                raise InvalidSetting(f"{_flag(option.name)} must not be empty")
            if choices and value not in (None, *choices):
                raise InvalidSetting(f"{_flag(option.name)} must be one of {', '.join(choices)}, not {value!r}")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InvalidSetting(f"--encoding {self.encoding!r} is unknown: try cp1252, latin-1 or utf-16") from None


class Layout:
    """Converts one file's rows to posts in their JSON form. Columns, dates and separators are inferred from `sample`.

    `typed` says that the values have JSON's types; otherwise all are strings. `is_native` is true if the file is JSON
    with our own field names, so that most rows need no conversion.
    """

    def __init__(self, sample: Sequence[dict[str, Any]], options: ReadOptions, *, typed: bool, learning: bool) -> None:
        names = dict.fromkeys(name for values in sample for name in values)
        found = require_columns(names, options, () if "deleted" in names else ("text",)) if names else {}
        # A JSON field may first appear after the sample.
        self._columns = {field: field for field in _USUAL_NAMES if field not in found.values()} | found
        self._typed = typed
        self.has_ids = "id" in found
        self.is_native = typed and all(self._columns.get(field) == field for field in _USUAL_NAMES)
        if not learning:  # dates are not used then, so an ambiguous one must not stop the reading
            self._columns.pop("created_at", None)

        def strings(field: str) -> list[str]:
            column = self._columns.get(field, "")
            return [value for values in sample if isinstance(value := values.get(column), str)]

        self._tags = TagSplitter(options.tag_separator, strings("tags"))
        self._dates = DateParser(options.date_order, strings("created_at"))

    def to_post(self, values: dict[str, Any]) -> dict[str, Any]:
        """Raises `InvalidPost` for a bad date, tag list or id. Other faults are left for `event_from_json`."""
        post: dict[str, Any] = {field: values.get(column) for field, column in self._columns.items()}
        post["id"] = self._id(post.get("id"))
        if isinstance(tags := post.get("tags"), str):
            post["tags"] = self._tags.split(tags)
        date = post.get("created_at")
        post["created_at"] = None if date in (None, "") else self._dates.parse(date)
        if not self._typed:
            if isinstance(version := post.get("version"), str):
                post["version"] = int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(version)) else version or None
            if isinstance(deleted := post.get("deleted"), str):
                post["deleted"] = _BOOLEANS.get(deleted.lower(), deleted)
        return post

    def _id(self, value: object) -> object:
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            return int(value)
        if self._typed or not isinstance(value, str):
            return value
        if _ROUNDED_NUMBER.fullmatch(value):
            raise InvalidPost(f"a spreadsheet has rounded the id to {value[:40]}: export that column as text", "id")
        return match[1] if (match := _WHOLE_NUMBER.fullmatch(value)) else value or None


def plain_name(name: str) -> str:
    """A column's name without its case, spaces or punctuation.

    >>> plain_name(" Created At"), plain_name("created_at"), plain_name("#")
    ('createdat', 'createdat', '#')
    """
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def find_columns(names: Collection[str], options: ReadOptions) -> dict[str, str]:
    """Maps each field of a post to its column among `names`, if it has one."""
    by_plain_name = {plain_name(name): name for name in reversed(list(names))}
    named = _columns_named_by(options)
    columns = {}
    for field, wanted in named.items():
        if (name := wanted if wanted in names else by_plain_name.get(plain_name(wanted))) is not None:
            columns[field] = name
    for field, usual in _USUAL_NAMES.items():
        found = [field] if field in names else []
        found += [by_plain_name[name] for name in usual if name in by_plain_name]
        if field not in named and (free := [name for name in found if name not in columns.values()]):
            columns[field] = free[0]
    return columns


def require_columns(names: Collection[str], options: ReadOptions, fields: Iterable[str]) -> dict[str, str]:
    """As `find_columns`, but raises `InvalidInput` if one of `fields`, or a column that an option names, is absent."""
    columns, named = find_columns(names, options), _columns_named_by(options)
    for field in (*named, *fields):
        if field not in columns:
            option = _flag(_COLUMN_OPTIONS[field])
            problem = f"{option} {named[field]!r} is not there" if field in named else f"name the {field} with {option}"
            shown = ", ".join(repr(name[:30]) for name in list(names)[:20])
            raise InvalidInput(f"its columns are {shown}: {problem}")
    return columns


def _columns_named_by(options: ReadOptions) -> dict[str, str]:
    return {field: name for field, option in _COLUMN_OPTIONS.items() if (name := getattr(options, option))}
