from itertools import product
from math import comb, log2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import poisson

from skbv.theory import capacity_ratio, discrete_bias, discrete_bias_limit, vc_bias


@pytest.mark.parametrize(("n_cells", "n_samples"), [(1, 1), (1, 8), (2, 5), (4, 4)])
def test_discrete_bias_matches_enumeration(n_cells, n_samples):
    errors = [
        np.bincount(rows, minlength=2 * n_cells).reshape(-1, 2).min(axis=1).sum()
        for rows in product(range(2 * n_cells), repeat=n_samples)
    ]
    expected = 0.5 - np.mean(errors) / n_samples
    assert discrete_bias(n_cells, n_samples) == pytest.approx(expected, abs=1e-14)


@given(st.integers(1, 3000))
def test_one_cell_has_the_bias_of_a_random_walk(n_samples):
    expected = comb(n_samples - 1, (n_samples - 1) // 2) / 2**n_samples
    assert discrete_bias(1, n_samples) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("ratio", [0.1, 1, 5, 2000])
def test_discrete_bias_tends_to_its_limit(ratio):
    finite = discrete_bias(10**6, int(ratio * 10**6))
    assert finite == pytest.approx(discrete_bias_limit(ratio), rel=1e-5)


@given(st.floats(0, 30))
def test_limit_is_a_poisson_sum(ratio):
    terms = [comb(k, k // 2) / 2 ** (k + 1) for k in range(150)]
    expected = poisson.pmf(range(150), ratio) @ terms
    assert discrete_bias_limit(ratio) == pytest.approx(expected)


def test_ratios_accept_arrays_zero_and_infinity():
    np.testing.assert_array_equal(discrete_bias_limit([[0, np.inf]]), [[0.5, 0]])
    np.testing.assert_allclose(vc_bias([0, 2 * np.log(2), np.inf]), [np.inf, 0.5, 0])
    assert isinstance(vc_bias(2), float)
    assert isinstance(discrete_bias_limit(2), float)


@given(st.integers(1, 500), st.integers(1, 600))
def test_linear_capacity_counts_labelings(n_samples, n_features):
    count = 2 * sum(comb(n_samples - 1, k) for k in range(n_features + 1))
    ratio = capacity_ratio(n_samples, n_features=n_features)
    assert ratio == pytest.approx(n_samples / log2(count))


def test_discrete_capacity_counts_occupied_cells():
    occupied = len(set(np.random.default_rng(0).integers(50_000, size=75_000)))
    ratio = capacity_ratio(75_000, n_cells=50_000)
    assert ratio == pytest.approx(75_000 / occupied, rel=0.01)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: discrete_bias(0, 5), ValueError, "n_cells must be >= 1; got 0"),
        (lambda: discrete_bias(2, 5.5), TypeError, "n_samples .* integer; got 5.5"),
        (lambda: discrete_bias(True, 5), TypeError, "n_cells .* got True"),
        (
            lambda: discrete_bias(2, 10**13),
            ValueError,
            "n_samples must be <= 1,0.* 10,0",
        ),
        (
            lambda: discrete_bias_limit([1, -2]),
            ValueError,
            "ratio must be >= 0; got -2",
        ),
        (lambda: vc_bias(np.nan), ValueError, "capacity_ratio .* got nan"),
        (lambda: vc_bias("2"), TypeError, "capacity_ratio .* got '2'"),
        (lambda: capacity_ratio(9), ValueError, "exactly one"),
        (lambda: capacity_ratio(9, n_cells=2, n_features=2), ValueError, "exactly one"),
    ],
)
def test_invalid_arguments_raise(call, error, message):
    with pytest.raises(error, match=message):
        call()
