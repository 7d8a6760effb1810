"""Back-fill: adding and removing the tags that a curator has accepted in an audit.

The platform's history of a post's tags decides whether a change is still wanted. A tag is never added to a post that
has had it, nor removed from one that has lost it before. So a change that is tried again after a crash takes effect
once, and never overwrites what a person has done since.
"""

import logging
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from hashlib import blake2b

import orjson

from tagstream.errors import Unavailable
from tagstream.messages_pb2 import ConnectedPost
from tagstream.stores.base import Store
from tagstream_services.connectors.backfill_plan import Plan, plan_changes
from tagstream_services.connectors.platforms.base import Post, Summary
from tagstream_services.connectors.platforms.client import PlatformRefused
from tagstream_services.connectors.records import STATE, describe_connector
from tagstream_services.connectors.sync import Synchronizer
from tagstream_services.connectors.tag_origins import ids_of, observe_tags, set_tags
from tagstream_services.connectors.writer import SETTLE_SECONDS
from tagstream_services.sites.connection import require_connection
from tagstream_services.sites.policy import site_policy
from tagstream_services.sites.reviews import Review, State, change_reviews, review_pages

log = logging.getLogger(__name__)

# Keys of the connector's state: a mark that each request changes, whether the last run could write, the known tags.
_REQUEST, _ALLOWED, _NAMES = "back-fill request", "back-fill allowed", "tag digests"
_MAX_ATTEMPTS = 5
_IDLE_SECONDS = 300  # twice the longest default time between polls


def request_back_fill(store: Store, site: str) -> int:
    """Queue the accepted findings, and those that have failed. Returns how many wait for the connector now."""
    require_connection(store, site)
    queue = partial(_moved, ("accepted", "failed"), "queued")
    pages = [change_reviews(store, site, list(page), queue) for page in review_pages(store, site)]
    store.write(records={(site, STATE): {_REQUEST: secrets.token_bytes(8)}})
    return sum(review.state in ("queued", "writing") for page in pages for of in page.values() for review in of)


def back_fill_obstacle(store: Store, site: str) -> str | None:
    """Why queued changes would not be made just now, if anything is known."""
    if (connector := describe_connector(store, site)) is None:
        return "the site has no connector: save the changes as CSV, or run `tagstream connect PLATFORM URL --back-fill`"
    if store.get(site, STATE, [_ALLOWED]) == [None]:
        return "the connector may not change tags: run `tagstream connect` with --back-fill"
    if connector["error"]:
        return f"the connector fails: {connector['error']}"
    if (idle := connector["idle_seconds"]) is not None and idle > _IDLE_SECONDS:
        return f"no connector has run for {idle // 60:,} minutes: start `tagstream connect` with --back-fill"
    return None


