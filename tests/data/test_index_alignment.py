"""A per-row Series in another order than the rows is rejected."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import skbv

X, y, _ = skbv.datasets.make_noisy_regression(60, random_state=0)
ORDER = np.random.default_rng(0).permutation(60)
SHUFFLED = pd.DataFrame(X).iloc[ORDER]
VALUES = pd.Series(1 + np.arange(60) // 6)
OPTIONS = {"n_resamples": 4, "random_state": 0}


def compute_error(name, values):
    arguments = {name: values}
    if name == "params":
        arguments = {name: {"sample_weight": values}}
    elif name == "test_groups":
        arguments |= {"X_test": SHUFFLED + 1, "y_test": y}
    return skbv.bias_variance(Ridge(), SHUFFLED, y, **arguments, **OPTIONS).error


NAMES = ["groups", "sample_weight", "truth", "params", "test_groups"]


@pytest.mark.parametrize("name", NAMES)
def test_reordered_index_is_rejected(name):
    with pytest.raises(ValueError, match=r"different order.*\.loc\[X.index\]"):
        compute_error(name, VALUES)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("index", [ORDER, np.arange(100, 160)])
def test_aligned_or_unrelated_index_is_matched_by_position(name, index):
    expected = compute_error(name, VALUES.to_numpy())
    assert compute_error(name, VALUES.set_axis(index)) == expected
