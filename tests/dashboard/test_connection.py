"""connection.js, which all the pages share, against a stand-in for a gateway under a path prefix."""

import pytest

from tagstream_services.gateway.routes.pages import STATIC

BASE = "http://localhost/prefix"
PAGE = '<a href="curation#audit" data-keeps-site>In</a><a href="openapi.json">Out</a>'
CALL = """async (options) => {
  const { call } = await import("./static/connection.js");
  return call("GET", "/x", undefined, options).catch((error) => ({ ...error, message: error.message }));
}"""


@pytest.fixture
def opened(page):
    """Nothing listens: the test answers every request, and leaves those of the site `hung` open."""
    answers = {
        "page*": {"body": PAGE, "content_type": "text/html"},
        "static/connection.js": {"path": STATIC / "connection.js"},
        "v1/sites/a%26b/x": {"json": {"posts": 3}},
        "v1/sites/refused/x": {"status": 422, "json": {"detail": "too long", "field": "text"}},
        "v1/sites/proxied/x": {"status": 504, "body": "<h1>Gateway Timeout</h1>"},
    }
    page.route("**", lambda route: None if "/hung/" in route.request.url else route.abort())
    for path, answer in answers.items():
        page.route(f"{BASE}/{path}", lambda route, _, answer=answer: route.fulfill(**answer))
    page.goto(f"{BASE}/page?site=a%26b#tag=x")
    return page


def test_the_site_stays_in_the_address_and_in_links_between_pages(opened):
    links = lambda: [link.get_attribute("href") for link in opened.get_by_role("link").all()]  # noqa: E731
    assert opened.evaluate(CALL, {}) == {"posts": 3}
    assert links() == ["curation?site=a%26b#audit", "openapi.json"]
    opened.goto(f"{BASE}/page#tag=y")
    assert opened.evaluate(CALL, {}) == {"posts": 3}
    assert opened.evaluate("location.href") == f"{BASE}/page?site=a%26b#tag=y"
    opened.evaluate("async () => (await import('./static/connection.js')).connect('other', 'secret')")
    assert (opened.evaluate("location.href"), links()[0]) == (
        f"{BASE}/page?site=other#tag=y",
        "curation?site=other#audit",
    )


def test_each_failure_names_its_cause(opened):
    for key, cause in {
        "a’": "smart quote, ’",
        "a\u200bb": "invisible character (U+200B)",
        "a\nb": "(U+000A)",
        "🔑": "🔑",
    }.items():
        error = opened.evaluate(CALL, {"key": key})
        assert (cause in error.pop("message"), error) == (True, {"field": "Authorization"})
    for options, cause in [
        ({"site": "hung", "timeoutMs": 50}, "did not answer within 0.05 s"),
        ({"site": "down"}, "cannot be reached"),
        ({"site": "proxied"}, "(HTTP 504) is not Tagstream's"),
    ]:
        error = opened.evaluate(CALL, options)
        assert (cause in error["message"], error["unanswered"]) == (True, True)
    refusal = {"message": "too long", "status": 422, "field": "text", "unanswered": False}
    assert opened.evaluate(CALL, {"site": "refused"}) == refusal
