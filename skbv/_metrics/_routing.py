"""The metadata that scorers request, under scikit-learn's metadata routing."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
)

from skbv._data._arrays import check_weights


def name_metrics(metric: Any) -> list[tuple[str | None, Any]]:
    """Return the metrics in a ``metric`` argument, each with its name if it has one."""
    if isinstance(metric, Mapping):
        return [(str(name), value) for name, value in metric.items()]
    metrics = metric if isinstance(metric, list | tuple) else [metric]
    return [(None, value) for value in metrics]


def get_score_requests(scorer: Any) -> dict[str, Any] | None:
    """Return a scorer's requests by parameter, or None if routing does not apply."""
    is_routed = get_config()["enable_metadata_routing"] and not isinstance(scorer, type)
    if not is_routed or not hasattr(scorer, "set_score_request"):
        return None
    routing = get_routing_for_object(scorer)
    return None if isinstance(routing, MetadataRouter) else routing.score.requests


def get_requested_keys(scorer: Any) -> dict[str, str]:
    """Return, for each parameter that a scorer requests, its key in ``params``."""
    requests = get_score_requests(scorer) or {}
    return {
        name: name if request is True else request
        for name, request in requests.items()
        if request
    }


def declines_fit_weights(metric: Any) -> bool:
    """Tell whether every scorer requests no weights, or others than the fit's."""
    requests = [get_score_requests(scorer) for _, scorer in name_metrics(metric)]
    return all(
        request is not None and request.get("sample_weight", False) not in (None, True)
        for request in requests
    )


def route_params(
    params: Any, metric: Any, estimators: Sequence[Any]
) -> tuple[Any, dict[str, Any]]:
    """Split ``params`` into those for ``fit`` and those that the scorers request."""
    if not isinstance(params, Mapping):
        return params, {}
    fit_params = dict(params)
    score_params = {}
    for _, scorer in name_metrics(metric):
        requested = set(get_requested_keys(scorer).values()) - {"groups"}
        for key in requested & params.keys():
            is_for_fit = any(_is_routed_to_fit(key, params, e) for e in estimators)
            if not is_for_fit:
                fit_params.pop(key, None)
            # The fit's weights are already the default weights of the scored rows.
            if key != "sample_weight" or not is_for_fit:
                score_params[key] = params[key]
    return fit_params, score_params


def _is_routed_to_fit(key: str, params: Mapping[str, Any], estimator: Any) -> bool:
    router = MetadataRouter(owner="skbv").add(
        estimator=estimator,
        method_mapping=MethodMapping().add(caller="fit", callee="fit"),
    )
    try:
        routed = router.route_params(caller="fit", params={key: params[key]})
    except UnsetMetadataPassedError:
        return True
    return bool(routed.estimator.fit)


def get_requested_weights(
    scorer: Any, score_params: Mapping[str, Any], default: np.ndarray
) -> np.ndarray | None:
    """Return the weights that a scorer requests, or None if those are ``default``."""
    requests = get_score_requests(scorer)
    if requests is None:
        return None
    request = requests.get("sample_weight", False)
    is_weighted = (default != 1).any()
    if request is None or (request is True and is_weighted):
        return None
    key = get_requested_keys(scorer).get("sample_weight")
    if key is not None and key not in score_params and is_weighted:
        raise ValueError(
            f"metric={scorer!r} requests its sample_weight as {key!r}, which is not in "
            f"params. Pass params[{key!r}], or change the scorer's request."
        )
    return check_weights(score_params.get(key or ""), len(default))
