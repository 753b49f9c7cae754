"""The model's learning curve, and whether it can be extrapolated."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, issparse

from skbv._decomposition.disjoint._reliability import (
    is_least_squares,
    split_regression_pipeline,
    transform_features,
)
from skbv._diagnosis._evaluation import CandidateEvaluator, Evaluation
from skbv._diagnosis._forecast import Forecaster
from skbv._metrics._scores import Score
from skbv._problem._problem import Problem
from skbv._resampling._plans import Split, make_random_plan
from skbv._utils._notes import Note
from skbv._utils._warnings import record_warnings

_TRAIN_FRACTIONS = (1 / 2, 1 / 4)
_MIN_ROWS_PER_FEATURE = 2
_LARGE_FEATURE_SCALE = 1e4  # On such features, no usual penalty has an effect.


def compute_learning_curve(evaluator: CandidateEvaluator) -> dict[float, Score]:
    """Score the model on fractions of each training fold, until a fit fails."""
    curve: dict[float, Score] = {}
    if not evaluator.plan.is_exchangeable:
        return curve
    estimator = evaluator.problem.model.estimator
    with record_warnings(), suppress(ValueError):
        for fraction in _TRAIN_FRACTIONS:
            plan = evaluator.plan.with_splits(_subsample_splits(evaluator, fraction))
            (predictions,) = replace(evaluator, plan=plan).predict([estimator])
            score = evaluator.score(predictions)
            if np.isfinite(score.value):
                curve[fraction] = score
    return curve


def _subsample_splits(evaluator: CandidateEvaluator, fraction: float) -> list[Split]:
    """Return the splits with a fraction of each training set, by class or by group."""
    problem = evaluator.problem
    splits = []
    for index, (train, test) in enumerate(evaluator.plan.splits):
        target = problem.data.target.take(train)
        plan = make_random_plan(
            len(train),
            problem.options.seed,
            train_size=fraction,
            replace=False,
            strata=None if target.n_classes is None else target.y,
            groups=target.groups,
        )
        splits.append((train[plan.draw(index).train], test))
    return splits


def make_forecaster(
    evaluation: Evaluation,
    curve: dict[float, Score],
    *,
    gap: float,
    variance_fraction: float,
    interpolates: bool,
    confidence_level: float,
) -> Forecaster | Note:
    """Return the forecaster, or a note on why there is none.

    ``interpolates`` tells whether the model's training error is negligible.
    """
    evaluator = evaluation.evaluator
    plan = evaluator.plan
    if not plan.is_exchangeable:
        state = "in time order" if plan.is_forward else "not known to be shuffled"
        return _make_note(f"It needs shuffled rows, but the splits are {state}.")
    dimensionality = _check_dimensionality(evaluator.problem, interpolates)
    if dimensionality.is_before_peak:
        return _make_note(
            "This linear model has under two rows for each feature, and little or no "
            "penalty. Its error peaks where the two are equal, so more rows may first "
            "do harm. Use a stronger penalty."
        )
    if not curve:
        return _make_note(
            "The model cannot be fitted and scored on half of a training fold."
        )
    constant_error = evaluation.compute_error(evaluation.constant)
    explained_fraction = 0.5
    if 0 < constant_error < np.inf:
        explained_fraction = max(evaluation.signal.value, 0) / constant_error
    if evaluation.metric.is_ranking or evaluation.metric.best_value is None:
        variance_fraction = 0.5  # The terms say little about such a metric.
    return Forecaster(
        row_count=len(evaluator.problem.data),
        curve_gains={
            fraction: evaluator.compute_gain(evaluation.score, score)
            for fraction, score in curve.items()
        },
        gap=float(np.nan_to_num(gap)),
        error=evaluation.compute_error(evaluation.score),
        explained_fraction=explained_fraction,
        variance_fraction=variance_fraction,
        standard_error=evaluation.score.standard_error,
        confidence_level=confidence_level,
        is_high_dimensional=dimensionality.is_high,
    )


def _make_note(reason: str) -> Note:
    return Note("no_forecast", f"There is no forecast. {reason}")


class DimensionalityCheck(NamedTuple):
    """Whether there are few rows for each feature.

    The error of a linear or kernel model then falls slowly at first, and steeply later.
    Without enough of a penalty, it peaks in between (double descent).
    """

    is_high: bool
    is_before_peak: bool


def _check_dimensionality(problem: Problem, interpolates: bool) -> DimensionalityCheck:
    data = problem.data
    max_feature_count = len(data) / _MIN_ROWS_PER_FEATURE
    is_high = False
    is_before_peak = False
    # These fits are only probes: a component that rejects one gives no evidence.
    with record_warnings(), suppress(Exception):
        estimator = problem.model.make_estimator([problem.options.seed])
        steps, learner = split_regression_pipeline(estimator)
        features = transform_features(steps, data)
        if not data.pairwise and np.shape(features)[1] > max_feature_count:
            is_high = _count_effective_features(features) > max_feature_count
            scale = _LARGE_FEATURE_SCALE if is_high and interpolates else 1
            is_before_peak = data.classes is None and is_least_squares(learner, scale)
    return DimensionalityCheck(is_high, is_before_peak)


def _count_effective_features(X: Any) -> float:
    """Return the mean count of a row's entries that differ from their column's median.

    A dummy or a word thus counts in proportion to its frequency.
    """
    if issparse(X):
        X = csc_array(X)
        counts = np.diff(X.indptr)
        is_dense = counts > X.shape[0] / 2
        dense_count = _count_effective_features(X[:, is_dense].toarray())
        return counts[~is_dense].sum() / X.shape[0] + dense_count
    values = np.asarray(X, dtype=float)
    medians = np.sort(values, axis=0)[len(values) // 2]
    return float(np.sum((values != medians) & ~np.isnan(values)) / len(values))
