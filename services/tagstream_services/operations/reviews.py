"""Reviewing an audit: its findings beside their posts as they are now, and a curator's verdicts on them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from tagstream.curation.audit import Finding
from tagstream.curation.merges import Proposal
from tagstream.decision.policy import Policy
from tagstream.errors import InvalidInput
from tagstream.ledger import has_terms
from tagstream.messages_pb2 import Entry
from tagstream.stores.base import Store
from tagstream.tag_fields import all_tags
from tagstream_services.operations.spreadsheet import csv_lines
from tagstream_services.sites.models import serving_model
from tagstream_services.sites.policy import site_policy, unknown_tags
from tagstream_services.sites.reviews import (
    Review,
    State,
    TagProblem,
    Verdict,
    change_reviews,
    read_reviews,
    review_pages,
)

_BATCH_SIZE = 500


class VerdictRefused(InvalidInput):
    """The post or its review has changed since the curator saw it."""


@dataclass(frozen=True)
class Row:
    """A finding, with its post and its review."""

    id: str
    tag: str
    problem: TagProblem
    confidence: float | None  # only an audit has it
    state: State | None
    error: str
    text: str
    url: str
    tags: list[str]


def standing_findings(
    store: Store, site: str, findings: Sequence[Finding], start: int = 0
) -> Iterator[tuple[int, Row]]:
    """With their places in `findings`, those that still hold and that no curator has dismissed or had applied."""
    model, policy = serving_model(store, site), site_policy(store, site)
    for first in range(start, len(findings), _BATCH_SIZE):
        batch = findings[first : first + _BATCH_SIZE]
        posts = list({finding.id for finding in batch})
        entries, reviews = store.entries(model, posts), read_reviews(store, site, posts)
        gone = unknown_tags(store, model, policy, {finding.tag for finding in batch if finding.problem == "missing"})
        for place, (post, named, problem, confidence) in enumerate(batch, first):
            if post in entries and named not in gone and (tag := _tag_at_fault(entries[post], named, problem, policy)):
                review = next((one for one in reviews[post] if one.is_about(tag, problem, policy)), None)
                if review is None or review.state not in ("dismissed", "applied"):
                    yield place, _row(entries[post], tag, problem, review, round(confidence, 6))


def standing_proposals(store: Store, site: str, proposals: Sequence[Proposal]) -> list[tuple[int, Proposal]]:
    """With their places, those whose two tags are still in use, and have not been merged or blocked."""
    policy, tags = site_policy(store, site), {tag for one in proposals for tag in (one.tag, one.target)}
    usable = {
        tag for tag in tags - unknown_tags(store, serving_model(store, site), policy, tags) if policy.shown(tag) == tag
    }
    return [(place, one) for place, one in enumerate(proposals) if one.tag in usable and one.target in usable]


def reviewed_findings(store: Store, site: str) -> Iterator[Row]:
    """By post id. One that was mended in some other way is left out, as is that of a deleted post."""
    model, policy = serving_model(store, site), site_policy(store, site)
    for page in review_pages(store, site):
        entries = store.entries(model, list(page))
        for post, reviews in page.items():
            for review in reviews if has_terms(entry := entries.get(post, Entry())) else ():
                tag = _tag_at_fault(entry, review.tag, review.problem, policy)
                if tag or review.state in ("queued", "writing", "applied", "failed"):
                    yield _row(entry, tag or review.tag, review.problem, review)


def set_verdict(store: Store, site: str, post: str, tag: str, problem: TagProblem, verdict: Verdict | None) -> None:
    """None takes the verdict back. A curator may also accept what no audit has found."""
    policy = site_policy(store, site)

    def change(reviews: Sequence[Review]) -> list[Review]:
        same = [review for review in reviews if review.is_about(tag, problem, policy)]
        if any(review.state in ("writing", "applied") for review in same):
            raise VerdictRefused(f"the connector has made or begun this change to post {post}: undo it on the platform")
        others = [review for review in reviews if review not in same]
        if verdict is None:
            return others
        entry = store.entries(serving_model(store, site), [post]).get(post, Entry())
        if not _tag_at_fault(entry, tag, problem, policy):
            raise VerdictRefused(_why_not_at_fault(entry, post, tag, problem, policy))
        is_queued = verdict == "accepted" and any(review.state == "queued" for review in same)
        return [*others, Review(tag, problem, "queued" if is_queued else verdict)]

    change_reviews(store, site, [post], change)


def rows_in(states: Collection[State], rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.state in states]


def findings_as_csv(rows: Iterable[Row]) -> Iterator[bytes]:
    columns = "id", "tag", "problem", "confidence", "state", "title", "url"
    return csv_lines(columns, ((r.id, r.tag, r.problem, r.confidence, r.state, r.text, r.url) for r in rows))


def changes_as_csv(rows: Iterable[Row]) -> Iterator[bytes]:
    """Accepted findings, as changes for a person or a script to make."""
    actions = {"doubtful": "remove", "missing": "add"}
    columns = "id", "action", "tag", "title", "url", "error"
    return csv_lines(columns, ((r.id, actions[r.problem], r.tag, r.text, r.url, r.error) for r in rows))


def _tag_at_fault(entry: Entry, tag: str, problem: TagProblem, policy: Policy) -> str | None:
    """A doubtful tag as the post spells it, or a missing one as it is named now. None if the problem is gone."""
    key = policy.resolved_key(tag)
    present = [name for name in all_tags(entry) if policy.resolved_key(name) == key]
    if not (has_terms(entry) and policy.shown(tag)):
        return None
    if problem == "doubtful":
        return tag if tag in present else next(iter(present), None)
    return None if present or key in map(policy.resolved_key, entry.rejected_tags.names) else policy.resolved(tag)


def _why_not_at_fault(entry: Entry, post: str, tag: str, problem: TagProblem, policy: Policy) -> str:
    if not has_terms(entry):
        return f"the site has no post {post!r}"
    if not policy.shown(tag):
        return f"the tag {tag!r} is blocked"
    if problem == "doubtful":
        return f"post {post!r} does not have the tag {tag!r}"
    return f"post {post!r} has the tag {tag!r} already, or a person has rejected it"


def _row(entry: Entry, tag: str, problem: TagProblem, review: Review | None, confidence: float | None = None) -> Row:
    state, error = (review.state, review.error) if review else (None, "")
    return Row(entry.id, tag, problem, confidence, state, error, entry.text, entry.url, all_tags(entry))
