from contextlib import ExitStack, closing
from functools import partial

import pytest

from deploy.local import RedisServer
from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore


@pytest.fixture
def closed_later():
    with ExitStack() as stack:
        yield lambda store: stack.enter_context(closing(store))


@pytest.fixture(params=["sqlite", "redis"])
def open_store(request, tmp_path, closed_later):
    """Opens the same state anew at each call, as another process would."""
    if request.param == "sqlite":
        connect = partial(SqliteStore, tmp_path)
    else:
        connect = partial(RedisStore, request.getfixturevalue("redis_url"))
    return lambda: closed_later(connect())


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def sqlite_store(tmp_path, closed_later):
    return closed_later(SqliteStore(tmp_path))


@pytest.fixture
def redis_store(redis_url, closed_later):
    return closed_later(RedisStore(redis_url))


@pytest.fixture
def own_redis(tmp_path):
    """A server that the test may kill or reconfigure."""
    with RedisServer(tmp_path / "redis") as server:
        yield server
