"""Which column or JSON field holds which part of a post: as the user says, or as its name shows."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from tagstream.errors import InvalidInput
from tagstream.readers.options import ReadOptions, as_tuple, flag, quoted

Columns = dict[str, list[str]]  # by field of a post. Only the text and the tags can have more than one.

OPTIONAL_CONTENT = ("body", "category")
OTHER_TAG_FIELDS = ("machine_tags", "rejected_tags")

# For each field of a post, its usual column names, the likeliest first. A column goes to the first field that wants it.
USUAL_NAMES = {
    "id": ("id", "postid", "questionid", "topicid", "threadid", "qid"),
    "text": ("text", "title", "questiontitle", "posttitle", "headline", "subject", "question", "titel"),
    "tags": ("tags", "labels", "tagnames", "tag", "label", "keywords", "topics", "categories", "category"),
    "body": ("body", "questionbody", "postbody", "bodymarkdown", "description", "content", "selftext", "abstract"),
    "category": ("category", "categoryname", "issuetype", "forum", "subforum", "board"),
    "created_at": ("createdat", "creationdate", "created", "createddate", "date", "timestamp", "publishedat", "datum"),
    "version": ("version",),
    "deleted": ("deleted",),
    "machine_tags": ("machinetags",),
    "rejected_tags": ("rejectedtags",),
    "url": ("htmlurl", "url", "link", "permalink", "posturl", "weburl"),
    "author": ("author", "authorname", "username", "user", "owneruserid", "owner", "creator", "reporter", "autor"),
}
COLUMN_OPTIONS = {
    "id": "id_column",
    "text": "text_column",
    "body": "body_column",
    "category": "category_column",
    "tags": "tags_column",
    "created_at": "date_column",
    "url": "url_column",
    "author": "author_column",
}
_PUNCTUATION = re.compile(r"[\W_]+")


def plain_name(name: str) -> str:
    """A column's name without its case, spaces or punctuation.

    >>> plain_name(" Created At"), plain_name("created_at"), plain_name("#")
    ('createdat', 'createdat', '#')
    """
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def is_usual_for_tags(name: str) -> bool:
    return plain_name(name) in USUAL_NAMES["tags"]


def names_in(columns: Columns) -> set[str]:
    return {name for names in columns.values() for name in names}


def find_columns(
    names: Collection[str], options: ReadOptions, learning: bool = True, unsuitable: Collection[str] = ()
) -> Columns:
    """Maps each field of a post to its columns among `names`, if it has any. Only an option can pick an unsuitable one.

    For `learning`, a column named "category" holds the tags if no other does. Otherwise no tags are needed.
    """
    by_plain_name = {plain_name(name): name for name in reversed(list(names))}
    named = _columns_named_by(options)
    columns: Columns = {}
    for field, wanted in named.items():
        matches = (name if name in names else by_plain_name.get(plain_name(name)) for name in wanted)
        if found := [name for name in dict.fromkeys(matches) if name is not None]:
            columns[field] = found
    for field, usual in USUAL_NAMES.items():
        if field in named or (field == "body" and text_is_body(columns)):
            continue
        unwanted = ignored_names(options) | ({"category"} if field == "tags" and not learning else set())
        taken = names_in(columns).union(unsuitable if field in OPTIONAL_CONTENT else ())
        found = [field] if field in names and field != "url" else []  # beside an `html_url`, it is an API's address
        found += [by_plain_name[name] for name in usual if name in by_plain_name]
        if free := [name for name in found if name not in taken and plain_name(name) not in unwanted]:
            columns[field] = free[:1]
    return columns


def require_columns(
    names: Collection[str],
    options: ReadOptions,
    fields: Iterable[str],
    learning: bool,
    unsuitable: Collection[str] = (),
) -> Columns:
    """As `find_columns`, but raises `InvalidInput` if one of `fields`, or a column that an option names, is absent.

    A body can stand in for the text.
    """
    columns, present = find_columns(names, options, learning, unsuitable), set(map(plain_name, names))
    fields = [field for field in fields if field != "text" or "body" not in columns]
    problems = [
        f"{flag(COLUMN_OPTIONS[field])} {name!r} is not there"
        for field, wanted in _columns_named_by(options).items()
        for name in wanted
        if plain_name(name) not in present
    ]
    problems += [f"name the {field} with {flag(COLUMN_OPTIONS[field])}" for field in fields if field not in columns]
    if problems:
        raise InvalidInput(f"its columns are {quoted(names)}: {problems[0]}")
    return columns


def text_is_body(columns: Columns) -> bool:
    """Whether the user has chosen to read a body as the text. No other column is then guessed to be the body."""
    return any(plain_name(name) in USUAL_NAMES["body"] for name in columns.get("text", ()))


def unsuitable_fields(sample: Sequence[dict[str, Any]], names: Iterable[str]) -> set[str]:
    """The JSON fields that are named like a body or a category, and mostly hold something else, such as lists."""
    unsuitable = set()
    for field in OPTIONAL_CONTENT:
        for name in (name for name in names if plain_name(name) in USUAL_NAMES[field]):
            held = [value for values in sample if (value := values.get(name)) is not None]
            if field == "category":
                held = [value.get("name", value) if isinstance(value, dict) else value for value in held]
            if 2 * sum(isinstance(value, list | dict | bool) for value in held) > len(held):
                unsuitable.add(name)
    return unsuitable


def ignored_names(options: ReadOptions) -> set[str]:
    return set(map(plain_name, as_tuple(options.ignore_column or ())))


def _columns_named_by(options: ReadOptions) -> dict[str, tuple[str, ...]]:
    return {field: as_tuple(given) for field, option in COLUMN_OPTIONS.items() if (given := getattr(options, option))}
