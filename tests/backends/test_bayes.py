import pickle

import numpy as np
import pandas as pd
import pytest
from backend_checks import check_leave_one_out, check_replicates
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import coo_matrix, csr_array
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from skbv import BiasVarianceEstimator, bias_variance
from skbv._backends.bayes import _base

pytestmark = pytest.mark.filterwarnings("error")
KINDS = [GaussianNB, MultinomialNB, ComplementNB, BernoulliNB]
PROBA = {"response": "predict_proba"}


def make_data(row_count=90, n_classes=3, seed=0):
    """Return rows with some zeros and no negative values."""
    rng = np.random.default_rng(seed)
    y = np.arange(row_count + 30) % n_classes
    X = np.maximum(rng.normal(1, 1, (len(y), 6)) + rng.random((n_classes, 6))[y], 0)
    return X[:row_count], y[:row_count], X[row_count:]


X, y, X_test = make_data()


@st.composite
def draw_problems(draw, row_count):
    n_classes, seed = draw(st.integers(2, 3)), draw(st.integers(0, 99))
    X, y, X_test = make_data(row_count, n_classes, seed)
    rng, kind = np.random.default_rng(seed), draw(st.sampled_from(KINDS))
    priors = draw(st.sampled_from([None, rng.dirichlet([5] * n_classes)]))
    if kind is GaussianNB:
        model = kind(priors=priors, var_smoothing=draw(st.sampled_from([0, 1e-9, 0.5])))
    else:
        alpha, fit_prior = draw(st.floats(1e-3, 10)), draw(st.booleans())
        model = kind(alpha=alpha, fit_prior=fit_prior, class_prior=priors)
        if draw(st.booleans()):
            X, X_test = csr_array(X), csr_array(X_test)
    if kind is ComplementNB:
        model.norm = draw(st.booleans())
    if kind is BernoulliNB:
        model.binarize = draw(st.floats(0, 2))
    params = (
        {"sample_weight": rng.uniform(0.1, 3, row_count)} if draw(st.booleans()) else {}
    )
    return model, X, np.array(list("cab"))[y], X_test, params


@given(draw_problems(90), st.sampled_from(["bootstrap", "subsample"]))
def test_replicates_equal_refits(problem, resampling):
    *arguments, params = problem
    for response in ("predict", "predict_proba"):
        algorithm_used = check_replicates(
            *arguments, response=response, params=params, resampling=resampling
        )
        assert algorithm_used == "naive_bayes"


@given(draw_problems(21))
def test_leave_one_out_equals_refits(problem):
    model, X, y, _, params = problem
    algorithm_used = check_leave_one_out(model, X, y, params=params, **PROBA)
    assert algorithm_used.removesuffix("+refit") == "naive_bayes"


@pytest.mark.parametrize("kind", KINDS)
def test_left_out_labels_in_small_blocks(kind, monkeypatch):
    monkeypatch.setattr(_base, "_BLOCK_SIZE", 100)
    assert check_leave_one_out(kind(), X[:30], y[:30]).startswith("naive_bayes")
    assert check_replicates(kind(), *make_data(900), **PROBA) == "naive_bayes"


