"""The basis: fixed columns, from which a linear map gives each replicate's features.

They are a column of ones if the model has an intercept, then the model's features in
order, then extra indicators of missing values and unknown categories. A number is
centered, and is zero where missing. A basis reads rows into a *table*, with one column
for each feature. It holds no training rows, so that it can be kept with replicates.
"""

from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn import get_config
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import validate_data

from skbv._backends._algebra import estimate_median
from skbv._backends._requirements import require
from skbv._backends.preprocessing._trace import Feature, trace_features
from skbv._data._frames import is_dataframe, iter_column_arrays

_MAX_SPARSE_WIDTH = 1024  # A sparse X is read as a dense one, up to these limits.
_MAX_SPARSE_SIZE = 2**25


@dataclass(frozen=True)
class Slot:
    """The basis columns of one feature.

    A categorical feature has a column for each of ``categories``, and one more if its
    encoder groups infrequent ones. ``missing`` and ``unknown`` are the columns that
    indicate such values, or -1.
    """

    feature: Feature
    start: int
    stop: int
    categories: dict[Any, int] | None = None
    missing: int = -1
    unknown: int = -1


class Basis:
    """What the two kinds of basis share."""

    slots: list[Slot]
    centers: np.ndarray  # One for each slot.
    width: int  # Counts the ones and the features.
    training_width: int  # Also counts the extra columns that training rows use.
    full_width: int  # Counts all columns.
    is_binary: np.ndarray  # Marks the columns that hold only zeros and ones.
    dtype: np.dtype
    # Whether the steps' output can be computed from a table, without running them.
    is_reproducible = False
    sparse_threshold = 0.0  # Below this density, that output is sparse.

    def __init__(self, X: Any, offset: int) -> None:
        self.offset = offset  # 1 with an intercept's column, and otherwise 0.
        self._validator = MaxAbsScaler()  # Any estimator can record the feature names.
        validate_data(self._validator, X, skip_check_array=True)

    def read(self, X: Any) -> Any:
        """Validate rows, and return their table."""
        raise NotImplementedError

    def expand(self, table: Any, width: int) -> np.ndarray:
        """Return the first ``width`` columns, with shape (width, n_rows)."""
        raise NotImplementedError

    def expand_sparse(self, table: Any, width: int) -> csr_array:
        """Return the same columns, with shape (n_rows, width)."""
        return csr_array(self.expand(table, width)).T.tocsr()

    def group_by_scalers(self) -> list[tuple[list[int], tuple[Any, ...]]]:
        """Return the indices of the slots that have the same scalers, with these."""
        groups: dict[tuple[Any, ...], list[int]] = {}
        for index, slot in enumerate(self.slots):
            groups.setdefault(slot.feature.scalers, []).append(index)
        return [(indices, scalers) for scalers, indices in groups.items() if scalers]


