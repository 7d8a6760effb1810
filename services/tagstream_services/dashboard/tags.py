"""How tags are used, overall and of late, by the gateway's own copy of the model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tagstream_services.replica import Replica

LISTED = 8
_WINDOWS = (200, 2000, 10000)  # posts
_LEAST_POSTS = 3  # of a rising tag, in the window
_LEAST_SURPRISE = 2.0  # in standard deviations


@dataclass(frozen=True)
class Trends:
    window: int = 0  # the newest posts, which are compared with those before them
    rising: list[dict[str, Any]] = field(default_factory=list)
    new: list[dict[str, Any]] = field(default_factory=list)


def trends(replica: Replica | None) -> Trends:
    """A tag is new if all its posts are in the window. Counting posts, and not days, suits sites of any pace."""
    if replica is None:
        return Trends()
    with replica.lock:
        model = replica.model
        posts, names = len(model), model.tags.names[: len(model.tags)].copy()
        short = int(posts >= _WINDOWS[-1])
        window, longer = (min(posts, size) for size in _WINDOWS[short : short + 2])
        uses, recent, in_longer = (model.tag_counts(newest).astype(np.float32) for newest in (None, window, longer))
    before = in_longer - recent
    new = np.flatnonzero((recent > 0) & (recent == uses))[::-1]  # tags are numbered as they first appear

    usual = np.maximum(before, 1) * window / max(1, longer - window)
    surprise = (recent - usual) / np.sqrt(usual + 1) * (recent >= _LEAST_POSTS) * (recent < uses)
    rising = [tag for tag in np.argsort(-surprise)[:LISTED] if surprise[tag] >= _LEAST_SURPRISE]
    rising.sort(key=lambda tag: -recent[tag] / usual[tag])
    return Trends(
        window,
        [{"tag": names[tag], "posts": int(recent[tag]), "times": float(recent[tag] / usual[tag])} for tag in rising],
        [{"tag": names[tag], "posts": int(recent[tag])} for tag in new[:LISTED]],
    )


def use_of(replica: Replica | None, name: str) -> dict[str, Any]:
    """The tag as most posts spell it, and how many have it."""
    posts = 0
    if replica:
        with replica.lock:
            name, posts = replica.model.tag_use(name)
    return {"tag": name, "posts": posts}
