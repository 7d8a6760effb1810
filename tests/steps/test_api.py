"""The Python API, and through it what a user sees of the model."""

import json
from pathlib import Path

import pytest

from tagstream.errors import InvalidInput
from tagstream_services.api import Site

SAMPLE = [json.loads(line) for line in Path("examples/sample.jsonl").read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def site(tmp_path):
    with Site(state=tmp_path) as site:
        yield site


@pytest.fixture
def cooking(site):
    site.learn(SAMPLE)
    return site


def test_a_tag_used_once_is_suggested_at_once_and_a_deletion_leaves_no_trace(cooking):
    before, text = cooking.status(), "Where to buy quokka tea"
    cooking.learn([{"id": "new", "text": "Brewing quokka tea", "tags": ["茶, Quokka"]}])
    assert cooking.suggest(text).tags[0] == "茶, Quokka"
    cooking.learn([{"id": "new", "deleted": True}])
    assert "茶, Quokka" not in cooking.suggest(text, limit=100).tags
    assert cooking.status() == before


def test_reasons_are_words_as_typed(site):
    texts = {"Dense crumb in my loaf": "bread", "Rust on my skillet": "cast-iron", "My soufflé sank": "eggs"}
    site.learn({"id": text, "text": text, "tags": [tag]} for text, tag in texts.items())
    found = site.suggest("Why is my SOUFFLE\u0301 Denser in Cast Iron? crumbs!", explain=True)
    assert {s.tag: s.reasons for s in found} == {
        "bread": ["crumbs"],
        "cast-iron": ["Cast", "Iron"],
        "eggs": ["SOUFFLE\u0301"],
    }


@pytest.mark.parametrize(("text", "why"), [("", "no_words"), ("🍞", "no_words"), ("How do I zxqv?", "unknown_words")])
def test_abstention_says_why(cooking, text, why):
    assert cooking.suggest(text, tags=["bread"], explain=True).to_json() == {"suggestions": [], "abstention": why}


def test_a_chosen_tag_is_not_offered_again_and_favours_its_companions(site):
    pairs = [["python", "django"], ["ruby", "rails"]] * 40
    site.learn({"id": i, "text": f"routing problem number{i}", "tags": tags} for i, tags in enumerate(pairs))
    for chosen, companion, other in ("Python", "django", "rails"), ("ruby", "rails", "django"):
        found = {s.tag: s.confidence for s in site.suggest("a routing problem", tags=[chosen, "never used"])}
        assert chosen.lower() not in found
        assert found[companion] > 3 * found[other]


def test_the_miss_cost_moves_only_what_is_selected(cooking):
    answers = []
    for cost in 0.01, "f1", "counts", 1000:
        cooking.configure(miss_cost=cost)
        answers.append(cooking.suggest("Why is my sourdough bread so dense?", limit=10))
    selected = [sum(s.selected for s in answer) for answer in answers]
    assert selected == sorted(selected)
    assert selected[0] < selected[1] < selected[-1]
    assert all((answer.tags, answer.confidences) == (answers[0].tags, answers[0].confidences) for answer in answers)


def test_text_settings_are_fixed_by_the_first_post(site):
    site.configure(language="en")
    site.configure(language="de")
    site.learn([{"id": 1, "text": "Häuser", "tags": ["Haus"]}])
    site.configure(language="de")
    with pytest.raises(InvalidInput, match="language de, not en"):
        site.configure(language="en")


def test_a_bad_post_is_named_and_those_before_it_are_learned(site):
    with pytest.raises(InvalidInput, match=f"post {len(SAMPLE) + 1}: text is missing"):
        site.learn([*SAMPLE, {"id": "bad"}])
    assert site.status()["posts"] == len(SAMPLE)


@pytest.mark.parametrize("call", [{"text": "x" * 4001}, {"limit": 0}, {"tags": "bread"}, {"tags": ["a"] * 101}])
def test_limits(site, call):
    with pytest.raises(InvalidInput):
        site.suggest(**{"text": "bread"} | call)


def test_text_that_is_not_valid_unicode_is_still_answered(cooking):
    assert cooking.suggest("sourdough \udce9", tags=["\udce9"], explain=True).tags[0] == "sourdough"


@pytest.mark.parametrize("call", [{"text": 7}, {"tags": [None]}, {"tags": 7}])
def test_what_is_not_a_string_is_refused(site, call):
    with pytest.raises(InvalidInput, match="string"):
        site.suggest(**{"text": "bread"} | call)


def test_none_is_a_missing_text(site):
    with pytest.raises(InvalidInput, match="text is missing"):
        site.suggest(None)


def test_an_empty_cell_among_many_texts_is_named(site):
    with pytest.raises(InvalidInput, match="item 2 is a float"):
        site.suggest_many(["bread", float("nan")])


def test_suggestions_can_be_sliced(cooking):
    found = cooking.suggest("sourdough", tags=None, explain=True)
    assert found[:2] == [found[0], found[1]]


@pytest.mark.parametrize("word", ["sour\u00addough", "کتاب\u200cها"])
def test_a_reason_is_not_split_at_an_invisible_character(site, word):
    site.learn([{"id": 1, "text": word, "tags": ["x"]}])
    assert site.suggest(f"\ufeffOdd {word}?", explain=True)[0].reasons == [word]


def test_an_edit_without_tags_takes_back_what_the_post_taught(site):
    site.learn([{"id": 1, "text": "rye", "tags": ["bread"]}, {"id": 1, "text": "dark rye"}])
    assert site.status()["posts"] == 0
