"""Delimited lines as records of cells."""

import csv
from collections import deque
from collections.abc import Iterator

from tagstream.readers.rejects import BadRow
from tagstream.readers.rows import overlong
from tagstream.readers.source import MAX_ROW_LENGTH

Record = tuple[int, list[str], str]  # its first line, its cells and its text


class Records:
    """Splits lines into cells. A stray quote costs its own line, not the rows that it would swallow."""

    def __init__(self, lines: Iterator[str], delimiter: str, first_line: int) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_LENGTH))
        self._lines, self._delimiter, self._number = lines, delimiter, first_line
        self._taken: list[str] = []  # the lines of the record in hand
        self._length = 0
        self._again: deque[str] = deque()

    def _take(self) -> str:
        line = self._again.popleft() if self._again else next(self._lines)
        self._taken.append(line)
        self._length += len(line)
        if self._length > MAX_ROW_LENGTH:
            raise csv.Error
        return line

    def __iter__(self) -> Iterator[Record | BadRow]:
        reread_until = 0
        while True:
            reader = csv.reader(iter(self._take, None), delimiter=self._delimiter, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    yield self._number, [cell.strip() for cell in cells], self._finish()
                return
            except csv.Error:
                if self._number >= reread_until:  # no line is read over and over
                    reread_until = self._number + len(self._taken) - 1
                    self._again.extendleft(reversed(self._taken[1:]))
                    del self._taken[1:]
                yield self._misquoted(self._number, self._finish())

    def _finish(self) -> str:
        content = "".join(self._taken)
        self._number += len(self._taken)
        self._taken, self._length = [], 0
        return content

    def _misquoted(self, number: int, content: str) -> Record | BadRow:
        if len(content) > MAX_ROW_LENGTH:
            return overlong(number, content)
        if self._delimiter == "\t" and "\n" not in content[:-1]:  # most programs write TSV with no quoting at all
            return number, [cell.strip() for cell in content.split("\t")], content
        return BadRow(number, "a quote is not closed, or stands inside a quoted cell without being doubled", content)
