"""What naive Bayes models share: sums over each class, and linear scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.special import softmax

from skbv._backends._algebra import find_best_class, is_best_tied
from skbv._backends._base import PredictionRequest, VectorizedBackend
from skbv._backends._requirements import get_fit_weights, in_range, require
from skbv._problem._problem import Problem
from skbv._utils._blocks import iter_blocks

_BLOCK_SIZE = 2**17
_MAX_COEFFICIENT_COUNT = 2**23  # One for each class, feature and replicate.
_MIN_CLASS_WEIGHT = 1e-6  # scikit-learn treats a lighter class as empty.
_MAX_SCORE = 1e9  # Rounding decides between larger scores.


def is_prior(value: Any) -> bool:
    is_list = isinstance(value, list | tuple | np.ndarray) and np.iterable(value)
    return value is None or (is_list and all(map(in_range(1e-300), value)))


def iter_row_blocks(X: Any, per_entry: int, per_row: int = 0) -> Iterator[slice]:
    """Split rows so that the elements for each entry and row fit in the cache."""
    entry_count = X.nnz // X.shape[0] + 1 if issparse(X) else X.shape[1]
    return iter_blocks(X.shape[0], entry_count * per_entry + per_row, _BLOCK_SIZE)


def _convert_scores(scores: np.ndarray, response: str) -> np.ndarray:
    if response == "predict":
        return find_best_class(scores)
    return np.moveaxis(softmax(scores, axis=0), 0, -1)


@dataclass(frozen=True, eq=False)
class _NaiveBayesReplicates:
    """A class's score is ``expand(check(X), code) @ coefficients[code]``."""

    feature_count: int
    check: Callable[[Any], Any]
    expand: Callable[[Any, int], Any]
    coefficients: np.ndarray  # Of shape (n_classes, n_terms, n_replicates).
    intercepts: np.ndarray  # Of shape (n_classes, n_replicates).
    is_valid: np.ndarray
    algorithm: str

    def predict_response(self, X: Any, response: str) -> np.ndarray:
        X = self.check(X)
        if X.shape[1] != self.feature_count:
            raise ValueError(
                f"X has {X.shape[1]} features, but the replicates were fitted on "
                f"{self.feature_count}. Pass the same features."
            )
        class_count, replicate_count = self.intercepts.shape
        for rows in iter_row_blocks(X, 1, self.intercepts.size):
            block = X[rows]
            scores = np.empty((class_count, block.shape[0], replicate_count))
            for code, coefficients in enumerate(self.coefficients):
                products = self.expand(block, code) @ coefficients
                np.add(products, self.intercepts[code], out=scores[code])
            output = _convert_scores(scores, response).swapaxes(0, 1)
            if rows.start == 0:
                shape = 1, replicate_count, X.shape[0], *output.shape[2:]
                outputs = np.empty(shape, output.dtype)
            outputs[0, :, rows] = output
        return outputs


class NaiveBayesBackend(VectorizedBackend):
    """Arrays here have classes on the first axis, and replicates on the last."""

    name = "naive_bayes"
    invalid_reason = "they lack a class, or are sensitive to rounding"
    # A subclass sets the features, how to validate new rows, and how to expand rows
    # into the terms in which a class's log likelihood is linear.
    X: Any
    check: Callable[[Any], Any]
    expand: Callable[[Any, int], Any]

    def __init__(
        self, problem: Problem, request: PredictionRequest, priors: Any
    ) -> None:
        super().__init__(problem, request)
        self.is_weighted = get_fit_weights(self.data) is not None
        self.codes = self.data.target.y
        self.weights = self.data.target.weights
        self.class_counts = np.bincount(self.codes)
        class_count = len(self.class_counts)
        require(1 < class_count <= len(self.data) / 2, f"y has {class_count} classes")
        require(priors is None or len(priors) == class_count, "the priors are invalid")
        self.priors = None if priors is None else np.asarray(priors, dtype=float)
        order = np.argsort(self.codes, kind="stable")
        self.class_rows = np.split(order, self.class_counts.cumsum()[:-1])

    def _fit_counts(self, counts: np.ndarray) -> Iterator[_NaiveBayesReplicates]:
        size = len(self.class_rows) * self.X.shape[1] * len(counts)
        require(size <= _MAX_COEFFICIENT_COUNT, "there are too many features")
        totals, coefficients, constants = self._fit_likelihoods(counts)
        intercepts = constants + self._compute_log_priors(totals)
        is_valid = np.isfinite(coefficients.sum(axis=1) + intercepts).all(axis=0)
        is_valid &= totals.min(axis=0) > _MIN_CLASS_WEIGHT
        coefficients[..., ~is_valid] = 0
        intercepts[:, ~is_valid] = 0
        yield _NaiveBayesReplicates(
            self.X.shape[1],
            self.check,
            self.expand,
            coefficients,
            intercepts,
            is_valid[None],
            self.name,
        )

    def _predict_left_out(self, response: str) -> tuple[np.ndarray, np.ndarray]:
        is_member = self.codes == np.arange(len(self.class_rows))[:, None]
        removed = np.where(is_member, self.weights, 0)
        totals = np.bincount(self.codes, self.weights)[:, None] - removed
        scores = self._compute_left_out_likelihoods(removed, totals)
        scores += self._compute_log_priors(totals)
        is_valid = np.isfinite(scores).all(axis=0) & (scores.max(axis=0) > -_MAX_SCORE)
        # Subtracting a row that outweighs the rest of its class loses digits.
        is_valid &= (totals > np.maximum(1e-4 * removed, _MIN_CLASS_WEIGHT)).all(axis=0)
        if response == "predict":
            is_valid &= ~is_best_tied(scores)
        return _convert_scores(scores, response), is_valid

    def _fit_likelihoods(self, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return class weights, and the log likelihoods' slopes and constants."""
        raise NotImplementedError

    def _compute_left_out_likelihoods(
        self, removed: np.ndarray, totals: np.ndarray
    ) -> np.ndarray:
        """Return each row's log likelihoods from a fit without it, or NaN.

        Without the row, each class loses the weight ``removed`` and keeps ``totals``.
        """
        raise NotImplementedError

    def _compute_log_priors(self, totals: np.ndarray) -> np.ndarray:
        if self.priors is None:
            return np.log(totals) - np.log(totals.sum(axis=0))
        return np.log(self.priors)[:, None]

    def _sum_by_class(
        self, counts: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each class's total weight, and its weighted sums of the terms."""
        term_count = self.expand(self.X[:1], 0).shape[1]
        totals = np.zeros((len(self.class_rows), len(counts)))
        sums = np.zeros((len(self.class_rows), term_count, len(counts)))
        # Sparse rows form one block, since each block's result is as large as the sums.
        min_rows = len(weights) if issparse(self.X) else 256
        for code, class_rows in enumerate(self.class_rows):
            for part in iter_blocks(len(class_rows), term_count, _BLOCK_SIZE, min_rows):
                rows = class_rows[part]
                row_weights = counts.take(rows, axis=1) * weights[rows]
                totals[code] += row_weights.sum(axis=1)
                sums[code] += self.expand(self.X[rows], code).T @ row_weights.T
        return totals, sums
