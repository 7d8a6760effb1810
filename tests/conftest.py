"""Real servers for the tests. One that does not start fails the tests that need it."""

import os
import re
import signal

import pytest
import redis
from playwright.sync_api import sync_playwright

from deploy.local import KafkaServer, RedisServer
from deploy.local.browser import chromium
from tests.gateway.served import Served


def pytest_configure():
    # A shell starts a background job with SIGINT ignored, and every process under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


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
