"""Seeded copies of an unfitted model."""

from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from skbv._estimators._components import Component, iter_components
from skbv._estimators._settings import (
    SEED_PARAMS,
    find_unset_seed,
    has_default_seed,
    set_parameter,
)


class _SeedTarget(NamedTuple):
    seed_index: int
    component: Any
    parameter: str


@dataclass(frozen=True, eq=False)
class EstimatorFactory:
    """Copies an unfitted clone, and seeds each component that has no seed.

    Copying is much faster than ``clone``. It keeps by reference the ``shared`` objects
    that ``clone`` does, such as frozen estimators and callbacks. A model ``is_flat`` if
    all its attributes are scalars.
    """

    estimator: Any
    seed_targets: list[_SeedTarget]
    seed_count: int
    shared: list[Any]
    is_flat: bool

    @classmethod
    def from_clone(cls, components: Sequence[Component], original: Any) -> Self:
        """Take the components of ``clone(original)``, which begin with the model."""
        unseeded = [(c.value, name) for c in components if (name := find_unset_seed(c))]
        estimator = components[0].value
        is_flat = all(
            isinstance(value, str | int | float | None)
            for value in vars(estimator).values()
        )
        return cls(
            estimator,
            [_SeedTarget(index, *each) for index, each in enumerate(unseeded)],
            len(unseeded),
            [] if is_flat else _find_shared_objects(components, original),
            is_flat,
        )

    def with_default_seeds(self) -> Self:
        """Return a snapshot that keeps a library's fixed default seed."""
        estimator, targets = self._copy_estimator()
        targets = [each for each in targets if not has_default_seed(each.component)]
        return replace(self, estimator=estimator, seed_targets=targets)

    def make_estimator(self, seed: Sequence[int]) -> Any:
        estimator, targets = self._copy_estimator()
        if targets:
            sequence = np.random.SeedSequence(seed, spawn_key=[0])
            seeds = sequence.generate_state(self.seed_count) >> 1  # Fits an int32.
            for seed_index, component, parameter in targets:
                set_parameter(component, parameter, int(seeds[seed_index]))
        return estimator

    def make_substituted(self, component_index: int, substitute: Any) -> Any:
        """Return a seeded copy in which one component is replaced."""
        estimator = self.make_estimator([0])
        component = list(iter_components(estimator))[component_index].value
        return deepcopy(estimator, self._make_memo() | {id(component): substitute})

    def _copy_estimator(self) -> tuple[Any, list[_SeedTarget]]:
        if not self.is_flat:
            return deepcopy((self.estimator, self.seed_targets), self._make_memo())
        estimator = copy(self.estimator)
        return estimator, [t._replace(component=estimator) for t in self.seed_targets]

    def _make_memo(self) -> dict[int, Any]:
        return {id(value): value for value in self.shared}


def _find_shared_objects(components: Sequence[Component], original: Any) -> list[Any]:
    """Return the components and attributes that a clone shares with its original."""

    def list_objects(component: Component) -> list[Any]:
        return [component.value, *getattr(component.value, "__dict__", {}).values()]

    original_ids = {id(v) for c in iter_components(original) for v in list_objects(c)}
    return [v for c in components for v in list_objects(c) if id(v) in original_ids]


def clone_with_seeds(estimator: Any) -> Any:
    components = list(iter_components(clone(estimator)))
    return EstimatorFactory.from_clone(components, estimator).make_estimator([0])


def clone_without_seeds(estimator: Any) -> Any:
    """Return a clone in which every seed is unset, so that replicates get their own."""
    estimator = clone(estimator)
    for component in list(iter_components(estimator)):
        for name in SEED_PARAMS:
            if component.params.get(name) is not None:
                set_parameter(component.value, name, None)
    return estimator
