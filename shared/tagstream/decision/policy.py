"""What a site has decided about its suggestions. None of it touches what is learned, so all of it can be undone."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import orjson

from tagstream.decision.rules import Group, Rules
from tagstream.errors import InvalidSetting
from tagstream.events import MAX_TAG_LENGTH
from tagstream.tag_fields import MAX_TAGS
from tagstream.tags import distinct_tags, tag_key, tidy_tag
from tagstream.text.languages import LANGUAGES

MAX_RULES = 20_000
MAX_DESCRIPTION_LENGTH = 2000
T = TypeVar("T")


def parse_miss_cost(given: str | float) -> str | float:
    """What a missed tag costs against a wrong one: a ratio, "counts" for the ratio of the classes, or "f1".

    >>> parse_miss_cost("2.5"), parse_miss_cost("F1")
    (2.5, 'f1')
    """
    if (rule := str(given).lower()) in ("f1", "counts"):
        return rule
    try:
        if 0 < (ratio := float(given)) < math.inf:
            return ratio
    except ValueError:
        pass
    raise InvalidSetting(f"the miss cost must be a number above 0, 'f1' or 'counts', not {str(given)[:40]!r}")


@dataclass(frozen=True)
class Policy:
    miss_cost: str | float = "f1"
    blocked: Mapping[str, str] = field(default_factory=dict)  # from a tag's key to its spelling
    aliases: Mapping[str, str] = field(default_factory=dict)  # from a tag's key to a tag, which may be an alias too
    language: str = ""  # whose rules of letter case made the keys, if they are not Unicode's
    # Keys of aliases that were made by Unicode's rules. The spelling is lost, so `masse` stands for Maße as well.
    ambiguous: Collection[str] = ()
    declared: Mapping[str, str] = field(default_factory=dict)  # from a tag's spelling to its description
    groups: Mapping[str, Group] = field(default_factory=dict)  # by name
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by a tag's spelling, where it is allowed
    most_tags: int | None = None  # on one post

    def __post_init__(self) -> None:
        if sum(map(len, (self.blocked, self.aliases, self.declared, self.groups, self.categories))) > MAX_RULES:
            raise InvalidSetting(f"a site can have at most {MAX_RULES} blocked tags, aliases, declared tags and rules")
        if self.most_tags is not None and not 1 <= self.most_tags <= MAX_TAGS:
            raise InvalidSetting(f"the most tags on a post must be 1 to {MAX_TAGS}")
        groups = {name: one if isinstance(one, Group) else Group(**one) for name, one in {**self.groups}.items()}
        if (needed := sum(group.at_least for group in groups.values())) > (self.most_tags or MAX_TAGS):
            raise InvalidSetting(f"the groups need {needed} tags on each post, which is more than a post may have")
        lists: list[Iterable[str]] = [{**rules}.values() for rules in (self.blocked, self.aliases, self.declared)]
        lists += [*{**self.categories}.values(), *(group.tags for group in groups.values())]
        if not all(isinstance(name, str) for names in lists for name in names):
            raise TypeError("a rule must name a tag")
        object.__setattr__(self, "groups", groups)
        # Stored and exported rules may be keyed and spelled with invisible characters.
        object.__setattr__(self, "blocked", distinct_tags(self.blocked.values(), self.language))
        object.__setattr__(self, "aliases", _tidy_aliases(self.aliases, self.language))
        object.__setattr__(self, "ambiguous", tuple(sorted(self.aliases.keys() & self.ambiguous)))

    @classmethod
    def from_bytes(cls, stored: bytes | None) -> Self:
        return cls(**orjson.loads(stored or b"{}"))

    def to_bytes(self) -> bytes:
        return orjson.dumps(asdict(self))

    def in_language(self, language: str) -> Self:
        """The same rules, for a site that has this language."""
        letters = LANGUAGES[language].lower_case
        if (language := language if letters else "") == self.language:
            return self
        ambiguous = [key for key in self.aliases if any(letter.casefold() in key for letter in letters)]
        return replace(self, language=language, ambiguous=ambiguous)

    def key(self, tag: str) -> str:
        return tag_key(tag, self.language)

    def target(self, tag: str) -> str | None:
        """The tag at the end of this one's chain of aliases."""
        return self.targets.get(self._alias_key(tag))

    def resolved(self, tag: str) -> str:
        return self.target(tag) or tag

    def resolved_key(self, tag: str) -> str:
        """The same for a tag and all its aliases."""
        return self.key(self.target(tag) or tag)

    @cached_property
    def targets(self) -> Mapping[str, str]:
        """By the key of each alias."""
        ends: dict[str, str] = {}
        for alias in self.aliases:
            chain = [alias]
            while (key := self.key(self.aliases[chain[-1]])) in self.aliases and key not in ends:
                chain.append(key)
            ends.update(dict.fromkeys(chain, ends.get(key) or self.aliases[chain[-1]]))
        return ends

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.groups, self.categories, self.most_tags, self.resolved_key, self.shown)

    def _alias_key(self, tag: str) -> str:
        key = self.key(tag)
        return tag_key(tag) if key not in self.aliases and tag_key(tag) in self._ambiguous else key

    @cached_property
    def _ambiguous(self) -> frozenset[str]:
        return frozenset(self.ambiguous)

    def rules_to_json(self) -> dict[str, Any]:
        """As the command line and the gateway show them. Of the last four, only those that the site uses."""
        more = {
            "declared": dict(sorted(self.declared.items())),
            "groups": {name: asdict(group) for name, group in sorted(self.groups.items())},
            "categories": dict(sorted(self.categories.items())),
            "most_tags": self.most_tags,
        }
        shown = {"blocked": sorted(self.blocked.values()), "aliases": dict(sorted(self.targets.items()))}
        return shown | {name: rules for name, rules in more.items() if rules}

    def shown(self, tag: str) -> str | None:
        """The tag to suggest in this one's place, if any."""
        target = self.resolved(tag)
        return None if self.key(tag) in self.blocked or self.key(target) in self.blocked else target

    def block(self, tag: str) -> Self:
        return replace(self, blocked={**self.blocked, self.key(tag): check_tag(tag)})

    def unblock(self, tag: str) -> Self:
        return replace(self, blocked=_without(self.blocked, self.key(tag)))

    def alias(self, tag: str, target: str) -> Self:
        """Renames or merges. If `target` was an alias that led to `tag`, it stands for itself again."""
        key, target = self.key(check_tag(tag)), check_tag(target)
        if key == self.key(target):
            raise InvalidSetting(f"{tag!r} cannot be an alias of itself: to change its letter case, declare the tag")
        aliases, first = dict(self.aliases), self._alias_key(target)
        if _leads_to(aliases, first, key, self.language):
            del aliases[first]
        return replace(self, aliases={**aliases, key: target}, ambiguous=self._ambiguous - {key})

    def unalias(self, tag: str) -> Self:
        """The aliases that were made for this tag stay with it."""
        return replace(self, aliases=_without(self.aliases, self._alias_key(tag)))

    def declare(self, tag: str, description: str = "") -> Self:
        if len(description) > MAX_DESCRIPTION_LENGTH or not _is_unicode(description):
            raise InvalidSetting(f"a description must be at most {MAX_DESCRIPTION_LENGTH} characters of valid Unicode")
        return replace(self, declared={**self._without_tag(self.declared, tag), check_tag(tag): description.strip()})

    def undeclare(self, tag: str) -> Self:
        """Also under the names that it had before."""
        others = self._without_tag(self.declared, tag).items()
        return replace(self, declared={name: text for name, text in others if self.resolved_key(name) != self.key(tag)})

    def group(self, name: str, tags: Iterable[str], at_most: int = 1, at_least: int = 0) -> Self:
        group = Group([*distinct_tags(map(check_tag, tags), self.language).values()], at_most, at_least)
        return replace(self, groups={**self.ungroup(name).groups, check_tag(name, "group's name"): group})

    def ungroup(self, name: str) -> Self:
        return replace(self, groups=self._without_tag(self.groups, name))

    def restrict(self, tag: str, categories: Iterable[str]) -> Self:
        """With no categories, the tag is allowed everywhere."""
        names = [*distinct_tags(check_tag(name, "category") for name in categories).values()]
        others = self._without_tag(self.categories, tag)
        return replace(self, categories={**others, check_tag(tag): names} if names else others)

    def _without_tag(self, rules: Mapping[str, T], tag: str) -> dict[str, T]:
        removed = self.key(tag)
        return {name: rule for name, rule in rules.items() if self.key(name) != removed}


