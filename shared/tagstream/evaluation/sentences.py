"""Wording that the report and the command line share."""

import math
from typing import Any


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def percent(fraction: float | None) -> str:
    """Rounds a half up, as the dashboard does, and never rounds to 0% or 100%.

    >>> [percent(fraction) for fraction in (0, 0.001, 0.125, 0.999, 1)]
    ['0%', '<1%', '13%', '>99%', '100%']
    """
    if fraction is None:
        return "–"
    return "<1%" if 0 < fraction < 0.01 else ">99%" if 0.99 < fraction < 1 else f"{math.floor(100 * fraction + 0.5)}%"


def untested_events(figures: dict[str, Any]) -> str:
    """Lists the events that were no tests, by cause. Empty if there are none."""
    or_written = " or left to the connector" if "apply" in figures else ""
    causes = {
        "already_learned": ("post", f" already learned{or_written}"),
        "untagged": ("post", " without tags"),
        "deletions": ("deletion", ""),
        "passed_over": ("row", " that lost to a live change"),
    }
    counts = figures["untested"]
    return ", ".join(counted(counts[cause], noun) + rest for cause, (noun, rest) in causes.items() if counts[cause])


def why_few_tests(figures: dict[str, Any]) -> str:
    """Says why a replay has little or nothing to judge by, and what to do about it."""
    events, tests = figures["events"], figures["tested"]
    if not events:
        return "The replay had no posts."
    found, verb = f"only {counted(tests, 'post')}" if tests else "no post", "were" if tests > 1 else "was"
    reason = f"The replay had {counted(events, 'event')}, but {found} that both had tags and {verb} new to this site."
    if figures["untested"]["already_learned"]:
        reason += " A post that is already learned is no fair test: to test it afresh, give a new --site or --state."
    return reason
