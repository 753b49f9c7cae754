"""Evidence, from a scorer's fold, that a wrapper's held-out rows were not independent.

A wrapper cannot see groups that a search does not pass on, or steps that were fitted
before it. But its error on the fold is then far above its error on its own rows.
"""

from typing import Any, NamedTuple

import numpy as np

from skbv._data._rows import take_rows
from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._methods import is_scorer
from skbv._estimator import BiasVarianceEstimator
from skbv._estimators._components import apply_transformers, find_samplers
from skbv._estimators._probes import depends_on_target
from skbv._estimators._seeder import clone_with_seeds
from skbv._utils._warnings import emit_warning

_MIN_ERROR_RATIO = 2
_MIN_Z_SCORE = 4
_REMEDY = "Wrap the whole pipeline: BiasVarianceEstimator(pipeline)."


class MeanError(NamedTuple):
    value: float
    standard_error: float


def get_mean_error(result: Decomposition) -> MeanError:
    return MeanError(result.error, result.standard_error["error"])


def get_leak_check_method(method: Any) -> Any:
    """Return a method with a loss for each row, whose ratios are meaningful."""
    return "auto" if is_scorer(method) else method


def get_out_of_bag_error(
    wrapper: BiasVarianceEstimator, method: Any, method_name: str
) -> MeanError:
    result = wrapper.decomposition_
    if result.method != method_name:
        result = wrapper.decompose_(method=method)
    return get_mean_error(result)


def make_earlier_steps_error(context: str) -> ValueError:
    return ValueError(
        f"{context}, but the pipeline's earlier steps were fitted on all of those "
        f"rows, so none is held out. {_REMEDY}"
    )


def check_no_leak(
    outer: MeanError, inner: MeanError, steps: list[Any], X: Any, y: Any
) -> None:
    """Raise or warn if the error on the fold, ``outer``, is far above ``inner``.

    ``steps`` precede the wrapper, and ``X`` is their input.
    """
    margin = _MIN_Z_SCORE * np.hypot(outer.standard_error, inner.standard_error)
    is_significant = outer.value - inner.value > margin
    if not (is_significant and outer.value >= _MIN_ERROR_RATIO * inner.value):
        return
    evidence = (
        f"The error is {outer.value:.4g} on this fold, but {inner.value:.4g} on "
        "held-out training rows."
    )
    if step_name := _find_supervised_step(steps, X, y):
        raise ValueError(
            f"{evidence} {step_name} uses y, and was fitted on every training row "
            f"before the wrapper was, so the terms exclude its variance. {_REMEDY}"
        )
    emit_warning(
        f"{evidence} If the rows have groups, the search did not pass them on, and "
        "variance and risk are too low: call sklearn.set_config("
        "enable_metadata_routing=True), or give a scorer X, y, cv and groups. If the "
        "rows are only sorted, shuffle the folds. If the data drifts, trust the "
        "fold's error, and resample with Bootstrap(block_size=...)."
    )


def _find_supervised_step(steps: list[Any], X: Any, y: Any) -> str | None:
    for step in steps:
        if find_samplers(step) or depends_on_target(clone_with_seeds(step), X, y):
            return type(step).__name__
        X = apply_transformers([step], take_rows(X, slice(None)))
    return None
