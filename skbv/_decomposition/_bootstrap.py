"""The terms over exchangeable replicates: a bootstrap, subsamples or given splits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from skbv._data._predictions import Precision, ReplicatePredictions, check_prediction
from skbv._data._targets import Targets
from skbv._decomposition._base import Decomposer, check_rows_repeat
from skbv._decomposition._decomposition import Decomposition, make_decomposition
from skbv._decomposition._methods import Method, accepts_truth
from skbv._decomposition._row_terms import TERMS, RowTerms
from skbv._decomposition._statistics import make_statistics
from skbv._decomposition._training_variance import ReplicateVariance
from skbv._engine._metadata import ResamplingMetadata
from skbv._engine._stopping import MIN_REPLICATES_PER_ROW
from skbv._utils._threads import limit_blas_threads

# To stop, a term's standard error must exceed its Monte Carlo error by this factor.
_STOPPING_MARGIN = 1.5
# The segment search looks for ties among this many replicates' predictions.
_STORED_REPLICATE_COUNT = 8
_MIN_TIE_FRACTION = 0.01


class BootstrapDecomposer(Decomposer):
    """Decomposes the replicates' mean loss around their centroid.

    ``training_unit_count``, the number of training rows or groups, only affects when to
    stop. It defaults to the number of evaluated ones, which is right out of bag.
    """

    def __init__(
        self,
        methods: Sequence[Method],
        target: Targets,
        debias: bool,
        training_unit_count: int | None = None,
    ) -> None:
        for method in methods:
            _check_target(method, target)
        self._methods = methods
        self._target = target
        self._debias = debias
        self._training_unit_count = training_unit_count
        losses = dict.fromkeys(method.get_loss() for method in methods)
        self._statistics = {loss: make_statistics(loss, target) for loss in losses}
        self.responses = tuple(dict.fromkeys(loss.response for loss in losses))
        is_single_output = target.n_classes is None and target.y.ndim == 1
        stored_count = _STORED_REPLICATE_COUNT if is_single_output else 0
        self._first_predictions = np.full((stored_count, len(target)), np.nan)

    def add(self, replicate: ReplicatePredictions) -> None:
        self.add_batch([replicate])

    def add_batch(self, replicates: Sequence[ReplicatePredictions]) -> None:
        replicates = [replicate.select_held_out() for replicate in replicates]
        for loss, statistics in self._statistics.items():
            batches = _iter_batches(replicates, loss.response, statistics.batch_size)
            for index, batch, rows in batches:
                check_prediction(batch.reshape(-1, *batch.shape[2:]), self._target)
                loss.check_domain(batch, "predictions")
                statistics.add(index, batch, rows)
                if len(stored := self._first_predictions[index : index + len(batch)]):
                    stored[:, rows] = batch[: len(stored)]

    def count_replicates(self) -> np.ndarray:
        """Return the number of replicates that have predicted each row."""
        return next(iter(self._statistics.values())).count_replicates()

    def iter_precisions(self) -> Iterator[Precision]:
        counts = self.count_replicates()
        if not counts.any() or counts[counts > 0].mean() < MIN_REPLICATES_PER_ROW:
            yield Precision()
            return
        unit_count = self._target.unit_count
        size_ratio = unit_count / (self._training_unit_count or unit_count)
        for method in self._methods:
            terms, deviations = self._estimate_halves(method, True)
            means, standard_errors = terms.compute_means(size_ratio)
            tolerance = 1e-12 * abs(means["error"])
            for term in TERMS:
                monte_carlo_error = _STOPPING_MARGIN * deviations[term].std(ddof=1)
                if not (self._debias and method.pairwise):
                    # A bias of order 1/R doubles in a half, so this difference is it.
                    monte_carlo_error += abs(deviations[term].mean())
                yield Precision(monte_carlo_error, standard_errors[term] + tolerance)

    def make_results(self, metadata: ResamplingMetadata) -> dict[str, Decomposition]:
        check_rows_repeat(self.count_replicates(), metadata)
        results = {}
        for method in self._methods:
            terms, errors = self.estimate_terms(method, metadata.out_of_bag)
            terms = replace(
                terms,
                first_predictions=self._get_tied_predictions(metadata),
                training_unit_count=metadata.n_train,
            )
            results[method.name] = make_decomposition(terms, errors, method, metadata)
        return results

    def estimate_terms(
        self, method: Method, with_training_set_variance: bool
    ) -> tuple[RowTerms, dict[str, float]]:
        """Return the terms, and their Monte Carlo errors."""
        terms, deviations = self._estimate_halves(method, with_training_set_variance)
        return terms, {
            term: _compute_monte_carlo_error(values, method)
            for term, values in deviations.items()
        }

    def _get_tied_predictions(self, metadata: ResamplingMetadata) -> np.ndarray | None:
        """Return the first replicates' predictions of test rows, if they often tie."""
        stored = self._first_predictions[: metadata.n_resamples]
        if len(stored) < 2 or not metadata.resampling or not np.isfinite(stored).all():
            return None
        tie_fraction = np.mean(stored[1:] == stored[:-1])
        return stored.T if tie_fraction > _MIN_TIE_FRACTION else None

    def _estimate_halves(
        self, method: Method, with_replicate_std: bool
    ) -> tuple[RowTerms, dict[str, np.ndarray]]:
        """Return the terms, and the deviation from them of each half's terms."""
        debias = self._debias and method.pairwise
        min_count = 2 if debias else 1
        weights = np.where(
            self.count_replicates() >= min_count, self._target.weights, 0
        )
        if not weights.any():
            raise ValueError(
                f"No evaluated row of positive weight is predicted by {min_count} or "
                "more replicates. Use more resamples, or a mask that keeps more."
            )
        weights /= weights.sum()
        pointwise: dict[str, np.ndarray] = defaultdict(lambda: np.empty(len(weights)))
        deviations: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(1))
        variances: dict[str, ReplicateVariance] = defaultdict(
            lambda: ReplicateVariance(weights, self._target.groups)
        )
        statistics = self._statistics[method.get_loss()]
        with limit_blas_threads():
            for rows, counts, terms in statistics.iter_terms(method):
                if debias:
                    # Bessel's correction for R replicates moves V / (R - 1) from bias.
                    correction = terms["variance"] / np.maximum(counts - 1, 1)
                    terms["variance"] = terms["variance"] + correction
                    terms["bias"] = terms["bias"] - correction
                is_missing = counts < min_count
                has_missing = is_missing.any()
                for term, values in terms.items():
                    values = np.broadcast_to(values, counts.shape)
                    pointwise[term][rows] = np.where(is_missing[0], np.nan, values[0])
                    differences = values[1:] - values[0]
                    if has_missing:
                        differences[is_missing[1:]] = 0
                    deviations[term] = deviations[term] + differences @ weights[rows]
                    if with_replicate_std:
                        variances[term].add(differences, rows)
        # The mean over one half deviates from the overall mean with variance s^2 / R.
        scale = np.sqrt(statistics.buckets.index_count)
        replicate_std = {
            term: float(scale * variance.compute_common_std(deviations[term]))
            for term, variance in variances.items()
        }
        signed_bias = statistics.compute_signed_bias()
        row_terms = RowTerms(
            dict(pointwise), self._target, signed_bias, replicate_std or None
        )
        return row_terms, dict(deviations)


