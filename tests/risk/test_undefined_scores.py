"""The filler value of an undefined score is never averaged in."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.metrics import fbeta_score, make_scorer, precision_score
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier

from skbv import estimate_risk

y = (np.arange(100) < 3).astype(int)
X = y[:, None] * 10.0
# Each replicate sees a positive row, and half of them hold none out.
SPLITS = [(np.r_[0:n, 3:60], np.r_[n:3, 60:100]) for n in (1, 2, 3, 3)]


@pytest.mark.parametrize(
    "metric",
    [
        *["f1", "recall", "precision", "jaccard", "matthews_corrcoef"],
        *["average_precision", "roc_auc", make_scorer(fbeta_score, beta=2)],
    ],
)
def test_perfect_model_scores_one(metric):
    report = estimate_risk(
        KNeighborsClassifier(1), X, y, methods="oob", metric=metric, resampling=SPLITS
    )
    assert report["oob"].value == pytest.approx(1)
    assert "is undefined: 2." in " ".join(report.notes)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("f1_macro", 0.49), ("balanced_accuracy", 0.5), ("jaccard_macro", 0.48)],
)
def test_missing_class_does_not_inflate_macro_scores(metric, expected):
    report = estimate_risk(
        DummyClassifier(),
        X,
        y,
        methods=["oob", "cv"],
        metric=metric,
        n_resamples=30,
        random_state=0,
    )
    assert report["oob"].value == pytest.approx(expected, abs=0.01)
    assert report["cv"].value == pytest.approx(expected, abs=0.01)


def test_row_mean_is_defined_without_a_class():
    cost = make_scorer(
        lambda y, f: np.mean(5 * (y > f) + (y < f)), greater_is_better=False
    )
    report = estimate_risk(
        DummyClassifier(), X, y, methods="oob", metric=cost, resampling=SPLITS
    )
    assert report["oob"].value == pytest.approx(-(10 / 42 + 5 / 41) / 4)


@pytest.mark.parametrize("metric", ["r2", "explained_variance"])
def test_explained_variance_skips_constant_targets(metric):
    features = X + np.random.default_rng(0).normal(size=X.shape) / 100
    report = estimate_risk(
        LinearRegression(), features, y, methods="oob", metric=metric, resampling=SPLITS
    )
    assert report["oob"].value == pytest.approx(1, abs=1e-3)


def test_undefined_precision_raises_unless_zero_division_is_set():
    with pytest.raises(ValueError, match=r"undefined.*predictions of it"):
        estimate_risk(DummyClassifier(), X, y, methods="cv", metric="precision")
    filled = make_scorer(precision_score, zero_division=0)
    report = estimate_risk(DummyClassifier(), X, y, methods="empirical", metric=filled)
    assert report["empirical"].value == 0


def test_auc_is_undefined_on_single_row_folds():
    with pytest.raises(ValueError, match=r"undefined for cv.*both classes"):
        estimate_risk(
            KNeighborsClassifier(1),
            X,
            y,
            methods="cv",
            metric="roc_auc",
            cv=LeaveOneOut(),
        )


def test_undefined_metric_does_not_affect_the_others():
    with pytest.warns(UserWarning, match="'precision' is undefined"):
        report = estimate_risk(
            DummyClassifier(), X, y, methods="cv", metric=["accuracy", "precision"]
        )
    assert report["cv"].value == pytest.approx(0.97)
    assert np.isnan(report["cv", "precision"].value)
    assert report["cv", "precision"].interval is None
