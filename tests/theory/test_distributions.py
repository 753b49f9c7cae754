from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from joblib import parallel_config
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

from skbv.theory import (
    HistogramClassifier,
    discrete_bias,
    estimate_deviation,
    estimate_distribution,
    simulate_distribution,
)

# Nedel'ko's second table: cells, rows, and the two deviations.
DEVIATIONS = [
    (2, 4, 0.151, 0.3),
    (3, 9, 0.1, 0.22),
    (4, 16, 0.075, 0.174),
    (5, 25, 0.06, 0.146),
    (6, 36, 0.05, 0.126),
    (7, 49, 0.043, 0.111),
    (8, 64, 0.038, 0.099),
    (9, 81, 0.033, 0.09),
    (10, 100, 0.03, 0.083),
    (12, 144, 0.025, 0.071),
    (15, 225, 0.02, 0.06),
    (17, 289, 0.018, 0.054),
    (20, 400, 0.015, 0.047),
]


@pytest.mark.parametrize(("n_cells", "n_samples", "empirical", "loo"), DEVIATIONS)
def test_published_deviations(n_cells, n_samples, empirical, loo):
    deviation = estimate_deviation(n_cells, n_samples)
    actual = [deviation.empirical, deviation.loo]
    assert actual == pytest.approx([empirical, loo], abs=0.0006)
    laws = estimate_distribution(n_cells, n_samples)
    assert [laws.empirical.std, laws.loo.std] == pytest.approx(actual, abs=1e-10)


def compute_row_error(row, train):
    cell, label = row
    return (1 + np.sign(train.count((cell, 1 - label)) - train.count(row))) / 2


@pytest.mark.parametrize(("n_cells", "n_samples"), [(1, 1), (1, 7), (2, 5), (3, 4)])
def test_distributions_match_enumeration(n_cells, n_samples):
    samples = list(product(product(range(n_cells), [0, 1]), repeat=n_samples))
    totals = {
        "empirical": [sum(compute_row_error(row, s) for row in s) for s in samples],
        "loo": [
            sum(compute_row_error(row, s[:i] + s[i + 1 :]) for i, row in enumerate(s))
            for s in samples
        ],
    }
    laws = estimate_distribution(n_cells, n_samples)
    deviation = estimate_deviation(n_cells, n_samples)
    for name, errors in totals.items():
        law = getattr(laws, name)
        values, counts = np.array(sorted(Counter(errors).items())).T
        np.testing.assert_allclose(law.values, values / n_samples)
        np.testing.assert_allclose(law.probabilities, counts / len(samples))
        assert getattr(deviation, name) == pytest.approx(np.std(errors) / n_samples)


@given(st.integers(1, 10**6) | st.integers(1, 9), st.integers(1, 40))
@example(n_cells=2**19 - 1, n_samples=1)
def test_distributions_have_the_known_moments(n_cells, n_samples):
    laws = estimate_distribution(n_cells, n_samples)
    bias = discrete_bias(n_cells, n_samples)
    assert laws.empirical.mean == pytest.approx(0.5 - bias, abs=1e-9)
    assert laws.loo.mean == pytest.approx(0.5, abs=1e-9)
    deviation = estimate_deviation(n_cells, n_samples)
    assert laws.loo.std == pytest.approx(deviation.loo, abs=1e-6)


def test_large_cells_give_half_normal_errors():
    expected = np.sqrt((1 - 2 / np.pi) / 3000) / 2
    assert estimate_deviation(3, 3000).empirical == pytest.approx(expected, rel=1e-3)


def test_simulated_majority_vote_has_the_law_of_one_cell():
    # With four rows in one cell, leaving one out never makes a tie.
    exact = estimate_distribution(1, 4)
    simulated = simulate_distribution(
        HistogramClassifier(n_bins=1), 2, 4, n_trials=400, random_state=0
    )
    for law, truth in [
        (simulated.empirical, exact.empirical),
        (simulated.loo, exact.loo),
    ]:
        np.testing.assert_allclose(law.values, truth.values)
        np.testing.assert_allclose(law.probabilities, truth.probabilities, atol=0.08)
    assert "400 trials" in repr(simulated)


def test_simulation_accepts_one_class_training_sets():
    laws = simulate_distribution(
        LogisticRegression(), 1, 2, n_trials=20, random_state=0
    )
    assert laws.loo.values.tolist() == [0, 1]


def test_simulation_depends_on_seed_and_not_on_n_jobs():
    def run_seeded(**options):
        random_classifier = make_pipeline(DummyClassifier(strategy="uniform"))
        return simulate_distribution(
            random_classifier, 1, 6, n_trials=8, **options
        ).to_dict()

    with parallel_config(backend="threading"):
        assert (
            run_seeded(random_state=0)
            == run_seeded(random_state=0, n_jobs=2)
            != run_seeded(random_state=1)
        )


def test_results_print():
    assert "loo" in repr(estimate_deviation(2, 4))
    assert "probability" in repr(estimate_distribution(2, 4).loo)


def test_invalid_arguments_raise():
    with pytest.raises(ValueError, match="n_samples must be <= 1,000; got 1,001"):
        estimate_distribution(2, 1001)
    with pytest.raises(ValueError, match="n_samples must be <= 20,000; got 20,001"):
        estimate_deviation(2, 20_001)
    for estimator in [LinearRegression(), LogisticRegression, "tree"]:
        with pytest.raises(TypeError, match=r"must be an instance of a .* classifier"):
            simulate_distribution(estimator, 2, 10)
    with pytest.raises(ValueError, match="n_trials must be >= 2; got 1"):
        simulate_distribution(DummyClassifier(), 2, 10, n_trials=1)
