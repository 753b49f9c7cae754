"""The interface of a metric."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import Predictions
from skbv._data._targets import Targets
from skbv._estimators._template import EstimatorTemplate
from skbv._metrics._prediction_sets import PredictionSets, take_predictions
from skbv._problem._problem import Problem

_PERMUTATION_COUNT = 20


class Linearization(NamedTuple):
    """Each set's score, and its first-order expansion in the entries.

    Within a set, ``influences`` sum to zero, and their squares to about the score's
    variance. ``fractions`` sum to one, and are the entries' weights in the score.
    """

    values: np.ndarray
    influences: np.ndarray
    fractions: np.ndarray


@dataclass(frozen=True, eq=False)
class Metric:
    """Scores sets of predictions, on its own scale. An undefined score is NaN.

    ``positive_code`` is the positive class, if the score depends on one. ``weights``
    replace those of the scored rows, where a scorer's routing request asks for others.
    """

    name: str
    _: KW_ONLY
    positive_code: int | None = None
    weights: np.ndarray | None = None

    # These have no annotations, so that a subclass can make them fields or properties.
    greater_is_better = True  # None if the optimum is an interior value.
    bounds = (-np.inf, np.inf)
    requirement = "more rows"  # What a set lacks if its score is undefined.
    is_ranking = False  # Whether it compares the predictions of different rows.
    is_auc = False
    calls_scorer = False  # Whether each set costs one call to a scorer.

    def get_responses(self, model: EstimatorTemplate) -> tuple[str, ...]:
        """Return the methods to call on the model. Raise if it lacks them."""
        return ("predict",)

    def linearize(self, sets: PredictionSets, units: np.ndarray) -> Linearization:
        """Score the sets. Only the influences' sums over ``units`` are meaningful."""
        raise NotImplementedError

    def score_sets(self, sets: PredictionSets) -> np.ndarray:
        return self.linearize(sets, sets.rows).values

    def get_subset_metric(self) -> Metric:
        """Return the form for sets, such as groups, that are not the whole sample."""
        return self

    def score_subsets(self, sets: PredictionSets) -> np.ndarray:
        return self.get_subset_metric().score_sets(sets)

    def score_permuted(self, predictions: Predictions, source: EvaluationData) -> float:
        """Return the no-information score: that of randomly reassigned predictions."""
        rng = np.random.default_rng(0)
        scores = []
        for _ in range(_PERMUTATION_COUNT):
            permuted = take_predictions(
                predictions, rng.permutation(len(source.target))
            )
            scores.append(self.score_sets(PredictionSets.from_fits(source, [permuted])))
        return float(np.mean(scores))

    def get_resolution(self, target: Targets) -> float:
        """Return about how much one predicted label changes a score of labels."""
        return 0.0

    def apply_weights(self, source: EvaluationData) -> EvaluationData:
        """Return the scored rows with the weights that this metric uses."""
        if self.weights is None:
            return source
        return replace(source, target=replace(source.target, weights=self.weights))

    @property
    def best_value(self) -> float | None:
        """The best possible score, if it is known."""
        bound = self.bounds[1] if self.greater_is_better else self.bounds[0]
        return bound if np.isfinite(bound) else None

    def to_loss(self, value: float) -> float:
        """Return a number that is lower for a better score, and 0 for the best."""
        excess = value - (self.best_value or 0.0)
        if self.greater_is_better is None:
            return abs(excess)
        return -excess if self.greater_is_better else excess


def get_responses(
    metrics: Iterable[Metric], model: EstimatorTemplate
) -> tuple[str, ...]:
    """Return the methods of the model that any of the metrics needs."""
    return tuple(dict.fromkeys(r for m in metrics for r in m.get_responses(model)))


def get_scored_rows(problem: Problem) -> EvaluationData:
    """Return the rows whose risk is reported, with their features.

    These are the training rows in their own order, or else the test rows. Training
    rows among the test rows get zero weight, as a fit on all rows has seen them.
    """
    data = problem.data
    evaluation = problem.evaluation
    training_rows = evaluation.training_rows
    weights = evaluation.target.weights
    if evaluation.is_out_of_bag:
        if training_rows is not None:
            weights = np.bincount(training_rows, weights, len(data))
        return EvaluationData(data.X, replace(data.target, weights=weights))
    if training_rows is not None:
        weights = np.where(training_rows < 0, weights, 0.0)
    target = replace(evaluation.target, weights=weights, truth=None)
    return EvaluationData(evaluation.X, target)
