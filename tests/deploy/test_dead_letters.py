"""`tagstream dead-letters`, on letters as the services write them."""

import json

import pytest

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import DeadLetter
from tagstream_services.runtime.batches import MAX_MESSAGE_BYTES
from tagstream_services.runtime.kafka.clients import OutgoingRecord
from tagstream_services.runtime.kafka.producer import Producer
from tests.kafka.pipeline import fresh_cluster, records
from tests.replay.commands import run

DAY_MS = 24 * 3600 * 1000


class Letters:
    def __init__(self, cluster, redis_url):
        self.cluster, self.settings = cluster, cluster.settings
        settings = self.settings
        self._options = ["--kafka", settings.servers, "--topic-prefix", settings.topic_prefix, "--redis", redis_url]

    def __call__(self, *arguments):
        return run("dead-letters", *arguments, *self._options)

    def add(self, service, topic, offset, **fields):
        source = {"topic": self.settings.topic(topic), "partition": 1, "offset": offset, "time_ms": offset * DAY_MS}
        letter = DeadLetter(service=service, reason="a reason", **source, **fields)
        with Producer(self.cluster, timeout=30) as producer:
            producer.send_records(
                [OutgoingRecord(self.settings.topic("dead-letters"), 1, None, letter.SerializeToString())]
            )

    def on(self, topic):
        return [(record.partition, record.key, record.value) for record in records(self.cluster, topic)]


@pytest.fixture(scope="module")
def letters(kafka, redis_server):
    letters = Letters(fresh_cluster(kafka), redis_server.url)
    assert letters("list").stderr == "There are no dead letters.\n"
    letters.add("tokenizer", "posts", 0, key=b"site/\x1b[31m\n\xff", value=b"private words")
    letters.add("decider", "candidates", 1, key=b"site/1", value=b"twice refused")
    letters.add("learner", "candidates", 1, key=b"site/1", value=b"twice refused")
    letters.add("scorer", "tokens", 2, value=bytes(MAX_MESSAGE_BYTES + 1))
    return letters


def test_the_list_has_a_harmless_line_for_each_and_no_text(letters):
    lines = letters("list").stdout.splitlines()
    assert len(lines) == 4
    assert lines[0] == r"posts:1:0  1970-01-01T00:00:00+00:00  tokenizer  site/\x1b[31m\n\xff  a reason"


@pytest.mark.parametrize(
    ("options", "ids"), [(["--service", "learner"], ["candidates:1:1"]), (["--since", "1970-01-03"], ["tokens:1:2"])]
)
def test_the_list_can_be_narrowed(letters, options, ids):
    assert [json.loads(line)["id"] for line in letters("list", "--json", *options).stdout.splitlines()] == ids


def test_only_the_chosen_records_go_back_and_each_once(letters):
    with pytest.raises(InvalidInput, match="no dead letter 'posts:1:9'"):
        letters("resend", "posts:1:0", "posts:1:9")
    with pytest.raises(InvalidInput, match="left out: 1"):
        letters("resend", "--all", "--since", "1970-01-02")
    assert letters.on("candidates") == [(1, b"site/1", b"twice refused")]
    assert letters.on("posts") == letters.on("tokens") == []

    assert letters("resend", "posts:1:0").stderr == "Sent again: 1.\n"
    assert letters.on("posts") == [(1, b"site/\x1b[31m\n\xff", b"private words")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["resend"], "either ids"),
        (["resend", "posts:1:0", "--all"], "either ids"),
        (["list", "--service", "scorers"], "must be one of tokenizer"),
        (["list", "--since", "lately"], "--since"),
    ],
)
def test_a_mistake_is_named(letters, arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        letters(*arguments)


def test_the_embedded_runtime_has_none(tmp_path):
    with pytest.raises(InvalidInput, match="need --kafka"):
        run("dead-letters", "list", "--state", tmp_path)
