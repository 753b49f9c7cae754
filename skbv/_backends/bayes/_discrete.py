"""Multinomial, complement and Bernoulli naive Bayes, from each class's counts.

Counts often tie classes exactly, and rounding then decides between them. So the
coefficients are computed with a real fit's operations, in the same order.
"""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.preprocessing import binarize
from sklearn.utils import check_array

from skbv._backends._base import PredictionRequest
from skbv._backends._requirements import (
    check_features,
    in_range,
    is_bool,
    none_or,
    require,
    require_params,
)
from skbv._backends.bayes._base import NaiveBayesBackend, is_prior, iter_row_blocks
from skbv._problem._problem import Problem

_MAX_COUNT_RATIO = 1e9  # Adding alpha to a count this much larger is lost in rounding.


class _DiscreteNBBackend(NaiveBayesBackend):
    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        self.model = model = problem.model.estimator
        require_params(
            model,
            alpha=in_range(1e-10),
            binarize=none_or(in_range(0)),
            class_prior=is_prior,
            **dict.fromkeys(["fit_prior", "force_alpha", "norm"], is_bool),
        )
        super().__init__(problem, request, model.class_prior)
        self.alpha = model.alpha
        self.expand = _get_counts
        self.check = partial(_check_counts, getattr(model, "binarize", None))
        X = check_features(self.data, accept_sparse="csr", dtype="numeric")
        self.X = X = self.check(X)
        # A sparse matrix's own min and max would sort the caller's entries in place.
        entries = X.data if issparse(X) else X
        require(entries.min(initial=0) >= 0, "X has negative values")
        if type(model) is BernoulliNB:
            require(entries.max(initial=0) <= 1, "X is not binary")
        largest_count = max((X.T @ self.weights).max(), self.weights.sum())
        require(largest_count < _MAX_COUNT_RATIO * self.alpha, "alpha is too small")

    def _compute_log_priors(self, totals: np.ndarray) -> np.ndarray:
        if self.priors is None and not self.model.fit_prior:
            return np.full(totals.shape, -np.log(len(totals)))
        return super()._compute_log_priors(totals)

    def _compute_left_out_likelihoods(
        self, removed: np.ndarray, totals: np.ndarray
    ) -> np.ndarray:
        _, sums = self._sum_by_class(np.ones((1, len(self.codes))), self.weights)
        likelihoods = np.empty(removed.shape)
        for rows in iter_row_blocks(self.X, len(removed)):
            X = csr_array(self.X[rows], dtype=float, copy=True)
            X.sum_duplicates()
            X.eliminate_zeros()
            likelihoods[:, rows] = self._downdate(X, sums[..., 0], removed[:, rows])
        return likelihoods

    def _downdate(self, X: Any, sums: np.ndarray, removed: np.ndarray) -> np.ndarray:
        """Return rows' log likelihoods once each class loses ``removed`` of the row."""
        raise NotImplementedError


class MultinomialNBBackend(_DiscreteNBBackend):
    estimator_types: ClassVar[tuple[type, ...]] = (MultinomialNB,)

    def _fit_likelihoods(self, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        totals, sums = self._sum_by_class(counts, self.weights)
        sums += self.alpha
        log_normalizers = np.log(_sum_features(sums))
        np.log(sums, out=sums)
        sums -= log_normalizers
        return totals, sums, np.zeros(totals.shape)

    def _downdate(self, X: Any, sums: np.ndarray, removed: np.ndarray) -> np.ndarray:
        log_counts, log_totals = self._downdate_logs(X, sums, removed)
        return _sum_by_row(X, X.data * log_counts) - X.sum(axis=1) * log_totals

    def _downdate_logs(
        self, X: Any, sums: np.ndarray, removed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the logs of each entry's smoothed count, and of their totals."""
        counts = sums[:, X.indices] - removed.repeat(np.diff(X.indptr), axis=1) * X.data
        totals = sums.sum(axis=1, keepdims=True) - removed * X.sum(axis=1)
        return np.log(counts + self.alpha), np.log(totals + self.alpha * X.shape[1])


class ComplementNBBackend(MultinomialNBBackend):
    """A class is scored against a multinomial model of all other classes."""

    estimator_types = (ComplementNB,)

    def _compute_log_priors(self, totals: np.ndarray) -> np.ndarray:
        return np.zeros(totals.shape)

    def _fit_likelihoods(self, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        totals, sums = self._sum_by_class(counts, self.weights)
        complements = sums.sum(axis=0) + self.alpha - sums
        logs = np.log(complements / _sum_features(complements))
        logs /= _sum_features(logs) if self.model.norm else -1
        return totals, logs, np.zeros(totals.shape)

    def _downdate(self, X: Any, sums: np.ndarray, removed: np.ndarray) -> np.ndarray:
        sums = sums.sum(axis=0) - sums
        removed = removed.sum(axis=0) - removed
        likelihoods = super()._downdate(X, sums, removed)
        if not self.model.norm:
            return -likelihoods
        require(X.shape[1] > 1, "a single feature has a norm of zero")
        log_counts, log_totals = self._downdate_logs(X, sums, removed)
        full_logs = np.log(sums + self.alpha)
        norms = full_logs.sum(axis=1, keepdims=True) - X.shape[1] * log_totals
        norms += _sum_by_row(X, log_counts - full_logs[:, X.indices])
        return likelihoods / norms


class BernoulliNBBackend(_DiscreteNBBackend):
    estimator_types = (BernoulliNB,)

    def _fit_likelihoods(self, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        totals, sums = self._sum_by_class(counts, self.weights)
        present = np.log(sums + self.alpha) - np.log(totals + 2 * self.alpha)[:, None]
        absent = np.log(1 - np.exp(present))
        return totals, present - absent, _sum_features(absent)[:, 0]

    def _downdate(self, X: Any, sums: np.ndarray, removed: np.ndarray) -> np.ndarray:
        # Only then do all rows of a class change the absent features equally.
        require(
            not self.is_weighted and np.all(X.data == 1),
            "the rows are weighted or not binary",
        )
        likelihoods = []
        for removed_count in (0, 1):
            totals = self.class_counts[:, None] - removed_count
            absent = np.log(np.maximum(totals - sums, 0) + self.alpha)
            present = np.log(np.maximum(sums - removed_count, 0) + self.alpha)
            constants = (absent - np.log(totals + 2 * self.alpha)).sum(axis=1)
            likelihoods.append((X @ (present - absent).T + constants).T)
        return np.where(removed > 0, likelihoods[1], likelihoods[0])


def _check_counts(threshold: float | None, X: Any) -> Any:
    X = check_array(X, accept_sparse="csr", input_name="X")
    return X if threshold is None else binarize(X, threshold=threshold)


def _get_counts(X: Any, code: int) -> Any:
    return X


def _sum_features(values: np.ndarray) -> np.ndarray:
    """Sum along the second axis, in the order in which NumPy sums contiguous values."""
    return np.ascontiguousarray(values.swapaxes(1, 2)).sum(axis=2)[:, None]


def _sum_by_row(X: Any, entries: np.ndarray) -> np.ndarray:
    """Sum along the last axis the values of the entries in each row of X."""
    rows = csr_array((np.ones(X.nnz), np.arange(X.nnz), X.indptr), (X.shape[0], X.nnz))
    return (rows @ entries.T).T
