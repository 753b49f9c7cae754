"""The protocol that all backends follow."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from sklearn.pipeline import Pipeline

from skbv._data._predictions import IndexedResample, Predictions, Resample
from skbv._estimators._components import get_final_step
from skbv._estimators._fitted import FittedReplicate, FittedReplicates
from skbv._problem._problem import Problem
from skbv._utils._threads import limit_blas_threads
from skbv._utils._warnings import emit_warning, record_warnings

type Inspector = Callable[[FittedReplicate, Any], Predictions]


class UnsupportedConfigurationError(Exception):
    """A fast path does not support the models or the data, so the next backend runs.

    The message is only displayed, as a clause that follows "because".
    """


@dataclass(frozen=True, kw_only=True)
class PredictionRequest:
    """What the replicates must predict for the problem's evaluation rows."""

    responses: tuple[str, ...]
    keep: bool = False  # Whether they will also predict rows that are not known yet.
    is_risk_only: bool = False  # Whether their variance is irrelevant.
    is_leave_one_out: bool = False  # Whether resample i lacks only row i.
    max_fits: float = inf  # The cost limit, in real fits.
    inspect: Inspector | None = None


@dataclass(frozen=True)
class ResampleBatch:
    """Consecutive resamples of a plan, drawn on first use."""

    draw: Callable[[int, int], Resample]
    seed: int
    indices: range
    attempt: int = 0

    @cached_property
    def resamples(self) -> list[IndexedResample]:
        return [IndexedResample(i, self.attempt, self.draw) for i in self.indices]

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each resample holds each row, as (n_replicates, n_rows)."""
        row_count = len(self.resamples[0].resample.counts)
        counts = np.empty((len(self.indices), row_count), dtype=np.int32)
        for replicate_counts, indexed_resample in zip(
            counts, self.resamples, strict=True
        ):
            replicate_counts[:] = indexed_resample.resample.counts
            indexed_resample.resample.counts = (
                replicate_counts  # Frees memory for the next draw.
            )
        return counts

    def get_single(self) -> tuple[Resample, list[int]]:
        """Return the only resample, and the seed of the estimators fitted on it."""
        (index,) = self.indices
        return self.resamples[0].resample, [self.seed, index, self.attempt]

    def with_resample(self, resample: Resample) -> ResampleBatch:
        """Replace the only resample, and keep its seed."""
        return replace(self, draw=lambda index, attempt: resample)


class BatchResult(NamedTuple):
    """Replicates of some models. Arrays have shape (n_models, n_replicates, ...).

    A replicate that is not marked in ``is_valid`` is left to the next backend.
    """

    model_indices: Sequence[int]
    algorithm: str
    is_valid: np.ndarray
    predictions: Predictions
    fitted: FittedReplicates | None = None


class Backend:
    """Computes the replicates of one model, or of several that can share work.

    The constructor and ``fit_batch`` raise :class:`UnsupportedConfigurationError` for
    whatever they do not support. The models' parameters have not been validated.
    """

    # Exact types, since a subclass may behave differently.
    estimator_types: ClassVar[tuple[type, ...]] = ()
    # The one parameter in which models may differ and still share a backend.
    path_parameters: ClassVar[tuple[str, ...]] = ()
    # Why ``fit_batch`` marks some replicates as invalid.
    invalid_reason = "they are sensitive to rounding"

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        self.problem = problem
        self.request = request
        self.data = problem.data
        self.estimators = [model.estimator for model in problem.models]

    @classmethod
    def applies_to(cls, estimator: Any) -> bool:
        return type(get_final_step(estimator)) in cls.estimator_types

    @classmethod
    def get_shared_settings(cls, estimator: Any) -> Any:
        """Return all that must be equal for models to share a backend."""
        if not cls.path_parameters:
            return object()
        if isinstance(estimator, Pipeline):
            *steps, (name, final_step) = estimator.steps
            settings = vars(estimator) | {"steps": steps}
            return type(estimator), settings, name, cls.get_shared_settings(final_step)
        return type(estimator), vars(estimator) | dict.fromkeys(cls.path_parameters)

    def fit_batch(
        self, batch: ResampleBatch, model_indices: Sequence[int]
    ) -> Iterator[BatchResult]:
        """Fit at least the listed models on each resample, and predict.

        Without evaluation rows, a vectorized backend predicts all training rows. Any
        other backend gets one resample at a time, and predicts its held-out rows.
        """
        raise NotImplementedError


class VectorizedReplicates(FittedReplicates, Protocol):
    """Replicates fitted together. They hold training rows only if the model would."""

    @property
    def algorithm(self) -> str: ...

    @property
    def is_valid(self) -> np.ndarray: ...


class VectorizedBackend(Backend):
    """Computes a whole batch with array operations, in the calling process."""

    name: ClassVar[str]
    responses: ClassVar[tuple[str, ...]] = ("predict", "predict_proba")
    prefers_one_thread = True  # False if its matrix products are large.

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        super().__init__(problem, request)
        if missing := set(request.responses) - set(self.responses):
            raise UnsupportedConfigurationError(
                f"its fast path does not compute {', '.join(missing)}"
            )

    def fit_batch(
        self, batch: ResampleBatch, model_indices: Sequence[int]
    ) -> Iterator[BatchResult]:
        with (
            limit_blas_threads(self.prefers_one_thread),
            record_warnings() as log,
            np.errstate(all="ignore"),  # Non-finite results are marked as invalid.
        ):
            if self.request.is_leave_one_out:
                results = [self._make_leave_one_out_result()]
            else:
                results = list(map(self._make_result, self._fit_counts(batch.counts)))
        for category, message in log:  # They are dropped if the backend raises.
            emit_warning(message, category)
        yield from results

    def _make_result(self, fitted: VectorizedReplicates) -> BatchResult:
        try:
            predictions = {
                response: self._predict(fitted, response)
                for response in self.request.responses
            }
        except (TypeError, ValueError) as error:  # A refit raises the model's own.
            raise UnsupportedConfigurationError(
                "the evaluation rows cannot be read"
            ) from error
        indices = range(len(self.estimators))
        return BatchResult(
            indices, fitted.algorithm, fitted.is_valid, predictions, fitted
        )

    def _make_leave_one_out_result(self) -> BatchResult:
        predictions = {}
        is_valid = np.ones((1, len(self.data)), dtype=bool)
        for response in self.request.responses:
            values, is_computed = self._predict_left_out(response)
            predictions[response] = values[None, :, None]
            is_valid &= is_computed
        return BatchResult([0], self.name, is_valid, predictions)

    def _predict(self, fitted: Any, response: str) -> np.ndarray:
        X = self.problem.evaluation.X
        return fitted.predict_response(self.data.X if X is None else X, response)

    def _fit_counts(self, counts: np.ndarray) -> Iterator[VectorizedReplicates]:
        """Fit a replicate for each row of ``counts``."""
        raise NotImplementedError

    def _predict_left_out(self, response: str) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's response from a fit without it, and where it is valid."""
        raise NotImplementedError
