"""Assigns models to backends, and passes each replicate on until one computes it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skbv._backends._base import (
    Backend,
    BatchResult,
    PredictionRequest,
    ResampleBatch,
    UnsupportedConfigurationError,
    VectorizedBackend,
)
from skbv._backends._refit import RefitBackend
from skbv._backends._requirements import require_no_callbacks
from skbv._estimators._components import is_sklearn
from skbv._problem._problem import Problem


class BackendChain:
    """The backends that accept a problem's models, in order of preference.

    ``reasons`` has, by model index, why a fast path left replicates to the next.
    """

    def __init__(
        self,
        problem: Problem,
        request: PredictionRequest,
        backend_types: Sequence[type[Backend]],
        min_group_size: int = 1,
    ) -> None:
        self.assignments: list[tuple[list[int], Backend]] = []
        self.reasons: dict[int, str] = {}
        for backend_type in backend_types:
            groups = _group_models(problem, backend_type)
            while groups := [g for g in groups if len(g) >= min_group_size]:
                group = groups.pop(0)
                models = [problem.models[index] for index in group]
                try:
                    for model in models if backend_type is not RefitBackend else ():
                        require_no_callbacks(model.estimator)
                    backend = backend_type(replace(problem, models=models), request)
                except UnsupportedConfigurationError as error:
                    self.reasons = dict.fromkeys(group, str(error)) | self.reasons
                    if len(group) > 1:  # One model may be the cause.
                        groups += [[index] for index in group]
                else:
                    self.assignments.append((group, backend))

    def fit_batch(
        self, batch: ResampleBatch, model_indices: Collection[int]
    ) -> Iterator[BatchResult]:
        """Yield results until the models are complete, or no backend is left."""
        pending = set(model_indices)
        for group, backend in self.assignments.copy():
            positions = [i for i, index in enumerate(group) if index in pending]
            try:
                for result in backend.fit_batch(batch, positions) if positions else ():
                    indices = [group[position] for position in result.model_indices]
                    for index, is_valid in zip(indices, result.is_valid, strict=True):
                        if is_valid.all():
                            pending.discard(index)
                        else:
                            self.reasons[index] = backend.invalid_reason
                    yield result._replace(model_indices=indices)
            except UnsupportedConfigurationError as error:
                self.reasons |= dict.fromkeys(group, str(error))
                if isinstance(backend, VectorizedBackend):  # Do not try it again.
                    self.assignments.remove((group, backend))


def _group_models(problem: Problem, backend_type: type[Backend]) -> list[list[int]]:
    """Group the indices of the models that one backend of this type could serve."""
    groups: list[tuple[Any, list[int]]] = []
    for index, model in enumerate(problem.models):
        if backend_type.applies_to(model.estimator):
            settings = backend_type.get_shared_settings(model.estimator)
            for group_settings, group in groups:
                if are_equal(settings, group_settings):
                    group.append(index)
                    break
            else:
                groups.append((settings, [index]))
    return [group for _, group in groups]


def are_equal(first: Any, second: Any) -> bool:
    """Tell whether two unfitted estimators, or two parameters, are surely equal."""
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(
            map(are_equal, first, second, strict=True)
        )
    if isinstance(first, dict):
        return are_equal(list(first.items()), list(second.items()))
    if isinstance(first, np.ndarray):
        return first.dtype == second.dtype and np.array_equal(first, second)
    # A function or a class equals only itself. A column selector is neither.
    is_comparable = hasattr(first, "get_params") or is_sklearn(first)
    if is_comparable and hasattr(first, "__dict__") and not isinstance(first, type):
        return are_equal(vars(first), vars(second))
    return (np.isscalar(first) or isinstance(first, slice)) and bool(first == second)
