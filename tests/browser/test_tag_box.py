"""The tag box in a site's own page, on another origin and with a publishable key."""

import threading
import uuid
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

FORM = """<!doctype html><html lang="en"><meta charset="utf-8"><script src="{server}/tag-box.js"></script>
<form><label for="box">Tags</label>
<tag-box id="box" for="title" body="body" category="category" name="tags" site="{site}" key="{key}"
  value='["food, drink"]'></tag-box>
<input id="title"><textarea id="body"></textarea><div id="editor" contenteditable></div>
<select id="category"><option></option><option>Drinks</option></select>
<fieldset id="kinds"><input type="radio" name="kind" value="Bug"></fieldset></form>"""
# The timer runs only after the box has done all that it does with a reply.
COUNT_REPLIES = """
window.replies = 0;
const parse = Response.prototype.json;
Response.prototype.json = function () { return parse.call(this).finally(() => setTimeout(() => window.replies++)); };
"""


@pytest.fixture(scope="module")
def forum(locked, tmp_path_factory):
    folder, site = tmp_path_factory.mktemp("forum"), uuid.uuid4().hex
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        origin = f"http://127.0.0.1:{server.server_port}"
        secret, publishable = locked.make_key(site), locked.make_key(site, origin)
        locked.site(site, secret).teach()
        (folder / "index.html").write_text(FORM.format(server=locked.url, site=site, key=publishable))
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield origin
        server.shutdown()


def submitted(page):
    return page.evaluate("new FormData(document.forms[0]).getAll('tags')")


def test_the_keyboard_takes_and_removes_tags_and_each_step_is_announced(forum, page):
    page.goto(forum)
    page.fill("#title", "sour espresso")
    expect(page.get_by_role("status")).to_contain_text("Suggested tags: coffee")
    page.click("label")
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("button", name="because of espresso")).to_be_focused()
    page.keyboard.press("Enter")
    assert submitted(page) == ["food, drink", "coffee"]
    page.keyboard.press("Escape")
    page.keyboard.press("Backspace")
    page.keyboard.type("not entered")
    assert submitted(page) == ["food, drink", "not entered"]


def sent_after(page, action):
    with page.expect_request(lambda request: request.method == "POST") as sent:
        action()
    return {field: value for field, value in sent.value.post_data_json.items() if field in ("text", "body", "category")}


def test_the_body_and_the_category_are_watched_and_only_the_start_of_a_body_is_sent(forum, page):
    page.goto(forum)
    pasted = "![](data:image/png;base64," + "A" * 20_000 + ") sour espresso " + "🍞 " * 9000
    body = ("![]( ) sour espresso " + "🍞 " * 9000)[:16_000]
    assert sent_after(page, lambda: page.fill("#body", pasted)) == {"body": body}
    expect(page.get_by_role("status")).to_contain_text("Suggested tags: coffee")
    assert sent_after(page, lambda: page.select_option("#category", "Drinks")) == {"body": body, "category": "Drinks"}


def test_an_editable_element_and_radio_buttons_can_be_watched(forum, page):
    page.goto(forum)
    page.evaluate("box.setAttribute('body', 'editor'), box.setAttribute('category', 'kinds')")
    assert sent_after(page, lambda: page.fill("#editor", "a < b")) == {"body": "a &lt; b"}
    assert sent_after(page, lambda: page.check("[name=kind]"))["category"] == "Bug"


def test_a_late_reply_to_an_older_text_is_ignored(forum, page):
    held = []
    page.add_init_script(COUNT_REPLIES)
    page.route(
        "**/suggest", lambda route: held.append(route) if "blade" in route.request.post_data else route.fallback()
    )
    page.goto(forum)
    with page.expect_request("**/suggest"):
        page.fill("#title", "blade")
    page.fill("#title", "espresso")
    first = page.locator("[part=suggestion]").first
    expect(first).to_contain_text("coffee")
    page.wait_for_function("replies === 1")
    held[0].fallback()
    page.wait_for_function("replies === 2")
    assert "coffee" in first.text_content()


def test_tags_can_be_typed_while_the_server_is_away(forum, page):
    page.route("**/suggest", lambda route: route.abort())
    page.goto(forum)
    page.fill("#title", "espresso")
    expect(page.get_by_role("status")).to_contain_text("not available")
    page.get_by_placeholder("Add a tag").fill("coffee")
    page.keyboard.press("Enter")
    assert submitted(page) == ["food, drink", "coffee"]
