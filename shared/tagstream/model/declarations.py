"""The posts that a declared tag is learned from."""

from collections.abc import Mapping

from tagstream.messages_pb2 import Entry, Tags
from tagstream.text.analyzer import Analyzer
from tagstream.text.bodies import BodyAnalyzer
from tagstream.text.markup import parse_body


def declaration_entries(descriptions: Mapping[str, str], analyze: Analyzer, language: str) -> list[Entry]:
    """For each tag, two posts of its name and one of its description, each as both title and body.

    With fewer, the tag loses to established ones. With more, the description's common words suggest it too often.
    """
    posts = [(tag, text) for tag, description in descriptions.items() for text in (tag, tag, description or tag)]
    body_terms = BodyAnalyzer(language)
    return [
        Entry(id=tag, terms=terms, body_terms=body_terms(text, parse_body(text)), tags=Tags(names=[tag]))
        for (tag, text), terms in zip(posts, analyze([text for _, text in posts]).terms, strict=True)
    ]
