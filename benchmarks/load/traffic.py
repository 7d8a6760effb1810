"""Endless streams of records for `posts`, made from real posts at almost no cost."""

from collections.abc import Iterator, Sequence
from itertools import count, cycle

from benchmarks.datasets import Post
from tagstream.messages_pb2 import Event, Tags

SITE = "physics"

Traffic = Iterator[tuple[bytes, bytes]]  # keys and values

_ID_DIGITS = 9
_ID_FIELD = Event(id="0" * _ID_DIGITS).SerializeToString()[:-_ID_DIGITS]  # a field can be appended to a message
_KEY_START = f"{SITE}/".encode()


def new_posts(posts: Sequence[Post], *, tagged: bool, first_id: int) -> Traffic:
    """The posts over and over, each time under ids that are new."""
    return _records(count(first_id), cycle(_bodies(posts, tagged)))


def edits(posts: Sequence[Post], ids: int) -> Traffic:
    """The ids below `ids` over and over. Each time round, an id gets the text and tags of the next post."""
    bodies = _bodies(posts[: ids + 1], tagged=True)
    return _records(cycle(range(ids)), cycle(bodies))


def _bodies(posts: Sequence[Post], tagged: bool) -> list[bytes]:
    events = (Event(site=SITE, text=post["text"], tags=Tags(names=post["tags"]) if tagged else None) for post in posts)
    return [event.SerializeToString() + _ID_FIELD for event in events]


def _records(numbers: Iterator[int], bodies: Iterator[bytes]) -> Traffic:
    for number, body in zip(numbers, bodies, strict=False):
        post_id = b"%0*d" % (_ID_DIGITS, number)
        yield _KEY_START + post_id, body + post_id
