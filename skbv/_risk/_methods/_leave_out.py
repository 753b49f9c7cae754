"""The estimate from fits without one row, one group or one pair."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from skbv._data._targets import Targets
from skbv._engine._cross_predict import cross_predict
from skbv._engine._leave_one_out import MAX_FITS
from skbv._engine._rounds import FitLimitError, has_vectorized_backend
from skbv._metrics._base import Metric, get_responses, get_scored_rows
from skbv._metrics._calibration import CalibrationSlope
from skbv._metrics._grouped import ranks_across_groups
from skbv._metrics._prediction_sets import take_predictions
from skbv._metrics._ranking import is_binary_auc
from skbv._problem._problem import Problem
from skbv._resampling._folds import (
    CrossValidationPlan,
    is_partition,
    make_leave_one_out_plan,
)
from skbv._resampling._special_plans import make_leave_out_plan
from skbv._risk._held_out import score_held_out
from skbv._risk._methods._builder import ReportBuilder
from skbv._risk._report import RiskEstimate

MAX_PAIRS = 2500
# The number of real fits that methods="auto" spends on leave-one-out.
MAX_AUTO_FITS = 200
# A fast path has each pair's fit predict every row, which is cheap up to this size.
_MAX_AUTO_ROWS_FOR_PAIRS = 5000


def check_leave_one_out(problem: Problem, metrics: Sequence[Metric]) -> None:
    for metric in metrics:
        if ranks_across_groups(metric) and not is_binary_auc(
            metric, problem.data.target
        ):
            raise ValueError(
                f"metric={metric.name!r} ranks rows against each other, and scores "
                "from different leave-one-out fits cannot be ranked. Use the 'cv' "
                "estimate, or metric='roc_auc' for two classes."
            )


def add_leave_out_estimates(
    builder: ReportBuilder,
    problem: Problem,
    metrics: Sequence[Metric],
    auto_folds: CrossValidationPlan | None,
) -> None:
    """Add the estimates. ``auto_folds`` are the splits of cv under methods="auto"."""
    is_auto = auto_folds is not None
    pooled = [metric for metric in metrics if not ranks_across_groups(metric)]
    if auto_folds is not None:
        # On few rows the pooled slope is biased, and only that of cv is corrected.
        pooled = [m for m in pooled if not isinstance(m, CalibrationSlope)]
        if _holds_out_single_units(auto_folds, problem.data.target):
            pooled = []
    if pooled:
        with suppress(*[FitLimitError] if is_auto else []):
            max_fits = MAX_AUTO_FITS if is_auto else MAX_FITS
            _add_pooled_estimates(builder, problem, pooled, max_fits)
    max_fits = MAX_AUTO_FITS if is_auto else MAX_PAIRS
    for metric in metrics:
        if not is_binary_auc(metric, problem.data.target):
            continue
        pair_counts = (
            [MAX_PAIRS] if not is_auto or _has_fast_path(problem, metric) else []
        )
        # The fast path may still reject the data, after its first real fit.
        if is_auto and len(metrics) == 1 and problem.data.unit_count <= MAX_AUTO_FITS:
            pair_counts.append(MAX_AUTO_FITS)
        for pair_count in pair_counts:
            with suppress(FitLimitError):
                _add_pair_estimate(builder, problem, metric, pair_count, max_fits)
                break


def _holds_out_single_units(plan: CrossValidationPlan, target: Targets) -> bool:
    """Tell whether these are the splits of leave-one-out, which would repeat cv."""
    return (
        len(plan.splits) == target.unit_count
        and len(plan.splits.test_rows) == len(target)
        and is_partition(plan.splits)
    )


def _add_pooled_estimates(
    builder: ReportBuilder, problem: Problem, metrics: Sequence[Metric], max_fits: int
) -> None:
    data = problem.data
    plan = make_leave_one_out_plan(data, problem.options.seed)
    responses = [get_responses(metrics, problem.model)]
    (predictions,) = cross_predict(problem, plan, responses, max_fits=max_fits)
    result = replace(score_held_out(problem, metrics, predictions), method="loo")
    if data.groups is not None:
        builder.add_note("loo_groups", "loo leaves whole groups out.")
    by_row = take_predictions(predictions.values, np.argsort(predictions.rows))
    for index, metric in enumerate(metrics):
        estimate = result.get_estimate(index)
        builder.add_estimate(metric, estimate)
        if (
            data.classes is None
            or metric.greater_is_better is None
            or metric.is_ranking
        ):
            continue
        rows = metric.apply_weights(get_scored_rows(problem))
        chance = metric.score_permuted(by_row, rows)
        gap = metric.to_loss(estimate.value) - metric.to_loss(chance)
        # The gap must be both significant and large enough to matter.
        if gap > 3 * estimate.standard_error and gap > abs(metric.to_loss(chance)) / 10:
            builder.add_warning(
                "below_chance",
                f"loo gives {metric.name} = {estimate.value:.3g}, which is worse than "
                f"chance ({chance:.3g}). Leaving a row out makes its class rarer, and "
                "a weak model then predicts another. Use the 'cv' estimate.",
            )


def _has_fast_path(problem: Problem, metric: Metric) -> bool:
    responses = metric.get_responses(problem.model)
    is_small = len(problem.data) <= _MAX_AUTO_ROWS_FOR_PAIRS
    return is_small and has_vectorized_backend(problem, responses)


def _add_pair_estimate(
    builder: ReportBuilder,
    problem: Problem,
    metric: Metric,
    max_pair_count: int,
    max_fits: int,
) -> None:
    """Estimate the AUC from pairs, each scored by one fit that saw neither row.

    Scores from different fits cannot be ranked, as each is shifted against the class
    of the row that it lacks.
    """
    rows = metric.apply_weights(get_scored_rows(problem))
    target = rows.target
    units = target.get_unit_codes()
    positives = np.unique(units[(target.y == 1) & (target.weights > 0)])
    negatives = np.unique(units[(target.y == 0) & (target.weights > 0)])
    total_count = len(positives) * len(negatives)
    if not (pair_count := min(total_count, max_pair_count)):
        return
    rng = np.random.default_rng(problem.options.seed)
    indices = np.sort(rng.choice(total_count, pair_count, replace=False))
    first, second = np.divmod(indices, len(negatives))
    pairs = np.column_stack([positives[first], negatives[second]])
    plan = make_leave_out_plan(units, pairs, problem.options.seed)
    responses = [metric.get_responses(problem.model)]
    (predictions,) = cross_predict(problem, plan, responses, max_fits=max_fits)
    sets = predictions.get_sets(rows, slice(0, pair_count))
    # Of two groups, use the first's positive rows and the second's negative rows.
    is_used = units[sets.rows] == pairs[sets.set_indices, 1 - sets.y]
    sets = sets.take(np.flatnonzero(is_used))
    weights = sets.sum(sets.weights * sets.y) * sets.sum(sets.weights * (1 - sets.y))
    weights /= weights.sum()
    scores = metric.score_sets(sets)
    auc = float(weights @ scores)
    influences = weights * (scores - auc)
    unit_sums = np.bincount(pairs.ravel(), influences.repeat(2))
    # Each pair belongs to two units, so its own square is counted once too often.
    squares = influences @ influences
    error = float(np.sqrt(max(unit_sums @ unit_sums - squares, squares)))
    builder.add_estimate(metric, RiskEstimate("loo", auc, error, predictions.algorithm))
    builder.add_note(
        "loo_pairs",
        f"loo is leave-pair-out, on {pair_count} of the {total_count} pairs.",
    )
