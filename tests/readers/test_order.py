from random import Random

import pytest

from tagstream.messages_pb2 import Event, Tags
from tagstream.readers.order import is_sorted_by_tag, shuffled


def events(tag_lists, dates=None):
    return [
        Event(id=str(n), tags=Tags(names=tags), created_at_ms=dates[n] if dates else 0)
        for n, tags in enumerate(tag_lists)
    ]


def stream(posts, tags, each=1):
    """A few tags are common and most are rare."""
    random, names, weights = Random(0), [f"t{n}" for n in range(tags)], [1 / (n + 1) for n in range(tags)]
    return [random.choices(names, weights, k=each) for _ in range(posts)]


SHAPES = pytest.mark.parametrize("shape", [(90, 3), (300, 2), (6000, 700), (6000, 700, 3), (9000, 3000, 2)], ids=str)


@SHAPES
@pytest.mark.parametrize("key", [list, min, lambda tags: tags[-1]])
def test_posts_that_are_sorted_by_any_one_of_their_tags(shape, key):
    assert is_sorted_by_tag(events(sorted(stream(*shape), key=key)))


@SHAPES
def test_a_stream_is_not_sorted(shape):
    assert not is_sorted_by_tag(events(stream(*shape)))


def test_two_sorted_parts():
    assert is_sorted_by_tag(events(sorted(stream(300, 3)) * 2))


@pytest.mark.parametrize(
    "tag_lists",
    [
        [],
        [["a"]] * 500,
        [["a"]] * 5 + [["b"]] * 5,
        [[f"t{n}"] for n in range(500)],
        [tags for tags in stream(100, 4) for _ in range(15)],
        [[f"{tags[0]}-{n // 300}"] for n, tags in enumerate(stream(1500, 5))],
        [["rare" if n % 200 == 0 else "usual"] for n in range(3000)],
    ],
    ids=["empty", "one tag", "short", "no tag twice", "bursts", "drift", "nearly one tag"],
)
def test_what_only_resembles_a_sorted_file(tag_lists):
    assert not is_sorted_by_tag(events(tag_lists))


def test_the_edits_of_a_post_are_no_run():
    assert not is_sorted_by_tag(event for event in events([f"t{n}"] for n in range(100)) for _ in range(10))


def test_rising_dates_show_a_history_and_other_dates_do_not():
    grouped, rising = sorted(stream(300, 3)), list(range(1, 301))
    assert not is_sorted_by_tag(events(grouped, rising))
    assert is_sorted_by_tag(events(grouped, rising[:100] * 3))
    assert is_sorted_by_tag(events(grouped, [1] * 300))


def test_only_the_start_of_a_stream_is_read():
    assert not is_sorted_by_tag(remaining := iter(events(stream(10_000, 50))))
    assert len(list(remaining)) == 8000


def test_a_shuffle_depends_only_on_the_ids_and_keeps_the_order_of_each_posts_events():
    posts = events(stream(200, 3))
    assert list(shuffled(posts)) == list(shuffled(reversed(posts))) != posts
    changes = [Event(id="7", text="edited"), Event(id="7", deleted=True)]
    assert [event for event in shuffled(posts + changes) if event.id == "7"] == [posts[7], *changes]
