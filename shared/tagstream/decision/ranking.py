"""Ranking candidates by confidence and selecting among them, with the site's policy applied."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagstream.decision.policy import Policy
from tagstream.model.tables.arrays import Flags, Floats, Ints, Longs, kernel


class Ranked(NamedTuple):
    """For each post, its best tags, their confidences, and which are selected."""

    tags: list[list[str]]
    confidences: list[list[float]]
    selected: list[list[bool]]


class PostContext(NamedTuple):
    """What bears on a post's suggestions beside its text. Chosen and rejected tags are not suggested."""

    chosen: Sequence[str] = ()
    rejected: Sequence[str] = ()
    category: str = ""


def rank(
    names: NDArray[Any], tags: NDArray[Any], confidences: Floats, limit: int, policy: Policy, threshold: float,
    contexts: Sequence[PostContext] = (),
) -> Ranked:  # fmt: skip
    """`tags[post, candidate]` is an index into `names`. Padding has a confidence of zero.

    `contexts` has one for each post, or none at all.
    """
    is_plain = not (policy.blocked or policy.aliases or policy.rules or contexts)
    kept = int(limit) if is_plain else tags.shape[1]
    best, chances, are_selected = _most_confident(np.ascontiguousarray(tags, np.int32), confidences, kept, threshold)
    ranked = Ranked(names[best].tolist(), chances.tolist(), are_selected.tolist())
    for post, of_post in enumerate(ranked.confidences):
        if not of_post[-1]:
            size = of_post.index(0)
            del ranked.tags[post][size:], of_post[size:], ranked.selected[post][size:]
    if not is_plain:
        for post in range(len(best)):
            context = contexts[post] if contexts else PostContext()
            offered = _allowed(zip(ranked.tags[post], ranked.confidences[post], strict=True), policy, context)
            ranked.tags[post], ranked.confidences[post], ranked.selected[post] = _selected(
                offered, limit, policy, threshold, context
            )
    return ranked


@kernel
def _most_confident(tags: Ints, confidences: Floats, limit: int, threshold: float) -> tuple[Longs, Floats, Flags]:
    """Each post's first `limit` tags, their confidences, and which reach the threshold. Ties keep their order."""
    shape = len(tags), min(limit, tags.shape[1])
    best, chances, are_selected = np.zeros(shape, np.int64), np.zeros(shape, np.float32), np.zeros(shape, np.bool_)
    for post in range(len(tags)):
        for i in range(tags.shape[1]):
            chance, place = confidences[post, i], 0
            for j in range(tags.shape[1]):
                place += (confidences[post, j] > chance) | ((confidences[post, j] == chance) & (j < i))
            if place < shape[1]:
                best[post, place], chances[post, place] = tags[post, i], chance
                are_selected[post, place] = chance >= threshold
    return best, chances, are_selected


def _allowed(offered: Iterable[tuple[str, float]], policy: Policy, context: PostContext) -> list[tuple[str, float]]:
    """The model has joined aliases to their targets, unless it scored the post before an alias was made."""
    taken = set(map(policy.resolved_key, [*context.chosen, *context.rejected]))
    merged: dict[str, tuple[str, float]] = {}
    for tag, confidence in offered:
        shown = policy.shown(tag)
        if shown is not None and (key := policy.key(shown)) not in taken and policy.rules.allows(tag, context.category):
            spelling, other = merged.get(key, (shown, 0.0))
            merged[key] = spelling, other + confidence - other * confidence  # the chance that either is right
    return sorted(merged.values(), key=lambda suggestion: -suggestion[1])


def _selected(
    offered: list[tuple[str, float]], limit: int, policy: Policy, threshold: float, context: PostContext
) -> tuple[list[str], list[float], list[bool]]:
    """A selected tag from beyond the limit takes the place of one that is not selected."""
    selected = [confidence >= threshold for _, confidence in offered]
    if policy.rules:
        selected = policy.rules.select([tag for tag, _ in offered], selected, context.chosen)
    kept = sorted(sorted(range(len(offered)), key=lambda place: not selected[place])[:limit])
    return [offered[i][0] for i in kept], [offered[i][1] for i in kept], [selected[i] for i in kept]
