"""Array types, lists of lists packed into arrays, and the decorators that compile kernels."""

from collections.abc import Callable, Iterable, Sequence, Sized
from itertools import accumulate, chain
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from tagstream.model.tables.kernel_cache import cached

Shorts = NDArray[np.int16]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Hashes = NDArray[np.uint32]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Array = TypeVar("Array", bound=NDArray[Any])
Part = TypeVar("Part")
Function = TypeVar("Function", bound=Callable[..., Any])

NONE = 0  # as a term's or tag's number, means "none"; its counts are always zero
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function on first use, and keep the machine code on disk if possible."""
    return cast(Function, cached(numba.njit(nogil=True, **_OPTIONS)(function)))


def inner_kernel(function: Function) -> Function:
    """A kernel that only kernels may call, since unpacking its arguments from Python would take long to compile."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """Compile a function into the kernels that call it. It must not allocate: reference counting is off."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "_nrt": False}
    return cast(Function, cached(numba.njit(**options)(function)))


def expanded(function: Function) -> Function:
    """A kernel whose body is copied into its one caller, or all that it calls would be optimised once more.

    It must leave writes to the kernels that it calls: numba can take a write to a tuple's array for dead code.
    """
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


@cached
@numba.njit(fastmath={"reassoc", "contract"})
def dot(one: Doubles, other: Doubles) -> float:
    """numba's own needs SciPy."""
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total


@inlined
def at(index: int) -> np.uint64:
    """The index as an unsigned number, so that the compiled code skips the check for a negative index."""
    return np.uint64(index)


@inlined
def span(starts: Longs, i: int) -> Any:
    """The indices of list `i`."""
    return range(at(starts[i]), at(starts[i + 1]))


class Lists(NamedTuple):
    """Many lists of numbers in one array: list `i` is `values[starts[i] : starts[i + 1]]`."""

    starts: Longs
    values: NDArray[Any]  # 32-bit numbers of rows or tags, or 64-bit keys

    @classmethod
    def of(
        cls, lists: Sequence[Any], number: Callable[[Iterable[Any]], Iterable[int]] = iter, dtype: type = np.int32
    ) -> "Lists":
        """Pack `lists`. `number` converts their items to numbers."""
        starts = _starts(lists)
        return cls(starts, np.fromiter(number(chain.from_iterable(lists)), dtype, starts[-1]))


@inlined
def holds(lists: Lists, which: int, value: int) -> bool:
    found = False
    for i in span(lists.starts, which):
        found |= lists.values[i] == value
    return found


class Texts(NamedTuple):
    """Many strings in one array of UTF-8 bytes."""

    starts: Longs
    values: Bytes

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Texts":
        return cls.of_bytes(list(map(str.encode, texts)))

    @classmethod
    def of_bytes(cls, encoded: Sequence[bytes]) -> "Texts":
        # An array over `bytes` would be read-only, and numba would compile its kernels a second time for that.
        return cls(_starts(encoded), np.frombuffer(bytearray().join(encoded), np.uint8))


def _starts(lists: Sequence[Sized]) -> Longs:
    return np.fromiter(accumulate(map(len, lists), initial=0), np.int64, len(lists) + 1)


class GrowingLists:
    """`Lists` that can be appended to. The arrays have spare room after the first `size` lists."""

    def __init__(self, size: int = 0, dtype: type = np.int32) -> None:
        self.lists = Lists(np.zeros(size + 1, np.int64), np.zeros(0, dtype))
        self.size = size

    def extend(self, more: Lists) -> None:
        used, size = self.lists.starts[self.size], self.size + len(more.starts) - 1
        starts, values = grown(self.lists.starts, size + 1), grown(self.lists.values, used + len(more.values))
        starts[self.size : size + 1] = more.starts + used
        values[used : starts[size]] = more.values
        self.lists, self.size = Lists(starts, values), size

    def pick(self, which: Longs) -> Lists:
        """The lists with these numbers."""
        return _pick(self.lists, which)


def grown(array: Array, size: int) -> Array:
    """The array itself if it has `size` rows, or else a copy with at least that many, the new ones zero."""
    if len(array) >= size:
        return array
    larger = np.zeros((max(size, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return cast(Array, larger)


def parts_of(holders: Iterable[object], kind: type[Part]) -> list[Part]:
    """What these objects reach through attributes and tuples, and is of this kind. Each comes once."""
    seen, waiting = dict[int, object](), list(holders)
    while waiting:
        if id(item := waiting.pop()) not in seen:
            seen[id(item)] = item
            waiting += item if isinstance(item, tuple) else list(getattr(item, "__dict__", {}).values())
    return [item for item in seen.values() if isinstance(item, kind)]


@kernel
def _pick(lists: Lists, which: Longs) -> Lists:
    starts = np.zeros(len(which) + 1, np.int64)
    for i, chosen in enumerate(which):
        starts[i + 1] = starts[i] + lists.starts[chosen + 1] - lists.starts[chosen]
    values = np.empty(starts[-1], lists.values.dtype)
    for i, chosen in enumerate(which):
        for offset in range(starts[i + 1] - starts[i]):
            values[starts[i] + offset] = lists.values[lists.starts[chosen] + offset]
    return Lists(starts, values)
