"""Precision, recall and F1, of one class or macro-averaged."""

from dataclasses import dataclass

import numpy as np

from skbv._data._targets import Targets
from skbv._metrics._base import Linearization, Metric
from skbv._metrics._prediction_sets import PredictionSets, divide


@dataclass(frozen=True, eq=False)
class ClassWise(Metric):
    """A class's true positives over a mean of its true and its predicted rows.

    ``recall_weight`` is the weight of the true rows in that mean: 1 for recall, 0 for
    precision and 0.5 for F1. Without ``positive_code``, it averages over the classes.
    """

    class_count: int
    recall_weight: float

    bounds = (0.0, 1.0)

    @property
    def requirement(self) -> str:  # type: ignore[override]
        if self.recall_weight:
            return "rows of each class that it scores"
        return "rows of each class that it scores, and predictions of it"

    @property
    def _scored_codes(self) -> list[int]:
        if self.positive_code is None:
            return list(range(self.class_count))
        return [self.positive_code]

    def get_resolution(self, target: Targets) -> float:
        counts = np.bincount(target.y, minlength=self.class_count)[self._scored_codes]
        return float(1 / max(counts.min(), 1) / len(counts))

    def linearize(self, sets: PredictionSets, units: np.ndarray) -> Linearization:
        code_count = self.class_count + 1  # The last code is for unseen labels.
        scored = self._scored_codes
        predicted = sets.predictions["predict"]
        # Flat indices into tables of shape (set_count, code_count).
        true_indices = sets.set_indices * code_count + sets.y
        predicted_indices = sets.set_indices * code_count + predicted
        correct = np.where(sets.y == predicted, sets.weights, 0)

        def tabulate(indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
            sums = np.bincount(indices, weights, sets.set_count * code_count)
            return sums.reshape(-1, code_count)

        def mix(of_true: np.ndarray, of_predicted: np.ndarray) -> np.ndarray:
            weight = self.recall_weight
            return weight * of_true + (1 - weight) * of_predicted

        def distribute(table: np.ndarray) -> np.ndarray:
            """Apply the chain rule from the denominators to the entries."""
            mixed = mix(table.take(true_indices), table.take(predicted_indices))
            return sets.weights * mixed

        support = tabulate(true_indices, sets.weights)
        denominators = mix(support, tabulate(predicted_indices, sets.weights)).astype(
            float
        )
        denominators[support == 0] = np.nan
        scales = np.zeros(support.shape)
        scales[:, scored] = divide(1 / len(scored), denominators[:, scored])
        terms = tabulate(true_indices, correct) * scales
        influences = correct * scales.take(true_indices)
        influences -= distribute(terms * len(scored) * scales)
        return Linearization(terms.sum(axis=1), influences, distribute(scales))


class Specificity(ClassWise):
    """The recall of the class that is not the positive one."""

    @property
    def _scored_codes(self) -> list[int]:
        return [0 if self.positive_code else 1]
