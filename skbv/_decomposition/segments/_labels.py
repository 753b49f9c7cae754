"""Encode labels of any type, including missing values, as sorted integer codes."""

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

_TIME_TYPES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)


def factorize(values: Any, name: str) -> tuple[np.ndarray, list[Any]]:
    """Return each value's index among the sorted labels, or -1 if it is missing."""
    try:
        if hasattr(values, "factorize"):  # pandas has its own order of categories.
            import pandas as pd

            codes, uniques = pd.factorize(values, sort=True)
            return codes, uniques.tolist()
        array = _convert_to_array(values)
        if array.dtype.kind in "OU":
            code_by_value: dict[Any, int] = {}
            codes = [
                code_by_value.setdefault(v, len(code_by_value)) for v in array.tolist()
            ]
            distinct = list(code_by_value)
        else:
            uniques, codes = np.unique(array, return_inverse=True)
            distinct = list(uniques) if array.dtype.kind in "mM" else uniques.tolist()
    except TypeError as error:
        raise TypeError(
            f"{name} must hold one number, text or date for each row ({error})."
        ) from error
    distinct = [*map(_replace_missing, distinct)]
    labels = [label for label in dict.fromkeys(distinct) if label is not None]
    labels.sort(key=_get_sort_key)
    ranks = {label: rank for rank, label in enumerate(labels)}
    return np.array([ranks.get(label, -1) for label in distinct], int)[codes], labels


def _convert_to_array(values: Any) -> np.ndarray:
    if isinstance(values, list | tuple):  # NumPy would turn NaN among text into "nan".
        return np.fromiter(values, dtype=object, count=len(values))
    return np.asarray(values)


def _replace_missing(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_replace_missing, label))
    # NaN and NaT differ from themselves, and comparing pandas' NA gives NA.
    is_equal = label == label
    return label if isinstance(is_equal, bool | np.bool_) and is_equal else None


def _get_sort_key(label: Any) -> tuple[str, Any]:
    """Order labels of any types: first by type, then by value."""
    if isinstance(label, tuple):
        return "tuple", [*map(_get_sort_key, label)]
    if isinstance(label, _TIME_TYPES):
        return type(label).__name__, label
    return ("", label) if is_number(label) else (type(label).__name__, str(label))


def is_number(label: Any) -> bool:
    is_real = isinstance(label, Real | Decimal)
    return is_real and not isinstance(label, bool | np.timedelta64)
