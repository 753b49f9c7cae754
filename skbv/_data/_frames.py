"""All access to data frames: pandas, Polars, PyArrow and others that narwhals reads."""

from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series


def is_dataframe(X: Any) -> bool:
    return nw.dependencies.is_into_dataframe(X)


def is_pandas(values: Any) -> bool:
    """Tell whether this is a pandas frame or Series, which has an index."""
    return is_pandas_like_dataframe(values) or is_pandas_like_series(values)


def get_index(values: Any) -> Any:
    """Return the index of a pandas frame or Series, and None for anything else."""
    return values.index if is_pandas(values) else None


def get_column_names(X: Any) -> list[Any] | None:
    """Return a frame's column names, and None for anything else."""
    if is_pandas_like_dataframe(X):  # narwhals rejects duplicate names.
        return list(X.columns)
    return nw.from_native(X, eager_only=True).columns if is_dataframe(X) else None


def iter_columns(X: Any) -> Iterator[nw.Series[Any]]:
    """Yield a frame's columns in order, also if some share a name."""
    if is_pandas_like_dataframe(X):
        return (nw.from_native(column, series_only=True) for _, column in X.items())
    return nw.from_native(X, eager_only=True).iter_columns()


def iter_column_arrays(X: Any) -> Iterator[np.ndarray]:
    """Yield a frame's columns as NumPy arrays."""
    if is_pandas_like_dataframe(X):  # Wrapping each column would double the time.
        return (np.asarray(column) for _, column in X.items())
    return (column.to_numpy() for column in iter_columns(X))


def has_float32(X: Any) -> bool:
    """Tell whether any feature is stored in single precision."""
    if is_pandas_like_dataframe(X):  # Wrapping each column would dominate a small job.
        dtypes = {getattr(dtype, "numpy_dtype", dtype) for dtype in X.dtypes}
        return np.dtype(np.float32) in dtypes
    if is_dataframe(X):
        return nw.Float32 in nw.from_native(X, eager_only=True).schema.dtypes()
    return bool(getattr(X, "dtype", None) == np.float32)


def check_index_alignment(values: Any, name: str, index: Any) -> None:
    """Reject pandas ``values`` whose index holds the labels of ``index``, reordered.

    Matching by position and matching by label then give different results, and the
    caller could mean either.
    """
    values_index = get_index(values)
    if index is None or values_index is None or len(values_index) != len(index):
        return
    if values_index.nlevels != index.nlevels or values_index.equals(index):
        return
    is_permutation = values_index.isin(index).all() and index.isin(values_index).all()
    if is_permutation and values_index.tolist() != index.tolist():
        raise ValueError(
            f"The index of {name} has the same labels as the index of the rows, in a "
            f"different order: {values_index[:3].tolist()} and {index[:3].tolist()}. "
            f"Pass {name}.loc[X.index] to match by label, or {name}.to_numpy() to "
            "match by position."
        )
