"""Scoring with the outermost kernels run as plain Python, which calls each source's own kernels in turn.

Compiled, they would take a minute for each new list of sources, and numba's cache would refer to the tests' classes.
"""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from tagstream.model import reasons, scoring
from tagstream.model.evidence.base import PostTexts
from tagstream.model.shortlist import shortlist_tables
from tagstream.model.tables.arrays import Texts

_SCORING = {name: getattr(scoring, name).py_func for name in ("score", "describe", "strengths")}
_STRONGEST = reasons._strongest.py_func


@contextmanager
def in_plain_python():
    with (
        patch.multiple(scoring, bind=lambda *contents: SimpleNamespace(contents=contents), **_SCORING),
        patch.object(reasons, "_strongest", _STRONGEST),
    ):
        yield


def tables_of(model):
    """The sources' tables, and the shortlist's."""
    return tuple(source.tables() for source in model.sources.values()), shortlist_tables(model.tags, model._scales)


def post_texts(posts):
    *texts, vectors = posts
    return PostTexts(*map(Texts.of, texts), Texts.of_bytes(vectors))
