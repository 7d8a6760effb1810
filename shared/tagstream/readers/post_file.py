"""A file of posts, as a stream of events."""

import gzip
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import orjson

from tagstream.errors import InvalidInput
from tagstream.events import check_site, event_from_json
from tagstream.messages_pb2 import Event
from tagstream.readers.options import ReadOptions
from tagstream.readers.rejects import BadRow


class PostFile:
    def __init__(self, path: str, site: str, options: ReadOptions, *, learning: bool = True) -> None:
        self._path, self._site = path, check_site(site)
        self.size: int | None = None

    def __enter__(self) -> Self:
        try:
            self._raw = sys.stdin.buffer if self._path == "-" else Path(self._path).open("rb")
        except OSError as error:
            raise InvalidInput(f"cannot read {self._path}: {error.strerror}") from error
        self.size = None if self._path == "-" else Path(self._path).stat().st_size
        return self

    def __exit__(self, *_: object) -> None:
        self._raw.close()

    @property
    def position(self) -> int:
        return self._raw.tell() if self.size else 0

    def __iter__(self) -> Iterator[Event | BadRow]:
        for number, line in enumerate(gzip.open(self._raw) if self._path.endswith(".gz") else self._raw, 1):
            if line.strip():
                try:
                    yield event_from_json(orjson.loads(line), self._site)
                except (InvalidInput, orjson.JSONDecodeError) as error:
                    yield BadRow(number, str(error), line.decode(errors="replace"))
