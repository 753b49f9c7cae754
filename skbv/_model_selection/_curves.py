"""Bias and variance along a parameter, or along the number of training rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import clone

from skbv._data._dataset import Dataset
from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._driver import (
    decompose_models,
    decompose_with_fallback,
    resolve_methods,
)
from skbv._decomposition._methods import Method
from skbv._decomposition._row_terms import TERMS, get_term_labels
from skbv._estimators._template import check_estimator
from skbv._problem._checks import check_default_resampling
from skbv._problem._planning import make_resampling_plan
from skbv._problem._problem import Problem, make_problem
from skbv._resampling._plans import ResamplingPlan
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._notes import Note, find_notes, merge_notes
from skbv._utils._result import Result
from skbv._utils._warnings import preserve_warning_filters

# Enough for every round of a boosted model.
_MAX_VALUE_COUNT = 10_000


@dataclass(frozen=True, repr=False, eq=False)
class Curve(Result):
    """A decomposition for each value of a parameter, or each training size.

    Attributes
    ----------
    param_name : str
        The parameter, or ``"train_size"``.
    param_range : ndarray
        Its values, or the numbers of training rows.
    error, noise, bias, variance : ndarray
        The terms at each value.
    standard_error, monte_carlo_error : mapping of str to ndarray
        Each term's errors at each value, as in :class:`Decomposition`.
    method, resampling : str
        The decomposition, and the resampling scheme. Several schemes are joined by "+".
    decompositions : tuple of Decomposition
        The full result at each value.
    notes : tuple of str
        The notes under the printed table.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from skbv import bias_variance_learning_curve
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(random_state=0)
    >>> bias_variance_learning_curve(Ridge(), X, y, train_sizes=[0.2, 1.0]).param_range
    array([100, 500])
    """

    param_name: str
    param_range: np.ndarray
    error: np.ndarray
    noise: np.ndarray
    bias: np.ndarray
    variance: np.ndarray
    standard_error: Mapping[str, np.ndarray]
    monte_carlo_error: Mapping[str, np.ndarray]
    method: str
    resampling: str | None
    decompositions: Sequence[Decomposition]
    notes: Sequence[str] = ()

    def _get_title(self) -> str:
        return f"Curve ({self.method})"

    def _get_columns(self) -> dict[str, Any]:
        terms = {term: getattr(self, term) for term in TERMS}
        return {self.param_name: self.param_range} | terms

    def _get_printed_columns(self) -> dict[str, Any]:
        labels = get_term_labels(self.method, bool(self.noise.any()))
        values = [format_param_value(value) for value in self.param_range]
        terms = {label: getattr(self, term) for term, label in labels.items()}
        return {self.param_name: values} | terms

    def _get_notes(self) -> list[str]:
        return list(self.notes)


def format_param_value(value: Any) -> str:
    # A float keeps its decimal point, since 1.0 and 1 can be different settings.
    return str(float(f"{value:.4g}") if isinstance(value, float) else value)


def _make_curve(
    param_name: str, values: list[Any], results: list[Decomposition], notes: list[str]
) -> Curve:
    param_range = np.fromiter(values, dtype=object)
    # A numeric array would merge 1 and 1.0, which differ for max_features.
    if all(isinstance(value, Real) for value in values) and (
        len(set(values)) == len(set(map(repr, values)))
    ):
        param_range = np.array(values)
    terms = {t: np.array([getattr(result, t) for result in results]) for t in TERMS}
    errors = {
        name: {t: np.array([getattr(r, name)[t] for r in results]) for t in TERMS}
        for name in ("standard_error", "monte_carlo_error")
    }
    return Curve(
        param_name,
        param_range,
        **terms,
        **errors,
        method=results[0].method,
        resampling="+".join(dict.fromkeys(str(r.resampling) for r in results)),
        decompositions=results,
        notes=notes,
    )


def _omit_notes(result: Decomposition, *codes: str) -> list[str]:
    """Drop the notes with a point's own numbers, which would repeat for each point."""
    return [n for n in result.notes if not any(find_notes([n], c) for c in codes)]


def _check_values(values: Any, name: str) -> list[Any]:
    """Return the values as a list, without exhausting a very long iterable."""
    is_iterable = np.iterable(values) and not isinstance(values, str | bytes | Mapping)
    listed = list(islice(values, _MAX_VALUE_COUNT + 1)) if is_iterable else []
    if not listed:
        raise ValueError(f"{name} must be a non-empty list of values; got {values!r}.")
    if len(listed) > _MAX_VALUE_COUNT:
        raise ValueError(
            f"{name} has more than {_MAX_VALUE_COUNT:,} values, which is the limit. "
            "Each value takes many fits: pass a coarser grid, as from np.geomspace."
        )
    return listed


