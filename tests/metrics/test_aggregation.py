"""Scores that must not be averaged as they are: sums, percentages and groups."""

from itertools import product

import numpy as np
import pytest
from optional import make_logistic
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import average_precision_score, make_scorer, roc_auc_score
from sklearn.model_selection import (
    GroupKFold,
    LeaveOneGroupOut,
    ShuffleSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB

from skbv import estimate_risk
from skbv.datasets import make_noisy_regression

X, y, _ = make_noisy_regression(100, random_state=0)


def get_note_codes(report):
    return [note.code for note in report.notes]


def make_grouped_data(sizes, seed=0):
    """Return rows whose first feature, and so the event rate, differs by group."""
    rng = np.random.default_rng(seed)
    groups = np.arange(len(sizes)).repeat(sizes)
    features = rng.normal(size=(len(groups), 2)) * [0.5, 1]
    features[:, 0] += rng.permutation(np.linspace(-1.5, 1.5, len(sizes)))[groups]
    return features, (rng.random(len(groups)) < expit(features[:, 0])) * 1, groups


@pytest.mark.parametrize(
    ("total", "mean", "factor"),
    [
        (lambda y, f: np.sum(abs(y - f)), lambda y, f: 2 * np.mean(abs(y - f)), 50),
        (
            lambda y, f: np.linalg.norm(y - f),
            lambda y, f: 2 * np.hypot.reduce(y - f) / len(y) ** 0.5,
            5,
        ),
    ],
    ids=["sum", "norm"],
)
def test_totals_are_rescaled_to_all_rows(total, mean, factor):
    report = estimate_risk(
        Ridge(),
        X,
        y,
        methods=["empirical", "cv", "oob", "optimism"],
        metric={
            "total": make_scorer(total, greater_is_better=False),
            "mean": make_scorer(mean, greater_is_better=False),
        },
        cv=ShuffleSplit(3, test_size=0.1),
        n_resamples=5,
        random_state=0,
    )
    assert report["empirical"].value == pytest.approx(
        -total(y, Ridge().fit(X, y).predict(X))
    )
    for method, estimate in report.items():
        expected = report[method, "mean"]
        assert estimate.value == pytest.approx(factor * expected.value)
        assert estimate.standard_error == pytest.approx(
            factor * expected.standard_error
        )
    assert get_note_codes(report).count("rescaled") == 1


def test_each_group_keeps_its_own_total():
    total = make_scorer(lambda y, f: np.sum(abs(y - f)))
    groups = np.arange(100) % 3
    report = estimate_risk(Ridge(), X, y, methods="cv", metric=total, groups=groups)
    assert sum(report.by_group.values()) == pytest.approx(report["cv"].value)


def test_other_dependence_on_size_rules_out_the_bootstrap():
    profit = make_scorer(lambda y, f: np.sum(abs(y - f) < 5) - 50)
    with pytest.raises(ValueError, match="depends on the number of rows"):
        estimate_risk(Ridge(), X, y, methods="oob", metric=profit)


@pytest.mark.parametrize(
    "metric",
    [
        "neg_mean_absolute_percentage_error",
        make_scorer(lambda y, f: np.mean(((y - f) / y) ** 2), greater_is_better=False),
    ],
)
def test_percentage_errors_reject_zero_targets(metric):
    target = np.where(np.arange(100) == 37, 0, y)
    with pytest.raises(ValueError, match=r"target of zero, and 1 of the 100"):
        estimate_risk(Ridge(), X, target, metric=metric)


def test_zero_targets_are_accepted_where_harmless():
    target = np.where(np.arange(100) == 37, 0, y)
    options = {"methods": "cv", "confidence_level": None}
    estimate_risk(Ridge(), X, target, metric="neg_median_absolute_error", **options)
    report = estimate_risk(
        Ridge(),
        X,
        target,
        metric="neg_mean_absolute_percentage_error",
        sample_weight=target != 0,
        **options,
    )
    assert -1 < report["cv"].value < 0


@pytest.mark.parametrize(
    ("metric", "function"),
    [("roc_auc", roc_auc_score), ("average_precision", average_precision_score)],
)
def test_few_groups_are_ranked_within_and_weighted_by_information(metric, function):
    features, labels, groups = make_grouped_data([150, 60, 30, 20])
    report = estimate_risk(
        GaussianNB(),
        features,
        labels,
        groups=groups,
        metric=metric,
        methods=["empirical", "cv", "loo"],
    )
    held_out = cross_val_predict(
        GaussianNB(),
        features,
        labels,
        groups=groups,
        cv=LeaveOneGroupOut(),
        method="predict_proba",
    )
    in_sample = GaussianNB().fit(features, labels).predict_proba(features)
    masks = [groups == group for group in range(4)]
    information = [mask.sum() * labels[mask].var() for mask in masks]
    for method, p in [("empirical", in_sample), ("cv", held_out), ("loo", held_out)]:
        scores = [function(labels[mask], p[mask, 1]) for mask in masks]
        assert report[method].value == pytest.approx(np.average(scores, 0, information))
    assert "within_groups" in get_note_codes(report)


def test_rank_correlation_is_within_few_groups_too():
    groups = np.arange(100) % 3
    target = y + 30 * groups
    metric = make_scorer(lambda y, f: spearmanr(y, f).statistic)
    report = estimate_risk(
        Ridge(),
        X,
        target,
        groups=groups,
        metric=metric,
        methods=["empirical", "cv", "loo"],
        confidence_level=None,
    )
    predictions = Ridge().fit(X, target).predict(X)
    scores = [spearmanr(y[g::3], predictions[g::3]).statistic for g in range(3)]
    assert report["empirical"].value == pytest.approx(
        np.average(scores, 0, [34, 33, 33])
    )
    assert report["loo"].value == pytest.approx(report["cv"].value)


def test_overall_auc_reweights_the_pairs_that_share_a_group():
    features, labels, groups = make_grouped_data([8, 12] * 6)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(labels))
    cv = GroupKFold(4)
    sums = np.zeros((2, 2))  # By whether a pair shares a group: concordant, and all.
    for train, test in cv.split(features, labels, groups):
        p = GaussianNB().fit(features[train], labels[train]).predict_proba(features)
        for i, j in product(test[labels[test] == 1], test[labels[test] == 0]):
            terms = np.array([p[i, 1] > p[j, 1], 1]) * weights[i] * weights[j]
            sums[int(groups[i] == groups[j])] += terms
    pair_weights = np.outer(weights * labels, weights * (1 - labels))
    fraction = np.average(groups[:, None] == groups, weights=pair_weights)
    report = estimate_risk(
        GaussianNB(),
        features,
        labels,
        methods="cv",
        metric="roc_auc",
        cv=cv,
        groups=groups,
        sample_weight=weights,
        confidence_level=None,
    )
    expected = sums[:, 0] / sums[:, 1] @ [1 - fraction, fraction]
    assert report["cv"].value == pytest.approx(expected)
    assert "overall" in get_note_codes(report)


