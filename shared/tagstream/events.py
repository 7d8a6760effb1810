"""The checks that every post and suggest request passes, whichever way it comes in, and a post's JSON form."""

import math
import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Integral
from typing import Any

from tagstream.attribution import ATTRIBUTION_FIELDS, author_name, read_attribution, url_text
from tagstream.errors import InvalidPost, InvalidSetting
from tagstream.messages_pb2 import Event, Patch, Tags
from tagstream.tag_fields import MAX_TAGS as MAX_TAGS
from tagstream.tag_fields import TAG_FIELDS, among

DEFAULT_SITE = "default"
SITE_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
MAX_ID_LENGTH = 256
MAX_TEXT_LENGTH = 4000
MAX_BODY_BYTES = 2**20  # as UTF-8
KEPT_BODY_LENGTH = 16_000
MAX_CATEGORY_LENGTH = 256
MAX_TAG_LENGTH = 256
MAX_VERSION = 2**63 - 1
MAX_EVENT_BYTES = MAX_BODY_BYTES + 256 * 1024
MAX_ESCAPED_POST_BYTES = 8 * MAX_BODY_BYTES  # JSON and XML may write one byte as six: \u003c, &quot;
DEFAULT_LIMIT, MAX_LIMIT = 5, 100  # suggestions for one text
CONTENT_FIELDS = ("text", "body", "category")  # those that `content_from_json` reads
POST_FIELDS = ("id", *CONTENT_FIELDS, *TAG_FIELDS, *ATTRIBUTION_FIELDS, "created_at", "version", "deleted")
PATCH_FIELDS = ("id", *TAG_FIELDS, "version")  # those that `patch_from_json` reads

Content = tuple[str, str, str]  # a post's text, body and category

_NOT_TAGS = "{} must be a list of strings or numbers, or of objects with a name"
_HALF_A_PAIR = "the post holds half of a Unicode surrogate pair"
_AN_ISO_TIME = "an ISO 8601 time, such as 2024-05-17T09:30:00Z"
_DATA_URI = re.compile(
    r"""data:(?<!\wdata:)(?:[a-z]++/[\w.+-]++|(?=;))(?:;[\w=.+-]++)*+,[^\s"'<>)]*+"""
    r"(?:\r?\n[A-Za-z0-9+/=]{60,}+)*+",  # Base64 that is wrapped, as in an email
    re.ASCII,
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = datetime(1970, 1, 1)  # a time without a zone is UTC


def now_ms() -> int:
    return time.time_ns() // 1_000_000


@lru_cache(1024)
def check_site(site: str) -> str:
    if not re.fullmatch(SITE_PATTERN, site):
        raise InvalidSetting(
            f"site {site[:80]!r} must be 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit"
        )
    return site


def check_identity(site: str, post_id: str) -> None:
    """This and each check below raises `InvalidPost`, naming the field."""
    try:
        check_site(site)
    except InvalidSetting as error:
        raise InvalidPost(str(error), "site") from None
    if not post_id:
        raise InvalidPost("id is missing", "id")
    if len(post_id) > MAX_ID_LENGTH:
        raise _too_long("id", post_id, MAX_ID_LENGTH)


def check_text(text: Any) -> None:
    if not isinstance(text, str):
        raise InvalidPost("text is missing" if text is None else "text must be a string", "text")
    if len(text) > MAX_TEXT_LENGTH:
        raise _too_long("text", text, MAX_TEXT_LENGTH)


def kept_body(body: Any) -> str:
    """Returns the part of a body that is kept: its start, without inline `data:` URIs. That part is kept whole.

    >>> kept_body("See ![the crumb](data:image/png;base64,iVBORw0KGgo=) here.")
    'See ![the crumb]( ) here.'
    """
    if not isinstance(body, str):
        raise InvalidPost("body must be a string", "body")
    if len(body) > MAX_BODY_BYTES // 4 and (
        len(body) > MAX_BODY_BYTES or len(body.encode(errors="surrogatepass")) > MAX_BODY_BYTES
    ):
        raise InvalidPost(f"body has more than {MAX_BODY_BYTES} bytes (1 MiB) as UTF-8: send only its start", "body")
    # With a space in a URI's place, its two neighbours cannot join into another.
    kept = _DATA_URI.sub(" ", body)[:KEPT_BODY_LENGTH]
    return kept if kept.isascii() else kept.encode(errors="replace").decode()  # a site may cut an emoji in half


