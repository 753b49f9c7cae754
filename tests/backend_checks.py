"""Comparisons of a fast path with real fits. Each returns the algorithm that ran."""

from dataclasses import replace

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

from skbv import BiasVarianceEstimator
from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import PredictionCollector
from skbv._engine._engine import run_resamples
from skbv._engine._leave_one_out import predict_leave_one_out
from skbv._problem._planning import make_resampling_plan
from skbv._problem._problem import make_problem

ALGORITHMS = ("auto", "refit")

scalers = st.one_of(
    st.builds(StandardScaler, with_mean=st.booleans(), with_std=st.booleans()),
    st.builds(MinMaxScaler, st.sampled_from([(0, 1), (-2, 3)])),
    st.builds(MaxAbsScaler),
    st.builds(
        RobustScaler,
        with_centering=st.booleans(),
        quantile_range=st.sampled_from([(25.0, 75.0), (10, 60)]),
        unit_variance=st.booleans(),
    ),
    st.just("passthrough"),
)
imputers = st.builds(
    SimpleImputer,
    strategy=st.sampled_from(["mean", "median", "most_frequent", "constant"]),
    fill_value=st.sampled_from([None, -1.0]),
    add_indicator=st.booleans(),
)
encoders = st.builds(
    OneHotEncoder,
    handle_unknown=st.sampled_from(["ignore", "infrequent_if_exist"]),
    drop=st.sampled_from([None, "first", "if_binary"]),
    min_frequency=st.sampled_from([None, None, 4, 0.2]),
    max_categories=st.sampled_from([None, None, 1, 3]),
    sparse_output=st.just(False),
)


def assert_same(actual, expected, tolerance):
    assert actual.shape == expected.shape
    if expected.dtype.kind == "f":
        scale = max(np.std(expected), 1e-300)
        assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)
    else:
        assert_array_equal(actual, expected)


def check_replicates(
    model, X, y, X_test, *, response="predict", tolerance=1e-8, params=None, **options
):
    """Compare a wrapper's replicates, within a fraction of the responses' spread."""
    options = {"n_resamples": 6, "oob": False, "random_state": 0} | options
    fast, refits = (
        BiasVarianceEstimator(model, algorithm=algorithm, **options).fit(
            X, y, **(params or {})
        )
        for algorithm in ALGORITHMS
    )
    assert_same(
        fast.predict_resamples(X_test, response_method=response),
        refits.predict_resamples(X_test, response_method=response),
        tolerance,
    )
    return fast._replicates.run.get_algorithm()


def collect_predictions(models, X, y, X_test, responses=("predict",), **options):
    """Return all replicates' responses in one list, and each model's algorithm."""
    problem = make_problem(models, X, y, **{"random_state": 0} | options)
    problem = replace(problem, evaluation=EvaluationData(X_test, problem.data.target))
    collectors = [PredictionCollector(responses) for _ in models]
    plan = make_resampling_plan(problem)
    run = run_resamples(problem, plan, [[collector] for collector in collectors])
    arrays = [a for c in collectors for values in c.values for a in values.values()]
    return arrays, [run.get_algorithm(index) for index in range(len(models))]


def check_models(models, *arguments, tolerance=1e-8, n_resamples=3, **options):
    """Compare models that are fitted together, and that know their test rows."""
    (expected, _), (actual, algorithms) = (
        collect_predictions(
            models, *arguments, algorithm=name, n_resamples=n_resamples, **options
        )
        for name in reversed(ALGORITHMS)
    )
    for pair in zip(actual, expected, strict=True):
        assert_same(*pair, tolerance)
    return algorithms


def check_leave_one_out(model, X, y, *, response="predict", tolerance=1e-8, **options):
    (actual, algorithm), (expected, _) = (
        predict_leave_one_out(
            make_problem([model], X, y, algorithm=name, random_state=0, **options),
            [response],
        )
        for name in ALGORITHMS
    )
    assert_same(actual[response], expected[response], tolerance)
    return algorithm


def make_frame(row_count=60, seed=0):
    """Return incomplete rows with rare categories, a target, and test rows.

    The test rows have a new category, and a missing value in a complete column.
    """
    rng = np.random.default_rng(seed)
    length = row_count + 20
    towns = ["north", "south", "east", "west", "harbor"]
    frame = pd.DataFrame(
        {
            "size": rng.lognormal(size=length),
            "age": rng.normal(5, 2, length).round(),
            "count": rng.poisson(2, length).astype(float),
            "town": rng.choice(towns, length, p=[0.35, 0.35, 0.2, 0.07, 0.03]),
            "kind": rng.choice(["a", "b"], length),
            "grade": rng.integers(4, size=length),
            "flag": rng.integers(2, size=length),
        }
    )
    y = frame["size"] + frame.age / 2 + (frame.town == "east") + frame.grade % 2
    for name in "size", "age", "town":
        frame.loc[rng.random(length) < 0.15, name] = np.nan
    frame.loc[[0, length - 1], "town"] = "island"
    frame.loc[length - 2, ["town", "count"]] = "abroad", np.nan
    return (
        frame[:row_count],
        y[:row_count].to_numpy() + rng.normal(size=row_count),
        frame[row_count:],
    )


def make_mixed_pipeline(model, sparse_threshold=0):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (encoder, make_column_selector(dtype_exclude="number")),
        sparse_threshold=sparse_threshold,
    )
    return make_pipeline(columns, model)
