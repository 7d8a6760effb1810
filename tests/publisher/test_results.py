"""What is kept and queued, in both stores."""

import orjson
import pytest

from tagstream.messages_pb2 import Answer, Arrival, Result, Snippet, Suggestion
from tagstream_services.publisher import outbox
from tagstream_services.sites.results import RESULTS, latest_result
from tagstream_services.sites.webhooks import set_webhook
from tests.kafka.pipeline import post
from tests.publisher.publishing import add_results, publish


def result(post_id, tag="bread", **fields):
    event = post(post_id, "private words", ["private tag"], **fields)
    return Result(event=event, suggestions=[Suggestion(tag=tag, confidence=0.5, reasons=["private"])])


def kept(store, post_id):
    found = latest_result(store, "default", post_id)
    return found and found.suggestions[0].tag


def queued(store):
    deliveries = outbox.waiting(store, "default", outbox.due(store, "default", 100))
    assert len(deliveries) == store.count("default", outbox.OUTBOX) == store.count("default", "schedule")
    return deliveries


def bodies(store):
    return [orjson.loads(delivery.body) for delivery in queued(store).values()]


@pytest.fixture
def hooked(store, new_receiver):
    set_webhook(store, "default", new_receiver().url)
    return store


def test_a_write_across_tables_is_all_or_nothing(store):
    store.write(records={("a", "t"): {"k": b""}})
    records = {("a", "t"): {"k": None}, ("b", "u"): {"x": b"\0new"}}
    assert not store.write(expected={("a", "t"): {"k": None}}, records=records)
    assert (store.scan("a", "t"), store.sites()) == ([("k", b"")], ["a"])
    assert store.write(expected={("a", "t"): {"k": b"", "other": None}}, records=records)
    assert (store.scan("b", "u"), store.sites()) == ([("x", b"\0new")], ["b"])


def test_a_transaction_starts_over_when_another_writer_comes_between(hooked):
    rivals = [result(1, "newer", version=2)]

    def change(transaction):
        add_results(transaction, [result(1, "older", version=1)])
        if rivals:
            publish(hooked, [rivals.pop()])

    hooked.transact(change)
    assert kept(hooked, "1") == "newer"
    assert [body["data"]["version"] for body in bodies(hooked)] == [2]


def test_no_words_of_the_post_are_stored(hooked):
    publish(hooked, [result(1)])
    records = [content for table in (RESULTS, outbox.OUTBOX) for _, content in hooked.scan("default", table)]
    assert [(b"bread" in record, b"private" in record) for record in records] == [(True, False)] * 2


def test_an_older_result_never_replaces_a_newer_one(hooked):
    publish(hooked, [result(1, "five", version=5), result(1, "four", version=4)])
    assert kept(hooked, "1") == "five"
    publish(hooked, [result(1, "unversioned")])
    publish(hooked, [result(1, "four", version=4)])
    assert kept(hooked, "1") == "unversioned"
    assert [body["data"]["suggestions"][0]["tag"] for body in bodies(hooked)] == ["unversioned"]


def test_on_a_topic_a_redelivery_changes_nothing(hooked):
    first, second = (result(1, f"at {n}", arrival=Arrival(time_ms=9, partition=0, offset=n)) for n in (1, 2))
    publish(hooked, [first, second])
    outbox.record_attempts(hooked, "default", [outbox.Attempt(*one) for one in queued(hooked).items()])
    publish(hooked, [second, first])
    assert (kept(hooked, "1"), queued(hooked)) == ("at 2", {})


@pytest.mark.parametrize("time_ms", [-(2**63), 2**63 - 1])
def test_no_time_on_a_record_stops_the_publisher(hooked, time_ms):
    publish(hooked, [result(1, arrival=Arrival(time_ms=time_ms, partition=0))])
    assert len(queued(hooked)) == 1


def test_embedded_edits_of_one_millisecond_both_count(store):
    publish(store, [result(1, tag, arrival=Arrival(time_ms=9)) for tag in ("first", "second")])
    assert kept(store, "1") == "second"


def test_a_deletion_removes_result_and_answer_for_good(hooked):
    answer = Answer(site="default", id="1", snippet=Snippet(text="1756"))
    publish(hooked, [result(1, version=1)], [answer])
    assert sorted(body["type"] for body in bodies(hooked)) == ["answer.ready", "suggestions.ready"]
    publish(hooked, [result(1, version=2, deleted=True), result(1, version=1)], [answer])
    assert (kept(hooked, "1"), hooked.count("default", outbox.ANSWERS)) == (None, 0)
    assert [(body["type"], body["data"]["suggestions"]) for body in bodies(hooked)] == [("suggestions.deleted", [])]


def test_history_is_not_pushed_but_outdates_what_is_kept(hooked):
    publish(hooked, [result(1, "live"), result(2, "live")])
    history = {"replay": "r", "overwrites": True}
    publish(hooked, [result(1, "replayed", **history), result(2, deleted=True, **history), result(3, **history)])
    assert [kept(hooked, post_id) for post_id in "123"] == ["replayed", None, None]
    assert [body["data"]["suggestions"][0]["tag"] for body in bodies(hooked)] == ["live"]


def test_history_that_the_ledger_passes_over_leaves_live_results_alone(store):
    publish(store, [result(1, "live"), result(2, deleted=True), result(3, "live", version=1)])
    publish(store, [result(1, deleted=True, replay="r"), result(2, replay="r"), result(3, "v2", version=2, replay="r")])
    assert [kept(store, post_id) for post_id in "123"] == ["live", None, "v2"]


def test_a_live_result_that_history_has_outdated_stays_stale_when_it_comes_again(store):
    first, second = (Arrival(time_ms=9, partition=0, offset=offset) for offset in (1, 2))
    live = result(1, "live", version=1, arrival=first)
    unversioned = result(2, "live", arrival=first)
    publish(store, [live, unversioned])
    publish(store, [result(n, "replayed", version=2, replay="r", overwrites=n == 2, arrival=second) for n in (1, 2)])
    publish(store, [live, unversioned, result(1, "unversioned", arrival=first)])
    assert [kept(store, post_id) for post_id in "12"] == ["replayed", "replayed"]


def test_all_that_is_kept_can_be_sent_to_a_later_webhook(store, new_receiver):
    publish(store, [result("a/b")], [Answer(site="default", id="2")])
    assert queued(store) == {}
    set_webhook(store, "default", new_receiver().url)
    assert outbox.resend_all(store, "default") == 2
    assert sorted(body["data"]["id"] for body in bodies(store)) == ["2", "a/b"]


def test_a_replay_replaces_a_result_of_the_first_release_but_no_later_live_one(store):
    store.write(records={("default", RESULTS): {"1": result(1).SerializeToString()}})
    publish(store, [result(2)])
    publish(store, [result(number, deleted=True, replay="file") for number in (1, 2)])
    assert (kept(store, "1"), kept(store, "2")) == (None, "bread")
