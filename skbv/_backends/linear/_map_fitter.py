"""Fits the imputers, encoders and scalers of many replicates at once."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from skbv._backends._algebra import MEMORY_SIZE
from skbv._backends._requirements import require
from skbv._backends.linear._map import LinearMap
from skbv._backends.linear._statistics import Statistics
from skbv._backends.preprocessing._encodings import Encodings


@np.errstate(all="ignore")  # A map that is not finite is marked as invalid.
def fit_map(statistics: Statistics) -> LinearMap:
    """Return the preprocessing that each replicate would fit on its own rows."""
    return _MapFitter(statistics).fit()


class _MapFitter:
    def __init__(self, statistics: Statistics) -> None:
        self.statistics = statistics
        self.design = design = statistics.design
        self.basis = basis = design.basis
        self.sizes = statistics.sizes[:, None]
        # Plain numbers have no indicators, whose sums would take a pass over the rows.
        sums = statistics.moments[0] if design.is_mixed else np.empty(0)
        self.encodings = encodings = Encodings(basis, sums, statistics.sizes)
        self.merges = encodings.merges | {
            slot.missing: (slot.start, self._compute_fill_values(index))
            for index, slot in enumerate(basis.slots)
            if slot.feature.imputer
            and slot.categories is None
            and design.may_be_missing[index]
        }
        shape = len(self.sizes), len(self.merges)
        targets = np.empty(shape, dtype=np.intp)
        factors = np.empty(shape)
        for index, merge in enumerate(self.merges.values()):
            targets[:, index], factors[:, index] = merge
        factors[~encodings.is_valid] = 0
        self.centers = np.zeros(basis.width)
        self.centers[[slot.start for slot in basis.slots]] = basis.centers
        self.map = LinearMap(
            offset=design.offset,
            sources=np.array(list(self.merges), dtype=np.intp),
            targets=targets,
            factors=factors,
            is_kept=encodings.is_kept,
            shifts=np.tile(-self.centers, (len(self.sizes), 1)),
            scales=np.ones(encodings.is_kept.shape),
            is_valid=encodings.is_valid,
            is_sparse=np.zeros(len(self.sizes), dtype=bool),
        )

    def fit(self) -> LinearMap:
        mapping = self.map
        for slot_indices, scalers in self.basis.group_by_scalers():
            for scaler in scalers:
                self._apply_scaler(scaler, slot_indices)
        is_finite = np.isfinite(mapping.scales + mapping.shifts).all(axis=1)
        mapping.scales[~is_finite] = 1
        mapping.shifts[~is_finite] = 0
        if self.basis.sparse_threshold > 0:
            mapping.is_sparse[:] = self.encodings.is_sparse(self._merged_moments[0])
        return replace(mapping, is_valid=mapping.is_valid & is_finite)

    def _compute_fill_values(self, slot_index: int) -> np.ndarray | float:
        """Return what replaces a missing number, minus the column's center."""
        slot = self.basis.slots[slot_index]
        center = self.basis.centers[slot_index]
        imputer = slot.feature.imputer
        if imputer.strategy == "constant":
            require(not isinstance(imputer.fill_value, str), "fill_value is a string")
            return (imputer.fill_value or 0) - center
        observed_counts = self.sizes - self.encodings.get_sum(slot.missing)[:, None]
        if imputer.strategy == "mean":
            return self.encodings.get_sum(slot.start) / observed_counts[:, 0]
        if imputer.strategy == "median":
            ranks = (observed_counts + np.array([-1, 0])) // 2
            return self._find_observed(slot_index, ranks).mean(axis=1)
        values, codes = np.unique(self.design.table[:, slot_index], return_inverse=True)
        require(
            len(values) * len(self.sizes) <= 4 * MEMORY_SIZE,
            "strategy='most_frequent' is applied to too many distinct numbers",
        )
        counts = self.statistics.count_codes(codes)[:, ~np.isnan(values)]
        return values[counts.argmax(axis=1)] - center

    def _find_observed(self, slot_index: int, ranks: np.ndarray) -> np.ndarray:
        """Return the values of these ranks among each replicate's observed numbers."""
        order = self.design.get_order(slot_index)
        ranks = np.maximum(ranks, 0).astype(np.intp)
        rows = order[self.statistics.find_ranks(order, ranks)]
        return self.design.table[rows, slot_index] - self.basis.centers[slot_index]

    @cached_property
    def _merged_moments(self) -> np.ndarray:
        moments = self.statistics.moments.swapaxes(0, 1).copy()
        mapping = self.map.restrict(self.design.training_width)
        # Two columns that are merged are never both nonzero in a row.
        squares = replace(mapping, factors=mapping.factors**2).merge(moments[:, 1:])
        return np.hstack([mapping.merge(moments[:, :1]), squares]).swapaxes(0, 1)

    def _apply_scaler(self, scaler: Any, slot_indices: list[int]) -> None:
        slots = [self.basis.slots[index] for index in slot_indices]
        columns = [i for slot in slots for i in range(slot.start, slot.stop)]
        shifts = self.map.shifts[:, columns]
        scales = self.map.scales[:, columns]

        def replace_zeros(spreads: np.ndarray) -> np.ndarray:
            # A scaler leaves the scale of a constant column unchanged.
            is_constant = spreads < 10 * self.design.epsilon * scales
            return np.where(is_constant, scales, spreads)

        if type(scaler) is StandardScaler:
            if scaler.with_mean:
                shifts = self._merged_moments[0][:, columns] / self.sizes
            if scaler.with_std:
                deviations = self._compute_deviations(columns)
                scales = np.where(deviations == 0, scales, deviations)
        elif type(scaler) is MinMaxScaler:
            low, high = self._compute_quantiles(slot_indices, [0, 1])
            scales = replace_zeros(high - low) / np.ptp(scaler.feature_range)
            shifts = low - scaler.feature_range[0] * scales
        elif type(scaler) is MaxAbsScaler:
            extremes = self._compute_quantiles(slot_indices, [0, 1])
            scales = replace_zeros(abs(extremes - shifts).max(axis=0))
        else:
            levels = np.divide(scaler.quantile_range, 100)
            low, high, median = self._compute_quantiles(slot_indices, [*levels, 0.5])
            shifts = median if scaler.with_centering else shifts
            if scaler.with_scaling:
                unit = np.ptp(ndtri(levels)) if scaler.unit_variance else 1
                scales = replace_zeros(high - low) / unit
        self.map.shifts[:, columns] = shifts
        self.map.scales[:, columns] = scales

    def _compute_deviations(self, columns: list[int]) -> np.ndarray:
        """Return standard deviations, or NaN where rounding would decide them."""
        sums, squares, magnitudes = self._merged_moments[..., columns]
        variances = (squares - sums**2 / self.sizes) / self.sizes
        # StandardScaler treats a column as constant at half of this deviation.
        rounding = 2 * np.finfo(float).eps * self.sizes * self.centers[columns]
        limits = self.design.resolution * magnitudes / self.sizes + rounding**2
        is_exact = (magnitudes == 0) | self.basis.is_binary[columns]
        variances[(variances <= limits) & ~is_exact] = np.nan
        return np.sqrt(variances)

    def _compute_quantiles(
        self, slot_indices: list[int], levels: list[float]
    ) -> np.ndarray:
        """Return merged columns' quantiles, as (n_levels, n_replicates, n_columns)."""
        positions = (self.sizes - 1) * np.array(levels)
        ranks = np.hstack([np.floor(positions), np.ceil(positions)])
        values = [self._find_merged(index, ranks) for index in slot_indices]
        below, above = np.split(np.concatenate(values, axis=2), 2, axis=1)
        return (below + (positions % 1)[..., None] * (above - below)).swapaxes(0, 1)

    def _find_merged(self, slot_index: int, ranks: np.ndarray) -> np.ndarray:
        """Return the values of these ranks in each of a slot's merged columns."""
        slot = self.basis.slots[slot_index]
        if self.basis.is_binary[slot.start]:
            ones = self._merged_moments[0][:, slot.start : slot.stop]
            return (ranks[..., None] >= (self.sizes - ones)[:, None]).astype(float)
        values = self._find_observed(slot_index, ranks)
        missing_counts = self.encodings.get_sum(slot.missing)[:, None]
        if missing_counts.any():
            # The imputed values form one run, somewhere among the observed ones.
            lower = self._find_observed(slot_index, ranks - missing_counts)
            lower[ranks < missing_counts] = -np.inf
            values[ranks >= self.sizes - missing_counts] = np.inf
            fill_values = np.reshape(self.merges[slot.missing][1], (-1, 1))
            values = np.clip(fill_values, lower, values)
        return values[..., None]
