"""The exact distributions of empirical risk and leave-one-out, on random labels."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.signal import fftconvolve
from scipy.stats import poisson

from skbv._utils._result import Result
from skbv.theory._cells import compute_binomial_pmf
from skbv.theory._validation import check_count

_MAX_CELLS = 10**6
_MAX_ROWS_PER_CELL = 10**4


@dataclass(frozen=True, repr=False, eq=False)
class EstimateDeviation(Result):
    """What `estimate_deviation` returns.

    Attributes
    ----------
    empirical : float
        The standard deviation of the empirical risk over training sets.
    loo : float
        That of the leave-one-out estimate.
    n_cells, n_samples : int
        The size of the problem.

    Examples
    --------
    >>> from skbv.theory import estimate_deviation
    >>> deviation = estimate_deviation(n_cells=10, n_samples=100)
    >>> round(deviation.loo / deviation.empirical, 1)
    2.8
    """

    empirical: float
    loo: float
    n_cells: int
    n_samples: int

    def _get_title(self) -> str:
        return f"Exact deviations: {self.n_cells} cells, {self.n_samples} rows"

    def _get_columns(self) -> dict[str, Any]:
        return {"estimate": ["empirical", "loo"], "std": [self.empirical, self.loo]}


@dataclass(frozen=True, repr=False, eq=False)
class Law(Result):
    """The distribution of one estimate of risk over training sets.

    Attributes
    ----------
    values : ndarray of shape (n_values,)
        The values that the estimate takes, in ascending order.
    probabilities : ndarray of shape (n_values,)
        Their probabilities.
    mean, std : float
        The mean and the standard deviation.

    Examples
    --------
    >>> from skbv.theory import estimate_distribution
    >>> law = estimate_distribution(n_cells=1, n_samples=2).empirical
    >>> law.values, law.probabilities
    (array([0. , 0.5]), array([0.5, 0.5]))
    """

    values: np.ndarray
    probabilities: np.ndarray
    mean: float
    std: float

    def _get_title(self) -> str:
        return f"Law with mean {self.mean:.4g} and standard deviation {self.std:.4g}"

    def _get_columns(self) -> dict[str, Any]:
        return {"value": self.values, "probability": self.probabilities}


@dataclass(frozen=True, repr=False, eq=False)
class EstimateDistribution(Result):
    """What `estimate_distribution` and `simulate_distribution` return.

    Attributes
    ----------
    empirical : Law
        The distribution of the empirical risk.
    loo : Law
        The distribution of the leave-one-out estimate.
    n_samples : int
        The number of training rows.
    n_trials : int or None
        The number of simulated training sets, or None for exact distributions.

    Examples
    --------
    >>> from skbv.theory import estimate_distribution
    >>> round(estimate_distribution(n_cells=15, n_samples=30).loo.mean, 6)
    0.5
    """

    empirical: Law
    loo: Law
    n_samples: int
    n_trials: int | None

    def _get_title(self) -> str:
        source = "exact" if self.n_trials is None else f"{self.n_trials} trials"
        return f"Estimates of risk from {self.n_samples} rows ({source})"

    def _get_columns(self) -> dict[str, Any]:
        return {
            "estimate": ["empirical", "loo"],
            "mean": [self.empirical.mean, self.loo.mean],
            "std": [self.empirical.std, self.loo.std],
        }

    def _get_notes(self) -> list[str]:
        return ["Labels are fair coins, so the true risk is 0.5."]


def estimate_deviation(n_cells: int, n_samples: int) -> EstimateDeviation:
    """Compute the exact standard deviations of empirical risk and leave-one-out.

    The classifier is a histogram over equally likely cells, and labels are fair
    coins. A row whose removal leaves its cell tied or empty is half an error.

    Parameters
    ----------
    n_cells : int
        The number of cells, at most ``10**6``.
    n_samples : int
        The number of training rows, at most 10,000 times `n_cells`.

    Returns
    -------
    EstimateDeviation
        Both deviations.

    Examples
    --------
    >>> from skbv.theory import estimate_deviation
    >>> deviation = estimate_deviation(n_cells=10, n_samples=100)
    >>> print(f"{deviation.empirical:.3f} {deviation.loo:.3f}")
    0.030 0.083
    """
    n_cells = check_count(n_cells, "n_cells", maximum=_MAX_CELLS)
    n_samples = check_count(
        n_samples, "n_samples", maximum=_MAX_ROWS_PER_CELL * n_cells
    )
    sizes, size_probabilities = compute_binomial_pmf(n_samples, 1 / n_cells)
    # The moments of a cell's two error counts, given its size.
    means = np.zeros((len(sizes), 2))
    variances = np.zeros_like(means)
    for index, size in enumerate(sizes):
        error_counts, probabilities = _compute_error_counts(size)
        means[index] = probabilities @ error_counts
        variances[index] = probabilities @ (error_counts - means[index]) ** 2
    # The sizes have a fixed sum, so subtracting half of each changes no variance. It
    # avoids cancellation between the variances and the covariances.
    means -= sizes[:, np.newaxis] / 2
    means -= size_probabilities @ means
    # The expected total of all other cells, given the size of this one.
    other_totals = np.zeros_like(means)
    for index, size in enumerate(sizes if n_cells > 1 else []):
        other_sizes, probabilities = compute_binomial_pmf(
            n_samples - size, 1 / (n_cells - 1)
        )
        other_means = means.take(other_sizes - sizes[0], axis=0, mode="clip")
        other_totals[index] = (n_cells - 1) * probabilities @ other_means
    # The law of total variance, for the sum over n_cells exchangeable cells.
    second_moments = variances + means * (means + other_totals)
    total_variances = n_cells * size_probabilities @ second_moments
    empirical, loo = np.sqrt(total_variances.clip(min=0)) / n_samples
    return EstimateDeviation(float(empirical), float(loo), n_cells, n_samples)


def estimate_distribution(n_cells: int, n_samples: int) -> EstimateDistribution:
    """Compute the exact distributions of empirical risk and of leave-one-out.

    The setting is that of `estimate_deviation`. Values with a probability below
    1e-14 are omitted.

    Parameters
    ----------
    n_cells : int
        The number of cells, at most ``10**6``.
    n_samples : int
        The number of training rows, at most 1000.

    Returns
    -------
    EstimateDistribution
        Both distributions.

    Examples
    --------
    >>> from skbv.theory import estimate_distribution
    >>> laws = estimate_distribution(n_cells=10, n_samples=100)
    >>> print(f"{laws.empirical.mean:.3f} {laws.loo.mean:.3f}")
    0.375 0.500
    """
    n_cells = check_count(n_cells, "n_cells", maximum=_MAX_CELLS)
    n_samples = check_count(n_samples, "n_samples", maximum=1000)
    # Poissonization: independent Poisson cell sizes are multinomial given their total.
    # So convolve one cell's joint pmf of (size, twice the error count) over the cells,
    # and condition on a total size of n_samples.
    joint_pmfs = np.zeros((2, n_samples + 1, 2 * n_samples + 1))
    size_probabilities = poisson.pmf(np.arange(n_samples + 1), n_samples / n_cells)
    for size, size_probability in enumerate(size_probabilities):
        error_counts, probabilities = _compute_error_counts(size)
        for pmf, counts in zip(joint_pmfs, error_counts.T, strict=True):
            columns = (2 * counts).astype(int)
            np.add.at(pmf[size], columns, size_probability * probabilities)
    values = np.arange(2 * n_samples + 1) / (2 * n_samples)
    empirical, loo = (
        make_law(values, _compute_convolution_power(pmf, n_cells)[-1])
        for pmf in joint_pmfs
    )
    return EstimateDistribution(empirical, loo, n_samples, n_trials=None)


def make_law(values: np.ndarray, weights: np.ndarray) -> Law:
    """Normalize the weights, and drop those that are only rounding error."""
    is_kept = weights > 1e-14 * weights.sum()
    values = values[is_kept]
    probabilities = weights[is_kept] / weights[is_kept].sum()
    mean = float(probabilities @ values)
    std = math.sqrt(probabilities @ (values - mean) ** 2)
    return Law(values, probabilities, mean, std)


def _compute_error_counts(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a cell's (training, leave-one-out) error counts and their pmf."""
    positive_counts, probabilities = compute_binomial_pmf(size, 0.5)
    minority = np.minimum(positive_counts, size - positive_counts)
    majority = size - minority
    # A held-out majority row is an error in a tied cell, and half an error if its
    # class leads by one.
    loo = minority + majority * np.clip(1 - (majority - minority) / 2, 0, None)
    return np.column_stack([minority, loo]), probabilities


def _compute_convolution_power(pmf: np.ndarray, exponent: int) -> np.ndarray:
    """Convolve `exponent` factors of `pmf`, by repeated squaring."""
    if exponent == 1:
        return pmf
    half_power = _compute_convolution_power(pmf, exponent // 2)
    power = _convolve_pmfs(half_power, half_power)
    return _convolve_pmfs(power, pmf) if exponent % 2 else power


def _convolve_pmfs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Convolve two joint pmfs whose row 0, the empty cell, is zero except at [0, 0].

    With many cells that entry dominates. It bypasses the FFT, whose rounding error is
    relative to the largest entry and doubles with each squaring.
    """
    row_count, column_count = first.shape
    result = first[0, 0] * second
    result[1:] += second[0, 0] * first[1:]
    result[2:] += fftconvolve(first[1:], second[1:])[: row_count - 2, :column_count]
    return result
