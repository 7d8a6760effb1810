"""Which column or JSON field holds which part of a post: as the user says, or as the file's first rows show."""

import dataclasses
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any

from tagstream.errors import InvalidInput, InvalidPost, InvalidSetting
from tagstream.readers.cells import DateParser, TagSplitter
from tagstream.typed_numbers import restore_numbers

Columns = dict[str, list[str]]  # by field of a post. Only the text and the tags can have more than one.

MOST_NAMES_SHOWN = 20
OPTIONAL_CONTENT = ("body", "category")

# For each field of a post, its usual column names, the likeliest first. A column goes to the first field that wants it.
_USUAL_NAMES = {
    "id": ("id", "postid", "questionid", "topicid", "threadid", "qid"),
    "text": ("text", "title", "questiontitle", "posttitle", "headline", "subject", "question", "titel"),
    "tags": ("tags", "labels", "tagnames", "tag", "label", "keywords", "topics", "categories", "category"),
    "body": ("body", "questionbody", "postbody", "bodymarkdown", "description", "content", "selftext", "abstract"),
    "category": ("category", "categoryname", "issuetype", "forum", "subforum", "board"),
    "created_at": ("createdat", "creationdate", "created", "createddate", "date", "timestamp", "publishedat", "datum"),
    "version": ("version",),
    "deleted": ("deleted",),
}
_COLUMN_OPTIONS = {
    "id": "id_column",
    "text": "text_column",
    "body": "body_column",
    "category": "category_column",
    "tags": "tags_column",
    "created_at": "date_column",
}
_REPEATABLE_OPTIONS = ("text_column", "tags_column", "ignore_column")
_PUNCTUATION = re.compile(r"[\W_]+")
_WHOLE_NUMBER = re.compile(r"(\d{1,30})(?:[.,]0)?", re.ASCII)  # one empty cell makes pandas write 12 as 12.0
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "1"), True) | dict.fromkeys(("false", "f", "no", "0", ""), False)


def _option(help: str, *choices: str) -> Any:
    return dataclasses.field(default=None, metadata={"help": help} | ({"choices": choices} if choices else {}))


def _keeping_repeats(help: str) -> Any:
    """An option that gets a tuple if its flag is given different values, so that none is dropped unnoticed."""
    return dataclasses.field(default=None, metadata={"help": help, "repeats_as_tuple": True})


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """What a user can say about a file. Each field is also a command-line option, and None means "detect it".

    Raises `InvalidSetting` for a wrong value.
    """

    format: str | None = _option("The file's format, if its start does not show it.", "jsonl", "csv", "tsv", "xml")
    encoding: str | None = _option("The file's encoding, such as cp1252 or utf-16, if it is not UTF-8.")
    id_column: str | None = _keeping_repeats("The column or field that identifies a post.")
    text_column: str | tuple[str, ...] | None = _keeping_repeats(
        "The column or field that holds the text: the title. Repeat it to join several."
    )
    body_column: str | None = _keeping_repeats("The column or field that holds the body.")
    category_column: str | None = _keeping_repeats("The column or field that says where a post was posted.")
    tags_column: str | tuple[str, ...] | None = _keeping_repeats(
        "The column or field that holds the tags. Repeat it to join several."
    )
    date_column: str | None = _keeping_repeats("The column or field that says when a post was written.")
    ignore_column: str | tuple[str, ...] | None = _keeping_repeats(
        "A column or field that is not to be read, in spite of its name. May be repeated."
    )
    tag_separator: str | None = _keeping_repeats("What stands between the tags of one cell.")
    date_order: str | None = _option("How to read a date such as 01/02/2024.", "dmy", "mdy", "ymd")

    def __post_init__(self) -> None:
        for option in dataclasses.fields(self):
            value, choices = getattr(self, option.name), option.metadata.get("choices")
            if "" in _as_tuple(value):
                raise InvalidSetting(f"{_flag(option.name)} must not be empty")
            if isinstance(value, tuple) and option.name not in _REPEATABLE_OPTIONS:
                raise InvalidSetting(f"{_flag(option.name)} takes one value, and was given {quoted(value)}")
            if choices and value not in (None, *choices):
                raise InvalidSetting(f"{_flag(option.name)} must be one of {', '.join(choices)}, not {value!r}")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InvalidSetting(f"--encoding {self.encoding!r} is unknown: try cp1252, latin-1 or utf-16") from None


