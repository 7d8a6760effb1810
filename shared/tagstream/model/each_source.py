"""Calling a kernel of every source of evidence from another kernel.

The sources' tables have different types, so compiled code cannot loop over them. Each function here is written out with
a line for each source. tests/model/plain.py has the loops that they stand for.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

from tagstream.model.evidence import SOURCES
from tagstream.model.evidence.base import EvidenceSource
from tagstream.model.tables.arrays import expanded

Tables = tuple[Any, ...]  # of each source; the first are those of `Terms`

_NUMBERS = range(len(SOURCES))
_FEATURES = list(pairwise(accumulate((len(source.features) for source in SOURCES), initial=0)))


def _unrolled(method: str, parameters: str, lines: Sequence[str]) -> Callable[..., Any]:
    """In the lines, `kernel0` is that method of the first source, and so on."""
    names = {f"kernel{n}": getattr(source, method) for n, source in enumerate(SOURCES)}
    exec("\n    ".join([f"def {method}({parameters}):", *lines]), names)
    function: Callable[..., Any] = names[method]
    return expanded(function)


look_up_each = _unrolled(
    "look_up",
    "tables, query",
    [
        *(f"found{n}, votes{n} = kernel{n}(tables[{n}], query)" for n in _NUMBERS),
        f"return ({', '.join(f'found{n}' for n in _NUMBERS)}), {' + '.join(f'votes{n}' for n in _NUMBERS)}",
    ],
)
describe_each = _unrolled(
    "describe",
    "tables, query, found, candidates, out",
    [f"kernel{n}(tables[{n}], query, found[{n}], candidates, out[{a}:{b}])" for n, (a, b) in enumerate(_FEATURES)],
)
explain_each = _unrolled(
    "explain",
    "tables, words, tags, out",
    [f"kernel{n}(tables[{n}], words, tags, out)" for n in _NUMBERS if SOURCES[n].explain is not EvidenceSource.explain],
)
