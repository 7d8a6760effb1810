import re
import time

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"


def chips(page):
    return page.get_by_role("group", name="Suggested tags").get_by_role("button")


def add_tag(page, tag):
    page.get_by_placeholder("Add a tag").fill(tag)
    page.keyboard.press("Enter")


def submit(page):
    page.get_by_role("button", name="Submit post").click()
    expect(page.get_by_label("Title")).to_be_empty()


def test_a_visitor_teaches_a_tag_sees_it_suggested_and_takes_it_back(served, page):
    page.goto(f"{served.url}/?site={served.site().teach().name}")
    page.get_by_label("Title").press_sequentially("Kimchi in a sourdough loaf")
    expect(chips(page).first).to_contain_text(re.compile("baking.*because of sourdough"))
    chips(page).first.click()
    add_tag(page, "fermentation")
    submit(page)
    expect(page.locator("#post-count")).to_have_text("4")
    expect(page.locator(".change").last).to_have_text(re.compile(r"^0% → [1-9]"))

    page.get_by_label("Title").fill("How long does kimchi keep?")
    expect(chips(page).filter(has_text="fermentation")).to_be_visible()
    page.get_by_role("button", name="Unlearn").click()
    expect(chips(page).filter(has_text="fermentation")).to_have_count(0)
    expect(page.locator("#post-count")).to_have_text("3")


def test_markup_stays_text_and_a_phone_needs_no_sideways_scrolling(served, page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(f"{served.url}/?site={served.site().name}")
    page.get_by_label("Title").fill(f"kimchi {MARKUP}")
    add_tag(page, MARKUP)
    add_tag(page, "w" * 200)
    expect(page.get_by_role("button", name=f"Remove {MARKUP}")).to_have_text(MARKUP)
    submit(page)
    page.get_by_label("Title").fill("kimchi")
    expect(chips(page).filter(has_text=MARKUP)).to_be_visible()
    expect(page.locator("#learned-posts .tag").first).to_have_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)
    assert page.evaluate("() => document.documentElement.scrollWidth") == 320


def test_the_page_asks_for_the_key_of_a_server_that_has_keys(locked, page):
    locked.site("visited", key := locked.make_key("visited")).teach()
    page.goto(f"{locked.url}/?site=visited")
    expect(page.get_by_role("alert")).to_contain_text("needs its secret key")
    page.get_by_label("Secret key").fill(key)
    page.get_by_role("button", name="Connect").click()
    expect(page.locator("#post-count")).to_have_text("3")
    page.get_by_label("Title").fill("espresso")
    expect(chips(page).first).to_contain_text("coffee")


def test_a_post_with_only_a_body_and_a_category(served, page):
    page.goto(f"{served.url}/?site={served.site().teach().name}")
    page.get_by_role("button", name="Submit post").click()
    expect(page.locator("#outcome")).to_have_text("Type a title or a body first.")
    page.get_by_label("Body").fill(body := f"Sour espresso {MARKUP}")
    page.get_by_label("Category").fill("Drinks")
    chips(page).filter(has_text="coffee").click()
    with page.expect_request(lambda request: request.method == "PUT") as sent:
        submit(page)
    assert sent.value.post_data_json.items() >= {"body": body, "category": "Drinks", "tags": ["coffee"]}.items()
    expect(page.locator("#learned-posts h3")).to_have_text(body)
    expect(page.get_by_label("Body")).to_be_empty()


def write_post(page, title="Kimchi", tag="fermentation"):
    page.get_by_label("Title").fill(title)
    add_tag(page, tag)


def posts_of(site):
    return site("GET", "").json()["posts"]


