"""Containers for the predictions that metrics score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import Predictions, check_prediction
from skbv._resampling._plans import ResamplingPlan


def divide(numerator: np.ndarray | float, denominator: np.ndarray) -> np.ndarray:
    """Return the quotient, or NaN where ``denominator`` is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def take_predictions(predictions: Predictions, rows: np.ndarray | slice) -> Predictions:
    return {response: values[rows] for response, values in predictions.items()}


def concatenate_predictions(parts: Sequence[Predictions]) -> Predictions:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def encode_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return consecutive codes for the distinct pairs of non-negative integers."""
    keys = first * (second.max(initial=0) + 1) + second
    return np.unique(keys, return_inverse=True)[1]


@dataclass(frozen=True)
class PredictionSets:
    """Sets of predicted rows, concatenated so that one call scores all of them.

    Entry ``i`` is the prediction of fit ``fit_indices[i]`` for row ``rows[i]`` of
    ``source``, and belongs to set ``set_indices[i]``. A row may occur many times. Rows
    with zero weight are omitted.
    """

    source: EvaluationData
    predictions: Predictions
    rows: np.ndarray
    fit_indices: np.ndarray
    set_indices: np.ndarray
    set_count: int

    @classmethod
    def from_arrays(
        cls,
        source: EvaluationData,
        predictions: Predictions,
        rows: np.ndarray,
        set_sizes: Sequence[int] | np.ndarray,
    ) -> Self:
        """Make one set for each fit, from concatenated predictions."""
        for values in predictions.values():
            check_prediction(values, source.target)
        indices = np.repeat(np.arange(len(set_sizes)), set_sizes)
        sets = cls(source, predictions, rows, indices, indices, len(set_sizes))
        return sets if sets.weights.all() else sets.take(np.flatnonzero(sets.weights))

    @classmethod
    def from_fits(
        cls,
        source: EvaluationData,
        predictions: Sequence[Predictions],
        rows: Sequence[np.ndarray] | None = None,
    ) -> Self:
        """Make one set from each fit's predictions, by default for all rows."""
        if rows is None:
            rows = [np.arange(len(source.target))] * len(predictions)
        values = concatenate_predictions(predictions)
        return cls.from_arrays(source, values, np.concatenate(rows), [*map(len, rows)])

    @cached_property
    def y(self) -> np.ndarray:
        return self.source.target.y[self.rows]

    @cached_property
    def weights(self) -> np.ndarray:
        return self.source.target.weights[self.rows]

    @cached_property
    def groups(self) -> np.ndarray:
        assert self.source.target.groups is not None
        return self.source.target.groups[self.rows]

    @cached_property
    def fractions(self) -> np.ndarray:
        """Each entry's fraction of the weight of its set."""
        return self.normalize(self.weights)

    def take(self, entries: np.ndarray) -> Self:
        return replace(
            self,
            predictions=take_predictions(self.predictions, entries),
            rows=self.rows[entries],
            fit_indices=self.fit_indices[entries],
            set_indices=self.set_indices[entries],
        )

    def pool(self) -> Self:
        return replace(self, set_indices=np.zeros_like(self.set_indices), set_count=1)

    def subdivide(self, *keys: np.ndarray) -> tuple[Self, np.ndarray]:
        """Split each set by the entries' keys. Also return each subset's parent set."""
        codes = self.set_indices
        for key in keys:
            codes = encode_pairs(codes, key)
        parents = np.zeros(codes.max(initial=-1) + 1, dtype=np.intp)
        parents[codes] = self.set_indices
        return replace(self, set_indices=codes, set_count=len(parents)), parents

    def broadcast(self, set_values: np.ndarray) -> np.ndarray:
        """Return, for each entry, the value of its set."""
        return set_values[self.set_indices]

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.set_indices, values, self.set_count)

    def compute_means(self, values: np.ndarray) -> np.ndarray:
        """Return each set's weighted mean, or NaN for an empty set."""
        return divide(self.sum(self.weights * values), self.sum(self.weights))

    def normalize(self, values: np.ndarray) -> np.ndarray:
        """Return the values divided by their set's sum, or NaN where that is zero."""
        return divide(values, self.broadcast(self.sum(values)))

    def get_range(
        self, values: np.ndarray, where: np.ndarray | bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each set's minimum and maximum over the entries in ``where``."""
        minima = np.full(self.set_count, np.inf)
        maxima = -minima
        np.minimum.at(minima, self.set_indices, np.where(where, values, np.inf))
        np.maximum.at(maxima, self.set_indices, np.where(where, values, -np.inf))
        return minima, maxima

    def has_variation(self, values: np.ndarray) -> np.ndarray:
        return np.less(*self.get_range(values))


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """One model's predictions for the test rows of each resample of ``plan``.

    Resample ``i`` has the entries from ``offsets[i]`` to ``offsets[i + 1]`` of
    ``values`` and ``rows``, and was drawn at attempt ``attempts[i]``.
    """

    values: Predictions
    rows: np.ndarray
    offsets: np.ndarray
    attempts: np.ndarray
    plan: ResamplingPlan
    algorithm: str

    def get_sets(self, source: EvaluationData, resamples: slice) -> PredictionSets:
        """Return one set for each resample in a slice."""
        offsets = self.offsets[resamples.start : resamples.stop + 1]
        entries = slice(offsets[0], offsets[-1])
        values = take_predictions(self.values, entries)
        return PredictionSets.from_arrays(
            source, values, self.rows[entries], np.diff(offsets)
        )
