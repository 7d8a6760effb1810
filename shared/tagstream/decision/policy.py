"""What a site has decided about its suggestions. None of it touches what is learned, so all of it can be undone."""

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import orjson

from tagstream.errors import InvalidSetting
from tagstream.events import MAX_TAG_LENGTH
from tagstream.tags import distinct_tags, tag_key, tidy_tag
from tagstream.text.languages import LANGUAGES

MAX_RULES = 20_000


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
    aliases: Mapping[str, str] = field(default_factory=dict)  # from a tag's key to the tag to show, which is no alias
    language: str = ""  # whose rules of letter case made the keys, if they are not Unicode's
    # Keys of aliases that were made by Unicode's rules. The spelling is lost, so `masse` stands for Maße as well.
    ambiguous: Collection[str] = ()

    def __post_init__(self) -> None:
        if len(self.blocked) + len(self.aliases) > MAX_RULES:
            raise InvalidSetting(f"a site can have at most {MAX_RULES} blocked tags and aliases")
        if not all(isinstance(tag, str) for rules in (self.blocked, self.aliases) for tag in {**rules}.values()):
            raise TypeError("a rule must name a tag")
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
        """The tag that this one is an alias of."""
        return self.aliases.get(self._alias_key(tag))

    def _alias_key(self, tag: str) -> str:
        key = self.key(tag)
        return tag_key(tag) if key not in self.aliases and tag_key(tag) in self._ambiguous else key

    @cached_property
    def _ambiguous(self) -> frozenset[str]:
        return frozenset(self.ambiguous)

    def rules_to_json(self) -> dict[str, Any]:
        """The blocked tags and aliases, as the command line and the gateway show them."""
        return {"blocked": sorted(self.blocked.values()), "aliases": dict(sorted(self.aliases.items()))}

    @cached_property
    def aliases_by_target(self) -> Mapping[str, list[str]]:
        """Both by their keys."""
        sources: dict[str, list[str]] = {}
        for source, target in self.aliases.items():
            sources.setdefault(self.key(target), []).append(source)
        return sources

    def shown(self, tag: str) -> str | None:
        """The tag to suggest in this one's place, if any."""
        target = self.target(tag) or tag
        return None if self.key(tag) in self.blocked or self.key(target) in self.blocked else target

    def block(self, tag: str) -> Self:
        return replace(self, blocked={**self.blocked, self.key(tag): check_tag(tag)})

    def unblock(self, tag: str) -> Self:
        return replace(self, blocked=_without(self.blocked, self.key(tag)))

    def alias(self, tag: str, target: str) -> Self:
        """Chains are refused, so that removing one alias never changes what another means."""
        key, target = self.key(check_tag(tag)), check_tag(target)
        if key == self.key(target):
            raise InvalidSetting(f"{tag!r} cannot be an alias of itself")
        if further := self.target(target):
            raise InvalidSetting(f"{target!r} is itself an alias of {further!r}")
        if sources := self.aliases_by_target.get(key):
            raise InvalidSetting(f"{tag!r} cannot be an alias while {sources[0]!r} is an alias of it")
        return replace(self, aliases={**self.aliases, key: target}, ambiguous=self._ambiguous - {key})

    def unalias(self, tag: str) -> Self:
        return replace(self, aliases=_without(self.aliases, self._alias_key(tag)))


def check_tag(tag: object) -> str:
    """The tag with its spacing tidied. Raises `InvalidSetting` if no rule can name it."""
    if not isinstance(tag, str) or len(tag) > MAX_TAG_LENGTH or not tag_key(tag):
        raise InvalidSetting(f"a tag must have 1 to {MAX_TAG_LENGTH} characters, and a visible one among them")
    if tag.encode(errors="replace").decode() != tag:
        raise InvalidSetting(f"the tag {tag!r} is not valid Unicode: was it typed in another encoding?")
    return tidy_tag(tag)


def _tidy_aliases(given: Mapping[str, str], language: str) -> dict[str, str]:
    """Once look-alikes are one tag, aliases can clash, loop or form a chain.

    The alias of the plain spelling wins a clash, a loop loses its last alias, and a chain leads to its end.
    """
    aliases: dict[str, str] = {}

    def end_of_chain(tag: str) -> str:
        while further := aliases.get(tag_key(tag, language)):
            tag = further
        return tag

    for source in sorted(given, key=lambda source: source != tag_key(source, language)):
        key, target = tag_key(source, language), tidy_tag(given[source])
        if key and target and key != tag_key(end_of_chain(target), language):
            aliases.setdefault(key, target)
    return {key: end_of_chain(target) for key, target in aliases.items()}


def _without(rules: Mapping[str, str], removed: str) -> dict[str, str]:
    return {key: value for key, value in rules.items() if key != removed}
