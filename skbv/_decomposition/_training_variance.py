"""The variation of the terms between training sets.

The standard error over rows treats the replicates as fixed. Another training set would
also give other replicates, and the components below are added to it in quadrature.
"""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from skbv._data._targets import Targets


class ReplicateVariance:
    """Splits the variance of a term's mean over subsets of the replicates in two.

    One component is independent between rows, or groups, and is already in the standard
    error over rows. The other is common to all rows: a replicate is better or worse as
    a whole, as a model is on another training set. ``weights`` sum to one.
    """

    def __init__(self, weights: np.ndarray, groups: np.ndarray | None) -> None:
        self._weights = weights
        self._groups = groups
        self._row_squares = 0.0
        self._group_sums: np.ndarray | None = None

    def add(self, differences: np.ndarray, rows: slice) -> None:
        """Add these rows' terms in each subset, minus those over all replicates."""
        if not differences.any():
            return
        weights = self._weights[rows]
        centered = differences - differences.mean(axis=0)
        if self._groups is None:
            self._row_squares += np.einsum("si,si->i", centered, centered) @ weights**2
            return
        if self._group_sums is None:
            self._group_sums = np.zeros((self._groups.max() + 1, len(centered)))
        groups, codes = np.unique(self._groups[rows], return_inverse=True)
        membership = csr_array((weights, (codes, np.arange(len(codes)))))
        self._group_sums[groups] += membership @ centered.T

    def compute_common_std(self, deviations: np.ndarray) -> float:
        """Return the common component, given each subset's mean difference."""
        if len(deviations) < 2:
            return 0.0
        squares = self._row_squares if self._group_sums is None else self._group_sums**2
        independent_variance = np.sum(squares) / (len(deviations) - 1)
        return float(np.sqrt(max(deviations.var(ddof=1) - independent_variance, 0)))


def add_training_set_variance(
    standard_errors: Mapping[str, float],
    pointwise: Mapping[str, np.ndarray],
    target: Targets,
    replicate_std: Mapping[str, float],
    size_ratio: float = 1.0,
    signed_bias: np.ndarray | None = None,
) -> dict[str, float]:
    """Return the terms' standard errors over rows and training sets together.

    ``replicate_std`` is each term's common standard deviation between single
    replicates. ``size_ratio`` is the number of evaluated units over training units.
    """
    error, _ = target.compute_mean(pointwise["error"])
    variance = abs(target.compute_mean(pointwise["variance"])[0])
    variance_fraction = min(variance / error, 1) if error > 0 else 0.0
    added_std = dict(replicate_std)
    # A noisy row raises its own loss and, through variance, that of other rows, so the
    # two covary. The error contains variance twice, since bias contains it once.
    for term, multiplicity in [("error", 2), ("bias", 1)]:
        _, row_error = target.compute_mean(pointwise[term])
        covariance = multiplicity * variance_fraction * size_ratio * row_error**2
        added_std[term] = np.sqrt(replicate_std[term] ** 2 + covariance)
    # Variance varies with the training residuals, and in proportion to the error. Its
    # replicate_std is only an upper bound, since a replicate's distance from the
    # centroid varies even for a fixed training set.
    relative_errors = _estimate_residual_variation(pointwise, target, signed_bias)
    by_row, by_group = variance * np.sqrt(size_ratio) * np.array(relative_errors)
    added_std["variance"] = np.hypot(
        variance_fraction * replicate_std["error"],
        max(by_row, min(by_group, replicate_std["variance"])),
    )
    return {t: float(np.hypot(e, added_std[t])) for t, e in standard_errors.items()}


def _estimate_residual_variation(
    pointwise: Mapping[str, np.ndarray],
    target: Targets,
    signed_bias: np.ndarray | None,
) -> tuple[float, float]:
    """Return two relative standard errors of variance, due to the training residuals.

    A training row contributes its squared residual times its leverage to variance. The
    evaluated rows' bias and variance are proxies for these. The second value is for a
    model in which the influences of a group's rows add up before they are squared.
    """
    factors = [pointwise["bias"] + pointwise["noise"], pointwise["variance"]]
    squares, leverages = (np.abs(f) / (np.nanmax(np.abs(f)) or 1) for f in factors)
    mean, error = target.compute_mean(squares * leverages)
    if not mean or target.groups is None:
        return error / (mean or 1), 0.0
    signs = 1 if signed_bias is None else np.sign(signed_bias)
    influences = np.nan_to_num(signs * np.sqrt(squares * leverages)) * target.weights
    has_weight = np.bincount(target.groups, target.weights) > 0
    contributions = np.bincount(target.groups, influences)[has_weight] ** 2
    total_std = contributions.std() * np.sqrt(len(contributions))
    return error / mean, float(total_std / (contributions.sum() or 1))
