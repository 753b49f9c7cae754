"""Whether a model classifies or regresses, and whether it can be refitted at all."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.utils import get_tags

from skbv._estimators._components import (
    get_final_step,
    get_libraries,
    iter_components,
    split_pipeline,
)

# The prefixes of XGBoost's and CatBoost's objectives for censored targets.
_SURVIVAL_LOSSES = ("survival:", "Cox", "SurvivalAft")


def check_estimator(estimator: Any) -> bool:
    """Reject what cannot be refitted and scored. Tell whether it is a classifier."""
    task = check_task(estimator)
    _, final_step = split_pipeline(
        estimator,
        lambda m: m.estimator if isinstance(m, FixedThresholdClassifier) else None,
    )
    if isinstance(final_step, FrozenEstimator):
        raise TypeError(
            "estimator is or ends in a FrozenEstimator, which ignores new rows, so "
            "its variance would be a false zero. Pass the model that it wraps. To "
            "score a fitted model, freeze all of it and pass that to estimate_risk."
        )
    return task == "classifier"


def check_task(estimator: Any) -> str:
    """Return "classifier" or "regressor", and reject any other kind of model."""
    if _is_survival_model(unwrap_frozen(estimator)):
        raise TypeError(
            f"estimator is a survival model ({type(estimator).__name__}), which is not "
            "supported: no metric here accounts for censoring. Score it with "
            "scikit-survival or lifelines. If every row is followed up to one horizon, "
            "fit a classifier of the event by that time instead."
        )
    task = get_task(estimator)
    if task not in ("classifier", "regressor"):
        raise TypeError(
            f"estimator must be a classifier or a regressor, but is {estimator!r}. "
            "Pass an instance of one, or a pipeline that ends in one. A class of your "
            "own says which it is by inheriting ClassifierMixin or RegressorMixin."
        )
    return task


def _is_survival_model(estimator: Any) -> bool:
    """Recognize the API of scikit-survival and lifelines, and boosters' objectives."""
    for component, params in [(estimator, {}), *iter_components(estimator)]:
        objective = params.get("objective") or params.get("loss_function")
        if (
            hasattr(type(component), "predict_survival_function")
            or "sksurv" in get_libraries(component)
            or (isinstance(objective, str) and objective.startswith(_SURVIVAL_LOSSES))
        ):
            return True
    return False


def unwrap_frozen(estimator: Any) -> Any:
    return estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator


def is_search(params: Mapping[str, Any]) -> bool:
    """Tell whether these are the shallow parameters of a hyperparameter search."""
    return bool(params.keys() & {"param_grid", "param_distributions", "search_spaces"})


def get_task(estimator: Any) -> str | None:
    """Return the ``estimator_type`` tag, or else the type that a mixin declares."""
    if not hasattr(estimator, "__sklearn_tags__") or isinstance(estimator, type):
        return None
    if task := get_tags(estimator).estimator_type:
        return task
    model = get_final_step(estimator)
    if not hasattr(model, "predict"):
        return None
    # A mixin that comes after BaseEstimator does not get to set the tag.
    if isinstance(model, ClassifierMixin | RegressorMixin):
        return "classifier" if isinstance(model, ClassifierMixin) else "regressor"
    declared = getattr(model, "_estimator_type", None)
    return declared or get_task(getattr(model, "estimator", None))
