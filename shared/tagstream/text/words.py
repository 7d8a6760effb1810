"""Splits text into words, in any script, without breaking the names that programmers use."""

import unicodedata
from functools import cache

import regex

from tagstream.text import scripts
from tagstream.text.languages import LANGUAGES

_WORD = r"""
    %(unspaced)s
    | (?: (?<![%(letter)s\p{N}.]) \.(?=%(letter)s) )?          # .NET
      (?&run) (?: [.'’&](?&run) )*                             # node.js, isn't, AT&T
      (?: (?<=\p{L}) (?: \+\+ | \#(?!\p{N}{2}) ) (?!%(letter)s) )?  # C++, C#
    (?(DEFINE) (?<run> [[\p{L}\p{N}]--[%(scripts)s]]
                       [[\p{L}\p{N}\p{M}]--[%(scripts)s\uFE0F\u20E3]]* ) )
"""
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200c\u200d\u2060\ufeff"))
_LONGEST_HAN_WORD = 4


@cache
def _word_pattern(language: str) -> regex.Pattern[str]:
    if LANGUAGES[language].format_1_terms:  # a word for each character of Chinese and Japanese
        unspaced = r"\p{Han}\p{Hiragana}\p{Katakana}"
        parts = {"unspaced": f"[{unspaced}]", "scripts": unspaced, "letter": r"\p{L}"}
    else:  # a word for each run of one script, and for each elided function word
        elided = [word[:-1] for word in LANGUAGES[language].function_words.split() if word.endswith("'")]
        elision = rf"| (?i: {'|'.join(elided)} ) ['’] (?=\p{{L}})" if elided else ""
        parts = {"unspaced": scripts.RUN + elision, "scripts": scripts.ALL, "letter": rf"[\p{{L}}--[{scripts.ALL}]]"}
    return regex.compile(_WORD % parts, regex.VERBOSE | regex.VERSION1)


def split_words(text: str, language: str = "en") -> list[str]:
    """The words of a text, in their own letter case and in Unicode's NFKC form.

    >>> split_words("Is C# on .NET faster than node.js, R or C++11? 🤔")
    ['Is', 'C#', 'on', '.NET', 'faster', 'than', 'node.js', 'R', 'or', 'C++', '11']
    >>> split_words("l'eau", "fr"), split_words("C#で画像ファイルを読む", "ja")
    (["l'", 'eau'], ['C#', 'で', '画像', 'ファイル', 'を', '読', 'む'])
    """
    if text.isascii() and text.isalnum():  # the usual case, since the analyzer splits at spaces first
        return [text]
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_INVISIBLE).replace("™", " "))
    return [match[0] for match in _word_pattern(language).finditer(text)]


def fold(word: str) -> str:
    """A word without its letter case, by Unicode's rules."""
    return word.casefold().replace("’", "'")


def typed_words(text: str, language: str = "en") -> list[str]:
    """As `split_words`, but without Unicode normalisation: each word is a slice of the text.

    A long run of Han characters is a whole clause, so it gives its characters.

    >>> typed_words("ﬁsh, or C++?")
    ['ﬁsh', 'or', 'C++']
    """
    if text.isascii():
        return split_words(text, language)
    offsets = [offset for offset, character in enumerate(text) if ord(character) not in _INVISIBLE]
    spans: list[tuple[int, int]] = []
    for match in _word_pattern(language).finditer(text.translate(_INVISIBLE)):
        start, end = match.span()
        is_clause = end - start > _LONGEST_HAN_WORD and scripts.script_of(match[0]) == "han"
        spans += [(at, at + 1) for at in range(start, end)] if is_clause else [(start, end)]
    return [text[offsets[start] : offsets[end - 1] + 1] for start, end in spans]