def test_a_key_opens_its_own_site_and_the_links_keep_it(locked, page):
    locked.site("pantry", key := locked.make_key("pantry")).teach()
    page.goto(locked.url)
    expect(page.get_by_role("alert")).to_contain_text("needs its secret key")
    expect(page.locator("#site")).to_be_empty()
    for given, shown in [("wrong", "The key was refused"), (key, "")]:
        page.get_by_label("Secret key").fill(given)
        page.get_by_role("button", name="Connect").click()
        expect(page.locator("#trouble")).to_have_text(re.compile(f"^{shown}" if shown else "^$"))
    expect(page.locator("#post-count")).to_have_text("3")
    links = page.locator("nav a").evaluate_all("links => links.map((link) => link.getAttribute('href'))")
    assert links == [f"{path}?site=pantry" for path in ("./", "dashboard", "curation", "docs")]
    assert locked.http.get("/v1/sites").json()["sites"] == []


def lose_the_answer(route):
    route.fetch()
    route.abort()


def test_a_post_whose_answer_is_lost_is_found_stored(served, page):
    page.goto(f"{served.url}/?site={(site := served.site()).name}")
    page.route(
        "**/posts/*", lambda route: lose_the_answer(route) if route.request.method == "PUT" else route.fallback()
    )
    write_post(page)
    submit(page)
    expect(page.locator("#outcome")).to_contain_text("Submitted.")
    assert posts_of(site) == 1


def test_a_request_that_hangs_shows_as_busy_and_times_out_and_its_retry_makes_no_duplicate(served, page):
    page.clock.install()
    page.goto(f"{served.url}/?site={(site := served.site()).name}")
    stored = []
    page.route(
        "**/posts/*", lambda route: stored.append(route.fetch()) if route.request.method == "PUT" else route.abort()
    )
    write_post(page)
    page.click("#submit")
    expect(page.get_by_role("button", name="Submitting…")).to_be_disabled()
    while not stored:
        expect(page.locator("#submit")).to_have_text("Submitting…")
    page.clock.fast_forward(10_000)
    expect(page.locator("#outcome")).to_contain_text("Not confirmed: the server did not answer within 10 s.")
    expect(page.get_by_text("has not confirmed")).to_be_visible()
    page.unroute("**/posts/*")
    submit(page)
    expect(page.get_by_role("button", name="Unlearn")).to_have_count(1)
    assert posts_of(site) == 1


def test_a_title_that_only_looks_filled_is_not_learned(served, page):
    page.goto(f"{served.url}/?site={served.site().name}")
    write_post(page, title=" \u200b\u3164\u2800 ")
    page.click("#submit")
    expect(page.locator("#outcome")).to_have_text("Type a title or a body first.")


def test_no_chip_shows_0_percent_and_dashed_chips_are_explained(served, page):
    found = [{"tag": tag, "confidence": share, "selected": False} for tag, share in [("a", 0.006), ("b", 0.004)]]
    page.route("**/suggest", lambda route: route.fulfill(json={"suggestions": found}))
    page.goto(served.url)
    page.get_by_label("Title").fill("espresso")
    expect(page.locator("[part=suggestion]")).to_have_text(["a 1%"])
    expect(page.get_by_text("a dashed one is less certain")).to_be_visible()


def test_the_unlearn_list_outlasts_a_reload(served, page):
    page.goto(f"{served.url}/?site={(site := served.site()).name}")
    write_post(page)
    submit(page)
    page.reload()
    page.get_by_role("button", name="Unlearn Kimchi").click()
    expect(page.locator("#outcome")).to_have_text("The post is unlearned.")
    assert posts_of(site) == 0
    assert page.evaluate("localStorage.length") == 0


def test_the_unlearn_list_drops_a_post_that_was_erased(served, page):
    page.goto(f"{served.url}/?site={(site := served.site()).name}")
    write_post(page)
    submit(page)
    site("POST", "/erasures", json={"all": True}).raise_for_status()
    page.clock.set_system_time(time.time() + 600)
    page.reload()
    page.wait_for_function("() => !localStorage.length")
    expect(page.get_by_role("button", name="Unlearn Kimchi")).to_have_count(0)
