"""Plans for cross-validation, and for the half-samples behind its interval."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import comb
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import model_selection

from skbv._data._dataset import Dataset
from skbv._data._predictions import Resample
from skbv._data._targets import Targets
from skbv._resampling._plans import (
    ExplicitPlan,
    ResamplingPlan,
    Split,
    check_n_splits,
)
from skbv._resampling._splits import SplitSequence, is_full_sample_split, make_splits
from skbv._resampling._splitters import Bootstrap

FOLD_COUNT = 10
# Their splits are invariant, in distribution, to the order of the rows or groups.
_EXCHANGEABLE_SPLITTERS = (
    model_selection.GroupKFold,
    model_selection.GroupShuffleSplit,
    model_selection.LeaveOneGroupOut,
    model_selection.LeavePGroupsOut,
    model_selection.LeavePOut,
    model_selection.RepeatedKFold,
    model_selection.RepeatedStratifiedKFold,
    model_selection.ShuffleSplit,
    model_selection.StratifiedGroupKFold,
    model_selection.StratifiedShuffleSplit,
)
K_FOLD_SPLITTERS = (model_selection.KFold, model_selection.StratifiedKFold)


class FitBudget(NamedTuple):
    """The repeats of the folds, and the pairs of halves, below a number of rows."""

    row_limit: float
    repeat_count: int
    pair_count: int


_FIT_BUDGETS = (
    FitBudget(1000, 3, 30),
    FitBudget(5000, 2, 20),
    FitBudget(50_000, 1, 10),
    FitBudget(np.inf, 1, 5),
)


def get_fit_budget(row_count: int) -> FitBudget:
    return next(budget for budget in _FIT_BUDGETS if row_count < budget.row_limit)


def get_mixed_group_fraction(target: Targets) -> float:
    """Return the fraction of the units that hold more than one target value."""
    units = target.get_unit_codes()
    sample = np.zeros((units.max() + 1, *target.y.shape[1:]))
    sample[units] = target.y  # Any one target of each unit.
    differs = (target.y != sample[units]).reshape(len(units), -1).any(axis=1)
    return len(np.unique(units[differs])) / target.unit_count


class FoldAssigner:
    """Assigns units to folds at random, stratified by class."""

    def __init__(self, target: Targets) -> None:
        self.units = target.get_unit_codes()
        self.unit_count = int(self.units.max()) + 1
        self.strata = np.zeros(self.unit_count, dtype=np.intp)
        self.max_fold_count = self.unit_count
        if target.n_classes is not None:
            # A group's stratum is the rarest class in it.
            rarity = np.argsort(np.argsort(-np.bincount(target.y)))[target.y]
            np.maximum.at(self.strata, self.units, rarity)
            mixed = np.unique(self.units[rarity != self.strata[self.units]])
            if len(mixed) <= self.unit_count / 2:  # A fold should have two classes.
                largest = int(np.bincount(self.strata).max())
                self.max_fold_count = min(max(largest, 2), self.unit_count)

    def assign_folds(self, fold_count: int, rng: np.random.Generator) -> np.ndarray:
        """Return each row's fold index."""
        order = rng.permutation(self.unit_count)
        order = order[np.argsort(self.strata[order], kind="stable")]
        folds = np.empty_like(order)
        folds[order] = np.arange(self.unit_count) % fold_count
        return folds[self.units]


@dataclass(frozen=True, kw_only=True, eq=False)
class CrossValidationPlan(ExplicitPlan):
    """Splits for cross-validation. ``description`` says how they were made.

    It ``is_forward`` if some order of the rows, such as time, puts the training rows
    of each split before its test rows.
    """

    splits: SplitSequence
    description: str
    name: str = "cross-validation"
    is_forward: bool = False
    is_leave_one_out: bool = False

    @cached_property
    def training_fraction(self) -> float:
        """The mean fraction of the rows that a fit sees."""
        counts = self.n_rows - np.diff(self.splits.offsets)
        for index in self.splits.training_rows:
            counts[index] = len(np.unique(self.splits[index][0]))
        return float(counts.mean()) / self.n_rows

    @cached_property
    def repeats(self) -> list[slice]:
        """Runs of splits that test as many rows as there are. The last has any rest."""
        offsets = self.splits.offsets
        starts = [0]
        while (
            end := np.searchsorted(offsets, offsets[starts[-1]] + self.n_rows)
        ) < len(offsets):
            starts.append(int(end))
        return [slice(*ends) for ends in pairwise([0, *starts[1:-1], len(self.splits)])]

    def with_splits(self, splits: Iterable[Split]) -> Self:
        sequence = SplitSequence.from_splits(splits, self.n_rows)
        return replace(
            self, splits=sequence, size=len(sequence), is_leave_one_out=False
        )


def _make_plan(
    splits: SplitSequence, seed: int, description: str, **traits: Any
) -> CrossValidationPlan:
    return CrossValidationPlan(
        seed=seed,
        size=len(splits),
        splits=splits,
        n_rows=splits.row_count,
        description=description,
        **traits,
    )


def _check_unit_count(data: Dataset) -> None:
    if data.unit_count < 2:
        raise ValueError(
            "Cross-validation needs two or more rows or groups, but "
            f"n_samples={len(data)} gives one. Pass more."
        )


