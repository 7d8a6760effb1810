"""Telling a file's format from its start, so that pipes and misnamed files need no flag."""

import re
from collections.abc import Iterator
from itertools import chain, islice, repeat

from tagstream.errors import InvalidInput

_LINES_SEEN = 5
_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]')  # inside a CSV cell the quote would be doubled
_JSON_DOCUMENT = re.compile(r"\s*(\[\s*\{|[\[{]\s*$)")


def detect_format(lines: Iterator[str]) -> tuple[str | None, Iterator[str]]:
    """The format, or None if the file is blank, and the lines again from the first."""
    blank = 0
    for first in lines:
        if first.strip():
            break
        blank += 1
    else:
        return None, lines
    top = [first] if _JSON_OBJECT.match(first) else [first, *islice(lines, _LINES_SEEN - 1)]  # a pipe may be slow
    return _format_of(top), chain(repeat("\n", blank), top, lines)


def _format_of(top: list[str]) -> str:
    if "\0" in top[0][:2]:
        raise InvalidInput("it is not UTF-8 text: name its encoding with --encoding, such as utf-16-le")
    if _JSON_DOCUMENT.match(top[0]):
        raise InvalidInput("it is one JSON document, not a post on each line: `jq -c '.[]'` converts an array")
    if top[0].lstrip().startswith("<"):
        return "xml"
    return "jsonl" if top[0].lstrip().startswith("{") or any(map(_JSON_OBJECT.match, top)) else "csv"
