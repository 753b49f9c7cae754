"""Replicates that are fitted on all rows, and differ only in their seeds."""

import numpy as np
import pytest
from optional import make_logistic
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeClassifier

from skbv import (
    BiasVarianceEstimator,
    bias_variance,
    bias_variance_learning_curve,
    cross_validate_bias_variance,
    estimate_risk,
)

X_ALL, Y_ALL = make_classification(300, 6, flip_y=0.2, random_state=0)
X, X_TEST = np.split(X_ALL, 2)
Y, Y_TEST = np.split(Y_ALL, 2)
OPTIONS = {"resampling": "seed", "random_state": 0}


def make_tree(seed):
    tree = ExtraTreeClassifier(min_samples_leaf=3, random_state=seed)
    return make_pipeline(StandardScaler(), tree)


@pytest.fixture(scope="module")
def loop_probabilities():
    trees = (make_tree(seed).fit(X, Y) for seed in range(200))
    return np.array([tree.predict_proba(X_TEST)[:, 1] for tree in trees])


@pytest.mark.parametrize("own_seed", [None, 7])
def test_terms_equal_a_loop_over_seeds(own_seed, loop_probabilities):
    model = make_tree(own_seed)
    result = bias_variance(model, X, Y, X_TEST, Y_TEST, method="brier", **OPTIONS)
    error = np.mean((loop_probabilities - Y_TEST) ** 2)
    variance = loop_probabilities.var(axis=0, ddof=1).mean()
    expected = {"error": error, "bias": error - variance, "variance": variance}
    for term, value in expected.items():
        # The loop has twice the replicates, and so half the Monte Carlo variance.
        tolerance = 3 * np.sqrt(1.5) * result.monte_carlo_error[term]
        assert getattr(result, term) == pytest.approx(value, abs=tolerance)
    assert model[-1].random_state == own_seed


@pytest.mark.parametrize("method", ["auto", "brier", "roc_auc"])
def test_deterministic_model_has_no_variance(method):
    data = (make_logistic(alpha=1), X, Y, X_TEST, Y_TEST)
    assert bias_variance(*data, method=method, n_resamples=5, **OPTIONS).variance == 0


def test_churn_equals_a_loop_over_seeds(loop_probabilities):
    model = BiasVarianceEstimator(make_tree(7), n_resamples="auto", **OPTIONS).fit(X, Y)
    votes = np.mean(loop_probabilities > 0.5, axis=0)
    churn = model.predict_stability(X_TEST).churn
    assert churn == pytest.approx(np.mean(2 * votes * (1 - votes)), rel=0.1)
    expected = make_tree(7).fit(X, Y).predict_proba(X_TEST)
    assert np.array_equal(model.predict_proba(X_TEST), expected)
    assert not hasattr(model, "decomposition_")
    with pytest.raises(ValueError, match="Pass test rows"):
        model.decompose_()


def test_cross_validation_varies_seeds_within_folds():
    scores = cross_validate_bias_variance(Ridge(), X, X[:, 0], n_resamples=3, **OPTIONS)
    assert not scores["test_variance"].any()


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (bias_variance, {}),
        (estimate_risk, {"methods": "oob"}),
        (bias_variance_learning_curve, {"X_test": X_TEST, "y_test": Y_TEST}),
    ],
)
def test_estimates_that_hold_rows_out_are_refused(function, options):
    with pytest.raises(ValueError, match="resampling='seed' fits"):
        function(make_tree(0), X, Y, **options, **OPTIONS)


def test_fixed_seeds_of_boosters_are_replaced():
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMRegressor(
        n_estimators=3, colsample_bytree=0.5, seed=1, verbose=-1
    )
    result = bias_variance(model, X, Y, X_TEST, Y_TEST, n_resamples=4, **OPTIONS)
    assert result.variance > 0
