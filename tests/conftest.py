"""Real servers for the tests. One that does not start fails the tests that need it."""

import fcntl
import os
import re
import shutil
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import redis
from playwright.sync_api import sync_playwright

from deploy.local import KafkaServer, RedisServer
from deploy.local.browser import axe, chromium, firefox
from tagstream.stores.redis import SNAPSHOTS_VARIABLE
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
        # The workers and every process under test inherit it.
        os.environ[SNAPSHOTS_VARIABLE] = snapshots = tempfile.mkdtemp(prefix="tagstream-test-snapshots-")
        config.add_cleanup(lambda: shutil.rmtree(snapshots))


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
def playwright():
    """Not for the whole run, because its event loop stands in the way of `asyncio.run`."""
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="module")
def browser(playwright):
    found = chromium()
    return playwright.chromium.launch(executable_path=found.program, env=os.environ | found.variables)


@pytest.fixture(scope="module")
def firefox_browser(playwright):
    found = firefox()
    return playwright.firefox.launch(
        channel="moz-firefox" if found.program else None,  # Mozilla's own builds are driven by WebDriver BiDi
        executable_path=found.program,
        env=os.environ | found.variables,
        firefox_user_prefs={
            "network.dns.disabled": True,  # which keeps its own services off the network
            "browser.sessionhistory.max_total_viewers": 0,  # Playwright loses a page that returns from this cache
        },
    )


@pytest.fixture
def page(browser):
    """A page in Chromium. The test fails if a script throws, a dialog opens, or it asks for another machine."""
    with watched_page(browser) as opened:
        yield opened


@pytest.fixture(params=["browser", "firefox_browser"], ids=["chromium", "firefox"])
def any_page(request):
    """The same in each browser in turn."""
    with watched_page(request.getfixturevalue(request.param)) as opened:
        yield opened


@pytest.fixture(scope="session")
def accessibility_faults():
    """A function from a page to what axe finds wrong with it as it is now: `assert not accessibility_faults(page)`."""
    script = axe().read_text()

    def check(page):
        page.evaluate(
            f"() => {{ if (!window.axe) {{ {script}\n }} }}"
        )  # a script element would break the page's policy
        violations = page.evaluate("async () => (await axe.run({resultTypes: ['violations']})).violations")
        return [
            f"{rule['id']}: {node['html']}: {node['failureSummary']}" for rule in violations for node in rule["nodes"]
        ]

    return check


@contextmanager
def watched_page(browser):
    faults = []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    with browser.new_context(ignore_https_errors=True) as context:  # the proxy's certificate is self-signed
        context.set_default_timeout(15_000)
        context.route(re.compile(r"^https?://(?!(127\.0\.0\.1|localhost)[:/])"), refuse)
        context.on("weberror", lambda thrown: faults.append(thrown.error))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield context.new_page()
    assert not faults
