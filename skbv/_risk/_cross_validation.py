"""Cross-validation of several models on shared splits, with intervals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._targets import Targets
from skbv._engine._cross_predict import cross_predict
from skbv._metrics._base import Metric, get_responses, get_scored_rows
from skbv._metrics._grouped import OverallAUC
from skbv._metrics._intervals import MIN_WINDOW_COUNT
from skbv._metrics._prediction_sets import HeldOutPredictions
from skbv._metrics._variance import TrainingSetComponent, UnitSums, sum_each_set
from skbv._problem._problem import Problem
from skbv._resampling._folds import (
    FOLD_COUNT,
    CrossValidationPlan,
    get_fit_budget,
    get_mixed_group_fraction,
    make_half_sample_plan,
    make_shuffled_plan,
)
from skbv._resampling._plans import ResamplingPlan
from skbv._risk._held_out import HeldOutScores, score_held_out
from skbv._utils._blocks import iter_blocks
from skbv._utils._notes import Note
from skbv._utils._warnings import record_warnings

# The number of predicted values that one call to a metric scores.
BATCH_ELEMENT_COUNT = 2**17
# Splits that train on this much less than the default folds understate the model.
_TRAINING_FRACTION_TOLERANCE = 0.03
# The overall AUC uses only the pairs of groups that share a fold.
_GROUPS_PER_FOLD = 4


def make_default_plan(
    problem: Problem,
    metrics: Sequence[Metric],
    fold_count: int = FOLD_COUNT,
    repeat_count: int | None = None,
) -> CrossValidationPlan:
    """Return the shuffled folds for ``cv=None``."""
    data = problem.data
    repeat_count = repeat_count or get_fit_budget(len(data)).repeat_count
    if any(isinstance(metric, OverallAUC) for metric in metrics):
        # Larger folds, repeated more often, give more pairs from as many fits.
        fit_count = fold_count * repeat_count
        fold_count = min(fold_count, max(data.unit_count // _GROUPS_PER_FOLD, 5))
        repeat_count = fit_count // fold_count
    return make_shuffled_plan(data, problem.options.seed, fold_count, repeat_count)


def make_overall_auc_plan(
    problem: Problem,
    plan: CrossValidationPlan,
    metrics: Sequence[Metric],
    **counts: Any,
) -> CrossValidationPlan | None:
    """Return the default folds, if the given ones cannot estimate an overall AUC.

    Ranking held-out groups across fits is biased: each fit is shifted against the
    event rate of the group that it lacks.
    """
    if not plan.is_exchangeable or not any(isinstance(m, OverallAUC) for m in metrics):
        return None
    units = problem.data.target.get_unit_codes()
    if np.mean([len(np.unique(units[test])) for _, test in plan.splits]) >= 2:
        return None
    default = make_default_plan(problem, metrics, **counts)
    message = (
        "The overall AUC needs two or more groups in a fold, so it is from "
        f"{default.description}, and not from the given splits."
    )
    return replace(default, notes=(Note("auc_folds", message),))


def predict_for_metrics(
    problem: Problem, plan: ResamplingPlan, metrics: Sequence[Metric]
) -> list[HeldOutPredictions]:
    responses = [get_responses(metrics, model) for model in problem.models]
    return cross_predict(problem, plan, responses)


def cross_validate(
    problem: Problem,
    plan: CrossValidationPlan,
    metrics: Sequence[Metric],
    confidence_level: float | None,
) -> list[HeldOutScores]:
    """Score each model on the splits. Results for the same test rows can be paired.

    Without ``confidence_level`` there are no extra fits, and the standard errors are
    those of the rows alone.
    """
    results = [
        score_held_out(problem, metrics, predictions)
        for predictions in predict_for_metrics(problem, plan, metrics)
    ]
    return add_intervals(results, problem, plan, metrics, confidence_level)


def add_intervals(
    results: Sequence[HeldOutScores],
    problem: Problem,
    plan: CrossValidationPlan,
    metrics: Sequence[Metric],
    confidence_level: float | None,
    max_pair_count: int | None = None,
) -> list[HeldOutScores]:
    """Make the extra fits that give each model's cross-validated result an interval.

    There are two for each pair of halves. Results to be paired need the same
    ``max_pair_count``. Forward splits need no fits: their interval is for the score
    of the next window.
    """
    if confidence_level is None:
        return list(results)
    if plan.is_forward and len(plan.splits) >= MIN_WINDOW_COUNT:
        return [_add_next_window_interval(r, confidence_level) for r in results]
    if not plan.is_exchangeable:
        reason = (
            f"the splits are ordered, and fewer than {MIN_WINDOW_COUNT} windows do not "
            "show how the next may differ."
            if plan.is_forward
            else "these splits are not known to treat the rows as exchangeable. For "
            "independent rows or groups, pass a splitter that shuffles them as cv."
        )
        note = Note("no_interval", f"cv has no interval, as {reason}")
        return [replace(result, notes=(note,)) for result in results]
    halves = make_half_sample_plan(problem.data, problem.options.seed, max_pair_count)
    rows = get_scored_rows(problem)
    components: list[list[TrainingSetComponent | None]]
    try:
        components = [[None] * len(metrics)] * len(results)
        if halves.size:
            # These fits have too few rows for their warnings to apply to the model.
            with record_warnings():
                components = [
                    [_estimate_component(m, predictions, rows) for m in metrics]
                    for predictions in predict_for_metrics(problem, halves, metrics)
                ]
        references = _score_default_folds(problem, plan, metrics) or results
    except ValueError as error:
        if len(results) == 1:
            cause = error.__cause__ or error
            message = f"cv has no interval, as a fit on half the rows fails: {cause}"
            return [replace(results[0], notes=(Note("no_interval", message),))]
        shared = plan, metrics, confidence_level, max_pair_count
        return [
            add_intervals([result], replace(problem, models=[model]), *shared)[0]
            for result, model in zip(results, problem.models, strict=True)
        ]

    deficit = _get_class_deficit(problem.data.target)
    notes: tuple[Note, ...] = ()
    if deficit:
        message = (
            "The classes are so small that a held-out row lacks much of its class in "
            "training. cv is pessimistic, and its interval allows for that."
        )
        notes = (Note("small_classes", message),)
    completed = []
    for result, reference, by_metric in zip(
        results, references, components, strict=True
    ):
        scores = []
        for index, (metric, score) in enumerate(
            zip(metrics, result.scores, strict=True)
        ):
            value = np.nan_to_num(reference.scores[index].value, nan=score.value)
            shift = float(_reduce_loss(metric, value, deficit) - score.value)
            scores.append(replace(score, training_set=by_metric[index], shift=shift))
        completed.append(
            replace(
                result, scores=scores, confidence_level=confidence_level, notes=notes
            )
        )
    return completed


def _add_next_window_interval(result: HeldOutScores, level: float) -> HeldOutScores:
    message = (
        f"lower, upper: a {100 * level:g}% prediction interval for the score of the "
        "next window."
    )
    return replace(
        result,
        scores=[replace(score, is_forecast=True) for score in result.scores],
        confidence_level=level,
        notes=(Note("next_window", message),),
    )


def _estimate_component(
    metric: Metric, halves: HeldOutPredictions, rows: EvaluationData
) -> TrainingSetComponent:
    rows = metric.apply_weights(rows)
    count = len(halves.attempts)
    size = sum(values.size for values in halves.values.values()) // count
    sums = [
        sum_each_set(metric, halves.get_sets(rows, block))
        for block in iter_blocks(count, size, BATCH_ELEMENT_COUNT)
    ]
    return TrainingSetComponent.from_half_samples(
        UnitSums.concatenate(sums), halves.attempts
    )


def _score_default_folds(
    problem: Problem, plan: CrossValidationPlan, metrics: Sequence[Metric]
) -> list[HeldOutScores] | None:
    """Score the default folds too, if the given ones train on clearly fewer rows.

    The interval is for the model on all rows, which such splits understate.
    """
    fraction = plan.training_fraction + _TRAINING_FRACTION_TOLERANCE
    if fraction > 1 - 1 / FOLD_COUNT:
        return None
    default = make_default_plan(problem, metrics, repeat_count=1)
    if fraction > default.training_fraction:
        return None
    return cross_validate(problem, default, metrics, None)


def _reduce_loss(metric: Metric, value: float, fraction: float) -> float:
    """Reduce the loss by a fraction or, if the metric is bounded, the loss's odds."""
    if not fraction or metric.best_value is None or metric.greater_is_better is None:
        return value
    p = metric.to_loss(value) / np.ptp(metric.bounds)
    factor = (1 - fraction) / (1 - fraction * p) if p < 1 else 1 - fraction
    return metric.best_value + factor * (value - metric.best_value)


def _get_class_deficit(target: Targets) -> float:
    """Return the fraction by which the loss could fall if no row were held out.

    A held-out row lacks at least 1 / n_c of its class, on average K / n for K classes.
    No fit can measure what that costs, so assume the fastest usual rate: a loss that is
    inversely proportional to the class's size. The default folds hold out a tenth
    anyway, which the interval covers.
    """
    if target.n_classes is None:
        return 0.0
    unit_count = len(target)
    if target.groups is not None and get_mixed_group_fraction(target) <= 0.5:
        unit_count = target.unit_count
    retained = max(1 - target.n_classes / unit_count, 0)
    return max(1 - retained / (1 - 1 / FOLD_COUNT), 0.0)
