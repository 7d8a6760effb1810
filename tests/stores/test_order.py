"""Which of two events wins, when the broker's clock and the offsets disagree, and when history meets live."""

from itertools import permutations

import pytest

from tagstream.ledger import MAX_CLOCK_SKEW_MS, resolve_entries
from tagstream.messages_pb2 import Arrival, Entry
from tests.stores.oracle import Post

FIRST = Arrival(time_ms=10**6, offset=50, partition=0)
LATER = {
    "the clock stepped back": Arrival(time_ms=10**6 - MAX_CLOCK_SKEW_MS, offset=51, partition=0),
    "partitions were added": Arrival(time_ms=10**6 + 1, offset=0, partition=1),
    "the topic was made anew": Arrival(time_ms=10**6 + MAX_CLOCK_SKEW_MS + 1, offset=0, partition=0),
    "it is not from the topic": Arrival(time_ms=10**6 + 1),
}


@pytest.mark.parametrize("later", LATER.values(), ids=LATER)
def test_an_edit_stands_even_if_the_post_comes_again(later):
    post, edit = Entry(id="1", terms="post", arrival=FIRST), Entry(id="1", terms="edit", arrival=later)
    assert resolve_entries({"1": post}, [edit, post]) == {"1": edit}


def winner(*changes):
    """Each change is how it came, its version and its offset. Returns the winner's offset."""
    entries = [Post("1", came=came, version=version, offset=offset).entry() for came, version, offset in changes]
    return resolve_entries({}, entries)["1"].arrival.offset


@pytest.mark.parametrize(
    ("changes", "offset"),
    [
        ([("live", None, 1), ("replay", None, 2)], 1),
        ([("live", 5, 1), ("replay", 5, 2)], 1),
        ([("live", 5, 1), ("replay", None, 2)], 1),
        ([("live", None, 1), ("replay", 5, 2)], 1),
        ([("live", 5, 1), ("replay", 6, 2)], 2),
        ([("live", None, 1), ("overwrite", None, 2)], 2),
        ([("live", 5, 1), ("overwrite", 4, 2)], 1),
        ([("overwrite", None, 1), ("live", None, 2)], 2),
        ([("replay", None, 1), ("replay", None, 2)], 2),
        ([(None, None, 1), ("replay", None, 2)], 2),
    ],
)
def test_live_and_replayed_changes_end_alike_in_either_order(changes, offset):
    assert {winner(*order) for order in permutations(changes)} == {offset}


@pytest.mark.parametrize(
    "changes",
    [
        [("live", None, 1), ("overwrite", None, 2), ("replay", None, 3)],
        [("replay", 1, 0), ("live", None, 1), ("replay", 2, 2), ("replay", 2, 3)],
    ],
)
def test_a_live_change_that_was_rightly_replaced_does_not_win_when_it_is_delivered_again(changes):
    assert {winner(*changes, again) for again in changes} == {3}
