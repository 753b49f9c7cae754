"""The scores of a comparison, best first."""

from typing import Any

import numpy as np

from skbv._model_selection._comparison import Comparison, get_listed_names
from skbv._plot._display import COLORS, NO_MATH_TEXT, format_value, wrap_label

_LABEL_WIDTH = 48
_TIED_COLOR = COLORS["bias"]
_WORSE_COLOR = COLORS["error"]
_SELECTED_COLOR = COLORS["diversity"]


def compute_score_height(comparison: Comparison) -> float:
    """Return the height of the panel, in inches."""
    names = get_listed_names(comparison)
    line_count = max(wrap_label(name, _LABEL_WIDTH).count("\n") + 1 for name in names)
    return 1.0 + (len(names) + 2) * (0.14 * line_count + 0.12)


def draw_scores(ax: Any, comparison: Comparison) -> None:
    """Draw a row for each of the best models, and one row for all the others."""
    names = get_listed_names(comparison)
    tied = set(comparison.tied_candidates)
    rows = [
        (
            str(name),
            comparison.risk[name],
            _TIED_COLOR if name in tied else _WORSE_COLOR,
        )
        for name in names
    ]
    if comparison.selected_risk.method == "selected":
        label = "best, corrected for selection"
        rows.insert(0, (label, comparison.selected_risk, _SELECTED_COLOR))
    labels = [wrap_label(label, _LABEL_WIDTH) for label, _, _ in rows]
    for position, (_, estimate, color) in enumerate(rows):
        if estimate.interval:
            ax.hlines(position, *estimate.interval, color=color, linewidth=1.5)
        ax.plot(estimate.value, position, "o", color=color, markersize=5)
        ax.annotate(
            format_value(estimate.value),
            xy=(1, position),
            xycoords=ax.get_yaxis_transform(),
            xytext=(4, 0),
            textcoords="offset points",
            va="center",
            fontsize="small",
        )
    ax.margins(x=0.08)
    if others := [name for name in comparison.risk if name not in names]:
        labels.append(_draw_others(ax, comparison, others, len(rows)))
    ax.set_yticks(range(len(labels)), labels, fontsize="small", **NO_MATH_TEXT)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.set_xlabel(wrap_label(comparison.metric, _LABEL_WIDTH), **NO_MATH_TEXT)
    legend = {"tied with the best": _TIED_COLOR, "worse": _WORSE_COLOR}
    handles = [
        ax.plot([], [], "o", color=color, markersize=5, label=label)[0]
        for label, color in legend.items()
    ]
    ax.legend(
        handles=handles,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=2,
        fontsize="small",
        handletextpad=0.1,
        borderaxespad=0.1,
        frameon=False,
    )


def _draw_others(
    ax: Any, comparison: Comparison, names: list[Any], position: int
) -> str:
    """Draw the scores as a strip, and return its label.

    The axis at most triples its range for them, so that very poor scores cannot hide
    the differences among the best.
    """
    values = np.array([comparison.risk[name].value for name in names])
    lower, upper = ax.get_xlim()
    is_visible = np.abs(values - (lower + upper) / 2) <= 1.5 * (upper - lower)
    is_tied = np.array([name in comparison.tied_candidates for name in names])
    jitter = np.random.default_rng(0).uniform(-0.35, 0.35, len(names))
    colors = np.where(is_tied, _TIED_COLOR, _WORSE_COLOR)[is_visible]
    positions = position + jitter[is_visible]
    ax.scatter(values[is_visible], positions, s=6, c=list(colors), alpha=0.6, lw=0)
    hidden_count = np.count_nonzero(~is_visible)
    suffix = f" ({hidden_count} off the axis)" if hidden_count else ""
    return f"{len(names)} others{suffix}"
