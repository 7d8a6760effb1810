import uuid

import pytest

from tagstream.errors import InvalidSetting
from tagstream_services.gateway.settings import GatewaySettings
from tagstream_services.gateway.state import Gateway
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.keys import parse_origin
from tests.gateway.served import Served, refusal
from tests.kafka.pipeline import eventually

FORUM, OTHER = "https://forum.example", "https://other.example"
REQUEST = {"text": "sour espresso"}


@pytest.fixture(scope="module")
def site(locked):
    name = uuid.uuid4().hex
    return locked.site(name, locked.make_key(name)).teach()


@pytest.fixture(scope="module")
def visitor(locked, site):
    return locked.site(site.name, locked.make_key(site.name, FORUM))


def test_every_site_route_needs_that_sites_secret_key(locked, site, visitor):
    """Routes are read from the OpenAPI document, so a new one is covered."""
    locked.site("neighbour", neighbours_key := locked.make_key("neighbour")).teach()
    paths = locked.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1/sites/") for method in paths[path]]
    assert len(routes) > 10
    for method, template in routes:
        path = template.removeprefix("/v1/sites/{site}").replace("{", "").replace("}", "")
        assert refusal(locked.site(site.name)(method, path)) == (401, "Authorization"), template
        if path not in ("/suggest", "/tags"):
            assert refusal(visitor(method, path, {"Origin": FORUM})) == (403, "Authorization"), template
    assert refusal(locked.site(site.name, neighbours_key)("GET", "")) == (401, "Authorization")
    assert refusal(locked.site("unknown", neighbours_key)("DELETE", "/posts/1")) == (401, "Authorization")


def test_a_publishable_key_works_from_its_origins_alone(locked, site, visitor):
    answer = visitor("POST", "/suggest", {"Origin": FORUM}, json=REQUEST)
    assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (200, FORUM)
    assert visitor("POST", "/suggest", {"Origin": FORUM}, json={}).headers["access-control-allow-origin"] == FORUM
    for headers in ({}, {"Origin": OTHER}, {"Origin": FORUM + ".example"}, {"Origin": "null"}):
        refused = visitor("POST", "/suggest", headers, json=REQUEST)
        assert refusal(refused) == (403, "Origin")
        assert "access-control-allow-origin" not in refused.headers
    assert locked.site(site.name)("OPTIONS", "/suggest", {"Origin": FORUM}).status_code == 204
    assert refusal(locked.site(site.name)("OPTIONS", "/suggest", {"Origin": OTHER})) == (403, "Origin")


def test_a_publishable_key_looks_up_tags_from_its_origins_alone(locked, site, visitor):
    answer = visitor("GET", "/tags?q=cof", {"Origin": FORUM})
    assert answer.json() == {"tags": [{"tag": "coffee", "posts": 1}]}
    assert answer.headers["access-control-allow-origin"] == FORUM
    assert refusal(visitor("GET", "/tags?offset=1000", {"Origin": FORUM})) == (403, "offset")
    assert site("GET", "/tags?offset=1000").json() == {"tags": []}
    assert refusal(visitor("GET", "/tags", {"Origin": OTHER})) == (403, "Origin")
    assert locked.site(site.name)("OPTIONS", "/tags", {"Origin": FORUM}).status_code == 204


def test_a_hasty_visitor_is_slowed_and_the_site_is_not(locked, site):
    hasty = locked.site(site.name, locked.make_key(site.name, FORUM))

    def ask():
        response = hasty("POST", "/suggest", {"Origin": FORUM}, json={})
        return response if response.status_code == 429 else None

    refused = next(filter(None, (ask() for _ in range(2000))))
    assert (refusal(refused), refused.headers["retry-after"]) == ((429, None), "1")
    assert site.suggested("espresso")[0] == "coffee"
    eventually(lambda: not ask())


def test_without_keys_only_this_machine_is_answered(served):
    site, local_page = served.site(), {"Origin": "http://localhost:3000"}
    for host in ("tags.example", "localhost.example", "127.0.0.1.example:80"):
        assert refusal(served.http.get("/", headers={"Host": host})) == (403, "Host")
    for origin in (OTHER, "null", "http://localhost.example"):
        assert refusal(site("POST", "/suggest", {"Origin": origin}, json=REQUEST)) == (403, "Origin")
    assert "access-control-allow-origin" in site("POST", "/suggest", local_page, json=REQUEST).headers
    assert refusal(site("POST", "/posts", local_page)) == (403, "Origin")
    assert site("POST", "/posts", {"Origin": served.url}).status_code == 202


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "tags.example"])
def test_without_keys_it_will_not_listen_beyond_loopback(served, monkeypatch, host):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("tagstream_services.monitoring.logs.configure", lambda *_: None)
    monkeypatch.setattr("tagstream_services.gateway.server._bind", lambda *_: pytest.fail("it went on to bind"))
    with pytest.raises(InvalidSetting, match="only on loopback"):
        served.run("serve", "--host", host)


def test_the_life_of_a_key(tmp_path):
    with Served(tmp_path) as server:
        stranger = server.site("default").teach()
        key = server.run("keys", "create").strip()
        owner = server.site("default", key)
        eventually(lambda: stranger("GET", "").status_code == 401)
        assert owner("GET", "", {"Host": "tags.example"}).json()["posts"] == 3
        assert not any(key.encode() in file.read_bytes() for file in server.state.iterdir())

        listed = server.run("keys", "list")
        assert key not in listed
        server.run("keys", "revoke", listed.split()[0])
        eventually(lambda: owner("GET", "").status_code == 401)
        with pytest.raises(InvalidSetting, match="no such key"):
            server.run("keys", "revoke", key)

        assert refusal(stranger("GET", "")) == (401, "Authorization")
    with Deployment(server.state).open(PIPELINE) as runtime:
        assert Gateway(runtime, GatewaySettings()).keys_required, "a restart opens nothing either"


@pytest.mark.parametrize("origin", ["*", "forum.example", "https://forum.example/ask", "null", "https://*.example"])
def test_what_is_no_origin(origin):
    with pytest.raises(InvalidSetting, match="must look like"):
        parse_origin(origin)
