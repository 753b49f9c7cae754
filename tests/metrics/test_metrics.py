"""Each metric's own arithmetic against scikit-learn's, and against a jackknife."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from optional import make_logistic
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer

from skbv._engine._cross_predict import predict_rows
from skbv._metrics._base import get_scored_rows
from skbv._metrics._prediction_sets import PredictionSets, take_predictions
from skbv._metrics._resolve import resolve_metrics, score_constant_prediction
from skbv._metrics._scores import score_predictions
from skbv._problem._problem import make_problem
from skbv.losses import Pinball


def make_task(task, row_count=120, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 2)).round()  # Rounding makes ties.
    y = X[:, 0] + rng.normal(size=row_count)
    if task == "regression":
        return Ridge(), X, y + 10
    if task == "multioutput":
        return Ridge(), X, np.column_stack([y, X[:, 1] - 2 * y])
    return LogisticRegression(), X, np.digitize(y, [0.5] if task == 2 else [-1, 0.5])


def resolve_and_predict(metric, model, X, y, weights=None):
    """Return the resolved metric, the fitted model's predictions, and their rows."""
    problem = make_problem([model], X, y, sample_weight=weights)
    (metric,) = resolve_metrics(metric, problem)
    responses = metric.get_responses(problem.model)
    predictions = predict_rows(model.fit(X, y), problem.data, X, responses)
    return metric, predictions, get_scored_rows(problem)


def score_row_subsets(metric, predictions, source, subsets):
    parts = [take_predictions(predictions, rows) for rows in subsets]
    return metric.score_sets(PredictionSets.from_fits(source, parts, subsets))


VECTORIZED = [
    *[(2, name) for name in ("accuracy", "roc_auc", "f1", "precision", "recall")],
    *[(2, name) for name in ("neg_brier_score", "neg_log_loss", "balanced_accuracy")],
    (2, make_scorer(metrics.recall_score, pos_label=0)),
    (2, make_scorer(metrics.roc_auc_score, response_method="predict_proba")),
    (2, "average_precision"),
    (3, "roc_auc_ovr"),
    (3, make_scorer(metrics.accuracy_score)),
    *[(3, name) for name in ("f1_macro", "balanced_accuracy", "precision_macro")],
    *[(task, "r2") for task in ("regression", "multioutput")],
    *[(task, "neg_root_mean_squared_error") for task in ("regression", "multioutput")],
    ("regression", "neg_mean_poisson_deviance"),
]
SCORER_ONLY = [
    (2, "matthews_corrcoef"),
    (2, make_scorer(metrics.precision_score, zero_division=0)),
    (3, "roc_auc_ovr_weighted"),
    (3, "f1_weighted"),
    ("regression", "explained_variance"),
    (
        "regression",
        lambda m, X, y, **_: -np.minimum((y - m.predict(X)) ** 2, 50).mean(),
    ),
]


@pytest.mark.parametrize(("task", "name"), VECTORIZED + SCORER_ONLY)
def test_values_equal_the_scorers(task, name):
    model, X, y = make_task(task)
    weights = np.random.default_rng(0).integers(4, size=len(y)).astype(float)
    metric, predictions, source = resolve_and_predict(name, model, X, y, weights)
    assert metric.calls_scorer == ((task, name) in SCORER_ONLY)
    nonzero = np.flatnonzero(weights)
    rows = [nonzero, nonzero[::2], nonzero[20:].repeat(2)]
    expected = [
        get_scorer(name)(model, X[subset], y[subset], sample_weight=weights[subset])
        for subset in rows
    ]
    assert_allclose(score_row_subsets(metric, predictions, source, rows), expected)


