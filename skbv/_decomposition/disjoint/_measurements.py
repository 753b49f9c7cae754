"""Each row's losses and spreads, and the errors of any statistic of their means."""

from collections.abc import Callable
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np

from skbv._decomposition._training_variance import ReplicateVariance
from skbv._decomposition.disjoint._extrapolation import (
    BootstrapTraits,
    Means,
    divide_or_one,
)
from skbv._decomposition.disjoint._sums import (
    ResidualSums,
    compute_mean_squares,
    compute_spreads,
)
from skbv._resampling._disjoint import Kind

# Given means that are arrays, it returns one such array, or several.
type Statistic = Callable[[Means], Any]

_MIN_JACKKNIFE_BUCKETS = 3
_RELATIVE_STEP = 0.01  # For central differences.
_IS_BOOTSTRAP_FIELD = np.isin(Means._fields, ["bootstrap_spread", "bootstrap_loss"])


class Measurements:
    """The losses and spreads of one model's replicates so far, under one loss.

    ``rows`` has each field of :class:`Means` for each row, with NaN for a row that was
    left out. ``means`` has their weighted means.
    """

    def __init__(self, sums: ResidualSums) -> None:
        self._sums = sums
        spreads = {k: compute_spreads(b) for k, b in sums.by_kind.items()}
        losses = {
            k: sums.noise + compute_mean_squares(b) for k, b in sums.by_kind.items()
        }
        small_spread = spreads["small"][0]
        self.is_left_out = np.isnan(small_spread)
        weights = np.where(self.is_left_out, 0, sums.target.weights)
        disjoint_spreads = compute_mean_squares(sums.disjoint_distances) / 2
        if not weights[~np.isnan(disjoint_spreads[0])].any():
            raise ValueError(
                "resampling='disjoint' found no row that two disjoint subsamples "
                "predict, as the model failed on most thirds or smaller subsamples. "
                "Merge or drop rare classes, or let the encoder accept new categories, "
                "with handle_unknown='ignore'."
            )
        self._weights = weights / weights.sum()
        # Each field, by jackknife subset and row.
        self._fields = dict.fromkeys(Means._fields, np.zeros((1, len(weights))))
        self._fields["noise"] = sums.noise[None]
        self._fields["disjoint_spread"] = self._impute(disjoint_spreads, small_spread)
        for kind in sums.by_kind:
            self._fields[f"{kind}_spread"] = self._impute(spreads[kind], small_spread)
            self._fields[f"{kind}_loss"] = self._impute(
                losses[kind], losses["small"][0]
            )
        rows = np.array([values[0] for values in self._fields.values()])
        self.means = Means(*(rows @ self._weights).tolist())
        self.rows = np.where(self.is_left_out, np.nan, rows)

    def _impute(self, values: np.ndarray, auxiliary: np.ndarray) -> np.ndarray:
        """Fill rows with too few replicates by ratio imputation from ``auxiliary``.

        Dropping them would lose the hard rows, which cause the redraws.
        """
        if not (is_missing := np.isnan(values)).any():
            return values
        auxiliary = np.where(self.is_left_out, 0, auxiliary)
        observed = np.where(is_missing, 0, values) @ self._weights
        expected = ~is_missing @ (auxiliary * self._weights)
        ratios = observed / np.where(expected > 0, expected, np.inf)
        return np.where(is_missing, ratios[:, None] * auxiliary, values)

    def compute_standard_error(self, statistic: Statistic) -> np.ndarray:
        """Return the standard error over evaluated rows, by the delta method."""
        means = np.array(self.means)
        # Finite differences, since clipping makes the statistics non-differentiable.
        steps = _RELATIVE_STEP * means
        points = means + np.vstack([np.diag(steps), -np.diag(steps)])
        above, below = np.hsplit(_evaluate_statistic(statistic, points), 2)
        gradients = (above - below) / np.where(steps, 2 * steps, 1)
        return np.array(
            [self._sums.target.compute_mean(v)[1] for v in gradients @ self.rows]
        )

    def compute_monte_carlo_error(self, statistic: Statistic) -> np.ndarray:
        """Return the jackknife error over replicates, or NaN with too few of them."""
        perturbed = np.maximum(self._jackknife_deviations + self.means, 0)
        values = _evaluate_statistic(statistic, np.vstack([self.means, perturbed]))
        bucket_count = min(b.used_bucket_count for b in self._sums.by_kind.values())
        if bucket_count < _MIN_JACKKNIFE_BUCKETS:
            return np.full(len(values), np.nan)
        return np.linalg.norm(values - values[:, :1], axis=1)

    @cached_property
    def _jackknife_deviations(self) -> np.ndarray:
        """Perturbations of the means whose squares sum to their jackknife variance."""
        by_kind = self._sums.by_kind
        deviations = np.zeros((len(by_kind["small"]), len(self._fields)))
        for index, values in enumerate(self._fields.values()):
            if len(values) > 1:
                deviations[:, index] = (values[1:] - values[0]) @ self._weights
        # All subsamples use the same permutations, but the bootstrap is independent.
        blocks: dict[Kind, np.ndarray] = {
            "small": np.where(_IS_BOOTSTRAP_FIELD, 0, deviations),
            "bootstrap": np.where(_IS_BOOTSTRAP_FIELD, deviations, 0),
        }
        return np.vstack(
            [
                block * by_kind[kind].compute_jackknife_factor()
                for kind, block in blocks.items()
                if kind in by_kind
            ]
        )

    def compute_bootstrap_traits(self) -> BootstrapTraits:
        """Return what the bootstrap replicates show about the model."""
        sums = self._sums
        if "bootstrap" not in sums.by_kind:
            return BootstrapTraits(0.0, 0.0, False)
        column = Means._fields.index("bootstrap_spread")
        deviation = np.linalg.norm(self._jackknife_deviations[:, column])
        replicate_std = deviation * sqrt(sums.by_kind["bootstrap"].replicate_count)
        return BootstrapTraits(
            replicate_std / (self.means.bootstrap_spread or 1),
            self._compute_twin_distance(),
            not sums.twin_distances.replicate_count,
        )

    def _compute_twin_distance(self) -> float:
        distances = compute_mean_squares(self._sums.twin_distances)[0]
        weights = np.where(np.isnan(distances), 0, self._weights)
        spread = self._fields["bootstrap_spread"][0] @ weights
        return float(divide_or_one(np.nan_to_num(distances) @ weights, spread))

    def compute_replicate_std(self) -> float:
        """Return the loss's deviation between training sets that all rows share."""
        plan = self._sums.plan
        kind: Kind = "middle" if "middle" in plan.kinds else "small"
        buckets = self._sums.by_kind[kind]
        if (count := buckets.used_bucket_count) < _MIN_JACKKNIFE_BUCKETS:
            return 0.0
        losses = self._fields[f"{kind}_loss"]
        differences = losses[1 : count + 1] - losses[0]
        variance = ReplicateVariance(self._weights, self._sums.target.groups)
        variance.add(differences, slice(None))
        common_std = variance.compute_common_std(differences @ self._weights)
        jackknife_error = common_std * (count - 1) / sqrt(count)
        # The data hold 1 / train_fraction training sets, whose deviations average out.
        return jackknife_error * sqrt(buckets.replicate_count * plan.train_fraction)


def _evaluate_statistic(statistic: Statistic, points: np.ndarray) -> np.ndarray:
    """Return the statistic's components at each point, in shape (component, point)."""
    return np.atleast_2d(statistic(Means(*points.T)))
