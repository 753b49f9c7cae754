"""From the evaluation and the terms to a ``Diagnosis``."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from skbv._diagnosis._decision import Evidence, RemedyEvidence, collect_evidence
from skbv._diagnosis._evaluation import Evaluation
from skbv._diagnosis._forecast import MAX_GROWTH, Forecaster
from skbv._diagnosis._learning_curve import compute_learning_curve, make_forecaster
from skbv._diagnosis._report import Diagnosis, Remedy
from skbv._diagnosis._terms import UNKNOWN, Estimate, Terms
from skbv._diagnosis.candidates._base import BLEND
from skbv._metrics._base import Metric
from skbv._metrics._description import describe_scoring
from skbv._metrics._intervals import make_interval
from skbv._metrics._resolve import score_constant_prediction
from skbv._utils._notes import Note

# The standard error over rows omits the training-set variance. Measuring that for each
# remedy would triple the time, so this factor, fitted on real data, approximates it.
_STANDARD_ERROR_INFLATION = 1.6


def make_diagnosis(evaluation: Evaluation, terms: Terms, level: float) -> Diagnosis:
    evaluator = evaluation.evaluator
    plan = evaluator.plan
    metric = evaluation.metric
    row_count = len(evaluator.problem.data)
    gap = metric.to_loss(evaluation.score.value) - metric.to_loss(terms.training_score)
    curve = compute_learning_curve(evaluator)
    forecaster = make_forecaster(
        evaluation,
        curve,
        gap=gap,
        variance_fraction=terms.variance_fraction,
        interpolates=terms.interpolates,
        confidence_level=level,
    )
    max_data_gain = _forecast_gain(forecaster, MAX_GROWTH * row_count)[0]
    evidence = collect_evidence(evaluation, gap, terms.variance_fraction, max_data_gain)
    advice = evidence.select_advice()
    remedies = {
        name: _make_remedy(evaluation, name, remedy, level)
        for name, remedy in evidence.remedies.items()
    }

    estimates = terms.estimates | {
        "data_gain": _forecast_gain(forecaster, 2 * row_count),
        **_summarize_gains(remedies),
    }
    if plan.is_exchangeable:
        baseline = score_constant_prediction(metric, evaluator.problem)
    else:
        baseline = evaluation.constant.value if evaluation.constant else np.nan
    train_row_count = plan.training_fraction * row_count
    return Diagnosis(
        verdict=evidence.select_verdict(advice),
        advice=advice,
        remedies=remedies,
        metric=metric.name,
        greater_is_better=bool(metric.greater_is_better),
        confidence_level=level,
        n_samples=row_count,
        risk=evaluation.held_out.get_estimate(),
        training_score=terms.training_score,
        baseline=baseline,
        learning_curve={
            round(fraction * train_row_count): score.value
            for fraction, score in sorted((curve | {1.0: evaluation.score}).items())
        },
        standard_error={name: error for name, (_, error) in estimates.items()},
        references={n: r.score for n, r in remedies.items() if r.kind == "reference"},
        failures=evaluation.failures,
        decomposition=terms.decomposition,
        notes=[*terms.notes, *_iter_notes(evaluation, forecaster, evidence, advice)],
        _forecaster=forecaster,
        _error_label=_format_error_label(evaluator.terms_metric),
        _has_perfect_score=evaluator.terms_metric.best_value is not None,
        **{name: value for name, (value, _) in estimates.items()},
    )


def _format_error_label(metric: Metric) -> str:
    """Return the name of ``metric.to_loss(score)``."""
    if not metric.greater_is_better:
        return metric.name
    if metric.best_value:
        return f"{metric.best_value:g} - {metric.name}"
    return f"negated {metric.name}"


def _forecast_gain(forecaster: Forecaster | Note, row_count: int) -> Estimate:
    if isinstance(forecaster, Note):
        return UNKNOWN
    forecast = forecaster.compute_forecast(row_count)
    return forecast.gain, forecast.standard_error


def _make_remedy(
    evaluation: Evaluation, name: str, evidence: RemedyEvidence, level: float
) -> Remedy:
    result = evaluation.results[name]
    gain = evidence.gain.value
    error = _STANDARD_ERROR_INFLATION * evidence.gain.standard_error
    interval = None
    if evaluation.evaluator.plan.is_exchangeable and np.isfinite(error):
        unit_count = evaluation.score.rows.unit_count
        interval = make_interval(gain, error, unit_count, 0, (-np.inf, np.inf), level)
    _, kind, estimator = result.candidate
    score = result.score.value
    return Remedy(estimator, gain, interval, error, score, kind, evidence.cause)


def _summarize_gains(remedies: Mapping[str, Remedy]) -> dict[str, Estimate]:
    """Return the gain from bagging, and the largest gain that is attributed to bias."""
    bagging_gain = UNKNOWN
    flexibility_gains = []
    for remedy in remedies.values():
        if remedy.kind == "bagging":
            bagging_gain = remedy.gain, remedy.standard_error
        elif remedy.kind not in ("simpler", "reweighted"):
            gain = max(remedy.gain, 0.0) if remedy.reduces == "bias" else 0.0
            flexibility_gains.append((gain, remedy.standard_error))
    best = max(flexibility_gains, key=lambda estimate: estimate[0], default=UNKNOWN)
    return {"bagging_gain": bagging_gain, "flexibility_gain": best}


def _iter_notes(
    evaluation: Evaluation,
    forecaster: Forecaster | Note,
    evidence: Evidence,
    advice: str | None,
) -> Iterator[str]:
    evaluator = evaluation.evaluator
    selection = evaluator.selection
    yield from selection.notes
    yield from describe_scoring([selection.metric], evaluator.problem)
    yield Note("splits", f"Scores are from {evaluator.plan.description}.")
    yield from evaluator.plan.notes
    yield from evaluation.held_out.notes
    if isinstance(forecaster, Note):
        yield forecaster
    elif forecaster.is_high_dimensional:
        yield Note(
            "high_dimensional",
            "With under two rows for each feature, more rows may gain far more than "
            "the forecast. Its interval allows for that.",
        )
    if evaluation.has_balanced_references:
        message = "The references have balanced class weights, to suit the metric."
        yield Note("balanced_references", message)
    surrogate = selection.surrogate
    gain = evaluation.surrogate_gain
    is_uncertain_blend = advice == BLEND and evidence.remedies[BLEND].gain.z_score < 1
    if is_uncertain_blend and surrogate and gain:
        yield Note(
            "surrogate",
            f"In {surrogate.name}, which separates models on fewer rows, the blend "
            f"gains {gain.value:+.2g}.",
        )
    if rejected := [
        name
        for name, remedy in evidence.remedies.items()
        if remedy.gain.value > 0 and not remedy.preserves_recall
    ]:
        yield Note(
            "recall_loss",
            "Not advised, as their recall of the rarest class is far lower: "
            f"{'; '.join(rejected)}.",
        )
    names_by_reason = defaultdict(list)
    for name, reason in evaluation.failures.items():
        names_by_reason[reason].append(name)
    for reason, names in names_by_reason.items():
        yield Note("failed", f"Could not run {'; '.join(names)}. {reason}")
