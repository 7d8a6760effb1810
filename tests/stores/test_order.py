"""Which of two events is the later, when the broker's clock and the offsets disagree."""

import pytest

from tagstream.ledger import MAX_CLOCK_SKEW_MS, resolve_entries
from tagstream.messages_pb2 import Arrival, Entry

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
