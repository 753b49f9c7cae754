import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer, r2_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneGroupOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

from skbv import estimate_risk
from skbv._metrics._intervals import make_interval
from skbv._metrics._resolve import resolve_metrics
from skbv._problem._problem import make_problem
from skbv._risk._cross_validation import cross_validate
from skbv._risk._held_out import score_on_test_rows
from skbv._risk._planning import plan_cross_validation
from skbv._utils._notes import find_notes
from skbv.datasets import make_noisy_classification, make_noisy_regression

X, y, _ = make_noisy_regression(120, random_state=0)
X_BINARY, labels, _ = make_noisy_classification(120, random_state=0)


def estimate_cv(model, *data, random_state=0, **options):
    options |= {"methods": "cv", "random_state": random_state}
    return estimate_risk(model, *data, **options)["cv"]


@pytest.mark.parametrize(
    "cv", [4, ShuffleSplit(7, test_size=0.3, random_state=0), TimeSeriesSplit(3)]
)
@pytest.mark.parametrize("metric", ["accuracy", "neg_log_loss", "roc_auc"])
def test_value_equals_cross_val_score(cv, metric):
    estimate = estimate_cv(GaussianNB(), X_BINARY, labels, cv=cv, metric=metric)
    scores = cross_val_score(GaussianNB(), X_BINARY, labels, cv=cv, scoring=metric)
    assert estimate.value == pytest.approx(scores.mean())
    assert estimate.interval[0] < estimate.value < estimate.interval[1]


def test_r2_pools_the_folds():
    pooled = r2_score(y, cross_val_predict(Ridge(), X, y, cv=30))
    assert estimate_cv(Ridge(), X, y, cv=30, metric="r2").value == pytest.approx(pooled)


def test_forward_splits_omit_leave_one_out():
    report = estimate_risk(Ridge(), X, y, cv=TimeSeriesSplit())
    assert list(report) == ["empirical", "cv"]
    assert find_notes(report.notes, "next_window")


@pytest.mark.parametrize("group_count", [2, 4])
def test_few_groups_are_scored_separately(group_count):
    groups = np.array(list("dcba"))[np.arange(120) % group_count]
    names = ["roc_auc", "neg_brier_score", "average_precision"]
    report = estimate_risk(GaussianNB(), X_BINARY, labels, groups=groups, metric=names)
    for name in names:
        scores = cross_val_score(
            GaussianNB(),
            X_BINARY,
            labels,
            groups=groups,
            cv=LeaveOneGroupOut(),
            scoring=name,
        )
        assert_allclose([report.by_group[g, name] for g in np.unique(groups)], scores)
        # For groups of equal size, the information is proportional to p (1 - p).
        information = [labels[groups == group].var() for group in np.unique(groups)]
        weights = np.ones(group_count) if name == "neg_brier_score" else information
        moments = np.average(scores, weights=weights), np.cov(scores, aweights=weights)
        assert report["cv", name].value == pytest.approx(moments[0])
        assert "loo" not in report.by_metric[name]  # It would repeat cv.
        assert report["cv", name].standard_error > 0.98 * np.sqrt(
            moments[1] / group_count
        )
    assert report.by_group.to_frame().loc["d", "roc_auc"] == report.by_group["d"]


def test_auc_is_defined_for_single_class_groups():
    groups = 4 * labels + np.arange(120) % 4
    report = estimate_risk(
        GaussianNB(), X_BINARY, labels, groups=groups, metric="roc_auc"
    )
    assert report["cv"].interval[0] < report["loo"].value < report["cv"].interval[1]
    assert np.isnan(list(report.by_group.values())).all()


@pytest.mark.parametrize(
    ("row_count", "fit_count"), [(100, 90), (2000, 60), (6000, 30)]
)
def test_fit_count_decreases_with_row_count(row_count, fit_count):
    fit_sizes = []

    class CountingRegressor(DummyRegressor):
        def fit(self, X, y):
            fit_sizes.append(len(X))
            return super().fit(X, y)

    data = make_noisy_regression(row_count, random_state=0)[:2]
    estimate_cv(CountingRegressor(), *data, metric=["r2", "absolute_error"])
    assert len(fit_sizes) == fit_count


@pytest.mark.parametrize("cv", [None, KFold(2)])
def test_intervals_cover_the_known_risk_of_least_squares(cv):
    rng = np.random.default_rng(0)
    is_covered = []
    widths = []
    for seed in range(100):
        features = rng.normal(size=(60, 10))
        target = rng.normal(size=60)
        fit = LinearRegression().fit(features, target)
        risk = 1 + fit.intercept_**2 + fit.coef_ @ fit.coef_
        lower, upper = estimate_cv(
            fit, features, target, cv=cv, random_state=seed
        ).interval
        is_covered.append(lower < risk < upper)
        widths.append(upper - lower)
    assert np.mean(is_covered) >= 0.9
    assert np.median(widths) < 2.5


