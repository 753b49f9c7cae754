"""The terms in any metric, against plain loops over the replicates' predictions."""

import pickle
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from optional import make_logistic
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skbv import (
    BiasVarianceEstimator,
    bias_variance,
    bias_variance_curve,
    bias_variance_learning_curve,
    cross_validate_bias_variance,
    decompose,
    make_bias_variance_scorer,
)
from skbv._utils._notes import find_notes
from skbv.datasets import make_noisy_regression
from skbv.losses import Pinball

X_ALL, Y_ALL = make_classification(400, 6, weights=[0.65], flip_y=0.2, random_state=0)
X, X_TEST = np.split(X_ALL, 2)
Y, Y_TEST = np.split(Y_ALL, 2)
WEIGHTS = np.random.default_rng(0).integers(4, size=200)
TREE = DecisionTreeClassifier(min_samples_leaf=8, random_state=0)
OPTIONS = {"n_resamples": 12, "random_state": 0}


def compute_cost(y, predicted, sample_weight=None):
    costs = 5.0 * (y > predicted) + 1.0 * (y < predicted)
    return np.average(costs, weights=sample_weight)


def compute_negative_cost(y, predicted, sample_weight=None):
    return -compute_cost(y, predicted, sample_weight)


COST = metrics.make_scorer(compute_cost, greater_is_better=False)
# The method, its function, its perfect score, and whether it reads probabilities.
SCORERS = {
    "auc": ("roc_auc", metrics.roc_auc_score, 1, True),
    "ap": ("average_precision", metrics.average_precision_score, 1, True),
    "f1": ("f1", metrics.f1_score, 1, False),
    "balanced": ("balanced_accuracy", metrics.balanced_accuracy_score, 1, False),
    "precision": ("precision", metrics.precision_score, 1, False),
    "cost": (COST, compute_negative_cost, 0, False),
}


@cache
def fit_wrapper():
    return BiasVarianceEstimator(TREE, **OPTIONS).fit(X, Y)


def predict_replicates(X, is_probability):
    if is_probability:
        return fit_wrapper().predict_resamples(X, response_method="predict_proba")[
            ..., 1
        ]
    return fit_wrapper().predict_resamples(X)


def compute_loop_terms(name, y, predictions, weights=None, mask=None):
    _, function, best, is_probability = SCORERS[name]
    mask = np.ones(predictions.shape, dtype=bool) if mask is None else mask
    weights = np.ones(len(y)) if weights is None else weights
    scores = [
        function(y[rows], values[rows], sample_weight=weights[rows])
        for values, rows in zip(predictions, mask, strict=True)
    ]
    rows = mask.any(axis=0)
    mean = (predictions * mask).sum(axis=0)[rows] / mask.sum(axis=0)[rows]
    aggregate = mean if is_probability else (mean > 0.5).astype(int)
    score = function(y[rows], aggregate, sample_weight=weights[rows])
    return pytest.approx(
        [best - np.mean(scores), best - score, score - np.mean(scores)]
    )


def get_terms(result):
    return [result.error, result.bias, result.variance]


@pytest.mark.parametrize("name", SCORERS)
def test_terms_on_test_rows_equal_a_loop(name):
    method, _, _, is_probability = SCORERS[name]
    predictions = predict_replicates(X_TEST, is_probability)
    expected = compute_loop_terms(name, Y_TEST, predictions, WEIGHTS)
    options = {"method": method, "debias": False, "sample_weight": WEIGHTS}
    for result in [
        fit_wrapper().decompose_(X_TEST, Y_TEST, **options),
        bias_variance(TREE, X, Y, X_TEST, Y_TEST, **options, **OPTIONS),
        decompose(Y_TEST, predictions, **options),
    ]:
        assert get_terms(result) == expected


@pytest.mark.parametrize("name", ["auc", "ap", "f1", "cost"])
def test_terms_out_of_bag_equal_a_loop(name):
    method, _, _, is_probability = SCORERS[name]
    samples = fit_wrapper().estimators_samples_
    mask = np.array([~np.isin(np.arange(len(Y)), rows) for rows in samples])
    predictions = predict_replicates(X, is_probability)
    expected = compute_loop_terms(name, Y, predictions, mask=mask)
    options = {"method": method, "debias": False}
    for result in [
        fit_wrapper().decompose_(**options),
        fit_wrapper().decompose_(X[::-1], Y[::-1], **options),
        bias_variance(TREE, X, Y, **options, **OPTIONS),
        decompose(Y, predictions, mask=mask, **options),
    ]:
        assert get_terms(result) == expected


