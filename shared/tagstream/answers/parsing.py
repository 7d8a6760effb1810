"""Dependency parses from spaCy, copied to plain data that keeps each word's offset and outlives spaCy's memory zone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from tagstream.answers.sentences import stems
from tagstream.errors import InvalidSetting
from tagstream.text.taggers import SPACY_MODELS
from tagstream.text.words import fold

if TYPE_CHECKING:
    from spacy.tokens import Doc

MODEL = SPACY_MODELS["en"]

_OPENING = {"(", "[", "$"}
_CLOSING = {*".,;:?!)]%", "'s", "n't", "'re", "'ve", "'ll", "'d", "'m"}


class Word(NamedTuple):
    position: int  # among the sentence's words, from 0
    start: int  # its offset in the sentence's text
    text: str
    lower: str
    lemma: str
    stems: frozenset[str]  # empty for a function word or punctuation
    pos: str
    tag: str
    dep: str
    head: int  # the position of its head, or its own for a root
    entity: str


@dataclass(frozen=True)
class Parse:
    words: list[Word]
    noun_phrases: list[range]
    entities: list[range]

    def path_to_root(self, word: Word) -> list[Word]:
        """The word, its head, its head's head and so on to the root."""
        path = [word]
        while path[-1].head != path[-1].position:
            path.append(self.words[path[-1].head])
        return path

    def predicate(self, word: Word) -> Word:
        """The nearest verb that governs the word, or else the root."""
        path = self.path_to_root(word)
        return next((above for above in path[1:] if above.pos in ("VERB", "AUX")), path[-1])

    def distances(self, word: Word) -> list[int]:
        """For each word, the number of dependencies between it and this one. Separate trees are joined at the root."""
        to_root = self.path_to_root(word)
        known = {above.position: steps for steps, above in enumerate(to_root)}
        for other in self.words:
            path = []
            while other.position not in known and other.head != other.position:
                path.append(other.position)
                other = self.words[other.head]
            base = known.setdefault(other.position, len(to_root) + 1)
            known.update((position, base + steps) for steps, position in enumerate(reversed(path), 1))
        return [known[other.position] for other in self.words]


class Parser:
    """Parses English. Not thread-safe. Raises `InvalidSetting` if spaCy's English model is not installed."""

    def __init__(self) -> None:
        import spacy  # takes a second, so it is imported only when needed

        if not spacy.util.is_package(MODEL):
            raise InvalidSetting(
                f"spaCy's model {MODEL} is missing: install it with `make models` or `python -m spacy download {MODEL}`"
            )
        self._nlp = spacy.load(MODEL, exclude=["senter"])

    def parse(self, texts: Sequence[str]) -> list[Parse]:
        with self._nlp.memory_zone():  # or spaCy's vocabulary would keep every word of the stream
            return [_to_parse(*pair) for pair in self._nlp.pipe(map(self._tokenised, texts), as_tuples=True)]

    def _tokenised(self, text: str) -> tuple["Doc", list[int]]:
        """The words, spaced as in print, and their offsets. Line breaks and stray spaces mislead spaCy's parser."""
        from spacy.tokens import Doc

        tokens = [token for token in self._nlp.make_doc(text) if not token.is_space]
        spaces = [
            token.idx + len(token) < following.idx and token.text not in _OPENING and following.text not in _CLOSING
            for token, following in pairwise(tokens + tokens[-1:])
        ]
        return Doc(self._nlp.vocab, [token.text for token in tokens], spaces), [token.idx for token in tokens]


def _to_parse(doc: "Doc", starts: list[int]) -> Parse:
    words = [
        Word(
            position=token.i,
            start=start,
            text=token.text,
            lower=fold(token.text),
            lemma=fold(token.lemma_),
            stems=frozenset(stems(token.text)),
            pos=token.pos_,
            tag=token.tag_,
            dep=token.dep_,
            head=token.head.i,
            entity=token.ent_type_,
        )
        for token, start in zip(doc, starts, strict=True)
    ]
    noun_phrases = [range(span.start, span.end) for span in doc.noun_chunks] if words else []
    return Parse(words, noun_phrases, [range(span.start, span.end) for span in doc.ents])
