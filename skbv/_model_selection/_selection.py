"""The score to expect from selecting the best of several models, and their ties.

Nothing is refitted or rescored. To first order, a model's score on a subsample of the
units is its score on all of them plus the rescaled sum of those units' influences. That
is exact for the mean of a loss, and gives every model's score on every subsample, in
any metric, from one matrix product.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from skbv._metrics._base import Metric
from skbv._metrics._intervals import Interval, make_interval
from skbv._metrics._scores import Score
from skbv._resampling._folds import CrossValidationPlan
from skbv._utils._notes import Note

_SUBSAMPLE_COUNT = 1000
# A larger fraction selects more like all units do, and gives a wider interval.
_SELECTION_FRACTION = 0.7
# More units are merged into this many random blocks, which bounds the cost.
_MAX_BLOCK_COUNT = 1000
_DEFAULT_TIE_LEVEL = 0.95


class Selection(NamedTuple):
    """The corrected score, and for each model whether it is tied with the best."""

    value: float
    standard_error: float
    interval: Interval | None
    is_tied: np.ndarray
    notes: tuple[Note, ...] = ()


def correct_for_selection(
    scores: Sequence[Score],
    best_index: int,
    metric: Metric,
    plan: CrossValidationPlan | None,
    confidence_level: float | None,
    seed: int,
) -> Selection:
    """Estimate the score of the selected model. ``plan`` is None for test rows."""
    deviations = _draw_deviations(scores, seed)
    has_dependent_rows = plan is not None and not plan.is_exchangeable
    by_split = has_dependent_rows and len(plan.splits) > 1  # type: ignore[union-attr]
    tie_level = confidence_level or _DEFAULT_TIE_LEVEL
    is_tied = _find_ties(scores, best_index, metric, deviations, tie_level, by_split)
    best = scores[best_index]
    if plan is not None and by_split:
        score = _select_by_split(scores, best, metric, plan.is_forward)
        interval = None
        if confidence_level is not None and plan.is_forward:
            interval = replace(score, is_forecast=True).get_interval(confidence_level)
        note = _FORWARD_NOTE if plan.is_forward else _BY_SPLIT_NOTE
        return Selection(score.value, score.standard_error, interval, is_tied, (note,))
    value, error = _select_by_unit(scores, best_index, metric, deviations)
    interval = None
    if confidence_level is not None and not has_dependent_rows and np.isfinite(error):
        rows = best.rows
        centers = (value, value + np.nan_to_num(best.shift or 0))
        ends = [
            make_interval(
                c, error, rows.unit_count, rows.skewness, best.bounds, confidence_level
            )
            for c in centers
        ]
        interval = float(np.min(ends)), float(np.max(ends))
    return Selection(value, error, interval, is_tied)


_FORWARD_NOTE = Note(
    "selected_by_window",
    "selected_risk selects on the earlier windows, and scores on each later one. Its "
    "interval is for the next window, and needs four windows.",
)
_BY_SPLIT_NOTE = Note(
    "selected_by_split",
    "selected_risk scores each split with the model that the other splits select. It "
    "has no interval, as the splits are not known to be exchangeable.",
)


def _draw_deviations(scores: Sequence[Score], seed: int) -> np.ndarray:
    """Return each model's sum of influences over each subsample, as (B, n_models)."""
    rng = np.random.default_rng([seed, _SUBSAMPLE_COUNT])
    unit_count = scores[0].rows.influences.shape[1]
    blocks = rng.permutation(unit_count) % _MAX_BLOCK_COUNT
    influences = np.column_stack(
        [np.bincount(blocks, score.rows.influences.mean(axis=0)) for score in scores]
    )
    is_drawn = rng.random((_SUBSAMPLE_COUNT, len(influences))) < _SELECTION_FRACTION
    return is_drawn.astype(float) @ influences


def _to_losses(metric: Metric, values: np.ndarray) -> np.ndarray:
    return np.asarray(metric.to_loss(values))  # type: ignore[arg-type]


