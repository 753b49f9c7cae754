"""The replicates' range and the flip rate, against the model's own prediction."""

from typing import Any, Self

import numpy as np
from scipy.stats import binned_statistic

from skbv._estimator import BiasVarianceEstimator
from skbv._plot._display import COLORS, Display, add_notes, import_pyplot
from skbv._stability import Stability
from skbv._utils._docs import expand_shared_parameters

_BIN_COUNT = 40
_MAX_BIN_WIDTH_RATIO = 10
_AXIS_LABELS = {
    "predict": "prediction",
    "predict_proba": "probability",
    "decision_function": "decision function",
}


class StabilityDisplay(Display):
    """How far predictions move over resamples, and how often their labels flip.

    Rows are put in up to 40 bins by the model's own prediction, so the figure is as
    readable for a million rows as for a hundred. Unless predictions are probabilities,
    the lowest and the highest thousandth of them are left out. Where there are labels,
    the axes are split in two, with the flip rate below.

    Parameters
    ----------
    result : Stability
        From :meth:`BiasVarianceEstimator.predict_stability`, for a single output.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where the ranges are drawn.
    flip_ax_ : matplotlib Axes or None
        Where the flip rate is drawn.
    bars_ : dict of str to BarContainer
        For each bin that holds rows: ``"typical"`` runs from the median ``lower`` to
        the median ``upper``, ``"wide"`` from the 10th percentile of ``lower`` to the
        90th of ``upper``, and ``"flip_rate"`` is the mean.
    notes_ : Annotation
        The remarks under the axes.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skbv import BiasVarianceEstimator, StabilityDisplay
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = BiasVarianceEstimator(GaussianNB(), random_state=0).fit(X, y)
    >>> list(StabilityDisplay.from_estimator(model, X, threshold=0.2).bars_)
    ['wide', 'typical', 'flip_rate']
    """

    _result_type = Stability

    @classmethod
    @expand_shared_parameters
    def from_estimator(
        cls,
        estimator: BiasVarianceEstimator,
        X: Any,
        *,
        threshold: float | None = None,
        confidence_level: float = 0.95,
        ax: Any = None,
    ) -> Self:
        """Measure the stability of some rows' predictions, and draw it.

        Parameters
        ----------
        estimator : BiasVarianceEstimator
            It must be fitted.
        X : array-like
            The rows to predict.
        threshold : float, default=None
            The prediction from which a label is positive. By default, the labels are
            those of ``predict``.
        confidence_level : float, default=0.95
            The fraction of the replicates within a row's range.
        {ax}

        Returns
        -------
        display : StabilityDisplay
            The display, with its figure and artists.
        """
        import_pyplot()
        if not hasattr(estimator, "predict_stability"):
            raise TypeError(
                "estimator must be a fitted BiasVarianceEstimator; got "
                f"{type(estimator).__name__}, which keeps no replicates. "
                "Pass BiasVarianceEstimator(estimator).fit(X_train, y_train)."
            )
        result = estimator.predict_stability(
            X, threshold=threshold, confidence_level=confidence_level
        )
        return cls.from_result(result, ax=ax)

    def _check_result(self, result: Any) -> None:
        super()._check_result(result)
        if result.prediction.ndim > 1:
            raise ValueError(
                f"result has {result.prediction.shape[1]} outputs, and the display "
                "draws one. Plot the columns of result.to_frame() instead."
            )

    def _compute_height(self) -> float:
        return 4.2 if np.isnan(self.result.churn) else 5.6

    def _draw(self, ax: Any) -> None:
        result = self.result
        color = COLORS["variance"]
        ordered = np.sort(result.prediction)
        # A few outliers would otherwise put all other predictions in one bin.
        trimmed_count = (
            0 if result.response_method == "predict_proba" else len(ordered) // 1000
        )
        edges = _make_bin_edges(ordered[trimmed_count : len(ordered) - trimmed_count])
        counts = np.histogram(result.prediction, edges)[0]
        centers = (edges[1:] + edges[:-1])[counts > 0] / 2
        width = np.diff(edges)[0]

        def aggregate_by_bin(values: np.ndarray, statistic: Any) -> np.ndarray:
            binned = binned_statistic(result.prediction, values, statistic, edges)
            return binned.statistic[counts > 0]

        self.bars_ = {}
        for name, tail, alpha, text in [
            ("wide", 0.1, 0.35, "range of less stable rows"),
            ("typical", 0.5, 1.0, "range of a typical row"),
        ]:
            lower = aggregate_by_bin(result.lower, _make_quantile(tail))
            upper = aggregate_by_bin(result.upper, _make_quantile(1 - tail))
            self.bars_[name] = ax.bar(
                centers,
                upper - lower,
                width,
                lower,
                color=color,
                alpha=alpha,
                label=text,
            )
        ax.plot(edges[[0, -1]], edges[[0, -1]], color="black", lw=1)
        ax.use_sticky_edges = False
        ax.legend(loc="upper left", fontsize="small")
        quantity = _AXIS_LABELS[result.response_method]
        ax.set_ylabel(f"the replicates' {quantity}")
        level = f"{100 * result.confidence_level:g}%"
        notes = [f"A range holds {level} of the replicates, not of the outcomes."]
        if hidden_count := len(ordered) - counts.sum():
            notes.append(f"The {hidden_count} most extreme predictions are not shown.")
        self.flip_ax_ = None if np.isnan(result.churn) else _add_lower_axes(ax)
        if (flip_ax := self.flip_ax_) is not None:
            rates = aggregate_by_bin(result.flip_rate, "mean")
            self.bars_["flip_rate"] = flip_ax.bar(
                centers, rates, width, color=color, label="flip rate"
            )
            fractions = counts / counts.sum()
            flip_ax.stairs(
                fractions, edges, color="black", lw=0.8, label="fraction of rows"
            )
            flip_ax.set_ylim(0, 1.35 * max(rates.max(), fractions.max()))
            flip_ax.legend(loc="upper right", ncols=2, fontsize="small", frameon=False)
            notes.append(
                f"Two replicates disagree on {result.churn:.1%} of the labels."
            )
            if result.threshold is not None:
                ax.axvline(result.threshold, color=COLORS["error"], ls=":")
                ax.axhline(result.threshold, color=COLORS["error"], ls=":")
        bottom_ax = ax if flip_ax is None else flip_ax
        bottom_ax.set_xlabel(f"the model's own {quantity}")
        self.notes_ = add_notes(bottom_ax, notes)


