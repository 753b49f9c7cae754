import pickle
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from backend_checks import ALGORITHMS, check_leave_one_out, check_replicates
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_matrix, csr_array
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbv import BiasVarianceEstimator, Bootstrap, bias_variance, bias_variance_curve
from skbv._backends import _neighbors

pytestmark = pytest.mark.filterwarnings("error")


def make_data(row_count=90, n_features=4, seed=0):
    rng = np.random.default_rng(seed)
    X, X_test = (
        rng.normal(size=(row_count, n_features)),
        rng.normal(size=(30, n_features)),
    )
    return X, np.digitize(X[:, 0] + rng.normal(size=row_count), [-0.7, 0.7]), X_test


X, y, X_test = make_data()


@pytest.fixture
def real_fits(monkeypatch):
    """The replicates that the fast path has fitted for ambiguous predictions."""
    spy = Mock(wraps=_neighbors.FittedReplicate)
    monkeypatch.setattr(_neighbors, "FittedReplicate", spy)
    return spy.call_args_list


@st.composite
def draw_problems(draw):
    metric = draw(
        st.sampled_from(["minkowski", "euclidean", "l1", "chebyshev", "cosine"])
    )
    searches = ["auto", "brute"] + ["kd_tree", "ball_tree"] * (metric != "cosine")
    params = {
        "n_neighbors": draw(st.integers(1, 15)),
        "weights": draw(st.sampled_from(["uniform", "distance"])),
        "metric": metric,
        "p": draw(st.sampled_from([1, 2, 3])),
        "algorithm": draw(st.sampled_from(searches)),
    }
    shape = draw(st.sampled_from([(30, 3), (40, 20), (100, 5)]))
    X, y, X_test = make_data(*shape, draw(st.integers(0, 99)))
    task = draw(st.sampled_from(["predict", "predict_proba", "one", "two"]))
    if task.startswith("predict"):
        return KNeighborsClassifier(**params), X, np.array([7, -1, 3])[y], X_test, task
    targets = y + X[:, 1] if task == "one" else y[:, None] + X[:, :2]
    return KNeighborsRegressor(**params), X, targets, X_test, "predict"


@given(draw_problems(), st.sampled_from(["bootstrap", "subsample", "stratified"]))
def test_replicates_equal_refits(problem, resampling):
    model, X, y, X_test, response = problem
    if resampling == "stratified" and y.dtype.kind == "f":
        resampling = Bootstrap(6, train_size=0.7, random_state=0)
    algorithm_used = check_replicates(
        model, X, y, X_test, response=response, resampling=resampling
    )
    assert algorithm_used == "neighbors"


@given(draw_problems())
def test_leave_one_out_equals_refits(problem):
    model, X, y, _, response = problem
    assert check_leave_one_out(model, X[:20], y[:20], response=response) == "neighbors"


CONTAINERS = {
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: (1000 * X).astype(int),
    "frame": lambda X: pd.DataFrame(X, columns=list("abcd")),
    "list": lambda X: X.tolist(),
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "constant column": lambda X: np.column_stack([X, np.ones(len(X))]),
    "sparse array": csr_array,
    "sparse matrix": coo_matrix,
}


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_containers(convert):
    model = KNeighborsClassifier(weights="distance")
    algorithm_used = check_replicates(
        model, convert(X), y, convert(X_test), response="predict_proba", tolerance=1e-6
    )
    assert algorithm_used == "neighbors"


def test_sparse_test_rows_behave_as_with_a_real_fit():
    rows = csr_array(X_test)
    assert (
        check_replicates(KNeighborsClassifier(algorithm="brute"), X, y, rows)
        == "neighbors"
    )
    with pytest.raises(ValueError, match="does not work with sparse"):
        bias_variance(KNeighborsClassifier(), X, y, rows, y[:30])


def test_missing_test_values_are_rejected():
    with pytest.raises(ValueError, match="NaN"):
        bias_variance(KNeighborsClassifier(), X, y, X_test * np.nan, y[:30])


def test_continuous_rows_need_no_real_fit(real_fits):
    for weights in ("uniform", "distance"):
        model = KNeighborsRegressor(weights=weights, algorithm="brute")
        fast, refitted = (
            bias_variance(model, X, y, n_resamples=20, algorithm=a, random_state=0)
            for a in ALGORITHMS
        )
        assert fast.algorithm == "neighbors"
        assert_allclose(fast.pointwise["bias"], refitted.pointwise["bias"], atol=1e-12)
    assert not real_fits


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_ties_are_broken_by_real_fits(algorithm, weights, real_fits):
    grid = np.round(6 * X)
    grid[:4] = grid[4:8]
    rows = np.vstack([grid, np.round(6 * make_data(300, seed=1)[0])])
    model = KNeighborsClassifier(3, weights=weights, algorithm=algorithm)
    for response in ("predict", "predict_proba"):
        assert check_replicates(model, grid, y, rows, response=response) == "neighbors"
    assert real_fits
    algorithm_used = check_leave_one_out(
        model, grid[:50], y[:50], response="predict_proba"
    )
    assert algorithm_used.removesuffix("+refit") == "neighbors"


