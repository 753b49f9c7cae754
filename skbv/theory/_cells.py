"""The contribution of one histogram cell to the expected risks."""

import numpy as np
from scipy.special import betainc, poch
from scipy.stats import binom


def compute_binomial_pmf(
    trial_count: int, probability: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the binomial support, without its negligible tails, and its pmf."""
    mean = trial_count * probability
    half_width = 9 * np.sqrt(mean * (1 - probability)) + 25
    support = np.arange(
        max(0, int(mean - half_width)), min(trial_count, int(mean + half_width)) + 1
    )
    return support, binom.pmf(support, trial_count, probability)


def compute_cell_risks(
    mass: float, noise: float, n_samples: int
) -> tuple[float, float]:
    """Return a cell's contributions to the expected empirical risk and expected risk.

    `noise` is the probability p of the cell's minority class. Ties are broken at
    random.
    """
    sizes, size_probabilities = compute_binomial_pmf(n_samples, mass)
    # A majority vote of 2m - 1 rows errs as often as one of 2m rows: with probability
    # I_p(m, m), the regularized incomplete beta function.
    half_sizes = (sizes + 1) // 2
    # P(2m rows tie) = comb(2m, m) (p (1 - p))^m.
    tie_probabilities = (4 * noise * (1 - noise)) ** half_sizes / (
        np.sqrt(np.pi) * poch(half_sizes + 0.5, 0.5)
    )
    # One more row changes the vote only by breaking a tie, which gives a recurrence.
    margin = 1 - 2 * noise
    decrements = np.where(sizes % 2 == 0, margin / 2 * tie_probabilities, 0)
    first_vote_error = betainc(half_sizes[0], half_sizes[0], noise) if sizes[0] else 0.5
    vote_errors = first_vote_error - (np.cumsum(decrements) - decrements)
    risks = noise + margin * vote_errors
    # E[min(a, b)] for class counts a and b. It is exactly 0 in a pure or one-row cell.
    error_counts = np.where(
        (sizes > 1) & (noise > 0), sizes * risks - half_sizes * tie_probabilities, 0
    )
    return (
        float(size_probabilities @ error_counts) / n_samples,
        mass * float(size_probabilities @ risks),
    )


def compute_fair_cell_empirical_risk(mass: float, n_samples: int) -> float:
    """Return the contribution of a fair cell: one with equally likely classes."""
    return compute_cell_risks(mass, 0.5, n_samples)[0]


def compute_uniform_empirical_risk(n_cells: float, n_samples: int) -> float:
    """Return the expected empirical risk of equally likely fair cells."""
    return n_cells * compute_fair_cell_empirical_risk(1 / n_cells, n_samples)
