"""Which tags may stand together on a post: groups, tags for some categories only, and a most per post."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

from tagstream.errors import InvalidSetting
from tagstream.tag_fields import MAX_TAGS
from tagstream.text.categories import category_key


@dataclass(frozen=True)
class Group:
    """A post has between `at_least` and `at_most` of these tags."""

    tags: Sequence[str]
    at_most: int = 1
    at_least: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "tags", tuple(self.tags))
        if not 1 <= self.at_most <= MAX_TAGS or not 0 <= self.at_least <= self.at_most:
            raise InvalidSetting(f"a group must allow 1 to {MAX_TAGS} of its tags")
        if len(self.tags) < max(self.at_least, 1):
            raise InvalidSetting(f"this group needs at least {max(self.at_least, 1)} different tags")

    def __str__(self) -> str:
        bound = "exactly" if self.at_least == self.at_most else f"{self.at_least} to" if self.at_least else "at most"
        return f"{bound} {self.at_most} of {', '.join(self.tags)}"


class Rules:
    """A policy's rules, ready to apply. `key` gives a tag and its aliases one identity, and `shown` one name.

    That name is None for a blocked tag.
    """

    def __init__(
        self,
        groups: Mapping[str, Group],
        categories: Mapping[str, Sequence[str]],
        most_tags: int | None,
        key: Callable[[str], str] = str,
        shown: Callable[[str], str | None] = str,
    ) -> None:
        self._groups, self._most_tags, self._key, self._shown = groups, most_tags, key, shown
        self._groups_of: dict[str, set[str]] = defaultdict(set)
        for name, group in groups.items():
            for tag in group.tags:
                self._groups_of[key(tag)].add(name)
        self._categories: dict[str, dict[str, str]] = defaultdict(dict)  # by tag and category, its spelling
        for tag, names in categories.items():
            self._categories[key(tag)].update({category_key(name): name for name in names})

    def __bool__(self) -> bool:
        return bool(self._groups or self._categories or self._most_tags)

    def allows(self, tag: str, category: str) -> bool:
        allowed = self._categories.get(self._key(tag)) if self._categories else None
        return allowed is None or category_key(category) in allowed

    def share_a_group(self, tag: str, other: str) -> bool:
        return not self._groups_of.get(self._key(tag), set()).isdisjoint(self._groups_of.get(self._key(other), ()))

    def joining(self, present: Iterable[str], category: str | None) -> Callable[[str], bool] | None:
        """A quick test of whether one more tag may join those that a post has. None if no tag may."""
        taken, used = self._taken(present)
        full = {name for name, count in used.items() if count >= self._groups[name].at_most}

        def may_join(tag: str) -> bool:
            is_free = (key := self._key(tag)) not in taken and full.isdisjoint(self._groups_of.get(key, ()))
            return is_free and (category is None or self.allows(tag, category))

        return may_join if len(taken) < (self._most_tags or MAX_TAGS) else None

    def _taken(self, tags: Iterable[str]) -> tuple[set[str], Counter[str]]:
        """Their keys, and how many of them each group has."""
        keys = set(map(self._key, tags))
        return keys, Counter(name for key in keys for name in self._groups_of.get(key, ()))

    def fitting(self, tags: Sequence[str], present: Iterable[str] = (), category: str | None = None) -> list[bool]:
        """Which of these tags, best first, may join those that a post has. None stands for any category."""
        allowed = [tag for tag in tags if category is None or self.allows(tag, category)]
        kept = set(compress(allowed, self.select(allowed, [True] * len(allowed), present)))
        return [tag in kept for tag in tags]

    def select(self, tags: Sequence[str], wanted: Sequence[bool], present: Iterable[str] = ()) -> list[bool]:
        """Which of the `wanted` tags, best first, fit beside those that the post has.

        A group that needs a tag gets its best one, wanted or not.

        >>> rules = Rules({"type": Group(["bug", "feature"], at_least=1)}, {}, 2)
        >>> rules.select(["ios", "ui", "bug", "feature"], [True, True, False, False])
        [True, False, True, False]
        """
        (taken, used), selected = self._taken(present), [False] * len(tags)
        for is_first_pass in (True, False):
            for place, key in enumerate(map(self._key, tags)):
                names = self._groups_of.get(key, ())
                is_needed = any(used[name] < self._groups[name].at_least for name in names)
                is_due = is_needed if is_first_pass else wanted[place]
                has_room = all(used[name] < self._groups[name].at_most for name in names)
                if is_due and has_room and key not in taken and len(taken) < (self._most_tags or MAX_TAGS):
                    selected[place] = True
                    taken.add(key)
                    used.update(names)
        return selected

    def violations(self, tags: Iterable[str], category: str) -> Iterator[str]:
        """A sentence for an author, for each rule that a post with these tags breaks.

        It asks for, and names, only tags that the author could be offered.
        """
        by_key = {self._key(tag): tag for tag in tags}
        _, used = self._taken(by_key.values())
        for name, group in self._groups.items():
            if not group.at_least <= used[name] <= group.at_most:
                named = {self._key(tag): self._shown(tag) for tag in group.tags if self.allows(tag, category)}
                named |= {key: tag for key, tag in by_key.items() if name in self._groups_of.get(key, ())}
                offered = list(filter(None, named.values()))
                if not (at_least := min(group.at_least, len(offered))) <= used[name] <= group.at_most:
                    yield f"Choose {Group(offered, group.at_most, at_least)}."
        for key, tag in by_key.items():
            if not self.allows(tag, category):
                yield f"The tag {tag} is only for posts in {' or '.join(self._categories[key].values())}."
        if self._most_tags and len(by_key) > self._most_tags:
            yield f"Choose at most {self._most_tags} tag{'s' * (self._most_tags > 1)}."
