"""One round of replicates: vectorized where a backend can, and the rest on workers."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from sklearn.svm import SVC, SVR, NuSVC, NuSVR
from sklearn.tree import BaseDecisionTree

from skbv._backends._base import BatchResult, PredictionRequest, ResampleBatch
from skbv._backends._chain import BackendChain
from skbv._backends._refit import RefitBackend
from skbv._backends._registry import VECTORIZED_BACKENDS
from skbv._backends.preprocessing._pipeline import ONE_AT_A_TIME_BACKENDS
from skbv._data._predictions import IndexedResample, Predictions
from skbv._engine._failures import fit_with_redraws
from skbv._engine._pool import WorkerPool
from skbv._estimators._components import is_sklearn
from skbv._estimators._fitted import FittedReplicates
from skbv._estimators._template import EstimatorTemplate
from skbv._problem._problem import Problem
from skbv._resampling._plans import ResamplingPlan
from skbv._utils._warnings import record_warnings


class FitLimitError(ValueError):
    """A job would take more real fits than are allowed."""


class Replicate(NamedTuple):
    """One model's replicate. If it is kept, it is at ``position`` in ``fitted``."""

    predictions: Predictions
    algorithm: str
    fitted: FittedReplicates | None
    position: int


class Round(NamedTuple):
    resamples: list[IndexedResample]
    replicates: list[dict[int, Replicate]]  # For each resample, by model index.
    failures: list[str]  # The cause of each redraw.


def has_vectorized_backend(problem: Problem, responses: Sequence[str]) -> bool:
    """Tell whether a fast path accepts the models. It may still reject a batch."""
    request = PredictionRequest(responses=tuple(responses))
    backend_types = VECTORIZED_BACKENDS if problem.options.algorithm == "auto" else []
    return bool(BackendChain(problem, request, backend_types).assignments)


def releases_gil(model: EstimatorTemplate) -> bool:
    """Tell whether a fit spends its time in one thread, without the GIL."""
    estimator = model.estimator
    return (
        isinstance(estimator, BaseDecisionTree | SVC | SVR | NuSVC | NuSVR)
        and is_sklearn(estimator)
        and not model.inner_splitter  # libsvm's inner folds share one random generator.
        and not callable(getattr(estimator, "kernel", None))
    )


class RoundRunner:
    """Chooses each model's backends, and runs them on rounds of resamples."""

    def __init__(
        self, problem: Problem, plan: ResamplingPlan, request: PredictionRequest
    ) -> None:
        self._problem = problem
        self._plan = plan
        self._request = request
        self._fit_count = 0
        self._uses_fast_paths = (
            problem.options.algorithm == "auto"
            and plan.preserves_labels
            and request.inspect is None
        )
        backend_types = VECTORIZED_BACKENDS if self._uses_fast_paths else []
        self.vectorized = BackendChain(problem, request, backend_types)

    @cached_property
    def _one_at_a_time(self) -> BackendChain:
        """Built on first use, since vectorized backends often leave nothing to fit."""
        types = ONE_AT_A_TIME_BACKENDS
        if not self._uses_fast_paths:
            types = [RefitBackend]
        return BackendChain(self._problem, self._request, types)

    def get_refit_reasons(self) -> dict[int, str]:
        return self._one_at_a_time.reasons | self.vectorized.reasons

    def run(self, indices: range, pool: WorkerPool) -> Round:
        problem = self._problem
        batch = ResampleBatch(self._plan.draw, self._plan.seed, indices)
        all_models = set(range(len(problem.models)))
        result = Round(batch.resamples, [{} for _ in indices], [])
        with record_warnings() as log:
            outputs = list(self.vectorized.fit_batch(batch, all_models))
        pool.add_warnings(log)
        for model_index, replicate in _iter_replicates(outputs, self._request):
            if problem.evaluation.X is None:
                held_out = batch.resamples[replicate.position].resample.test
                _select_rows(replicate.predictions, held_out)
            result.replicates[replicate.position][model_index] = replicate
        tasks = [
            (index, all_models - replicates.keys())
            for index, replicates in zip(indices, result.replicates, strict=True)
            if len(replicates) < len(all_models)
        ]
        self._fit_count += len(tasks)
        if self._fit_count > self._request.max_fits:
            raise FitLimitError(f"The job takes over {self._request.max_fits} fits.")
        if not tasks:
            return result
        fit = partial(
            _fit_task, problem, self._plan, self._request, self._one_at_a_time
        )
        for (index, _), (failures, replicates) in zip(
            tasks, pool.map(fit, tasks), strict=True
        ):
            position = indices.index(index)
            result.replicates[position].update(replicates)
            if failures:
                result.failures.extend(failures)
                redrawn = IndexedResample(index, len(failures), self._plan.draw)
                result.resamples[position] = redrawn
        return result


def _fit_task(
    problem: Problem,
    plan: ResamplingPlan,
    request: PredictionRequest,
    chain: BackendChain,
    task: tuple[int, Collection[int]],
) -> tuple[list[str], dict[int, Replicate]]:
    """Fit some models on one resample, or all models on its redraw."""
    index, model_indices = task

    def fit(attempt: int) -> dict[int, Replicate]:
        batch = ResampleBatch(plan.draw, plan.seed, range(index, index + 1), attempt)
        pending = range(len(problem.models)) if attempt else model_indices
        replicates = dict(_iter_replicates(chain.fit_batch(batch, pending), request))
        if problem.evaluation.X is None and not len(batch.get_single()[0].test):
            for replicate in replicates.values():  # They predicted a placeholder row.
                _select_rows(replicate.predictions, slice(0))
        return replicates

    return fit_with_redraws(problem, plan, index, request.responses, fit)


def _iter_replicates(
    results: Iterable[BatchResult], request: PredictionRequest
) -> Iterator[tuple[int, Replicate]]:
    """Yield each valid replicate, with its model's index."""
    for result in results:
        fitted = result.fitted if request.keep else None
        for row, model_index in enumerate(result.model_indices):
            arrays = [(name, array[row]) for name, array in result.predictions.items()]
            for position in np.flatnonzero(result.is_valid[row]).tolist():
                values = {name: array[position] for name, array in arrays}
                yield model_index, Replicate(values, result.algorithm, fitted, position)


def _select_rows(predictions: Predictions, rows: np.ndarray | slice) -> None:
    for name, values in predictions.items():
        predictions[name] = values[rows]
