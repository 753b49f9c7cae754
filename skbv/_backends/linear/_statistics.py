"""The statistics that preprocessing needs, for many replicates at once."""

from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from skbv._backends.linear._design import Design

_RUN_LENGTH = 32  # Counts are summed in runs of rows, and only one run row by row.


class Statistics(Protocol):
    """``sizes`` has each replicate's row count. Results have a row for each."""

    design: Design
    sizes: np.ndarray

    @property
    def moments(self) -> np.ndarray:
        """The columns' sums, their sums of squares, and the scale of their rounding."""

    def count_codes(self, codes: np.ndarray) -> np.ndarray:
        """Return how many rows have each code."""

    def find_ranks(self, order: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Return the position in ``order`` of each replicate's row of a given rank."""


class ResampleStatistics:
    """For replicates that hold each row as often as a row of ``counts`` says."""

    def __init__(self, design: Design, counts: np.ndarray) -> None:
        self.design = design
        self.sizes = counts.sum(axis=1)
        self._counts = counts

    @cached_property
    def moments(self) -> np.ndarray:
        return self.design.matrix.compute_moments(self._counts)[[0, 1, 1]]

    @cached_property
    def _counts_by_row(self) -> np.ndarray:
        """The counts, transposed and compact, with a last row of zeros."""
        counts = self._counts.astype(np.min_scalar_type(self._counts.max()))
        return np.ascontiguousarray(np.pad(counts, [(0, 0), (0, 1)]).T)

    def count_codes(self, codes: np.ndarray) -> np.ndarray:
        indicators = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
        return (indicators @ self._counts_by_row[:-1]).T

    def find_ranks(self, order: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        counts = self._counts_by_row
        replicates = np.arange(len(ranks))[:, None]
        padded = np.append(order, np.full(-len(order) % _RUN_LENGTH, len(order)))
        runs = counts.take(padded, axis=0).reshape(-1, _RUN_LENGTH, len(ranks))
        dtype = np.min_scalar_type(_RUN_LENGTH * np.iinfo(counts.dtype).max)
        run_totals = runs.sum(axis=1, dtype=dtype).T
        run_ends = run_totals.cumsum(axis=1, dtype=np.intp)
        run = (run_ends[:, None, :-1] <= ranks[..., None]).sum(axis=2)
        ranks = ranks - run_ends[replicates, run] + run_totals[replicates, run]
        cumulative = runs[run, :, replicates].cumsum(axis=2, dtype=np.intp)
        offsets = (cumulative <= ranks[..., None]).sum(axis=2)
        return np.minimum(run * _RUN_LENGTH + offsets, len(order) - 1)


class LeaveOneOutStatistics:
    """For replicates that each lack one of ``rows``, whose ``columns`` it holds."""

    def __init__(self, design: Design, rows: slice | np.ndarray) -> None:
        self.design = design
        self._rows = np.arange(len(design))[rows]
        self.columns = design.expand(rows)
        self.sizes = np.full(len(self._rows), len(design) - 1)

    @cached_property
    def moments(self) -> np.ndarray:
        sums, squares = self.design.full_moments
        parts = sums - self.columns, squares - self.columns**2, squares
        return np.array(np.broadcast_arrays(*parts))

    def count_codes(self, codes: np.ndarray) -> np.ndarray:
        counts = np.tile(np.bincount(codes), (len(self._rows), 1))
        counts[np.arange(len(counts)), codes[self._rows]] -= 1
        return counts

    def find_ranks(self, order: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        positions = np.empty_like(order)
        positions[order] = np.arange(len(order))
        shifted = np.where(ranks >= positions[self._rows, None], ranks + 1, ranks)
        return np.minimum(shifted, len(order) - 1)
