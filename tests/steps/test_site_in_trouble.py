"""A site in trouble loses no post, shows in status, and does not hold up other sites: embedded, and over HTTP."""

import asyncio
import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from prometheus_client import REGISTRY
from prometheus_client.parser import text_string_to_metric_families

from tagstream.decision.classifier import MetaClassifier
from tagstream.errors import DamagedState, InvalidInput, InvalidPost, InvalidSetting
from tagstream.ledger import ModelId
from tagstream.messages_pb2 import TextSettings
from tagstream.stores.base import DOCUMENTS
from tagstream.stores.sqlite import SqliteStore
from tagstream.text import taggers
from tagstream.text.posts import shared_analyzer
from tagstream.text.settings import with_defaults
from tagstream_services.api import Site
from tagstream_services.cli import tagstream
from tagstream_services.gateway.batching import WriteBatcher
from tagstream_services.pipeline import PIPELINE, POSTS
from tagstream_services.runtime.deployment import Deployment
from tagstream_services.sites.keys import KEYS, create_key, read_keys
from tagstream_services.sites.policy import POLICY
from tagstream_services.sites.results import latest_result
from tagstream_services.sites.settings import TEXT
from tagstream_services.sites.webhooks import SETTING, WEBHOOK
from tagstream_services.sites.weights import FEATURE_LIST, WEIGHTS
from tests.gateway.served import TOPICS, Served, refusal
from tests.kafka.pipeline import eventually, post

JUNK = b"\xff\xff\xff"
SOUND_WEIGHTS = MetaClassifier.serialize(MetaClassifier().state)
NEW_POST = {"text": "how long does kimchi ferment", "tags": ["fermentation"]}


def overwrite(table, records):
    def apply(state, site):
        with closing(SqliteStore(state)) as store:
            store.write(records={(site, table): records})

    return apply


def overwrite_a_ledger_entry(state, site):
    with closing(sqlite3.connect(state / "tagstream.db", timeout=30)) as db, db:
        assert db.execute("UPDATE ledger SET entry = ? WHERE site = ? AND post = 'coffee'", (JUNK, site)).rowcount


class Damage(NamedTuple):
    apply: Callable
    cause: str  # what the error must say


DAMAGE = {  # by the name of the site that has it
    "size": Damage(overwrite(DOCUMENTS, {WEIGHTS: bytes(40)}), "weights have 40 bytes"),
    "list": Damage(overwrite(DOCUMENTS, {WEIGHTS: SOUND_WEIGHTS, FEATURE_LIST: b"0ther"}), "feature list '0ther'"),
    "ledger": Damage(overwrite_a_ledger_entry, "an entry of site ledger cannot be read"),
    "policy": Damage(overwrite(DOCUMENTS, {POLICY: JUNK}), "miss cost and tag rules"),
    "text": Damage(overwrite(DOCUMENTS, {TEXT: JUNK}), "stored text settings"),
    "keys": Damage(overwrite(DOCUMENTS, {KEYS: JUNK}), "stored keys"),
    "hook": Damage(overwrite(WEBHOOK, {SETTING: JUNK}), "webhook"),
}
REPAIRABLE = "size", "list", "policy", "keys", "hook"
each_damaged_site = pytest.mark.parametrize("site", DAMAGE)


def teach(state, *sites):
    """Returns each site's secret key."""
    with Deployment(state).open(PIPELINE) as runtime:
        runtime.send(POSTS, [post(tag, text, [tag], site) for site in sites for tag, text in TOPICS.items()])
        return {site: create_key(runtime.store, site, "secret") for site in sites}


def status(state, site):
    return CliRunner().invoke(tagstream, ["status", "--site", site, "--state", str(state)], catch_exceptions=False)


def site_errors(families, site):
    samples = (sample for family in families for sample in family.samples)
    return sum(one.value for one in samples if one.name == "tagstream_site_errors_total" and one.labels["site"] == site)


def served_errors(server, site):
    return site_errors(text_string_to_metric_families(server.http.get("/metrics").text), site)


