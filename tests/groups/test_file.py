"""The groups file, and what follows from it without Kafka or Redis."""

import re
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from click.testing import CliRunner

from deploy.local.nginx_server import NginxServer
from deploy.local.process import HOST
from tagstream.errors import InvalidSetting, Unavailable
from tagstream.events import now_ms
from tagstream_services.cli import tagstream
from tagstream_services.gateway.other_groups import refuse_other_groups
from tagstream_services.runtime.kafka.other_groups import UNLISTED_WAIT_MS, refusal_of
from tagstream_services.runtime.kafka.site_groups import GroupsFile, Membership
from tests.groups.layout import Layout

A = '[groups.a]\ntopic_prefix = "a"\nredis = "redis://:secret@127.0.0.1/0"\nsites = ["cooking"]\n'
B = '[groups.b]\ntopic_prefix = "b"\nredis = "redis://127.0.0.1/1"\n'


@pytest.fixture
def layout(tmp_path):
    """Nothing connects to these addresses."""
    groups = {name: {"topic_prefix": name, "redis": f"redis://{HOST}/{n}"} for n, name in enumerate("ab")}
    groups["a"]["sites"], groups["b"]["sites"] = ["cooking"], ["physics"]
    return Layout(tmp_path, f"{HOST}:9092", groups)


@pytest.fixture
def in_a(layout):
    return Membership(file := GroupsFile(layout.path), file.current().named("a"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no table [groups.NAME]"),
        ("[groups.a", "Expected ']'"),
        ("groups = 1", "`groups` must be a table"),
        (A.replace("groups.a", "group.a"), "the file has the key 'group'"),
        (A.replace("sites", "site"), "group a has the key 'site'"),
        (A.replace("groups.a", 'groups."a;b"'), "name 'a;b' must be"),
        (A.replace('topic_prefix = "a"', ""), "group a needs `topic_prefix`"),
        (A.replace('"a"', '"a b"'), "the topic prefix must be"),
        (A.replace('["cooking"]', '"cooking"'), "`sites` of group a must be a list of strings"),
        (A.replace("cooking", "a|b"), "site 'a|b' must be"),
        (A + 'gateways = ["host:80; deny all"]', "must be given as HOST:PORT"),
        (A + B + 'sites = ["cooking"]', "site cooking is in both group a and group b"),
        (A + B.replace('"b"', '"a"'), "groups a and b have the same `topic_prefix`"),
        (A + B.replace("127.0.0.1/1", ":secret@127.0.0.1/0"), "groups a and b have the same `redis`"),
        (A + B + '[moving]\ncooking = "a"', "site cooking is in group a already"),
        (A + B + '[moving]\ncooking = "c"', "no group 'c', only a, b"),
        (A + B + '[moving]\nphysics = "b"', "site physics is in no group"),
        (A + B + '[moving]\nexample.org = "b"', 'must be "SITE" = "GROUP"'),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (path := tmp_path / "groups.toml").write_text(content)
    with pytest.raises(InvalidSetting, match=f"groups.toml: .*{re.escape(cause)}") as raised:
        GroupsFile(path)
    assert "secret" not in str(raised.value)


def test_a_running_process_follows_the_file_and_outlasts_a_bad_one(layout, in_a, caplog):
    layout.groups["c"] = {"topic_prefix": "c", "redis": f"redis://{HOST}/2"}
    layout.put("baking", "a")
    in_a.check("baking", writing=True)
    assert {site: group.name for site, group in in_a.file.current().sites.items()} == {
        "cooking": "a",
        "baking": "a",
        "physics": "b",
    }
    for damage in (lambda: layout.path.write_text("[groups"), layout.path.unlink):
        damage()
        in_a.check("baking")
        in_a.check("cooking")
    assert caplog.text.count("its last good version stays in use") == 2

    layout.put("baking", "a", moving_to="b")
    in_a.check("baking")
    with pytest.raises(Unavailable, match="moving to group b"):
        in_a.check("baking", writing=True)
    layout.groups["a"]["redis"] = f"redis://{HOST}/3"
    layout.save()
    with pytest.raises(InvalidSetting, match="another Redis: restart"):
        in_a.check("cooking")


def test_a_service_holds_what_may_become_its_own_and_sets_aside_the_rest(layout, in_a):
    def holds(site, age_ms=0):
        return now_ms() - age_ms > refusal_of(in_a, site).held_after_ms

    assert refusal_of(None, "physics") is refusal_of(in_a, "cooking") is None
    assert (holds("physics"), holds("unlisted"), holds("unlisted", UNLISTED_WAIT_MS)) == (False, True, False)
    layout.put("physics", "b", moving_to="a")
    layout.put("cooking", "a", moving_to="b")
    assert holds("physics", UNLISTED_WAIT_MS)
    assert refusal_of(in_a, "cooking") is None


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("PUT", "/v1/sites/cooking/posts/1", None),
        ("GET", "/v1/sites", None),
        ("GET", "/v1/sites/physics", 503),
        ("PUT", "/v1/sites/physics/posts/a\nb", 503),
        ("POST", "/connectors/physics", 503),
        ("POST", "/v1/sites/Cooking/suggest", 404),
        ("POST", "/v1/sites/leaving/suggest", None),
        ("POST", "/v1/sites/leaving/similar", None),
        ("POST", "/v1/sites/leaving/audit", None),
        ("GET", "/v1/sites/leaving/tags", None),
        ("PUT", "/v1/sites/leaving/posts/suggest", 503),
        ("DELETE", "/v1/sites/leaving/moderation/blocked/x", 503),
        ("POST", "/connectors/leaving", 503),
    ],
)
def test_what_a_gateway_refuses(layout, in_a, method, path, status):
    layout.put("leaving", "a", moving_to="b")
    refusal = refuse_other_groups(in_a, {"method": method, "path": path})
    assert (refusal and refusal.status) == status


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["status", "--site", "baking"], "site baking is in no group"),
        (["status", "--site", "cooking", "--redis", f"redis://{HOST}/0"], "takes the place of --redis"),
        (["run", "scorer"], "needs --group: one of a, b"),
        (["dead-letters", "list", "--group", "c"], "no group 'c'"),
        (["groups", "copy", "--site", "cooking"], "site cooking is not moving"),
        (["groups", "drop", "--site", "cooking", "--group", "a", "--force"], "site cooking is in group a"),
    ],
)
def test_a_command_names_what_it_lacks(layout, arguments, cause):
    with pytest.raises(InvalidSetting, match=cause):
        layout.invoke(*arguments)


