"""Training rows that are passed as test rows are evaluated out of bag."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.ensemble import BaggingRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import skbv
from skbv._data._dataset import make_dataset
from skbv._data._evaluation import make_evaluation
from skbv._data._hashing import hash_rows

X, y, _ = skbv.datasets.make_noisy_regression(80, random_state=0)
X_new, y_new, _ = skbv.datasets.make_noisy_regression(30, random_state=1)
TREE = DecisionTreeRegressor(random_state=0)
OPTIONS = {"n_resamples": 20, "random_state": 0}
ORDER = np.random.default_rng(0).permutation(80)
OUT_OF_BAG = skbv.bias_variance(TREE, X, y, **OPTIONS)


def run_function(*rows):
    return skbv.bias_variance(TREE, X, y, *rows, **OPTIONS)


def run_wrapper(*rows, oob=True):
    model = skbv.BiasVarianceEstimator(TREE, oob=oob, **OPTIONS).fit(X, y)
    return pickle.loads(pickle.dumps(model)).decompose_(*rows)


def run_wrapper_without_oob(*rows):
    return run_wrapper(*rows, oob=False)


def run_comparison(*rows):
    return skbv.compare({"tree": TREE}, X, y, *rows, resampling="bootstrap", **OPTIONS)[
        "tree"
    ]


@pytest.mark.parametrize(
    "call", [run_function, run_wrapper, run_wrapper_without_oob, run_comparison]
)
@pytest.mark.parametrize("rows", [np.arange(80), ORDER, ORDER[:7], [3, 3, 9] * 5])
def test_any_order_or_subset_gives_the_out_of_bag_terms(call, rows):
    result = call(X[rows], y[rows])
    assert "out of bag" in result.notes[0]
    for term in ("bias", "variance"):
        assert_allclose(result.pointwise[term], OUT_OF_BAG.pointwise[term][rows])


@pytest.mark.parametrize("call", [run_function, run_wrapper])
def test_training_rows_among_new_ones(call):
    result = call(np.vstack([X_new, X[:40]]), np.r_[y_new, y[:40]])
    expected = call(X_new, y_new).pointwise["bias"], OUT_OF_BAG.pointwise["bias"][:40]
    assert_allclose(result.pointwise["bias"], np.concatenate(expected))
    assert "40 are training rows" in result.notes[0]


@pytest.mark.parametrize(
    "call",
    [
        lambda *rows: skbv.bias_variance(TREE, *rows, resampling="disjoint", **OPTIONS),
        lambda *rows: skbv.decompose_ensemble(
            BaggingRegressor(TREE, 2), *rows, **OPTIONS
        ),
        lambda *rows: skbv.bias_variance_learning_curve(
            TREE, *rows, train_sizes=[0.3, 1.0], **OPTIONS
        ),
        lambda *rows: skbv.bias_variance_curve(
            KNeighborsRegressor(),
            *rows,
            param_name="n_neighbors",
            param_range=[1, 2],
            **OPTIONS,
        ),
    ],
)
def test_every_other_entry_point_recognizes_them(call):
    assert_allclose(call(X, y, X[ORDER], y[ORDER]).bias, call(X, y).bias)


def test_they_keep_their_weights_and_groups():
    options = {"params": {"sample_weight": 1 + ORDER}, "groups": ORDER // 2} | OPTIONS
    actual = skbv.bias_variance(Ridge(), X, y, X[ORDER], y[ORDER], **options)
    expected = skbv.bias_variance(Ridge(), X, y, **options)
    assert_allclose(actual.bias, expected.bias)
    assert_allclose(actual.standard_error["bias"], expected.standard_error["bias"])


def get_row_sizes(rows):
    return np.array([[np.size(row)] for row in rows])


@pytest.mark.parametrize(
    ("step", "rows"),
    [
        (CountVectorizer(), [f"word{i % 7} term{i % 11} and{i}" for i in range(80)]),
        (DictVectorizer(), [{"a": i, "b": str(i % 7)} for i in range(80)]),
        (
            FunctionTransformer(get_row_sizes),
            [np.zeros((2, 1 + i % 3)) for i in range(80)],
        ),
        (FunctionTransformer(get_row_sizes), tuple([0] * (i % 3) for i in range(80))),
    ],
)
def test_rows_that_are_no_table_are_recognized(step, rows):
    model = make_pipeline(step, Ridge())
    actual = skbv.bias_variance(model, rows, y, rows[::-1], y[::-1], **OPTIONS)
    assert_allclose(actual.bias, skbv.bias_variance(model, rows, y, **OPTIONS).bias)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, csr_array])
@pytest.mark.parametrize("dtypes", [(float, np.float32), (np.float32, float)])
def test_rows_in_another_precision_are_recognized(container, dtypes):
    trained, given = (container(X.astype(dtype)) for dtype in dtypes)
    expected = skbv.bias_variance(Ridge(), trained, y, **OPTIONS).bias
    actual = skbv.bias_variance(Ridge(), trained, y, given, y, **OPTIONS)
    assert_allclose(actual.bias, expected)
    wrapped = skbv.BiasVarianceEstimator(Ridge(), **OPTIONS).fit(trained, y)
    assert_allclose(wrapped.decompose_(given, y).bias, expected)


def test_rows_that_differ_beyond_single_precision_stay_new():
    result = skbv.bias_variance(Ridge(), X, y, X * (1 + 1e-12), y, **OPTIONS)
    assert result.bias < skbv.bias_variance(Ridge(), X, y, **OPTIONS).bias


def test_hashes_ignore_the_container_and_tell_rows_apart():
    values = np.random.default_rng(0).integers(-2, 3, size=(3000, 5))
    frame = pd.DataFrame(values).add_prefix("x")
    (hashes,) = hash_rows(values)
    assert len(np.unique(hashes)) == len(np.unique(values, axis=0))
    for same in [
        -1.0 * -values,
        values.tolist(),
        csr_array(values),
        frame,
        frame.astype(object),
        frame.set_axis(list("aabbc"), axis=1),
    ]:
        assert (hash_rows(same) == hashes).all()
    assert (hash_rows(pa.table(frame)) == hashes).all()


def find_training_rows(X, y, X_test, y_test):
    data = make_dataset(X, y, is_classifier=False, pairwise=False)
    return make_evaluation(data, X_test, y_test).training_rows


def test_missing_values_and_text_are_matched():
    frame = pd.DataFrame({"a": X[:, 0], "b": ["u", None, "v", np.nan] * 20})
    frame = frame.assign(
        c=pd.array([1, None] * 40), d=pd.date_range("2020", periods=80)
    )
    frame.loc[::5, "a"] = np.nan
    assert (find_training_rows(frame, y, frame.iloc[ORDER], y[ORDER]) == ORDER).all()


@given(
    st.integers(1, 9), st.integers(20, 400), st.integers(10, 400), st.integers(0, 99)
)
def test_chance_matches_in_discrete_data_stay_test_rows(width, n_train, n_test, seed):
    rng = np.random.default_rng(seed)
    features = rng.integers(2, size=(n_train + n_test, width))
    labels = rng.integers(4, size=n_train + n_test)
    rows = features[:n_train], labels[:n_train], features[n_train:], labels[n_train:]
    assert find_training_rows(*rows) is None


@pytest.mark.parametrize("flipped_count", [1, 8, 40])
def test_relabeled_training_rows_are_all_test_rows(flipped_count):
    labels = y > np.median(y)
    new_labels = labels ^ (np.arange(80) < flipped_count)
    tree = DecisionTreeClassifier(random_state=0)
    comparison = skbv.compare({"tree": tree}, X, labels, X, new_labels, **OPTIONS)
    assert comparison.risk["tree"].value == pytest.approx(flipped_count / 80)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_deduplicated_discrete_data_leaves_test_rows_alone(noise):
    rng = np.random.default_rng(0)
    features = rng.integers(3, size=(1000, 4))
    labels = (features[:, 0] > 0) ^ (rng.random(1000) < noise)
    distinct = np.unique(np.c_[features[:500], labels[:500]], axis=0)
    rows = distinct[:, :-1], distinct[:, -1], features[500:], labels[500:]
    assert find_training_rows(*rows) is None


def test_all_the_rows_of_discrete_data_are_no_chance_match():
    rng = np.random.default_rng(0)
    features, labels = rng.integers(2, size=(80, 2)), rng.integers(2, size=80)
    rows = DecisionTreeClassifier(), features, labels
    actual = skbv.bias_variance(*rows, features[ORDER], labels[ORDER], **OPTIONS)
    assert_allclose(actual.error, skbv.bias_variance(*rows, **OPTIONS).error)
