"""The curation page, on a server with keys."""

import re

import pytest
from playwright.sync_api import expect

from tagstream_services.sites.connection import Connection, set_connection
from tests.audit.planted import MARKUP, planted_lines
from tests.kafka.pipeline import eventually

SOON = {"timeout": 60_000}


@pytest.fixture
def site(locked):
    site = locked.site()
    site.key = locked.make_key(site.name)
    site("POST", "/posts", content=planted_lines()).raise_for_status()
    return site


def sign_in(page, locked, site, task):
    page.goto(f"{locked.url}/curation?site={site.name}#{task}")
    page.get_by_label("Secret key").fill(site.key)
    page.keyboard.press("Enter")
    expect(page.locator("#size")).to_contain_text("posts with", **SOON)


def submit(page, values, button):
    for label, value in values.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_role("button", name=button, exact=True).click()


def test_an_audit_is_reviewed_by_keyboard_and_then_saved_and_applied(locked, site, page, accessibility_faults):
    def verdicts():
        return {one["id"]: one["state"] for one in site("GET", "/reviews").json()["reviews"]}

    sign_in(page, locked, site, "audit")
    expect(page.locator("#findings")).to_have_attribute("data-empty", re.compile("Run an audit"))
    page.get_by_role("button", name="Run an audit").press("Enter")
    rows = page.locator("#findings li")
    expect(rows.first).to_be_focused(**SOON)
    first, second = (one["id"] for one in site("GET", "/audit/findings?limit=2").json()["findings"])
    expect(rows.filter(has_text="#007")).to_contain_text(MARKUP[:40])
    expect(rows.filter(has_text="#007").get_by_role("link")).to_have_count(0)  # its address is a script

    page.keyboard.type("aaukd")  # accept both, undo the second, and dismiss the first after all
    eventually(lambda: verdicts() == {first: "dismissed"})
    page.route("**/reviews", lambda route: route.abort(), times=1)
    page.keyboard.press("a")
    expect(rows.nth(1)).to_contain_text("Not saved: the server cannot be reached")
    rows.nth(1).get_by_role("button", name="Accept").dblclick()
    expect(page.locator("#back-fill-state")).to_contain_text("has no connector")
    assert verdicts() == {first: "dismissed", second: "accepted"}
    assert not accessibility_faults(page)

    page.context.route("**/t/wrong", lambda route: route.fulfill(body="the post"))
    rows.filter(has_text="#wrong").focus()
    with page.context.expect_page() as opened:
        page.keyboard.press("o")
    expect(opened.value.locator("body")).to_have_text("the post")
    opened.value.close()
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save as CSV").press("Enter")
    assert saved.value.path().read_bytes() == site("GET", "/reviews.csv").content

    with locked.store() as store:
        set_connection(store, site.name, Connection("gitea", "http://127.0.0.1:9/a/b", "source"))
    page.get_by_role("button", name="Dismissed").click()
    expect(rows).to_have_count(1)
    page.get_by_role("button", name="Apply 1 change").click()
    page.get_by_role("dialog").get_by_role("button", name="Apply").click()
    expect(rows).to_contain_text(["Queued"])
    expect(page.locator("#back-fill-state")).to_contain_text("The connector may not change tags")

    page.get_by_role("link", name="Merges").click()
    page.get_by_role("button", name="Merge into signup").click()
    expect(page.locator("#proposals li")).to_have_count(0)
    page.locator("#notice").get_by_role("button", name="Undo").click()
    expect(page.locator("#proposals li")).to_have_count(1)


def test_tags_rules_posts_and_erasure_on_a_narrow_screen(locked, site, any_page, accessibility_faults):
    page = any_page

    def leave_for(task):
        assert not accessibility_faults(page)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.get_by_role("link", name=task, exact=True).click()

    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(page, locked, site, "tags")
    page.get_by_label("Find a tag").fill("prin")
    expect(page.locator("#found-tags li")).to_have_text([re.compile("printing 21 posts")])
    submit(page, {"Tag to rename": "printing", "New or other tag": "c#/<b>"}, "Rename")
    expect(page.locator("#aliases")).to_contain_text("printing is now c#/<b>")
    submit(page, {"Tag to rename": "c#/<b>", "New or other tag": "printing"}, "Rename")
    expect(page.locator("#aliases")).to_contain_text("c#/<b> is now printing")
    page.locator("#notice").get_by_role("button", name="Undo").click()
    expect(page.locator("#aliases")).to_contain_text("printing is now c#/<b>")
    submit(page, {"Tag to rename": "login", "New or other tag": "Login"}, "Rename")
    expect(page.locator("#alias").get_by_role("alert")).to_contain_text("cannot be an alias of itself")
    submit(page, {"Tag to declare": "vpn", "Description": "Tunnels"}, "Declare")
    expect(page.locator("#declared")).to_contain_text("Tunnels")
    submit(page, {"Tag to block": "signup"}, "Block")
    expect(page.locator("#blocked")).to_contain_text("signup")

    leave_for("Rules")
    submit(
        page, {"Group's name": "area", "Its tags, one on each line": "login\nnetwork", "At least": "1"}, "Save group"
    )
    expect(page.locator("#groups")).to_contain_text("area: exactly 1 of")
    submit(page, {"Tag to restrict": "vpn", "Categories that allow it, one on each line": "IT"}, "Restrict")
    expect(page.locator("#categories")).to_contain_text("vpn only in IT")
    submit(page, {"Most tags": "3"}, "Set limit")
    expect(page.locator("#most-tags")).to_contain_text("At most 3 tags")

    leave_for("Posts")
    submit(page, {"Title or a few words": "toner in the printer"}, "Find posts")
    expect(page.locator("#similar-posts li").first).to_contain_text("printing")
    submit(page, {"Post's id": "wrong"}, "Look up")
    expect(page.locator("#found-post").get_by_role("link")).to_have_attribute("href", "http://127.0.0.1:9/t/wrong")

    leave_for("Erase")
    dialog = page.get_by_role("dialog")
    submit(page, {"Id of the post": "lacking"}, "Erase this post…")
    dialog.get_by_role("button", name="Cancel").click()
    submit(page, {"Author": "someone"}, "Erase their posts…")
    dialog.get_by_role("button", name="Erase").click()
    expect(page.locator("#erased")).to_contain_text("Erased 1 post.", **SOON)
    assert [site("GET", f"/posts/{post}").status_code for post in ("lacking", "wrong")] == [200, 404]
    submit(page, {}, "Erase the whole site…")
    expect(dialog.get_by_role("button", name="Erase")).to_be_disabled()
    assert not accessibility_faults(page)
    dialog.get_by_label("Type the site's name").fill(site.name)
    dialog.get_by_role("button", name="Erase").click()
    expect(page.locator("#size")).to_have_text("This site has no tagged posts yet.", **SOON)
