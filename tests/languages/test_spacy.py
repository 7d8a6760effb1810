"""spaCy's tagger in languages whose models are not installed. An untrained pipeline takes a model's place."""

import pytest
import spacy

from tagstream.errors import InvalidSetting
from tagstream.messages_pb2 import TextSettings
from tagstream.text.analyzer import Analyzer


def analyzer(language):
    return Analyzer(TextSettings(language=language, tagger="spacy", word_classes="open"))


def install(monkeypatch, load):
    monkeypatch.setattr(spacy.util, "is_package", lambda _: True)
    monkeypatch.setattr(spacy, "load", lambda *_, **__: load())


@pytest.mark.parametrize(
    ("language", "function_word", "text", "terms"),
    [("fr", "l'", "L'eau de", "eau de"), ("zh", "的", "C#的书", "c# 书")],
)
def test_the_model_gives_each_word_its_class(monkeypatch, language, function_word, text, terms):
    ruler = (nlp := spacy.blank(language)).add_pipe("attribute_ruler")
    ruler.add([[{}]], {"POS": "NOUN"})
    ruler.add([[{"LOWER": function_word}]], {"POS": "DET"})
    install(monkeypatch, lambda: nlp)
    assert analyzer(language)([text, ""]).terms == [terms, ""]


def test_a_missing_model_is_named_with_its_command(monkeypatch):
    monkeypatch.setattr(spacy.util, "is_package", lambda _: False)
    with pytest.raises(InvalidSetting, match="python -m spacy download fr_core_news_sm"):
        analyzer("fr")


def test_a_package_that_a_model_needs_is_named(monkeypatch):
    def load():
        raise ImportError("Install with `pip install sudachipy`")

    install(monkeypatch, load)
    with pytest.raises(InvalidSetting, match=r"ja_core_news_sm needs a package .* `pip install sudachipy`"):
        analyzer("ja")


def test_a_language_without_a_model_says_so():
    with pytest.raises(InvalidSetting, match=r"spaCy has no tagger for the language tr \(Turkish\)"):
        analyzer("tr")
