"""The score of each group or split, with an interval from its own rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._metrics._base import Metric
from skbv._metrics._intervals import Interval, make_interval
from skbv._metrics._prediction_sets import HeldOutPredictions, PredictionSets, divide
from skbv._risk._report import GroupScores, RiskEstimate

# Yields the sets of each repeat of the splits, for rows with a metric's weights.
type RepeatIterator = Callable[[EvaluationData], Iterable[PredictionSets]]

_MIN_INTERVAL_ROW_COUNT = 5
# Ordered rows are dependent, and a scorer's jackknife costs one call for each unit.
# In both cases, the units are this many blocks of rows.
_BLOCK_COUNT = 10
_MAX_JACKKNIFE_CALL_COUNT = 400


@dataclass(frozen=True)
class SubsetScorer:
    """Scores subsets of ``rows``. ``overall`` has each metric's estimate on all."""

    metrics: Sequence[Metric]
    rows: EvaluationData
    overall: dict[str, RiskEstimate]
    positive_code: int | None
    confidence_level: float | None
    is_ordered: bool = False

    def score_groups(self, iter_repeats: RepeatIterator, labels: Any) -> GroupScores:
        """Return each group's mean score over the repeats, given each row's label."""
        unique = np.unique(labels)
        # tolist would convert dates to integers.
        keys = list(unique) if unique.dtype.kind in "mM" else unique.tolist()
        return self._score(iter_repeats, attrgetter("groups"), keys, "group")

    def score_splits(self, predictions: HeldOutPredictions, kind: str) -> GroupScores:
        count = len(predictions.offsets) - 1
        return self._score(
            lambda rows: [predictions.get_sets(rows, slice(0, count))],
            attrgetter("fit_indices"),
            list(range(count)),
            kind,
        )

    def _score(
        self,
        iter_repeats: RepeatIterator,
        get_codes: Callable[[PredictionSets], np.ndarray],
        labels: list[Any],
        kind: str,
    ) -> GroupScores:
        target = self.rows.target
        pairs = [get_codes(s) * len(target) + s.rows for s in iter_repeats(self.rows)]
        codes, rows = np.divmod(np.unique(np.concatenate(pairs)), len(target))
        sizes = np.bincount(codes, minlength=len(labels))
        scored = np.flatnonzero(sizes)

        def label_values(values: Sequence[Any]) -> dict[Any, Any]:
            return {labels[code]: values[code] for code in scored}

        events = None
        if target.n_classes == 2:
            is_event = target.y[rows] == (0 if self.positive_code == 0 else 1)
            counts = np.bincount(codes[is_event], minlength=len(labels))
            events = label_values(counts.tolist())
        by_metric = {}
        intervals = {}
        for metric in self.metrics:
            repeats = iter_repeats(metric.apply_weights(self.rows))
            values, ends = self._score_metric(metric, repeats, get_codes, sizes)
            by_metric[metric.name] = label_values(values)
            intervals[metric.name] = label_values(ends)
        return GroupScores(
            by_metric,
            intervals,
            label_values(sizes.tolist()),
            events,
            self.overall,
            kind,
            self.confidence_level,
        )

    def _score_metric(
        self,
        metric: Metric,
        repeats: Iterable[PredictionSets],
        get_codes: Callable[[PredictionSets], np.ndarray],
        sizes: np.ndarray,
    ) -> tuple[list[float], list[Interval | None]]:
        metric = metric.get_subset_metric()
        level = self.confidence_level
        has_intervals = level is not None and not (
            metric.calls_scorer
            and len(sizes) * _BLOCK_COUNT > _MAX_JACKKNIFE_CALL_COUNT
        )
        # For each subset: its score, variance, number of units and skewness.
        sums = np.zeros((len(sizes), 4))
        counts = np.zeros(len(sizes))
        for sets in repeats:
            if metric.calls_scorer:  # One repeat is enough for each subset.
                sets = sets.take(np.flatnonzero(counts[get_codes(sets)] == 0))
            if not len(sets.rows):
                continue
            sets, _ = sets.subdivide(get_codes(sets))
            codes = np.empty(sets.set_count, dtype=np.intp)
            codes[sets.set_indices] = get_codes(sets)
            moments = np.full((sets.set_count, 4), np.nan)
            if has_intervals:
                moments = self._compute_moments(metric, sets)
            else:
                moments[:, 0] = metric.score_sets(sets)
            is_defined = ~np.isnan(moments[:, 0])
            np.add.at(sums, codes[is_defined], moments[is_defined])
            np.add.at(counts, codes[is_defined], 1)
        means = divide(sums, counts[:, None])
        intervals: list[Interval | None] = [None] * len(sizes)
        is_known = np.isfinite(means).all(axis=1) & (sizes >= _MIN_INTERVAL_ROW_COUNT)
        for code in np.flatnonzero(is_known):
            assert level is not None
            value, variance, unit_count, skewness = means[code].tolist()
            intervals[code] = make_interval(
                value, variance**0.5, unit_count, skewness, metric.bounds, level
            )
        return means[:, 0].tolist(), intervals

    def _compute_moments(self, metric: Metric, sets: PredictionSets) -> np.ndarray:
        """Return a row for each set, with the columns of ``_score_metric``."""
        units = sets.rows
        if self.is_ordered or metric.calls_scorer:
            sizes = np.bincount(sets.set_indices)
            order = np.lexsort([sets.rows, sets.set_indices])
            positions = np.argsort(order) - sets.broadcast(sizes.cumsum() - sizes)
            units = positions % _BLOCK_COUNT
            if self.is_ordered:  # The method of batch means.
                units = positions * _BLOCK_COUNT // sets.broadcast(sizes)
        values, influences, fractions = metric.linearize(sets, units)
        cells, parents = sets.subdivide(units)
        influences = cells.sum(influences)
        squares = np.bincount(parents, influences**2)
        # Kish's effective number of units, which also gives Bessel's correction.
        concentration = np.bincount(parents, cells.sum(fractions) ** 2)
        variances = divide(squares, (1 - concentration).round(9))
        skewness = np.nan_to_num(
            divide(np.bincount(parents, influences**3), squares**1.5)
        )
        return np.column_stack([values, variances, divide(1, concentration), skewness])
