"""The public data sets, split in time."""

from collections import Counter
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import orjson
from xopen import xopen

from tagstream.text.markup import parse_body

Post = dict[str, Any]

LANGUAGES = {"stackoverflow": "en", "se-physics": "en", "se-cooking": "en", "tibkat-de": "de"}
# Sets of whole posts, or of languages that the title sets lack, with their languages.
POST_SETS = {
    "se-cooking-bodies": "en",
    "se-robotics-bodies": "en",
    "titanium-jira": "en",
    "nlbse-react": "en",
    "nlbse-tensorflow": "en",
    "nlbse-vscode": "en",
    "annif-fi": "fi",
    "jser-ja": "ja",
}
NLBSE = [name for name in POST_SETS if name.startswith("nlbse-")]  # one tag a post; the second half is the test
MOST_TEST_POSTS = 8000


class Split(NamedTuple):
    train: list[Post]
    test: list[Post]


def read(data: Path, name: str) -> list[Post]:
    with xopen(data / f"{name}.jsonl.gz", "rb", threads=0) as lines:
        return [orjson.loads(line) for line in lines]


def split(posts: list[Post], share: float = 0.9) -> Split:
    """The oldest share, and the posts that follow. Split the first part again to choose a setting."""
    cut = int(len(posts) * share)
    return Split(posts[:cut], posts[cut : cut + MOST_TEST_POSTS])


def read_split(data: Path, name: str) -> Split:
    return split(read(data, name), 0.5 if name in NLBSE else 0.9)


def plain_text(post: Post | str, title_copies: int = 1) -> str:
    """The title, and the words of any category and body, without markup. A string is a title."""
    if isinstance(post, str):
        return post
    parts = [*[post["text"]] * title_copies, post.get("category")]
    if post.get("body"):
        body = parse_body(post["body"])
        parts += [*(heading for heading, _ in body.fields), body.prose, body.code, *body.hosts]
    return "\n".join(filter(None, parts))


def first_choice_macro_f1(offered: list[list[str]], posts: list[Post]) -> float:
    """The mean F1 of the posts' tags, if each post is given its first suggestion alone."""
    chosen = [{tag.casefold() for tag in tags[:1]} for tags in offered]
    truths = [{tag.casefold() for tag in post["tags"]} for post in posts]
    right = Counter(tag for given, true in zip(chosen, truths, strict=True) for tag in given & true)
    given, true = Counter(chain(*chosen)), Counter(chain(*truths))
    return fmean(2 * right[tag] / (given[tag] + true[tag]) for tag in true)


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
