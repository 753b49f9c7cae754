"""The learner within a user's estimator: how to find it, inspect it and replace it.

The learner is what remains without preprocessing steps and without meta-estimators
that only adapt its targets or predictions.
"""

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor

from skbv._estimators._components import find_samplers, iter_components, split_pipeline
from skbv._estimators._settings import get_first_setting

THRESHOLD_CLASSIFIERS = (FixedThresholdClassifier, TunedThresholdClassifierCV)
_ADAPTERS = (
    *THRESHOLD_CLASSIFIERS,
    CalibratedClassifierCV,
    MultiOutputRegressor,
    OneVsRestClassifier,
)
# These encode the labels as 0, 1, ... before any class_weight within them applies.
_LABEL_ENCODING_CLASSIFIERS = (
    ensemble.BaggingClassifier,
    ensemble.HistGradientBoostingClassifier,
    ensemble.StackingClassifier,
    ensemble.VotingClassifier,
    OneVsRestClassifier,
)


def split_estimator(estimator: Any) -> tuple[list[Any], Any]:
    """Return the preprocessing steps and the learner."""
    return split_pipeline(estimator, _unwrap_adapter)


def _unwrap_adapter(estimator: Any) -> Any:
    if isinstance(estimator, TransformedTargetRegressor):
        return estimator.regressor
    return estimator.estimator if isinstance(estimator, _ADAPTERS) else None


def find_learner(estimator: Any) -> Any:
    return split_estimator(estimator)[1]


def replace_component(estimator: Any, old: Any, new: Any) -> Any:
    """Return a clone of ``estimator`` that has ``new`` instead of ``old``."""
    if old is estimator:
        return new
    name = next(name for name, value in estimator.get_params().items() if value is old)
    return clone(estimator).set_params(**{name: new})


def replace_learner(estimator: Any, learner: Any) -> Any:
    return replace_component(estimator, find_learner(estimator), learner)


def clone_learner(estimator: Any) -> Any:
    """Return an equivalent of the learner that sets no deprecated penalty parameter."""
    learner = clone(find_learner(estimator))
    if type(learner) is not LogisticRegression:
        return learner
    params = learner.get_params()
    if "alpha" in params:  # scikit-learn 1.10 deprecates C.
        if params["C"] != "deprecated":
            learner.set_params(C="deprecated", alpha=1 / params["C"])
    elif params["penalty"] != "deprecated":
        l1_ratio = params["l1_ratio"] if params["penalty"] == "elasticnet" else 0.0
        learner.set_params(
            penalty="deprecated",
            l1_ratio=1.0 if params["penalty"] == "l1" else l1_ratio,
            C=np.inf if params["penalty"] is None else params["C"],
        )
    return learner


def has_component(estimator: Any, classes: type | tuple[type, ...]) -> bool:
    return any(isinstance(value, classes) for value, _ in iter_components(estimator))


def has_moved_threshold(estimator: Any, classes: np.ndarray) -> bool:
    """Tell whether class weights, a sampler or a threshold favor some class."""
    return (
        find_class_weight(estimator, classes) is not None
        or bool(find_samplers(estimator))
        or has_component(estimator, THRESHOLD_CLASSIFIERS)
    )


def find_class_weight(
    estimator: Any, classes: np.ndarray
) -> dict[int, float] | str | None:
    """Return a weight for each class code, ``"balanced"``, or None."""
    keys = classes.tolist()
    for component, params in iter_components(estimator):
        if isinstance(component, _LABEL_ENCODING_CLASSIFIERS):
            keys = list(range(len(classes)))
        weights = get_first_setting(params, "class_weight", "class_weights")
        if isinstance(weights, dict):
            return {code: weights.get(key, 1) for code, key in enumerate(keys)}
        if isinstance(weights, list | tuple | np.ndarray):
            return dict(enumerate(weights))
        positive_weight = get_first_setting(params, "scale_pos_weight", default=1)
        if positive_weight != 1 and len(classes) == 2:
            return {0: 1, 1: positive_weight}
        if (
            weights
            or params.get("is_unbalance")
            or params.get("auto_class_weights") not in (None, "None")
            # imbalanced-learn's ensembles balance the rows of each member.
            or ("sampling_strategy" in params and hasattr(component, "predict"))
        ):
            return "balanced"
    return None
