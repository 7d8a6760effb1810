"""The embedded runtime and the commands, as an operator uses them."""

import json
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from standardwebhooks import Webhook

from tagstream.errors import InvalidSetting
from tagstream.messages_pb2 import Delivery
from tagstream.suggestions import result_to_json
from tagstream.tags import tag_key
from tagstream_services.cli import tagstream
from tagstream_services.pipeline import PIPELINE, POSTS
from tagstream_services.publisher import outbox
from tagstream_services.publisher.sender import WebhookSender
from tagstream_services.publisher.webhook_client import signed_headers
from tagstream_services.runtime.embedded import EmbeddedRuntime
from tagstream_services.runtime.steps import Context
from tagstream_services.sites.policy import change_policy
from tagstream_services.sites.results import latest_result
from tagstream_services.sites.webhooks import confirm_webhook, disable_webhook, set_webhook, site_webhook
from tests.kafka.pipeline import eventually, post
from tests.publisher.receiver import SECRET

SEND_AND_DIE = """
import os, pathlib, sys
from tagstream.messages_pb2 import Event
from tagstream_services.pipeline import PIPELINE, POSTS
from tagstream_services.runtime.deployment import Deployment
runtime = Deployment(pathlib.Path(sys.argv[1])).open(PIPELINE)
runtime.send(POSTS, [Event(site="default", id="7", text="how to bake bread")])
os.kill(os.getpid(), 9)
"""


@pytest.fixture
def webhook(tmp_path):
    def run(*arguments, stream="stdout"):
        arguments = ["webhook", *arguments, "--state", str(tmp_path)]
        return getattr(CliRunner().invoke(tagstream, arguments, catch_exceptions=False), stream)

    return run


def test_an_acknowledged_event_is_delivered_after_kill_9(sqlite, tmp_path, receiver):
    set_webhook(sqlite, "default", receiver.url, SECRET)
    assert subprocess.run([sys.executable, "-c", SEND_AND_DIE, tmp_path]).returncode == -signal.SIGKILL
    with WebhookSender(sqlite):
        assert eventually(receiver.posts) == {"7"}


@pytest.mark.parametrize("replays", [False, True])
def test_history_is_pushed_only_when_asked_for(sqlite, receiver, replays):
    set_webhook(sqlite, "default", receiver.url, SECRET, replays=replays)
    runtime, history = EmbeddedRuntime(PIPELINE, Context(sqlite)), [post(n) for n in range(5)]
    list(runtime.replay("default", history))
    runtime.send(POSTS, [post("live", tags=None)])
    with WebhookSender(sqlite):
        eventually(lambda: not sqlite.count("default", outbox.OUTBOX))
    assert receiver.posts() == ({"live", *"01234"} if replays else {"live"})
    assert latest_result(sqlite, "default", "live").suggestions[0].tag == "bread"
    assert not history[0].replay


def test_the_commands_from_set_to_remove(webhook, sqlite, receiver):
    receiver.secret, receiver.answer = webhook("set", receiver.url).strip(), lambda call: 410
    assert webhook("set", receiver.url, "--replays").strip() == receiver.secret
    EmbeddedRuntime(PIPELINE, Context(sqlite)).send(POSTS, [post(1)])
    with WebhookSender(sqlite):
        line = json.loads(eventually(lambda: webhook("failed")))
        assert (line["id"], line["error"], line["body"]["data"]["id"]) == (receiver.calls[0].id, "status 410", "1")
        shown = {"url": receiver.url, "replays": True, "waiting": 0, "failed": 1, "error": None}
        assert json.loads(webhook("show", "--json")) == shown | {"disabled": True, "overlap": None}
        assert "`tagstream webhook resend --site default`" in webhook("show", stream="stderr")
        receiver.answer = lambda call: 200
        webhook("resend")
        eventually(receiver.posts)
    assert receiver.secret not in webhook("show")
    webhook("remove")
    with pytest.raises(InvalidSetting, match="has no webhook"):
        webhook("resend")


def test_another_address_gets_what_a_disabled_one_refused(webhook, sqlite, receiver, new_receiver):
    receiver.answer, moved = lambda call: 410, new_receiver().listen()
    webhook("set", receiver.url, "--secret", SECRET)
    EmbeddedRuntime(PIPELINE, Context(sqlite)).send(POSTS, [post(1)])
    with WebhookSender(sqlite):
        eventually(lambda: webhook("failed"))
        webhook("rotate")
        assert site_webhook(sqlite, "default").disabled
        webhook("set", moved.url)
        assert eventually(moved.posts) == {"1"}


def test_a_setting_that_is_disabled_at_once_does_not_count_as_lost(sqlite, receiver):
    setting = set_webhook(sqlite, "default", receiver.url)
    assert disable_webhook(sqlite, "default", setting)
    confirm_webhook(sqlite, "default", setting)


def signing(store, secrets, hours=0):
    """Those of the secrets that would sign a request, so many hours from now."""
    then = datetime.now(UTC) + timedelta(hours=hours)
    header = signed_headers(site_webhook(store, "default"), Delivery(id="1", body=b"{}"), then)["webhook-signature"]
    by_signature = {Webhook(secret).sign("1", then, "{}"): secret for secret in secrets}
    return [by_signature[signature] for signature in header.split(" ")]


