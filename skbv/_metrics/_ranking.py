"""Metrics that rank rows by a score: the AUC and average precision."""

from dataclasses import dataclass

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import Predictions
from skbv._data._targets import Targets
from skbv._estimators._responses import get_available_responses
from skbv._estimators._template import EstimatorTemplate
from skbv._metrics._base import Linearization, Metric
from skbv._metrics._prediction_sets import PredictionSets, divide

SCORE_RESPONSES = ("decision_function", "predict_proba")


class Ranks:
    """The order of the entries within each set."""

    def __init__(self, scores: np.ndarray, sets: PredictionSets) -> None:
        order = np.argsort(scores)
        # NumPy sorts small integers by radix, so this is faster than a lexsort.
        small_codes = sets.set_indices.astype(np.min_scalar_type(sets.set_count))
        order = order[np.argsort(small_codes[order], kind="stable")]
        scores = scores[order]
        codes = sets.set_indices[order]
        is_distinct = np.ones(len(order), dtype=bool)
        is_distinct[1:] = (scores[1:] != scores[:-1]) | (codes[1:] != codes[:-1])
        self._set_of_rank = codes[is_distinct]
        self._ranks = np.empty_like(order)
        self._ranks[order] = is_distinct.cumsum() - 1

    def sum_below(self, values: np.ndarray, tie_weight: float) -> np.ndarray:
        """Sum the values of lower entries in the set, and a fraction of tied ones."""
        rank_sums = np.bincount(self._ranks, np.nan_to_num(values))
        set_sums = np.bincount(self._set_of_rank, rank_sums)
        offsets = (set_sums.cumsum() - set_sums)[self._set_of_rank]
        sums = rank_sums.cumsum() - offsets - (1 - tie_weight) * rank_sums
        return sums[self._ranks]


@dataclass(frozen=True, eq=False)
class RankingMetric(Metric):
    """Ranks rows by the first of ``responses`` that the model has.

    For more than two classes, it is the mean over the classes, each against the rest.
    """

    responses: tuple[str, ...] = SCORE_RESPONSES

    bounds = (0.0, 1.0)
    requirement = "rows of both classes, or of every class if there are more"
    is_ranking = True

    def get_responses(self, model: EstimatorTemplate) -> tuple[str, ...]:
        available = get_available_responses(model.estimator)
        if usable := [name for name in self.responses if name in available]:
            return (usable[0],)
        raise ValueError(
            f"metric={self.name!r} needs {' or '.join(self.responses)}, which "
            f"{type(model.estimator).__name__} does not have. Use 'accuracy'."
        )

    def _get_class_scores(self, sets: PredictionSets) -> dict[int, np.ndarray]:
        """Return the scores by which to rank, for each class that is positive."""
        scores = next(
            sets.predictions[r] for r in self.responses if r in sets.predictions
        )
        if scores.ndim == 1:
            return {0: -scores} if self.positive_code == 0 else {1: scores}
        if scores.shape[1] > 2:
            return dict(enumerate(scores.T))
        return {0: scores[:, 0]} if self.positive_code == 0 else {1: scores[:, 1]}

    def linearize(self, sets: PredictionSets, units: np.ndarray) -> Linearization:
        by_class = [
            self._linearize_class(sets, scores, sets.y == code)
            for code, scores in self._get_class_scores(sets).items()
        ]
        values, influences, fractions = (
            np.mean(parts, axis=0) for parts in zip(*by_class, strict=True)
        )
        values[~sets.has_variation(sets.y)] = np.nan
        # Rounding lets a perfect ranking give exactly one.
        return Linearization(values.clip(0, 1).round(12), influences, fractions)

    def _linearize_class(
        self, sets: PredictionSets, scores: np.ndarray, is_positive: np.ndarray
    ) -> Linearization:
        raise NotImplementedError


class AUC(RankingMetric):
    """The area under the ROC curve, with the influences of DeLong et al. (1988)."""

    is_auc = True

    def _linearize_class(
        self, sets: PredictionSets, scores: np.ndarray, is_positive: np.ndarray
    ) -> Linearization:
        ranks = Ranks(scores, sets)
        positives = sets.normalize(np.where(is_positive, sets.weights, 0))
        negatives = sets.normalize(np.where(is_positive, 0, sets.weights))
        # The fraction of the other class that each row is correctly ordered against.
        placements = np.where(
            is_positive,
            ranks.sum_below(negatives, 0.5),
            1 - ranks.sum_below(positives, 0.5),
        )
        class_fractions = positives + negatives
        values = sets.sum(class_fractions * placements) / 2
        # The rarer class determines more of the score, as its rows weigh more.
        fractions = sets.normalize(class_fractions**2)
        # Centering shrinks a class's variance by 1 - sum(class_fractions^2). Replace
        # that by the set's factor, which the variance estimate corrects for.
        class_shrinkage = 1 - np.where(
            is_positive,
            sets.broadcast(sets.sum(positives**2)),
            sets.broadcast(sets.sum(negatives**2)),
        )
        set_shrinkage = 1 - sets.broadcast(sets.sum(fractions**2))
        scales = np.nan_to_num(divide(set_shrinkage, class_shrinkage.round(12))) ** 0.5
        influences = scales * class_fractions * (placements - sets.broadcast(values))
        return Linearization(values, influences, fractions)

    def score_permuted(self, predictions: Predictions, source: EvaluationData) -> float:
        return 0.5


def is_binary_auc(metric: Metric, target: Targets) -> bool:
    """The AUC of two classes is a mean over pairs, so it is unbiased on small sets."""
    return isinstance(metric, AUC) and target.n_classes == 2


class AveragePrecision(RankingMetric):
    """The mean, over the positive rows, of the precision at each one's score."""

    def _linearize_class(
        self, sets: PredictionSets, scores: np.ndarray, is_positive: np.ndarray
    ) -> Linearization:
        ranks = Ranks(scores, sets)
        fractions = sets.fractions
        positive_fractions = np.where(is_positive, fractions, 0)
        # With each entry's score as the threshold:
        selected = np.maximum(1 - ranks.sum_below(fractions, 0), fractions)
        prevalence = sets.broadcast(sets.sum(positive_fractions))
        precisions = (prevalence - ranks.sum_below(positive_fractions, 0)) / selected
        positives = sets.normalize(positive_fractions)
        values = sets.sum(positives * precisions)
        influences = positives * (precisions - sets.broadcast(values))
        # A row also enters the precision of each positive row that is not above it.
        influences += positive_fractions * ranks.sum_below(positives / selected, 1)
        influences -= fractions * ranks.sum_below(positives * precisions / selected, 1)
        return Linearization(values, influences, positives)
