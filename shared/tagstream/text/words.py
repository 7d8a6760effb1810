"""Splits text into words, in any script, without breaking the names that programmers use."""

import unicodedata

import regex

_WORD = regex.compile(
    r"""
    [\p{Han}\p{Hiragana}\p{Katakana}]                          # scripts without spaces: a word for each character
    | (?: (?<![\p{L}\p{N}.]) \.(?=\p{L}) )?                    # .NET
      (?&run) (?: [.'’&](?&run) )*                             # node.js, isn't, AT&T
      (?: (?<=\p{L}) (?: \+\+ | \#(?!\p{N}{2}) ) (?!\p{L}) )?  # C++, C#
    (?(DEFINE) (?<run> [[\p{L}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]
                       [[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\uFE0F\u20E3]]* ) )
    """,
    regex.VERBOSE | regex.VERSION1,
)
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200c\u200d\u2060\ufeff"))


def split_words(text: str) -> list[str]:
    """The words of a text, in their own letter case and in Unicode's NFKC form.

    >>> split_words("Is C# on .NET faster than node.js, R or C++11? 🤔")
    ['Is', 'C#', 'on', '.NET', 'faster', 'than', 'node.js', 'R', 'or', 'C++', '11']
    """
    if text.isascii() and text.isalnum():  # the usual case, since the analyzer splits at spaces first
        return [text]
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_INVISIBLE).replace("™", " "))
    return [match[0] for match in _WORD.finditer(text)]


def fold(word: str) -> str:
    """A word without its letter case."""
    return word.casefold().replace("’", "'")


def typed_words(text: str) -> list[str]:
    """As `split_words`, but without Unicode normalisation: each word is a slice of the text.

    >>> typed_words("ﬁsh, or C++?")
    ['ﬁsh', 'or', 'C++']
    """
    offsets = [offset for offset, character in enumerate(text) if ord(character) not in _INVISIBLE]
    spans = (match.span() for match in _WORD.finditer(text.translate(_INVISIBLE)))
    return [text[offsets[start] : offsets[end - 1] + 1] for start, end in spans]
