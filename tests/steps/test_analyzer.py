import pytest

from tagstream.errors import DamagedState, InvalidSetting
from tagstream.messages_pb2 import TextSettings
from tagstream.text.analyzer import Analyzer
from tagstream.text.settings import DEFAULT_TEXT_SETTINGS, parse_text_settings, with_defaults


def terms(text, **settings):
    return Analyzer(with_defaults(TextSettings(**settings)))([text]).terms[0].split()


@pytest.mark.parametrize("tagger", ["lexicon", "spacy"])
@pytest.mark.parametrize("word_classes", ["all", "open", "nouns-verbs"])
def test_names_survive_every_setting(tagger, word_classes):
    found = terms("Is C# on .NET or node.js faster than C++ and R in the UK?", tagger=tagger, word_classes=word_classes)
    assert {"c#", ".net", "node.js", "c++", "r", "uk"} <= set(found)


@pytest.mark.parametrize("tagger", ["lexicon", "spacy"])
def test_a_headline_in_capitals_reads_like_a_sentence(tagger):
    assert terms("PRICES OF THE CROPS ARE FALLING", tagger=tagger) == ["price", "crop", "fall"]


def test_word_classes():
    text = "How to quickly bake the loaves"
    assert terms(text, word_classes="all") == ["_how", "_to", "quick", "bake", "_the", "loav"]
    assert terms(text, word_classes="open") == ["quick", "bake", "loav"]
    assert terms(text, word_classes="nouns-verbs") == ["bake", "loav"]


def test_an_identifier_also_gives_its_parts():
    assert terms("NSMutableArray") == ["nsmutablearray", "ns", "mutabl", "array"]


def test_german_compounds_share_their_ends():
    shared = set(terms("Hochschuldidaktik", language="de")) & set(terms("Die Didaktik", language="de"))
    assert shared == {"-dakt"}


def test_unicode_forms_and_odd_spaces_make_no_difference():
    assert terms("cre\u0300me\u00a0ﬁsh\nsou\u00adp") == terms("CRÈME fish soup")


def test_an_unknown_choice_is_a_wrong_setting():
    with pytest.raises(InvalidSetting, match=r"language must be one of en, de, .*, not 'zz'"):
        terms("bread", language="zz")


def test_stored_settings_are_parsed():
    assert parse_text_settings(DEFAULT_TEXT_SETTINGS.SerializeToString()) == DEFAULT_TEXT_SETTINGS


@pytest.mark.parametrize("stored", [b"\xff", b"", with_defaults(TextSettings(tagger="other")).SerializeToString()])
def test_stored_settings_that_cannot_be_used_are_damaged_state(stored):
    with pytest.raises(DamagedState, match="stored text settings"):
        parse_text_settings(stored)
