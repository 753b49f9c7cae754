"""diagnose, on data whose cause of error is known, and against plain scikit-learn."""

import json
import pickle
from functools import cache, partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from scipy.sparse import csr_array, csr_matrix, hstack
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skbv import diagnose
from skbv._utils._notes import find_notes
from skbv.datasets import make_noisy_classification, make_noisy_regression

run_diagnosis = partial(diagnose, cv=3, n_resamples=20, random_state=0)
REFERENCE_NAMES = {"linear", "splines", "extra trees", "boosting", "blend"}


def make_friedman(row_count, seed=0):
    return make_noisy_regression(row_count, random_state=seed)[:2]


def make_linear(row_count, seed=0, feature_count=5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, feature_count))
    return X, X.sum(axis=1) + rng.normal(size=row_count)


def make_ring(row_count, seed=0):
    options = {"n_features": 3, "class_sep": 2.5, "random_state": seed}
    return make_noisy_classification(row_count, **options)[:2]


@cache
def get_ridge_report():
    return run_diagnosis(Ridge(), *make_friedman(90))


@pytest.mark.parametrize(
    ("model", "make_data", "verdict"),
    [
        (KNeighborsRegressor(1), make_friedman, "variance"),
        (LinearRegression(), make_friedman, "bias"),
        (Ridge(1e4), make_linear, "bias"),
        (LinearRegression(), make_linear, "noise"),
        (DecisionTreeClassifier(), make_ring, "variance"),
        # Its predictions vary widely, but less variance would not lower the error.
        (LogisticRegression(), make_ring, "bias"),
    ],
)
def test_verdict_matches_known_cause(model, make_data, verdict):
    report = run_diagnosis(model, *make_data(500))
    assert report.verdict == verdict
    assert (report.advice is None) == (verdict == "noise")


@pytest.mark.parametrize(
    ("model", "make_data", "metric"),
    [
        (
            DecisionTreeRegressor(random_state=0),
            make_friedman,
            "neg_mean_squared_error",
        ),
        (LogisticRegression(class_weight={0: 1, 1: 3}), make_ring, "roc_auc"),
        # The blend is then not the mean of its members' predictions.
        (
            TransformedTargetRegressor(Ridge(), func=np.arcsinh, inverse_func=np.sinh),
            make_friedman,
            "neg_mean_squared_error",
        ),
    ],
)
def test_gains_match_cross_val_score(model, make_data, metric):
    X, y = make_data(120)
    report = run_diagnosis(model, X, y, metric=metric, cv=KFold(2), algorithm="refit")

    def compute_score(estimator):
        return cross_val_score(estimator, X, y, scoring=metric, cv=KFold(2)).mean()

    assert_allclose(report.risk.value, compute_score(model))
    assert set(report.remedies) > REFERENCE_NAMES
    for remedy in pickle.loads(pickle.dumps(report)).remedies.values():
        assert_allclose(remedy.score, compute_score(clone(remedy.estimator)))
        assert_allclose(remedy.gain, remedy.score - report.risk.value, atol=1e-12)
    gains = [remedy.gain for remedy in report.remedies.values()]
    assert gains == sorted(gains, reverse=True)


def test_least_squares_gains_match_closed_form():
    X, y = make_linear(400, feature_count=20)
    report = run_diagnosis(LinearRegression(), X, y, cv=KFold(10))
    assert_allclose(report.data_gain, 21 / 378 - 21 / 778, rtol=0.6)
    lower, upper = report.forecast(4000).interval
    assert lower < 21 / 378 - 21 / 3978 < upper
    assert abs(report.bagging_gain) < 0.03
    assert report.flexibility_gain == 0
    fitted = LinearRegression().fit(X, y)
    assert_allclose(report.training_error, np.mean((fitted.predict(X) - y) ** 2))
    assert_allclose(
        [report.training_score, report.baseline], [report.training_error, y.var()]
    )


