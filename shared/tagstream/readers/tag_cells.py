"""Several tags in one cell."""

import ast
import csv
import re
import warnings
from collections.abc import Iterable

import orjson

from tagstream.errors import InvalidInput
from tagstream.events import MAX_TAG_LENGTH, MAX_TAGS
from tagstream.readers.rejects import Ambiguous

_SEPARATORS = "|;,"  # the earlier one is, the less likely it is to be part of a tag
_MAX_CELL_LENGTH = MAX_TAGS * (MAX_TAG_LENGTH + 4)
_is_list = re.compile(r"<.*>|\{.*\}|\[\s*(['\"].*['\"],?\s*)?\]", re.DOTALL).fullmatch


class TagCells:
    """One separator holds for a whole file, so that "Paris, Texas" stays one tag in a file that uses "|".

    >>> cells = TagCells(None, sample=["film|drama", "film|road movie"])
    >>> cells.split("Paris, Texas"), cells.split("<c#><.net>"), cells.split("['a', 'b']")
    (['Paris, Texas'], ['c#', '.net'], ['a', 'b'])
    """

    def __init__(self, separator: str | None, sample: Iterable[str]) -> None:
        self._named = separator is not None
        self._separator = "\t" if separator == "\\t" else separator
        if not self._named:
            self._separator = _separator_of([cell for cell in map(str.strip, sample) if cell and not _is_list(cell)])

    def split(self, cell: str) -> list[str]:
        if len(cell := cell.strip()) > _MAX_CELL_LENGTH:
            raise InvalidInput(f"tags has {len(cell)} characters; the limit is {_MAX_CELL_LENGTH}")
        if not cell:
            return []
        if not self._named and _is_list(cell):
            tags = _list_items(cell)
        else:
            self._separator = self._separator or _separator_of([cell])
            tags = cell.split(self._separator) if self._separator else [cell]
        return [tag for tag in map(str.strip, tags) if tag]


def _separator_of(cells: list[str]) -> str | None:
    used = [separator for separator in _SEPARATORS if any(separator in cell for cell in cells)]
    if not used:
        # Names such as "street food" have about as many words as there are names; lists recombine a few words.
        if len(set(cells)) > 1.5 * len({word for cell in cells for word in cell.split()}):
            raise Ambiguous("spaces seem to separate its tags: pass --tag-separator ' ', or '|' to keep cells whole")
        return None
    others = [cell for cell in cells if used[0] not in cell]
    if sum(any(separator in cell for separator in used) for cell in others) > len(cells) - len(others):
        raise Ambiguous(f"{' or '.join(map(repr, used))} could separate its tags: choose with --tag-separator")
    return used[0]


def _list_items(cell: str) -> list[str]:
    """The items of a list as Stack Exchange, PostgreSQL, JSON or Python writes it."""
    if cell[0] == "<":
        return re.split(r">\s*<", cell[1:-1])
    try:
        items = next(csv.reader([cell[1:-1]], escapechar="\\")) if cell[0] == "{" else _literal(cell)
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return items
    except (csv.Error, SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise InvalidInput("tags looks like a list but is not a list of strings")


def _literal(cell: str) -> object:
    try:
        return orjson.loads(cell)
    except orjson.JSONDecodeError:
        with warnings.catch_warnings(action="ignore"):  # about unknown backslash escapes
            # NumPy writes no commas, and Python would join its items into one.
            return ast.literal_eval(re.sub(r"""(?<=['"])\s+(?=['"])""", ", ", cell))
