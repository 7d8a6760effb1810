"""The figures, against scikit-learn's and against cases small enough to work out."""

import pickle
from collections import Counter

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.preprocessing import MultiLabelBinarizer

from tagstream.evaluation.full_scorecard import FullScorecard, PopularityBaseline
from tagstream.evaluation.scorecard import Scorecard
from tagstream.messages_pb2 import Event, Result
from tests.evaluation.results import TAGS, figures_of, random_results, result

RESULTS = list(random_results(700))
FIGURES = figures_of(RESULTS)
matrix = MultiLabelBinarizer(classes=TAGS).fit_transform
TRUE = matrix([each.event.tags.names for each in RESULTS])


def offered(places=5, keep=lambda _: True):
    return matrix([[s.tag for s in each.suggestions[:places] if keep(s)] for each in RESULTS])


def by_post(measure, said, posts=slice(None)):
    return pytest.approx(measure(TRUE[posts], said[posts], average="samples", zero_division=0))


def test_ranking_agrees_with_scikit_learn():
    assert FIGURES["precision_at_1"] == by_post(metrics.precision_score, offered(1))
    assert FIGURES["recall_at_5"] == by_post(metrics.recall_score, offered())
    right = metrics.multilabel_confusion_matrix(TRUE, offered(), samplewise=True)[:, 1, 1]
    assert FIGURES["precision_at_5"] == pytest.approx(right.mean() / 5)
    assert FIGURES["hit_rate_at_5"] == pytest.approx((right > 0).mean())


def test_selection_agrees_with_scikit_learn():
    selected = offered(keep=lambda suggestion: suggestion.selected)
    micro = metrics.precision_recall_fscore_support(TRUE, selected, average="micro")
    assert [FIGURES[f"micro_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(micro[:3])
    met = np.flatnonzero((TRUE | selected).any(axis=0))
    assert FIGURES["macro_f1"] == pytest.approx(metrics.f1_score(TRUE, selected, labels=met, average="macro"))
    ours = {row["tag"]: row for row in FIGURES["by_tag"]}
    theirs = metrics.precision_recall_fscore_support(TRUE, selected, labels=met, zero_division=np.nan)
    for name, column in zip(("precision", "recall", "f1", "uses"), theirs, strict=True):
        np.testing.assert_allclose(np.array([ours[TAGS[tag]][name] for tag in met], float), column)


def test_calibration_agrees_with_scikit_learn():
    pairs = [(s.tag in each.event.tags.names, s.confidence) for each in RESULTS for s in each.suggestions]
    right, stated = zip(*pairs, strict=True)
    precisions, confidences = calibration_curve(right, stated, n_bins=10)
    assert [band["precision"] for band in FIGURES["calibration"]] == pytest.approx(precisions)
    assert [band["confidence"] for band in FIGURES["calibration"]] == pytest.approx(confidences)
    error = np.average(abs(precisions - confidences), weights=np.histogram(stated, 10, (0, 1))[0])
    assert FIGURES["calibration_error"] == pytest.approx(error)


@pytest.mark.parametrize("row", FIGURES["thresholds"][::6], ids=lambda row: row["confidence"])
def test_thresholds_agree_with_scikit_learn(row):
    applied = offered(keep=lambda suggestion: suggestion.confidence >= row["confidence"])
    expected = metrics.precision_recall_fscore_support(TRUE, applied, average="micro")[:2]
    assert (row["precision"], row["recall"]) == pytest.approx(expected)
    assert row["coverage"] == pytest.approx(applied.any(axis=1).mean())


def test_the_curve_covers_each_post_once():
    spans = [range(point["first"] - 1, point["last"]) for point in FIGURES["curve"]]
    assert [post for span in spans for post in span] == list(range(len(RESULTS)))
    for point, span in zip(FIGURES["curve"], spans, strict=True):
        assert point["precision_at_1"] == by_post(metrics.precision_score, offered(1), span)


def test_the_baseline_offers_the_most_used_tags():
    popular, uses = PopularityBaseline(), Counter()
    for each in RESULTS:
        popular.learn(tags := set(each.event.tags.names))
        uses.update(tags)
        assert [uses[tag] for tag in popular.top] == [count for _, count in uses.most_common(5)]


def test_the_baseline_is_tested_before_it_learns():
    baseline = figures_of([result([tag]) for tag in "aabb"])["baseline"]
    assert (baseline["precision_at_1"], baseline["recall_at_5"]) == (1 / 4, 2 / 4)


def test_only_held_out_posts_with_tags_are_tests():
    right = {"a": 0.9}
    no_tests = [result(["a"], right, held_out=False), result(None, right), result([], right), result([" "], right)]
    figures = figures_of([*no_tests, result(["A", "a"], right), result(["a"])])
    assert (figures["events"], figures["tested"], figures["abstained"]) == (6, 2, 0.5)
    assert figures["precision_at_1"] == figures["recall_at_5"] == figures["micro_recall"] == 0.5
    assert [(row["tag"], row["uses"]) for row in figures["by_tag"]] == [("a", 2)]


def test_the_headline_figures_are_among_the_full_ones():
    scorecard = Scorecard()
    scorecard.add(RESULTS)
    headline = scorecard.figures()
    assert headline.pop("latest").items() <= FIGURES["latest"].items()
    assert list(headline) == ["events", "tested", "precision_at_1", "recall_at_5", "abstained", "untested"]
    assert headline == {name: FIGURES[name] for name in headline}


def test_a_tag_is_as_frequent_as_it_was_when_the_post_came():
    bands = figures_of([result(["a"])] + [result(["a"], {"a": 1.0})] * 11)["by_frequency"]
    found = [(band["from"], band["to"], band["uses"], band["recall_at_5"]) for band in bands]
    assert found == [(0, 0, 1, 0), (1, 9, 9, 1), (10, 99, 2, 1)]


def test_mistakes_are_the_surest_wrong_first_suggestions_one_for_each_tag():
    firsts = [(each.suggestions[0], each.event) for each in RESULTS if each.suggestions]
    wrong = sorted((s.confidence, s.tag, event.id) for s, event in firsts if s.tag not in event.tags.names)
    surest = sorted({tag: (confidence, post) for confidence, tag, post in wrong}.values(), reverse=True)[:10]
    assert [(mistake["confidence"], mistake["id"]) for mistake in FIGURES["mistakes"]] == surest


def test_a_deleted_post_is_not_quoted():
    wrong = [result(["a"], {"b": 0.9}, id="1"), result(["a"], {"c": 0.8}, id="2")]
    mistakes = figures_of([*wrong, Result(event=Event(id="1", deleted=True))])["mistakes"]
    assert [mistake["id"] for mistake in mistakes] == ["2"]


def test_ten_times_the_posts_take_about_the_same_memory():
    scorecard = FullScorecard()
    scorecard.add(random_results(2000))
    before = len(pickle.dumps(scorecard))
    scorecard.add(random_results(18_000, seed=1))
    assert len(pickle.dumps(scorecard)) < 1.4 * before
