"""The bias of empirical risk as a function of sample size and capacity."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import i0e, i1e, logsumexp

from skbv.theory._cells import compute_uniform_empirical_risk
from skbv.theory._validation import check_count, check_non_negative


def discrete_bias(n_cells: int, n_samples: int) -> float:
    """Compute the exact bias of a histogram classifier's empirical risk.

    The cells are equally likely and the labels are fair coins, so every rule has
    risk 1/2. No other distribution gives a larger bias.

    Parameters
    ----------
    n_cells : int
        The number of cells, in each of which the majority label is predicted.
    n_samples : int
        The number of training rows, at most ``10**12``.

    Returns
    -------
    float
        1/2 less the expected empirical risk.

    Examples
    --------
    >>> from skbv.theory import discrete_bias
    >>> round(discrete_bias(n_cells=10, n_samples=50), 4)
    0.1742
    """
    n_cells = check_count(n_cells, "n_cells")
    n_samples = check_count(n_samples, "n_samples", maximum=10**12)
    return 0.5 - compute_uniform_empirical_risk(n_cells, n_samples)


def discrete_bias_limit(ratio: ArrayLike) -> Any:
    """Compute the limit of `discrete_bias` as cells and rows grow in proportion.

    Parameters
    ----------
    ratio : float or array-like
        The mean number of rows in a cell, ``M = n_samples / n_cells``.

    Returns
    -------
    float or ndarray
        ``exp(-M) * (I0(M) + I1(M)) / 2``, with modified Bessel functions.

    Examples
    --------
    >>> from skbv.theory import discrete_bias_limit
    >>> discrete_bias_limit([0, 1, 5]).round(4)
    array([0.5   , 0.3368, 0.1738])
    """
    ratio = check_non_negative(ratio, "ratio")
    return (i0e(ratio) + i1e(ratio)) / 2


def vc_bias(capacity_ratio: ArrayLike) -> Any:
    """Compute Vapnik and Chervonenkis's estimate of the bias.

    Parameters
    ----------
    capacity_ratio : float or array-like
        Rows per bit of capacity, ``M'``, as `capacity_ratio` gives it.

    Returns
    -------
    float or ndarray
        ``sqrt(log(2) / (2 * M'))``. It is not capped at 1/2.

    Examples
    --------
    >>> from skbv.theory import capacity_ratio, vc_bias
    >>> print(f"{vc_bias(capacity_ratio(50, n_cells=10)):.4f}")
    0.2624
    """
    ratio = check_non_negative(capacity_ratio, "capacity_ratio")
    with np.errstate(divide="ignore"):
        return np.sqrt(np.log(2) / (2 * ratio))


def capacity_ratio(
    n_samples: int, *, n_cells: int | None = None, n_features: int | None = None
) -> float:
    """Compute the number of rows per bit of a classifier's capacity.

    The capacity is the base-2 logarithm of the number of ways in which the
    classifier can label the sample. Give either `n_cells` or `n_features`.

    Parameters
    ----------
    n_samples : int
        The number of training rows, ``N``.
    n_cells : int, optional
        For a histogram classifier, whose capacity is the number of occupied
        cells. The ratio is its limit ``M / (1 - exp(-M))``, at ``M = N / n_cells``.
    n_features : int, optional
        For a linear classifier with an intercept, which has
        ``2 * sum(comb(N - 1, k) for k in range(n_features + 1))`` labelings.

    Returns
    -------
    float
        The ratio ``M'``, at least 1.

    Examples
    --------
    >>> from skbv.theory import capacity_ratio
    >>> round(capacity_ratio(100, n_features=3), 2)
    5.46
    """
    n_samples = check_count(n_samples, "n_samples")
    if (n_cells is None) == (n_features is None):
        raise ValueError(
            f"Got {n_cells=} and {n_features=}. Pass exactly one: n_cells for a "
            "histogram classifier, or n_features for a linear one."
        )
    if n_cells is not None:
        ratio = n_samples / check_count(n_cells, "n_cells")
        return ratio / -math.expm1(-ratio)
    n_features = min(check_count(n_features, "n_features"), n_samples - 1)
    # log comb(N - 1, k + 1) by recurrence, for Cover's count of linear dichotomies.
    k = np.arange(check_count(n_features, "n_features", minimum=0, maximum=10**7))
    log_combs = np.r_[0, np.cumsum(np.log((n_samples - 1 - k) / (k + 1)))]
    return max(1.0, n_samples / (1 + float(logsumexp(log_combs)) / math.log(2)))
