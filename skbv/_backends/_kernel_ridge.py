"""Kernel ridge regression: leave-one-out from one factorization."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_solve, issymmetric
from scipy.linalg.lapack import dlange, dpocon, dpotrf, dtrtri
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels

from skbv._backends._algebra import dot_rows, get_diagonal
from skbv._backends._base import PredictionRequest, VectorizedBackend
from skbv._backends._requirements import (
    check_features,
    get_fit_weights,
    in_range,
    none_or,
    one_of,
    require,
    require_params,
)
from skbv._problem._problem import Problem

_KERNELS = "linear", "poly", "polynomial", "rbf", "laplacian", "sigmoid", "cosine"
_MAX_CONDITION_NUMBER = 1e10


class KernelRidgeBackend(VectorizedBackend):
    name = "kernel_inverse"
    estimator_types = (KernelRidge,)
    responses = ("predict",)
    prefers_one_thread = False

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        super().__init__(problem, request)
        require_params(
            self.estimators[0],
            alpha=in_range(0),
            kernel=one_of("precomputed", *_KERNELS),
            gamma=none_or(in_range(1e-300)),
            degree=in_range(1),
            coef0=in_range(-1e300),
        )
        get_fit_weights(self.data)
        require(self.data.target.weights.all(), "sample_weight has zeros")

    def _predict_left_out(self, response: str) -> tuple[np.ndarray, np.ndarray]:
        # With A = K + alpha I, row i's left-out residual is (inv(A) y)_i / inv(A)_ii.
        Y = self.data.y.reshape(len(self.data), -1)
        root_weights = np.sqrt(self.data.target.weights)[:, None]
        system, rounding_error = self._compute_kernel()
        system *= root_weights
        system *= root_weights.T
        get_diagonal(system)[...] += self.estimators[0].alpha
        # Transposed, it has the Fortran order in which LAPACK works in place.
        norm = dlange("1", system.T)
        require(np.isfinite(norm), "the kernel overflows")
        factor, status = dpotrf(system.T, overwrite_a=True)
        require(
            status == 0
            and dpocon(factor, norm)[0] * _MAX_CONDITION_NUMBER > rounding_error,
            "the kernel matrix is ill-conditioned",
        )
        duals = cho_solve((factor, False), root_weights * Y, check_finite=False)
        inverse = dtrtri(factor, overwrite_c=True)[0]
        predictions = Y - duals / root_weights / dot_rows(inverse, inverse)[:, None]
        is_valid = np.isfinite(predictions).all(axis=1)
        return predictions.reshape(self.data.y.shape), is_valid

    def _compute_kernel(self) -> tuple[np.ndarray, float]:
        """Return a new kernel matrix, and its error in units in the last place."""
        (model,) = self.estimators
        X = check_features(replace(self.data, pairwise=False), dtype="numeric")
        require(X.dtype == float or X.dtype.kind in "iub", f"X has dtype {X.dtype}")
        X = X.astype(np.float64, order="C")
        if model.kernel == "precomputed":
            tolerance = 1e-14 * max(X.max(), -X.min())
            require(issymmetric(X, atol=tolerance), "the kernel is not symmetric")
            return X, 1
        gamma = model.gamma or 1 / X.shape[1]
        params = {"gamma": gamma, "degree": model.degree, "coef0": model.coef0}
        kernel = pairwise_kernels(X, metric=model.kernel, filter_params=True, **params)
        if model.kernel != "rbf":
            return kernel, 1
        # Distances come from dot products, which cancel far from the origin.
        return kernel, 1 + gamma * dot_rows(X, X).max()
