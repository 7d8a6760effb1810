"""Ranking candidates by confidence and selecting among them, with the site's policy applied."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagstream.decision.policy import Policy
from tagstream.model.tables.arrays import Floats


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
    order = np.argsort(-confidences, axis=1, kind="stable")[:, : limit if is_plain else None]
    posts = np.arange(len(order))[:, None]
    best = confidences[posts, order]
    ranked = Ranked(names[tags[posts, order]].tolist(), best.tolist(), (best >= np.float64(threshold)).tolist())
    for post in np.flatnonzero(best[:, -1] == 0).tolist():
        size = np.count_nonzero(best[post])
        del ranked.tags[post][size:], ranked.confidences[post][size:], ranked.selected[post][size:]
    if not is_plain:
        for post in range(len(order)):
            context = contexts[post] if contexts else PostContext()
            offered = _allowed(zip(ranked.tags[post], ranked.confidences[post], strict=True), policy, context)
            ranked.tags[post], ranked.confidences[post], ranked.selected[post] = _selected(
                offered, limit, policy, threshold, context
            )
    return ranked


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
