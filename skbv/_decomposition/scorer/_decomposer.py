"""The decomposer for a metric that scores sets of rows."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import hadamard

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import (
    Precision,
    Predictions,
    ReplicatePredictions,
    check_prediction,
)
from skbv._data._targets import Targets
from skbv._decomposition._base import Decomposer, check_rows_repeat
from skbv._decomposition._buckets import MIN_BUCKETS, floor_power_of_two
from skbv._decomposition._decomposition import Decomposition, make_decomposition
from skbv._decomposition._methods import Method
from skbv._decomposition._row_terms import TERMS
from skbv._decomposition.scorer._aggregation import (
    aggregate_for_ranking,
    aggregate_predictions,
)
from skbv._decomposition.scorer._terms import ScorerTerms
from skbv._engine._metadata import ResamplingMetadata
from skbv._engine._stopping import MIN_REPLICATES_PER_ROW

_MAX_BUCKETS = 16


class ScorerDecomposer(Decomposer):
    """Stores the replicates' predictions, since no running sum determines a score.

    ``training_unit_count`` is as in ``BootstrapDecomposer``.
    """

    def __init__(
        self,
        method: Method,
        target: Targets,
        debias: bool,
        training_unit_count: int | None = None,
    ) -> None:
        assert method.metric is not None
        self._method = method
        self._metric = method.metric
        self._source = method.metric.apply_weights(EvaluationData(method.X, target))
        self._debias = debias
        self._size_ratio = target.unit_count / (
            training_unit_count or target.unit_count
        )
        self._predictions: list[Predictions] = []
        self._masks: list[np.ndarray] = []
        self.responses = method.responses

    def add(self, replicate: ReplicatePredictions) -> None:
        replicate = replicate.select_held_out()
        target = self._source.target
        # The rows of one replicate may arrive in several blocks.
        if replicate.index == len(self._masks):
            self._masks.append(np.zeros(len(target), dtype=bool))
            self._predictions.append(
                {
                    name: np.zeros((len(target), *values.shape[1:]), values.dtype)
                    for name, values in replicate.values.items()
                    if name in self.responses
                }
            )
        self._masks[replicate.index][replicate.rows] = True
        for response, stored in self._predictions[replicate.index].items():
            check_prediction(replicate.values[response], target)
            stored[replicate.rows] = replicate.values[response]

    def count_replicates(self) -> np.ndarray:
        """Return the number of replicates that have predicted each row."""
        return np.sum(self._masks, axis=0)

    def iter_precisions(self) -> Iterator[Precision]:
        counts = self.count_replicates()
        if not counts.any() or counts[counts > 0].mean() < MIN_REPLICATES_PER_ROW:
            yield Precision()
            return
        terms, monte_carlo_errors = self.estimate_terms(self._method, True)
        means, standard_errors = terms.compute_means(self._size_ratio)
        tolerance = 1e-12 * abs(means["error"])
        for term in TERMS:
            yield Precision(monte_carlo_errors[term], standard_errors[term] + tolerance)

    def make_results(self, metadata: ResamplingMetadata) -> dict[str, Decomposition]:
        check_rows_repeat(self.count_replicates(), metadata)
        terms, errors = self.estimate_terms(self._method, metadata.out_of_bag)
        result = make_decomposition(terms, errors, self._method, metadata)
        return {self._method.name: result}

    def estimate_terms(
        self, method: Method, with_training_set_variance: bool
    ) -> tuple[ScorerTerms, dict[str, float]]:
        """Return the terms, and their Monte Carlo errors."""
        is_predicted = np.array(self._masks)
        predictions = {
            response: np.array([each[response] for each in self._predictions])
            for response in self.responses
        }
        terms = ScorerTerms(
            self._metric,
            self._source,
            np.arange(len(self._source.target)),
            predictions,
            is_predicted,
            self._aggregate(predictions, is_predicted),
            self._debias,
            with_training_set_variance,
        )
        return terms, self._compute_monte_carlo_errors(terms)

    def _aggregate(self, predictions: Predictions, mask: np.ndarray) -> Predictions:
        class_count = self._source.target.n_classes
        has_labels = class_count is not None and "predict" in predictions
        has_same_rows = (mask == mask[0]).all()
        ranks_scores = self._metric.is_ranking and not has_labels
        if self._debias and ranks_scores and not has_same_rows:
            return aggregate_for_ranking(predictions, mask)
        return aggregate_predictions(predictions, mask, class_count)

    def _compute_monte_carlo_errors(self, terms: ScorerTerms) -> dict[str, float]:
        """Estimate the errors by balanced repeated replication over the replicates."""
        losses = terms.replicate_losses
        order = floor_power_of_two(min(len(losses), _MAX_BUCKETS))
        if order < MIN_BUCKETS or np.isnan(terms.error):
            return dict.fromkeys(TERMS, np.nan)
        losses = np.nan_to_num(losses, nan=terms.error)
        halves = hadamard(order)[1:, np.arange(len(losses)) % order] > 0
        aggregate_losses = []
        for half in halves:
            mask = terms.is_predicted[half]
            predictions = {name: v[half] for name, v in terms.predictions.items()}
            aggregate = self._aggregate(predictions, mask)
            is_missing = ~mask.any(axis=0)
            for response, values in aggregate.items():
                values[is_missing] = terms.aggregate[response][is_missing]
            aggregate_losses.append(terms.compute_aggregate_loss(aggregate))
        errors = halves @ losses / halves.sum(axis=1)
        deviations = [errors, np.zeros(2), aggregate_losses, errors - aggregate_losses]
        return {
            term: float(np.std(values, ddof=1))
            for term, values in zip(TERMS, deviations, strict=True)
        }
