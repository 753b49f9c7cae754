"""Estimates from bootstrap replicates: out of bag, .632, .632+ and optimism."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import (
    Accumulator,
    Precision,
    Predictions,
    ReplicatePredictions,
    Resample,
)
from skbv._engine._engine import run_resamples
from skbv._engine._stopping import MIN_REPLICATES_PER_ROW
from skbv._engine._stored import StoredReplicates
from skbv._metrics._base import Metric, get_scored_rows
from skbv._metrics._intervals import make_interval
from skbv._metrics._losses import MeanLoss
from skbv._metrics._prediction_sets import PredictionSets, divide
from skbv._metrics._scorer import ScorerMetric
from skbv._problem._problem import Problem
from skbv._resampling._plans import ResamplingPlan
from skbv._risk._cross_validation import BATCH_ELEMENT_COUNT
from skbv._risk._methods._builder import ReportBuilder
from skbv._risk._report import RiskEstimate

BOOTSTRAP_METHODS = ("oob", "632", "632+", "optimism")
# The probabilities that a row is in and out of a bootstrap resample: 1 - 1/e and 1/e.
_IN_BAG = 0.632
_OUT_OF_BAG = 0.368


def check_bootstrap(
    methods: Sequence[str], metrics: Sequence[Metric], plan: ResamplingPlan
) -> None:
    corrections = [method for method in methods if method in BOOTSTRAP_METHODS[1:]]
    if corrections and not plan.is_bootstrap:
        raise ValueError(
            f"The risk estimates {corrections} need a true bootstrap, but the "
            f"resampling is {plan.name!r}. {' '.join(plan.notes)} Use 'cv' or 'oob', "
            "or pass resampling='bootstrap'."
        )
    for metric in metrics:
        if isinstance(metric, ScorerMetric) and metric.size_exponent is None:
            raise ValueError(
                f"metric={metric.name!r} depends on the number of rows, and not as a "
                "sum does, so it cannot be estimated from bootstrap resamples. Use the "
                "'cv' estimate, or a mean over rows."
            )


class _ReplicateScores(Accumulator):
    """Scores replicates out of bag and, for the optimism, in bag and on all rows."""

    responses: tuple[str, ...] = ()
    is_risk_only = True

    def __init__(self, problem: Problem, metric: Metric, has_optimism: bool) -> None:
        self.responses = metric.get_responses(problem.model)
        self.metric = metric
        self.rows = metric.apply_weights(get_scored_rows(problem))
        self.has_optimism = has_optimism
        # For each row, over the replicates that hold it out.
        self.loss_sums, self.counts = np.zeros((2, len(problem.data)))
        self.scores: dict[str, list[float]] = {"oob": [], "training": [], "test": []}
        self._pending: list[tuple[Predictions, Resample]] = []

    def add(self, replicate: ReplicatePredictions) -> None:
        values = {name: replicate.values[name] for name in self.responses}
        self._pending.append((values, replicate.resample))
        size = sum(array.size for array in values.values())
        if len(self._pending) * size > BATCH_ELEMENT_COUNT:
            self.flush()

    def flush(self) -> None:
        if not self._pending:
            return
        predictions, resamples = zip(*self._pending, strict=True)
        self._pending = []
        metric = self.metric
        sets = PredictionSets.from_fits(self.rows, predictions)
        is_held_out = np.zeros((len(resamples), len(self.counts)), dtype=bool)
        for mask, resample in zip(is_held_out, resamples, strict=True):
            mask[resample.test] = True
        held_out = sets.take(np.flatnonzero(is_held_out[sets.set_indices, sets.rows]))
        self.counts += is_held_out.sum(axis=0)
        self.scores["oob"].extend(metric.score_sets(held_out))
        if isinstance(metric, MeanLoss):
            losses = metric.score_entries(held_out)
            self.loss_sums += np.bincount(held_out.rows, losses, len(self.counts))
        if self.has_optimism:
            counts = np.array([resample.counts for resample in resamples])
            entries = np.arange(len(sets.rows))
            in_bag = sets.take(entries.repeat(counts[sets.set_indices, sets.rows]))
            self.scores["training"].extend(metric.score_sets(in_bag))
            self.scores["test"].extend(metric.score_sets(sets))

    def iter_precisions(self) -> Iterator[Precision]:
        self.flush()
        if self.counts.mean() < MIN_REPLICATES_PER_ROW:
            yield Precision()
        elif len(scores := self.get_defined_scores("oob")[0]):
            monte_carlo_error = scores.std() / np.sqrt(len(scores))
            yield Precision(2 * monte_carlo_error, self.estimate_out_of_bag()[1])

    def get_defined_scores(self, *kinds: str) -> np.ndarray:
        """Return the replicates' scores where all are defined, or none if few are."""
        scores = np.array([self.scores[kind] for kind in kinds])
        is_defined = ~np.isnan(scores).any(axis=0)
        if is_defined.sum() < max(len(is_defined) / 2, 2):
            return scores[:, :0]
        return scores[:, is_defined]

    def estimate_out_of_bag(self) -> tuple[float, float]:
        """Return the value and its standard error."""
        if not len(scores := self.get_defined_scores("oob")[0]):
            return np.nan, np.nan
        if isinstance(self.metric, MeanLoss):
            return self.rows.target.compute_mean(divide(self.loss_sums, self.counts))
        # A score on a fraction f of the rows, drawn without replacement, varies
        # (1 - f) / f times as much as the score on all rows varies between samples.
        fraction = self.counts.mean() / len(self.scores["oob"])
        error = scores.std(ddof=1) * np.sqrt(fraction / (1 - fraction))
        return float(scores.mean()), float(error)

    def describe_omissions(self, methods: Sequence[str]) -> str | None:
        if isinstance(self.metric, MeanLoss):
            count = np.sum(self.counts == 0)
            return f"Rows omitted, as never out of bag: {count}." if count else None
        kinds = ["training", "test"] if self.has_optimism else []
        if set(methods) != {"optimism"}:
            kinds.append("oob")
        count = np.isnan([self.scores[kind] for kind in kinds]).any(axis=0).sum()
        message = f"Replicates omitted, as {self.metric.name} is undefined: {count}."
        return message if count else None


