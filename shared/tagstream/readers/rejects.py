"""Rows that could not be read, and the file that keeps them."""

import os
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import orjson

from tagstream.errors import InvalidInput


class Ambiguous(InvalidInput):
    """The file can be read in two ways. That is no fault of one row: reading stops until an option settles it."""


class BadRow(NamedTuple):
    line: int  # where the row starts, counted from 1
    reason: str
    content: str


class Rejects:
    """Writes one JSON line for each bad row. The file is created, or replaced, only when there is one."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.count = 0
        self._file: BinaryIO | None = None

    def add(self, bad_row: BadRow) -> None:
        try:
            self._file = self._file or self.path.open("wb", buffering=0)
            self._file.write(orjson.dumps(bad_row._asdict(), option=orjson.OPT_APPEND_NEWLINE))
        except OSError as error:
            raise InvalidInput(f"cannot keep bad rows in {self.path}: {error.strerror}") from error
        self.count += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()
