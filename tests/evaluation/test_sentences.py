"""Each sentence and table of the report and of the terminal's summary, against a recount of the posts that it names."""

import html
import random
import re
from collections import Counter

import pytest

from tagstream.evaluation.report import render
from tagstream.messages_pb2 import Result
from tagstream_services.cli.replay import accuracy_summary
from tests.evaluation.recount import Recount, percent, share
from tests.evaluation.results import figures_of, result

STEPS = [step / 20 for step in range(1, 20)]


def history(early_trust, late_trust):
    """3,000 posts of 120 tags. Suggestions are right as often as they say, times a trust that changes on the way.

    `common` is always the most used tag, and `overlooked` is too rare for the first hundred and never suggested.
    """
    chance, tags = random.Random(0), [f"tag{number}" for number in range(120)]
    for number in range(3000):
        offered = dict(
            zip(chance.sample(tags, 5), sorted((chance.random() for _ in range(5)), reverse=True), strict=True)
        )
        trust = early_trust if number < 2000 else late_trust
        true = [tag for tag, confidence in offered.items() if chance.random() < trust * confidence]
        true += ["common"] * (number % 3 < 2) + ["overlooked"] * (number % 100 == 50) + ["rare"] * (number % 500 == 9)
        if number == 0:
            true = ["common"]
        yield result(
            true or [chance.choice(tags)], offered if number % 70 else {}, id=str(number), text=f"Post {number}"
        )


def words(markup):
    return " ".join(html.unescape(re.sub(r"<.*?>", " ", re.sub(r"</?(strong|em|code)>", "", markup))).split())


class Report:
    def __init__(self, results):
        self.all, self.figures = Recount(results), figures_of(results)
        self.latest, self._page = self.all.latest(), render(self.figures, "default", "posts.csv")
        self.text = words(self._page)

    def rows(self, label):
        body = re.search(rf'aria-label="{label}" tabindex.*?<tbody>(.*?)</tbody>', self._page, re.S)[1]
        cells = (re.findall(r"<t[hd].*?>(.*?)</t[hd]>", row, re.S) for row in body.split("</tr>")[:-1])
        return [list(map(words, row)) for row in cells]


@pytest.fixture(scope="module")
def worsening():
    return Report(list(history(1.1, 0.75)))


def test_the_summary_and_tiles_name_all_posts_and_the_latest_apart(worsening):
    every, latest = worsening.all, worsening.latest
    popular = share([0, *("common" in true for true, _ in every.posts[1:])])
    assert (
        f"tried on 3,000 posts, and had to suggest tags before it saw those that people chose. Its first suggestion was"
        f" right for {percent(every.first_right)} of them, and {percent(every.any_right)} had a right tag among its"
        f" five suggestions. Always offering the most popular tag so far would have been right for {percent(popular)}."
        f" On the latest 1,000 posts, the best guide to what you would see today, the first suggestion was right"
        f" {percent(latest.first_right)} of the time."
    ) in worsening.text
    for name, meaning in {"first_right": "were right", "any_right": "a right tag", "recall": "were suggested"}.items():
        of_all, of_latest = (percent(getattr(posts, name)) for posts in (every, latest))
        assert re.search(
            rf"{of_all} of \D+ {meaning} Mean of all 3,000 posts The latest 1,000: {of_latest}", worsening.text
        )


def test_a_threshold_that_only_older_posts_reach_is_not_advised(worsening):
    latest = worsening.latest
    assert share(worsening.all.applied(0.95)) > 0.9
    best = max(STEPS, key=lambda step: share(latest.applied(step)))
    assert (
        f"Judged by the latest 1,000 posts, it is not yet reliable enough to tag by itself and be right nine times in"
        f" ten, so let people confirm its suggestions. At best, from {percent(best)} sure, it would have tagged"
        f" {percent(latest.tagged(best))} of them, and {percent(share(latest.applied(best)))} of those"
        f" {len(latest.applied(best))} tags would have been right."
    ) in worsening.text


def test_a_threshold_that_the_latest_posts_reach_is_advised_with_their_figures():
    report = Report(list(history(0.5, 1.1)))
    latest = report.latest
    lowest = next(step for step in STEPS if share(latest.applied(step)) >= 0.9)
    assert (
        f"at least {percent(lowest)} sure of, it would have tagged {percent(latest.tagged(lowest))} of the latest 1,000"
        f" posts by itself, and {percent(share(latest.applied(lowest)))} of those {len(latest.applied(lowest)):,} tags"
    ) in report.text


