import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest

from tagstream.ledger import ModelId
from tests.gateway.served import TOPICS, Served, refusal
from tests.kafka.pipeline import eventually

SAMPLE = Path(__file__).parents[2] / "examples/sample.jsonl"


def test_the_next_request_sees_a_new_tag_and_then_its_deletion(served):
    site = served.site().teach()
    site.put(1, "How long does kimchi ferment?", ["fermentation"])
    assert site.suggested("kimchi too sour")[0] == "fermentation"
    assert "fermentation" not in site.suggested("kimchi too sour", tags=["Fermentation"])
    assert site("DELETE", "/posts/1").status_code == 202
    assert "fermentation" not in site.suggested("kimchi too sour")
    assert refusal(site("GET", "/posts/1/suggestions")) == (404, "id")


@pytest.mark.parametrize("post_id", ["a/b c", "вопрос/7", "a/suggestions", "/a//", "50%?#", "%2F", "line\n", "nul\0"])
def test_an_id_is_any_text(served, post_id):
    site, path = served.site().teach(), quote(post_id, safe="")
    site.put(path, "sour espresso")
    result = site("GET", f"/posts/{path}/suggestions").json()
    assert (result["id"], result["suggestions"][0]["tag"]) == (post_id, "coffee")


def test_versions_order_edits_and_deletions(served):
    site = served.site()
    site.put(1, "kimchi", ["new"], version=5)
    site.put(1, "kimchi", ["old"], version=4)
    site("DELETE", "/posts/1?version=3")
    assert site.suggested("kimchi") == ["new"]
    site("DELETE", "/posts/1?version=6")
    assert site.suggested("kimchi") == []


def test_a_bulk_call_reports_each_refused_line_and_keeps_the_rest(served):
    lines = [
        b'\xef\xbb\xbf{"id": 1, "text": "a loaf", "tags": ["baking"]}',
        b'{"id": 2}',
        b"",
        b"id,text",
        '{"id": 3, "text": "two\u2028lines", "tags": ["odd"]}'.encode(),
        b'{"id": 4, "text": "caf\xe9"}',
        b'{"id": 1, "deleted": true}',
    ]
    site = served.site()
    response = site("POST", "/posts", content=b"\r\n".join(lines))
    assert (response.status_code, response.json()["accepted"]) == (202, 3)
    assert [(row["line"], row["field"]) for row in response.json()["refused"]] == [
        (2, "text"),
        (4, "line"),
        (6, "line"),
    ]
    assert site("GET", "").json() == {"site": site.name, "posts": 1, "tags": 1}


def test_concurrent_requests_each_get_their_own_answer(served):
    site, topics = served.site().teach(), list(TOPICS) * 30
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda tag: site.suggested(TOPICS[tag])[0], topics)) == topics


def test_an_unknown_site_leaves_no_trace(served):
    site = served.site()
    assert site("POST", "/suggest", json={"text": "a"}).json() == {"suggestions": [], "abstention": "nothing_learned"}
    assert site("GET", "").json()["posts"] == 0
    assert site("GET", "/moderation").json() == {"blocked": [], "aliases": {}}
    assert refusal(site("GET", "/posts/1/suggestions")) == (404, "id")
    assert refusal(site("PUT", "/moderation/blocked/a")) == (404, "site")
    with served.store() as store:
        assert site.name not in store.sites()
    metrics = served.http.get("/metrics").text
    assert site.name not in metrics
    assert 'tagstream_http_requests_total{route="block_tag",status="404"}' in metrics


def test_commands_work_on_the_state_of_a_running_server(served):
    site = served.site().teach()
    served.run("replay", SAMPLE, "--site", site.name)
    eventually(lambda: "steak" in site.suggested("How long should a steak rest?"))
    assert json.loads(served.run("status", "--json", "--site", site.name))["posts"] == 153
    assert "knives" in served.run("suggest", "sharpen a blade", "--site", site.name)


def test_every_202_survives_a_crash(tmp_path):
    with Served(tmp_path) as server, ThreadPoolExecutor(16) as pool:
        site = server.site()
        list(pool.map(lambda number: site.put(number, "a private loaf", ["baking"]), range(100)))
        server.kill()
        with server.store() as store:
            assert store.size(ModelId(site.name)).posts == 100
    assert "private" not in server.log.read_text()
