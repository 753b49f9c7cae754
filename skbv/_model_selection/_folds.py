"""What cross-validation and the scorers do with a user's folds."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from skbv._data._dataset import Dataset
from skbv._data._evaluation import EvaluationData, make_evaluation
from skbv._data._rows import check_rows
from skbv._data._targets import make_targets
from skbv._decomposition._methods import Method
from skbv._estimators._fitted import FittedReplicate
from skbv._metrics._base import Metric
from skbv._metrics._scores import Score, score_predictions
from skbv._problem._checks import check_scoring_data
from skbv._problem._problem import Problem
from skbv._resampling._folds import K_FOLD_SPLITTERS
from skbv._resampling._plans import Split
from skbv._resampling._splits import is_full_sample_split
from skbv._risk._exchangeability import check_no_time_order
from skbv._risk._planning import BOOTSTRAP_METHODS, plan_cross_validation


def check_folds(
    problem: Problem,
    cv: Any,
    splits: Sequence[Split],
    *,
    risk_methods: Sequence[str],
    sample_weight: Any,
    metrics: Sequence[Metric] = (),
) -> None:
    """Reject leaks across the ``splits`` of ``cv``, or within their training rows.

    Contiguous folds are compared with shuffled ones in ``metrics``, which takes fits.
    """
    # FullSample holds no rows out, so it says nothing about their structure.
    is_full_sample = any(is_full_sample_split(*split) for split in splits)
    cv = None if is_full_sample else cv
    check_scoring_data(problem, cv=cv, sample_weight=sample_weight)
    # A splitter given as resampling replaces the shuffling of the bootstrap methods.
    exempt = ("empirical", *(() if problem.options.scheme else BOOTSTRAP_METHODS))
    shuffling_methods = [method for method in risk_methods if method not in exempt]
    is_contiguous = isinstance(cv, Integral) or (
        type(cv) in K_FOLD_SPLITTERS and not cv.shuffle
    )
    if cv is None or (is_contiguous and shuffling_methods):
        check_no_time_order(problem)
    # Without such methods, every fit stays inside the splits that the user chose.
    if is_full_sample or not (shuffling_methods or isinstance(cv, Integral | None)):
        return
    if cv is None:
        cv = len(splits)
    elif not isinstance(cv, Integral) and not hasattr(cv, "split"):
        cv = splits  # A generator is exhausted by now.
    plan = plan_cross_validation(problem, cv, metrics)
    if shuffling_methods and not plan.is_exchangeable:
        raise ValueError(
            f"The risk estimates {shuffling_methods} shuffle each fold's training "
            "rows, but the splits of cv are not known to treat the rows as "
            "exchangeable, so they could leak. To score on those splits, call "
            "estimate_risk(cv=...) or use an ordinary scorer. For independent rows or "
            "groups, pass a splitter that shuffles them as cv, and any groups."
        )


def drop_index(data: Dataset) -> Dataset:
    """Hide any time index from the risk estimates, as ``check_folds`` checks it."""
    return replace(data, target=replace(data.target, index=None))


def make_fold_problem(
    problem: Problem, estimator: Any, split: Split, weights: Any
) -> Problem:
    """Return the problem of one split, whose test rows have these ``weights``.

    If the test rows are the training rows, they are evaluated out of bag.
    """
    train, test = split
    data, X_test = problem.data.split(train, test)
    data = drop_index(data)
    test_rows = (X_test, problem.data.y[test])
    if is_full_sample_split(train, test):
        test_rows = (None, None)
    truth = problem.evaluation.target.take(test).truth
    evaluation = make_evaluation(data, *test_rows, truth, weights)
    return replace(problem.with_estimators([estimator], data), evaluation=evaluation)


def score_fit(
    fitted: FittedReplicate, method: Method, X: Any, y: Any, weights: Any
) -> Score:
    """Return a fitted model's score on the rows for which ``method`` was resolved."""
    target = make_targets(y, fitted.classes, sample_weight=weights)
    rows = EvaluationData(check_rows(X, "X"), target)
    values = {r: fitted.predict_response(rows.X, r)[0, 0] for r in method.responses}
    return score_predictions(method.get_metric(target.n_classes), values, rows)


def compute_model_error(
    fitted: FittedReplicate, method: Method, X: Any, y: Any, weights: Any
) -> float:
    """Return a fitted model's own error, on the scale of the method's terms."""
    score = score_fit(fitted, method, X, y, weights).value
    return score if method.metric is None else method.metric.to_loss(score)
