"""The user's model as a template: inspected once, then copied, seeded and fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import get_tags

from skbv._data._dataset import Dataset, make_dataset
from skbv._data._rows import count_rows
from skbv._estimators._components import (
    Component,
    find_samplers,
    get_final_step,
    is_sklearn,
    iter_components,
)
from skbv._estimators._probes import InputProbe, is_cross_fitted, may_cross_fit
from skbv._estimators._recoded import RecodedClassifier, has_label_gap
from skbv._estimators._routing import check_no_offset, find_aliases, plan_group_routing
from skbv._estimators._seeder import EstimatorFactory, clone_with_seeds
from skbv._estimators._settings import (
    check_inner_cv,
    get_all_params,
    get_thread_params,
    has_inner_split,
    has_unseedable_shuffle,
    set_parameter,
    set_shuffled_splitter,
)
from skbv._estimators._task import check_estimator

# Above this many rows, histogram boosting's early_stopping="auto" is on.
_EARLY_STOPPING_ROW_COUNT = 10_000


class EstimatorWrapper:
    """Marks skbv's own wrapper, which lower layers cannot import."""

    estimator: Any


class EstimatorTemplate:
    """An unfitted clone, with the settings that the full training set resolves to.

    ``inner_splitter`` is a component within which repeated rows would leak, if any.
    """

    def __init__(self, estimator: Any, data: Dataset) -> None:
        # The wrapper predicts as its model does, and would resample each replicate.
        while isinstance(estimator, EstimatorWrapper):
            estimator = estimator.estimator
        components = _clone_components(estimator, data)
        self.estimator = components[0].value
        self._group_routing = plan_group_routing(components, data)
        target_tags = get_tags(get_final_step(estimator)).target_tags
        self._needs_2d_target = not target_tags.single_output
        self._is_sklearn_only = all(is_sklearn(value) for value, _ in components)
        self._is_validated = False  # Whether a fit has accepted the parameters.
        self._replicate_factory = EstimatorFactory.from_clone(components, estimator)
        # A snapshot, since the settings below are for the replicates alone.
        self._full_fit_factory = self._replicate_factory.with_default_seeds()
        self._thread_params = [
            (component.value, name, value)
            for component in components
            for name, value in get_thread_params(component).items()
        ]
        for index, component in enumerate(components):
            if component.params.get("early_stopping") == "auto":
                self._resolve_early_stopping(index, component, data)
            if get_all_params(component).get("allow_writing_files", False) is None:
                # CatBoost's replicates would all write their logs to one directory.
                set_parameter(component.value, "allow_writing_files", False)
        self.inner_splitter = self._find_inner_splitter(components, data)

    def _resolve_early_stopping(
        self, index: int, component: Component, data: Dataset
    ) -> None:
        """Have the replicates stop early exactly if the model on all rows does."""
        booster = component.value
        row_count = len(data)
        is_nested = booster is not get_final_step(self.estimator)
        may_get_other_rows = find_samplers(self.estimator) or (
            is_nested and row_count > _EARLY_STOPPING_ROW_COUNT
        )
        if may_get_other_rows and (rows := self._capture_input(index, booster, data)):
            row_count = count_rows(rows[0])
        if row_count > _EARLY_STOPPING_ROW_COUNT:
            booster.early_stopping = True
        elif not data.has_param("X_val"):  # With validation rows, False is invalid.
            booster.early_stopping = False
        component.params["early_stopping"] = booster.early_stopping

    def _find_inner_splitter(
        self, components: list[Component], data: Dataset
    ) -> str | None:
        fit_params = data.get_fit_params()
        for component in components:
            if has_inner_split(component, fit_params):
                return type(component.value).__name__
        for index, (value, _) in enumerate(components):
            rows = may_cross_fit(value) and self._capture_input(index, value, data)
            if rows and is_cross_fitted(clone_with_seeds(value), *rows):
                return type(value).__name__
        return None

    def _capture_input(
        self, index: int, component: Any, data: Dataset
    ) -> tuple[Any, Any] | None:
        """Return the ``(X, y)`` that a component gets in a fit on all rows."""
        probe = InputProbe(component)
        estimator = self._full_fit_factory.make_substituted(index, probe)
        return probe.capture_input(lambda: self._fit(estimator, data.copy()))

    def limit_threads(self, limit: int) -> None:
        """Keep components with their own workers from oversubscribing the cores."""
        for component, name, value in self._thread_params:
            if value is None or not 0 < value <= limit:
                set_parameter(component, name, limit)

    def make_estimator(self, seed: Sequence[int]) -> Any:
        """Return an unfitted replicate whose unseeded components are seeded."""
        return self._replicate_factory.make_estimator(seed)

    def fit(self, estimator: Any, data: Dataset) -> Any:
        """Fit a new estimator on rows that it may overwrite, and return it."""
        if not self._may_need_recoding(data):
            return self._fit(estimator, data)
        try:
            return self._fit(clone(estimator), data.copy())
        except ValueError:  # XGBoost, for one, accepts no gap in its labels.
            classes, codes = np.unique(data.y, return_inverse=True)
            fitted = self._fit(estimator, replace(data, y=codes, original_y=None))
            return RecodedClassifier(fitted, classes)

    def _may_need_recoding(self, data: Dataset) -> bool:
        if self._is_sklearn_only or data.classes is None:
            return False
        # The labels of validation rows would keep their old codes.
        has_validation_labels = data.has_param("eval_set", "eval_y", "y_val")
        return not has_validation_labels and has_label_gap(data.y)

    def _fit(self, estimator: Any, data: Dataset) -> Any:
        params = dict.fromkeys(self._group_routing.keys, data.groups)
        params |= data.row_params | data.copy_other_params()
        y = data.get_fit_target()
        if self._needs_2d_target:
            y = np.reshape(data.y, (len(data), -1))
        with config_context(  # None keeps the caller's setting.
            skip_parameter_validation=self._is_validated or None,
            enable_metadata_routing=self._group_routing.needs_routing or None,
        ):
            estimator.fit(data.X, y, **params)
        # Validation can take as long as a small fit. But skipping it also reaches
        # nested fits, such as those of a search's invalid candidates.
        self._is_validated = self._replicate_factory.is_flat and self._is_sklearn_only
        return estimator

    def fit_all_rows(self, data: Dataset, seed: int, *, recode: bool = True) -> Any:
        """Return the model as the user would have fitted it."""
        fit = self.fit if recode else self._fit
        return fit(self._full_fit_factory.make_estimator([seed]), data.copy())


