import threading
from collections import Counter
from contextlib import closing

import pytest

from tagstream.stores import notice_follower
from tagstream.stores.redis import RedisStore
from tagstream.stores.sqlite import SqliteStore
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.embedded import EmbeddedRuntime
from tagstream_services.runtime.steps import Context


class WatchedStore:
    """Counts the reads of each site's parts. Those of a `blocked` site's ledger wait until it is unblocked."""

    def __init__(self, store, monkeypatch):
        self.reads, self._gates = Counter(), {}
        for name in "get", "scan", "count", "size", "changes", "has_site":
            monkeypatch.setattr(store, name, self._watching(name, getattr(store, name)))

    def block(self, site):
        self._gates[site] = threading.Event()

    def unblock(self):
        for gate in self._gates.values():
            gate.set()

    def sites_read(self):
        return {site for site, _ in list(self.reads) if site}

    def _watching(self, name, method):
        def read(owner, *arguments, **options):
            site = getattr(owner, "site", owner)
            self.reads.update((site, part) for part in (arguments[1] if name == "get" else [name]))
            if name == "changes" and site in self._gates:
                assert self._gates[site].wait(60)
            return method(owner, *arguments, **options)

        return read


@pytest.fixture
def store(request, tmp_path):
    on_redis = getattr(request, "param", None) == "redis"
    with closing(RedisStore(request.getfixturevalue("redis_url")) if on_redis else SqliteStore(tmp_path)) as store:
        yield store


@pytest.fixture
def watched(store, monkeypatch):
    monkeypatch.setattr(notice_follower, "ROUND_SECONDS", 3600)
    yield (watched := WatchedStore(store, monkeypatch))
    watched.unblock()


@pytest.fixture
def runtime(store):
    with EmbeddedRuntime(PIPELINE, Context(store)) as runtime:
        yield runtime


@pytest.fixture
def other_process(store):
    with EmbeddedRuntime(PIPELINE, Context(store)) as runtime:
        yield runtime
