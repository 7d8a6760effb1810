"""The public data sets, split in time."""

from pathlib import Path
from typing import Any, NamedTuple

import orjson
from xopen import xopen

Post = dict[str, Any]

LANGUAGES = {"stackoverflow": "en", "se-physics": "en", "se-cooking": "en", "tibkat-de": "de"}
MOST_TEST_POSTS = 8000


class Split(NamedTuple):
    train: list[Post]
    test: list[Post]


def read(data: Path, name: str) -> list[Post]:
    with xopen(data / f"{name}.jsonl.gz", "rb", threads=0) as lines:
        return [orjson.loads(line) for line in lines]


def split(posts: list[Post]) -> Split:
    """The oldest 90%, and the posts that follow. Split the first part again to choose a setting."""
    cut = int(len(posts) * 0.9)
    return Split(posts[:cut], posts[cut : cut + MOST_TEST_POSTS])


def accuracy(offered: list[list[str]], posts: list[Post]) -> tuple[float, float]:
    """Precision at 1 and recall at 5 over the posts that have tags. No suggestion counts as a miss."""
    truths = [{tag.casefold() for tag in post["tags"]} for post in posts]
    hits = [
        ([tag.casefold() in true for tag in tags[:5]], len(true))
        for tags, true in zip(offered, truths, strict=True)
        if true
    ]
    return sum(right[:1] == [True] for right, _ in hits) / len(hits), sum(sum(right) / n for right, n in hits) / len(
        hits
    )
