"""What the fast paths for linear models share: checking an optimum with a real fit.

An iterative solver stops short of the optimum. If that hardly changes the predictions,
the optima of all replicates are computed together. Otherwise each replicate is
fitted by the estimator's own solver, on features that are encoded once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from skbv._backends._algebra import MEMORY_SIZE, dot_rows, find_best_class
from skbv._backends._base import (
    PredictionRequest,
    UnsupportedConfigurationError,
    VectorizedBackend,
)
from skbv._backends._requirements import require
from skbv._backends.linear._design import Design
from skbv._backends.linear._map import LinearMap
from skbv._backends.linear._map_fitter import fit_map
from skbv._backends.linear._statistics import ResampleStatistics
from skbv._backends.preprocessing._basis import Basis, to_dense
from skbv._estimators._components import get_final_step
from skbv._problem._problem import Problem
from skbv._utils._blocks import iter_blocks
from skbv._utils._warnings import emit_warning, record_warnings

# The largest distance between a replicate and its real fit, relative to the standard
# deviation of the replicates, and the largest relative change in that replicate's
# squared deviation. tests/benchmarks/speed.py --agreement measures their effect.
_MAX_GAP = 0.1
_MAX_VARIANCE_CHANGE = 0.04
# The largest distance for leave-one-out, relative to the residuals. It hardly
# correlates with them, so the risk changes far less.
_MAX_LEAVE_ONE_OUT_GAP = 0.02
_MAX_PROBE_ROWS = 2048
MIN_REPLICATE_COUNT = 4  # Fewer do not repay the real fit that checks them.
STOPS_EARLY = "its solver stops short of the optimum; scale the features, or lower tol"


def compute_probabilities(scores: np.ndarray) -> np.ndarray:
    """Turn scores of shape (..., n_scores, n_rows) into each class's probability."""
    if scores.shape[-2] > 1:
        return softmax(scores, axis=-2)
    positive = expit(scores)
    return np.concatenate([1 - positive, positive], axis=-2)


def convert_scores(scores: np.ndarray, response: str, is_classifier: bool) -> Any:
    """Turn scores of shape (..., n_scores, n_rows) into a response."""
    if response == "predict_proba":
        scores = compute_probabilities(scores)
    elif response == "predict" and is_classifier:
        if scores.shape[-2] == 1:
            return (scores[..., 0, :] > 0).astype(np.uint8)
        return find_best_class(np.moveaxis(scores, -2, 0))
    return scores[..., 0, :] if scores.shape[-2] == 1 else scores.swapaxes(-1, -2)


@dataclass(frozen=True, eq=False)
class LinearReplicates:
    basis: Basis
    coefficients: np.ndarray  # (n_models, n_replicates, n_scores, basis.full_width)
    is_valid: np.ndarray
    is_classifier: bool
    algorithm: str

    def predict_response(self, X: Any, response: str) -> np.ndarray:
        return self.predict_table(self.basis.read(X), response)

    def predict_table(self, table: Any, response: str) -> np.ndarray:
        *shape, width = self.coefficients.shape
        flat = self.coefficients.reshape(-1, width)
        row_count = table.shape[0]
        for rows in iter_blocks(row_count, max(len(flat), 8 * width), MEMORY_SIZE):
            scores = (flat @ self.basis.expand(table[rows], width)).reshape(*shape, -1)
            values = convert_scores(scores, response, self.is_classifier)
            if rows.stop - rows.start == row_count:
                return values
            if rows.start == 0:
                output_shape = *shape[:2], row_count, *values.shape[3:]
                output = np.empty(output_shape, values.dtype)
            output[:, :, rows] = values
        return output


