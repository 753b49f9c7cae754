"""The two components of a held-out score's variance: test rows and training set.

Both keep sums by unit, which is a row or a group. The components for a difference of
two models are therefore the differences of their components.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skbv._metrics._base import Metric
from skbv._metrics._prediction_sets import PredictionSets, divide

# The jackknife calls a scorer once for each unit, so units are merged into blocks.
_BLOCK_COUNT = 20
_HALF_SAMPLE_BLOCK_COUNT = 4


class UnitSums(NamedTuple):
    """Scores, with the units' contributions to each.

    Row ``i`` of ``totals`` sums to ``values[i]``, and that of ``fractions`` to one.
    Both are zero where the score is undefined. ``weights`` are for averaging scores.
    """

    values: np.ndarray
    totals: np.ndarray
    fractions: np.ndarray
    weights: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def sum_each_set(metric: Metric, sets: PredictionSets) -> UnitSums:
    """Return one score for each set."""
    indices = np.arange(sets.set_count)
    return _sum_by_unit(metric, sets, indices, _HALF_SAMPLE_BLOCK_COUNT)


def sum_all_sets(metric: Metric, sets: PredictionSets, *, pools: bool) -> UnitSums:
    """Return a single score: that of the pooled rows, or the mean over the sets."""
    if pools:
        sets = sets.pool()
    sums = _sum_by_unit(metric, sets, np.zeros(sets.set_count, np.intp), _BLOCK_COUNT)
    return sums._replace(weights=sums.weights * sets.weights.sum()) if pools else sums


def _sum_by_unit(
    metric: Metric, sets: PredictionSets, score_indices: np.ndarray, block_count: int
) -> UnitSums:
    """Average the sets that have the same entry in ``score_indices``."""
    units = sets.source.target.get_unit_codes()
    if metric.calls_scorer:
        permutation = np.random.default_rng(0).permutation(units.max() + 1)
        units = permutation[units] % block_count
    unit_count = units.max() + 1
    units = units[sets.rows]
    values, influences, fractions = metric.linearize(sets, units)
    is_defined = ~np.isnan(values)
    counts = np.bincount(score_indices, is_defined)
    flat_indices = sets.broadcast(score_indices) * unit_count + units

    def sum_terms(terms: np.ndarray) -> np.ndarray:
        terms = np.where(sets.broadcast(is_defined), terms, 0)
        sums = np.bincount(flat_indices, terms, len(counts) * unit_count)
        return sums.reshape(-1, unit_count) / np.maximum(counts, 1)[:, None]

    means = divide(np.bincount(score_indices, np.nan_to_num(values)), counts)
    totals = sum_terms(influences + fractions * sets.broadcast(values))
    return UnitSums(means, totals, sum_terms(fractions), counts)


@dataclass(frozen=True)
class RowComponent:
    """A score, and each unit's influence on it in each repeat of the splits.

    ``unit_count`` is Kish's effective number, which is lower for unequal weights.
    ``scale`` converts the influences' sum of squares to the variance of the score.
    """

    value: float
    influences: np.ndarray
    unit_count: float
    scale: float

    @classmethod
    def from_repeats(cls, repeats: UnitSums) -> Self:
        values, totals, fractions, weights = repeats
        if np.mean(weights > 0) < 0.5:
            return cls(np.nan, np.full_like(totals, np.nan), 1.0, np.nan)
        values = np.nan_to_num(values)
        unit_count = float(1 / np.sum(np.average(fractions, 0, weights) ** 2))
        # The ratio of the variances of the mean and of a sum of independent repeats.
        # Repeats add information only as far as they test different rows.
        scale = 1 / unit_count / np.sum(fractions**2)
        scale *= unit_count / (unit_count - 1) if unit_count > 1 + 1e-9 else np.nan
        influences = totals - fractions * values[:, None]
        value = float(np.average(values, weights=weights))
        return cls(value, influences, unit_count, scale)

    @property
    def variance(self) -> float:
        return float(self.scale * np.sum(self.influences**2))

    @property
    def skewness(self) -> float:
        """The skewness of the score's sampling distribution."""
        squares = self.influences**2
        second_moment = np.sum(squares) / len(squares)
        third_moment = np.sum(squares * self.influences) / len(squares)
        return float(third_moment / second_moment**1.5) if second_moment > 1e-200 else 0

    def __sub__(self, other: Self) -> Self:
        influences = self.influences - other.influences
        return replace(self, value=self.value - other.value, influences=influences)


@dataclass(frozen=True)
class TrainingSetComponent:
    """How much the true score varies between training sets.

    Fits on random halves of one sample vary about as much as fits on new samples of
    full size: they have half the rows, but share half of them. ``effects`` are each
    fit's score on its test rows less the mean score of all fits on those rows, and
    ``noise`` is each unit's influence on that. ``attempts`` identifies the halves.
    """

    effects: np.ndarray
    noise: np.ndarray
    attempts: np.ndarray

    @classmethod
    def from_half_samples(cls, halves: UnitSums, attempts: np.ndarray) -> Self:
        values, totals, fractions, _ = halves
        unit_means = np.nan_to_num(divide(totals.sum(axis=0), fractions.sum(axis=0)))
        residuals = totals - fractions * unit_means
        effects = residuals.sum(axis=1)
        # Bessel's correction, for weighted units.
        correction = np.nan_to_num(divide(1, (1 - np.sum(fractions**2, 1)).round(9)))
        noise = (residuals - fractions * effects[:, None]) * correction[:, None] ** 0.5
        # Each unit is centered on the half of the fits that test it.
        scale = np.sqrt(len(values) / (len(values) - 2))
        effects[np.isnan(values)] = np.nan
        return cls(scale * effects, scale * noise, attempts)

    @property
    def variance(self) -> float:
        """The effects' variance less their noise, or NaN if most are undefined."""
        is_defined = ~np.isnan(self.effects)
        if is_defined.mean() < 0.25:
            return np.nan
        noise = np.einsum("ij,ij->i", self.noise, self.noise)[is_defined].mean()
        return float(max(self.effects[is_defined].var(ddof=1) - noise, 0))

    def __sub__(self, other: Self) -> Self:
        is_paired = self.attempts == other.attempts
        effects = np.where(is_paired, self.effects - other.effects, np.nan)
        return replace(self, effects=effects, noise=self.noise - other.noise)
