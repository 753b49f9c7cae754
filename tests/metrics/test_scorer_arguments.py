"""What a scorer is given: weights, metadata, the index and the positive class."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context, metrics
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbv import estimate_risk, make_bias_variance_scorer
from skbv._metrics._resolve import resolve_metrics
from skbv._problem._problem import make_problem
from skbv.datasets import make_noisy_classification, make_noisy_regression

X, y, _ = make_noisy_regression(60, random_state=0)
X_BINARY, CODES, _ = make_noisy_classification(80, random_state=0)
TEXT = np.array(["case", "control"])[CODES]
CV = KFold(3, shuffle=True, random_state=0)
FIT_WEIGHTS, SCORE_WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, (2, 60))


def run_cv(model, X, y, **options):
    return estimate_risk(
        model, X, y, methods="cv", cv=CV, confidence_level=None, **options
    )


def get_note(report, code):
    return next((note for note in report.notes if note.code == code), None)


def compute_mean_error(fit_weights, score_weights):
    params = {"sample_weight": fit_weights}
    predictions = cross_val_predict(Ridge(), X, y, cv=CV, params=params)
    return np.average(abs(y - predictions), weights=score_weights)


@pytest.mark.parametrize(
    ("sample_weight", "expected_weights"),
    [(None, FIT_WEIGHTS), (1, None), (SCORE_WEIGHTS, SCORE_WEIGHTS)],
)
def test_sample_weight_applies_to_the_metric_only(sample_weight, expected_weights):
    report = run_cv(
        Ridge(),
        X,
        y,
        metric="absolute_error",
        params={"sample_weight": FIT_WEIGHTS},
        sample_weight=sample_weight,
    )
    expected = compute_mean_error(FIT_WEIGHTS, expected_weights)
    assert report["cv"].value == pytest.approx(expected)
    assert ("weighted" in repr(report)) == (expected_weights is not None)


def test_sample_weight_reaches_every_estimate():
    is_scored = np.arange(60) < 30
    options = {"sample_weight": is_scored, "n_resamples": 10, "random_state": 0}
    methods = ["empirical", "cv", "loo", "oob", "632+", "optimism"]
    constant = DummyRegressor(strategy="constant", constant=0)
    report = estimate_risk(
        constant, X, np.where(is_scored, 1.0, 9.0), methods=methods, **options
    )
    assert [estimate.value for estimate in report.values()] == pytest.approx([1] * 6)


@pytest.mark.parametrize(
    ("fit_request", "score_request", "fit_weights", "score_weights"),
    [
        (True, True, FIT_WEIGHTS, FIT_WEIGHTS),
        (True, False, FIT_WEIGHTS, None),
        (False, True, None, FIT_WEIGHTS),
        (True, "score_weight", FIT_WEIGHTS, SCORE_WEIGHTS),
    ],
)
def test_scorer_gets_the_weights_that_it_requests(
    fit_request, score_request, fit_weights, score_weights
):
    params = {"sample_weight": FIT_WEIGHTS}
    if score_request == "score_weight":
        params["score_weight"] = SCORE_WEIGHTS
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(metrics.mean_absolute_error, greater_is_better=False)
        report = run_cv(
            Ridge().set_fit_request(sample_weight=fit_request),
            X,
            y,
            metric=scorer.set_score_request(sample_weight=score_request),
            params=params,
        )
    expected = compute_mean_error(fit_weights, score_weights)
    assert report["cv"].value == pytest.approx(-expected)
    assert bool(get_note(report, "weighted")) == (score_weights is not None)


def test_unweighted_request_disambiguates_class_weights():
    params = {"sample_weight": 1.0 + 4 * CODES}
    predictions = cross_val_predict(GaussianNB(), X_BINARY, CODES, cv=CV, params=params)
    with config_context(enable_metadata_routing=True):
        model = GaussianNB().set_fit_request(sample_weight=True)
        scorer = make_scorer(metrics.precision_score).set_score_request(
            sample_weight=False
        )
        report = estimate_risk(
            model, X_BINARY, CODES, methods="cv", metric=scorer, params=params, cv=CV
        )
    assert report["cv"].value == pytest.approx(
        metrics.precision_score(CODES, predictions)
    )


def test_scorer_gets_the_metadata_of_its_rows():
    def compute_cost(y_true, y_pred, price, rate):
        return rate * np.mean(price * abs(y_true - y_pred))

    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(compute_cost).set_score_request(price=True, rate=True)
        model = make_pipeline(Ridge())
        report = run_cv(
            model, X, y, metric=scorer, params={"price": SCORE_WEIGHTS, "rate": 2}
        )
    expected = compute_cost(
        y, cross_val_predict(Ridge(), X, y, cv=CV), SCORE_WEIGHTS, 2
    )
    assert report["cv"].value == pytest.approx(expected)


def test_scorer_gets_the_groups_that_it_requests():
    def compute_worst_error(y_true, y_pred, groups):
        return pd.Series(abs(y_true - y_pred)).groupby(groups).mean().max()

    groups = np.array(list("abc"))[np.arange(60) % 3]
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(compute_worst_error).set_score_request(groups=True)
        report = estimate_risk(
            Ridge(), X, y, methods="empirical", metric=scorer, groups=groups
        )
    expected = compute_worst_error(y, Ridge().fit(X, y).predict(X), groups)
    assert report["empirical"].value == pytest.approx(expected)


def test_scorer_gets_the_index_of_y():
    prices = pd.Series(SCORE_WEIGHTS, index=np.arange(60)[::-1] + 100)
    target = pd.Series(y, index=prices.index)

    def compute_cost(y_true, y_pred):
        return np.mean(prices.loc[y_true.index].to_numpy() * abs(y_true - y_pred))

    report = run_cv(Ridge(), X, target, metric=make_scorer(compute_cost))
    expected = compute_cost(target, cross_val_predict(Ridge(), X, y, cv=CV))
    assert report["cv"].value == pytest.approx(expected)


def test_scorer_error_on_real_predictions_is_not_replaced():
    def compute_score(y_true, y_pred):
        if y_pred.min() < y.min():
            raise ValueError("a prediction is below the floor")
        return np.mean(abs(y_true - y_pred))

    outlier = np.where(np.arange(60)[:, None] == 0, -100, X)
    with pytest.raises(ValueError, match=r"(?s)below the floor.*raised by metric"):
        run_cv(Ridge(), outlier, y, metric=make_scorer(compute_score))


def test_scorer_error_on_the_classes_lists_them():
    labels = np.where(np.arange(80) == 0, "Case", TEXT)
    with pytest.raises(ValueError, match=r"(?s)multiclass.*'Case' \(1\)"):
        run_cv(GaussianNB(), X_BINARY, labels, metric="f1")


@pytest.mark.parametrize("pos_label", ["case", "control"])
@pytest.mark.parametrize(
    "metric",
    [
        *["f1", "precision", "jaccard", "average_precision", "calibration_intercept"],
        make_scorer(metrics.fbeta_score, beta=2),
    ],
)
def test_pos_label_equals_recoding_that_class_as_one(metric, pos_label):
    report = run_cv(GaussianNB(), X_BINARY, TEXT, metric=metric, pos_label=pos_label)
    recoded = run_cv(GaussianNB(), X_BINARY, (pos_label == TEXT) * 1, metric=metric)
    assert report["cv"].value == pytest.approx(recoded["cv"].value)
    assert get_note(report, "positive_class").endswith(f"is {pos_label!r}.")
    assert get_note(recoded, "positive_class").endswith("is 1.")


@pytest.mark.parametrize(
    ("labels", "metric", "pos_label", "expected"),
    [
        (CODES + 1, "recall", None, 1),
        (CODES == 1, "recall", None, True),
        (CODES, "recall", 0, 0),
        (CODES, make_scorer(metrics.recall_score, pos_label=0), 1, 0),
        (TEXT, make_scorer(metrics.recall_score, pos_label="case"), None, "case"),
    ],
)
def test_positive_class_follows_scikit_learn(labels, metric, pos_label, expected):
    model = LogisticRegression()
    report = run_cv(model, X_BINARY, labels, metric=metric, pos_label=pos_label)
    predictions = cross_val_predict(model, X_BINARY, labels, cv=CV)
    assert report["cv"].value == pytest.approx(
        metrics.recall_score(labels, predictions, pos_label=expected)
    )
    assert get_note(report, "positive_class").endswith(f"is {expected!r}.")


def test_symmetric_metrics_need_no_positive_class():
    names = ["roc_auc", "brier", "f1_macro", "matthews_corrcoef", "d2_brier_score"]
    report = run_cv(GaussianNB(), X_BINARY, TEXT, metric=names)
    assert get_note(report, "positive_class") is None


@pytest.mark.parametrize(
    ("labels", "metric", "pos_label", "message"),
    [
        (TEXT, "f1", None, r"\['case', 'control'\]. Pass pos_label='case'"),
        (CODES * 2, "average_precision", None, r"\[0, 2\]. Pass pos_label"),
        (TEXT, "f1", "Case", r"one of \['case', 'control'\]; got 'Case'"),
        (np.arange(80) % 3, "f1_macro", 1, "y has 3 classes"),
        (CODES, make_scorer(metrics.f1_score), 0, "treats 1 as positive"),
    ],
)
def test_ambiguous_positive_class_is_rejected(labels, metric, pos_label, message):
    with pytest.raises(ValueError, match=message):
        run_cv(GaussianNB(), X_BINARY, labels, metric=metric, pos_label=pos_label)


def test_report_shows_the_classes_and_the_groups():
    groups = np.where(np.arange(80) == 0, "north ", np.array(["north", "south"] * 40))
    report = estimate_risk(
        GaussianNB(), X_BINARY, TEXT, methods="empirical", groups=groups
    )
    counts = np.bincount(CODES)
    assert f"Classes: 'case' ({counts[0]}), 'control' ({counts[1]})." in report.notes
    assert "Groups: 3, of size 1 to 40." in report.notes


def make_search(model=None, **options):
    return GridSearchCV(model or Ridge(), {"alpha": [1, 2]}, **options)


@pytest.mark.parametrize(
    ("estimators", "expected"),
    [
        ([Ridge()], "squared_error"),
        ([PoissonRegressor()], "poisson"),
        ([make_search(PoissonRegressor())], "poisson"),
        ([make_search(PoissonRegressor(), scoring="r2")], "r2"),
        ([make_pipeline(StandardScaler(), make_search(scoring="r2"))], "r2"),
        ([make_search(scoring=["neg_max_error", "r2"], refit="r2")], "r2"),
        ([make_search(scoring=lambda model, X, y: model.coef_[0])], "squared_error"),
        ([make_search(scoring=make_bias_variance_scorer("error"))], "squared_error"),
        ([PoissonRegressor(), PoissonRegressor(alpha=2)], "poisson"),
        ([PoissonRegressor(), Ridge()], "squared_error"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_auto_follows_the_scoring_and_then_the_objective(estimators, expected):
    (metric,) = resolve_metrics("auto", make_problem(estimators, X, y))
    assert metric.name == expected
