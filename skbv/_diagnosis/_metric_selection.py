"""The metrics of a diagnosis, which follow from ``metric`` and from the model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbv._diagnosis.candidates._structure import has_moved_threshold
from skbv._estimators._objective import find_objective
from skbv._estimators._responses import get_available_responses
from skbv._metrics._base import Metric
from skbv._metrics._classwise import ClassWise
from skbv._metrics._losses import MeanLoss
from skbv._metrics._resolve import resolve_metrics
from skbv._problem._problem import Problem
from skbv._utils._notes import Note
from skbv.losses import AbsoluteError, Loss, Pinball, Tweedie, ZeroOne

# Ratios of the smallest class count to the largest. Below the first two, a class is
# rare. Below the third, class weights change enough labels to be a candidate.
_RARE_BINARY_RATIO = 1 / 4
_RARE_MULTICLASS_RATIO = 1 / 10
_IMBALANCED_RATIO = 2 / 3


@dataclass(frozen=True)
class MetricSelection:
    """``metric`` measures the gains, and the other fields follow from it.

    ``recall`` is that of the rarest class, if a remedy must preserve it. ``surrogate``
    agrees with ``metric``, but separates classifiers on fewer rows. ``reference_loss``
    is the objective of reference regressors, or None for squared error.
    """

    metric: Metric
    notes: list[Note]
    recall: Metric | None = None
    surrogate: Metric | None = None
    reference_loss: Loss | None = None
    tries_class_weights: bool = False


def select_metrics(
    metric: Any,
    problem: Problem,
    pos_label: Any = None,
    score_params: Mapping[str, Any] | None = None,
) -> MetricSelection:
    """Resolve ``metric``. A rare or reweighted class replaces the default zero-one."""
    estimator = problem.model.estimator
    classes = problem.data.classes
    (resolved,) = resolve_metrics(
        metric, problem, pos_label=pos_label, score_params=score_params
    )
    if resolved.greater_is_better is None:
        raise ValueError(
            f"metric={resolved.name!r} has its optimum at an interior value, so it "
            "cannot rank remedies. Use 'brier' or 'log_loss', which reward calibration."
        )
    is_auto = isinstance(metric, str) and metric == "auto"
    reason = None
    if is_auto and resolved.greater_is_better:  # Only a scorer is, not a loss.
        reason = "it is the search's own scoring"
    if classes is None:
        objective = find_objective(estimator)
        if is_auto and objective and not reason:
            reason = "it is the model's own objective"
        loss = _select_reference_loss(getattr(resolved, "loss", objective))
        return MetricSelection(
            resolved, _describe_choice(resolved, reason), reference_loss=loss
        )

    counts = np.bincount(problem.data.target.y)
    ratio = counts.min() / counts.max()
    is_moved = has_moved_threshold(estimator, classes)
    rare_ratio = _RARE_BINARY_RATIO if len(classes) == 2 else _RARE_MULTICLASS_RATIO
    if is_auto and not reason and (is_moved or ratio < rare_ratio):
        reason = "a class is rare"
        if is_moved:
            reason = "the model reweights its classes or moves its threshold"
        name = _select_imbalanced_metric(estimator, counts)
        (resolved,) = resolve_metrics(name, problem)
    notes = _describe_choice(resolved, reason)
    if is_moved:
        recall = ClassWise(
            "recall", len(classes), 1, positive_code=int(counts.argmin())
        )
        return MetricSelection(resolved, notes, recall=recall if is_auto else None)
    return MetricSelection(
        resolved,
        notes,
        surrogate=_select_surrogate_metric(resolved, problem),
        tries_class_weights=resolved.get_responses(problem.model) == ("predict",)
        and not _is_zero_one(resolved)
        and ratio < _IMBALANCED_RATIO,
    )


def _describe_choice(metric: Metric, reason: str | None) -> list[Note]:
    if reason is None:
        return []
    return [Note("metric_choice", f"The metric is {metric.name}, as {reason}.")]


def _select_imbalanced_metric(estimator: Any, class_counts: np.ndarray) -> str:
    responses = get_available_responses(estimator)
    if len(class_counts) == 2 and len(responses) > 1:
        return "roc_auc"
    # The multiclass AUC needs a row of each class in every test fold.
    if "predict_proba" in responses and class_counts.min() >= 5:
        return "roc_auc_ovr"
    return "balanced_accuracy"


def _select_surrogate_metric(metric: Metric, problem: Problem) -> Metric | None:
    """Return the Brier score, or the AUC for a model without probabilities.

    The true probabilities optimize both zero-one loss and the AUC. That does not hold
    for other metrics of labels, whose optimal threshold differs.
    """
    responses = get_available_responses(problem.model.estimator)
    if "predict_proba" in responses and (_is_zero_one(metric) or metric.is_auc):
        return resolve_metrics("brier", problem)[0]
    is_binary = problem.data.target.n_classes == 2
    if "decision_function" in responses and is_binary and _is_zero_one(metric):
        return resolve_metrics("roc_auc", problem)[0]
    return None


def _select_reference_loss(loss: Loss | None) -> Loss | None:
    match loss:
        case AbsoluteError():
            return Pinball(0.5)
        case Pinball():
            return loss
        case Tweedie() if loss.power >= 1:
            return loss
    return None


def _is_zero_one(metric: Metric) -> bool:
    return isinstance(metric, MeanLoss) and isinstance(metric.loss, ZeroOne)
