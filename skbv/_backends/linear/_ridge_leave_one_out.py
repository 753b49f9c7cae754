"""Least squares and ridge regression: leave-one-out from the equations of all rows."""

import numpy as np

from skbv._backends._algebra import CACHE_SIZE, add_diagonal, dot_rows, get_diagonal
from skbv._backends._requirements import require
from skbv._backends.linear._least_squares import LeaveOneOutEquations
from skbv._backends.linear._ridge import ILL_CONDITIONED, TOO_WIDE, RidgeBackend
from skbv._utils._blocks import iter_blocks

_MAX_WIDTH = 2048
_MAX_REFINEMENTS = 30
_MIN_SLACK = 1e-5  # A row's slack is one minus its leverage, and divides all errors.


class RidgeLeaveOneOutBackend(RidgeBackend):
    def _predict_left_out(self, response: str) -> tuple[np.ndarray, np.ndarray]:
        design = self.design
        (alpha,) = self.alphas
        max_width = min(max(4 * len(design), 32), _MAX_WIDTH)
        require(design.width + self.score_count <= max_width, TOO_WIDE)
        grams, targets = self._full_equations
        (is_regular,) = self._is_regular
        solution = self._solve_ridge(grams, targets, self.full_map, alpha, is_regular)
        require(np.isfinite(solution).all(), ILL_CONDITIONED)
        self._require_real_fit_agrees(self._uncenter(solution))
        penalties = self.full_map.penalties
        (floors,), (damping,) = self._compute_diagonals(grams, penalties)
        if is_regular:
            damping[:] = 0
        floors += 10 * damping
        system = add_diagonal(grams, alpha * penalties + damping)[0]
        # As two factors, the inverse loses half as many digits of each leverage.
        root = np.linalg.inv(np.linalg.cholesky(system))
        inverse = root.T @ root
        predictions = np.empty_like(self.Y)
        block_size = max(CACHE_SIZE, design.width**2)
        for rows in iter_blocks(len(design), design.width, block_size):
            (features,) = self.full_map.merge(design.expand(rows)[None])
            whitened = (root @ features.T).T
            weights = self.row_weights[rows]
            leverages = weights * dot_rows(whitened, whitened)
            # Without some rows, the equations would be ill-conditioned. A cheap upper
            # bound on the required slack clears most rows.
            slack = 1 - leverages
            required = leverages * (get_diagonal(inverse) @ floors)
            close = np.flatnonzero(slack <= _MIN_SLACK + required)
            required[close] = weights[close] * ((whitened[close] @ root) ** 2 @ floors)
            slack[slack <= _MIN_SLACK + required] = np.nan
            if design.is_preprocessed or not is_regular:
                equations = self._make_leave_one_out_equations(rows)
                predictions[rows] = self._refine(
                    equations, solution, inverse, whitened @ root, slack
                )
            else:  # The PRESS formula: the residual divided by one minus the leverage.
                residuals = self.Y[rows] - features @ solution[0].T
                predictions[rows] = self.Y[rows] - residuals / slack[:, None]
        is_valid = np.isfinite(predictions).all(axis=1)
        return (predictions + self.target_center).reshape(self.data.y.shape), is_valid

    def _refine(
        self,
        equations: LeaveOneOutEquations,
        start: np.ndarray,
        inverse: np.ndarray,
        solved_rows: np.ndarray,
        slack: np.ndarray,
    ) -> np.ndarray:
        """Predict left-out rows whose replicates each have their own preprocessing.

        That differs little from the full fit's. So iterative refinement converges
        quickly with the Sherman-Morrison inverse of the full system without the row.
        """
        mapping = equations.mapping
        updates = solved_rows * (equations.weights / slack)[:, None]
        solutions = start.repeat(len(slack), axis=0)
        has_new_column = (mapping.is_kept & ~self.full_map.is_kept).any(axis=1)
        active = np.flatnonzero(mapping.is_valid & ~has_new_column & np.isfinite(slack))
        changes = np.full(len(slack), np.inf)
        scale = self.row_weights @ dot_rows(self.Y, self.Y) + 1e-300
        for _ in range(_MAX_REFINEMENTS):
            part = equations.take(active)
            residuals = part.compute_residuals(solutions[active])
            ridge = self.alphas[0] * part.mapping.penalties
            residuals -= ridge[:, None] * solutions[active]
            steps = np.tensordot(residuals, inverse, 1)
            projections = dot_rows(residuals, solved_rows[active, None])
            steps += projections[..., None] * updates[active, None]
            solutions[active] += steps
            previous = changes[active]
            changes[active] = current = dot_rows(steps, residuals).sum(axis=1) / scale
            # Continue while the steps shrink. In the end, they are only rounding.
            active = active[(current > 1e-22) & (current < previous / 2)]
            if not len(active):
                break
        solutions[~(changes <= 1e-17)] = np.nan
        return equations.predict(solutions)
