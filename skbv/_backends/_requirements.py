"""Checks that a fast path supports a model and its data."""

import reprlib
from collections.abc import Callable, Sequence
from functools import cache
from inspect import signature
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.callback import FitCallback
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from skbv._backends._base import UnsupportedConfigurationError
from skbv._data._dataset import Dataset
from skbv._estimators._components import iter_components

type Constraint = Callable[[Any], bool]


def require(condition: Any, reason: str) -> None:
    if not condition:
        raise UnsupportedConfigurationError(reason)


def require_params(estimator: Any, /, *unconstrained: str, **rules: Constraint) -> None:
    """Require each other parameter to meet its constraint or to be the default.

    A parameter that a later scikit-learn adds is thus supported only while unused.
    """
    require(not isinstance(estimator, Pipeline), "it is the last step of a Pipeline")
    _require_params(estimator, unconstrained, rules)


def _require_params(
    estimator: Any, unconstrained: Sequence[str], rules: dict[str, Constraint]
) -> None:
    estimator_type: Any = type(estimator)
    for name, default in _get_defaults(estimator_type).items():
        value = getattr(estimator, name)
        if name not in unconstrained and not rules.get(name, one_of(default))(value):
            raise UnsupportedConfigurationError(
                f"{estimator_type.__name__} parameter {name}={reprlib.repr(value)} is "
                "not supported"
            )


@cache
def _get_defaults(estimator_type: Any) -> dict[str, Any]:
    return {name: p.default for name, p in signature(estimator_type).parameters.items()}


def one_of(*choices: Any) -> Constraint:
    return lambda value: any(type(value) is type(c) and value == c for c in choices)


def in_range(low: float, high: float = np.inf, number_type: type = Real) -> Constraint:
    """Return a constraint for finite numbers from ``low`` to ``high``, inclusive."""
    return lambda value: (
        isinstance(value, number_type)
        and not isinstance(value, bool)
        and bool(low <= value <= high and value != np.inf)  # type: ignore[operator]
    )


def none_or(constraint: Constraint) -> Constraint:
    return lambda value: value is None or constraint(value)


is_bool = one_of(True, False)
is_positive_integer = in_range(1, number_type=Integral)
is_passthrough = one_of(None, "passthrough")
is_job_count = none_or(lambda value: isinstance(value, Integral) and value != 0)


def is_class_weight(value: Any) -> bool:
    if type(value) is dict:
        return all(map(in_range(1e-12), value.values()))
    return one_of(None, "balanced")(value)


def require_no_callbacks(estimator: Any) -> None:
    """Reject a model with a callback, which can observe or stop each real fit."""
    # scikit-learn has no public accessor, so look for the callbacks themselves.
    sequences = (
        value
        for component, _ in iter_components(estimator)
        if hasattr(component, "set_callbacks")
        for value in vars(component).values()
        if isinstance(value, Sequence) and value
    )
    require(
        not any(isinstance(sequence[0], FitCallback) for sequence in sequences),
        "a callback is set on it",
    )


def require_valid_names(names: Sequence[Any], owner: Any) -> None:
    require(
        all(isinstance(name, str) and "__" not in name for name in names)
        and len(set(names)) == len(names)
        and vars(owner).keys().isdisjoint(names),
        f"the step names {list(names)} are invalid",
    )


def require_plain_pipeline(pipeline: Any) -> None:
    """Reject a pipeline that does more than chain its steps, or that is invalid."""
    pipeline_type = type(pipeline)
    require(
        pipeline_type is Pipeline and pipeline.steps,
        f"{pipeline_type.__module__}.{pipeline_type.__name__} is not supported",
    )
    default = _get_defaults(Pipeline)["transform_input"]
    _require_params(pipeline, ["steps"], {"transform_input": one_of(default, None)})
    names, steps = zip(*pipeline.steps, strict=True)
    require_valid_names(names, pipeline)
    require(
        all(is_passthrough(step) or hasattr(step, "transform") for step in steps[:-1]),
        "a step of the Pipeline has no transform",
    )


def check_features(data: Dataset, **check_options: Any) -> Any:
    """Return the training rows as finite numbers, possibly the caller's own array."""
    require(not data.pairwise, "X is a precomputed kernel")
    try:
        return check_array(data.X, **{"dtype": np.float64} | check_options)
    except (TypeError, ValueError) as error:
        raise UnsupportedConfigurationError(
            "X has missing or non-numeric values"
        ) from error


def get_fit_weights(data: Dataset, key: str = "sample_weight") -> np.ndarray | None:
    """Return the weights passed as ``key``, which must be the only fit parameter."""
    others = {name for name, value in data.other_params.items() if value is not None}
    others |= data.row_params.keys() - {key}
    require(not others, f"the fit parameters {sorted(others)} are not supported")
    return data.row_params.get(key)
