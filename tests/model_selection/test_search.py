"""The comparison of a search's candidates, against scikit-learn's own search."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.metrics import make_scorer, matthews_corrcoef
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    KFold,
    RandomizedSearchCV,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skbv import compare, make_bias_variance_scorer, select_most_stable
from skbv._utils._notes import find_notes
from skbv.datasets import make_noisy_classification, make_noisy_regression

X, y, _ = make_noisy_regression(103, n_features=5, random_state=0)
X_CLASSES, LABELS, _ = make_noisy_classification(103, random_state=0)
ALPHAS = {"alpha": [0.1, 1.0, 10.0, 100.0, 1000.0]}
TREE = DecisionTreeClassifier(random_state=0)
DEPTHS = {"max_depth": [1, 2, 4]}
score_only = partial(compare, n_resamples=0, random_state=0)


def get_values(comparison):
    return [risk.value for risk in comparison.risk.values()]


@pytest.mark.parametrize(
    ("search", "data"),
    [
        (GridSearchCV(Ridge(), ALPHAS), (X, y)),
        (GridSearchCV(PoissonRegressor(), {"alpha": [1, 9]}), (X, y - y.min())),
        (
            GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 5, 9]}),
            (X_CLASSES, LABELS),
        ),
        (GridSearchCV(TREE, DEPTHS, scoring="roc_auc", cv=3), (X_CLASSES, LABELS)),
        (
            GridSearchCV(TREE, DEPTHS, scoring=make_scorer(matthews_corrcoef)),
            (X_CLASSES, LABELS),
        ),
        (
            RandomizedSearchCV(
                make_pipeline(StandardScaler(), Ridge()),
                {"ridge__alpha": loguniform(0.1, 100)},
                n_iter=4,
                random_state=np.random.RandomState(0),
            ),
            (X, y),
        ),
    ],
)
def test_unfitted_search_gives_the_scores_and_selection_of_its_fit(search, data):
    comparison = score_only(search, *data)
    assert not hasattr(search, "cv_results_")
    fitted = clone(search).fit(*data)
    assert_allclose(get_values(comparison), fitted.cv_results_["mean_test_score"])
    assert comparison.best_params == fitted.best_params_
    assert comparison.search_score == pytest.approx(fitted.best_score_)


def test_fitted_search_keeps_its_sampled_candidates():
    search = RandomizedSearchCV(Ridge(), {"alpha": loguniform(0.1, 100)}).fit(X, y)
    comparison = score_only(search, X, y)
    assert list(comparison.candidate_params.values()) == search.cv_results_["params"]
    assert comparison.search_score == search.best_score_


@pytest.mark.parametrize("key", ["sample_weight", "ridge__sample_weight"])
def test_weights_reach_the_score_as_in_the_search(key):
    params = {key: 1 + np.arange(103) % 3}
    search = GridSearchCV(Ridge(), ALPHAS)
    if key != "sample_weight":
        search = GridSearchCV(make_pipeline(Ridge()), {"ridge__alpha": [1, 10]})
    comparison = score_only(search, X, y, params=params)
    expected = search.fit(X, y, **params).cv_results_["mean_test_score"]
    assert_allclose(get_values(comparison), expected)


def test_refit_metric_ranks_a_multimetric_search():
    search = GridSearchCV(TREE, DEPTHS, scoring=["accuracy", "f1"], refit="f1")
    comparison = score_only(search.fit(X_CLASSES, LABELS), X_CLASSES, LABELS)
    assert list(comparison.by_metric) == ["f1", "accuracy"]
    assert_allclose(get_values(comparison), search.cv_results_["mean_test_f1"])


def test_callable_refit_keeps_its_selection_and_is_noted():
    search = GridSearchCV(Ridge(), ALPHAS, refit=lambda results: 4)
    unfitted = score_only(search, X, y)
    fitted = score_only(search.fit(X, y), X, y)
    assert fitted.best_params == {"alpha": 1000} != unfitted.best_params
    assert fitted.selected_risk.value == pytest.approx(
        unfitted.selected_risk.value, abs=0.02
    )
    assert find_notes(fitted.notes, "custom_selection")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_fitted", [False, True])
def test_failed_candidates_are_listed_and_left_out(is_fitted):
    # The folds train on 82 or 83 rows, so n_neighbors=83 fails on only some.
    grid = {"n_neighbors": [0, 3, 9, 83]}
    search = GridSearchCV(KNeighborsRegressor(), grid, cv=list(KFold().split(X))[::-1])
    comparison = score_only(search.fit(X, y) if is_fitted else search, X, y)
    assert list(comparison.failed_candidates) == ["n_neighbors=0", "n_neighbors=83"]
    assert list(comparison.risk) == ["n_neighbors=3", "n_neighbors=9"]
    assert "n_neighbors=83" in find_notes(comparison.notes, "failed_candidates")[0]


@pytest.mark.parametrize(("alphas", "error_score"), [([-1], 0), ([1, -1], "raise")])
def test_candidate_error_is_raised_if_all_fail_or_on_request(alphas, error_score):
    search = GridSearchCV(Ridge(), {"alpha": alphas}, error_score=error_score)
    with pytest.raises(ValueError, match="alpha"):
        score_only(search, X, y)


def test_other_search_points_to_estimate_risk():
    with pytest.raises(TypeError, match="estimate_risk"):
        compare(HalvingGridSearchCV(Ridge(), ALPHAS), X, y)


def test_search_that_ignores_groups_is_refused():
    groups = np.arange(103) % 20
    search = GridSearchCV(Ridge(), ALPHAS)
    with pytest.raises(ValueError, match="ignores groups"):
        score_only(search, X, y, groups=groups)
    comparison = score_only(search, X, y, groups=groups, cv=GroupKFold(4))
    search.set_params(cv=GroupKFold(4)).fit(X, y, groups=groups)
    assert_allclose(get_values(comparison), search.cv_results_["mean_test_score"])
    assert comparison.search_score is None


def test_sorted_rows_get_the_search_score_without_an_interval():
    order = np.argsort(y)
    search = GridSearchCV(Ridge(), ALPHAS, scoring="neg_mean_squared_error")
    comparison = score_only(search, X[order], y[order])
    search.fit(X[order], y[order])
    assert comparison.search_score == pytest.approx(search.best_score_)
    assert comparison.selected_risk.interval is None
    assert find_notes(comparison.notes, "folds_disagree")


def test_test_rows_score_the_selection_and_take_no_part_in_it():
    search = GridSearchCV(Ridge(), ALPHAS)
    X_test, y_test, _ = make_noisy_regression(50, n_features=5, random_state=1)
    y_test = np.random.default_rng(0).permutation(y_test)  # It favors alpha=1000.
    comparison = score_only(search, X, y, X_test, y_test)
    assert comparison.best_params == search.fit(X, y).best_params_
    assert comparison.selected_risk.value == pytest.approx(search.score(X_test, y_test))


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ({"constant": [50, 100], "quantile": [0.5]}, ("constant",)),
        ({"constant": [-100, -50]}, ("constant",)),
        ({"constant": [-50, 1, 50]}, ()),
    ],
)
def test_boundary_params_are_numbers_at_an_end_of_the_grid(grid, expected):
    search = GridSearchCV(DummyRegressor(strategy="constant"), grid)
    comparison = score_only(search, X, y - y.mean())
    assert comparison.boundary_params == expected
    assert ("widen" in str(comparison)) == bool(expected)


def make_guessers(count):
    """Return classifiers that have no skill, and whose errors are independent."""
    grid = {"random_state": range(count)}
    return GridSearchCV(DummyClassifier(strategy="uniform"), grid, cv=2)


def test_selection_among_guessers_is_corrected_to_chance():
    rng = np.random.default_rng(0)
    comparisons = [
        score_only(make_guessers(40), X_CLASSES, rng.integers(2, size=103))
        for _ in range(8)
    ]
    assert np.mean([each.search_score for each in comparisons]) > 0.58
    values = [each.selected_risk.value for each in comparisons]
    assert np.mean(values) == pytest.approx(0.5, abs=0.04)
    assert np.mean([len(each.tied_candidates) for each in comparisons]) > 34


@pytest.mark.parametrize("metric", ["zero_one", "roc_auc"])
def test_selected_risk_equals_explicit_reselection(metric):
    models = {k: KNeighborsClassifier(k) for k in (3, 5, 7, 9, 11, 15)}
    cv = KFold(2, shuffle=True, random_state=0)
    X_many, labels, _ = make_noisy_classification(240, random_state=1)
    weights = 1 + np.arange(240) % 3
    comparison = score_only(
        models, X_many, labels, cv=cv, metric=metric, sample_weight=weights
    )
    scores = [
        cross_val_predict(model, X_many, labels, cv=cv, method="predict_proba")[:, 1]
        for model in models.values()
    ]
    folds = [np.isin(np.arange(240), test) for _, test in cv.split(X_many)]

    def compute_loss(values, mask):
        if metric == "zero_one":
            return np.average((values > 0.5) != labels, weights=weights * mask)
        # The weight of the pairs that are ranked correctly, within each fold.
        concordant = (1 + np.sign(values[:, None] - values)) / 2
        sides = [
            (weights * (mask & f) * labels, weights * (mask & f) * (1 - labels))
            for f in folds
        ]
        return 1 - np.mean([p @ concordant @ n / p.sum() / n.sum() for p, n in sides])

    losses = []
    for mask in np.random.default_rng(0).random((200, 240)) < 0.7:
        selected = min(scores, key=partial(compute_loss, mask=mask))
        losses.append(compute_loss(selected, ~mask))
    value = comparison.selected_risk.value
    actual = value if metric == "zero_one" else 1 - value
    assert actual == pytest.approx(np.mean(losses), abs=0.01)
    assert comparison.selected_risk.standard_error == pytest.approx(
        np.std(losses), rel=0.2
    )


def test_slopes_on_both_sides_of_one_do_not_cancel():
    class ScaledRidge(Ridge):
        def predict(self, X):
            return super().predict(X) * self.alpha

    models = [ScaledRidge(1 / 1.3), ScaledRidge(1 / 0.7)]
    options = {"metric": "calibration_slope", "confidence_level": None}
    comparison = score_only(models, X, y - y.mean(), **options)
    assert abs(comparison.selected_risk.value - 1) > 0.2


def test_groups_widen_the_interval_of_repeated_rows():
    rows = np.repeat(np.arange(40), 9)
    search = GridSearchCV(Ridge(), ALPHAS, scoring="neg_mean_squared_error")
    single = score_only(search, X[:40], y[:40]).selected_risk
    search.set_params(cv=GroupKFold())
    repeated = score_only(search, X[rows], y[rows], groups=rows).selected_risk
    assert repeated.standard_error > 0.6 * single.standard_error


def test_forward_splits_select_on_earlier_windows():
    target = np.repeat([0.0, 0, 0, 3, 3, 3, 3], 15) + np.tile([-1, 0, 1], 35)
    grid = {"constant": [0, 3]}
    search = GridSearchCV(
        DummyRegressor(strategy="constant"),
        grid,
        scoring="neg_mean_absolute_error",
        cv=TimeSeriesSplit(6),
    )
    comparison = score_only(search, np.arange(105.0)[:, None], target)
    assert comparison.best_params == {"constant": 3}
    # Windows 2 to 6 get the constants 0, 0, 0, 0 and 3.
    assert comparison.selected_risk.value == pytest.approx(-(2 / 3 * 2 + 3 * 3) / 5)
    assert comparison.selected_risk.interval[0] < -3
    lower, upper = comparison.risk_difference("constant=3", "constant=0").interval
    assert lower < -7 / 3 < 7 / 3 < upper
    assert "next window" in " ".join(str(comparison).split())


def test_clearly_worse_candidates_are_not_tied():
    search = GridSearchCV(Ridge(), {"alpha": [1.0, 1.0, 1e4]})
    assert score_only(search, X, y).tied_candidates == ("alpha=1.0", "alpha=1.0 (2)")


def test_only_the_best_candidates_get_terms_and_extra_fits():
    search = GridSearchCV(Ridge(), {"alpha": np.logspace(-1, 4, 30)})
    comparison = pickle.loads(pickle.dumps(compare(search, X, y, random_state=0)))
    frame = comparison.to_frame()
    assert set(comparison) == set(frame["risk"].nlargest(5).index)
    assert frame["variance"].count() == frame["lower"].count() == 5
    assert len(str(comparison).splitlines()) < 45
    with pytest.raises(KeyError, match="has no terms"):
        comparison["alpha=10000.0"]


@pytest.mark.parametrize("is_search", [False, True])
def test_scores_alone_take_one_fit_for_each_split(is_search):
    sizes = []

    class CountingRidge(Ridge):
        def fit(self, X, y):
            sizes.append(len(y))
            return super().fit(X, y)

    cv = KFold(3, shuffle=True, random_state=0)
    if is_search:
        score_only(GridSearchCV(CountingRidge(), {"alpha": [1, 2]}, cv=cv), X, y)
    else:
        models = [CountingRidge(1), CountingRidge(2)]
        comparison = score_only(models, X, y, cv=cv, confidence_level=None)
        assert comparison.selected_risk.interval is None
    assert len(sizes) == 6


def test_most_stable_is_within_one_paired_standard_error():
    scores = np.array(
        [
            [-1.0, -5.0, -9.0],  # The best.
            [-1.5, -4.5, -9.3],  # Worse by 0.1, with an error of 0.3.
            [-1.1, -5.1, -9.1],  # Worse by 0.1 on every split.
            [np.nan, -1.0, -1.0],
        ]
    )
    results = {f"split{i}_test_neg_model_error": scores[:, i] for i in range(3)}
    results["mean_test_neg_variance"] = [-3.0, -2.0, -1.0, 0.0]
    assert select_most_stable(results) == 1
    with pytest.raises(ValueError, match="make_bias_variance_scorer"):
        select_most_stable({"mean_test_score": [1.0]})


def test_search_for_the_most_stable_can_be_compared():
    scorer = make_bias_variance_scorer("all", X=X, y=y, cv=4, n_resamples=10)
    search = GridSearchCV(
        Ridge(), ALPHAS, scoring=scorer, cv=scorer.cv, refit=select_most_stable
    )
    comparison = score_only(search.fit(X, y), X, y)
    errors = -search.cv_results_["mean_test_neg_model_error"]
    assert_allclose(get_values(comparison), errors)
    assert comparison.best_params == search.best_params_
    assert comparison.search_score is None
    assert comparison.selected_risk.interval is not None
