"""What a user can say about a file, where its content does not show how to read it."""

import dataclasses
from collections.abc import Iterable
from itertools import islice
from typing import Any

from tagstream.errors import InvalidSetting

MOST_NAMES_SHOWN = 20
FORMATS = ("jsonl", "json", "csv", "tsv", "xml", "jira", "zotero", "annif")

_REPEATABLE_OPTIONS = ("text_column", "tags_column", "ignore_column")


def _option(help: str, *choices: str) -> Any:
    return dataclasses.field(default=None, metadata={"help": help} | ({"choices": choices} if choices else {}))


def _keeping_repeats(help: str) -> Any:
    """An option that gets a tuple if its flag is given different values, so that none is dropped unnoticed."""
    return dataclasses.field(default=None, metadata={"help": help, "repeats_as_tuple": True})


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """What a user can say about a file. Each field is also a command-line option, and None means "detect it".

    Raises `InvalidSetting` for a wrong value.
    """

    format: str | None = _option("The file's format, if its start does not show it.", *FORMATS)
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
    sheet: str | None = _keeping_repeats("The sheet of an .xlsx file, if not the first that has a header for posts.")
    vocabulary: str | None = _keeping_repeats("A file that gives each tag's URI a label: Annif's TSV or CSV, or SKOS.")
    vocabulary_language: str | None = _keeping_repeats("The language of those labels, such as fi, if it has several.")
    url_column: str | None = _keeping_repeats("The column or field that holds the address of a post's page.")
    author_column: str | None = _keeping_repeats("The column or field that says who wrote a post.")

    def __post_init__(self) -> None:
        for option in dataclasses.fields(self):
            value, choices = getattr(self, option.name), option.metadata.get("choices")
            if "" in as_tuple(value):
                raise InvalidSetting(f"{flag(option.name)} must not be empty")
            if isinstance(value, tuple) and option.name not in _REPEATABLE_OPTIONS:
                raise InvalidSetting(f"{flag(option.name)} takes one value, and was given {quoted(value)}")
            if choices and value not in (None, *choices):
                raise InvalidSetting(f"{flag(option.name)} must be one of {', '.join(choices)}, not {value!r}")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InvalidSetting(f"--encoding {self.encoding!r} is unknown: try cp1252, latin-1 or utf-16") from None


def quoted(names: Iterable[str]) -> str:
    """The first names, cut short, for a message."""
    return ", ".join(repr(name[:30]) for name in islice(names, MOST_NAMES_SHOWN))


def as_tuple(given: str | tuple[str, ...]) -> tuple[str, ...]:
    return given if isinstance(given, tuple) else (given,)