def make_shuffled_plan(
    data: Dataset, seed: int, fold_count: int, repeat_count: int
) -> CrossValidationPlan:
    """Return repeats of shuffled, stratified folds of whole groups."""
    _check_unit_count(data)
    assigner = FoldAssigner(data.target)
    fold_count = min(fold_count, assigner.max_fold_count)
    if fold_count == assigner.unit_count:
        repeat_count = 1
    rng = np.random.default_rng([seed, fold_count])
    folds = [assigner.assign_folds(fold_count, rng) for _ in range(repeat_count)]
    description = f"{fold_count} folds"
    if repeat_count > 1:
        description = f"{repeat_count} repeats of {description}"
    if data.groups is not None:
        description += " of whole groups"
    return _make_plan(SplitSequence.from_folds(folds), seed, description)


def make_leave_one_out_plan(data: Dataset, seed: int) -> CrossValidationPlan:
    """Return one split for each row or group."""
    _check_unit_count(data)
    splits = SplitSequence.from_folds([data.target.get_unit_codes()])
    description = f"the given splits ({len(splits)})"
    return _make_plan(splits, seed, description, is_leave_one_out=True)


def make_given_plan(data: Dataset, cv: Any, seed: int) -> CrossValidationPlan:
    """Return the user's splits, as exchangeable only if they are by construction."""
    if type(cv) is model_selection.LeaveOneOut and data.groups is None:
        check_n_splits(len(data), repr(cv))
        return make_leave_one_out_plan(data, seed)
    stratify = data.classes is not None
    splits = make_splits(cv, data.X, data.y, data.groups, stratify=stratify, seed=seed)
    if any(is_full_sample_split(*split) or not len(split[0]) for split in splits):
        raise ValueError(
            "cv gives a split that holds no rows out, or has none to train on. Pass "
            "folds that do. For the training score, ask for the 'empirical' estimate."
        )
    is_exchangeable = _is_known_exchangeable(cv, splits, data)
    groups = data.target.groups
    is_forward = not is_exchangeable and _is_forward(splits, groups)
    # Forward splits predict a group's future from its past.
    if groups is not None and not is_forward:
        for train, test in splits:
            if len(shared := np.intersect1d(groups[test], groups[train])):
                raise ValueError(
                    f"cv cuts through groups: {len(shared)} of the "
                    f"{data.unit_count} have "
                    "both training and test rows in one split. Use a splitter for "
                    "groups, such as GroupKFold, or omit cv."
                )
    return _make_plan(
        splits,
        seed,
        f"the given splits ({len(splits)})",
        is_exchangeable=is_exchangeable,
        is_forward=is_forward,
    )


def _is_known_exchangeable(cv: Any, splits: SplitSequence, data: Dataset) -> bool:
    """Tell whether the splits of ``cv`` are exchangeable by construction."""
    return (
        type(cv) in _EXCHANGEABLE_SPLITTERS
        or (type(cv) in K_FOLD_SPLITTERS and cv.shuffle)
        or (type(cv) is Bootstrap and cv.block_size is None)
        or (isinstance(cv, Integral) and data.groups is not None)
        or (len(splits) == data.unit_count and is_partition(splits))
    )


def is_partition(splits: SplitSequence) -> bool:
    """Tell whether each row is tested equally often, by fits on all other rows."""
    counts = np.bincount(splits.test_rows, minlength=splits.row_count)
    return not np.ptp(counts) and all(
        len(train) + len(test) == splits.row_count for train, test in splits
    )


def _is_forward(splits: SplitSequence, groups: np.ndarray | None) -> bool:
    first_train, first_test = splits[0]
    if len(splits) > 1:
        # No order exists if two splits each train on a test row of the other.
        return not any(
            np.isin(first_test, train).any() and np.isin(test, first_train).any()
            for train, test in splits
        )
    # A single split shows only in the positions: one boundary in each group.
    rows = np.concatenate([first_train, first_test])
    units = np.zeros_like(rows) if groups is None else groups[rows]
    order = np.lexsort([rows, units])
    is_test = (order >= len(first_train)).astype(int)
    steps = np.diff(is_test)[np.diff(units[order]) == 0]
    return len(np.unique(steps[steps != 0])) == 1


@dataclass(frozen=True, kw_only=True, eq=False)
class HalfSamplePlan(ResamplingPlan):
    """Random halves of the units, in pairs that are disjoint unless one is redrawn."""

    assigner: FoldAssigner
    name: str = "half-sample"

    can_redraw = True

    def draw(self, index: int, attempt: int = 0) -> Resample:
        halves = self.assigner.assign_folds(2, self.make_rng(index // 2, attempt))
        return Resample(halves if index % 2 else 1 - halves)


def make_half_sample_plan(
    data: Dataset, seed: int, max_pair_count: int | None
) -> HalfSamplePlan:
    assigner = FoldAssigner(data.target)
    unit_count = min(assigner.unit_count, 10)
    # A half needs two units for the variance over its rows to be estimated.
    pair_count = comb(unit_count, unit_count // 2) if unit_count >= 4 else 0
    pair_count = min(pair_count, get_fit_budget(len(data)).pair_count)
    pair_count = min(pair_count, max_pair_count or pair_count)
    # The fits on the folds use the seed itself.
    return HalfSamplePlan(seed=seed + 1, size=2 * pair_count, assigner=assigner)