@expand_shared_parameters
@preserve_warning_filters
def bias_variance_curve(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    param_name: str,
    param_range: Iterable[Any],
    method: Any = "auto",
    pos_label: Any = None,
    n_resamples: int | str = "auto",
    resampling: Any = "auto",
    truth: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    test_groups: Any = None,
    params: Mapping[str, Any] | None = None,
    debias: bool = True,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> Curve:
    """Decompose the error at each value of a parameter, on the same resamples.

    Parameters
    ----------
    {estimator X X_test}
    param_name : str
        Any name that the model's ``set_params`` takes.
    param_range : iterable
        Its values, at most 10,000.
    {method pos_label}
    n_resamples : int or "auto", default="auto"
        The number of replicates for each value. ``"auto"`` stops once more would
        move no term by its standard error, and at 100 at most.
    resampling : str, splitter or iterable of (train, test), default="auto"
        ``"auto"`` is ``"disjoint"``, which estimates the terms over new training
        sets. It is the bootstrap for a method that needs a majority vote, or if a model
        cannot be fitted on a third of the rows. With ``truth``, only such models then
        use the bootstrap. See :ref:`resampling` for the others.
    {truth sample_weight groups test_groups params debias algorithm}
    {n_jobs random_state verbose}

    Returns
    -------
    curve : Curve
        The terms at each value.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from skbv import bias_variance_curve
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(200, random_state=0)
    >>> curve = bias_variance_curve(
    ...     KNeighborsRegressor(), X, y, param_name="n_neighbors", param_range=[1, 4, 9]
    ... )
    >>> curve.variance.argsort()
    array([2, 1, 0])
    """
    check_estimator(estimator)
    if not isinstance(param_name, str):
        raise TypeError(f"param_name must be a string; got {param_name!r}.")
    values = _check_values(param_range, "param_range")
    estimators = [clone(estimator).set_params(**{param_name: v}) for v in values]
    problem = make_problem(
        estimators,
        X,
        y,
        X_test,
        y_test,
        truth=truth,
        sample_weight=sample_weight,
        test_groups=test_groups,
        debias=debias,
        resampling=resampling,
        groups=groups,
        params=params,
        n_resamples=n_resamples,
        algorithm=algorithm,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    check_default_resampling(problem)
    (resolved,) = resolve_methods([method], problem, pos_label)
    decompositions, fallback_notes = _decompose_values(problem, resolved)
    labeled_notes = [
        (
            format_param_value(value),
            _omit_notes(result, "evidence")
            + ([] if result.resampling == "disjoint" else fallback_notes),
        )
        for value, result in zip(values, decompositions, strict=True)
    ]
    notes = merge_notes(labeled_notes, f"At {param_name}=")
    return _make_curve(param_name, values, decompositions, notes)


def _decompose_values(
    problem: Problem, method: Method
) -> tuple[list[Decomposition], list[str]]:
    """Return each model's terms, and a note if any are the bootstrap's instead."""

    def decompose(
        indices: Sequence[int], **options: Any
    ) -> tuple[dict[int, Decomposition], list[str]]:
        subset = replace(problem, models=[problem.models[i] for i in indices])
        results, notes = decompose_with_fallback(
            partial(decompose_models, methods=[method]),
            [method],
            subset.with_options(**options),
        )
        pairs = zip(indices, results, strict=True)
        return {index: by_method[method.name] for index, by_method in pairs}, notes

    indices = range(len(problem.models))
    results, notes = decompose(indices)
    # The bootstrap counts the training set's sampling error as bias. Once noise is
    # removed, that dominates a flexible model's bias, so only the models that cannot be
    # fitted on subsamples keep the bootstrap's terms.
    has_truth = problem.evaluation.target.truth is not None
    if notes and has_truth and method.supports_disjoint:
        fittable = [i for i in indices if not decompose([i], n_resamples=20)[1]]
        if fittable:
            results |= decompose(fittable)[0]
    return list(results.values()), notes


@expand_shared_parameters
@preserve_warning_filters
def bias_variance_learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    train_sizes: Iterable[float] = (0.1, 0.25, 0.5, 0.75, 1.0),
    method: Any = "auto",
    pos_label: Any = None,
    n_resamples: int | str = "auto",
    resampling: Any = "auto",
    truth: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    test_groups: Any = None,
    params: Mapping[str, Any] | None = None,
    debias: bool = True,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> Curve:
    """Decompose the error at each of several numbers of training rows.

    A size counts distinct rows. Each size draws its training sets from all the rows,
    so the curve does not depend on one subset.

    Parameters
    ----------
    {estimator X X_test}
    train_sizes : iterable of int or float, default=(0.1, 0.25, 0.5, 0.75, 1.0)
        At most 10,000 row counts, or fractions of the rows up to 1.0. With ``groups``,
        that fraction of the groups is drawn, and the result gives their mean row count.
    {method pos_label}
    n_resamples : int or "auto", default="auto"
        The number of replicates at each size. ``"auto"`` stops once more would
        move no term by its standard error, and at 100 at most.
    resampling : str or Bootstrap, default="auto"
        ``"auto"`` is ``"disjoint"``, which estimates the terms over new training
        sets. It is the bootstrap for a method that needs a majority vote, or if a model
        cannot be fitted on the subsets. See :ref:`resampling` for the others.
        Under those, a replicate has the variance of a fit on that many new rows, but
        fewer distinct rows. A note gives their number.
    {truth sample_weight groups test_groups params debias algorithm}
    {n_jobs random_state verbose}

    Returns
    -------
    curve : Curve
        The terms at each size.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from skbv import bias_variance_learning_curve
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(random_state=0)
    >>> curve = bias_variance_learning_curve(LinearRegression(), X, y, random_state=0)
    >>> curve.variance.argsort()
    array([4, 3, 2, 1, 0])
    """
    problem = make_problem(
        [estimator],
        X,
        y,
        X_test,
        y_test,
        truth=truth,
        sample_weight=sample_weight,
        test_groups=test_groups,
        debias=debias,
        resampling=resampling,
        groups=groups,
        params=params,
        n_resamples=n_resamples,
        algorithm=algorithm,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    check_default_resampling(problem)
    (resolved,) = resolve_methods([method], problem, pos_label)
    sizes = [
        _count_training_rows(size, problem.data)
        for size in _check_values(train_sizes, "train_sizes")
    ]
    (results, summary), fallback_notes = decompose_with_fallback(
        partial(_decompose_at_sizes, method=resolved, sizes=sizes), [resolved], problem
    )
    labeled_notes = [
        (str(size), _omit_notes(result, "summary", "evidence"))
        for size, result in zip(sizes, results, strict=True)
    ]
    notes = [summary, *merge_notes(labeled_notes, "At train_size="), *fallback_notes]
    return _make_curve("train_size", sizes, results, notes)


def _decompose_at_sizes(
    problem: Problem, method: Method, sizes: list[int]
) -> tuple[list[Decomposition], Note]:
    """Return the decomposition at each size, and one summary note for all sizes."""
    problems = [
        problem.with_options(train_fraction=size / len(problem.data)) for size in sizes
    ]
    # Planning validates resampling for every size before the first fit.
    is_disjoint = problem.options.scheme == "disjoint"
    plans = [] if is_disjoint else [make_resampling_plan(each) for each in problems]
    results = []
    for size, sized_problem in zip(sizes, problems, strict=True):
        try:
            results.append(decompose_models(sized_problem, [method])[0][method.name])
        except ValueError as error:
            if error.__cause__:  # A fit failed, as opposed to a validation.
                error.add_note(f"The fit failed at train_size={size}: use larger ones.")
            raise
    fit_counts = ", ".join(str(result.n_resamples) for result in results)
    source = f"new training sets of each size, from {fit_counts} fits,"
    if plans:
        row_counts = ", ".join(str(_estimate_distinct_rows(plan)) for plan in plans)
        source = (
            f"{fit_counts} resamples ({results[0].resampling}). They hold about "
            f"{row_counts} distinct rows, so the errors are those of smaller sizes. "
            "Rows are evaluated"
        )
    summary = f"Over {source} {problem.evaluation.describe()}."
    if problem.evaluation.target.truth is None:
        summary += " Bias includes noise."
    return results, Note("summary", summary)


def _estimate_distinct_rows(plan: ResamplingPlan) -> int:
    """Return the mean number of distinct rows in the plan's first resamples."""
    indices = range(min(plan.size or 10, 10))
    return round(np.mean([np.count_nonzero(plan.draw(i).counts) for i in indices]))


def _count_training_rows(size: Any, data: Dataset) -> int:
    """Convert an entry of ``train_sizes`` to the mean row count of whole groups."""
    total = len(data)
    is_fraction = isinstance(size, float | np.floating) and 0 < size <= 1
    row_count = round(size * total) if is_fraction else size
    if not isinstance(row_count, Integral) or not 2 <= int(row_count) <= total:
        raise ValueError(
            f"train_sizes must hold row counts from 2 to {total}, or fractions of the "
            f"rows up to 1.0; got {size!r}."
        )
    unit_count = max(round(int(row_count) * data.unit_count / total), 1)
    return round(unit_count * total / data.unit_count)
