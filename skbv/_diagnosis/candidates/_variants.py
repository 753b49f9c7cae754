"""Variants of the user's estimator, with other values of its main parameters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.kernel_ridge import KernelRidge
from sklearn.neural_network import MLPClassifier, MLPRegressor

from skbv._data._dataset import Dataset
from skbv._diagnosis.candidates._base import Candidate, CandidateKind
from skbv._diagnosis.candidates._features import compute_learner_input
from skbv._diagnosis.candidates._structure import clone_learner, replace_learner
from skbv._estimators._components import get_libraries
from skbv._estimators._settings import get_first_setting

type Params = dict[str, Any]
# The updates that make a learner simpler, and those that make it more flexible.
type Updates = tuple[list[Params], list[Params]]
# Takes the learner's parameters and its training row count.
type UpdateRule = Callable[[Params, int], Updates]

_NEGLIGIBLE_PENALTY = 1e-4
_MAX_TREE_DEPTH = 10  # Of a booster's variant. CatBoost's time doubles with each level.
_EARLY_STOPPING_PARAMS = (
    "early_stopping",
    "early_stopping_round",
    "early_stopping_rounds",
    "n_iter_no_change",
    "od_wait",
)
TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)


def make_variants(
    estimator: Any, data: Dataset, row_count: int, *, reweight: bool
) -> list[Candidate]:
    """Return the variants for ``row_count`` training rows, if the learner has a rule.

    With ``reweight``, a learner that has ``class_weight`` is also balanced.
    """
    learner = clone_learner(estimator)
    params = learner.get_params(deep=False)
    rule = _find_rule(learner)
    if isinstance(learner, PLSRegression):
        feature_count = np.shape(compute_learner_input(estimator, data))[1]
        rule = partial(_vary_components, feature_count=feature_count)
    elif isinstance(rule, _BoosterRule):
        rule = replace(rule, stops_early=_stops_early(params, data.get_fit_params()))
    simpler, flexible = rule(params, row_count) if rule else ([], [])
    updates: dict[CandidateKind, list[Params]] = {
        "simpler": simpler,
        "more flexible": flexible,
    }
    if reweight and "class_weight" in params:
        updates["reweighted"] = [{"class_weight": "balanced"}]
    return [
        Candidate(
            ", ".join(f"{name}={value!r}" for name, value in update.items()),
            kind,
            replace_learner(estimator, clone(learner).set_params(**update)),
        )
        for kind in updates
        for update in updates[kind]
        if any(params.get(name) != value for name, value in update.items())
    ]


def _scale_param(name: str, value: Any, *factors: float) -> list[Params]:
    return [{name: float(f"{value * factor:.3g}")} for factor in factors]


def _vary_alpha(params: Params, row_count: int) -> Updates:
    alpha = params["alpha"]
    if not isinstance(alpha, Real):
        return [], []
    if not alpha:
        return _scale_param("alpha", 1, 0.01, 1), []
    stronger = _scale_param("alpha", alpha, 10, 100)
    return stronger, _scale_param("alpha", alpha, 0.1, 0.01)


def _vary_alpha_or_c(params: Params, row_count: int) -> Updates:
    """Vary ``alpha``, which is ``1 / C``, where it exists, and otherwise ``C``."""
    if "alpha" in params:
        if params["alpha"] <= _NEGLIGIBLE_PENALTY:
            return _scale_param("alpha", 1, 1, 10), []
        return _vary_alpha(params, row_count)
    if "C" not in params:  # LogisticRegressionCV tunes its own penalty.
        return [], []
    C = params["C"]
    if C >= 1 / _NEGLIGIBLE_PENALTY:
        return _scale_param("C", 1, 1, 0.1), []
    return _scale_param("C", C, 0.1, 0.01), _scale_param("C", C, 10)


def _vary_svm(params: Params, row_count: int) -> Updates:
    names = ["C"]
    if params["kernel"] == "rbf" and isinstance(params["gamma"], Real):
        names.append("gamma")
    simpler = [_scale_param(name, params[name], 0.1)[0] for name in names]
    return simpler, [_scale_param(name, params[name], 10)[0] for name in names]


def _vary_neighbors(params: Params, row_count: int) -> Updates:
    k = params["n_neighbors"]
    simpler = [{"n_neighbors": n} for n in (3 * k, 9 * k) if n <= row_count // 2]
    return simpler, [{"n_neighbors": max(k // 3, 1)}]


def _vary_components(params: Params, row_count: int, feature_count: int) -> Updates:
    count = params["n_components"]
    # Centered rows have a rank of at most row_count - 1.
    larger = {min(factor * count, feature_count, row_count - 1) for factor in (2, 4)}
    flexible = [{"n_components": each} for each in sorted(larger) if each > count]
    return [{"n_components": max(count // 2, 1)}], flexible


def _vary_tree(params: Params, row_count: int) -> Updates:
    leaf_size = params["min_samples_leaf"]
    if leaf_size < 1:
        leaf_size = max(round(leaf_size * row_count), 1)
    simpler = [
        {"min_samples_leaf": size}
        for size in (5 * leaf_size, 20 * leaf_size)
        if size <= row_count // 3
    ]
    relaxed = {"min_samples_leaf": max(leaf_size // 4, 1)} if leaf_size > 1 else {}
    for name, factor in (("max_depth", 2), ("max_leaf_nodes", 4)):
        if params[name]:
            relaxed[name] = params[name] * factor
    for name in ("ccp_alpha", "min_impurity_decrease"):
        if params[name]:
            relaxed |= _scale_param(name, params[name], 0.1)[0]
    if not relaxed and params["max_features"] in ("sqrt", "log2"):
        relaxed["max_features"] = 0.5
    return simpler, [relaxed]


@dataclass(frozen=True, kw_only=True)
class _BoosterRule:
    """A boosting library's parameter names and defaults. Later aliases override."""

    round_aliases: tuple[str, ...] = ("n_estimators",)
    default_round_count: int = 100
    depth_aliases: tuple[str, ...] = ("max_depth",)
    default_depth: int | None = None
    leaf_count_name: str | None = None
    leaf_size_aliases: tuple[str, ...] = ()
    stops_early: bool = False

    def __call__(self, params: Params, row_count: int) -> Updates:
        smaller = {}
        larger = {}
        leaf_size = 1
        if self.leaf_size_aliases:
            name, leaf_size = _find_alias(params, self.leaf_size_aliases, 1)
            if leaf_size > max(row_count / 50, 5):
                larger[name] = leaf_size = 5
        # A limit is relaxed only if the rows can fill more leaves than it allows.
        max_leaf_count = row_count / max(leaf_size, 1)
        name, depth = _find_alias(params, self.depth_aliases, self.default_depth)
        has_depth = depth is not None and depth > 0
        if has_depth:
            if depth > 2:
                smaller[name] = 2
            if depth < _MAX_TREE_DEPTH and 2**depth < max_leaf_count:
                larger[name] = depth = min(
                    depth + (3 if depth < 5 else 2), _MAX_TREE_DEPTH
                )
            max_leaf_count = min(max_leaf_count, 2**depth)
        if self.leaf_count_name:
            name = self.leaf_count_name
            leaf_count = params.get(name) or np.inf
            if leaf_count > 4 and not has_depth:
                smaller[name] = 4
            if leaf_count < max_leaf_count:
                larger[name] = 4 * leaf_count
        if self.stops_early:
            return [smaller], [larger]
        name, round_count = _find_alias(
            params, self.round_aliases, self.default_round_count
        )
        simpler = [smaller, smaller | {name: max(round_count // 3, 1)}]
        return simpler, [larger, {name: 3 * round_count}]


def _stops_early(params: Params, fit_params: Params) -> bool:
    """Tell whether a booster is set to select its own number of rounds."""
    for settings in (params, fit_params):
        # The first of these overrides n_iter_no_change. "auto" depends on the rows.
        setting = get_first_setting(settings, *_EARLY_STOPPING_PARAMS, default=0)
        if setting != "auto" and setting > 0:
            return True
        # These attributes identify the callbacks of LightGBM and of XGBoost.
        for callback in settings.get("callbacks") or ():
            if hasattr(callback, "stopping_rounds") or hasattr(callback, "save_best"):
                return True
    return False


def _find_alias(
    params: Params, aliases: tuple[str, ...], default: Any
) -> tuple[str, Any]:
    """Return the alias that takes effect, and its value."""
    name = next((a for a in reversed(aliases) if params.get(a) is not None), aliases[0])
    return name, get_first_setting(params, name, default=default)


# A key is a tuple of classes, or the name of a package that skbv does not import.
_RULES: dict[tuple[type, ...] | str, UpdateRule] = {
    (
        linear_model.Ridge,
        linear_model.RidgeClassifier,
        linear_model.ElasticNet,  # The base class of Lasso.
        linear_model.HuberRegressor,
        linear_model.QuantileRegressor,
        linear_model.PoissonRegressor,
        linear_model.GammaRegressor,
        linear_model.TweedieRegressor,
        linear_model.SGDClassifier,
        linear_model.SGDRegressor,
        KernelRidge,
        MLPClassifier,
        MLPRegressor,
    ): _vary_alpha,
    (linear_model.LogisticRegression, svm.LinearSVC, svm.LinearSVR): _vary_alpha_or_c,
    (svm.SVC, svm.SVR): _vary_svm,
    (neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor): _vary_neighbors,
    (*TREES, *FORESTS): _vary_tree,
    (
        ensemble.GradientBoostingClassifier,
        ensemble.GradientBoostingRegressor,
    ): _BoosterRule(),
    (
        ensemble.HistGradientBoostingClassifier,
        ensemble.HistGradientBoostingRegressor,
    ): _BoosterRule(
        round_aliases=("max_iter",),
        leaf_count_name="max_leaf_nodes",
        leaf_size_aliases=("min_samples_leaf",),
    ),
    "lightgbm": _BoosterRule(
        round_aliases=(
            *("n_estimators", "num_boost_round", "num_iteration", "num_rounds"),
            *("num_trees", "num_round", "num_tree", "max_iter", "nrounds", "n_iter"),
            "num_iterations",
        ),
        leaf_count_name="num_leaves",
        leaf_size_aliases=(
            *("min_child_samples", "min_samples_leaf", "min_data"),
            "min_data_in_leaf",
        ),
    ),
    "xgboost": _BoosterRule(default_depth=6),
    "catboost": _BoosterRule(
        round_aliases=("iterations", "n_estimators", "num_boost_round", "num_trees"),
        default_round_count=1000,
        depth_aliases=("depth", "max_depth"),
        default_depth=6,
    ),
}


def _find_rule(learner: Any) -> UpdateRule | None:
    packages = get_libraries(learner)
    for key, rule in _RULES.items():
        if key in packages if isinstance(key, str) else isinstance(learner, key):
            return rule
    return None
