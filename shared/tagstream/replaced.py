"""What is kept of a learned entry once another has replaced it: enough to unlearn it, with keys in place of text."""

from collections.abc import Iterable, Mapping
from copy import deepcopy

from tagstream.ledger import is_learned
from tagstream.messages_pb2 import Entry, Replaced
from tagstream.text.languages import LANGUAGES, fold_accents
from tagstream.text.term_keys import term_key
from tagstream.text.terms import is_minor_term

_FORMAT_1_LANGUAGES = [code for code, language in LANGUAGES.items() if language.format_1_terms]


def replaced_records(stored: Mapping[str, Entry], written: Iterable[str]) -> dict[str, bytes]:
    """By post id, the records of the learned entries that a write of these posts replaces."""
    replaced = (stored[post] for post in written if post in stored)
    return {entry.id: replaced_record(entry).SerializeToString() for entry in replaced if is_learned(entry)}


def replaced_record(entry: Entry) -> Replaced:
    """It serves a model of any language, since a store does not know the site's."""
    record = _with_keys(entry)
    for language in _FORMAT_1_LANGUAGES:
        if (upgraded := without_accents(entry, language)) is not entry:
            record.by_language[language].CopyFrom(_with_keys(upgraded))
    return record


def without_accents(entry: Entry, language: str) -> Entry:
    """Format 1 stored terms with their accents, and no title. Any other entry is returned itself."""
    if (terms := entry.terms).isascii() or entry.text or language not in _FORMAT_1_LANGUAGES:
        return entry
    if (folded := fold_accents(terms, language)) != terms:
        entry = deepcopy(entry)
        entry.terms = folded
    return entry


def _with_keys(entry: Entry) -> Replaced:
    record = Replaced(id=entry.id, tags=map(term_key, entry.tags.names), vector=entry.vector)
    for term in _distinct_terms(entry.terms):
        (record.minor if is_minor_term(term) else record.words).append(term_key(term))
    record.body.extend([term_key(term) for term in _distinct_terms(entry.body_terms) if not is_minor_term(term)])
    if entry.category:
        record.category.append(term_key(entry.category))
    return record


def _distinct_terms(text: str) -> Iterable[str]:
    return filter(None, dict.fromkeys(text.split(" ")))
