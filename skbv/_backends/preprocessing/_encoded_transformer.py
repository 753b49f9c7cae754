"""A faster ColumnTransformer, whose output is bit for bit that of the real one.

The real one spends its time on frames and strings. This one works on the table that a
basis has read once, in which each category is a number.
"""

from copy import copy
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone

from skbv._backends._base import UnsupportedConfigurationError
from skbv._backends._requirements import require
from skbv._backends.preprocessing._basis import MixedBasis, make_mixed_basis
from skbv._backends.preprocessing._encodings import Encodings
from skbv._data._rows import take_rows
from skbv._utils._warnings import record_warnings

_COMPARED_ROW_COUNT = 1000


class _Layout(NamedTuple):
    """The real transformer's memory layout, which decides how sums are rounded."""

    branch_order: Literal["C", "F"]
    output_order: Any  # "C" or "F", or None if the output is sparse.
    output_type: type


class EncodedColumnTransformer(BaseEstimator):
    """It imputes only the slots that are marked in ``may_be_missing``."""

    def __init__(
        self, basis: MixedBasis, layout: _Layout, may_be_missing: np.ndarray
    ) -> None:
        self.basis = basis
        self.layout = layout
        self.may_be_missing = may_be_missing

    def __sklearn_clone__(self) -> EncodedColumnTransformer:
        return EncodedColumnTransformer(self.basis, self.layout, self.may_be_missing)

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: np.ndarray, y: Any = None) -> Any:
        basis = self.basis
        sums = basis.sum_columns(X)
        encodings = Encodings(basis, sums[None], np.array([len(X)]))
        (is_kept,) = encodings.is_kept
        require(encodings.is_valid[0] and is_kept.any(), "a resample lacks a value")
        # The column that each basis column is merged into. The last stands for none.
        targets = np.append(np.arange(basis.full_width), -1)
        for source, (target, factor) in encodings.merges.items():
            if np.all(factor):
                targets[source] = np.max(target)
        merged = np.bincount(targets[: len(sums)], sums, basis.width)[: basis.width]
        (is_sparse,) = encodings.is_sparse(np.where(is_kept, merged, 0)[None])
        is_expected_sparse = self.layout.output_order is None
        require(is_sparse == is_expected_sparse, "sparsity differs between resamples")
        self.n_features_out_ = int(is_kept.sum())
        output_indices = np.full(len(targets), -1, dtype=np.int32)
        output_indices[: basis.width][is_kept] = range(self.n_features_out_)
        self.output_indices_ = output_indices[targets]
        self.fill_values_ = {
            index: self._compute_fill_value(X[:, index], slot.feature.imputer)
            for index, slot in enumerate(basis.slots)
            if self.may_be_missing[index]
            and slot.feature.imputer
            and slot.categories is None
        }
        self.scalers_ = [
            (indices, [copy(scaler) for scaler in scalers])
            for indices, scalers in basis.group_by_scalers()
        ]
        return self._apply_steps(X, "fit_transform")

    def transform(self, X: np.ndarray) -> Any:
        return self._apply_steps(X, "transform")

    def _compute_fill_value(self, column: np.ndarray, imputer: Any) -> float:
        is_observed = ~np.isnan(column)
        if imputer.strategy == "median":
            observed = np.sort(column[is_observed])  # Faster than np.median.
            middle = len(observed) // 2
            return (observed[middle] + observed[-middle - 1]) / 2
        # NumPy sums a contiguous column pairwise, and any other sequentially.
        terms = np.where(is_observed, column, 0)
        total = terms.sum() if self.layout.branch_order == "F" else terms.cumsum()[-1]
        return total / is_observed.sum()

    def _apply_steps(self, table: np.ndarray, method: str) -> Any:
        values = np.ones(table.shape, order="F")
        indices = np.empty(table.shape, dtype=np.int32, order="F")
        for index, slot in enumerate(self.basis.slots):
            column = table[:, index]
            if slot.categories is None:
                indices[:, index] = self.output_indices_[slot.start]
                values[:, index] = column
            else:
                indices[:, index] = self.output_indices_.take(column.astype(np.intp))
        for index, fill_value in self.fill_values_.items():
            values[np.isnan(values[:, index]), index] = fill_value
        with config_context(skip_parameter_validation=True):
            for slots, scalers in self.scalers_:
                branch = np.asarray(values[:, slots], order=self.layout.branch_order)
                for scaler in scalers:
                    branch = getattr(scaler, method)(branch)
                values[:, slots] = branch
        shape = len(values), self.n_features_out_
        is_entry = indices >= 0
        if self.layout.output_order:
            output = np.zeros(shape, order=self.layout.output_order)
            output[np.nonzero(is_entry)[0], indices[is_entry]] = values[is_entry]
            return output
        is_entry &= values != 0
        indptr = np.append(0, is_entry.sum(axis=1)).cumsum(dtype=np.int32)
        entries = values[is_entry], indices[is_entry], indptr
        return self.layout.output_type(entries, shape)


def make_encoded_transformer(
    transformer: Any, X: Any, X_test: Any, has_unknown_rows: bool
) -> tuple[EncodedColumnTransformer, np.ndarray, np.ndarray]:
    """Return a replacement that a real fit confirms, and the tables of both inputs."""
    basis, table = make_mixed_basis([transformer], X, 0, allow_nan=True)
    features = [slot.feature for slot in basis.slots]
    require(
        basis.is_reproducible and not any(f.encoder and f.scalers for f in features),
        "only the ColumnTransformer itself can compute its output",
    )
    test_table = table if X_test is X else basis.read(X_test)
    may_be_missing = np.isnan(table).any(axis=0) | np.isnan(test_table).any(axis=0)
    real = clone(transformer)
    expected = real.fit_transform(take_rows(X, slice(None)))  # It may work in place.
    with record_warnings():  # No fast path repeats those about unknown categories.
        expected_test = real.transform(take_rows(X_test, slice(_COMPARED_ROW_COUNT)))
    output_order = None
    if not issparse(expected):
        require(type(expected) is np.ndarray, "the ColumnTransformer outputs frames")
        output_order = "C" if expected.flags.c_contiguous else "F"
    for branch_order in ("F", "C"):
        layout = _Layout(branch_order, output_order, type(expected))
        encoded = EncodedColumnTransformer(
            basis, layout, may_be_missing | has_unknown_rows
        )
        if _are_identical(encoded.fit_transform(table), expected) and _are_identical(
            encoded.transform(test_table[:_COMPARED_ROW_COUNT]), expected_test
        ):
            return clone(encoded), table, test_table
    raise UnsupportedConfigurationError("the ColumnTransformer rounds differently")


def _are_identical(first: Any, second: Any) -> bool:
    if issparse(first):
        return first.shape == second.shape and all(
            _are_identical(getattr(first, name), getattr(second, name))
            for name in ("data", "indices", "indptr")
        )
    return first.dtype == second.dtype and np.array_equal(first, second, equal_nan=True)
