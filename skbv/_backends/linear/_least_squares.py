"""What the linear models for squared error share: their normal equations."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skbv._backends._algebra import dot_rows, estimate_median
from skbv._backends._base import PredictionRequest
from skbv._backends.linear._base import LinearBackend
from skbv._backends.linear._map import LinearMap
from skbv._backends.linear._map_fitter import fit_map
from skbv._backends.linear._statistics import LeaveOneOutStatistics
from skbv._problem._problem import Problem


@dataclass(frozen=True)
class LeaveOneOutEquations:
    """The normal equations of replicates that each lack a row, without their matrices.

    ``moments`` is that of all rows. The other fields have an entry for each replicate:
    its map, and its left-out row's basis columns, targets and weight.
    """

    moments: np.ndarray
    mapping: LinearMap
    columns: np.ndarray
    Y: np.ndarray
    weights: np.ndarray

    def take(self, replicates: np.ndarray) -> LeaveOneOutEquations:
        arrays = (array[replicates] for array in (self.columns, self.Y, self.weights))
        mapping = self.mapping.take(replicates)
        return LeaveOneOutEquations(self.moments, mapping, *arrays)

    def compute_residuals(
        self, solutions: np.ndarray, is_homogeneous: bool = False
    ) -> np.ndarray:
        """Return the right-hand sides, or zero, minus the matrices times solutions."""
        width = self.columns.shape[1]
        columns = self.columns[:, None]
        coefficients = self.mapping.unmerge(solutions, width)
        errors = dot_rows(coefficients, columns) - (0 if is_homogeneous else self.Y)
        residuals = (errors * self.weights[:, None])[..., None] * columns
        residuals -= np.tensordot(coefficients, self.moments[:width, :width], 1)
        if not is_homogeneous:
            residuals += self.moments[width:, :width]
        return self.mapping.merge(residuals)

    def predict(self, solutions: np.ndarray) -> np.ndarray:
        """Return each replicate's prediction for its left-out row."""
        coefficients = self.mapping.unmerge(solutions, self.columns.shape[1])
        return dot_rows(coefficients, self.columns[:, None])


class LeastSquaresBackend(LinearBackend):
    """*Moments* are a Gram matrix with the centered targets as its last columns."""

    path_parameters = ("alpha",)
    responses = ("predict",)

    def __init__(
        self, problem: Problem, request: PredictionRequest, alphas: list[float]
    ) -> None:
        super().__init__(problem, request, alphas)
        Y = self.data.y.reshape(len(self.data), -1)
        self.target_center = estimate_median(Y) * self.design.offset
        self.Y = Y - self.target_center
        (self.row_weights,) = self.design.apply_weights(self.design.all_rows)

    @cached_property
    def full_moments(self) -> np.ndarray:
        return self.design.matrix.compute_gram(self.row_weights, self.Y)

    def _solve(self, counts: np.ndarray, mapping: LinearMap) -> np.ndarray:
        design = self.design
        shape = len(self.alphas), len(counts), self.score_count, design.width
        solutions = np.empty(shape)
        weights = design.apply_weights(counts)
        for block, moments in design.matrix.iter_grams(weights, self.Y):
            totals = weights[block].sum(axis=1)
            solutions[:, block] = list(
                self._solve_moments(moments, mapping.take(block), totals)
            )
        return self._uncenter(solutions)

    def _solve_moments(
        self, moments: np.ndarray, mapping: LinearMap, total_weights: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield each model's solutions for the centered targets."""
        raise NotImplementedError

    def _uncenter(self, solutions: np.ndarray) -> np.ndarray:
        solutions = solutions.copy()
        solutions[..., 0] += self.target_center
        return solutions

    def _merge_moments(
        self, moments: np.ndarray, mapping: LinearMap
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return merged Gram matrices and right-hand sides, overwriting ``moments``."""
        width = self.design.training_width
        grams = mapping.merge_grams(moments[:, :width, :width])
        return grams, mapping.merge(moments[:, width:, :width])

    def _make_leave_one_out_equations(self, rows: slice) -> LeaveOneOutEquations:
        statistics = LeaveOneOutStatistics(self.design, rows)
        mapping = fit_map(statistics).restrict(self.design.training_width)
        arrays = statistics.columns, self.Y[rows], self.row_weights[rows]
        return LeaveOneOutEquations(self.full_moments, mapping, *arrays)