def add_bootstrap_estimates(
    builder: ReportBuilder,
    problem: Problem,
    metrics: Sequence[Metric],
    methods: Sequence[str],
    resamples: ResamplingPlan | StoredReplicates,
    training_predictions: Predictions,
    confidence_level: float | None,
) -> None:
    """Add the estimates. All but "oob" need the empirical ones in ``builder``."""
    accumulators = [
        _ReplicateScores(problem, m, "optimism" in methods) for m in metrics
    ]
    evaluation = EvaluationData.from_training_rows(problem.data)
    if isinstance(resamples, StoredReplicates):
        resamples.replay(
            accumulators, evaluation, problem.options.n_jobs, all_rows=True
        )
        run = resamples.run
    else:
        problem = replace(problem, evaluation=evaluation)
        run = run_resamples(problem, resamples, [accumulators])
    count = len(run.attempts)
    builder.add_note("replicates", f"Replicates: {run.plan.describe(count)}.")
    builder.notes += run.get_notes()
    builder.attributes.update(
        resampling=run.plan.name, n_resamples=count, n_redraws=sum(run.attempts)
    )
    for metric, scores in zip(metrics, accumulators, strict=True):
        scores.flush()
        oob = RiskEstimate("oob", *scores.estimate_out_of_bag(), run.get_algorithm())
        for method in methods:
            if method == "oob":
                estimate = oob
            elif method == "optimism":
                estimate = _correct_optimism(builder, scores, oob, confidence_level)
            else:
                chance = None
                if method == "632+":
                    chance = metric.score_permuted(training_predictions, scores.rows)
                empirical = builder.estimates["empirical", metric.name]
                estimate = _estimate_632(metric, empirical, oob, chance)
            builder.add_estimate(metric, estimate)
        if message := scores.describe_omissions(methods):
            builder.add_note("omitted", message)


