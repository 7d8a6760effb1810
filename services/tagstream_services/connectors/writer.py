"""Writing to the platform: which tags or comment a post gets, and what became of a write."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal

from tagstream.decision.policy import Policy
from tagstream.errors import Unavailable
from tagstream.events import now_ms
from tagstream.messages_pb2 import (
    WRITE_STATE_DONE,
    WRITE_STATE_FAILED,
    ConnectedPost,
    PlatformTag,
    Write,
)
from tagstream_services.connectors.comments import MARKER, comment_for
from tagstream_services.connectors.platforms.base import Platform, Post, Tag
from tagstream_services.connectors.platforms.client import PlatformRefused
from tagstream_services.connectors.precision import PrecisionMonitor
from tagstream_services.connectors.records import Records, write_key
from tagstream_services.connectors.tag_origins import has_a_person_edited, ids_of, observe_tags, set_tags
from tagstream_services.connectors.vocabulary import Vocabulary
from tagstream_services.sites.policy import site_policy

log = logging.getLogger(__name__)

MAX_AGE_DAYS = 7  # of a post that is written to, so that a long pause ends in no flood
SETTLE_SECONDS = 10.0  # for which a write may still take effect once its request has ended without an answer
_MAX_ATTEMPTS = 5


@dataclass(frozen=True)
class WriteSettings:
    mode: Literal["watch", "comment", "apply"] = "watch"
    precision: float = 0.9
    also_tagged: bool = False


class Writer:
    """Each method changes the record that it is given, and saves it with the log's entry once a write has ended."""

    def __init__(
        self,
        platform: Platform,
        records: Records,
        vocabulary: Vocabulary,
        monitor: PrecisionMonitor,
        settings: WriteSettings,
    ) -> None:
        self._platform, self._records, self._vocabulary = platform, records, vocabulary
        self._monitor, self._settings = monitor, settings
        self._settles_at_ms: dict[str, int] = {}  # by the key of an unsettled write

    def plan(self, record: ConnectedPost, post: Post) -> Write | None:
        """What the post's suggestions call for, if anything. Save it with the record before it is made."""
        if not (tags := self._choose(record, post)):
            return None
        write = Write(time_ms=now_ms(), post=post.id, is_comment=self._settings.mode == "comment", tags=tags)
        record.write, record.write_unsettled = write_key(write), True
        record.revision = ""  # or a list would show nothing new once a person has taken the write back
        if not write.is_comment:
            set_tags(record.machine_tags, [*record.machine_tags, *tags])
        return write

    def make(self, record: ConnectedPost, write: Write, post: Post) -> None:
        """After `Unavailable` or a crash, the write has to be settled."""
        try:
            if write.is_comment:
                if not self._platform.find_comment(post.id, MARKER):
                    self._platform.add_comment(post.id, comment_for(write.tags))
                self._finish(record, write, write.tags)
            else:
                now = self._platform.add_tags(post, [Tag(tag.id, tag.name) for tag in write.tags])
                self._finish(record, write, self._added_by_us(record, write, now))
        except PlatformRefused as error:  # a write can take several requests, and the first may have been made
            self._finish(record, write, self._made(record, write, self._platform.post(post.id)), str(error))
        except Unavailable:
            self._settles_at_ms[record.write] = now_ms() + round(1000 * SETTLE_SECONDS)
            raise

    def seconds_to_settle(self, record: ConnectedPost) -> float:
        """Until its write can no longer take effect. Another process's request may have ended only just now."""
        if not record.write_unsettled:
            return 0
        now = now_ms()
        return max(0, self._settles_at_ms.setdefault(record.write, now + round(1000 * SETTLE_SECONDS)) - now) / 1000

    def settle(self, record: ConnectedPost, post: Post | None) -> bool:
        """Find out what became of a write that got no answer. True if it was never made, and may be tried again."""
        write = self._records.write(record.write)
        made = self._made(record, write, post)
        self._settles_at_ms.pop(record.write, None)
        record.failed_writes += not made
        if may_retry := not made and record.failed_writes < _MAX_ATTEMPTS:
            record.write = ""
        self._finish(record, write, made, "the platform did not answer, and did not make the change")
        return may_retry

    def _made(self, record: ConnectedPost, write: Write, post: Post | None) -> Sequence[PlatformTag]:
        if post is None:
            return []
        if write.is_comment:
            return write.tags if self._platform.find_comment(post.id, MARKER) else []
        return self._added_by_us(record, write, post.tags)

    def _added_by_us(self, record: ConnectedPost, write: Write, now: Sequence[Tag]) -> list[PlatformTag]:
        """The write's other tags stop being machine tags: they were not added, or a person has added them."""
        changes = self._platform.tag_changes(record.id)
        added_by = {change.name: change.actor for change in changes if change.added}
        actors = {tag.id: added_by.get(self._vocabulary.name_of(tag), added_by.get(tag.name)) for tag in write.tags}
        unlisted = {tag for tag in ids_of(now) if not actors.get(tag)}  # the changes may lag, or be hidden from us
        made = [tag for tag in write.tags if actors[tag.id] in ("us", "bot") or tag.id in unlisted]
        unmade = ids_of(write.tags) - ids_of(made)
        set_tags(record.machine_tags, (tag for tag in record.machine_tags if tag.id not in unmade))
        set_tags(record.tags, [*record.tags, *made])  # so that a removal since then is seen as one
        can_confirm = has_a_person_edited(changes, made, self._vocabulary)  # an earlier edit has not seen our write
        observe_tags(record, now, self._vocabulary, lambda: changes, can_confirm=can_confirm)
        return made

    def _choose(self, record: ConnectedPost, post: Post) -> list[PlatformTag]:
        settings, policy = self._settings, site_policy(self._records.store, self._records.site)
        if settings.mode == "watch" or not self._is_eligible(record, post, policy):
            return []
        if settings.mode == "comment":
            wanted = [tag for tag in record.suggestions if tag.selected]
        elif (lowest := self._monitor.threshold(settings.precision, policy).confidence) is None:
            return []
        else:
            record.left_to_us, wanted = True, [tag for tag in record.suggestions if tag.confidence >= lowest]
        if not wanted:
            return []
        self._vocabulary.refresh()
        unwanted = ids_of(record.tags) | ids_of(record.rejected_tags)
        # A tag may have been removed before we first saw the post.
        ever_changed = {policy.key(change.name) for change in self._platform.tag_changes(post.id)}
        chosen = []
        for suggestion in wanted:
            for tag in self._vocabulary.existing([suggestion]):
                suggestion.id, suggestion.name = tag
                if tag.id not in unwanted and policy.key(tag.name) not in ever_changed:
                    chosen.append(PlatformTag(id=tag.id, name=tag.name, confidence=suggestion.confidence))
        names, present = [tag.name for tag in chosen], [tag.name for tag in post.tags]
        return list(compress(chosen, policy.rules.fitting(names, present, post.category)))

    def _is_eligible(self, record: ConnectedPost, post: Post, policy: Policy) -> bool:
        """A blocked tag, such as a template's `needs-triage`, does not make a post a tagged one."""
        is_tagged = any(policy.shown(tag.name) for tag in record.tags)
        is_recent = (self._platform.client.time - post.created_at).days < MAX_AGE_DAYS
        is_wanted = self._settings.also_tagged or not is_tagged
        return record.is_new and not record.write and post.is_open and is_recent and is_wanted

    def _finish(
        self, record: ConnectedPost, write: Write, made: Sequence[PlatformTag], error: str = "the platform added no tag"
    ) -> None:
        record.write_unsettled = False
        if made:
            write = Write(time_ms=write.time_ms, post=write.post, is_comment=write.is_comment, tags=made)
            write.state = WRITE_STATE_DONE
            for suggestion in record.suggestions:
                suggestion.applied = not write.is_comment and suggestion.id in ids_of(made)
            log.info("post %s: %s", write.post, describe_write(write))
        else:
            write.state, write.error = WRITE_STATE_FAILED, error
            log.warning("post %s was not written to: %s", write.post, error)
        self._records.save([record], write)


def describe_write(write: Write) -> str:
    tags = ", ".join(f"{tag.name} ({tag.confidence:.0%})" for tag in write.tags)
    return f"comment with {tags}" if write.is_comment else f"apply {tags}"
