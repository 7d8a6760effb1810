import gc
import weakref

import pytest
import redis
from prometheus_client import REGISTRY

from tagstream.errors import InvalidSetting, Unavailable
from tagstream.ledger import ModelId
from tagstream_services.gateway.settings import GatewaySettings
from tagstream_services.pipeline import POSTS
from tagstream_services.runtime import loaded_sites
from tagstream_services.sites.replica import Replica
from tagstream_services.sites.weights import read_weights
from tests.kafka.pipeline import eventually, post
from tests.steps.posts import random_posts


@pytest.fixture
def soon_idle(monkeypatch):
    monkeypatch.setattr(loaded_sites, "IDLE_SECONDS", 0)


def load(runtime, sites):
    """One after the other."""
    for site in sites:
        runtime.send(POSTS, [post(1, site=site)])
        runtime.evict_sites()


def loaded(runtime):
    eventually(lambda: not runtime.context.sites.first_loads.sites())
    return sorted(model.site for model, _ in runtime.context.replicas.items())


def metric(name, **labels):
    return REGISTRY.get_sample_value(f"tagstream_{name}", labels) or 0


def test_the_least_recently_used_sites_go_until_the_rest_fit(runtime, other_process, soon_idle):
    loads, evictions = metric("site_loads_total"), metric("site_evictions_total", reason="memory")
    load(runtime, "abcd")
    runtime.suggester.suggest("a", ["bread"])
    runtime.evict_sites()
    other_process.send(POSTS, [post(1, site="b")])
    runtime.suggester.refresh("b")  # following a site is no use of it
    runtime.context.sites.budget = budget = 0.6 * metric("site_memory_bytes")
    runtime.evict_sites()
    assert loaded(runtime) == ["a", "d"]
    assert (metric("loaded_sites"), metric("site_loads_total") - loads) == (2, 4)
    assert metric("site_evictions_total", reason="memory") - evictions == 2
    assert budget / 2 < metric("site_memory_bytes") <= budget


def test_sites_in_use_stay_and_so_does_the_last(runtime, monkeypatch, caplog):
    monkeypatch.setattr(loaded_sites, "IDLE_SECONDS", 3600)
    runtime.context.sites.budget = 1
    load(runtime, "abc")
    assert loaded(runtime) == ["a", "b", "c"]
    assert sum("--site-memory" in message for message in caplog.messages) == 1
    monkeypatch.setattr(loaded_sites, "IDLE_SECONDS", 0)
    runtime.evict_sites()
    assert loaded(runtime) == ["c"]


def test_an_eviction_stores_what_was_learned_and_frees_everything(runtime, soon_idle, monkeypatch):
    saved = []
    monkeypatch.setattr(Replica, "save", lambda replica: saved.append(replica.model.examples))
    runtime.send(POSTS, random_posts(0, 40))
    runtime.sync()
    runtime._sync_at = float("inf")
    runtime.send(POSTS, random_posts(1, 40))
    runtime.evict_sites()
    assert read_weights(runtime.store, ModelId("a")).content is None
    before = runtime.suggester.suggest("a", texts := [event.text for event in random_posts(2, 3)])
    holders = list(runtime.context.sites.holders)
    kept = [weakref.ref(step) for holder in holders for step in holder.steps("a")]
    kept.append(weakref.ref(runtime.suggester.replica("a").model))
    runtime.evict_sites()

    runtime.context.sites.budget = 1
    gc.disable()  # a server collects cycles only rarely
    try:
        load(runtime, "b")
        assert (loaded(runtime), saved) == (["b"], [80])
        assert [reference() for reference in kept] == [None] * 9
    finally:
        gc.enable()
    for owner in *holders, runtime.context, runtime.context.sites:
        assert not [name for name, value in vars(owner).items() if isinstance(value, dict | set) and "a" in value]
    assert read_weights(runtime.store, ModelId("a")).content
    with pytest.raises(Unavailable, match="site a is loading"):
        runtime.suggester.suggest("a", texts)
    runtime.suggester.refresh("a")
    assert [one.tags[0] for one in runtime.suggester.suggest("a", texts)] == [one.tags[0] for one in before]


@pytest.mark.parametrize("store", ["redis"], indirect=True)
def test_a_dropped_site_goes_with_its_metrics_whatever_the_budget(runtime, redis_url, soon_idle):
    load(runtime, ["dropped"])
    runtime.send(POSTS, [post(2, site="dropped")])
    runtime.sync()
    assert metric("tests_total", site="dropped")
    with redis.Redis.from_url(redis_url) as client:
        client.flushdb()
    load(runtime, "b")
    assert loaded(runtime) == ["b"]
    assert REGISTRY.get_sample_value("tagstream_tests_total", {"site": "dropped"}) is None


def test_the_budget_must_be_positive():
    with pytest.raises(InvalidSetting, match="--site-memory must be at least 1"):
        GatewaySettings(site_memory=0)
