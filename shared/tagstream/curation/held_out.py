"""Scoring each stored post with a model that lacks it.

A few posts at a time are subtracted from the sums, scored, and added again. The linear model cannot subtract a post, so
it is fitted once for each of a few folds, without that fold's posts.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tagstream.decision.chosen import rescore_with_chosen
from tagstream.decision.classifier import CandidateFeatures, MetaClassifier
from tagstream.messages_pb2 import Entry
from tagstream.model.evidence.base import WIDTH
from tagstream.model.model import Model
from tagstream.model.tables.arrays import NONE, Floats, Ints
from tagstream.tag_fields import all_tags
from tagstream.text.languages import fold_accents
from tagstream.text.posts import AnalyzedPosts

FOLDS = 5
_LEAST_PARTS, _MOST_POSTS = 100, 500  # so at most a hundredth of the site is out of the sums at once
_INCLUDED = WIDTH // 3  # of a post's own tags in one shortlist; a post with more is scored several times


class HeldOutPost(NamedTuple):
    entry: Entry
    tags: dict[int, str]  # those that it has, by their number in the model, as it spells them
    from_text: dict[int, float]  # the confidences of those and of other candidates; empty if the model abstains
    beside_others: dict[int, float]  # the same, given the post's other tags


def held_out_posts(model: Model, classifier: MetaClassifier, entries: Sequence[Entry]) -> Iterator[HeldOutPost]:
    """The model must not be shared: its sums end as they began, but its linear model does not."""
    size = min(max(len(model) // _LEAST_PARTS, 1), _MOST_POSTS)
    for start in range(FOLDS):
        fold = entries[start::FOLDS]
        model.fit_without(entry.id for entry in fold)
        parts = -(-len(fold) // size)
        for part in range(parts):  # neighbours in time are alike, and so are left in for each other
            with model.without(fold[part::parts]):
                scored = _score(model, classifier, fold[part::parts])
            yield from scored


def _score(model: Model, classifier: MetaClassifier, entries: Sequence[Entry]) -> list[HeldOutPost]:
    posts = [HeldOutPost(entry, {model.tags.find(tag): tag for tag in all_tags(entry)}, {}, {}) for entry in entries]
    rows: list[tuple[HeldOutPost, list[int]]] = []  # each has a shortlist, which includes these tags
    for post in posts:
        post.tags.pop(NONE, None)  # a machine tag that no person uses any more
        own = list(post.tags)
        rows += [(post, own[start : start + _INCLUDED]) for start in range(0, len(own) or 1, _INCLUDED)]
    tags, hashes, features, _ = model.score(
        _analyses(model, [post.entry for post, _ in rows]), [own for _, own in rows]
    )
    confidences = classifier.confidences(CandidateFeatures(features, hashes, tags != NONE))
    judged = []  # a row with one of its tags, to judge beside the post's others, or with NONE for all other candidates
    for row, (post, included) in enumerate(rows):
        if tags[row, 0] != NONE:
            post.from_text.update(_by_tag(tags[row], confidences[row]))
            judged += [(row, tag) for tag in (NONE, *included)]
    if not judged:
        return posts
    which, chosen = [row for row, _ in judged], [[t for t in rows[row][0].tags if t != tag] for row, tag in judged]
    tags, confidences = rescore_with_chosen(model, tags[which], confidences[which], chosen)
    of_judged = (confidences * (tags == np.array([tag for _, tag in judged], np.int32)[:, None])).sum(axis=1).tolist()
    for place, (row, tag) in enumerate(judged):
        post = rows[row][0]
        if tag != NONE:
            post.beside_others[tag] = of_judged[place]
        elif not post.beside_others:
            post.beside_others.update(_by_tag(tags[place], confidences[place]))
    return posts


def _by_tag(tags: Ints, confidences: Floats) -> dict[int, float]:
    found = dict(zip(tags.tolist(), confidences.tolist(), strict=True))
    found.pop(NONE, None)
    return found


def _analyses(model: Model, entries: Sequence[Entry]) -> AnalyzedPosts:
    """An entry lacks its title's words. For one that lacks the title too, its terms stand in."""
    return AnalyzedPosts(
        model.analyze_names([entry.text or entry.terms for entry in entries]).words,
        [fold_accents(entry.terms, model.language) for entry in entries],
        [entry.body_terms for entry in entries],
        [entry.category for entry in entries],
        [entry.vector for entry in entries],
    )
