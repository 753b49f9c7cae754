import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from skbv import bias_variance
from skbv._decomposition._training_variance import ReplicateVariance
from skbv.datasets import make_noisy_regression

TERMS = ("error", "bias", "variance")


@pytest.mark.parametrize("model", [Ridge(), KNeighborsRegressor(3)])
def test_out_of_bag_errors_match_the_std_over_data_sets(model):
    results = [
        bias_variance(
            model, *make_noisy_regression(120, random_state=seed)[:2], random_state=seed
        )
        for seed in range(60)
    ]
    for term in TERMS:
        observed_std = np.std([getattr(result, term) for result in results], ddof=1)
        reported = np.mean([result.standard_error[term] for result in results])
        assert 0.8 < reported / observed_std < 2.5


def test_standard_errors_on_test_rows_exclude_training_set_variance():
    X, y, _ = make_noisy_regression(200, random_state=0)
    result = bias_variance(Ridge(), X[:100], y[:100], X[100:], y[100:], random_state=0)
    expected = result.pointwise["variance"].std(ddof=1) / 10
    assert result.standard_error["variance"] == pytest.approx(expected)
    assert any("exclude training-set variance" in note for note in result.notes)
    assert "exclude" not in repr(bias_variance(Ridge(), X, y, random_state=0))


@pytest.mark.parametrize("group_size", [1, 10])
@pytest.mark.parametrize("shared", [0, 0.3])
def test_common_std_excludes_independent_components(group_size, shared):
    rng = np.random.default_rng(0)
    groups = np.arange(200) // group_size
    differences = rng.normal(size=(5000, 200))[:, groups] + rng.normal(
        0, shared, (5000, 1)
    )
    variance = ReplicateVariance(
        np.full(200, 1 / 200), groups if group_size > 1 else None
    )
    for rows in (slice(0, 75), slice(75, 200)):
        variance.add(differences[:, rows], rows)
    assert variance.compute_common_std(differences.mean(axis=1)) ** 2 == pytest.approx(
        shared**2, abs=0.005
    )


@pytest.mark.parametrize("n_test_rows", [0, 20_000])
def test_auto_stops_early_and_near_the_limit(n_test_rows):
    X, y, _ = make_noisy_regression(300 + n_test_rows, random_state=0)
    test_rows = (X[300:], y[300:]) if n_test_rows else ()
    arguments = KNeighborsRegressor(3), X[:300], y[:300]
    result = bias_variance(*arguments, *test_rows, n_resamples="auto", random_state=0)
    limit = bias_variance(*arguments, *test_rows, n_resamples=200, random_state=1)
    errors = bias_variance(*arguments, random_state=0).standard_error
    assert result.n_resamples <= 32
    for term in TERMS:
        assert abs(getattr(result, term) - getattr(limit, term)) < errors[term]


def test_auto_continues_while_monte_carlo_error_dominates():
    # Two coefficients vary little between data sets, and much between replicates.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1))
    y = rng.normal(size=200)
    assert (
        bias_variance(Ridge(), X, y, n_resamples="auto", random_state=0).n_resamples
        > 64
    )


def test_standard_error_of_variance_includes_group_effects():
    groups = np.arange(400) // 10
    results = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, 2))
        y = rng.normal(size=400)
        y += 0.5 * rng.normal(size=40)[groups]
        results.append(bias_variance(Ridge(), X, y, groups=groups, random_state=seed))
    observed_std = np.std([result.variance for result in results], ddof=1)
    reported = np.mean([result.standard_error["variance"] for result in results])
    assert 0.8 < reported / observed_std < 2
