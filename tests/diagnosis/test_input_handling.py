"""diagnose under splits, weights, units and labels that could give a wrong result."""

from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    Ridge,
    SGDClassifier,
)
from sklearn.metrics import recall_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbv import diagnose
from skbv._diagnosis.candidates._bagging import iter_bagging_candidates
from skbv._diagnosis.candidates._references import ReferenceFactory
from skbv._problem._problem import make_problem
from skbv._utils._notes import find_notes
from skbv.datasets import make_noisy_regression
from skbv.losses import Pinball, Tweedie

FOLDS = KFold(2, shuffle=True, random_state=0)
run_diagnosis = partial(diagnose, cv=FOLDS, n_resamples=20, random_state=0)


class RecordingRegressor(RegressorMixin, BaseEstimator):
    """Predicts the mean, and logs its calls. Column 0 identifies the row."""

    fits: ClassVar = []
    predictions: ClassVar = []

    def fit(self, X, y, sample_weight=None):
        self.rows_ = np.asarray(X)[:, 0].astype(int)
        self.fits.append((self.rows_, sample_weight))
        self.mean_ = np.mean(y)
        return self

    def predict(self, X):
        self.predictions.append((self.rows_, np.asarray(X)[:, 0].astype(int)))
        return np.full(len(X), self.mean_)


@pytest.fixture
def recorder():
    RecordingRegressor.fits.clear()
    RecordingRegressor.predictions.clear()
    return RecordingRegressor()


def make_indexed_data(row_count=60):
    rng = np.random.default_rng(0)
    X = np.c_[np.arange(row_count), rng.normal(size=row_count)]
    return X, rng.normal(size=row_count)


def make_binary_data(row_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 3))
    return X, (rng.random(row_count) < expit(1.5 * X[:, 0] - 1.5)).astype(int)


def make_references(model, X, y, loss=None, **arguments):
    data = make_problem([model], X, y, **arguments).data
    factory = ReferenceFactory.from_estimator(model, data, loss)
    return [reference.estimator for reference in factory.make_references()]


def make_bagging(model, X, y, is_exchangeable=True, **arguments):
    problem = make_problem([model], X, y, **arguments)
    candidates = iter_bagging_candidates(problem.model, problem.data, is_exchangeable)
    return next(candidates).estimator


def make_forward_splits(times):
    return [(np.flatnonzero(times < t), np.flatnonzero(times == t)) for t in (3, 4, 5)]


