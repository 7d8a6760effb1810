"""What a model knows of the posts that it has learned: how many there are, and the newest of them."""

from collections.abc import Iterable, Sequence

import numpy as np

from tagstream.model.tables.arrays import Flags, GrowingLists, Ints, Lists, Longs, grown, kernel, span
from tagstream.model.tables.keys import Keys
from tagstream.model.tables.svm import GROUPS
from tagstream.model.tables.vocabulary import Resolve, TagVocabulary

NEEDED = 10_240  # the newest posts that the sources of evidence read
KEPT = 16_384  # more than that, since each deletion moves an older post among them


class LearnedPosts:
    """A declared tag's name and description count as a few posts of that tag, which are neither old nor new."""

    def __init__(self, language: str, resolve: Resolve | None = None) -> None:
        self.language = language
        self.declared: dict[str, str] = {}  # from a tag to its description
        self.tags, self.recent = TagVocabulary(language, resolve, self.declared), RecentPosts()
        self.defers_fits = False  # see `Model.defer_fits`
        self.written = 0  # how many of the posts in the sums are not declarations
        self._counted, self._declared_uses = 0, np.zeros(0, np.int32)

    def __len__(self) -> int:
        """Of those that are in the sums, with the declarations."""
        return self._counted

    @property
    def declared_uses(self) -> Ints:
        """By tag: how many of its `uses` are declarations."""
        self._declared_uses = grown(self._declared_uses, len(self.tags))
        return self._declared_uses[: len(self.tags)]

    def count(self, names: Sequence[Sequence[str]], sign: int, *, are_declarations: bool = False) -> Lists:
        """Learn (+1) or unlearn (-1) the tags of some posts. Returns their numbers, by post."""
        tags = self.tags.count(self.tags.number_spellings(names), sign)
        self._counted += sign * len(names)
        if are_declarations:
            np.add.at(self.declared_uses, tags.values, np.int32(sign))
        else:
            self.written += sign * len(names)
        return tags

    def recent_uses(self, windows: Longs) -> Ints:
        """By window and tag: how many of the newest posts have the tag. `windows` are rising numbers of posts."""
        recent = self.recent
        return _recent_uses(recent.tags.lists, recent.is_live[: recent.tags.size], windows, len(self.tags))


class RecentPosts:
    """The tags and the linear model's keys of the newest KEPT posts, or a few more, in the order of learning.

    A post's place is valid until the next `add`.
    """

    def __init__(self) -> None:
        self.places: dict[str, int] = {}  # by post id
        self.is_live: Flags = np.zeros(0, np.bool_)  # by place
        self.tags, self._keys = GrowingLists(), GrowingLists(dtype=np.int64)
        self.added = self.removed = 0  # ever, and the second whether or not they were among the newest
        self._serials: Longs = np.zeros(0, np.int64)  # by place: `added` before that post

    def add(self, ids: Sequence[str], tags: Lists, keys: Keys) -> None:
        if self.tags.size > min(len(self.places), KEPT) * 3 // 2 + 64:
            self._keep_newest()
        first, end = self.tags.size, self.tags.size + len(ids)
        self.is_live, self._serials = grown(self.is_live, end), grown(self._serials, end)
        self.is_live[first:end], self._serials[first:end] = True, np.arange(self.added, self.added + len(ids))
        self.places.update(zip(ids, range(first, end), strict=True))
        self.tags.extend(tags)
        self._keys.extend(keys)
        self.added += len(ids)

    def remove(self, ids: Sequence[str]) -> None:
        self.is_live[[self.places.pop(post) for post in ids if post in self.places]] = False
        self.removed += len(ids)

    def places_of(self, ids: Iterable[str]) -> Longs:
        return np.array([self.places[post] for post in ids if post in self.places], np.int64)

    def since(self, added: int = 0) -> Longs:
        """The places of the posts that came after the first `added`."""
        first = np.searchsorted(self._serials[: self.tags.size], added)
        return first + np.flatnonzero(self.is_live[first : self.tags.size])

    def keys(self, places: Longs) -> Keys:
        return self._keys.pick((GROUPS * places[:, None] + np.arange(GROUPS)).ravel())

    def _keep_newest(self) -> None:
        kept, ids = self.since()[-KEPT:], list(self.places)[-KEPT:]
        tags, keys = self.tags.pick(kept), self.keys(kept)
        self.places = dict(zip(ids, range(len(kept)), strict=True))
        self.is_live, self._serials = np.ones(len(kept), np.bool_), self._serials[kept]
        self.tags.size = self._keys.size = 0
        self.tags.extend(tags)
        self._keys.extend(keys)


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
