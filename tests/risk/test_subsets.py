"""The scores of groups and windows, and the interval for the next window."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB

from skbv import compare, estimate_risk

X, y = make_classification(300, 5, flip_y=0.3, random_state=0)
CENTERS = np.array(["b", "a", "c"]).repeat([200, 70, 30])
# The noise level changes from one window of 50 rows to the next.
SERIES = X[:, 0] + X[::-1, 1] * np.repeat([1, 3, 1, 2, 5, 2], 50)


def compute_prediction_interval(values):
    scale = np.std(values, ddof=1) * np.sqrt(1 + 1 / len(values))
    return t.interval(0.95, len(values) - 1, np.mean(values), scale)


def test_each_group_equals_a_test_set_of_its_own():
    frozen = FrozenEstimator(GaussianNB().fit(X, y))
    metrics = ["roc_auc", "log_loss", "calibration_slope"]
    scores = estimate_risk(frozen, X, y, groups=CENTERS, metric=metrics).by_group
    frame = scores.to_frame()
    for center in "abc":
        rows = center == CENTERS
        alone = estimate_risk(frozen, X[rows], y[rows], metric=metrics)
        assert scores.n_events[center] == y[rows].sum()
        assert_allclose(frame.loc[center, ["lower", "upper"]], alone["test"].interval)
        for name in metrics:
            assert scores[center, name] == pytest.approx(alone["test", name].value)
            expected = alone["test", name].interval
            assert_allclose(scores.intervals[name][center], expected, rtol=1e-5)


def test_group_of_one_class_has_no_auc():
    labels = np.where(CENTERS == "c", 0, y)
    report = estimate_risk(GaussianNB(), X, labels, groups=CENTERS, metric="roc_auc")
    assert np.isnan(report.by_group["c"])
    assert report.by_group.intervals["roc_auc"]["c"] is None
    assert report.by_group.n_events["c"] == 0


def test_next_window_interval_is_a_prediction_interval_on_the_log_scale():
    cv = TimeSeriesSplit(5)
    report = estimate_risk(Ridge(), X, SERIES, cv=cv)
    losses = -cross_val_score(
        Ridge(), X, SERIES, cv=cv, scoring="neg_mean_squared_error"
    )
    assert_allclose(list(report.by_split.values()), losses)
    expected = np.exp(compute_prediction_interval(np.log(losses)))
    assert_allclose(report["cv"].interval, expected)
    assert "next window" in repr(report)
    assert "model on all rows" not in repr(report)


def test_difference_has_a_next_window_interval():
    models = {"ridge": Ridge(), "mean": DummyRegressor()}
    options = {"cv": TimeSeriesSplit(5), "n_resamples": 0}
    ridge, mean = (
        cross_val_score(
            m, X, SERIES, cv=options["cv"], scoring="neg_mean_squared_error"
        )
        for m in models.values()
    )
    difference = compare(models, X, SERIES, **options).risk_difference("ridge", "mean")
    lower, upper = compute_prediction_interval(mean - ridge)
    assert (
        difference.interval[0] <= lower + 1e-9 < upper - 1e-9 <= difference.interval[1]
    )
    assert np.ptp(difference.interval) < 1.5 * (upper - lower)


def test_windows_without_errors_do_not_rule_errors_out():
    labels = (np.arange(300) < 5).astype(int)
    report = estimate_risk(DummyClassifier(), X, labels, cv=TimeSeriesSplit(5))
    assert report["cv"].interval[0] == 0
    assert report["cv"].interval[1] > 1 / 50


def test_two_windows_give_no_interval():
    report = estimate_risk(Ridge(), X, SERIES, cv=TimeSeriesSplit(2))
    assert report["cv"].interval is None
    assert len(report.by_split) == 2
