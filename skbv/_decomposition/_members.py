"""The predictions of an ensemble's members.

The members of a bagging ensemble or a forest are exchangeable, so they form one type
with one centroid. Each member of a voting ensemble is a type of its own.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.utils import check_array

from skbv._data._arrays import encode_labels
from skbv._data._predictions import Accumulator, ReplicatePredictions
from skbv._data._rows import take_columns, take_rows
from skbv._data._targets import Targets
from skbv._decomposition._bootstrap import BootstrapDecomposer
from skbv._decomposition._methods import Method
from skbv._estimators._components import apply_transformers, split_pipeline
from skbv._estimators._fitted import FittedReplicate
from skbv.losses import Brier

_VOTING = (ensemble.VotingClassifier, ensemble.VotingRegressor)
_BAGGING = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)


class MemberAccumulator(Accumulator):
    """Decomposes each member type's mean prediction, and sums the variance within."""

    responses: tuple[str, ...] = ()

    def __init__(
        self, method: Method, target: Targets, debias: bool, type_count: int
    ) -> None:
        self._response = method.get_loss().response
        self.decomposers = [
            BootstrapDecomposer([method], target, debias) for _ in range(type_count)
        ]
        self.variance_sums = np.zeros(len(target))

    def add(self, replicate: ReplicatePredictions) -> None:
        replicate = replicate.select_held_out()
        for index, decomposer in enumerate(self.decomposers):
            values = {self._response: replicate.values["member_means"][:, index]}
            decomposer.add(replace(replicate, values=values))
        self.variance_sums[replicate.rows] += replicate.values["member_variance"]


def get_member_weights(model: Any) -> np.ndarray:
    """Return the weight of each member type."""
    if isinstance(model, _BAGGING + _FORESTS):
        return np.ones(1)
    if not isinstance(model, _VOTING):
        raise TypeError(
            "estimator must be a bagging, forest or voting ensemble; got "
            f"{type(model).__name__}. Use bias_variance for other models."
        )
    weights = np.ones(len(model.estimators)) if model.weights is None else model.weights
    weights = np.compress([member != "drop" for _, member in model.estimators], weights)
    return weights / weights.sum()


def predict_members(
    method: Method, replicate: FittedReplicate, X: Any
) -> dict[str, np.ndarray]:
    """Return each row's mean prediction by member type, and the variance within."""
    steps, model = split_pipeline(replicate.estimator)
    X = take_rows(X, slice(None))
    if replicate.columns is not None:
        X = take_columns(X, replicate.columns)
    predictions = (
        _predict_member(member, features, method, model, replicate.classes)
        for member, features in _iter_members(model, apply_transformers(steps, X))
    )
    if isinstance(model, _VOTING):
        means = np.stack(list(predictions), axis=1)
        return {"member_means": means, "member_variance": np.zeros(len(means))}
    # Differences from one member avoid cancellation when the targets are large.
    reference = next(predictions)
    sums = np.zeros_like(reference)
    squares = np.zeros_like(reference)
    for prediction in predictions:
        sums += prediction - reference
        squares += (prediction - reference) ** 2
    shift = sums / len(model.estimators_)
    variances = (squares / len(model.estimators_) - shift**2).reshape(len(shift), -1)
    scale = {
        "tibshirani": 0,  # The pooled vote fractions already contain this variance.
        "brier": Brier.scale(variances.shape[1]),
        "squared_error": 1 / variances.shape[1],
    }[method.name]
    return {
        "member_means": (reference + shift)[:, None],
        "member_variance": scale * variances.sum(axis=1),
    }


def _iter_members(model: Any, X: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each member, with the features as the ensemble would pass them."""
    if isinstance(model, _VOTING):
        return ((member, X) for member in model.estimators_)
    dtype = np.float32 if isinstance(model, _FORESTS) else None
    X = check_array(X, accept_sparse="csr", dtype=dtype, ensure_all_finite=False)
    if isinstance(model, _FORESTS):
        return ((member, X) for member in model.estimators_)
    features = (X[:, columns] for columns in model.estimators_features_)
    return zip(model.estimators_, features, strict=True)


def _predict_member(
    member: Any, X: Any, method: Method, model: Any, classes: np.ndarray | None
) -> np.ndarray:
    """Return a member's prediction, or its probability or vote for each class."""
    if classes is None:
        return np.asarray(member.predict(X), dtype=float)
    # Members are fitted on indices into the ensemble's classes.
    codes = encode_labels(model.classes_, classes, "classes_")
    if method.name == "brier" and hasattr(member, "predict_proba"):
        probabilities = member.predict_proba(X)
        expanded = np.zeros((len(probabilities), len(classes)))
        expanded[:, codes[np.asarray(member.classes_, dtype=int)]] = probabilities
        return expanded
    votes = codes[np.ravel(member.predict(X)).astype(int)]
    return (votes[:, None] == np.arange(len(classes))).astype(float)
