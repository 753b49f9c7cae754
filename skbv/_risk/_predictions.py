"""One held-out prediction for each row, which a report keeps for curves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skbv._data._targets import Targets
from skbv._estimators._responses import get_available_responses
from skbv._metrics._prediction_sets import HeldOutPredictions
from skbv._problem._problem import Problem


def select_response(problem: Problem) -> str:
    """Return the model's most informative response that every fit can give."""
    class_count = problem.data.target.n_classes
    if class_count is None:
        return "predict"
    available = get_available_responses(problem.model.estimator)
    if "predict_proba" in available:
        return "predict_proba"
    # Of more classes, a fit that lacks one has decision values that cannot be aligned.
    has_margin = class_count == 2 and "decision_function" in available
    return "decision_function" if has_margin else "predict"


@dataclass(frozen=True, eq=False)
class RowPredictions:
    """The ``values`` of one response for some ``rows`` of ``target``.

    ``split_indices`` gives each value's split, if the splits are not exchangeable.
    """

    method: str
    response: str
    values: np.ndarray
    rows: np.ndarray
    target: Targets
    classes: np.ndarray | None
    positive_code: int | None
    split_indices: np.ndarray | None = None

    @classmethod
    def from_splits(
        cls,
        predictions: HeldOutPredictions,
        response: str,
        target: Targets,
        classes: np.ndarray | None,
        positive_code: int | None,
    ) -> Self:
        """Keep each row's first prediction. A mean over repeats is an ensemble's."""
        rows, entries = np.unique(predictions.rows, return_index=True)
        splits = None
        if not predictions.plan.is_exchangeable:
            splits = np.searchsorted(predictions.offsets, entries, side="right") - 1
        values = predictions.values[response][entries]
        return cls("cv", response, values, rows, target, classes, positive_code, splits)

    @property
    def event_code(self) -> int:
        return 0 if self.positive_code == 0 else 1

    def decode_values(self) -> np.ndarray:
        """Return labels for class codes and, of two classes, the positive's scores."""
        if self.classes is None:
            return self.values
        if self.response == "predict":
            return self.classes[self.values]
        if len(self.classes) != 2:
            return self.values
        if self.values.ndim == 2:
            return self.values[:, self.event_code]
        return self.values if self.event_code else -self.values

    def to_output(self) -> Any:
        """Return a new array for all rows, or a pandas object if they have an index."""
        values = self.decode_values()
        output = values.copy()
        if len(self.rows) < len(self.target):
            is_label = self.classes is not None and self.response == "predict"
            shape = (len(self.target), *values.shape[1:])
            output = np.full(shape, np.nan, dtype=object if is_label else float)
            output[self.rows] = values
        if self.target.index is None:
            return output
        import pandas as pd

        if output.ndim == 1:
            return pd.Series(output, self.target.index, name="prediction")
        return pd.DataFrame(output, self.target.index, self.classes)
