"""Recognize training rows among other rows, in any order and any container."""

from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binom, hypergeom

from skbv._data._duplicates import count_occurrences

# Equal rows are attributed to chance unless their p-value is below this.
_MATCH_SIGNIFICANCE_LEVEL = 1e-6
_RELABELING_SIGNIFICANCE_LEVEL = 0.01


class RowHashes(NamedTuple):
    """Each row's hash of its features, and of its features and target together."""

    features: np.ndarray
    rows: np.ndarray


def are_disjoint_arrays(X: Any, other: Any) -> bool:
    """Tell cheaply, from the first column, that two float arrays share no row."""
    return (
        all(
            type(array) is np.ndarray
            and array.dtype == float
            and array.ndim == 2
            and array.size
            for array in (X, other)
        )
        and not _isin(np.nan_to_num(other[:, 0]), np.nan_to_num(X[:, 0])).any()
    )


def find_training_rows(
    training: RowHashes, given: RowHashes, is_continuous: bool
) -> np.ndarray | None:
    """Return the training index of each given row, or -1 for a new row.

    Return None if the given rows hold no training rows. That is decided once for the
    whole set. The features alone then select the rows: selecting by the target would
    keep exactly those that a model that memorizes gets wrong. ``is_continuous`` tells
    whether the training rows have a continuous feature.
    """
    is_known = _isin(given.features, training.features)
    if not is_known.any():
        return None
    indices, paired_count = _pair_rows(training.rows, given.rows)
    if paired_count == len(given.rows) == len(training.rows):
        return indices
    if _is_relabeled(training, np.sum(is_known & (indices < 0)), len(is_known)):
        return None
    # A new row matches a training row about as often as a training row matches another.
    repeat_count = _count_repeated(training.features)
    given_repeat_count = _count_repeated(given.features)
    if given_repeat_count and not is_continuous:
        # Deduplicated training rows do not show that rate, but the given rows do.
        given_rate = given_repeat_count / len(is_known)
        repeat_count = max(repeat_count, round(given_rate * len(training.rows)))
    if (is_known.all() and not repeat_count) or _is_more_frequent(
        paired_count, len(is_known), repeat_count, len(training.rows)
    ):
        by_features, _ = _pair_rows(training.features, given.features)
        return np.where(indices < 0, by_features, indices)
    return None


def has_repeats(training: RowHashes, new: RowHashes) -> bool:
    """Tell whether training rows match each other far more often than new rows do."""
    known_count = int(_isin(new.rows, training.rows).sum())
    return _is_more_frequent(
        _count_repeated(training.rows), len(training.rows), known_count, len(new.rows)
    )


def _pair_rows(training: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, int]:
    """Pair equal hashes in order, using each training row once if possible.

    Return the training index of each given row or -1, and the number of distinct
    training rows used.
    """
    order = np.argsort(training, kind="stable")
    starts = np.searchsorted(training[order], given)
    counts = np.searchsorted(training[order], given, side="right") - starts
    # The rank of each given row among the given rows that equal it.
    given_order = np.argsort(given, kind="stable")
    ranks = np.argsort(given_order) - np.searchsorted(given[given_order], given)
    indices = order.take(starts + ranks % np.maximum(counts, 1), mode="clip")
    return np.where(counts > 0, indices, -1), int(np.sum(ranks < counts))


def _is_relabeled(training: RowHashes, conflict_count: int, row_count: int) -> bool:
    """Tell whether training features have new targets more often than by chance."""
    has_conflict = (count_occurrences(training.features) > 1) & (
        count_occurrences(training.rows) == 1
    )
    p_value = binom.sf(conflict_count - 1, row_count, has_conflict.mean())
    return bool(p_value < _RELABELING_SIGNIFICANCE_LEVEL)


def _isin(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Compute ``np.isin`` by binary search, which is several times faster."""
    reference = np.sort(reference)
    return reference.take(reference.searchsorted(values), mode="clip") == values


def _count_repeated(hashes: np.ndarray) -> int:
    return int(np.sum(count_occurrences(hashes) > 1))


def _is_more_frequent(
    count: int, total: int, other_count: int, other_total: int
) -> bool:
    """Run a one-sided Fisher's exact test of two proportions."""
    p_value = hypergeom.sf(count - 1, total + other_total, count + other_count, total)
    return bool(p_value < _MATCH_SIGNIFICANCE_LEVEL)