def check_tag(tag: object, kind: str = "tag") -> str:
    """The name with its spacing tidied. Raises `InvalidSetting` if no rule can have it."""
    if not isinstance(tag, str) or len(tag) > MAX_TAG_LENGTH or not tag_key(tag):
        raise InvalidSetting(f"a {kind} must have 1 to {MAX_TAG_LENGTH} characters, and a visible one among them")
    if not _is_unicode(tag):
        raise InvalidSetting(f"the {kind} {tag!r} is not valid Unicode: was it typed in another encoding?")
    return tidy_tag(tag)


def _is_unicode(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


def _tidy_aliases(given: Mapping[str, str], language: str) -> dict[str, str]:
    """Once look-alikes are one tag, aliases can clash or loop.

    The alias of the plain spelling wins a clash, and a loop loses its last alias.
    """
    aliases: dict[str, str] = {}
    for source in sorted(given, key=lambda source: source != tag_key(source, language)):
        key, target = tag_key(source, language), tidy_tag(given[source])
        if key and target and not _leads_to(aliases, tag_key(target, language), key, language):
            aliases.setdefault(key, target)
    return aliases


def _leads_to(aliases: Mapping[str, str], start: str, end: str, language: str) -> bool:
    """Both are keys."""
    while start != end and start in aliases:
        start = tag_key(aliases[start], language)
    return start == end


def _without(rules: Mapping[str, str], removed: str) -> dict[str, str]:
    return {key: value for key, value in rules.items() if key != removed}
