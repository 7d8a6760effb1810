"""A model's tags, numbered in order of first appearance."""

from collections.abc import Callable, Container, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from tagstream.model.tables.arrays import NONE, Ints, Lists, grown
from tagstream.tags import distinct_tags, tag_hash, tag_key
from tagstream.text.term_keys import term_key

Resolve = Callable[[str], str]  # from a tag to the one that it is learned as


class TagVocabulary:
    """A site's tags by number. `names`, `hashes` and `uses` have spare room after the last tag."""

    def __init__(self, language: str = "", resolve: Resolve | None = None, declared: Container[str] = ()) -> None:
        self._language, self.resolve, self._declared = language, resolve, declared
        self.keys = [""]
        self.names = np.array([""], object)  # the declared spelling, or that which most of the tag's posts use
        self.hashes = np.zeros(1, np.uint32)
        self.uses: Ints = np.zeros(1, np.int32)  # how many posts have the tag
        self._tags: dict[str, int] = {}
        self._spellings: dict[str, int] = {}
        self._given: dict[int, str] = {}  # by its `term_key`, each name as posts have had it
        self._variants: dict[int, list[str]] = {}  # for the tags with several spellings
        self._tag_of: Ints = np.zeros(0, np.int32)  # by spelling
        self._votes: Ints = np.zeros(0, np.int32)  # by spelling: how many posts use it

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"resolve": None}

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, spelling: str) -> int:
        """The number of the tag that it is learned as, or NONE."""
        return self._tags.get(tag_key(self.resolve(spelling) if self.resolve else spelling, self._language), NONE)

    def number_spellings(self, given: Sequence[Sequence[str]]) -> Lists:
        """The numbers of each post's spellings. New spellings and new tags get the next numbers."""
        known, resolve = self._spellings, self.resolve
        self._given.update((term_key(name), name) for name in set(chain.from_iterable(given)))
        # Two tags of a post may be aliases of one, differ only by invisible characters, or consist of those.
        tags_by_post = [
            [*distinct_tags(map(resolve, names) if resolve else names, self._language).values()] for names in given
        ]
        return Lists.of(tags_by_post, lambda names: [known[n] if n in known else self._add(n) for n in names])

    def given_names(self, keys: Iterable[int]) -> list[str]:
        """The names that a `Replaced` stands for."""
        return [self._given[key] for key in keys]

    def count(self, spellings: Lists, sign: int) -> Lists:
        """Add `sign` to the uses of these spellings and of their tags. Returns the tags."""
        np.add.at(self._votes, spellings.values, np.int32(sign))
        tags = self._tags_of(spellings)
        np.add.at(self.uses, tags.values, np.int32(sign))
        for tag in self._variants and self._variants.keys() & tags.values.tolist():
            self.names[tag] = max(self._variants[tag], key=self._preference)
        return tags

    def _preference(self, spelling: str) -> tuple[bool, int, str]:
        return spelling in self._declared, self._votes[self._spellings[spelling]], spelling

    def _tags_of(self, spellings: Lists) -> Lists:
        return Lists(spellings.starts, self._tag_of[spellings.values])

    def _add(self, spelling: str) -> int:
        key, number = tag_key(spelling, self._language), len(self._spellings)
        tag = self._tags.setdefault(key, len(self.keys))
        if tag == len(self.keys):
            self.keys.append(key)
            self.names, self.hashes = grown(self.names, tag + 1), grown(self.hashes, tag + 1)
            self.uses = grown(self.uses, tag + 1)
            self.names[tag], self.hashes[tag] = spelling, tag_hash(spelling, self._language)
        else:
            self._variants.setdefault(tag, [self.names[tag]]).append(spelling)
        self._tag_of, self._votes = grown(self._tag_of, number + 1), grown(self._votes, number + 1)
        self._spellings[spelling], self._tag_of[number] = number, tag
        return number
