"""The report: one page, with no script and no outside resource, made from the figures of a `FullScorecard`."""

import os
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tagstream.errors import InvalidInput
from tagstream.evaluation import charts

_ENOUGH = 30  # fewer cases than this support no advice, and make no point on a chart
_TRUSTED_PRECISION = 0.9


def check_writable(path: Path, replayed: Path | None = None) -> None:
    """Raise now what `write_report` would raise after a long replay. The path is left as it was."""
    try:
        if replayed and replayed.exists() and path.exists() and path.samefile(replayed):
            raise InvalidInput(f"cannot write the report to {path}: that is the file to be replayed")
        existed = os.path.lexists(path)
        path.open("ab").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise _refusal(path, error) from error


def write_report(path: Path, figures: dict[str, Any], site: str, source: str) -> None:
    try:
        path.write_text(render(figures, site, source), encoding="utf-8")
    except OSError as error:
        raise _refusal(path, error) from error


def render(figures: dict[str, Any], site: str, source: str) -> str:
    """`source` names what was replayed."""
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters.update(percent=_percent, number="{:,}".format)
    thresholds = [row for row in figures["thresholds"] if row["suggestions"] >= _ENOUGH]
    return templates.get_template("report.html").render(
        figures,
        overall=figures,
        site=site,
        source=source,
        charts=charts,
        enough=_ENOUGH,
        thresholds=thresholds,
        trusted=next((row for row in thresholds if row["precision"] >= _TRUSTED_PRECISION), None),
    )


def _percent(share: float | None) -> str:
    """Rounding never claims "all" or "none".

    >>> [_percent(share) for share in (0, 0.001, 0.5, 0.999, 1)]
    ['0%', '<1%', '50%', '>99%', '100%']
    """
    if share is None:
        return "–"
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _refusal(path: Path, error: OSError) -> InvalidInput:
    return InvalidInput(f"cannot write the report to {path}: {error.strerror}")
