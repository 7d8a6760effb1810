"""Deciding which of a post's accepted findings are carried out, and with which of the platform's tags."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tagstream.decision.policy import Policy
from tagstream.messages_pb2 import ConnectedPost
from tagstream_services.connectors.platforms.base import Post, Tag, TagChange
from tagstream_services.connectors.vocabulary import Vocabulary
from tagstream_services.sites.reviews import Review


@dataclass
class Plan:
    """Each review is in one of the three. A change that the post shows already is among the first two."""

    removals: dict[Review, list[Tag]] = field(default_factory=dict)
    additions: dict[Review, Tag] = field(default_factory=dict)
    refused: dict[Review, str] = field(default_factory=dict)  # and why


def plan_changes(
    reviews: Sequence[Review],
    post: Post,
    record: ConnectedPost,
    history: Sequence[TagChange],
    vocabulary: Vocabulary,
    policy: Policy,
) -> Plan:
    plan, key = Plan(), policy.resolved_key
    ever_removed = {key(change.name) for change in history if not change.added}
    ever_removed |= {key(vocabulary.name_of(tag)) for tag in record.rejected_tags}
    existing = [Tag(*tag) for tag in vocabulary.names.items()]
    for review in reviews:
        present = _meant_by(review, post.tags, policy)
        if review.problem == "doubtful":
            if present and key(review.tag) in ever_removed:
                plan.refused[review] = "the tag was removed before, and has been put back"
            else:
                plan.removals[review] = present
        elif not present and key(review.tag) in ever_removed:
            plan.refused[review] = "the post has had the tag, and it was removed"
        elif not policy.shown(review.tag):
            plan.refused[review] = "the tag is blocked"
        elif found := present or _meant_by(review, existing, policy):
            plan.additions[review] = found[0]
        else:
            plan.refused[review] = "the platform has no such tag"
    while breach := _first_breach(plan, post, policy):
        review, plan.refused[review] = breach
        plan.removals.pop(review, None)
        plan.additions.pop(review, None)
    return plan


def _meant_by(review: Review, tags: Sequence[Tag], policy: Policy) -> list[Tag]:
    """The tag of that name or, since the platform knows nothing of aliases, those that stand for the same."""
    same = [tag for tag in tags if policy.resolved_key(tag.name) == policy.resolved_key(review.tag)]
    return [tag for tag in same if policy.key(tag.name) == policy.key(review.tag)] or same


def _first_breach(plan: Plan, post: Post, policy: Policy) -> tuple[Review, str] | None:
    """A change that breaks one of the site's rules. They are judged together, so one tag can take another's place."""
    rules, removed = policy.rules, {tag for tags in plan.removals.values() for tag in tags}
    tags = [tag.name for tag in post.tags if tag not in removed]
    for review, tag in plan.additions.items():
        if tag not in post.tags:
            if not all(rules.fitting([tag.name], tags, post.category)):
                return review, "the site's rules do not allow the tag on this post"
            tags.append(tag.name)
    broken = set(rules.violations(tags, post.category))
    for review, of_review in plan.removals.items():
        if new := broken.difference(rules.violations([*tags, *(tag.name for tag in of_review)], post.category)):
            return review, f"the site's rules need the tag: {min(new)}"
    return None
