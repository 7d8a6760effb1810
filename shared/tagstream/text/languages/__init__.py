"""The languages that a site can have. Each is one entry of `languages.toml`.

Ledgers store terms and tags, so a change to an existing entry is a change of the stored format.
"""

import tomllib
import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tagstream.text.languages.accents import accent_table


class Language(NamedTuple):
    name: str
    stemmer: str = ""  # Snowball's name for it
    own_letters: str = ""  # letters with marks that are not folded
    lower_case: dict[str, str] = {}  # noqa: RUF012  # letters that Unicode's case folding gets wrong here
    word_ends: tuple[int, ...] = ()  # the lengths of a stem's starts and ends that are terms too
    function_words: str = ""  # separated by spaces. One that ends in an apostrophe is split off the next word
    lexicon: str = ""  # a table of word classes in `text/lexicons`
    spacy_model: str = ""
    format_1_terms: bool = False  # keeps the splitting and case folding of the terms that format 1 stored


def _read_entries() -> dict[str, Language]:
    entries = tomllib.loads(Path(__file__).with_name("languages.toml").read_text(encoding="utf-8"))
    return {
        code: Language(**entry | {"word_ends": tuple(entry.get("word_ends", ()))}) for code, entry in entries.items()
    }


LANGUAGES = _read_entries()  # by ISO 639-1 code
NEUTRAL = "xx"
_LOWER_CASE = {code: language.lower_case for code, language in LANGUAGES.items() if language.lower_case}


def fold_case(text: str, language: str = "") -> str:
    """The text without its letter case, by the language's rules, or else by Unicode's.

    >>> fold_case("Maße"), fold_case("Maße", "de"), fold_case("İZMİR", "tr")
    ('masse', 'maße', 'izmir')
    """
    if (letters := _LOWER_CASE.get(language)) and not letters.keys().isdisjoint(text):
        return "".join([letters.get(letter) or letter.casefold() for letter in text])
    return text.casefold()


def fold_spelling(name: str, language: str = "") -> str:
    """The name of a tag or a category without its letter case, with single spaces and in Unicode's NFKC form."""
    return " ".join(unicodedata.normalize("NFKC", fold_case(unicodedata.normalize("NFKC", name), language)).split())


def fold_accents(terms: str, language: str) -> str:
    """Case-folded text without its accents, except on the language's own letters.

    Given terms of format 1, which kept their accents, it returns the analyzer's terms. It leaves those unchanged.

    >>> fold_accents("jalapeño café", "en"), fold_accents("jalapeño café", "es")
    ('jalapeno cafe', 'jalapeño cafe')
    """
    return terms if terms.isascii() else terms.translate(_accents(language))


@cache
def _accents(language: str) -> dict[int, str]:
    return accent_table(LANGUAGES.get(language, LANGUAGES[NEUTRAL]).own_letters)
