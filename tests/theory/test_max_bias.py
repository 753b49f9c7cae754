import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize
from scipy.special import comb

from skbv.theory import HistogramClassifier, discrete_bias, max_bias
from skbv.theory._capacity import estimate_capacity
from skbv.theory._cells import compute_cell_risks

# Cells, rows, empirical risk, a bias that is attained, and a relaxation on a grid.
BRACKETS = [
    (10, 20, 0, 0.0808, 0.0849),
    (10, 20, 0.05, 0.1316, 0.1355),
    (10, 20, 0.15, 0.2071, 0.2168),
    (10, 50, 0.1, 0.1008, 0.1035),
    (10, 50, 0.25, 0.1467, 0.1542),
]


def compute_trinomial_risks(mass, probability, n_samples):
    """Sum each cell's empirical risk and risk over all counts of its two classes."""
    a = np.reshape(mass, (-1, 1))
    p = np.reshape(probability, (-1, 1))
    size, ones = np.tril_indices(n_samples + 1)
    pmf = comb(n_samples, size) * comb(size, ones) * (1 - a) ** (n_samples - size)
    pmf = pmf * (a * p) ** ones * (a - a * p) ** (size - ones)
    predicts_one = (1 + np.sign(2 * ones - size)) / 2
    risk = a * pmf * (predicts_one * (1 - p) + (1 - predicts_one) * p)
    return pmf @ np.minimum(ones, size - ones) / n_samples, risk.sum(axis=1)


@given(st.floats(1e-6, 1), st.floats(0, 0.5), st.integers(1, 150))
def test_cell_risks_match_the_full_sum(mass, noise, n_samples):
    expected = np.ravel(compute_trinomial_risks(mass, noise, n_samples))
    np.testing.assert_allclose(
        compute_cell_risks(mass, noise, n_samples), expected, atol=1e-12
    )


@pytest.mark.parametrize(("n", "N", "empirical", "attained", "relaxed"), BRACKETS)
def test_value_lies_in_the_reference_bracket(n, N, empirical, attained, relaxed):
    result = max_bias(empirical, n, N)
    assert attained - 0.00005 <= result.value <= relaxed  # The table is rounded.
    assert result.upper == pytest.approx(relaxed, abs=0.0001)


@pytest.mark.parametrize(("n_cells", "n_samples"), [(1, 1), (1, 6), (10, 20), (40, 7)])
def test_uniform_distribution_is_worst_at_its_own_empirical_risk(n_cells, n_samples):
    bias = discrete_bias(n_cells, n_samples)
    result = max_bias(0.5 - bias, n_cells, n_samples)
    assert [result.value, result.upper] == pytest.approx([bias, bias])
    np.testing.assert_allclose(result.distribution.mass, 1 / n_cells, atol=1e-6)
    nearby = max_bias((0.5 - bias) * 0.9999, n_cells, n_samples)
    assert nearby.value == pytest.approx(bias, abs=1e-3)


@given(st.sampled_from(np.linspace(0, 1, 26)), st.integers(1, 40), st.integers(2, 40))
def test_distribution_attains_the_value(fraction, n_cells, n_samples):
    empirical = fraction * (0.5 - discrete_bias(1, n_samples))
    result = max_bias(empirical, n_cells, n_samples)
    mass = result.distribution.mass
    probability = result.distribution.probability
    assert len(mass) == n_cells
    assert mass.sum() == pytest.approx(1)
    risks = np.sum(compute_trinomial_risks(mass, probability, n_samples), axis=1)
    np.testing.assert_allclose(risks, [empirical, empirical + result.value], atol=1e-9)


@pytest.mark.parametrize("empirical", [0, 0.15])
def test_simulation_confirms_the_value(empirical):
    result = max_bias(empirical, n_cells=10, n_samples=20)
    law = result.distribution
    rng = np.random.RandomState(0)
    risks = []
    for _ in range(1000):
        X, y = law.sample(20, random_state=rng)
        X_test, y_test = law.sample(200, random_state=rng)
        predictions = (
            HistogramClassifier(random_state=rng).fit(X, y).predict(np.c_[:10])
        )
        risks.append(
            [np.mean(predictions[X.T] != y), np.mean(predictions[X_test.T] != y_test)]
        )
    gaps = np.mean(risks, axis=0) - [empirical, empirical + result.value]
    assert all(abs(gaps) <= 4 * np.std(risks, axis=0) / np.sqrt(1000))