def test_a_state_folder_overrides_the_variables_of_groups(layout, tmp_path):
    variables = {"TAGSTREAM_GROUPS_FILE": str(layout.path), "TAGSTREAM_KAFKA": layout.kafka}
    result = CliRunner(env=variables).invoke(tagstream, ["configure", "--state", str(tmp_path / "state")])
    assert (result.exit_code, (tmp_path / "state").exists()) == (0, True)


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.send_header("Reached", f"{self.server.group} {self.path}")
        self.end_headers()


def test_nginx_sends_each_of_a_thousand_sites_to_its_group(layout, tmp_path):
    with pytest.raises(InvalidSetting, match="group a needs `gateways"):
        layout.nginx_config()
    long_names = [f"{number:.<64}" for number in range(1000)]
    layout.groups["a"]["sites"] += ["default", "a.b", *long_names[::2]]
    layout.groups["b"]["sites"] += ["Cooking", "cooking2", "a-b", *long_names[1::2]]
    with ExitStack() as stack:
        for name, table in layout.groups.items():
            server = stack.enter_context(HTTPServer((HOST, 0), Echo))
            server.group, table["gateways"] = name, [f"{HOST}:{server.server_port}"]
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
        layout.save()
        proxy = NginxServer(tmp_path / "nginx", "http://$tagstream_group", http=layout.nginx_config())
        http = stack.enter_context(httpx.Client(base_url=stack.enter_context(proxy).url, verify=False, trust_env=False))
        for name, table in layout.groups.items():
            for site in (*table["sites"][:4], table["sites"][-1]):
                post = f"/v1/sites/{site}/posts/x%2F..%2F..%2F..%2Fphysics"
                for path in (f"/v1/sites/{site}", f"/v1/sites/{site}?strict=true", f"/connectors/{site}", post):
                    assert http.get(path).headers["reached"] == f"{name} {path}"
        assert http.get("/dashboard").status_code == 204
