"""Typing, completing, clicking and dismissing in the tag box."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.browser.forum import EMPTY, chosen, save, submitted, suggested, typing_field

RECORD_CHANGES = "window.changes = []; document.forms[0].onchange = (event) => changes.push(event.target.value)"
PASTE = """(input, text) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text", text);
  input.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
}"""


@pytest.fixture(scope="module", autouse=True)
def more_tags(forum):
    forum.site.put("iron", "season a skillet", ["cast-iron", "cast steel"])
    forum.site("PUT", "/moderation/aliases/java", json={"target": "coffee"}).raise_for_status()


def test_the_combobox_completes_the_sites_tags_by_keyboard(forum, any_page, accessibility_faults):
    forum.open(page := any_page, EMPTY)
    field, options = page.get_by_role("combobox", name="Tags"), page.get_by_role("listbox").get_by_role("option")
    page.fill("#title", "espresso")
    field.fill("cast")
    expect(options).to_have_count(2)
    expect(field).to_have_attribute("aria-expanded", "true")
    last = options.last.locator("bdi").text_content()
    field.press("ArrowUp")
    expect(options.last).to_have_attribute("aria-selected", "true")
    expect(field).to_have_attribute("aria-activedescendant", options.last.get_attribute("id"))
    expect(suggested(page).first).to_be_visible()
    assert not accessibility_faults(page)
    field.press("Enter")
    expect(field).to_have_attribute("aria-expanded", "false")
    assert submitted(page) == [last]

    field.fill("kni")
    expect(options).to_have_text(["knives 1 post"])
    field.press("Escape")
    expect(options).to_have_count(0)
    expect(field).to_have_value("kni")


def test_another_spelling_or_an_alias_becomes_the_sites_own_tag(forum, page):
    forum.open(page, EMPTY)
    for typed, option, key in [("Cast Iron", "cast-iron", "Enter"), ("java", "coffee for java", ",")]:
        typing_field(page).fill(typed)
        expect(page.get_by_role("option", name=option)).to_be_visible()
        page.keyboard.press(key)
    assert submitted(page) == ["cast-iron, coffee"]


def test_tags_that_are_entered_before_any_completion_get_the_sites_spelling_too(forum, page):
    forum.open(page, EMPTY)
    typing_field(page).evaluate(PASTE, "Cast Iron, brand new, java")
    expect(chosen(page)).to_have_text(["cast-iron", "brand new", "coffee"])
    assert submitted(page) == ["cast-iron, brand new, coffee"]


def test_a_half_typed_fragment_gives_way_to_what_is_clicked(forum, page):
    forum.open(page, EMPTY)
    page.fill("#title", "espresso")
    typing_field(page).fill("cof")
    expect(page.get_by_role("option", name="coffee")).to_be_visible()
    suggested(page).filter(has_text="coffee").click()
    page.keyboard.type("kni")
    page.get_by_role("option", name="knives").click()
    assert save(page) == {"tags": ["coffee, knives"]}


def test_a_double_click_or_a_held_key_takes_or_removes_one_tag(forum, any_page):
    forum.open(page := any_page, EMPTY.replace("<input", '<input value="aa, bb, cc"'))
    chosen(page).first.dblclick()
    expect(chosen(page)).to_have_text(["bb", "cc"])
    page.fill("#title", "espresso sourdough blade")
    suggested(page).filter(has_text="coffee").dblclick()
    expect(chosen(page)).to_have_count(3)

    forum.open(page, EMPTY)  # beside a chosen tag, the other suggestions may fall to 0% and go
    page.fill("#title", "espresso sourdough blade")
    suggested(page).filter(has_text="baking").focus()
    for _ in range(3):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    expect(chosen(page)).to_have_text(["baking"])


def test_a_tap_takes_a_suggestion_and_a_double_tap_removes_one_tag(forum, browser):
    with browser.new_context(has_touch=True, is_mobile=True) as phone:
        forum.open(page := phone.new_page(), EMPTY.replace("<input", '<input value="aa, bb"'))
        place = chosen(page).first.bounding_box()
        assert place["height"] >= 44
        screen, now = phone.new_cdp_session(page), time.time()
        for step, kind in enumerate(["touchStart", "touchEnd"] * 2):
            points = [{"x": place["x"] + 9 + step, "y": place["y"] + 9}] * (kind == "touchStart")
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points, "timestamp": now + step / 20})
        page.fill("#title", "espresso")
        typing_field(page).fill("zz")
        suggested(page).first.tap()
        assert submitted(page) == ["bb, coffee"]


def test_commas_and_pasted_lines_separate_unless_quoted(forum, page):
    forum.open(page, EMPTY)
    typing_field(page).press_sequentially('a b, ,A  B,"c, d",茶、12" pan,')
    typing_field(page).evaluate(PASTE, "e\r\nf\tg, h")
    expect(chosen(page)).to_have_text(["a b", "c, d", "茶", '12" pan', "e", "f", "g", "h"])
    expect(typing_field(page)).to_be_empty()


def test_an_input_method_keeps_its_enter_and_its_comma_until_it_has_composed(forum, page):
    forum.open(page, EMPTY)
    typing_field(page).focus()
    keyboard = page.context.new_cdp_session(page)
    keyboard.send("Input.imeSetComposition", {"text": "ちゃ、", "selectionStart": 3, "selectionEnd": 3})
    keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter"})
    assert chosen(page).count() == 0
    keyboard.send("Input.insertText", {"text": "茶、"})
    expect(chosen(page)).to_have_text(["茶"])
    expect(typing_field(page)).to_be_empty()


def test_leaving_enters_what_was_typed_and_fires_one_change(forum, any_page):
    forum.open(page := any_page, EMPTY)
    page.evaluate(f"() => {{ {RECORD_CHANGES} }}")
    typing_field(page).fill("oats")
    page.keyboard.press("Tab")
    expect(chosen(page)).to_have_text(["oats"])
    assert page.evaluate("changes") == ["oats"]
    typing_field(page).fill("cast")
    expect(page.get_by_role("listbox")).to_be_visible()
    assert save(page) == {"tags": ["oats, cast"]}  # the list closes, which moves the button, only after the click


def test_dismissed_suggestions_are_reported_and_stay_away_until_chosen(forum, page):
    forum.open(page, EMPTY)
    page.evaluate("window.dismissed = []; addEventListener('dismiss', (event) => dismissed.push(event.detail.tag))")
    page.fill("#title", "espresso sourdough")
    page.get_by_role("button", name="Dismiss coffee").click()
    with page.expect_response(
        lambda response: response.request.method == "POST" and "baking" in response.request.post_data
    ) as answer:
        suggested(page).filter(has_text="baking").press("Delete")
    assert answer.value.request.post_data_json["rejected_tags"] == ["coffee", "baking"]
    expect(suggested(page).filter(has_text=re.compile("coffee|baking"))).to_have_count(0)
    assert page.evaluate("dismissed") == submitted(page, "rejected_tags") == ["coffee", "baking"]
    typing_field(page).fill("Coffee,")
    assert page.eval_on_selector("tag-box", "box => box.rejectedTags") == ["baking"]
