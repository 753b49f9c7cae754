"""The display of risk estimates, calibration curves and groups' scores."""

import math
from typing import Any, Self, override

from skbv._plot._display import (
    NO_MATH_TEXT,
    Display,
    add_notes,
    format_value,
    import_pyplot,
    wrap_label,
)
from skbv._plot._validation import MAX_LABELED_COUNT, draw_calibration, draw_forest_plot
from skbv._risk._calibration_curve import CalibrationCurve
from skbv._risk._estimate import estimate_risk
from skbv._risk._report import GroupScores, RiskEstimate, RiskReport
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._notes import find_notes


class RiskDisplay(Display):
    """Estimates of a model's risk, with an interval where one is known to cover.

    Each metric gets a panel. An unreliable estimate has a hollow marker, and is
    labeled with the reason. A calibration curve is drawn above the histogram of its
    predictions, and the scores of groups or splits as a forest plot.

    Parameters
    ----------
    result : RiskReport, CalibrationCurve or GroupScores
        A report from :func:`estimate_risk` or the ``risk_`` of a
        :class:`BiasVarianceEstimator`, or that report's
        ``compute_calibration_curve()``, ``by_group`` or ``by_split``.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where the first metric, or the calibration curve, is drawn.
    axes_ : dict of str to Axes
        Each metric's panel or, for a curve, ``"calibration"`` and ``"histogram"``.
    points_ : dict of ErrorbarContainer
        Each estimate's point and interval. The keys are methods for the first metric,
        and (method, metric) for the others. In a forest plot, they are the metrics.
    values_ : dict of Annotation
        For a report, the number above each point.
    line_, band_ : Line2D and Artist
        For a calibration curve, the curve and its band.
    notes_ : Annotation
        The remarks under the axes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skbv import RiskDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> display = RiskDisplay.from_estimator(KNeighborsClassifier(), X, y)
    >>> display.ax_.get_xlabel()
    'zero_one (lower is better)'
    """

    _result_type = RiskReport

    @classmethod
    @expand_shared_parameters
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, ax: Any = None, **options: Any
    ) -> Self:
        """Estimate a model's risk, and draw the estimates.

        Parameters
        ----------
        {estimator X ax}
        **options : dict
            Passed to :func:`estimate_risk`, such as ``methods``, ``metric``,
            ``sample_weight`` and ``pos_label``.

        Returns
        -------
        display : RiskDisplay
            The display, with its figure and artists.
        """
        import_pyplot()
        return cls.from_result(estimate_risk(estimator, X, y, **options), ax=ax)

    @override
    def plot(self, ax: Any = None) -> Self:
        super().plot(ax)
        if ax is None and isinstance(self.result, GroupScores):
            self.figure_.set_figwidth(max(7, 2.5 + 2.6 * len(self.axes_)))
        return self

    def _check_result(self, result: Any) -> None:
        if not isinstance(result, CalibrationCurve | GroupScores):
            super()._check_result(result)

    def _compute_height(self) -> float:
        if isinstance(self.result, CalibrationCurve):
            return 6.5
        if isinstance(self.result, GroupScores):
            return 1.6 + 0.24 * min(len(self.result), MAX_LABELED_COUNT)
        panels = self.result.by_metric.values()
        return 0.5 + sum(0.7 + 0.42 * len(estimates) for estimates in panels)

    def _draw(self, ax: Any) -> None:
        self.points_: dict[Any, Any] = {}
        if isinstance(self.result, CalibrationCurve):
            _, histogram_ax = _split_axes(ax, [5, 1])
            self.axes_ = {"calibration": ax, "histogram": histogram_ax}
            self.line_, self.band_ = draw_calibration(ax, histogram_ax, self.result)
            self.notes_ = add_notes(histogram_ax, self.result.notes)
        elif isinstance(self.result, GroupScores):
            metrics = list(self.result.by_metric)
            panels = _split_axes(ax, [1] * len(metrics), is_vertical=False)
            self.axes_ = dict(zip(metrics, panels, strict=True))
            self.points_, self.notes_ = draw_forest_plot(self.axes_, self.result)
        else:
            self._draw_report(ax)

    def _draw_report(self, ax: Any) -> None:
        report = self.result
        panels = _split_axes(
            ax, [len(each) + 0.3 for each in report.by_metric.values()]
        )
        self.axes_ = dict(zip(report.metrics, panels, strict=True))
        self.values_: dict[Any, Any] = {}
        for metric, panel in self.axes_.items():
            self._draw_metric(panel, metric)
        directions = {
            True: " (higher is better)",
            False: " (lower is better)",
            None: "",
        }
        suffix = "" if panels[1:] else directions[report.greater_is_better]
        ax.set_xlabel(wrap_label(report.metric + suffix, 60), **NO_MATH_TEXT)
        note = "No interval is known to cover for these estimates."
        if any(points.has_xerr for points in self.points_.values()):
            subject = (
                "the fitted model" if "test" in report else "the model on all rows"
            )
            if find_notes(report.notes, "next_window"):
                subject = "the next window" + (" (cv)" if "test" in report else "")
            note = (
                f"Bars: {100 * report.confidence_level:g}% intervals for {subject}.\n"
                "None is known to cover for an estimate without a bar."
            )
        self.notes_ = add_notes(panels[-1], [note])

    def _draw_metric(self, ax: Any, metric: str) -> None:
        labels = []
        for row, (method, estimate) in enumerate(self.result.by_metric[metric].items()):
            key = method if ax is self.ax_ else (method, metric)
            value = estimate.value
            interval = estimate.interval
            caveat = self._get_caveat(estimate)
            labels.append(f"{method}\n({caveat})" if caveat else method)
            self.points_[key] = ax.errorbar(
                value,
                row,
                xerr=interval and [[value - interval[0]], [interval[1] - value]],
                marker="o",
                color="black",
                markerfacecolor="white" if caveat else "black",
                capsize=3,
            )
            self.values_[key] = _annotate_point(ax, format_value(value), value, row)
            if (oob := estimate.out_of_bag) is not None:
                ax.plot(oob, row, marker="D", color="black")
                _annotate_point(ax, f"oob {format_value(oob)}", oob, row)
        ax.set_yticks(range(len(labels)), labels)
        ax.set_ylim(len(labels) - 0.5, -0.8)
        ax.margins(x=0.08)
        ax.set_xlabel(wrap_label(metric, 60), **NO_MATH_TEXT)

    def _get_caveat(self, estimate: RiskEstimate) -> str:
        if math.isnan(estimate.value):
            return "undefined"
        if estimate.method == "capacity" and self.result.capacity == math.inf:
            return "no information"
        return "" if estimate.out_of_bag is None else "memorizes"


def _split_axes(ax: Any, sizes: list[float], *, is_vertical: bool = True) -> list[Any]:
    """Divide the subplot of ``ax`` into panels, of which ``ax`` becomes the first."""
    if len(sizes) == 1:
        return [ax]
    if (spec := ax.get_subplotspec()) is None:
        raise ValueError(
            "Several metrics, or a calibration curve, need panels, but ax is not part "
            "of a grid. Make it with pyplot.subplots, or omit it."
        )
    first, *rest = (
        spec.subgridspec(len(sizes), 1, height_ratios=sizes)
        if is_vertical
        else spec.subgridspec(1, len(sizes), width_ratios=sizes)
    )
    ax.set_subplotspec(first)
    return [ax, *map(ax.figure.add_subplot, rest)]


def _annotate_point(ax: Any, text: str, value: float, row: int) -> Any:
    return ax.annotate(
        text,
        (value, row),
        xytext=(0, 6),
        textcoords="offset points",
        ha="center",
        fontsize="small",
    )
