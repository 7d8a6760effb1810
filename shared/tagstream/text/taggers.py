"""Part-of-speech taggers: spaCy, which reads words in context, and a lexicon distilled from it."""

import threading
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import groupby, repeat
from typing import Protocol

import regex

from tagstream.errors import InvalidSetting
from tagstream.text.languages import LANGUAGES, NEUTRAL, fold_case
from tagstream.text.scripts import script_of
from tagstream.text.words import fold, split_words

SPACY_MODELS = {code: language.spacy_model for code, language in LANGUAGES.items() if language.spacy_model}

# Word classes come from the morphologizer, or in English and Chinese from the tagger's fine tags and a rule table.
_UNUSED_COMPONENTS = ["parser", "senter", "lemmatizer", "ner"]
_SPLIT_BY_SPACY = ("ja", "zh")  # their models come with a dictionary

# Names that can be recognised by their spelling. spaCy takes many of them for numbers, symbols or pronouns.
_NAME = regex.compile(
    r"""
    \p{L} (?: \# | \+\+ ) $                    # C#, C++
    | ^ \. \p{L}                               # .NET
    | \w\w \. \p{L} | \p{L} \. \p{L}\w         # node.js and d3.js, but not e.g
    | \p{Ll} \p{Lu}                            # iOS
    | ^ (?: [B-HJ-Z] | U\.?[KS] ) $            # R, C and UK, but not the words A and I
    """,
    regex.VERBOSE,
)
_NUMBER = regex.compile(r"[\d.]+")
_CLITIC = regex.compile(r"(.+?)(n['’]t|['’](?:s|m|d|re|ve|ll))", regex.IGNORECASE)


class Tagger(Protocol):
    def split(self, text: str) -> list[str]:
        """The words to tag."""

    def classes(self, texts: Sequence[Sequence[str]]) -> list[list[str]]:
        """A Universal POS tag for each word of each text. The words come from `split`."""


class LexiconTagger:
    """Gives a word the class that spaCy gave it most often. Unknown words are nouns.

    A language without such a table has only its function words, which all count as particles.

    >>> LexiconTagger("en").classes([["Is", "IT", "moving", "to", "C#"]])
    [['AUX', 'PROPN', 'VERB', 'PART', 'PROPN']]
    """

    def __init__(self, language: str) -> None:
        self._language, entry = language, LANGUAGES[language]
        self._table = dict.fromkeys(map(fold, entry.function_words.split()), "PART")
        if entry.lexicon:
            table = files("tagstream.text").joinpath("lexicons", f"{entry.lexicon}.tsv").read_text(encoding="utf-8")
            self._table |= dict(line.split("\t") for line in table.splitlines())
        # The tables are folded by Unicode's rules.
        self._fold = fold if entry.lexicon else lambda word: fold(fold_case(word, language))

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """The words of its table, which are the language's commonest, with their classes."""
        return iter(self._table.items())

    def split(self, text: str) -> list[str]:
        return split_words(text, self._language)

    def word_class(self, word: str, in_capitals: bool = True) -> str:
        """Returns a word's class. An acronym such as IT is a name, unless the whole text is `in_capitals`."""
        if not in_capitals and _is_acronym(word):
            return "PROPN"
        return class_by_spelling(word) or self._table.get(self._fold(word), "NOUN")

    def classes(self, texts: Sequence[Sequence[str]]) -> list[list[str]]:
        return [list(map(self.word_class, words, repeat(is_all_caps(words)))) for words in texts]


class SpacyTagger:
    """Tags each word in its context. Thread-safe."""

    def __init__(self, language: str) -> None:
        self._language = language
        if not (model := SPACY_MODELS.get(language)):
            raise InvalidSetting(
                f"spaCy has no tagger for the language {language} ({LANGUAGES[language].name}): use the lexicon tagger"
            )
        import spacy  # takes a second, so it is imported only when needed

        if not spacy.util.is_package(model):
            raise InvalidSetting(
                f"spaCy's model {model} is missing: install it with `python -m spacy download {model}`"
            )
        unused = [*_UNUSED_COMPONENTS, "tagger"] if language == "de" else _UNUSED_COMPONENTS
        try:
            self._nlp = spacy.load(model, exclude=unused)
        except ImportError as error:  # its message names the package to install
            raise InvalidSetting(f"spaCy's model {model} needs a package that is missing: {error}") from error
        self._lock = threading.Lock()  # the end of one thread's memory zone would free another's words

    def split(self, text: str) -> list[str]:
        words = split_words(text, self._language)
        if self._language not in _SPLIT_BY_SPACY:
            return words
        result = []
        with self._lock, self._nlp.memory_zone():
            for is_unspaced, group in groupby(words, lambda word: bool(script_of(word))):
                if is_unspaced:
                    result += [token.text for token in self._nlp.tokenizer("".join(group))]
                else:
                    result += group
        return result

    def classes(self, texts: Sequence[Sequence[str]]) -> list[list[str]]:
        from spacy.tokens import Doc

        split_texts = [[self._pieces(word) for word in self._in_sentence_case(words)] for words in texts]
        docs = (Doc(self._nlp.vocab, words=[piece for word in text for piece in word]) for text in split_texts)
        result = []
        with self._lock, self._nlp.memory_zone():  # or spaCy's vocabulary would keep every word of the stream
            for words, text, doc in zip(texts, split_texts, self._nlp.pipe(docs), strict=True):
                mixed_case = not is_all_caps(words)
                classes, start = [], 0
                for word, pieces in zip(words, text, strict=True):
                    known = "PROPN" if mixed_case and _is_acronym(word) else class_by_spelling(word)
                    classes.append(known or doc[start].pos_)
                    start += len(pieces)
                result.append(classes)
        return result

    def _pieces(self, word: str) -> list[str]:
        """Splits a contraction into "is" and "n't", as spaCy expects. The word takes the class of its first piece."""
        if self._language == "en" and (match := _CLITIC.fullmatch(word)):
            return list(match.groups())
        return [word]

    def _in_sentence_case(self, words: Sequence[str]) -> Sequence[str]:
        """Respells an all-capitals text as a sentence, because spaCy takes nearly every word in capitals for a name."""
        if not is_all_caps(words):
            return words
        lexicon = load_lexicon(self._language)
        capitalised = {"PROPN", "NOUN"} if self._language == "de" else {"PROPN"}
        return [word.capitalize() if lexicon.word_class(word) in capitalised else word.lower() for word in words]


def load_tagger(name: str, language: str) -> Tagger:
    """Raises `InvalidSetting` for an unknown name or language, and for a spaCy model that is absent."""
    if language not in LANGUAGES:
        raise InvalidSetting(f"no tagger knows the language {language!r}: choose {NEUTRAL}, which suits any language")
    if name == "lexicon":
        return load_lexicon(language)
    if name == "spacy":
        return SpacyTagger(language)
    raise InvalidSetting(f"there is no tagger named {name!r}: choose lexicon or spacy")


def class_by_spelling(word: str) -> str | None:
    if word.isalpha() and word[1:].islower():  # most words, at a tenth of the cost
        return None
    if _NAME.search(word):
        return "PROPN"
    return "NUM" if _NUMBER.fullmatch(word) else None


def is_all_caps(words: Sequence[str]) -> bool:
    return "".join(words).isupper()


def _is_acronym(word: str) -> bool:
    return len(word) > 1 and word.isupper() and word[-1] not in "'’"  # not the French L'


@cache
def load_lexicon(language: str) -> LexiconTagger:
    return LexiconTagger(language)
