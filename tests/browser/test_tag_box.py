"""The markup, attributes and submitted values that were released, and the post that the box reads."""

import pytest
from playwright.sync_api import expect

from tests.browser.forum import chosen, submitted

RELEASED = """<tag-box id="tags" {box} name="tags" value='["food, drink"]'></tag-box>"""
# The timer runs only after the box has done all that it does with a reply.
COUNT_REPLIES = """
window.replies = 0;
const parse = Response.prototype.json;
Response.prototype.json = function () { return parse.call(this).finally(() => setTimeout(() => window.replies++)); };
"""


def test_the_keyboard_takes_and_removes_tags_and_each_step_is_announced(forum, page):
    forum.open(page, RELEASED)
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
    forum.open(page, RELEASED)
    pasted = "![](data:image/png;base64," + "A" * 20_000 + ") sour espresso " + "🍞 " * 9000
    body = ("![]( ) sour espresso " + "🍞 " * 9000)[:16_000]
    assert sent_after(page, lambda: page.fill("#body", pasted)) == {"body": body}
    expect(page.get_by_role("status")).to_contain_text("Suggested tags: coffee")
    assert sent_after(page, lambda: page.select_option("#category", "Drinks")) == {"body": body, "category": "Drinks"}


def test_an_editable_element_and_radio_buttons_can_be_watched(forum, page):
    forum.open(page, RELEASED)
    page.evaluate("tags.setAttribute('body', 'editor'), tags.setAttribute('category', 'kinds')")
    assert sent_after(page, lambda: page.fill("#editor", "a < b")) == {"body": "a &lt; b"}
    assert sent_after(page, lambda: page.check("[name=kind]"))["category"] == "Bug"


def test_a_late_reply_to_an_older_text_is_ignored(forum, page):
    held = []
    page.add_init_script(COUNT_REPLIES)
    page.route(
        "**/suggest", lambda route: held.append(route) if "blade" in route.request.post_data else route.fallback()
    )
    forum.open(page, RELEASED)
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
    forum.open(page, RELEASED)
    page.fill("#title", "espresso")
    expect(page.get_by_role("status")).to_contain_text("not available")
    page.get_by_placeholder("Add a tag").fill("coffee")
    page.keyboard.press("Enter")
    assert submitted(page) == ["food, drink", "coffee"]


@pytest.mark.parametrize(
    ("value", "tags"),
    [
        ("bread, yeast", ["bread", "yeast"]),
        ("2024", ["2024"]),
        ('[7, null, {{"name": "a"}}]', ["7", "a"]),
        ("[x", ["[x"]),
    ],
)
def test_a_value_that_is_not_a_list_of_strings_is_read_too(forum, page, value, tags):
    forum.open(page, f"<tag-box {{box}} value='{value}'></tag-box>")
    expect(chosen(page)).to_have_text(tags)
    assert submitted(page) == tags