def _estimate_632(
    metric: Metric, empirical: RiskEstimate, oob: RiskEstimate, chance: float | None
) -> RiskEstimate:
    """Return the .632 estimate or, given the no-information score, the .632+ one.

    See Efron and Tibshirani (1997), "Improvements on cross-validation".
    """
    value = _OUT_OF_BAG * empirical.value + _IN_BAG * oob.value
    weight = _IN_BAG
    if chance is not None:
        # With this sign, higher is worse. For calibration, worse is nearer to chance.
        sign = -1 if metric.greater_is_better else 1
        if metric.greater_is_better is None:
            sign = np.sign(round(chance - empirical.value, 9))
        max_excess = sign * (chance - empirical.value)
        if (excess := min(sign * (oob.value - empirical.value), max_excess)) > 0:
            rate = excess / max_excess  # The relative overfitting rate.
            extra_weight = _OUT_OF_BAG * _IN_BAG * rate / (1 - _OUT_OF_BAG * rate)
            value += sign * extra_weight * excess
            weight += extra_weight
    error = weight * oob.standard_error + (1 - weight) * empirical.standard_error
    method = "632" if chance is None else "632+"
    return RiskEstimate(method, float(value), float(error), oob.algorithm)


def _correct_optimism(
    builder: ReportBuilder,
    replicates: _ReplicateScores,
    oob: RiskEstimate,
    confidence_level: float | None,
) -> RiskEstimate:
    metric = replicates.metric
    scores = replicates.get_defined_scores("training", "test")
    if not scores.size:
        return RiskEstimate("optimism", np.nan, np.nan, oob.algorithm)
    training, test = scores.mean(axis=1).tolist()
    estimate = RiskEstimate(
        "optimism",
        builder.estimates["empirical", metric.name].value - (training - test),
        float(np.std(scores[0] - scores[1], ddof=1)),
        oob.algorithm,
        training_score=training,
        test_score=test,
        optimism=training - test,
    )
    if not _is_memorizing(metric, estimate.value, training, oob):
        if confidence_level is None:
            return estimate
        return _add_optimism_interval(
            estimate, replicates, scores, oob.value, confidence_level
        )
    builder.add_warning(
        "memorizes",
        f"The model memorizes its rows, so the optimism estimate of {metric.name} "
        f"({estimate.value:.3g}) is unreliable: out of bag it is {oob.value:.3g}. Use "
        "the 'cv' estimate.",
    )
    return replace(estimate, out_of_bag=oob.value)


def _add_optimism_interval(
    estimate: RiskEstimate,
    replicates: _ReplicateScores,
    scores: np.ndarray,
    oob_value: float,
    level: float,
) -> RiskEstimate:
    """Add an interval, from the replicates' training and test ``scores``.

    As for cv, it adds two variances: that of the scored rows, which the optimism of a
    replicate shows, and that of the true score between training sets. The
    estimate is biased towards the training score and the out-of-bag one away from it,
    so the interval is the union of those around both.
    """
    training, test = scores
    target = replicates.rows.target
    unit_weights = np.bincount(target.get_unit_codes(), target.weights)
    unit_count = unit_weights.sum() ** 2 / np.sum(unit_weights**2)
    if unit_count < 2:
        return estimate
    variance = np.var(training - test, ddof=1) + np.var(test, ddof=1)
    # The bootstrap understates the variance over n units by the factor (n - 1) / n.
    error = float(np.sqrt(variance * unit_count / (unit_count - 1)))
    count = min(unit_count, len(test))
    bounds = replicates.metric.bounds
    centers = [estimate.value, np.nan_to_num(oob_value, nan=estimate.value)]
    ends = [make_interval(c, error, count, 0, bounds, level) for c in centers]
    interval = float(np.min(ends)), float(np.max(ends))
    return replace(estimate, standard_error=error, interval=interval)


def _is_memorizing(
    metric: Metric, value: float, training: float, oob: RiskEstimate
) -> bool:
    """Tell whether replicates fit their own rows so closely that it biases ``value``.

    A replicate has seen 63% of the rows on which the optimism tests it.
    """
    if metric.greater_is_better is None:
        return value - oob.value > 4 * oob.standard_error
    oob_loss = metric.to_loss(oob.value)
    gap = oob_loss - metric.to_loss(value)
    if metric.best_value is None:
        return gap > 4 * oob.standard_error
    return gap > 2 * oob.standard_error and metric.to_loss(training) < oob_loss / 2
