"""Data as users have it gives the clean result, or a clear error, everywhere."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from entry_points import ENTRY_POINTS, Case
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import pairwise_distances
from sklearn.multioutput import MultiOutputRegressor
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from skbv.datasets import make_noisy_classification, make_noisy_regression

N = 36
X, y, _ = make_noisy_regression(N + 12, n_features=5, random_state=0)
C, labels, _ = make_noisy_classification(N + 12, n_features=3, random_state=3)
rng = np.random.default_rng(0)
LEVELS, WEIGHTS = rng.integers(3, size=N + 12), rng.exponential(size=N)
WITH_MISSING = np.where(rng.random(N + 12) < 0.2, np.nan, X[:, 0])
WORDS = np.array(["blue", "green", "red"])


def make_case(model, features, target, **options):
    return Case(model, features[:N], target[:N], features[N:], target[N:], **options)


NUMBERS = make_case(Ridge(tol=1e-12), X, y)
CLASSES = make_case(KNeighborsClassifier(3), C, labels)


def convert_features(clean, convert):
    return replace(clean, X=convert(clean.X), X_test=convert(clean.X_test)), clean


def convert_targets(clean, convert):
    return replace(clean, y=convert(clean.y), y_test=convert(clean.y_test)), clean


def make_read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def make_mixed_frame_cases(library, index=None):
    def model(categorical, numeric):
        encode = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        steps = make_column_transformer(
            (encode, categorical), (SimpleImputer(), numeric)
        )
        return make_pipeline(steps, Ridge())

    columns = {
        "text": WORDS[LEVELS],
        "coded": LEVELS[::-1] * 10,
        "incomplete": WITH_MISSING,
    }
    if library is pd:
        frame = pd.DataFrame(columns, index=index).astype({"coded": "category"})
        target = pd.Series(y, index=index)
    else:
        frame = pl.DataFrame(columns, nan_to_null=True).cast({"text": pl.Categorical})
        target = pl.Series(y)
    clean = np.column_stack([LEVELS, LEVELS[::-1], WITH_MISSING])
    return (
        make_case(model(["text", "coded"], ["incomplete"]), frame, target),
        make_case(model([0, 1], [2]), clean, y),
    )


def make_document_cases():
    counts = np.random.default_rng(0).poisson(2, size=(N + 12, 3))
    texts = [" ".join(WORDS.repeat(row)) for row in counts]
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    return make_case(model, texts, labels), make_case(
        make_pipeline(MultinomialNB()), counts, labels
    )


def make_precomputed_cases(model, plain, table, target):
    rows = table[:N, :N], target[:N], table[N:, :N], target[N:]
    return Case(model, *rows), make_case(plain, C, target)


class Offset(RegressorMixin, BaseEstimator):
    """Ridge on ``y - offset``, where the offset is a fit parameter or a last column."""

    def __init__(self, tol=0):
        self.tol = tol

    def fit(self, X, y, offset=None, eval_set=None):
        assert offset is None or len(eval_set[0][0]) == N
        offset = X[:, 5] if offset is None else np.asarray(offset)
        self.ridge_ = Ridge().fit(X[:, :5], y - offset)
        return self

    def predict(self, X):
        return self.ridge_.predict(X[:, :5])


class OpaqueClassifier(ClassifierMixin, BaseEstimator):
    """Shows a booster only clean codes, and hides its parameters."""

    def __init__(self, make, tol=0):
        self.make = make
        self.tol = tol

    def fit(self, X, y):
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.model_ = self.make().fit(X, codes)
        return self

    def predict(self, X):
        return self.classes_[self.model_.predict(X)]

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


def make_xgboost():
    return XGBClassifier(n_estimators=2, n_jobs=1)


def make_lightgbm():
    return LGBMClassifier(n_estimators=2, min_child_samples=2, n_jobs=1, verbose=-1)


def make_booster_cases(make):
    return tuple(
        make_case(m, C, labels, method="brier")
        for m in (make(), OpaqueClassifier(make))
    )


def double_in_place(features):
    features *= 2
    return features


BOOSTING = GradientBoostingRegressor(n_estimators=2, max_depth=1, random_state=0)
OFFSETS = rng.normal(size=N + 12) * 5
EQUIVALENT_CASES = {
    "pandas": make_mixed_frame_cases(pd),
    "duplicate index": make_mixed_frame_cases(pd, np.arange(N + 12) % 5),
    "shuffled index": make_mixed_frame_cases(pd, rng.permutation(N + 12)),
    "text index": make_mixed_frame_cases(pd, [f"row {i}" for i in range(N + 12)]),
    "polars": make_mixed_frame_cases(pl),
    "pyarrow": convert_features(NUMBERS, lambda X: pa.table(list(X.T), list("abcde"))),
    "coo": convert_features(NUMBERS, sparse.coo_matrix),
    "csc": convert_features(NUMBERS, sparse.csc_array),
    "dok": convert_features(NUMBERS, sparse.dok_array),
    "lists": (
        convert_targets(convert_features(NUMBERS, np.ndarray.tolist)[0], list)[0],
        NUMBERS,
    ),
    "documents": make_document_cases(),
    "read-only": (
        convert_targets(convert_features(NUMBERS, make_read_only)[0], make_read_only)[
            0
        ],
        NUMBERS,
    ),
    "words": convert_targets(CLASSES, lambda y: WORDS[y].astype(object)),
    "digits as text": convert_targets(CLASSES, lambda y: y.astype(str).tolist()),
    "signs": convert_targets(CLASSES, lambda y: 2 * y - 1),
    "booleans": convert_targets(CLASSES, lambda y: y > 0),
    "categories": convert_targets(
        CLASSES, lambda y: pd.Series(WORDS[y], dtype=pd.CategoricalDtype(WORDS[::-1]))
    ),
    "nullable labels": convert_targets(CLASSES, lambda y: pd.Series(y, dtype="Int64")),
    "labels in a frame": convert_targets(CLASSES, pd.DataFrame),
    "target in a frame": convert_targets(NUMBERS, pd.DataFrame),
    "weights in a series": (
        replace(
            NUMBERS, params={"sample_weight": pd.Series(WEIGHTS, rng.permutation(N))}
        ),
        replace(NUMBERS, params={"sample_weight": WEIGHTS}),
    ),
    "weights for a step": (
        make_case(
            make_pipeline(Ridge()), X, y, params={"ridge__sample_weight": WEIGHTS}
        ),
        replace(NUMBERS, params={"sample_weight": WEIGHTS}),
    ),
    "one of many outputs": (
        make_case(MultiOutputRegressor(Ridge()), X, y[:, None]),
        NUMBERS,
    ),
    "groups as text": (
        replace(NUMBERS, groups=pd.Series([f"g{i % 18:02}" for i in range(N)])),
        replace(NUMBERS, groups=np.arange(N) % 18),
    ),
    "fit parameters": (
        make_case(
            Offset(),
            X,
            y,
            params={"offset": list(OFFSETS[:N]), "eval_set": [(X[:N], y[:N])]},
        ),
        make_case(Offset(), np.column_stack([X, OFFSETS]), y),
    ),
    "kernel": make_precomputed_cases(
        SVC(kernel="precomputed"), SVC(kernel="linear"), C @ C.T, labels
    ),
    "distances": make_precomputed_cases(
        KNeighborsRegressor(2, metric="precomputed"),
        KNeighborsRegressor(2),
        pairwise_distances(C),
        y,
    ),
    "xgboost": make_booster_cases(make_xgboost),
    "lightgbm": make_booster_cases(make_lightgbm),
    "fitted, with warm start": (
        make_case(clone(BOOSTING).set_params(warm_start=True).fit(X, y), X, y),
        make_case(BOOSTING, X, y),
    ),
    "step that works in place": (
        make_case(
            make_pipeline(FunctionTransformer(double_in_place), Ridge()), X.copy(), y
        ),
        make_case(Ridge(), 2 * X, y),
    ),
}


def replace_element(array, value):
    array = array.astype(np.result_type(array, np.asarray(value)))
    array[3] = value
    return array


class Diverging(Ridge):
    def predict(self, X):
        return np.full(len(X), np.nan)


FRAMES = convert_features(NUMBERS, lambda X: pd.DataFrame(X, columns=list("abcde")))[0]
REJECTED_CASES = {
    "NaN in y": (replace(NUMBERS, y=replace_element(y[:N], np.nan)), "NaN"),
    "infinity in y": (replace(NUMBERS, y=replace_element(y[:N], np.inf)), "infinity"),
    "missing label": (
        replace(CLASSES, y=replace_element(WORDS[labels[:N]], None)),
        "missing values",
    ),
    "NaN predicted": (replace(NUMBERS, model=Diverging()), "predictions contain NaN"),
    "empty": (replace(NUMBERS, X=X[:0], y=y[:0]), "empty|n_samples=0"),
    "short y": (replace(NUMBERS, y=y[: N - 1]), "inconsistent"),
    "negative weight": (
        replace(NUMBERS, params={"sample_weight": -WEIGHTS}),
        "negative",
    ),
    "zero weights": (
        replace(NUMBERS, params={"sample_weight": 0 * WEIGHTS}),
        "all zero",
    ),
    "domain": (
        replace(NUMBERS, y=-y[:N], y_test=-y[N:], method="gamma"),
        "method='gamma'",
    ),
    "clusterer": (replace(CLASSES, model=KMeans(2)), "classifier or a regressor"),
    "transformer": (
        replace(NUMBERS, model=StandardScaler()),
        "classifier or a regressor",
    ),
    "frozen": (
        replace(NUMBERS, model=FrozenEstimator(Ridge().fit(X, y))),
        "FrozenEstimator.*[Pp]ass the model",
    ),
    "multi-label": (replace(CLASSES, y=np.eye(2)[labels[:N]]), "multi-label"),
    "no probabilities": (
        replace(CLASSES, model=SVC(), method="brier"),
        "predict_proba",
    ),
    "test: renamed": (
        replace(FRAMES, X_test=FRAMES.X_test.add_prefix("_")),
        "differ in",
    ),
    "test: reordered": (
        replace(FRAMES, X_test=FRAMES.X_test.iloc[:, ::-1]),
        "reordered",
    ),
    "test: fewer columns": (replace(NUMBERS, X_test=X[N:, 1:]), "same features"),
    "test: text labels": (
        replace(CLASSES, y_test=labels[N:].astype(str)),
        "another type",
    ),
    "test: NaN": (replace(NUMBERS, y_test=replace_element(y[N:], np.nan)), "NaN"),
    "test: short y": (replace(NUMBERS, y_test=y[N + 1 :]), "inconsistent"),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize(
    ("name", "entry_point"),
    [
        (name, entry_point)
        for name in EQUIVALENT_CASES | REJECTED_CASES
        for entry_point in ENTRY_POINTS
        if not name.startswith("test:") or entry_point.__name__.endswith("on_test")
    ],
)
def test_real_data_gives_clean_result_or_clear_error(name, entry_point):
    if name in REJECTED_CASES:
        bad, message = REJECTED_CASES[name]
        with pytest.raises((ValueError, TypeError), match=message):
            entry_point(bad)
        return
    real_case, clean = EQUIVALENT_CASES[name]
    before = pickle.dumps((real_case.model, repr(real_case.rows)))
    assert_allclose(
        entry_point(real_case), entry_point(clean), rtol=1e-6, equal_nan=False
    )
    assert pickle.dumps((real_case.model, repr(real_case.rows))) == before
