"""The advice on real data, evaluated on rows that the diagnosis did not see."""

from functools import partial

import numpy as np
import pytest
from harness import load
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, mean_pinball_loss, recall_score, roc_auc_score
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeRegressor

from skbv import diagnose
from skbv._utils._notes import find_notes

run_diagnosis = partial(diagnose, cv=3, n_resamples=20, random_state=0)
LIGHTGBM_PARAMS = {"verbose": -1, "n_jobs": 1}


def fit_model_and_advice(model, report, rows):
    """Return the model and the advised remedy, both fitted."""
    advised = report.remedies[report.advice].estimator
    return [clone(each).fit(rows.X, rows.y) for each in (model, advised)]


def compute_auc(fitted, rows):
    return roc_auc_score(rows.y, fitted.predict_proba(rows.X)[:, 1])


def test_advice_improves_overfitted_booster_on_rare_class():
    rows, test_rows = load("lending_club").encoded().draw(2000, seed=0)
    model = LGBMClassifier(n_estimators=40, learning_rate=0.25, **LIGHTGBM_PARAMS)
    report = run_diagnosis(model, rows.X, rows.y)
    assert (report.metric, report.baseline) == ("roc_auc", 0.5)
    assert report.verdict == "variance"
    before, after = fit_model_and_advice(model, report, rows)
    assert compute_auc(after, test_rows) > compute_auc(before, test_rows) + 0.03


def test_advice_preserves_recall_of_balanced_model():
    rows, test_rows = load("lending_club").encoded().draw(1500, seed=0)
    model = LogisticRegression(class_weight="balanced", max_iter=300)
    report = run_diagnosis(model, rows.X, rows.y)
    before, after = fit_model_and_advice(model, report, rows)
    old, new = (
        recall_score(test_rows.y, m.predict(test_rows.X)) for m in (before, after)
    )
    assert new > 0.75 * old
    assert compute_auc(after, test_rows) > compute_auc(before, test_rows)
    assert "lower: extra trees" in find_notes(report.notes, "recall_loss")[0]


@pytest.mark.parametrize(
    ("metric", "is_balanced"), [("f1", True), ("precision", False)]
)
def test_class_weights_are_evaluated_for_label_metric(metric, is_balanced):
    rows, test_rows = load("Arrests").encoded().draw(500, seed=0)
    report = run_diagnosis(LogisticRegression(), rows.X, rows.y, metric=metric)
    assert (report.remedies["class_weight='balanced'"].gain > 0) == is_balanced
    linear = report.remedies["linear"].estimator
    assert (linear[-1].class_weight == "balanced") == is_balanced
    if is_balanced:
        assert "too seldom" in str(report)
        fitted = fit_model_and_advice(LogisticRegression(), report, rows)
        old, new = (f1_score(test_rows.y, each.predict(test_rows.X)) for each in fitted)
        assert new > old + 0.15


def test_surrogate_metric_detects_gain_on_few_rows():
    rows, test_rows = load("credit_data").encoded().draw(200, seed=6)
    model = KNeighborsClassifier()
    cv = KFold(2, shuffle=True, random_state=0)
    report = run_diagnosis(model, rows.X, rows.y, cv=cv)
    blend = report.remedies[report.advice]
    assert 0 < blend.gain < blend.standard_error
    old, new = (
        cross_val_score(each, rows.X, rows.y, cv=cv, scoring="neg_brier_score").mean()
        for each in (model, blend.estimator)
    )
    assert f"the blend gains {new - old:+.2g}" in " ".join(report.notes)
    assert "too few to prove the gain" in " ".join(str(report).split())
    old, new = (
        m.score(test_rows.X, test_rows.y)
        for m in fit_model_and_advice(model, report, rows)
    )
    assert new > old + 0.03


