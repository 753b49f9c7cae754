"""Boosting: the first stages of a long fit equal a shorter fit."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

from skbv._backends._base import PredictionRequest
from skbv._backends._refit import RefitBackend, refit_replicate
from skbv._backends._requirements import (
    get_fit_weights,
    is_positive_integer,
    require,
    require_params,
)
from skbv._data._dataset import Dataset
from skbv._data._predictions import Resample
from skbv._estimators._fitted import FittedReplicate
from skbv._problem._problem import Problem

# None of these makes a stage depend on how many stages follow it.
_UNCONSTRAINED_PARAMS = """
    alpha categorical_features ccp_alpha class_weight criterion early_stopping estimator
    init interaction_cst l2_regularization learning_rate loss max_bins max_depth
    max_features max_leaf_nodes min_impurity_decrease min_samples_leaf min_samples_split
    min_weight_fraction_leaf monotonic_cst n_iter_no_change quantile random_state
    scoring subsample tol validation_fraction warm_start
"""


class StagedBoostingBackend(RefitBackend):
    """Serves boosters that differ only in their number of stages, with one fit."""

    name = "stages"
    estimator_types = (
        AdaBoostClassifier,
        AdaBoostRegressor,
        GradientBoostingClassifier,
        GradientBoostingRegressor,
        HistGradientBoostingClassifier,
        HistGradientBoostingRegressor,
    )
    path_parameters = "n_estimators", "max_iter"

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        super().__init__(problem, request)
        require(len(self.estimators) > 1, "its fast path only serves curves")
        (name,) = vars(self.estimators[0]).keys() & self.path_parameters
        for booster in self.estimators:
            constraints = {name: is_positive_integer}
            require_params(booster, *_UNCONSTRAINED_PARAMS.split(), **constraints)
        get_fit_weights(self.data)
        self._stage_counts = [getattr(booster, name) for booster in self.estimators]

    def _fit_replicate(
        self, resample: Resample, seed: Sequence[int]
    ) -> FittedReplicate:
        longest = self.problem.models[int(np.argmax(self._stage_counts))]
        booster = refit_replicate(longest, self.data, resample, seed).estimator
        return _StagedReplicate(booster, self.data, resample, self._stage_counts)


class _StagedReplicate(FittedReplicate):
    def __init__(
        self, booster: Any, data: Dataset, resample: Resample, stage_counts: list[int]
    ) -> None:
        super().__init__(booster, data, resample.train)
        self._stage_counts = stage_counts

    def _predict_outputs(self, X: Any, response: str) -> list[Any]:
        booster = self.estimator
        counts = self._stage_counts
        if isinstance(booster, AdaBoostClassifier | AdaBoostRegressor):
            # The regressor's staged_predict takes time quadratic in the stages.
            return [getattr(_truncate(booster, n), response)(X) for n in counts]
        by_stage = {}
        for stage, output in enumerate(getattr(booster, f"staged_{response}")(X), 1):
            if stage in counts:
                by_stage[stage] = output
        # A booster that stops early gives its last stage to all longer ones.
        outputs = [np.asarray(by_stage.get(count, output)) for count in counts]
        # Staged responses keep an axis of one score, and drop an axis of one row.
        return [o.reshape(-1) if o.shape[1:] in [(), (1,)] else o for o in outputs]


def _truncate(booster: Any, stage_count: int) -> Any:
    truncated = copy(booster)
    truncated.estimators_ = booster.estimators_[:stage_count]
    truncated.estimator_weights_ = booster.estimator_weights_[:stage_count]
    return truncated
