import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import make_logistic
from risk_rms import compute_validation_table, make_sample
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, RidgeCV
from sklearn.model_selection import (
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skbv import (
    BiasVarianceEstimator,
    FullSample,
    estimate_risk,
    leave_one_out_predict,
    theory,
)
from skbv.datasets import make_noisy_classification, make_noisy_regression

X, y, _ = make_noisy_regression(30, random_state=0)
X_BINARY, labels, _ = make_noisy_classification(24, n_features=3, random_state=0)
AUTO_METHODS = ["empirical", "cv", "loo"]
NON_CV_METHODS = ("empirical", "loo", "oob", "632", "632+", "optimism")


class RefitOnlyRegressor(DummyRegressor):
    """A model without a fast path."""


def get_values(report):
    return {name: estimate.value for name, estimate in report.items()}


@pytest.mark.parametrize(
    ("metric", "expected", "tolerance"),
    [  # From R: glm with ipred 0.9-13, and rms 6.5-0.
        (
            "zero_one",
            {"empirical": 0.1947368421, "oob": 0.2063981151, "loo": 0.2},
            1e-9,
        ),
        ("zero_one", {"632+": 0.2022206087}, 1e-9),
        ("log_loss", {"loo": 0.4607353647}, 1e-7),
        ("roc_auc", {"empirical": 0.886657}, 1e-6),
        ("brier", {"empirical": 0.132446}, 1e-6),
    ],
)
def test_values_equal_r_packages(metric, expected, tolerance):
    features, target = load_breast_cancer(return_X_y=True)
    resamples = np.random.RandomState(7).randint(190, size=(200, 190))
    report = estimate_risk(
        make_logistic(0, solver="newton-cholesky", tol=1e-12),
        features[::3, [1, 4, 8, 9, 11]],
        target[::3],
        methods=list(expected),
        metric=metric,
        resampling=[(rows, np.arange(190)) for rows in resamples],
    )
    assert get_values(report) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), KNeighborsClassifier(1)])
def test_estimates_on_random_labels_are_near_chance(model):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(300, 4))
    random_labels = rng.integers(2, size=300)
    methods = ["empirical", "loo", "632", "632+", "capacity"]
    report = estimate_risk(model, noise, random_labels, methods=methods, random_state=0)
    expected = {"empirical": 0, "loo": 0.5, "632": 0.316, "632+": 0.5, "capacity": 0.5}
    assert get_values(report) == pytest.approx(expected, abs=0.07)
    assert "carries no information" in " ".join(report.notes)


@pytest.mark.parametrize(
    ("model", "data", "metric", "loss"),
    [
        (Ridge(), (X, y), "squared_error", lambda y, f: (y - f) ** 2),
        (Ridge(), (X, y), "absolute_error", lambda y, f: abs(y - f)),
        (
            PoissonRegressor(alpha=0.1),
            (X, y),
            "poisson",
            lambda y, f: 2 * (y * np.log(y / f) - y + f),
        ),
        (GaussianNB(), (X_BINARY, labels), "zero_one", np.not_equal),
    ],
)
def test_weighted_bootstrap_estimates_equal_their_definitions(
    model, data, metric, loss
):
    features, target = data
    rng = np.random.default_rng(0)
    row_count = len(target)
    weights = rng.random(row_count) + 0.5
    resamples = rng.integers(row_count, size=(30, row_count))

    def predict(rows):
        fit = clone(model).fit(
            features[rows], target[rows], sample_weight=weights[rows]
        )
        return fit.predict(features)

    in_sample = predict(np.arange(row_count))
    losses = np.array([loss(target, predict(rows)) for rows in resamples], dtype=float)
    counts = np.array([np.bincount(rows, minlength=row_count) for rows in resamples])
    empirical = np.average(loss(target, in_sample), weights=weights)
    oob = np.average(np.average(losses, 0, counts == 0), weights=weights)
    chance = np.average(
        loss(target[:, None], in_sample), weights=np.outer(weights, weights)
    )
    excess = min(oob, chance) - empirical
    rate = excess / (chance - empirical)
    estimate_632 = 0.368 * empirical + 0.632 * oob
    optimisms = np.average(losses, 1, weights) - np.average(losses, 1, weights * counts)
    expected = {
        "oob": oob,
        "632": estimate_632,
        "632+": estimate_632 + excess * 0.368 * 0.632 * rate / (1 - 0.368 * rate),
        "optimism": empirical + optimisms.mean(),
    }
    report = estimate_risk(
        model,
        *data,
        methods=list(expected),
        metric=metric,
        resampling=[(rows, np.arange(row_count)) for rows in resamples],
        params={"sample_weight": weights},
    )
    assert get_values(report) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize("groups", [None, np.arange(24) % 5])