@pytest.mark.parametrize("n_samples", [2, 7, 30])
def test_upper_matches_the_linear_program(n_samples):
    mass, noise = np.meshgrid(np.geomspace(1e-3, 1, 200), np.linspace(0, 0.5, 9))
    empirical, risk = compute_trinomial_risks(mass, noise, n_samples)
    for n_cells, fraction in [
        (1, 0.5),
        (3, 0),
        (3, 0.1),
        (10, 0.4),
        (10, 0.9),
        (60, 0.5),
    ]:
        target = fraction * (0.5 - discrete_bias(n_cells, n_samples))
        solution = linprog(
            -risk,
            A_ub=[np.ones(mass.size)],
            b_ub=[n_cells],
            A_eq=[mass.ravel(), 1e4 * empirical],
            b_eq=[1, 1e4 * target],
        )
        gap = max_bias(target, n_cells, n_samples).upper - (-solution.fun - target)
        assert -1e-8 < gap < 2e-4


@pytest.mark.parametrize(
    ("empirical", "n_cells", "n_samples"),
    [(0.0125, 2, 2), (0.005, 2, 6), (0.01, 3, 3), (0.1, 3, 12), (0.31, 3, 12)],
)
def test_unrestricted_search_finds_no_larger_bias(empirical, n_cells, n_samples):
    def compute_residuals(x):
        risks = np.sum(compute_trinomial_risks(*x.reshape(2, -1), n_samples), axis=1)
        return np.append(risks, x[:n_cells].sum()) - [empirical, empirical, 1]

    rng = np.random.default_rng(0)
    searches = [
        minimize(
            lambda x: -compute_residuals(x)[1],
            np.append(rng.dirichlet([1] * n_cells), rng.random(n_cells) / 2),
            method="SLSQP",
            bounds=[(0, 1)] * (2 * n_cells),
            constraints={"type": "eq", "fun": lambda x: compute_residuals(x)[::2]},
        )
        for _ in range(6)
    ]
    best = max(-search.fun for search in searches if search.success)
    assert max_bias(empirical, n_cells, n_samples).value >= best - 2e-4


def test_result_prints_and_exports():
    result = max_bias(0.1, 10, 50)
    assert "upper bound" in repr(result)
    assert result.distribution.to_frame().index.to_numpy().sum() == 10
    assert sum(result.to_dict()["distribution"]["mass"]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((0.4, 2, 2), ValueError, "empirical_risk must be <= 0.2[45].* got 0.4"),
        ((-0.1, 2, 2), ValueError, "empirical_risk must be >= 0; got -0.1"),
        (([0.1, 0.2], 2, 2), TypeError, "must be a scalar"),
        ((0.1, 10**7, 2), ValueError, "n_cells must be <= 1,000,000; got 10,000,000"),
    ],
)
def test_invalid_arguments_raise(arguments, error, message):
    with pytest.raises(error, match=message):
        max_bias(*arguments)


@pytest.mark.parametrize(("n_cells", "n_samples"), [(1, 9), (10, 50), (3000, 10**6)])
def test_capacity_recovers_a_histogram(n_cells, n_samples):
    uniform = 0.5 - discrete_bias(n_cells, n_samples)
    risk, cells = estimate_capacity(0.1, uniform, n_samples)
    assert cells == pytest.approx(n_cells)
    assert risk == pytest.approx(0.1 + max_bias(0.1, n_cells, n_samples).upper)


@given(st.floats(0, 1), st.floats(0, 1), st.integers(1, 10**5))
def test_capacity_estimate_is_bounded_and_monotone(empirical, random, n_samples):
    risk, cells = estimate_capacity(empirical, random, n_samples)
    assert empirical <= risk <= max(empirical, 0.5)
    assert estimate_capacity(empirical + 0.01, random, n_samples)[0] >= risk - 1e-9
    assert estimate_capacity(empirical, random + 0.01, n_samples)[1] <= cells


def test_capacity_estimate_is_continuous_at_its_edges():
    assert estimate_capacity(0, 0, 100) == (0.5, np.inf)
    assert estimate_capacity(0.2, 0.5, 100) == (0.2, 0)
    assert estimate_capacity(0.35, 0.3, 100)[0] == 0.5
    one_cell = 0.5 - discrete_bias(1, 100)
    for edge in [(0, 0), (0, 0.2), (0.3, 0.3), (0.2, one_cell), (0.2, 0.5)]:
        around = np.add(edge, [[0, 0], [1e-7, 0], [0, 1e-7], [-1e-7, 0], [0, -1e-7]])
        risks = [estimate_capacity(*point, 100)[0] for point in around.clip(min=0)]
        assert np.ptp(risks) < 1e-5
