"""The page in browsers, on an embedded server."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect

from tagstream_services.monitoring.recorder import Recorder
from tests.evaluation.recount import Recount, percent, share
from tests.evaluation.results import random_results
from tests.gateway.served import refusal
from tests.kafka.pipeline import eventually

SAMPLE = Path(__file__).parents[2] / "examples/sample.jsonl"
MARKUP = "<img src=x onerror=alert(1)>"
SOON = {"timeout": 15_000}


def test_an_empty_page_comes_to_show_another_processs_replay(served, page, accessibility_faults):
    site, complaints = served.site().name, []
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(f"{served.url}/dashboard?site={site}")
    expect(page.get_by_role("status")).to_have_text("Waiting for the first post")
    expect(page.locator("#precision")).to_have_text("–")
    assert not accessibility_faults(page)

    figures = json.loads(served.run("replay", SAMPLE, "--site", site, "--json"))
    expect(page.locator("#posts")).to_have_text(str(figures["posts"]), **SOON)
    expect(page.locator("#precision")).to_have_text(percent(figures["precision_at_1"]))
    expect(page.locator("#feed h3").first).to_have_text(json.loads(SAMPLE.read_text().splitlines()[-1])["text"])
    expect(page.locator("#services li").filter(has_text="scorer")).to_contain_text(re.compile(r"\d [µm]s each"))
    page.get_by_role("button", name="24 h").click()
    for chart in ("rate", "latency", "quality"):
        expect(page.locator(f"#{chart}-chart svg")).to_contain_text("24 h ago")

    page.get_by_label("Look up a tag").fill("Baking")
    page.keyboard.press("Enter")
    expect(page.locator("#tag-name")).to_have_text("baking")
    expect(page.locator("#tag-precision")).to_have_text(re.compile(r"\d+%"))
    expect(page.locator("#words li").first).to_be_visible()
    assert not complaints


def test_each_figure_of_a_fast_stream_is_that_of_the_posts_that_it_names(served, page, accessibility_faults):
    name, results = served.site().name, list(random_results(2500))
    with served.store() as store:
        (recorder := Recorder(store, name)).observe(results)
        recorder.write()
    every = Recount(results)
    latest, selected = every.latest(), every.selected("tag3")
    page.goto(f"{served.url}/dashboard?site={name}")
    shown = {
        "tests": f"latest 1,000 tests, {percent(latest.abstained)} abstained",
        "precision": percent(latest.first_right),
        "recall": percent(latest.recall),
        "kept": percent(share(latest.selected())),
        "overall": f"All 2,500 tests: precision {percent(every.first_right)}, recall {percent(every.recall)}.",
        "kept-note": f"Would keep is of {len(latest.selected()):,} selected tags"
        f" ({percent(share(every.selected()))} of all so far).",
        "latency-note": "Latency is of the latest 2,500 events, to within 10%.",
    }
    for element, text in shown.items():
        expect(page.locator(f"#{element}")).to_have_text(text)
    assert not accessibility_faults(page)
    page.evaluate("() => { location.hash = 'tag=tag3' }")
    expect(page.locator("#tag-details dl > div")).to_have_text(
        [
            "posts0",
            f"precision of {len(selected)} selected{percent(share(selected))}",
            f"recall at 5 of {every.uses['tag3']} chosen{percent(every.found['tag3'] / every.uses['tag3'])}",
        ]
    )


def test_any_name_in_a_chain_of_aliases_opens_the_joined_tag(served, page, accessibility_faults):
    site = served.site().teach()
    for alias, target in ("baking", "bread"), ("bread", "Kitchen"), ("coffee", "kitchen"):
        site("PUT", f"/moderation/aliases/{alias}", json={"target": target}).raise_for_status()
    site.put("more", "a dense sourdough loaf", ["bread"])
    looked_up = lambda name: site("GET", "/dashboard/tag", params={"name": name}).json()  # noqa: E731
    eventually(lambda: [looked_up("kitchen")[count] for count in ("posts", "chosen")] == [3, 3])
    assert looked_up("Baking") == looked_up("bread") == looked_up("coffee")
    assert looked_up("bread")["recall"] == 1 / 3
    page.goto(f"{served.url}/dashboard?site={site.name}#tag=baking")
    expect(page.locator("#tag-name")).to_have_text(re.compile("^kitchen$", re.I))
    expect(page.locator("#tag-aliases")).to_contain_text("Joined with baking, bread, coffee.")
    for word in ("sourdough", "espresso"):
        expect(page.locator("#words")).to_contain_text(word)
    assert not accessibility_faults(page)


def test_markup_stays_text_fits_a_phone_and_leaves_with_its_post(served, page):
    site = served.site().teach()
    site.put("gone", f"espresso {MARKUP} {'w' * 500}", [MARKUP, "w" * 200, "coffee"])
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(f"{served.url}/dashboard?site={site.name}")
    post = page.locator("#feed li").filter(has_text=f"espresso {MARKUP}")
    expect(post.get_by_role("group", name="Suggested").locator(".right")).to_contain_text("coffee")
    expect(post.get_by_role("group", name="Chosen").locator(".missed")).to_have_text([MARKUP, "w" * 200])
    assert page.evaluate("() => document.documentElement.scrollWidth") == 320
    post.get_by_role("link", name=MARKUP).dispatch_event("click")
    expect(page.locator("#tag-posts")).to_have_text("1")
    expect(page.locator("#tag-name")).to_have_text(MARKUP)
    expect(page.locator("main img, dialog img")).to_have_count(0)
    page.keyboard.press("Escape")

    site("DELETE", "/posts/gone")
    expect(page.locator("main")).not_to_contain_text(MARKUP)
    assert not any(b"wwwwww" * 50 in path.read_bytes() for path in served.state.iterdir())


def test_a_key_shows_its_own_site_and_no_other(locked):
    ours, theirs = (locked.site(name, locked.make_key(name)) for name in ("board-ours", "board-theirs"))
    ours.put(1, "our own post")
    theirs.put(1, "their private post")
    for path in ("/dashboard", "/dashboard/charts?span=10m", "/dashboard/tag?name=a"):
        assert refusal(locked.site(theirs.name, ours.key)("GET", path)) == (401, "Authorization")
        assert "their" not in ours("GET", path).raise_for_status().text
    assert refusal(ours("GET", "/dashboard/charts?span=ever")) == (422, "span")


def test_a_shared_link_asks_for_the_key_and_then_opens_its_tag(locked, any_page, accessibility_faults):
    page, name = any_page, locked.site().name
    site = locked.site(name, locked.make_key(name))
    site.put(1, "our own post", ["ours"])
    page.goto(f"{locked.url}/dashboard?site={name}#tag=ours")
    expect(page.get_by_role("status")).to_contain_text("needs its secret key")
    assert not accessibility_faults(page)
    for key, says in (f"“{site.key}”", "contains a smart quote, “ (U+201C)"), ("wrong", "The server says"):
        page.get_by_label("Secret key").fill(key)
        page.get_by_role("button", name="Connect").click()
        expect(page.locator("#advice")).to_contain_text(says)
    page.get_by_label("Secret key").fill(site.key)
    page.get_by_role("button", name="Connect").click()
    expect(page.locator("#tag-posts")).to_have_text("1")
    page.get_by_role("button", name="Close").click()
    expect(page).to_have_url(f"{locked.url}/dashboard?site={name}")
    expect(page.locator("#feed h3")).to_have_text(["our own post"])
    expect(page.get_by_role("link", name="Curation")).to_have_attribute("href", f"curation?site={name}")


def test_the_embedded_server_exports_the_model_and_its_steps(served):
    site = served.site().teach()
    site.put("new", "a dense sourdough loaf", ["baking"])
    eventually(lambda: f'tagstream_model_posts{{site="{site.name}"}} 4.0' in served.http.get("/metrics").text)
    exported = served.http.get("/metrics").text
    for name, value in {"model_tags": 3, "tests_total": 4, "first_right_total": 1}.items():
        assert f'tagstream_{name}{{site="{site.name}"}} {value}.0' in exported
    for step in ("tokenizer", "scorer", "decider", "learner", "publisher"):
        assert f'tagstream_messages_total{{service="{step}"}}' in exported
        assert f'tagstream_batch_seconds_count{{service="{step}"}}' in exported
