"""What a user can say about a file. Each field is also the command line's flag of the same name."""

from dataclasses import dataclass, field, fields
from typing import Any

from tagstream.errors import InvalidInput


def _option(help: str, *choices: str) -> Any:
    return field(default=None, metadata={"help": help} | ({"choices": choices} if choices else {}))


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


@dataclass(frozen=True)
class ReadOptions:
    """None leaves the choice to the reader, which names the option when the file does not settle it."""

    format: str | None = _option("The file's format, if its start does not show it.", "jsonl", "csv", "tsv", "xml")
    encoding: str | None = _option("The file's encoding, such as cp1252 or utf-16, if it is not UTF-8.")
    id_column: str | None = _option("The column or field that identifies a post.")
    text_column: str | None = _option("The column or field that holds the text.")
    tags_column: str | None = _option("The column or field that holds the tags.")
    date_column: str | None = _option("The column or field that says when a post was written.")
    tag_separator: str | None = _option("What stands between the tags of one cell.")
    date_order: str | None = _option("How to read a date such as 01/02/2024.", "dmy", "mdy", "ymd")

    def __post_init__(self) -> None:
        for option in fields(self):
            value, choices = getattr(self, option.name), option.metadata.get("choices")
            if value == "":
                raise InvalidInput(f"{flag(option.name)} must not be empty")
            if choices and value not in (None, *choices):
                raise InvalidInput(f"{flag(option.name)} must be one of {', '.join(choices)}, not {value!r}")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InvalidInput(f"--encoding {self.encoding!r} is unknown: try cp1252, latin-1 or utf-16") from None