def category_name(category: Any) -> str:
    """Returns the text of a string, of a number, or of an object's `name`."""
    if isinstance(category, Mapping):
        category = category.get("name")
    if isinstance(category, float) and math.isfinite(category):  # one empty cell makes pandas hold 12 as 12.0
        category = repr(float(category)).removesuffix(".0")
    if (name := category if isinstance(category, str) else _number_text(category)) is None:
        raise InvalidPost("category must be a string, a number, or an object with a name", "category")
    if len(name) > MAX_CATEGORY_LENGTH:
        raise _too_long("category", name, MAX_CATEGORY_LENGTH)
    return name


def content_from_json(row: Mapping[str, Any]) -> Content:
    """Returns the checked text, kept body and category of a post or a suggest request. What it lacks is empty.

    A post needs a text or a body. NaN, which pandas gives for an empty cell, is absence as null is.
    """
    text: Any
    text, body, category = row.get("text"), row.get("body"), row.get("category")
    if unread := unread_content(row):
        body, category = None if "body" in unread else body, None if "category" in unread else category
    check_text(text := "" if not _is_absent(body) and _is_absent(text) else text)
    return text, "" if _is_absent(body) else kept_body(body), "" if _is_absent(category) else category_name(category)


def unread_content(row: Mapping[str, Any]) -> list[str]:
    """The body and the category, if they are a site's own lists or objects. Release 0.1.0 took posts with those."""
    body, category, unread = row.get("body"), row.get("category"), []
    if isinstance(body, list | dict) and isinstance(row.get("text"), str):
        unread.append("body")
    if isinstance(category, list) or (isinstance(category, dict) and "name" not in category):
        unread.append("category")
    return unread


def check_tags(tags: Any, field: str = "tags") -> list[str]:
    """Returns the tags, with each number as its text and each object as its `name`."""
    if not isinstance(tags, list):
        raise InvalidPost(_NOT_TAGS.format(field), field)
    if len(tags) > MAX_TAGS:
        raise InvalidPost(f"{field} has {len(tags)} items; the limit is {MAX_TAGS}", field)
    for tag in tags:
        if not isinstance(tag, str):
            return check_tags([_tag_text(one, field) for one in tags], field)
        if len(tag) > MAX_TAG_LENGTH:
            raise InvalidPost(f"a tag has {len(tag)} characters; the limit is {MAX_TAG_LENGTH}", field)
    return tags


def rejected_from_json(row: Mapping[str, Any]) -> list[str]:
    """The checked rejected tags of a suggest request."""
    return [] if _is_absent(rejected := row.get("rejected_tags")) else check_tags(rejected, "rejected_tags")


def version_number(version: Any) -> int:
    """A time counts as its microseconds since 1970.

    >>> version_number(3), version_number("1970-01-01T01:00:01+01:00")
    (3, 1000000)
    """
    if isinstance(version, str | datetime) and (elapsed := _since_1970(version)) is not None:
        version = elapsed // timedelta(microseconds=1)
    if not (type(version) is int and 0 <= version <= MAX_VERSION):
        raise InvalidPost(f"version must be a whole number from 0 to {MAX_VERSION}, or {_AN_ISO_TIME}", "version")
    return version


def check_suggest_options(chosen: Any, limit: Any, explain: Any) -> None:
    """`chosen` is the list of tags that the author has already chosen. Its numbers are replaced by their text."""
    is_whole = type(limit) is int or (isinstance(limit, Integral) and not isinstance(limit, bool))
    if not is_whole or not 1 <= int(limit) <= MAX_LIMIT:
        raise InvalidPost(f"the limit must be from 1 to {MAX_LIMIT}", "limit")
    chosen[:] = check_tags(chosen)
    if not isinstance(explain, bool):
        raise InvalidPost("explain must be true or false", "explain")


def check_event(event: Event) -> None:
    """Also drops from the event what `event_from_json` would not have kept of its body, category, url and author."""
    check_identity(event.site, event.id)
    check_text(event.text)
    if event.deleted:
        event.body = event.category = event.url = event.author = ""
    elif event.erased:
        raise InvalidPost("an event that erases a post must also have `deleted` set", "erased")
    if event.url or event.author:
        event.url, event.author = url_text(event.url), author_name(event.author)
    if (body := event.body) and (kept := kept_body(body)) != body:
        event.body = kept
    if category := event.category:
        category_name(category)
    version_number(event.version)
    if event.HasField("tags"):
        check_tags(event.tags.names[:])
    if event.HasField("machine_tags") or event.HasField("rejected_tags") or event.HasField("patch"):
        _check_other_tags(event)
    if len(event.replay) > MAX_ID_LENGTH:
        raise _too_long("replay", event.replay, MAX_ID_LENGTH)


