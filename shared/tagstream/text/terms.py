"""The terms of one word. Stored ledgers hold terms, so their spelling is a stored format.

A term is the stem of a content word (`bake`), a function word (`_how`), one end of a stem (`hoch-`, `-schul`), which
ties a compound or an irregular form to its relatives, or a few characters of a script without spaces (`画像`).
"""

import threading

import regex
import Stemmer

from tagstream.text.languages import LANGUAGES, fold_accents, fold_case
from tagstream.text.scripts import pieces, run_terms, script_of
from tagstream.text.words import fold

_NAME_PART = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{N}+")  # of NSMutableArray, System.IO or utf8


class TermSpeller:
    """Spells the words of `split_words` as one language's terms, separated by spaces. Thread-safe."""

    def __init__(self, language: str) -> None:
        self._code, entry = language, LANGUAGES[language]
        self._end_lengths, self._is_format_1 = entry.word_ends, entry.format_1_terms
        self._stemmer = Stemmer.Stemmer(entry.stemmer, 0) if entry.stemmer else None
        self._stemmer_lock = threading.Lock()

    def plain(self, word: str) -> str:
        """The word without its case and accents, as it is compared with tags' names."""
        if word.isascii() and word.islower():
            return word
        if (folded := fold_case(word, self._code)).isascii():
            return folded
        return " ".join(pieces(fold_accents(folded.replace("’", "'"), self._code)))

    def function_term(self, word: str) -> str:
        return fold_accents("_" + self._fold(word), self._code)

    def content_terms(self, word: str) -> str:
        if not self._end_lengths and word.isascii() and word.isalpha() and word.islower():  # most English words
            return self._stem(word)
        if not self._is_format_1 and (script := script_of(word)):
            return " ".join(run_terms(word, script))
        terms = [stem := self._word_stem(folded := self._fold(word))]
        if not (self._is_format_1 or folded.isascii()):
            # A stemmer needs the accents to know an ending, so the word typed without them may get another stem.
            # In Turkish this also reads the I of a foreign name as i.
            stem, unaccented = fold_accents(stem, self._code), fold_accents(fold(word), self._code)
            if unaccented != folded and (other := fold_accents(self._word_stem(unaccented), self._code)) != stem:
                terms.append(other)
        is_plain = word.isalpha() and (word.islower() or word.istitle() or word.isupper())
        if not is_plain and len(parts := _NAME_PART.findall(word)) > 1:
            terms += [self._stem(fold(part)) for part in parts if len(part) > 1]
        for length in self._end_lengths:
            if len(stem) >= length:
                terms += [stem[:length] + "-", "-" + stem[-length:]]
        return fold_accents(" ".join(terms), self._code)

    def _fold(self, word: str) -> str:
        return fold(word) if self._is_format_1 else fold_case(word, self._code).replace("’", "'")

    def _word_stem(self, folded: str) -> str:
        return folded if "." in folded else self._stem(folded.removesuffix("'s"))

    def _stem(self, word: str) -> str:
        if self._stemmer is None:
            return word
        with self._stemmer_lock:
            stem = str(self._stemmer.stemWord(word))
        return stem if stem or self._is_format_1 else word  # some stemmers remove all of a word that is an ending


def is_minor_term(term: str) -> bool:
    """Whether it is a function word, or the start or end of a word."""
    return term.startswith(("_", "-")) or term.endswith("-")
