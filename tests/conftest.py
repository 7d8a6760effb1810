"""Real servers for the tests. One that does not start fails the tests that need it."""

import pytest
import redis

from deploy.local import KafkaServer, RedisServer


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The "host:port" of a broker that all tests share. It creates no topic by itself."""
    with KafkaServer(tmp_path_factory.mktemp("kafka")) as server:
        yield server.address


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    """The URL of an empty database."""
    with redis.Redis.from_url(redis_server.url) as client:
        client.flushall()
    return redis_server.url
