"""The faster ColumnTransformer changes no bit of what the next step gets."""

import pickle
import zlib
from unittest.mock import patch

import harness
import numpy as np
import pandas as pd
import pytest
from backend_checks import (
    check_replicates,
    collect_predictions,
    encoders,
    imputers,
    make_frame,
    make_mixed_pipeline,
    scalers,
)
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import BaggingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from skbv import (
    BiasVarianceEstimator,
    bias_variance,
    compare,
    decompose_ensemble,
    leave_one_out_predict,
)

pytestmark = pytest.mark.filterwarnings("error", "ignore:Found unknown categories")

NUMBERS = ["size", "age", "count"]
X, y, X_test = make_frame()
REPLICATE_COUNT = 6


def compute_checksum(rows):
    parts = [rows.data, rows.indices, rows.indptr] if issparse(rows) else [rows]
    text = repr((type(rows), rows.shape)).encode()
    return zlib.crc32(b"".join([text, *(np.array(part).tobytes() for part in parts)]))


class Checksum(RegressorMixin, BaseEstimator):
    """Its predictions change with any bit of the training rows or the given rows."""

    def fit(self, X, y):
        self.checksum_ = compute_checksum(X) + (
            not issparse(X) and X.flags.c_contiguous
        )
        return self

    def predict(self, X):
        return np.full(X.shape[0], 1.0 * self.checksum_ + compute_checksum(X))


def spy_on_transformer_fits():
    real = ColumnTransformer.fit_transform
    return patch.object(
        ColumnTransformer, "fit_transform", autospec=True, side_effect=real
    )


def count_transformer_fits(model, X=X, y=y, X_test=X_test, **options):
    """Compare replicates with refits, and count the real transformer's fits."""
    arguments = [model], X, y, X_test
    options["n_resamples"] = REPLICATE_COUNT
    expected, _ = collect_predictions(*arguments, algorithm="refit", **options)
    with spy_on_transformer_fits() as fit:
        actual, _ = collect_predictions(*arguments, **options)
    assert_array_equal(np.concatenate(actual), np.concatenate(expected))
    return fit.call_count


@st.composite
def transformers(draw):
    fill = draw(st.sampled_from([None, "most_frequent", "constant"]))
    imputer = draw(imputers).set_params(
        strategy=draw(st.sampled_from(["mean", "median"]))
    )
    encoder = draw(encoders).set_params(sparse_output=draw(st.booleans()))
    first = draw(st.sampled_from([imputer, "passthrough"]))
    text = [SimpleImputer(strategy=fill)] if fill else []
    other = draw(encoders)
    # A branch without any column fails where the output is sparse.
    assume(not any(each.drop and each.max_categories == 1 for each in (encoder, other)))
    return make_column_transformer(
        (make_pipeline(*text, encoder), ["town", "kind"]),
        (make_pipeline(first, draw(scalers), draw(scalers)), NUMBERS),
        (other, [5]),
        remainder=draw(st.sampled_from(["drop", "passthrough", StandardScaler()])),
        sparse_threshold=draw(st.sampled_from([0, 1])),
    )


@settings(max_examples=14)
@given(transformers(), st.booleans(), st.integers(0, 99))
def test_random_transformers(transformer, out_of_bag, seed):
    X, y, X_test = make_frame(seed=seed)
    model = make_pipeline(transformer, Checksum())
    assert (
        count_transformer_fits(model, X, y, None if out_of_bag else X_test)
        < REPLICATE_COUNT
    )


@pytest.mark.parametrize("name", ["credit_data", "hotel_rates", "wa_churn"])
def test_real_frames(name):
    train, test = harness.load(name).draw(500, 0, 100)
    assert (
        count_transformer_fits(harness.pipeline(Checksum()), train.X, train.y, test.X)
        == 1
    )


@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays(order):
    rows = np.array(pd.concat([X, X_test])[[*NUMBERS, "grade"]], order=order)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), slice(0, 3)),
        (OneHotEncoder(handle_unknown="ignore"), [3]),
    )
    assert (
        count_transformer_fits(
            make_pipeline(columns, Checksum()), rows[:60], y, rows[60:]
        )
        == 1
    )


def test_later_steps_keep_their_seeds():
    columns = make_mixed_pipeline(None, 1)[0]
    last = DecisionTreeRegressor(splitter="random", min_samples_leaf=2)
    assert (
        count_transformer_fits(make_pipeline(columns, TruncatedSVD(3, n_iter=1), last))
        == 1
    )


