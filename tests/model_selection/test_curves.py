"""Curves, against the terms that theory gives for new training sets."""

import re
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import BaggingRegressor, GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

from skbv import bias_variance, bias_variance_curve, bias_variance_learning_curve
from skbv._utils._notes import find_notes
from skbv.datasets import make_noisy_regression

rng = np.random.default_rng(0)
X = rng.normal(size=(1200, 5))
NOISE = rng.normal(size=1200)
TEST_ROWS = (rng.normal(size=(600, 5)), rng.normal(size=600))
TRAINING = make_noisy_regression(200, n_features=5, random_state=0)[:2]
HELD_OUT = make_noisy_regression(300, n_features=5, random_state=1)[:2]
BOOTSTRAP = {"n_resamples": 20, "random_state": 0, "resampling": "bootstrap"}
run_neighbors_curve = partial(
    bias_variance_curve, KNeighborsRegressor(), param_name="n_neighbors", random_state=0
)
run_learning_curve = partial(bias_variance_learning_curve, random_state=0)


def test_neighbors_on_noise_have_variance_one_over_k():
    curve = run_neighbors_curve(X, NOISE, param_range=[1, 2, 4, 8])
    assert curve.resampling == "disjoint"
    assert_allclose(curve.variance, 1 / curve.param_range, rtol=0.15)
    assert_allclose(curve.bias, 1, rtol=0.15)
    (count,) = {result.n_resamples for result in curve.decompositions}
    assert count <= 100


@pytest.mark.parametrize("test_rows", [(), TEST_ROWS])
def test_learning_curve_of_least_squares_counts_distinct_rows(test_rows):
    sizes = np.array([20, 120, 600, 900, 1100, 1200])
    model = LinearRegression(fit_intercept=False)
    curve = run_learning_curve(
        model, X, NOISE, *test_rows, train_sizes=sizes, n_resamples=300
    )
    assert_allclose(curve.variance, 5 / (sizes - 6), rtol=0.2)
    assert_allclose(curve.bias, np.mean((test_rows or [NOISE])[-1] ** 2), rtol=0.03)


def test_one_neighbor_has_constant_variance_at_every_size():
    curve = run_learning_curve(KNeighborsRegressor(1), X, NOISE)
    assert_allclose(curve.variance, 1, rtol=0.15)


def test_small_size_uses_all_the_rows():
    # The mean of all thirds is the mean of the rows, whatever the split.
    y = NOISE[:90] + 5
    curve = run_learning_curve(
        DummyRegressor(), X[:90], y, X[90:92], [0, 0], train_sizes=[30], n_resamples=30
    )
    assert_allclose(curve.decompositions[0].by([0, 0])[0].signed_bias, y.mean())


def test_full_size_equals_disjoint_bias_variance():
    curve = run_learning_curve(Ridge(), X, NOISE, train_sizes=[1.0], n_resamples=40)
    options = {"resampling": "disjoint", "n_resamples": 40, "random_state": 0}
    expected = bias_variance(Ridge(), X, NOISE, **options)
    assert curve.decompositions[0].to_dict() == expected.to_dict()


def test_groups_stay_whole_at_every_size():
    groups = np.arange(300) // 5
    effects = NOISE[groups]
    curve = run_learning_curve(
        KNeighborsRegressor(1), X[groups], effects, groups=groups
    )
    assert curve.error.min() > 1  # A neighbor from the same group would make it 0.
    assert "of 6 groups" in curve.decompositions[0].notes[0]


def test_notes_name_their_size_or_value():
    X_wide = rng.normal(size=(100, 60))
    curve = run_learning_curve(
        LinearRegression(), X_wide, NOISE[:100], train_sizes=[20, 100]
    )
    assert len(find_notes(curve.notes, "summary")) == 1
    (note,) = find_notes(curve.notes, "unreliable")
    assert note.startswith("At train_size=100: ")
    curve = bias_variance_curve(
        Ridge(), X_wide, NOISE[:100], param_name="alpha", param_range=[1e-8, 1000.0]
    )
    (note,) = (note for note in curve.notes if "falls steadily" in note)
    assert note.startswith("At alpha=1e-08: ")


