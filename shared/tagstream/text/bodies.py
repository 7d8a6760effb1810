"""The terms of a body. Stored ledgers hold them, so their spelling is a stored format.

Prose gives stems and function words, as a title does. The other kinds have a sign before them: a name in code
(`` `useref ``), a link's host (`/github.com`), a template's heading (`#issue_type`), and one with its answer
(`#issue_type=bug`). The title's function words (`_^how`) go here too, since a title's own terms usually lack them.
"""

import re
from itertools import islice

from tagstream.messages_pb2 import TextSettings
from tagstream.text.analyzer import Analyzer
from tagstream.text.markup import Body

MAX_PROSE, MAX_CODE, MAX_HEADINGS = 2000, 2000, 200  # characters that are read
MAX_PROSE_TERMS = 1500  # characters of the prose's terms that are kept
MAX_CODE_TERMS, MAX_HOSTS, MAX_FIELDS = 40, 8, 24
_LONGEST_TERM = 60
_NAME = re.compile(r"[a-z_][a-z0-9_]{2,40}")
_WORD = re.compile(r"\w+")
_IN_WORDS = b".'&+#"  # node.js, isn't, AT&T, C++, C#
_SIGNS_TO_SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() or byte in _IN_WORDS else 32 for byte in range(256))


class BodyAnalyzer:
    """Thread-safe. It uses the lexicon whatever the site's tagger is, since spaCy would take ten times as long."""

    def __init__(self, language: str) -> None:
        self._terms_of = _TermCache(Analyzer(TextSettings(language=language, tagger="lexicon", word_classes="all")))

    def __call__(self, title: str, body: Body) -> str:
        """Terms, separated by spaces. A word counts once, however often it stands in the body."""
        is_template = len(body.fields) > 1 and body.prose.strip()  # its headings say nothing of this post's subject
        prose = self._terms(body.prose[:MAX_PROSE] + ("" if is_template else " " + body.headings[:MAX_HEADINGS]))
        terms = [prose[: prose.rfind(" ", 0, MAX_PROSE_TERMS)]] if prose else []
        if body.code:
            names = dict.fromkeys(_NAME.findall(body.code[:MAX_CODE].lower()))
            terms.append(" `".join(["`", *islice(names, MAX_CODE_TERMS)]))
        terms += ["/" + host[:_LONGEST_TERM] for host in dict.fromkeys(body.hosts[:MAX_HOSTS])]
        for heading, answer in body.fields[:MAX_FIELDS]:
            terms.append(field := "#" + _joined(heading))
            if answer:
                terms.append(f"{field}={_joined(answer)}")
        if terms:  # an editor's empty paragraph is no body
            terms += ["_^" + term[1:] for term in self._terms(title[:MAX_PROSE]).split() if term[0] == "_"]
            terms += ["_^?"] * ("?" in title)
        return " ".join(terms)

    def _terms(self, text: str) -> str:
        """Each is followed by a space. Bytes are translated and split several times faster than a string."""
        words = text.encode(errors="replace").translate(_SIGNS_TO_SPACES).replace(b". ", b" ").split()
        return "".join(map(self._terms_of.__getitem__, dict.fromkeys(words)))


def _joined(text: str) -> str:
    return "_".join(_WORD.findall(text.lower()))[:_LONGEST_TERM]


class _TermCache(dict[bytes, str]):
    """The terms of what stands between two spaces, without the ends of words. It is bounded in bytes."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer

    def __missing__(self, word: bytes) -> str:
        found = dict.fromkeys(self._analyzer.chunk(False, word.decode())[1].split())
        terms = "".join([term + " " for term in found if term[0] != "-" != term[-1] and len(term) <= _LONGEST_TERM])
        if len(self) >= 200_000:
            self.clear()
        if len(word) <= 40:
            self[word] = terms
        return terms
