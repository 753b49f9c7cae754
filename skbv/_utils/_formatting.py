"""Numbers and tables as text."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np


def format_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return aligned lines: the first column to the left, the others to the right."""
    label_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = []
    for label, *cells in rows:
        aligned = map(str.rjust, cells, widths, strict=True)
        lines.append("  ".join([label.ljust(label_width), *aligned]).rstrip())
    return lines


def format_column(values: Iterable[Any], digits: int = 4) -> list[str]:
    """Return the values as text, with all floats in one format.

    The largest gets ``digits`` significant digits. Up to four more decimals are added
    to give the smallest two.
    """
    values = list(values)
    sizes = [abs(v) for v in values if _is_float(v) and np.isfinite(v) and v]
    largest = max(sizes, default=1.0)
    # Anything smaller is rounding error.
    smallest = min((size for size in sizes if size > 1e-12 * largest), default=1.0)
    decimals, smallest_decimals = (
        max(n_digits - 1 - math.floor(math.log10(size)), 0)
        for n_digits, size in [(digits, largest), (2, smallest)]
    )
    decimals = min(max(decimals, smallest_decimals), decimals + 4)
    style = f"z,.{decimals}f" if largest >= 1e4 else f"z.{decimals}f"
    if not 1e-4 <= largest < 1e9:
        style = f"z.{digits - 1}e"
    return [
        ("-" if np.isnan(v) else format(float(v), style)) if _is_float(v) else str(v)
        for v in values
    ]


def _is_float(value: Any) -> bool:
    return isinstance(value, float | np.floating)


def format_number(value: float, digits: int) -> str:
    if 10**digits - 1 < abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:z.{digits}g}"
