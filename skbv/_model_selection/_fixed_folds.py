"""Fixed folds of one data set, each of which is identified by its rows alone."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from skbv._data._hashing import compute_fingerprint
from skbv._data._rows import check_rows, count_rows, take_columns, take_rows
from skbv._resampling._plans import Split


class FixedFolds(BaseCrossValidator):
    """The splitter behind ``scorer.cv``. It splits only the data it was built on."""

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, X: Any, y: np.ndarray, splits: Sequence[Split]) -> None:
        self._X = X
        self._y = y
        self._splits = splits
        self._fingerprint = compute_fingerprint(X, y)
        # The index for precomputed kernels is only built if a model takes one.
        self._indexes = {False: self._build_index(pairwise=False)}

    def __repr__(self) -> str:
        return f"<{len(self._splits)} fixed folds of {len(self._y)} rows>"

    def __iter__(self) -> Iterator[Split]:
        return iter(self._splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self._splits)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        # A search propagates a splitter's error, but may turn a scorer's into NaN.
        X = check_rows(X, "X")
        if (
            count_rows(X) != len(self._y)
            or compute_fingerprint(X, self._y) != self._fingerprint
        ):
            raise ValueError(
                "scorer.cv was asked to split other rows than the scorer's X. Give "
                "both the same X and y. For nested cross-validation, search over a "
                "BiasVarianceEstimator, with a scorer that has no data."
            )
        return iter(self._splits)

    def find_split(self, X: Any, y: np.ndarray, *, pairwise: bool) -> Split | None:
        """Return the training indices of the fold with these rows, and their own."""
        if pairwise not in self._indexes:
            self._indexes[pairwise] = self._build_index(pairwise=pairwise)
        key = self._indexes[pairwise].get(compute_fingerprint(check_rows(X, "X"), y))
        return None if key is None else self._get_split(*key)

    def _get_split(self, split_index: int, is_training: bool) -> Split:
        train, test = self._splits[split_index]
        return train, train if is_training else test

    def _build_index(self, *, pairwise: bool) -> dict[bytes, tuple[int, bool]]:
        """Map the fingerprint of each training or test part to its position."""
        index: dict[bytes, tuple[int, bool]] = {}
        for key in product(range(len(self._splits)), (False, True)):
            train, rows = self._get_split(*key)
            X = take_rows(self._X, rows)
            if pairwise:
                X = take_columns(X, train)
            first = index.setdefault(compute_fingerprint(X, self._y[rows]), key)
            if first != key and not all(
                map(np.array_equal, self._get_split(*first), (train, rows), strict=True)
            ):
                raise ValueError(
                    "Two parts of cv hold the same rows, as with two folds, so the "
                    "scorer would match a fold ambiguously. Use three folds or more, "
                    "or a BiasVarianceEstimator and a scorer without data."
                )
        return index
