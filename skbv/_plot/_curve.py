"""The terms along a parameter or the training size, as lines."""

from typing import Any, Self

import numpy as np

from skbv._model_selection._curves import (
    Curve,
    bias_variance_curve,
    bias_variance_learning_curve,
    format_param_value,
)
from skbv._plot._display import (
    COLORS,
    NO_MATH_TEXT,
    Display,
    add_legend,
    add_notes,
    compute_total_errors,
    format_loss_name,
    get_legend_labels,
    get_max_word_length,
    import_pyplot,
    make_term_notes,
    wrap_label,
)
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._notes import find_notes

_MARKERS = {"error": "o", "noise": "x", "bias": "s", "variance": "^"}


class CurveDisplay(Display):
    """Error and its terms along a parameter, or along the number of training rows.

    Numbers are sorted, and get a logarithmic axis if that spreads them more evenly.
    Any other values are evenly spaced, in the order given.

    Parameters
    ----------
    result : Curve
        From :func:`bias_variance_curve` or :func:`bias_variance_learning_curve`.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it is drawn.
    lines_ : dict of str to Line2D
        Each term's line.
    bands_ : dict of str to Collection
        Each term's band. It spans the root of the summed squares of
        ``standard_error`` and ``monte_carlo_error``, on either side. It ends at 0
        unless the term has a negative value.
    notes_ : Annotation
        The remarks under the axes.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from skbv import CurveDisplay
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(100, random_state=0)
    >>> display = CurveDisplay.from_estimator(
    ...     Ridge(), X, y, param_name="alpha", param_range=[0.1, 1, 10]
    ... )
    >>> display.ax_.get_xscale()
    'log'
    """

    _result_type = Curve

    @classmethod
    @expand_shared_parameters
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        X_test: Any = None,
        y_test: Any = None,
        *,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Compute a curve, and draw it.

        Parameters
        ----------
        {estimator X X_test ax}
        **options : dict
            With ``param_name`` and ``param_range``, they go to
            :func:`bias_variance_curve`. Otherwise they go to
            :func:`bias_variance_learning_curve`, which takes ``train_sizes``.

        Returns
        -------
        display : CurveDisplay
            The display, with its figure and artists.
        """
        import_pyplot()
        compute: Any = bias_variance_learning_curve
        if options.keys() & {"param_name", "param_range"}:
            compute = bias_variance_curve
        curve = compute(estimator, X, y, X_test, y_test, **options)
        return cls.from_result(curve, ax=ax)

    def _compute_height(self) -> float:
        return 4.5

    def _draw(self, ax: Any) -> None:
        curve = self.result
        results = self.result.decompositions
        values = curve.param_range
        is_numeric = values.dtype.kind in "iuf" and np.isfinite(values).all()
        is_continuous = is_numeric and np.ptp(values) > 0
        order = np.argsort(values) if is_numeric else np.arange(len(values))
        x = values[order] if is_continuous else np.arange(len(values))
        self.lines_ = {}
        self.bands_ = {}
        for term, name in get_legend_labels(results).items():
            y = getattr(curve, term)[order]
            error = compute_total_errors(results, term)[order]
            style = {"color": COLORS[term], "marker": _MARKERS[term], "markersize": 4}
            (self.lines_[term],) = ax.plot(
                x, y, linestyle="-" if is_continuous else ":", label=name, **style
            )
            # The band of a term that is never negative ends at 0.
            lower = np.maximum(y - error, 0 if (y >= 0).all() else -np.inf)
            # Categories cannot be interpolated, so each has a separate band.
            band, width = (ax.fill_between, 0) if is_continuous else (ax.vlines, 10)
            self.bands_[term] = band(
                x, lower, y + error, color=COLORS[term], alpha=0.2, linewidth=width
            )
        if is_continuous:
            _set_numeric_axis(ax, np.unique(values))
        else:
            _set_categorical_axis(ax, values[order])
        ax.axhline(0, color="black", linewidth=0.8)
        name = "training rows" if curve.param_name == "train_size" else curve.param_name
        ax.set_xlabel(wrap_label(name, 70), **NO_MATH_TEXT)
        ax.set_ylabel(format_loss_name(results))
        ax.margins(y=0.12)  # For the legend. Fixed limits would clip a shared axis.
        add_legend(ax, len(self.lines_))
        self.notes_ = add_notes(
            ax, [*make_term_notes(results, "Bands"), *_make_resampling_notes(curve)]
        )


def _make_resampling_notes(curve: Curve) -> list[str]:
    resampled = []
    unreliable = []
    for value, result in zip(curve.param_range, curve.decompositions, strict=True):
        if result.resampling != "disjoint":
            resampled.append(format_param_value(value))
        if find_notes(result.notes, "unreliable"):
            unreliable.append(format_param_value(value))
    if curve.resampling == "seed":
        return ["Over seeds, on one training set."]
    if len(resampled) == len(curve.decompositions):
        return [f"Over resamples ({curve.resampling}), not new training sets."]
    exception = f", but over resamples at {', '.join(resampled)}" if resampled else ""
    notes = [f"Over new training sets{exception}."]
    if unreliable:
        notes.append(
            f"Unreliable at {', '.join(unreliable)}: print the curve for details."
        )
    return notes


def _set_numeric_axis(ax: Any, values: np.ndarray) -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator

    positive = values[values > 0]
    if values[0] < 0 or not _is_geometric(positive):
        is_integer = values.dtype.kind != "f"
        ax.xaxis.set_major_locator(
            MaxNLocator("auto", steps=[1, 2, 5, 10], integer=is_integer)
        )
    elif values[0] == 0:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive[0])))
    else:
        ax.set_xscale("log")
        if values[-1] < 500 * values[0]:  # Powers of ten alone would be too few.
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.xaxis.set_major_formatter("{x:g}")
            ax.tick_params(axis="x", which="minor", labelbottom=False)


def _is_geometric(values: np.ndarray) -> bool:
    """Tell whether sorted values span over a decade, more evenly as logarithms."""
    if len(values) < 3 or values[-1] <= 10 * values[0]:
        return False
    linear, log = (np.diff(v).max() / np.ptp(v) for v in (values, np.log(values)))
    return log < linear


def _set_categorical_axis(ax: Any, values: np.ndarray) -> None:
    max_width = 70 // len(values)  # Characters per tick, at the default figure size.
    names = [format_param_value(value) for value in values]
    style: dict[str, Any] = {}
    if max(map(get_max_word_length, names)) > max_width:
        max_width = 30
        style = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    names = [wrap_label(name, max_width) for name in names]
    ax.set_xticks(range(len(names)), names, **style, **NO_MATH_TEXT)
    ax.set_xlim(-0.5, len(names) - 0.5)