def _clone_components(estimator: Any, data: Dataset) -> list[Component]:
    """Validate and clone a model, and return the clone's components."""
    fit_params = data.get_fit_params()
    components = list(iter_components(clone(estimator)))
    for component in components:
        check_inner_cv(component)
        check_no_offset(component, fit_params)
    encoders = [c.value for c in components if has_unseedable_shuffle(c)]
    for encoder in encoders:
        set_shuffled_splitter(encoder, data.classes is not None)
    return list(iter_components(components[0].value)) if encoders else components


def prepare_inputs(
    estimators: Sequence[Any],
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    params: Mapping[str, Any] | None = None,
) -> tuple[list[EstimatorTemplate], Dataset]:
    """Validate models and the training data that they share."""
    tasks = {(check_estimator(e), get_tags(e).input_tags.pairwise) for e in estimators}
    if len(tasks) != 1:
        raise ValueError(
            "The models must be all classifiers or all regressors, and take all "
            "features or all precomputed kernels. Compare each kind on its own."
        )
    is_classifier, pairwise = tasks.pop()
    data = make_dataset(
        X,
        y,
        is_classifier=is_classifier,
        pairwise=pairwise,
        groups=groups,
        params=params,
        aliases=find_aliases(estimators),
    )
    return [EstimatorTemplate(estimator, data) for estimator in estimators], data
