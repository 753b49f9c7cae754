"""Whether the order of the rows rules out shuffling them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.special import chdtrc
from sklearn.model_selection import TimeSeriesSplit

from skbv._data._dataset import Dataset
from skbv._data._frames import is_dataframe, iter_column_arrays
from skbv._estimators._components import iter_components
from skbv._metrics._base import Metric
from skbv._problem._checks import has_sorted_time_index
from skbv._problem._problem import Problem
from skbv._resampling._folds import CrossValidationPlan, make_shuffled_plan
from skbv._risk._cross_validation import cross_validate
from skbv._utils._warnings import record_warnings

_SIGNIFICANCE_LEVEL = 0.01
_MAX_TESTED_FEATURES = 100
_BLOCK_COUNT = 10
_SHUFFLE_COUNT = 3
_MIN_Z_SCORE = 3


def check_no_time_order(problem: Problem) -> None:
    """Reject shuffling by default where the arguments indicate a time series."""
    if has_sorted_time_index(problem.data):
        evidence = "The rows have a sorted time index"
        alternative = ", or drop the index with reset_index(drop=True)"
    elif any(
        isinstance(component, TimeSeriesSplit)
        for model in problem.models
        for component, _ in iter_components(model.estimator)
    ):
        evidence = "The model splits its own rows with TimeSeriesSplit"
        alternative = ""
    else:
        return
    splitter = "KFold" if problem.data.groups is None else "GroupKFold"
    raise ValueError(
        f"{evidence}, and shuffling a time series predicts rows from later ones. For a "
        "time series, sort the rows by time and pass cv=TimeSeriesSplit(). For "
        f"independent rows, pass cv={splitter}(10, shuffle=True){alternative}."
    )


def has_serial_dependence(data: Dataset) -> bool:
    """Test whether the target or a numeric feature depends on the row's position.

    If none does, contiguous folds are as random as shuffled ones, and need no fits to
    be checked. Each variable is dichotomized, and tested for lag-1 autocorrelation and
    for a difference between blocks of rows, with Bonferroni's correction.
    """
    row_count = len(data)
    block_count = min(_BLOCK_COUNT, row_count)
    blocks = np.arange(row_count) * block_count // row_count
    p_values = []
    for values in islice(_iter_numeric_variables(data), _MAX_TESTED_FEATURES):
        finite = values[np.isfinite(values)]
        indicator = values > finite.mean() if len(finite) else np.zeros(1)
        if not indicator.std():
            continue
        z = (indicator - indicator.mean()) / indicator.std()
        p_values.append(chdtrc(1, (z[1:] @ z[:-1]) ** 2 / row_count))
        statistic = np.sum(np.bincount(blocks, z) ** 2 / np.bincount(blocks))
        p_values.append(chdtrc(block_count - 1, statistic))
    return bool(p_values) and min(p_values) * len(p_values) < _SIGNIFICANCE_LEVEL


def _iter_numeric_variables(data: Dataset) -> Iterator[np.ndarray]:
    yield from np.atleast_2d(data.target.y.T)
    if is_dataframe(data.X):
        for column in iter_column_arrays(data.X):
            if column.dtype.kind in "biuf":
                yield column
    elif isinstance(data.X, np.ndarray) and data.X.dtype.kind in "biuf":
        yield from np.asarray(data.X).reshape(len(data), -1).T


def find_disagreement(
    problem: Problem, plan: CrossValidationPlan, metrics: Sequence[Metric]
) -> str | None:
    """Describe a score that clearly differs between these folds and shuffled ones.

    The difference must be significant, given its paired standard error and the
    variation between shuffles. It must also exceed the score's own standard error.
    """
    fold_count = plan.repeats[0].stop
    seeds = range(problem.options.seed, problem.options.seed + _SHUFFLE_COUNT)
    shuffles = [make_shuffled_plan(problem.data, s, fold_count, 1) for s in seeds]
    with record_warnings():  # The estimate's own fits will repeat them.
        by_plan = [
            cross_validate(problem, replace(p, is_exchangeable=True), metrics, None)
            for p in (plan, *shuffles)
        ]
    for given, *shuffled in zip(*by_plan, strict=True):
        for index, metric in enumerate(metrics):
            score = given.scores[index]
            others = [result.scores[index] for result in shuffled]
            values = [other.value for other in others]
            variance = np.mean(
                [(score - other).standard_error ** 2 for other in others]
            )
            variance += np.var(values, ddof=1)
            threshold = max(_MIN_Z_SCORE * np.sqrt(variance), others[0].standard_error)
            mean = np.mean(values)
            is_only_undefined = np.isnan(score.value) and np.isfinite(mean)
            # Equal scores can differ by rounding, with no variance.
            is_different = abs(score.value - mean) > threshold + 1e-9 * abs(mean)
            if is_only_undefined or is_different:
                return (
                    f"{metric.name} is {score.value:.3g} on these folds, but "
                    f"{mean:.3g} on shuffled ones"
                )
    return None
