"""Audits and reviews over HTTP."""

import multiprocessing
from contextlib import closing

import pytest

from tagstream_services.gateway.audits import AuditRunner
from tagstream_services.runtime.deployment import Deployment
from tests.audit.planted import DOUBTFUL, MISSING, pairs, planted_lines
from tests.gateway.served import refusal
from tests.kafka.pipeline import eventually


def every(site, path, name, **query):
    """All pages, of one item each."""
    found, offset = [], 0
    while offset is not None:
        page = site("GET", path, params={"offset": offset, "limit": 1, **query}).raise_for_status().json()
        found, offset = found + page[name], page["next"]
    return found


def decide(site, post, tag, problem, verdict):
    return site("POST", "/reviews", json={"id": post, "tag": tag, "problem": problem, "verdict": verdict})


def test_an_audit_is_paged_reviewed_and_saved_and_follows_the_posts(served):
    site = served.site()
    assert refusal(site("POST", "/audit")) == (404, "site")
    site("POST", "/posts", content=planted_lines()).raise_for_status()
    assert refusal(site("GET", "/audit/findings")) == (404, "site")
    assert [site("POST", "/audit").status_code for _ in range(2)] == [202, 202]
    progress = eventually(lambda: (now := site("GET", "/audit").json())["finished_at_ms"] and now, 120)
    assert (progress["state"], progress["judged"], progress["posts"]) == ("done", 68, 68)

    found = every(site, "/audit/findings", "findings")
    assert (pairs(found, "doubtful"), pairs(found, "missing")) == (DOUBTFUL, MISSING)
    assert every(site, "/audit/findings", "findings", problem="missing") == [
        f for f in found if f["problem"] == "missing"
    ]
    assert site("GET", "/audit/findings.csv").content.decode() == served.run(
        "audit", "--csv", "--site", site.name
    ).replace("\n", "\r\n")
    (proposal,) = every(site, "/audit/proposals", "proposals")
    assert ({proposal["tag"], proposal["target"]}, proposal["reason"]) == ({"sign-up", "signup"}, "spelling")

    assert decide(site, "lacking", "printing", "missing", "accepted").status_code == 204
    assert decide(site, "007", "printing", "doubtful", "dismissed").status_code == 204
    assert [one["id"] for one in every(site, "/reviews", "reviews")] == ["007", "lacking"]
    assert [one["id"] for one in every(site, "/reviews", "reviews", state="accepted")] == ["lacking"]
    assert site("GET", "/reviews.csv").text.splitlines()[1].startswith('"lacking","add","printing"')
    assert refusal(site("POST", "/reviews/apply")) == (409, "site")

    site("PATCH", "/posts/untagged", json={"tags": ["network"]}).raise_for_status()
    for erased in ("wrong", "signup-1", "signup-2"):
        site("POST", "/erasures", json={"post": erased}).raise_for_status()
    assert refusal(decide(site, "untagged", "network", "missing", "accepted")) == (409, "id")
    assert decide(site, "007", "printing", "doubtful", None).status_code == 204
    found = every(site, "/audit/findings", "findings")
    assert (pairs(found, "doubtful"), pairs(found, "missing")) == ({("007", "printing")}, set())
    assert not every(site, "/audit/proposals", "proposals")


@pytest.mark.parametrize("field", ["id", "tag", "problem", "verdict"])
def test_a_verdict_needs_each_field(served, field):
    body = {"id": "1", "tag": "login", "problem": "missing", "verdict": None}
    del body[field]
    assert refusal(served.site()("POST", "/reviews", json=body)) == (422, field)


def test_audits_take_turns_and_outlast_a_killed_process_and_end_with_the_server(tmp_path, caplog):
    others = set(multiprocessing.active_children())

    def processes():
        return set(multiprocessing.active_children()) - others

    with closing(AuditRunner(Deployment(tmp_path))) as audits:
        audits.start("first")
        audits.start("second")
        (first,) = eventually(processes)
        assert audits.status("second").state == "waiting"
        first.kill()
        eventually(lambda: processes() - {first})
        assert (audits.status("first").state, audits.status("second").state) == ("failed", "running")
    assert not processes()
    assert "the audit of site first has failed" in caplog.text