@pytest.mark.parametrize(
    ("row_count", "options", "reason"),
    [
        (60, {"param_range": [1, 25]}, "n_neighbors = 25"),
        (8, {"param_range": [1, 2]}, "9 or more rows"),
    ],
)
def test_auto_falls_back_to_the_bootstrap_with_a_note(row_count, options, reason):
    run = partial(run_neighbors_curve, X[:row_count], NOISE[:row_count], **options)
    curve = run()
    assert {result.resampling for result in curve.decompositions} == {"bootstrap"}
    assert_allclose(curve.variance, run(resampling="bootstrap").variance)
    assert reason in find_notes(curve.notes, "bootstrap_fallback")[0]
    assert curve.decompositions[0].n_resamples <= 100
    with pytest.raises(ValueError, match=reason):
        run(resampling="disjoint")


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        (KNeighborsRegressor(), "n_neighbors", [1, 3, 9]),
        (Ridge(), "alpha", [0.1, 10, 1000]),
        (
            GradientBoostingRegressor(random_state=0, max_depth=1),
            "n_estimators",
            [2, 5],
        ),
    ],
)
def test_default_curve_uses_a_fast_path(model, name, values):
    options = {"param_name": name, "param_range": values, "n_resamples": 24}
    run = partial(bias_variance_curve, model, X[:90], NOISE[:90], random_state=0)
    fast = run(**options)
    refitted = run(**options, algorithm="refit")
    assert not any("refit" in result.algorithm for result in fast.decompositions)
    assert_allclose(fast.variance, refitted.variance)


def test_sizes_count_the_rows_of_whole_groups():
    groups = np.arange(300) // 30
    curve = run_learning_curve(
        Ridge(), X[:300], NOISE[:300], groups=groups, train_sizes=[5, 100]
    )
    assert curve.param_range.tolist() == [30, 90]


def test_bootstrap_note_gives_the_distinct_row_counts():
    options = {"train_sizes": [300, 1200], "resampling": "bootstrap"}
    curve = run_learning_curve(DummyRegressor(), X, NOISE, n_resamples=8, **options)
    (counts,) = re.findall(r"about (\d+), (\d+) distinct rows", curve.notes[0])
    assert_allclose(np.array(counts, int), 1200 * -np.expm1([-1 / 4, -1]), rtol=0.02)


def test_auto_falls_back_to_the_bootstrap_for_a_majority_vote():
    curve = run_learning_curve(
        DummyClassifier(), X, NOISE > 0, train_sizes=[0.5], method="domingos"
    )
    assert curve.resampling == "bootstrap"
    assert "'domingos'" in find_notes(curve.notes, "bootstrap_fallback")[0]


def draw_wave(row_count, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, size=(row_count, 1))
    truth = np.cos(4 * X[:, 0])
    return X, truth + 0.4 * rng.normal(size=row_count), truth


def test_neighbors_bias_on_forty_rows_follows_the_truth():
    X_test, y_test, truth = draw_wave(100, 100)
    counts = [5, 10]
    # For k-NN, the mean prediction is that of a fit to the noiseless targets.
    means = np.zeros((2, 100))
    for seed in range(200):
        X, _, noiseless = draw_wave(40, 200 + seed)
        nearest = noiseless[np.abs(X_test - X.T).argsort(axis=1)]
        means += np.array([nearest[:, :k].mean(axis=1) for k in counts]) / 200
    biases = [
        run_neighbors_curve(
            *draw_wave(40, seed)[:2], X_test, y_test, truth=truth, param_range=counts
        ).bias
        for seed in range(8)
    ]
    assert np.min(biases) > 0
    expected = np.mean((means - truth) ** 2, axis=1)
    assert_allclose(np.median(biases, axis=0), expected, rtol=0.5)


