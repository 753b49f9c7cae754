"""Fitted replicates, whose responses are aligned with each other's."""

from typing import Any, Protocol

import numpy as np

from skbv._data._arrays import check_labels, encode_labels
from skbv._data._dataset import Dataset
from skbv._data._rows import count_rows, take_columns, take_rows
from skbv._utils._blocks import iter_blocks

_PREDICTION_BLOCK_ROWS = 2**16


class FittedReplicates(Protocol):
    """Fitted replicates of one or more models."""

    def predict_response(self, X: Any, response: str) -> np.ndarray:
        """Return an array of shape (n_models, n_replicates, n_rows, ...).

        Labels are class codes, and probabilities have a column for every class of
        the training data. A single output has no last axis.
        """


class FittedReplicate:
    """A fitted estimator, whose responses refer to all classes of the training data."""

    algorithm = "refit"

    def __init__(
        self, estimator: Any, data: Dataset, train: np.ndarray | None = None
    ) -> None:
        self.estimator = estimator
        self.classes = data.classes
        self.columns = train if data.pairwise else None

    def predict_response(self, X: Any, response: str) -> np.ndarray:
        chunks = []
        for rows in iter_blocks(count_rows(X), 1, _PREDICTION_BLOCK_ROWS):
            # A copy, because a step that works in place would corrupt later calls.
            chunk = take_rows(X, rows)
            if self.columns is not None:
                chunk = take_columns(chunk, self.columns)
            outputs = self._predict_outputs(chunk, response)
            chunks.append([self._align(np.asarray(o), response) for o in outputs])
        return np.concatenate(chunks, axis=1)[:, None]

    def get_fitted_classes(self) -> np.ndarray:
        return self.estimator.classes_

    def _predict_outputs(self, X: Any, response: str) -> list[Any]:
        if not hasattr(self.estimator, response):
            raise TypeError(
                f"A fitted replicate of {type(self.estimator).__name__} has no "
                f"{response}. If it is a search, keep only candidates that have one."
            )
        return [getattr(self.estimator, response)(X)]

    def _align(self, output: np.ndarray, response: str) -> np.ndarray:
        if self.classes is None:
            return output[:, 0] if output.shape[1:] == (1,) else output
        if response == "predict":
            return self._encode_labels(output).astype(
                np.min_scalar_type(len(self.classes))
            )
        class_codes = self._encode_labels(self.get_fitted_classes())
        if (
            np.array_equal(class_codes, np.arange(len(self.classes)))
            and len(class_codes) > 1
        ):
            return output
        if response != "predict_proba":
            raise ValueError(
                f"A replicate saw only the classes "
                f"{self.classes[class_codes].tolist()}, so its {response} cannot be "
                "aligned with the others. Use predict_proba."
            )
        aligned = np.zeros((len(output), len(self.classes)), dtype=output.dtype)
        # Some boosters return two columns even when they saw one class.
        aligned[:, class_codes] = output if len(class_codes) > 1 else 1
        return aligned

    def _encode_labels(self, labels: Any) -> np.ndarray:
        assert self.classes is not None
        name = "The model's prediction"
        codes = encode_labels(check_labels(labels, name), self.classes, name)
        if codes.max() == len(self.classes):
            raise ValueError(f"{name} holds labels that are not in y.")
        return codes
