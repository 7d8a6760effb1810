"""Events as sites write them: their limits, and their JSON form."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from tagstream.errors import InvalidInput
from tagstream.messages_pb2 import Event

DEFAULT_SITE = "default"
SITE_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
MAX_ID_LENGTH = 256
MAX_TEXT_LENGTH = 4000
MAX_TAGS = 100
MAX_TAG_LENGTH = 256
MAX_VERSION = 2**63 - 1
MAX_EVENT_BYTES = 256 * 1024

_is_site = re.compile(SITE_PATTERN).fullmatch
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = datetime(1970, 1, 1)  # a time without a zone is UTC


@lru_cache(1024)
def check_site(site: str) -> str:
    if not _is_site(site):
        raise InvalidInput(
            f"site {site[:80]!r} must be 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit"
        )
    return site


def check_identity(event: Event) -> None:
    check_site(event.site)
    if not (post_id := event.id):
        raise InvalidInput("id is missing")
    if len(post_id) > MAX_ID_LENGTH:
        raise _too_long("id", post_id, MAX_ID_LENGTH)


def check_event(event: Event) -> Event:
    """Return the event, or raise `InvalidInput` naming the field that breaks a limit."""
    check_identity(event)
    if len(event.replay) > MAX_ID_LENGTH:
        raise _too_long("replay", event.replay, MAX_ID_LENGTH)
    if len(event.text) > MAX_TEXT_LENGTH:
        raise _too_long("text", event.text, MAX_TEXT_LENGTH)
    if event.version > MAX_VERSION:
        raise InvalidInput(f"version is above the limit of {MAX_VERSION}")
    if event.HasField("tags"):
        if len(tags := event.tags.names) > MAX_TAGS:
            raise InvalidInput(f"tags has {len(tags)} items; the limit is {MAX_TAGS}")
        for tag in tags[:]:  # protobuf copies a list faster than it steps through one
            if len(tag) > MAX_TAG_LENGTH:
                raise _too_long("a tag", tag, MAX_TAG_LENGTH)
    return event


def _too_long(field: str, value: str, limit: int) -> InvalidInput:
    return InvalidInput(f"{field} has {len(value)} characters; the limit is {limit}")


def event_from_json(row: Any, site: str) -> Event:
    """A checked event from a parsed JSON post or deletion. Unknown fields are ignored, and null is absence.

    >>> event_from_json({"id": 7, "text": "Why is my bread flat?", "tags": ["bread"]}, "cooking").id
    '7'
    """
    if not isinstance(row, dict):
        raise InvalidInput("a post must be a JSON object")
    get = row.get
    post_id, text, tags, version, deleted = get("id"), get("text"), get("tags"), get("version"), get("deleted")
    if post_id is None:
        raise InvalidInput("id is missing")
    if type(post_id) not in (str, int):
        raise InvalidInput("id must be a string or a whole number")
    if deleted is not None and type(deleted) is not bool:
        raise InvalidInput("deleted must be true or false")
    if version is not None and not (type(version) is int and 0 <= version <= MAX_VERSION):
        raise InvalidInput(f"version must be a whole number from 0 to {MAX_VERSION}")
    if deleted:
        text, tags = "", None
    if not isinstance(text, str):
        raise InvalidInput("text is missing" if text is None else "text must be a string")
    post_id, tag_lengths = str(post_id), 0 if tags is None else _total_length(tags)
    event = Event()  # assigning fields is quicker than passing them
    try:
        event.site, event.id, event.text = site, post_id, text
        if tags:
            event.tags.names.extend(tags)
        elif tags is not None:
            event.tags.SetInParent()
    except UnicodeError:
        raise InvalidInput("the post holds half of a Unicode surrogate pair") from None
    if version is not None:
        event.version = version
    if deleted:
        event.deleted = True
    if (created_at := get("created_at")) is not None:
        event.created_at_ms = _milliseconds(created_at)
    # Reading fields back from a message is slow, so only a post that may break a limit gets the full check.
    plainly_fits = (
        0 < len(post_id) <= MAX_ID_LENGTH
        and len(text) <= MAX_TEXT_LENGTH
        and tag_lengths <= MAX_TAG_LENGTH
        and len(tags or ()) <= MAX_TAGS
        and _is_site(site)
    )
    return event if plainly_fits else check_event(event)


def _total_length(tags: Any) -> int:
    try:
        if isinstance(tags, list):
            return len("".join(tags))
    except TypeError:
        pass
    raise InvalidInput("tags must be a list of strings")


def _milliseconds(created_at: Any) -> int:
    try:
        moment = created_at if isinstance(created_at, datetime) else datetime.fromisoformat(created_at)
        if moment is not created_at and created_at[8:9].isdigit() and created_at[4].isdigit():
            raise ValueError  # Python would read the Unix time 1701010112345 as a date in 1701
    except (TypeError, ValueError):
        raise InvalidInput("created_at must be an ISO 8601 time, such as 2024-05-17T09:30:00Z") from None
    return round((moment - (_EPOCH if moment.tzinfo else _NAIVE_EPOCH)).total_seconds() * 1000)
