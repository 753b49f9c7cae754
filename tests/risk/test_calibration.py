"""The calibration curve, the corrected slope, and the interval of "optimism"."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.datasets import load_iris
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from skbv import estimate_risk

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4000, 1))
y = (RNG.random(4000) < expit(X[:, 0] - 1)).astype(int)


def make_overconfident_model():
    """Return a model whose log odds are twice the true ones."""
    model = LogisticRegression().fit(X, y)
    model.coef_ = np.array([[2.0]])
    model.intercept_ = np.array([-2.0])
    return FrozenEstimator(model)


def test_band_covers_the_true_curve_and_excludes_the_diagonal():
    curve = estimate_risk(make_overconfident_model(), X, y).compute_calibration_curve()
    truth = expit(logit(curve.predicted) / 2)
    assert (np.diff(curve.predicted) >= 0).all()
    assert np.mean((curve.lower < truth) & (truth < curve.upper)) > 0.85
    assert np.mean(curve.lower > curve.predicted) > 0.6
    assert curve.bin_fractions.sum() == pytest.approx(1)


def test_regression_band_covers_a_curved_target():
    target = X[:, 0] + 0.3 * X[:, 0] ** 2 + np.random.default_rng(1).normal(size=4000)
    identity = FrozenEstimator(LinearRegression().fit(X, X[:, 0]))
    curve = estimate_risk(identity, X, target).compute_calibration_curve()
    truth = curve.predicted + 0.3 * curve.predicted**2
    assert np.mean((curve.lower < truth) & (truth < curve.upper)) > 0.85
    assert np.max(curve.upper - curve.lower) < 0.5


def test_tied_predictions_give_one_point_each():
    stump = DecisionTreeClassifier(max_depth=1).fit(X[:100], y[:100])
    weights = 1 + y
    report = estimate_risk(FrozenEstimator(stump), X, y, sample_weight=weights)
    curve = report.compute_calibration_curve()
    levels = np.unique(report.predictions)
    assert_allclose(curve.predicted, levels, atol=1e-9)
    rates = [np.average(y, 0, weights * (report.predictions == p)) for p in levels]
    assert_allclose(curve.observed, rates)


def test_band_counts_groups_and_not_repeated_rows():
    rows = np.arange(400).repeat(10)
    report = estimate_risk(make_overconfident_model(), X[rows], y[rows], groups=rows)
    naive = estimate_risk(make_overconfident_model(), X[rows], y[rows])
    grouped_width, naive_width = (
        np.median(curve.upper - curve.lower)
        for curve in (each.compute_calibration_curve() for each in (report, naive))
    )
    assert grouped_width / naive_width == pytest.approx(10**0.5, rel=0.2)


@pytest.mark.parametrize(
    ("model", "data", "methods", "message"),
    [
        (GaussianNB(), load_iris(return_X_y=True), "cv", "two classes"),
        (RidgeClassifier(), (X[:50], y[:50]), "cv", "CalibratedClassifierCV"),
        (GaussianNB(), (X[:50], y[:50]), "empirical", "Add 'cv'"),
    ],
)
def test_curve_names_what_it_lacks(model, data, methods, message):
    report = estimate_risk(model, *data, methods=methods, confidence_level=None)
    with pytest.raises(ValueError, match=message):
        report.compute_calibration_curve()


def test_corrected_slope_is_less_biased_than_the_pooled_one():
    coefficients = np.full(6, 0.12)
    errors = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(120, 6))
        target = features @ coefficients + rng.normal(size=120)
        fitted = LinearRegression().fit(features, target).coef_
        report = estimate_risk(
            LinearRegression(),
            features,
            target,
            methods="cv",
            metric="calibration_slope",
            cv=KFold(10, shuffle=True, random_state=seed),
            confidence_level=None,
        )
        slopes = [report["cv"].value, np.polyfit(report.predictions, target, 1)[0]]
        errors.append(np.subtract(slopes, fitted @ coefficients / (fitted @ fitted)))
    corrected_bias, pooled_bias = np.mean(errors, axis=0)
    assert pooled_bias < -0.15
    assert abs(corrected_bias) < abs(pooled_bias) / 2


def test_optimism_has_an_interval_unless_the_model_memorizes():
    options = {"methods": "optimism", "metric": "brier", "random_state": 0}
    model = LogisticRegression()
    estimate = estimate_risk(model, X[:300], y[:300], **options)["optimism"]
    losses = (model.fit(X[:300], y[:300]).predict_proba(X)[:, 1] - y) ** 2
    assert estimate.interval[0] < losses[300:].mean() < estimate.interval[1]
    assert estimate.standard_error == pytest.approx(losses.std() / 300**0.5, rel=0.25)
    with pytest.warns(UserWarning, match="memorizes"):
        report = estimate_risk(DecisionTreeClassifier(), X[:300], y[:300], **options)
    assert report["optimism"].interval is None
