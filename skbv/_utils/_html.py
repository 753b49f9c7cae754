"""Results as HTML: a fragment for notebooks, and a self-contained page.

The fragment has inline styles and no script, so that notebooks keep it. It inherits the
text color and uses translucent backgrounds, which suits light and dark themes alike.
"""

import html
import math
from base64 import b64encode
from collections.abc import Sequence
from functools import singledispatch
from typing import Any, NamedTuple

_ACCENT_COLOR = "#3b8fd6"
_HIGHLIGHT_STYLE = "background:rgba(59,143,214,.2);font-weight:600"
_CELL_STYLE = "padding:.25em .6em;border:0;font-variant-numeric:tabular-nums"


class IntervalBar(NamedTuple):
    """An estimate with its interval. Bars with the same ``scale`` share one axis."""

    lower: float
    value: float
    upper: float
    scale: Any = None


class Row(NamedTuple):
    cells: Sequence[str]
    interval: IntervalBar | None = None
    is_highlighted: bool = False


class Table(NamedTuple):
    """Formatted rows. ``marks_zero`` is for differences, whose bars show where 0 is."""

    header: Sequence[str]
    rows: Sequence[Row]
    marks_zero: bool = False


@singledispatch
def render_figure(result: Any) -> bytes | None:
    """Return a result's figure as a PNG. Each display registers its result types."""
    return None


def render_fragment(
    title: str, summary: Sequence[str], tables: Sequence[Table], notes: Sequence[str]
) -> str:
    paragraphs = "".join(f'<p style="margin:.25em 0">{_escape(s)}</p>' for s in summary)
    if summary:
        paragraphs = (
            f'<div style="border-left:4px solid {_ACCENT_COLOR};padding:.1em .8em;'
            f'margin:.6em 0;font-size:105%">{paragraphs}</div>'
        )
    remarks = "".join(
        f'<p style="margin:.3em 0;font-size:90%;opacity:.8">{_escape(note)}</p>'
        for note in notes
    )
    return (
        '<div class="tex2jax_ignore mathjax_ignore" '
        'style="max-width:56em;overflow-wrap:break-word">'
        f'<strong style="font-size:120%">{_escape(title)}</strong>'
        f"{paragraphs}{''.join(map(_render_table, tables))}{remarks}</div>"
    )


def render_page(title: str, fragment: str, figure: bytes | None) -> str:
    image = ""
    if figure is not None:
        source = f"data:image/png;base64,{b64encode(figure).decode()}"
        image = f'<img alt="Figure: {html.escape(title)}" src="{source}">'
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{html.escape(title)}</title><style>"
        ":root{color-scheme:light dark}"
        "body{font:15px/1.45 system-ui,sans-serif;max-width:56em;margin:1.5em auto;"
        "padding:0 1em}img{max-width:100%;margin-top:1em;border-radius:6px}"
        f"</style></head><body>{fragment}{image}</body></html>\n"
    )


def _render_table(table: Table) -> str:
    bars = _render_bars(table)
    header = _render_cells(table.header, "th") + ("<th></th>" if any(bars) else "")
    lines = [f'<tr style="border-bottom:1px solid rgba(128,128,128,.6)">{header}</tr>']
    for row, bar in zip(table.rows, bars, strict=True):
        style = _HIGHLIGHT_STYLE if row.is_highlighted else "background:none"
        cells = _render_cells(row.cells, "td")
        if any(bars):
            cells += f'<td style="{_CELL_STYLE};vertical-align:middle">{bar}</td>'
        lines.append(f'<tr style="{style}">{cells}</tr>')
    return (
        '<div style="overflow-x:auto"><table style="width:auto;margin:.6em 0;'
        f'border-collapse:collapse;color:inherit">{"".join(lines)}</table></div>'
    )


def _render_cells(cells: Sequence[str], tag: str) -> str:
    styles = ["text-align:left"] + ["text-align:right;white-space:nowrap"] * len(cells)
    return "".join(
        f'<{tag} style="{_CELL_STYLE};{style}">{_escape(cell.strip())}</{tag}>'
        for cell, style in zip(cells, styles, strict=False)
    )


def _render_bars(table: Table) -> list[str]:
    """Return each row's bar, or an empty string if it has nothing to draw."""
    intervals = [row.interval for row in table.rows]
    points_by_scale: dict[Any, list[float]] = {}
    for interval in filter(None, intervals):
        points = points_by_scale.setdefault(interval.scale, [])
        points += filter(math.isfinite, interval[:3])
        if table.marks_zero:
            points.append(0.0)
    return [
        _render_bar(interval, points_by_scale[interval.scale], table.marks_zero)
        if interval and math.isfinite(interval.value)
        else ""
        for interval in intervals
    ]


def _render_bar(interval: IntervalBar, points: list[float], marks_zero: bool) -> str:
    start = min(points)
    span = max(points) - start

    def render_box(left: float, right: float, style: str) -> str:
        return (
            f'<span style="position:absolute;left:{(left - start) / span:.1%};'
            f'width:{(right - left) / span:.1%};{style}"></span>'
        )

    if not span:
        return ""
    boxes = []
    if marks_zero:
        boxes.append(
            render_box(0, 0, "top:-5px;bottom:-5px;border-left:1px solid #888")
        )
    if math.isfinite(interval.lower + interval.upper):
        style = f"top:5px;height:4px;border-radius:2px;background:{_ACCENT_COLOR}"
        boxes.append(render_box(interval.lower, interval.upper, style))
    marker = "top:1px;height:12px;margin-left:-1px;border-left:2px solid currentColor"
    boxes.append(render_box(interval.value, interval.value, marker))
    return (
        f'<div style="position:relative;width:8em;height:14px">{"".join(boxes)}</div>'
    )


def _escape(text: str) -> str:
    # In an element of its own, a dollar sign cannot open a formula in a notebook.
    return html.escape(text).replace("$", "<span>$</span>")
