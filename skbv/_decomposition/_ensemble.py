"""An ensemble's error as member bias, plus member variance, minus diversity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skbv._decomposition._bootstrap import BootstrapDecomposer
from skbv._decomposition._members import (
    MemberAccumulator,
    get_member_weights,
    predict_members,
)
from skbv._decomposition._methods import resolve_method
from skbv._decomposition._row_terms import RowTerms, get_term_labels, make_term_table
from skbv._engine._engine import run_resamples
from skbv._estimators._components import get_final_step
from skbv._problem._checks import check_default_resampling
from skbv._problem._planning import make_resampling_plan
from skbv._problem._problem import make_problem
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._notes import Note
from skbv._utils._result import Result
from skbv._utils._validation import check_choice
from skbv._utils._warnings import preserve_warning_filters

# Tibshirani's terms are the signed effects that add up to zero-one loss.
_METHODS = {
    "zero_one": "tibshirani",
    "brier": "brier",
    "squared_error": "squared_error",
}


@dataclass(frozen=True, repr=False, eq=False)
class EnsembleDecomposition(Result):
    """An ensemble's error: ``noise + bias + variance - diversity``.

    Attributes
    ----------
    error : float
        The mean loss of the predictions of the ensemble's replicates.
    noise : float
        It is 0 without ``truth``, and bias then includes it.
    bias, variance : float
        The members' mean bias and variance.
    diversity : float
        How much less the ensemble errs than its average member. Under zero-one
        loss, it and variance are signed effects, and can be negative.
    pointwise : mapping of str to ndarray
        Each term for each evaluated row.
    standard_error : mapping of str to float
        Each term's standard error over rows. Out of bag, it includes training-set
        variance, except for diversity.
    method, resampling : str
        The loss, and how the resamples were drawn.
    n_resamples : int
        The number of replicates.
    notes : tuple of str
        The remarks under the printed table.

    Examples
    --------
    >>> from sklearn.ensemble import BaggingRegressor
    >>> from skbv import decompose_ensemble
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(100, random_state=0)
    >>> r = decompose_ensemble(BaggingRegressor(), X, y, n_resamples=10)
    >>> abs(r.bias + r.variance - r.diversity - r.error) < 1e-9
    True
    """

    error: float
    noise: float
    bias: float
    variance: float
    diversity: float
    pointwise: Mapping[str, np.ndarray]
    standard_error: Mapping[str, float]
    method: str
    resampling: str | None
    n_resamples: int
    notes: Sequence[str]

    def _get_title(self) -> str:
        return f"Ensemble decomposition ({self.method})"

    def _get_columns(self) -> dict[str, Any]:
        return make_term_table(self, {term: term for term in self.standard_error})

    def _get_printed_columns(self) -> dict[str, Any]:
        labels = get_term_labels(self.method, has_noise=self.noise != 0)
        return make_term_table(self, labels | {"diversity": "diversity"})

    def _get_notes(self) -> list[str]:
        return list(self.notes)


@expand_shared_parameters
@preserve_warning_filters
def decompose_ensemble(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    method: str = "auto",
    n_resamples: int | str = 100,
    resampling: Any = "auto",
    truth: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    test_groups: Any = None,
    params: Mapping[str, Any] | None = None,
    debias: bool = True,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> EnsembleDecomposition:
    """Show why an ensemble errs less than its members do.

    The whole ensemble is refitted on each resample. The terms are those of Wood
    and colleagues.

    Parameters
    ----------
    estimator : estimator
        A bagging, random forest, extra trees or voting ensemble of scikit-learn, or
        a pipeline that ends in one.
    {X X_test}
    method : {"auto", "zero_one", "brier", "squared_error"}, default="auto"
        The loss. ``"auto"`` is zero-one loss or squared error.
    {n_resamples}
    resampling : str, splitter or iterable of (train, test), default="auto"
        ``"bootstrap"``, ``"stratified"`` or ``"subsample"``. A splitter or splits set
        the number of replicates. ``"auto"`` is the bootstrap, but a subsample for a
        model within which repeated rows would leak.
    {truth sample_weight groups test_groups params debias n_jobs random_state verbose}

    Returns
    -------
    result : EnsembleDecomposition
        The terms, their errors and their values for each row.

    Examples
    --------
    >>> from sklearn.ensemble import RandomForestRegressor
    >>> from skbv import decompose_ensemble
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(100, random_state=0)
    >>> forest = RandomForestRegressor(10)
    >>> result = decompose_ensemble(forest, X, y, n_resamples=10, random_state=0)
    >>> result.diversity > result.variance / 2
    True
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
        algorithm="refit",
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    check_default_resampling(problem)
    member_weights = get_member_weights(get_final_step(estimator))
    check_choice(method, "method", ["auto", *_METHODS])
    is_classifier = problem.data.classes is not None
    if method == "auto":
        method = "zero_one" if is_classifier else "squared_error"
    resolved = resolve_method(
        _METHODS[method], estimator, problem.data.classes, problem.evaluation
    )
    target = problem.evaluation.target
    decomposer = BootstrapDecomposer(
        [resolved], target, debias, problem.data.unit_count
    )
    members = MemberAccumulator(resolved, target, debias, len(member_weights))
    run = run_resamples(
        problem,
        make_resampling_plan(problem),
        [[decomposer, members]],
        inspect=partial(predict_members, resolved),
    )
    metadata = run.get_metadata(problem.evaluation)
    total, *member_results = (
        each.make_results(metadata)[resolved.name]
        for each in (decomposer, *members.decomposers)
    )
    bias, variance = (
        member_weights @ np.array([result.pointwise[term] for result in member_results])
        for term in ("bias", "variance")
    )
    # The law of total variance: between resamples, plus between members within one.
    variance += members.variance_sums / np.maximum(decomposer.count_replicates(), 1)
    error = total.pointwise["error"]
    noise = total.pointwise["noise"]
    pointwise = {"error": error, "noise": noise, "bias": bias, "variance": variance}
    pointwise["diversity"] = noise + bias + variance - error
    means, errors = RowTerms(pointwise, target).compute_means()
    if metadata.out_of_bag:  # Include training-set variance.
        errors["error"] = total.standard_error["error"]
        for term in ("bias", "variance"):
            member_errors = [result.standard_error[term] for result in member_results]
            errors[term] = max(errors[term], float(member_weights @ member_errors))
    message = (
        "Bias and variance are the members' means, and error = noise + bias + variance "
        "- diversity."
    )
    return EnsembleDecomposition(
        **means,
        pointwise=pointwise,
        standard_error=errors,
        method=method,
        resampling=total.resampling,
        n_resamples=total.n_resamples,
        notes=[Note("ensemble_terms", message), *total.notes],
    )
