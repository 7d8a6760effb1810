"""A hash table from 64-bit keys to small numbers, for use inside kernels."""

import numpy as np

from tagstream.model.tables.arrays import NONE, Ints, Longs, inlined, kernel

_SLOT = np.dtype([("key", np.int64), ("value", np.int32)])  # key 0 marks a free slot
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
Slots = np.ndarray


class KeyTable:
    """Open addressing, at most three quarters full. Keys are never 0 and never removed. A missing key reads NONE."""

    def __init__(self) -> None:
        self.slots: Slots = np.zeros(16, _SLOT)
        self.size = 0

    def reserve(self, more: int) -> None:
        if (self.size + more) * 4 > len(self.slots) * 3:
            larger = np.zeros((self.size + more) * 2, _SLOT)
            _copy(self.slots, larger)
            self.slots = larger

    def number(self, keys: Longs) -> Ints:
        """Each key's number, from 1 on. A new key gets the next one."""
        self.reserve(len(keys))
        numbers, self.size = _number(self.slots, self.size, keys)
        return numbers


@inlined
def joined(first: int, second: int) -> int:
    """One key for two numbers."""
    return int((np.int64(first) + 1) << 32 | np.int64(second))


@inlined
def _slot(slots: Slots, key: int) -> int:
    """Where the key is, or would go."""
    slot = np.int64((np.uint64(key) * _GOLDEN >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32))
    while slots[slot]["key"] != key and slots[slot]["key"] != 0:
        slot = slot + 1 if slot + 1 < len(slots) else np.int64(0)
    return int(slot)


@inlined
def get(slots: Slots, key: int) -> int:
    return int(slots[_slot(slots, key)]["value"])


@inlined
def put(slots: Slots, key: int, value: int) -> bool:
    """Set a key's value, and say whether the key is new."""
    slot = slots[_slot(slots, key)]
    new = slot["key"] == 0
    slot["key"], slot["value"] = key, value
    return bool(new)


@kernel
def get_all(slots: Slots, keys: Longs) -> Ints:
    values = np.empty(len(keys), np.int32)
    for i, key in enumerate(keys):
        values[i] = get(slots, key)
    return values


@kernel
def _number(slots: Slots, size: int, keys: Longs) -> tuple[Ints, int]:
    numbers = np.empty(len(keys), np.int32)
    for i, key in enumerate(keys):
        numbers[i] = get(slots, key)
        if numbers[i] == NONE:
            size += 1
            numbers[i] = size
            put(slots, key, size)
    return numbers, size


@kernel
def _copy(source: Slots, target: Slots) -> None:
    for i in range(len(source)):
        if source[i]["key"]:
            put(target, source[i]["key"], source[i]["value"])
