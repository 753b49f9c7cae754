"""Traversal of a model's components: nested estimators and splitters."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


class Component(NamedTuple):
    """An estimator or a splitter within a model, with its shallow parameters."""

    value: Any
    params: dict[str, Any]


def iter_components(value: Any) -> Iterator[Component]:
    """Yield a model and all of its components, at any depth, in preorder."""
    if isinstance(value, FrozenEstimator):
        yield Component(value, {})
    elif isinstance(value, type):
        return
    elif hasattr(value, "get_params"):
        params = value.get_params(deep=False)
        yield Component(value, params)
        yield from iter_components(params)
    elif hasattr(value, "get_n_splits"):
        yield Component(value, vars(value))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_components(item)


def split_pipeline(
    model: Any,
    unwrap: Callable[[Any], Any] = lambda model: None,
    *,
    with_samplers: bool = False,
) -> tuple[list[Any], Any]:
    """Return the steps that new rows pass through, and the estimator that predicts.

    It descends into nested pipelines, and into any meta-estimator for which ``unwrap``
    returns the inner estimator. Samplers are omitted unless ``with_samplers`` is set.
    """
    steps = []
    while True:
        if isinstance(model, Pipeline):
            *earlier_steps, model = (step for _, step in model.steps)
            steps += [
                step
                for step in earlier_steps
                if hasattr(step, "transform") or (with_samplers and find_samplers(step))
            ]
        elif (inner := unwrap(model)) is not None:
            model = inner
        else:
            return steps, model


def find_samplers(model: Any) -> list[Any]:
    """Return the components that resample the training rows, as in imbalanced-learn."""
    return [
        value for value, _ in iter_components(model) if hasattr(value, "fit_resample")
    ]


def get_final_step(model: Any) -> Any:
    return split_pipeline(model)[1]


def apply_transformers(steps: list[Any], X: Any) -> Any:
    """Pass rows through fitted steps."""
    for step in steps:
        X = step.transform(X) if hasattr(step, "transform") else X
    return X


def is_sklearn(value: Any) -> bool:
    return type(value).__module__.startswith("sklearn.")


def get_libraries(value: Any) -> set[str]:
    """Return the top-level packages that define an object's class and its bases."""
    return {base.__module__.partition(".")[0] for base in type(value).__mro__}
