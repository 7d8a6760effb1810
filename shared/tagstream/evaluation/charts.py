"""Draws charts as SVG: the report's, and any pygal chart. They hold no user's text, and the page's CSS colours them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import pygal
from markupsafe import Markup
from pygal.style import Style

Row = dict[str, Any]
Line = Sequence[tuple[float, float]]

_PERCENTAGES = {step / 4: f"{step / 4:.0%}" for step in range(5)}
_LONGEST_LINEAR_AXIS = 2000


def bare_svg(chart: pygal.XY) -> str:
    """Renders a chart as an `<svg>` element to embed in a page, with no legend, script, styles or id."""
    svg = chart.render_tree(css=[], js=[], show_legend=False, truncate_label=-1, disable_xml_declaration=True)
    for unused in [*svg.findall("defs"), *svg.findall("title")]:  # settings for a script that the pages do without
        svg.remove(unused)
    del svg.attrib["id"]  # random, and equal figures should give an equal page
    for node in svg.iter():  # the dashboard's content security policy forbids inline styles
        node.attrib.pop("style", None)
    return str(pygal.etree.etree.tostring(svg, encoding="unicode"))


def learning_curve(curve: Sequence[Row], measure: str) -> Markup:
    """Each point stands at the middle of its window of posts."""
    posts = curve[-1]["last"]
    scale: Callable[[float], float]
    if posts > _LONGEST_LINEAR_AXIS:
        scale, ticks = math.log10, [10**power for power in range(1, len(str(posts)))]
    else:
        step = next(step for step in (25, 50, 100, 200, 500) if posts <= 5 * step)
        scale, ticks = float, list(range(0, posts + 1, step))
    middles = [scale((point["first"] + point["last"]) / 2) for point in curve]
    return _chart(
        [(x, point[measure]) for x, point in zip(middles, curve, strict=True)],
        [(x, point["baseline"][measure]) for x, point in zip(middles, curve, strict=True)],
        "Tests so far" if scale is float else "Tests so far, on a logarithmic scale",
        {scale(tick): f"{tick:,}" for tick in ticks},
        scale(posts),
    )


def calibration(bands: Sequence[Row]) -> Markup:
    return _chart([(band["confidence"], band["precision"]) for band in bands], [(0, 0), (1, 1)], "Stated confidence")


def trade_off(thresholds: Sequence[Row]) -> Markup:
    return _chart(
        [(row["confidence"], row["precision"]) for row in thresholds],
        [(row["confidence"], row["coverage"]) for row in thresholds],
        "Lowest confidence applied",
    )


def _chart(main: Line, second: Line, x_title: str, ticks: dict[float, str] = _PERCENTAGES, end: float = 1) -> Markup:
    chart = pygal.XY(
        width=420,
        height=290,
        margin=6,
        margin_right=26,
        range=(0, 1),
        xrange=(min(ticks), end),
        x_title=x_title,
        x_labels=[{"value": value, "label": label} for value, label in ticks.items()],
        y_labels=[{"value": value, "label": label} for value, label in _PERCENTAGES.items()],
        dots_size=2.5,
        style=Style(label_font_size=13, major_label_font_size=13, title_font_size=13),
    )
    chart.add("", list(main))
    chart.add("", list(second), show_dots=False)
    return Markup(bare_svg(chart))
