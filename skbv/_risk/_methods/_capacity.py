"""Empirical risk, plus its maximal bias at the model's effective capacity."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import PredictionCollector
from skbv._engine._engine import run_resamples
from skbv._metrics._base import Metric, get_scored_rows
from skbv._metrics._losses import MeanLoss
from skbv._problem._problem import Problem
from skbv._resampling._special_plans import RandomLabelPlan
from skbv._risk._methods._builder import ReportBuilder
from skbv._risk._report import RiskEstimate
from skbv.losses import ZeroOne
from skbv.theory._capacity import estimate_capacity

_LABELING_COUNT = 30
# A model with a lower training error on random labels has memorized them.
_MEMORIZATION_ERROR = 0.02


def check_capacity(problem: Problem, metrics: Sequence[Metric]) -> None:
    target = problem.data.target
    for metric in metrics:
        is_zero_one = isinstance(metric, MeanLoss) and isinstance(metric.loss, ZeroOne)
        if target.n_classes != 2 or not is_zero_one:
            task = f"{target.n_classes} classes" if target.n_classes else "a regressor"
            raise ValueError(
                "The 'capacity' estimate is for two classes and zero-one loss, but got "
                f"{task} and metric={metric.name!r}. Use 'cv'."
            )
        weights = metric.apply_weights(get_scored_rows(problem)).target.weights
        if target.groups is not None or np.ptp(target.weights) or np.ptp(weights):
            raise ValueError(
                "The 'capacity' estimate is for independent rows of equal weight, but "
                "got groups or sample_weight. Use 'cv'."
            )


def add_capacity_estimates(
    builder: ReportBuilder, problem: Problem, metrics: Sequence[Metric]
) -> None:
    """Add the estimates, given that ``builder`` has the empirical ones."""
    row_count = len(problem.data)
    seed = problem.options.seed
    plan = RandomLabelPlan(seed=seed, size=_LABELING_COUNT, n_rows=row_count)
    collector = PredictionCollector(["predict"])
    evaluation = EvaluationData.from_training_rows(problem.data)
    run = run_resamples(replace(problem, evaluation=evaluation), plan, [[collector]])
    is_wrong = [
        values["predict"] != plan.draw(index, run.attempts[index]).codes
        for index, values in enumerate(collector.values)
    ]
    random_label_error = float(np.mean(is_wrong))
    for metric in metrics:
        empirical = builder.estimates["empirical", metric.name]
        offsets = np.array([0, -1, 1]) * empirical.standard_error
        (risk, cell_count), (lower, _), (upper, _) = (
            estimate_capacity(float(loss), random_label_error, row_count)
            for loss in np.clip(metric.to_loss(empirical.value) + offsets, 0, 1)
        )
        value = float(1 - risk if metric.greater_is_better else risk)
        error = float(upper - lower) / 2
        builder.add_estimate(metric, RiskEstimate("capacity", value, error, "refit"))
    if random_label_error < _MEMORIZATION_ERROR:
        cell_count = np.inf
        message = (
            "The model memorizes random labels, so the capacity estimate carries no "
            "information."
        )
    else:
        message = (
            f"The model's training error on random labels is {random_label_error:.3f}, "
            f"as for a histogram of {cell_count:.3g} cells. capacity is conservative, "
            "but is not a confidence bound."
        )
    builder.add_note("capacity", message)
    builder.attributes["capacity"] = cell_count