@pytest.mark.parametrize("seed", range(3))
def test_a_hundred_patients_are_too_few(seed):
    rows, test_rows = load("rotterdam").encoded().draw(200, seed)
    subset = rows.take(np.arange(100))
    model = LogisticRegression()
    report = run_diagnosis(model, subset.X, subset.y, cv=5)
    assert report.verdict == "variance"
    old, new = (
        model.fit(r.X, r.y).score(test_rows.X, test_rows.y) for r in (subset, rows)
    )
    lower, upper = report.forecast(200).interval
    assert lower < new - old < upper


def test_quantile_model_is_improved_at_its_quantile():
    rows, test_rows = load("diamonds", raw_target=True).encoded().draw(300, seed=0)
    model = LGBMRegressor(
        objective="quantile", alpha=0.9, n_estimators=20, **LIGHTGBM_PARAMS
    )
    report = run_diagnosis(model, rows.X, rows.y)
    loss = partial(mean_pinball_loss, alpha=0.9)
    assert report.metric == "pinball(0.9)"
    constant = np.full(len(rows), np.quantile(rows.y, 0.9))
    assert_allclose(report.baseline, loss(rows.y, constant), rtol=1e-3)
    before, after = (
        m.predict(test_rows.X) for m in fit_model_and_advice(model, report, rows)
    )
    assert loss(test_rows.y, after) < 0.8 * loss(test_rows.y, before)
    assert 0.8 < np.mean(test_rows.y <= after) < 0.97


def test_remedies_accept_native_categorical_features():
    rows, _ = load("credit_data").draw(150, seed=0)
    X = rows.X.astype(dict.fromkeys(rows.X.select_dtypes(exclude="number"), "category"))
    X["late"] = X["Records"].astype("string").mask(X["Age"] > 50)
    X["late"] = X["late"].astype("category")
    y = np.array(["good", "bad"])[rows.y]
    model = LGBMClassifier(n_estimators=5, class_weight={"bad": 3}, **LIGHTGBM_PARAMS)
    report = run_diagnosis(model, X, y)
    assert not report.failures
    for remedy in report.remedies.values():
        is_predicted_bad = clone(remedy.estimator).fit(X, y).predict(X) == "bad"
        # With three times the weight, more rows are called bad than are bad.
        assert is_predicted_bad.mean() > rows.y.mean()


class ForwardOnlyTree(RegressorMixin, BaseEstimator):
    """Raises on a row whose time, in column 0, is not after all training rows."""

    def fit(self, X, y):
        self.last_time_ = X[:, 0].max()
        self.tree_ = DecisionTreeRegressor(random_state=0).fit(X, y)
        return self

    def predict(self, X):
        if X[:, 0].min() <= self.last_time_:
            raise NameError("Later rows were used to predict earlier ones.")
        return self.tree_.predict(X)


def test_time_series_is_evaluated_only_on_later_rows():
    rows = load("elecdemand").take(np.arange(1500))
    hours = np.arange(len(rows))
    X = np.c_[hours, hours % 48, rows.X]
    cv = TimeSeriesSplit(4)
    report = diagnose(ForwardOnlyTree(), X, rows.y, cv=cv, random_state=0)
    scoring = "neg_mean_squared_error"
    expected = -cross_val_score(
        ForwardOnlyTree(), X, rows.y, cv=cv, scoring=scoring
    ).mean()
    assert not report.failures
    assert_allclose(report.risk.value, expected)
    # Shuffled folds underestimate the error.
    tree = DecisionTreeRegressor()
    shuffled = KFold(shuffle=True, random_state=0)
    assert (
        -cross_val_score(tree, X, rows.y, cv=shuffled, scoring=scoring).mean()
        < expected / 3
    )
    assert_allclose(report.error, expected)
    assert 0 < report.variance < report.error
    constant = [(rows.y[b] - rows.y[a].mean()) ** 2 for a, b in cv.split(X)]
    assert_allclose(report.baseline, np.mean(constant))
    assert np.isnan([report.data_gain, report.training_error, report.gap]).all()
    assert report.risk.interval[0] < expected < report.risk.interval[1]
    with pytest.raises(ValueError, match="time order"):
        report.forecast(3000)