def test_workers(always_parallel):
    count_transformer_fits(make_mixed_pipeline(KNeighborsRegressor()), n_jobs=2)


def test_replicates_that_turn_dense_get_the_real_transformer():
    rows = make_mixed_pipeline(None)[0].fit_transform(X)
    model = make_mixed_pipeline(Checksum(), np.mean(rows != 0) + 0.035)
    assert issparse(clone(model[0]).fit_transform(X))
    assert 1 < count_transformer_fits(model) <= REPLICATE_COUNT


@pytest.mark.parametrize(
    "change",
    [
        lambda columns: columns.set_params(
            onehotencoder__sparse_output=False
        ).set_output(transform="pandas"),
        lambda columns: columns.set_params(pipeline=FunctionTransformer(np.isnan)),
        lambda columns: columns.set_params(onehotencoder__dtype=np.float32),
    ],
)
def test_other_transformers_are_fitted_for_real(change):
    model = make_mixed_pipeline(KNeighborsRegressor())
    change(model[0])
    assert count_transformer_fits(model) >= REPLICATE_COUNT


def test_test_rows_in_single_precision_get_the_real_transformer():
    rounded = X_test.astype(dict.fromkeys([*NUMBERS, "grade", "flag"], np.float32))
    assert (
        count_transformer_fits(make_mixed_pipeline(Checksum()), X_test=rounded)
        > REPLICATE_COUNT
    )


def test_an_unknown_category_raises_the_encoder_s_own_error():
    model = make_mixed_pipeline(KNeighborsRegressor())
    model[0].set_params(onehotencoder__handle_unknown="error")
    with pytest.raises(ValueError, match=r"unknown categories.*abroad"):
        bias_variance(model, X, y, X_test, y[:20], n_resamples=3)


def test_models_share_one_encoded_transformer():
    models = {str(k): make_mixed_pipeline(KNeighborsRegressor(k)) for k in (1, 3)}
    options = {"resampling": "bootstrap", "n_resamples": 8, "random_state": 0}
    refitted = compare(models, X, y, X_test, y[:20], algorithm="refit", **options)
    with spy_on_transformer_fits() as fit:
        fast = compare(models, X, y, X_test, y[:20], **options)
    assert fit.call_count < 8
    assert [fast[k].variance for k in models] == [refitted[k].variance for k in models]


def test_leave_one_out():
    model, rows = make_mixed_pipeline(Checksum()), (X[:12], y[:12])
    with spy_on_transformer_fits() as fit:
        fast = leave_one_out_predict(model, *rows)
    assert fit.call_count == 1
    assert_array_equal(fast, leave_one_out_predict(model, *rows, algorithm="refit"))


def test_inspected_replicates_have_the_real_transformer():
    model = make_mixed_pipeline(BaggingRegressor(n_estimators=2))
    result = decompose_ensemble(model, X, y, X_test, y[:20], n_resamples=3)
    assert result.diversity > 0


def test_kept_replicates_predict_new_rows_and_hold_no_training_rows():
    model = make_mixed_pipeline(DecisionTreeRegressor(max_depth=3))
    with spy_on_transformer_fits() as fit:
        wrapper = BiasVarianceEstimator(model, n_resamples=REPLICATE_COUNT).fit(X, y)
    assert fit.call_count == 2
    stored = pickle.dumps(wrapper)
    sizes = X["size"].dropna().to_numpy()
    assert (
        sum(size.tobytes() in stored for size in sizes) <= 2 * REPLICATE_COUNT
    )  # Medians.
    wrapper = pickle.loads(stored)
    expected = [estimator.predict(X_test) for estimator in wrapper.estimators_]
    assert_array_equal(wrapper.predict_resamples(X_test), expected)
    check_replicates(make_mixed_pipeline(Checksum()), X, y, X_test, tolerance=0)


@pytest.mark.parametrize("last", [Ridge(), KNeighborsRegressor()])
@pytest.mark.parametrize(
    "dtypes",
    [{"town": "string"}, {"town": "category"}, {"count": "Int64"}, {"size": object}],
)
def test_kept_replicates_accept_the_dtypes_that_refits_accept(last, dtypes):
    check_replicates(make_mixed_pipeline(last), X, y, X_test.astype(dtypes))
