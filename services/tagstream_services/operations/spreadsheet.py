"""CSV whose cells a spreadsheet shows as they are, and does not take for formulas, numbers or dates."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

_MONTH_OR_DAY = "jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz]|mon|tue|wed|thu|fri|sat|sun"
# Shown as typed: a whole number of up to 11 digits, and what starts with a letter and is no truth value or date.
_SAFE = re.compile(
    rf"|0|[1-9][0-9]{{0,10}}|(?!(true|false)\s*$|({_MONTH_OR_DAY})[\w\W]{{0,20}}\d[\W\dapm]*$)[^\W\d_].*",
    re.IGNORECASE | re.DOTALL,
)
# Where the list separator is a semicolon, a spreadsheet starts a new cell at these, whatever the quotes.
_BEFORE_INNER_FORMULA = re.compile(r"""(?<=[;\t\r\n])(?=[ "]*[=+\-@])""")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # a terminal would act on these


def as_text(cell: str) -> str:
    r"""With an apostrophe in front, if a spreadsheet might evaluate or convert it. Control characters are spelled out.

    >>> print(as_text("red\x1b[31m"))
    red\x1b[31m
    >>> print(*map(as_text, ["=1+1", "007", "1.10", "SEPT2", "True", "python3", "1234", "Mars rover"]))
    '=1+1 '007 '1.10 'SEPT2 'True python3 1234 Mars rover
    """
    cell = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], cell)
    return ("" if _SAFE.fullmatch(cell) else "'") + _BEFORE_INNER_FORMULA.sub("'", cell)


def csv_lines(columns: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> Iterator[bytes]:
    """In UTF-8 with a byte order mark, without which Excel reads another encoding."""
    yield "".encode("utf-8-sig")
    for row in chain([columns], rows):
        cells = (as_text(cell) if isinstance(cell, str) else cell for cell in row)
        csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerow(cells)
        yield line.getvalue().encode()
