"""Two groups of real services on one Kafka, each with a Redis server of its own, behind one nginx."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from deploy.local import free_port
from deploy.local.nginx_server import NginxServer
from deploy.local.process import HOST
from deploy.local.services import SERVICES, Service
from tagstream.messages_pb2 import Event
from tagstream_services.api import Site
from tagstream_services.sites.models import serving_model
from tests.gateway.served import TOPICS, Served, SiteClient, refusal
from tests.groups.layout import Layout
from tests.kafka.pipeline import Pipeline, eventually, fresh_settings, post
from tests.publisher.receiver import SECRET, Receiver

pytestmark = pytest.mark.whole_stack


@pytest.fixture(scope="module")
def two(kafka, tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    with ExitStack() as stack:
        groups = {
            name: stack.enter_context(Pipeline(folder / name, fresh_settings(kafka, partitions=1))) for name in "ab"
        }
        tables = {
            name: {"topic_prefix": one.settings.topic_prefix, "redis": one.redis.url} for name, one in groups.items()
        }
        layout = Layout(folder, kafka, tables)
        for name, group in groups.items():
            place = [*layout.options, "--group", name]
            for service in SERVICES:
                instance = Service(service, group.folder / service, kafka=kafka, redis="", metrics_port=free_port())
                instance._options = [*place, "--metrics-port", str(instance.metrics_port)]
                group.instances.append(instance)
            group.instances.append(Served(group.folder / "gateway", "--require-keys", place=place))
            tables[name]["gateways"] = [f"{HOST}:{group['gateway'].ports[0]}"]
        instances = [instance for group in groups.values() for instance in group.instances]
        for instance in instances:
            instance.launch()
        for instance in instances:
            instance.wait_until_ready()
        layout.save()
        proxy = stack.enter_context(
            NginxServer(folder / "nginx", "http://$tagstream_group", http=layout.nginx_config())
        )
        http = stack.enter_context(httpx.Client(base_url=proxy.url, verify=False, trust_env=False, timeout=30))

        def update_proxy():
            proxy.http = layout.nginx_config()
            proxy.restart()

        def add_site(site, group):
            layout.put(site, group)
            update_proxy()
            client = SiteClient(http, site, layout.run("keys", "create", "--site", site).strip()).teach()
            eventually(lambda: client("GET", "").json()["posts"] == 3)
            eventually(lambda: client.suggested(TOPICS["coffee"])[:1] == ["coffee"])
            return client

        yield SimpleNamespace(**groups, layout=layout, add_site=add_site, update_proxy=update_proxy)


def posts_in(group, site):
    return group.store.size(serving_model(group.store, site)).posts


def test_each_site_is_in_its_own_group_alone(two):
    cooking, _ = two.add_site("cooking", "a"), two.add_site("physics", "b")
    with Site("physics", kafka=two.layout.kafka, groups_file=two.layout.path) as site:
        site.learn([{"id": 1, "text": "Why is the sky blue?", "tags": ["optics"]}])
        assert site.suggest("A blue sky").tags[0] == "optics"
    assert two.layout.status("physics").items() >= {"group": "b", "posts": 4, "errors": []}.items()
    assert two.layout.status("cooking").items() >= {"group": "a", "posts": 3, "errors": []}.items()
    assert "physics" not in {Event.FromString(record.value).site for record in two.a.records("posts")}

    misrouted = two.b["gateway"].site("cooking", cooking.key)("PUT", "/posts/9", json={"text": "Rye", "tags": ["rye"]})
    assert refusal(misrouted) == (503, "site")
    two.b.send([post(9, site="cooking"), post(1, site="early")])
    letter = json.loads(eventually(lambda: two.layout.run("dead-letters", "list", "--json", "--group", "b")))
    assert letter["reason"] == misrouted.json()["detail"] == "site cooking is in group a, and this is group b"
    assert not {"cooking", "early"} & set(two.b.store.sites())
    two.layout.put("early", "b")
    eventually(lambda: posts_in(two.b, "early") == 1)
    assert two.layout.invoke("groups", "check").stderr == ""


def test_a_site_moves_with_its_fingerprint_key_webhook_and_results(two):
    layout, site, at = two.layout, two.add_site("bikes", "a"), ("--site", "bikes")
    with Receiver().listen() as receiver:
        layout.run("webhook", "set", receiver.url, "--secret", SECRET, *at)
        layout.run("tags", "block", "knives", *at)
        for number in range(40):  # so that the old topic's offsets are above the new one's
            site.put("chain", f"Oil for a chain, take {number}", ["chain"])
        layout.put("bikes", "a", moving_to="b")
        assert refusal(site("PUT", "/posts/late", json={"text": "Late"})) == (503, "site")
        layout.run("groups", "copy", *at)
        assert site.suggested(TOPICS["coffee"])[0] == "coffee"
        before, result = layout.status("bikes"), site("GET", "/posts/chain/suggestions").raise_for_status().json()
        assert (before["group"], before["moving_to"], before["posts"]) == ("a", "b", 4)

        layout.put("bikes", "b")
        assert refusal(site("GET", "")) == (503, "site")
        two.update_proxy()
        assert layout.status("bikes").items() >= {"group": "b", "fingerprint": before["fingerprint"]}.items()
        assert site("GET", "/posts/chain/suggestions").json() == result
        assert site.suggested(TOPICS["coffee"])[0] == "coffee"
        assert "knives" not in site.suggested(TOPICS["knives"])
        assert site("DELETE", "/posts/chain").status_code == 202
        eventually(lambda: posts_in(two.b, "bikes") == 3)
        eventually(lambda: [call for call in receiver.calls if call.type == "suggestions.deleted"])

    assert "spare copy of site bikes" in layout.invoke("groups", "check").stderr
    layout.run("groups", "drop", *at, "--group", "a")
    assert layout.invoke("groups", "check").stderr == ""
    two.add_site("staying", "a")
    two.a.wipe_redis()
    eventually(lambda: posts_in(two.a, "staying") == 3)
    assert "bikes" not in {model.site for model in two.a.store.models()}


def test_one_group_serves_while_the_other_is_down(two):
    lost, serving = two.add_site("lost", "a"), two.add_site("serving", "b")
    for server in (*two.a.instances, two.a.redis):
        server.kill()
    serving.put("sky", "Why is the sky blue?", ["optics"])
    eventually(lambda: serving.suggested("A blue sky")[:1] == ["optics"])
    assert two.layout.status("serving")["errors"] == []
    assert lost("GET", "").status_code == 502
    assert all(serving._http.get("/dashboard").is_success for _ in range(2))
    status = two.layout.status("lost")
    assert (status["group"], len(status["errors"])) == ("a", 1)
