"""The candidates, scoring and selection of a grid search or a randomized search."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import d2_tweedie_score, get_scorer, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
)

from skbv._data._rows import count_rows
from skbv._estimators._components import get_final_step
from skbv._estimators._template import EstimatorWrapper, prepare_inputs
from skbv._model_selection._base_scorer import BaseScorer
from skbv._resampling._plans import draw_seed
from skbv._utils._warnings import record_warnings

_MAX_VALUE_LENGTH = 40
_PROBE_ROW_COUNT = 200


@dataclass(frozen=True)
class Search:
    """A search's candidates by name, in the order of ``cv_results_``.

    ``failures`` has the cause for each candidate that is known to fail. ``best_name``
    and its mean ``score`` are None until the search has selected a candidate. It
    ``is_reranked`` if the caller replaces its scoring or its splits.
    """

    source: Any
    params: Mapping[str, dict[str, Any]]
    failures: Mapping[str, str]
    best_name: str | None = None
    score: float | None = None
    is_reranked: bool = False

    @property
    def is_fitted(self) -> bool:
        return hasattr(self.source, "cv_results_")

    def make_estimators(self) -> dict[str, Any]:
        """Return the candidates that have not failed."""
        return {
            name: clone(self.source.estimator).set_params(**clone(params, safe=False))
            for name, params in self.params.items()
            if name not in self.failures
        }


def find_search(search: Any, random_state: Any) -> Search | None:
    """Read a search's candidates and any selection. Return None for other objects."""
    if isinstance(search, Search):
        return search
    if not isinstance(search, GridSearchCV | RandomizedSearchCV):
        if hasattr(search, "get_params"):
            raise TypeError(
                "estimators must be a dict or a list of models, a GridSearchCV or a "
                f"RandomizedSearchCV; got a {type(search).__name__}. For the nested "
                "cross-validation of any other search, call estimate_risk. Put a "
                "single model in a list."
            )
        return None
    if not hasattr(search, "cv_results_"):
        return Search(search, _name_candidates(_draw_params(search, random_state)), {})
    results = search.cv_results_
    params = _name_candidates(results["params"])
    names = list(params)
    key = _get_ranking_key(search)
    scores = results[f"mean_test_{key}"]
    failures = {
        names[index]: "Its score in cv_results_ is NaN."
        for index in np.flatnonzero(np.isnan(scores))
    }
    if len(failures) == len(names):
        raise ValueError(
            f"All {len(names)} candidates have a NaN score in cv_results_. Fit the "
            "search with error_score='raise' to see the cause."
        )
    index = getattr(search, "best_index_", np.nanargmax(scores))
    return Search(search, params, failures, names[index], float(scores[index]))


def _draw_params(search: Any, random_state: Any) -> list[dict[str, Any]]:
    if isinstance(search, GridSearchCV):
        return list(ParameterGrid(search.param_grid))
    seed = deepcopy(search.random_state)  # Sampling advances a RandomState.
    if seed is None:
        seed = draw_seed(random_state)
    distributions = search.param_distributions
    return list(ParameterSampler(distributions, search.n_iter, random_state=seed))


