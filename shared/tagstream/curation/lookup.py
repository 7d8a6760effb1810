"""Finding a site's tags by what someone has typed of them."""

import re
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from tagstream.decision.policy import Policy
from tagstream.model.model import Model
from tagstream.model.tables.arrays import Ints, Longs
from tagstream.tags import tag_key
from tagstream.text.languages import fold_accents

MOST_FOUND = 1000
# All signs but those of C# and C++.
_SEPARATORS = re.compile(r"[\s!\"$%&'()*,./:;<=>?@[\\\]^_`{|}~\u2010-\u2015\u2019-]+")
_MOST_WORDS = 6  # of a name, from which a match may start
_LETTERS_PER_TYPO, _MOST_TYPOS = 4, 2
_INSERTED_UP_TO = 100  # new names; for more, sorting is quicker
_AFTER_ALL = chr(0x10FFFF)


def name_words(name: str) -> list[str]:
    """Without case, accents or punctuation.

    >>> name_words("Crème_Brûlée (C#)")
    ['creme', 'brulee', 'c#']
    """
    return _SEPARATORS.sub(" ", fold_accents(tag_key(name), "")).split() or [tag_key(name)]


class FoundTag(NamedTuple):
    tag: str
    posts: int
    alias: str  # the one that matched, if the tag's own name did not
    description: str

    def to_json(self) -> dict[str, Any]:
        return {field: value for field, value in self._asdict().items() if value != ""}


class TagIndex:
    """The names of a model's tags and of their aliases. It takes in new tags by itself. Not thread-safe."""

    def __init__(self, model: Model, policy: Policy) -> None:
        self._model, self._policy = model, policy
        self._tags, self._aliases = array("i"), dict[int, str]()  # by a name's number
        # By length: the names with their words joined, and their numbers.
        self._spellings, self._spelled = defaultdict[int, list[str]](list), defaultdict[int, list[int]](list)
        self._endings: list[str] = []  # each name from each of its words on, sorted
        self._names = array("i")  # by ending: twice its name's number, and one more unless it is the whole name
        self._size = 1  # of the vocabulary, as far as it is indexed
        self._sources: dict[str, list[str]] = {}  # the aliases, by their target's key
        for alias, target in policy.targets.items():
            self._sources.setdefault(policy.key(target), []).append(alias)
        self._descriptions = {policy.resolved_key(tag): text for tag, text in policy.declared.items() if text}
        self._add_new_tags()

    def is_for(self, model: Model, policy: Policy) -> bool:
        return model is self._model and policy is self._policy

    def find(
        self, query: str, limit: int | None, *, category: str | None = None, chosen: Sequence[str] = (), offset: int = 0
    ) -> list[FoundTag]:
        """The tags in use, best first, and without those that are blocked, chosen, or ruled out beside the chosen."""
        self._add_new_tags()
        if not (may_join := self._policy.rules.joining(chosen, category)):
            return []
        posts, spelled = self._model.tag_counts(), self._model.tags.names
        names = chain.from_iterable(self._most_used_first(names, posts) for names in self._matches(query))
        tags = ((name, spelled[self._tags[name]]) for name in self._first_of_each_tag(names))
        offered = (name for name, tag in tags if self._policy.shown(tag) and may_join(tag))
        return [self._describe(name, posts) for name in islice(offered, offset, limit and offset + limit)]

    def _first_of_each_tag(self, names: Iterable[int]) -> Iterator[int]:
        seen = set()
        for name in names:
            if self._tags[name] not in seen:
                seen.add(self._tags[name])
                yield name

    def _describe(self, name: int, posts: Ints) -> FoundTag:
        tag = self._model.tags.names[number := self._tags[name]]
        description = self._descriptions.get(self._policy.key(tag), "")
        return FoundTag(tag, int(posts[number]), self._aliases.get(name, ""), description)

    def _matches(self, query: str) -> Iterator[Longs]:
        """Names that are `query`, that start with it, that have a word that does, and that are a typo or two away.

        Last come those with a word that starts a typo away from it, and with the same letter.
        """
        typed = "".join(name_words(query))
        start, equal, end = (bisect_left(self._endings, typed + last) for last in ("", "\0", _AFTER_ALL))
        names, is_later_word = np.divmod(np.array(self._names[start:end], np.int64), 2)
        yield names[: equal - start][is_later_word[: equal - start] == 0]
        yield names[is_later_word == 0]
        yield names[is_later_word == 1]
        if typos := min(len(typed) // _LETTERS_PER_TYPO, _MOST_TYPOS):
            near = [
                (distance, self._spelled[length][place])
                for length in range(len(typed) - typos, len(typed) + typos + 1)
                for _, distance, place in process.extract(
                    typed, self._spellings[length], scorer=OSA.distance, score_cutoff=typos, limit=None
                )
            ]
            for distance in range(1, typos + 1):
                yield np.array([name for found, name in near if found == distance], np.int64)
            ranges = [self._names[slice(*self._starting_with(start))] for start in self._near_starts(typed)]
            yield np.fromiter(chain.from_iterable(ranges), np.int64) // 2

    def _starting_with(self, start: str) -> tuple[int, int]:
        """A range of the endings."""
        return bisect_left(self._endings, start), bisect_left(self._endings, start + _AFTER_ALL)

    def _near_starts(self, typed: str) -> set[str]:
        """`typed` with a letter dropped, swapped, added or changed. New letters are those that an ending has there."""
        starts = set()
        for place in range(1, len(typed)):
            head, tail = typed[:place], typed[place:]
            starts |= {head + tail[1:], head + tail[1:2] + tail[0] + tail[2:]}
            position, end = bisect_left(self._endings, head + "\0"), self._starting_with(head)[1]
            while position < end:
                longer = self._endings[position][: place + 1]
                starts |= {longer + tail, longer + tail[1:]}
                position = max(self._starting_with(longer)[1], position + 1)
        return starts

    def _most_used_first(self, names: Longs, posts: Ints) -> Iterator[int]:
        """Sorts only as many as are read. Ties go by hash, since a tag's number depends on the order of learning."""
        tags = np.frombuffer(self._tags, np.int32)[names]
        in_use = self._model.tags.uses[tags] > 0
        names, tags = names[in_use], tags[in_use]
        order = -(posts[tags].astype(np.int64) << 32 | self._model.tags.hashes[tags])
        size = 32
        while len(names):
            is_next = order <= np.partition(order, min(size, len(order)) - 1)[min(size, len(order)) - 1]
            yield from names[is_next][np.lexsort((names[is_next], order[is_next]))].tolist()
            names, order, size = names[~is_next], order[~is_next], size * 8

    def _add_new_tags(self) -> None:
        keys, new = self._model.tags.keys, list[tuple[str, int]]()
        for tag in range(self._size, len(keys)):
            for alias in (None, *self._sources.get(keys[tag], ())):
                name, words = len(self._tags), name_words(alias or keys[tag])
                self._tags.append(tag)
                self._spellings[len(spelling := "".join(words))].append(spelling)
                self._spelled[len(spelling)].append(name)
                if alias:
                    self._aliases[name] = alias
                new += [("".join(words[i:]), 2 * name + (i > 0)) for i in range(min(len(words), _MOST_WORDS))]
        self._size = len(keys)
        if len(new) > _INSERTED_UP_TO:
            new = sorted([*zip(self._endings, self._names, strict=True), *new])
            self._endings, self._names = [ending for ending, _ in new], array("i", [name for _, name in new])
            return
        for ending, name in new:
            self._endings.insert(place := bisect_left(self._endings, ending), ending)
            self._names.insert(place, name)