class NumericBasis(Basis):
    """For finite numbers, which are at most scaled."""

    def __init__(self, scalers: list[Any], X: Any, offset: int) -> None:
        super().__init__(X, offset)
        self._accepts_sparse = all(get_tags(s).input_tags.sparse for s in scalers)
        values = self.read(X)
        row_count, feature_count = values.shape
        if issparse(values):
            require(
                feature_count <= _MAX_SPARSE_WIDTH
                and row_count * feature_count <= _MAX_SPARSE_SIZE,
                "the sparse X has too many columns or rows",
            )
        features = trace_features(scalers, values)
        self.slots = [Slot(f, i, i + 1) for i, f in enumerate(features, offset)]
        self.width = self.training_width = self.full_width = offset + feature_count
        self.is_binary = np.zeros(self.width, dtype=bool)
        self.dtype = values.dtype
        sample = to_dense(values[:: row_count // 64 + 1])
        self.centers = estimate_median(sample) if offset else np.zeros(feature_count)

    def read(self, X: Any) -> Any:
        X = validate_data(self._validator, X, skip_check_array=True, reset=False)
        if issparse(X) and not self._accepts_sparse:
            raise ValueError(
                "The model's scaler does not accept sparse rows. Pass dense rows, or "
                "use StandardScaler(with_mean=False)."
            )
        return check_array(X, accept_sparse="csr", input_name="X")

    def expand(self, table: Any, width: int) -> np.ndarray:
        table = to_dense(table)
        columns = np.empty((width, len(table)))
        columns[0] = 1
        np.subtract(table.T, self.centers[:, None], out=columns[self.offset :])
        return columns


class MixedBasis(Basis):
    """For numbers and categories, either of which may be missing.

    In its tables, a missing number is NaN, and a category is its column's index. With
    ``allow_nan``, a missing number that no step imputes is not an error.
    """

    def __init__(
        self,
        steps: list[Any],
        X: Any,
        inputs: list[np.ndarray],
        offset: int,
        allow_nan: bool,
    ) -> None:
        super().__init__(X, offset)
        self._allow_nan = allow_nan
        features = trace_features(steps, X)
        is_missing = {f.source: _find_nan(inputs[f.source]) for f in features}
        self.slots = []
        self.width = offset
        for feature in features:
            mask = is_missing[feature.source]
            require(not mask.all(), "a column has only missing values")
            if mask.any() or not feature.is_indicator:
                slot = _make_slot(feature, self.width, inputs[feature.source], mask)
                self.slots.append(slot)
                self.width = slot.stop
        require(self.slots, "the preprocessing leaves no features")
        self._add_extra_columns({i for i, mask in is_missing.items() if mask.any()})
        self._numeric = [i for i, s in enumerate(self.slots) if s.categories is None]
        self._starts = np.array([self.slots[i].start for i in self._numeric], np.int32)
        self.is_binary = np.ones(self.training_width, dtype=bool)
        self.centers = np.zeros(len(self.slots))
        for index in self._numeric:
            slot = self.slots[index]
            self.is_binary[slot.start] = slot.feature.is_indicator
            if offset and not slot.feature.is_indicator:
                observed = inputs[slot.feature.source][~is_missing[slot.feature.source]]
                self.centers[index] = estimate_median(observed.astype(float))
        dtypes = [inputs[slot.feature.source].dtype for slot in self.slots]
        is_numeric = len(self._numeric) == len(self.slots) and object not in dtypes
        self.dtype = np.result_type(*dtypes) if is_numeric else np.dtype(float)
        threshold = _get_sparse_threshold(features)
        self.sparse_threshold = threshold or 0.0
        self.is_reproducible = threshold is not None and all(
            _is_reproducible(f, inputs[f.source].dtype) for f in features
        )

    def _add_extra_columns(self, incomplete_sources: set[int]) -> None:
        """Assign the extra indicators, first those that training rows use."""
        self.training_width = self.full_width = self.width
        is_complete = [s.feature.source not in incomplete_sources for s in self.slots]
        for index in np.argsort(is_complete, kind="stable").tolist():
            slot = self.slots[index]
            imputer = slot.feature.imputer
            if imputer and (slot.categories is None or imputer.strategy != "constant"):
                self.slots[index] = replace(slot, missing=self.full_width)
                self.full_width += 1
                if not is_complete[index]:
                    self.training_width += 1
        for index, slot in enumerate(self.slots):
            if groups_unknown(slot.feature.encoder):
                self.slots[index] = replace(slot, unknown=self.full_width)
                self.full_width += 1

    def read(self, X: Any) -> np.ndarray:
        X = _as_2d(to_dense(X))
        validate_data(self._validator, X, skip_check_array=True, reset=False)
        return self.read_columns(_get_input_columns(X))

    def read_columns(self, inputs: list[np.ndarray]) -> np.ndarray:
        columns = [
            _read_column(slot, inputs[slot.feature.source], self._allow_nan)
            for slot in self.slots
        ]
        return np.array(columns).T

    def sum_columns(self, table: np.ndarray) -> np.ndarray:
        """Return the sums of the columns that training rows use."""
        width = self.training_width
        numbers, indices = self._get_entries(table, width)
        sums = np.bincount(indices.ravel(), minlength=width + 1)[:width].astype(float)
        sums[self._starts] = numbers.sum(axis=1)
        return sums

    def _get_entries(self, table: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
        """Return the numbers, and the indices of the columns in which a row has a one.

        Both have rows on the last axis. The index ``width`` stands for no column, as
        for an ignored category.
        """
        numbers = table.T[self._numeric] - self.centers[self._numeric, None]
        ones = [
            np.full(len(table), self.offset - 1),
            *np.delete(table.T, self._numeric, axis=0),
        ]
        is_missing = np.isnan(numbers)
        for index in np.flatnonzero(is_missing.any(axis=1)):
            numbers[index, is_missing[index]] = 0
            column = self.slots[self._numeric[index]].missing
            ones.append(np.where(is_missing[index], column, -1))
        indices = np.array(ones, dtype=np.int32)
        return numbers, np.where((indices < 0) | (indices > width), width, indices)

    def expand(self, table: np.ndarray, width: int) -> np.ndarray:
        numbers, indices = self._get_entries(table, width)
        columns = np.zeros((width + 1, len(table)))
        columns[self._starts] = numbers
        columns[indices, np.arange(len(table))] = 1
        return columns[:width]

    def expand_sparse(self, table: np.ndarray, width: int) -> csr_array:
        numbers, indices = self._get_entries(table, width)
        values = np.concatenate([numbers, indices < width])
        starts = np.broadcast_to(self._starts[:, None], numbers.shape)
        indices = np.concatenate([starts, np.minimum(indices, width - 1)])
        indptr = np.arange(0, values.size + 1, len(values), dtype=np.int32)
        entries = values.T.ravel(), indices.T.ravel(), indptr
        rows = csr_array(entries, (len(table), width))
        rows.eliminate_zeros()
        return rows


def make_mixed_basis(
    steps: list[Any], X: Any, offset: int, allow_nan: bool = False
) -> tuple[MixedBasis, np.ndarray]:
    """Return the basis for some training rows, and their table."""
    require(not issparse(X), "an imputer or an encoder gets a sparse X")
    X = _as_2d(X)
    inputs = _get_input_columns(X)
    basis = MixedBasis(steps, X, inputs, offset, allow_nan)
    return basis, basis.read_columns(inputs)


def to_dense(X: Any) -> Any:
    return X.toarray() if issparse(X) else X


def groups_infrequent(encoder: Any) -> bool:
    return encoder is not None and bool(encoder.min_frequency or encoder.max_categories)


def groups_unknown(encoder: Any) -> bool:
    return groups_infrequent(encoder) and encoder.handle_unknown != "ignore"


def is_sparse_encoder(encoder: Any) -> bool:
    return encoder is not None and encoder.sparse_output


def _get_sparse_threshold(features: list[Feature]) -> float | None:
    """Return the density below which the output is sparse, or None if unknown."""
    encoded = [feature for feature in features if is_sparse_encoder(feature.encoder)]
    if not encoded:
        return 0.0
    thresholds, *others = {feature.sparse_thresholds for feature in encoded}
    if others or len(thresholds) > 1 or any(map(_may_densify, encoded)):
        return None
    return thresholds[0] if thresholds else np.inf


def _may_densify(feature: Feature) -> bool:
    """Tell whether a scaler or ``set_output`` may reject a sparse encoding."""
    encoder = feature.encoder
    has_settings = vars(encoder).keys() != encoder.get_params(deep=False).keys()
    outputs_frames = get_config()["transform_output"] != "default"
    return bool(feature.scalers) or has_settings or outputs_frames


def _is_reproducible(feature: Feature, dtype: np.dtype) -> bool:
    """Tell whether a feature's steps surely accept its dtype, and output float64."""
    imputer = feature.imputer
    if feature.encoder is None:
        is_exact = dtype == np.float64 or dtype.kind in "iu"
        return is_exact and (imputer is None or imputer.strategy in ("mean", "median"))
    if feature.categories is not None or feature.encoder.dtype is not np.float64:
        return False
    return imputer is None or (
        dtype.kind == "O" and isinstance(imputer.fill_value, str | None)
    )


def _as_2d(X: Any) -> Any:
    X = X if hasattr(X, "shape") else np.array(X, dtype=object)
    if len(X.shape) != 2:
        raise ValueError(f"X must have two dimensions; got the shape {X.shape}.")
    return X


def _get_input_columns(X: Any) -> list[np.ndarray]:
    return list(iter_column_arrays(X) if is_dataframe(X) else np.asarray(X).T)


def _find_nan(values: np.ndarray) -> np.ndarray:
    return values != values  # Unlike isnan, this accepts objects and text.


def _make_slot(
    feature: Feature, start: int, values: np.ndarray, is_missing: np.ndarray
) -> Slot:
    """Assign a feature its columns, with the categories in the encoder's order."""
    if feature.encoder is None:
        return Slot(feature, start, start + 1)
    observed = set(values[~is_missing].tolist())
    imputer = feature.imputer
    missing_value: Any = np.nan
    if imputer is not None:
        require(None not in observed, "an imputed column holds None in place of NaN")
        if imputer.strategy == "constant":
            missing_value = imputer.fill_value
            if missing_value is None:
                missing_value = "missing_value" if values.dtype.kind == "O" else 0
            if is_missing.any():
                observed.add(missing_value)
    names = sorted(observed - {None})
    if None in observed:
        names.append(None)
    if imputer is None and is_missing.any():
        names.append(missing_value)
    if feature.categories is not None:
        require(
            set(names) <= set(feature.categories)
            and not groups_infrequent(feature.encoder),
            "an encoder with given categories omits or groups some values",
        )
        names = list(feature.categories)
    categories = {name: column for column, name in enumerate(names, start)}
    stop = start + len(names) + (1 if groups_infrequent(feature.encoder) else 0)
    return Slot(feature, start, stop, categories, categories.get(missing_value, -1))


def _read_column(slot: Slot, values: np.ndarray, allow_nan: bool) -> np.ndarray:
    feature = slot.feature
    if slot.categories is not None:
        columns = map(slot.categories.get, values.tolist(), repeat(-1))
        codes = np.fromiter(columns, float, len(values))
        if len(unmatched := np.flatnonzero(codes < 0)):
            # Comparing pandas.NA gives neither True nor False.
            is_nan = [(value != value) is True for value in values[unmatched].tolist()]
            codes[unmatched[is_nan]] = slot.missing
            if feature.encoder.handle_unknown == "error" and (codes < 0).any():
                raise ValueError(
                    f"Found unknown categories, such as {values[codes.argmin()]!r}, in "
                    f"column {feature.source}. Use handle_unknown='ignore'."
                )
            codes[codes < 0] = slot.unknown
        return codes
    if values.dtype.kind in "cmM":
        raise ValueError(f"Column {feature.source} of X has dtype {values.dtype}.")
    numbers = values.astype(float)
    if feature.is_indicator:
        return np.isnan(numbers)
    accepts_nan = allow_nan or feature.imputer
    if (np.isinf(numbers) if accepts_nan else ~np.isfinite(numbers)).any():
        raise ValueError(
            f"Column {feature.source} of X contains NaN or infinity, which the model "
            "does not impute. Drop or fill such values."
        )
    return numbers
