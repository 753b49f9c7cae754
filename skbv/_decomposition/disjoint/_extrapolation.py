"""From replicates fitted on subsamples to the terms over new training sets.

The *spread* of two replicates is half their squared distance. If they share no rows,
its mean is the variance. If they share a fraction ``overlap`` of their rows, it is
about ``(1 - overlap) ** linearity`` times the variance. That exponent is 1 for a model
that averages its rows, and near 0 for one that any change of rows perturbs fully.
Thirds of the rows, which can be disjoint, measure the exponent. It then gives the
variance of replicates that are too large to be disjoint.

Every formula also takes arrays of means, so that one call gives all of its errors.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skbv._resampling._disjoint import MIDDLE, SMALL


class Constants(NamedTuple):
    """tests/benchmarks/disjoint_constants.py fits the last three, and ablates all."""

    # How fast the exponent of the overlap grows with the training fraction. This value
    # gives the exponent of one nearest neighbor on two thirds of the rows.
    overlap_slope: float = 1.5
    # The floor of the extrapolated variance, relative to the bootstrap's.
    min_variance_ratio: float = 0.1
    # The bootstrap gets this much more weight for a regular model: one whose variance
    # decay exponent and twin distance both reach 1.
    regular_model_weight: float = 1.95
    # Over this range of variance / loss, a model comes to count as unstable.
    instability_start: float = 0.15
    instability_width: float = 0.15


class BootstrapTraits(NamedTuple):
    """How a model responds to bootstrap resamples.

    ``relative_std`` is the standard deviation of a single replicate's spread, and
    ``twin_distance`` its squared distance from its deduplicated twin. Both are relative
    to the mean spread. If the model ``fails_on_repeats``, the resamples have none.
    """

    relative_std: Any
    twin_distance: Any
    fails_on_repeats: Any


class Means(NamedTuple):
    """The measurements on each kind of replicate, or 0 for a kind that is not drawn."""

    noise: Any
    disjoint_spread: Any
    small_spread: Any
    small_loss: Any
    middle_spread: Any
    middle_loss: Any
    bootstrap_spread: Any
    bootstrap_loss: Any


class Terms(NamedTuple):
    error: Any
    noise: Any
    bias: Any
    variance: Any


@dataclass(frozen=True)
class TermEstimator:
    """The terms at ``train_fraction`` of the rows, from disjoint subsamples.

    A row's replicates are drawn from ``pool_fraction`` of the rows: out of bag, from
    all but the row's own unit.
    """

    train_fraction: float
    pool_fraction: float

    def compute_terms(self, means: Means) -> Terms:
        error, variance = self._estimate_error_and_variance(means)
        variance = np.minimum(variance, error)
        return Terms(error, means.noise, error - variance - means.noise, variance)

    def _estimate_error_and_variance(self, means: Means) -> tuple[Any, Any]:
        return means.small_loss, means.disjoint_spread


@dataclass(frozen=True)
class OverlapCorrection(TermEstimator):
    """The terms from overlapping subsamples of the requested size.

    ``repeat_insensitivity`` is from 0 to 1, the evidence that the model ignores the
    repetition of a row. It is 0 without a bootstrap.
    """

    constants: Constants
    repeat_insensitivity: Any = 0.0

    def compute_terms(self, means: Means) -> Terms:
        _, noise, bias, variance = super().compute_terms(means)
        # With a known noise, bias is a small difference that can be negative. But the
        # thirds measure it directly, and it hardly falls faster than as size ** -3, the
        # rate of k-NN in one dimension. The second bound is for fits that diverge.
        small_excess = means.small_loss - noise
        small_bias = np.maximum(small_excess - means.disjoint_spread, 0)
        excess_ratio = divide_or_one(variance + np.maximum(bias, 0), small_excess)
        min_ratio = np.minimum((SMALL / self.train_fraction) ** 3, excess_ratio)
        bias = np.maximum(bias, min_ratio * small_bias)
        return Terms(noise + bias + variance, noise, bias, variance)

    def _estimate_error_and_variance(self, means: Means) -> tuple[Any, Any]:
        linearity = self.estimate_linearity(means)
        variance = self.correct_overlap(means, self.train_fraction, linearity)
        return means.middle_loss, _rescale_variance(means.middle_loss, variance, means)

    def estimate_linearity(self, means: Means) -> Any:
        """Solve small_spread = (1 - overlap) ** linearity * disjoint_spread."""
        min_ratio = 1 - SMALL / self.pool_fraction
        ratio = divide_or_one(means.small_spread, means.disjoint_spread)
        return np.log(_clip(ratio, min_ratio, 1)) / np.log(min_ratio)

    def correct_overlap(self, means: Means, fraction: float, linearity: Any) -> Any:
        """Return the variance of the middle replicates, on ``fraction`` of the rows."""
        # In a model that depends on single rows, a large overlap hides more than the
        # thirds show. For one nearest neighbor, the exponent goes from 0.5 to 0.63.
        increase = self.constants.overlap_slope * (fraction - SMALL)
        increase *= 1 + self.repeat_insensitivity
        exponent = linearity + increase * linearity**2 * (1 - linearity)
        return means.middle_spread / (1 - fraction / self.pool_fraction) ** exponent


@dataclass(frozen=True)
class Extrapolation(OverlapCorrection):
    """The terms at or near the full size, from thirds, two thirds and a bootstrap.

    Extrapolation from subsamples is noisy. Bootstrap resamples have the full size, but
    their repeated rows cause a systematic error. The terms are a weighted mean of both.
    """

    bootstrap_weight: Any = 0.0

    def _estimate_error_and_variance(self, means: Means) -> tuple[Any, Any]:
        linearity = self.estimate_linearity(means)
        middle_variance = self.correct_overlap(means, MIDDLE, linearity)
        # The loss falls as a power of the size, and no faster than 1 / size.
        decay = np.log2(_clip(divide_or_one(means.small_loss, means.middle_loss), 1, 2))
        error = means.middle_loss * MIDDLE**decay
        # The inverse of the variance is linear in the size, as for least squares.
        ratio = np.minimum(divide_or_one(middle_variance, means.disjoint_spread), 1)
        variance = _rescale_variance(error, middle_variance / (2 - ratio), means)

        # A geometric mean limits the effect of either one. The floor keeps it above 0.
        weight = self.bootstrap_weight
        spread = means.bootstrap_spread
        variance = np.maximum(variance, self.constants.min_variance_ratio * spread)
        variance = np.minimum(variance ** (1 - weight) * spread**weight, error)
        # Bagging leaves a linear model's variance in its loss, and removes a tree's.
        bias = np.maximum(means.bootstrap_loss - spread - linearity * variance, 0)
        error = _interpolate(
            error, _clip_extrapolated_error(bias + variance, means), weight
        )

        # Between two thirds and all rows, the terms are linear in 1 / size.
        middle_weight = (1 / self.train_fraction - 1) / (1 / MIDDLE - 1)
        middle_variance = _rescale_variance(means.middle_loss, middle_variance, means)
        return (
            _interpolate(error, means.middle_loss, middle_weight),
            _interpolate(variance, middle_variance, middle_weight),
        )


def make_extrapolation(
    means: Means,
    traits: BootstrapTraits,
    fractions: tuple[float, float],
    constants: Constants,
) -> Extrapolation:
    """Weigh the bootstrap's terms against the extrapolated ones.

    The bootstrap is less noisy, which matters where single replicates vary widely, as
    those of a linear model or a stump do. It is also nearly unbiased for a model that
    responds to repeated rows, and whose variance falls steadily with size.
    """
    insensitivity = _estimate_repeat_insensitivity(means, traits, constants)
    ratio = divide_or_one(means.disjoint_spread, means.bootstrap_spread)
    decay = np.log(np.maximum(ratio, 1)) / -np.log(SMALL)
    regularity = np.minimum(decay, 1) * np.minimum(traits.twin_distance, 1)
    weight = traits.relative_std + constants.regular_model_weight * regularity
    weight = np.where(means.bootstrap_spread > 0, np.minimum(weight, 1), 0)
    return Extrapolation(
        *fractions, constants, insensitivity, weight * (1 - insensitivity)
    )


def _estimate_repeat_insensitivity(
    means: Means, traits: BootstrapTraits, constants: Constants
) -> Any:
    """Return the evidence that the model ignores repeats, from 0 to 1.

    The bootstrap's variance is then far too low. There are two signs of a response to
    repeats: a replicate changes when they are dropped, and bootstrap replicates vary
    more than two thirds do, which have as many distinct rows. Their sum is about 1.4
    for a mean, and 0.2 for one nearest neighbor behind a scaler.
    """
    ratio = divide_or_one(means.bootstrap_spread, means.middle_spread)
    response = traits.twin_distance + np.log2(np.maximum(ratio, 1))
    # Deduplication can leave a depth-1 tree unchanged, so also require instability. A
    # model that ignores repeats interpolates, and half of its loss is variance.
    excess = divide_or_one(means.disjoint_spread, means.small_loss)
    excess -= constants.instability_start
    instability = _clip(excess / constants.instability_width, 0, 1)
    insensitivity = np.maximum(1 - response, 0) * instability
    return np.where(traits.fails_on_repeats, 1, insensitivity)


def _clip_extrapolated_error(error: Any, means: Means) -> Any:
    """Bound the gain from the last third of the rows by 0 and that of the second."""
    max_gain = np.maximum(means.small_loss - means.middle_loss, 0)
    return _clip(error, means.middle_loss - max_gain, means.middle_loss)


def _rescale_variance(error: Any, variance: Any, means: Means) -> Any:
    """Scale variance and the bias extrapolated from the thirds to sum to ``error``."""
    small_bias = np.maximum(means.small_loss - means.disjoint_spread, 0)
    bias = small_bias * divide_or_one(error, means.small_loss)
    return variance * divide_or_one(error, variance + bias)


def divide_or_one(numerator: Any, denominator: Any) -> Any:
    """Divide, with 1 as the result where the denominator is not positive."""
    is_zero = denominator <= 0
    return np.where(is_zero, 1, numerator / np.where(is_zero, 1, denominator))


def _clip(value: Any, lower: Any, upper: Any) -> Any:
    return np.minimum(np.maximum(value, lower), upper)  # np.clip is slow on scalars.


def _interpolate(start: Any, end: Any, weight: Any) -> Any:
    return start + weight * (end - start)
