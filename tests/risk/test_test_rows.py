"""Test rows and frozen models in estimate_risk, and the report's predictions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import (
    get_scorer,
    make_scorer,
    recall_score,
    root_mean_squared_error,
)
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbv import estimate_risk
from skbv._utils._notes import find_notes

X_ALL, Y_ALL = make_classification(1200, 6, flip_y=0.3, weights=[0.7], random_state=0)
X, X_TEST = np.split(X_ALL, [200])
y, Y_TEST = np.split(Y_ALL, [200])
FITTED = LogisticRegression().fit(X, y)
FROZEN = FrozenEstimator(FITTED)
X_NUMERIC, Y_NUMERIC = make_regression(120, 4, noise=30, random_state=0)
SCORERS = ["roc_auc", "neg_log_loss", "f1", "average_precision", "matthews_corrcoef"]


@pytest.mark.parametrize(
    ("arguments", "weights"),
    [
        ((LogisticRegression(), X, y, X_TEST, Y_TEST), np.arange(1000) % 3),
        ((FROZEN, X_TEST, Y_TEST), np.arange(1000) % 3),
        ((FROZEN, X, y, X_TEST, Y_TEST), None),
    ],
    ids=["refitted", "frozen", "frozen with training rows"],
)
def test_scores_equal_those_of_scikit_learn(arguments, weights):
    report = estimate_risk(*arguments, metric=SCORERS, sample_weight=weights)
    assert list(report) == (["test"] if len(arguments) == 3 else ["empirical", "test"])
    for name in SCORERS:
        expected = get_scorer(name)(FITTED, X_TEST, Y_TEST, sample_weight=weights)
        estimate = report["test", name]
        assert estimate.value == pytest.approx(expected)
        assert estimate.interval[0] < expected < estimate.interval[1]
    assert_allclose(report.predictions, FITTED.predict_proba(X_TEST)[:, 1])
    assert not find_notes(report.notes, "refitted")


def test_auc_interval_is_close_to_that_of_delong():
    scores = FITTED.decision_function(X_TEST)
    is_ordered = scores[Y_TEST == 1, None] > scores[Y_TEST == 0]
    placements = [is_ordered.mean(axis=axis) for axis in (0, 1)]
    error = np.sqrt(sum(each.var(ddof=1) / len(each) for each in placements))
    estimate = estimate_risk(FROZEN, X_TEST, Y_TEST, metric="roc_auc")["test"]
    assert estimate.standard_error == pytest.approx(error, rel=1e-6)
    expected = norm.interval(0.95, is_ordered.mean(), error)
    assert_allclose(estimate.interval, expected, atol=0.005)


def test_frozen_search_is_not_fitted_and_keeps_its_scoring(monkeypatch):
    model = make_pipeline(StandardScaler(), GaussianNB())
    grid = {"gaussiannb__var_smoothing": [1e-9, 1]}
    search = GridSearchCV(model, grid, scoring="roc_auc", cv=2).fit(X, y)
    for estimator_type in (StandardScaler, GaussianNB):
        monkeypatch.setattr(estimator_type, "fit", lambda *_: pytest.fail("fitted"))
    report = estimate_risk(FrozenEstimator(search), X_TEST, Y_TEST)
    assert report["test", "roc_auc"].value == pytest.approx(
        search.score(X_TEST, Y_TEST)
    )


def test_frozen_model_scores_rows_that_lack_a_class():
    features, labels = load_iris(return_X_y=True)
    model = GaussianNB().fit(features, labels)
    report = estimate_risk(
        FrozenEstimator(model), features[50:], labels[50:], metric="log_loss"
    )
    probabilities = model.predict_proba(features)[np.arange(150), labels][50:]
    assert report["test"].value == pytest.approx(-np.log(probabilities).mean())
    assert report.predictions.shape == (100, 3)


def test_report_says_that_a_fitted_model_was_refitted():
    options = {"confidence_level": None, "methods": "cv"}
    (note,) = find_notes(estimate_risk(FITTED, X, y, **options).notes, "refitted")
    assert "FrozenEstimator" in note


def test_training_estimates_do_not_depend_on_test_rows():
    options = {"methods": ["cv", "optimism"], "metric": "brier", "random_state": 0}
    alone = estimate_risk(LogisticRegression(), X, y, **options)
    both = estimate_risk(LogisticRegression(), X, y, X_TEST, Y_TEST, **options)
    assert list(both) == ["cv", "optimism", "test"]
    assert [both[m].to_dict() for m in alone] == [e.to_dict() for e in alone.values()]


def test_training_rows_among_the_test_rows_are_omitted():
    report = estimate_risk(LogisticRegression(), X, y, X_ALL, Y_ALL, metric="accuracy")
    assert report["test"].value == pytest.approx(FITTED.score(X_TEST, Y_TEST))
    assert "200" in find_notes(report.notes, "overlap")[0]


def test_time_ordered_test_rows_need_groups_for_an_interval():
    labels = pd.Series(Y_TEST, pd.date_range("2024-01-01", periods=1000))
    assert estimate_risk(FROZEN, X_TEST, labels)["test"].interval is None
    months = np.arange(1000) // 30
    assert estimate_risk(FROZEN, X_TEST, labels, test_groups=months)["test"].interval


class SurvivalModel(RegressorMixin, BaseEstimator):
    def predict_survival_function(self, X): ...


class Booster(RegressorMixin, BaseEstimator):
    def __init__(self, objective):
        self.objective = objective


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), SurvivalModel()),
        FrozenEstimator(SurvivalModel()),
        Booster("survival:cox"),
    ],
)
def test_survival_models_are_rejected(model):
    target = np.zeros(200, dtype=[("event", bool), ("time", float)])
    with pytest.raises(TypeError, match=r"survival model.*fit a classifier"):
        estimate_risk(model, X, target)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((GaussianNB(), X, y), {"methods": "test"}, "no test rows"),
        ((GaussianNB(), X, y, X, y), {}, "only training rows"),
        ((FROZEN, X, y), {"methods": "cv"}, "FrozenEstimator"),
        ((FROZEN, X, y), {"cv": 5}, "FrozenEstimator"),
        ((FROZEN, X, y), {"params": {"sample_weight": y}}, "is not fitted"),
        ((FROZEN, X, y + 1), {"metric": "roc_auc"}, "outside the model's classes"),
        ((FROZEN, X, y), {"metric": "rmse"}, "for regressors"),
        ((FrozenEstimator(GaussianNB()), X, y), {}, "not fitted yet"),
        ((Ridge(), X, y), {"metric": "specificity"}, "requires two classes"),
        ((Ridge(), X, y), {"metric": "average_precision"}, "for a regressor"),
        ((Ridge(), X, y - 1), {"metric": "observed_expected_ratio"}, "targets >= 0"),
        ((GaussianNB(), X, y + 2), {"metric": "specificity"}, "Pass pos_label"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        estimate_risk(*arguments, **options)


@pytest.mark.parametrize("pos_label", [0, 1])
def test_named_classification_metrics_equal_their_definitions(pos_label):
    metrics = ["specificity", "observed_expected_ratio"]
    report = estimate_risk(FROZEN, X_TEST, Y_TEST, metric=metrics, pos_label=pos_label)
    expected = recall_score(Y_TEST, FITTED.predict(X_TEST), pos_label=1 - pos_label)
    assert report["test"].value == pytest.approx(expected)
    probabilities = FITTED.predict_proba(X_TEST)[:, pos_label]
    assert_allclose(report.predictions, probabilities)
    observed = pos_label == Y_TEST
    ratio = report["test", metrics[1]]
    assert ratio.value == pytest.approx(observed.sum() / probabilities.sum())
    jackknife = (observed.sum() - observed) / (probabilities.sum() - probabilities)
    assert ratio.standard_error == pytest.approx(jackknife.std() * 999**0.5, rel=0.01)


def test_interval_of_a_profit_is_not_bounded_by_its_value_on_a_probe():
    # The probes overweight the later class, so their perfect profit is too low here.
    def compute_profit(labels, predicted):
        return np.mean(10 * (labels == 0) * (predicted == 0) - (predicted == 0))

    estimate = estimate_risk(FROZEN, X_TEST, Y_TEST, metric=make_scorer(compute_profit))
    assert np.mean(estimate["test"].interval) == pytest.approx(estimate["test"].value)


def test_rmse_is_positive():
    metrics = ["rmse", "neg_root_mean_squared_error"]
    report = estimate_risk(Ridge(), X_NUMERIC, Y_NUMERIC, metric=metrics, cv=5)
    expected = root_mean_squared_error(Y_NUMERIC, report.predictions)
    assert report["cv"].value == pytest.approx(expected)
    assert report.greater_is_better is False
    negated = np.negative(report["cv", metrics[1]].interval)
    assert_allclose(report["cv"].interval, negated[::-1])


@pytest.mark.parametrize(
    ("model", "method"),
    [(GaussianNB(), "predict_proba"), (RidgeClassifier(), "decision_function")],
)
def test_predictions_are_out_of_fold_under_the_index_of_the_rows(model, method):
    frame = pd.DataFrame(X, index=np.arange(200)[::-1] * 3)
    cv = KFold(4, shuffle=True, random_state=0)
    report = estimate_risk(model, frame, y, cv=cv, methods="cv", confidence_level=None)
    expected = cross_val_predict(model, X, y, cv=cv, method=method)
    predictions = pickle.loads(pickle.dumps(report)).predictions
    assert_allclose(predictions, expected.reshape(200, -1)[:, -1])
    assert_array_equal(predictions.index, frame.index)


def test_rows_that_no_split_holds_out_have_no_prediction():
    report = estimate_risk(Ridge(), X_NUMERIC, Y_NUMERIC, cv=TimeSeriesSplit(3))
    assert np.isnan(report.predictions[:30]).all()
    model = Ridge().fit(X_NUMERIC[:90], Y_NUMERIC[:90])
    assert_allclose(report.predictions[90:], model.predict(X_NUMERIC[90:]))


def test_search_runs_at_most_twenty_times(monkeypatch):
    calls = []
    fit = GridSearchCV.fit
    monkeypatch.setattr(GridSearchCV, "fit", lambda *a: calls.append(1) or fit(*a))
    scoring = "neg_mean_absolute_error"
    search = GridSearchCV(Ridge(), {"alpha": [1, 100]}, scoring=scoring, cv=2)
    report = estimate_risk(search, X_NUMERIC, Y_NUMERIC, random_state=0)
    assert (report.metric, list(report)) == (scoring, ["empirical", "cv"])
    assert report["cv"].interval
    assert 10 < len(calls) <= 20
