"""Metrics that are the mean of a loss, or a function of mean squared errors."""

from dataclasses import dataclass

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import Predictions
from skbv._data._targets import Targets
from skbv._estimators._responses import check_loss
from skbv._estimators._template import EstimatorTemplate
from skbv._metrics._base import Linearization, Metric
from skbv._metrics._prediction_sets import PredictionSets, divide
from skbv.losses import Brier, Loss, ZeroOne


@dataclass(frozen=True, eq=False)
class MeanLoss(Metric):
    """The mean of a loss. As a score it is negated, and accuracy adds one."""

    loss: Loss
    class_count: int | None
    greater_is_better: bool = False

    @property
    def bounds(self) -> tuple[float, float]:  # type: ignore[override]
        max_loss = 1.0 if isinstance(self.loss, ZeroOne) else np.inf
        if isinstance(self.loss, Brier):
            max_loss = 2 * Brier.scale(self.class_count or 2)
        lower, upper = np.sort(self._from_loss(np.array([0.0, max_loss])))
        return float(lower), float(upper)

    def _from_loss(self, losses: np.ndarray) -> np.ndarray:
        if not self.greater_is_better:
            return losses
        return (1.0 if isinstance(self.loss, ZeroOne) else 0.0) - losses

    def get_responses(self, model: EstimatorTemplate) -> tuple[str, ...]:
        is_classifier = self.class_count is not None
        check_loss(self.loss, model.estimator, is_classifier, f"metric={self.name!r}")
        return (self.loss.response,)

    def score_entries(self, sets: PredictionSets) -> np.ndarray:
        prediction = sets.predictions[self.loss.response]
        self.loss.check_domain(sets.y, "y")
        self.loss.check_domain(prediction, "predictions")
        return self._from_loss(self.loss(sets.y, prediction))

    def score_sets(self, sets: PredictionSets) -> np.ndarray:
        return sets.compute_means(self.score_entries(sets))

    def linearize(self, sets: PredictionSets, units: np.ndarray) -> Linearization:
        scores = self.score_entries(sets)
        means = sets.compute_means(scores)
        influences = sets.fractions * (scores - sets.broadcast(means))
        return Linearization(means, influences, sets.fractions)

    def get_resolution(self, target: Targets) -> float:
        return 1 / len(target) if isinstance(self.loss, ZeroOne) else 0.0

    def score_permuted(self, predictions: Predictions, source: EvaluationData) -> float:
        target = source.target
        fractions = target.weights / target.weights.sum()
        loss = self.loss.chance(target.y, predictions[self.loss.response], fractions)
        return float(self._from_loss(np.array(loss)))


class _SquaredErrorMetric(Metric):
    """A score that is computed for each output, and then averaged over them."""

    def linearize(self, sets: PredictionSets, units: np.ndarray) -> Linearization:
        targets = np.atleast_2d(sets.y.T)
        errors = (targets - np.atleast_2d(sets.predictions["predict"].T)) ** 2
        values, gradients = zip(
            *(
                self._score_output(sets, *pair)
                for pair in zip(targets, errors, strict=True)
            ),
            strict=True,
        )
        influences = sets.fractions * np.mean(gradients, axis=0)
        return Linearization(np.mean(values, axis=0), influences, sets.fractions)

    def _score_output(
        self, sets: PredictionSets, y: np.ndarray, errors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each set's score, and its derivative by each entry's fraction."""
        raise NotImplementedError


class RootMeanSquaredError(_SquaredErrorMetric):
    greater_is_better = False
    bounds = (0.0, np.inf)

    def _score_output(
        self, sets: PredictionSets, y: np.ndarray, errors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        values = np.sqrt(sets.compute_means(errors))
        roots = sets.broadcast(values)
        return values, np.nan_to_num(divide(errors - roots**2, 2 * roots))


class NegativeRootMeanSquaredError(RootMeanSquaredError):
    greater_is_better = True
    bounds = (-np.inf, 0.0)

    def _score_output(
        self, sets: PredictionSets, y: np.ndarray, errors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = super()._score_output(sets, y, errors)
        return -values, -gradients


class RSquared(_SquaredErrorMetric):
    bounds = (-np.inf, 1.0)
    requirement = "targets that differ"

    def _score_output(
        self, sets: PredictionSets, y: np.ndarray, errors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        deviations = (y - sets.broadcast(sets.compute_means(y))) ** 2
        variances = np.where(
            sets.has_variation(y), sets.compute_means(deviations), np.nan
        )
        ratios = sets.compute_means(errors) / variances
        gradients = sets.broadcast(ratios) * deviations - errors
        return 1 - ratios, gradients / sets.broadcast(variances)
