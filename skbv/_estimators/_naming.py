"""Names for several estimators that the user passes as a dict or a list."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from skbv._estimators._components import get_final_step


def name_estimators(estimators: Any, parameter_name: str) -> dict[Any, Any]:
    """Return the estimators by name.

    A dict keeps its keys. In a list, each estimator is named by the class of its final
    step, and those of one class are numbered from 1: ``"Ridge 1"``, ``"Ridge 2"``.
    """
    if isinstance(estimators, Mapping):
        return dict(estimators)
    if not isinstance(estimators, list | tuple):
        raise TypeError(
            f"{parameter_name} must be a dict or a list of models; got a "
            f"{type(estimators).__name__}. Put a single model in a list."
        )
    class_names = [type(get_final_step(each)).__name__ for each in estimators]
    total_counts = Counter(class_names)
    running_counts: Counter[str] = Counter()
    named = {}
    for name, estimator in zip(class_names, estimators, strict=True):
        running_counts[name] += 1
        suffix = f" {running_counts[name]}" if total_counts[name] > 1 else ""
        named[name + suffix] = estimator
    return named
