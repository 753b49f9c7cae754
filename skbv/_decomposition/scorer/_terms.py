"""A metric's terms, from the stored predictions of the replicates.

Error is the replicates' mean score, bias plus noise is the score of their aggregated
prediction, and variance is the difference: Tibshirani's (1996) aggregation effect.
All are on the scale of ``Metric.to_loss``.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import Predictions
from skbv._data._targets import Targets
from skbv._decomposition._row_terms import TERMS, RowTerms
from skbv._decomposition.scorer._aggregation import make_true_predictions
from skbv._metrics._base import Metric
from skbv._metrics._prediction_sets import PredictionSets, take_predictions
from skbv._metrics._scorer import ScorerMetric
from skbv._utils._blocks import iter_blocks

_BLOCK_ELEMENTS = 2**19
# Standard errors use the rows' influences on this many replicates' scores.
_INFLUENCE_REPLICATE_COUNT = 32
# For a scorer, influences take one call for each replicate and jackknife block.
_JACKKNIFE_REPLICATE_COUNT = 8
_JACKKNIFE_BLOCK_COUNT = 20


@dataclass(frozen=True, eq=False)
class ScorerTerms:
    """The terms over ``rows`` of ``source``, with the interface of ``RowTerms``.

    ``predictions`` and ``is_predicted`` are by replicate and entry of ``rows``. With
    ``debias``, the ``aggregate`` is scored on each replicate's own rows, and variance
    gets Bessel's correction. Each term is reported as ``scale * term + offset``, with
    those two in ``adjustments``.
    """

    metric: Metric
    source: EvaluationData
    rows: np.ndarray
    predictions: Predictions
    is_predicted: np.ndarray
    aggregate: Predictions
    debias: bool
    has_training_set_variance: bool
    adjustments: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    signed_bias = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def target(self) -> Targets:
        return self.source.target

    @property
    def has_noise(self) -> bool:
        return self.target.truth is not None

    @property
    def left_out_count(self) -> int:
        return int(np.sum(~self.is_predicted.any(axis=0)))

    @property
    def error(self) -> float:
        return float(self._average(self.replicate_losses))

    def take(self, rows: np.ndarray) -> Self:
        """Return the terms of the rows with these indices."""
        metric = self.metric
        if isinstance(metric, ScorerMetric):  # A segment may be too small for it.
            metric = replace(metric, suppresses_errors=True)
        return replace(
            self,
            metric=metric,
            rows=self.rows[rows],
            predictions={k: v[:, rows] for k, v in self.predictions.items()},
            is_predicted=self.is_predicted[:, rows],
            aggregate=take_predictions(self.aggregate, rows),
        )

    def rescale(self, means: Mapping[str, float]) -> Self:
        """Return the terms with these means, which their segments follow."""
        adjustments = {}
        for term, current in self._terms.items():
            # The bias of a score without a known optimum has an arbitrary origin.
            has_origin = term == "variance" or self.metric.best_value is not None
            if has_origin and current * means[term] > 0:
                adjustments[term] = (means[term] / current, 0.0)
            else:
                adjustments[term] = (1.0, means[term] - current)
        return replace(self, adjustments=adjustments)

    def compute_mean_signed_bias(self) -> tuple[float, float]:
        return np.nan, np.nan

    def compute_means(
        self, size_ratio: float = 1.0
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Return each term, and each term's standard error."""
        means = dict(self._terms)
        errors = dict.fromkeys(TERMS, np.nan)
        if np.isfinite([*means.values()]).all():
            _, errors = self._make_pseudo_values().compute_means(size_ratio)
        for term, (scale, offset) in self.adjustments.items():
            means[term] = scale * means[term] + offset * self._size_factor
            errors[term] *= scale
        if self.adjustments:
            means["error"] = means["noise"] + means["bias"] + means["variance"]
        return means, errors

    @cached_property
    def replicate_losses(self) -> np.ndarray:
        """Each replicate's score as a loss, or NaN where it is undefined."""
        return self._compute_losses(self.predictions, self.is_predicted)

    def compute_aggregate_loss(self, aggregate: Predictions) -> float:
        """Return the loss of one prediction, on all rows that any replicate has."""
        mask = self.is_predicted.any(axis=0, keepdims=True)
        return float(self._compute_losses(_repeat(aggregate, 1), mask)[0])

    @cached_property
    def bessel_factor(self) -> float:
        """R / (R - 1) for the mean number R of replicates that predict a row."""
        if not self.debias:
            return 1.0
        counts = self.is_predicted.sum(axis=0)
        pair_count = np.maximum(counts - 1, 0).sum()
        return float(counts.sum() / pair_count) if pair_count else np.nan

    @cached_property
    def _terms(self) -> dict[str, float]:
        losses = self.replicate_losses
        gain = self._average(losses - self._compute_reference_losses(self.aggregate))
        variance = self.bessel_factor * gain
        if self.debias and self.metric.best_value is not None:
            variance = np.minimum(variance, self.error)
        noise = 0.0
        if self.has_noise:
            noise = self._average(self._compute_reference_losses(self._truth))
        terms = [self.error, noise, self.error - variance - noise, variance]
        return dict(zip(TERMS, map(float, terms), strict=True))

    @property
    def _truth(self) -> Predictions:
        truth = make_true_predictions(self.target)
        return {response: truth[response][self.rows] for response in self.predictions}

    @cached_property
    def _reference_mask(self) -> np.ndarray:
        """The sets of rows on which the aggregate and the truth are scored."""
        # Most metrics depend on the number of rows, as average precision does.
        if self.debias and (self.is_predicted != self.is_predicted[0]).any():
            return self.is_predicted
        return self.is_predicted.any(axis=0, keepdims=True)

    @cached_property
    def _size_factor(self) -> float:
        """Scales a total, such as a cost, from all rows to those of this segment."""
        weights = self.target.weights
        exponent = getattr(self.metric, "size_exponent", None) or 0
        return float((weights[self.rows].sum() / weights.sum()) ** exponent)

    def _compute_reference_losses(self, prediction: Predictions) -> np.ndarray:
        mask = self._reference_mask
        return self._compute_losses(_repeat(prediction, len(mask)), mask)

    def _compute_losses(self, predictions: Predictions, mask: np.ndarray) -> np.ndarray:
        scores = np.full(len(mask), np.nan)
        for block, sets in self._iter_sets(predictions, mask):
            scores[block] = self.metric.score_sets(sets)
        return self._size_factor * np.array([*map(self.metric.to_loss, scores)])

    def _iter_sets(
        self, predictions: Predictions, mask: np.ndarray
    ) -> Iterator[tuple[slice, PredictionSets]]:
        """Yield blocks of replicates, with one set of predictions for each."""
        for block in iter_blocks(len(mask), len(self), _BLOCK_ELEMENTS):
            entries = mask[block]
            sets = PredictionSets.from_arrays(
                self.source,
                {name: values[block][entries] for name, values in predictions.items()},
                self.rows[np.nonzero(entries)[1]],
                entries.sum(axis=1),
            )
            if len(sets.rows):
                yield block, sets

    @staticmethod
    def _average(losses: np.ndarray) -> float:
        """Return the mean of the defined losses, or NaN if most are undefined."""
        is_defined = ~np.isnan(losses)
        return losses[is_defined].mean() if is_defined.mean() >= 0.5 else np.nan

    @cached_property
    def _unit_codes(self) -> np.ndarray:
        """Each source row's unit, numbered from 0 among the rows that count."""
        is_counted = self.is_predicted.any(axis=0) & (
            self.target.weights[self.rows] > 0
        )
        rows = self.rows[is_counted]
        codes = np.unique_inverse(self.target.get_unit_codes()[rows]).inverse_indices
        if self.metric.calls_scorer:
            permutation = np.random.default_rng(0).permutation(codes.max() + 1)
            codes = permutation[codes] % _JACKKNIFE_BLOCK_COUNT
        unit_codes = np.zeros(len(self.target), dtype=np.intp)
        unit_codes[rows] = codes
        return unit_codes

    def _compute_influences(
        self, predictions: Predictions, mask: np.ndarray
    ) -> np.ndarray:
        """Return each unit's influence on the first replicates' losses."""
        count = _INFLUENCE_REPLICATE_COUNT
        if self.metric.calls_scorer:
            count = _JACKKNIFE_REPLICATE_COUNT
        unit_count = self._unit_codes.max() + 1
        blocks = [np.empty((0, unit_count))]
        for _, sets in self._iter_sets(predictions, mask[:count]):
            units = self._unit_codes[sets.rows]
            scores, influences, _ = self.metric.linearize(sets, units)
            sums = np.bincount(
                sets.set_indices * unit_count + units,
                np.nan_to_num(influences),
                sets.set_count * unit_count,
            )
            blocks.append(sums.reshape(-1, unit_count)[~np.isnan(scores)])
        sign = -1 if self.metric.greater_is_better else 1
        influences = sign * self._size_factor * np.concatenate(blocks)
        return influences if len(influences) else np.full((1, unit_count), np.nan)

    def _make_pseudo_values(self) -> RowTerms:
        """Return term + unit_count * influence, whose mean varies as the term does."""
        mask = self._reference_mask
        by_replicate = self._compute_influences(self.predictions, self.is_predicted)
        error = by_replicate.mean(axis=0)
        aggregate = self._compute_influences(_repeat(self.aggregate, len(mask)), mask)
        variance = self.bessel_factor * (error - aggregate.mean(axis=0))
        noise = np.zeros_like(error)
        if self.has_noise:
            noise = self._compute_influences(_repeat(self._truth, len(mask)), mask)
            noise = noise.mean(axis=0)
        influences = [error, noise, error - variance - noise, variance]
        pseudo_values = {
            term: self._terms[term] + len(values) * values
            for term, values in zip(TERMS, influences, strict=True)
        }
        replicate_std = None
        if self.has_training_set_variance:
            # The scores' variance, less the part that is independent between units.
            independent = np.mean(np.sum((by_replicate - error) ** 2, axis=1))
            common = np.sqrt(max(np.nanvar(self.replicate_losses) - independent, 0))
            replicate_std = dict.fromkeys(TERMS, float(common)) | {"noise": 0.0}
        units = Targets(np.zeros(len(error)), None, np.ones(len(error)))
        return RowTerms(pseudo_values, units, replicate_std=replicate_std)


def _repeat(prediction: Predictions, count: int) -> Predictions:
    return {k: np.broadcast_to(v, (count, *v.shape)) for k, v in prediction.items()}