@pytest.mark.parametrize(
    ("task", "name"),
    VECTORIZED
    + [
        (t, f"calibration_{k}")
        for t in (2, "regression")
        for k in ("slope", "intercept")
    ],
)
def test_influences_equal_the_jackknife(task, name):
    metric, predictions, source = resolve_and_predict(name, *make_task(task, 400))
    all_rows = np.arange(400)
    (value,), influences, fractions = metric.linearize(
        PredictionSets.from_fits(source, [predictions]), all_rows
    )
    rows = [np.delete(all_rows, row) for row in all_rows]
    jackknife = value - score_row_subsets(metric, predictions, source, rows)
    assert np.linalg.norm(influences - jackknife) < 0.06 * np.linalg.norm(jackknife)
    assert fractions.sum() == pytest.approx(1)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.floats(0.05, 12), st.floats(-8, 8))
def test_calibration_equals_a_logistic_regression(seed, spread, shift):
    model, X, y = make_task(2, seed=seed)
    noise = np.random.default_rng(seed).normal(size=len(y))
    p = expit(np.clip(spread * (X[:, 0] + noise) + shift, -25, 25))
    predictions = {"predict_proba": np.column_stack([1 - p, p])}
    x = logit(p)
    slope, _, source = resolve_and_predict("calibration_slope", model, X, y)
    intercept = resolve_and_predict("calibration_intercept", model, X, y)[0]
    fit = make_logistic(0, solver="newton-cholesky", tol=1e-12)
    expected = fit.fit((x - x.mean())[:, None], y).coef_.item()
    assert score_predictions(slope, predictions, source).value == pytest.approx(
        expected, abs=1e-5
    )
    root = brentq(lambda a: np.sum(y - expit(a + x)), -60, 60)
    assert score_predictions(intercept, predictions, source).value == pytest.approx(
        root, abs=1e-5
    )


def test_calibration_of_a_regressor_is_least_squares():
    _, X, y = make_task("regression")
    f = 2 * X[:, 0] + X[:, 1]
    slope, _, source = resolve_and_predict("calibration_slope", Ridge(), X, y)
    intercept = resolve_and_predict("calibration_intercept", Ridge(), X, y)[0]
    assert score_predictions(slope, {"predict": f}, source).value == pytest.approx(
        np.polyfit(f, y, 1)[0]
    )
    assert score_predictions(intercept, {"predict": f}, source).value == pytest.approx(
        np.mean(y - f)
    )
    assert np.isnan(score_predictions(slope, {"predict": 0 * f + 0.1}, source).value)


@pytest.mark.parametrize(
    ("task", "name", "bounds"),
    [
        (3, "roc_auc_ovo", (0, 1)),
        (2, "matthews_corrcoef", (-1, 1)),
        (3, "brier", (0, 2)),
        ("regression", "neg_median_absolute_error", (-np.inf, 0)),
        ("regression", lambda m, X, y: np.mean(y - m.predict(X)), (-np.inf, np.inf)),
    ],
)
def test_bounds_are_inferred(task, name, bounds):
    assert resolve_and_predict(name, *make_task(task))[0].bounds == pytest.approx(
        bounds
    )


@pytest.mark.parametrize(
    ("task", "name", "dummy"),
    [
        (3, "log_loss", DummyClassifier()),
        (3, "f1_macro", DummyClassifier()),
        (2, "roc_auc", DummyClassifier()),
        ("regression", "squared_error", DummyRegressor()),
        ("multioutput", "absolute_error", DummyRegressor(strategy="median")),
        ("regression", Pinball(0.9), DummyRegressor(strategy="quantile", quantile=0.9)),
    ],
)
def test_constant_score_equals_a_dummy(task, name, dummy):
    _, X, y = make_task(task, 121)
    metric, predictions, source = resolve_and_predict(name, dummy, X, y)
    problem = make_problem([dummy], X, y)
    assert score_constant_prediction(metric, problem) == pytest.approx(
        score_predictions(metric, predictions, source).value
    )


@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
def test_r2_is_vectorized_despite_rounding_at_zero(scale):
    for seed in range(10):
        model, X, y = make_task("regression", seed=seed)
        (metric,) = resolve_metrics("r2", make_problem([model], X, scale * y))
        assert not metric.calls_scorer
