"""An inverted index from one kind of term to the tags that it has come with."""

from tagstream.model.tables.arrays import GrowingLists, Lists
from tagstream.model.tables.counts import CountTable
from tagstream.model.tables.keys import Keys
from tagstream.model.tables.keytable import KeyTable, get_all


class Index:
    def __init__(self) -> None:
        self.counts = CountTable()
        self.by_post = GrowingLists()  # the rows in which each post counts, so that it can be counted out again
        self._numbers = KeyTable()

    @property
    def size(self) -> int:
        """How many rows there are, that of NONE included."""
        return self._numbers.size + 1

    def number(self, keys: Keys) -> Lists:
        """The rows of these terms. A new term gets an empty one."""
        rows = Lists(keys.starts, self._numbers.number(keys.values))
        self.counts.reserve(self.size)
        return rows

    def look_up(self, keys: Keys) -> Lists:
        """The rows of these terms. An unknown term gets NONE, which reads like a term that has been forgotten."""
        return Lists(keys.starts, get_all(self._numbers.slots, keys.values))
