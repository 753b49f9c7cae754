"""From predictions to a score with its standard error and interval."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import Predictions
from skbv._data._targets import Targets
from skbv._metrics._base import Metric
from skbv._metrics._grouped import OverallAUC, ranks_across_groups
from skbv._metrics._intervals import Interval, make_interval, make_next_window_interval
from skbv._metrics._prediction_sets import HeldOutPredictions, PredictionSets
from skbv._metrics._ranking import is_binary_auc
from skbv._metrics._variance import (
    RowComponent,
    TrainingSetComponent,
    UnitSums,
    sum_all_sets,
)
from skbv._resampling._folds import CrossValidationPlan, get_mixed_group_fraction

# Caps the training-set variance, relative to that of the rows. Above it, half the rows
# are too few for the model, as for least squares with many features.
_MAX_VARIANCE_RATIO = 3


@dataclass(frozen=True)
class Score:
    """One metric's held-out score. It holds no model, scorer or features.

    ``shift`` is what the score could gain from training on all rows. It is None where
    no interval is known to cover. ``resolution`` is the metric's, and ``extra_error``
    is a standard error to add in quadrature. If it ``is_forecast``, ``split_values``
    are the scores of time windows, and the interval is for that of the next window.
    """

    rows: RowComponent
    bounds: Interval
    resolution: float
    training_set: TrainingSetComponent | None = None
    shift: float | None = None
    extra_error: float = 0.0
    split_values: np.ndarray | None = None
    is_forecast: bool = False

    @property
    def value(self) -> float:
        return self.rows.value

    @property
    def standard_error(self) -> float:
        variance = self.rows.variance
        if self.training_set:
            limit = _MAX_VARIANCE_RATIO * variance
            variance += np.nan_to_num(np.minimum(self.training_set.variance, limit))
        return float(np.sqrt(variance + self.extra_error**2))

    def get_interval(self, level: float) -> Interval | None:
        """Return the union of the intervals around the value and its shift."""
        if self.is_forecast:
            return self._get_next_window_interval(level)
        error = self.standard_error
        is_unknown = self.training_set and np.isnan(self.training_set.variance)
        if self.shift is None or is_unknown or not np.isfinite(error + self.shift):
            return None
        rows = self.rows
        ends = [
            make_interval(v, error, rows.unit_count, rows.skewness, self.bounds, level)
            for v in (self.value, self.value + self.shift)
        ]
        return float(np.min(ends)), float(np.max(ends))

    def _get_next_window_interval(self, level: float) -> Interval | None:
        """Return the prediction interval, at least as wide as for independent rows.

        A few windows can agree by chance, as when none has a misclassified row.
        """
        assert self.split_values is not None
        ends = make_next_window_interval(self.split_values, self.bounds, level)
        if ends is None or np.isnan(self.value):
            return None
        # One of k windows has k times the variance of their mean, from which the
        # next one then differs with k + 1 times that variance.
        count = len(self.split_values)
        error = np.nan_to_num(self.standard_error) * np.sqrt(count + 1)
        unit_count = max(self.rows.unit_count / count, count)
        floor = make_interval(self.value, error, unit_count, 0, self.bounds, level)
        return min(ends[0], floor[0]), max(ends[1], floor[1])

    def __sub__(self, other: Self) -> Score:
        """Return the paired difference from a score on the same rows."""
        rows = self.rows - other.rows
        training_set = None
        if self.training_set and other.training_set:
            training_set = self.training_set - other.training_set
        shift = None
        extra_error = 0.0
        if self.shift is not None and other.shift is not None:
            shift = self.shift - other.shift
            # Models that rarely disagree on a label may agree on all these rows. Count
            # one more disagreement, unless the half-sample fits show none either.
            if not training_set or training_set.noise.any() or rows.influences.any():
                extra_error = self.resolution
        bounds = (-np.inf, np.inf)
        score = Score(rows, bounds, self.resolution, training_set, shift, extra_error)
        if not (self.is_forecast and other.is_forecast):
            return score
        assert self.split_values is not None and other.split_values is not None
        return replace(
            score,
            extra_error=self.resolution,
            split_values=self.split_values - other.split_values,
            is_forecast=True,
        )


def score_predictions(
    metric: Metric,
    predictions: Predictions | HeldOutPredictions,
    rows: EvaluationData,
    *,
    by_split: bool = False,
) -> Score:
    """Score one fit's predictions for ``rows``, or those of a cross-validation.

    The standard error is that of the rows. ``by_split`` also scores each split.
    """
    rows = metric.apply_weights(rows)
    repeats: Iterable[PredictionSets]
    if isinstance(predictions, HeldOutPredictions):
        plan = predictions.plan
        assert isinstance(plan, CrossValidationPlan)
        repeats = (predictions.get_sets(rows, splits) for splits in plan.repeats)
        pools = _can_pool_splits(metric, plan, rows.target)
    else:
        repeats = [PredictionSets.from_fits(rows, [predictions])]
        pools = True
    sums = []
    split_values = []
    for sets in repeats:
        sums.append(sum_all_sets(metric, sets, pools=pools))
        if by_split:
            split_values.append(metric.score_sets(sets))
    return Score(
        RowComponent.from_repeats(UnitSums.concatenate(sums)),
        metric.bounds,
        metric.get_resolution(rows.target),
        split_values=np.concatenate(split_values) if by_split else None,
    )


def _can_pool_splits(
    metric: Metric, plan: CrossValidationPlan, target: Targets
) -> bool:
    """Tell whether to score a repeat's rows together, rather than split by split.

    Each fit shifts its predictions, so the AUC compares rows within a split. Small
    splits would bias other ranking metrics more than the shifts do, unless the splits
    are time windows, single rows, or groups that mostly have one class.
    """
    if not ranks_across_groups(metric):
        return True
    if plan.is_forward or len(plan.splits.test_rows) == len(plan.splits):
        return False
    if isinstance(metric, OverallAUC) or is_binary_auc(metric, target):
        return isinstance(metric, OverallAUC)
    return target.groups is None or get_mixed_group_fraction(target) > 0.5
