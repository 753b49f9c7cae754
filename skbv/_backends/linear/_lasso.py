"""Lasso and elastic net.

Replicates come from scikit-learn's own coordinate descent, run on their Gram matrices.
Leave-one-out starts from the full fit's active set, and finds each exact optimum.
"""

from collections.abc import Iterator

import numpy as np
from sklearn import config_context
from sklearn.linear_model import ElasticNet, Lasso, enet_path

from skbv._backends._algebra import CACHE_SIZE, dot_rows, get_diagonal
from skbv._backends._base import PredictionRequest
from skbv._backends._requirements import (
    in_range,
    is_bool,
    is_positive_integer,
    require,
    require_params,
)
from skbv._backends.linear._active_set import ActiveSetSolver
from skbv._backends.linear._least_squares import (
    LeastSquaresBackend,
    LeaveOneOutEquations,
)
from skbv._backends.linear._map import LinearMap
from skbv._estimators._components import get_final_step
from skbv._problem._problem import Problem
from skbv._utils._blocks import iter_blocks
from skbv._utils._warnings import record_warnings

# With more columns, a Gram matrix costs more than a few passes over the rows.
_MAX_DENSE_WIDTH = 128
_MAX_SPARSE_WIDTH = 1024
_MAX_PIVOTS = 15


class LassoBackend(LeastSquaresBackend):
    name = "coordinate_descent"
    estimator_types = Lasso, ElasticNet
    runs_own_solver = True

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        regressors = [get_final_step(model.estimator) for model in problem.models]
        for regressor in regressors:
            require_params(
                regressor,
                *("copy_X", "random_state", "warm_start"),  # A real fit validates them.
                alpha=in_range(1e-100),
                l1_ratio=in_range(0, 1),
                max_iter=is_positive_integer,
                tol=in_range(0),
                **dict.fromkeys(["fit_intercept", "positive", "precompute"], is_bool),
            )
        require(problem.data.y.ndim == 1, "y has several outputs")
        super().__init__(problem, request, [float(r.alpha) for r in regressors])
        self._regressor = regressors[0]

    def _require_narrow(self) -> None:
        limit = _MAX_SPARSE_WIDTH if self.design.is_mostly_zero else _MAX_DENSE_WIDTH
        require(self.design.width <= limit, f"there are more than {limit} features")

    def _solve(self, counts: np.ndarray, mapping: LinearMap) -> np.ndarray:
        self._require_narrow()
        require(len(counts) * len(self.alphas) >= 3, "there are too few replicates")
        return super()._solve(counts, mapping)

    def _solve_moments(
        self, moments: np.ndarray, mapping: LinearMap, total_weights: np.ndarray
    ) -> Iterator[np.ndarray]:
        # Center and scale the equations, to give the solver the model's own features.
        offset = self.design.offset
        target_squares = moments[:, -1, -1].copy()
        grams, targets = self._merge_moments(moments, mapping)
        scales = mapping.scales[:, offset:]
        sums = grams[:, 0, offset:] * offset
        means = sums / total_weights[:, None]
        target_means = targets[:, 0, 0] * offset / total_weights
        target_squares -= targets[:, 0, 0] * target_means
        targets = (targets[:, 0, offset:] - target_means[:, None] * sums) / scales
        squares = get_diagonal(grams)[:, offset:]
        is_imprecise = squares - sums * means < self.design.resolution * squares
        is_imprecise &= ~self.design.basis.is_binary[offset : self.design.width]
        centered = np.multiply(sums[..., None], -means[:, None], order="C")
        centered += grams[:, offset:, offset:]
        if len(scaled := np.flatnonzero((scales != 1).any(axis=0))):
            part = slice(scaled[0], scaled[-1] + 1)  # Dummies are seldom scaled.
            centered[:, part] /= scales[:, part, None]
            centered[..., part] /= scales[:, None, part]
        for alpha in self.alphas:
            slopes = np.full(targets.shape, np.nan)
            for i in np.flatnonzero(mapping.is_valid & ~is_imprecise.any(axis=1)):
                slopes[i] = self._run_coordinate_descent(
                    centered[i], targets[i], target_squares[i], alpha * total_weights[i]
                )
            slopes /= scales
            intercepts = target_means - dot_rows(means, slopes)
            yield np.column_stack([intercepts, slopes])[:, None, 1 - offset :]

    def _run_coordinate_descent(
        self, gram: np.ndarray, Xy: np.ndarray, target_square: float, penalty: float
    ) -> np.ndarray:
        regressor = self._regressor
        with config_context(skip_parameter_validation=True):
            # Given the Gram matrix, it reads only the shape of X and the norm of y.
            return enet_path(
                np.zeros((1, len(Xy))),
                np.sqrt([max(target_square, 0)]),
                alphas=[penalty],
                l1_ratio=regressor.l1_ratio,
                precompute=gram,
                Xy=Xy.copy(),
                check_input=False,
                positive=regressor.positive,
                tol=regressor.tol,
                max_iter=regressor.max_iter,
            )[1][:, 0]

    def _predict_left_out(self, response: str) -> tuple[np.ndarray, np.ndarray]:
        self._require_narrow()
        require(self._regressor.l1_ratio > 0, "l1_ratio=0 is better fitted as Ridge")
        width = self.design.training_width
        moments = self.full_moments[None]
        total_weights = self.row_weights.sum(keepdims=True)
        with record_warnings():  # The checking fit emits them.
            (start,) = self._solve_moments(moments.copy(), self.full_map, total_weights)
        (gram,), _ = self._merge_moments(moments.copy(), self.full_map)
        no_row = np.zeros((1, width)), np.zeros((1, 1)), np.zeros(1)
        all_rows = LeaveOneOutEquations(self.full_moments, self.full_map, *no_row)
        l1, l2 = self._compute_penalties(all_rows)
        settings = l1[0], l2[0], self._regressor.positive
        solver = ActiveSetSolver(gram, start[0, 0], *settings)
        optimum = solver.solve(all_rows, l1, l2, 4 * _MAX_PIVOTS)
        require(np.isfinite(optimum).all(), "the active features are collinear")
        self._require_real_fit_agrees(self._uncenter(optimum))
        solver = ActiveSetSolver(gram, optimum[0, 0], *settings)
        predictions = np.empty(len(self.design))
        for rows in iter_blocks(len(self.design), width, CACHE_SIZE):
            equations = self._make_leave_one_out_equations(rows)
            penalties = self._compute_penalties(equations)
            optima = solver.solve(equations, *penalties, _MAX_PIVOTS)
            predictions[rows] = equations.predict(optima)[:, 0] + self.target_center
        return predictions, np.isfinite(predictions)

    def _compute_penalties(
        self, equations: LeaveOneOutEquations
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the factors on each coefficient's magnitude, and on its square."""
        alphas = self.alphas[0] * (self.row_weights.sum() - equations.weights)[:, None]
        squares = equations.mapping.penalties
        l1_ratio = self._regressor.l1_ratio
        return l1_ratio * alphas * np.sqrt(squares), (1 - l1_ratio) * alphas * squares