def test_forecast_raises_before_interpolation_peak():
    X, y = make_linear(60, feature_count=100)
    with pytest.raises(ValueError, match="more rows may first do harm"):
        run_diagnosis(LinearRegression(), X, y).forecast(100)
    with pytest.raises(ValueError, match="little or no penalty"):
        run_diagnosis(Ridge(), X, y).forecast(100)


@pytest.mark.parametrize("container", [np.asarray, csr_array])
def test_forecast_interval_covers_gain_in_high_dimensions(container):
    X, y = make_linear(1240, feature_count=100)
    model = Ridge(30)
    error_before, error_after = (
        np.mean((model.fit(X[:n], y[:n]).predict(X[240:]) - y[240:]) ** 2)
        for n in (60, 240)
    )
    forecast = run_diagnosis(model, container(X[:60]), y[:60]).forecast(240)
    assert 0 < forecast.gain < error_before - error_after < forecast.interval[1]


def test_rare_dummies_are_not_high_dimensional():
    X, y = make_linear(60)
    report = run_diagnosis(Ridge(), np.column_stack([X, np.eye(60)]), y)
    assert not find_notes(report.notes, "high_dimensional")


def test_rising_learning_curve_widens_forecast_interval():
    X, y = make_linear(60, feature_count=50)
    report = run_diagnosis(Ridge(0.05), X, X[:, 0] + y - X.sum(axis=1), cv=6)
    lower, upper = report.forecast(120).interval
    assert lower < -report.risk.value < 0 < report.risk.value < upper


def test_candidates_receive_weights_and_can_be_advised():
    X, _ = make_linear(150, feature_count=1)
    weights = np.arange(150) % 3
    candidates = [make_pipeline(SVR(C=100, gamma=20)), SVR(C=-1)]
    y = np.where(weights == 0, 99, 0) + np.sin(9 * X[:, 0])
    report = run_diagnosis(
        Ridge(), X, y, candidates=candidates, params={"sample_weight": weights}
    )
    assert (report.advice, report.verdict) == ("SVR 1", "bias")
    assert list(report.failures) == ["SVR 2"]
    assert "Could not run SVR 2. InvalidParameterError" in str(report)


@pytest.mark.parametrize("library", [pd, pl])
def test_references_encode_text_and_missing_values(library):
    rng = np.random.default_rng(0)
    level = rng.choice(["a", "b", None], 200)
    x = rng.normal(size=200)
    y = np.where(level == "a", 3, 0) + np.where(x > 1, 3, 0) + rng.normal(0, 0.1, 200)
    X = library.DataFrame({"level": list(level), "x": np.where(x > 1, np.nan, x)})
    if library is pd:
        X = X.astype({"level": "category", "x": "Float64"})
    report = run_diagnosis(DummyRegressor(), X, y)
    assert report.verdict == "bias"
    assert set(report.references) == REFERENCE_NAMES
    # Without either column, the error would be above 1.
    assert max(report.references.values()) < 0.3


def test_references_remove_projection_but_keep_column_selection():
    X, y = make_linear(200)
    assert run_diagnosis(make_pipeline(PCA(1), Ridge()), X, y).verdict == "bias"
    columns = make_column_transformer(("passthrough", slice(5)))
    assert (
        run_diagnosis(make_pipeline(columns, Ridge()), np.c_[X, y], y).verdict
        == "noise"
    )


def test_references_reuse_a_text_pipeline_inside_a_search():
    words = np.random.default_rng(0).choice(["good", "not", "film", "plot"], (120, 3))
    is_liked = (words == "good").any(axis=1) ^ (words == "not").any(axis=1)
    pipeline = make_pipeline(CountVectorizer(), DecisionTreeClassifier(max_depth=1))
    search = GridSearchCV(pipeline, {}, cv=2)
    documents = [" ".join(row) for row in words]
    labels = np.where(is_liked, "yes", "no")
    report = run_diagnosis(search, documents, labels, method="brier", cv=KFold(3))
    assert report.verdict == "bias"
    better = report.remedies[report.advice].estimator
    assert better.fit(documents, labels).score(documents, labels) > 0.95