def event_from_json(row: Any, site: str) -> Event:
    """A checked event from a parsed JSON post or deletion. Unknown fields are ignored, and null is absence.

    >>> event_from_json({"id": 7, "text": "Why is my bread flat?", "tags": ["bread"]}, "cooking").id
    '7'
    """
    if not isinstance(row, dict):
        raise InvalidPost("a post must be a JSON object")
    get = row.get
    post_id, tags, version, deleted = get("id"), get("tags"), get("version"), get("deleted")
    check_identity(site, post_id := post_id if isinstance(post_id, str) else _id_text(post_id))
    if deleted is not None and type(deleted) is not bool:
        raise InvalidPost("deleted must be true or false", "deleted")

    event = Event()  # assigning fields is quicker than passing them
    if version is not None:
        event.version = version_number(version)
    if deleted:
        event.deleted, tags = True, None
    text, body, category = ("", "", "") if deleted else content_from_json(row)
    try:
        event.site, event.id, event.text = site, post_id, text
        if body or category:
            event.body, event.category = body, category
        if tags is not None:
            tags = check_tags(tags)
            (stored := event.tags).SetInParent()
            stored.names.extend(tags)
        if ("machine_tags" in row or "rejected_tags" in row) and not deleted:
            _read_tags(row, event, TAG_FIELDS[1:])
            _check_other_tags(event)
        if ("url" in row or "author" in row) and not deleted:
            read_attribution(row, event)
    except UnicodeError:
        raise InvalidPost(_HALF_A_PAIR) from None
    if (created_at := get("created_at")) is not None:
        if (elapsed := _since_1970(created_at)) is None:
            raise InvalidPost(f"created_at must be {_AN_ISO_TIME}", "created_at")
        event.created_at_ms = round(elapsed.total_seconds() * 1000)
    return event


def patch_from_json(row: Mapping[str, Any], site: str) -> Event:
    """A checked event that replaces the tag fields that the row has."""
    event = event_from_json({"id": row.get("id"), "text": "", "version": row.get("version")}, site)
    _read_tags(row, event.patch, TAG_FIELDS)
    if not event.HasField("patch"):
        raise InvalidPost(f"give at least one of {', '.join(TAG_FIELDS)}", "tags")
    return event


def _read_tags(row: Mapping[str, Any], post: Event | Patch, fields: tuple[str, ...]) -> None:
    for field in fields:
        if not _is_absent(tags := row.get(field)):
            getattr(post, field).MergeFrom(Tags(names=check_tags(tags, field)))
            getattr(post, field).SetInParent()


def _check_other_tags(event: Event) -> None:
    """Drops the machine tags that are not among the tags."""
    for post in (event, event.patch):
        for field in TAG_FIELDS:
            check_tags(getattr(post, field).names[:], field)
    if event.HasField("patch") and (event.deleted or event.text or event.body or event.HasField("tags")):
        raise InvalidPost("an event with a patch cannot also have a text, a body or tags, or be a deletion", "patch")
    if ours := event.machine_tags.names:
        ours[:] = among(ours, event.tags.names)


def _is_absent(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _number_text(value: object) -> str | None:
    """None for all but an exact number, which a float or a boolean is not."""
    if type(value) is int and value.bit_length() <= 64:
        return str(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        value = Decimal(int(value))  # `str` refuses an int of thousands of digits
    return str(value) if isinstance(value, Decimal) and value.is_finite() else None


def _tag_text(tag: object, field: str) -> str:
    if isinstance(tag, Mapping):
        tag = tag.get("name")
    if isinstance(tag, float):
        raise InvalidPost(f"the tag {tag} is a float, which cannot tell 3.10 from 3.1: give it as a string", field)
    if (text := tag if isinstance(tag, str) else _number_text(tag)) is None:
        raise InvalidPost(_NOT_TAGS.format(field), field)
    return text


def _id_text(post_id: object) -> str:
    if isinstance(post_id, float):
        if not (post_id.is_integer() and abs(post_id) < 2**53):
            raise InvalidPost(f"the id {post_id} is a float, which may have been rounded: give it as a string", "id")
        post_id = int(post_id)
    if (text := "" if post_id is None else _number_text(post_id)) is None:
        raise InvalidPost("id must be a string or a number", "id")
    return text


def _too_long(field: str, value: str, limit: int) -> InvalidPost:
    return InvalidPost(f"{field} has {len(value)} characters; the limit is {limit}", field)


def _since_1970(time: Any) -> timedelta | None:
    """None for all but a `datetime` or an ISO 8601 time."""
    try:
        moment = time if isinstance(time, datetime) else datetime.fromisoformat(time)
    except (TypeError, ValueError):
        return None
    if moment is not time and time[8:9].isdigit() and time[4].isdigit():
        return None  # Python would read the Unix time 1701010112345 as a date in 1701
    return moment - (_EPOCH if moment.tzinfo else _NAIVE_EPOCH)
