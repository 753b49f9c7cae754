"""The optimum of logistic regression for all rows, and then for each replicate."""

from collections import deque
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from skbv._backends._algebra import Cholesky, dot_rows, get_diagonal
from skbv._backends._base import UnsupportedConfigurationError
from skbv._backends._requirements import require
from skbv._backends.linear._base import compute_probabilities
from skbv._backends.linear._map import LinearMap
from skbv._backends.linear._matrix import DesignMatrix

_MAX_NEWTON_STEPS = 25
_MAX_QUASI_NEWTON_STEPS = 60
_HISTORY_LENGTH = 10
_MAX_CONDITION_NUMBER = 1e10
_MAX_SCORE = 300  # Keeps the exponentials finite.
_SEPARABLE = "the penalty is too weak for separable classes or collinear features"


@dataclass(frozen=True)
class LogLossObjective:
    """Each replicate's weighted log loss, plus half its penalties times the squares.

    Solutions have shape (n_replicates, n_scores, width).
    """

    matrix: DesignMatrix
    indicators: np.ndarray  # Of shape (n_classes, n_rows).
    weights: np.ndarray  # Of shape (n_rows, n_replicates).
    penalties: np.ndarray
    mapping: LinearMap

    def take(self, is_selected: np.ndarray) -> LogLossObjective:
        return replace(
            self,
            weights=self.weights.compress(is_selected, axis=1),
            penalties=self.penalties[is_selected],
            mapping=self.mapping.take(is_selected),
        )

    def compute_gradients(self, solutions: np.ndarray) -> np.ndarray:
        is_binary = solutions.shape[1] == 1
        # Scores relative to the first class save one exponential a row.
        relative = solutions if is_binary else solutions[:, 1:] - solutions[:, :1]
        coefficients = self.mapping.unmerge(relative, self.matrix.width)
        gradients = self.matrix.compute_gradients(coefficients, self._differentiate)
        gradients = self.mapping.merge(gradients)
        if not is_binary:
            first = -gradients.sum(axis=1, keepdims=True)
            gradients = np.concatenate([first, gradients], axis=1)
        return gradients + self.penalties[:, None] * solutions

    def _differentiate(self, rows: slice, scores: np.ndarray) -> np.ndarray:
        """Return the weighted probabilities minus the class indicators."""
        values = np.exp(np.minimum(scores, _MAX_SCORE, out=scores), out=scores)
        totals = values[0] + 1
        for odds in values[1:]:
            totals += odds
        values /= totals
        values -= self.indicators[1:, rows, None]
        values *= self.weights[rows]
        return values


