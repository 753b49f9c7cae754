"""The three terms of a diagnosis, and their printed form."""

import pickle
import pickletools
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from skbv import diagnose
from skbv._diagnosis._noise import make_paired_splits
from skbv._problem._problem import make_problem

CV = KFold(3, shuffle=True, random_state=0)
run_diagnosis = partial(diagnose, cv=CV, n_resamples=20, random_state=0)


def make_linear(row_count, feature_count=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, feature_count))
    return X, X.sum(axis=1) + rng.normal(size=row_count)


def assert_terms_add_up(report, expected_error):
    assert_allclose(report.error, expected_error)
    assert_allclose(report.noise + report.bias + report.variance, expected_error)
    assert_allclose(report.decomposition.error, expected_error)
    assert report.bias >= 0
    assert report.noise <= report.error - report.variance


@pytest.mark.parametrize(
    ("model", "expected_bias"), [(DummyRegressor(), 3), (LinearRegression(), 0)]
)
def test_noise_matches_the_generating_noise(model, expected_bias):
    X, y = make_linear(400)
    report = run_diagnosis(model, X, y)
    assert_terms_add_up(report, report.risk.value)
    assert_allclose(report.noise, np.mean((y - X.sum(axis=1)) ** 2), atol=0.1)
    assert_allclose(report.bias, expected_bias, rtol=0.15, atol=0.1)
    assert_allclose(report.standard_error["noise"], np.sqrt(2 / 400), rtol=0.3)


def test_noise_excludes_the_variance_of_the_references():
    X, y = make_linear(200, feature_count=40)
    report = run_diagnosis(
        DummyRegressor(), X, y, cv=KFold(2, shuffle=True, random_state=0)
    )
    noise = np.mean((y - X.sum(axis=1)) ** 2)
    assert abs(report.noise - noise) < (min(report.references.values()) - noise) / 2


def test_brier_noise_matches_the_label_variance():
    X, _ = make_linear(500)
    probabilities = 1 / (1 + np.exp(-X.sum(axis=1)))
    y = np.random.default_rng(1).random(500) < probabilities
    report = run_diagnosis(DummyClassifier(), X, y, metric="brier")
    assert_terms_add_up(report, report.risk.value)
    assert_allclose(report.noise, np.mean((y - probabilities) ** 2), atol=0.015)


def test_paired_fits_share_no_group():
    groups = np.arange(103) % 23
    target = make_problem([Ridge()], *make_linear(103), groups=groups).data.target
    splits = make_paired_splits(target, seed=0)
    for row in range(103):
        first, second = (set(groups[train]) for train, test in splits if row in test)
        assert first.isdisjoint(second)
        assert groups[row] not in first | second


def compute_profit(y, predicted):
    """Return a score that correct labels do not maximize."""
    return 3 + np.mean(y == predicted) - 2 * np.std(predicted)


@pytest.mark.parametrize(
    ("metric", "perfect_score", "label"),
    [
        ("roc_auc", 1, "1 - roc_auc"),
        ("accuracy", 1, "1 - accuracy"),
        ("neg_log_loss", 0, "negated neg_log_loss"),
        (make_scorer(compute_profit), None, "negated "),
    ],
)
def test_terms_follow_the_metric(metric, perfect_score, label):
    X, y = make_linear(120)
    model = KNeighborsClassifier(3)
    report = run_diagnosis(model, X, y > 0, metric=metric)
    assert_terms_add_up(report, (perfect_score or 0) - report.risk.value)
    best_score = max(remedy.score for remedy in report.remedies.values())
    expected = min((perfect_score or 0) - best_score, report.error - report.variance)
    assert_allclose(report.noise, expected)
    assert (report.noise < 0) == (perfect_score is None)
    assert report.variance > 0
    assert f"terms of {label}" in str(report)


def test_explicit_method_splits_the_held_out_error_in_its_own_loss():
    X, y = make_linear(120)
    model = LogisticRegression()
    report = run_diagnosis(model, X, y > 0, method="log_loss")
    scores = cross_val_score(model, X, y > 0, cv=CV, scoring="neg_log_loss")
    assert report.metric == "zero_one"
    assert_allclose(report.error, -scores.mean(), rtol=1e-3)
    assert_terms_add_up(report, report.error)


@pytest.mark.parametrize("cv", [CV, TimeSeriesSplit(2)])
def test_zero_resamples_skip_the_terms(cv):
    X, y = make_linear(150)
    for model, verdict in [
        (DummyRegressor(), "bias"),
        (KNeighborsRegressor(1), "variance"),
    ]:
        report = run_diagnosis(model, X, y, cv=cv, n_resamples=0)
        assert report.verdict == verdict
        assert report.decomposition is None
        assert report.error == report.risk.value
        assert np.isnan([report.noise, report.bias, report.variance]).all()
        assert "upper bound" not in str(report)


@pytest.fixture(scope="module")
def tree_report():
    return run_diagnosis(DecisionTreeRegressor(), *make_linear(90))


def test_notebook_output_leads_with_the_advice_and_highlights_it(tree_report):
    page = tree_report._repr_html_()
    assert page.index("Advice:") < page.index("<table") < page.index("noise (upper")
    gains = tree_report._make_tables()[-1].rows
    (row,) = (row for row in gains if row.is_highlighted)
    remedy = tree_report.remedies[tree_report.advice]
    assert row.cells[0].startswith(tree_report.advice)
    assert row.interval[:3] == (remedy.interval[0], remedy.gain, remedy.interval[1])


def test_remedy_pickles_do_not_refer_to_skbv(tree_report):
    for name, remedy in tree_report.remedies.items():
        data = pickle.dumps(remedy.estimator.fit(*make_linear(90)))
        arguments = [str(argument) for _, argument, _ in pickletools.genops(data)]
        assert not [each for each in arguments if each.startswith("skbv")], name
