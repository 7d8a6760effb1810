"""A timeline as SVG charts. They hold no user's text, and the page's style sheet colours them."""

import math
from collections.abc import Callable, Sequence

import pygal
from pygal.style import Style

from tagstream.evaluation.charts import bare_svg
from tagstream_services.monitoring.counters import POINTS, Counts, Timeline, accuracy, latency_percentile, summed

Line = Sequence[float | None]

_TICKS = {"10m": ("10 min ago", "5 min"), "24h": ("24 h ago", "12 h"), "30d": ("30 days ago", "15 days")}
_ENOUGH_TESTS = 200  # for a steady point


def draw_charts(timeline: Timeline) -> dict[str, str | None]:
    """None is a chart with nothing on it. The last point of each is the interval that is under way."""
    intervals, rates = timeline.intervals, timeline.rates()
    peak = max(rate or 0 for rate in rates)
    unit, factor = ("/s", 1) if peak >= 1 else ("/min", 60) if peak >= 1 / 60 else ("/h", 3600)
    events = [rate and rate * factor for rate in rates]
    latencies = [[latency_percentile(interval, share) for interval in intervals] for share in (0.5, 0.95)]
    tested = [accuracy(counts) for counts in _smoothed(intervals)]
    shares = [[point[name] for point in tested] for name in ("precision_at_1", "recall_at_5")]
    return {
        "rate": _chart(timeline.span, [events], lambda n: f"{n:,g}{unit}", fill=True),
        "latency": _chart(timeline.span, latencies, lambda ms: f"{ms:g} ms" if ms < 1000 else f"{ms / 1000:,g} s"),
        "quality": _chart(timeline.span, shares, lambda share: f"{share:.0%}", top=1),
    }


def _smoothed(intervals: Sequence[Counts]) -> list[Counts]:
    """Each interval that has tests, together with as many before it as make enough."""
    points = []
    for last, interval in enumerate(intervals):
        first, tests = last, interval["tests"]
        while first and 0 < tests < _ENOUGH_TESTS:
            first -= 1
            tests += intervals[first]["tests"]
        points.append(summed(intervals[first : last + 1]))
    return points


def _chart(
    span: str, lines: Sequence[Line], label: Callable[[float], str], *, top: float = 0, fill: bool = False
) -> str | None:
    highest = max((y for line in lines for y in line if y is not None), default=None)
    if highest is None or not (top := top or _round_up(highest)):
        return None
    chart = pygal.XY(
        width=400,
        height=170,
        margin=4,
        margin_top=8,
        margin_right=14,
        spacing=6,
        range=(0, top),
        xrange=(0, POINTS),
        x_labels=[{"value": n * POINTS / 2, "label": text} for n, text in enumerate((*_TICKS[span], "now"))],
        y_labels=[{"value": n * top / 2, "label": label(n * top / 2) if n else "0"} for n in range(3)],
        allow_interruptions=not fill,
        fill=fill,
        style=Style(label_font_size=12, major_label_font_size=12),
    )
    for line in lines:
        chart.add("", _points(line))
    return bare_svg(chart)


def _points(line: Line) -> list[dict[str, object]]:
    """A line stops where nothing was measured, so a point without neighbours needs a dot to be seen."""
    neighbours = zip([None, *line[:-1]], [*line[1:], None], strict=True)
    return [
        {"value": (x, y), "node": {"r": 3 if pair == (None, None) else 0}}
        for x, (y, pair) in enumerate(zip(line, neighbours, strict=True))
    ]


def _round_up(value: float) -> float:
    """To a number whose half is round too."""
    power = math.pow(10, math.floor(math.log10(value))) if value else 0
    return next(power * digit for digit in (1, 2, 3, 4, 6, 8, 10) if power * digit >= value)
