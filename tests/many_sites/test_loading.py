"""One site's load holds up no other."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from anyio.from_thread import start_blocking_portal
from fastapi.testclient import TestClient

from tagstream.ledger import ModelId
from tagstream_services.gateway import batching, state
from tagstream_services.gateway.app import create_app
from tagstream_services.gateway.settings import GatewaySettings
from tagstream_services.gateway.state import Gateway
from tagstream_services.pipeline import POSTS
from tagstream_services.runtime import background_refresh, loader
from tagstream_services.runtime.background_refresh import BackgroundRefresher, SiteLoading
from tagstream_services.runtime.kafka.positions import Position
from tagstream_services.runtime.loader import Loader
from tagstream_services.runtime.steps import Step
from tagstream_services.sites import model_copy
from tagstream_services.sites.policy import change_policy
from tests.gateway.served import SiteClient
from tests.kafka.pipeline import eventually, post


@pytest.fixture
def gateway(runtime, other_process, watched):
    other_process.send(POSTS, [post(1, site=site) for site in ("large", "small")])
    with (gateway := Gateway(runtime, GatewaySettings())).running():
        yield gateway
        watched.unblock()


@pytest.fixture
def site(gateway):
    http = TestClient(create_app(gateway), base_url="http://localhost")
    with start_blocking_portal() as http.portal:  # one event loop for all requests
        yield lambda name: SiteClient(http, name, None)


def test_a_site_is_loaded_by_its_first_request_and_one_that_does_not_exist_never(runtime, site):
    assert runtime.suggester.sites() == []
    assert site("small").suggested("bread") == ["bread"]
    assert site("unknown").suggested("bread") == []
    for path in "/tags", "/dashboard":
        assert site("unknown")("GET", path).status_code == 200
    assert runtime.suggester.sites() == ["small"]
    assert [model.site for model, _ in runtime.context.replicas.items()] == ["small"]


def test_a_gateway_serves_other_sites_during_a_load(gateway, site, watched, monkeypatch):
    watched.block("large")
    with monkeypatch.context() as impatient:
        impatient.setattr(state, "_LOADING_PAUSES", [0.01])
        impatient.setattr(batching, "LOADING_SECONDS", 0)
        for method, path in ("POST", "/suggest"), ("PUT", "/posts/refused"):
            refused = site("large")(method, path, json={"text": "bread"})
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
            assert "being loaded" in refused.json()["detail"]
    monkeypatch.setattr(batching, "LOADING_SECONDS", 60)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(site("large").put, 2, "espresso", ["coffee"])
        eventually(lambda: gateway.writes.unsent)
        site("small").put(2, "green leaves", ["tea"])
        assert site("small").suggested("green leaves")[0] == "tea"
        assert not waiting.done()
        watched.unblock()
        waiting.result()
    assert site("large").suggested("espresso")[0] == "coffee"
    assert gateway.store.entries(ModelId("large"), ["2", "refused"]).keys() == {"2"}


def test_a_gateway_follows_other_sites_during_a_reload(store, site, watched, other_process):
    assert site("large").suggested("bread") == site("small").suggested("bread") == ["bread"]
    watched.block("large")
    watched.reads.clear()
    change_policy(store, "large", lambda policy: replace(policy, aliases={"bread": "baking"}))
    eventually(lambda: watched.reads["large", "changes"])
    other_process.send(POSTS, [post(2, "green leaves", ["tea"], "small")])
    eventually(lambda: "tea" in site("small").suggested("green leaves"))
    assert site("large").suggested("bread"), "the old model answers meanwhile"
    watched.unblock()
    eventually(lambda: site("large").suggested("bread") == ["baking"])


@pytest.mark.parametrize("has_snapshot", [False, True])
def test_a_gateway_is_ready_once_no_first_request_would_wait_for_a_recount(
    runtime, other_process, watched, monkeypatch, has_snapshot
):
    monkeypatch.setattr(model_copy, "SNAPSHOT_FROM", 2 if has_snapshot else 3)
    other_process.send(POSTS, [post(1, site="small"), post(1, site="large"), post(2, site="large")])
    other_process.suggester.refresh("large")
    monkeypatch.setattr(model_copy, "SNAPSHOT_FROM", 2)
    gateway = Gateway(runtime, GatewaySettings())
    watched.block("large")
    with gateway.running():
        http = TestClient(create_app(gateway), base_url="http://localhost")
        assert http.get("/readyz").status_code == (200 if has_snapshot else 503)
        assert SiteClient(http, "small", None).suggested("bread") == ["bread"]
        watched.unblock()
        eventually(lambda: http.get("/readyz").is_success)
        assert runtime.suggester.is_loaded("large") != has_snapshot


def test_slow_loads_make_room_for_the_next(monkeypatch):
    monkeypatch.setattr(loader, "SLOW_SECONDS", 0.02)
    threads, over = Loader(), threading.Event()
    slow = [threads.start(site, "caller", over.wait) for site in "abc"]
    assert threads.start("a", "caller", pytest.fail) is slow[0]
    assert isinstance(threads.start("d", "caller", lambda: 1 / 0).exception(60), ZeroDivisionError)
    assert threads.sites() == {"a", "b", "c"}
    over.set()
    assert [job.result(60) for job in slow] == [None] * 3
    assert not threads.sites()


def test_a_site_whose_every_refresh_is_slow_still_gets_its_turn(runtime, monkeypatch):
    for name in "FIRST_LOAD_SECONDS", "UPDATE_SECONDS":
        monkeypatch.setattr(background_refresh, name, 0)
    step, may_end = Step(runtime.context, "a"), threading.Semaphore(0)
    step.refresh, refresher = may_end.acquire, BackgroundRefresher(runtime.context.sites)
    for _ in range(2):  # the first refresh is out of date when it ends
        with pytest.raises(SiteLoading):
            refresher.refresh(step)
        may_end.release()
        eventually(lambda: not refresher.is_running(step))
    refresher.refresh(step)


def test_a_commit_tells_loading_sites_from_those_in_trouble():
    position = Position(9).holding("large", 5, loading=True).holding("damaged", 2, loading=False)
    assert position.metadata == '{"damaged":2,"#loading":5,"large":5}'
    assert Position.committed(9, position.metadata) == position == Position(9, {"large": 5, "damaged": 2}, {"large"})
    assert (position.awaited_from, position.holding("large", 7, loading=False).awaited_from) == (5, 9)
    assert position.with_holds({"large": 9}) == Position(9, {"damaged": 2})
