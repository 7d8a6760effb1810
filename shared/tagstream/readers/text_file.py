"""Reads a file or standard input as lines of text, decompressing and decoding it."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import TextIOWrapper
from pathlib import Path

from xopen import xopen

from tagstream.errors import InvalidInput
from tagstream.events import MAX_ESCAPED_POST_BYTES

MAX_ROW_LENGTH = MAX_ESCAPED_POST_BYTES  # characters

_ADVICE_BY_SUFFIX = {
    **dict.fromkeys((".7z", ".zip", ".tar", ".tgz"), "unpack the archive first"),
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".parquet"), "save the table as CSV first"),
}


class TextFile:
    """An open file, or standard input for the path "-". `size` and `position` count bytes as stored.

    The size of a pipe is None. Raises `InvalidInput` when the file cannot be opened, decompressed or decoded.
    """

    def __init__(self, path: str, encoding: str | None) -> None:
        if advice := _ADVICE_BY_SUFFIX.get(suffix := Path(path).suffix.lower()):
            raise InvalidInput(f"{suffix} files are not read: {advice}")
        self._encoding = encoding or "UTF-8"
        with ExitStack() as stack:
            try:
                self._raw = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
                self.size = Path(path).stat().st_size if path != "-" and self._raw.seekable() else None
                self._text = TextIOWrapper(xopen(self._raw, "rb", threads=0), self._encoding)
            except OSError as error:
                raise InvalidInput(error.strerror or str(error)) from error
            except ImportError:
                raise InvalidInput("it is compressed with something other than gzip, bzip2 or xz") from None
            stack.callback(self._text.detach)  # or collecting the wrapper would close standard input
            self.close = stack.pop_all().close

    @property
    def position(self) -> int:
        if self.size is None:
            return 0
        return self.size if self._raw.closed else self._raw.tell()

    def lines(self) -> Iterator[str]:
        """Yields each line with its "\\n". A line of over `MAX_ROW_LENGTH` characters comes in several pieces."""
        number = 1
        try:
            for line in iter(partial(self._text.readline, MAX_ROW_LENGTH + 1), ""):
                # Files that were joined with `cat` have byte-order marks on later lines too.
                yield line if len(line) > MAX_ROW_LENGTH else line.removeprefix("\ufeff")
                number += line[-1] == "\n"
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                number += error.object.count(b"\n", 0, error.start)
            raise InvalidInput(
                f"line {number} is not {self._encoding}: name the file's encoding with --encoding, "
                "such as cp1252 or utf-16"
            ) from None
        except Exception as error:  # each decompressor that xopen may choose has error types of its own
            raise InvalidInput(f"it is damaged or cut short near line {number} ({error})") from error


def whole_lines(pieces: Iterator[str]) -> Iterator[str]:
    """Yields one string for each line. An overlong line is cut to its first piece, so it is never all in memory."""
    for line in pieces:
        yield line
        while len(line) > MAX_ROW_LENGTH and line[-1] != "\n":
            line = next(pieces, "")


@contextmanager
def naming_file(path: str) -> Iterator[None]:
    """Puts "cannot read PATH" before the message of any `InvalidInput` that the block raises."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"cannot read {'standard input' if path == '-' else path}: {error}") from error
