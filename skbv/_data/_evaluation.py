"""The rows on which a model is evaluated."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skbv._data._dataset import Dataset
from skbv._data._duplicates import has_continuous_feature
from skbv._data._frames import has_float32
from skbv._data._hashing import combine_hashes, hash_rows
from skbv._data._matching import (
    RowHashes,
    are_disjoint_arrays,
    find_training_rows,
    has_repeats,
)
from skbv._data._rows import FeatureSchema, count_rows
from skbv._data._targets import Targets, make_targets
from skbv._utils._validation import check_length


@dataclass(frozen=True)
class EvaluationData:
    """The rows that replicates predict, with their targets.

    Without ``X``, each replicate predicts the training rows that its resample holds
    out. If ``X`` includes training rows, ``training_rows`` gives each row's index among
    them, or -1 for a new row.
    """

    X: Any
    target: Targets
    training_rows: np.ndarray | None = None

    @classmethod
    def from_training_rows(cls, data: Dataset) -> Self:
        """Have each replicate predict all training rows, also those in its resample."""
        return cls(data.X, data.target, np.arange(len(data)))

    @property
    def is_out_of_bag(self) -> bool:
        rows = self.training_rows
        return self.X is None or (rows is not None and bool(rows.min() >= 0))

    def get_evaluated_training_rows(self) -> np.ndarray:
        """Return the indices of the training rows that have a positive weight."""
        rows = np.arange(len(self.target)) if self.X is None else self.training_rows
        if rows is None:
            return np.empty(0, dtype=int)
        return rows[(rows >= 0) & (self.target.weights > 0)]

    def describe(self) -> str:
        if self.is_out_of_bag:
            return "out of bag"
        text = f"on {len(self.target)} test rows"
        if self.training_rows is None:
            return text
        count = np.sum(self.training_rows >= 0)
        return f"{text}, of which {count} are training rows and evaluated out of bag"


@dataclass(frozen=True)
class TrainingRecord:
    """Enough of the training rows to validate and recognize others, but no features.

    ``hashes[1]`` is for the features rounded to float32. It is used if only one of the
    training rows and the given rows have that precision.
    """

    columns: FeatureSchema
    y: np.ndarray
    classes: np.ndarray | None
    target: Targets
    has_float32: bool
    is_continuous: bool
    hashes: np.ndarray

    @classmethod
    def from_data(cls, data: Dataset) -> Self:
        return cls(
            FeatureSchema.from_data(data.X),
            data.y.copy(),
            data.classes,
            data.target,
            has_float32(data.X),
            has_continuous_feature(data.X),
            hash_rows(data.X, [float, np.float32]),
        )

    def has_targets(self, y: Any) -> bool:
        """Tell whether these are the training targets, in their order."""
        return np.array_equal(make_targets(y, self.classes).y, self.target.y)

    def has_repeats(self, new: EvaluationData) -> bool:
        """Tell whether training rows repeat far more often than new rows match them."""
        return has_repeats(*self._hash_with(new.X, new.target.y))

    def _hash_with(self, X: Any, y: np.ndarray) -> tuple[RowHashes, RowHashes]:
        """Return the hashes of the training rows and of these, at one precision."""
        is_mixed = has_float32(X) != self.has_float32
        dtype = np.float32 if is_mixed else float
        training = self.hashes[1 if is_mixed else 0]
        given = hash_rows(X, [dtype])[0]
        return (
            RowHashes(training, combine_hashes(training, self.target.y, dtype)),
            RowHashes(given, combine_hashes(given, y, dtype)),
        )

    def make_evaluation(
        self,
        X: Any,
        y: Any,
        truth: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        suffix: str = "",
    ) -> EvaluationData:
        """Validate rows to evaluate. Training rows among them count out of bag."""
        X = self.columns.check(X, f"X{suffix}")
        target = _make_test_targets(
            X, y, self.classes, truth, sample_weight, groups, suffix
        )
        rows = find_training_rows(*self._hash_with(X, target.y), self.is_continuous)
        if rows is None or rows.min() < 0:
            return EvaluationData(X, target, rows)
        training_target = self.target.take(rows)
        if sample_weight is None:
            target = replace(target, weights=training_target.weights)
        if groups is None:
            target = replace(target, groups=training_target.groups)
        if np.array_equal(rows, np.arange(len(self.y))):
            return EvaluationData(None, target)
        return EvaluationData(X, target, rows)


def _make_test_targets(
    X: Any,
    y: Any,
    classes: np.ndarray | None,
    truth: Any,
    sample_weight: Any,
    groups: Any,
    suffix: str,
) -> Targets:
    target = make_targets(
        y,
        classes,
        name=f"y{suffix}",
        truth=truth,
        sample_weight=sample_weight,
        groups=groups,
        X=X,
    )
    check_length(len(target), f"y{suffix}", count_rows(X))
    return target


def make_oob_evaluation(
    training: Dataset | TrainingRecord,
    truth: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> EvaluationData:
    """Evaluate all training rows, by default with their fit weights and groups."""
    default = training.target
    if truth is None and sample_weight is None and groups is None:
        return EvaluationData(None, default)
    target = make_targets(
        training.y,
        training.classes,
        truth=truth,
        sample_weight=default.weights if sample_weight is None else sample_weight,
        groups=default.groups if groups is None else groups,
        index=default.index,
    )
    return EvaluationData(None, target)


def make_evaluation(
    data: Dataset,
    X_test: Any = None,
    y_test: Any = None,
    truth: Any = None,
    sample_weight: Any = None,
    test_groups: Any = None,
) -> EvaluationData:
    """Validate the rows to evaluate: the test rows, or else the training rows."""
    if X_test is None and y_test is None:
        if test_groups is not None:
            raise ValueError("test_groups needs X_test and y_test. Pass groups.")
        return make_oob_evaluation(data, truth, sample_weight)
    row_arguments = (truth, sample_weight, test_groups, "_test")
    if are_disjoint_arrays(data.X, X_test):  # Hashing would dominate a small job.
        X_test = FeatureSchema.from_data(data.X).check(X_test, "X_test")
        target = _make_test_targets(X_test, y_test, data.classes, *row_arguments)
        return EvaluationData(X_test, target)
    return TrainingRecord.from_data(data).make_evaluation(
        X_test, y_test, *row_arguments
    )
