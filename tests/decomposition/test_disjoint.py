"""resampling="disjoint", against the terms that theory gives for new training sets."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_matrix
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skbv import bias_variance, bias_variance_learning_curve
from skbv._decomposition.disjoint._reliability import detect_interpolation_peak
from skbv._estimators._template import prepare_inputs
from skbv._resampling._disjoint import make_disjoint_plan
from skbv.datasets import make_noisy_classification, make_noisy_regression

DENSE = {"handle_unknown": "ignore", "sparse_output": False}
TERMS = ("error", "noise", "bias", "variance")
decompose_disjoint = partial(bias_variance, resampling="disjoint", random_state=0)
decompose_briefly = partial(decompose_disjoint, n_resamples=30)


def get_terms(result):
    return [getattr(result, term) for term in TERMS]


def make_noise(row_count, n_features=2, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(row_count, n_features)), rng.normal(size=row_count)


@pytest.mark.parametrize("with_test_rows", [False, True])
def test_one_neighbor_on_noise_has_equal_terms(with_test_rows):
    # It predicts one noisy target, so bias with noise and variance are both 1.
    rows = make_noise(3000) + (make_noise(3000, seed=1) if with_test_rows else ())
    result = decompose_disjoint(KNeighborsRegressor(1), *rows)
    assert_allclose([result.bias, result.variance], 1, rtol=0.15)
    bootstrap = bias_variance(KNeighborsRegressor(1), *rows, random_state=0)
    assert bootstrap.variance < 0.65


@pytest.mark.parametrize(
    ("method", "n_classes", "expected"),
    [
        ("kohavi_wolpert", 2, 1 / 4),
        ("kohavi_wolpert", 3, 1 / 3),
        ("brier", 2, 1 / 4),
        ("brier", 3, 2 / 3),
    ],
)
def test_one_neighbor_on_random_labels(method, n_classes, expected):
    model = KNeighborsClassifier(1)
    y = np.arange(600) % n_classes
    results = [
        decompose_briefly(
            model, make_noise(600, seed=seed)[0], y, method=method, random_state=seed
        )
        for seed in range(6)
    ]
    actual = np.mean([[result.bias, result.variance] for result in results], axis=0)
    assert_allclose(actual, expected, rtol=0.1)


def test_least_squares_matches_its_closed_form():
    n = 200
    p = 10
    model = LinearRegression(fit_intercept=False)
    results = [
        decompose_disjoint(model, *make_noise(n, p, seed), random_state=seed)
        for seed in range(12)
    ]
    variance = p / (n - p - 1)
    assert_allclose(np.mean([r.variance for r in results]), variance, rtol=0.12)
    assert_allclose(np.mean([r.bias for r in results]), 1, rtol=0.08)


def test_variance_from_the_seed_does_not_fall_with_the_rows():
    X, y = make_noise(3000)
    result = decompose_disjoint(DummyClassifier(strategy="uniform"), X, y > 0)
    assert_allclose([result.bias, result.variance], 1 / 4, rtol=0.1)


def test_groups_are_the_resampling_units():
    groups = np.repeat(np.arange(30), 8)
    effects = make_noise(30)[1]
    X = np.zeros((240, 1))
    y = effects[groups]
    result = decompose_disjoint(DummyRegressor(), X, y, groups=groups, n_resamples=400)
    assert_allclose(result.variance, effects.var(ddof=1) / 30, rtol=0.3)
    assert "new training sets of 30 groups" in result.notes[0]


@pytest.mark.parametrize("group_size", [1, 3])
def test_subsamples_are_disjoint_and_keep_groups_and_a_rare_class(group_size):
    training_sets = []

    class RecordingClassifier(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_ = np.unique(y)
            self.rows_ = X[:, 0]
            training_sets.append(self.rows_)
            return self

        def predict(self, X):
            assert not np.isin(X[:, 0], self.rows_).any()
            return np.zeros(len(X), dtype=int)

    rows = np.arange(180)
    groups = rows // group_size
    y = (rows < 9).astype(int)
    result = decompose_disjoint(RecordingClassifier(), rows[:, None], y, groups=groups)
    assert len(training_sets) == result.n_resamples == 100
    assert_array_equal(np.sort(np.concatenate(training_sets[:3])), rows)
    sizes = Counter(len(part) for part in training_sets)
    assert [sizes[size] for size in (60, 120, 180)] == [21, 21, 56]
    for part in training_sets[:12]:
        assert not (np.bincount(groups[part]) % group_size).any()
        assert abs(y[part].sum() - len(part) / 20) <= group_size


def test_truth_separates_noise_and_the_terms_add_up():
    X, y, truth = make_noisy_classification(300, n_classes=3, random_state=0)
    result = decompose_briefly(DecisionTreeClassifier(), X, y, truth=truth)
    assert_allclose(result.noise, np.mean(1 - np.sum(truth**2, axis=1)) / 2)
    error, *parts = (result.pointwise[term] for term in TERMS)
    assert_allclose(error, np.sum(parts, axis=0))
    assert_allclose([np.mean(result.pointwise[t]) for t in TERMS], get_terms(result))
    assert np.min(parts) >= 0


def test_unbiased_model_has_no_bias_once_noise_is_known():
    X, y = make_noise(1000)
    result = decompose_disjoint(KNeighborsRegressor(1), X, y, truth=np.zeros(1000))
    assert_allclose(result.noise, np.mean(y**2))
    assert 0 <= result.bias < 0.15


def test_pointwise_terms_identify_noisy_rows():
    X, noise = make_noise(400, 1)
    is_noisy = X[:, 0] > 0
    result = decompose_briefly(KNeighborsRegressor(3), X, noise * is_noisy)
    for term in ("bias", "variance"):
        values = result.pointwise[term]
        assert values[is_noisy].mean() > 10 * values[~is_noisy].mean()


def test_weights_equal_repeated_test_rows():
    X, y, _ = make_noisy_regression(160, random_state=0)
    weights = np.arange(60) % 3
    repeated = np.repeat(np.arange(100, 160), weights)
    run = partial(decompose_briefly, DecisionTreeRegressor(), X[:100], y[:100])
    weighted = run(X[100:], y[100:], sample_weight=weights)
    assert_allclose(get_terms(weighted), get_terms(run(X[repeated], y[repeated])))


def test_fit_weights_follow_their_rows():
    X, y = make_noise(90)
    weights = np.arange(90) % 2
    run = partial(decompose_briefly, Ridge(), X, params={"sample_weight": weights})
    assert_allclose(get_terms(run(y + 100 * (1 - weights))), get_terms(run(y)))


def test_standard_errors_match_the_std_over_test_rows():
    X, y, _ = make_noisy_regression(150, random_state=0)
    model = DecisionTreeRegressor(max_depth=3)
    tests = [make_noisy_regression(150, random_state=seed)[:2] for seed in range(1, 31)]
    results = [decompose_briefly(model, X, y, *test) for test in tests]
    for term in ("error", "bias", "variance"):
        observed_std = np.std([getattr(result, term) for result in results], ddof=1)
        reported = np.mean([result.standard_error[term] for result in results])
        assert 0.7 < reported / observed_std < 1.4


def test_monte_carlo_errors_match_the_std_over_seeds():
    X, y, _ = make_noisy_regression(100, random_state=0)
    model = DecisionTreeRegressor()
    results = [
        decompose_disjoint(model, X, y, n_resamples=50, random_state=s)
        for s in range(30)
    ]
    for term in ("error", "bias", "variance"):
        observed_std = np.std([getattr(result, term) for result in results], ddof=1)
        reported = np.mean([result.monte_carlo_error[term] for result in results])
        assert 0.7 < reported / observed_std < 1.4


def test_too_few_splits_give_no_monte_carlo_error():
    result = decompose_disjoint(Ridge(), *make_noise(50), n_resamples=2)
    assert result.n_resamples == 20
    assert np.isnan(result.monte_carlo_error["variance"])


@pytest.mark.parametrize("n_features", [5, 40, 60, 80, 110])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(1e-6)])
def test_peak_of_least_squares_is_called_unreliable(model, n_features):
    result = decompose_disjoint(model, *make_noise(120, n_features))
    assert ("unreliable" in str(result)) == (n_features > 5)


def test_peak_that_a_strong_signal_hides_is_called_unreliable():
    X, noise = make_noise(120, 120)
    assert "unreliable" in str(
        decompose_briefly(LinearRegression(), X, 5 * X.sum(axis=1) + noise)
    )


def test_speed_options_change_nothing():
    X, y, _ = make_noisy_regression(300, random_state=0)
    tree = partial(decompose_disjoint, DecisionTreeRegressor(), X, y)
    assert tree(n_jobs=2).to_dict() == tree().to_dict()
    ridge = partial(decompose_briefly, Ridge(), X, y)
    assert_allclose(get_terms(ridge(algorithm="refit")), get_terms(ridge()))


def test_containers_and_labels_change_nothing():
    X, y, _ = make_noisy_classification(90, n_features=3, random_state=0)
    model = SVC(kernel="linear")
    words = np.array(["no", "yes"])[y]
    expected = get_terms(decompose_briefly(model, X, y))
    frame = pd.DataFrame(X, columns=list("abc"), index=np.zeros(90))
    assert_allclose(
        get_terms(decompose_briefly(model, frame, pd.Series(words))), expected
    )
    assert_allclose(
        get_terms(decompose_briefly(model, coo_matrix(X), list(words))), expected
    )
    assert_allclose(
        get_terms(decompose_briefly(SVC(kernel="precomputed"), X @ X.T, y)), expected
    )


def test_outputs_are_averaged_precisely_for_large_targets():
    X, y = make_noise(90)
    run = partial(decompose_briefly, KNeighborsRegressor(), X)
    assert_allclose(
        get_terms(run(np.c_[y, 3 * y] + 1e9)), np.multiply(get_terms(run(y)), 5), 1e-6
    )


def test_constant_model_has_only_bias():
    X, y = make_noise(60)
    result = decompose_briefly(DummyRegressor(strategy="constant", constant=0.1), X, y)
    loss = np.mean((y - 0.1) ** 2)
    assert_allclose(get_terms(result), [loss, 0, loss, 0], atol=1e-12)


def test_unseen_label_is_an_error():
    X, y = make_noise(60)
    result = decompose_briefly(
        DecisionTreeClassifier(), X, (y > 0) * 1, X, np.full(60, 2)
    )
    assert_allclose(result.error, 1)


def test_redrawn_subsamples_are_not_paired_as_disjoint():
    class IntermittentlyFailingRegressor(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            if len(y) < 200 and y.argmax() % 2:
                raise ValueError("Not these rows.")
            self.model_ = KNeighborsRegressor(1).fit(X, y)
            return self

        def predict(self, X):
            return self.model_.predict(X)

    rows = make_noise(450) + make_noise(450, seed=1)
    curve = bias_variance_learning_curve(
        IntermittentlyFailingRegressor(),
        *rows,
        train_sizes=[150],
        n_resamples=90,
        random_state=0,
    )
    assert curve.decompositions[0].n_redraws > 40
    # Overlapping thirds would show a fifth less.
    assert_allclose(curve.variance, rows[1].var(), rtol=0.05)


def test_rows_of_a_class_too_rare_to_pair_still_count():
    y = np.arange(100) < 2
    result = decompose_disjoint(LogisticRegression(), make_noise(100)[0], y)
    assert result.n_redraws > 0
    assert_allclose(result.error, 0.02, rtol=0.02)


def test_row_required_by_every_subsample_raises():
    x, y = make_noise(90, 1)
    X = pd.DataFrame({"x": x[:, 0], "level": ["rare"] + ["common"] * 89})
    encoder = make_column_transformer(
        (OneHotEncoder(), ["level"]), remainder="passthrough"
    )
    with pytest.raises(ValueError, match="whenever row 0 is held out"):
        decompose_briefly(make_pipeline(encoder, Ridge()), X, y, n_resamples=20)
    with pytest.raises(ValueError, match="failed on most thirds"):
        decompose_briefly(
            make_pipeline(encoder, Ridge()), X, y, X.assign(x=-X.x), y, n_resamples=20
        )


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (SVC(), {"method": "domingos"}, "'domingos' cannot be estimated"),
        (Ridge(), {"groups": np.arange(40) % 8}, "9 or more groups .* there are 8"),
    ],
)
def test_unsupported_options_raise(model, options, message):
    with pytest.raises(ValueError, match=message):
        decompose_disjoint(model, make_noise(40)[0], np.arange(40) % 2, **options)


def test_too_few_rows_raise():
    with pytest.raises(ValueError, match="9 or more rows"):
        decompose_disjoint(Ridge(), *make_noise(8))


def test_variance_of_a_mean_includes_that_of_the_class_proportions():
    y = np.arange(200) % 4 == 0
    result = decompose_disjoint(
        DummyClassifier(), y[:, None], y, method="brier", n_resamples=600
    )
    assert_allclose(result.variance, y.var() / 200, rtol=0.15)


def test_large_leaf_size_is_flagged_and_corrected():
    model = DecisionTreeRegressor(min_samples_leaf=20)
    X_test, _ = make_noise(200, seed=100)
    independent = [
        model.fit(*make_noise(100, seed=s)).predict(X_test) for s in range(200)
    ]
    results = [
        decompose_disjoint(model, *make_noise(100, seed=seed)) for seed in range(4)
    ]
    assert all("minimum leaf size" in " ".join(result.notes) for result in results)
    variance = np.mean([result.variance for result in results])
    assert_allclose(variance, np.var(independent, axis=0).mean(), rtol=0.4)


@pytest.mark.parametrize(
    ("model", "is_flagged"),
    [
        (make_pipeline(OneHotEncoder(**DENSE), LinearRegression()), True),
        (make_pipeline(OneHotEncoder(**DENSE), Ridge(1e-8)), True),
        (
            TransformedTargetRegressor(make_pipeline(OneHotEncoder(**DENSE), Ridge(0))),
            True,
        ),
        (make_pipeline(OneHotEncoder(**DENSE), Ridge(1)), False),
        (make_pipeline(StandardScaler(), LinearRegression()), False),
    ],
)
def test_least_squares_is_found_by_its_fit_and_its_encoded_width(model, is_flagged):
    X = np.random.default_rng(0).integers(10, size=(120, 12))
    models, data = prepare_inputs([model], X, make_noise(120)[1])
    assert detect_interpolation_peak(models, data, seed=0) == [is_flagged]


def test_model_that_splits_its_rows_gets_no_repeats():
    class Tuned(RidgeCV):
        def fit(self, X, y):
            assert len(np.unique(y)) == len(y)
            return super().fit(X, y)

    X, y, _ = make_noisy_regression(150, random_state=0)
    tuned, plain = (
        np.mean(
            [
                get_terms(decompose_disjoint(model, X, y, random_state=s))
                for s in range(6)
            ],
            0,
        )
        for model in (Tuned(alphas=[1.0]), Ridge())
    )
    assert_allclose(tuned, plain, rtol=0.25)


def test_model_that_fails_on_repeats_is_still_decomposed():
    class Interpolator(KNeighborsRegressor):
        def fit(self, X, y):
            if len(np.unique(y)) < len(y):
                raise np.linalg.LinAlgError("Singular matrix.")
            return super().fit(X, y)

    X, y = make_noise(1000)
    result = decompose_briefly(Interpolator(1), X, y)
    assert result.n_redraws > 0
    assert_allclose([result.bias, result.variance], y.var(), rtol=0.2)


def test_auto_stops_early_and_equals_that_many_replicates():
    rows = DecisionTreeRegressor(), *make_noise(500)
    auto = decompose_disjoint(*rows, n_resamples="auto")
    assert 32 <= auto.n_resamples <= 48
    assert (
        auto.to_dict()
        == decompose_disjoint(*rows, n_resamples=auto.n_resamples).to_dict()
    )


def test_held_out_standard_errors_cover_the_std_over_data_sets():
    results = [
        decompose_disjoint(Ridge(), *make_noise(100, 10, seed), random_state=seed)
        for seed in range(40)
    ]
    for term in ("error", "bias", "variance"):
        observed_std = np.std([getattr(result, term) for result in results], ddof=1)
        reported = np.mean([result.standard_error[term] for result in results])
        assert 0.8 < reported / observed_std < 1.8


def test_signed_bias_is_the_prediction_less_the_target():
    X, y = make_noise(90)
    is_high = y > 0
    result = decompose_briefly(DummyRegressor(strategy="constant", constant=0.5), X, y)
    assert_allclose(result.by(is_high)[True].signed_bias, 0.5 - y[is_high].mean())
    votes = decompose_briefly(
        DummyClassifier(strategy="constant", constant=0), X, is_high * 1
    )
    assert_allclose(votes.by(is_high)[True].signed_bias, -1)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    row_count=st.integers(9, 200), percent=st.integers(2, 80), test_rows=st.booleans()
)
def test_subsamples_have_the_requested_size_and_hold_out_every_row(
    row_count, percent, test_rows
):
    size = max(row_count * percent // 100, 1)
    _, data = prepare_inputs(
        [DummyClassifier()], np.zeros((row_count, 1)), np.arange(row_count) % 5
    )
    plan = make_disjoint_plan(
        data, 0, train_fraction=size / row_count, has_test_rows=test_rows
    )
    kind = "middle" if "middle" in plan.kinds else "small"
    numbers = [n for n, part in enumerate(plan.cycle) if part.kind == kind]
    counts = np.array([plan.draw(number).counts for number in numbers])
    assert (counts.sum(axis=1) == size).all()
    assert counts.max() == 1
    assert (counts.min(axis=0) == 0).all()
    if size <= row_count * (0.5 if test_rows else 0.44):
        assert counts.sum(axis=0).max() == 1


def test_stump_variance_is_close_to_the_bootstrap():
    # Its split alternates between two features, so extrapolation alone is 2.5x off.
    rows = DecisionTreeRegressor(max_depth=1), *load_diabetes(return_X_y=True)
    actual = [
        decompose_disjoint(*rows, random_state=seed).variance for seed in range(4)
    ]
    assert_allclose(np.mean(actual), bias_variance(*rows, random_state=0).variance, 0.4)


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_one_neighbor_ignores_repeats_also_behind_a_scaler(steps):
    # On noise both terms are 1. The bootstrap gives a variance of 0.55.
    model = make_pipeline(*steps, KNeighborsRegressor(1))
    actual = []
    for seed in range(8):
        result = decompose_briefly(model, *make_noise(300, 4, seed), random_state=seed)
        actual.append(result.variance / result.error)
    assert_allclose(np.mean(actual), 1 / 2, rtol=0.08)


def test_linear_model_varies_between_seeds_little_more_than_its_bootstrap():
    # Two thirds alone give this model a variance that varies 2.5 times as much.
    run = partial(bias_variance, Ridge(100), *make_noise(200))
    independent, bootstrap = (
        [run(resampling=scheme, random_state=seed).variance for seed in range(40)]
        for scheme in ("disjoint", "bootstrap")
    )
    assert np.std(independent) < 1.4 * np.std(bootstrap)
    assert_allclose(np.mean(independent), np.mean(bootstrap), rtol=0.05)


def test_error_on_random_labels_stays_at_chance():
    # Bagging lowers no zero-one loss here, though the replicates' votes vary widely.
    results = [
        decompose_briefly(
            LogisticRegression(), X[:100], y[:100] > 0, X[100:], y[100:] > 0
        )
        for X, y in (make_noise(2100, 5, seed) for seed in range(4))
    ]
    assert_allclose(np.mean([result.error for result in results]), 1 / 2, rtol=0.02)


@pytest.mark.parametrize("function", [decompose_disjoint, bias_variance_learning_curve])
def test_invalid_debias_raises(function):
    with pytest.raises(TypeError, match="debias must be True or False"):
        function(Ridge(), *make_noise(30), debias="no")
