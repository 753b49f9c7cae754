"""How fit parameters and groups reach a model's components."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sklearn import config_context, get_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from skbv._data._dataset import Dataset
from skbv._estimators._components import Component, get_libraries, iter_components

# Each library adds this fit parameter to its raw scores in fit, but not in predict.
_OFFSET_PARAMS = {
    "lightgbm": "init_score",
    "xgboost": "base_margin",
    "catboost": "baseline",
}


class GroupRouting(NamedTuple):
    """The fit parameters that take the groups, and whether to enable routing for it."""

    keys: Sequence[str] = ()
    needs_routing: bool = False


def find_aliases(estimators: Sequence[Any]) -> dict[str, str]:
    """Return the fit parameter that each metadata routing alias stands for."""
    if not get_config()["enable_metadata_routing"]:
        return {}
    aliases: dict[str, str] = {}
    for value, _ in iter_components(estimators):
        routing = get_routing_for_object(value)
        is_leaf = isinstance(routing, MetadataRequest)
        for request in [routing] if is_leaf else [pair.router for _, pair in routing]:
            if isinstance(request, MetadataRequest):
                aliases |= {
                    alias: name
                    for name, alias in request.fit.requests.items()
                    if isinstance(alias, str)
                }
    return aliases


def check_no_offset(component: Component, fit_params: Mapping[str, Any]) -> None:
    for library in get_libraries(component.value) & _OFFSET_PARAMS.keys():
        if fit_params.get(name := _OFFSET_PARAMS[library]) is not None:
            raise ValueError(
                f"The fit parameter {name} is an offset that "
                f"{type(component.value).__name__}.predict does not add, so every "
                "prediction would be wrong. For counts with an exposure, fit the rate "
                "y / exposure with params={'sample_weight': exposure}. For squared "
                "error, subtract the offset from y. Otherwise, make it a feature."
            )


def plan_group_routing(components: Sequence[Component], data: Dataset) -> GroupRouting:
    """Find how the groups reach each component that splits by them."""
    estimator = components[0].value
    if not data.has_user_groups:
        return GroupRouting()
    if get_config()["enable_metadata_routing"]:
        return GroupRouting(_find_routed_keys(estimator))
    keys = _find_prefixed_keys(estimator)
    splitter_count = sum(_splits_by_groups(value) for value, _ in components)
    if splitter_count and not data.get_fit_params():
        # Only routing reaches into every meta-estimator. It would change the meaning of
        # other fit parameters, but there are none.
        with config_context(enable_metadata_routing=True):
            if routed_keys := _find_routed_keys(estimator):
                return GroupRouting(routed_keys, needs_routing=True)
    if splitter_count and not keys:
        raise ValueError(
            f"A splitter inside {type(estimator).__name__} needs groups, which cannot "
            "reach it together with the other fit parameters. Call "
            "sklearn.set_config(enable_metadata_routing=True), and pass params by "
            "their routed names."
        )
    return GroupRouting(keys)


def _splits_by_groups(estimator: Any) -> bool:
    routing = get_routing_for_object(getattr(estimator, "cv", None))
    return bool(routing.consumes("split", ["groups"]))


def _find_routed_keys(estimator: Any) -> list[str]:
    return list(get_routing_for_object(estimator).consumes("fit", ["groups"]))


def _find_prefixed_keys(estimator: Any) -> list[str]:
    """Return the keys that take the groups without metadata routing."""
    if isinstance(estimator, Pipeline):
        return [
            f"{name}__{key}"
            for name, step in estimator.steps
            if hasattr(step, "fit")
            for key in _find_prefixed_keys(step)
        ]
    if (
        isinstance(estimator, TransformedTargetRegressor)
        and estimator.regressor is not None
    ):
        return _find_prefixed_keys(estimator.regressor)  # It forwards all parameters.
    takes_groups = has_fit_parameter(estimator, "groups")
    return ["groups"] if takes_groups or _splits_by_groups(estimator) else []