def test_with_truth_only_unfittable_values_fall_back():
    X, y, truth = draw_wave(40, 0)
    run = partial(run_neighbors_curve, X, y, truth=truth)
    curve = run(param_range=[1, 5, 20])
    assert curve.resampling == "disjoint+bootstrap"
    assert_allclose(curve.bias[:2], run(param_range=[1, 5]).bias)
    (note,) = find_notes(curve.notes, "bootstrap_fallback")
    assert note.startswith("At n_neighbors=20: ")


def test_curve_prints_each_warning_once():
    X, y, truth = draw_wave(40, 0)
    model = make_pipeline(PolynomialFeatures(), LinearRegression())
    options = {"param_name": "polynomialfeatures__degree", "param_range": [8, 9, 10]}
    curve = bias_variance_curve(
        model, X, y, truth=truth, n_resamples=32, random_state=0, **options
    )
    assert all(find_notes(each.notes, "unreliable") for each in curve.decompositions)
    assert str(curve).count("unreliable") == 1


def test_size_too_small_for_the_model_is_named():
    with pytest.raises(ValueError, match="n_neighbors = 5") as raised:
        run_learning_curve(KNeighborsRegressor(), X[:40], NOISE[:40])
    assert "train_size=4" in raised.value.__notes__[0]


def test_reaching_the_default_replicate_limit_adds_no_note():
    rows = Ridge(), X[:, :1], NOISE
    curve = bias_variance_curve(
        *rows, param_name="alpha", param_range=[1], random_state=0
    )
    assert curve.decompositions[0].n_resamples == 100
    assert "limit" not in str(curve)


def test_terms_are_continuous_where_extrapolation_begins():
    curve = run_learning_curve(
        Ridge(), X, NOISE, train_sizes=[960, 961, 1199, 1200], n_resamples=300
    )
    assert_allclose(curve.variance[0], curve.variance[1], rtol=0.15)
    assert_allclose(curve.variance[2], curve.variance[3], rtol=0.002)


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        (KNeighborsRegressor(), "n_neighbors", [100, 30, 5]),
        (DecisionTreeRegressor(), "max_depth", [1, 3, None]),
    ],
)
def test_flexibility_trades_bias_for_variance(model, name, values):
    curve = bias_variance_curve(
        model, *TRAINING, *HELD_OUT, param_name=name, param_range=values, **BOOTSTRAP
    )
    assert (np.diff(curve.bias) < 0).all()
    assert (np.diff(curve.variance) > 0).all()
    last = clone(model).set_params(**{name: values[-1]})
    expected = bias_variance(last, *TRAINING, *HELD_OUT, **BOOTSTRAP)
    assert curve.bias[-1] == pytest.approx(expected.bias)
    assert curve.to_dict()["param_range"] == values


def test_bagging_lowers_variance_and_not_bias():
    options = BOOTSTRAP | {"param_name": "n_estimators", "param_range": [1, 15]}
    curve = bias_variance_curve(BaggingRegressor(), *TRAINING, *HELD_OUT, **options)
    assert curve.variance[1] < curve.variance[0] / 3
    assert curve.bias[1] == pytest.approx(curve.bias[0], rel=0.1)


@pytest.mark.parametrize("resampling", ["bootstrap", "subsample"])
def test_resampled_learning_curve_of_least_squares_follows_theory(resampling):
    rng = np.random.default_rng(0)
    arguments = (LinearRegression(), rng.normal(size=(2000, 5)), rng.normal(size=2000))
    options = {"resampling": resampling, "n_resamples": 300, "random_state": 0}
    curve = run_learning_curve(*arguments, train_sizes=[100, 0.25, 1.0], **options)
    assert_allclose(curve.variance, 6 / np.array([100, 500, 2000]), rtol=0.2)
    assert curve.bias[-1] == bias_variance(*arguments, **options).bias
