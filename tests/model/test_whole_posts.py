"""The evidence from bodies, categories, equal titles and vectors, beside what each is meant to compute."""

import numpy as np
import pytest

from tagstream import messages_pb2 as messages
from tagstream.model.evidence.bodies import BodyTerms
from tagstream.model.evidence.category import Category
from tagstream.model.evidence.foreign import ForeignWords
from tagstream.model.evidence.meaning import RIDGE, Meaning
from tagstream.model.evidence.same_title import SameTitle
from tagstream.model.evidence.terms import Terms
from tests.model.posts import Content, analyze, described, entry, model_of


def features(model, kind, post, tag):
    (tags,), found = described(model, kind, [post])
    place = tags.tolist().index(model.tags.find(tag))
    group = next(iter(found)).partition(".")[0] + "."
    return {name.removeprefix(group): values[0, place] for name, values in found.items()}


@pytest.fixture
def model():
    return model_of(
        [
            entry(1, Content("rye loaf", "The crust cracks", "Baking"), ["bread"]),
            entry(2, Content("rye loaf", "A soft crust, and whisky", "BAKING"), ["bread", "whisky"]),
            entry(3, Content("crust of oak", "A cask", "drinks"), ["whisky"]),
            entry(4, "oak leaves", ["trees"]),
        ]
    )


def test_a_word_is_counted_apart_in_titles_and_in_bodies(model):
    in_titles, in_bodies = (
        {tag: features(model, kind, "crust", tag)["best"] for tag in ("bread", "whisky")} for kind in (Terms, BodyTerms)
    )
    assert in_titles == pytest.approx({"bread": 0, "whisky": 1 / (1 + 2)})
    assert in_bodies == pytest.approx({"bread": 2 / (2 + 2), "whisky": 1 / (2 + 2)})


def test_a_tag_that_the_body_names(model):
    found = features(model, BodyTerms, Content("help", "Cask whisky"), "whisky")
    expected = {"terms": 2, "site_share": 3 / 4, "name_share": 1, "name_reliability": 1.2 / 3, "name_position": 1 / 2}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert features(model, BodyTerms, Content("zxqv", "Tall trees"), "trees")["name_share"] == 1


def test_a_known_body_is_enough_for_suggestions_and_a_known_category_is_not(model):
    posts = Content("zxqv", "cask"), Content("", "cask"), Content("zxqv", "blorp", "drinks"), Content("", "<p></p>")
    unknown, wordless = messages.ABSTENTION_UNKNOWN_WORDS, messages.ABSTENTION_NO_WORDS
    assert model.score(analyze(posts)).abstentions == [messages.ABSTENTION_NONE] * 2 + [unknown, wordless]


def test_a_category_is_counted_in_any_letter_case(model):
    assert features(model, Category, Content("rye", "", " baking"), "whisky") == pytest.approx(
        {"posts": 2, "share": 1 / (2 + 1), "of_tag": 1 / (2 + 1)}
    )
    assert not any(features(model, Category, Content("rye", "", "new"), "whisky").values())


def test_a_new_tag_is_a_candidate_for_the_same_title_however_common_its_words():
    common = [entry(n, f"{('store', 'rice')[n % 2]} w{n}x", [f"tag{n % 200}"]) for n in range(2000)]
    model = model_of([*common, entry("new", "How do I store rice?", ["pantry"])])
    assert features(model, SameTitle, "Rice: how to store", "pantry") == {"posts": 1, "share": 0.5, "of_tag": 0.5}


def test_foreign_function_words_count_less_the_more_the_site_uses_them(model):
    def foreign(text):
        return features(model, ForeignWords, text, "bread")["function_words"]

    assert [foreign("The rye is not here"), foreign("Rye ist nicht da, oder?")] == [0, pytest.approx(3.5, abs=0.5)]
    model.apply([entry(n, "nicht", ["bread"]) for n in "abc"])
    assert foreign("rye nicht") == 1 / 4
    model.apply(messages.Entry(id=n) for n in "abc")
    assert foreign("rye nicht") == 1


def test_the_sums_of_vectors_give_centroids_and_a_ridge_regression():
    random = np.random.default_rng(0)
    vectors, has_tag = random.integers(-60, 90, (80, 6), np.int8), random.random(80) < 0.4
    tags = [["yes"] if has else ["no"] for has in has_tag]
    model = model_of(entry(n, Content("rye", vector=vectors[n].tobytes()), tags[n]) for n in range(80))
    query = vectors[has_tag].mean(axis=0).astype(np.int8)
    found = features(model, Meaning, Content("rye", vector=query.tobytes()), "yes")

    length = np.sqrt((vectors.astype(float) ** 2).sum(axis=1).mean())
    posts, asked = (vectors - vectors.mean(axis=0)) / length, (query - vectors.mean(axis=0)) / length
    scatter, centroid = posts.T @ posts + RIDGE * np.eye(6), posts[has_tag].mean(axis=0)
    whiten = np.linalg.inv(np.linalg.cholesky(scatter))

    def cosine(a, b):
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    assert found == pytest.approx(
        {
            "used": 1,
            "cosine": cosine(asked, centroid) + 0.15,
            "whitened": cosine(whiten @ asked, whiten @ centroid) + 0.05,
            "ridge": asked @ np.linalg.solve(scatter, posts.T @ has_tag) + has_tag.mean() + 0.02,
        },
        rel=1e-4,
    )
    assert not any(features(model, Meaning, "rye", "yes").values())
