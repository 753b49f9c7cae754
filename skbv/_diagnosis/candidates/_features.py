"""The column types of a learner's input, and the steps that encode it as numbers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils import check_array

from skbv._data._dataset import Dataset
from skbv._data._frames import get_column_names, is_dataframe, iter_columns
from skbv._decomposition.disjoint._reliability import transform_features
from skbv._diagnosis.candidates._structure import split_estimator
from skbv._estimators._components import iter_components

_MAX_CATEGORY_COUNT = 50
# The parameters by which scikit-learn, LightGBM and CatBoost declare categories.
_CATEGORY_PARAMS = ("categorical_features", "categorical_feature", "cat_features")


@dataclass(frozen=True)
class FeatureEncoding:
    """``steps`` give ``feature_count`` numeric columns with no missing value."""

    steps: list[Any]
    feature_count: int
    is_sparse: bool = False


def compute_learner_input(estimator: Any, data: Dataset) -> Any:
    """Return all rows as the estimator's preprocessing passes them to its learner."""
    return transform_features(clone(split_estimator(estimator)[0]), data)


def is_numeric(X: Any) -> bool:
    with suppress(ValueError):  # The rows have unequal lengths.
        return issparse(X) or np.asarray(X).dtype.kind in "biuf"
    return False


def find_categorical_dtypes(X: Any) -> set[int]:
    """Return the indices of a frame's columns that have a categorical dtype."""
    columns = iter_columns(X) if is_dataframe(X) else ()
    return {
        index
        for index, column in enumerate(columns)
        if column.dtype in (nw.Categorical, nw.Enum)
    }


def _find_declared_categories(X: Any, learner: Any, data: Dataset) -> set[int]:
    """Return the indices of the columns that a parameter declares as categorical."""
    fit_params = data.get_fit_params()
    names = get_column_names(X) or []
    for params in (fit_params, *(params for _, params in iter_components(learner))):
        for name in _CATEGORY_PARAMS:
            columns = np.asarray(params.get(name))
            if columns.ndim != 1:  # None, or a string such as "from_dtype".
                continue
            if columns.dtype.kind == "b":
                columns = np.flatnonzero(columns)
            elif columns.dtype.kind not in "iu":
                columns = np.flatnonzero([each in columns.tolist() for each in names])
            return set(columns.tolist())
    return set()


def make_feature_encoding(X: Any, learner: Any, data: Dataset) -> FeatureEncoding:
    """Return the encoding of ``X``, which is the input of ``learner``."""
    imputer = SimpleImputer(strategy="median", add_indicator=True)
    if issparse(X):
        steps = [imputer] if np.isnan(X.data).any() else []
        return FeatureEncoding(steps, X.shape[1], is_sparse=True)
    if np.ndim(X) != 2:
        raise ValueError("X is not two-dimensional, and no pipeline step makes it so.")
    categorical = find_categorical_dtypes(X)
    categorical |= _find_declared_categories(X, learner, data)
    if not categorical and is_numeric(X):
        steps = [imputer] if np.isnan(np.asarray(X)).any() else []
        return FeatureEncoding(steps, np.shape(X)[1])

    numeric_columns = []
    text_columns: list[int] = []
    code_columns: list[int] = []
    feature_count = 0
    # Columns of any other type, such as dates, are dropped.
    for index, column in enumerate(np.asarray(X, dtype=object).T):
        strings = {value for value in column if isinstance(value, str)}
        is_number = not strings and any(
            isinstance(value, Real | np.bool_) and value == value for value in column
        )
        if strings or index in categorical:
            (code_columns if is_number else text_columns).append(index)
            feature_count += min(len(strings or set(column)), _MAX_CATEGORY_COUNT)
        elif is_number:
            numeric_columns.append(index)
            feature_count += 1
    # OneHotEncoder rejects mixed types and pandas' NA. Codes are cast to float, since
    # NaN would turn the string "1" into "1.0". Only a single column converts its NA.
    text_encoder = _make_encoder(np.asarray, dtype=str)
    code_encoder = _make_encoder(check_array, dtype=float, ensure_all_finite=False)
    transformers = [
        ("numbers", imputer, numeric_columns),
        ("text", text_encoder, text_columns),
        *((f"codes_{index}", code_encoder, [index]) for index in code_columns),
    ]
    steps = [ColumnTransformer(transformers, sparse_threshold=0)]
    return FeatureEncoding(steps, feature_count)


def _make_encoder(convert: Callable[..., Any], **arguments: Any) -> Pipeline:
    return make_pipeline(
        FunctionTransformer(convert, kw_args=arguments),
        OneHotEncoder(handle_unknown="ignore", max_categories=_MAX_CATEGORY_COUNT),
    )
