"""Detect duplicated rows, which would leak from the search into its test."""

from dataclasses import replace
from typing import Any

import numpy as np

from skbv._data._duplicates import count_occurrences, find_duplicates
from skbv._data._hashing import combine_hashes, hash_rows
from skbv._data._rows import check_rows, take_rows
from skbv._decomposition._row_terms import RowTerms

# Data sets with natural duplicates stay well below this.
_MAX_DUPLICATE_FRACTION = 1 / 3
# The errors of true duplicates differ only by Monte Carlo error.
_MIN_INTRACLASS_CORRELATION = 3 / 4
_SCREENED_ROW_COUNT = 20_000


def group_duplicates(terms: RowTerms, X: Any) -> RowTerms:
    """Make a group of each row and its repeats, if the rows were duplicated.

    Otherwise the searched rows would recur among the test rows, and confirm any rule.
    """
    target = terms.target
    if target.groups is not None or not _may_have_duplicates(X, target.y):
        return terms
    is_duplicate = find_duplicates(X, target.y) & terms.is_counted
    if is_duplicate.mean() <= _MAX_DUPLICATE_FRACTION:
        return terms
    hashes, codes = np.unique_inverse(hash_rows(X)[0][is_duplicate])
    # X may omit features. Rows that differ in those have different errors too.
    errors = terms.pointwise["error"][is_duplicate]
    residuals = errors - (np.bincount(codes, errors) / np.bincount(codes))[codes]
    within_variance = residuals @ residuals / max(len(errors) - len(hashes), 1)
    if within_variance >= (1 - _MIN_INTRACLASS_CORRELATION) * errors.var():
        return terms
    groups = np.empty(len(target), dtype=int)
    groups[is_duplicate] = codes
    groups[~is_duplicate] = len(hashes) + np.arange(np.sum(~is_duplicate))
    return replace(terms, target=replace(target, groups=groups))


def _may_have_duplicates(X: Any, y: np.ndarray) -> bool:
    """Screen a sample of the rows, which is much faster than hashing all of them."""
    if len(y) <= _SCREENED_ROW_COUNT:
        return True
    rows = np.random.default_rng(0).choice(len(y), _SCREENED_ROW_COUNT, replace=False)
    hashes = combine_hashes(hash_rows(take_rows(check_rows(X, "X"), rows))[0], y[rows])
    # A row's repeat is sampled with probability len(rows) / len(y). Halving the
    # expected fraction allows for sampling error.
    expected_fraction = _MAX_DUPLICATE_FRACTION * len(rows) / len(y)
    return bool(np.mean(count_occurrences(hashes) > 1) > expected_fraction / 2)
