"""The elastic net's exact optimum for many replicates, each near a common start."""

import numpy as np

from skbv._backends._algebra import add_diagonal, dot_rows, get_diagonal
from skbv._backends.linear._least_squares import LeaveOneOutEquations

_MAX_CONJUGATE_GRADIENT_STEPS = 40
_DAMPING = 1e-9  # Toward the last point, which makes collinear solutions unique.


class ActiveSetSolver:
    """The active-set method, from a solution for the merged ``gram`` of all rows.

    Each step solves for the active coefficients, and moves toward that solution until
    one of them reaches zero. If none does, the feature with the steepest slope joins.
    """

    def __init__(
        self,
        gram: np.ndarray,
        start: np.ndarray,
        l1: np.ndarray,
        l2: np.ndarray,
        is_positive: bool,
    ) -> None:
        self._start = start
        self._is_positive = is_positive
        squares = get_diagonal(gram) + l2
        squares[squares <= 0] = 1
        self._damping = _DAMPING * squares
        # The start's equations precondition those of all replicates.
        active = np.ix_(*[(start != 0) | (l1 == 0)] * 2)
        system = add_diagonal(gram, l2 + self._damping)
        self._preconditioner = np.diag(1 / squares)
        self._preconditioner[active] = np.linalg.inv(system[active])

    def solve(
        self,
        equations: LeaveOneOutEquations,
        l1: np.ndarray,
        l2: np.ndarray,
        max_steps: int,
    ) -> np.ndarray:
        """Return optima as (n_replicates, 1, width), or NaN after ``max_steps``."""
        optima = np.full(l1.shape, np.nan)
        pending = np.flatnonzero(equations.mapping.is_valid)
        points = np.where(equations.mapping.is_kept[pending], self._start, 0)
        signs = np.where(l1[pending] > 0, np.sign(points), 0)
        for _ in range(max_steps):
            if not len(pending):
                break
            part = equations.take(pending)
            is_active = ((signs != 0) | (l1[pending] == 0)) & part.mapping.is_kept
            slopes = part.compute_residuals(points[:, None])[:, 0]
            slopes -= l1[pending] * signs + l2[pending] * points
            steps = self._solve_active(part, slopes, l2[pending], is_active)
            fractions = np.where((points + steps) * signs < 0, -points / steps, 1)
            fraction = fractions.min(axis=1, keepdims=True)
            is_blocked = fraction[:, 0] < 1
            points += fraction * steps
            leaves = is_blocked[:, None] & (fractions == fraction)
            points[leaves] = signs[leaves] = 0
            # The KKT conditions bound an inactive feature's slope by its L1 penalty.
            slopes = part.compute_residuals(points[:, None])[:, 0]
            violations = (slopes if self._is_positive else abs(slopes)) / l1[pending]
            violations[is_active | ~part.mapping.is_kept] = 0
            joins = ~is_blocked & (violations.max(axis=1) > 1 + 1e-6)
            joining = violations.argmax(axis=1)[joins]
            signs[joins, joining] = np.sign(slopes[joins, joining])
            is_open = is_blocked | joins
            optima[pending[~is_open]] = points[~is_open]
            pending, points, signs = (a[is_open] for a in (pending, points, signs))
        return optima[:, None]

    def _solve_active(
        self,
        equations: LeaveOneOutEquations,
        slopes: np.ndarray,
        l2: np.ndarray,
        is_active: np.ndarray,
    ) -> np.ndarray:
        """Take a Newton step, by conjugate gradients. NaN where that is too slow."""
        tolerance = 1e-20 * equations.moments[-1, -1]
        result = np.full(slopes.shape, np.nan)
        pending = np.arange(len(slopes))
        steps, directions = np.zeros((2, *slopes.shape))
        residuals = np.where(is_active, slopes, 0)
        previous_norms = np.ones(len(slopes))
        for _ in range(_MAX_CONJUGATE_GRADIENT_STEPS):
            preconditioned = residuals @ self._preconditioner * is_active[pending]
            norms = dot_rows(residuals, preconditioned)
            directions = preconditioned + (norms / previous_norms)[:, None] * directions
            if not (is_open := norms > tolerance).all():
                result[pending[norms <= tolerance]] = steps[norms <= tolerance]
                if not is_open.any():
                    break
                equations = equations.take(is_open)
                pending, steps, residuals, directions, norms = (
                    a[is_open] for a in (pending, steps, residuals, directions, norms)
                )
            products = (l2[pending] + self._damping) * directions
            products -= equations.compute_residuals(directions[:, None], True)[:, 0]
            lengths = (norms / dot_rows(directions, products))[:, None]
            steps += lengths * directions
            residuals -= lengths * products * is_active[pending]
            previous_norms = norms
        return result
