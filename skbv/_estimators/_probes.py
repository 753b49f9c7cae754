"""Behavioral tests of a model's components, on throwaway clones."""

from contextlib import suppress
from typing import Any, NoReturn, Self

import numpy as np
from joblib import parallel_config
from scipy.sparse import issparse
from sklearn.base import TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from skbv._data._hashing import hash_rows
from skbv._data._rows import take_rows
from skbv._estimators._components import is_sklearn, iter_components
from skbv._utils._warnings import record_warnings


class _InputCaptured(BaseException):
    """Ends a probe's fit. It is no Exception, so that a search does not handle it."""


class InputProbe:
    """Replaces a component in a model, and captures the input of its first fit."""

    def __init__(self, component: Any) -> None:
        self._component = component

    def capture_input(self, fit_model: Any) -> tuple[Any, Any] | None:
        """Call ``fit_model``. Return the ``(X, y)`` that reach the probe, if any do."""
        try:
            # If the model fails, the real fits will report it.
            with suppress(Exception), record_warnings(), parallel_config("sequential"):
                fit_model()
        except _InputCaptured as captured:
            return captured.args
        return None

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any
    ) -> NoReturn:
        raise _InputCaptured(X, y)

    fit_transform = fit

    def set_params(self, **params: Any) -> Self:
        return self

    def __sklearn_clone__(self) -> Self:
        return self

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_component"), name)


def may_cross_fit(component: Any) -> bool:
    """Tell whether a third-party transformer overrides ``fit_transform``."""
    default = TransformerMixin.fit_transform
    return (
        getattr(type(component), "fit_transform", default) is not default
        and hasattr(component, "transform")
        and not (is_sklearn(component) or isinstance(component, Pipeline))
    )


def is_cross_fitted(transformer: Any, X: Any, y: Any) -> bool:
    """Tell whether a transformer encodes each training row from other rows' targets."""
    # If the transformer fails, the real fits will report it.
    with suppress(Exception), record_warnings():
        fitted = clone(transformer)
        training_output = fitted.fit_transform(_copy_rows(X), y)
        if not _are_close(training_output, fitted.transform(_copy_rows(X))):
            return depends_on_target(transformer, X, y)
    return False


def depends_on_target(transformer: Any, X: Any, y: Any) -> bool:
    """Tell whether a seeded transformer's output depends on the targets."""

    def compute_output(targets: Any) -> Any:
        with record_warnings():
            return clone(transformer).fit_transform(_copy_rows(X), targets)

    try:
        with_y = compute_output(y)
    except ValueError:  # It cannot be fitted on these rows, so only its tags can tell.
        return any(
            hasattr(value, "__sklearn_tags__") and get_tags(value).target_tags.required
            for value, _ in iter_components(transformer)
        )
    try:
        without_y = compute_output(None)
    except Exception:
        return True
    return not _are_close(with_y, without_y) and _are_close(with_y, compute_output(y))


def _copy_rows(X: Any) -> Any:
    return take_rows(X, slice(None))


def _are_close(first: Any, second: Any) -> bool:
    if np.shape(first) != np.shape(second):
        return False
    if issparse(first):
        return bool(abs(first - second).max() <= 1e-6 * abs(first).max())
    try:
        numbers = [np.asarray(each, dtype=float) for each in (first, second)]
    except TypeError, ValueError:  # Some columns are still text.
        return np.array_equal(hash_rows(first), hash_rows(second))
    return np.allclose(numbers[0], numbers[1], equal_nan=True)
