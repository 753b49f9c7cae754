"""From a ``cv`` argument to a sequence of row indices."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)

from skbv._resampling._plans import ExplicitPlan, Split, check_n_splits, check_splits

# Group sizes vary, so a group bootstrap has the full size only on average.
_BOOTSTRAP_SIZE_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class SplitSequence(Sequence[Split]):
    """Splits, in memory proportional to their test rows where that is possible.

    Split ``i`` tests ``test_rows[offsets[i]:offsets[i + 1]]``. It trains on all other
    rows, unless ``training_rows`` has an entry for it.
    """

    row_count: int
    test_rows: np.ndarray
    offsets: np.ndarray
    training_rows: dict[int, np.ndarray | range]

    @classmethod
    def from_splits(cls, splits: Iterable[Split], row_count: int) -> Self:
        tests = []
        training_rows: dict[int, np.ndarray | range] = {}
        for index, (train, test) in enumerate(splits):
            tests.append(test)
            if not np.array_equal(train, _get_complement(test, row_count)):
                is_range = len(train) and (np.diff(train) == 1).all()
                training_rows[index] = (
                    range(train[0], train[-1] + 1) if is_range else train
                )
        offsets = np.cumsum([0, *map(len, tests)])
        return cls(row_count, np.concatenate(tests), offsets, training_rows)

    @classmethod
    def from_folds(cls, repeats: Sequence[np.ndarray]) -> Self:
        """Make the splits from each repeat's array of fold indices."""
        test_rows = [np.argsort(folds, kind="stable") for folds in repeats]
        sizes = np.concatenate([[0], *map(np.bincount, repeats)])
        return cls(len(repeats[0]), np.concatenate(test_rows), sizes.cumsum(), {})

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        if isinstance(index, range):
            return [self[i] for i in index]
        test = self.test_rows[self.offsets[index] : self.offsets[index + 1]]
        train = self.training_rows.get(index)
        if train is None:
            return _get_complement(test, self.row_count), test
        if isinstance(train, range):
            return np.arange(train.start, train.stop), test
        return train, test


def _get_complement(rows: np.ndarray, row_count: int) -> np.ndarray:
    return np.delete(np.arange(row_count), rows)


def make_splits(
    cv: Any, X: Any, y: np.ndarray, groups: Any, *, stratify: bool, seed: int
) -> SplitSequence:
    """Resolve ``cv`` as scikit-learn does, except that an integer respects groups."""
    if cv is None or isinstance(cv, Integral):
        splitter_class = StratifiedKFold if stratify else KFold
        cv = (splitter_class if groups is None else GroupKFold)(5 if cv is None else cv)
    if hasattr(cv, "split") and not isinstance(cv, str):
        cv = run_splitter(cv, X, y, groups, seed)
    return SplitSequence.from_splits(_iter_checked_splits(cv, len(y)), len(y))


def _iter_splits(splits: Any, row_count: int, name: str) -> Iterable[Split]:
    """Validate one split at a time, so that they need not all be in memory."""
    count = 0
    for count, split in enumerate(splits if isinstance(splits, Iterable) else [], 1):
        check_n_splits(count, name)
        yield from check_splits([split], row_count, name)
    if not count:
        check_splits(splits, row_count, name)  # It raises, and names the cause.


def _iter_checked_splits(splits: Any, row_count: int) -> Iterable[Split]:
    for train, test in _iter_splits(splits, row_count, "cv"):
        overlaps = np.isin(test, train).any()
        if not len(test) or (overlaps and not is_full_sample_split(train, test)):
            raise ValueError(
                "cv gives a test fold that is empty or overlaps its training rows. "
                "Pass folds that hold rows out, or FullSample()."
            )
        yield train, test


def is_full_sample_split(train: np.ndarray, test: np.ndarray) -> bool:
    """Tell whether a split tests on its training rows, as FullSample does."""
    return np.array_equal(train, test)


def make_explicit_plan(
    splits: Any, row_count: int, seed: int, name: str
) -> ExplicitPlan:
    """Return the plan for splits that are given as ``resampling``."""
    checked = _iter_splits(splits, row_count, "resampling")
    sequence = SplitSequence.from_splits(
        ((train, np.setdiff1d(test, train)) for train, test in checked), row_count
    )
    has_repeats = any(len(np.unique(train)) < len(train) for train, _ in sequence)
    size_ratio = float(np.mean([len(train) for train, _ in sequence])) / row_count
    return ExplicitPlan(
        seed=seed,
        name=name,
        size=len(sequence),
        has_repeats=has_repeats,
        is_bootstrap=has_repeats and abs(size_ratio - 1) < _BOOTSTRAP_SIZE_TOLERANCE,
        is_exchangeable=False,
        splits=sequence,
        n_rows=row_count,
    )


def run_splitter(
    splitter: Any, X: Any, y: Any, groups: Any, seed: int
) -> Iterable[Split]:
    if type(splitter) in (TimeSeriesSplit, PredefinedSplit):
        groups = None  # They would warn that they ignore them.
    if hasattr(splitter, "get_n_splits"):
        check_n_splits(splitter.get_n_splits(X, y, groups), repr(splitter))
    if getattr(splitter, "random_state", 0) is None:
        splitter = copy(splitter)
        splitter.random_state = seed
    return splitter.split(X, y, groups)
