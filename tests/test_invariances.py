"""No entry point mutates its arguments, or depends on an arbitrary encoding of them."""

from copy import deepcopy
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from entry_points import ENTRY_POINTS, Case
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skbv
from skbv.datasets import make_noisy_classification, make_noisy_regression

ROW_COUNT = 48
SEEDS = st.integers(0, 10_000)
few_examples = settings(max_examples=3)


def get_options(case):
    return {"params": case.params, "groups": case.groups, "random_state": 0}


def run_default_risk(case):
    report = skbv.estimate_risk(*case.train, **get_options(case))
    return [report["empirical"].value, report["cv"].value, *report["cv"].interval]


def run_default_comparison(case):
    comparison = skbv.compare(
        {"model": case.model}, case.X, case.y, **get_options(case)
    )
    return [comparison.risk["model"].value, comparison["model"].variance]


ALL_ENTRY_POINTS = [*ENTRY_POINTS, run_default_risk, run_default_comparison]


def make_case(estimator, X, y, **options):
    train = slice(ROW_COUNT)
    test = slice(ROW_COUNT, None)
    return Case(estimator, X[train], y[train], X[test], y[test], **options)


def overwrite(values):
    """Zero an array's buffer, as a step with ``copy=False`` may."""
    if isinstance(values, list):
        for row in values:
            row[0] = 0
        return
    buffer = values.data if isinstance(values, csr_array) else np.asarray(values)
    buffer.setflags(write=True)
    buffer[...] = 0


class OverwritingRegressor(RegressorMixin, BaseEstimator):
    """Overwrites every array that it gets."""

    def __init__(self, tol=0):
        self.tol = tol

    def fit(self, X, y, sample_weight=None, coef_init=None, eval_set=None):
        self.ridge_ = Ridge().fit(X, y, sample_weight)
        self.ridge_.intercept_ += coef_init.sum() + eval_set[0][0].sum()
        for values in (X, y, sample_weight, coef_init, *eval_set[0]):
            overwrite(values)
        return self

    def predict(self, X):
        prediction = self.ridge_.predict(X)
        overwrite(X)
        return prediction


# scikit-learn's own cross_validate passes a scorer's model the caller's parameters.
@pytest.mark.parametrize(
    "entry_point", [e for e in ALL_ENTRY_POINTS if "scorer" not in e.__name__]
)
@pytest.mark.parametrize(
    "container", [np.array, pd.DataFrame, csr_array, np.ndarray.tolist]
)
def test_arguments_are_not_mutated(entry_point, container):
    X, y, _ = make_noisy_regression(60, random_state=0)
    params = {
        "sample_weight": np.linspace(1, 2, ROW_COUNT),
        "coef_init": np.ones(3),
        "eval_set": [(np.ones(2), np.ones(2))],
    }
    case = make_case(OverwritingRegressor(), X, y, params=params)
    case = replace(case, X=container(case.X), X_test=container(case.X_test))
    if container is pd.DataFrame:
        case = replace(case, y=pd.Series(case.y))
    expected = joblib.hash(deepcopy(case))
    assert np.isfinite(entry_point(case)).all()
    assert joblib.hash(deepcopy(case)) == expected


def test_diagnose_does_not_mutate_frame():
    X, y, _ = make_noisy_regression(60, random_state=0)
    frame = pd.DataFrame(X)
    estimator = make_pipeline(StandardScaler(copy=False), Ridge(copy_X=False))
    skbv.diagnose(estimator, frame, y, random_state=0)
    assert_allclose(frame, X, rtol=0)


@few_examples
@given(seed=SEEDS)
def test_results_do_not_depend_on_row_order(seed):
    X, y, _ = make_noisy_regression(ROW_COUNT, random_state=seed)
    order = np.random.default_rng(seed).permutation(ROW_COUNT)
    new_index = np.argsort(order)
    folds = list(KFold(4, shuffle=True, random_state=seed).split(X))
    resamples = list(skbv.Bootstrap(12, random_state=seed).split(X))

    def compute_results(X, y, index):
        cv, resampling = (
            [(index[train], index[test]) for train, test in splits]
            for splits in (folds, resamples)
        )
        terms = skbv.bias_variance(Ridge(), X, y, resampling=resampling)
        report = skbv.estimate_risk(
            Ridge(), X, y, cv=cv, metric=["r2", "absolute_error"], random_state=0
        )
        scores = [report["cv", metric].value for metric in report.metrics]
        return [terms.bias, terms.variance, *scores]

    expected = compute_results(X, y, np.arange(ROW_COUNT))
    assert_allclose(compute_results(X[order], y[order], new_index), expected)


@pytest.mark.parametrize("entry_point", ALL_ENTRY_POINTS)
@few_examples
@given(seed=SEEDS, labels=st.sampled_from([[-7, 3], ["no", "yes"], [False, True]]))
def test_results_do_not_depend_on_class_names(entry_point, seed, labels):
    X, y, _ = make_noisy_classification(60, n_features=3, random_state=seed)
    estimator = make_pipeline(GaussianNB())
    expected = entry_point(make_case(estimator, X, y))
    assert_allclose(entry_point(make_case(estimator, X, np.array(labels)[y])), expected)


@pytest.mark.parametrize("entry_point", ALL_ENTRY_POINTS)
@few_examples
@given(seed=SEEDS, exponents=st.tuples(st.integers(-6, 6), st.integers(-6, 6)))
def test_results_follow_units_of_weights_and_targets(entry_point, seed, exponents):
    X, y, _ = make_noisy_regression(60, n_features=5, random_state=seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, ROW_COUNT)

    def compute_results(weight_unit, target_unit):
        params = {"sample_weight": weight_unit * weights}
        case = make_case(LinearRegression(), X, target_unit * y, params=params)
        return np.array(entry_point(case)) / target_unit**2

    units = 10.0 ** np.array(exponents)
    assert_allclose(compute_results(*units), compute_results(1, 1), rtol=1e-6)
