"""Real servers for the tests. One that does not start fails the tests that need it."""

import fcntl
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
import redis
from playwright.sync_api import sync_playwright

from deploy.local import KafkaServer, RedisServer
from deploy.local.browser import chromium
from tests.gateway.served import Served

KAFKA_FOLDER = pytest.StashKey[Path]()


def pytest_configure(config):
    # A shell starts a background job with SIGINT ignored, and every process under test would inherit that.
    # SIGTERM acts like Ctrl-C, so that it too stops the servers.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if hasattr(config, "workerinput"):
        config.stash[KAFKA_FOLDER] = Path(config.workerinput["kafka_folder"])
    else:  # this process outlasts xdist's workers, so it stops the broker, whichever of them started it
        config.stash[KAFKA_FOLDER] = folder = Path(tempfile.mkdtemp(prefix="tagstream-test-kafka-"))
        config.add_cleanup(lambda: shutil.rmtree(folder))
        config.add_cleanup(lambda: KafkaServer(folder).kill())


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["kafka_folder"] = str(node.config.stash[KAFKA_FOLDER])


@pytest.fixture(scope="session")
def kafka(pytestconfig):
    """The "host:port" of the one broker that all tests and xdist workers share. It creates no topic by itself.

    A test that stops or reconfigures a broker starts its own, and is marked `whole_stack`.
    """
    folder = pytestconfig.stash[KAFKA_FOLDER]
    with (folder / "address").open("a+") as address:
        fcntl.flock(address, fcntl.LOCK_EX)
        address.seek(0)
        if not (found := address.read()):
            (server := KafkaServer(folder)).start()
            address.write(found := server.address)
    return found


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


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """An embedded server that all tests share. It must stay without keys: give each test a site of its own."""
    with Served(tmp_path_factory.mktemp("served")) as server:
        yield server


@pytest.fixture(scope="session")
def locked(tmp_path_factory):
    """The same, asking for keys."""
    with Served(tmp_path_factory.mktemp("locked"), "--require-keys") as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """Not for the whole run, because Playwright's event loop stands in the way of `asyncio.run`."""
    found = chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found.program, env=os.environ | found.variables)


@pytest.fixture
def page(browser):
    """A page in Chromium. The test fails if a script throws, a dialog opens, or it asks for another machine."""
    faults = []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    with browser.new_context() as context:
        context.set_default_timeout(15_000)
        context.route(re.compile(r"^https?://(?!(127\.0\.0\.1|localhost)[:/])"), refuse)
        context.on("weberror", lambda thrown: faults.append(thrown.error))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield context.new_page()
    assert not faults