def _iter_batches(
    replicates: Sequence[ReplicatePredictions], response: str, batch_size: int
) -> Iterator[tuple[int, np.ndarray, Any]]:
    """Stack consecutive replicates that predict the same rows.

    Yield the first one's index, the predictions and the rows. No batch crosses a
    multiple of ``batch_size``.
    """

    def get_batch_key(replicate: ReplicatePredictions) -> Any:
        if not isinstance(replicate.rows, slice):
            return replicate.index
        dtype = replicate.values[response].dtype
        return replicate.index // batch_size, replicate.rows, dtype

    for _, group in groupby(replicates, get_batch_key):
        first, *others = group
        batch = first.values[response][None]
        if others:
            batch = np.array([each.values[response] for each in (first, *others)])
        yield first.index, batch, first.rows


def _compute_monte_carlo_error(deviations: np.ndarray, method: Method) -> float:
    if not len(deviations):
        return np.nan
    if method.formula and not method.pairwise:
        # A majority vote of few replicates is also biased, so include the mean.
        return float(np.sqrt(np.mean(deviations**2)))
    return float(deviations.std(ddof=1))


def _check_target(method: Method, target: Targets) -> None:
    method.get_loss().check_domain(target.y, "y")
    if target.truth is not None:
        method.get_loss().check_domain(target.truth, "truth")
    if not accepts_truth(method, target):
        raise ValueError(
            f"method={method.name!r} has no noise term, but truth is noisy. Use "
            "method='domingos', which extends it, or omit truth."
        )
