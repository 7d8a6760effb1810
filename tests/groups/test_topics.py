"""What services and replays decide about topics and records, without a broker."""

from contextlib import closing, nullcontext
from itertools import count
from types import SimpleNamespace
from unittest import mock

import pytest
from click.testing import CliRunner
from kafka import errors

from tagstream.errors import InvalidInput
from tagstream.events import now_ms
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.cli import tagstream
from tagstream_services.pipeline import PIPELINE, TOKENIZER, TOKENS
from tagstream_services.runtime.background_refresh import SiteLoading
from tagstream_services.runtime.kafka import clients, replay
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.handlers import Outcome, TooManyHolds, TransformHandler
from tagstream_services.runtime.kafka.inner_format import other_readers
from tagstream_services.runtime.kafka.other_groups import UNLISTED_WAIT_MS
from tagstream_services.runtime.kafka.positions import Position
from tagstream_services.runtime.kafka.record_groups import PostRecord
from tagstream_services.runtime.kafka.settings import KafkaSettings
from tagstream_services.runtime.kafka.site_groups import GroupsFile, Membership
from tagstream_services.runtime.steps import Context
from tests.groups.layout import Layout
from tests.kafka.pipeline import post

SETTINGS = KafkaSettings("127.0.0.1:1", inner_format="blocks")


@pytest.fixture
def layout(tmp_path):
    return Layout(tmp_path, SETTINGS.servers, {"a": {"topic_prefix": "a", "redis": "unused", "sites": ["cooking"]}})


def record(offset, age_ms=0, partition=0):
    return PostRecord("posts", partition, offset, now_ms() - age_ms, None, post(offset, site="new").SerializeToString())


def test_each_record_of_an_unlisted_site_gets_its_wait(layout, tmp_path):
    cluster = Cluster(SETTINGS, PIPELINE, Membership(file := GroupsFile(layout.path), file.current().named("a")))
    old = UNLISTED_WAIT_MS + 1
    records = [record(0, old), record(1), record(2, old), record(0, old, partition=1)]
    with closing(SqliteStore(tmp_path / "state")) as store:
        outcome = TransformHandler(TOKENIZER, Context(store), cluster).handle(records, {0: Position(), 1: Position()})
    assert [(letter.partition, letter.offset) for letter in outcome.dead_letters] == [(0, 0), (1, 0)]
    assert outcome.end == {0: Position(3, {"new": 1}), 1: Position(1)}


@pytest.mark.parametrize("length", [4, 5, 20, 64])
def test_the_most_holds_still_fit_a_commit_once_one_is_loading(length):
    def hold(position, site, fault):
        (outcome := Outcome({0: position}, {0: position}, faults={site: fault})).hold(site, [record(1000)])
        return outcome.end[0]

    position, sites = Position(2000), (f"{number:0{length}}" for number in count())
    try:
        for site in sites:
            position = hold(position, site, InvalidInput("damaged"))
    except TooManyHolds:
        position = hold(position, site := min(position.held), SiteLoading(site))
    assert position.loading == {site}
    assert 3600 < len(position.metadata) <= 4096


def test_a_forbidden_consumer_group_hides_no_other(monkeypatch):
    def offsets(groups):
        if "secret" in groups:
            raise errors.GroupAuthorizationFailedError
        return {group: dict.fromkeys(groups[group], SimpleNamespace(offset=3)) for group in groups}

    admin = mock.Mock(list_group_offsets=offsets)
    admin.list_groups.return_value = [{"group_id": name, "protocol_type": "consumer"} for name in ("mine", "secret")]
    monkeypatch.setattr(clients, "admin", lambda _: nullcontext(admin))
    monkeypatch.setattr(Cluster, "partition_counts", lambda *_: {TOKENS.name: 1})
    assert other_readers(Cluster(SETTINGS, PIPELINE), TOKENS) == ["mine"]


def test_a_replay_into_a_folder_reads_the_topics_of_the_sites_group(layout, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "HistoryToReplay", history := mock.Mock(side_effect=InvalidInput("no broker")))
    command = ["replay", "--from-kafka", layout.kafka, "--site", "cooking", "--state", str(tmp_path / "trial")]
    variables = {"TAGSTREAM_GROUPS_FILE": str(layout.path)}
    for flags, env in (([], variables), (layout.options[2:], {}), (["--topic-prefix", "other"], variables)):
        CliRunner(env=env).invoke(tagstream, command + flags)
    assert [call.args[0].settings.topic_prefix for call in history.call_args_list] == ["a", "a", "other"]


@pytest.mark.parametrize(("fault", "starts"), [(SiteLoading("new"), (8, 0)), (InvalidInput("damaged"), (10, 1))])
def test_only_a_loading_site_is_held_from_the_placeholders_before_its_block(fault, starts):
    """Those of a site in trouble may expire before their block, and the learner would then recover without end."""
    positions = dict.fromkeys((0, 1), Position(20))
    outcome = Outcome(positions, dict(positions), faults={"new": fault})
    outcome.hold("new", [record(10)] * 3 + [record(15)] * 5 + [record(1, partition=1)] * 4)
    assert tuple(position.held["new"] for position in outcome.end.values()) == starts
