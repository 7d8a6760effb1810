"""A curator's verdicts on the findings of audits, and how far a connector has come with the accepted ones."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

import orjson

from tagstream.decision.policy import Policy
from tagstream.errors import DamagedState
from tagstream.ledger import ModelId, has_terms
from tagstream.stores.base import Store, Transaction
from tagstream.tags import tag_key

REVIEWS = "reviews"  # a table of the site, by post id

TagProblem = Literal["doubtful", "missing"]
Verdict = Literal["accepted", "dismissed"]
# An accepted finding is queued by the curator. A connector takes it from there, and may fail or refuse.
State = Literal[Verdict, "queued", "writing", "applied", "failed"]
STATES: tuple[State, ...] = get_args(State)
UNAPPLIED: tuple[State, ...] = "accepted", "queued", "writing", "failed"


class Review(NamedTuple):
    tag: str  # as it was spelled at the time
    problem: TagProblem
    state: State
    error: str = ""  # why it has failed

    def is_about(self, tag: str, problem: TagProblem, policy: Policy) -> bool:
        """A tag and its aliases count as one, so a verdict outlasts a rename."""
        return self.problem == problem and policy.resolved_key(self.tag) == policy.resolved_key(tag)


Reviews = Mapping[str, Sequence[Review]]  # by post id


def read_reviews(store: Store, site: str, posts: Sequence[str]) -> Reviews:
    stored = zip(posts, store.get(site, REVIEWS, posts), strict=True)
    return {post: _parse(site, content) for post, content in stored}


def review_pages(store: Store, site: str) -> Iterator[Reviews]:
    """All of the site's, some posts at a time."""
    for page in store.pages(site, REVIEWS):
        yield {post: _parse(site, content) for post, content in page.items()}


def change_reviews(
    store: Store, site: str, posts: Sequence[str], change: Callable[[Sequence[Review]], Iterable[Review]]
) -> Reviews:
    """Replace each post's reviews with what `change` makes of them, in one write. Returns the new ones."""

    def apply(transaction: Transaction) -> Reviews:
        transaction.load(site, REVIEWS, posts)
        changed = {}
        for post in posts:
            old = _parse(site, transaction.get(site, REVIEWS, post))
            changed[post] = new = list(change(old))
            if new != old:
                transaction.put(site, REVIEWS, post, _to_bytes(new))
        return changed

    return store.transact(apply)


def remove_reviews_about(store: Store, site: str, tag_keys: Collection[str]) -> None:
    for page in review_pages(store, site):
        if posts := [post for post, reviews in page.items() if any(tag_key(one.tag) in tag_keys for one in reviews)]:
            change_reviews(store, site, posts, lambda old: (one for one in old if tag_key(one.tag) not in tag_keys))


def export_reviews(store: Store, site: str) -> dict[str, list[dict[str, str]]]:
    """Those that wait for the connector go back to accepted, so that an import starts no write."""
    return {
        post: [(one._replace(state="accepted") if one.state in ("queued", "writing") else one)._asdict() for one in of]
        for page in review_pages(store, site)
        for post, of in page.items()
    }


def import_reviews(store: Store, model: ModelId, exported: Mapping[str, object]) -> None:
    """They replace all that the site has. Those of posts that the imported model lacks, or has erased, are left out."""
    site, kept = model.site, [post for post, entry in store.entries(model, list(exported)).items() if has_terms(entry)]
    records: dict[str, bytes | None] = {post: None for page in review_pages(store, site) for post in page}
    records |= {post: _to_bytes(_parse(site, orjson.dumps(exported[post]))) for post in kept}
    if records:
        store.write(records={(site, REVIEWS): records})


def _to_bytes(reviews: Sequence[Review]) -> bytes | None:
    return orjson.dumps([review._asdict() for review in reviews]) if reviews else None


def _parse(site: str, stored: bytes | None) -> list[Review]:
    try:
        return [Review(**fields) for fields in orjson.loads(stored or b"[]")]
    except (ValueError, TypeError):
        raise DamagedState(f"a stored review of site {site} is damaged") from None
