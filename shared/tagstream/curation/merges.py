"""Pairs of tags that may be one: two spellings, a singular and its plural, or two that the model cannot tell apart."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tagstream.curation.held_out import HeldOutPost
from tagstream.curation.lookup import name_words
from tagstream.decision.policy import Policy
from tagstream.model.model import Model

Reason = Literal["spelling", "word form", "alike"]
ALIKE_FROM = 0.5
_LEAST_POSTS = 5  # that each of two alike tags has without the other
_LEAST_CONFIDENCE = 0.04  # of each of them on its own posts, on average, or the model knows too little of it
_COUNTED_FROM = 0.005  # lower confidences are left out of the sums, which keeps those small


class Proposal(NamedTuple):
    tag: str
    target: str  # the more used of the two
    reason: Reason
    posts: int
    target_posts: int
    likeness: float  # see `MergeProposer.likeness`


class MergeProposer:
    """Give it the site's held-out posts, and then ask for the proposals."""

    def __init__(self, model: Model, policy: Policy) -> None:
        self._model, self._policy = model, policy
        self._posts = Counter[int]()
        self._together = Counter[tuple[int, int]]()
        self._sums = defaultdict[tuple[int, int], float](float)  # the second tag's confidence on the first's posts

    def add(self, post: HeldOutPost) -> None:
        if not post.from_text:
            return
        others = [(tag, p) for tag, p in post.from_text.items() if p >= _COUNTED_FROM and tag not in post.tags]
        self._posts.update(post.tags.keys())
        for tag in post.tags:
            self._together.update((tag, other) for other in post.tags if other != tag)
            for other, confidence in (*others, (tag, post.from_text[tag])):
                self._sums[tag, other] += confidence

    def likeness(self, one: int, other: int) -> float:
        """From 0 to 1: how sure the model is of each tag on posts that have only the other, against on its own."""
        apart = [self._posts[tag] - self._together[one, other] for tag in (one, other)]
        own = [self._sums.get((tag, tag), 0) / (self._posts[tag] or 1) for tag in (one, other)]
        if min(apart) < _LEAST_POSTS or min(own) < _LEAST_CONFIDENCE:
            return 0.0
        crossed = self._sums.get((other, one), 0) / apart[1], self._sums.get((one, other), 0) / apart[0]
        return math.sqrt(min(crossed[0] / own[0], 1) * min(crossed[1] / own[1], 1))

    def proposals(self) -> list[Proposal]:
        """Those by name come first. The tags of one group are meant to differ, and are not proposed."""
        tags, posts, policy = self._model.tags, self._model.tag_counts().tolist(), self._policy
        in_use = [tag for tag in range(len(tags)) if tags.uses[tag] and policy.shown(tags.names[tag])]
        place = {tag: i for i, tag in enumerate(sorted(in_use, key=lambda tag: (-posts[tag], tags.keys[tag])))}
        reasons: dict[tuple[int, int], Reason] = {}
        by_stems = defaultdict[str, list[int]](list)
        by_letters: dict[str, int] = {}
        for tag in place:
            if (target := by_letters.setdefault(letters := _letters(tags.keys[tag]), tag)) != tag:
                reasons[tag, target] = "spelling"
                continue
            related = by_stems[self._stems(tags.keys[tag])]
            for target in [other for other in related if _differ_by_ending(letters, _letters(tags.keys[other]))][:1]:
                reasons[tag, target] = "word form"
            related.append(tag)
        alike = sorted(self._alike(place), key=lambda pair: (place[pair[0]], place[pair[1]]))
        for pair in sorted(alike, key=lambda pair: -self.likeness(*pair)):
            reasons.setdefault(pair, "alike")
        return [
            Proposal(tags.names[tag], tags.names[target], reason, posts[tag], posts[target], self.likeness(tag, target))
            for (tag, target), reason in reasons.items()
            if not policy.rules.share_a_group(tags.names[tag], tags.names[target])
        ]

    def _alike(self, place: dict[int, int]) -> Iterator[tuple[int, int]]:
        for tag, target in self._sums:
            if place.get(tag, -1) > place.get(target, math.inf) and self.likeness(tag, target) >= ALIKE_FROM:
                yield tag, target

    def _stems(self, name: str) -> str:
        """Function words stay, since `sign-in` is not `sign-up`."""
        words = name_words(name)
        stems = [terms.partition(" ")[0] for terms in self._model.analyze_names(words).terms]
        return _letters(" ".join(stem or word for stem, word in zip(stems, words, strict=True)))


def _differ_by_ending(one: str, other: str) -> bool:
    """Of two names with one stem, as a plural does. A stemmer alone also joins words that mean different things.

    >>> _differ_by_ending("berry", "berries"), _differ_by_ending("electrons", "electronics")
    (True, False)
    """
    short, long = sorted((one, other), key=len)
    return long.startswith(short[:-1]) and len(long) - len(short) <= 3 and long[-1] != short[-1]


def _letters(name: str) -> str:
    """Without the signs between words, but with those between digits.

    >>> _letters("Sour-Dough"), _letters("v1.10"), _letters("v11.0")
    ('sourdough', 'v1.10', 'v11.0')
    """
    joined = ""
    for word in name_words(name):
        joined += "." * (joined[-1:].isdigit() and word[0].isdigit()) + word
    return joined
