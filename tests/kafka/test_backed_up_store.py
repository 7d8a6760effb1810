"""Settings come back from Kafka after Redis has lost them, and nothing does that was removed on purpose."""

from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
import redis
from click.testing import CliRunner

from deploy.local import free_port
from deploy.local.process import HOST
from tagstream.decision.policy import MAX_RULES, Policy
from tagstream.errors import InvalidSetting, Unavailable
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import Entry, Event, Result, TextSettings
from tagstream.stores.base import DOCUMENTS
from tagstream.stores.redis import RedisStore
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS
from tagstream_services.cli import tagstream
from tagstream_services.gateway.settings import GatewaySettings
from tagstream_services.gateway.state import Gateway
from tagstream_services.operations.rebuild import add_standby
from tagstream_services.pipeline import PIPELINE, PUBLISHER
from tagstream_services.publisher.sender import WebhookSender
from tagstream_services.runtime.batches import ResultBatch
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.runtime.kafka import backed_up_store, clients
from tagstream_services.runtime.kafka.backed_up_store import BackedUpStore
from tagstream_services.runtime.kafka.runtime import KafkaRuntime
from tagstream_services.runtime.kafka.settings_topic import read_copies, write_copies
from tagstream_services.runtime.step_runner import StepRunner
from tagstream_services.runtime.steps import Context
from tagstream_services.sites.keys import create_key, digest, read_keys, revoke_key
from tagstream_services.sites.models import SiteModels, replace_models, site_models
from tagstream_services.sites.policy import change_policy, site_policy
from tagstream_services.sites.settings import TEXT, configure_site, ensure_text_settings, text_settings
from tagstream_services.sites.webhooks import remove_webhook, set_webhook, site_webhook
from tests.kafka.pipeline import eventually, fresh_cluster
from tests.publisher.receiver import SECRET, Receiver

URL = "https://forum.example.org/hook"


@pytest.fixture
def cluster(kafka):
    (cluster := fresh_cluster(kafka, partitions=1)).create_topics(30)
    return cluster


@pytest.fixture
def process(cluster, redis_url):
    """Each call gives the store of a process that has just started."""
    with ExitStack() as stack:
        yield lambda kafka=cluster.settings: stack.enter_context(closing(BackedUpStore(redis_url, None, kafka)))


@pytest.fixture
def store(process):
    return process()


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client


@pytest.fixture
def kafka_down(cluster, monkeypatch):
    """Settings with which no broker is found, after a short wait."""
    options = clients.options
    down = replace(cluster.settings, servers=f"{HOST}:{free_port()}")
    monkeypatch.setattr(clients, "options", lambda kafka, *rest: options(kafka, *((0.1,) if kafka == down else rest)))
    return down


def snapshot(client):
    """Returns a function that takes Redis back to this moment, as a failover or a restored backup does."""
    dumps = {key: client.dump(key) for key in client.scan_iter()}

    def go_back():
        client.flushall()
        for key, value in dumps.items():
            client.restore(key, 0, value)

    return go_back


def test_settings_come_back_to_a_process_that_never_saw_them(store, process, client):
    def settings():
        text = [text_settings(store, model) for model in site_models(store, "forum")]
        return text, [read(store, "forum") for read in (read_keys, site_webhook, site_policy)]

    with Receiver() as receiver:
        set_webhook(store, "forum", receiver.url, SECRET)
        create_key(store, "forum", "secret")
        configure_site(store, "forum", TextSettings(language="de"))
        change_policy(store, "forum", lambda policy: replace(policy, miss_cost=4))
        add_standby(store, "forum", TextSettings(language="en", tagger="lexicon", word_classes="open"))
        before = settings()
        client.flushall()
        meanwhile = ResultBatch("forum", [Result(event=Event(site="forum", id="meanwhile"))])
        StepRunner(PUBLISHER, Context(store)).write([meanwhile], {})
        process().restore_if_wiped()
        assert settings() == before
        receiver.listen()
        with WebhookSender(store, lambda: True):
            eventually(lambda: receiver.posts() == {"meanwhile"})


def test_a_change_after_a_wipe_builds_on_the_restored_settings(store, client):
    configure_site(store, "forum", TextSettings(language="de"))
    first = create_key(store, "forum", "secret")
    client.flushall()
    assert ensure_text_settings(store, ModelId("forum"), DEFAULT_TEXT_SETTINGS).language == "de"
    client.flushall()
    second = create_key(store, "forum", "secret")
    assert read_keys(store, "forum").keys() == {digest(first), digest(second)}


def test_what_was_removed_stays_removed_when_redis_goes_back(store, process, client):
    key = create_key(store, "forum", "secret")
    set_webhook(store, "forum", URL)
    go_back = snapshot(client)
    revoke_key(store, "forum", key)
    remove_webhook(store, "forum")
    (service := process()).sync()
    go_back()
    service.sync()
    assert (read_keys(store, "forum"), site_webhook(store, "forum")) == ({}, None)
    go_back()
    new = create_key(store, "forum", "secret")
    assert read_keys(store, "forum").keys() == {digest(new)}


