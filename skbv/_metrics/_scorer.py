"""Any scikit-learn scorer as a metric, applied to stored predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning

from skbv._data._predictions import Predictions
from skbv._data._rows import take_rows
from skbv._estimators._responses import get_available_responses
from skbv._estimators._template import EstimatorTemplate
from skbv._metrics._base import Linearization, Metric
from skbv._metrics._prediction_sets import PredictionSets
from skbv._utils._warnings import record_warnings


class _StubEstimator(BaseEstimator):
    """Returns stored predictions, and records which responses were requested."""

    def __init__(
        self, X: Any, predictions: Predictions, classes: np.ndarray | None
    ) -> None:
        self.X = X
        self.predictions = predictions
        self.classes = classes
        self.requested: dict[str, None] = {}

    def __getattr__(self, name: str) -> Callable[[Any], np.ndarray]:
        if name not in self.predictions:
            raise AttributeError(
                f"The metric asks the model for {name!r}, but can only be given "
                f"{tuple(self.predictions)}. Build it with make_scorer, from one of "
                "those."
            )

        def predict_response(X: Any) -> np.ndarray:
            if X is not self.X:
                raise ValueError(
                    "The metric predicts on other rows than it was given, so its "
                    "predictions cannot be held out. Build it with make_scorer."
                )
            self.requested[name] = None
            return self.predictions[name].copy()

        predict_response.__name__ = name  # A scorer identifies the response by name.
        return predict_response


class _StubClassifier(ClassifierMixin, _StubEstimator):
    @property
    def classes_(self) -> np.ndarray | None:
        return self.classes


class _StubRegressor(RegressorMixin, _StubEstimator):
    pass


@dataclass(frozen=True, eq=False, kw_only=True)
class ScorerMetric(Metric):
    """Calls a scorer on each set. ``example`` holds synthetic values of each response.

    The scorer sees the classes as ``labels``, in reverse order if ``swaps_classes``.
    It gets the rows of ``row_metadata``, and its targets are pandas objects like
    ``original_y``. A score that grows as the number of rows to the power
    ``size_exponent``, such as a sum, is rescaled to the size of all scored rows. None
    stands for any other dependence on that number.
    """

    scorer: Any
    example: PredictionSets
    labels: np.ndarray | None
    original_y: Any
    row_metadata: Mapping[str, Any]
    other_metadata: Mapping[str, Any]
    swaps_classes: bool = False
    bounds: tuple[float, float] = (-np.inf, np.inf)
    is_ranking: bool = False
    is_row_mean: bool = True
    size_exponent: float | None = 0.0
    suppresses_errors: bool = False

    calls_scorer = True

    @property
    def requirement(self) -> str:  # type: ignore[override]
        if self.labels is None:
            return "targets that differ, and a finite score"
        return "rows of every class, and may need predictions of each"

    def get_responses(self, model: EstimatorTemplate) -> tuple[str, ...]:
        available = get_available_responses(model.estimator)
        with record_warnings():
            return self._call_scorer(self.example, available)[1]

    def score_sets(self, sets: PredictionSets) -> np.ndarray:
        return np.array([self._score_set(sets.take(e)) for e in _split_entries(sets)])

    def get_subset_metric(self) -> Metric:
        return replace(self, size_exponent=0, suppresses_errors=True)

    def linearize(self, sets: PredictionSets, units: np.ndarray) -> Linearization:
        """Take the influences from a jackknife that omits one unit at a time."""
        values = self.score_sets(sets)
        influences = np.zeros(len(sets.rows))
        for value, entries in zip(values, _split_entries(sets), strict=True):
            codes, first_indices = np.unique(units[entries], return_index=True)
            if np.isnan(value) or len(codes) < 2:
                continue
            subsets = (sets.take(entries[units[entries] != code]) for code in codes)
            jackknife = np.nan_to_num([*map(self._score_set, subsets)], nan=value)
            deviations = jackknife.mean() - jackknife
            influences[entries[first_indices]] = deviations * (1 - 1 / len(codes))
        return Linearization(values, influences, sets.fractions)

    def _score_set(self, sets: PredictionSets) -> float:
        """Score a single set. Return NaN where scikit-learn gives a filler value."""
        if not len(sets.rows):
            return np.nan
        if self.labels is None:
            is_degenerate = (sets.y == sets.y[0]).all()
        else:
            is_degenerate = not np.isin(self.example.y, sets.y).all()
        if is_degenerate and not self.is_row_mean:
            return np.nan
        with record_warnings(exclusive=True) as log:
            try:
                value, _ = self._call_scorer(sets, tuple(sets.predictions))
            except Exception as error:
                is_undefined = is_degenerate and isinstance(error, ValueError)
                if is_undefined or self.suppresses_errors:
                    return np.nan
                error.add_note(f"It was raised by metric={self.name!r}.")
                raise
        is_filler = any(issubclass(kind, UndefinedMetricWarning) for kind, _ in log)
        if is_filler or not np.isfinite(value):
            return np.nan
        size_ratio = sets.source.target.weights.sum() / sets.weights.sum()
        return value * size_ratio ** (self.size_exponent or 0)

    def _call_scorer(
        self, sets: PredictionSets, responses: tuple[str, ...]
    ) -> tuple[float, tuple[str, ...]]:
        """Return the score, and the responses that the scorer requested."""
        X = take_rows(sets.source.X, sets.rows)
        y = sets.y
        predictions = {name: sets.predictions[name] for name in responses}
        if self.labels is not None:
            if self.swaps_classes:
                y = 1 - y
                predictions = {k: _swap_classes(k, v) for k, v in predictions.items()}
            y = self.labels[y]
            if "predict" in predictions:
                predictions["predict"] = self.labels[predictions["predict"]]
        if self.original_y is not None:
            original = self.original_y.iloc[sets.rows]
            if y.ndim == 1 == original.ndim:
                y = type(original)(y, original.index, name=original.name)
            elif y.shape == original.shape:
                y = type(original)(y, original.index, original.columns)
        metadata = {k: take_rows(v, sets.rows) for k, v in self.row_metadata.items()}
        if (sets.source.target.weights != 1).any():
            metadata["sample_weight"] = sets.weights
        stub_class = _StubRegressor if self.labels is None else _StubClassifier
        stub = stub_class(X, predictions, self.labels)
        value = self.scorer(stub, X, y, **metadata, **self.other_metadata)
        if isinstance(value, Mapping):
            raise ValueError(
                f"A scorer must return one number, but returns the keys {list(value)}. "
                "Pass a dict of scorers, with one for each key."
            )
        return float(value), tuple(stub.requested)


def _swap_classes(response: str, values: np.ndarray) -> np.ndarray:
    if values.ndim == 2:
        return values[:, ::-1]
    return 1 - values if response == "predict" else -values


def _split_entries(sets: PredictionSets) -> list[np.ndarray]:
    """Return the indices of each set's entries."""
    ends = np.bincount(sets.set_indices, minlength=sets.set_count).cumsum()
    return np.split(np.argsort(sets.set_indices, kind="stable"), ends)[:-1]
