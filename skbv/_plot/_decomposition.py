"""The terms of one or more decompositions, as bars."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, Self

from skbv._data._targets import make_targets
from skbv._decomposition._bias_variance import bias_variance
from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._driver import decompose_models, list_methods, resolve_methods
from skbv._decomposition._ensemble import EnsembleDecomposition
from skbv._decomposition.segments._results import Segment, Segments, format_segment_name
from skbv._estimator import BiasVarianceEstimator, get_training_record
from skbv._estimators._components import get_final_step
from skbv._model_selection._compare import compare
from skbv._model_selection._comparison import Comparison, get_listed_names
from skbv._plot._display import (
    COLORS,
    NO_MATH_TEXT,
    Display,
    add_legend,
    add_notes,
    compute_total_errors,
    format_loss_name,
    format_value,
    get_legend_labels,
    import_pyplot,
    make_term_notes,
    wrap_label,
)
from skbv._plot._scores import compute_score_height, draw_scores
from skbv._problem._problem import make_problem

_TermResult = Decomposition | EnsembleDecomposition | Segment
_MAX_SEGMENTS = 50
_LABEL_WIDTH = 32


class DecompositionDisplay(Display):
    """Error and its terms as bars, for each model, method or segment.

    Every bar starts at zero, so a negative term points left. The error bars of two
    models can overlap although one is clearly better:
    :meth:`Comparison.risk_difference` pairs the rows, and is the sharper test.

    For a :class:`Comparison`, a panel above the terms has the scores with their
    intervals, best first. Of more than 20 models, only the best ten are named.

    Parameters
    ----------
    result : Decomposition, EnsembleDecomposition, Comparison, Segments or dict
        A dict maps labels to decompositions of either kind, or to segments. At most
        50 segments can be drawn.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it is drawn.
    score_ax_ : matplotlib Axes or None
        The scores of a comparison. Without terms, it is ``ax_``.
    bars_ : dict of str to BarContainer
        Each term's bars. Their ``errorbar`` spans the root of the summed squares of
        ``standard_error`` and ``monte_carlo_error``, on either side.
    values_ : dict of str to list of Annotation
        The numbers beside each term's bars.
    notes_ : Annotation
        The remarks under the axes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skbv import DecompositionDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> display = DecompositionDisplay.from_estimator(
    ...     DecisionTreeClassifier(), X, y, method=["kohavi_wolpert", "domingos"]
    ... )
    >>> list(display.bars_)
    ['error', 'bias', 'variance']
    """

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        X_test: Any = None,
        y_test: Any = None,
        *,
        method: str | Sequence[str] = "auto",
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Decompose the error of one or several models, and draw it.

        Parameters
        ----------
        estimator : estimator, or list or dict of estimators
            A :class:`BiasVarianceEstimator` must be fitted, and is not refitted.
        X, y, X_test, y_test : array-like
            The training rows and, optionally, the rows to evaluate. A fitted
            :class:`BiasVarianceEstimator` is evaluated on the last pair that is given,
            and out of bag if that is its training rows or there is none.
        method : str or sequence of str, default="auto"
            One of the :ref:`methods <methods>`, several, or ``"all"`` that suit the
            models. For a fitted :class:`BiasVarianceEstimator`, ``"auto"`` is its own.
        ax : matplotlib Axes, default=None
            Where to draw. By default, in a new figure.
        **options : dict
            Those of :func:`bias_variance` for one model, of :func:`compare` for
            several, and of :meth:`BiasVarianceEstimator.decompose_` for a fitted
            wrapper.

        Returns
        -------
        display : DecompositionDisplay
            The display, with its figure and artists.
        """
        import_pyplot()
        result: Mapping[Any, Decomposition]
        if isinstance(estimator, BiasVarianceEstimator):
            rows = (X, y) if X_test is None and y_test is None else (X_test, y_test)
            result = _decompose_wrapper(estimator, *rows, method, options)
        elif isinstance(estimator, Mapping | list | tuple):
            result = compare(estimator, X, y, X_test, y_test, method=method, **options)
        else:
            result = _decompose_estimator(
                estimator, (X, y, X_test, y_test), method, options
            )
        return cls.from_result(result, ax=ax)

    def _check_result(self, result: Any) -> None:
        if isinstance(result, Comparison):
            return
        if isinstance(result, Segments):
            if len(result) > _MAX_SEGMENTS:
                raise ValueError(
                    f"result has {len(result)} segments, and at most {_MAX_SEGMENTS} "
                    "can be drawn. Merge rare labels, or pass a dict of some segments."
                )
            return
        is_dict = isinstance(result, Mapping) and len(result) > 0
        for each in result.values() if is_dict else [result]:
            if not isinstance(each, _TermResult):
                raise TypeError(
                    "result must be a Decomposition, an EnsembleDecomposition, "
                    "Segments or a non-empty dict of them, but "
                    f"{'holds' if is_dict else 'is'} a "
                    f"{type(each).__name__}. For a model, use from_estimator."
                )

    def _compute_height(self) -> float:
        if not isinstance(self.result, Comparison):
            return self._compute_term_height()
        term_height = self._compute_term_height() if self.result.methods else 0
        return compute_score_height(self.result) + term_height

    def _compute_term_height(self) -> float:
        labels, results = _get_rows(self.result)
        line_count = max(
            (wrap_label(name, _LABEL_WIDTH).count("\n") + 1 for name in labels),
            default=0,
        )
        bar_count = len(get_legend_labels(results)) if results else 0
        return 1.5 + len(results) * max(0.16 * (bar_count + 1), 0.17 * line_count + 0.1)

    def _draw(self, ax: Any) -> None:
        labels, results = _get_rows(self.result)
        self.bars_ = {}
        self.values_ = {}
        self.score_ax_ = None
        if isinstance(self.result, Comparison):
            self.score_ax_ = self._add_score_axes(ax) if results else ax
            draw_scores(self.score_ax_, self.result)
            if not results:
                self.notes_ = add_notes(ax, [])
                return
        if not results:
            ax.set_axis_off()
            self.notes_ = ax.annotate(
                "No segment has a clearly higher error.", (0.5, 0.5), ha="center"
            )
            return
        terms = get_legend_labels(results)
        step = 1 / (len(terms) + 1)
        for offset, (term, name) in enumerate(terms.items()):
            rows = {row: r for row, r in enumerate(results) if hasattr(r, term)}
            values = [getattr(result, term) for result in rows.values()]
            self.bars_[term] = ax.barh(
                [row + step * (offset + 1) - 0.5 for row in rows],
                values,
                height=step,
                xerr=compute_total_errors(list(rows.values()), term),
                color=COLORS[term],
                error_kw={"elinewidth": 1, "capsize": 2},
                label=name,
            )
            self.values_[term] = ax.bar_label(
                self.bars_[term],
                [format_value(value) for value in values],
                padding=3,
                fontsize="small",
            )
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_yticks(
            range(len(labels)),
            [wrap_label(t, _LABEL_WIDTH) for t in labels],
            **NO_MATH_TEXT,
        )
        ax.tick_params(axis="y", length=0)
        ax.margins(x=0.2)
        ax.set_ylim(len(labels) - 0.5, -0.5 - 1.5 * step)
        add_legend(ax, len(terms))
        ax.set_xlabel(format_loss_name(results))
        self.notes_ = add_notes(ax, make_term_notes(results, "Error bars"))

    def _add_score_axes(self, ax: Any) -> Any:
        """Shrink ``ax`` for the terms, and return new axes above it."""
        heights = [
            compute_score_height(self.result) - 1,
            self._compute_term_height() - 1,
        ]
        if ax.get_subplotspec() is None:
            return ax.inset_axes([0, 1.2, 1, heights[0] / heights[1]])
        grid = ax.get_subplotspec().subgridspec(2, 1, height_ratios=heights)
        ax.set_subplotspec(grid[1])
        return ax.figure.add_subplot(grid[0])