class LinearBackend(VectorizedBackend):
    """A *solution* is coefficients on a replicate's merged columns, or NaN."""

    invalid_reason = "they lack a class or a category, or are ill-conditioned"
    # Whether `_solve` runs the estimator's solver, which then emits its own warnings.
    runs_own_solver = False

    def __init__(
        self, problem: Problem, request: PredictionRequest, alphas: list[float]
    ) -> None:
        super().__init__(problem, request)
        self.alphas = alphas  # Each model's penalty.
        self.design = design = Design(problem, request.keep)
        self.is_classifier = self.data.classes is not None
        self.score_count = self.data.y[0].size
        if self.data.classes is not None and len(self.data.classes) > 2:
            self.score_count = len(self.data.classes)
        mapping = fit_map(ResampleStatistics(design, design.all_rows))
        require(mapping.is_valid[0], "rounding decides whether a column is constant")
        self.full_map = mapping.restrict(design.training_width)
        self._remaining_fits = request.max_fits

    def _solve(self, counts: np.ndarray, mapping: LinearMap) -> np.ndarray:
        """Return solutions of shape (n_models, n_replicates, n_scores, width)."""
        raise NotImplementedError

    def _predict(self, fitted: LinearReplicates, response: str) -> np.ndarray:
        return fitted.predict_table(self.design.test_table, response)

    def _fit_counts(self, counts: np.ndarray) -> Iterator[LinearReplicates]:
        design = self.design
        mapping = fit_map(ResampleStatistics(design, counts))
        is_pending = np.tile(mapping.is_valid, (len(self.alphas), 1))
        try:
            optima = self._compute_optima(counts, mapping)
        except UnsupportedConfigurationError:
            if not design.basis.is_reproducible:
                raise
        else:
            is_pending &= ~optima.is_valid
            yield optima
        if design.basis.is_reproducible and is_pending.sum() >= MIN_REPLICATE_COUNT:
            yield self._run_solver(counts, mapping, is_pending)

    def _compute_optima(
        self, counts: np.ndarray, mapping: LinearMap
    ) -> LinearReplicates:
        design = self.design
        solutions = self._solve(counts, mapping.restrict(design.training_width))
        solutions[:, ~mapping.is_valid] = np.nan
        width = design.basis.full_width
        coefficients = np.array([mapping.unmerge(each, width) for each in solutions])
        # A stronger penalty is easier to solve, so a model that passes confirms them.
        for model_index in np.argsort(self.alphas).tolist():
            if self._matches_real_fit(
                model_index,
                coefficients[model_index],
                counts,
                mapping,
                use_encoded=design.basis.is_reproducible,
                emit_warnings=not self.runs_own_solver,
            ):
                return self._make_replicates(coefficients, self.name)
            coefficients[model_index] = np.nan
        raise UnsupportedConfigurationError(STOPS_EARLY)

    def _run_solver(
        self, counts: np.ndarray, mapping: LinearMap, is_pending: np.ndarray
    ) -> LinearReplicates:
        """Fit the pending replicates with the estimator's own solver."""
        if self.is_classifier:
            is_member = self.data.target.y == np.unique(self.data.target.y)[:, None]
            is_pending &= (is_member @ (self.design.apply_weights(counts) > 0).T).all(0)
        self._remaining_fits -= is_pending.sum()
        require(self._remaining_fits >= 0, "its solver would take too many fits")
        shape = *is_pending.shape, self.score_count, self.design.basis.full_width
        coefficients = np.full(shape, np.nan)
        for model_index, fitted in enumerate(coefficients):
            pending = np.flatnonzero(is_pending[model_index]).tolist()
            for count, index in enumerate(pending, 1):
                fitted[index] = self._fit_estimator(
                    model_index, counts[index], mapping.take([index]), use_encoded=True
                )
                # If rounding steers the solver, only refits can reproduce it.
                if count == MIN_REPLICATE_COUNT:
                    require(
                        self._matches_real_fit(
                            model_index, fitted, counts, mapping, use_encoded=False
                        ),
                        "rounding decides where its solver stops; scale the features",
                    )
        return self._make_replicates(coefficients, "solver")

    def _make_replicates(self, coefficients: np.ndarray, name: str) -> LinearReplicates:
        is_valid = np.isfinite(coefficients).all(axis=(2, 3))
        coefficients[~is_valid] = 0
        basis = self.design.basis
        return LinearReplicates(basis, coefficients, is_valid, self.is_classifier, name)

    def _fit_estimator(
        self,
        model_index: int,
        counts: np.ndarray,
        mapping: LinearMap,
        use_encoded: bool,
    ) -> np.ndarray:
        """Fit one replicate for real, and return its coefficients on the basis."""
        design = self.design
        model = self.problem.models[model_index]
        estimator = model.make_estimator([0])
        last_step = get_final_step(estimator)
        try:
            if use_encoded:
                rows = np.flatnonzero(counts)
                X = self._encoded_rows[rows] @ mapping.to_matrix(design.training_width)
                X = csr_array(X) if mapping.is_sparse[0] else to_dense(X)
                weights = design.apply_weights(counts)[rows]
                last_step.fit(X, self.data.y[rows], sample_weight=weights)
            else:
                rows = np.arange(len(counts)).repeat(counts)
                model.fit(estimator, self.data.take(rows))
        except (TypeError, ValueError) as error:
            raise UnsupportedConfigurationError("a real fit fails") from error
        fitted = np.atleast_2d(last_step.coef_)
        if design.offset:
            fitted = np.column_stack([np.atleast_1d(last_step.intercept_), fitted])
        require(
            fitted.shape == (self.score_count, mapping.is_kept.sum()),
            "the preprocessing outputs other features than expected",
        )
        coefficients = np.zeros((1, self.score_count, design.width))
        coefficients[..., mapping.is_kept[0]] = fitted
        width = design.basis.full_width
        return mapping.restrict(width).unmerge(mapping.unscale(coefficients), width)[0]

    @cached_property
    def _encoded_rows(self) -> Any:
        design = self.design
        if self.full_map.is_sparse[0]:
            return design.basis.expand_sparse(design.table, design.training_width)
        return np.ascontiguousarray(design.expand(slice(None)))

    @cached_property
    def _probes(self) -> list[np.ndarray]:
        """The rows on which solutions are compared, in the columns of the basis.

        A solver stops short mostly in directions in which the training rows hardly
        vary. Unknown rows may vary there. Rows with independent columns represent
        them, which amounts to comparing the standardized coefficients.
        """
        basis = self.design.basis
        table = self.design.test_table
        tables = [to_dense(table[:: table.shape[0] // _MAX_PROBE_ROWS + 1])]
        if self.request.keep:
            tables.append(np.random.default_rng(0).permuted(tables[0], axis=0))
        return [basis.expand(table, basis.full_width) for table in tables]

    def _predict_probes(self, coefficients: np.ndarray) -> list[np.ndarray]:
        outputs = [np.tensordot(coefficients, probe, 1) for probe in self._probes]
        if self.is_classifier:  # Root probabilities give Hellinger distances.
            return [np.sqrt(compute_probabilities(scores)) for scores in outputs]
        return outputs

    def _matches_real_fit(
        self,
        model_index: int,
        coefficients: np.ndarray,
        counts: np.ndarray,
        mapping: LinearMap,
        use_encoded: bool,
        emit_warnings: bool = False,
    ) -> bool:
        """Compare the replicate that deviates the most with a real fit."""
        solved = np.flatnonzero(np.isfinite(coefficients).all(axis=(1, 2)))
        if not len(solved):
            return False
        outputs = self._predict_probes(coefficients[solved])
        centers = [values.mean(axis=0) for values in outputs]
        for values, center in zip(outputs, centers, strict=True):
            values -= center
        squares = [dot_rows(v, v).sum(axis=1) / v[0].size for v in outputs]
        worst = int(squares[0].argmax())
        index = int(solved[worst])
        with record_warnings() as log:
            reference = self._fit_estimator(
                model_index, counts[index], mapping.take([index]), use_encoded
            )
        references = self._predict_probes(reference)
        expected_square = np.mean((references[0] - centers[0]) ** 2)
        change = abs(squares[0][worst] - expected_square)
        is_close = change <= _MAX_VARIANCE_CHANGE * expected_square
        variances = np.mean(squares, axis=1)
        if self.request.is_risk_only:  # Only the gap matters, on a bootstrap's scale.
            variances /= max(counts[index].var() / counts[index].mean() ** 2, 1e-9)
            is_close = True
        gaps = np.array(
            [
                np.mean((deviations[worst] + center - expected) ** 2)
                for deviations, center, expected in zip(
                    outputs, centers, references, strict=True
                )
            ]
        )
        is_close &= np.all(gaps <= _MAX_GAP**2 * variances)
        rounding = self.design.epsilon * centers[0].var(axis=-1).mean()
        if not (is_close or gaps.max() <= rounding):
            return False
        if emit_warnings:
            for category, message in log:
                emit_warning(message, category)
        return True

    def _require_real_fit_agrees(self, solution: np.ndarray) -> None:
        """Require a real fit on all rows to predict these as ``solution`` does."""
        design = self.design
        reference = self._fit_estimator(
            0, design.all_rows[0], self.full_map, design.basis.is_reproducible
        )
        (optimum,) = self.full_map.unmerge(solution, design.training_width)
        actual = design.matrix.compute_scores(optimum)
        expected = design.matrix.compute_scores(reference)
        targets = self.data.target.y.reshape(len(design), -1).T
        if self.is_classifier:
            actual = compute_probabilities(actual)
            expected = compute_probabilities(expected)
            targets = targets == np.arange(len(actual))[:, None]
        limit = _MAX_LEAVE_ONE_OUT_GAP**2 * np.mean((expected - targets) ** 2)
        rounding = design.epsilon * targets.var(axis=1).mean()
        require(np.mean((actual - expected) ** 2) <= limit + rounding, STOPS_EARLY)
