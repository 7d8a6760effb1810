"""Which column, or JSON field, holds which part of a post."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from tagstream.errors import InvalidInput
from tagstream.readers.options import ReadOptions, flag

# For each field of a post, the names that it goes by, the likeliest first.
USUAL_NAMES = {
    "id": ("id", "postid", "questionid", "topicid", "threadid", "qid"),
    "text": ("text", "title", "questiontitle", "posttitle", "headline", "subject", "question", "titel"),
    "tags": ("tags", "labels", "tagnames", "tag", "label", "keywords", "topics", "categories", "category"),
    "created_at": ("createdat", "creationdate", "created", "createddate", "date", "timestamp", "publishedat", "datum"),
    "version": ("version",),
    "deleted": ("deleted",),
}
_OPTIONS = {"id": "id_column", "text": "text_column", "tags": "tags_column", "created_at": "date_column"}
_PUNCTUATION = re.compile(r"[\W_]+")


def plain(name: str) -> str:
    """A column's name without its case, spaces or punctuation.

    >>> plain(" Created At"), plain("created_at"), plain("#")
    ('createdat', 'createdat', '#')
    """
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def find_columns(names: Collection[str], options: ReadOptions) -> dict[str, str]:
    """Map each field of a post to its column among `names`, if it has one."""
    by_plain_name = {plain(name): name for name in reversed(list(names))}
    named = _named(options)
    columns = {}
    for field, wanted in named.items():
        if (name := wanted if wanted in names else by_plain_name.get(plain(wanted))) is not None:
            columns[field] = name
    for field, usual in USUAL_NAMES.items():
        found = [field] if field in names else []
        found += [by_plain_name[name] for name in usual if name in by_plain_name]
        if field not in named and (free := [name for name in found if name not in columns.values()]):
            columns[field] = free[0]
    return columns


def require_columns(names: Collection[str], options: ReadOptions, fields: Iterable[str]) -> dict[str, str]:
    """As `find_columns`, but raise `InvalidInput` if one of `fields`, or a column that an option names, is absent."""
    columns, named = find_columns(names, options), _named(options)
    for field in (*named, *fields):
        if field not in columns:
            option = flag(_OPTIONS[field])
            problem = f"{option} {named[field]!r} is not there" if field in named else f"name the {field} with {option}"
            shown = ", ".join(repr(name[:30]) for name in list(names)[:20])
            raise InvalidInput(f"its columns are {shown}: {problem}")
    return columns


def _named(options: ReadOptions) -> dict[str, str]:
    return {field: name for field, option in _OPTIONS.items() if (name := getattr(options, option))}