ROWS = np.arange(60)
LAYOUTS = {
    "newest first": (make_forward_splits(5 - ROWS // 10), None),
    "panel": (make_forward_splits(ROWS % 6), None),
    "panel with groups": (make_forward_splits(ROWS % 6), ROWS // 6),
    "listed group splits": (list(GroupKFold(3).split(ROWS, groups=ROWS // 6)), None),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_fit_and_prediction_stays_within_splits(recorder, layout):
    splits, groups = LAYOUTS[layout]
    report = run_diagnosis(recorder, *make_indexed_data(), cv=splits, groups=groups)
    assert len(recorder.predictions) > len(splits)
    for fitted_rows, predicted_rows in recorder.predictions:
        assert any(
            np.isin(fitted_rows, train).all() and np.isin(predicted_rows, test).all()
            for train, test in splits
        )
    assert not report.failures
    assert np.isnan([report.training_score, report.data_gain]).all()
    assert len(report.learning_curve) == 1


def test_integer_cv_raises_on_rows_sorted_by_target():
    X, y, _ = make_noisy_regression(150, random_state=0)
    order = np.argsort(y)
    with pytest.raises(ValueError, match="shuffle=True"):
        run_diagnosis(Ridge(), X[order], y[order], cv=3)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"metric": "calibration_slope"}, ValueError, "cannot rank remedies"),
        ({"metric": ["r2", "squared_error"]}, ValueError, "metric="),
        ({"method": "brier"}, ValueError, "method="),
        ({"method": "poisson"}, ValueError, "poisson"),
        ({"metric": "gamma"}, ValueError, "gamma"),
        ({"pos_label": 1}, ValueError, "pos_label="),
        ({"candidates": Ridge()}, TypeError, "Put a single model in a list"),
        ({"candidates": {"blend": Ridge()}}, ValueError, "Rename them"),
        ({"candidates": [LogisticRegression()]}, ValueError, "all classifiers or all"),
        ({"confidence_level": 95}, ValueError, "confidence_level"),
        ({"n_resamples": 1}, ValueError, "n_resamples"),
        ({"cv": "forward"}, (TypeError, ValueError), "cv"),
    ],
)
def test_invalid_argument_raises_before_first_fit(recorder, arguments, error, message):
    with pytest.raises(error, match=message):
        run_diagnosis(recorder, *make_indexed_data(), **{"cv": 3} | arguments)
    assert not recorder.fits


def test_ambiguous_data_raises():
    X, y = make_binary_data(100)
    run_default = partial(diagnose, LogisticRegression())
    with pytest.raises(ValueError, match="groups"):
        run_default(np.tile(X, (2, 1)), np.tile(y, 2))
    with pytest.raises(ValueError, match="TimeSeriesSplit"):
        run_default(pd.DataFrame(X, pd.date_range("2020-01-01", periods=100)), y)
    with pytest.raises(ValueError, match="metric's sample_weight"):
        run_default(X, y, params={"sample_weight": 1 + 3 * y})


@pytest.mark.parametrize("loss", [None, Pinball(0.8), Tweedie(1)])
def test_references_are_invariant_to_units(loss):
    X, y, _ = make_noisy_regression(100, random_state=0)
    y = np.abs(y)
    weights = np.random.default_rng(0).uniform(0.5, 2, 100)

    def predict_references(scale, offset, weight_unit):
        target = scale * (y + offset)
        params = {"sample_weight": weight_unit * weights}
        references = make_references(Ridge(), X, target, loss, params=params)
        return [
            reference.fit(X, target, **params).predict(X) / scale - offset
            for reference in references
        ]

    # Powers of two scale without rounding, which could change a tree's tied splits.
    expected = predict_references(1, 0, 1)
    assert_allclose(predict_references(2**-40, 0, 2**-20), expected, rtol=1e-6)
    if loss != Tweedie(1):
        differences = np.subtract(predict_references(1, 1e9, 1), expected)
        assert np.abs(differences).mean(axis=1).max() < 0.03 * y.std()


@pytest.mark.parametrize("routing", ["off", "on", "alias"])
def test_model_and_its_bagging_receive_weights_unchanged(recorder, routing):
    X, y = make_indexed_data()
    weights = 1e-6 * (1 + ROWS)
    key = "fit_weight" if routing == "alias" else "sample_weight"
    with config_context(enable_metadata_routing=routing != "off"):
        if routing != "off":
            recorder.set_fit_request(sample_weight=key if routing == "alias" else True)
        model = make_pipeline(recorder) if routing == "alias" else recorder
        report = run_diagnosis(model, X, y, params={key: weights})
        linear = clone(report.remedies["linear"].estimator)
        predictions = cross_val_predict(
            linear, X, y, cv=FOLDS, params={"sample_weight": weights}
        )
    assert not report.failures
    for rows, received in recorder.fits:
        assert_array_equal(received, weights[rows])
    score_weights = None if routing == "alias" else weights
    expected = np.average((predictions - y) ** 2, weights=score_weights)
    assert_allclose(report.references["linear"], expected)
    assert bool(find_notes(report.notes, "weighted")) == (routing != "alias")


@pytest.mark.parametrize(
    "model_class", [LogisticRegression, HistGradientBoostingClassifier]
)
def test_remedies_upweight_same_class_as_model(model_class):
    X, is_event = make_binary_data(200)
    y = 2 - is_event
    # Histogram boosting applies the key 1 to the second class, whose label is 2.
    model = model_class(class_weight={1: 20}, max_iter=30)
    expected = np.mean(clone(model).fit(X, y).predict(X) == 1)
    for remedy in [make_bagging(model, X, y), *make_references(model, X, y)]:
        actual = np.mean(remedy.fit(X, y).predict(X) == 1)
        assert (actual > is_event.mean()) == (expected > is_event.mean())


def test_bagging_preserves_inner_scoring_and_threshold():
    X, is_event = make_binary_data(200)
    y = 2 - is_event
    grid = {"threshold": [0.02, 0.98]}
    classifier = FixedThresholdClassifier(LogisticRegression())
    search = GridSearchCV(classifier, grid, scoring="recall", cv=2)
    assert recall_score(y, make_bagging(search, X, y).fit(X, y).predict(X)) > 0.9


def test_references_keep_threshold_within_search():
    X, y = make_binary_data(200)
    classifier = FixedThresholdClassifier(LogisticRegression(), threshold=0.05)
    for reference in make_references(GridSearchCV(classifier, {}), X, y):
        assert recall_score(y, reference.fit(X, y).predict(X)) > 0.9


def test_bagging_preserves_row_order_for_inner_splits(recorder):
    X, y = make_indexed_data()
    search = GridSearchCV(recorder, {}, cv=TimeSeriesSplit(2))
    make_bagging(search, X, y, is_exchangeable=False).fit(X, y)
    assert recorder.predictions
    assert all(train.max() < test.min() for train, test in recorder.predictions)


def test_bagging_passes_groups_to_inner_splitter(recorder):
    X, y = make_indexed_data()
    search = GridSearchCV(recorder, {}, cv=GroupKFold(2))
    report = run_diagnosis(search, X, y, groups=ROWS // 3, cv=GroupKFold(2))
    assert not report.failures
    inner = [(a, b) for a, b in recorder.predictions if len(a) + len(b) < 20]
    assert inner
    assert not any(np.isin(test // 3, train // 3).any() for train, test in inner)


@pytest.mark.parametrize("declaration", ["dtype", "missing", "fit parameter"])
def test_remedies_treat_integer_categories_as_categories(declaration):
    codes = np.arange(300) % 30
    y = np.where(codes % 2, 1.0, -1.0)
    X = pd.DataFrame({"code": codes})
    params = {"categorical_feature": ["code"]} if declaration == "fit parameter" else {}
    if declaration == "missing":
        X = X.astype("Int64").mask(X == 0).assign(constant=1)
    if not params:
        X = X.astype("category")
    model = LGBMRegressor(
        n_estimators=1,
        num_leaves=2,
        learning_rate=1,
        min_data_per_group=1,
        cat_smooth=1,
        verbose=-1,
        n_jobs=1,
    )
    bagging = make_bagging(model, X, y, params=params).fit(X, y, **params)
    linear = make_references(model, X, y, params=params)[0].fit(X, y)
    # As a number, the code explains none of the target. These rows have no NaN.
    for remedy in (bagging, linear):
        assert remedy.score(X[codes > 0], y[codes > 0]) > 0.9


def test_references_encode_interval_categories():
    x = np.linspace(0, 1, 100)
    y = np.where(np.abs(x - 0.5) < 0.25, 1.0, 0.0)
    X = pd.DataFrame({"bin": pd.cut(x, [-1, 0.25, 0.75, 2])})
    assert make_references(DummyRegressor(), X, y)[0].fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("model", [LinearRegression(), MultiOutputRegressor(Ridge())])
def test_references_fit_weighted_multiple_outputs(model):
    X, y = make_indexed_data()
    y = np.c_[y, X[:, 1]]
    params = {"sample_weight": 1 + ROWS / 60}
    report = run_diagnosis(model, X, y, params=params)
    assert not report.failures
    assert report.remedies["blend"].estimator.fit(X, y, **params).score(X, y) > 0.4


def test_pos_label_selects_class_and_is_printed():
    X, y = make_binary_data(120)
    labels = np.array(["stays", "leaves"])[y]
    model = LogisticRegression()
    with pytest.raises(ValueError, match="pos_label"):
        run_diagnosis(model, X, labels, metric="recall")
    splitter = GroupKFold(2)
    groups = np.arange(120) // 4
    report = run_diagnosis(
        model,
        X,
        labels,
        metric="recall",
        pos_label="leaves",
        cv=splitter,
        groups=groups,
    )
    predictions = cross_val_predict(model, X, y, cv=splitter, groups=groups)
    assert_allclose(report.risk.value, recall_score(y, predictions))
    text = " ".join(str(report).split())
    assert "positive class is 'leaves'" in text
    assert f"'leaves' ({y.sum()})" in text
    assert "Groups: 30" in text


def test_report_is_invariant_to_relabeling_and_arguments_are_not_mutated():
    X, y = make_binary_data(80)
    params = {"sgdclassifier__coef_init": np.zeros((1, 3))}
    original_X = X.copy()
    gains = []
    for labels in ([0, 1], [1, 2]):
        learner = SGDClassifier(class_weight={labels[1]: 3})
        model = make_pipeline(StandardScaler(copy=False), learner)
        report = run_diagnosis(model, X, np.take(labels, y), params=params)
        assert not report.failures
        gains.append({name: remedy.gain for name, remedy in report.remedies.items()})
    assert gains[0] == gains[1]
    assert_array_equal(X, original_X)
    assert not params["sgdclassifier__coef_init"].any()