def test_rows_that_run_past_the_search_get_real_fits(real_fits):
    # Each group is a far cluster that is larger than the search is deep.
    groups = np.arange(480) // 60
    rows = make_data(480)[0] + 100 * groups[:, None]
    splits = [(np.flatnonzero(groups != group), []) for group in range(8)]
    model = KNeighborsRegressor(2)
    algorithm_used = check_replicates(
        model, rows, rows[:, 0], rows[::9] + 0.1, resampling=splits
    )
    assert algorithm_used == "neighbors"
    assert len(real_fits) == 8


def test_huge_targets_keep_their_digits():
    algorithm_used = check_replicates(
        KNeighborsRegressor(), X, 1e9 + X[:, 0], X_test, tolerance=1e-6
    )
    assert algorithm_used == "neighbors"


def test_a_replicate_may_lack_a_class():
    labels = np.where(np.arange(len(y)) == 0, -1, y)
    algorithm_used = check_replicates(
        KNeighborsClassifier(), X, labels, X, response="predict_proba"
    )
    assert algorithm_used == "neighbors"


def test_counts_beyond_one_byte():
    splits = [(np.r_[np.full(300, row), 0:90], []) for row in range(4)]
    model = KNeighborsRegressor(320)
    assert check_replicates(model, X, X[:, 0], X_test, resampling=splits) == "neighbors"


def test_blocks_do_not_matter(monkeypatch):
    monkeypatch.setattr(_neighbors, "_BLOCK_SIZE", 200)
    assert check_replicates(KNeighborsRegressor(), X, X[:, :2], X_test) == "neighbors"
    assert check_leave_one_out(KNeighborsRegressor(), X[:40], X[:40, 0]) == "neighbors"


def test_a_curve_shares_its_search(monkeypatch):
    fits, fit = [], _neighbors.NearestNeighbors.fit
    monkeypatch.setattr(
        _neighbors.NearestNeighbors, "fit", lambda *a: fits.append(a) or fit(*a)
    )
    options = {"param_name": "n_neighbors", "param_range": [9, 1, 4, 30]}
    options |= {"n_resamples": 6, "random_state": 0}
    fast, refitted = (
        bias_variance_curve(
            KNeighborsClassifier(), X.round(1), y, algorithm=a, **options
        )
        for a in ALGORITHMS
    )
    assert_array_equal([fast.bias, fast.variance], [refitted.bias, refitted.variance])
    assert len(fits) == 1


def test_kept_replicates_survive_pickling_and_changes_to_the_data():
    rows = X.copy()
    model = BiasVarianceEstimator(KNeighborsClassifier(), n_resamples=6).fit(rows, y)
    before = model.predict_resamples(X_test)
    rows[:] = 0
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_resamples(X_test), before
    )


class Subclass(KNeighborsClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "convert"),
    [
        (Subclass(), np.asarray),
        (make_pipeline(StandardScaler(), KNeighborsClassifier()), np.asarray),
        (KNeighborsClassifier(weights=np.exp), np.asarray),
        (KNeighborsClassifier(metric="canberra"), np.asarray),
        (KNeighborsClassifier(metric_params={"w": [1, 9, 1, 1]}), np.asarray),
        (KNeighborsClassifier(metric="precomputed"), pairwise_distances),
        (KNeighborsClassifier(), lambda X: X > 0),
        (KNeighborsClassifier(algorithm="brute"), lambda X: X + 1e9),
    ],
)
def test_falls_back_to_refits(model, convert):
    assert check_replicates(model, convert(X), y, convert(X)) == "refit"


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_neighbors": 0}, "'n_neighbors' parameter"),
        ({"n_neighbors": 2.0}, "'n_neighbors' parameter"),
        ({"n_neighbors": 91}, "n_neighbors <= n_samples_fit"),
        ({"weights": "near"}, "'weights' parameter"),
        ({"metric": "cosine", "algorithm": "kd_tree"}, "not valid"),
    ],
)
def test_invalid_parameters_get_the_models_own_error(params, message):
    with pytest.raises(ValueError, match=message):
        bias_variance(KNeighborsClassifier(**params), X, y)
