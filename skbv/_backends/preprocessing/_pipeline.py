"""Pipelines whose preprocessing is fitted once for each resample.

All models with equal preprocessing share that fit, a leading ColumnTransformer is
replaced by a faster one, and each last step can take its own fast path.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbv._backends._base import (
    Backend,
    BatchResult,
    PredictionRequest,
    ResampleBatch,
    UnsupportedConfigurationError,
)
from skbv._backends._chain import BackendChain
from skbv._backends._refit import RefitBackend
from skbv._backends._registry import PER_REPLICATE_BACKENDS, VECTORIZED_BACKENDS
from skbv._backends._requirements import require, require_plain_pipeline
from skbv._backends.preprocessing._basis import MixedBasis
from skbv._backends.preprocessing._encoded_transformer import make_encoded_transformer
from skbv._data._dataset import Dataset
from skbv._data._frames import is_dataframe
from skbv._data._predictions import Resample
from skbv._data._rows import count_rows, take_rows
from skbv._estimators._components import apply_transformers, get_final_step
from skbv._estimators._template import EstimatorTemplate
from skbv._problem._problem import Problem
from skbv._utils._blocks import iter_blocks
from skbv._utils._warnings import record_warnings

_BLOCK_ROW_COUNT = 2**16
_MIN_VECTORIZED_MODELS = 4  # With one resample, fewer models do not repay a batch.


class PipelineBackend(Backend):
    """Serves plain pipelines that are equal except for their last steps."""

    @classmethod
    def applies_to(cls, estimator: Any) -> bool:
        return isinstance(estimator, Pipeline) and len(estimator.steps) > 1

    @classmethod
    def get_shared_settings(cls, estimator: Any) -> Any:
        return estimator.steps[:-1]

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        super().__init__(problem, request)
        data = self.data
        require(not data.pairwise, "X is a precomputed kernel")
        require(not get_config()["enable_metadata_routing"], "metadata routing is on")
        param_keys = (data.row_params | data.other_params).keys()
        for pipeline in self.estimators:
            require_plain_pipeline(pipeline)
            require(
                not data.has_param(*pipeline.transform_input or ()),
                "the Pipeline transforms a fit parameter",
            )
        # A fit parameter names its step, so it must mean the same to all models.
        last_names = {pipeline.steps[-1][0] for pipeline in self.estimators}
        require(len(last_names) == 1 or not param_keys, "the last steps' names differ")
        self._encoded: Any = None
        self._X_test = problem.evaluation.X
        first_name, first_step = self.estimators[0].steps[0]
        has_params = any(key.startswith(f"{first_name}__") for key in param_keys)
        if type(first_step) is ColumnTransformer and not has_params:
            self._encode_rows(first_step)
        last_step = get_final_step(self.estimators[0])
        require(
            len(self.estimators) > 1
            or self._encoded is not None
            or any(backend.applies_to(last_step) for backend in PER_REPLICATE_BACKENDS),
            "there is no fast path for this type of model",
        )

    def _encode_rows(self, transformer: ColumnTransformer) -> None:
        """Switch to tables and the faster transformer, if it equals the real one."""
        X = self.data.X
        X_test = X if self._X_test is None else self._X_test
        # Real fits will raise any such error, or emit any such warning, themselves.
        with suppress(UnsupportedConfigurationError, TypeError, ValueError):
            with record_warnings() as log:
                encoded, table, test_table = make_encoded_transformer(
                    transformer, X, X_test, self.request.keep
                )
            if not log:
                self._encoded = encoded
                self.data = replace(self.data, X=table)
                self._X_test = None if self._X_test is None else test_table

    def fit_batch(
        self, batch: ResampleBatch, model_indices: Sequence[int]
    ) -> Iterator[BatchResult]:
        resample, seed = batch.get_single()
        templates = [self.problem.models[index] for index in model_indices]
        pipelines = [template.make_estimator(seed) for template in templates]
        models = list(map(_LastStepTemplate, templates, pipelines, strict=True))
        steps, rows = self._fit_preprocessing(templates[0], pipelines[0], resample)
        X = self._X_test
        if X is None:
            X = take_rows(self.data.X, resample.prediction_indices)
        # The last steps' backends predict the first block, and are kept for the rest.
        first, *others = iter_blocks(count_rows(X), 1, _BLOCK_ROW_COUNT)
        request = replace(self.request, keep=self.request.keep or bool(others))
        first_block = _transform(steps, X, first) if request.responses else None
        evaluation = replace(self.problem.evaluation, X=first_block)
        problem = replace(self.problem, models=models, data=rows, evaluation=evaluation)
        basis = None if self._encoded is None else self._encoded.basis
        for result in _fit_last_steps(problem, request, batch):
            indices = [model_indices[index] for index in result.model_indices]
            name = models[result.model_indices[0]].name
            fitted = PipelineReplicate(basis, steps, name, result.fitted)
            predictions = {
                response: np.concatenate(
                    [values, *fitted.predict_blocks(X, others, response)], axis=2
                )
                for response, values in result.predictions.items()
            }
            yield result._replace(
                model_indices=indices, predictions=predictions, fitted=fitted
            )

    def _fit_preprocessing(
        self, model: EstimatorTemplate, pipeline: Pipeline, resample: Resample
    ) -> tuple[list[tuple[str, Any]], Dataset]:
        """Return the fitted steps, and the data that the last step would receive."""
        if self._encoded is not None:
            pipeline.steps[0] = pipeline.steps[0][0], clone(self._encoded)
        name = pipeline.steps[-1][0]
        pipeline.steps[-1] = name, _InputRecorder()
        rows = self.data.take(resample.train)
        *steps, (_, recorder) = model.fit(pipeline, rows).steps
        X = recorder.X_.tocsr() if issparse(recorder.X_) else recorder.X_
        require(
            isinstance(X, np.ndarray) or issparse(X) or is_dataframe(X),
            f"the preprocessing outputs a {type(X).__name__}",
        )
        row_params = _select_step_params(name, rows.row_params)
        other_params = _select_step_params(name, rows.other_params)
        return steps, replace(
            rows, X=X, row_params=row_params, other_params=other_params
        )


def _fit_last_steps(
    problem: Problem, request: PredictionRequest, batch: ResampleBatch
) -> Iterator[BatchResult]:
    pending = set(range(len(problem.models)))
    resample = Resample(np.ones(len(problem.data), dtype=np.intp))
    if len(pending) >= _MIN_VECTORIZED_MODELS:
        chain = BackendChain(
            problem, request, VECTORIZED_BACKENDS, _MIN_VECTORIZED_MODELS
        )
        for result in chain.fit_batch(batch.with_resample(resample), pending):
            if result.is_valid.all():
                pending -= set(result.model_indices)
                yield result
    chain = BackendChain(problem, request, ONE_AT_A_TIME_BACKENDS)
    if any(type(backend) is not RefitBackend for _, backend in chain.assignments):
        resample = _merge_repeats(batch.get_single()[0].train, problem.data.X)
    yield from chain.fit_batch(batch.with_resample(resample), pending)


ONE_AT_A_TIME_BACKENDS: list[type[Backend]] = [
    PipelineBackend,
    *PER_REPLICATE_BACKENDS,
    RefitBackend,
]


class _InputRecorder(BaseEstimator):
    """Replaces the last step, to record the rows that it would be fitted on."""

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        self.X_ = X
        return self


class _LastStepTemplate(EstimatorTemplate):
    """The last step of one seeded pipeline, fitted just as within that pipeline."""

    def __init__(self, template: EstimatorTemplate, seeded: Pipeline) -> None:
        self._template = template
        *self._steps, (self.name, self.estimator) = seeded.steps

    def make_estimator(self, seed: Sequence[int]) -> Any:
        return deepcopy(self.estimator)

    def fit(self, estimator: Any, data: Dataset) -> Any:
        if not data.has_user_groups:
            return self._template.fit(estimator, data)
        # The template addresses the groups to a step of the pipeline.
        row_params, other_params = (
            {f"{self.name}__{key}": value for key, value in params.items()}
            for params in (data.row_params, data.other_params)
        )
        data = replace(data, row_params=row_params, other_params=other_params)
        skipped = [(name, "passthrough") for name, _ in self._steps]
        pipeline = Pipeline([*skipped, (self.name, estimator)], transform_input=None)
        fitted = self._template.fit(pipeline, data)
        return fitted.steps[-1][1] if type(fitted) is Pipeline else fitted


@dataclass(frozen=True, eq=False)
class PipelineReplicate:
    """A fitted last step and its preprocessing, which may take a basis's tables."""

    basis: MixedBasis | None
    steps: list[tuple[str, Any]]
    last_name: str
    last: Any

    @property
    def estimator(self) -> Pipeline:
        (name, first), *others = self.steps
        if self.basis is not None:
            first = make_pipeline(FunctionTransformer(self.basis.read), first)
        return Pipeline([(name, first), *others, (self.last_name, self.last.estimator)])

    def predict_response(self, X: Any, response: str) -> np.ndarray:
        table = X if self.basis is None else self.basis.read(X)
        return self.predict_table(table, response)

    def predict_table(self, table: Any, response: str) -> np.ndarray:
        blocks = list(iter_blocks(count_rows(table), 1, _BLOCK_ROW_COUNT))
        return np.concatenate(self.predict_blocks(table, blocks, response), axis=2)

    def predict_blocks(
        self, table: Any, blocks: list[slice], response: str
    ) -> list[np.ndarray]:
        inputs = (_transform(self.steps, table, rows) for rows in blocks)
        return [self.last.predict_response(X, response) for X in inputs]


def _transform(steps: list[tuple[str, Any]], X: Any, rows: slice) -> Any:
    # take_rows copies, so that a step that works in place leaves X intact.
    transformed = apply_transformers([step for _, step in steps], take_rows(X, rows))
    return transformed.tocsr() if issparse(transformed) else transformed


def _select_step_params(name: str, params: dict[str, Any]) -> dict[str, Any]:
    prefix = f"{name}__"
    return {
        key.removeprefix(prefix): value
        for key, value in params.items()
        if key.startswith(prefix)
    }


def _merge_repeats(train: np.ndarray, X: Any) -> Resample:
    """Return a resample of the transformed rows, in which repeats are one row."""
    _, first_indices, inverse = np.unique(train, return_index=True, return_inverse=True)
    rows = np.arange(len(train))
    # A random or cross-fitted step may transform a row's repeats differently.
    with suppress(TypeError, ValueError):
        values = X if issparse(X) else np.asarray(X, dtype=float)
        differences = abs(values - values[first_indices[inverse]])
        if differences.max() <= 1e-14 * abs(values).max():
            rows = first_indices[inverse]
    return Resample(np.bincount(rows, minlength=len(train)), train=rows)