def test_an_older_redis_goes_on_with_the_model_that_it_holds(store, client):
    first, new = ModelId("forum"), ModelId("forum", "new")
    configure_site(store, "forum", TextSettings(language="de"))
    store.write(entries={first: [Entry(id="1", terms="brot", tags={"names": ["Brot"]})]})
    go_back = snapshot(client)
    add_standby(store, "forum", DEFAULT_TEXT_SETTINGS, new)
    replace_models(store, SiteModels(first, new), SiteModels(new))
    store.write(records={(first, DOCUMENTS): {TEXT: None}})
    for lose in go_back, client.flushall:
        lose()
        store.sync()
        assert (site_models(store, "forum"), text_settings(store, first).language) == (SiteModels(first), "de")


def test_the_largest_policy_is_copied_and_a_larger_one_refused(store, client):
    def with_aliases(length):
        return lambda _: Policy(aliases={f"{n:a>{length}}": f"{n:b>{length}}" for n in range(MAX_RULES)})

    change_policy(store, "forum", with_aliases(95))
    with pytest.raises(InvalidSetting, match="4,000,000 bytes"):
        change_policy(store, "forum", with_aliases(100))
    client.flushall()
    store.restore_if_wiped()
    assert len(site_policy(store, "forum").aliases) == MAX_RULES


def test_a_copy_that_is_written_late_undoes_nothing(store, cluster, client):
    key = create_key(store, "forum", "secret")
    stale = read_copies(cluster.settings)
    revoke_key(store, "forum", key)
    write_copies(cluster.settings, stale)
    client.flushall()
    store.restore_if_wiped()
    assert read_keys(store, "forum") == {}


@pytest.mark.parametrize(
    "compare",
    [BackedUpStore.sync, lambda store: create_key(store, "other", "secret")],
    ids=["in the background", "before a change"],
)
def test_copies_that_were_read_before_a_wipe_do_not_restore_redis(store, process, client, monkeypatch, compare):
    store.restore_if_wiped()

    def read_before_a_change_and_a_wipe(kafka):
        monkeypatch.undo()
        outdated = read_copies(kafka)
        set_webhook(process(), "forum", URL)
        client.flushall()
        return outdated

    monkeypatch.setattr(backed_up_store, "read_copies", read_before_a_change_and_a_wipe)
    compare(store)
    process().restore_if_wiped()  # as before each batch
    assert site_webhook(store, "forum").url == URL


def test_a_service_copies_what_was_stored_without_a_copy(store, process, kafka_down, redis_url, client, caplog):
    with closing(RedisStore(redis_url)) as released:
        webhook = set_webhook(released, "forum", URL)
    store.sync()
    key = create_key(process(kafka_down), "forum", "secret")
    assert "in Redis only" in caplog.text
    store.sync()
    client.flushall()
    store.sync()
    assert (site_webhook(store, "forum"), list(read_keys(store, "forum"))) == (webhook, [digest(key)])


def test_a_service_copies_new_sites_together_and_not_while_it_handles_their_posts(store, cluster):
    store.sync()
    for site in ("a", "b"):
        ensure_text_settings(store, ModelId(site), DEFAULT_TEXT_SETTINGS)
    assert read_copies(cluster.settings) == {}
    store.sync()
    assert sorted(map(str, read_copies(cluster.settings))) == ["a/documents/text", "b/documents/text"]


def test_without_kafka_a_wiped_redis_is_not_taken_for_a_new_one(store, process, kafka_down, redis_url, client, caplog):
    key = create_key(store, "forum", "secret")
    client.flushall()
    runtime = Deployment(kafka=kafka_down, redis=redis_url).open(PIPELINE)
    with runtime, pytest.raises(Unavailable, match="Kafka"):
        Gateway(runtime, GatewaySettings())
    create_key(process(kafka_down), "forum", "secret")
    assert "will replace this change" in caplog.text
    store.sync()
    assert list(read_keys(store, "forum")) == [digest(key)]


def test_a_gateway_keeps_its_keys_if_redis_is_wiped_while_it_reads_them(store, cluster, process, client, monkeypatch):
    key = create_key(store, "forum", "secret")

    def sites_during_a_wipe():
        monkeypatch.undo()
        client.flushall()
        sites = store.sites()
        process().restore_if_wiped()
        return sites

    monkeypatch.setattr(store, "sites", sites_during_a_wipe)
    assert list(Gateway(KafkaRuntime(cluster, store), GatewaySettings()).keys["forum"]) == [digest(key)]


def test_a_command_sees_the_settings_after_a_wipe_and_creates_no_topic(kafka, redis_url, client):
    cluster = fresh_cluster(kafka, partitions=1)

    def keys(*arguments):
        where = ["--kafka", kafka, "--topic-prefix", cluster.settings.topic_prefix, "--redis", redis_url]
        return CliRunner().invoke(tagstream, ["keys", *arguments, *where], catch_exceptions=False).stdout

    before_the_services = keys("create")
    assert read_copies(cluster.settings) is None
    cluster.create_topics(30)
    afterwards = keys("create")
    client.flushall()
    listed = keys("list")
    assert (before_the_services[:14] in listed, afterwards[:14] in listed) == (True, True)
