"""The default backend, which fits the model on each resample."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skbv._backends._base import Backend, BatchResult, ResampleBatch
from skbv._backends._requirements import require
from skbv._data._dataset import Dataset
from skbv._data._predictions import Resample
from skbv._data._rows import take_rows
from skbv._estimators._fitted import FittedReplicate
from skbv._estimators._template import EstimatorTemplate


def refit_replicate(
    model: EstimatorTemplate, data: Dataset, resample: Resample, seed: Sequence[int]
) -> FittedReplicate:
    """Fit a model on a resample's rows, just as a user would."""
    rows = data.take(resample.train)
    if resample.codes is not None:
        assert data.classes is not None
        rows = replace(rows, y=data.classes[resample.codes[resample.train]])
    estimator = model.fit(model.make_estimator(seed), rows)
    return FittedReplicate(estimator, data, resample.train)


class RefitBackend(Backend):
    """Fits one replicate at a time. A subclass may do so with less work."""

    name = "refit"

    @classmethod
    def applies_to(cls, estimator: Any) -> bool:
        return not cls.estimator_types or type(estimator) in cls.estimator_types

    def fit_batch(
        self, batch: ResampleBatch, model_indices: Sequence[int]
    ) -> Iterator[BatchResult]:
        resample, seed = batch.get_single()
        replicate = self._fit_replicate(resample, seed)
        X = self.problem.evaluation.X
        if X is None and self.request.responses:
            X = take_rows(self.data.X, resample.prediction_indices)
        predictions = {
            response: replicate.predict_response(X, response)
            for response in self.request.responses
        }
        if self.request.inspect:
            for name, values in self.request.inspect(replicate, X).items():
                predictions[name] = values[None, None]
        indices = range(len(self.estimators))
        is_valid = np.ones((len(indices), 1), dtype=bool)
        yield BatchResult(indices, self.name, is_valid, predictions, replicate)

    def _fit_replicate(
        self, resample: Resample, seed: Sequence[int]
    ) -> FittedReplicate:
        return refit_replicate(self.problem.model, self.data, resample, seed)


def take_weighted_rows(data: Dataset, resample: Resample) -> Dataset:
    """Return a resample's distinct rows, weighted by their counts."""
    distinct = np.flatnonzero(resample.counts)
    # With fewer than two rows a class, scikit-learn warns that y may be continuous.
    min_row_count = 0 if data.classes is None else 2 * len(data.classes)
    require(len(distinct) >= min_row_count, "a resample has too few distinct rows")
    require(len(distinct) < resample.counts.sum(), "a resample repeats no row")
    rows = data.take(distinct)
    weights = resample.counts[distinct] * rows.target.weights
    return replace(rows, row_params={"sample_weight": weights}, other_params={})
