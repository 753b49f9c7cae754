"""The data and the folds that a scorer of plain models is built with."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from skbv._data._arrays import check_uniform_array
from skbv._data._dataset import make_dataset
from skbv._data._evaluation import make_evaluation
from skbv._data._frames import is_pandas
from skbv._data._rows import check_rows
from skbv._model_selection._fixed_folds import FixedFolds
from skbv._model_selection._folds import check_folds
from skbv._problem._options import ExecutionOptions
from skbv._problem._problem import Problem
from skbv._resampling._splits import make_splits


@dataclass(frozen=True, eq=False)
class ScorerData:
    """Private copies of a scorer's arguments. Only a model will tell the task."""

    X: Any
    y: Any
    groups: Any
    params: Mapping[str, Any]
    folds: FixedFolds


def make_scorer_data(
    X: Any,
    y: Any,
    cv: Any,
    *,
    groups: Any,
    params: Mapping[str, Any] | None,
    options: ExecutionOptions,
    risk_methods: Sequence[str] = (),
) -> ScorerData | None:
    """Validate the arguments now, since a search may turn later errors into NaN."""
    required = {"X": X, "y": y, "cv": cv}
    missing = [name for name, value in required.items() if value is None]
    if len(missing) == len(required) and groups is None and params is None:
        return None
    if missing:
        raise ValueError(
            f"X, y and cv go together, and groups and params need them; {missing} are "
            "None. Pass all three, or none and wrap the model in BiasVarianceEstimator."
        )
    options.reject_fixed_splits()
    X = deepcopy(check_rows(X, "X"))
    values = check_uniform_array(y, "y").copy()
    y = y.copy() if is_pandas(y) else values
    groups = deepcopy(groups)
    data = make_dataset(
        X,
        y,
        is_classifier=values.dtype.kind not in "biuf",
        pairwise=False,
        groups=groups,
        params=params,
    )
    stratify = isinstance(cv, Integral) and _can_stratify(values, int(cv))
    splits = make_splits(
        cv, X, values, data.groups, stratify=stratify, seed=options.seed
    )
    problem = Problem([], data, make_evaluation(data), options)
    # The search passes the metric's weights, so the fit's are not ambiguous.
    check_folds(problem, cv, splits, risk_methods=risk_methods, sample_weight=1)
    folds = FixedFolds(X, values, splits)
    return ScorerData(X, y, groups, deepcopy(dict(params or {})), folds)


def _can_stratify(y: np.ndarray, fold_count: int) -> bool:
    """Tell whether ``y`` holds classes, most of which can be in every fold."""
    if y.size != len(y) or (y.dtype.kind == "f" and (y % 1).any()):
        return False
    return bool(np.median(np.unique(y, return_counts=True)[1]) >= fold_count)
