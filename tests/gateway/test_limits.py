import pytest

from tagstream_services.gateway.settings import (
    MAX_BULK_BYTES,
    MAX_BULK_LINES,
    MAX_POST_REQUEST_BYTES,
    MAX_REQUEST_BYTES,
)
from tests.gateway.served import refusal

MAX_NESTING = 1024  # orjson's own
WRONG_FIELDS = [
    ({"text": None}, "text"),
    ({"text": 7}, "text"),
    ({"text": "a" * 4001}, "text"),
    ({"body": 7}, "body"),
    ({"body": "é" * (2**19 + 1)}, "body"),
    ({"category": True}, "category"),
    ({"category": "a" * 257}, "category"),
    ({"text": None, "category": "a"}, "text"),
    ({"tags": "a,b"}, "tags"),
    ({"tags": [True]}, "tags"),
    ({"tags": ["a"] * 101}, "tags"),
    ({"tags": ["a" * 257]}, "tags"),
]
WRONG_IN_A_POST = [
    ({"version": -1}, "version"),
    ({"version": 2**64}, "version"),
    ({"created_at": "yesterday"}, "created_at"),
    ({"deleted": "yes"}, "deleted"),
    ({"id": 2}, "id"),
]


@pytest.mark.parametrize(("fields", "field"), WRONG_FIELDS + WRONG_IN_A_POST)
def test_a_wrong_post_names_its_field(served, fields, field):
    assert refusal(served.site()("PUT", "/posts/1", json={"text": "a"} | fields)) == (422, field)


@pytest.mark.parametrize(("fields", "field"), [*WRONG_FIELDS, ({"limit": 0}, "limit"), ({"limit": "5"}, "limit")])
def test_a_wrong_suggest_request_names_its_field(served, fields, field):
    assert refusal(served.site()("POST", "/suggest", json={"text": "a"} | fields)) == (422, field)


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"{", b'{"text": "\xff"}', b'{"text": "\\ud800"}', b"[" * 500_000], ids=len
)
@pytest.mark.parametrize("route", [("POST", "/suggest"), ("PUT", "/posts/1")])
def test_a_body_that_is_no_json_object(served, route, body):
    assert refusal(served.site()(*route, content=body)) == (422, "body")


@pytest.mark.parametrize(("depth", "status"), [(MAX_NESTING, 200), (MAX_NESTING + 2, 422)])
def test_nesting(served, depth, status):
    body = '{"text": "a", "more": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"
    assert served.site()("POST", "/suggest", content=body).status_code == status


def test_the_largest_post_is_taken(served):
    site, tags = served.site(), [chr(0x20000 + number) * 256 for number in range(100)]
    site.put("é" * 256, "word " * 800, tags, version=2**63 - 1)
    assert site("GET", "").json() == {"site": site.name, "posts": 1, "tags": 100}
    request = {"text": "word " * 800, "tags": tags, "limit": 100, "explain": True}
    assert site("POST", "/suggest", json=request).status_code == 200


def test_too_much_is_refused_whole(served):
    site, line = served.site(), b'{"id": 1, "text": "a", "tags": ["a"]}\n'
    assert refusal(site("POST", "/suggest", content=b" " * (MAX_POST_REQUEST_BYTES + 1))) == (413, "body")
    assert refusal(site("PUT", "/posts/1", content=iter([b" " * MAX_POST_REQUEST_BYTES, b" "]))) == (413, "body")
    assert refusal(site("POST", "/answer", content=b" " * (MAX_REQUEST_BYTES + 1))) == (413, "body")
    assert refusal(site("POST", "/posts", content=line + b" " * MAX_BULK_BYTES)) == (413, "body")
    assert refusal(site("POST", "/posts", content=line * (MAX_BULK_LINES + 1))) == (413, "body")
    assert site("GET", "").json()["posts"] == 0


@pytest.mark.parametrize("item", [[], 1.5, "", "\\", '"'], ids=repr)
def test_only_long_strings_may_make_a_request_large(served, item):
    site, body = served.site(), '\\",' * (MAX_REQUEST_BYTES // 3)
    assert site("POST", "/suggest", json={"text": "\\", "body": body, "more": [item] * 100}).status_code == 200
    assert refusal(site("POST", "/suggest", json={"text": "a", "more": [item] * 500_000})) == (413, "body")


def test_wrong_paths_and_headers(served):
    site = served.site()
    assert refusal(site("DELETE", "/posts/" + "a" * 257)) == (422, "id")
    assert refusal(site("DELETE", "/posts/caf%E9")) == (422, "id")
    assert refusal(site("DELETE", "/posts/1?version=new")) == (422, "version")
    assert refusal(served.site("a%23b")("GET", "")) == (422, "site")
    assert refusal(site("POST", "/posts", {"Content-Encoding": "gzip"})) == (415, "Content-Encoding")
    assert refusal(site("GET", "/suggest")) == (405, None)
    assert refusal(site("GET", "/nothing")) == (404, None)
    assert refusal(served.http.get("/static/%00")) == (404, None)
