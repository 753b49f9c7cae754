"""Scorers and cross-validation detect dependent rows in a fold."""

import warnings

import numpy as np
import pytest
from sklearn import config_context
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skbv
from skbv import BiasVarianceEstimator, make_bias_variance_scorer, make_risk_scorer

rng = np.random.default_rng(0)
GROUPS = np.arange(100).repeat(6)
X_GROUPED = rng.normal(size=(100, 3))[GROUPS] + rng.normal(0, 0.01, (600, 3))
Y_GROUPED = rng.normal(size=100)[GROUPS] + rng.normal(0, 0.1, 600)
X, y, _ = skbv.datasets.make_noisy_regression(90, random_state=0)
OPTIONS = {"n_resamples": 20, "random_state": 0}
NEAREST = KNeighborsRegressor(1)
SCORERS = [make_bias_variance_scorer("variance"), make_risk_scorer("loo")]


def run_cross_validation(model, *rows, **options):
    return cross_val_score(model, *rows, error_score="raise", **options)


@pytest.mark.parametrize("scorer", SCORERS)
def test_groups_that_are_not_routed_cause_a_warning(scorer):
    rows = BiasVarianceEstimator(NEAREST, risk="loo", **OPTIONS), X_GROUPED, Y_GROUPED
    options = {"scoring": scorer, "cv": GroupKFold(2)}
    with pytest.warns(UserWarning, match="enable_metadata_routing.*sorted.*drifts"):
        run_cross_validation(*rows, groups=GROUPS, **options)
    with (
        config_context(enable_metadata_routing=True),
        warnings.catch_warnings(action="error"),
    ):
        run_cross_validation(*rows, params={"groups": GROUPS}, **options)


def test_only_a_supervised_step_raises():
    wrapper = BiasVarianceEstimator(NEAREST, **OPTIONS)
    scorer = SCORERS[0]
    with pytest.warns(UserWarning, match="shuffle the folds"):
        run_cross_validation(
            make_pipeline(StandardScaler(), wrapper),
            X_GROUPED,
            Y_GROUPED,
            scoring=scorer,
            cv=2,
        )
    noise = np.random.default_rng(1).normal(size=(400, 4001))
    selected = make_pipeline(
        SelectKBest(f_regression, k=100), BiasVarianceEstimator(Ridge(100), **OPTIONS)
    )
    with pytest.raises(ValueError, match=r"SelectKBest uses y.*Wrap the whole"):
        run_cross_validation(selected, noise[:, 1:], noise[:, 0], scoring=scorer, cv=2)


@pytest.mark.parametrize("scorer", SCORERS)
def test_sampler_before_the_wrapper_is_refused(scorer):
    imblearn = pytest.importorskip("imblearn")
    wrapper = BiasVarianceEstimator(KNeighborsClassifier(1), risk="loo", **OPTIONS)
    model = imblearn.pipeline.make_pipeline(
        imblearn.over_sampling.RandomOverSampler(random_state=0), wrapper
    )
    noise = np.random.default_rng(1).normal(size=(1500, 3))
    with pytest.raises(ValueError, match="Wrap the whole"):
        run_cross_validation(
            model, noise, np.arange(1500) % 10 == 0, scoring=scorer, cv=2
        )


def test_row_is_left_out_with_its_repeats():
    cv = skbv.Bootstrap(2, random_state=0)
    expected = []
    for train, _ in cv.split(X):
        distances = np.linalg.norm(X[train, None] - X[train], axis=2)
        nearest = np.where(distances > 0, distances, np.inf).argmin(axis=1)
        expected.append(np.mean((y[train] - y[train][nearest]) ** 2))
    scores = skbv.cross_validate_bias_variance(
        NEAREST, X, y, cv=cv, risk="loo", **OPTIONS
    )
    assert scores["risk_loo"] == pytest.approx(expected)
    scorer = make_risk_scorer("loo", X=X, y=y, cv=cv)
    assert -run_cross_validation(
        NEAREST, X, y, scoring=scorer, cv=scorer.cv
    ) == pytest.approx(expected)
    wrapper = BiasVarianceEstimator(NEAREST, n_resamples=0, risk="loo")
    with pytest.raises(ValueError, match="hold repeats"):
        run_cross_validation(wrapper, X, y, scoring=make_risk_scorer("loo"), cv=cv)
