"""Labels, targets, weights and groups, from any container to checked arrays."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import issparse

from skbv._utils._validation import check_length


def check_uniform_array(values: Any, name: str) -> np.ndarray:
    """Return a non-empty array of one type, without missing values."""
    if values is None or isinstance(values, str) or issparse(values):
        raise ValueError(
            f"{name} should be a 1d array, or a dense table, but is {values!r}."
        )
    array = np.asarray(values)
    if isinstance(values, list | tuple) and array.dtype.kind == "U":
        array = np.asarray(values, dtype=object)  # NumPy converts NaN to "nan" here.
    if array.ndim == 0 or array.size == 0:
        raise ValueError(f"{name} is empty (shape {array.shape}). Pass some rows.")
    if array.dtype.names:
        raise ValueError(
            f"{name} is a structured array with the fields {array.dtype.names}, but "
            "survival outcomes are not supported. Predict the event by a fixed time."
        )
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}. Pass real numbers.")
    if array.dtype == object:
        array = _unbox_objects(array, name)
    if array.dtype.kind in "fmM" and not np.isfinite(array).all():
        raise ValueError(
            f"{name} contains NaN or infinity, first in row "
            f"{np.argwhere(~np.isfinite(array))[0, 0]}. Drop or fill such values."
        )
    return array


def _unbox_objects(array: np.ndarray, name: str) -> np.ndarray:
    types = set(map(type, array.flat))
    if all(issubclass(kind, str) for kind in types):
        return array.astype(str)
    if all(issubclass(kind, Real | np.bool_) for kind in types):
        return np.array(array.tolist())
    if len(types) > 1 or type(None) in types:
        type_names = ", ".join(sorted(kind.__name__ for kind in types))
        raise ValueError(
            f"{name} has missing values (NaN, None) or mixes types: found "
            f"{type_names}. Drop or fill the missing values, and use one type."
        )
    return array


def _check_column(values: Any, name: str) -> np.ndarray:
    array = check_uniform_array(values, name)
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def check_numeric(values: Any, name: str) -> np.ndarray:
    """Return floats of shape (n_rows,) or (n_rows, n_outputs)."""
    array = _check_column(values, name)
    if array.dtype.kind not in "biuf" or array.ndim > 2:
        raise ValueError(
            f"{name} must hold numbers in one or two dimensions, but has dtype "
            f"{array.dtype} and shape {array.shape}. Convert it to floats."
        )
    return array.astype(float)


def check_labels(values: Any, name: str) -> np.ndarray:
    """Return one class label for each row."""
    labels = _check_column(values, name)
    if labels.ndim != 1:
        raise ValueError(
            f"{name} has shape {labels.shape}, but multi-label and multi-output "
            "classification are not supported. Pass one column of labels at a time."
        )
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise ValueError(
            f"{name} holds continuous values such as {labels[labels % 1 > 0][0]}, "
            "not class labels. Use a regressor and its methods, or pass labels."
        )
    return labels


def check_same_type(labels: np.ndarray, classes: np.ndarray, name: str) -> None:
    kinds = {labels.dtype.kind, classes.dtype.kind}
    if len(kinds) > 1 and not kinds <= set("biuf"):
        raise ValueError(
            f"{name} holds labels of another type ({labels.flat[:1].tolist()[0]!r}) "
            f"than the classes {classes[:5].tolist()}. Convert both to one type."
        )


def encode_labels(labels: np.ndarray, classes: np.ndarray, name: str) -> np.ndarray:
    """Return each label's index in ``classes``, or their number if absent."""
    check_same_type(labels, classes, name)
    order = np.argsort(classes)
    codes = order.take(np.searchsorted(classes[order], labels), mode="clip")
    return np.where(classes[codes] == labels, codes, len(classes))


def check_weights(sample_weight: Any, row_count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(row_count)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(row_count, sample_weight)
    weights = check_numeric(sample_weight, "sample_weight")
    check_length(len(weights), "sample_weight", row_count)
    if weights.ndim != 1 or weights.min() < 0 or weights.max() == 0:
        raise ValueError(
            f"sample_weight has shape {weights.shape} and runs from {weights.min()} "
            f"to {weights.max()}. Pass one weight for each row, none negative and "
            "not all zero."
        )
    return weights


def encode_groups(groups: Any, row_count: int) -> np.ndarray | None:
    if groups is None:
        return None
    groups = _check_column(groups, "groups")
    check_length(len(groups), "groups", row_count)
    if groups.ndim != 1:
        raise ValueError(f"groups has shape {groups.shape}. Pass a single column.")
    return np.unique(groups, return_inverse=True)[1]


def check_probabilities(values: np.ndarray, name: str) -> None:
    sums = np.einsum("...k->...", values)
    if values.min() < -1e-9 or np.abs(sums - 1).max() > 1e-4:
        raise ValueError(
            f"{name} must hold class probabilities, but its least value is "
            f"{values.min():.4g} and its rows sum to between {sums.min():.4g} and "
            f"{sums.max():.4g}. Pass non-negative rows that sum to 1."
        )
