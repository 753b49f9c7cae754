"""Checks of arguments that scikit-learn has no public function for."""

from collections.abc import Collection
from typing import Any

import numpy as np


def check_choice(value: Any, name: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        valid = ", ".join(map(repr, choices))
        raise ValueError(f"{name}={value!r} is unknown. Choose one of {valid}.")


def check_flag(value: Any, name: str) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, but is {value!r}.")


def check_length(length: int, name: str, expected: int) -> None:
    if length != expected:
        raise ValueError(
            f"{name} has {length} rows, but {expected} are expected: the lengths "
            "are inconsistent. Pass one entry for each row."
        )
