import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp
from sklearn.utils.estimator_checks import estimator_checks_generator

from skbv.theory import ExactLinearClassifier, HistogramClassifier


def get_expected_failures(estimator):
    if isinstance(estimator, ExactLinearClassifier):
        return {"check_dtype_object": "Its ten features are past the size limit."}
    return {}


# A list, since pytest deprecates the generator of 1.9's parametrize_with_checks.
CHECKS = [
    check
    for estimator in (
        ExactLinearClassifier(),
        HistogramClassifier(),
        HistogramClassifier(n_bins=8),
    )
    for check in estimator_checks_generator(
        estimator, expected_failed_checks=get_expected_failures(estimator), mark="xfail"
    )
]


@pytest.mark.parametrize(
    ("estimator", "check"),
    CHECKS,
    ids=lambda value: getattr(value, "func", type(value)).__name__,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [ExactLinearClassifier(), HistogramClassifier()])
def test_frames_objects_and_text_labels(model):
    X = pd.DataFrame({"a": [0, 1, 2, 3], "b": [True, False, True, False]}, dtype=object)
    y = pd.Series(["low", "low", "high", "high"])
    assert model.fit(X, y).predict(X).tolist() == y.tolist()
    with pytest.raises(ValueError, match="feature names"):
        model.predict(X[["b", "a"]])
    assert model.fit(X, ["only"] * 4).predict(X).tolist() == ["only"] * 4


def solve_integer_program(X, y, bound=1000):
    """Minimize the number of rows that violate a margin of 1."""
    rows = (2 * y[:, np.newaxis] - 1) * np.column_stack([X, np.ones(len(X))])
    slack = np.diag(1 + bound * abs(rows).sum(axis=1))
    binary = np.append(np.zeros(rows.shape[1]), np.ones(len(X)))
    solution = milp(
        binary,
        integrality=binary,
        bounds=Bounds(np.where(binary, 0, -bound), np.where(binary, 1, bound)),
        constraints=LinearConstraint(np.hstack([rows, slack]), lb=1),
    )
    return round(solution.fun)


def make_affine_images(X, rng):
    """Return affine images of the rows, all with the same minimum."""
    n_samples, d = X.shape
    scales = 10 ** rng.uniform(-9, 9, d)
    return {
        "as given": X,
        "inexact steps": 0.1 * X - 0.3,
        "scaled": X * scales,
        "extreme scales": X * 10.0 ** rng.choice([-200, 200], d),
        "offset": X + 1e9,
        "offset and scaled": (X + rng.choice([0, 1e3, -1e9], d)) * scales,
        "constant columns": np.column_stack([[1e9] * n_samples, X, [0] * n_samples]),
        "dependent columns": np.hstack([X, X @ rng.normal(size=(d, 2))]),
        "sheared": X @ rng.normal(size=(d, d)) + rng.normal(size=d),
    }


@pytest.mark.parametrize("kind", ["random", "grid", "binary", "collinear", "duplicate"])
@pytest.mark.parametrize("seed", range(12))
def test_hyperplane_attains_the_milp_minimum(kind, seed):
    rng = np.random.default_rng(seed)
    n_samples = rng.integers(8, 17)
    d = 1 + seed % 4
    X = rng.integers({"grid": 3, "binary": 2}.get(kind, 9), size=(n_samples, d)) * 1.0
    if kind == "random":
        X = rng.normal(size=X.shape)
    elif kind == "collinear":
        X[:6] = X[0] + np.outer(np.arange(6), rng.integers(-1, 2, size=d))
    elif kind == "duplicate":
        X = X[rng.integers(n_samples // 2, size=n_samples)]
    y = rng.permutation(np.append([0, 1], rng.integers(2, size=n_samples - 2)))
    minimum = solve_integer_program(X, y)
    for name, rows in make_affine_images(X, rng).items():
        model = ExactLinearClassifier().fit(rows, y)
        errors = np.sum((rows @ model.coef_[0] + model.intercept_[0] > 0) != y)
        assert errors == model.n_errors_ == minimum, name


def test_one_feature_may_span_many_magnitudes():
    X = np.logspace(-9, 9, 19)[:, np.newaxis]
    for cut in range(1, 19):
        assert ExactLinearClassifier().fit(X, np.arange(19) >= cut).n_errors_ == 0


def test_hyperplane_lies_near_the_middle_of_its_gap():
    model = ExactLinearClassifier().fit([[0], [1], [3], [10]], [0, 0, 1, 1])
    assert -model.intercept_[0] / model.coef_[0, 0] == pytest.approx(2, abs=0.3)


def test_constant_features_give_the_majority():
    for y in [0, 0, 1], [0, 1, 1], [0, 1]:
        model = ExactLinearClassifier().fit(np.full((len(y), 2), 7), y)
        assert model.n_errors_ == 1
        assert not model.coef_.any()


def test_more_features_than_rows():
    X = np.random.default_rng(0).normal(size=(12, 300))
    assert ExactLinearClassifier().fit(X, np.arange(12) % 2).n_errors_ == 0


@pytest.mark.parametrize(
    ("d", "max_row_count"), [(2, 17_318), (3, 840), (4, 202), (5, 90)]
)
def test_size_limit(d, max_row_count):
    X = np.random.default_rng(0).random((max_row_count + 1, d))
    message = rf"n_samples={max_row_count + 1} and n_features={d} .* limit is 3.00e\+8"
    with pytest.raises(ValueError, match=message):
        ExactLinearClassifier().fit(X, X[:, 0] > 0.5)
    # One row apart from the rest is separated early, which ends the search.
    X[0] = 9
    assert ExactLinearClassifier().fit(X[:-1], X[:-1, 0] > 1).n_errors_ == 0


def test_histogram_votes_in_each_cell():
    X = [[0, 1], [0, 1], [-0.0, 1], [1, 0], [1, 1]]
    model = HistogramClassifier().fit(X, ["a", "b", "b", "c", "a"])
    np.testing.assert_allclose(
        model.predict_proba([[0, 1], [1, 0], [5, 5]]),
        [[1 / 3, 2 / 3, 0], [0, 0, 1], [1 / 3, 1 / 3, 1 / 3]],
    )


def test_histogram_predicts_randomly_in_tied_and_empty_cells():
    predictions = [
        HistogramClassifier(random_state=seed)
        .fit([[0], [0]], [0, 1])
        .predict([[0], [1]])
        for seed in range(200)
    ]
    np.testing.assert_allclose(np.mean(predictions, axis=0), 0.5, atol=0.12)


def test_histogram_bins():
    X = [[0, 5], [0.9, 5], [1.1, 5], [3, 5]]
    model = HistogramClassifier(n_bins=3).fit(X, [0, 0, 1, 2])
    predictions = model.predict([[-9, 5], [0.5, 4], [1.9, 6], [2.1, 5], [9, 5]])
    assert predictions.tolist() == [0, 0, 1, 2, 2]
    with pytest.raises(ValueError, match="n_bins must be >= 1; got 0"):
        HistogramClassifier(n_bins=0).fit(X, [0, 0, 1, 2])
