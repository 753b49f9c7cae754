"""The loss that a regressor minimizes, read from its parameters."""

from typing import Any

import numpy as np
from sklearn.linear_model import (
    GammaRegressor,
    PoissonRegressor,
    QuantileRegressor,
    TweedieRegressor,
)

from skbv._estimators._components import iter_components
from skbv._estimators._settings import get_first_setting
from skbv.losses import LOSSES, Loss, Pinball, Tweedie

_ABSOLUTE_ERROR_ALIASES = {
    "absolute_error",
    "absoluteerror",
    "l1",
    "mae",
    "regression_l1",
}


def find_objective(model: Any) -> Loss | None:
    """Return the loss that a regressor minimizes, unless that is squared error."""
    losses = (
        _get_objective(component, params)
        for component, params in iter_components(model)
    )
    return next((loss for loss in losses if loss is not None), None)


def _get_objective(component: Any, params: dict[str, Any]) -> Loss | None:
    if isinstance(component, QuantileRegressor):
        return Pinball(component.quantile)
    if isinstance(component, PoissonRegressor | GammaRegressor):
        return Tweedie(1 if isinstance(component, PoissonRegressor) else 2)
    if isinstance(component, TweedieRegressor):
        return Tweedie(component.power) if component.power >= 1 else None
    text = get_first_setting(params, "objective", "loss_function", "loss", "criterion")
    if not isinstance(text, str):
        return None
    # XGBoost writes "reg:tweedie", and CatBoost "Tweedie:variance_power=1.5".
    text = text.lower().removeprefix("reg:").removeprefix("count:")
    name, _, options = text.partition(":")
    inline_options = dict(
        option.split("=", 1) for option in options.split(";") if "=" in option
    )
    settings = params | inline_options
    if name in ("quantile", "quantileerror"):
        default = 0.5 if "loss_function" in params else 0.9  # CatBoost, or LightGBM.
        names = ("quantile", "quantile_alpha", "alpha")
        level = get_first_setting(settings, *names, default=default)
        return Pinball(float(level)) if np.ndim(level) == 0 else None
    if name == "tweedie":
        power = get_first_setting(settings, "variance_power", "tweedie_variance_power")
        return Tweedie(float(power or 1.5))
    if name in _ABSOLUTE_ERROR_ALIASES:
        return LOSSES["absolute_error"]
    return LOSSES[name] if name in ("poisson", "gamma") else None
