"""Events as sites write them: their limits, and their JSON form."""

import re
from datetime import UTC, datetime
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


def check_site(site: str) -> str:
    if not _is_site(site):
        raise InvalidInput(
            f"site {site[:80]!r} must be 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit"
        )
    return site


def check_event(event: Event) -> Event:
    """Return the event, or raise `InvalidInput` naming the field that breaks a limit."""
    check_site(event.site)
    if not event.id:
        raise InvalidInput("id is missing")
    _check_length("id", event.id, MAX_ID_LENGTH)
    _check_length("replay", event.replay, MAX_ID_LENGTH)
    _check_length("text", event.text, MAX_TEXT_LENGTH)
    if event.version > MAX_VERSION:
        raise InvalidInput(f"version is above the limit of {MAX_VERSION}")
    if len(tags := event.tags.names) > MAX_TAGS:
        raise InvalidInput(f"tags has {len(tags)} items; the limit is {MAX_TAGS}")
    for tag in tags:
        _check_length("a tag", tag, MAX_TAG_LENGTH)
    return event


def _check_length(field: str, value: str, limit: int) -> None:
    if len(value) > limit:
        raise InvalidInput(f"{field} has {len(value)} characters; the limit is {limit}")


def event_from_json(row: Any, site: str) -> Event:
    """A checked event from a parsed JSON post or deletion. Unknown fields are ignored, and null is absence.

    >>> event_from_json({"id": 7, "text": "Why is my bread flat?", "tags": ["bread"]}, "cooking").id
    '7'
    """
    if not isinstance(row, dict):
        raise InvalidInput("a post must be a JSON object")
    post_id, text, tags, version, deleted = map(row.get, ("id", "text", "tags", "version", "deleted"))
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
    if tags is not None and not (isinstance(tags, list) and all(isinstance(tag, str) for tag in tags)):
        raise InvalidInput("tags must be a list of strings")
    created_at_ms = _milliseconds(row.get("created_at"))
    try:
        event = Event(site=site, id=str(post_id), text=text, version=version, deleted=bool(deleted))
        if tags is not None:
            event.tags.SetInParent()
            event.tags.names.extend(tags)
    except UnicodeError:
        raise InvalidInput("the post holds half of a Unicode surrogate pair") from None
    event.created_at_ms = created_at_ms
    return check_event(event)


def _milliseconds(created_at: Any) -> int:
    if created_at is None:
        return 0
    try:
        moment = created_at if isinstance(created_at, datetime) else datetime.fromisoformat(created_at)
    except (TypeError, ValueError):
        raise InvalidInput("created_at must be an ISO 8601 time, such as 2024-05-17T09:30:00Z") from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
