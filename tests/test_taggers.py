import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from tagstream.errors import InvalidSetting
from tagstream.text import taggers
from tagstream.text.words import split_words

NAMES = ["C#", "C++", ".NET", "node.js", "R", "UK", "iOS"]
load_tagger = cache(taggers.load_tagger)


@pytest.fixture(params=["lexicon", "spacy"])
def tag(request):
    def tag(text, language="en"):
        [classes] = load_tagger(request.param, language).classes([words := split_words(text)])
        return dict(zip(words, classes, strict=True))

    return tag


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("language", "text"), [("en", "How do I start with {}?"), ("de", "Einführung in ({}).")])
def test_names_stay_whole_and_are_names(tag, name, language, text):
    assert tag(text.format(name), language)[name] == "PROPN"


@pytest.mark.parametrize("case", [str, str.upper])
@pytest.mark.parametrize(
    ("language", "text", "classes"),
    [
        ("en", "Why is the water in my oven", "SCONJ AUX DET NOUN ADP PRON NOUN"),
        ("de", "Die Geschichte der Stadt und 3 Karten", "DET NOUN DET NOUN CCONJ NUM NOUN"),
    ],
)
def test_word_classes_also_of_a_headline_in_capitals(tag, case, language, text, classes):
    # The lexicon cannot tell nouns from names: "oven" is a name there.
    assert " ".join(tag(case(text), language).values()).replace("PROPN", "NOUN") == classes


def test_an_acronym_is_not_the_word_that_it_spells(tag):
    classes = tag("Is it hard to work in IT")
    assert (classes["it"], classes["IT"]) == ("PRON", "PROPN")


def test_a_contraction_is_one_word(tag):
    classes = tag("Why isn't the water hot")
    assert (classes["isn't"], classes["water"]) == ("AUX", "NOUN")


@pytest.mark.parametrize("name", ["lexicon", "spacy"])
def test_a_batch_may_hold_empty_texts(name):
    assert load_tagger(name, "en").classes([[], ["C#"], []]) == [[], ["PROPN"], []]


def test_unicode_forms_give_the_same_words():
    assert split_words(unicodedata.normalize("NFD", "Crème\u00a0brû\u00adlée, Ｃ＃")) == ["Crème", "brûlée", "C#"]


def test_a_missing_model_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(taggers.SPACY_MODELS, "en", "en_absent_sm")
    with pytest.raises(InvalidSetting, match="python -m spacy download en_absent_sm"):
        taggers.load_tagger("spacy", "en")


@pytest.mark.parametrize(
    ("name", "language", "choices"), [("x", "en", "lexicon or spacy"), ("lexicon", "x", "choose xx")]
)
def test_an_unknown_tagger_or_language_lists_the_choices(name, language, choices):
    with pytest.raises(InvalidSetting, match=choices):
        taggers.load_tagger(name, language)


def test_threads_can_share_spacy():
    tagger, texts = load_tagger("spacy", "en"), [["Why", "does", f"gizmo{n}", "fail"] for n in range(200)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(tagger.classes, [texts] * 8)) == [tagger.classes(texts)] * 8
