from contextlib import ExitStack, closing

import pytest

from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore
from tests.publisher.receiver import Receiver


@pytest.fixture
def sqlite(tmp_path):
    with closing(SqliteStore(tmp_path)) as store:
        yield store


@pytest.fixture(params=["sqlite", "redis"])
def store(request):
    if request.param == "sqlite":
        yield request.getfixturevalue("sqlite")
    else:
        with closing(RedisStore(request.getfixturevalue("redis_url"))) as store:
            yield store


@pytest.fixture
def new_receiver():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(Receiver())


@pytest.fixture
def receiver(new_receiver):
    return new_receiver().listen()
