"""Keeping a run's bad rows without overwriting anything."""

from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from tagstream.errors import InvalidInput
from tagstream.readers import BadRow, Rejects


class KeptRows(ExitStack):
    """Writes to `path` or, if that is taken, to the first free one of `rejects-2.jsonl`, `rejects-3.jsonl`, ..."""

    def __init__(self, path: Path, replayed: str) -> None:
        super().__init__()
        if path.is_dir():
            raise InvalidInput(f"--rejects must name a file, and {path} is a folder")
        self.path, self.count = path, 0
        self._replayed = replayed
        self._rejects: Rejects | None = None

    def add(self, row: BadRow) -> None:
        if self._rejects is None:
            self.path = self._claim()
            self._rejects = self.enter_context(Rejects(self.path))
        self._rejects.add(row)
        self.count += 1

    def _claim(self) -> Path:
        path, numbers = self.path, count(2)
        if path.exists() and not path.is_file() and path.resolve() != Path(self._replayed).resolve():
            return path  # such as /dev/null
        try:
            while True:
                with suppress(FileExistsError):
                    path.touch(exist_ok=False)
                    return path
                path = self.path.with_stem(f"{self.path.stem}-{next(numbers)}")
        except OSError as error:
            raise InvalidInput(f"cannot keep bad rows in {path}: {error.strerror}") from error
