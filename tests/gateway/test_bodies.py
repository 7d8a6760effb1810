"""A post's body and category over HTTP."""

import json

from tagstream.events import MAX_BODY_BYTES
from tagstream_services.sites.models import serving_model
from tests.kafka.pipeline import eventually

ESCAPED = "Cabbage in brine".ljust(MAX_BODY_BYTES, "\x01")  # JSON writes each of these bytes as six


def entry(served, site, post_id):
    with served.store() as store:
        return store.entries(serving_model(store, site.name), [post_id])[post_id]


def test_the_largest_body_passes_every_route_however_it_is_escaped(served):
    site, post = served.site().teach(), {"body": ESCAPED, "category": {"name": "Preserving"}, "tags": ["kimchi"]}
    assert site("PUT", "/posts/1?strict=true", json=post).status_code == 202
    lines = [json.dumps(post | {"id": 2}), json.dumps(post | {"id": 3, "body": ESCAPED + "."})]
    receipt = site("POST", "/posts?strict=true", content="\n".join(lines)).json()
    assert (receipt["accepted"], [(line["line"], line["field"]) for line in receipt["refused"]]) == (1, [(2, "body")])
    assert [entry(served, site, post_id).category for post_id in "12"] == ["preserving"] * 2
    answer = site("POST", "/suggest?strict=true", json={"body": ESCAPED, "category": "Preserving"}).json()
    assert answer["suggestions"][0]["tag"] == "kimchi"


def test_a_short_body_is_read_and_another_name_for_it_is_reported(served):
    site = served.site().teach()
    assert site.suggested(None, body="<p>Sour <b>espresso</b></p>")[0] == "coffee"
    answer = site("POST", "/suggest", json={"text": "", "description": "espresso", "category": 7}).json()
    assert (answer["abstention"], answer["ignored"]) == ("no_words", ["description"])


def test_a_body_or_category_in_a_sites_own_form_is_ignored_as_in_the_first_release(served):
    site, post = served.site(), {"text": "Loaf", "tags": ["rye"], "body": {"html": "Flat"}, "category": ["a", "b"]}
    assert site("PUT", "/posts/1", json=post).json() == {"ignored": ["body", "category"]}
    assert entry(served, site, "1").terms == "loaf"
    assert site("PUT", "/posts/2?strict=true", json=post).json()["detail"] == "body must be a string"
    assert site("PUT", "/posts/3", json={"body": {"html": "Flat"}}).status_code == 422


def test_the_dashboard_shows_no_body_but_an_excerpt_for_a_missing_title(served):
    site = served.site()
    site.put(1, "A title", ["a"], body="unpublished")
    site.put(2, None, ["a"], body="<h1>My loaf</h1><p>It is <b>flat</b> " + "and dense " * 50 + "unpublished</p>")
    eventually(lambda: all(text in site("GET", "/dashboard").text for text in ("A title", '"It is flat and dense')))
    assert "unpublished" not in site("GET", "/dashboard").text + site("GET", "/posts/2/suggestions").text
