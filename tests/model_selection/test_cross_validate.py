"""``cross_validate_bias_variance``, against plain loops and scikit-learn's scores."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB

from skbv import bias_variance, cross_validate_bias_variance, estimate_risk
from skbv.datasets import make_noisy_classification, make_noisy_regression
from skbv.losses import AbsoluteError

X, y, TRUTH = make_noisy_regression(200, n_features=5, random_state=0)
X_CLASSES, LABELS, _ = make_noisy_classification(90, random_state=0)
OPTIONS = {"n_resamples": 20, "random_state": 0}
run_folds = partial(cross_validate_bias_variance, **OPTIONS)


@pytest.mark.parametrize("groups", [None, np.arange(200) % 20])
def test_terms_and_risks_equal_a_loop(groups):
    methods = ["loo", "oob"]
    scores = run_folds(Ridge(), X, y, cv=3, risk=methods, truth=TRUTH, groups=groups)
    cv = KFold(3) if groups is None else GroupKFold(3)
    for fold, (train, test) in enumerate(cv.split(X, y, groups)):
        options = OPTIONS | {"groups": None if groups is None else groups[train]}
        training = (Ridge(), X[train], y[train])
        terms = bias_variance(*training, X[test], y[test], truth=TRUTH[test], **options)
        for term in ("error", "noise", "bias", "variance"):
            assert scores[f"test_{term}"][fold] == pytest.approx(getattr(terms, term))
        risks = estimate_risk(*training, methods=methods, **options)
        for name, estimate in risks.items():
            assert scores[f"risk_{name}"][fold] == pytest.approx(estimate.value)


@pytest.mark.parametrize("groups", [None, np.arange(90) % 10])
def test_several_methods_and_scorers_share_the_folds(groups):
    scoring = ["accuracy", "roc_auc"]
    run = partial(run_folds, GaussianNB(), X_CLASSES, LABELS, groups=groups)
    scores = run(method=["domingos", "brier"], scoring=scoring)
    cv = StratifiedKFold() if groups is None else GroupKFold()
    expected = cross_validate(
        GaussianNB(), X_CLASSES, LABELS, groups=groups, cv=cv, scoring=scoring
    )
    assert_allclose(scores["test_roc_auc"], expected["test_roc_auc"])
    assert_allclose(scores["test_model_error"], 1 - expected["test_accuracy"])
    assert_allclose(scores["test_bias_brier"], run(method="brier")["test_bias"])


def test_scoring_takes_losses_and_scorers_in_a_dict():
    total = make_scorer(lambda y_true, y_pred: np.abs(y_true - y_pred).sum())
    scoring = {"mae": AbsoluteError(), "mse": "squared_error", "total": total}
    scores = run_folds(Ridge(), X, y, scoring=scoring)
    expected = cross_validate(Ridge(), X, y, scoring=total)["test_score"]
    assert_allclose(scores["test_total"], expected)
    assert_allclose(scores["test_mae"], expected / 40)
    assert_allclose(scores["test_mse"], scores["test_model_error"])


def test_scorer_is_called_on_folds_of_one_row():
    options = {"cv": LeaveOneOut(), "scoring": "neg_median_absolute_error"}
    scores = run_folds(Ridge(), X[:10], y[:10], **options)
    expected = cross_validate(Ridge(), X[:10], y[:10], **options)
    assert_allclose(scores["test_score"], expected["test_score"])


def test_pos_label_selects_the_positive_class():
    labels = np.array(["no", "yes"])[LABELS]
    scores = run_folds(GaussianNB(), X_CLASSES, labels, scoring="f1", pos_label="no")
    scorer = make_scorer(f1_score, pos_label="no")
    expected = cross_validate(GaussianNB(), X_CLASSES, labels, scoring=scorer)
    assert_allclose(scores["test_score"], expected["test_score"])


def test_scorer_gets_the_target_index_and_routed_metadata():
    def sum_metadata(y_true, y_pred, cost):
        return np.mean(cost * y_true.index * np.abs(y_true - y_pred))

    target = pd.Series(y, index=np.arange(200) + 7)
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(sum_metadata).set_score_request(cost=True)
        options = {"scoring": scorer, "params": {"cost": np.arange(200.0) % 4}}
        expected = cross_validate(Ridge(), X, target, **options)["test_score"]
        scores = run_folds(Ridge(), X, target, **options)
    assert_allclose(scores["test_score"], expected)


def test_risk_estimates_have_the_weights_of_the_test_error():
    weights = np.where(y > np.median(y), 9.0, 1.0)
    scores = run_folds(Ridge(), X, y, cv=3, risk="empirical", sample_weight=weights)
    for fold, (train, _) in enumerate(KFold(3).split(X)):
        residuals = y[train] - Ridge().fit(X[train], y[train]).predict(X[train])
        expected = np.average(residuals**2, weights=weights[train])
        assert scores["risk_empirical"][fold] == pytest.approx(expected)


def test_undefined_score_is_nan_with_a_warning():
    never = DummyClassifier(strategy="constant", constant=0)
    with pytest.warns(UserWarning, match="test_score is undefined"):
        scores = run_folds(never, X_CLASSES, LABELS, scoring="precision")
    assert np.isnan(scores["test_score"]).all()


@pytest.mark.parametrize(("model", "expected"), [(Ridge(), False), (RidgeCV(), True)])
def test_subsampled_reports_the_resolved_scheme(model, expected):
    assert run_folds(model, X, y, cv=2)["subsampled"].tolist() == [expected] * 2
