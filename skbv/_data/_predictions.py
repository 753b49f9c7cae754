"""A replicate's rows and predictions, and the accumulators that receive them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from skbv._data._targets import Targets

type Rows = np.ndarray | slice
# By response. Labels are class codes, and probabilities have a column for each class.
type Predictions = dict[str, np.ndarray]


class Resample:
    """One replicate's row counts. ``codes`` replaces the classes of all rows."""

    def __init__(
        self,
        counts: np.ndarray,
        codes: np.ndarray | None = None,
        *,
        train: np.ndarray | None = None,
        test: np.ndarray | None = None,
    ) -> None:
        self.counts = counts
        self.codes = codes
        self._train = train
        self._test = test

    @cached_property
    def train(self) -> np.ndarray:
        if self._train is not None:
            return self._train
        # In their original order, which a model that splits by time relies on.
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def test(self) -> np.ndarray:
        return np.flatnonzero(self.counts == 0) if self._test is None else self._test

    @property
    def prediction_indices(self) -> np.ndarray:
        """With no row held out, any row gives the predictions their shape."""
        return self.test if len(self.test) else np.arange(1)


@dataclass
class IndexedResample:
    """A plan's resample. It is drawn on first use, since test rows do not need it."""

    index: int
    attempt: int = 0
    draw: Callable[[int, int], Resample] | None = None

    @cached_property
    def resample(self) -> Resample:
        assert self.draw is not None
        return self.draw(self.index, self.attempt)


@dataclass(slots=True)
class ReplicatePredictions:
    """One replicate's predictions for ``rows`` of the evaluated rows.

    ``training_rows`` is as in ``EvaluationData``. If it is given, the replicate may
    have been fitted on some of these rows.
    """

    indexed_resample: IndexedResample
    values: Predictions
    rows: Rows
    training_rows: np.ndarray | None = None

    @property
    def index(self) -> int:
        return self.indexed_resample.index

    @property
    def resample(self) -> Resample:
        return self.indexed_resample.resample

    def select_held_out(self) -> ReplicatePredictions:
        """Return the predictions for the rows that the resample holds out."""
        if self.training_rows is None:
            return self
        is_held_out = np.zeros(len(self.resample.counts) + 1, dtype=bool)
        is_held_out[self.resample.test] = is_held_out[-1] = True
        mask = is_held_out[self.training_rows[self.rows]]
        return ReplicatePredictions(
            self.indexed_resample,
            {name: values[mask] for name, values in self.values.items()},
            np.arange(len(self.training_rows))[self.rows][mask],
        )


class Precision(NamedTuple):
    """An estimate's Monte Carlo error, safety margin included, and its standard error.

    The defaults stand for too few replicates to tell.
    """

    monte_carlo_error: float = math.inf
    standard_error: float = 0.0


class Accumulator(Protocol):
    """Receives one model's replicates in order, and keeps what it needs of them."""

    # Whether it just scores them, and measures no variance.
    is_risk_only: bool = False

    @property
    def responses(self) -> tuple[str, ...]:
        """The model's methods that it needs called."""

    def add(self, replicate: ReplicatePredictions) -> None: ...

    def add_batch(self, replicates: Sequence[ReplicatePredictions]) -> None:
        """Take in consecutive replicates, which may be faster than one at a time."""
        for replicate in replicates:
            self.add(replicate)

    def iter_precisions(self) -> Iterable[Precision]:
        """Yield the precision of each estimate so far, for ``n_resamples="auto"``."""
        return ()


class PredictionCollector(Accumulator):
    """Keeps each replicate's predictions, and the rows that they are for."""

    responses: tuple[str, ...] = ()

    def __init__(self, responses: Sequence[str], is_risk_only: bool = False) -> None:
        self.responses = tuple(responses)
        self.is_risk_only = is_risk_only
        self.values: list[Predictions] = []
        self.rows: list[Rows] = []

    def add(self, replicate: ReplicatePredictions) -> None:
        self.values.append({name: replicate.values[name] for name in self.responses})
        self.rows.append(replicate.rows)


def check_prediction(prediction: np.ndarray, target: Targets) -> None:
    """Reject predictions that are not finite, or that do not match the outputs."""
    # The sum of squares is quicker to check, but may overflow.
    if prediction.dtype.kind == "f" and not (
        math.isfinite(np.vdot(prediction, prediction)) or np.isfinite(prediction).all()
    ):
        raise ValueError(
            "The model's predictions contain NaN or infinity. Look for missing "
            "values in X, for features to scale, or for a fit that diverges."
        )
    if target.n_classes is None and prediction.shape[1:] != target.y.shape[1:]:
        raise ValueError(
            f"The predictions have shape {(len(target), *prediction.shape[1:])}, but "
            f"the evaluated target has shape {target.y.shape}. Pass the same outputs "
            "in both."
        )
