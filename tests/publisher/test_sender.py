"""Deliveries to real HTTP servers that misbehave."""

import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from functools import partial

import pytest

from tagstream.errors import Unavailable
from tagstream.events import now_ms
from tagstream.messages_pb2 import Result
from tagstream_services.monitoring import metrics
from tagstream_services.publisher import outbox, webhook_client
from tagstream_services.publisher.sender import TIMEOUT, Lease, WebhookSender
from tagstream_services.publisher.webhook_client import CONNECTIONS, retry_after_seconds
from tagstream_services.sites.webhooks import WEBHOOK, enable_webhook, set_webhook, site_webhook
from tests.kafka import pipeline
from tests.publisher.publishing import publish
from tests.publisher.receiver import SECRET

eventually = partial(pipeline.eventually, seconds=30)


def queue(store, receiver, *posts, site="default", **fields):
    set_webhook(store, site, receiver.url, SECRET)
    publish(store, [Result(event=pipeline.post(post, site=site, **fields)) for post in posts])


def emptied(store):
    return eventually(lambda: not store.count("default", outbox.OUTBOX))


def failures(store):
    return [(delivery.attempts, delivery.error) for delivery in outbox.failed(store, "default")]


def test_two_senders_deliver_each_result_once_over_few_connections(store, receiver):
    delivered = metrics.DELIVERIES.labels("delivered")._value.get
    before = delivered()
    queue(store, receiver, *range(600))
    with WebhookSender(store), WebhookSender(store):
        emptied(store)
    assert len(receiver.calls) == len(receiver.posts()) == delivered() - before == 600
    assert 1 < receiver.connections <= 2 * CONNECTIONS


def test_what_finally_fails_is_kept_and_sent_again_under_its_id(store, receiver):
    receiver.answer = lambda call: 500
    queue(store, receiver, 1)
    with WebhookSender(store, pauses=[0.01, 0.01]):
        assert eventually(lambda: failures(store)) == [(3, "status 500")]
        receiver.answer = lambda call: 204
        assert outbox.resend_failed(store, "default") == 1
        emptied(store)
    assert [call.id for call in receiver.calls] == [receiver.taken[0].id] * 4
    assert failures(store) == []


def test_a_newer_result_takes_the_place_of_a_failed_one(sqlite, receiver):
    receiver.answer = lambda call: 404 if call.data["version"] == 1 else 200
    queue(sqlite, receiver, 1, version=1)
    with WebhookSender(sqlite, pauses=[]):
        assert eventually(lambda: failures(sqlite)) == [(1, "status 404")]
        queue(sqlite, receiver, 1, version=2)
        assert outbox.resend_failed(sqlite, "default") == 0
        emptied(sqlite)
    assert receiver.versions("1") == [2]


@pytest.mark.parametrize("status", [200, 500])
def test_a_newer_result_waits_for_the_request_under_way(sqlite, receiver, status):
    let_go = threading.Event()
    receiver.answer = lambda call: let_go.wait() and status if call.data["version"] == 1 else 200
    queue(sqlite, receiver, 1, version=1)
    with WebhookSender(sqlite, pauses=[0.01]), WebhookSender(sqlite, pauses=[0.01]):
        eventually(lambda: receiver.calls)
        queue(sqlite, receiver, 1, 2, version=2)
        eventually(lambda: receiver.versions("2"))
        assert receiver.versions("1") == []
        let_go.set()
        emptied(sqlite)
    assert receiver.versions("1") == ([1, 2] if status == 200 else [2])


def test_410_disables_the_webhook_and_loses_nothing(store, receiver, caplog):
    receiver.answer = lambda call: 410
    queue(store, receiver, *range(100))
    with WebhookSender(store), WebhookSender(store):
        eventually(lambda: site_webhook(store, "default").disabled and metrics.DISABLED_WEBHOOKS._value.get() == 1)
        publish(store, [Result(event=pipeline.post("later"))])
        eventually(lambda: metrics.OUTBOX._value.get() == 101 - len(receiver.calls))
        assert len(failures(store)) == len(receiver.calls) <= CONNECTIONS
        receiver.answer = lambda call: 200
        enable_webhook(store, "default")
        outbox.resend_failed(store, "default")
        emptied(store)
    assert len(receiver.posts()) == 101
    assert caplog.text.count("enable it with `tagstream webhook resend --site default`") == 1


def test_410_from_an_address_that_was_replaced_disables_nothing(sqlite, receiver, new_receiver):
    moved = new_receiver().listen()
    receiver.answer = lambda call: set_webhook(sqlite, "default", moved.url) and 410
    queue(sqlite, receiver, 1)
    with WebhookSender(sqlite):
        emptied(sqlite)
    assert (moved.posts(), failures(sqlite), site_webhook(sqlite, "default").disabled) == ({"1"}, [], False)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("Sun, 17 May 2026 09:32:00 GMT", 120),
        ("Sunday, 17-May-26 09:32:00 GMT", 120),
        ("Sun May 17 09:32:00 2026", 120),
        ("Sun, 17 May 2026 09:00:00 GMT", 0),
        ("Fri, 31 Dec 9999 23:59:59 -2300", 3600),
        pytest.param("9" * 5000, 3600, id="endless"),
        (f"Sun, 17 May {'9' * 30} 09:32:00 GMT", 0),
        ("Sun, 32 May 2026 09:32:00 GMT", 0),
        ("-5", 0),
        ("soon", 0),
        ("", 0),
    ],
)
def test_retry_after_is_seconds_or_any_form_of_http_date(header, seconds):
    assert retry_after_seconds(header, datetime(2026, 5, 17, 9, 30, tzinfo=UTC)) == seconds


