"""Scoring with the outermost kernels run as plain Python, with each source's own methods in turn.

Compiled, they would take a minute for each new list of sources, and numba's cache would refer to the tests' classes.
"""

from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from tagstream.model import reasons, scoring
from tagstream.model.evidence.base import PostTexts
from tagstream.model.shortlist import shortlist_tables
from tagstream.model.tables.arrays import Texts, kernel

_SCORING = {name: getattr(scoring, name).py_func for name in ("score", "describe", "strengths")}
_STRONGEST = reasons._strongest.py_func


@cache
def from_python(method):
    """A source's method in a form that Python may call."""
    return kernel(method.py_func) if hasattr(method, "py_func") else method


def plain_loops(sources):
    """What `each_source.py` writes out. A feature that a source does not fill is left NaN."""

    def look_up_each(tables, query):
        looked_up = [from_python(source.look_up)(own, query) for source, own in zip(sources, tables, strict=True)]
        return [found for found, _ in looked_up], tuple(one for _, votes in looked_up for one in votes)

    def describe_each(tables, query, found, candidates, out):
        out.fill(np.nan)
        for source, own, of_source in zip(sources, tables, found, strict=True):
            from_python(source.describe)(own, query, of_source, candidates, out[: len(source.features)])
            out = out[len(source.features) :]

    def explain_each(tables, words, tags, out):
        for source, own in zip(sources, tables, strict=True):
            from_python(source.explain)(own, words, tags, out)

    return patch.multiple(scoring, look_up_each=look_up_each, describe_each=describe_each, explain_each=explain_each)


def in_plain_python(method):
    """Wraps a method of `Model`."""

    def call(model, *arguments, **options):
        with (
            plain_loops(model.sources),
            patch.multiple(scoring, bind=lambda *contents: SimpleNamespace(contents=contents), **_SCORING),
            patch.object(reasons, "_strongest", _STRONGEST),
        ):
            return method(model, *arguments, **options)

    return call


def tables_of(model):
    """The sources' tables, and the shortlist's."""
    return tuple(source.tables() for source in model.sources.values()), shortlist_tables(model.tags, model._scales)


def post_texts(posts):
    *texts, vectors = posts
    return PostTexts(*map(Texts.of, texts), Texts.of_bytes(vectors))
