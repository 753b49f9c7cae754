"""Logistic regression with an L2 penalty or none: each replicate's exact optimum."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from skbv._backends._algebra import MEMORY_SIZE, Cholesky, dot_rows, get_diagonal
from skbv._backends._base import PredictionRequest
from skbv._backends._requirements import (
    in_range,
    is_bool,
    is_class_weight,
    one_of,
    require,
    require_params,
)
from skbv._backends.linear._base import (
    MIN_REPLICATE_COUNT,
    LinearBackend,
    compute_probabilities,
    convert_scores,
)
from skbv._backends.linear._map import LinearMap
from skbv._backends.linear._map_fitter import fit_map
from skbv._backends.linear._newton import LogLossObjective, NewtonSolver
from skbv._backends.linear._statistics import LeaveOneOutStatistics
from skbv._estimators._components import get_final_step
from skbv._problem._problem import Problem
from skbv._utils._blocks import iter_blocks

_MAX_SIZE = 2**25  # Of the design matrix.
_MAX_COEFFICIENT_COUNT = 1024
# If a replicate keeps less of the rows' curvature in some direction, its gradient there
# is too small to move it away from the full fit.
_MIN_CURVATURE_FRACTION = 1e-3
_ELEMENTS_PER_FIT = 500_000  # Rows times replicates that cost about one small fit.
# A row whose removal moves its score by more may leave the classes nearly separable.
_MAX_LEAVE_ONE_OUT_CHANGE = 5.0


class LogisticBackend(LinearBackend):
    name = "newton"
    estimator_types = (LogisticRegression,)
    responses = "predict", "predict_proba", "decision_function"

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        self._classifier = classifier = get_final_step(problem.model.estimator)
        require_params(
            classifier,
            # A real fit validates these.
            *("max_iter", "n_jobs", "random_state", "warm_start"),
            C=lambda C: one_of(np.inf, "deprecated")(C) or in_range(1e-100)(C),
            alpha=in_range(0),
            penalty=one_of("deprecated", "l2", None),
            solver=one_of("auto", "lbfgs", "newton-cg", "newton-cholesky"),
            class_weight=is_class_weight,
            fit_intercept=is_bool,
            tol=in_range(0),
        )
        super().__init__(problem, request, [_get_alpha(classifier)])
        design = self.design
        classes = self.data.classes
        assert classes is not None
        self._is_balanced = classifier.class_weight == "balanced"
        require(len(classes) > 1, "y has only one class")
        require(
            not self._is_balanced or design.weights is None,
            "class_weight='balanced' comes with sample_weight",
        )
        self._min_loss = 100 * classifier.tol
        self._coefficient_count = self.score_count * design.width
        self._indicators = np.eye(len(classes))[:, self.data.target.y]
        (self._row_weights,) = design.apply_weights(design.all_rows)
        if isinstance(classifier.class_weight, dict):
            by_class = np.array([classifier.class_weight.get(c, 1) for c in classes])
            self._row_weights = self._row_weights * by_class[self.data.target.y]

    def _make_objective(
        self, counts: np.ndarray, mapping: LinearMap
    ) -> tuple[LogLossObjective, np.ndarray]:
        """Return the mean loss's objective, and which replicates have all classes."""
        weights = np.multiply(
            counts.T, self._row_weights[:, None], order="C", dtype=float
        )
        class_totals = self._indicators @ weights
        totals = class_totals.sum(axis=0)
        if self._is_balanced:
            weights /= class_totals[self.data.target.y] * len(class_totals)
        else:
            weights /= totals
        penalties = self.alphas[0] / totals[:, None] * mapping.penalties
        objective = LogLossObjective(
            self.design.matrix, self._indicators, weights, penalties, mapping
        )
        return objective, class_totals.all(axis=0)

    @cached_property
    def _solver(self) -> NewtonSolver:
        design = self.design
        # With few rows for each coefficient, replicates differ too much to share steps.
        limit = np.clip(len(design) / 2, 64, _MAX_COEFFICIENT_COUNT)
        require(
            self._coefficient_count <= limit
            and len(design) * design.width <= _MAX_SIZE,
            "there are too many coefficients or rows",
        )
        full, has_all_classes = self._make_objective(design.all_rows, self.full_map)
        require(has_all_classes[0], "a class has no weight")
        return NewtonSolver(full, self.score_count)

    def _solve(self, counts: np.ndarray, mapping: LinearMap) -> np.ndarray:
        require(len(counts) >= MIN_REPLICATE_COUNT, "there are too few replicates")
        # Bootstrap replicates lie about this far from the full fit.
        spread = np.sqrt(self._coefficient_count / len(self.design))
        tolerance = np.clip(20 * self._classifier.tol, 1e-9, spread / 100)
        parts = []
        size = 32 * self._coefficient_count + self._indicators.size
        for block in iter_blocks(len(counts), size, 2 * MEMORY_SIZE):
            part = mapping.take(block)
            is_curved = self._check_curvature(counts[block], part)
            parts.append(self._find_optima(counts[block], part, is_curved, tolerance))
        return np.concatenate(parts)[None]

    def _find_optima(
        self,
        counts: np.ndarray,
        mapping: LinearMap,
        is_curved: np.ndarray,
        tolerance: float,
    ) -> np.ndarray:
        objective, is_solvable = self._make_objective(counts, mapping)
        has_new_column = (mapping.is_kept & ~self.full_map.is_kept).any(axis=1)
        is_solvable &= mapping.is_valid & is_curved & ~has_new_column
        solutions = np.full((len(counts), self.score_count, self.design.width), np.nan)
        if is_solvable.any():
            objective = objective if is_solvable.all() else objective.take(is_solvable)
            optima = self._solver.solve(objective, tolerance)
            # Near separation the loss is flat, and a real fit stops far too early.
            optima[self._bound_losses(objective, optima) < self._min_loss] = np.nan
            solutions[is_solvable] = optima
        return solutions

    @cached_property
    def _hardest_rows(self) -> np.ndarray:
        design = self.design
        (start,) = self.full_map.unmerge(self._solver.start, design.training_width)
        probabilities = compute_probabilities(design.matrix.compute_scores(start))
        order = np.argsort(dot_rows(probabilities.T, self._indicators.T))
        return order[: max(64, len(design) // 32)]

    def _bound_losses(
        self, objective: LogLossObjective, solutions: np.ndarray
    ) -> np.ndarray:
        """Return a lower bound on each mean loss, from the full fit's worst rows."""
        rows = self._hardest_rows
        coefficients = objective.mapping.unmerge(solutions, self.design.training_width)
        scores = np.tensordot(coefficients, self.design.expand(rows).T, 1)
        codes = self.data.target.y[rows]
        likelihoods = compute_probabilities(scores)[:, codes, np.arange(len(rows))]
        return dot_rows(-np.log(likelihoods + 1e-300), objective.weights[rows].T)

    def _penalize(self, grams: np.ndarray, mapping: LinearMap) -> np.ndarray:
        """Return four times an upper bound on the Hessian, since p (1 - p) <= 1/4."""
        grams = mapping.merge_grams(grams)
        penalties = 4 * self.alphas[0] * mapping.penalties
        get_diagonal(grams)[...] += np.where(self.full_map.is_kept, penalties, 1)
        return grams

    @cached_property
    def _full_curvature(self) -> np.ndarray:
        gram = self.design.matrix.compute_gram(self._row_weights)
        return self._penalize(gram[None], self.full_map)[0]

    def _check_curvature(self, counts: np.ndarray, mapping: LinearMap) -> np.ndarray:
        """Tell which replicates keep enough curvature in every direction."""
        # A replicate can only lack a direction that a few rows span, and the penalty
        # usually gives such a direction enough curvature.
        is_curved = np.ones(len(counts), dtype=bool)
        if 4 * self.alphas[0] < 100 * _MIN_CURVATURE_FRACTION * self._row_weights.max():
            minimum = _MIN_CURVATURE_FRACTION * self._full_curvature
            weights = counts * self._row_weights
            for block, grams in self.design.matrix.iter_grams(weights):
                margins = self._penalize(grams, mapping.take(block)) - minimum
                is_curved[block] = Cholesky(margins, 0).is_definite
        return is_curved

    def _predict_left_out(self, response: str) -> tuple[np.ndarray, np.ndarray]:
        scores = self._left_out_scores
        return convert_scores(scores, response, True), np.isfinite(scores).all(axis=0)

    @cached_property
    def _left_out_scores(self) -> np.ndarray:
        design = self.design
        row_count = len(design)
        self._require_real_fit_agrees(self._solver.start)
        (features,) = self.full_map.merge(design.expand(slice(None))[None])
        solved = np.linalg.solve(self._full_curvature, features.T).T
        leverages = self._row_weights * dot_rows(solved, features)
        is_curved = 1 - leverages > _MIN_CURVATURE_FRACTION
        scores, sizes = self._step_without_rows(features)
        # The error of one Newton step is about the square of its size.
        tol = self._classifier.tol
        pending = np.flatnonzero(~(is_curved & (sizes**2 <= 10 * tol)))
        require(
            len(pending) * row_count <= _ELEMENTS_PER_FIT * self.request.max_fits,
            "too many rows have a large influence",
        )
        tolerance = np.clip(tol / 10, 1e-10, 1e-5)
        size = max(row_count, 16 * self._coefficient_count)
        for block in iter_blocks(len(pending), size, MEMORY_SIZE // 4, 8):
            rows = pending[block]
            statistics = LeaveOneOutStatistics(design, rows)
            mapping = fit_map(statistics).restrict(design.training_width)
            counts = rows[:, None] != np.arange(row_count)
            solutions = self._find_optima(counts, mapping, is_curved[rows], tolerance)
            coefficients = mapping.unmerge(solutions, design.training_width)
            scores[:, rows] = dot_rows(coefficients, statistics.columns[:, None]).T
        changes = abs(scores - self._solver.start[0] @ features.T).max(axis=0)
        return np.where(changes <= _MAX_LEAVE_ONE_OUT_CHANGE, scores, np.nan)

    def _step_without_rows(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return left-out rows' scores after one Newton step, and that step's size.

        This reads only the row itself, where finding its optimum reads all rows.
        """
        design = self.design
        row_count = len(design)
        start = self._solver.start
        full, _ = self._make_objective(design.all_rows, self.full_map)
        # Balanced weights make up for a removed row within its class, and sum to one
        # row less. That changes the gradient by a multiple of the class's own.
        class_counts = self._indicators.sum(axis=1)
        growth = np.ones(len(class_counts))
        alpha = self.alphas[0] / self._row_weights.sum()
        if self._is_balanced:
            growth = class_counts / (class_counts - 1)
            alpha *= row_count / (row_count - 1)
        by_class = replace(
            full,
            weights=self._indicators.T * full.weights * (growth - 1),
            penalties=-full.penalties,
            mapping=self.full_map.take(np.zeros(len(growth), dtype=np.intp)),
        )
        class_gradients = by_class.compute_gradients(start.repeat(len(growth), axis=0))
        weights = full.weights[:, 0] * growth[self.data.target.y]
        is_binary = design.basis.is_binary.astype(float)
        full_merges = self.full_map.merge(is_binary[None, None].copy())
        scores = np.empty((self.score_count, row_count))
        sizes = np.empty(row_count)
        size = self._coefficient_count * self.score_count
        for rows in iter_blocks(row_count, size, MEMORY_SIZE // 4):
            mapping = fit_map(LeaveOneOutStatistics(design, rows))
            mapping = mapping.restrict(design.training_width)
            gradients = class_gradients[self.data.target.y[rows]]
            gradients += alpha * mapping.penalties[:, None] * start
            scores[:, rows], block_sizes = self._solver.step_without_rows(
                features[rows], self._indicators[:, rows], weights[rows], gradients
            )
            # Without the row, another category may be the most frequent, or too rare.
            merges = mapping.merge(np.tile(is_binary, (len(gradients), 1, 1)))
            is_equal = (merges == full_merges)[:, 0, is_binary[: design.width] > 0]
            is_similar = is_equal.all(axis=1) & mapping.is_valid
            sizes[rows] = np.where(is_similar, block_sizes, np.inf)
        return scores, sizes


def _get_alpha(classifier: Any) -> float:
    """Return the weight of the penalty, which is ``1 / C`` before scikit-learn 1.10."""
    if getattr(classifier, "penalty", "l2") is None:
        return 0.0
    C = getattr(classifier, "C", "deprecated")
    return float(classifier.alpha) if C == "deprecated" else 1 / float(C)
