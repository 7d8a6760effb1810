import re
from html.parser import HTMLParser

import pygal
import pytest

from tagstream.errors import InvalidSetting
from tagstream.evaluation.charts import bare_svg
from tagstream.evaluation.report import check_writable, render, write_report
from tests.evaluation.results import figures_of, random_results, result


class Page(HTMLParser):
    def __init__(self, results, source="posts.csv", **run):
        super().__init__()
        self.elements, self.attributes, self.text = [], [], ""
        self.feed(render(figures_of(results) | run, "default", source))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.elements.append(tag)
        self.attributes += [name for name, _ in attrs]

    def handle_data(self, data):
        if self.lasttag != "style":
            self.text += data


@pytest.mark.parametrize(
    ("results", "says", "charts"),
    [
        ([], "The replay had no posts", 0),
        ([result(["a"], held_out=False)], "had 1 event, but no post that both had tags and was new", 0),
        (
            [result(["a"])],
            "on 1 post, and had to suggest tags before it saw those that people chose. That is too few",
            0,
        ),
        ([result(["a"])] * 40, "not yet reliable enough to tag by itself", 0),
        ([result(["a"], {"a": 1})] * 40, "right for 100% of them", 2),
        (list(random_results(663)), "This section is of these 663 posts", 4),
        (list(random_results(2500)), "on 2,500 posts", 4),
    ],
    ids=["empty", "nothing new", "one post", "no suggestions", "faultless", "small site", "logarithmic"],
)
def test_a_replay_of_any_size_makes_a_self_contained_page(results, says, charts):
    page = Page(results)
    assert says in page.text
    assert page.elements.count("svg") == charts
    assert not {"script", "link", "img"} & set(page.elements)
    assert not {"src", "href", "xlink:href"} & set(page.attributes)


def test_the_advice_is_the_lowest_confidence_that_was_right_nine_times_in_ten():
    sure = [result(["a"], {"a": 0.82})] * 38 + [result(["b"], {"a": 0.82})] * 2
    page = Page(sure + [result(["b"], {"a": 0.62})] * 60)
    assert "at least 65% sure of, it would have tagged 40% of these 100 posts by itself, and 95% of" in page.text


def test_a_precision_just_short_of_nine_in_ten_is_not_rounded_up_to_it():
    page = Page([result(["a"], {"a": 0.97})] * 224 + [result(["b"], {"a": 0.97})] * 26)
    assert "At best, from 95% sure, it would have tagged 100% of them, and 89.6% of those 250 tags" in page.text


@pytest.mark.parametrize(
    ("run", "says"),
    [
        ({"resumed_after": 1200}, "resumed after 1,200 events, which no figure covers"),
        ({"shuffled": True}, "the latest posts are the last replayed, and not the newest"),
        ({"rejected": 1}, "Left out: 1 bad row."),
        (
            {"apply": {"wanted_precision": 0.8, "confidence": 0.71, "posts": 40, "precision": 0.85, "coverage": 0.3}},
            "latest 40 tagged posts. For 80% precision, --write apply adds tags from 71% sure.",
        ),
        (
            {"apply": {"wanted_precision": 0.9, "confidence": None, "posts": 40, "precision": None, "coverage": 0}},
            "--write apply adds no tags yet",
        ),
    ],
)
def test_the_page_says_what_was_particular_to_the_run(run, says):
    assert says in Page(random_results(40), **run).text
    assert says not in Page(random_results(40)).text


@pytest.mark.parametrize(
    ("old", "new", "is_kept"), [(1200, 0, True), (1200, 29, True), (1200, 30, False), (5, 9, False)]
)
def test_too_few_tests_replace_no_report_that_has_more(tmp_path, old, new, is_kept):
    write_report(path := tmp_path / "report.html", figures_of([result(["a"])] * old), "default", "old.csv")
    said = write_report(path, figures_of([result(["a"])] * new), "default", "new.csv")
    assert ("old.csv" in path.read_text(), "is left as it was" in said) == (is_kept, is_kept)


def test_a_report_of_many_tags_is_accessible_and_prints_on_a_few_pages(page, accessibility_faults):
    results = [*random_results(1200), *(result([f"rare{number}"]) for number in range(200))]
    page.set_content(render(figures_of([*results[1200:], *results[:1200]]), "default", "posts.csv"))
    assert not accessibility_faults(page)
    assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf())) <= 6
    page.emulate_media(media="print")
    assert page.locator("[aria-label='Each tag'] tbody tr:visible").count() == 40
    assert "The 40 most used of 240 tags" in page.inner_text("#tags")


def test_users_text_stays_text():
    title, chosen, suggested, post, source = texts = [f'<q lang="{n}">&amp; {{{{ 1 }}}}</q>' for n in range(5)]
    page = Page([result([chosen], {suggested: 0.9}, id=post, text=title), *random_results(5)] * 40, source)
    assert "q" not in page.elements
    assert [text for text in texts if text not in page.text] == []


def test_a_long_tail_of_tags_is_cut():
    page = Page([result([f"tag{number}"]) for number in range(1500)])
    assert "The 1,000 most used of 1,500 tags" in page.text
    assert page.elements.count("tr") < 1100


def test_a_bare_chart_has_no_script_style_or_random_id():
    chart = pygal.XY()
    chart.add("", [(0, 0), (1, 1)])
    svg = bare_svg(chart)
    assert svg.startswith("<svg")
    assert [part for part in ("<script", "<style", " style=", chart.uuid) if part in svg] == []


def test_checking_a_path_leaves_it_as_it_was(tmp_path):
    (old := tmp_path / "old.html").write_text("last week's")
    check_writable(old)
    check_writable(tmp_path / "new.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["last week's"]
    with pytest.raises(InvalidSetting, match="Is a directory"):
        check_writable(tmp_path)