def test_leave_one_out_equals_cross_val_predict(method, groups):
    model = DecisionTreeClassifier(max_depth=2, random_state=0)
    cv = LeaveOneOut() if groups is None else LeaveOneGroupOut()
    assert_array_equal(
        leave_one_out_predict(model, X_BINARY, labels, method=method, groups=groups),
        cross_val_predict(model, X_BINARY, labels, method=method, groups=groups, cv=cv),
    )


@pytest.mark.parametrize(
    ("metric", "function"),
    [
        ("r2", metrics.r2_score),
        (
            "neg_root_mean_squared_error",
            lambda *a: -metrics.root_mean_squared_error(*a),
        ),
        (lambda m, X, y: np.max(y - m.predict(X)), lambda y, f: np.max(y - f)),
    ],
)
def test_leave_one_out_pools_its_predictions(metric, function):
    pooled = cross_val_predict(Ridge(), X, y, cv=LeaveOneOut())
    report = estimate_risk(Ridge(), X, y, metric=metric)
    assert report["loo"].value == pytest.approx(function(y, pooled))


def test_optimism_table_equals_rms():
    expected = [  # From rms 6.5-0, by tests/benchmarks/risk_rms.py.
        [0.936371, 0.938458, 0.929743, 0.008715, 0.927656],
        [0.094515, 0.091935, 0.100586, -0.008651, 0.103166],
        [1.000000, 1.000000, 0.902138, 0.097862, 0.902138],
    ]
    assert_allclose(compute_validation_table(*make_sample()), expected, atol=2e-6)


@pytest.mark.parametrize(
    ("loss", "scorer", "offset"),
    [
        ("zero_one", "accuracy", 1),
        ("zero_one", metrics.make_scorer(metrics.accuracy_score), 1),
        ("brier", "neg_brier_score", 0),
        ("log_loss", lambda m, X, y: -metrics.log_loss(y, m.predict_proba(X)), 0),
    ],
)
def test_loss_and_equivalent_scorer_agree(loss, scorer, offset):
    data = make_noisy_classification(80, random_state=0)[:2]
    options = {"methods": ["cv", *NON_CV_METHODS], "n_resamples": 20, "random_state": 0}
    losses, scores = (
        estimate_risk(LogisticRegression(), *data, metric=metric, **options)
        for metric in (loss, scorer)
    )
    for name, estimate in losses.items():
        assert offset - scores[name].value == pytest.approx(estimate.value)
        assert scores[name].standard_error == pytest.approx(estimate.standard_error)
    assert_allclose(offset - np.flip(scores["cv"].interval), losses["cv"].interval)


def test_multiple_metrics_equal_separate_calls():
    data = make_noisy_classification(60, random_state=0)[:2]
    named_metrics = {"AUC": "roc_auc", "Brier": "brier", "slope": "calibration_slope"}
    options = {"methods": ["cv", "oob", "632+"], "n_resamples": 20, "random_state": 0}
    report = estimate_risk(LogisticRegression(), *data, metric=named_metrics, **options)
    assert report.metrics == tuple(named_metrics)
    assert report["cv"] is report["cv", "AUC"]
    for name, metric in named_metrics.items():
        separate = estimate_risk(LogisticRegression(), *data, metric=metric, **options)
        for method, estimate in separate.items():
            assert report[method, name].to_dict() == estimate.to_dict()
    frame = pickle.loads(pickle.dumps(report)).to_frame()
    assert frame.loc[("slope", "cv"), "upper"] == report["cv", "slope"].interval[1]
    assert frame["lower"].notna().sum() == 3
    assert "standard_error" not in repr(report)


@pytest.mark.parametrize("metric", ["roc_auc", "zero_one", "brier"])
def test_optimism_warns_of_memorization(metric):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(200, 4)), rng.integers(2, size=200)
    options = {"metric": metric, "n_resamples": 20, "random_state": 0}
    with pytest.warns(UserWarning, match="memorizes"):
        report = estimate_risk(
            KNeighborsClassifier(1), *data, methods="optimism", **options
        )
    assert report["optimism"].out_of_bag == pytest.approx(0.5, abs=0.07)
    assert "out_of_bag" in repr(report)
    report = estimate_risk(LogisticRegression(), *data, methods="optimism", **options)
    assert report["optimism"].out_of_bag is None


def test_leave_one_out_below_chance_is_flagged():
    features = np.random.default_rng(0).normal(size=(30, 2))
    with pytest.warns(UserWarning, match="worse than chance"):
        report = estimate_risk(
            SVC(C=0.01), features, np.arange(30) % 3, methods="loo", metric="accuracy"
        )
    assert report["loo"].value == 0