CONTAINERS = {
    "bytes": lambda X: (50 * X).astype(np.uint8),
    "booleans": lambda X: X > 1.5,
    "frame": lambda X: pd.DataFrame(X, columns=list("abcdef")),
    "list": lambda X: X.tolist(),
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "constant column": lambda X: np.column_stack([X, np.full(len(X), 0.1)]),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_containers(kind, convert):
    assert (
        check_replicates(kind(), convert(X), y, convert(X_test), **PROBA)
        == "naive_bayes"
    )


@pytest.mark.parametrize("kind", KINDS[1:])
def test_counts_may_be_float32_or_sparse(kind):
    rows = X.astype(np.float32)
    assert (
        check_replicates(kind(), rows, y, coo_matrix(X_test), **PROBA) == "naive_bayes"
    )
    assert (
        check_leave_one_out(kind(), coo_matrix(rows[:21]), y[:21], **PROBA)
        == "naive_bayes"
    )


def test_huge_features_keep_their_digits():
    # The replicates' own means are rounded to 1e-7.
    options = PROBA | {"tolerance": 1e-5}
    algorithm_used = check_replicates(GaussianNB(), X + 1e9, y, X_test + 1e9, **options)
    assert algorithm_used == "naive_bayes"
    assert (
        check_leave_one_out(GaussianNB(), X[:30] + 1e9, y[:30], **options)
        == algorithm_used
    )


def test_a_feature_that_some_replicates_never_see():
    rare = np.column_stack([X, np.arange(len(X)) == 0])
    algorithm_used = check_replicates(
        GaussianNB(), rare, y, rare, tolerance=1e-5, **PROBA
    )
    assert algorithm_used == "naive_bayes"


def test_a_class_of_one_distinct_row_gets_a_real_fit():
    labels = np.where(np.arange(len(y)) < 2, 3, y)
    splits = [(np.arange(first, len(y)), []) for first in (0, 1)]
    splits.append((np.r_[0, 2 : len(y)], []))
    algorithm_used = check_replicates(
        GaussianNB(), X, labels, X, resampling=splits, **PROBA
    )
    assert algorithm_used == "naive_bayes+refit"


def test_a_left_out_outlier_loses_no_digits():
    rows = X[:30].copy()
    rows[0, 0] = 1e9
    assert check_leave_one_out(GaussianNB(), rows, y[:30], **PROBA) == "naive_bayes"


@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_class_gets_a_real_fit(kind):
    labels = np.where(np.arange(len(y)) == 0, -1, y)
    assert check_replicates(kind(), X, labels, X_test, **PROBA) == "naive_bayes+refit"
    algorithm_used = check_leave_one_out(kind(), X[:20], labels[:20], **PROBA)
    assert algorithm_used == "naive_bayes+refit"


@pytest.mark.parametrize("kind", KINDS)
def test_kept_replicates_hold_no_rows(kind):
    X, y, X_test = make_data(300)
    model = BiasVarianceEstimator(kind(), n_resamples=4, oob=False).fit(X, y)
    stored = pickle.dumps(model)
    assert X[100].tobytes() not in stored
    assert_array_equal(
        pickle.loads(stored).predict_resamples(X_test), model.predict_resamples(X_test)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_missing_test_values_are_rejected(kind):
    with pytest.raises(ValueError, match="NaN"):
        bias_variance(kind(), X, y, X_test * np.nan, y[:30])


def test_test_rows_of_one_feature_are_rejected():
    with pytest.raises(ValueError, match=r"1 features|shape \(1,\)"):
        bias_variance(GaussianNB(), X.tolist(), y, X[:, :1].tolist(), y)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_unsorted_sparse_rows_stay_as_they_are(kind):
    rows = csr_array(X[:21] > 1, dtype=float)[:, [5, 4, 3, 2, 1, 0]]
    indices = rows.indices.copy()
    assert not rows.has_sorted_indices
    model = kind(binarize=None) if kind is BernoulliNB else kind()
    assert check_leave_one_out(model, rows, y[:21], **PROBA) == "naive_bayes"
    assert_array_equal(rows.indices, indices)


class Subclass(GaussianNB):
    pass


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (Subclass(), X),
        (make_pipeline(MinMaxScaler(), GaussianNB()), X),
        (GaussianNB(), X.astype(np.float32)),
        (MultinomialNB(alpha=np.arange(1, 7)), X),
        (MultinomialNB(alpha=0), X),
        (ComplementNB(), X + 1e9),
    ],
)
def test_falls_back_to_refits(model, rows):
    assert check_replicates(model, rows, y, rows, **PROBA) == "refit"


def test_falls_back_to_refits_for_too_many_coefficients(monkeypatch):
    monkeypatch.setattr(_base, "_MAX_COEFFICIENT_COUNT", 100)
    assert check_replicates(MultinomialNB(), X, y, X_test) == "refit"


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (GaussianNB(var_smoothing=-1), X, "'var_smoothing' parameter"),
        (GaussianNB(priors=[0.5, 0.5]), X, "Number of priors"),
        (GaussianNB(priors=[0.5, 0.5, 0.5]), X, "sum of the priors"),
        (GaussianNB(), X * np.nan, "NaN"),
        (MultinomialNB(), X - 1, "Negative values"),
        (BernoulliNB(binarize=-1), X, "'binarize' parameter"),
        (ComplementNB(norm="l1"), X, "'norm' parameter"),
    ],
)
def test_invalid_input_gets_the_models_own_error(model, rows, message):
    with pytest.raises(ValueError, match=message):
        bias_variance(model, rows, y)