def test_during_a_rotation_a_site_can_verify_with_either_secret(webhook, sqlite, receiver):
    webhook("set", receiver.url, "--secret", SECRET)
    new = webhook("rotate").strip()
    EmbeddedRuntime(PIPELINE, Context(sqlite)).send(POSTS, [post(1)])
    with WebhookSender(sqlite):
        (call,) = eventually(lambda: receiver.taken)
    assert Webhook(new).verify(call.content, call.headers)["data"] == call.data
    assert [signing(sqlite, [new, SECRET], hours) for hours in (23.9, 24.1)] == [[new, SECRET], [new]]
    assert datetime.fromisoformat(json.loads(webhook("show", "--json"))["overlap"]) > datetime.now(UTC)
    assert "whsec_" not in webhook("show", stream="output")


def test_set_overlaps_another_secret_and_keeps_an_overlap_until_told_to_end_it(webhook, sqlite, receiver):
    old = webhook("set", receiver.url).strip()
    webhook("set", receiver.url, "--secret", SECRET, "--overlap", "1.5")
    for again in [], ["--secret", SECRET]:
        webhook("set", receiver.url, *again)
        assert [signing(sqlite, [old, SECRET], hours) for hours in (1.4, 1.6)] == [[SECRET, old], [SECRET]]
    webhook("set", receiver.url, "--overlap", "0")
    webhook("set", receiver.url, "--overlap", "5")
    assert signing(sqlite, [old, SECRET]) == [SECRET]


def test_a_leaked_secret_is_forgotten_at_once_and_so_is_the_one_before_it(webhook, sqlite, receiver):
    webhook("set", receiver.url)
    webhook("rotate", "--secret", SECRET)
    assert "the last rotation replaced signs no longer" in webhook("rotate", "--overlap", "0", stream="stderr")
    setting = site_webhook(sqlite, "default")
    assert setting.secret != SECRET
    assert (setting.previous_secret, signing(sqlite, [setting.secret])) == ("", [setting.secret])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--overlap", "-1"], "0 to 720 hours"),
        (["--overlap", "nan"], "0 to 720 hours"),
        (["--overlap", "721"], "0 to 720 hours"),
        (["--secret", ""], "24 to 64 bytes"),
        (["--secret", SECRET], "already has that secret"),
        (["--site", "other"], "has no webhook"),
    ],
    ids=range(6),
)
def test_a_bad_rotation_is_refused(webhook, sqlite, receiver, arguments, cause):
    setting = set_webhook(sqlite, "default", receiver.url, SECRET)
    with pytest.raises(InvalidSetting, match=cause):
        webhook("rotate", *arguments)
    assert site_webhook(sqlite, "default") == setting


@pytest.mark.parametrize("version", [None, 1])
def test_a_posts_own_tags_are_marked_and_an_edit_of_the_tags_moves_the_marks(store, receiver, version):
    runtime, text = EmbeddedRuntime(PIPELINE, Context(store)), "how to bake bread"
    list(runtime.replay("default", [post(n, text, ["Bread", "baking", "starter"]) for n in range(5)]))
    change_policy(store, "default", lambda policy: policy.alias("starter", "Sourdough").alias("levain", "sourdough"))
    set_webhook(store, "default", receiver.url, SECRET)
    edits = [
        (None, set()),
        ([" BREAD ", "unheard of"], {"Bread"}),
        (["Levain", "ｂaking"], {"Sourdough", "baking"}),
        (["sourdough"], {"Sourdough"}),
        ([], set()),
    ]
    with WebhookSender(store):
        for count, (tags, present) in enumerate(edits, 1):
            EmbeddedRuntime(PIPELINE, Context(store)).send(POSTS, [post("live", text, tags, version=version)])
            eventually(lambda count=count: len(receiver.taken) == count)
            stored = result_to_json(latest_result(store, "default", "live"))["suggestions"]
            assert stored == receiver.taken[-1].data["suggestions"]
            marks = {tag_key(row["tag"]): row["present"] for row in stored}
            assert {key for key, marked in marks.items() if marked} == set(map(tag_key, present))
            assert marks.keys() >= {"bread", "baking", "sourdough"}


@pytest.mark.parametrize(
    ("url", "secret", "cause"),
    [
        ("example.org/hook", SECRET, "must look like"),
        ("ftp://example.org", SECRET, "must look like"),
        ("https://example.org:port/", SECRET, "must look like"),
        ("https://example..org/", SECRET, "must look like"),
        ("https://example.org/hook\n", SECRET, "must look like"),
        ("https://me:pass@example.org/", SECRET, "user name or password"),
        ("https://example.org/" + "a" * 2000, SECRET, "the limit is 2000"),
        ("https://example.org/", "whsec_c2hvcnQ=", "24 to 64 bytes"),
        ("https://example.org/", "whsec_é", "24 to 64 bytes"),
    ],
    ids=range(9),
)
def test_a_bad_setting_is_refused(sqlite, url, secret, cause):
    with pytest.raises(InvalidSetting, match=cause):
        set_webhook(sqlite, "default", url, secret)
    assert site_webhook(sqlite, "default") is None
