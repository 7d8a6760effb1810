"""`tagstream status` on a deployment that has something wrong with it."""

import json
import socket

import pytest
from click.testing import CliRunner

from deploy.local import RedisServer
from deploy.local.process import HOST
from tagstream_services.cli import tagstream
from tagstream_services.pipeline import POSTS
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.producer import Producer
from tests.kafka.pipeline import eventually, fresh_cluster, fresh_settings, post


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield f"{HOST}:{held.getsockname()[1]}"


def status(settings, redis, *options):
    deployment = ["--kafka", settings.servers, "--topic-prefix", settings.topic_prefix, "--redis", redis]
    return CliRunner().invoke(tagstream, ["status", *deployment, *options], catch_exceptions=False)


def test_without_redis_it_shows_the_lag(kafka, closed_port):
    with Producer(cluster := fresh_cluster(kafka), timeout=30) as producer:
        producer.send(POSTS, [post(1), post(2)])
    done = status(cluster.settings, f"redis://:hunter2@{closed_port}")
    assert done.exit_code == 1
    assert done.stdout.splitlines()[1].split() == ["tokenizer", "not", "running", "2"]
    assert f"Error: cannot use Redis at {closed_port}" in done.stderr
    assert "hunter2" not in done.output


def test_without_kafka_it_shows_the_site(redis_url, closed_port):
    done = status(fresh_settings(closed_port), redis_url, "--json")
    figures = json.loads(done.stdout)
    assert (done.exit_code, figures["posts"], "lag" in figures) == (1, 0, False)
    [error] = figures["errors"]
    assert f"cannot use Kafka at {closed_port}" in error


def test_a_mistyped_prefix_is_named(kafka, redis_url):
    done = status(settings := fresh_settings(kafka), redis_url, "--json")
    assert json.loads(done.stdout)["warnings"] == [
        f"Kafka has no topic {settings.topic('posts')}: start the services, or check --topic-prefix"
    ]


def test_settings_that_can_lose_data_are_named(kafka, tmp_path):
    settings = (cluster := fresh_cluster(kafka)).settings
    with clients.admin(settings, 30) as admin:
        for name, count in {"posts": 2, "tokens": 3, "settings": 1}.items():
            admin.create_topics({settings.topic(name): {"num_partitions": count, "replication_factor": 1}})
        eventually(lambda: len(cluster.partition_counts(admin)) == 3)
    with RedisServer(tmp_path, config={"appendonly": "no"}) as redis:
        done = status(settings, redis.url)
    assert done.exit_code == 0
    for advice in ("tokens has 3 partitions", "retention.ms=604800000: set it to -1", "delete: set it to compact"):
        assert advice in done.stderr
    for harmless in ("append", "compression", "settings has 1 partitions"):
        assert harmless not in done.stderr
