"""Reads the published posts of a WordPress export (WXR)."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any
from xml.etree.ElementTree import Element

import orjson

from tagstream.errors import InvalidInput
from tagstream.readers.cells import plain_title
from tagstream.readers.rows import BadRow, Row, overlong_row
from tagstream.readers.text_file import short_pieces
from tagstream.readers.xml_parser import ElementParser

_ROOT_SEARCH_LINES = 200
_MAX_REASONS = 20
_ROOT = re.compile(r"<(rss|posts)[\s>/]", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# XML forbids these, as characters and as references, and WordPress exports whatever was pasted into a post.
_FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FORBIDDEN_REFERENCE = re.compile(r"&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|x0*(?:[0-8bcef]|1[0-9a-f]));", re.IGNORECASE)
_DATES = ("wp:post_date_gmt", "pubDate", "wp:post_date")  # the last is in the blog's own zone
_NO_DATE = re.compile(r"0000-|.* -0001 ")  # a zero date, as MySQL and as PHP write it
_FIELD_BY_TAXONOMY = {"post_tag": "tags", "tag": "tags", "category": "categories"}  # "tag" is from WXR 1.0


def find_rss(pieces: Iterator[str]) -> tuple[bool, Iterator[str]]:
    """Returns whether the XML is RSS, and its pieces again: for RSS, with only line ends before the root element."""
    top = ""
    for piece in islice(pieces, _ROOT_SEARCH_LINES):
        top += piece
        if (root := _root(top)) and root[1] == "rss":
            return True, chain(["\n" * top.count("\n", 0, root.start()) + top[root.start() :]], pieces)
        if root or len(top) > 2**16:
            break
    return False, chain([top], pieces)


def _root(top: str) -> re.Match[str] | None:
    return _ROOT.search(_COMMENT.sub(lambda comment: " " * len(comment[0]), top))


def wordpress_rows(pieces: Iterator[str], skipped: Counter[str]) -> Iterator[Row | BadRow]:
    """Counts in `skipped` the items that are not published posts. Broken XML raises `InvalidInput`."""
    parser = ElementParser(["item"], omitted=["wp:comment", "wp:postmeta"], prefixes=True)
    for line, item in parser.parse(short_pieces(map(_allowed_characters, pieces))):
        if item is None:
            yield overlong_row(line, "<item>")
            continue
        fields = {child.tag: "".join(child.itertext()).strip() for child in item}
        if not any(name.startswith("wp:") for name in fields):
            raise InvalidInput("it is an RSS feed, not a WordPress export: make one with Tools > Export")
        if reason := _reason_to_skip(fields):
            skipped[reason if reason in skipped or len(skipped) < _MAX_REASONS else "of other types or statuses"] += 1
        else:
            values = _values(item, fields)
            yield line, values, orjson.dumps(values).decode()


def _allowed_characters(piece: str) -> str:
    piece = _FORBIDDEN.sub(lambda match: " " if match[0].isspace() else "", piece)
    return _FORBIDDEN_REFERENCE.sub(" ", piece) if "&#" in piece else piece


def _reason_to_skip(fields: dict[str, str]) -> str | None:
    if (post_type := fields.get("wp:post_type") or "post") != "post":
        return f"of the type {post_type[:30]!r}"
    if (status := fields.get("wp:status") or "publish") != "publish":
        return f"with the status {status[:30]!r}"
    return None


def _values(item: Element, fields: dict[str, str]) -> dict[str, Any]:
    """Each taxonomy is a field of its own, so that --tags-column can name it."""
    terms: dict[str, list[str]] = {"tags": [], "categories": []}
    for term in item.findall("category"):
        taxonomy = term.get("domain", "category")
        names = terms.setdefault(_FIELD_BY_TAXONOMY.get(taxonomy, taxonomy), [])
        if (name := html.unescape(term.text or "").strip()) and name not in names[-1:]:  # WXR 1.0 gives each twice
            names.append(name)
    values = {
        "title": plain_title(fields.get("title", "")),
        "body": fields.get("content:encoded", ""),
        "category": next(iter(terms["categories"]), ""),
        "url": fields.get("link", ""),
        "author": fields.get("dc:creator", ""),
        "created_at": next((date for name in _DATES if (date := fields.get(name)) and not _NO_DATE.match(date)), ""),
    }
    return terms | values | ({"id": post_id} if (post_id := fields.get("wp:post_id")) else {})
