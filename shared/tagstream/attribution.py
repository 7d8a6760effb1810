"""A post's `url` and `author`. Release 0.1.0 took posts with anything under those names, so no value is refused."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from tagstream.messages_pb2 import Event

MAX_URL_LENGTH = 2048
MAX_AUTHOR_LENGTH = 256
ATTRIBUTION_FIELDS = ("url", "author")
EXPECTED = {
    "url": f"a string of up to {MAX_URL_LENGTH} characters",
    "author": f"a name of up to {MAX_AUTHOR_LENGTH} characters, a whole number, or an object with either",
}
_AUTHOR_KEYS = ("login", "username", "name", "display_name", "displayName", "id")  # of an object, the best first


def url_text(url: object) -> str:
    """Empty unless it is a string within the limit. It is not checked to be an address."""
    return _within(url, MAX_URL_LENGTH)


def author_name(author: object) -> str:
    """Empty if it names nobody, or is above the limit.

    >>> author_name(" ann "), author_name(12), author_name({"id": 12, "login": "ann"}), author_name(["ann"])
    ('ann', '12', 'ann', '')
    """
    if isinstance(author, Mapping):
        return next(filter(None, (_plain_name(author.get(key)) for key in _AUTHOR_KEYS)), "")
    return _plain_name(author)


def read_attribution(row: Mapping[str, Any], event: Event) -> None:
    event.url, event.author = url_text(row.get("url")), author_name(row.get("author"))


def unread_attribution(row: Mapping[str, Any]) -> list[str]:
    """Those of the two fields that hold something which is not kept."""
    readers = ("url", url_text), ("author", author_name)
    return [field for field, read in readers if (value := row.get(field)) not in (None, "") and not read(value)]


def _plain_name(author: object) -> str:
    if isinstance(author, float) and author.is_integer():  # one empty cell makes pandas hold 12 as 12.0
        author = int(author)
    if isinstance(author, Integral) and not isinstance(author, bool) and int(author).bit_length() <= 64:
        return str(author)
    return _within(author, MAX_AUTHOR_LENGTH)


def _within(text: object, limit: int) -> str:
    if not isinstance(text, str) or len(text) > limit:
        return ""
    return text.strip() if text.isascii() else text.encode(errors="replace").decode().strip()
