import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import f1_score
from sklearn.naive_bayes import MultinomialNB

from benchmarks.datasets import Split
from benchmarks.papers.mvs import reuters, tagging
from benchmarks.papers.mvs.bases import NaiveBayes, Neighbours, Rocchio, ranks
from benchmarks.papers.mvs.examples import Examples, stems
from benchmarks.papers.mvs.rules import Rules
from benchmarks.papers.mvs.schemes import OneVsAll, Stack, cross_validated


def examples(terms, tags):
    return Examples(csr_array(terms, dtype=float), csr_array(tags, dtype=float))


def topical(posts, seed):
    """Three tags, the last of them rare, each with five terms that it makes likelier."""
    chance = np.random.default_rng(seed)
    tags = np.eye(3)[chance.choice(3, posts, p=[0.55, 0.35, 0.1])]
    return examples(chance.random((posts, 15)) < 0.05 + 0.6 * tags.repeat(5, axis=1), tags)


TRAIN, TEST = topical(200, seed=0), topical(200, seed=1)


def test_terms_are_the_stems_of_nouns_and_verbs():
    assert stems(["The angry farmers quickly exported wheat to Egypt", ""]) == [
        ["farmer", "export", "wheat", "egypt"],
        [],
    ]


def test_ranks_keep_the_top_and_break_ties_by_column():
    scores = csr_array([[0.2, 0.9, 0.2, 0.1], [0, 0, 0, 0], [0, 0, 0, 0.3]])
    assert ranks(scores, 2).toarray().tolist() == [[2, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1]]


def test_naive_bayes_agrees_with_scikit_learn():
    theirs = MultinomialNB().fit(TRAIN.terms, TRAIN.tags.argmax(axis=1)).predict_proba(TEST.terms)
    np.testing.assert_allclose(NaiveBayes(TRAIN).confidences(TEST.terms).toarray(), theirs)


def test_rocchio_is_the_cosine_to_the_centroid():
    equally_frequent_terms = examples([[1, 1, 0], [1, 0, 1], [0, 1, 1]], [[1, 0], [1, 0], [0, 1]])
    cosines = Rocchio(equally_frequent_terms).confidences(csr_array([[1.0, 0, 0]])).toarray()
    assert cosines[0] == pytest.approx([2 / 6**0.5, 0])


def test_one_vs_all_says_nothing_between_three_neighbours():
    """The paper's own argument against one-vs-all. The cost rule mends it too."""
    three, between = examples(np.eye(4), np.eye(4)), csr_array([[1.0, 1, 1, 0]])
    assert Neighbours(three).confidences(between).toarray()[0] == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0])
    assert not OneVsAll(Neighbours, three).decide(between, range(4)).any()
    assert OneVsAll(Neighbours, three, costs=True).decide(between, range(4)).tolist() == [[True, True, True, False]]


@pytest.mark.parametrize("flipped", [False, True])
def test_rules_find_a_border_in_rank_and_confidence(flipped):
    chance = np.random.default_rng(0)
    features = np.column_stack([chance.integers(1, 5, 600), chance.random(600)])
    right = ((features[:, 0] <= 2) & (features[:, 1] > 0.6)) != flipped
    assert (Rules(features[:300], right[:300])(features[300:]) == right[300:]).mean() > 0.97


@pytest.mark.parametrize(("right", "verdict"), [([], False), ([False], False), ([True], True)])
def test_rules_without_both_classes_give_one_verdict(right, verdict):
    assert Rules(np.ones((len(right), 2)), np.array(right, bool))(np.ones((1, 2))).tolist() == [verdict]


@pytest.mark.parametrize("base", [NaiveBayes, Rocchio, Neighbours])
def test_both_schemes_find_the_topics(base):
    for scheme in (OneVsAll(base, TRAIN), Stack([base], TRAIN)):
        assert f1_score(TEST.tags[:, [2, 0]].toarray(), scheme.decide(TEST.terms, [2, 0]), average="macro") > 0.75


def test_held_out_predictions_do_not_know_their_own_post():
    strangers = examples(np.eye(20), np.eye(2)[np.arange(20) % 2])
    assert Stack([Neighbours], strangers).decide(strangers.terms, [0]).sum() == 10
    assert cross_validated(Neighbours, strangers).nnz == 0
    assert not Stack([Neighbours], strangers, held_out=True).decide(strangers.terms, [0]).any()


def test_the_tables_come_out_of_posts(monkeypatch, capsys):
    headlines = {"wheat": "Farmers harvest wheat", "ship": "Tankers leave the port", "earn": "Profits rise"}
    posts = [{"id": n, "text": text, "tags": [tag]} for n, (tag, text) in enumerate([*headlines.items()] * 21)]
    mislabelled = {"id": "last", "text": headlines["wheat"], "tags": ["earn"]}
    split = Split(posts[:-3], [*posts[-3:], mislabelled])
    monkeypatch.setattr(reuters, "CLASSES", ["ship", "wheat"])
    monkeypatch.setattr(reuters, "SEEDS", 1)
    monkeypatch.setattr(reuters, "PUBLISHED", {("All three", "MVS"): (57, 58, 68)})
    reuters.print_tables(split)
    tagging.print_comparison(split)
    printed = capsys.readouterr().out
    assert "| ship | 100 (57) | 100 |\n| wheat | 67 (58) | 67 |\n| **Mean** | **83.3** (68) | **83.3** |" in printed
    assert "| Rocchio | 75.0% (32%) |" in printed
