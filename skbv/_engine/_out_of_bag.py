"""What a wrapper keeps, to decompose its training rows again by another method."""

from typing import Any

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import Accumulator, Predictions, ReplicatePredictions
from skbv._data._rows import take_rows
from skbv._data._targets import Targets
from skbv._engine._stored import StoredReplicates
from skbv._estimators._responses import get_available_responses
from skbv._problem._options import DEFAULT_RESAMPLE_COUNT
from skbv._problem._problem import Problem
from skbv._resampling._plans import ResamplingPlan

_MAX_PROBABILITY_COUNT = 2**23  # 64 MB of class probabilities.
# A bootstrap resample lacks a class of n rows with a probability of about exp(-n).
_MIN_CLASS_SIZE = 15


class OutOfBagPredictions(Accumulator):
    """Keeps each replicate's predictions for the rows that it held out.

    Probabilities grow with rows times classes times replicates. If they would take too
    much memory, it keeps the rows instead, and predicts them again on demand. So it
    does for a decision function if a replicate may lack a class, and so cannot give it.
    """

    responses: tuple[str, ...] = ("predict",)

    def __init__(self, problem: Problem, plan: ResamplingPlan, X: Any = None) -> None:
        """``X`` is a private copy of the rows, if a scorer already needs one."""
        data = problem.data
        estimator = problem.model.estimator
        self._values: list[Predictions] = []
        self.X = X
        if data.classes is None:
            return
        replicate_count = plan.size or DEFAULT_RESAMPLE_COUNT
        size = len(plan.draw(0).test) * len(data.classes) * replicate_count
        is_small = size <= max(_MAX_PROBABILITY_COUNT, getattr(data.X, "size", 0))
        has_all_classes = (
            plan.can_redraw
            and data.groups is None
            and np.bincount(data.target.y).min() >= _MIN_CLASS_SIZE
        )
        if is_small:
            self.responses = tuple(
                response
                for response in get_available_responses(estimator)
                if response != "decision_function" or has_all_classes
            )
        available = get_available_responses(estimator, always=False)
        if X is None and not set(available) <= set(self.responses):
            self.X = take_rows(data.X, slice(None))

    def add(self, replicate: ReplicatePredictions) -> None:
        self._values.append({name: replicate.values[name] for name in self.responses})

    def replay(
        self,
        accumulator: Accumulator,
        replicates: StoredReplicates,
        target: Targets,
        n_jobs: int | None,
        all_rows: bool,
    ) -> None:
        """Feed an accumulator, as ``StoredReplicates.replay`` does."""
        if not set(accumulator.responses) <= set(self.responses):
            evaluation = EvaluationData(self.X, target, np.arange(len(target)))
            replicates.replay([accumulator], evaluation, n_jobs, all_rows=all_rows)
            return
        for index, values in enumerate(self._values):
            indexed_resample = replicates.get_indexed_resample(index)
            accumulator.add(
                ReplicatePredictions(
                    indexed_resample, values, indexed_resample.resample.test
                )
            )