def test_the_thresholds_are_of_the_latest_posts(worsening):
    latest, rows = worsening.latest, worsening.rows("Tagging automatically")
    assert (
        f"of the latest 1,000 posts. On them, stated confidence and the share that proved right were"
        f" {100 * latest.calibration_error():.1f} percentage points apart"
    ) in worsening.text
    assert len(rows) >= 9
    for name, *cells, miss_cost in rows:
        applied = latest.applied(confidence := int(name.split("%")[0]) / 100)
        shares = share(applied), latest.tagged(confidence), sum(applied) / latest.uses.total()
        assert cells == [f"{len(applied):,}", *map(percent, shares)]
        assert 1 / (1 + float(miss_cost)) == pytest.approx(confidence, abs=0.001)


def test_the_tags_missed_most_are_the_worst_of_all_that_pass_the_stated_cut_off(worsening):
    uses, found = worsening.all.uses, worsening.all.found
    assert "overlooked" not in dict(uses.most_common(100))
    shares = {tag: found[tag] / uses[tag] for tag in uses if uses[tag] >= 30}
    best, worst, among = re.search(
        r"finds best (.*) Common tags that it misses most (.*?) The 6 (.*?)\.", worsening.text
    ).groups()
    assert among.endswith(f"among the {len(shares)} tags with at least 30 uses")
    for named, expected in (best, sorted(shares.values())[:-7:-1]), (worst, sorted(shares.values())[:6]):
        assert [shares[tag] for tag in named.split()[::2]] == expected
        assert named.split()[1::2] == list(map(percent, expected))


def test_each_tags_row_is_of_all_posts(worsening):
    every, expected = worsening.all, []
    for tag, uses in sorted(every.uses.items(), key=lambda pair: (-pair[1], pair[0])):
        selected = every.selected(tag)
        shares = every.found[tag] / uses, share(selected), 2 * sum(selected) / (len(selected) + uses)
        suggested, right, f1 = map(percent, shares)
        expected.append([tag, f"{uses:,}", suggested, str(len(selected)), right, f1])
    assert worsening.rows("Each tag") == expected
    assert f"{len(expected)} tags, chosen or selected" in worsening.text


def test_tags_are_grouped_by_their_uses_before_each_post(worsening):
    earlier, bands = Counter(), [([], []) for _ in range(5)]
    for true, offered in worsening.all.posts:
        band = lambda tag: bands[earlier[tag] and len(str(earlier[tag]))]  # noqa: E731
        for tag in true:
            band(tag)[0].append(tag in [one.tag for one in offered])
        for one in offered:
            band(one.tag)[1].extend([one.tag in true] * one.selected)
        earlier.update(true)
    assert worsening.rows("Rare and frequent tags") == [
        [name, f"{len(found):,}", percent(share(found)), f"{len(selected):,}", percent(share(selected))]
        for name, (found, selected) in zip(
            ["None", "1 to 9", "10 to 99", "100 to 999", "1,000 or more"], bands, strict=True
        )
    ]


def test_the_measures_are_of_the_posts_that_head_each_column(worsening):
    rows = {name: cells[:2] for name, *cells in worsening.rows("Measures")}
    recounts = {
        "Precision at 1": lambda posts: posts.first_right,
        "Precision at 5": lambda posts: posts.found.total() / 5 / len(posts.posts),
        "Recall at 5": lambda posts: posts.recall,
        "Posts with a right tag among five": lambda posts: posts.any_right,
        "Calibration error": Recount.calibration_error,
        "Posts with no suggestion": lambda posts: posts.abstained,
    }
    for name, recount in recounts.items():
        assert rows[name] == [f"{recount(posts):.3f}" for posts in (worsening.all, worsening.latest)]
    selected, uses = worsening.all.selected(), worsening.all.uses.total()
    of_selected = share(selected), sum(selected) / uses, 2 * sum(selected) / (len(selected) + uses)
    names = "Precision of selected tags", "Recall of selected tags", "Micro F1"
    assert [rows[name] for name in names] == [[f"{figure:.3f}", "–"] for figure in of_selected]


def test_the_terminals_summary_gives_both_spans(worsening):
    of_all, of_latest = (
        f"precision at 1 {posts.first_right:.3f}, recall at 5 {posts.recall:.3f}."
        for posts in (worsening.all, worsening.latest)
    )
    assert accuracy_summary(worsening.figures | {"rejected": 0}).splitlines()[1:] == [
        f"On 3,000 posts scored before they were learned: {of_all}",
        f"On the latest 1,000 of them: {of_latest}",
    ]


def test_events_that_were_no_tests_are_counted_by_cause():
    deletion = result(None, held_out=False)
    deletion.event.deleted = True
    others = (
        [result(["a"], held_out=False)] * 4 + [result(None), result([]), result([" "])] + [deletion] * 2 + [Result()]
    )
    text = words(render(figures_of([result(["a"]), *others]), "default", "posts.csv"))
    assert "Not tested: 4 posts already learned, 3 posts without tags, 2 deletions, 1 row that lost to a live" in text
    assert "Tested: 1 of 11 events" in text
