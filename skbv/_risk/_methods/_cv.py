"""The cross-validated estimate, with the score of each group and split."""

from dataclasses import replace

import numpy as np

from skbv._engine._cross_predict import cross_predict
from skbv._metrics._base import get_responses, get_scored_rows
from skbv._metrics._calibration import CalibrationSlope
from skbv._metrics._grouped import OverallAUC
from skbv._metrics._scores import Score
from skbv._problem._problem import Problem
from skbv._resampling._folds import FOLD_COUNT, is_partition
from skbv._risk._cross_validation import (
    add_intervals,
    cross_validate,
    make_overall_auc_plan,
)
from skbv._risk._held_out import score_held_out
from skbv._risk._methods._builder import ReportBuilder
from skbv._risk._planning import RiskPlan
from skbv._risk._predictions import RowPredictions, select_response
from skbv._risk._subsets import SubsetScorer


def needs_training_slope(problem: Problem, plan: RiskPlan) -> bool:
    """Tell whether cv pools a calibration slope over folds, and so corrects it.

    The correction is a variance over rows or groups, for which a few are not enough.
    """
    return (
        any(isinstance(metric, CalibrationSlope) for metric in plan.metrics)
        and problem.data.unit_count > FOLD_COUNT
        and plan.folds is not None
        and plan.folds.is_exchangeable
        and is_partition(plan.folds.splits)
    )


def add_cv_estimates(
    builder: ReportBuilder,
    problem: Problem,
    plan: RiskPlan,
    confidence_level: float | None,
) -> None:
    """Add the estimates. A slope may need the empirical one in ``builder``."""
    folds = plan.folds
    assert folds is not None
    data = problem.data
    metrics = plan.metrics
    responses = get_responses(metrics, problem.model)
    response = select_response(problem)
    requested = list(dict.fromkeys([*responses, response]))
    (unscored,) = cross_predict(problem, folds, [requested])
    predictions = replace(unscored, values={r: unscored.values[r] for r in responses})
    builder.add_note("splits", f"cv: {folds.description}.")
    builder.notes += folds.notes
    if auc_plan := make_overall_auc_plan(problem, folds, metrics):
        aucs = [metric for metric in metrics if isinstance(metric, OverallAUC)]
        metrics = [metric for metric in metrics if metric not in aucs]
        (result,) = cross_validate(problem, auc_plan, aucs, confidence_level)
        builder.notes += auc_plan.notes
        builder.add_held_out_scores(aucs, result)
    if metrics:
        result = score_held_out(problem, metrics, predictions)
        (result,) = add_intervals(
            [result], problem, folds, metrics, confidence_level, plan.max_pair_count
        )
        if needs_training_slope(problem, plan):
            scores = [
                _correct_slope(score, builder.estimates["empirical", metric.name].value)
                if isinstance(metric, CalibrationSlope)
                else score
                for metric, score in zip(metrics, result.scores, strict=True)
            ]
            result = replace(result, scores=scores)
        builder.add_held_out_scores(metrics, result)

    rows = get_scored_rows(problem)
    builder.attributes["_predictions"] = RowPredictions.from_splits(
        unscored, response, rows.target, data.classes, plan.positive_code
    )
    scorer = SubsetScorer(
        plan.metrics,
        rows,
        builder.get_estimates("cv"),
        plan.positive_code,
        confidence_level,
        is_ordered=not folds.is_exchangeable,
    )
    if data.has_user_groups:
        builder.attributes["by_group"] = scorer.score_groups(
            lambda source: (predictions.get_sets(source, r) for r in folds.repeats),
            data.groups,
        )
    if not folds.is_exchangeable:
        kind = "window" if folds.is_forward else "split"
        builder.attributes["by_split"] = scorer.score_splits(predictions, kind)


def _correct_slope(score: Score, training_slope: float) -> Score:
    """Remove the ratio bias of a calibration slope that is pooled over folds.

    The slope is cov(y, x) / var(x) for the linear predictor x. Each row's target also
    enters the other folds' x, so the numerator's error is correlated with the
    denominator. For a linear smoother x = Hy, Stein's lemma gives the bias as
    -2 v x'Hx / x'x, where v is the slope's variance over rows. The last factor is the
    model's shrinkage, which is about the inverse of its slope on the training rows.
    """
    error = np.sqrt(score.rows.variance)
    # The expansion is in error / training_slope, so it holds only where that is < 1.
    if not (training_slope > 0 and np.isfinite(error)):
        return score
    value = score.value + 2 * error**2 / max(training_slope, error)
    return replace(score, rows=replace(score.rows, value=float(value)))
