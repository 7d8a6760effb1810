"""A site's tags by number, each shown as most of its posts spell it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tagstream.model.tables.arrays import NONE, Ints, Lists, grown
from tagstream.tags import tag_hash, tag_key


class TagBook:
    def __init__(self) -> None:
        self.keys = [""]  # by tag
        self.names = np.array([""], object)  # by tag; this and the next run on past the last tag
        self.hashes = np.zeros(1, np.uint32)
        self._tags: dict[str, int] = {}
        self._spellings: dict[str, int] = {}
        self._variants: defaultdict[int, list[str]] = defaultdict(list)
        self._contested: set[int] = set()  # the tags with several spellings
        self._tag_of: Ints = np.zeros(0, np.int32)  # by spelling
        self._uses: Ints = np.zeros(0, np.int32)  # by spelling

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, spelling: str) -> int:
        return self._tags.get(tag_key(spelling), NONE)

    def spellings(self, tags_by_post: Sequence[Sequence[str]]) -> Lists:
        """Number these spellings, and the tags that are new among them."""
        known = self._spellings
        return Lists.of(tags_by_post, lambda names: (known[n] if n in known else self._add(n) for n in names))

    def count(self, spellings: Lists, sign: int) -> Lists:
        """Count the spellings in or out, and return their tags."""
        np.add.at(self._uses, spellings.values, np.int32(sign))
        tags = self.tags_of(spellings)
        for tag in self._contested and self._contested.intersection(tags.values.tolist()):
            self.names[tag] = max(self._variants[tag], key=lambda name: (self._uses[self._spellings[name]], name))
        return tags

    def tags_of(self, spellings: Lists) -> Lists:
        return Lists(spellings.starts, self._tag_of[spellings.values])

    def _add(self, spelling: str) -> int:
        key, number = tag_key(spelling), len(self._spellings)
        tag = self._tags.setdefault(key, len(self.keys))
        if tag == len(self.keys):
            self.keys.append(key)
            self.names, self.hashes = grown(self.names, tag + 1), grown(self.hashes, tag + 1)
            self.names[tag], self.hashes[tag] = spelling, tag_hash(spelling)
        else:
            self._contested.add(tag)
        self._variants[tag].append(spelling)
        self._tag_of, self._uses = grown(self._tag_of, number + 1), grown(self._uses, number + 1)
        self._spellings[spelling], self._tag_of[number] = number, tag
        return number
