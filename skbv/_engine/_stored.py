"""Replicates that are kept, to predict new rows later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skbv._backends.preprocessing._pipeline import PipelineReplicate
from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import (
    Accumulator,
    IndexedResample,
    Predictions,
    ReplicatePredictions,
)
from skbv._data._rows import count_rows, take_rows
from skbv._engine._engine import ROUND_ELEMENT_COUNT, ResamplingRun
from skbv._engine._failures import explain_failure, is_due_to_rows
from skbv._engine._pool import WorkerPool
from skbv._utils._blocks import iter_blocks


@dataclass(frozen=True)
class StoredReplicates:
    """The replicates of one unfitted ``estimator``."""

    run: ResamplingRun
    estimator: Any
    output_count: int  # The number of classes or outputs.

    def __len__(self) -> int:
        return len(self.run.kept)

    def get_estimators(self) -> list[Any] | None:
        """Return the fitted estimators, or None if any replicates were vectorized."""
        estimators = [getattr(fitted, "estimator", None) for fitted, _ in self.run.kept]
        return None if any(each is None for each in estimators) else estimators

    def get_indexed_resample(self, index: int) -> IndexedResample:
        return IndexedResample(index, self.run.attempts[index], self.run.plan.draw)

    def iter_predictions(
        self,
        X: Any,
        responses: Sequence[str],
        n_jobs: int | None,
        *,
        all_rows: bool = False,
    ) -> Iterator[tuple[slice, list[Predictions]]]:
        """Yield as many rows as fit in memory, with each replicate's responses."""
        distinct = list(dict.fromkeys(fitted for fitted, _ in self.run.kept))
        row_count = count_rows(X)
        size = len(self) * self.output_count
        min_rows = row_count if all_rows else 1
        with WorkerPool(n_jobs, threads=self.run.uses_threads) as pool:
            for rows in iter_blocks(row_count, size, ROUND_ELEMENT_COUNT, min_rows):
                block = X if rows == slice(0, row_count) else take_rows(X, rows)
                predict = partial(_predict, self.estimator, block, {}, responses)
                outputs = dict(zip(distinct, pool.map(predict, distinct), strict=True))
                predictions = [
                    {name: array[0, position] for name, array in outputs[key].items()}
                    for key, position in self.run.kept
                ]
                yield rows, predictions

    def replay(
        self,
        accumulators: Sequence[Accumulator],
        evaluation: EvaluationData,
        n_jobs: int | None,
        *,
        all_rows: bool = False,
    ) -> None:
        """Feed accumulators as the engine would.

        Without ``all_rows``, they get all replicates for one block of rows at a time.
        """
        responses = [*dict.fromkeys(r for each in accumulators for r in each.responses)]
        training_rows = evaluation.training_rows
        # Evaluating training rows takes each replicate's resample, and so more memory.
        batch_size = len(self) if training_rows is None else 1
        for rows, outputs in self.iter_predictions(
            evaluation.X, responses, n_jobs, all_rows=all_rows
        ):
            for batch in iter_blocks(len(self), 1, batch_size):
                predictions = [
                    ReplicatePredictions(
                        self.get_indexed_resample(index), values, rows, training_rows
                    )
                    for index, values in enumerate(outputs[batch], batch.start)
                ]
                for accumulator in accumulators:
                    accumulator.add_batch(predictions)

    def predict(self, X: Any, response: str, n_jobs: int | None) -> np.ndarray:
        """Return an array of shape (n_replicates, n_rows, ...). Labels are codes."""
        blocks = [
            [predictions[response] for predictions in outputs]
            for _, outputs in self.iter_predictions(X, [response], n_jobs)
        ]
        return np.concatenate(blocks, axis=1)


def _predict(
    estimator: Any,
    X: Any,
    table_cache: dict[Any, Any],
    responses: Sequence[str],
    fitted: Any,
) -> Predictions:
    try:
        if isinstance(fitted, PipelineReplicate) and fitted.basis is not None:
            if fitted.basis not in table_cache:
                table_cache[fitted.basis] = fitted.basis.read(X)
            table = table_cache[fitted.basis]
            return {name: fitted.predict_table(table, name) for name in responses}
        return {name: fitted.predict_response(X, name) for name in responses}
    except Exception as error:
        if not is_due_to_rows(error):
            raise
        raise ValueError(
            "A fitted replicate cannot predict these rows. "
            f"{explain_failure(error, [estimator])} bias_variance, which sees the test "
            "rows, redraws such resamples."
        ) from error


@dataclass(frozen=True, repr=False)
class ResampleIndices(Sequence[np.ndarray]):
    """Each replicate's training rows, drawn again on demand to save memory."""

    run: ResamplingRun

    def __len__(self) -> int:
        return len(self.run.attempts)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(indices := range(len(self))[key], range):
            return [self[index] for index in indices]
        return self.run.get_resample(indices).train

    def __repr__(self) -> str:
        return f"<the row indices of {len(self)} resamples>"