def _name_candidates(candidates: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Name each candidate by its parameters, without prefixes that add nothing."""
    keys = {key for params in candidates for key in params}
    suffixes = {key: key.rpartition("__")[2] for key in keys}
    suffix_counts = Counter(suffixes.values())
    labels = {k: v if suffix_counts[v] == 1 else k for k, v in suffixes.items()}
    named = {}
    name_counts: Counter[str] = Counter()
    for params in candidates:
        name = format_params({labels[key]: value for key, value in params.items()})
        name_counts[name] += 1
        suffix = f" ({name_counts[name]})" if name_counts[name] > 1 else ""
        named[name + suffix] = params
    return named


def format_params(params: Mapping[str, Any]) -> str:
    pairs = (f"{key}={_format_value(value)}" for key, value in params.items())
    return ", ".join(pairs) or "defaults"


def _format_value(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return str(float(f"{value:.4g}"))  # 1.0 and 1 can mean different things.
    text = " ".join(getattr(value, "__name__", str(value)).split())
    is_long = len(text) > _MAX_VALUE_LENGTH
    return text[: _MAX_VALUE_LENGTH - 3] + "..." if is_long else text


def _get_ranking_key(search: Any) -> str:
    """Return the name, in ``cv_results_``, of the score that ranks the candidates."""
    if not search.multimetric_:
        return "score"
    if isinstance(search.refit, str):
        return search.refit
    keys = [
        k.removeprefix("mean_test_") for k in search.cv_results_ if "mean_test_" in k
    ]
    return keys[0]


def scores_replicates(search: Any) -> bool:
    """Tell whether one of skbv's scorers ranks the candidates."""
    return isinstance(next(iter(_get_scorers(search).values())), BaseScorer)


def _get_scorers(search: Any) -> dict[str | None, Any]:
    """Return the scorers, with the one that ranks first. A single one has no name."""
    scoring = search.scoring
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if not isinstance(scoring, Mapping):
        return {None: scoring}
    names = sorted(scoring, key=lambda name: name != search.refit)
    return {name: scoring[name] for name in names}


def get_search_metric(
    search: Search,
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    groups: Any,
    params: Any,
) -> Any:
    """Return the search's scoring as a ``metric`` argument.

    The scorers of skbv refit the model, so they cannot score stored predictions.
    """
    scorers = _get_scorers(search.source)
    if scores_replicates(search.source):
        return "auto"
    if None not in scorers:
        return {k: v for k, v in scorers.items() if not isinstance(v, BaseScorer)}
    if scorers[None] is not None:
        return scorers[None]
    by_method = {type(_get_predictor(each)).score: each for each in estimators.values()}
    data = {"groups": groups, "params": params}
    metrics = [_identify_score_method(each, X, y, data) for each in by_method.values()]
    if len(set(map(repr, metrics))) > 1 or metrics[0] is None:
        raise ValueError(
            "The search has scoring=None, and the score methods of its candidates are "
            "not all accuracy, R² or one D². Set the search's scoring, or pass metric."
        )
    return metrics[0]


def has_only_step_weights(params: Any) -> bool:
    """Tell whether ``params`` has weights, but only for the steps of a pipeline."""
    if not isinstance(params, Mapping) or "sample_weight" in params:
        return False
    return any(key.endswith("__sample_weight") for key in params)


def _get_predictor(estimator: Any) -> Any:
    final_step = get_final_step(estimator)
    if isinstance(final_step, EstimatorWrapper):
        return _get_predictor(final_step.estimator)
    return final_step


def _identify_score_method(estimator: Any, X: Any, y: Any, data: Any) -> Any:
    """Return the metric that ``estimator.score`` computes, or None if it is unknown."""
    predictor = _get_predictor(estimator)
    if type(predictor).score is ClassifierMixin.score:
        return "accuracy"
    if type(predictor).score is RegressorMixin.score:
        return "r2"
    (model,), dataset = prepare_inputs([estimator], X, y, **data)
    step = max(count_rows(X) // _PROBE_ROW_COUNT, 1)
    rows = np.arange(0, len(dataset), step)
    X_probe = dataset.split(np.arange(len(dataset)), rows)[1]
    # With shuffled targets, the candidate metrics differ even for a perfect fit.
    y_probe = np.random.default_rng(0).permutation(dataset.y[rows])
    metrics: list[Any] = ["accuracy"]
    if dataset.classes is None:
        powers = [1, 2, getattr(predictor, "power", 0)]
        metrics = ["r2", *(make_scorer(d2_tweedie_score, power=p) for p in powers)]
    with record_warnings():
        fitted = model.fit_all_rows(dataset, 0, recode=False)
        expected = fitted.score(X_probe, y_probe)
        for metric in metrics:
            try:
                value = get_scorer(metric)(fitted, X_probe, y_probe)
            except ValueError:  # The targets are outside the domain of this deviance.
                continue
            if np.isclose(value, expected, rtol=1e-6, atol=1e-9):
                return metric if isinstance(metric, str) else {"d2": metric}
    return None


def iter_boundary_params(search: Search, best_name: str) -> Iterator[tuple[str, str]]:
    """Yield each numeric parameter whose best value is its lowest or its highest.

    Only the candidates that set the same parameters count, as a list of grids has a
    range for each. A value of None stands for no limit, as in ``max_depth``.
    """
    best = search.params[best_name]
    grid = [params for params in search.params.values() if params.keys() == best.keys()]
    for key, value in best.items():
        values = [params[key] for params in grid]
        numbers = set(filter(_is_number, values))
        if not _is_number(value) or len(numbers) < 2:
            continue
        if value == min(numbers):
            yield key, "lowest"
        elif value == max(numbers) and not any(each is None for each in values):
            yield key, "highest"


def get_search_fields(search: Search | None) -> dict[str, Any]:
    """Return the fields of a ``Comparison`` that only a search has."""
    if search is None:
        return {}
    assert search.best_name is not None
    return {
        "best_params": clone(search.params[search.best_name], safe=False),
        "boundary_params": [
            key for key, _ in iter_boundary_params(search, search.best_name)
        ],
        "search_score": search.score,
        "candidate_params": dict(search.params),
        "failed_candidates": dict(search.failures),
    }


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
