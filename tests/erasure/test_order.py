"""What can follow an erasure in a ledger."""

from itertools import permutations

import pytest

from tagstream.erasure import Selection
from tagstream.ledger import entry_for, resolve_entries
from tagstream.messages_pb2 import Arrival, Entry
from tests.kafka.pipeline import post

ONE, ALL = Selection("default", post="1"), Selection("default")


def at(offset, event):
    event.arrival.CopyFrom(Arrival(time_ms=1000, offset=offset, partition=0))
    return entry_for(event, "bread")


@pytest.mark.parametrize("selection", [ONE, ALL])
def test_nothing_that_was_sent_earlier_wins_in_any_order_of_delivery(selection):
    earlier = [post(1), post(1, version=9), post(1, replay="r", overwrites=True), post(1, deleted=True, version=10)]
    entries = [*(at(*pair) for pair in enumerate(earlier)), at(5, selection.event_for(Entry(id="1", version=2)))]
    for order in permutations(entries):
        assert resolve_entries({}, order * 2)["1"].erased


@pytest.mark.parametrize(
    ("fields", "after_one", "after_all"),
    [
        ({}, True, True),
        ({"version": 3}, True, True),
        ({"version": 2}, False, True),
        ({"version": 1}, False, False),
        ({"version": 3, "replay": "r"}, False, True),
        ({"version": 2, "replay": "r", "overwrites": True}, True, True),
        ({"version": 3, "from_connector": True}, False, False),
        ({"version": 3, "deleted": True}, False, False),
    ],
)
def test_a_later_event_wins_only_if_it_is_deliberate_and_a_redelivered_erasure_then_does_not(
    fields, after_one, after_all
):
    for selection, comes_back in (ONE, after_one), (ALL, after_all):
        erasure = at(5, selection.event_for(Entry(id="1", version=2)))
        assert resolve_entries({}, [erasure, at(6, post(1, **fields)), erasure])["1"].erased != comes_back
