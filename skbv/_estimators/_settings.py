"""What a component's parameters say about its inner splits, seed and threads."""

from collections.abc import Callable, Iterable, Sized
from functools import cache
from inspect import Signature, signature
from typing import Any

from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold
from sklearn.preprocessing import TargetEncoder

from skbv._estimators._components import Component, get_libraries, is_sklearn

SEED_PARAMS = ("random_state", "random_seed", "seed")
# The last four are aliases in LightGBM or XGBoost, which override n_jobs.
_THREAD_PARAMS = (
    "n_jobs",
    "thread_count",
    "num_threads",
    "num_thread",
    "nthread",
    "nthreads",
)
# In these libraries, no seed means a fixed one. Elsewhere it means a random one.
_FIXED_SEED_LIBRARIES = {"xgboost", "lightgbm", "catboost"}
# Set to anything but zero, each of these holds rows out for validation.
_HOLDOUT_PARAMS = (
    "validation_size",
    "validation_split",
    "eval_fraction",
    "train_split",
)
# CatBoost encodes these columns from the targets of the preceding rows.
_TARGET_STATISTIC_PARAMS = ("cat_features", "text_features", "embedding_features")


def get_all_params(component: Component) -> dict[str, Any]:
    """Return all parameters, also those that ``get_params`` omits while unset."""
    if is_sklearn(component.value) or not hasattr(component.value, "get_params"):
        return component.params
    return _get_defaults(type(component.value)) | component.params


_get_signature: Callable[[Any], Signature] = cache(signature)


def _get_defaults(estimator_type: type) -> dict[str, Any]:
    parameters = _get_signature(estimator_type).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def get_first_setting(params: dict[str, Any], *names: str, default: Any = None) -> Any:
    """Return the value of the first of these aliases that is set."""
    return next((params[n] for n in names if params.get(n) is not None), default)


def set_parameter(component: Any, name: str, value: Any) -> None:
    # Splitters have no set_params, and it is slow. But LightGBM keeps a second record
    # of the parameters that are not in its signature.
    is_declared = (
        not hasattr(component, "set_params")
        or name in _get_signature(type(component)).parameters
    )
    if is_declared and name in vars(component):
        setattr(component, name, value)
    else:
        component.set_params(**{name: value})


def has_inner_split(component: Component, fit_params: dict[str, Any]) -> bool:
    """Tell whether a component fits on some training rows to score or encode others.

    The keys of ``fit_params`` have no step prefix or routing alias.
    """
    if not hasattr(component.value, "get_params"):
        return True  # A splitter, under whatever parameter name.
    params = get_all_params(component)
    if "cv" in params or any(params.get(name) for name in _HOLDOUT_PARAMS):
        return True
    if params.get("validation_fraction") and fit_params.get("X_val") is None:
        early_stopping = params.get("early_stopping", params.get("n_iter_no_change"))
        return bool(early_stopping) and early_stopping != "auto"
    for name in _TARGET_STATISTIC_PARAMS:
        columns = fit_params.get(name, params.get(name))
        if name in params and isinstance(columns, Sized) and len(columns):
            return "boosting_type" in params
    # An SVM calibrates on inner folds, and ordered boosting holds out later rows.
    return params.get("probability") is True or params.get("boosting_type") == "Ordered"


def check_inner_cv(component: Component) -> None:
    """Reject an inner ``cv`` of row indices, which would not follow the rows."""
    cv = component.params.get("cv")
    is_listed = isinstance(cv, Iterable) and not hasattr(cv, "split")
    if is_listed or isinstance(cv, PredefinedSplit):
        raise ValueError(
            f"{type(component.value).__name__}'s cv must be an integer or a splitter; "
            f"got a {type(cv).__name__} of fixed row indices, which do not apply to "
            "the other rows of each refit. Use a splitter such as KFold, "
            "TimeSeriesSplit, or GroupKFold together with groups."
        )


def find_unset_seed(component: Component) -> str | None:
    """Return the name of the seed parameter, if there is one and it is not set."""
    params = get_all_params(component)
    names = [name for name in SEED_PARAMS if name in params]
    return names[0] if names and all(params[n] is None for n in names) else None


def has_default_seed(component: Any) -> bool:
    return bool(get_libraries(component) & _FIXED_SEED_LIBRARIES)


def get_thread_params(component: Component) -> dict[str, int | None]:
    """Return the parameters through which a component may use several cores."""
    params = get_all_params(component)
    # Outside scikit-learn, None tends to mean every core.
    none_is_serial = is_sklearn(component.value)
    return {
        name: params[name]
        for name in _THREAD_PARAMS
        if name in params and not (params[name] is None and none_is_serial)
    }


def has_unseedable_shuffle(component: Component) -> bool:
    """Detect a target encoder that shuffles, and that only a splitter can seed."""
    params = component.params
    return (
        isinstance(component.value, TargetEncoder)
        and isinstance(params["cv"], int)
        and all(
            params.get(name, "deprecated") == "deprecated"
            for name in ("shuffle", "random_state")
        )
    )


def set_shuffled_splitter(encoder: TargetEncoder, is_classifier: bool) -> None:
    is_stratified = is_classifier and encoder.target_type != "continuous"
    encoder.cv = (StratifiedKFold if is_stratified else KFold)(encoder.cv, shuffle=True)
