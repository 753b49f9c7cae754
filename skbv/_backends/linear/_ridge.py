"""Least squares and ridge regression: each replicate from its Gram matrix."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.linear_model import LinearRegression, Ridge

from skbv._backends._algebra import Cholesky, add_diagonal, dot_rows, get_diagonal
from skbv._backends._base import PredictionRequest
from skbv._backends._requirements import (
    in_range,
    is_bool,
    one_of,
    require,
    require_params,
)
from skbv._backends.linear._least_squares import LeastSquaresBackend
from skbv._backends.linear._map import LinearMap
from skbv._estimators._components import get_final_step
from skbv._problem._problem import Problem

# With more dense columns, a real fit spends its time on the same Gram matrix. With more
# sparse ones, factoring that matrix takes longer than an iterative solver.
_MAX_DENSE_WIDTH = 256
_MAX_SPARSE_WIDTH = 640
_MAX_ITERATIVE_WIDTH = 2048
_MAX_CONJUGATE_GRADIENT_STEPS = 100
_MIN_BLOCK_DENSITY = 0.01
_MAX_REFINEMENTS = 12
_DAMPING = 1e-9  # Relative to a Gram matrix: far above rounding, far below one row.
TOO_WIDE = "there are too many features for the number of rows"
ILL_CONDITIONED = "the features are nearly collinear, or their scales differ widely"


class RidgeBackend(LeastSquaresBackend):
    """Solves directly where the equations are well conditioned.

    Where they are singular, as with a full set of dummies, iterated Tikhonov
    regularization converges to the solution of least norm, which a real fit gives.
    """

    name = "gram"
    estimator_types = LinearRegression, Ridge

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        regressors = [get_final_step(model.estimator) for model in problem.models]
        super().__init__(problem, request, list(map(_check_alpha, regressors)))
        epsilon = self.design.epsilon
        self.prefers_one_thread = self.design.is_mostly_zero
        self._is_unpenalized = type(regressors[0]) is LinearRegression
        self._tol = regressors[0].tol
        # Below this ratio of singular values, a real fit truncates them or warns.
        self._cutoff = np.sqrt(epsilon)
        if self._is_unpenalized:
            self._cutoff = max(self._cutoff, self._tol, len(self.data) * epsilon)

    def _solve(self, counts: np.ndarray, mapping: LinearMap) -> np.ndarray:
        # With few rows the cost lies in solving, which a real fit does just as fast.
        max_width = min(max(np.count_nonzero(counts[0]) / 2, 64), _MAX_DENSE_WIDTH)
        if self.design.is_mostly_zero:
            max_width = _MAX_SPARSE_WIDTH
        if self.design.width <= max_width:
            return super()._solve(counts, mapping)
        require(
            self.design.is_mostly_zero and self.design.width <= _MAX_ITERATIVE_WIDTH,
            TOO_WIDE,
        )
        require(min(self.alphas) > 0, TOO_WIDE)
        solutions = [self._solve_iteratively(counts, mapping, a) for a in self.alphas]
        return self._uncenter(np.array(solutions))

    def _solve_iteratively(
        self, counts: np.ndarray, mapping: LinearMap, alpha: float
    ) -> np.ndarray:
        """Solve all replicates as one block-diagonal system, by conjugate gradients.

        The preconditioner is the inverse for all rows on the denser columns, and each
        replicate's own diagonal on the others.
        """
        design = self.design
        shape = len(counts), self.score_count, design.width
        weights = design.apply_weights(counts).T.astype(float, order="C")
        is_kept = mapping.is_kept[:, None]
        squares = design.matrix.compute_moments(weights.T)[1, :, None, : design.width]
        diagonals = squares + alpha * mapping.penalties[:, None]
        density = design.matrix.density[: design.width]
        columns = np.flatnonzero(density >= _MIN_BLOCK_DENSITY)
        system = add_diagonal(self._full_equations[0], alpha * self.full_map.penalties)
        inverse = np.linalg.inv(system[0][np.ix_(columns, columns)])

        def compute_gradients(point: np.ndarray, Y: np.ndarray) -> np.ndarray:
            solutions = point.reshape(shape)
            gradients = design.matrix.compute_gradients(
                mapping.unmerge(solutions, design.training_width),
                lambda rows, scores: (scores - Y[rows].T[..., None]) * weights[rows],
            )
            ridge = alpha * mapping.penalties[:, None] * solutions
            return (mapping.merge(gradients) + ridge).ravel()

        def precondition(vector: np.ndarray) -> np.ndarray:
            residuals = vector.reshape(shape)
            result = residuals / diagonals
            result[..., columns] = np.tensordot(residuals[..., columns], inverse, 1)
            return (result * is_kept).ravel()

        targets = -compute_gradients(np.zeros(shape), self.Y)
        multiply = partial(compute_gradients, Y=np.zeros_like(self.Y))
        solutions, status = cg(
            LinearOperator(targets.shape * 2, multiply, dtype=float),
            targets,
            rtol=1e-6,
            maxiter=_MAX_CONJUGATE_GRADIENT_STEPS,
            M=LinearOperator(targets.shape * 2, precondition, dtype=float),
        )
        require(status == 0, ILL_CONDITIONED)
        return solutions.reshape(shape)

    def _solve_moments(
        self, moments: np.ndarray, mapping: LinearMap, total_weights: np.ndarray
    ) -> Iterator[np.ndarray]:
        grams, targets = self._make_equations(moments, mapping)
        for alpha, may_be_regular in zip(self.alphas, self._is_regular, strict=True):
            solutions = self._solve_ridge(
                grams, targets, mapping, alpha, may_be_regular
            )
            if self._is_unpenalized:
                is_unsolved = np.isnan(solutions).any(axis=(1, 2)) & mapping.is_valid
                for i in np.flatnonzero(is_unsolved & ~mapping.is_sparse).tolist():
                    equations = grams[i], targets[i], mapping.take([i])
                    solutions[i] = self._solve_truncated(*equations)
            yield solutions

    def _make_equations(
        self, moments: np.ndarray, mapping: LinearMap
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return merged equations, in which a column that is absent solves to zero."""
        grams, targets = self._merge_moments(moments, mapping)
        np.copyto(get_diagonal(grams), mapping.scales**2, where=~mapping.is_kept)
        return grams, targets

    @cached_property
    def _full_equations(self) -> tuple[np.ndarray, np.ndarray]:
        return self._make_equations(self.full_moments[None].copy(), self.full_map)

    @cached_property
    def _is_regular(self) -> list[bool]:
        """For each model, whether the equations of all rows are well conditioned."""
        grams, _ = self._full_equations
        penalties = self.full_map.penalties
        floors, _ = self._compute_diagonals(grams, penalties)
        margins = (alpha * penalties - floors for alpha in self.alphas)
        return [Cholesky(grams, margin).is_definite[0] for margin in margins]

    def _compute_diagonals(
        self, grams: np.ndarray, penalties: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the diagonal that a well-conditioned system exceeds, and a damping.

        The damping outweighs rounding, and the singular values that a fit truncates.
        """
        offset = self.design.offset
        squares = get_diagonal(grams)
        traces = (squares[:, offset:] / penalties[:, offset:]).sum(1, keepdims=True)
        truncated = 4 * self._cutoff**2 * traces
        floors = self.design.resolution * squares + truncated * penalties
        min_damping = _DAMPING * np.minimum(traces, self.row_weights.sum())
        return floors, np.maximum(truncated, min_damping) * penalties

    def _solve_ridge(
        self,
        grams: np.ndarray,
        targets: np.ndarray,
        mapping: LinearMap,
        alpha: float,
        may_be_regular: bool,
    ) -> np.ndarray:
        offset = self.design.offset
        penalties = mapping.penalties
        ridge = alpha * penalties
        floors, damping = self._compute_diagonals(grams, penalties)
        is_singular = (ridge <= 4 * floors)[:, offset:].any(axis=1)
        if may_be_regular and is_singular.any():
            margins = Cholesky(grams[is_singular], (ridge - floors)[is_singular])
            is_singular[is_singular] = ~margins.is_definite
        damping[~is_singular] = 0
        factors = Cholesky(grams, ridge + damping)
        solutions = step = factors.solve(targets)
        if not is_singular.any():
            return solutions
        for step_count in range(2, _MAX_REFINEMENTS + 1):  # noqa: B007
            # The residual of the undamped equations is the damping times the step.
            step = factors.solve(damping[:, None] * step)
            solutions = solutions + step
            change = dot_rows(step**2, penalties[:, None])
            size = dot_rows(solutions**2, penalties[:, None])
            if not (is_unsolved := (change > 1e-11 * size).any(axis=1)).any():
                break
        # Along singular directions, each step has added the same rounding error.
        solutions -= step_count * factors.solve(damping[:, None] * step)
        if not self._is_unpenalized:  # Ridge needs its penalty to exceed rounding.
            is_unsolved |= is_singular & (ridge < 1e-3 * floors)[:, offset:].any(axis=1)
        solutions[is_unsolved] = np.nan
        return solutions

    def _solve_truncated(
        self, gram: np.ndarray, targets: np.ndarray, mapping: LinearMap
    ) -> np.ndarray | float:
        """Drop the singular values below ``tol``. NaN if rounding decides which."""
        offset = mapping.offset
        # Each column turns one centered feature's coefficient into a solution.
        features = np.diag(1 / mapping.scales[0])
        if offset:
            features[0] -= gram[0] / gram[0, 0] / mapping.scales[0]
        features = features[:, offset:][:, mapping.is_kept[0, offset:]]
        centered = features.T @ gram @ features
        if not (centered.size and np.isfinite(centered).all()):
            return np.nan
        eigenvalues, eigenvectors = np.linalg.eigh(centered)
        threshold = self._tol**2 * eigenvalues[-1]
        rounding = 16 * self.design.epsilon * eigenvalues[-1]
        if threshold <= 64 * rounding or abs(eigenvalues - threshold).min() <= rounding:
            return np.nan
        axes = features @ eigenvectors[:, eigenvalues > threshold]
        solution = targets @ axes / eigenvalues[eigenvalues > threshold] @ axes.T
        if offset:
            solution[:, 0] += targets[:, 0] / gram[0, 0]
        return solution


def _check_alpha(regressor: Any) -> float:
    require_params(
        regressor,
        *("copy_X", "max_iter", "n_jobs", "random_state"),  # A real fit validates them.
        alpha=in_range(0),
        fit_intercept=is_bool,
        solver=one_of("auto", "cholesky", "svd"),
        tol=in_range(0),
    )
    return float(getattr(regressor, "alpha", 0))
