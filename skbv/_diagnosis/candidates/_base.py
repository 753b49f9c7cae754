"""A model to evaluate, and the fit parameters that it receives."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from sklearn import get_config
from sklearn.pipeline import Pipeline

from skbv._data._dataset import Dataset
from skbv._estimators._components import get_final_step

type CandidateKind = Literal[
    "simpler", "more flexible", "reweighted", "bagging", "reference", "candidate"
]

# From this row count on, fewer folds, replicates and ensemble members suffice.
LARGE_ROW_COUNT = 2000
BLEND = "blend"
PARAMETER_VARIANT_KINDS = ("simpler", "more flexible", "reweighted")


class Candidate(NamedTuple):
    """An unfitted estimator that takes the same ``X`` as the diagnosed model."""

    name: str
    kind: CandidateKind
    estimator: Any


def replace_params(data: Dataset, row_params: Mapping[str, Any]) -> Dataset:
    """Return the same rows, with no fit parameters but ``row_params``."""
    return replace(data, row_params=dict(row_params), other_params={})


def adapt_params(data: Dataset, estimator: Any, candidate: Any) -> Dataset:
    """Return the data with those fit parameters that ``candidate`` can take."""
    has_same_class = type(get_final_step(candidate)) is type(get_final_step(estimator))
    if has_same_class and get_weight_key(candidate) == get_weight_key(estimator):
        return data
    return replace_params(data, find_weight_param(data, candidate))


def find_weight_param(data: Dataset, estimator: Any) -> dict[str, Any]:
    """Return any fit weights, also from a step or an alias, keyed for ``estimator``."""
    weights = data.get_fit_params().get("sample_weight")
    return {} if weights is None else {get_weight_key(estimator): weights}


def get_weight_key(estimator: Any) -> str:
    """Return the fit parameter that passes weights to the final step."""
    if not isinstance(estimator, Pipeline) or get_config()["enable_metadata_routing"]:
        return "sample_weight"
    name, final_step = estimator.steps[-1]
    return f"{name}__{get_weight_key(final_step)}"