def _make_bin_edges(ordered: np.ndarray) -> np.ndarray:
    """Return equal bins. For a forest's vote fractions, each has a bin of its own."""
    edges = np.histogram_bin_edges(ordered[[0, -1]], _BIN_COUNT)
    width = edges[1] - edges[0]
    gaps = np.diff(ordered)
    step = gaps[gaps > 1e-6 * width].min(initial=np.inf)
    # Bins narrower than the step would leave regular gaps between the bars.
    if not width < step <= _MAX_BIN_WIDTH_RATIO * width:
        return edges
    count = round(np.ptp(ordered) / step) + 1
    return np.linspace(ordered[0] - step / 2, ordered[-1] + step / 2, count + 1)


def _make_quantile(level: float) -> Any:
    return lambda values: np.quantile(values, level) if len(values) else np.nan


def _add_lower_axes(ax: Any) -> Any:
    """Shrink the axes, and return new ones in the lowest third of their area."""
    ax.tick_params(labelbottom=False)
    if (subplot_spec := ax.get_subplotspec()) is None:
        return ax.inset_axes([0, -0.55, 1, 0.5], sharex=ax)
    grid = subplot_spec.subgridspec(2, 1, height_ratios=[2, 1], hspace=0.05)
    ax.set_subplotspec(grid[0])
    return ax.figure.add_subplot(grid[1], sharex=ax)
