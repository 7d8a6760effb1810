"""Where the defaults of Kafka's clients or brokers would break a promise."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka import KafkaProducer
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.producer.future import FutureRecordMetadata

from deploy.local import free_port
from tagstream.errors import Unavailable
from tagstream_services.pipeline import POSTS
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka import producer as producer_module
from tagstream_services.runtime.kafka.history import History
from tagstream_services.runtime.kafka.producer import Producer
from tests.kafka.pipeline import Pipeline, eventually, fresh_cluster, fresh_settings, lags, post

TOPICS = ("posts", "tokens", "candidates", "suggestions", "questions", "answers", "dead-letters")


@pytest.fixture(scope="module")
def cluster(kafka):
    (cluster := fresh_cluster(kafka)).create_topics(30)
    return cluster


def test_what_a_site_takes_back_in_a_transaction_is_never_read(kafka, tmp_path):
    with Pipeline(tmp_path, fresh_settings(kafka)) as pipeline:
        pipeline.start("tokenizer")
        options = clients.options(pipeline.settings, 30) | {"transactional_id": uuid.uuid4().hex}
        with closing(KafkaProducer(**options)) as producer:
            producer.init_transactions()
            for post_id, end in ("kept", producer.commit_transaction), ("taken back", producer.abort_transaction):
                producer.begin_transaction()
                producer.send(pipeline.settings.topic("posts"), post(post_id).SerializeToString(), partition=0).get(30)
                end()
        eventually(lambda: not lags(pipeline.cluster)["tokenizer"])
        assert pipeline.tokenized() == ["kept"]
        assert [event.id for event in History(pipeline.cluster, "default")] == ["kept"]


def test_a_service_ignores_the_variables_that_faust_would_read(kafka, tmp_path, monkeypatch):
    closed, linked = f"kafka://127.0.0.1:{free_port()}", f"tcp://127.0.0.1:{free_port()}"
    variables = {"BROKER_URL": closed, "BROKER_CONSUMER_URL": closed, "APP_VERSION": "1.4.2", "WEB_PORT": linked}
    variables |= {"F_WEB_PORT": linked, "FAUST_CONSOLE_PORT": linked, "FAUST_LOOP": "gevent", "F_DEBUG": "1"}
    variables |= {"APP_ID_FORMAT": "{id}-other", "PROCESSING_GUARANTEE": "exactly_once", "DJANGO_SETTINGS_MODULE": "a"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("TAGSTREAM_KAFKA_OPTION", "client.id=from-a-variable,compression.type=zstd")
    with Pipeline(tmp_path, fresh_settings(kafka)) as pipeline:
        pipeline.send([post(1)])
        pipeline.start("tokenizer")
        eventually(lambda: not lags(pipeline.cluster)["tokenizer"])
        assert len(pipeline.records("tokens")) == 1
        with clients.admin(pipeline.settings, 30) as admin:
            [member] = admin.describe_groups([group := pipeline.settings.group("tokenizer")])[group]["members"]
        assert member["client_id"] == "from-a-variable"


def test_no_topic_leaves_its_retention_or_codec_to_the_broker(cluster):
    wanted = [ConfigResource(ConfigResourceType.TOPIC, cluster.settings.topic(name)) for name in TOPICS]
    with clients.admin(cluster.settings, 30) as admin:
        described = admin.describe_configs(wanted, config_filter="modified")["topic"]
    assert len(described) == len(TOPICS)
    for own in described.values():
        found = [own[name]["value"] for name in ("retention.bytes", "cleanup.policy", "compression.type")]
        assert found == ["-1", "delete", "uncompressed"]


def test_a_slow_connection_leaves_the_send_its_whole_time(cluster, monkeypatch):
    waits, clock, get = [], [0], FutureRecordMetadata.get
    monkeypatch.setattr(producer_module, "time", SimpleNamespace(monotonic=lambda: clock[-1]))
    monkeypatch.setattr(cluster, "create_topics", lambda _: clock.append(29))
    monkeypatch.setattr(FutureRecordMetadata, "get", lambda future, seconds: waits.append(seconds) or get(future, 30))
    with Producer(cluster, timeout=30) as producer:
        producer.send(POSTS, [post(1)])
    assert (clock, waits) == ([0, 29], [30])


def test_threads_wait_for_their_acknowledgements_at_the_same_time(cluster, monkeypatch):
    all_waiting, get = threading.Barrier(6, timeout=60), FutureRecordMetadata.get

    def get_together(future, seconds):
        all_waiting.wait()
        return get(future, seconds)

    monkeypatch.setattr(FutureRecordMetadata, "get", get_together)
    with Producer(cluster, timeout=30) as producer, ThreadPoolExecutor(6) as threads:
        locations = {location for [location] in threads.map(lambda n: producer.send(POSTS, [post(n)]), range(6))}
    assert len(locations) == 6


def test_a_thread_does_not_outwait_its_timeout_for_another_that_is_connecting(cluster, monkeypatch):
    connecting, refused = threading.Event(), threading.Event()

    def hang(_):
        connecting.set()
        raise Unavailable(f"the other was refused first: {refused.wait(60)}")

    monkeypatch.setattr(cluster, "create_topics", hang)
    with Producer(cluster, timeout=0.1) as producer, ThreadPoolExecutor(1) as threads:
        first = threads.submit(producer.send, POSTS, [post(1)])
        assert connecting.wait(60)
        with pytest.raises(Unavailable, match="cannot reach Kafka"):
            producer.send(POSTS, [post(2)])
        refused.set()
        assert str(first.exception()).endswith("True")
