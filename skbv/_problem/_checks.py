"""Data on which a held-out score would be wrong, or ambiguous."""

from numbers import Integral
from typing import Any

import numpy as np

from skbv._data._dataset import Dataset
from skbv._data._duplicates import count_occurrences, find_duplicates
from skbv._data._frames import get_index
from skbv._data._hashing import combine_hashes, hash_rows
from skbv._problem._problem import Problem

# Data sets with natural duplicates, such as forwarded e-mails, stay well below this.
_MAX_DUPLICATE_FRACTION = 1 / 3
_MIN_DUPLICATE_COUNT = 10
# A panel that is sorted by unit and then by time steps back once for each unit.
_MIN_SORTED_FRACTION = 0.75
_MIN_TIME_STEPS = 20
_TIME_TYPES = ("datetime64", "datetime", "date", "period", "timedelta64")


def check_scoring_data(problem: Problem, *, cv: Any, sample_weight: Any) -> None:
    """Reject duplicated rows and ambiguous weights, given the caller's arguments."""
    if not problem.evaluation.is_out_of_bag:
        return
    if sample_weight is None:
        _check_fit_weights(problem.data)
    has_splits = not isinstance(cv, Integral | None)
    if problem.data.groups is None and not has_splits:
        _check_duplicates(problem.data, "cv=KFold(shuffle=True)")


def check_default_resampling(problem: Problem) -> None:
    """Reject a default that would leak, in a function that has no ``cv``."""
    if problem.options.scheme != "auto" or not problem.evaluation.is_out_of_bag:
        return
    scheme = "a scheme as resampling, such as 'bootstrap' or 'disjoint'"
    if problem.data.groups is None:
        _check_duplicates(problem.data, scheme)
    if has_sorted_time_index(problem.data):
        raise ValueError(
            "The rows have a sorted time index, and resampling='auto' would predict "
            "rows from later ones. For a time series, pass the later rows as X_test "
            f"and y_test. For independent rows, pass {scheme}, or drop the index with "
            "reset_index(drop=True)."
        )


def has_sorted_time_index(data: Dataset) -> bool:
    """Tell whether an index level of X or y holds times, in either order."""
    indexes = [data.target.index, get_index(data.original_y)]
    return any(map(is_sorted_time_index, indexes))


def is_sorted_time_index(index: Any) -> bool:
    levels = () if index is None else map(index.get_level_values, range(index.nlevels))
    for times in levels:
        if times.inferred_type in _TIME_TYPES:
            steps = np.sign(np.diff(times.factorize(sort=True)[0]))
            count = np.count_nonzero(steps)
            in_order = max(np.sum(steps > 0), np.sum(steps < 0))
            fraction = _MIN_SORTED_FRACTION if count >= _MIN_TIME_STEPS else 1
            if count and in_order >= fraction * count:
                return True
    return False


def _check_duplicates(data: Dataset, override: str) -> None:
    if data.pairwise:
        return
    is_duplicate = find_duplicates(data.X, data.target.y)
    subsets = {"rows": is_duplicate}
    if data.classes is not None and is_duplicate.any():
        for code, label in enumerate(data.classes.tolist()):
            subsets[f"rows of class {label!r}"] = is_duplicate[data.target.y == code]
    for name, mask in subsets.items():
        if mask.sum() >= _MIN_DUPLICATE_COUNT and mask.mean() > _MAX_DUPLICATE_FRACTION:
            raise ValueError(
                f"{mask.sum()} of the {len(mask)} {name} have an exact duplicate, far "
                "more than chance gives on continuous features. Duplicates leak across "
                "folds. Drop the repeats, put any sampler inside the pipeline, or pass "
                "groups that tie each row to its repeats. If the repeats are "
                f"independent observations, pass {override}."
            )


def _check_fit_weights(data: Dataset) -> None:
    """Reject fit weights that the metric cannot simply share."""
    weights = data.target.weights
    y = data.target.y
    if np.ptp(weights) == 0:
        return
    if data.classes is not None:
        class_weights = weights[np.unique(y, return_index=True)[1]]
        if np.allclose(weights, class_weights[y], rtol=1e-9, atol=0):
            raise ValueError(
                "params['sample_weight'] is constant within each class, so it may be "
                "meant to balance the fit and not to weight the metric. Pass the "
                "metric's sample_weight: 1 for an unweighted score, or the same "
                "weights if they correct for how the classes were sampled."
            )
    if not (weights % 1).any() and _is_frequency_table(data):
        raise ValueError(
            "params['sample_weight'] holds integers, and most feature rows occur with "
            "several labels, as in a table of counts. Holding out a row would remove "
            "all observations of its label. Repeat each row by its count instead: "
            "rows = np.repeat(np.arange(len(y)), counts). If the weights are not "
            "counts, pass them as the metric's sample_weight too."
        )


def _is_frequency_table(data: Dataset) -> bool:
    """Tell whether most feature rows occur with several values of a discrete target."""
    y = data.target.y
    feature_hashes = hash_rows(data.X)[0]
    first_rows = np.unique(combine_hashes(feature_hashes, y), return_index=True)[1]
    if data.classes is None and (
        len(first_rows) < len(y) or len(np.unique(y, axis=0)) > len(y) / 2
    ):
        return False  # A table has each combination once, and few target values.
    return bool(np.mean(count_occurrences(feature_hashes[first_rows]) > 1) > 0.5)
