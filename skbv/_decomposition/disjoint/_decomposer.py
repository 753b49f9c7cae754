"""The decomposer for the terms over new training sets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import Precision, ReplicatePredictions
from skbv._decomposition._base import Decomposer
from skbv._decomposition._decomposition import Decomposition, make_decomposition
from skbv._decomposition._methods import Method
from skbv._decomposition._row_terms import TERMS, RowTerms
from skbv._decomposition._training_variance import add_training_set_variance
from skbv._decomposition.disjoint._extrapolation import (
    Constants,
    Extrapolation,
    Means,
    OverlapCorrection,
    TermEstimator,
    Terms,
    make_extrapolation,
)
from skbv._decomposition.disjoint._measurements import Measurements
from skbv._decomposition.disjoint._reliability import assess_reliability
from skbv._decomposition.disjoint._sums import ResidualSums, compute_squared_norms
from skbv._engine._metadata import ResamplingMetadata
from skbv._resampling._disjoint import DisjointPlan


class _Estimates(NamedTuple):
    measurements: Measurements
    estimator: TermEstimator
    pointwise: dict[str, np.ndarray]
    signed_bias: np.ndarray | None
    row_error: dict[str, float]
    monte_carlo_error: dict[str, float]
    replicate_std: dict[str, float]


class DisjointSubsampleDecomposer(Decomposer):
    """Decomposes the loss by pairs of replicates that a ``DisjointPlan`` draws."""

    def __init__(
        self,
        methods: Sequence[Method],
        evaluation: EvaluationData,
        plan: DisjointPlan,
        is_near_peak: bool,
    ) -> None:
        self._target = evaluation.target
        self._plan = plan
        self._is_near_peak = is_near_peak
        self._pool_fraction = 1 - 1 / plan.unit_count if evaluation.is_out_of_bag else 1
        self._sums = {m: ResidualSums(m, self._target, plan) for m in methods}
        self._cache: dict[Method, _Estimates] = {}
        self.responses = tuple(dict.fromkeys(m.responses[0] for m in methods))

    def add(self, replicate: ReplicatePredictions) -> None:
        replicate = replicate.select_held_out()
        self._cache.clear()
        for sums in self._sums.values():
            sums.add(replicate)

    def iter_precisions(self) -> Iterator[Precision]:
        size_ratio = self._target.unit_count / self._plan.unit_count
        for method, sums in self._sums.items():
            if not sums.disjoint_distances.counts.any():
                yield Precision()
                continue
            estimates = self._estimate_terms(method)
            tolerance = 1e-12 * estimates.measurements.means.small_loss
            # No margin is needed: the jackknife over a few splits is conservative.
            for term, error in self._compute_total_error(estimates, size_ratio).items():
                monte_carlo_error = estimates.monte_carlo_error[term]
                if np.isnan(monte_carlo_error + error):
                    yield Precision()
                else:
                    yield Precision(monte_carlo_error, error + tolerance)

    def describe_estimate(
        self, method: Method, metadata: ResamplingMetadata
    ) -> ResamplingMetadata:
        """Return the metadata with the terms' subject, and their reliability."""
        plan = self._plan
        rows = f"{len(self._target)} test rows"
        if metadata.out_of_bag:
            rows = "held-out rows"
        subject = (
            f"new training sets of {round(plan.train_fraction * plan.unit_count)} "
            f"{plan.unit_name}, estimated from {metadata.n_resamples} fits on "
            f"subsamples of this one, on {rows}"
        )
        measurements, estimator, *_ = self._estimate_terms(method)
        notes = metadata.notes
        if isinstance(estimator, Extrapolation):
            arguments = (measurements, estimator, self._is_near_peak, method.name)
            notes = (*assess_reliability(*arguments), *notes)
        return replace(metadata, subject=subject, notes=notes)

    def compute_gain_fraction(self, method: Method) -> float:
        """Return the error's fall beyond two thirds of the rows, over that to there."""
        measurements, estimator, *_ = self._estimate_terms(method)
        means = measurements.means
        gain = means.middle_loss - estimator.compute_terms(means).error
        earlier_gain = means.small_loss - means.middle_loss
        return float(np.clip(gain / earlier_gain, 0, 1)) if earlier_gain > 0 else 0.0

    def make_results(self, metadata: ResamplingMetadata) -> dict[str, Decomposition]:
        is_out_of_bag = metadata.out_of_bag
        results = {}
        for method in self._sums:
            estimates = self._estimate_terms(method)
            terms = RowTerms(
                estimates.pointwise,
                self._target,
                estimates.signed_bias,
                estimates.replicate_std if is_out_of_bag else None,
                training_unit_count=metadata.n_train,
            )
            errors = estimates.row_error
            if is_out_of_bag:
                errors = self._compute_total_error(estimates)
            results[method.name] = make_decomposition(
                terms,
                estimates.monte_carlo_error,
                method,
                self.describe_estimate(method, metadata),
                errors,
            )
        self._cache.clear()  # It takes as much memory as the sums.
        return results

    def _estimate_terms(self, method: Method) -> _Estimates:
        if method in self._cache:
            return self._cache[method]
        sums = self._sums[method]
        measurements = Measurements(sums)
        fractions = (self._plan.train_fraction, self._pool_fraction)
        estimator = TermEstimator(*fractions)
        if self._plan.is_extrapolated:
            estimator = make_extrapolation(
                measurements.means,
                measurements.compute_bootstrap_traits(),
                fractions,
                Constants(),
            )
        elif "middle" in self._plan.kinds:
            estimator = OverlapCorrection(*fractions, Constants())
        terms = estimator.compute_terms(measurements.means)
        row_error = measurements.compute_standard_error(estimator.compute_terms)
        monte_carlo_error = measurements.compute_monte_carlo_error(
            estimator.compute_terms
        )
        residuals = sums.compute_mean_residuals()
        self._cache[method] = _Estimates(
            measurements,
            estimator,
            self._allocate_terms(terms, measurements, residuals),
            sums.compute_signed_bias(residuals),
            dict(zip(TERMS, row_error.tolist(), strict=True)),
            dict(zip(TERMS, monte_carlo_error.tolist(), strict=True)),
            dict.fromkeys(TERMS, measurements.compute_replicate_std()) | {"noise": 0.0},
        )
        return self._cache[method]

    def _compute_total_error(
        self, estimates: _Estimates, size_ratio: float = 1
    ) -> dict[str, float]:
        return add_training_set_variance(
            estimates.row_error,
            estimates.pointwise,
            self._target,
            estimates.replicate_std,
            size_ratio,
        )

    def _allocate_terms(
        self, terms: Terms, measurements: Measurements, residuals: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Allocate each term to the rows, in proportion to the largest subsamples'."""
        rows = Means(*measurements.rows)
        has_middle = "middle" in self._plan.kinds
        spreads = rows.middle_spread if has_middle else rows.small_spread
        squares = compute_squared_norms(residuals)
        squares[measurements.is_left_out] = np.nan
        pointwise = {
            "noise": rows.noise,
            "bias": self._scale_to_mean(squares, max(terms.bias, 0)),
            "variance": self._scale_to_mean(spreads, terms.variance),
        }
        return {"error": np.sum(list(pointwise.values()), axis=0), **pointwise}

    def _scale_to_mean(self, values: np.ndarray, mean: float) -> np.ndarray:
        current_mean, _ = self._target.compute_mean(values)
        return values * (mean / current_mean) if current_mean else values + mean
