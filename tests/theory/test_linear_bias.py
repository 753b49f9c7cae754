from itertools import combinations

import numpy as np
import pytest
from joblib import parallel_config

from skbv.theory import ExactLinearClassifier, linear_bias
from skbv.theory._linear_bias import compute_min_errors
from skbv.theory._pivots import iter_pivot_batches

# Nedel'ko's first table (features, rows, capacity ratio, bias), then the bias
# recomputed independently, with a standard error of at most 0.001.
TABLE = [
    (1, 3, 1.16, 0.4, 0.4167),
    (1, 5, 1.5, 0.36, 0.35),
    (1, 10, 2.31, 0.27, 0.2641),
    (1, 20, 3.75, 0.2, 0.196),
    (1, 50, 7.53, 0.13, 0.13),
    (1, 100, 13.08, 0.095, 0.093),
    (2, 4, 1.05, 0.47, 0.4688),
    (2, 10, 1.53, 0.357, 0.349),
    (2, 20, 2.33, 0.27, 0.267),
    (2, 50, 4.44, 0.18, 0.179),
    (2, 100, 7.53, 0.13, 0.131),
    (3, 5, 1.019, 0.48, 0.4875),
    (3, 10, 1.247, 0.41, 0.407),
    (3, 20, 1.79, 0.32, 0.319),
    (3, 50, 3.28, 0.22, 0.218),
    (3, 100, 5.46, 0.162, 0.161),
    (4, 6, 1.008, 0.498, 0.4948),
    (4, 10, 1.111, 0.45, 0.448),
    (4, 20, 1.5, 0.355, 0.359),
    (4, 50, 2.66, 0.249, 0.25),
    (5, 7, 1.003, 0.499, 0.4978),
    (5, 10, 1.044, 0.476, 0.474),
    (5, 20, 1.33, 0.398, 0.392),
    (5, 50, 2.27, 0.275, 0.277),
]


@pytest.mark.parametrize(("d", "N", "ratio", "published", "recomputed"), TABLE)
def test_published_table(d, N, ratio, published, recomputed):
    result = linear_bias(d, N, random_state=0)
    assert result.capacity_ratio == pytest.approx(ratio, abs=0.01)
    assert result.standard_error < 0.01
    assert abs(result.value - recomputed) <= 4 * result.standard_error + 0.002


@pytest.mark.parametrize("d", [1, 2, 4])
def test_two_rows_more_than_features_have_a_closed_form(d):
    result = linear_bias(d, d + 2, n_trials=20_000, random_state=0)
    expected = 1 / 2 - 1 / (2 ** (d + 1) * (d + 2))
    assert abs(result.value - expected) < 4 * result.standard_error


def test_shattered_samples_have_no_errors():
    result = linear_bias(7, 8, n_trials=2)
    assert (result.value, result.standard_error) == (0.5, 0)
    assert "2 labelings" in repr(result)


@pytest.mark.parametrize(("d", "N"), [(1, 127), (1, 128), (2, 300), (3, 30), (5, 14)])
def test_shared_search_agrees_with_the_classifier(d, N):
    rng = np.random.default_rng(0)
    X = rng.random((N, d))
    signs = rng.choice([-1, 1], size=(N, 8))
    signs[:, 0] = np.where(X[:, 0] > 0.5, 1, -1)
    expected = [ExactLinearClassifier().fit(X, y).n_errors_ for y in signs.T]
    assert compute_min_errors(X, signs).tolist() == expected


@pytest.mark.parametrize("n_pivots", range(6))
def test_pivots_cover_every_hyperplane(n_pivots):
    pivot_sets = {
        tuple(row) for batch in iter_pivot_batches(11, n_pivots, 3) for row in batch
    }
    for rows in combinations(range(11), n_pivots + 1):
        assert pivot_sets.intersection(combinations(rows, n_pivots))


def test_standard_error_matches_std_over_seeds():
    results = [linear_bias(1, 8, n_trials=200, random_state=seed) for seed in range(60)]
    spread = np.std([result.value for result in results], ddof=1)
    assert np.mean([r.standard_error for r in results]) == pytest.approx(
        spread, rel=0.3
    )


def test_result_depends_on_seed_and_not_on_n_jobs():
    def run_seeded(**options):
        return linear_bias(2, 12, n_trials=70, **options).to_dict()

    with parallel_config(backend="threading"):
        assert (
            run_seeded(random_state=0)
            == run_seeded(random_state=0, n_jobs=2)
            != run_seeded(random_state=1)
        )


def test_search_above_the_size_limit_raises():
    with pytest.raises(ValueError, match=r"1.02e\+10 steps, and the limit is 3.00e\+8"):
        linear_bias(6, 100)
