"""A diagnosis in one figure."""

from typing import Any, Self

import numpy as np

from skbv._diagnosis._diagnose import diagnose
from skbv._diagnosis._forecast import MAX_GROWTH
from skbv._diagnosis._report import Diagnosis
from skbv._diagnosis._text import (
    TERM_LABELS,
    format_metric_label,
    format_remedy_label,
    format_score,
    format_summary,
    format_term,
)
from skbv._plot._display import (
    COLORS,
    NO_MATH_TEXT,
    Display,
    import_pyplot,
    wrap_label,
)
from skbv._utils._docs import expand_shared_parameters

_PANELS = ("remedies", "terms", "curve")
_ADVICE_COLOR = "#009E73"
_TITLE_STYLE = {
    "loc": "left",
    "fontsize": "medium",
    "fontweight": "bold",
    **NO_MATH_TEXT,
}


class DiagnosisDisplay(Display):
    """A diagnosis: the remedies, the terms, and the learning curve with its forecast.

    Parameters
    ----------
    result : Diagnosis
        From :func:`diagnose`.

    Attributes
    ----------
    figure_ : matplotlib Figure
        Where it is drawn.
    axes_ : dict of str to matplotlib Axes
        The panels ``"remedies"``, ``"terms"`` and ``"curve"``.
    ax_ : matplotlib Axes
        The panel of the remedies.
    points_ : dict of str to Line2D
        Each remedy's gain.
    bars_ : dict of str to Rectangle
        The terms ``"noise"``, ``"bias"`` and ``"variance"``, if the report has them.
    curve_, forecast_ : Line2D
        The measured scores, and their forecast, which is None if there is none.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from skbv import DiagnosisDisplay
    >>> X, y = load_diabetes(return_X_y=True)
    >>> display = DiagnosisDisplay.from_estimator(KNeighborsRegressor(1), X, y)
    >>> display.ax_.get_xlabel()
    'gain in squared_error, with 95% interval'
    """

    _result_type = Diagnosis

    @classmethod
    @expand_shared_parameters
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, ax: Any = None, **options: Any
    ) -> Self:
        """Diagnose a model, and draw the report.

        Parameters
        ----------
        {estimator X}
        ax : matplotlib Axes or three of them, default=None
            Where to draw. A single Axes is replaced by the three panels.
        **options : dict
            Passed to :func:`diagnose`, such as ``metric``, ``cv``, ``sample_weight``
            and ``pos_label``.

        Returns
        -------
        display : DiagnosisDisplay
            The display, with its figure and artists.
        """
        import_pyplot()
        return cls.from_result(diagnose(estimator, X, y, **options), ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored result.

        Parameters
        ----------
        ax : matplotlib Axes or three of them, default=None
            Where to draw. A single Axes is replaced by the three panels. By default
            they go in a new figure, headed by the verdict and the advice.

        Returns
        -------
        display : DiagnosisDisplay
            The display, with its figure and artists.
        """
        self.axes_ = dict(zip(_PANELS, self._make_axes(ax), strict=True))
        self.ax_ = self.axes_["remedies"]
        self.figure_ = self.ax_.figure
        for panel in self.axes_.values():
            panel.spines[["top", "right"]].set_visible(False)
        self._draw_remedies(self.axes_["remedies"])
        self._draw_terms(self.axes_["terms"])
        self._draw_curve(self.axes_["curve"])
        return self

    def _make_axes(self, ax: Any) -> list[Any]:
        pyplot = import_pyplot()
        if ax is None:
            height = max(1.8 + 0.36 * len(self.result.remedies), 5.4)
            figure = pyplot.figure(figsize=(11, height), layout="constrained")
            advice = " ".join(format_summary(self.result)[1:3])
            heading = f"{self.result._get_title()}\n{wrap_label(advice, 110)}"
            figure.suptitle(f"{heading}\n", **NO_MATH_TEXT)
            subplot_spec = figure.add_gridspec()[0]
        elif np.size(ax) == len(_PANELS):
            return list(np.ravel(ax))
        elif isinstance(ax, pyplot.Axes) and ax.get_subplotspec():
            figure = ax.figure
            subplot_spec = ax.get_subplotspec()
            ax.set_axis_off()
        else:
            raise ValueError(
                "ax must be one subplot, or three Axes: for the remedies, the terms "
                "and the learning curve."
            )
        grid = subplot_spec.subgridspec(
            2, 2, height_ratios=[1, 2.8], wspace=0.08, hspace=0.1
        )
        return [
            figure.add_subplot(spec) for spec in (grid[:, 0], grid[0, 1], grid[1, 1])
        ]

    def _draw_remedies(self, ax: Any) -> None:
        report = self.result
        self.points_ = {}
        ax.axvline(0, color="black", linewidth=0.8)
        for row, (name, remedy) in enumerate(report.remedies.items()):
            color = _ADVICE_COLOR if name == report.advice else COLORS["error"]
            if remedy.interval:
                ax.plot(remedy.interval, [row, row], color=color, linewidth=1.5)
            (self.points_[name],) = ax.plot(remedy.gain, row, "o", color=color)
            text = format_score(report, remedy.gain, "+").replace("-", "\N{MINUS SIGN}")
            ax.annotate(
                text,
                (1, row),
                xycoords=ax.get_yaxis_transform(),
                va="center",
                fontsize="small",
                color=color if name == report.advice else None,
            )
        labels = [
            wrap_label(format_remedy_label(report, name), 42)
            for name in report.remedies
        ]
        ax.set_yticks(range(len(labels)), labels, **NO_MATH_TEXT)
        if report.advice is not None:
            label = ax.get_yticklabels()[list(report.remedies).index(report.advice)]
            label.set(color=_ADVICE_COLOR, fontweight="bold")
        ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
        ax.locator_params(axis="x", nbins=5)
        ax.spines["left"].set_visible(False)
        ax.tick_params(axis="y", length=0)
        text = f"gain in {report.metric}"
        if any(remedy.interval for remedy in report.remedies.values()):
            text += f", with {100 * report.confidence_level:g}% interval"
        ax.set_xlabel(wrap_label(text, 45), **NO_MATH_TEXT)
        ax.set_title("What each remedy gained", **_TITLE_STYLE)

    def _draw_terms(self, ax: Any) -> None:
        report = self.result
        self.bars_ = {}
        if np.isnan(report.variance):
            ax.set_axis_off()
            return
        for row, term in enumerate(TERM_LABELS):
            bars = ax.barh(row, getattr(report, term), 0.7, color=COLORS[term])
            text = format_term(report, term).replace("-", "\N{MINUS SIGN}")
            ax.bar_label(bars, [text], padding=3, fontsize="small")
            (self.bars_[term],) = bars
        ax.set_yticks(range(len(TERM_LABELS)), TERM_LABELS.values())
        ax.set_xticks([])
        ax.margins(x=0.18)
        ax.invert_yaxis()
        ax.spines["bottom"].set_visible(False)
        ax.tick_params(axis="y", length=0)
        ax.set_xlabel(wrap_label(report._error_label, 45), **NO_MATH_TEXT)
        ax.set_title("Terms of the error", **_TITLE_STYLE)

    def _draw_curve(self, ax: Any) -> None:
        report = self.result
        self.forecast_ = None
        sizes, scores = zip(*report.learning_curve.items(), strict=True)
        (self.curve_,) = ax.plot(sizes, scores, "o-", color="black", label="measured")
        ticks = list(sizes)
        if np.isnan(report.data_gain):
            ax.set_title("No forecast for more rows", **_TITLE_STYLE)
        else:
            self._draw_forecast(ax)
            ticks = [sizes[0], *(report.n_samples * k for k in (1, 3, MAX_GROWTH))]
            ax.set_title("What more rows would gain", **_TITLE_STYLE)
        if report.advice is not None:
            score = report.remedies[report.advice].score
            ax.axhline(score, color=_ADVICE_COLOR, label="with the advice")
        ax.set_xscale("log")
        ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        ax.minorticks_off()
        ax.set_xlabel("training rows")
        ax.set_ylabel(wrap_label(format_metric_label(report), 34), **NO_MATH_TEXT)
        legend_position = {
            "loc": "upper center",
            "bbox_to_anchor": (0.45, -0.18),
            "ncols": 3,
        }
        ax.legend(fontsize="small", frameon=False, columnspacing=1, **legend_position)

    def _draw_forecast(self, ax: Any) -> None:
        report = self.result
        sizes = np.geomspace(1, MAX_GROWTH, 40) * report.n_samples
        forecasts = [report.forecast(round(size)) for size in sizes]
        gains = np.array([(f.gain, *f.interval) for f in forecasts]).T
        middle, *ends = report.risk.value + (
            gains if report.greater_is_better else -gains
        )
        style = {"color": COLORS["error"]}
        (self.forecast_,) = ax.plot(sizes, middle, "--", label="forecast", **style)
        ax.fill_between(sizes, *ends, alpha=0.2, linewidth=0, **style)