def _decompose_estimator(
    estimator: Any, data: tuple[Any, ...], method: Any, options: dict[str, Any]
) -> dict[str, Decomposition]:
    """Like ``bias_variance``, but for several methods from the same fits."""
    inspect.signature(bias_variance).bind(estimator, *data, **options)
    pos_label = options.pop("pos_label", None)
    problem = make_problem([estimator], *data, **options)
    methods = resolve_methods(method, problem, pos_label)
    (results,) = decompose_models(problem, methods)
    if len(results) > 1:
        return results
    return {type(get_final_step(estimator)).__name__: results[methods[0].name]}


def _decompose_wrapper(
    model: Any, X: Any, y: Any, method: Any, options: dict[str, Any]
) -> dict[str, Decomposition]:
    training = get_training_record(model)
    target = make_targets(
        training.y if y is None else y, training.classes, truth=options.get("truth")
    )
    names = model.method if method == "auto" else method
    if isinstance(names, str) and names == "all":
        names = [each.name for each in list_methods([model], target)]
    elif not isinstance(names, list | tuple) or not names:
        names = [names]
    results = [model.decompose_(X, y, method=name, **options) for name in names]
    return {result.method: result for result in results}


def _get_rows(result: Any) -> tuple[list[str], list[_TermResult]]:
    """Return each row's label and terms. Labels name the method if methods differ."""
    if isinstance(result, Segments):
        return [*map(_format_segment_label, result.values())], [*result.values()]
    rows: list[tuple[Any, _TermResult]]
    if isinstance(result, Comparison):
        listed = [name for name in get_listed_names(result) if name in result]
        rows = [
            (n, result.decompositions[n][m]) for m in result.methods for n in listed
        ]
    else:
        rows = list(result.items()) if isinstance(result, Mapping) else [("", result)]
    names = [str(name) for name, _ in rows]
    results = [terms for _, terms in rows]
    methods = [terms.method for terms in results]
    if len(set(methods)) == 1:
        return names, results
    if len(set(names)) == 1 or names == methods:
        return methods, results
    return [f"{n}\n({m})" for n, m in zip(names, methods, strict=True)], results


def _format_segment_label(segment: Segment) -> str:
    name = format_segment_name(segment.name)
    size = f"{segment.n_samples:,} rows"
    if segment.cause:  # The name is a rule, with one condition on each line.
        name = name.replace(" and ", "\nand ")
        size = f"{size}, mainly {segment.cause}"
    return f"{name}\n({size})"
