"""Duplicated rows, told apart from the natural repeats of discrete features."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from skbv._data._hashing import combine_hashes, hash_rows, iter_numeric_tables
from skbv._data._rows import count_rows, take_rows

# A column with at least this many distinct values counts as continuous.
_MIN_CONTINUOUS_LEVELS = 20
# A repeat is a duplicate if chance would give its row fewer repeats than this.
_MAX_EXPECTED_REPEATS = 0.01
_MAX_COLUMNS = 200
_SAMPLE_ROW_COUNT = 200


def count_occurrences(values: np.ndarray) -> np.ndarray:
    """Return, for each element, how often its value occurs."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[inverse]


def has_continuous_feature(X: Any) -> bool:
    step = count_rows(X) // _SAMPLE_ROW_COUNT + 1
    sample = take_rows(X, slice(None, None, step))
    return any(_is_continuous(column) for column in _select_columns(sample))


def find_duplicates(X: Any, y: np.ndarray) -> np.ndarray:
    """Return a mask of the rows with an exact repeat that chance does not explain."""
    _, first_rows, inverse, counts = np.unique(
        combine_hashes(hash_rows(X)[0], y),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    is_repeated = counts > 1
    if not is_repeated.any():
        return is_repeated[inverse]
    columns = _select_columns(take_rows(X, first_rows))
    if not any(_is_continuous(column) for column in columns):
        return np.zeros(len(y), dtype=bool)
    columns += _select_columns(y[first_rows])
    expected_repeats = _estimate_expected_repeats(columns, counts)
    return (is_repeated & (expected_repeats < _MAX_EXPECTED_REPEATS))[inverse]


def _estimate_expected_repeats(
    columns: list[np.ndarray], counts: np.ndarray
) -> np.ndarray:
    """Return how many repeats chance gives each distinct row, which occurs ``counts``.

    For independent columns, that is n times the product of the frequencies of its
    values. Correlated columns repeat more, which shows in the rows that differ in one
    column only: their number times that column's frequency is a second estimate.
    """

    def count_matches(values: np.ndarray) -> np.ndarray:
        codes = np.unique(values, return_inverse=True)[1]
        return np.bincount(codes, counts)[codes]

    row_count = counts.sum()
    factors = np.random.default_rng(0).integers(
        2**63, size=len(columns), dtype=np.uint64
    )
    column_hashes = [
        hash_rows(c)[0] * (2 * f + 1) for c, f in zip(columns, factors, strict=True)
    ]
    row_hashes = np.sum(column_hashes, axis=0)
    if_independent = np.full(len(counts), float(row_count))
    from_neighbors = np.zeros(len(counts))
    for column, hashes in zip(columns, column_hashes, strict=True):
        value_counts = count_matches(column)
        if _is_continuous(column):  # A row's repeats are no evidence that it can recur.
            value_counts -= counts
        frequencies = value_counts / row_count
        if_independent *= frequencies
        neighbor_counts = count_matches(row_hashes - hashes) - counts
        from_neighbors = np.maximum(from_neighbors, neighbor_counts * frequencies)
    return np.maximum(if_independent, from_neighbors)


def _is_continuous(column: np.ndarray) -> bool:
    return len(np.unique(column)) >= _MIN_CONTINUOUS_LEVELS


def _select_columns(X: Any) -> list[np.ndarray]:
    """Return up to ``_MAX_COLUMNS`` numeric columns: the densest of a sparse matrix."""
    columns: list[np.ndarray] = []
    for table in iter_numeric_tables(X):
        if issparse(table):
            densest = np.argsort(-table.count_nonzero(axis=0))[:_MAX_COLUMNS]
            table = table[:, densest].toarray()
        columns.extend(table.T[:_MAX_COLUMNS])
    return columns[:_MAX_COLUMNS]
