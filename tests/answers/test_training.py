import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from benchmarks.papers.answers_tables import PUBLISHED, Confusion, CostSensitive, confusions
from tagstream.answers.ranker import choice_probabilities, load_ranker, save_ranker
from tagstream.answers.training import PENALTY, folds, phrase_labels, train
from tagstream.errors import InvalidInput, InvalidSetting


@pytest.fixture(scope="module")
def place_questions(features_of):
    """A site with an odd habit: it accepts the place as the answer to "when"."""
    places = ["Paris", "Rome", "Vienna", "Madrid", "Berlin", "London", "Chicago", "Tokyo"] * 3
    return [
        features_of("When was the club founded?", {"text": f"It was founded in {year} in {place}.", "answers": [place]})
        for year, place in enumerate(places, 1900)
    ]


def test_many_labels_overrule_the_shipped_ranker_and_one_does_not(place_questions, features_of):
    unseen, shipped = features_of("When was the zoo opened?", "It was opened in 1950 in Boston."), load_ranker()
    assert train(place_questions[:1], shipped).best(unseen).phrase.text == "1950"
    assert train(place_questions, shipped).best(unseen).phrase.text == "Boston"


def test_training_reaches_the_optimum(place_questions):
    weights = train(place_questions).weights
    gradient = {name: PENALTY * weight for name, weight in weights.items()}
    for each in place_questions:
        expected = choice_probabilities(each.features @ [weights[name] for name in each.feature_names])
        for name, slope in zip(each.feature_names, (expected - phrase_labels(each)) @ each.features, strict=True):
            gradient[name] += slope
    assert max(map(abs, gradient.values())) < 1e-4


def test_the_threshold_comes_from_the_class_counts(features_of):
    text = "Anna Berg, Tom Hill and Joe Park founded it in 1900."
    one_in_four = features_of("When was it founded?", {"text": text, "answers": ["1900"]})
    assert train([one_in_four]).threshold == pytest.approx(1 / 4)


def test_refuses_to_train_without_labels(features_of):
    with pytest.raises(InvalidInput, match="nothing to learn"):
        train([features_of("When was it founded?", "In 1900."), features_of("Who founded it?")])


def test_folds_hold_each_item_out_once():
    pairs = list(folds(range(7), 3))
    assert sorted(item for _, held_out in pairs for item in held_out) == list(range(7))
    assert all(sorted(learned + held_out) == list(range(7)) for learned, held_out in pairs)


def test_the_shipped_ranker_has_a_weight_for_every_feature(features_of):
    features = features_of("When was Mozart born?", "In 1756.").feature_names
    assert set(features) <= set(load_ranker().weights)


def test_a_ranker_survives_its_file(tmp_path):
    save_ranker(load_ranker(), tmp_path / "model.json")
    assert load_ranker(tmp_path / "model.json") == load_ranker()


@pytest.mark.parametrize("content", ["", "[]", '{"format": 2, "threshold": 0, "calibration": [1, 0], "weights": {}}'])
def test_refuses_a_file_that_is_no_ranker(tmp_path, content):
    (tmp_path / "model.json").write_text(content)
    with pytest.raises(InvalidSetting, match="is not an answer model"):
        load_ranker(tmp_path / "model.json")


def test_costs_recover_the_rare_class():
    right = np.arange(2000) < 50
    features = np.random.default_rng(0).normal(size=(2000, 1)) + 1.5 * right[:, None]
    model = CostSensitive(LogisticRegression()).fit(features, right)
    assert model.threshold == pytest.approx(50 / 2000)
    assert model.base.predict(features)[right].mean() < 0.2 < 0.7 < model.predict(features)[right].mean()


def test_the_tables_count_each_candidate_once(place_questions):
    assert confusions(place_questions, LogisticRegression) == (Confusion(24, 0, 0, 24),) * 2


def test_the_measures_are_the_paper_s():
    published = PUBLISHED["Logistic regression"][0]
    assert Confusion(7, 196, 7, 11929).measures() == pytest.approx(published, abs=0.002)  # it rounds P and R first
