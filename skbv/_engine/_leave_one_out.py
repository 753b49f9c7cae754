"""Predictions from fits without one row or one group."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skbv._backends._base import PredictionRequest, ResampleBatch
from skbv._backends._chain import BackendChain
from skbv._backends._registry import LEAVE_ONE_OUT_BACKENDS
from skbv._data._dataset import Dataset
from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import PredictionCollector, Predictions
from skbv._engine._engine import join_algorithms, run_resamples
from skbv._engine._rounds import FitLimitError
from skbv._problem._problem import Problem
from skbv._resampling._special_plans import make_leave_out_plan

MAX_FITS = 20_000


def get_leave_out_units(data: Dataset) -> np.ndarray:
    units = data.target.get_unit_codes()
    if not units.any():
        raise ValueError(
            "Leave-one-out needs two or more rows or groups, but "
            f"n_samples={len(data)} gives one. Pass more."
        )
    return units


def predict_leave_one_out(
    problem: Problem, responses: Sequence[str], max_fits: float = MAX_FITS
) -> tuple[Predictions, str]:
    """Return each row's held-out responses, and the algorithm that computed them."""
    data = problem.data
    seed = problem.options.seed
    problem = replace(problem, evaluation=EvaluationData(None, data.target))
    units = get_leave_out_units(data)
    pending = np.arange(units.max() + 1)
    request = PredictionRequest(
        responses=tuple(responses), is_leave_one_out=True, max_fits=max_fits
    )
    uses_fast_paths = problem.options.algorithm == "auto" and data.target.groups is None
    backend_types = LEAVE_ONE_OUT_BACKENDS if uses_fast_paths else []
    chain = BackendChain(problem, request, backend_types)
    plan = make_leave_out_plan(units, pending[:, None], seed)
    collector = PredictionCollector(responses, is_risk_only=True)
    algorithms = set()
    for result in chain.fit_batch(
        ResampleBatch(plan.draw, seed, range(len(data))), [0]
    ):
        (is_valid,) = result.is_valid
        if is_valid.any():
            outputs = result.predictions.items()
            collector.values.append({k: array[0, is_valid, 0] for k, array in outputs})
            collector.rows.append(pending[is_valid])
            pending = pending[~is_valid]
            algorithms.add(result.algorithm)
    if len(pending) > max_fits:
        raise FitLimitError(
            f"Leave-one-out would take {len(pending):,} fits of this model, and the "
            f"limit is {max_fits:,}. Use the 'cv' estimate, which takes at most 100, "
            "or sklearn.model_selection.cross_val_predict."
        )
    if len(pending):
        plan = make_leave_out_plan(units, pending[:, None], seed)
        run = run_resamples(problem, plan, [[collector]], refit_reasons=chain.reasons)
        algorithms |= run.algorithms[0]
    order = np.argsort(np.r_[tuple(collector.rows)], kind="stable")  # Mostly sorted.
    predictions = {
        name: np.concatenate([values[name] for values in collector.values])[order]
        for name in responses
    }
    return predictions, join_algorithms(algorithms)
