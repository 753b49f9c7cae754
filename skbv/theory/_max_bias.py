"""The largest bias at a given empirical risk, and a distribution that gives it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from skbv._utils._result import Result
from skbv.theory._cells import compute_uniform_empirical_risk
from skbv.theory._validation import check_count, check_non_negative
from skbv.theory._worst_case import ROUNDING_TOLERANCE, find_worst_case


@dataclass(frozen=True, repr=False, eq=False)
class CellDistribution(Result):
    """A distribution over cells and two classes.

    Attributes
    ----------
    mass : ndarray of shape (n_cells,)
        The probability of each cell.
    probability : ndarray of shape (n_cells,)
        The probability of class 1 in each cell.

    Examples
    --------
    >>> from skbv.theory import max_bias
    >>> distribution = max_bias(0.1, n_cells=10, n_samples=50).distribution
    >>> X, y = distribution.sample(50, random_state=0)
    >>> X.shape
    (50, 1)
    """

    mass: np.ndarray
    probability: np.ndarray

    def sample(
        self, n_samples: int, *, random_state: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw independent rows.

        Parameters
        ----------
        n_samples : int
            The number of rows.
        random_state : int, RandomState or None, default=None
            Seeds the rows.

        Returns
        -------
        X : ndarray of shape (n_samples, 1)
            The index of each row's cell.
        y : ndarray of shape (n_samples,)
            The labels, 0 or 1.
        """
        n_samples = check_count(n_samples, "n_samples", maximum=10**8)
        rng = check_random_state(random_state)
        cells = rng.choice(len(self.mass), size=n_samples, p=self.mass)
        return cells[:, np.newaxis], rng.binomial(1, self.probability[cells])

    def _get_title(self) -> str:
        return f"Distribution over {len(self.mass)} cells"

    def _get_columns(self) -> dict[str, Any]:
        # Group the cells that differ only by the optimizer's tolerance.
        rounded = np.strings.mod("%.4g", np.column_stack([self.mass, self.probability]))
        _, first_indices, counts = np.unique(
            rounded.astype(float), axis=0, return_index=True, return_counts=True
        )
        return {
            "cells": counts,
            "mass of each": self.mass[first_indices],
            "P(class 1)": self.probability[first_indices],
        }


@dataclass(frozen=True, repr=False, eq=False)
class MaxBias(Result):
    """What `max_bias` returns. The true maximum lies between `value` and `upper`.

    Attributes
    ----------
    value : float
        The bias under `distribution`.
    upper : float
        The maximum when cell counts may be fractional.
    distribution : CellDistribution
        The worst distribution found.
    empirical_risk : float
        The expected empirical risk under `distribution`.
    n_cells, n_samples : int
        The size of the problem.

    Examples
    --------
    >>> from skbv.theory import max_bias
    >>> result = max_bias(0.1, n_cells=10, n_samples=50)
    >>> result.value <= result.upper
    True
    """

    value: float
    upper: float
    distribution: CellDistribution
    empirical_risk: float
    n_cells: int
    n_samples: int

    def _get_title(self) -> str:
        return (
            f"Maximal bias at empirical risk {self.empirical_risk:.4g}: "
            f"{self.n_cells} cells, {self.n_samples} rows"
        )

    def _get_columns(self) -> dict[str, Any]:
        bias = np.array([self.value, self.upper])
        risk = self.empirical_risk + bias
        return {"maximum": ["attained", "upper bound"], "bias": bias, "risk": risk}

    def _get_notes(self) -> list[str]:
        return ["Both risks are means over training sets: this is no confidence bound."]


def max_bias(empirical_risk: float, n_cells: int, n_samples: int) -> MaxBias:
    """Find how far a histogram classifier's risk can exceed its empirical risk.

    The maximum is over all two-class distributions with the given expected
    empirical risk. A tied or empty cell is decided at random.

    Parameters
    ----------
    empirical_risk : float
        The expected empirical risk. No distribution has one above
        ``0.5 - discrete_bias(1, n_samples)``.
    n_cells : int
        The number of cells, at most ``10**6``.
    n_samples : int
        The number of training rows, at most ``10**7``.

    Returns
    -------
    MaxBias
        The largest bias found, its distribution, and an upper bound.

    Examples
    --------
    >>> from skbv.theory import max_bias
    >>> result = max_bias(0.1, n_cells=10, n_samples=50)
    >>> print(f"{result.value:.3f} to {result.upper:.3f}")
    0.101 to 0.104
    """
    n_cells = check_count(n_cells, "n_cells", maximum=10**6)
    n_samples = check_count(n_samples, "n_samples", maximum=10**7)
    target = _check_attainable(empirical_risk, n_samples)
    cells, risk, upper = find_worst_case(target, n_cells, n_samples)
    counts, masses, noises = zip(*cells, strict=True)
    mass, probability = np.repeat([masses, noises], counts, axis=1)
    # A classifier breaks ties only among the classes that it has seen, so use both.
    probability[1::2] = 1 - probability[1::2]
    return MaxBias(
        value=risk - target,
        upper=upper - target,
        distribution=CellDistribution(mass, probability),
        empirical_risk=target,
        n_cells=n_cells,
        n_samples=n_samples,
    )


def _check_attainable(empirical_risk: Any, n_samples: int) -> float:
    target = check_non_negative(empirical_risk, "empirical_risk")
    if target.ndim:
        raise TypeError(f"empirical_risk must be a scalar; got {empirical_risk!r}.")
    maximum = compute_uniform_empirical_risk(1, n_samples)
    if target > maximum + ROUNDING_TOLERANCE:
        raise ValueError(
            f"empirical_risk must be <= {maximum}, the largest expected value of any "
            f"distribution with {n_samples=}; got {target}."
        )
    return float(target)
