"""Each replicate's preprocessing, as a linear map from the basis to its features.

Imputing and encoding *merge* columns: the indicator of a missing number is added to
that number's column, times the replicate's median, and that of an infrequent category
to the column of all infrequent ones. Scaling then shifts and divides each merged
column. With an intercept, that only changes the penalty on its coefficient.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.sparse import csr_array


@dataclass(frozen=True)
class LinearMap:
    """Arrays have a row for each replicate, except ``sources``, which all share.

    Merge m adds ``factors[:, m]`` times the column ``sources[m]`` to the column
    ``targets[:, m]``. A replicate has only the columns marked in ``is_kept``, and its
    features are ``(merged - shifts) / scales``, in a sparse matrix if ``is_sparse``.
    """

    offset: int
    sources: np.ndarray
    targets: np.ndarray
    factors: np.ndarray
    is_kept: np.ndarray
    shifts: np.ndarray
    scales: np.ndarray
    is_valid: np.ndarray
    is_sparse: np.ndarray

    def take(self, replicates: slice | np.ndarray | list[int]) -> LinearMap:
        arrays = (getattr(self, field.name)[replicates] for field in fields(self)[2:])
        return LinearMap(self.offset, self.sources, *arrays)

    def restrict(self, width: int) -> LinearMap:
        """Return the map for rows that use only the first ``width`` columns."""
        is_used = (self.sources < width) & self.factors.any(axis=0)
        return replace(
            self,
            sources=self.sources[is_used],
            targets=self.targets[:, is_used],
            factors=self.factors[:, is_used],
        )

    @property
    def penalties(self) -> np.ndarray:
        """The factors of an L2 penalty on the merged columns' coefficients."""
        penalties = self.scales**2
        penalties[:, : self.offset] = 0
        return penalties

    def merge(self, values: np.ndarray) -> np.ndarray:
        """Merge the last axis of an array of shape (n_replicates, n, n_columns).

        The result is a view of ``values``, which this overwrites.
        """
        merged = values[..., : self.is_kept.shape[1]]
        by_column = merged.swapaxes(1, 2)
        if len(self.sources):
            added = values[..., self.sources].swapaxes(1, 2) * self.factors[..., None]
            np.add.at(by_column, (np.arange(len(values))[:, None], self.targets), added)
        if not self.is_kept.all():
            by_column[~self.is_kept] = 0
        return merged

    def merge_grams(self, grams: np.ndarray) -> np.ndarray:
        """Merge both axes of Gram matrices, overwriting them."""
        return self.merge(self.merge(grams).swapaxes(1, 2)).swapaxes(1, 2)

    def unmerge(self, solutions: np.ndarray, width: int) -> np.ndarray:
        """Return the coefficients on the basis columns that give the same scores."""
        if width == self.is_kept.shape[1] and self.is_kept.all():
            return solutions
        result = np.zeros((*solutions.shape[:2], width))
        result[..., : self.is_kept.shape[1]] = solutions * self.is_kept[:, None]
        if len(self.sources):
            replicates = np.arange(len(result))[:, None]
            added = result[replicates, :, self.targets] * self.factors[..., None]
            result[..., self.sources] += added.swapaxes(1, 2)
        return result

    def unscale(self, coefficients: np.ndarray) -> np.ndarray:
        """Turn the model's own coefficients into those of the merged columns."""
        result = coefficients * (self.is_kept / self.scales)[:, None]
        if self.offset:
            result[..., 0] -= (result @ self.shifts[..., None])[..., 0]
        return result

    def to_matrix(self, width: int) -> csr_array:
        """Return the first replicate's map from ``width`` columns to its features."""
        first = self.restrict(width)
        columns = np.arange(self.is_kept.shape[1])
        # The basis's column of ones carries the shifts.
        sources = np.r_[columns, first.sources, np.zeros_like(columns)]
        targets = np.r_[columns, first.targets[0], columns]
        values = np.r_[np.ones(len(columns)), first.factors[0], -first.shifts[0]]
        is_output = first.is_kept[0] & (columns >= self.offset)
        is_entry = is_output[targets] & (values != 0)
        values = (values / first.scales[0, targets])[is_entry]
        outputs = (is_output.cumsum() - 1)[targets[is_entry]]
        indices = sources[is_entry].astype(np.int32), outputs.astype(np.int32)
        return csr_array((values, indices), (width, int(is_output.sum())))