@pytest.mark.parametrize(
    ("metric", "group_count", "cv"),
    [
        ("roc_auc", 12, None),
        ("roc_auc", 24, None),
        ("roc_auc", 12, LeaveOneGroupOut()),
        ("average_precision", 12, None),
    ],
)
def test_many_groups_give_the_overall_score(metric, group_count, cv):
    features, labels, groups = make_grouped_data([150] * group_count)
    report = estimate_risk(
        LogisticRegression(),
        features,
        labels,
        methods=["empirical", "cv"],
        metric=metric,
        cv=cv,
        groups=groups,
        confidence_level=None,
        random_state=0,
    )
    # Two coefficients cannot overfit, and within a group the AUC is 0.13 lower.
    assert report["cv"].value == pytest.approx(report["empirical"].value, abs=0.03)


@pytest.mark.parametrize("class_count", [2, 3])
def test_overall_auc_without_signal_is_one_half_if_groups_are_left_out(class_count):
    features, labels, groups = make_grouped_data([30] * 12)
    labels[::5] = class_count - 1
    arguments = DummyClassifier(), features, labels
    options = {"groups": groups, "cv": LeaveOneGroupOut()}
    metric = "roc_auc" if class_count == 2 else "roc_auc_ovr"
    report = estimate_risk(
        *arguments, methods="cv", metric=[metric, "log_loss"], **options
    )
    assert report["cv"].value == pytest.approx(0.5)  # Pooling gives less than 0.4.
    scores = cross_val_score(*arguments, scoring="neg_log_loss", **options)
    assert report["cv", "log_loss"].value == pytest.approx(-scores.mean())


@pytest.mark.parametrize("is_logistic", [True, False])
def test_calibration_slope_has_an_intercept_for_each_held_out_group(is_logistic):
    features, labels, groups = make_grouped_data([90, 60, 50, 40])
    model = LogisticRegression() if is_logistic else Ridge()
    method = "decision_function" if is_logistic else "predict"
    predictions = cross_val_predict(
        model, features, labels, groups=groups, cv=LeaveOneGroupOut(), method=method
    )
    regression = LinearRegression()
    if is_logistic:
        regression = make_logistic(0, solver="newton-cholesky", tol=1e-10)
    regression.fit(np.column_stack([predictions, np.eye(4)[groups, 1:]]), labels)
    report = estimate_risk(
        model,
        features,
        labels,
        groups=groups,
        metric="calibration_slope",
        methods=["cv", "loo"],
        algorithm="refit",
    )
    for name in ("cv", "loo"):
        assert report[name].value == pytest.approx(regression.coef_.flat[0], rel=1e-6)


def test_calibration_slope_of_constant_fits_is_undefined():
    with pytest.raises(ValueError, match=r"predictions that vary.*Groups: 4"):
        estimate_risk(
            DummyRegressor(),
            X,
            y,
            groups=np.arange(100) % 4,
            metric="calibration_slope",
        )