def _select_by_unit(
    scores: Sequence[Score], best_index: int, metric: Metric, deviations: np.ndarray
) -> tuple[float, float]:
    """Select on each subsample, and score on the other units.

    This is bootstrap bias-corrected cross-validation (Tsamardinos et al.), with
    subsamples. Return the mean of those scores, and their standard deviation.
    """
    values = np.array([score.value for score in scores])
    losses = _to_losses(metric, values + deviations / _SELECTION_FRACTION)
    selected = losses.argmin(axis=1)
    # A model's influences sum to zero, so the other units have the opposite sum.
    held_out = values - deviations / (1 - _SELECTION_FRACTION)
    selected_scores = held_out[np.arange(len(selected)), selected]
    # The best model's held-out scores have a known mean, so they are a control variate.
    best = scores[best_index]
    best_losses = _to_losses(metric, held_out[:, best_index])
    excess_loss = np.mean(_to_losses(metric, selected_scores) - best_losses)
    # Scores on both sides of an interior optimum must not average to a better one.
    is_below_optimum = metric.greater_is_better or (
        metric.greater_is_better is None and best.value < (metric.best_value or 0)
    )
    value = best.value + (-excess_loss if is_below_optimum else excess_loss)
    error = np.maximum(selected_scores.std(), best.standard_error)
    return float(np.clip(value, *best.bounds)), float(error)


def _select_by_split(
    scores: Sequence[Score], best: Score, metric: Metric, is_forward: bool
) -> Score:
    """Score each split with the model that the earlier, or all other, splits select."""
    values = _stack_split_values(scores)
    is_defined = ~np.isnan(values)
    indices = np.arange(values.shape[1])
    selected_values = []
    for index in indices[1:] if is_forward else indices:
        is_used = is_defined & (indices < index if is_forward else indices != index)
        with np.errstate(invalid="ignore"):
            means = np.sum(values, axis=1, where=is_used) / is_used.sum(axis=1)
        selected = np.nan_to_num(_to_losses(metric, means), nan=np.inf).argmin()
        selected_values.append(values[selected, index])
    split_values = np.array(selected_values)
    defined = split_values[~np.isnan(split_values)]
    value = float(defined.mean()) if len(defined) else np.nan
    return replace(
        best, rows=replace(best.rows, value=value), split_values=split_values
    )


def _stack_split_values(scores: Sequence[Score]) -> np.ndarray:
    return np.array([score.split_values for score in scores], dtype=float)


def _find_ties(
    scores: Sequence[Score],
    best_index: int,
    metric: Metric,
    deviations: np.ndarray,
    level: float,
    by_split: bool,
) -> np.ndarray:
    """Tell which models are not significantly worse than the best.

    The critical value is a quantile of the largest standardized difference over the
    subsamples, so it allows for the number of models and their correlation (Dunnett
    1955). With ``by_split``, the difference must also hold over the splits.
    """
    best = scores[best_index]
    paired = deviations - deviations[:, [best_index]]
    spreads = paired.std(axis=0)
    standardized = paired / np.where(spreads > 0, spreads, np.inf)
    probability = (1 + level) / 2
    normal_quantile = ndtri(probability)
    largest_quantile = np.quantile(np.abs(standardized).max(axis=1), level)
    critical_value = stdtrit(max(best.rows.unit_count - 1, 1), probability)
    critical_value *= max(largest_quantile / normal_quantile, 1)
    # Models that rarely disagree on a label may agree on all these rows.
    errors = [
        np.hypot(replace(score - best, extra_error=0).standard_error, best.resolution)
        for score in scores
    ]
    margins = critical_value * np.array(errors)
    if by_split:
        values = _stack_split_values(scores)
        differences = np.ma.masked_invalid(values - values[best_index])
        counts = np.maximum(differences.count(axis=1), 2)
        split_errors = differences.std(axis=1, ddof=1).filled(0) / np.sqrt(counts)
        margins = np.maximum(margins, stdtrit(counts - 1, probability) * split_errors)
    losses = _to_losses(metric, np.array([score.value for score in scores]))
    return ~(losses - losses[best_index] > margins)  # An unknown margin is a tie.
