"""Every page in each browser, behind a TLS proxy under a path prefix, with keys on and checked by axe."""

import pytest
from playwright.sync_api import expect

from deploy.local.nginx_server import NginxServer
from tests.browser.forum import suggested, typing_field

PAGES = {  # by its link: what a page shows once it has its data
    "Dashboard": ("#posts", "3"),
    "Curation": ("main", "3 posts with 3 tags"),
    "API": ("#suggest", "rejected_tags"),
    "Try it": ("#post-count", "3"),
}


@pytest.fixture(scope="module")
def proxy(locked, tmp_path_factory):
    with NginxServer(tmp_path_factory.mktemp("proxy"), locked.url, "/tools/tags") as server:
        yield server


@pytest.fixture(scope="module")
def key(locked):
    return locked.site("proxied", locked.make_key("proxied")).teach().key


def test_the_pages_link_to_each_other_work_and_are_accessible(proxy, key, any_page, accessibility_faults):
    page, addresses, faults = any_page, [], {}
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(f"{proxy.url}/")
    page.get_by_label("Secret key").fill(key)
    page.get_by_role("button", name="Connect").click()
    expect(page.locator("#site-name")).to_have_text("proxied")
    for name, (selector, text) in PAGES.items():
        with page.expect_navigation():
            page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()
        expect(page.locator(selector)).to_contain_text(text)
        assert "site=proxied" in page.url
        faults[name] = accessibility_faults(page)
    page.get_by_label("Title").fill("espresso")
    suggested(page).first.click()
    page.click("#submit")
    expect(page.locator("#post-count")).to_have_text("4")
    faults["Try it"] += accessibility_faults(page)
    page.get_by_role("button", name="Unlearn").click()
    expect(page.locator("#post-count")).to_have_text("3")
    assert faults == {name: [] for name in PAGES}
    assert [address for address in addresses if not address.startswith((f"{proxy.url}/", "data:"))] == []


def test_a_sites_tag_box_finds_the_server_under_its_prefix(proxy, forum, any_page):
    forum.open(page := any_page, loading='type="module"', server=proxy.url)
    page.fill("#title", "espresso")
    typing_field(page).fill("kni")
    expect(suggested(page).first).to_contain_text("coffee")
    expect(page.get_by_role("option", name="knives")).to_be_visible()
