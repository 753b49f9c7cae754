"""Preprocessing that is fitted once for each resample, and reasons for refits."""

import pickle

import numpy as np
import pytest
from backend_checks import (
    ALGORITHMS,
    check_models,
    check_replicates,
    collect_predictions,
    make_frame,
    make_mixed_pipeline,
)
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
)
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

from skbv import (
    BiasVarianceEstimator,
    bias_variance,
    bias_variance_curve,
    leave_one_out_predict,
)

# Gradient boosting calls a function that NumPy 2.6 deprecates.
pytestmark = pytest.mark.filterwarnings("error", "ignore:numpy.isfortran")

frame, target, test_frame = make_frame()
labels = target > np.median(target)
X, X_test = np.split(np.random.default_rng(0).normal(size=(80, 4)), [60])
y = X[:, 0] + target / 4


class CountingTransformer(TransformerMixin, BaseEstimator):
    fit_count = 0

    def fit(self, X, y=None):
        CountingTransformer.fit_count += 1
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        X -= self.mean_  # In place, which must not corrupt another model's rows.
        return X


def check_together(models, params=None):
    """Return each model's algorithm, and how often "auto" fitted the preprocessing."""
    arguments = list(models.values()), X, y, X_test
    check_models(*arguments, params=params, tolerance=1e-4)
    CountingTransformer.fit_count = 0
    _, algorithms = collect_predictions(*arguments, params=params, n_resamples=3)
    return algorithms, CountingTransformer.fit_count


def test_models_share_their_preprocessing():
    steps = [
        CountingTransformer(),
        GaussianRandomProjection(3),
        FunctionTransformer(lambda X: 2 * X),
    ]
    last_steps = [
        ExtraTreesRegressor(2),
        SVR(tol=1e-7),
        Ridge(copy_X=False),
        *(GradientBoostingRegressor(n_estimators=n, subsample=0.5) for n in (2, 3)),
        *(KNeighborsRegressor(k) for k in (1, 2, 3, 4)),
    ]
    models = {
        str(n): clone(make_pipeline(*steps, last)) for n, last in enumerate(last_steps)
    }
    algorithm_used, fit_count = check_together(models)
    assert algorithm_used == [
        "refit",
        "weights",
        "refit",
        *["stages"] * 2,
        *["neighbors"] * 4,
    ]
    assert fit_count == 3


def test_only_equal_preprocessing_is_shared():
    models = {
        f"{k} {alpha}": make_pipeline(
            CountingTransformer(), SelectKBest(f_regression, k=k), Ridge(alpha)
        )
        for k in (1, 2)
        for alpha in (0.1, 1, 10, 100)
    }
    assert check_together(models) == (["gram"] * 8, 6)


def test_fit_parameters_reach_their_steps():
    models = {
        str(n): Pipeline([("scale", StandardScaler()), ("last", last)])
        for n, last in enumerate([SVR(tol=1e-7), ExtraTreesRegressor(2)])
    }
    weights = 1.0 + np.arange(60) % 3
    params = {"scale__sample_weight": weights, "last__sample_weight": weights}
    assert check_together(models, params=params)[0] == ["weights", "refit"]


def test_curve_does_not_depend_on_the_workers(always_parallel):
    curve_options = {"param_name": "svr__C", "param_range": [0.5, 2], "n_resamples": 4}
    one, two = (
        bias_variance_curve(
            make_pipeline(PCA(2), SVR()),
            X,
            y,
            n_jobs=n,
            random_state=0,
            **curve_options,
        )
        for n in (1, 2)
    )
    assert_array_equal(one.variance, two.variance)


@pytest.mark.parametrize("last", [SVC(tol=1e-6), DecisionTreeClassifier()])
@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_last_step_takes_its_own_fast_path(last, sparse_threshold):
    model = make_mixed_pipeline(last, sparse_threshold)
    assert check_models([model], frame, labels, test_frame) == ["weights"]


def test_kept_replicates_are_whole_pipelines():
    model = make_pipeline(StandardScaler(), make_pipeline(PCA(3), SVC()))
    fitted = BiasVarianceEstimator(model, n_resamples=3, random_state=0).fit(X, labels)
    assert fitted.decomposition_.algorithm == "weights"
    fitted = pickle.loads(pickle.dumps(fitted))
    expected = [replicate.predict(X_test) for replicate in fitted.estimators_]
    assert_array_equal(fitted.predict_resamples(X_test), expected)


def test_repeats_that_a_step_tells_apart_are_not_merged():
    jitter = FunctionTransformer(lambda X: X + np.arange(len(X))[:, None] / 100)
    assert check_replicates(make_pipeline(jitter, SVC()), X, labels, X_test) == "refit"


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Ridge(positive=True), "Ridge parameter positive=True is not supported"),
        (make_pipeline(PCA(), Ridge()), "the step PCA is not supported"),
        (ExtraTreesRegressor(1), "no fast path applies to it"),
    ],
)
def test_verbose_says_why_replicates_are_refitted(model, reason, capsys):
    for algorithm in ALGORITHMS:
        bias_variance(model, X, y, n_resamples=3, algorithm=algorithm, verbose=1)
    leave_one_out_predict(model, X[:8], y[:8], verbose=1)
    bias_variance(model, X, y, n_resamples=3)
    bias_variance(Ridge(), X, y, n_resamples=3, verbose=1)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 2
    assert all(line.endswith(f"because {reason}.") for line in lines)


def test_test_rows_in_several_blocks(monkeypatch):
    monkeypatch.setattr("skbv._backends.preprocessing._pipeline._BLOCK_ROW_COUNT", 7)
    models = [make_mixed_pipeline(KNeighborsRegressor(k)) for k in (1, 2, 3, 4)]
    assert check_models(models, frame, target, test_frame) == ["neighbors"] * 4


@pytest.mark.parametrize("transform_input", ["default", None, ["X_val"]])
@pytest.mark.parametrize("model_count", [1, 2])
@pytest.mark.parametrize("has_column_transformer", [False, True])
def test_validation_rows_are_transformed_as_by_the_pipeline(
    transform_input, model_count, has_column_transformer
):
    """Early stopping depends on whether ``X_val`` is scaled like the training rows."""
    first = StandardScaler()
    if has_column_transformer:
        first = make_column_transformer((first, [3, 0, 1, 2]))
    settings = (
        {} if transform_input == "default" else {"transform_input": transform_input}
    )
    is_routed = isinstance(transform_input, list)
    prefix = "" if is_routed else "last__"
    rows = 10 * X + 50
    params = {f"{prefix}X_val": rows[:25], f"{prefix}y_val": y[:25]}
    with config_context(enable_metadata_routing=is_routed):
        models = []
        for depth in range(1, model_count + 1):
            last = HistGradientBoostingRegressor(
                max_iter=8,
                max_depth=depth,
                min_samples_leaf=3,
                early_stopping=True,
                n_iter_no_change=1,
            )
            if is_routed:
                last.set_fit_request(X_val=True, y_val=True)
            models.append(Pipeline([("first", first), ("last", last)], **settings))
        check_models(models, rows[25:], y[25:], rows, params=params, n_resamples=2)
