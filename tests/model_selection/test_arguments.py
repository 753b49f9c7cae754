"""Invalid arguments are refused before the first fit, and valid ones are unchanged."""

from copy import deepcopy
from functools import partial
from itertools import count

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skbv

X, y, _ = skbv.datasets.make_noisy_regression(60, n_features=5, random_state=0)


class UnfittableRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, y):
        pytest.fail("A fit came before the validation.")

    def predict(self, X):
        raise NotImplementedError


def run_compare(model, X, y, **options):
    return skbv.compare(options.pop("estimators", [model]), X, y, **options)


run_curve = partial(skbv.bias_variance_curve, param_name="alpha", param_range=[1, 2])
run_learning_curve = partial(skbv.bias_variance_learning_curve, train_sizes=[1.0, 0.5])
run_folds = skbv.cross_validate_bias_variance
SHARED_CASES = [
    ({"n_resamples": 1}, "n_resamples"),
    ({"resampling": "stratified"}, "needs classes"),
    ({"resampling": "disjoint", "method": "roc_auc"}, "roc_auc"),
    ({"resampling": ShuffleSplit(1)}, "one split"),
    ({"method": "brier"}, "brier"),
    ({"debias": "yes"}, "debias"),
]
CASES = {
    run_compare: [
        ({"estimators": []}, "one or more models"),
        ({"estimators": UnfittableRegressor()}, "dict or a list"),
        ({"metric": ["r2", "rsme"]}, "'rsme' is unknown"),
        ({"confidence_level": 95}, "confidence_level"),
        ({"pos_label": 1}, "pos_label"),
        ({"cv": 5, "X_test": X + 1, "y_test": y}, "cv and X_test"),
    ],
    run_curve: [
        ({"n_resamples": 0}, "n_resamples"),
        ({"param_name": 0}, "param_name"),
        ({"param_name": "beta"}, "beta"),
        ({"param_range": {"alpha": [1, 2]}}, "param_range must be"),
        ({"param_range": range(10**9)}, "more than 10,000"),
        ({"param_range": count()}, "more than 10,000"),
    ],
    run_learning_curve: [
        ({"n_resamples": 0}, "n_resamples"),
        *(
            ({"train_sizes": sizes}, "train_sizes must")
            for sizes in ([1.0, 1.5], [61], [1], [], 0.5, ["half"], [np.nan], [np.inf])
        ),
        ({"train_sizes": range(2, 10**9)}, "more than 10,000"),
        ({"train_sizes": count(2)}, "more than 10,000"),
        ({"resampling": ShuffleSplit()}, "fixes the size"),
    ],
    run_folds: [
        ({"n_resamples": 0}, "n_resamples"),
        ({"scoring": "rsme"}, "'rsme' is unknown"),
        ({"scoring": {"bias": "r2"}}, r"\['test_bias'\]"),
        ({"risk": "capacity"}, "capacity"),
        ({"risk": "632", "resampling": "subsample"}, "bootstrap"),
        ({"pos_label": 1}, "pos_label"),
        ({"cv": 100}, "n_splits"),
    ],
}


@pytest.mark.parametrize(
    ("run", "options", "message"),
    [(run, *case) for run, cases in CASES.items() for case in SHARED_CASES + cases],
)
def test_invalid_argument_is_refused_before_any_fit(run, options, message):
    # On sorted rows, even the check of contiguous folds would fit.
    order = np.argsort(y)
    with pytest.raises((ValueError, TypeError), match=message):
        run(UnfittableRegressor(), X[order], y[order], **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"term": "noise"}, "term='noise' is unknown"),
        ({"method": "kw"}, "method='kw' is unknown"),
        ({"cv": None}, "all three"),
        ({"cv": 2}, "ambiguously"),
        ({"y": y[1:]}, "y has 59 rows"),
        ({"cv": [(np.arange(40), np.arange(30, 60))]}, "overlaps"),
        ({"resampling": [([0], [1])] * 2}, "each fold has other rows"),
        ({"n_resamples": 1}, "n_resamples"),
        ({"n_resamples": 0}, "n_resamples"),
        ({"variance_weight": -1}, "variance_weight"),
        ({"variance_weight": np.nan}, "variance_weight"),
        ({"debias": "yes"}, "debias"),
    ],
)
def test_invalid_scorer_argument_is_refused_at_construction(options, message):
    arguments = {"term": "bias", "X": X, "y": y, "cv": 3} | options
    with pytest.raises((ValueError, TypeError), match=message):
        skbv.make_bias_variance_scorer(**arguments)


def run_scorer(model, X, y, *, factory, name, **options):
    scorer = factory(name, X=X, y=y, cv=KFold(3), **options)
    return cross_val_score(model, X, y, scoring=scorer, cv=scorer.cv)


@pytest.mark.parametrize(
    "run",
    [
        run_compare,
        partial(run_compare, X_test=pd.DataFrame(X + 1), y_test=y + 1),
        partial(run_curve, param_name="sgdregressor__alpha"),
        run_learning_curve,
        partial(run_folds, risk="empirical", scoring="r2", cv=skbv.FullSample()),
        partial(run_scorer, factory=skbv.make_bias_variance_scorer, name="bias"),
        partial(run_scorer, factory=skbv.make_risk_scorer, name="oob"),
    ],
)
def test_arguments_are_not_mutated(run):
    regressor = SGDRegressor(max_iter=3, tol=None)
    model = make_pipeline(StandardScaler(copy=False), regressor)
    params = {"sgdregressor__coef_init": np.zeros(5)}
    arguments = (model, pd.DataFrame(X), pd.Series(y))
    inputs = (arguments, params, getattr(run, "keywords", {}))
    expected = joblib.hash(deepcopy(inputs))
    run(*arguments, params=params, n_resamples=20, random_state=0)
    assert joblib.hash(deepcopy(inputs)) == expected