@pytest.mark.parametrize(
    ("model", "row_count", "expected"),
    [
        (Ridge(), 300, AUTO_METHODS),
        (RefitOnlyRegressor(), 200, AUTO_METHODS),
        (RefitOnlyRegressor(), 201, AUTO_METHODS[:2]),
    ],
)
def test_auto_includes_leave_one_out_within_the_fit_limit(model, row_count, expected):
    data = make_noisy_regression(row_count, random_state=0)[:2]
    assert list(estimate_risk(model, *data)) == expected


def test_auto_omits_leave_one_out_for_unsupported_metrics():
    report = estimate_risk(
        GaussianNB(), X_BINARY, labels, metric=["brier", "average_precision"]
    )
    assert [list(estimates) for estimates in report.by_metric.values()] == [
        AUTO_METHODS,
        AUTO_METHODS[:2],
    ]


def test_auto_keeps_leave_one_out_if_the_folds_fail():
    with pytest.warns(UserWarning, match=r"no cv estimate.*n_neighbors"):
        report = estimate_risk(
            KNeighborsClassifier(23), X_BINARY, labels, metric="brier"
        )
    assert list(report) == ["empirical", "loo"]


def test_fit_limit_is_checked_before_any_fit():
    with pytest.raises(ValueError, match=r"20,001 fits.*'cv'"):
        estimate_risk(
            RefitOnlyRegressor(strategy="invalid"),
            np.zeros((20_001, 1)),
            np.arange(20_001.0),
            methods=["empirical", "loo"],
        )


@pytest.mark.parametrize(
    "metric",
    [
        "roc_auc",
        metrics.make_scorer(metrics.roc_auc_score, response_method="predict_proba"),
        lambda m, X, y: metrics.roc_auc_score(y, m.predict_proba(X)[:, 1]),
    ],
)
@pytest.mark.parametrize("groups", [None, np.arange(24) % 12])
def test_auc_leaves_pairs_out(metric, groups):
    units = np.arange(24) if groups is None else groups
    concordances = []
    for pair in product(np.flatnonzero(labels), np.flatnonzero(1 - labels)):
        train = ~np.isin(units, units[list(pair)])
        fit = GaussianNB().fit(X_BINARY[train], labels[train])
        positive, negative = fit.predict_proba(X_BINARY[list(pair)])[:, 1]
        concordances.append(np.heaviside(positive - negative, 0.5))
    report = estimate_risk(GaussianNB(), X_BINARY, labels, metric=metric, groups=groups)
    assert report["loo"].value == pytest.approx(np.mean(concordances))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("row_count", "pair_count"), [(60, 200), (300, 0)])
def test_auto_samples_fewer_pairs_after_a_fast_path_fails(row_count, pair_count):
    """Only the first real fit shows that rounding steers it on such a feature."""
    X, y, _ = make_noisy_classification(row_count, n_features=3, random_state=0)
    X = X * [1e3, 1, 1] + [1e7, 0, 0]
    report = estimate_risk(LogisticRegression(), X, y, metric="roc_auc", cv=2)
    assert ("loo" in report) == bool(pair_count)
    assert (f"on {pair_count} of the" in " ".join(report.notes)) == bool(pair_count)


def test_logistic_pairs_agree_with_refits():
    X, y, _ = make_noisy_classification(40, n_features=3, random_state=0)
    fast, refitted = (
        estimate_risk(
            LogisticRegression(), X, y, methods="loo", metric="roc_auc", algorithm=name
        )["loo"]
        for name in ("auto", "refit")
    )
    assert fast.algorithm == "newton"
    assert fast.value == pytest.approx(refitted.value, abs=0.005)


def test_leave_pair_out_auc_without_signal_is_one_half(monkeypatch):
    monkeypatch.setattr("skbv._risk._methods._leave_out.MAX_PAIRS", 50)
    report = estimate_risk(
        DummyClassifier(), X_BINARY, labels, methods="loo", metric="roc_auc"
    )
    assert report["loo"].value == 0.5  # Pooled scores would give 0.
    assert "on 50 of the" in " ".join(report.notes)


