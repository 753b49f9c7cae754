"""Validation of the sizes and ratios that the theory functions take."""

import math
from numbers import Integral
from typing import Any

import numpy as np


def check_count(
    value: Any, name: str, *, minimum: int = 1, maximum: float = math.inf
) -> int:
    """Return `value` as a Python integer, which cannot overflow."""
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer; got {value!r}.")
    count = int(value)
    if count < minimum:
        raise ValueError(f"{name} must be >= {minimum}; got {count}.")
    if count > maximum:
        raise ValueError(f"{name} must be <= {maximum:,}; got {count:,}.")
    return count


def check_non_negative(value: Any, name: str) -> np.ndarray:
    """Return a non-negative number, or an array of them, as a float array."""
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must contain real numbers; got {value!r}.")
    invalid_values = array[~(array >= 0)]
    if invalid_values.size:
        raise ValueError(f"{name} must be >= 0; got {invalid_values[0]}.")
    return array.astype(float)
