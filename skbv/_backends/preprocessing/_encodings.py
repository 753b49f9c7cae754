"""Which columns each replicate's encoders and missing-value indicators output."""

from numbers import Integral
from typing import Any

import numpy as np

from skbv._backends.preprocessing._basis import (
    Basis,
    Slot,
    groups_infrequent,
    groups_unknown,
    is_sparse_encoder,
)


class Encodings:
    """Derived from each replicate's row count and its sums of the basis columns.

    A replicate has only the columns marked in ``is_kept``. ``merges`` maps an indicator
    that counts as another category to that category's column, and to the factor, 0 or
    1, with which each replicate adds it. An invalid replicate needs a real fit.
    """

    def __init__(self, basis: Basis, sums: np.ndarray, sizes: np.ndarray) -> None:
        self._basis = basis
        self._sums = sums
        self._sizes = sizes
        self.is_kept = np.ones((len(sizes), basis.width), dtype=bool)
        self.is_valid = sizes > 0
        self.merges: dict[int, tuple[Any, Any]] = {}
        for slot in basis.slots:
            if slot.feature.is_indicator:
                self.is_kept[:, slot.start] = self.get_sum(slot.start) > 0
                continue
            if slot.feature.imputer is not None:  # It would drop an empty column.
                self.is_valid &= self.get_sum(slot.missing) < sizes
            if slot.categories is not None:
                self._fit_encoder(slot, len(slot.categories))

    def get_sum(self, column: int) -> np.ndarray:
        if 0 <= column < self._basis.training_width:
            return self._sums[:, column]
        return np.zeros(len(self._sizes))

    def is_sparse(self, merged_sums: np.ndarray) -> np.ndarray:
        """Apply ColumnTransformer's rule, in which dense branches count in full."""
        basis = self._basis
        entry_counts = np.where(self.is_kept, self._sizes[:, None], 0.0)
        size = entry_counts[:, basis.offset :].sum(axis=1)
        for slot in basis.slots:
            if is_sparse_encoder(slot.feature.encoder):
                columns = slice(slot.start, slot.stop)
                entry_counts[:, columns] = merged_sums[:, columns]
        density = entry_counts[:, basis.offset :].sum(axis=1) / size
        return density < basis.sparse_threshold

    def _fit_encoder(self, slot: Slot, category_count: int) -> None:
        encoder = slot.feature.encoder
        replicates = np.arange(len(self._sizes))
        stop = slot.start + category_count  # The column of infrequent categories.
        counts = self._sums[:, slot.start : stop].copy()
        modes = counts.argmax(axis=1)
        imputes_mode = slot.missing >= self._basis.width
        if imputes_mode:
            counts[replicates, modes] += self.get_sum(slot.missing)
            if slot.feature.categories is not None:  # Ties go by value, not position.
                is_mode = counts >= counts.max(axis=1, keepdims=True)
                self.is_valid &= is_mode.sum(axis=1) == 1
        is_kept = self.is_kept[:, slot.start : slot.stop]
        if slot.feature.categories is None:
            is_kept[:, :category_count] = counts > 0
        if encoder.handle_unknown == "error":  # Only a real fit can raise the error.
            self.is_valid &= is_kept[:, :category_count].all(axis=1)
        if groups_infrequent(encoder):
            is_grouped = _find_infrequent(encoder, counts, self._sizes[:, None])
            is_kept[:, :-1] &= ~is_grouped
            is_kept[:, -1] = is_grouped.any(axis=1)
            modes[is_grouped[replicates, modes]] = category_count
            if groups_unknown(encoder):
                is_grouped |= counts == 0
                self.merges[slot.unknown] = stop, 1
            for index in np.flatnonzero(is_grouped.any(axis=0)).tolist():
                self.merges[slot.start + index] = stop, is_grouped[:, index]
        if imputes_mode:
            self.merges[slot.missing] = slot.start + modes, 1
        if encoder.drop is not None:
            drops = (is_kept.sum(axis=1) == 2) | (encoder.drop == "first")
            is_kept[replicates[drops], is_kept.argmax(axis=1)[drops]] = False


def _find_infrequent(encoder: Any, counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    minimum = encoder.min_frequency or 0
    is_rare = counts < (minimum if isinstance(minimum, Integral) else minimum * sizes)
    if (maximum := encoder.max_categories) is not None:
        has_excess = ((counts > 0) & ~is_rare).sum(axis=1, keepdims=True) >= maximum
        ranks = counts.argsort(axis=1, kind="stable").argsort(axis=1)
        is_rare |= has_excess & (ranks <= counts.shape[1] - maximum)
    return is_rare & (counts > 0)
