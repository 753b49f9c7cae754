"""Support vector machines: RBF kernels from matrix products, and leave-one-out.

libsvm evaluates the kernel one pair of rows at a time, which is most of its cost.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.svm import SVC, SVR
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight

from skbv._backends._algebra import CACHE_SIZE, dot_rows
from skbv._backends._base import (
    PredictionRequest,
    UnsupportedConfigurationError,
    VectorizedBackend,
)
from skbv._backends._refit import RefitBackend, take_weighted_rows
from skbv._backends._requirements import (
    check_features,
    get_fit_weights,
    in_range,
    is_class_weight,
    one_of,
    require,
    require_params,
)
from skbv._data._dataset import Dataset
from skbv._data._predictions import Resample
from skbv._data._rows import take_rows
from skbv._estimators._fitted import FittedReplicate
from skbv._problem._problem import Problem
from skbv._utils._blocks import iter_blocks

_UNCONSTRAINED_PARAMS = """
    C break_ties cache_size decision_function_shape degree epsilon random_state
    shrinking
"""
_MAX_SPARSE_FEATURES = 512  # libsvm compares wider sparse rows faster.
_MAX_KERNEL_ROWS = 5000  # 200 MB, like libsvm's cache.
_MAX_VOTING_CLASSES = 32  # With more, the pairwise votes cost more than the kernel.
_MIN_BLOCK_ROWS = 64
_PROBE_ROW_COUNT = 128
_TIED_CLASSES = "the solver's tolerance decides between tied classes"


def _check_svm(svm: Any, data: Dataset, *kernels: str) -> Any:
    """Require a convex problem that libsvm solves accurately, and return X."""
    require_params(
        svm,
        *_UNCONSTRAINED_PARAMS.split(),
        kernel=one_of(*kernels),
        coef0=in_range(0),
        tol=in_range(0, 1e-3),
        gamma=lambda value: one_of("scale", "auto")(value) or in_range(0)(value),
        probability=one_of(False, "deprecated"),
        class_weight=is_class_weight,
    )
    if (weights := get_fit_weights(data)) is not None:
        require(
            weights.min() > 0 and not _is_balanced(svm),
            "sample_weight has zeros, or comes with class_weight='balanced'",
        )
    # libsvm expands squared distances, and stores kernel values in float32. Far from
    # the origin, they are mostly rounding error.
    X = check_features(data, accept_sparse="csr", copy=True)
    offset = np.square(X.mean(axis=0)).sum()
    variance = np.square(X.data if issparse(X) else X).sum() / len(data) - offset
    require(
        offset < (1e6 if svm.kernel == "rbf" else 1e2) * variance,
        "the features are far from zero; center them",
    )
    if data.classes is None:  # The tolerance is on the scale of the target.
        require(data.y.std() > 100 * svm.tol, "tol is large relative to y")
    return X


def _is_balanced(svm: Any) -> bool:
    return getattr(svm, "class_weight", None) == "balanced"


class RBFKernelBackend(RefitBackend):
    """Fits the distinct rows, weighted by their counts, on a precomputed kernel."""

    name = "weights"
    estimator_types = SVC, SVR

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        super().__init__(problem, request)
        X = _check_svm(self.estimators[0], self.data, "rbf")
        require(
            not issparse(X) or X.shape[1] <= _MAX_SPARSE_FEATURES,
            f"the sparse X has more than {_MAX_SPARSE_FEATURES} features",
        )

    def _fit_replicate(
        self, resample: Resample, seed: Sequence[int]
    ) -> FittedReplicate:
        model = self.problem.model
        svm = model.make_estimator(seed)
        rows = take_weighted_rows(self.data, resample)
        X = _to_dense(rows.X)
        require(type(svm) is SVR or not _is_discrete(X), _TIED_CLASSES)
        # scikit-learn derives these two settings from the rows, ignoring weights.
        repeated = np.repeat(np.arange(len(X)), resample.counts[resample.counts > 0])
        if svm.gamma == "scale":
            variance = X[repeated].var()
            svm.gamma = 1 / (X.shape[1] * variance) if variance else 1.0
        elif svm.gamma == "auto":
            svm.gamma = 1 / X.shape[1]
        if _is_balanced(svm):
            classes = np.unique(rows.y)
            y = rows.y[repeated]
            weights = compute_class_weight("balanced", classes=classes, y=y)
            svm.class_weight = dict(zip(classes, weights, strict=True))
        if len(X) <= _MAX_KERNEL_ROWS:
            solved = copy(svm)
            solved.kernel = "precomputed"
            solved = model.fit(solved, replace(rows, X=_compute_kernel(X, svm.gamma)))
        else:
            solved = model.fit(copy(svm), rows)
        _require_unique_intercepts(solved, rows.row_params["sample_weight"])
        replicate = _RBFReplicate(svm, solved, rows)
        # An SVC is near zero everywhere only if nearly all rows are support vectors.
        if type(svm) is SVC and len(solved.support_) >= 0.9 * len(X):
            step = len(self.data) // _PROBE_ROW_COUNT + 1
            probe = take_rows(self.data.X, slice(None, None, step))
            is_tied = abs(replicate.compute_decisions(probe)) < 2 * svm.tol
            require(is_tied.mean() <= 0.01, _TIED_CLASSES)
            require(abs(solved.intercept_).min() >= 2 * svm.tol, _TIED_CLASSES)
        return replicate


class _RBFReplicate(FittedReplicate):
    """``solved`` was fitted in place of the unfitted ``svm``, usually on its kernel."""

    def __init__(self, svm: Any, solved: Any, rows: Dataset) -> None:
        self.classes = rows.classes
        self.columns = None
        self._svm = svm
        self._solved = solved
        self._support = rows.take(solved.support_)

    @cached_property
    def estimator(self) -> Any:
        """A real fit, for which the support vectors are the only rows needed."""
        rows = self._support
        return clone(self._svm).fit(rows.X, rows.get_fit_target(), **rows.row_params)

    def get_fitted_classes(self) -> np.ndarray:
        return self._solved.classes_

    def compute_decisions(self, X: Any) -> np.ndarray:
        """Return an array of shape (n_class_pairs, n_rows), or (1, n_rows) for SVR."""
        gamma = self._svm.gamma
        vectors, _ = _factor_exponents(_to_dense(self._support.X), gamma)
        duals = np.array(list(_iter_dual_coefficients(self._solved)))
        X = check_array(X, accept_sparse="csr", dtype=np.float64, input_name="X")
        parts = []
        for rows in iter_blocks(
            X.shape[0], len(vectors), 2 * CACHE_SIZE, _MIN_BLOCK_ROWS
        ):
            block = X[rows].toarray() if issparse(X) else X[rows]
            parts.append(duals @ _exp(vectors @ _factor_exponents(block, gamma)[1].T))
        return np.concatenate(parts, axis=1) + self._solved.intercept_[:, None]

    def _predict_outputs(self, X: Any, response: str) -> list[Any]:
        class_count = len(getattr(self._solved, "classes_", ()))
        # A real fit on dense rows rejects sparse ones.
        if issparse(self._support.X) or not issparse(X):
            if class_count == 0 or (response, class_count) == ("decision_function", 2):
                return [self.compute_decisions(X)[0]]
            is_vote = response == "predict" and not self._svm.break_ties
            if is_vote and class_count <= _MAX_VOTING_CLASSES:
                winners = _count_votes(self.compute_decisions(X), class_count)
                return [self._solved.classes_[winners]]
        return super()._predict_outputs(X, response)


class SupportVectorBackend(VectorizedBackend):
    """Leaving out a row that is not a support vector does not change the fit."""

    name = "support_vectors"
    estimator_types = (SVC,)
    responses = "predict", "decision_function"
    invalid_reason = "they leave out a support vector"

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        super().__init__(problem, request)
        (svc,) = self.estimators
        _check_svm(svc, self.data, "rbf", "linear", "poly")
        require(
            (svc.gamma != "scale" or svc.kernel == "linear") and not _is_balanced(svc),
            "gamma='scale' and class_weight='balanced' depend on every row",
        )
        rows = self.data.copy()
        try:
            self._svc = clone(svc).fit(rows.X, rows.y, **rows.row_params)
        except ValueError as error:
            raise UnsupportedConfigurationError("a real fit fails") from error
        _require_unique_intercepts(self._svc, rows.target.weights)

    def _predict_left_out(self, response: str) -> tuple[np.ndarray, np.ndarray]:
        replicate = FittedReplicate(self._svc, self.data)
        is_valid = ~np.isin(np.arange(len(self.data)), self._svc.support_)
        return replicate.predict_response(self.data.X, response)[0, 0], is_valid


def _to_dense(X: Any) -> np.ndarray:
    X = check_array(X, accept_sparse="csr", dtype=np.float64, input_name="X")
    return X.toarray() if issparse(X) else X


def _factor_exponents(X: np.ndarray, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """Return L and R such that ``L[i] @ R[j] = -gamma * |X[i] - X[j]|**2``."""
    ones = np.ones(len(X))
    squares = -gamma * dot_rows(X, X)
    left = np.column_stack([2 * gamma * X, squares, ones])
    return left, np.column_stack([X, ones, squares])


def _exp(exponents: np.ndarray) -> np.ndarray:
    """Work in float32, in which libsvm also stores the kernel."""
    values = exponents.astype(np.float32)
    return np.exp(np.clip(values, -80, 0, out=values), out=values)


def _compute_kernel(X: np.ndarray, gamma: float) -> np.ndarray:
    left, right = _factor_exponents(X, gamma)
    kernel = np.empty((len(X), len(X)))
    for rows in iter_blocks(len(X), len(X), CACHE_SIZE, _MIN_BLOCK_ROWS):
        block = _exp(left[rows] @ right[: rows.stop].T)
        kernel[rows, : rows.stop] = block
        kernel[: rows.stop, rows] = block.T
    return kernel


def _count_votes(decisions: np.ndarray, class_count: int) -> np.ndarray:
    """Return the class that wins the most one-against-one votes, for each row."""
    # For two classes, scikit-learn reverses libsvm's sign.
    first_wins = decisions < 0 if class_count == 2 else decisions > 0
    first, second = np.triu_indices(class_count, 1)
    winners = np.where(first_wins, first[:, None], second[:, None])
    keys = (winners + class_count * np.arange(winners.shape[1])).ravel()
    votes = np.bincount(keys, minlength=class_count * winners.shape[1])
    return votes.reshape(-1, class_count).argmax(axis=1)


def _iter_dual_coefficients(svm: Any) -> Iterator[np.ndarray]:
    """Yield the support vectors' coefficients: for SVC, for each pair of classes."""
    duals = svm.dual_coef_.toarray() if issparse(svm.dual_coef_) else svm.dual_coef_
    if type(svm) is SVR:
        yield duals[0]
        return
    codes = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    for first, second in combinations(range(len(svm.classes_)), 2):
        yield np.select(
            [codes == first, codes == second], [duals[second - 1], duals[first]]
        )


def _is_discrete(X: np.ndarray) -> bool:
    """Tell whether the features take so few values that classes often tie on a row."""
    if X.shape[1] <= 16:
        value_counts = 1 + np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0)
        is_small_grid = value_counts.prod(dtype=float) < 50 * len(X)
        if is_small_grid and value_counts.max() < len(X) / 2:
            return True
    row_hashes = X @ np.random.default_rng(0).random(X.shape[1])
    return len(np.unique(row_hashes)) < 0.9 * len(X)


def _require_unique_intercepts(svm: Any, weights: np.ndarray) -> None:
    """Require each pair of classes to have a support vector on its margin.

    Without one, any intercept within a range is optimal. libsvm's choice then depends
    on rounding, and on rows that are not support vectors.
    """
    bounds = svm.C * weights[svm.support_]
    if type(svm) is SVC:
        bounds *= svm.class_weight_.repeat(svm.n_support_)
    require(
        len(bounds) > 0
        and all(
            np.any((duals > 1e-3 * duals.max()) & (duals < (1 - 1e-3) * bounds))
            for duals in map(np.abs, _iter_dual_coefficients(svm))
        ),
        "no support vector lies on the margin",
    )