@pytest.mark.parametrize("name", ["auc", "cost"])
def test_by_scores_each_segment(name):
    method, _, _, is_probability = SCORERS[name]
    predictions = predict_replicates(X_TEST, is_probability)
    result = decompose(Y_TEST, predictions, method=method)
    labels = X_TEST[:, 5] > 0
    for label, segment in pickle.loads(pickle.dumps(result)).by(labels).items():
        rows = labels == label
        expected = compute_loop_terms(name, Y_TEST[rows], predictions[:, rows])
        assert get_terms(segment) == expected


def test_by_gives_nan_for_a_segment_with_one_class():
    segments = fit_wrapper().decompose_(X_TEST, Y_TEST, method="roc_auc").by(Y_TEST)
    assert np.isnan(segments[0].error)


def test_total_from_features_adds_up_over_segments():
    def score_total_cost(model, X, y):
        return -np.sum(X["amount"] * (model.predict(X) != y))

    frame = pd.DataFrame({"signal": X_ALL[:, 0], "amount": np.abs(X_ALL[:, 1])})
    data = (frame[:200], Y, frame[200:], Y_TEST)
    result = bias_variance(TREE, *data, method=score_total_cost, **OPTIONS)
    weights = frame["amount"][200:]
    mean = bias_variance(TREE, *data, sample_weight=weights, **OPTIONS)
    assert result.error == pytest.approx(mean.error * weights.sum())
    errors = [segment.error for segment in result.by(weights > 1).values()]
    assert sum(errors) == pytest.approx(result.error)


def test_pointwise_operations_are_refused():
    result = fit_wrapper().decompose_(method="roc_auc")
    assert not result.pointwise
    for call in [
        partial(result.find_segments, X),
        partial(result.to_frame, pointwise=True),
    ]:
        with pytest.raises(ValueError, match="needs the terms of each row"):
            call()


@pytest.mark.parametrize(
    ("scorer", "method"), [("accuracy", "kohavi_wolpert"), ("neg_log_loss", "log_loss")]
)
def test_scorer_of_a_loss_keeps_its_centroid(scorer, method):
    result = fit_wrapper().decompose_(method=scorer)
    assert get_terms(result) == get_terms(fit_wrapper().decompose_(method=method))


def test_debiased_r2_equals_scaled_squared_error_with_truth():
    X, y, truth = make_noisy_regression(200, random_state=0)
    data = (DecisionTreeRegressor(max_depth=3), X[:100], y[:100], X[100:], y[100:])
    result = bias_variance(*data, method="r2", truth=truth[100:], **OPTIONS)
    expected = bias_variance(*data, truth=truth[100:], **OPTIONS)
    assert result.variance == pytest.approx(expected.variance / y[100:].var())
    assert result.noise == pytest.approx(expected.noise / y[100:].var())


@pytest.mark.parametrize("model", [DummyClassifier(), make_logistic(alpha=1e6)])
def test_varying_intercept_is_not_variance_of_the_auc(model):
    """Out of bag, a positive row's replicates have fewer positives and predict less."""
    options = {"method": "roc_auc", "random_state": 0}
    assert bias_variance(model, X, Y, debias=False, **options).variance < -0.1
    assert -1e-12 <= bias_variance(model, X, Y, **options).variance < 0.03


def test_standard_error_matches_a_bootstrap_over_groups():
    groups = np.argsort(np.argsort(X_TEST[:, 0])) // 5
    predictions = predict_replicates(X_TEST, is_probability=True)
    result = decompose(Y_TEST, predictions, method="roc_auc", groups=groups)
    rng = np.random.default_rng(0)
    terms = []
    for counts in rng.multinomial(40, np.full(40, 1 / 40), size=60):
        weights = counts[groups]
        terms.append(
            get_terms(
                decompose(Y_TEST, predictions, method="roc_auc", sample_weight=weights)
            )
        )
    errors = [result.standard_error[term] for term in ("error", "bias", "variance")]
    assert errors == pytest.approx(np.std(terms, axis=0), rel=0.25)


