import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from skbv import BiasVarianceEstimator, bias_variance, decompose
from skbv._utils._formatting import format_column


def get_printed_terms(result):
    return [line[:12].strip() for line in repr(result).splitlines()[2:5]]


def test_noise_is_printed_only_where_it_was_estimated():
    y = [1.0, 2.0]
    predictions = [[0.0, 2.0], [2.0, 4.0]]
    result = decompose(y, predictions)
    assert get_printed_terms(result) == ["error", "squared bias", "variance"]
    assert list(result.to_frame().index) == ["error", "noise", "bias", "variance"]
    assert "noise" in get_printed_terms(decompose(y, predictions, truth=y))
    assert "squared" not in repr(decompose(y, predictions, method="absolute_error"))


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        ([13.2149, 2.88, -0.0, np.nan], ["13.21", "2.88", "0.00", "-"]),
        ([0.5, 0.000123, 1e-17], ["0.50000", "0.00012", "0.00000"]),
        ([123456.7, 89.0], ["123,457", "89"]),
        ([3e-7, 1.5e-9], ["3.000e-07", "1.500e-09"]),
        (["a", 3, np.inf], ["a", "3", "inf"]),
    ],
)
def test_column_has_one_format(values, cells):
    assert format_column(values) == cells


def test_rows_keep_their_index():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, 2)), index=[f"id{i % 30}" for i in range(40)])
    y = rng.normal(size=40)
    test = X.iloc[:9] + 1
    model = BiasVarianceEstimator(Ridge(), random_state=0).fit(X, y)
    for result, index in [
        (bias_variance(Ridge(), X, y), X.index),
        (bias_variance(Ridge(), X, y, test, y[:9]), test.index),
        (model.decomposition_, X.index),
        (model.decompose_(method="absolute_error"), X.index),
        (model.decompose_(test, y[:9]), test.index),
        (decompose(X[0], [y, -y]), X.index),
        (decompose(y, [y, -y]), pd.RangeIndex(40)),
    ]:
        expected = pd.DataFrame(dict(result.pointwise), index=index)
        pd.testing.assert_frame_equal(result.to_frame(pointwise=True), expected)
