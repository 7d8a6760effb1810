"""Deliveries to real HTTP servers that misbehave."""

import threading
import time
from functools import partial

import pytest

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import Result
from tagstream_services import metrics
from tagstream_services.publisher import Courier, outbox
from tagstream_services.publisher.endpoint import CONNECTIONS
from tagstream_services.publisher.lease import Lease
from tagstream_services.publisher.payloads import now_ms
from tagstream_services.publisher.results import publish
from tagstream_services.publisher.webhooks import set_webhook
from tests.kafka import pipeline
from tests.publisher.receiver import SECRET

eventually = partial(pipeline.eventually, seconds=20)


def queue(store, receiver, *posts, site="default", **fields):
    set_webhook(store, site, receiver.url, SECRET)
    publish(store, [Result(event=pipeline.post(post, site=site, **fields)) for post in posts])


def emptied(store):
    return eventually(lambda: not store.count("default", outbox.OUTBOX))


def failures(store):
    return [(delivery.attempts, delivery.error) for delivery in outbox.failed(store, "default")]


def test_two_couriers_deliver_each_result_once_over_few_connections(store, receiver):
    delivered = metrics.DELIVERIES.labels("delivered")._value.get
    before = delivered()
    queue(store, receiver, *range(600))
    with Courier(store), Courier(store):
        emptied(store)
    assert len(receiver.calls) == len(receiver.posts()) == delivered() - before == 600
    assert 1 < receiver.connections <= 2 * CONNECTIONS


def test_what_finally_fails_is_kept_and_sent_again_under_its_id(store, receiver):
    receiver.answer = lambda call: 500
    queue(store, receiver, 1)
    with Courier(store, pauses=[0.01, 0.01]):
        assert eventually(lambda: failures(store)) == [(3, "status 500")]
        receiver.answer = lambda call: 204
        assert outbox.resend_failed(store, "default", now_ms()) == 1
        emptied(store)
    assert [call.id for call in receiver.calls] == [receiver.taken[0].id] * 4
    assert failures(store) == []


def test_a_newer_result_takes_the_place_of_a_failed_one(sqlite, receiver):
    receiver.answer = lambda call: 410 if call.data["version"] == 1 else 200
    queue(sqlite, receiver, 1, version=1)
    with Courier(sqlite):
        assert eventually(lambda: failures(sqlite)) == [(1, "status 410")]
        queue(sqlite, receiver, 1, version=2)
        assert outbox.resend_failed(sqlite, "default", now_ms()) == 0
        emptied(sqlite)
    assert receiver.versions("1") == [2]


@pytest.mark.parametrize("status", [200, 500])
def test_a_newer_result_waits_for_the_request_under_way(sqlite, receiver, status):
    let_go = threading.Event()
    receiver.answer = lambda call: let_go.wait() and status if call.data["version"] == 1 else 200
    queue(sqlite, receiver, 1, version=1)
    with Courier(sqlite, pauses=[0.01]), Courier(sqlite, pauses=[0.01]):
        eventually(lambda: receiver.calls)
        queue(sqlite, receiver, 1, 2, version=2)
        eventually(lambda: receiver.versions("2"))
        assert receiver.versions("1") == []
        let_go.set()
        emptied(sqlite)
    assert receiver.versions("1") == ([1, 2] if status == 200 else [2])


@pytest.mark.parametrize(("pauses", "headers"), [([600], {}), ([0.01], {"Retry-After": "600"})])
def test_a_pause_survives_a_restart(sqlite, receiver, pauses, headers):
    receiver.answer, receiver.headers = lambda call: 503 if call.data["id"] == "1" else 200, headers
    queue(sqlite, receiver, 1)
    with Courier(sqlite, pauses=pauses):
        eventually(lambda: receiver.calls)
    queue(sqlite, receiver, 2)
    with Courier(sqlite, pauses=[0.01]):
        eventually(lambda: receiver.taken)
    assert [call.data["id"] for call in receiver.calls] == ["1", "2"]
    assert outbox.due(sqlite, "default", now_ms() + 400_000, 5) == []
    assert outbox.due(sqlite, "default", now_ms() + 800_000, 5) == ["result/1"]


def test_dead_and_hanging_sites_hold_up_no_other(sqlite, new_receiver, receiver):
    dead, hanging, let_go = new_receiver(), new_receiver().listen(), threading.Event()
    hanging.answer = lambda call: let_go.wait() and 200
    queue(sqlite, dead, *range(300), site="dead")
    queue(sqlite, hanging, *range(300), site="hanging")
    with Courier(sqlite, pauses=[0.2] * 50, timeout=60):
        eventually(lambda: len(hanging.calls) == CONNECTIONS and metrics.OUTBOX._value.get() == 600)
        queue(sqlite, receiver, *range(100))
        emptied(sqlite)
        assert outbox.recent_error(sqlite, "dead") == "connection refused"
        let_go.set()
        dead.listen()
        eventually(lambda: len(dead.posts()) == len(hanging.posts()) == 300)


def test_a_failing_site_is_not_sent_its_whole_outbox(sqlite, receiver):
    receiver.answer = lambda call: 500
    queue(sqlite, receiver, *range(300))
    with Courier(sqlite, pauses=[600]):
        eventually(lambda: len(receiver.calls) >= CONNECTIONS)
        time.sleep(0.3)
    assert len(receiver.calls) < 2 * CONNECTIONS


def test_neither_a_redirect_nor_a_proxy_variable_is_followed(sqlite, receiver, new_receiver, monkeypatch):
    other = new_receiver().listen()
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, other.url.removesuffix("/hook"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    receiver.answer, receiver.headers = lambda call: 307, {"Location": other.url}
    queue(sqlite, receiver, 1)
    with Courier(sqlite, pauses=[]):
        assert eventually(lambda: failures(sqlite)) == [(1, "status 307")]
    assert other.connections == 0


def test_a_reply_is_bounded_in_time_and_size(sqlite, receiver):
    receiver.answer, receiver.endless = lambda call: time.sleep(2 * (call.data["id"] == "slow")) or 200, True
    queue(sqlite, receiver, "slow", "endless")
    with Courier(sqlite, pauses=[], timeout=1):
        emptied(sqlite)
    assert failures(sqlite) == [(1, "no answer within 1 s")]


def test_a_dead_couriers_site_is_taken_over_once_its_requests_are_over(store, receiver):
    queue(store, receiver, 1)
    dead = Lease(store, "default", timeout=0.4)
    assert dead.hold()
    receiver.answer = lambda call: 500 if dead.covers_a_request() else 200
    with Courier(store):
        emptied(store)
    assert len(receiver.calls) == len(receiver.taken) == 1


def test_a_store_that_is_away_is_waited_for(sqlite, receiver, monkeypatch):
    queue(sqlite, receiver, 1)

    def refuse_once(*_):
        monkeypatch.undo()
        raise Unavailable("the disk is full")

    monkeypatch.setattr(sqlite, "put_if", refuse_once)
    with Courier(sqlite):
        emptied(sqlite)
    assert len(receiver.calls) == 1