@pytest.mark.parametrize(
    ("metric", "n_classes", "is_ranking"),
    [
        ("average_precision", 2, True),
        ("roc_auc_ovr", 3, True),
        ("roc_auc_ovo", 3, True),
        ("top_k_accuracy", 3, False),
        ("neg_log_loss", 3, False),
        ("f1", 2, False),
    ],
)
def test_leave_one_out_rejects_only_ranking_metrics(metric, n_classes, is_ranking):
    data = make_noisy_classification(40, n_classes=n_classes, random_state=0)[:2]
    if is_ranking:
        with pytest.raises(ValueError, match="ranks rows"):
            estimate_risk(GaussianNB(), *data, metric=metric, methods="loo")
    method = "oob" if is_ranking else "loo"
    report = estimate_risk(
        GaussianNB(), *data, metric=metric, methods=method, n_resamples=9
    )
    assert np.isfinite(report[method].value)


def test_capacity_recovers_a_histogram():
    rng = np.random.default_rng(0)
    cells = rng.integers(10, size=(100, 1))
    random_labels = rng.integers(2, size=100)
    target = np.where(rng.random(100) < 0.6, cells[:, 0] % 2, random_labels)
    loss, score = (
        estimate_risk(
            theory.HistogramClassifier(),
            cells,
            target,
            methods=["empirical", "capacity"],
            metric=metric,
            random_state=0,
        )
        for metric in ("zero_one", "accuracy")
    )
    empirical = loss["empirical"].value
    assert loss.capacity == pytest.approx(10, rel=0.25)
    expected = empirical + theory.max_bias(empirical, 10, 100).upper
    assert loss["capacity"].value == pytest.approx(expected, abs=0.015)
    assert score["capacity"].value == pytest.approx(1 - loss["capacity"].value)


def test_estimates_share_their_fits():
    fit_sizes = []

    class CountingRegressor(Ridge):
        def fit(self, X, y):
            fit_sizes.append(len(X))
            return super().fit(X, y)

    options = {"n_resamples": 10, "random_state": 0}
    report = estimate_risk(CountingRegressor(), X, y, methods=NON_CV_METHODS, **options)
    assert len(fit_sizes) == 1 + 30 + 10
    model = BiasVarianceEstimator(
        CountingRegressor(), risk=NON_CV_METHODS, **options
    ).fit(X, y)
    assert len(fit_sizes) == 2 * (1 + 30 + 10)
    assert get_values(model.risk_) == pytest.approx(get_values(report))


def test_targets_outside_the_domain_are_rejected_before_any_fit():
    with pytest.raises(ValueError, match="y to be positive"):
        estimate_risk(RefitOnlyRegressor(strategy="invalid"), X, -y, metric="gamma")


def test_wrapper_needs_no_replicates_for_leave_one_out():
    model = BiasVarianceEstimator(Ridge(), n_resamples=0, risk="loo").fit(X, y)
    assert_allclose(model.risk_["loo"].value, -RidgeCV([1.0]).fit(X, y).best_score_)
    with pytest.raises(ValueError, match="n_resamples=0"):
        model.decompose_()


def test_inner_splitter_requires_explicit_bootstrap():
    with pytest.raises(ValueError, match=r"true bootstrap.*RidgeCV splits its own"):
        estimate_risk(RidgeCV(), X, y, methods="632+")
    for resampling, method in [("auto", "oob"), ("bootstrap", "632+")]:
        report = estimate_risk(
            RidgeCV(), X, y, methods=method, resampling=resampling, n_resamples=5
        )
        assert "splits its own" in " ".join(report.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "capacity"}, "two classes and zero-one loss, but got a regressor"),
        ({"methods": ["loo", ".632"]}, "'.632' is unknown"),
        ({"methods": []}, r"methods=\[\] is unknown"),
        ({"metric": "rmsle"}, "metric='rmsle' is unknown"),
        ({"metric": metrics.r2_score}, "make_scorer"),
        ({"metric": lambda y, p: 0.0}, "make_scorer"),
        ({"metric": lambda y, p, weights=None: np.mean(y - p)}, "make_scorer"),
        ({"metric": ["r2", "r2"]}, "different names"),
        ({"metric": lambda m, X, y: {"a": 0}}, "dict of scorers"),
        ({"metric": []}, "one or more metrics"),
        ({"metric": "roc_auc"}, "not supported for a regressor.*LogisticRegression"),
        ({"confidence_level": 95}, "between 0 and 1"),
        ({"methods": "loo", "cv": 5}, "lacks it"),
        ({"cv": FullSample()}, "holds no rows out"),
        ({"cv": KFold(), "groups": np.arange(30) % 7}, "cuts through groups"),
        ({"metric": "zero_one"}, "is for classifiers"),
        ({"metric": lambda m, X, y: m.predict(X[:3]).sum()}, "other rows"),
        ({"methods": "632", "resampling": "subsample"}, "true bootstrap"),
        ({"groups": np.zeros(30)}, "two or more rows or groups"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        estimate_risk(Ridge(), X, y, **options)