def test_references_accept_wide_sparse_input():
    X, y = make_linear(150, feature_count=2)
    report = run_diagnosis(
        Ridge(1e4), hstack([csr_matrix((150, 400)), csr_matrix(X)]), y
    )
    assert report.verdict == "bias"
    assert set(report.references) == REFERENCE_NAMES
    assert max(report.references.values()) < 0.7 * y.var()


def test_references_accept_precomputed_kernel():
    X, noise = make_linear(100, feature_count=1)
    y = 3 * np.abs(X[:, 0]) + 0.1 * noise
    assert (
        run_diagnosis(KernelRidge(kernel="precomputed"), X @ X.T + 1, y).verdict
        == "bias"
    )


def test_verdict_is_unclear_without_references():
    class MeanRegressor(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            self.mean_ = y.mean()
            return self

        def predict(self, X):
            return np.full(len(X), self.mean_)

    report = run_diagnosis(MeanRegressor(), ["a document"] * 60, make_linear(60)[1])
    assert report.verdict == "unclear"
    assert np.isnan(report.flexibility_gain)
    assert "Could not run the reference models" in str(report)


def test_references_hold_out_whole_groups():
    groups = np.repeat(np.arange(40), 5)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3))[groups]
    y = rng.normal(size=40)[groups]
    report = run_diagnosis(Ridge(), X, y, groups=groups)
    assert min(report.references.values()) > 0.9 * y.var()


@pytest.mark.parametrize("routing", [False, True])
def test_zero_weight_rows_have_no_effect(routing):
    X, y = make_linear(200)
    weights = np.arange(200) % 2
    with config_context(enable_metadata_routing=routing):
        model = make_pipeline(Ridge())
        params = {"ridge__sample_weight": weights}
        if routing:
            model[0].set_fit_request(sample_weight=True)
            params = {"sample_weight": weights}
        corrupted_y = y + 99 * (1 - weights)
        report = run_diagnosis(model, X, corrupted_y, params=params)
        blend = report.remedies["blend"].estimator.fit(X, corrupted_y, **params)
    assert not report.failures
    assert max(report.error, report.training_error, report.references["linear"]) < 2
    assert max(report.references.values()) < y.var()
    assert np.mean((blend.predict(X) - y) ** 2) < y.var()


def test_verdict_is_not_noise_on_twelve_rows():
    assert run_diagnosis(Ridge(), *make_friedman(12)).verdict != "noise"


def test_verdict_ignores_rounding_errors_of_exact_model():
    X, _ = make_linear(60)
    assert run_diagnosis(LinearRegression(), X, X.sum(axis=1)).verdict == "noise"


def test_report_is_frozen_reproducible_and_exportable():
    report = get_ridge_report()
    with parallel_config(backend="threading"):  # Processes are slow to start.
        parallel_report = run_diagnosis(Ridge(), *make_friedman(90), n_jobs=2)
    assert json.dumps(report.to_dict()) == json.dumps(parallel_report.to_dict())
    values = report.to_frame()["value"]
    assert values["variance"] == report.variance
    assert values["remedy: bagging"] == report.bagging_gain
    assert report.error == pytest.approx(report.noise + report.bias + report.variance)
    assert report.verdict in report._repr_html_()
    for result in (report.remedies["bagging"], report.forecast(180)):
        assert tuple(result.to_frame()[["lower", "upper"]].iloc[0]) == result.interval
    assert max(map(len, str(report).splitlines())) < 80
    with pytest.raises(AttributeError):
        report.verdict = "bias"


def test_forecast_increases_up_to_ten_times_the_rows():
    report = get_ridge_report()
    unchanged, doubled, tenfold = (report.forecast(n) for n in (90, 180, 900))
    assert unchanged.gain == 0 < doubled.gain == report.data_gain < tenfold.gain
    assert (
        np.ptp(unchanged.interval)
        == 0
        < np.ptp(doubled.interval)
        < np.ptp(tenfold.interval)
    )
    for n_samples in (89, 901, 2.5, "more"):
        with pytest.raises(ValueError, match="an integer from 90"):
            report.forecast(n_samples)