class NewtonSolver:
    """Finds ``start``, the optimum for all rows, and from it those of replicates."""

    def __init__(self, full: LogLossObjective, score_count: int) -> None:
        self.start = np.zeros((1, score_count, full.penalties.shape[1]))
        for _ in range(_MAX_NEWTON_STEPS):
            self._hessian = hessian = self._compute_hessian(full)
            margin = -get_diagonal(hessian) / _MAX_CONDITION_NUMBER
            require(Cholesky(hessian[None], margin).is_definite[0], _SEPARABLE)
            gradient = full.compute_gradients(self.start).ravel()
            step = np.linalg.solve(hessian, gradient)
            self.start -= step.reshape(self.start.shape)
            if step @ gradient < 1e-10:
                self._inverse = np.linalg.inv(hessian)
                return
        raise UnsupportedConfigurationError(_SEPARABLE)

    def solve(self, objective: LogLossObjective, tolerance: float) -> np.ndarray:
        """Return each replicate's optimum, or NaN if it does not converge.

        Quasi-Newton steps start from the full fit's Hessian, which is so close to each
        replicate's that no line search is needed. A step that overshoots is undone,
        and the curvature that it revealed shortens the next one.
        """
        shape = -1, *self.start.shape[1:]
        is_kept = np.tile(objective.mapping.is_kept, self.start.shape[1])
        points = np.where(is_kept, self.start.ravel(), 0)
        optima = np.full(points.shape, np.nan)
        pending = np.arange(len(points))
        gradients = objective.compute_gradients(points.reshape(shape))
        gradients = gradients.reshape(points.shape)
        history: deque[list[np.ndarray]] = deque(maxlen=_HISTORY_LENGTH)
        for _ in range(_MAX_QUASI_NEWTON_STEPS):
            steps = self._compute_steps(gradients, history) * is_kept[pending]
            # Separable rows flatten the gradient, but do not shorten the steps.
            lengths = dot_rows(steps @ self._hessian, steps)
            sizes = np.maximum(lengths, -dot_rows(steps, gradients))
            if not (is_open := sizes > tolerance**2).all():
                has_converged = sizes <= tolerance**2
                optima[pending[has_converged]] = (points + steps)[has_converged]
                if not is_open.any():
                    break
                objective = objective.take(is_open)
                pending, points, steps, gradients = (
                    array[is_open] for array in (pending, points, steps, gradients)
                )
                for entry in history:
                    entry[:] = [array[is_open] for array in entry]
            trial = objective.compute_gradients((points + steps).reshape(shape))
            trial = trial.reshape(points.shape)
            changes = trial - gradients
            history.append([steps, changes, dot_rows(steps, changes)])
            is_accepted = dot_rows(steps, trial + gradients) <= 0
            points[is_accepted] += steps[is_accepted]
            gradients[is_accepted] = trial[is_accepted]
        return optima.reshape(shape)

    def _compute_steps(
        self, gradients: np.ndarray, history: deque[list[np.ndarray]]
    ) -> np.ndarray:
        """Apply the BFGS inverse Hessian, by the two-loop recursion."""
        result = -gradients
        factors = []
        for steps, changes, curvatures in reversed(history):
            factors.append(dot_rows(steps, result) / curvatures)
            result -= factors[-1][:, None] * changes
        result = result @ self._inverse
        for steps, changes, curvatures in history:
            factor = factors.pop() - dot_rows(changes, result) / curvatures
            result += factor[:, None] * steps
        return result

    def step_without_rows(
        self,
        features: np.ndarray,
        indicators: np.ndarray,
        weights: np.ndarray,
        other_gradients: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take one Newton step for each row's removal, by the Woodbury identity.

        ``other_gradients`` is what else changes in the gradient. Return each row's own
        scores, and the larger of their change and the row's leverage.
        """
        score_count, width = self.start.shape[1:]
        identity = np.eye(score_count)
        scores = features @ self.start[0].T
        probabilities = compute_probabilities(scores.T)[-score_count:].T
        solved = features @ self._inverse.reshape(score_count, width, -1)
        solved = solved.swapaxes(0, 1).reshape(-1, score_count, score_count, width)
        covariances = dot_rows(solved, features[:, None, None])
        curvatures = probabilities[:, :, None] * (identity - probabilities[:, None])
        leverages = covariances @ curvatures * weights[:, None, None]
        residuals = (probabilities - indicators[-score_count:].T) * weights[:, None]
        changes = dot_rows(covariances, residuals[:, None])
        changes -= dot_rows(solved, other_gradients[:, None]).sum(axis=2)
        changes = np.linalg.solve(identity - leverages, changes[..., None])[..., 0]
        sizes = np.maximum(abs(changes).max(axis=1), get_diagonal(leverages).sum(1))
        return (scores + changes).T, sizes

    def _compute_hessian(self, full: LogLossObjective) -> np.ndarray:
        score_count, width = self.start.shape[1:]
        (coefficients,) = full.mapping.unmerge(self.start, full.matrix.width)
        probabilities = compute_probabilities(full.matrix.compute_scores(coefficients))
        class_count = len(probabilities)
        hessian = np.zeros((class_count, width, class_count, width))
        class_blocks = np.einsum("kikj->kij", hessian)
        for first, second in combinations(range(class_count), 2):
            weights = full.weights[:, 0] * probabilities[first] * probabilities[second]
            (gram,) = full.mapping.merge_grams(full.matrix.compute_gram(weights)[None])
            hessian[first, :, second] = hessian[second, :, first] = -gram
            class_blocks[[first, second]] += gram
        # Columns that the full fit lacks are held at zero.
        penalties = np.where(full.mapping.is_kept, full.penalties, 1)
        get_diagonal(class_blocks)[...] += penalties
        if score_count == 1:
            return class_blocks[1].copy()
        # Shifting all scores equally changes nothing, so fix their sum at zero.
        hessian += class_blocks.mean(axis=0)[:, None] / score_count
        return hessian.reshape(score_count * width, -1)