def in_trouble(client):
    return client("GET", "/dashboard").raise_for_status().json()["trouble"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It starts on state that is damaged already. `server.clients` has a client for each site."""
    server = Served(tmp_path_factory.mktemp("trouble"))
    damaged = [*DAMAGE, *(f"repair-{site}" for site in REPAIRABLE)]
    keys = teach(server.state, *damaged, "healthy", "running")
    for site in damaged:
        DAMAGE[site.removeprefix("repair-")].apply(server.state, site)
    server.clients = {site: server.site(site, key) for site, key in keys.items()}
    with server:
        yield server


def test_a_bad_post_a_bad_setting_and_damaged_state_have_their_own_types(tmp_path):
    teach(tmp_path, "default")
    DAMAGE["size"].apply(tmp_path, "default")
    with Site(state=tmp_path) as site:
        calls = {
            InvalidPost: lambda: site.learn([{"id": 1}]),
            InvalidSetting: lambda: site.configure(miss_cost="lots"),
            DamagedState: lambda: site.learn([NEW_POST | {"id": 1}]),
        }
        for kind, call in calls.items():
            with pytest.raises(InvalidInput) as raised:
                call()
            assert [other for other in calls if isinstance(raised.value, other)] == [kind]


@pytest.mark.parametrize("site", [site for site in DAMAGE if site != "keys"])  # only the gateway reads keys
def test_a_healthy_site_in_the_same_batch_is_acknowledged_and_learned(tmp_path, monkeypatch, site):
    teach(tmp_path, site, "healthy")
    DAMAGE[site].apply(tmp_path, site)
    events, batches = [post(n, site=name) for n, name in enumerate(("healthy", site, "healthy"))], []
    errors_before = site_errors(REGISTRY.collect(), site)
    with Deployment(tmp_path).open(PIPELINE) as runtime, closing(WriteBatcher(runtime)) as writes:
        send = runtime.send
        monkeypatch.setattr(runtime, "send", lambda topic, batch: batches.append(batch) or send(topic, batch))

        async def write_together():
            return await asyncio.gather(*(writes.write([event]) for event in events), return_exceptions=True)

        first, error, last = asyncio.run(write_together())
        assert [sorted(event.id for event in batch) for batch in batches] == [["0", "1", "2"]]
        assert (first, type(error), last) == (None, DamagedState, None)
        assert error.site == site
        assert DAMAGE[site].cause in str(error)
        assert not writes.failing, "or the next writes of every site would be refused"
        assert runtime.store.size(ModelId("healthy")).posts == len(TOPICS) + 2
        assert [bool(latest_result(runtime.store, event.site, event.id)) for event in events] == [True, False, True]
    assert site_errors(REGISTRY.collect(), site) > errors_before


def test_damaged_keys_are_damaged_state(server):
    with server.store() as store, pytest.raises(DamagedState, match=DAMAGE["keys"].cause):
        read_keys(store, "keys")


def test_a_setting_that_this_process_cannot_follow_stops_only_its_site(tmp_path, monkeypatch):
    spacy = with_defaults(TextSettings(tagger="spacy")).SerializeToString()
    overwrite(DOCUMENTS, {TEXT: spacy})(tmp_path, "spacy")
    monkeypatch.setitem(taggers.SPACY_MODELS, "en", "en_absent_sm")
    shared_analyzer.cache_clear()
    with Deployment(tmp_path).open(PIPELINE) as runtime:
        faults = runtime.send(POSTS, [post(1, site="spacy"), post(1, site="healthy")])
        assert {site: type(error) for site, error in faults.items()} == {"spacy": InvalidSetting}
        assert "en_absent_sm" in str(faults["spacy"])
        assert [runtime.store.size(ModelId(site)).posts for site in ("spacy", "healthy")] == [0, 1]


@each_damaged_site
def test_its_writes_get_503_and_another_sites_do_not(server, site):
    troubled, healthy = server.clients[site], server.clients["healthy"]
    refused = [
        troubled("PUT", "/posts/new", json=NEW_POST),
        troubled("POST", "/posts", content=json.dumps(NEW_POST | {"id": "new"})),
        troubled("DELETE", "/posts/new"),
    ]
    assert [refusal(response) for response in refused] == [(503, "site")] * 3
    assert "retry-after" in refused[0].headers
    assert "tagstream status" in refused[0].json()["detail"]
    assert str(server.state) not in refused[0].text
    healthy.put(site, f"a word{site}", [f"tag of {site}"])
    assert healthy.suggested(f"word{site}")[0] == f"tag of {site}"


@pytest.mark.parametrize("site", [site for site in DAMAGE if site != "hook"])
def test_a_suggest_request_is_told_that_the_site_is_at_fault(server, site):
    assert refusal(server.clients[site]("POST", "/suggest", json={"text": "espresso"})) == (503, "site")


def test_suggestions_need_no_webhook(server):
    assert server.clients["hook"].suggested("espresso")[0] == "coffee"


@each_damaged_site
def test_status_fails_and_names_the_cause(server, site):
    shown = status(server.state, site)
    (error,) = [line for line in shown.stderr.splitlines() if line.startswith("Error: ")]
    assert shown.exit_code == 1
    assert DAMAGE[site].cause in error


def test_the_status_of_a_healthy_site_only_warns_of_others(server):
    shown = status(server.state, "healthy")
    assert shown.exit_code == 0
    assert "Warning: site policy is in trouble" in shown.stderr


@each_damaged_site
def test_the_error_count_keeps_rising_and_the_log_has_the_cause(server, site):
    before = served_errors(server, site)
    eventually(lambda: served_errors(server, site) > before)  # with no request, so that an alert stays on
    assert served_errors(server, "healthy") == 0
    logged = [json.loads(line) for line in server.log.read_text().splitlines() if line.endswith("}")]
    assert any(line.get("site") == site and DAMAGE[site].cause in line["message"] for line in logged)


@pytest.mark.parametrize("site", REPAIRABLE)
def test_after_a_repair_the_post_can_be_sent_again(server, site):
    client = server.clients[name := f"repair-{site}"]
    assert refusal(client("PUT", "/posts/new", json=NEW_POST)) == (503, "site")
    server.run("repair", "--site", name)
    if site == "keys":  # they are gone, and the site stays closed
        eventually(lambda: client("GET", "").status_code == 401)
        client.key = server.make_key(name)
    client.put("new", **NEW_POST)
    assert client("GET", "").json()["posts"] == len(TOPICS) + 1
    assert client.suggested("kimchi")[0] == "fermentation"
    assert status(server.state, name).exit_code == 0
    eventually(lambda: not in_trouble(client))


def test_a_repair_says_what_it_cannot_mend(server):
    with pytest.raises(DamagedState, match=r"text settings .* restore the site from a backup"):
        server.run("repair", "--site", "text")


def test_a_decider_that_has_trained_goes_on_with_the_weights_in_its_memory(server):
    client = server.clients["running"]
    client.put("first", "sour espresso", ["coffee"])
    DAMAGE["size"].apply(server.state, "running")
    assert in_trouble(client)
    client.put("new", **NEW_POST)
    assert client("GET", "").json()["posts"] == len(TOPICS) + 2
    assert client.suggested("kimchi")[0] == "fermentation"
    assert status(server.state, "running").exit_code == 1


def test_the_dashboard_says_so(server, page):
    for site in ("healthy", *DAMAGE):
        page.goto(f"{server.url}/dashboard?site={site}")
        expect(page.get_by_role("status")).to_contain_text("needs its secret key", timeout=15_000)
        page.get_by_label("Secret key").fill(server.clients[site].key)
        page.get_by_role("button", name="Connect").click()
        if site == "healthy":
            expect(page.locator("#feed h3").first).to_be_visible(timeout=15_000)
            expect(page.get_by_role("status")).not_to_contain_text("trouble")
        else:
            expect(page.get_by_role("status")).to_have_text("This site is in trouble", timeout=15_000)
        page.evaluate("sessionStorage.clear()")
