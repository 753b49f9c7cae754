"""The terms of the held-out error, and the model's fit to its own training rows."""

from typing import NamedTuple

import numpy as np

from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._driver import decompose_models, decompose_with_fallback
from skbv._decomposition._methods import Method
from skbv._decomposition._rescaling import rescale_to_score
from skbv._decomposition._within_splits import decompose_within_splits
from skbv._diagnosis._evaluation import CandidateEvaluator, Evaluation
from skbv._diagnosis._noise import estimate_noise_bound
from skbv._diagnosis.candidates._base import LARGE_ROW_COUNT
from skbv._engine._cross_predict import predict_rows
from skbv._metrics._base import get_responses, get_scored_rows
from skbv._metrics._prediction_sets import PredictionSets
from skbv._metrics._scores import score_predictions
from skbv._utils._notes import Note, find_notes

_LARGE_RESAMPLE_COUNT = 32
_NEGLIGIBLE_ERROR_FRACTION = 0.03
_NOISE_NOTE = Note(
    "noise_bound",
    "Noise is an estimated upper bound: the error that no model was seen to remove.",
)

type Estimate = tuple[float, float]  # A value and its standard error.
UNKNOWN: Estimate = (np.nan, np.nan)


class Terms(NamedTuple):
    """``estimates`` has the terms and the training error, by ``Diagnosis`` field.

    ``training_score`` is in the metric. ``variance_fraction`` is that of the error,
    and ``interpolates`` tells whether the training error is negligible.
    """

    estimates: dict[str, Estimate]
    decomposition: Decomposition | None
    training_score: float
    variance_fraction: float
    interpolates: bool
    notes: list[str]


def compute_terms(evaluation: Evaluation, method: Method) -> Terms:
    """Return terms that add up to the model's held-out error in the method's unit."""
    evaluator = evaluation.evaluator
    problem = evaluator.problem
    metric = evaluator.terms_metric
    score = evaluation.score
    if metric is not evaluation.metric:
        score = evaluator.score(evaluation.predictions, metric)
    error = metric.to_loss(score.value)
    estimates = {"error": (error, score.standard_error)}
    estimates |= dict.fromkeys(
        ("noise", "bias", "variance", "training_error", "gap"), UNKNOWN
    )
    training_score = np.nan
    if evaluator.plan.is_exchangeable:
        fitted = problem.model.fit_all_rows(problem.data, problem.options.seed)
        responses = get_responses([evaluation.metric, metric], problem.model)
        predictions = predict_rows(fitted, problem.data, problem.data.X, responses)
        rows = get_scored_rows(problem)
        training_score = score_predictions(evaluation.metric, predictions, rows).value
        training = score_predictions(metric, predictions, rows)
        training_error = metric.to_loss(training.value)
        estimates["training_error"] = training_error, training.standard_error
        estimates["gap"] = error - training_error, (score - training).standard_error

    decomposition = None
    notes: list[str] = []
    full_size_error = error
    if problem.options.n_resamples == 0:
        gap = estimates["gap"][0]
        if not evaluator.plan.is_exchangeable:
            gap = error - _compute_last_training_error(evaluator)
        variance = gap / 2  # For least squares, the optimism is twice the variance.
    else:
        decomposition, notes = _decompose(evaluator, method)
        full_size_error = decomposition.error
        decomposition = rescale_to_score(decomposition, metric, score.value)
        estimates |= _separate_noise(evaluation, decomposition)
        variance = decomposition.variance
        notes.insert(0, _NOISE_NOTE)
    fraction = np.clip(np.nan_to_num(variance / abs(error) if error else 0), 0, 1)
    limit = _NEGLIGIBLE_ERROR_FRACTION * full_size_error
    interpolates = (
        metric.best_value is not None and estimates["training_error"][0] < limit
    )
    return Terms(
        estimates, decomposition, training_score, float(fraction), interpolates, notes
    )


def _decompose(
    evaluator: CandidateEvaluator, method: Method
) -> tuple[Decomposition, list[str]]:
    """Return the terms over new training sets, if the splits allow that."""
    problem = evaluator.problem
    if not evaluator.plan.is_exchangeable:
        by_method = decompose_within_splits(problem, [method], evaluator.plan)[0]
        message = (
            "The splits are not exchangeable, so the terms are those of a bootstrap "
            "within each training set, and there is no training score."
        )
        return by_method[method.name], [Note("within_splits", message)]

    is_large = problem.data.unit_count >= LARGE_ROW_COUNT
    if problem.options.n_resamples == "auto" and is_large:
        problem = problem.with_options(n_resamples=_LARGE_RESAMPLE_COUNT)
    by_method, notes = decompose_with_fallback(
        lambda problem: decompose_models(problem, [method])[0], [method], problem
    )
    if find_notes(by_method[method.name].notes, "unreliable"):
        message = "These terms are unreliable, and decomposition.notes says why."
        notes.append(Note("unreliable", message))
    return by_method[method.name], notes


def _separate_noise(
    evaluation: Evaluation, decomposition: Decomposition
) -> dict[str, Estimate]:
    """Split ``error - variance``, which is the model's own bound on the noise."""
    if np.isnan(decomposition.variance):
        return {}
    errors = decomposition.standard_error
    has_minimum = evaluation.evaluator.terms_metric.best_value is not None
    minimum = 0.0 if has_minimum else -np.inf
    variance = min(decomposition.variance, decomposition.error - minimum)
    remainder = decomposition.error - variance
    bound = estimate_noise_bound(evaluation)
    noise = max(min(bound.value, remainder), minimum)
    bias_error = float(np.hypot(bound.difference_error, errors["variance"]))
    return {
        "noise": (
            noise,
            errors["bias"] if noise == remainder else bound.standard_error,
        ),
        "bias": (remainder - noise, bias_error),
        "variance": (variance, errors["variance"]),
    }


def _compute_last_training_error(evaluator: CandidateEvaluator) -> float:
    """Return the error of a fit to the last split's training rows, on those rows."""
    problem = evaluator.problem
    metric = evaluator.terms_metric
    train, _ = evaluator.plan.splits[-1]
    data = problem.data.take(train)
    fitted = problem.model.fit_all_rows(data, problem.options.seed)
    responses = metric.get_responses(problem.model)
    predictions = predict_rows(fitted, problem.data, data.X, responses)
    rows = metric.apply_weights(get_scored_rows(problem))
    sets = PredictionSets.from_fits(rows, [predictions], [train])
    return metric.to_loss(float(metric.score_sets(sets)[0]))
