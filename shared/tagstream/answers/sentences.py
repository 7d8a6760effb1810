"""Splits replies into sentences, and picks the most relevant ones for parsing."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import regex
import Stemmer

from tagstream.text.words import fold, split_words

MAX_SENTENCES = 40
MAX_SENTENCE_LENGTH = 500  # characters; a longer one is cut between words

_BREAK = regex.compile(
    r"""
    (?<= [.!?] ['"”’)\]*]{0,2} )
    (?<! (?: \b\p{Lu} | \.\p{L} | \b(?: Mrs?|Ms|Dr|St|Mt|Ft|Prof|Gen|Gov|Sen|Rep|Rev|Lt|Col|vs ) ) \s?\. )
    \s{1,20} (?= ["“(\[*]{0,2} \p{Lu} )
    | \n (?= [^\S\n]{0,9} (?: \n | [-*>•\#] | \d{1,2}[.)]\s ) )  # a lone line break only wraps a line
    """,
    regex.VERBOSE,
)
_PIECE = regex.compile(rf"\S(?:.{{0,{MAX_SENTENCE_LENGTH - 2}}}\S)?(?!\S)", regex.DOTALL)
_TREEBANK_MARKS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "``": '"', "''": '"'}

# What to put in place of a match, before it is padded with spaces to the same length.
_REPLACEMENTS = [
    *((regex.compile(mark), plain) for mark, plain in _TREEBANK_MARKS.items()),
    (regex.compile(r"</(?:p|li|div|pre|h\d|blockquote)>|<br ?/?>"), "\n\n"),
    (regex.compile(r"</?[a-z][a-z\d]*(?:\s[a-z-]+=[^<>]{0,500})?>|&[a-z]{2,6};"), ""),  # other HTML
    (regex.compile(r"\[(?=[^\[\]]{1,200}\]\()|\]\([^\s()]{1,500}\)|\*{2,}|`"), ""),  # Markdown
    (regex.compile(r"https?://\S+|\S{100,}"), ""),  # never an answer, and slow in spaCy's tokenizer
]
_FUNCTION_WORD = regex.compile(
    "an?|the|of|in|on|at|to|for|by|with|from|as|and|or|is|are|was|were|be|been|do|does|did|has|have|had|s|it|its|his"
    "|her|their|that|this|there|he|she|they|you|i|what|which|who|whom|whose|when|where|why|how|many|much"
)


class Sentence(NamedTuple):
    """A sentence of a reply. Spaces replace the markup in its text, so offsets are those of the original."""

    passage: int
    start: int
    text: str
    relevance: float  # the fraction of the question's words that it holds; rare words weigh more


def without_markup(text: str) -> str:
    """Replaces markup with spaces, so that every other character keeps its offset.

    >>> without_markup("By **Bram** [Stoker](/wiki) -LRB- <i>1897</i>")
    'By   Bram    Stoker         (        1897    '
    """
    for pattern, plain in _REPLACEMENTS:
        text = pattern.sub(partial(_padded, plain), text)
    return text


@lru_cache(2**15)
def stems(text: str) -> tuple[str, ...]:
    """The stems of the words that carry meaning.

    >>> stems("Who founded the Black Panthers?")
    ('found', 'black', 'panther')
    """
    words = [word for word in map(fold, split_words(text)) if not _FUNCTION_WORD.fullmatch(word)]
    return tuple(Stemmer.Stemmer("english", 0).stemWords(words))


def relevant_sentences(question: str, passages: Sequence[str]) -> list[Sentence]:
    """The sentences that have most words in common with the question, best first. Passage order plays no part."""
    starts: dict[tuple[int, str], int] = {}  # a sentence that a reply repeats counts once
    for index, passage in enumerate(passages):
        for start, text in _split(without_markup(passage)):
            starts.setdefault((index, text), start)
    asked = set(stems(without_markup(question)))
    shared = {text: asked.intersection(stem for word in text.split() for stem in stems(word)) for _, text in starts}
    counts = Counter(stem for found in shared.values() for stem in found)
    weights = {stem: 1 + math.log((len(shared) + 1) / (counts[stem] + 1)) / 2 for stem in counts}
    total = math.fsum(weights.get(stem, 1) for stem in asked) or 1
    sentences = [
        Sentence(index, start, text, math.fsum(weights[stem] for stem in shared[text]) / total)
        for (index, text), start in starts.items()
    ]
    sentences.sort(key=lambda sentence: (-sentence.relevance, len(sentence.text), sentence.text))
    return sentences[:MAX_SENTENCES]


def _padded(plain: str, match: regex.Match[str]) -> str:
    return plain.ljust(len(match[0]))


def _split(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    for end in [*(found.end() for found in _BREAK.finditer(text)), len(text)]:
        for piece in _PIECE.finditer(text[start:end]):
            yield start + piece.start(), piece[0]
        start = end
