"""The user's estimator with its learner bagged."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    RegressorMixin,
    clone,
    is_classifier,
)
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.metaestimators import available_if

from skbv._data._dataset import Dataset
from skbv._diagnosis.candidates._base import LARGE_ROW_COUNT, Candidate
from skbv._diagnosis.candidates._features import (
    compute_learner_input,
    find_categorical_dtypes,
)
from skbv._diagnosis.candidates._structure import (
    THRESHOLD_CLASSIFIERS,
    clone_learner,
    has_component,
    replace_learner,
)
from skbv._diagnosis.candidates._variants import FORESTS, TREES
from skbv._estimators._components import iter_components
from skbv._estimators._fitted import FittedReplicate
from skbv._estimators._template import EstimatorTemplate
from skbv._problem._problem import make_problem
from skbv._resampling._plans import make_random_plan
from skbv._utils._warnings import record_warnings

# Parameters whose value can refer to a class by its label. So can any dict.
_LABEL_PARAMS = ("constant", "pos_label", "scoring")


class _RowBagging(BaseEstimator):
    """Bagging that passes features, labels and fit parameters on unchanged.

    scikit-learn's converts a frame to an array, labels to 0, 1, ..., and weights to
    sampling probabilities.
    """

    def __init__(self, estimator: Any, n_estimators: int, bootstrap: bool) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.bootstrap = bootstrap

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        **params: Any,
    ) -> Self:
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params).estimator.fit
        problem = make_problem(
            [self.estimator], X, y, groups=groups, params=params, random_state=0
        )
        data = problem.data
        strata = None
        if is_classifier(self):
            self.classes_ = np.asarray(data.classes)
            strata = data.target.y
        plan = make_random_plan(len(data), 0, replace=self.bootstrap, strata=strata)
        self.members_ = []
        for index in range(self.n_estimators):
            train = plan.draw(index).train
            fitted = problem.model.fit_all_rows(data.take(train), index)
            self.members_.append(FittedReplicate(fitted, data, train))
        return self

    def _predict_members(self, X: Any, response: str) -> np.ndarray:
        return np.array([m.predict_response(X, response)[0, 0] for m in self.members_])

    def get_metadata_routing(self) -> MetadataRouter:
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return MetadataRouter(self).add(
            estimator=self.estimator, method_mapping=mapping
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


class RowBaggingRegressor(RegressorMixin, _RowBagging):
    def predict(self, X: Any) -> np.ndarray:
        return self._predict_members(X, "predict").mean(axis=0)


class RowBaggingClassifier(ClassifierMixin, _RowBagging):
    def predict(self, X: Any) -> np.ndarray:
        # The most probable class would ignore the members' decision thresholds.
        has_threshold = has_component(self.estimator, THRESHOLD_CLASSIFIERS)
        scores = self._compute_votes(X) if has_threshold else self.predict_proba(X)
        return self.classes_[scores.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the members' mean probabilities, or else their vote fractions."""
        if hasattr(self.members_[0].estimator, "predict_proba"):
            return self._predict_members(X, "predict_proba").mean(axis=0)
        return self._compute_votes(X)

    def _compute_votes(self, X: Any) -> np.ndarray:
        codes = self._predict_members(X, "predict")
        return np.eye(len(self.classes_))[codes].mean(axis=0)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._predict_members(X, "decision_function").mean(axis=0)


def iter_bagging_candidates(
    model: EstimatorTemplate, data: Dataset, is_exchangeable: bool
) -> Iterator[Candidate]:
    """Yield the ways to bag a model. Each is the fallback for the one before it."""
    learner = clone_learner(model.estimator)
    if isinstance(learner, (*FORESTS, BaggingClassifier, BaggingRegressor)):
        count = 2 * learner.n_estimators
        larger = replace_learner(
            model.estimator, learner.set_params(n_estimators=count)
        )
        yield Candidate(f"n_estimators={count}", "bagging", larger)
        return
    count = 10 if len(data) < LARGE_ROW_COUNT else 5
    if isinstance(learner, TREES):  # Trees fit fast, and gain the most.
        count = 25
    # If repeated rows would leak within the learner, each member gets half the rows.
    bootstrap = model.inner_splitter is None
    is_regression = data.classes is None
    row_bagging = RowBaggingRegressor if is_regression else RowBaggingClassifier
    ensembles = [row_bagging(learner, count, bootstrap)]
    # scikit-learn's bagging shuffles the rows, and so the learner's own splits.
    allows_shuffling = is_exchangeable or model.inner_splitter is None
    if allows_shuffling and _is_invariant_to_conversion(model.estimator, learner, data):
        bagging = BaggingRegressor if is_regression else BaggingClassifier
        params = {} if bootstrap else {"bootstrap": False, "max_samples": 0.5}
        ensembles.insert(0, bagging(clone(learner), count, random_state=0, **params))
    for ensemble in ensembles:
        yield Candidate(
            "bagging", "bagging", replace_learner(model.estimator, ensemble)
        )


def _is_invariant_to_conversion(estimator: Any, learner: Any, data: Dataset) -> bool:
    """Tell whether the learner is the same model within scikit-learn's bagging."""
    if data.row_params or data.other_params:
        return False
    if data.classes is not None and any(
        isinstance(value, Mapping) or (name in _LABEL_PARAMS and value is not None)
        for _, params in iter_components(learner)
        for name, value in params.items()
    ):
        return False
    with record_warnings(), suppress(Exception):
        return not find_categorical_dtypes(compute_learner_input(estimator, data))
    return False
