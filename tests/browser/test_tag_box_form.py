"""The tag box as a field of a form: it never costs an author their tags."""

import pytest
from playwright.sync_api import expect

from tests.browser.forum import EMPTY, ENHANCED, chosen, running_forum, save, submitted, suggested, typing_field

AS_SERVED = 'rye,"food, drink"'
ALONE = """<tag-box id="tags" {box} value="rye"></tag-box>"""


def is_valid(page):
    return page.evaluate("document.forms[0].checkValidity()")


def test_with_the_server_down_at_load_the_form_submits_its_tags(forum, page):
    page.route("**/tag-box.js", lambda route: route.abort())
    forum.open(page, loading="async")
    expect(page.get_by_label("Tags")).to_be_editable()
    assert save(page) == {"tags": [AS_SERVED]}


def test_a_hung_script_blocks_nothing_and_takes_over_in_the_middle_of_a_word(forum, any_page):
    page, held = any_page, []
    page.route("**/tag-box.js", lambda route: held.append(route))
    with page.expect_request("**/tag-box.js"):
        forum.open(page, EMPTY, loading="async", wait_until="domcontentloaded")
    page.locator("#tags").press_sequentially("rye, cof")
    page.evaluate("document.querySelector('tag-box').rejectedTags = ['tea']")
    held[0].fallback()
    expect(typing_field(page)).to_be_focused()
    page.keyboard.type("fee")
    assert save(page) == {"tags": ["rye, coffee"], "rejected_tags": ["tea"]}


@pytest.mark.parametrize("loading", ["", "defer", 'type="module"'])
def test_however_the_script_loads_the_input_stays_the_one_field(forum, page, loading):
    forum.open(page, loading=loading)
    expect(chosen(page)).to_have_text(["rye", "food, drink"])
    assert submitted(page) == [AS_SERVED]
    page.fill("#title", "espresso")
    suggested(page).first.click()
    assert save(page) == {"tags": ['rye, "food, drink", coffee']}


@pytest.mark.parametrize("markup", [ENHANCED, ALONE], ids=["input", "alone"])
def test_back_restores_the_tags_and_the_dismissals_and_reset_takes_them_back(forum, any_page, markup):
    forum.open(page := any_page, markup, loading="async")
    initial = chosen(page).all_text_contents()
    page.fill("#title", "espresso")
    page.get_by_role("button", name="Dismiss coffee").click()
    typing_field(page).fill("oats, milk")
    sent = save(page)
    page.evaluate("setTimeout(() => history.back())")
    expect(chosen(page)).to_have_text([*initial, "oats", "milk"])
    assert {name: submitted(page, name) for name in sent} == sent
    page.click("[type=reset]")
    expect(chosen(page)).to_have_text(initial)
    assert submitted(page, "rejected_tags") == []


def test_back_restores_the_tags_with_the_server_gone(forum, page):
    forum.open(page, EMPTY, loading="async")
    typing_field(page).fill("oats, milk")
    save(page)
    page.route("**/tag-box.js", lambda route: route.abort())
    page.go_back()
    expect(page.locator("#tags")).to_have_value("oats, milk")


def test_suggestions_return_by_themselves_after_an_outage(forum, page):
    page.route("**/suggest", lambda route: route.abort())
    forum.open(page)
    page.fill("#title", "espresso")
    expect(page.get_by_role("status")).to_contain_text("not available")
    page.unroute("**/suggest")
    expect(suggested(page).first).to_contain_text("coffee")


@pytest.mark.parametrize(
    "markup",
    [EMPTY.replace("<input", "<input required"), '<tag-box id="tags" {box} required></tag-box>'],
    ids=["input", "alone"],
)
def test_required_and_disabled_hold(forum, any_page, markup):
    forum.open(page := any_page, markup)
    page.click("#save")
    expect(typing_field(page)).to_be_focused()
    assert not is_valid(page)
    page.keyboard.type("rye,")
    assert is_valid(page)
    for target in ("#tags", "tag-box", "#around"):
        page.eval_on_selector(target, "element => element.disabled = true")
        expect(typing_field(page)).to_be_disabled()
        expect(chosen(page)).to_be_disabled()
        assert submitted(page) == []
        page.eval_on_selector(target, "element => element.disabled = false")
        expect(typing_field(page)).to_be_enabled()
        assert submitted(page) == ["rye"]


def test_a_script_can_set_the_input_and_no_tag_past_a_limit_is_dropped(forum, page):
    forum.open(page)
    page.evaluate("tags.value = 'null'")
    page.click("label")
    page.keyboard.type("milk,")
    assert submitted(page) == ["null, milk"]
    many = [*map(str, range(100)), "w" * 257]
    page.eval_on_selector("tag-box", "(box, tags) => box.tags = tags", many)
    expect(page.locator("[part=problems]")).to_have_text(
        "Choose at most 100 tags. A tag can have at most 256 characters."
    )
    assert (submitted(page), is_valid(page)) == ([", ".join(many)], False)


def test_rules_stop_the_form_but_not_during_an_outage(locked, tmp_path, page):
    with running_forum(locked, tmp_path) as forum:
        group = {"tags": ["baking", "coffee"], "at_most": 1, "at_least": 1}
        forum.site("PUT", "/moderation/groups/kind", json=group).raise_for_status()
        forum.site("PUT", "/moderation/categories/coffee", json={"categories": ["Drinks"]}).raise_for_status()
        forum.open(page, EMPTY)
        problems = page.locator("[part=problems]")
        page.fill("#title", "espresso")
        expect(problems).to_have_text("Choose exactly 1 of baking.")
        page.click("#save")
        expect(typing_field(page)).to_be_focused()
        page.keyboard.type("coffee")  # a tag that is only typed is submitted too, and so is judged
        expect(problems).to_have_text("The tag coffee is only for posts in Drinks.")
        expect(page.get_by_role("listbox")).to_be_hidden()
        assert not is_valid(page)
        page.keyboard.press("Enter")
        page.select_option("#category", "Drinks")
        expect(problems).to_be_empty()
        page.keyboard.type("baking,")
        expect(problems).to_have_text("Choose exactly 1 of baking, coffee.")
        assert not is_valid(page)

        page.route("**/suggest", lambda route: route.abort())
        page.fill("#title", "espresso loaf")
        expect(problems).to_be_empty()
        assert save(page) == {"tags": ["coffee, baking"]}


def test_attributes_name_another_server_and_the_rejected_tags_and_their_field(forum, page):
    page.route("**/relay/**", lambda route: route.fulfill(json={"suggestions": []}))
    forum.open(page, """<tag-box {box} server="/relay" rejected="tea, milk" rejected-name="no[]"></tag-box>""")
    with page.expect_request("**/relay/v1/sites/*/suggest") as sent:
        page.fill("#title", "espresso")
    assert sent.value.post_data_json["rejected_tags"] == submitted(page, "no[]") == ["tea", "milk"]