class Layout:
    """Converts one file's rows to posts in their JSON form. Columns, dates and separators are inferred from `sample`.

    `typed` says that the values have JSON's types; otherwise all are strings. `is_native` is true if the file is JSON
    with our own field names, so that most rows need no conversion. `found` has the columns that the sample showed.
    """

    def __init__(self, sample: Sequence[dict[str, Any]], options: ReadOptions, *, typed: bool, learning: bool) -> None:
        names = dict.fromkeys(name for values in sample for name in values)
        unsuitable = _unsuitable_fields(sample, names) if typed else set()
        required = () if "deleted" in names else ("text",)
        self.found = found = require_columns(names, options, required, learning, unsuitable) if names else {}
        # A JSON field may first appear after the sample.
        ignored = _ignored(options)
        unavailable = names_in(found) | unsuitable | ({"body"} if _text_is_body(found) else set())
        late = [field for field in _USUAL_NAMES if field not in unavailable and plain_name(field) not in ignored]
        self.columns = {field: [field] for field in late} | found
        self._read = names_in(self.columns) | {name for name in names if plain_name(name) in ignored}
        self._typed = typed
        self.has_ids = "id" in found
        self.is_native = typed and all(self.columns.get(field) == [field] for field in _USUAL_NAMES)
        if not learning:  # dates are not used then, so an ambiguous one must not stop the reading
            self.columns.pop("created_at", None)
        self._first = {field: columns[0] for field, columns in self.columns.items()}
        self._texts = self.columns.get("text", [])

        def strings(column: str) -> list[str]:
            return [value for values in sample if isinstance(value := values.get(column), str)]

        self._tags = {name: TagSplitter(options.tag_separator, strings(name)) for name in self.columns.get("tags", ())}
        self._dates = DateParser(options.date_order, strings(self._first.get("created_at", "")))

    def unread(self, values: dict[str, Any]) -> list[str]:
        """The names of a row's columns that hold something and are no part of its post."""
        return [name for name, value in values.items() if name not in self._read and value not in (None, "", [])]

    def to_post(self, values: dict[str, Any], content: str) -> dict[str, Any]:
        """Raises `InvalidPost` for a bad date, tag list or id. Other faults are left for `event_from_json`."""
        if self._typed:
            restore_numbers(values, content, self._first.get("id", ""), *self._tags)
        post: dict[str, Any] = {field: values.get(column) for field, column in self._first.items()}
        post["id"], post["tags"] = self._id(post.get("id")), self._joined_tags(values)
        if len(self._texts) > 1:
            post["text"] = self._joined_text(values)
        date = post.get("created_at")
        post["created_at"] = None if date in (None, "") else self._dates.parse(date)
        if not self._typed:
            if isinstance(version := post.get("version"), str):
                post["version"] = int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(version)) else version or None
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
            if isinstance(tags := values.get(name), str):
                tags = splitter.split(tags)
            elif type(tags) is int:
                tags = [tags]
            if isinstance(tags, list):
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


def plain_name(name: str) -> str:
    """A column's name without its case, spaces or punctuation.

    >>> plain_name(" Created At"), plain_name("created_at"), plain_name("#")
    ('createdat', 'createdat', '#')
    """
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def is_usual_for_tags(name: str) -> bool:
    return plain_name(name) in _USUAL_NAMES["tags"]


def quoted(names: Iterable[str]) -> str:
    """The first names, cut short, for a message."""
    return ", ".join(repr(name[:30]) for name in islice(names, MOST_NAMES_SHOWN))


def names_in(columns: Columns) -> set[str]:
    return {name for names in columns.values() for name in names}


def find_columns(
    names: Collection[str], options: ReadOptions, learning: bool = True, unsuitable: Collection[str] = ()
) -> Columns:
    """Maps each field of a post to its columns among `names`, if it has any. Only an option can pick an unsuitable one.

    For `learning`, a column named "category" holds the tags if no other does. Otherwise no tags are needed.
    """
    by_plain_name = {plain_name(name): name for name in reversed(list(names))}
    named = _columns_named_by(options)
    columns: Columns = {}
    for field, wanted in named.items():
        matches = (name if name in names else by_plain_name.get(plain_name(name)) for name in wanted)
        if found := [name for name in dict.fromkeys(matches) if name is not None]:
            columns[field] = found
    for field, usual in _USUAL_NAMES.items():
        if field in named or (field == "body" and _text_is_body(columns)):
            continue
        unwanted = _ignored(options) | ({"category"} if field == "tags" and not learning else set())
        taken = names_in(columns).union(unsuitable if field in OPTIONAL_CONTENT else ())
        found = [field] if field in names else []
        found += [by_plain_name[name] for name in usual if name in by_plain_name]
        if free := [name for name in found if name not in taken and plain_name(name) not in unwanted]:
            columns[field] = free[:1]
    return columns


def require_columns(
    names: Collection[str],
    options: ReadOptions,
    fields: Iterable[str],
    learning: bool,
    unsuitable: Collection[str] = (),
) -> Columns:
    """As `find_columns`, but raises `InvalidInput` if one of `fields`, or a column that an option names, is absent.

    A body can stand in for the text.
    """
    columns, present = find_columns(names, options, learning, unsuitable), set(map(plain_name, names))
    fields = [field for field in fields if field != "text" or "body" not in columns]
    problems = [
        f"{_flag(_COLUMN_OPTIONS[field])} {name!r} is not there"
        for field, wanted in _columns_named_by(options).items()
        for name in wanted
        if plain_name(name) not in present
    ]
    problems += [f"name the {field} with {_flag(_COLUMN_OPTIONS[field])}" for field in fields if field not in columns]
    if problems:
        raise InvalidInput(f"its columns are {quoted(names)}: {problems[0]}")
    return columns


def _text_is_body(columns: Columns) -> bool:
    """Whether the user has chosen to read a body as the text. No other column is then guessed to be the body."""
    return any(plain_name(name) in _USUAL_NAMES["body"] for name in columns.get("text", ()))


def _unsuitable_fields(sample: Sequence[dict[str, Any]], names: Iterable[str]) -> set[str]:
    """The JSON fields that are named like a body or a category, and mostly hold something else, such as lists."""
    unsuitable = set()
    for field in OPTIONAL_CONTENT:
        for name in (name for name in names if plain_name(name) in _USUAL_NAMES[field]):
            held = [value for values in sample if (value := values.get(name)) is not None]
            if field == "category":
                held = [value.get("name", value) if isinstance(value, dict) else value for value in held]
            if 2 * sum(isinstance(value, list | dict | bool) for value in held) > len(held):
                unsuitable.add(name)
    return unsuitable


def _ignored(options: ReadOptions) -> set[str]:
    return set(map(plain_name, _as_tuple(options.ignore_column or ())))


def _columns_named_by(options: ReadOptions) -> dict[str, tuple[str, ...]]:
    return {field: _as_tuple(given) for field, option in _COLUMN_OPTIONS.items() if (given := getattr(options, option))}


def _as_tuple(given: str | tuple[str, ...]) -> tuple[str, ...]:
    return given if isinstance(given, tuple) else (given,)
