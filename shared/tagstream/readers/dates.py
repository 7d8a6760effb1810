"""Dates as exports and spreadsheets spell them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from dateutil import parser

from tagstream.errors import InvalidInput
from tagstream.readers.rejects import Ambiguous

_MAX_LENGTH = 80
_NUMBER = re.compile(r"\d+([.,]\d+)?", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)", re.ASCII)
# JavaScript's "GMT+0100 (CET)" is east of Greenwich; dateutil would read it as POSIX does, as west.
_ZONE_WORDS = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|\(.*\)$")
_ZONE_HOURS = dict(CET=1, CEST=2, EST=-5, EDT=-4, CST=-6, CDT=-5, MST=-7, MDT=-6, PST=-8, PDT=-7)  # noqa: C408
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


class Dates:
    """One order of day and month holds for a whole file: the one named, or the only one that fits the sample.

    >>> Dates(None, sample=["01/02/2024", "31/01/2024"]).read("01/02/2024 9:30 PM")
    datetime.datetime(2024, 2, 1, 21, 30)
    """

    def __init__(self, order: str | None, sample: Iterable[str]) -> None:
        shown = {_evident_order(match) for date in sample if (match := _YEAR_LAST.match(date.strip()))} - {None}
        self._order = order or (shown.pop() if len(shown) == 1 else None)

    def read(self, value: object) -> datetime:
        text = str(value).strip()
        try:
            if len(text) <= _MAX_LENGTH:
                return _from_number(text) if _NUMBER.fullmatch(text) else self._from_words(text)
        except (ValueError, ArithmeticError):
            pass
        order = f" in the order {self._order}" if self._order else ""
        raise InvalidInput(f"{text[:_MAX_LENGTH]!r} is not a date{order}; one that is: 2024-05-17T09:30:00+02:00")

    def _from_words(self, text: str) -> datetime:
        if match := _YEAR_LAST.match(text):
            text = self._iso_date(match) + text[match.end() :]
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            moment = parser.parse(_ZONE_WORDS.sub("", text), default=datetime.min, tzinfos=_zone)
        if moment.year == datetime.min.year:
            raise ValueError("no year")
        moment.utcoffset()  # raises ValueError for an offset of a day or more
        return moment

    def _iso_date(self, match: re.Match[str]) -> str:
        order = self._order or _evident_order(match)
        if order is None and int(match[1]) != int(match[3]):
            raise Ambiguous(f"{match[0]} could have the day or the month first: pass --date-order dmy or mdy")
        parts = dict(zip(order or "dmy", map(int, match.group(1, 3, 4)), strict=True))
        if (year := parts["y"]) < 100:
            year += 2000 if year < 69 else 1900
        return datetime(year, parts["m"], parts["d"]).date().isoformat()


def _evident_order(match: re.Match[str]) -> str | None:
    first, second = int(match[1]), int(match[3])
    if first <= 12 < second:
        return "mdy"
    return "dmy" if second <= 12 < first or match[2] == "." else None


def _from_number(text: str) -> datetime:
    """The kinds of number that mean a date in living memory do not overlap."""
    number = float(text.replace(",", "."))
    if 1000 <= number < 3000 and number.is_integer():
        return datetime(int(number), 1, 1)
    if 10_000 <= number < 100_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    if len(text) in (8, 14) and text.isdigit():
        return datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S")
    for per_second in (1, 10**3, 10**6, 10**9):
        if number == 0 or 10**8 <= number / per_second < 10**10:
            return _UNIX_EPOCH + timedelta(seconds=number / per_second)
    raise ValueError("no known kind of number")


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        if name not in _ZONE_HOURS:
            raise InvalidInput(f"the time zone {name} is not known: write its offset, such as +02:00")
        return _ZONE_HOURS[name] * 3600
    return offset
