"""The terms of a body. Stored ledgers hold them, so their spelling is a stored format.

Prose gives stems and function words, as a title does. The other kinds have a sign before them: a name in code
(`` `useref ``), a link's host (`/github.com`), a template's heading (`#issue_type`), and one with its answer
(`#issue_type=bug`). The title's function words (`_^how`) go here too, since a title's own terms usually lack them.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice

from tagstream.messages_pb2 import TextSettings
from tagstream.text.analyzer import Analyzer
from tagstream.text.markup import Body

MAX_PROSE, MAX_CODE = 2000, 2000  # characters that are read
MAX_PROSE_TERMS, MAX_CODE_TERMS, MAX_HOSTS, MAX_FIELDS = 200, 40, 8, 24
_LONGEST_TERM = 60
_NAME = re.compile(r"[a-z_][a-z0-9_]{2,40}")
_WORD = re.compile(r"\w+")


class BodyAnalyzer:
    """Thread-safe. It uses the lexicon whatever the site's tagger is, since spaCy would take ten times as long."""

    def __init__(self, language: str) -> None:
        self._terms_of = _TermCache(Analyzer(TextSettings(language=language, tagger="lexicon", word_classes="all")))

    def __call__(self, title: str, body: Body) -> str:
        """Distinct terms, separated by spaces."""
        prose = dict.fromkeys(self._terms(body.prose[:MAX_PROSE]))
        terms = [*islice(prose, MAX_PROSE_TERMS)]
        terms += ["_^" + term[1:] for term in self._terms(title[:MAX_PROSE]) if term[0] == "_"]
        if "?" in title:
            terms.append("_^?")
        if body.code:
            names = dict.fromkeys(_NAME.findall(body.code[:MAX_CODE].lower()))
            terms += ["`", *["`" + name for name in islice(names, MAX_CODE_TERMS)]]
        terms += ["/" + host[:_LONGEST_TERM] for host in dict.fromkeys(body.hosts[:MAX_HOSTS])]
        for heading, answer in body.fields[:MAX_FIELDS]:
            terms.append(field := "#" + _joined(heading))
            if answer:
                terms.append(f"{field}={_joined(answer)}")
        return " ".join(terms)

    def _terms(self, text: str) -> Iterator[str]:
        return chain.from_iterable(map(self._terms_of.__getitem__, text.split()))


def _joined(text: str) -> str:
    return "_".join(_WORD.findall(text.lower()))[:_LONGEST_TERM]


class _TermCache(dict[str, tuple[str, ...]]):
    """The terms of what stands between two spaces, without the ends of words. It is bounded in bytes."""

    def __init__(self, analyze: Analyzer) -> None:
        self._analyze = analyze

    def __missing__(self, text: str) -> tuple[str, ...]:
        if (bare := text.strip(",.:;?!()*\"'")) != text and not text.startswith("."):
            terms = self[bare]
        else:
            found = self._analyze([text]).terms[0].split()
            terms = tuple([term for term in found if term[0] != "-" != term[-1] and len(term) <= _LONGEST_TERM])
        if len(self) >= 200_000:
            self.clear()
        if len(text) <= 40:
            self[text] = terms
        return terms