def test_scorer_jackknife_agrees_with_exact_influences():
    doubled = make_scorer(lambda y, f: -2 * np.mean(abs(y - f)))
    ratios = [
        estimate_cv(Ridge(), *data, metric=doubled).standard_error
        / estimate_cv(Ridge(), *data, metric="absolute_error").standard_error
        for data in (make_noisy_regression(100, random_state=s)[:2] for s in range(8))
    ]
    assert np.mean(ratios) == pytest.approx(2, rel=0.15)


def test_half_sample_failure_omits_only_the_interval():
    report = estimate_risk(KNeighborsRegressor(15), X[:24], y[:24], methods="cv")
    assert np.isfinite(report["cv"].value)
    assert report["cv"].interval is None
    assert "n_neighbors" in " ".join(report.notes)


def test_search_is_refitted_in_each_fold():
    search = GridSearchCV(DummyRegressor(), {"strategy": ["mean", "median"]}, cv=2)
    scorer = "neg_mean_squared_error"
    data = X[:6], y[:6]
    expected = cross_val_score(search, *data, cv=6, scoring=scorer).mean()
    assert estimate_cv(search, *data, metric=scorer).value == pytest.approx(expected)


def test_result_is_independent_of_n_jobs(always_parallel):
    one, two = (estimate_cv(DecisionTreeRegressor(), X, y, n_jobs=n) for n in (1, 2))
    assert one.to_dict() == two.to_dict()


def test_differences_are_paired_across_calls():
    estimators = [LogisticRegression(), LinearSVC(), GaussianNB()]
    problem = make_problem(estimators, X_BINARY, labels, random_state=0)
    metrics = resolve_metrics("roc_auc", problem)
    plan = plan_cross_validation(problem, None, metrics)
    a, b, c = cross_validate(problem, plan, metrics, 0.95)
    last = problem.with_estimators(estimators[2:])
    (separate,) = cross_validate(last, plan, metrics, 0.95)
    assert a.get_difference(c).to_dict() == a.get_difference(separate).to_dict()
    assert a.get_difference(a).interval == (0, 0)
    difference = a.get_difference(b)
    assert difference.value == pytest.approx(
        a.get_estimate().value - b.get_estimate().value
    )
    assert difference.standard_error < a.get_estimate().standard_error / 2
    assert_allclose(b.get_difference(a).interval, -np.flip(difference.interval))


def test_identical_labels_give_a_nonzero_standard_error():
    target = np.arange(120) % 40 == 0
    estimators = [DummyClassifier(), KNeighborsClassifier(9)]
    problem = make_problem(estimators, X_BINARY, target, X_BINARY + 1, target)
    a, b = score_on_test_rows(problem, resolve_metrics("auto", problem), 0.95)
    assert a.get_difference(b).value == 0
    assert a.get_difference(b).standard_error == pytest.approx(1 / 120)


def test_difference_on_test_rows_equals_paired_t_test():
    estimators = [Ridge(), KNeighborsRegressor()]
    problem = make_problem(estimators, X[:80], y[:80], X[80:], y[80:])
    metrics = resolve_metrics("neg_mean_absolute_error", problem)
    a, b = score_on_test_rows(problem, metrics, 0.9)
    fitted = [estimator.fit(X[:80], y[:80]) for estimator in estimators]
    scores = [-abs(y[80:] - fit.predict(X[80:])) for fit in fitted]
    assert_allclose(
        a.get_difference(b).interval, stats.ttest_rel(*scores).confidence_interval(0.9)
    )
    expected = get_scorer(metrics[0].name)(fitted[0], X[80:], y[80:])
    assert a.get_estimate().value == pytest.approx(expected)


@given(st.integers(0, 1000))
def test_proportion_interval_equals_wilson(count):
    proportion = count / 1000
    error = np.sqrt(proportion * (1 - proportion) / 1000)
    expected = stats.binomtest(count, 1000).proportion_ci(method="wilson")
    assert_allclose(
        make_interval(proportion, error, 1000, 0, (0, 1), 0.95), expected, atol=1e-4
    )


@given(
    st.floats(0, 1),
    st.floats(0, 100),
    st.floats(1, 1e6),
    st.floats(-1, 1),
    st.sampled_from([(0, 1), (0, np.inf), (-np.inf, 1), (-np.inf, np.inf)]),
)
def test_intervals_are_finite_nested_and_in_bounds(
    value, error, size, skewness, bounds
):
    (a, b), (c, d) = (
        make_interval(value, error, size, skewness, bounds, level)
        for level in (0.8, 0.99)
    )
    assert np.isfinite([c, d]).all()
    assert np.diff([bounds[0], c, a, value, b, d, bounds[1]]).min() > -1e-9
