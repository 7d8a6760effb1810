"""Renders the figures of a `FullScorecard` as one HTML page, with no script and no outside resource."""

import math
import os
import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tagstream.errors import InvalidSetting
from tagstream.evaluation import charts
from tagstream.evaluation.metrics import MAX_MISTAKES, MIN_MISTAKE_CONFIDENCE
from tagstream.evaluation.sentences import counted, percent, untested_events, why_few_tests

_MIN_CASES = 30  # a threshold, band or tag with fewer cases is left out of the advice and the charts
_TRUSTED_PRECISION = 0.9
_TESTS_IN_PAGE = re.compile(rb"was tried on (\d[\d,]{0,20}) post")  # as summary.html has said it in every release
_SUMMARY_BYTES = 100_000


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


def write_report(path: Path, figures: dict[str, Any], site: str, source: str) -> str:
    """Returns what to tell the user. A page with too few tests to judge by replaces no report that has more."""
    shown = os.fsencode(path).decode(errors="replace")
    try:
        if _holds_better_report(path, figures["tested"]):
            return f"{shown} is left as it was. {why_few_tests(figures)}"
        path.write_text(render(figures, site, source), encoding="utf-8")
    except OSError as error:
        raise _unwritable(path, error) from error
    return f"The report is in {shown}."


def _holds_better_report(path: Path, tests: int) -> bool:
    if tests >= _MIN_CASES or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_SUMMARY_BYTES)
    if found := _TESTS_IN_PAGE.search(start):
        return int(found[1].replace(b",", b"")) > tests
    return bool(start) and not tests


def render(figures: dict[str, Any], site: str, source: str) -> str:
    """Returns the page. `source` names what was replayed."""
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters.update(percent=percent, precision=_precision, number="{:,}".format, counted=counted)
    thresholds = [row for row in figures["latest"]["thresholds"] if row["suggestions"] >= _MIN_CASES]
    return templates.get_template("report.html").render(
        figures,
        overall=figures,
        site=site,
        source=source,
        charts=charts,
        enough=_MIN_CASES,
        most_mistakes=MAX_MISTAKES,
        least_sure=MIN_MISTAKE_CONFIDENCE,
        untested_events=untested_events(figures),
        why_few_tests=why_few_tests(figures),
        latest_thresholds=thresholds,
        trusted=next((row for row in thresholds if row["precision"] >= _TRUSTED_PRECISION), None),
        most_precise=max(thresholds, key=lambda row: (row["precision"], row["confidence"]), default=None),
    )


def _precision(fraction: float) -> str:
    """A precision that falls short of the trusted one is never rounded up to it.

    >>> [_precision(fraction) for fraction in (0.894, 0.8999, 0.9)]
    ['89%', '89.9%', '90%']
    """
    if fraction < _TRUSTED_PRECISION and percent(fraction) == percent(_TRUSTED_PRECISION):
        return f"{math.floor(1000 * fraction) / 10}%"
    return percent(fraction)


def _unwritable(path: Path, error: OSError) -> InvalidSetting:
    return InvalidSetting(f"cannot write the report to {path}: {error.strerror}")
