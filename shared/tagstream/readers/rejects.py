"""The file that keeps a replay's bad rows, and removing rows from it for an erasure."""

import fcntl
import html
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

import orjson

from tagstream.errors import InvalidSetting
from tagstream.readers.rows import BadRow

_PRIVATE = 0o600
_BETWEEN_VALUES = re.compile(r"""["',;:|=<>{}\[\]\t\r\n]""")
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+')


class RejectsFile(AbstractContextManager["RejectsFile"]):
    """Writes one JSON line for each bad row of the file at `input_path`. The first bad row creates the file.

    No file is ever replaced: if `rejects.jsonl` exists, `path` becomes the first free one of `rejects-2.jsonl`,
    `rejects-3.jsonl` and so on. Each of these gets the mode 0600. Raises `InvalidSetting` if the path is a folder or
    cannot be written.
    """

    def __init__(self, path: Path, input_path: str) -> None:
        if path.is_dir():
            raise InvalidSetting(f"--rejects must name a file, and {path} is a folder")
        self.path, self.count = path, 0
        self.on_create: Callable[[Path], None] = lambda _: None  # called before the first row is written
        self._input_path = Path(input_path)
        self._file: BinaryIO | None = None

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def add(self, row: BadRow) -> None:
        try:
            self._file = self._file or self._open()
            fcntl.flock(self._file, fcntl.LOCK_EX)  # against `remove_rows`
            self._file.write(orjson.dumps(row._asdict(), option=orjson.OPT_APPEND_NEWLINE))
            fcntl.flock(self._file, fcntl.LOCK_UN)
        except OSError as error:
            raise InvalidSetting(f"cannot keep bad rows in {self.path}: {error.strerror}") from error
        self.count += 1

    def _open(self) -> BinaryIO:
        requested, numbers = self.path, count(2)
        if requested.exists() and not requested.is_file() and not self._is_input(requested):
            return requested.open("wb", buffering=0)  # a device or pipe, such as /dev/null
        while True:
            with suppress(FileExistsError):
                descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, _PRIVATE)
                self.on_create(self.path)
                return os.fdopen(descriptor, "ab", buffering=0)
            if self.path.is_file() and not (self.path.is_symlink() or self._is_input(self.path)):
                with suppress(OSError):  # it may be another user's
                    self.path.chmod(_PRIVATE)
            self.path = requested.with_stem(f"{requested.stem}-{next(numbers)}")

    def _is_input(self, path: Path) -> bool:
        return path.resolve() == self._input_path.resolve()


class ValueFinder:
    """Tells whether a row has one of some values as a whole cell, field or attribute.

    A bad row may not parse, so this knows no format and no column.

    >>> finder = ValueFinder(["7", "Doe, Jane"])
    >>> finder('{"id": 7, "text": '), finder('8,"Doe, Jane",flat'), finder("17,Bake for 7 minutes")
    (True, True, False)
    """

    def __init__(self, values: Iterable[str]) -> None:
        self._by_first_part: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
        for parts in filter(None, map(_parts, values)):
            self._by_first_part[parts[0]].add(parts)

    def __call__(self, row: str) -> bool:
        spellings = {row, html.unescape(row), _JSON_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), row)}
        return any(
            parts[start : start + len(wanted)] == wanted
            for parts in map(_parts, spellings)
            for start, first in enumerate(parts)
            for wanted in self._by_first_part.get(first, ())
        )


def remove_rows(path: Path, is_unwanted: Callable[[str], bool]) -> None:
    """In place, so that a replay can go on appending. A line that `RejectsFile` did not write stays."""
    with path.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        lines = [(line, _content(line)) for line in file]
        kept = [line for line, content in lines if content is None or not is_unwanted(content)]
        if len(kept) < len(lines):
            file.seek(0)
            file.writelines(kept)
            file.truncate()
            os.fsync(file)
        if any(content is not None for _, content in lines):
            with suppress(PermissionError):
                path.chmod(_PRIVATE)


def _content(line: bytes) -> str | None:
    with suppress(ValueError, TypeError):
        return str(BadRow(**orjson.loads(line)).content)
    return None


def _parts(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, _BETWEEN_VALUES.split(text))))