def test_undefined_score_gives_nan_and_a_note():
    result = bias_variance(DummyClassifier(), X, Y, method="precision", **OPTIONS)
    assert np.isnan(result.error)
    assert find_notes(result.notes, "undefined")


def test_pos_label_selects_the_class():
    labels = np.array(["yes", "no"])[1 - Y]
    with pytest.raises(ValueError, match="pos_label"):
        bias_variance(GaussianNB(), X, labels, method="f1")
    result = bias_variance(
        GaussianNB(), X, labels, method="f1", pos_label="no", **OPTIONS
    )
    expected = bias_variance(GaussianNB(), X, 1 - Y, method="f1", **OPTIONS)
    assert result.error == pytest.approx(expected.error)


def test_wrapper_predicts_its_decision_function_out_of_bag():
    model = BiasVarianceEstimator(SVC(), **OPTIONS).fit(X, Y)
    expected = bias_variance(SVC(), X, Y, method="roc_auc", **OPTIONS)
    result = model.decompose_(method="roc_auc")
    assert get_terms(result) == pytest.approx(get_terms(expected))


def test_cross_validation_and_scorers_agree():
    cv = KFold(3, shuffle=True, random_state=0)
    options = {"method": "roc_auc", **OPTIONS}
    scores = cross_validate_bias_variance(
        TREE, X, Y, cv=cv, risk="empirical", **options
    )
    model_scores = cross_val_score(TREE, X, Y, cv=cv, scoring="roc_auc")
    assert scores["test_model_error"] == pytest.approx(1 - model_scores)
    assert (scores["risk_empirical"] < scores["test_model_error"]).all()
    plain = make_bias_variance_scorer("variance", X=X, y=Y, cv=cv, **options)
    wrapper = BiasVarianceEstimator(TREE, **options)
    for model, scorer in [
        (TREE, plain),
        (wrapper, make_bias_variance_scorer("variance")),
    ]:
        values = cross_val_score(
            model, X, Y, cv=cv, scoring=scorer, error_score="raise"
        )
        assert -values == pytest.approx(scores["test_variance"])


def test_curve_uses_each_models_own_response():
    models = [SVC(), GaussianNB()]
    options = {"method": "roc_auc", "resampling": "bootstrap", **OPTIONS}
    curve = bias_variance_curve(
        Pipeline([("model", SVC())]),
        X,
        Y,
        param_name="model",
        param_range=models,
        **options,
    )
    expected = [bias_variance(model, X, Y, **options).variance for model in models]
    assert curve.variance == pytest.approx(expected)


def test_learning_curve_of_a_scorer_is_over_new_training_sets():
    curve = bias_variance_learning_curve(
        make_logistic(alpha=1),
        X,
        Y,
        train_sizes=[0.15, 0.6, 1.0],
        method="roc_auc",
        random_state=0,
    )
    assert curve.resampling == "disjoint"
    assert curve.variance[0] > curve.variance[1] > curve.variance[2] > 0
    assert curve.error == pytest.approx(curve.bias + curve.variance)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (PoissonRegressor(alpha=0, solver="newton-cholesky"), "poisson"),
        (Ridge(), Pinball(0.5)),
        (Ridge(), "r2"),
    ],
)
def test_disjoint_terms_are_close_to_those_of_new_training_sets(model, method):
    rng = np.random.default_rng(0)

    def draw_rows(row_count):
        X = rng.uniform(-1, 1, size=(row_count, 12))
        return X, rng.poisson(np.exp(1 + X[:, 0] / 2))

    X_test, y_test = draw_rows(500)
    predictions = [model.fit(*draw_rows(300)).predict(X_test) for _ in range(60)]
    expected = decompose(y_test, predictions, method=method)
    results = [
        bias_variance(
            model,
            *draw_rows(300),
            X_test,
            y_test,
            method=method,
            resampling="disjoint",
            random_state=seed,
        )
        for seed in range(2)
    ]
    error, _, variance = np.mean([get_terms(result) for result in results], axis=0)
    assert error == pytest.approx(expected.error, rel=0.05)
    assert variance == pytest.approx(expected.variance, rel=0.3)
    segment = results[0].by(np.zeros(500))[0]
    assert get_terms(segment) == pytest.approx(get_terms(results[0]))
