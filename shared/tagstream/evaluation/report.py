"""Renders the figures of a `FullScorecard` as one HTML page, with no script and no outside resource."""

import os
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tagstream.errors import InvalidSetting
from tagstream.evaluation import charts

_MIN_CASES = 30  # a threshold or band with fewer cases is left out of the advice and the charts
_TRUSTED_PRECISION = 0.9


def check_writable(path: Path, replayed: Path | None = None) -> None:
    """Raises `InvalidSetting` before a long replay if the report could not be written after it. Changes no file."""
    try:
        if replayed and replayed.exists() and path.exists() and path.samefile(replayed):
            raise InvalidSetting(f"cannot write the report to {path}: that is the file to be replayed")
        existed = os.path.lexists(path)
        path.open("ab").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise _unwritable(path, error) from error


def write_report(path: Path, figures: dict[str, Any], site: str, source: str) -> None:
    try:
        path.write_text(render(figures, site, source), encoding="utf-8")
    except OSError as error:
        raise _unwritable(path, error) from error


def render(figures: dict[str, Any], site: str, source: str) -> str:
    """Returns the page. `source` names what was replayed."""
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters.update(percent=_percent, number="{:,}".format)
    thresholds = [row for row in figures["thresholds"] if row["suggestions"] >= _MIN_CASES]
    return templates.get_template("report.html").render(
        figures,
        overall=figures,
        site=site,
        source=source,
        charts=charts,
        enough=_MIN_CASES,
        thresholds=thresholds,
        trusted=next((row for row in thresholds if row["precision"] >= _TRUSTED_PRECISION), None),
    )


def _percent(fraction: float | None) -> str:
    """Formats a fraction as a percentage, and never rounds it to 0% or 100%.

    >>> [_percent(fraction) for fraction in (0, 0.001, 0.5, 0.999, 1)]
    ['0%', '<1%', '50%', '>99%', '100%']
    """
    if fraction is None:
        return "–"
    return "<1%" if 0 < fraction < 0.01 else ">99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"


def _unwritable(path: Path, error: OSError) -> InvalidSetting:
    return InvalidSetting(f"cannot write the report to {path}: {error.strerror}")
