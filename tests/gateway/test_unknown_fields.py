import json

import pytest

from tagstream_services.gateway.unknown_fields import MAX_NAME_LENGTH, MAX_NAMES
from tests.gateway.served import Served, refusal

MISNAMED = {"text": "a dense loaf", "labels": ["baking"]}
WHOLE = {"id": 1, "text": "a", "tags": [], "version": 1, "created_at": "2024-05-17", "deleted": False}


def lines(*posts):
    return "\n".join(map(json.dumps, posts))


def test_a_put_is_taken_and_names_what_it_ignored(served):
    site = served.site().teach()
    response = site("PUT", "/posts/baking", json=MISNAMED)
    assert (response.status_code, response.json()) == (202, {"ignored": ["labels"]})
    assert site("GET", "").json()["posts"] == 2


@pytest.mark.parametrize("query", ["", "?strict=true"])
def test_a_put_of_known_fields_has_an_empty_answer(served, query):
    response = served.site()("PUT", f"/posts/1{query}", json=WHOLE)
    assert (response.status_code, response.content) == (202, b"")


def test_a_strict_put_changes_nothing(served):
    site = served.site().teach()
    assert refusal(site("PUT", "/posts/baking?strict=true", json=MISNAMED)) == (422, "labels")
    assert refusal(site("PUT", "/posts/baking?strict=ture", json=MISNAMED)) == (422, "strict")
    assert site("GET", "").json()["posts"] == 3


def test_bulk_names_each_field_once_or_refuses_its_lines(served):
    site, body = served.site(), lines(MISNAMED | {"id": 2}, WHOLE, MISNAMED | {"id": 3, "Tags": []})
    assert site("POST", "/posts", content=body).json() == {"accepted": 3, "refused": [], "ignored": ["labels", "Tags"]}
    receipt = site("POST", "/posts?strict=true", content=body).json()
    assert [(row["line"], row["field"]) for row in receipt.pop("refused")] == [(1, "labels"), (3, "labels")]
    assert receipt == {"accepted": 1}


def test_the_answer_is_bounded(served):
    site, post = served.site(), {"text": "a"} | {f"{n}\r\n" + "é" * 100: 1 for n in range(1000)}
    ignored = site("PUT", "/posts/1", json=post).json()["ignored"]
    assert (len(ignored), set(map(len, ignored))) == (MAX_NAMES, {MAX_NAME_LENGTH})
    assert refusal(site("PUT", "/posts/1?strict=1", json=post)) == (422, ignored[0])


def test_other_routes(served):
    site, question = served.site().teach(), {"id": 1, "question": "Who?", "passages": [], "replies": []}
    for asked in (site, served.site()):
        assert asked("POST", "/suggest", json=MISNAMED).json()["ignored"] == ["labels"]
    assert refusal(site("POST", "/suggest?strict=true", json=MISNAMED)) == (422, "labels")
    assert refusal(site("POST", "/answer?strict=true", json=question)) == (422, "replies")
    assert refusal(site("PUT", "/moderation/aliases/a?strict=true", json={"target": "b", "to": "c"})) == (422, "to")


def test_a_strict_server_cannot_be_talked_out_of_it(tmp_path):
    with Served(tmp_path, "--strict-fields") as server:
        site = server.site().teach()
        assert refusal(site("PUT", "/posts/baking?strict=false", json=MISNAMED)) == (422, "labels")
        assert site("POST", "/posts", content=lines(MISNAMED | {"id": "baking"})).json()["accepted"] == 0
        assert site("GET", "").json()["posts"] == 3
