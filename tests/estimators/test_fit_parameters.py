"""Fit parameters, groups, callbacks and thread limits reach each refit correctly."""

import threading

import joblib
import numpy as np
import pytest
import sklearn.callback
from entry_points import ENTRY_POINTS, Case
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from optional import make_optional_cases
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    VotingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, PredefinedSplit
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

from skbv import BiasVarianceEstimator, bias_variance
from skbv.datasets import make_noisy_regression

X, y, _ = make_noisy_regression(60, n_features=5, random_state=0)
GROUPS = np.arange(60) // 3
OPTIONS = {"n_resamples": 4, "random_state": 0}


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
@pytest.mark.parametrize(
    ("estimator", "key"),
    [
        (LGBMRegressor(n_estimators=1, verbose=-1), "init_score"),
        (make_pipeline(XGBRegressor(n_estimators=1)), "xgbregressor__base_margin"),
        *make_optional_cases(
            "catboost",
            lambda catboost: [
                (
                    catboost.CatBoostRegressor(1, verbose=0, allow_writing_files=False),
                    "baseline",
                )
            ],
        ),
    ],
)
def test_offset_is_rejected_with_remedy(estimator, key, entry_point):
    case = Case(estimator, X, y, X + 1, y, params={key: np.ones(60)})
    with pytest.raises(ValueError, match=rf"{key.split('__')[-1]}.*exposure"):
        entry_point(case)


def test_offset_is_rejected_under_routing_alias():
    with config_context(enable_metadata_routing=True):
        estimator = make_pipeline(LGBMRegressor().set_fit_request(init_score="offset"))
        with pytest.raises(ValueError, match="init_score is an offset"):
            bias_variance(estimator, X, y, params={"offset": np.ones(60)})


def test_aliased_validation_rows_equal_unaliased_ones():
    errors = []
    # As many validation rows as training rows, so that they could seem to follow them.
    for X_key, y_key in [("X_val", "y_val"), ("X_holdout", "y_holdout")]:
        with config_context(enable_metadata_routing=True):
            booster = HistGradientBoostingRegressor(max_iter=5, random_state=0)
            estimator = make_pipeline(booster.set_fit_request(X_val=X_key, y_val=y_key))
            params = {X_key: X + 1, y_key: y}
            errors.append(
                bias_variance(estimator, X, y, params=params, **OPTIONS).error
            )
    assert errors[0] == errors[1]


class CheckedGroupKFold(GroupKFold):
    """Checks that the groups are those in the first column."""

    def split(self, X, y=None, groups=None):
        assert_allclose(groups, X[:, 0])
        return super().split(X, y, groups)


SEARCH = GridSearchCV(Ridge(), {"alpha": [1]}, cv=CheckedGroupKFold(2))


@pytest.mark.parametrize(
    ("estimator", "params"),
    [
        (TransformedTargetRegressor(SEARCH), None),
        (TransformedTargetRegressor(SEARCH), {"sample_weight": 2}),
        (VotingRegressor([("search", make_pipeline(SEARCH))]), None),
    ],
)
def test_groups_reach_search_inside_meta_estimator(estimator, params):
    arguments = {"X": np.c_[GROUPS, X], "y": y, "groups": GROUPS, "params": params}
    expected = bias_variance(SEARCH, **arguments, **OPTIONS).error
    assert_allclose(bias_variance(estimator, **arguments, **OPTIONS).error, expected)


def test_unreachable_groups_name_metadata_routing():
    estimator = VotingRegressor([("search", SEARCH)])
    with pytest.raises(ValueError, match="enable_metadata_routing=True"):
        bias_variance(estimator, X, y, groups=GROUPS, params={"sample_weight": 2})


@pytest.mark.parametrize("cv", [list(KFold(3).split(X)), PredefinedSplit(GROUPS % 3)])
def test_inner_cv_of_row_indices_is_rejected(cv):
    search = make_pipeline(GridSearchCV(Ridge(), {"alpha": [1]}, cv=cv))
    with pytest.raises(ValueError, match=r"GridSearchCV's cv.*fixed row indices"):
        bias_variance(search, X, y)


class FitCounter(sklearn.callback.FitCallback):
    def __init__(self):
        self.lock = threading.Lock()
        self.fit_count = 0

    def setup(self, estimator, context):
        with self.lock:
            self.fit_count += 1

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context):
        return False


@pytest.mark.parametrize("wrap", [lambda estimator: estimator, make_pipeline])
def test_refits_share_callbacks(wrap):
    counter = FitCounter()
    estimator = wrap(LogisticRegression(solver="lbfgs").set_callbacks(counter))
    bias_variance(estimator, X, y > y.mean(), algorithm="refit", **OPTIONS)
    assert counter.fit_count == 4


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (LGBMRegressor(n_estimators=1, verbose=-1, num_threads=64), "num_threads"),
        (XGBRegressor(n_estimators=1, nthread=64), "nthread"),
    ],
)
def test_thread_aliases_are_limited(estimator, name):
    wrapper = BiasVarianceEstimator(estimator, n_jobs=2, **OPTIONS).fit(X, y)
    limit = max(joblib.cpu_count() // 2, 1)
    thread_counts = {each.get_params()[name] for each in wrapper.estimators_}
    assert thread_counts == {min(limit, 64)}
    assert wrapper.estimator_.get_params()[name] == 64
