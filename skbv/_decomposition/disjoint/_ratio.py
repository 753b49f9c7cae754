"""The terms over new training sets, for a method that pairs cannot estimate.

A *surrogate* is squared error, the Brier score or Kohavi and Wolpert's method, whose
terms over new training sets are known. The method's variance among the largest
replicates is multiplied by the ratio of the surrogate's variance over new training sets
to its variance among those same replicates.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import IndexedResample, Precision, ReplicatePredictions
from skbv._decomposition._base import Decomposer
from skbv._decomposition._bootstrap import BootstrapDecomposer
from skbv._decomposition._decomposition import Decomposition, make_decomposition
from skbv._decomposition._methods import METHODS, Method
from skbv._decomposition._row_terms import TERMS, RowTerms
from skbv._decomposition.disjoint._decomposer import DisjointSubsampleDecomposer
from skbv._decomposition.scorer._decomposer import ScorerDecomposer
from skbv._decomposition.scorer._terms import ScorerTerms
from skbv._engine._metadata import ResamplingMetadata
from skbv._resampling._disjoint import DisjointPlan, Kind

_KINDS_BY_SIZE: tuple[Kind, ...] = ("small", "middle", "bootstrap")


class _Estimates(NamedTuple):
    terms: RowTerms | ScorerTerms
    standard_error: dict[str, float]
    monte_carlo_error: dict[str, float]


class VarianceRatioDecomposer(Decomposer):
    """Decomposes each kind of replicate apart, and combines them by the surrogate."""

    def __init__(
        self,
        method: Method,
        evaluation: EvaluationData,
        plan: DisjointPlan,
        is_near_peak: bool,
        has_probabilities: bool,
    ) -> None:
        target = evaluation.target
        surrogate = METHODS["squared_error"]
        if target.n_classes is not None:
            uses_scores = has_probabilities and method.responses != ("predict",)
            surrogate = METHODS["brier" if uses_scores else "kohavi_wolpert"]
        self._method = method
        self._surrogate = surrogate
        self._plan = plan
        self._disjoint = DisjointSubsampleDecomposer(
            [surrogate], evaluation, plan, is_near_peak
        )
        self._by_kind = {
            kind: (
                BootstrapDecomposer([method], target, False, plan.unit_count)
                if method.metric is None
                else ScorerDecomposer(method, target, True, plan.unit_count)
            )
            for kind in _KINDS_BY_SIZE
            if kind in plan.kinds
        }
        self._counts = dict.fromkeys(self._by_kind, 0)
        self._largest_kind = [*self._by_kind][-1]
        # Both variances have Bessel's correction, or neither, so that it cancels.
        self._reference = BootstrapDecomposer(
            [surrogate], target, debias=method.metric is not None
        )
        self.responses = tuple(dict.fromkeys(method.responses + surrogate.responses))

    def add(self, replicate: ReplicatePredictions) -> None:
        replicate = replicate.select_held_out()
        self._disjoint.add(replicate)
        kind = self._plan.get_subsample(replicate.index).kind
        if kind not in self._by_kind:
            return
        renumbered = replace(
            replicate, indexed_resample=IndexedResample(self._counts[kind])
        )
        self._counts[kind] += 1
        self._by_kind[kind].add(renumbered)
        if kind == self._largest_kind:
            self._reference.add(renumbered)

    def iter_precisions(self) -> Iterator[Precision]:
        yield from self._by_kind[self._largest_kind].iter_precisions()
        yield from self._disjoint.iter_precisions()

    def make_results(self, metadata: ResamplingMetadata) -> dict[str, Decomposition]:
        described = self._disjoint.describe_estimate(self._surrogate, metadata)
        gain_fraction = self._disjoint.compute_gain_fraction(self._surrogate)
        surrogate = self._disjoint.make_results(metadata)[self._surrogate.name]
        terms, standard_error, monte_carlo_error = self._estimate_terms(
            surrogate, gain_fraction, metadata.out_of_bag
        )
        result = make_decomposition(
            terms, monte_carlo_error, self._method, described, standard_error
        )
        return {self._method.name: result}

    def _estimate_terms(
        self, surrogate: Decomposition, gain_fraction: float, is_out_of_bag: bool
    ) -> _Estimates:
        by_kind = {
            kind: decomposer.estimate_terms(self._method, is_out_of_bag)
            for kind, decomposer in self._by_kind.items()
        }
        terms, monte_carlo_error = by_kind[self._largest_kind]
        means, standard_error = terms.compute_means()
        reference, _ = self._reference.estimate_terms(self._surrogate, False)
        reference_variance = reference.compute_means()[0]["variance"]
        ratio = 1.0
        relative_errors = np.zeros(2)
        if reference_variance > 0 and surrogate.variance > 0:
            ratio = surrogate.variance / reference_variance
            errors = (surrogate.standard_error, surrogate.monte_carlo_error)
            relative_errors += [e["variance"] / surrogate.variance for e in errors]

        subsample, subsample_errors = by_kind.get("middle", by_kind["small"])
        error = subsample.error
        error_deviation = subsample_errors["error"]
        if self._plan.is_extrapolated:
            small, small_errors = by_kind["small"]
            error -= gain_fraction * max(small.error - error, 0)
            error_deviation = np.hypot(
                (1 + gain_fraction) * error_deviation,
                gain_fraction * small_errors["error"],
            )
        variance = ratio * means["variance"]
        metric = self._method.metric
        if metric is None or metric.best_value is not None:
            error = np.maximum(error, 0)
            variance = np.minimum(variance, error)
        noise = means["noise"]
        bias = error - variance - noise
        if metric is None and bias < 0 and surrogate.variance > 0:
            # A known noise leaves a small difference, which a loss needs non-negative.
            bias = variance * surrogate.bias / surrogate.variance
        scaled = [noise + bias + variance, noise, bias, variance]

        # Each variance error is at least the surrogate's, in relative terms.
        variance_error, variance_deviation = np.maximum(
            abs(variance) * relative_errors,
            [ratio * standard_error["variance"], ratio * monte_carlo_error["variance"]],
        )
        deviations = [
            error_deviation,
            0,
            np.hypot(error_deviation, variance_deviation),
            variance_deviation,
        ]
        return _Estimates(
            terms.rescale(dict(zip(TERMS, map(float, scaled), strict=True))),
            standard_error | {"variance": float(variance_error)},
            dict(zip(TERMS, map(float, deviations), strict=True)),
        )
