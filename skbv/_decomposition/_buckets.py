"""Sums over replicates, kept in a few buckets to estimate their Monte Carlo error.

A statistic is computed once from all buckets, and again from subsets of them. Subsets
are given as a 0/1 matrix of shape (subset, bucket), whose first subset has all buckets.
"""

import numpy as np
from scipy.linalg import hadamard

from skbv._data._predictions import Rows

MIN_BUCKETS = 4


class BucketedSums:
    """For each bucket and evaluated row, a replicate count and ``size`` sums.

    The replicate or draw with index i belongs to bucket ``i % bucket_count``.
    """

    def __init__(
        self, bucket_count: int, row_count: int, size: int, dtype: type = float
    ) -> None:
        self.counts = np.zeros((bucket_count, row_count), dtype=np.float32)
        self.sums: np.ndarray = np.zeros((bucket_count, row_count, size), dtype=dtype)
        self.replicate_count = 0
        # Fewer than the replicates, if several of them share an index.
        self.index_count = 0

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def used_bucket_count(self) -> int:
        return min(self.index_count, len(self))

    def add_counts(self, index: int, rows: Rows, batch_size: int = 1) -> np.ndarray:
        """Count consecutive replicates for distinct rows.

        Return a view of their buckets' sums, to which the caller adds their values.
        """
        self.replicate_count += batch_size
        self.index_count = max(self.index_count, index + batch_size)
        start = index % len(self)
        self.counts[start : start + batch_size, rows] += 1
        return self.sums[start : start + batch_size]

    def make_balanced_halves(self) -> np.ndarray:
        """Return the subsets of balanced repeated replication, if there are enough.

        Unlike the jackknife, it suits non-smooth statistics such as a majority vote.
        """
        order = floor_power_of_two(self.used_bucket_count)
        signs = hadamard(order)[:, np.arange(len(self)) % order]
        return (signs[: order if order >= MIN_BUCKETS else 1] > 0).astype(float)

    def make_jackknife_subsets(self) -> np.ndarray:
        """Return the subsets that each omit one bucket."""
        return np.vstack([np.ones(len(self)), 1 - np.eye(len(self))])

    def compute_jackknife_factor(self) -> float:
        """Return sqrt((k - 1) / k), for the mean number k of buckets that a row has."""
        per_row = np.count_nonzero(self.counts) / self.counts.any(axis=0).sum()
        return float(np.sqrt(1 - 1 / per_row))

    def compute_totals(
        self, subsets: np.ndarray, rows: slice = slice(None), size: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each subset's counts and its first ``size`` sums, for some rows."""
        # A product of mixed precisions takes ten times as long.
        counts = subsets.astype(np.float32) @ self.counts[:, rows]
        subsets = subsets.astype(self.sums.dtype)
        sums = np.tensordot(subsets, self.sums[:, rows, :size], axes=1)
        return counts.astype(float), sums.astype(float, copy=False)


def floor_power_of_two(value: int) -> int:
    return 1 << (value.bit_length() - 1)
