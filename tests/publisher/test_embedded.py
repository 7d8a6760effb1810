"""The embedded runtime and the commands, as an operator uses them."""

import json
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tagstream.errors import InvalidSetting
from tagstream_services.cli import tagstream
from tagstream_services.pipeline import PIPELINE, POSTS
from tagstream_services.publisher import outbox
from tagstream_services.publisher.sender import WebhookSender
from tagstream_services.runtime.embedded import EmbeddedRuntime
from tagstream_services.runtime.steps import Context
from tagstream_services.sites.results import latest_result
from tagstream_services.sites.webhooks import set_webhook, site_webhook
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
    def run(*arguments):
        arguments = ["webhook", *arguments, "--state", str(tmp_path)]
        return CliRunner().invoke(tagstream, arguments, catch_exceptions=False).stdout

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
        assert json.loads(webhook("show", "--json")) == shown
        receiver.answer = lambda call: 200
        webhook("resend")
        eventually(receiver.posts)
    assert receiver.secret not in webhook("show")
    webhook("remove")
    with pytest.raises(InvalidSetting, match="has no webhook"):
        webhook("resend")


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
