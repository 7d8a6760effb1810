"""Calling a kernel of every source of evidence from another kernel.

The sources' tables have different types, so compiled code cannot loop over them. Each function here is the plain loop,
and in a kernel numba replaces it by one call for each source.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import Any

from numba.extending import overload

from tagstream.model.evidence.base import CandidateTags, EvidenceSource, Query, Votes
from tagstream.model.tables.arrays import Doubles, Floats, Ints

Tables = tuple[Any, ...]  # of each source; the first are those of `Terms`


def look_up_each(tables: Tables, query: Query) -> tuple[tuple[Any, ...], tuple[Votes, ...]]:
    found, votes = zip(*[_source_of(type(own)).look_up(own, query) for own in tables], strict=True)
    return found, tuple(chain.from_iterable(votes))


def describe_each(tables: Tables, query: Query, found: Any, candidates: CandidateTags, out: Floats) -> None:
    sources = [_source_of(type(own)) for own in tables]
    for source, own, of_source, features in zip(sources, tables, found, _feature_slices(sources), strict=True):
        source.describe(own, query, of_source, candidates, out[features])


def explain_each(tables: Tables, words: Query, tags: Ints, out: Doubles) -> None:
    for own in tables:
        _source_of(type(own)).explain(own, words, tags, out)


@overload(look_up_each, inline="always", strict=False)
def _unroll_look_up(tables: Any, query: Any) -> Any:
    numbers = range(len(tables))
    lines = [f"found{n}, votes{n} = kernel{n}(tables[{n}], query)" for n in numbers]
    found, votes = ", ".join(f"found{n}" for n in numbers), " + ".join(f"votes{n}" for n in numbers)
    lines.append(f"return ({found},), {votes}")
    return _function("tables, query", lines, [one.look_up for one in _sources(tables)])


@overload(describe_each, inline="always", strict=False)
def _unroll_describe(tables: Any, query: Any, found: Any, candidates: Any, out: Any) -> Any:
    lines = [
        f"kernel{n}(tables[{n}], query, found[{n}], candidates, out[{features.start}:{features.stop}])"
        for n, features in enumerate(_feature_slices(_sources(tables)))
    ]
    return _function("tables, query, found, candidates, out", lines, [one.describe for one in _sources(tables)])


@overload(explain_each, inline="always", strict=False)
def _unroll_explain(tables: Any, words: Any, tags: Any, out: Any) -> Any:
    kernels = [source.explain for source in _sources(tables)]
    numbers = [n for n, kernel in enumerate(kernels) if kernel is not EvidenceSource.explain]
    lines = [f"kernel{n}(tables[{n}], words, tags, out)" for n in numbers]
    return _function("tables, words, tags, out", lines, kernels)


def _function(parameters: str, lines: Sequence[str], kernels: Sequence[Callable[..., Any]]) -> Any:
    """Written out flat: with recursion, numba would optimise the last source's code once for each source."""
    names = {f"kernel{n}": kernel for n, kernel in enumerate(kernels)}
    exec("\n    ".join([f"def unrolled({parameters}):", *lines]), names)
    return names["unrolled"]


def _feature_slices(sources: Sequence[Any]) -> list[slice]:
    ends = list(accumulate((len(source.features) for source in sources), initial=0))
    return list(map(slice, ends, ends[1:]))


def _sources(tables: Any) -> list[Any]:
    """From the types that numba has found for their tables."""
    return [_source_of(own.instance_class) for own in tables]


def _source_of(tables_type: type) -> Any:
    return next(source for source in EvidenceSource.__subclasses__() if source.tables_type is tables_type)
