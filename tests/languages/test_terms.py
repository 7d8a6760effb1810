"""The words and terms of each language."""

import unicodedata
from functools import cache

import pytest
import Stemmer

from tagstream.errors import InvalidSetting
from tagstream.messages_pb2 import TextSettings
from tagstream.text.analyzer import Analyzer
from tagstream.text.languages import LANGUAGES, fold_accents
from tagstream.text.words import split_words, typed_words
from tests.languages import format_1


@cache
def analyzer(language):
    return Analyzer(TextSettings(language=language, tagger="lexicon", word_classes="all"))


def terms(text, language):
    return analyzer(language)([text]).terms[0].split()


def content_terms(text, language):
    return {term for term in terms(text, language) if term[0] not in "_-" and term[-1] != "-"}


def test_every_snowball_language_has_an_entry():
    older_algorithms = {"porter", "dutch_porter"}
    assert {entry.stemmer for entry in LANGUAGES.values()} - {""} == set(Stemmer.algorithms()) - older_algorithms


def test_an_unknown_language_is_refused_with_the_choices():
    with pytest.raises(InvalidSetting, match=r"language must be one of en, de, xx, .*, not 'french'"):
        analyzer("french")


@pytest.mark.parametrize("language", ["en", "de"])
def test_the_terms_of_format_1_differ_only_by_their_accents(language):
    texts = list(format_1.random_texts(seed=1, count=3000))
    stored = [format_1.terms(text, language) for text in texts]
    today = analyzer(language)(texts).terms
    assert [fold_accents(old, language) for old in stored] == today
    assert stored != today


@pytest.mark.parametrize("language", LANGUAGES)
def test_any_text_gives_folded_terms_whatever_its_unicode_form(language):
    texts = list(format_1.random_texts(seed=2, count=200))
    found = analyzer(language)(texts)
    assert [fold_accents(items, language) for items in (*found.words, *found.terms)] == [*found.words, *found.terms]
    assert analyzer(language)([unicodedata.normalize("NFD", text) for text in texts]) == found
    assert all(word in text for text in texts for word in typed_words(text, language))


@pytest.mark.parametrize("language", [code for code, entry in LANGUAGES.items() if entry.function_words])
def test_each_listed_function_word_is_recognised(language):
    words = LANGUAGES[language].function_words.split()
    assert [word for word in words if terms(word + "auto" * word.endswith("'"), language)[0][0] != "_"] == []


@pytest.mark.parametrize(
    ("language", "forms"),
    [
        ("ru", "книга книги книгами КНИГУ"),
        ("ru", "ёлка елки"),
        ("ru", "замок за\u0301мок"),
        ("fi", "talo talossa taloissa"),
        ("fr", "gâteau gâteaux gateaux"),
        ("fr", "eau l'eau L’eau d'eau"),
        ("fr", "activité activite"),
        ("it", "acqua dell'acqua"),
        ("es", "canción canciones cancion"),
        ("pt", "informação informações"),
        ("pt", "informação informacao"),
        ("pl", "książka książki"),
        ("el", "δρόμος δρόμοι ΔΡΟΜΟΣ"),
        ("tr", "kitap kitaplar KİTAPLAR"),
        ("tr", "ışık IŞIK"),
        ("tr", "Linux LINUX linux"),
        ("sr", "knjiga књиге"),
        ("ar", "كتاب الكتاب الكِتَاب"),
        ("hi", "किताब किताबें किताबों"),
        ("ta", "புத்தகம் புத்தகங்கள்"),
        ("xx", "שלום שָׁלוֹם"),
        ("xx", "jalapeño JALAPENO"),
        ("ko", "김치 김치를 김치찌개 배추김치는"),
        ("ko", "밥 밥을"),
        ("ja", "サーバー サーバ ｻｰﾊﾞｰ"),
        ("ja", "ブラウザ ブラウザテスト モダンブラウザで動く"),
        ("ja", "release released Releaseのお知らせ"),
        ("zh", "烧肉 如何做红烧肉"),
        ("th", "อาหาร วิธีทำอาหารไทย"),
        ("fr", "画像 画像を読む"),
    ],
)
def test_the_forms_of_a_word_share_a_term(language, forms):
    assert set.intersection(*(content_terms(form, language) for form in forms.split()))


@pytest.mark.parametrize(
    ("language", "first", "second"),
    [
        ("es", "año", "ano"),
        ("fi", "säde", "sade"),
        ("sv", "får", "far"),
        ("ru", "йод", "иод"),
        ("tr", "kır", "kir"),
        ("hi", "काम", "कम"),
        ("th", "ข้าว", "ขาว"),
        ("ja", "バス", "パス"),
    ],
)
def test_a_languages_own_letters_tell_words_apart(language, first, second):
    assert content_terms(first, language) != content_terms(second, language)


@pytest.mark.parametrize("language", ["en", "xx"])
@pytest.mark.parametrize("word", ["हिन्दी", "தமிழ்", "น้ํา", "الكِتَاب", "שָׁלוֹם", "ייִדיש", "বাংলা"])
def test_a_word_is_not_cut_at_its_marks(language, word):
    assert split_words(f"({word})", language) == [unicodedata.normalize("NFKC", word)]


@pytest.mark.parametrize("language", ["zh", "ja", "ko", "th", "xx"])
def test_names_stay_whole_between_scripts_without_spaces(language):
    words = split_words("用C++和.NET写node.jsをC#로iOSของ", language)
    assert [word for word in words if word.isascii()] == ["C++", ".NET", "node.js", "C#", "iOS"]
