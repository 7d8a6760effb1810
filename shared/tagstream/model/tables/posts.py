"""The posts that a model has learned and their tags, both numbered in order of first appearance."""

from collections.abc import Callable, Container, Sequence

import numpy as np

from tagstream.messages_pb2 import Entry
from tagstream.model.tables.arrays import NONE, Flags, GrowingLists, Ints, Lists, Longs, grown, kernel, span
from tagstream.tags import distinct_tags, tag_hash, tag_key

Resolve = Callable[[str], str]  # from a tag to the one that it is learned as


class TagVocabulary:
    """A site's tags by number. `names`, `hashes` and `uses` have spare room after the last tag."""

    def __init__(self, language: str = "", resolve: Resolve | None = None, declared: Container[str] = ()) -> None:
        self._language, self._resolve, self._declared = language, resolve, declared
        self.keys = [""]
        self.names = np.array([""], object)  # the declared spelling, or that which most of the tag's posts use
        self.hashes = np.zeros(1, np.uint32)
        self.uses: Ints = np.zeros(1, np.int32)  # how many posts have the tag
        self._tags: dict[str, int] = {}
        self._spellings: dict[str, int] = {}
        self._variants: dict[int, list[str]] = {}  # for the tags with several spellings
        self._tag_of: Ints = np.zeros(0, np.int32)  # by spelling
        self._votes: Ints = np.zeros(0, np.int32)  # by spelling: how many posts use it

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, spelling: str) -> int:
        """The number of the tag that it is learned as, or NONE."""
        return self._tags.get(tag_key(self._resolve(spelling) if self._resolve else spelling, self._language), NONE)

    def number_spellings(self, given: Sequence[Sequence[str]]) -> Lists:
        """The numbers of each post's spellings. New spellings and new tags get the next numbers."""
        known, resolve = self._spellings, self._resolve
        # Two tags of a post may be aliases of one, differ only by invisible characters, or consist of those.
        tags_by_post = [
            [*distinct_tags(map(resolve, names) if resolve else names, self._language).values()] for names in given
        ]
        return Lists.of(tags_by_post, lambda names: [known[n] if n in known else self._add(n) for n in names])

    def count(self, spellings: Lists, sign: int) -> Lists:
        """Add `sign` to the uses of these spellings and of their tags. Returns the tags."""
        np.add.at(self._votes, spellings.values, np.int32(sign))
        tags = self.tags_of(spellings)
        np.add.at(self.uses, tags.values, np.int32(sign))
        for tag in self._variants and self._variants.keys() & tags.values.tolist():
            self.names[tag] = max(self._variants[tag], key=self._preference)
        return tags

    def _preference(self, spelling: str) -> tuple[bool, int, str]:
        return spelling in self._declared, self._votes[self._spellings[spelling]], spelling

    def tags_of(self, spellings: Lists) -> Lists:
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


class LearnedPosts:
    """Which posts are learned, and with which tags. An edited post gets a new number, and no number is used again.

    A declared tag's name and description count as a few posts of that tag, which are neither old nor new.
    """

    def __init__(self, language: str, resolve: Resolve | None = None) -> None:
        self.language = language
        self.numbers: dict[str, int] = {}  # by post id, for live posts only
        self.declarations: dict[str, list[int]] = {}  # by tag, the numbers of the posts that stand for it
        self.written = 0  # how many of the posts in the sums are not declarations
        self.is_live: Flags = np.zeros(0, np.bool_)  # by post: False while it is not counted, and for a declaration
        self.is_declaration: Flags = np.zeros(0, np.bool_)
        self.costs: Ints = np.zeros(0, np.int32)  # by post: about how many counts it adds to
        self.tags = TagVocabulary(language, resolve, self.declarations)
        self.tags_by_post = GrowingLists()
        self._spellings_by_post = GrowingLists()
        self._counted, self._declared_uses = 0, np.zeros(0, np.int32)

    def __len__(self) -> int:
        """Of those that are in the sums, with the declarations."""
        return self._counted

    @property
    def declared_uses(self) -> Ints:
        """By tag: how many of its `uses` are declarations."""
        self._declared_uses = grown(self._declared_uses, len(self.tags))
        return self._declared_uses[: len(self.tags)]

    def add(self, entries: Sequence[Entry], *, are_declarations: bool = False) -> Longs:
        """Number the posts and store their tags, without counting them yet. Returns the numbers."""
        first, end = self.tags_by_post.size, self.tags_by_post.size + len(entries)
        self.is_live, self.costs = grown(self.is_live, end), grown(self.costs, end)
        self.is_declaration = grown(self.is_declaration, end)
        self.is_declaration[first:end] = are_declarations
        if are_declarations:
            for number, entry in enumerate(entries, first):
                self.declarations.setdefault(entry.id, []).append(number)
        else:
            self.numbers.update(zip([entry.id for entry in entries], range(first, end), strict=True))
        spellings = self.tags.number_spellings([entry.tags.names[:] for entry in entries])
        self._spellings_by_post.extend(spellings)
        self.tags_by_post.extend(self.tags.tags_of(spellings))
        tags = np.diff(spellings.starts)
        self.costs[first:end] = tags * (
            tags + [one.terms.count(" ") + one.body_terms.count(" ") + 1 for one in entries]
        )
        return np.arange(first, end)

    def count(self, posts: Longs, sign: int) -> Lists:
        """Learn (+1) or unlearn (-1) the tags of these posts. Returns each post's tags."""
        self._counted += sign * len(posts)
        self.is_live[posts] = ~(declared := self.is_declaration[posts]) & (sign > 0)
        self.written += sign * (len(posts) - (declarations := int(declared.sum())))
        if declarations:
            np.add.at(self.declared_uses, self.tags_by_post.pick(posts[declared]).values, np.int32(sign))
        return self.tags.count(self._spellings_by_post.pick(posts), sign)

    def recent_uses(self, windows: Longs) -> Ints:
        """By window and tag: how many of the newest live posts have the tag. `windows` are rising numbers of posts."""
        return _recent_uses(self.tags_by_post.lists, self.is_live[: self.tags_by_post.size], windows, len(self.tags))


@kernel
def _recent_uses(tags: Lists, is_live: Flags, windows: Longs, width: int) -> Ints:
    uses, post, seen = np.zeros((len(windows), width), np.int32), len(is_live), 0
    for window in range(len(windows)):
        for tag in range(width if window else 0):
            uses[window, tag] = uses[window - 1, tag]
        while post > 0 and seen < windows[window]:
            post -= 1
            if is_live[post]:
                seen += 1
                for i in span(tags.starts, post):
                    uses[window, tags.values[i]] += 1
    return uses
