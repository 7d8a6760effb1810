"""The tags that a stored post should not have, and those that it lacks."""

from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Literal, NamedTuple

from tagstream.curation.held_out import HeldOutPost
from tagstream.decision.policy import Policy
from tagstream.model.model import Model
from tagstream.tag_fields import all_tags

DOUBTFUL_BELOW, MISSING_FROM = 0.5, 0.3


class Finding(NamedTuple):
    id: str  # of the post
    tag: str
    problem: Literal["doubtful", "missing"]
    confidence: float  # that the tag belongs on the post


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """The most doubtful first, and then the missing from the surest on."""
    return sorted(
        findings, key=lambda one: (one.problem, one.confidence * (-1 if one.problem == "missing" else 1), one)
    )


class Auditor:
    """Blocked tags are left alone."""

    def __init__(self, model: Model, policy: Policy) -> None:
        self._names, self._policy = model.tags.names, policy
        self._shares = (model.tags.uses / max(model.examples, 1)).tolist()

    def findings(self, post: HeldOutPost) -> Iterator[Finding]:
        if post.beside_others:
            yield from self._doubtful(post)
            yield from self._missing(post)

    def _doubtful(self, post: HeldOutPost) -> Iterator[Finding]:
        """A rare tag is unlikely on any post, so a tag's chance on this post is weighed against that on any other.

        A tag that the text alone makes likely is left alone: if it does not go with the others, they are at fault.
        """
        for tag, spelling in post.tags.items():
            chance, share = post.beside_others[tag], self._shares[tag]
            confidence = chance / (chance + (1 - chance) * share or 1)
            if max(confidence, post.from_text[tag]) < DOUBTFUL_BELOW and self._policy.shown(spelling):
                yield Finding(post.entry.id, spelling, "doubtful", confidence)

    def _missing(self, post: HeldOutPost) -> Iterator[Finding]:
        """Only those that the site's rules allow beside the post's tags."""
        policy, entry = self._policy, post.entry
        likely = [
            (self._names[tag], p) for tag, p in post.beside_others.items() if p >= MISSING_FROM and tag not in post.tags
        ]
        if not likely:
            return
        rejected = set(map(policy.resolved_key, entry.rejected_tags.names))
        likely.sort(key=lambda suggestion: -suggestion[1])
        offered = {tag: chance for tag, chance in likely if policy.shown(tag) and policy.key(tag) not in rejected}
        for tag in compress(offered, policy.rules.fitting([*offered], all_tags(entry), entry.category)):
            yield Finding(entry.id, tag, "missing", offered[tag])
