"""Single trees, grown on the distinct rows: 63% of a bootstrap resample."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
)

from skbv._backends._base import PredictionRequest
from skbv._backends._refit import RefitBackend, take_weighted_rows
from skbv._backends._requirements import (
    check_features,
    get_fit_weights,
    one_of,
    require,
    require_params,
)
from skbv._data._predictions import Resample
from skbv._estimators._fitted import FittedReplicate
from skbv._problem._problem import Problem

# These treat a weight as that many rows. Leaf and split sizes count distinct rows.
_UNCONSTRAINED_PARAMS = (
    "ccp_alpha",
    "max_depth",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "min_weight_fraction_leaf",
    "random_state",
)


class WeightedTreeBackend(RefitBackend):
    name = "weights"
    estimator_types = DecisionTreeClassifier, ExtraTreeClassifier, DecisionTreeRegressor

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        super().__init__(problem, request)
        data = self.data
        (tree,) = self.estimators
        if data.classes is None:
            require_params(tree, *_UNCONSTRAINED_PARAMS)
            # Small nodes often have several best splits, among which rounding decides.
            require(
                not (data.y % 1).any() and abs(data.y).max() ** 2 * len(data) < 2**53,
                "y is not integer-valued, so its sums are not exact",
            )
        else:
            criteria = one_of("gini", "entropy", "log_loss")
            unconstrained = *_UNCONSTRAINED_PARAMS, "max_features", "splitter"
            require_params(tree, *unconstrained, criterion=criteria)
        require(get_fit_weights(data) is None, "sample_weight is set")
        # A tree sends a missing value to the child with more rows, ignoring weights.
        require(not request.keep, "the rows to predict may have missing values")
        for X in data.X, problem.evaluation.X:
            if X is not None:
                with np.errstate(over="ignore"):
                    rows = replace(data, X=X)
                    check_features(rows, accept_sparse=True, dtype=np.float32)

    def _fit_replicate(
        self, resample: Resample, seed: Sequence[int]
    ) -> FittedReplicate:
        model = self.problem.model
        rows = take_weighted_rows(self.data, resample)
        if type(rows.X) is np.ndarray:  # It is validated, and has no feature names.
            X = rows.X.astype(np.float32)
            rows = replace(rows, X=X, other_params={"check_input": False})
        return FittedReplicate(model.fit(model.make_estimator(seed), rows), rows)
