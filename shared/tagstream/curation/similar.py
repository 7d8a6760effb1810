"""The stored posts that are most like a text, by BM25 over the terms of titles and bodies."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable

from tagstream.ledger import has_terms
from tagstream.messages_pb2 import Entry
from tagstream.text.terms import is_minor_term

_TITLE_WEIGHT = 3.0  # a term of a title counts as this many of a body
_K1, _B = 1.2, 0.75  # BM25's usual constants


def most_similar(entries: Iterable[Entry], terms: str, body_terms: str, limit: int) -> list[tuple[str, float]]:
    """Post ids with scores from 0 to 1, best first. `entries` is read once, and a post's later entry counts."""
    weights = dict.fromkeys(_content(body_terms), 1.0) | dict.fromkeys(_content(terms), _TITLE_WEIGHT)
    wanted, lengths, matches = set(weights), dict[str, float](), dict[str, tuple[tuple[str, ...], ...]]()
    for entry in entries:
        lengths.pop(entry.id, None)
        matches.pop(entry.id, None)
        if has_terms(entry):
            title, body = entry.terms.split(), entry.body_terms.split()
            lengths[entry.id] = _TITLE_WEIGHT * len(title) + len(body)
            if any(shared := (tuple(wanted.intersection(title)), tuple(wanted.intersection(body)))):
                matches[entry.id] = shared
    if not matches:
        return []
    posts = Counter(term for in_title, in_body in matches.values() for term in {*in_title, *in_body})
    for term in weights:
        weights[term] *= math.log(1 + (len(lengths) - posts[term] + 0.5) / (posts[term] + 0.5))
    mean_length, most = sum(lengths.values()) / len(lengths), sum(weights.values())

    def score(post: str) -> float:
        in_title, in_body = matches[post]
        damping = _K1 * (1 - _B + _B * lengths[post] / mean_length)
        counts = {
            term: _TITLE_WEIGHT * (term in in_title) + (term in in_body) for term in sorted({*in_title, *in_body})
        }
        return sum(weights[term] * count / (count + damping) for term, count in counts.items()) / most

    return [(post, found) for found, post in heapq.nlargest(limit, ((score(post), post) for post in matches))]


def _content(terms: str) -> list[str]:
    return [term for term in terms.split() if not is_minor_term(term)]
