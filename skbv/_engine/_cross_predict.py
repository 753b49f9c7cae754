"""The predictions that metrics score: out of fold, or from one fitted model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from skbv._data._dataset import Dataset
from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import PredictionCollector, Predictions
from skbv._engine._engine import run_resamples
from skbv._engine._leave_one_out import predict_leave_one_out
from skbv._estimators._fitted import FittedReplicate
from skbv._metrics._prediction_sets import (
    HeldOutPredictions,
    concatenate_predictions,
    take_predictions,
)
from skbv._problem._problem import Problem
from skbv._resampling._folds import CrossValidationPlan
from skbv._resampling._plans import ResamplingPlan


def cross_predict(
    problem: Problem,
    plan: ResamplingPlan,
    responses: Sequence[Sequence[str]],
    *,
    max_fits: float = inf,
) -> list[HeldOutPredictions]:
    """Return each model's ``responses`` for the test rows of each resample."""
    problem = replace(problem, evaluation=EvaluationData(None, problem.data.target))
    if isinstance(plan, CrossValidationPlan) and plan.is_leave_one_out:
        return [
            _predict_left_out(replace(problem, models=[model]), plan, names, max_fits)
            for model, names in zip(problem.models, responses, strict=True)
        ]
    results = {}
    # A run asks each of its models for the same responses.
    for names in dict.fromkeys(map(tuple, responses)):
        indices = [i for i, other in enumerate(responses) if tuple(other) == names]
        collectors = [PredictionCollector(names, is_risk_only=True) for _ in indices]
        run = run_resamples(
            replace(problem, models=[problem.models[i] for i in indices]),
            plan,
            [[collector] for collector in collectors],
            max_fits=max_fits,
        )
        tests = [np.asarray(test) for test in collectors[0].rows]
        rows = np.concatenate(tests)
        offsets = np.cumsum([0, *map(len, tests)])
        for position, index in enumerate(indices):
            results[index] = HeldOutPredictions(
                concatenate_predictions(collectors[position].values),
                rows,
                offsets,
                np.array(run.attempts),
                plan,
                run.get_algorithm(position),
            )
    return [results[index] for index in range(len(results))]


def _predict_left_out(
    problem: Problem, plan: CrossValidationPlan, names: Sequence[str], max_fits: Any
) -> HeldOutPredictions:
    values, algorithm = predict_leave_one_out(problem, tuple(names), max_fits)
    rows = plan.splits.test_rows
    attempts = np.zeros(len(plan.splits), dtype=int)
    values = take_predictions(values, rows)
    return HeldOutPredictions(
        values, rows, plan.splits.offsets, attempts, plan, algorithm
    )


def predict_rows(
    estimator: Any, data: Dataset, X: Any, responses: Iterable[str]
) -> Predictions:
    """Return the responses of an estimator that was fitted on ``data``."""
    fitted = FittedReplicate(estimator, data)
    return {name: fitted.predict_response(X, name)[0, 0] for name in responses}
