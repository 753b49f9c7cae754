"""LightGBM and XGBoost: the first rounds of a long fit equal a shorter fit."""

import sys
from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np

from skbv._backends._base import PredictionRequest
from skbv._backends._refit import RefitBackend, refit_replicate
from skbv._backends._requirements import get_fit_weights, is_positive_integer, require
from skbv._data._dataset import Dataset
from skbv._data._predictions import Resample
from skbv._estimators._fitted import FittedReplicate
from skbv._problem._problem import Problem

_CLASS_NAMES = {
    "lightgbm": ("LGBMClassifier", "LGBMRegressor"),
    "xgboost": ("XGBClassifier", "XGBRegressor"),
}
# Other values let a later round change earlier trees, or depend on the round count.
_SUPPORTED_VALUES = {
    "boosting_type": ("gbdt", "goss"),
    "booster": (None, "gbtree"),
    "callbacks": (None,),
    "early_stopping_rounds": (None,),
    "rate_drop": (None,),
    "one_drop": (None,),
}
# Any other keyword argument may be an alias of those above, or of n_estimators.
_SUPPORTED_KEYWORDS = """
    alpha bagging_fraction bagging_freq deterministic extra_trees feature_fraction
    force_col_wise force_row_wise is_unbalance lambda_l1 lambda_l2 max_bin
    min_data_in_leaf num_threads scale_pos_weight verbose verbosity
"""


def _find_library(estimator: Any) -> str | None:
    """Return the library that defines exactly this type, without importing either."""
    for library, names in _CLASS_NAMES.items():
        module = sys.modules.get(library)
        if type(estimator) in [getattr(module, name, None) for name in names]:
            return library
    return None


class BoostingRoundsBackend(RefitBackend):
    """Serves boosters that differ only in ``n_estimators``, with one fit."""

    name = "stages"

    @classmethod
    def applies_to(cls, estimator: Any) -> bool:
        return _find_library(estimator) is not None

    @classmethod
    def get_shared_settings(cls, estimator: Any) -> Any:
        return type(estimator), estimator.get_params() | {"n_estimators": None}

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        super().__init__(problem, request)
        require(len(self.estimators) > 1, "its fast path needs several n_estimators")
        self._round_counts = [booster.n_estimators for booster in self.estimators]
        require(
            all(map(is_positive_integer, self._round_counts)),
            "n_estimators is not a positive integer",
        )
        booster = self.estimators[0]
        known_names = set(_SUPPORTED_KEYWORDS.split())
        for base in type(booster).__mro__[:-1]:
            known_names |= signature(base).parameters.keys()
        for name, value in booster.get_params().items():
            is_supported = (
                name not in _SUPPORTED_VALUES or value in _SUPPORTED_VALUES[name]
            )
            require(
                name in known_names and is_supported,
                f"{type(booster).__name__} parameter {name} is not supported",
            )
        get_fit_weights(self.data)

    def _fit_replicate(
        self, resample: Resample, seed: Sequence[int]
    ) -> FittedReplicate:
        longest = self.problem.models[int(np.argmax(self._round_counts))]
        booster = refit_replicate(longest, self.data, resample, seed).estimator
        require(self.applies_to(booster), "a resample lacks a class")
        return _TruncatedReplicate(booster, self.data, resample, self._round_counts)


class _TruncatedReplicate(FittedReplicate):
    def __init__(
        self, booster: Any, data: Dataset, resample: Resample, round_counts: list[int]
    ) -> None:
        super().__init__(booster, data, resample.train)
        self._round_counts = round_counts

    def _predict_outputs(self, X: Any, response: str) -> list[Any]:
        predict = getattr(self.estimator, response)
        counts = map(int, self._round_counts)
        if _find_library(self.estimator) == "lightgbm":
            return [predict(X, num_iteration=count) for count in counts]
        return [predict(X, iteration_range=(0, count)) for count in counts]
