"""Features in any container, with their rows selected by position."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing, indexable

from skbv._data._frames import get_column_names, is_pandas


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: np.ndarray | slice) -> Any:
    """Return a copy of some rows, in the same kind of container."""
    if isinstance(rows, slice):
        rows = np.arange(*rows.indices(count_rows(X)))
    if isinstance(X, np.ndarray):
        return X.take(rows, axis=0)
    if is_pandas(X):
        # If all rows are taken in order, pandas returns a view of the same buffers.
        selected = X.take(rows)
        return selected.copy() if len(rows) == len(X) else selected
    selected = _safe_indexing(X, rows)
    if isinstance(selected, list):  # Its rows may be lists or dicts.
        return [copy(row) for row in selected]
    return selected


def take_columns(X: Any, columns: np.ndarray) -> Any:
    """Return the columns of a precomputed kernel that belong to some rows."""
    return (X if issparse(X) else np.asarray(X))[:, columns]


def check_rows(X: Any, name: str) -> Any:
    """Return ``X`` in a form whose rows can be selected, and otherwise unchanged."""
    if X is None or isinstance(X, str):
        raise TypeError(
            f"{name} must hold rows of data, but is {X!r}. Options go by keyword, as "
            "in method='domingos'."
        )
    (X,) = indexable(X)
    if not count_rows(X):
        raise ValueError(f"{name} is empty: it has 0 samples. Pass some rows.")
    return X


@dataclass(frozen=True)
class FeatureSchema:
    """The column names and the row shape that a model was trained on, where known."""

    names: list[Any] | None
    shape: tuple[int, ...] | None

    @classmethod
    def from_data(cls, X: Any) -> Self:
        shape = tuple(X.shape[1:]) if hasattr(X, "shape") else None
        return cls(get_column_names(X), shape)

    def check(self, X: Any, name: str) -> Any:
        """Return ``X`` as rows, or reject it if its columns differ."""
        X = check_rows(X, name)
        other = self.from_data(X)
        if self.names and other.names and self.names != other.names:
            differing = sorted(set(self.names) ^ set(other.names), key=str)
            change = f"differ in {differing[:10]}" if differing else "are reordered"
            raise ValueError(
                f"The columns of {name} must match the feature names seen in "
                f"training, but {change}. Pass {name}[X_train.columns]."
            )
        if None not in (self.shape, other.shape) and self.shape != other.shape:
            raise ValueError(
                f"{name} has rows of shape {other.shape}, but the training rows have "
                f"shape {self.shape}. Pass the same features."
            )
        return X