def test_the_lease_covers_the_timeout_that_standard_webhooks_recommends(sqlite):
    lease = Lease(sqlite, "default", TIMEOUT)
    assert 15 <= TIMEOUT <= 30
    assert lease.hold()
    assert lease.covers_a_request()


@pytest.mark.parametrize(("pauses", "asked"), [([600], None), ([0.01], "seconds"), ([0.01], "date")])
def test_a_pause_survives_a_restart(sqlite, receiver, pauses, asked, monkeypatch):
    forms = {"seconds": "600", "date": format_datetime(datetime.now(UTC) + timedelta(seconds=600), usegmt=True)}
    headers = {"Retry-After": forms[asked]} if asked else {}
    receiver.answer, receiver.headers = lambda call: 503 if call.data["id"] == "1" else 200, headers
    queue(sqlite, receiver, 1)
    with WebhookSender(sqlite, pauses=pauses):
        eventually(lambda: receiver.calls)
    queue(sqlite, receiver, 2)
    with WebhookSender(sqlite, pauses=[0.01]):
        eventually(lambda: receiver.taken)
    assert [call.data["id"] for call in receiver.calls] == ["1", "2"]
    for later_ms, due in (400_000, []), (800_000, ["result/1"]):
        monkeypatch.setattr(outbox, "now_ms", lambda later_ms=later_ms: now_ms() + later_ms)
        assert outbox.due(sqlite, "default", 5) == due


def test_dead_and_hanging_sites_hold_up_no_other(sqlite, new_receiver, receiver):
    dead, hanging, let_go = new_receiver(), new_receiver().listen(), threading.Event()
    hanging.answer = lambda call: let_go.wait() and 200
    queue(sqlite, dead, *range(300), site="dead")
    queue(sqlite, hanging, *range(300), site="hanging")
    with WebhookSender(sqlite, pauses=[0.2] * 50, timeout=60):
        eventually(lambda: len(hanging.calls) == CONNECTIONS and metrics.OUTBOX._value.get() == 600)
        queue(sqlite, receiver, *range(100))
        emptied(sqlite)
        assert outbox.recent_error(sqlite, "dead") == "connection refused"
        let_go.set()
        dead.listen()
        eventually(lambda: len(dead.posts()) == len(hanging.posts()) == 300)


def test_a_failing_site_is_not_sent_its_whole_outbox(sqlite, receiver, monkeypatch):
    monkeypatch.setattr(webhook_client, "_LONGEST_BACKOFF", 600)
    receiver.answer = lambda call: 500
    queue(sqlite, receiver, *range(300))
    with WebhookSender(sqlite, pauses=[600]):
        eventually(lambda: len(receiver.calls) >= CONNECTIONS)
        eventually(lambda: sqlite.get("default", WEBHOOK, ["lease"]) == [None])  # the sender has nothing more to send
    assert len(receiver.calls) < 2 * CONNECTIONS


def test_neither_a_redirect_nor_a_proxy_variable_is_followed(sqlite, receiver, new_receiver, monkeypatch):
    other = new_receiver().listen()
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, other.url.removesuffix("/hook"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    receiver.answer, receiver.headers = lambda call: 307, {"Location": other.url}
    queue(sqlite, receiver, 1)
    with WebhookSender(sqlite, pauses=[]):
        assert eventually(lambda: failures(sqlite)) == [(1, "status 307")]
    assert other.connections == 0


def test_a_reply_is_bounded_in_time(sqlite, receiver):
    let_go = threading.Event()
    receiver.answer = lambda call: let_go.wait() and 200
    queue(sqlite, receiver, 1)
    with WebhookSender(sqlite, pauses=[], timeout=1):
        emptied(sqlite)
    let_go.set()
    assert failures(sqlite) == [(1, "no answer within 1 s")]


def test_an_endless_reply_is_not_read_to_its_end(sqlite, receiver):
    receiver.endless = True
    queue(sqlite, receiver, 1)
    with WebhookSender(sqlite, pauses=[]):
        emptied(sqlite)
    assert (receiver.posts(), failures(sqlite)) == ({"1"}, [])


def test_a_dead_senders_site_is_taken_over_once_its_requests_are_over(store, receiver):
    queue(store, receiver, 1)
    dead = Lease(store, "default", timeout=0.4)
    assert dead.hold()
    receiver.answer = lambda call: 500 if dead.covers_a_request() else 200
    with WebhookSender(store):
        emptied(store)
    assert len(receiver.calls) == len(receiver.taken) == 1


def test_a_store_that_is_away_is_waited_for(sqlite, receiver, monkeypatch):
    queue(sqlite, receiver, 1)

    def refuse_once(**_):
        monkeypatch.undo()
        raise Unavailable("the disk is full")

    monkeypatch.setattr(sqlite, "write", refuse_once)
    with WebhookSender(sqlite):
        emptied(sqlite)
    assert len(receiver.calls) == 1
