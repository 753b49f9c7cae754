"""The calibration plot and the forest plot of ``RiskDisplay``."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skbv._plot._display import NO_MATH_TEXT, add_notes, wrap_label
from skbv._risk._calibration_curve import CalibrationCurve
from skbv._risk._report import GroupScores

MAX_LABELED_COUNT = 30
_COLOR = "#0072B2"
# With few points, as from a shallow tree, no prediction lies between two of them.
_MAX_DISCRETE_POINT_COUNT = 12


def draw_calibration(
    ax: Any, histogram_ax: Any, curve: CalibrationCurve
) -> tuple[Any, Any]:
    """Draw the curve and the histogram. Return the artists of the curve and band."""
    is_discrete = len(curve.predicted) <= _MAX_DISCRETE_POINT_COUNT
    (line,) = ax.plot(
        curve.predicted,
        curve.observed,
        "o" if is_discrete else "-",
        color=_COLOR,
        label=f"{curve.method} predictions",
    )
    band = (ax.vlines if is_discrete else ax.fill_between)(
        curve.predicted,
        curve.lower,
        curve.upper,
        color=_COLOR,
        alpha=0.6 if is_discrete else 0.2,
        linewidth=2 if is_discrete else 0,
        label=f"{100 * curve.confidence_level:g}% pointwise band",
    )
    ends = curve.bin_edges[[0, -1]]
    ax.plot(ends, ends, "--", color="gray", linewidth=1, label="perfect calibration")
    ax.legend(fontsize="small")
    ax.tick_params(labelbottom=False)
    histogram_ax.sharex(ax)
    histogram_ax.stairs(curve.bin_fractions, curve.bin_edges, fill=True, color="gray")
    is_binary = curve.pos_label is not None
    ax.set_ylabel("observed rate" if is_binary else "observed mean")
    histogram_ax.set_xlabel("predicted probability" if is_binary else "prediction")
    histogram_ax.set_ylabel("fraction\nof rows")
    return line, band


def draw_forest_plot(
    axes: Mapping[str, Any], scores: GroupScores
) -> tuple[dict[str, Any], Any]:
    """Draw one panel for each metric. Return their error bars, and the notes."""
    first_metric, first_ax = next(iter(axes.items()))
    count = len(scores)
    is_labeled = count <= MAX_LABELED_COUNT
    is_sorted = not is_labeled and scores.kind == "group"
    order = np.argsort(list(scores.values())) if is_sorted else np.arange(count)
    points = {}
    for metric, ax in axes.items():
        values, lower, upper = scores._get_score_columns(metric)[:, order]
        points[metric] = ax.errorbar(
            values,
            np.arange(count),
            xerr=np.abs([values - lower, upper - values]),
            fmt="s",
            color="black",
            ecolor="black" if is_labeled else "darkgray",
            markersize=5 if is_labeled else 1.5,
            elinewidth=1.2 if is_labeled else 0.5,
        )
        overall = scores.overall[metric]
        ax.axvline(overall.value, color=_COLOR, linewidth=1.2, zorder=3)
        if overall.interval:
            ax.axvspan(*overall.interval, color=_COLOR, alpha=0.15, linewidth=0)
        if is_labeled:
            for row in np.flatnonzero(np.isnan(values)):
                style = {"ha": "center", "va": "center", "fontsize": "small"}
                ax.text(
                    0.5, row, "undefined", transform=ax.get_yaxis_transform(), **style
                )
        else:
            _limit_to_typical_intervals(ax, values, lower, upper)
        ax.set_ylim(count - 0.5, -0.5)
        ax.set_xlabel(wrap_label(metric, max(60 // len(axes), 28)), **NO_MATH_TEXT)
        if is_labeled or is_sorted or ax is not first_ax:
            ax.set_yticks([])
    title = scores.kind
    if is_labeled:
        labels = [_format_label(scores, label) for label in scores]
        first_ax.set_yticks(range(count), labels, **NO_MATH_TEXT)
        title += " (rows)" if scores.n_events is None else " (events/rows)"
    elif is_sorted:
        title = wrap_label(f"{count} groups, sorted by {first_metric}", 60)
    first_ax.set_ylabel(title, **NO_MATH_TEXT)
    notes = add_notes(first_ax, _make_forest_notes(scores, first_metric, is_labeled))
    return points, notes


def _limit_to_typical_intervals(
    ax: Any, values: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> None:
    """Show all points, but clip the few long intervals that would compress them."""
    if np.isnan(lower).all():
        return
    left = min(np.nanmin(values), np.nanquantile(lower, 0.1))
    right = max(np.nanmax(values), np.nanquantile(upper, 0.9))
    if margin := 0.04 * (right - left):
        ax.set_xlim(left - margin, right + margin)


def _format_label(scores: GroupScores, label: Any) -> str:
    size = str(scores.n_samples[label])
    if scores.n_events is not None:
        size = f"{scores.n_events[label]}/{size}"
    text = str(label)
    return f"{text if len(text) <= 30 else text[:29] + '…'} ({size})"


def _make_forest_notes(scores: GroupScores, metric: str, is_labeled: bool) -> list[str]:
    overall = scores.overall[metric]
    notes = [f"Line: the {overall.method} estimate."]
    if scores.confidence_level is not None:
        level = f"{100 * scores.confidence_level:g}%"
        if overall.interval:
            subject = " for the next window" if scores.kind == "window" else ""
            notes.append(f"Band: its {level} interval{subject}.")
        notes.append(f"Bars: {level} intervals by {scores.kind}.")
    undefined_count = np.isnan(list(scores.values())).sum()
    if undefined_count and not is_labeled:
        notes.append(f"Undefined in {undefined_count} {scores.kind}s.")
    return notes
