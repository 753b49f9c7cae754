"""The observed targets of some rows, against which predictions are scored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skbv._data._arrays import (
    check_labels,
    check_numeric,
    check_probabilities,
    check_weights,
    encode_groups,
    encode_labels,
)
from skbv._data._frames import check_index_alignment, get_index


@dataclass(frozen=True)
class Targets:
    """Some rows' targets, with their weights, group codes and truth if it is known.

    With ``n_classes``, ``y`` holds class codes, and the code ``n_classes`` stands
    for any label that the model never saw. Otherwise it holds floats.
    """

    y: np.ndarray
    n_classes: int | None
    weights: np.ndarray
    groups: np.ndarray | None = None
    truth: np.ndarray | None = None
    index: Any = None  # The rows' pandas index, if they came with one.

    def __len__(self) -> int:
        return len(self.y)

    @property
    def unit_count(self) -> int:
        """The number of independent units: groups if there are any, or else rows."""
        if self.groups is None:
            return len(self)
        return int(np.count_nonzero(np.bincount(self.groups)))

    def get_unit_codes(self) -> np.ndarray:
        """Return each row's unit: its group, or else the row itself."""
        return np.arange(len(self)) if self.groups is None else self.groups

    def take(self, rows: np.ndarray | slice) -> Targets:
        groups = None if self.groups is None else self.groups[rows]
        truth = None if self.truth is None else self.truth[rows]
        return Targets(self.y[rows], self.n_classes, self.weights[rows], groups, truth)

    def get_probabilities(self) -> np.ndarray:
        """Return the truth, or else the one-hot labels, with a column for unseen."""
        assert self.n_classes is not None
        if self.truth is not None:
            return np.pad(self.truth, [(0, 0), (0, 1)])
        return (self.y[:, None] == np.arange(self.n_classes + 1)).astype(float)

    def get_outputs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the targets, and the truth or else the targets, by row and output."""
        y = self.y.reshape(len(self), -1)
        return y, y if self.truth is None else self.truth.reshape(y.shape)

    def compute_mean(self, values: np.ndarray) -> tuple[float, float]:
        """Return the mean over rows that are not NaN, and its standard error.

        That is the cluster-robust (sandwich) error: rows of one group are dependent.
        """
        rows = ~np.isnan(values) & (self.weights > 0)
        values = values[rows]
        fractions = self.weights[rows] / self.weights[rows].sum()
        mean = float(np.sum(fractions * values))
        influences = fractions * (values - mean)
        if self.groups is not None:
            groups = self.groups[rows]
            influences = np.bincount(groups, influences)[np.bincount(groups) > 0]
        if len(influences) < 2:
            return mean, np.nan
        return mean, float(
            np.sqrt(np.sum(influences**2) * len(influences) / (len(influences) - 1))
        )


def make_targets(
    y: Any,
    classes: np.ndarray | None,
    *,
    name: str = "y",
    truth: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    X: Any = None,
    index: Any = None,
) -> Targets:
    """Check the evaluated rows. ``classes`` is None for regression."""
    candidates = (index, get_index(X), get_index(y))
    index = next((each for each in candidates if each is not None), None)
    check_index_alignment(truth, "truth", index)
    check_index_alignment(sample_weight, "sample_weight", index)
    check_index_alignment(groups, "groups", index)
    if classes is None:
        y = check_numeric(y, name)
    else:
        y = encode_labels(check_labels(y, name), classes, name)
    if truth is not None:
        truth = _check_truth(truth, y, classes)
    return Targets(
        y,
        None if classes is None else len(classes),
        check_weights(sample_weight, len(y)),
        encode_groups(groups, len(y)),
        truth,
        index,
    )


def _check_truth(truth: Any, y: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    truth = check_numeric(truth, "truth")
    shape = y.shape
    meaning = "the noiseless target"
    if classes is not None:
        shape = (len(y), len(classes))
        meaning = f"the probabilities of the classes {classes[:10].tolist()}"
    if truth.shape != shape:
        raise ValueError(
            f"truth has shape {truth.shape}, but {shape} is expected. Pass "
            f"{meaning} for each evaluated row."
        )
    if classes is None:
        return truth
    check_probabilities(truth, "truth")
    return truth / truth.sum(axis=1, keepdims=True)