class BackFill:
    """Only `has_work` may be called without the lock of the connector's records."""

    def __init__(self, sync: Synchronizer, *, is_allowed: bool) -> None:
        self._sync, self._store, self._site = sync, sync.runtime.store, sync.site
        self._is_allowed = is_allowed
        self._request: list[bytes | None] = []  # the last that was seen
        self._due_at: dict[str, float] = {}  # by each post that has queued reviews
        self._attempts: dict[str, int] = {}

    @property
    def waiting(self) -> set[str]:
        """The posts whose changes are still to be made."""
        return set(self._due_at)

    def announce(self) -> None:
        """Store whether this run may write, for `back_fill_obstacle`."""
        self._sync.records.save(also={STATE: {_ALLOWED: b"yes" if self._is_allowed else None}})

    def follow_renames(self) -> None:
        """Rename the tags of reviews as the platform has, since the last call of any run.

        Only digests of the names are stored, as this record outlasts the erasure of a connected site.
        """
        (stored,), names = self._store.get(self._site, STATE, [_NAMES]), self._sync.vocabulary.names
        digests = {_digest(tag): _digest(name) for tag, name in names.items()}  # an id may be the name
        if stored == (content := orjson.dumps(digests, option=orjson.OPT_SORT_KEYS)):
            return
        renamed = {}  # by the digest of the old name
        with suppress(ValueError, AttributeError):  # a damaged record is replaced
            earlier = orjson.loads(stored or b"{}")
            kept = {None, *digests.values()}  # a name that is still in use has at most moved to another id
            renamed = {old: name for tag, name in names.items() if (old := earlier.get(_digest(tag))) not in kept}

        def rename(reviews: Sequence[Review]) -> list[Review]:
            return [review._replace(tag=renamed.get(_digest(review.tag), review.tag)) for review in reviews]

        for page in review_pages(self._store, self._site) if renamed else ():
            change_reviews(self._store, self._site, list(page), rename)
        self._sync.records.save(also={STATE: {_NAMES: content}})

    def has_work(self) -> bool:
        if self._is_allowed and (request := self._store.get(self._site, STATE, [_REQUEST])) != self._request:
            for page in review_pages(self._store, self._site):
                for post, reviews in page.items():
                    if any(review.state in ("queued", "writing") for review in reviews):
                        self._due_at.setdefault(post, 0)
            self._request = request
        return bool(self._due())

    def run(self, limit: int | None = None) -> None:
        """Change up to `limit` of the posts that are due. One whose request gets no answer is tried again later."""
        if not self.has_work():
            return
        self._sync.vocabulary.refresh()
        self.follow_renames()
        for post in self._due()[:limit]:
            self._sync.records.check_lock()
            try:
                self._change(post)
            except PlatformRefused as error:
                self._fail(post, str(error))
            except Unavailable as error:
                self._attempts[post] = attempts = self._attempts.get(post, 0) + 1
                if attempts < _MAX_ATTEMPTS:
                    log.warning("the back-fill of post %s is tried again: %s", post, error)
                    self._due_at[post] = time.monotonic() + SETTLE_SECONDS * 2 ** (attempts - 1)
                    continue
                self._fail(post, str(error))
            del self._due_at[post]
            self._attempts.pop(post, None)

    def _due(self) -> list[str]:
        now = time.monotonic()
        return [post for post, due_at in self._due_at.items() if due_at <= now]

    def _change(self, post_id: str) -> None:
        sync = self._sync
        sync.sync([Summary(post_id, "")])  # so that what people have done until now is not taken for our change
        (record,) = sync.records.posts([post_id])
        if record.write_unsettled or post_id in sync.failing:
            raise Unavailable("the platform did not answer")
        if not record.digest or (post := sync.platform.post(post_id)) is None:
            self._fail(post_id, "the connector does not find this post on the platform")
            return
        changes, policy = sync.platform.tag_changes(post_id), site_policy(self._store, self._site)
        claimed = change_reviews(self._store, self._site, [post_id], partial(_moved, ("queued",), "writing"))[post_id]
        reviews = [review for review in claimed if review.state == "writing"]
        plan = plan_changes(reviews, post, record, changes, sync.vocabulary, policy)
        outcomes = self._write(plan, post, record)
        change_reviews(self._store, self._site, [post_id], lambda stored: [outcomes.get(one, one) for one in stored])
        for review in outcomes.values():
            log.info("post %s: %s tag %s: %s", post_id, review.problem, review.tag, review.error or review.state)

    def _write(self, plan: Plan, post: Post, record: ConnectedPost) -> dict[Review, Review]:
        """Returns what each review has become. Removals go first, as they make room."""
        sync, tags, refused = self._sync, post.tags, dict(plan.refused)
        if removals := [tag for of_review in plan.removals.values() for tag in of_review if tag in tags]:
            tags = sync.platform.remove_tags(post, removals)
        if additions := [tag for tag in plan.additions.values() if tag not in tags]:
            tags = sync.platform.add_tags(post._replace(tags=tags), additions)
        now = ids_of(tags)
        refused |= {one: "the platform did not remove the tag" for one, of in plan.removals.items() if ids_of(of) & now}
        refused |= {one: "the platform did not add the tag" for one, tag in plan.additions.items() if tag.id not in now}
        # The curator has chosen these tags, and has said nothing of the post's other machine tags.
        chosen = ids_of(plan.additions.values())
        set_tags(record.machine_tags, [tag for tag in record.machine_tags if tag.id not in chosen])
        changes = cache(partial(sync.platform.tag_changes, post.id))
        observe_tags(record, tags, sync.vocabulary, changes, can_confirm=False)
        sync.save([record])
        sync.sync([Summary(post.id, "")])
        applied = {review: review._replace(state="applied") for review in (*plan.removals, *plan.additions)}
        return applied | {review: review._replace(state="failed", error=error) for review, error in refused.items()}

    def _fail(self, post: str, error: str) -> None:
        log.warning("post %s was not back-filled: %s", post, error)
        change_reviews(self._store, self._site, [post], partial(_moved, ("queued", "writing"), "failed", error=error))


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()


def _moved(old: Sequence[State], new: State, reviews: Sequence[Review], error: str = "") -> list[Review]:
    return [review._replace(state=new, error=error) if review.state in old else review for review in reviews]
