"""An estimated upper bound on the noise, from models other than the diagnosed one.

Noise is at most any learner's bias plus noise, and so at most any model's risk.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint, minimize

from skbv._data._targets import Targets
from skbv._diagnosis._evaluation import CandidateEvaluator, Evaluation, select_results
from skbv._diagnosis._metric_selection import MetricSelection
from skbv._diagnosis.candidates._references import LowBiasReferenceFactory
from skbv._metrics._base import get_scored_rows
from skbv._metrics._losses import MeanLoss
from skbv._resampling._folds import FoldAssigner
from skbv._resampling._plans import Split
from skbv._utils._warnings import record_warnings
from skbv.losses import Brier, SquaredError

# Above this count, the remedies have so little variance that their risk is as tight.
_MAX_TRAINING_ROW_COUNT = 10_000
_FOLD_COUNT = 5
# The mixture minimizes the risk of an average of this many independent fits. Without
# that variance penalty it overfits, and the bound is often too low on few rows.
_ENSEMBLE_SIZE = 4


class NoiseBound(NamedTuple):
    """``difference_error`` is the standard error of the model's error minus it."""

    value: float
    standard_error: float
    difference_error: float


def estimate_noise_bound(evaluation: Evaluation) -> NoiseBound:
    """Return the lowest bound that was observed, or infinity if there is none."""
    evaluator = evaluation.evaluator
    metric = evaluator.terms_metric
    model_score = evaluator.score(evaluation.predictions, metric)
    bounds = [NoiseBound(np.inf, np.nan, np.nan)]
    for result in evaluation.results.values():
        # If method differs from metric, a remedy may lack valid predictions for it.
        with suppress(KeyError, ValueError):
            score = result.score
            if metric is not evaluation.metric:
                score = evaluator.score(result.predictions, metric)
            gain = evaluator.compute_gain(score, model_score, metric)
            loss = metric.to_loss(score.value)
            bounds.append(NoiseBound(loss, score.standard_error, gain.standard_error))
    if (
        isinstance(metric, MeanLoss)
        and isinstance(metric.loss, SquaredError | Brier)
        and evaluator.plan.is_exchangeable
        and evaluator.problem.data.unit_count >= 2 * _FOLD_COUNT
        and (pairs := _predict_disjoint_pairs(evaluator, metric))
    ):
        bounds.append(_compute_pairwise_bound(evaluation, metric, np.array(pairs)))
    return min(bounds, key=lambda bound: bound.value)


def make_paired_splits(target: Targets, seed: int) -> list[Split]:
    """Return five splits that test each row twice, from disjoint training rows.

    Split j trains on folds j + 1 and j + 2, and tests folds j and j + 3, modulo 5.
    """
    rng = np.random.default_rng(seed)
    folds = FoldAssigner(target).assign_folds(_FOLD_COUNT, rng)
    splits = []
    for index in range(_FOLD_COUNT):
        offsets = (folds - index) % _FOLD_COUNT
        train = rng.permutation(np.flatnonzero(np.isin(offsets, (1, 2))))
        test = np.flatnonzero(np.isin(offsets, (0, 3)))
        splits.append((np.sort(train[:_MAX_TRAINING_ROW_COUNT]), test))
    return splits


def _predict_disjoint_pairs(
    evaluator: CandidateEvaluator, metric: MeanLoss
) -> list[np.ndarray]:
    """Return, for each low-bias reference that runs, an array (rows, 2, outputs)."""
    problem = evaluator.problem
    data = problem.data
    try:
        with record_warnings():
            factory = LowBiasReferenceFactory.from_estimator(
                problem.model.estimator, data, None
            )
            references = replace(factory, class_weight=None).make_references()
    except Exception:  # The report already has this failure, from the references.
        return []
    plan = evaluator.plan.with_splits(
        make_paired_splits(data.target, problem.options.seed)
    )
    evaluator = replace(evaluator, plan=plan, selection=MetricSelection(metric, []))
    pairs = []
    for result in select_results(evaluator.evaluate(references, factory.data)).values():
        values = result.predictions.values[metric.loss.response]
        order = np.argsort(result.predictions.rows, kind="stable")
        pairs.append(values[order].reshape(len(data), 2, -1))
    return pairs


def _compute_pairwise_bound(
    evaluation: Evaluation, metric: MeanLoss, pairs: np.ndarray
) -> NoiseBound:
    """Return the lowest bias plus noise of a mixture of the references.

    For independent fits g1 and g2 of a learner g, E[(g1 - y)(g2 - y)] = (E[g] - y)^2,
    which is free of the variance of g.
    """
    target = metric.apply_weights(get_scored_rows(evaluation.evaluator.problem)).target
    held_out = evaluation.predictions
    # Weight the rows as the reported error does, in case cv omits or repeats some.
    counts = np.bincount(held_out.rows, minlength=len(target))
    target = replace(target, weights=target.weights * counts)
    if target.n_classes is None:
        y = target.y.reshape(len(target), -1)
        scale = 1 / y.shape[1]
    else:
        y = np.eye(target.n_classes)[target.y]
        scale = Brier.scale(target.n_classes)
    fractions = target.weights / target.weights.sum()
    # A learner on few rows shrinks toward the mean. Mixing in its doubled deviation
    # from the mean can undo that.
    pairs = np.concatenate([pairs, 2 * pairs - fractions @ y])
    first, second = np.moveaxis(pairs - y[:, None], 2, 0)

    def compute_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.tensordot(left * fractions[:, None], right, axes=([1, 2], [1, 2]))

    products = compute_products(first, second)
    covariance = compute_products(first - second, first - second) / 2
    mixture = _minimize_on_simplex(
        (products + products.T) / 2 + covariance / _ENSEMBLE_SIZE
    )
    residuals = [np.tensordot(mixture, each, axes=1) for each in (first, second)]
    values = scale * np.vecdot(*residuals)

    losses = metric.loss(target.y[held_out.rows], held_out.values[metric.loss.response])
    model_losses = np.bincount(held_out.rows, losses, len(target)) / counts.clip(1)
    return NoiseBound(
        *target.compute_mean(values), target.compute_mean(model_losses - values)[1]
    )


def _minimize_on_simplex(matrix: np.ndarray) -> np.ndarray:
    """Return the non-negative w with sum 1 that minimizes ``w @ matrix @ w``."""
    size = len(matrix)
    matrix = matrix / (np.median(np.abs(matrix)) or 1)  # The tolerance is absolute.
    return minimize(
        lambda weights: weights @ matrix @ weights,
        np.eye(size)[np.diag(matrix).argmin()],
        jac=lambda weights: 2 * matrix @ weights,
        method="SLSQP",
        bounds=[(0, 1)] * size,
        constraints=LinearConstraint(np.ones(size), 1, 1),
    ).x
