"""Cross-validation of the model and of every candidate, on the same splits."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from skbv._data._dataset import Dataset
from skbv._diagnosis._metric_selection import MetricSelection
from skbv._diagnosis.candidates._bagging import iter_bagging_candidates
from skbv._diagnosis.candidates._base import (
    BLEND,
    LARGE_ROW_COUNT,
    Candidate,
    adapt_params,
    replace_params,
)
from skbv._diagnosis.candidates._references import ReferenceFactory
from skbv._diagnosis.candidates._variants import make_variants
from skbv._engine._cross_predict import cross_predict
from skbv._metrics._base import Metric, get_responses, get_scored_rows
from skbv._metrics._prediction_sets import HeldOutPredictions
from skbv._metrics._resolve import resolve_metrics
from skbv._metrics._scores import Score, score_predictions
from skbv._problem._problem import Problem
from skbv._resampling._folds import CrossValidationPlan
from skbv._risk._cross_validation import add_intervals
from skbv._risk._held_out import HeldOutScores, score_held_out
from skbv._utils._warnings import record_warnings
from skbv.losses import Pinball

_MAX_LARGE_PAIR_COUNT = 10  # Half-sample pairs for the interval on large data.
_MAX_MESSAGE_LENGTH = 200


class Gain(NamedTuple):
    """A paired difference of scores, positive if better, with its standard error."""

    value: float
    standard_error: float

    def get_bound(self, z: float) -> float:
        return self.value + z * self.standard_error

    @property
    def z_score(self) -> float:
        return self.value / self.standard_error if self.standard_error > 0 else 0.0


class CandidateResult(NamedTuple):
    candidate: Candidate
    predictions: HeldOutPredictions
    score: Score


# By name, each candidate's result or the reason why it has none.
type Outcomes = dict[str, CandidateResult | str]


@dataclass(frozen=True)
class CandidateEvaluator:
    """Scores any estimator on the rows and splits of the diagnosed model.

    ``terms_metric`` is the unit of the terms. By default it is ``selection.metric``.
    """

    problem: Problem
    plan: CrossValidationPlan
    selection: MetricSelection
    terms_metric: Metric

    def predict(
        self,
        estimators: Sequence[Any],
        data: Dataset | None = None,
        extra_responses: Sequence[str] = (),
    ) -> list[HeldOutPredictions]:
        problem = self.problem.with_estimators(estimators, data)
        metrics = [m for m in (self.selection.metric, self.selection.recall) if m]
        responses = []
        for model in problem.models:
            names = [*get_responses(metrics, model), *extra_responses]
            with suppress(ValueError):  # A remedy needs only the metric's responses.
                names += self.terms_metric.get_responses(model)
            responses.append(tuple(dict.fromkeys(names)))
        return cross_predict(problem, self.plan, responses)

    def score(
        self, predictions: HeldOutPredictions, metric: Metric | None = None
    ) -> Score:
        return score_predictions(
            metric or self.selection.metric,
            predictions,
            get_scored_rows(self.problem),
            by_split=not self.plan.is_exchangeable,
        )

    def compute_gain(
        self, new: Score, old: Score, metric: Metric | None = None
    ) -> Gain:
        is_score = (metric or self.selection.metric).greater_is_better
        difference = new - old if is_score else old - new
        standard_error = difference.standard_error
        if new.split_values is not None and old.split_values is not None:
            # The errors within a split are correlated, which the rows' error ignores.
            differences = new.split_values - old.split_values
            differences = differences[~np.isnan(differences)]
            if len(differences) > 1:
                split_error = differences.std(ddof=1) / np.sqrt(len(differences))
                standard_error = max(standard_error, float(split_error))
        return Gain(difference.value, standard_error)

    def evaluate(
        self,
        candidates: Sequence[Candidate],
        data: Dataset | None = None,
        extra_responses: Sequence[str] = (),
    ) -> Outcomes:
        """Evaluate candidates in one batch, or one by one if any of them fails."""
        estimators = [candidate.estimator for candidate in candidates]
        outcomes: Outcomes = {}
        try:
            # The user did not choose these models, and cannot act on their warnings.
            with record_warnings():
                batch = self.predict(estimators, data, extra_responses)
                for candidate, predictions in zip(candidates, batch, strict=True):
                    outcomes[candidate.name] = self.make_outcome(candidate, predictions)
        except Exception as error:
            if len(candidates) == 1:
                return {candidates[0].name: _describe_failure(error)}
            for candidate in candidates:
                outcomes |= self.evaluate([candidate], data, extra_responses)
        return outcomes

    def try_score(self, estimator: Any, data: Dataset) -> Score | None:
        """Return an estimator's score, or None if it fails or has none."""
        outcome = self.evaluate([Candidate("", "reference", estimator)], data)[""]
        return None if isinstance(outcome, str) else outcome.score

    def make_outcome(
        self, candidate: Candidate, predictions: HeldOutPredictions
    ) -> CandidateResult | str:
        score = self.score(predictions)
        if not np.isfinite(score.value):
            return "Its score is undefined."
        return CandidateResult(candidate, predictions, score)


@dataclass(frozen=True)
class Evaluation:
    """The held-out results of the model, of a constant and of every candidate.

    ``blend_auc`` is the blend's AUC minus 0.5, which shows a signal on fewer rows than
    its labels do. ``surrogate_gain`` is its gain in the surrogate metric.
    """

    evaluator: CandidateEvaluator
    held_out: HeldOutScores
    predictions: HeldOutPredictions
    constant: Score | None
    results: Mapping[str, CandidateResult]
    failures: Mapping[str, str]
    has_balanced_references: bool
    blend_auc: Gain | None
    surrogate_gain: Gain | None

    @property
    def metric(self) -> Metric:
        return self.evaluator.selection.metric

    @property
    def score(self) -> Score:
        return self.held_out.scores[0]

    def compute_error(self, score: Score | None) -> float:
        """Return the distance from a perfect score, or infinity if that is unknown."""
        if score is None or self.metric.best_value is None:
            return np.inf
        return self.metric.to_loss(score.value)

    @cached_property
    def signal(self) -> Gain:
        """The gain of the best model over the constant prediction."""
        scores = [self.score, *(result.score for result in self.results.values())]
        best = min(scores, key=lambda score: self.metric.to_loss(score.value))
        if self.constant is None:
            return Gain(abs(best.value), 0.0)
        return self.evaluator.compute_gain(best, self.constant)


def evaluate_model(
    evaluator: CandidateEvaluator,
    user_candidates: Iterable[Candidate],
    confidence_level: float,
) -> Evaluation:
    """Evaluate the model, its variants, the references and the user's candidates."""
    problem = evaluator.problem
    selection = evaluator.selection
    estimator = problem.model.estimator
    surrogate = selection.surrogate
    responses = surrogate.get_responses(problem.model) if surrogate else ()
    (predictions,) = evaluator.predict([estimator], extra_responses=responses)
    held_out = _score_with_interval(evaluator, predictions, confidence_level)

    row_count = min(len(train) for train, _ in evaluator.plan.splits)
    outcomes = evaluator.evaluate(
        make_variants(
            estimator, problem.data, row_count, reweight=selection.tries_class_weights
        )
    )
    is_exchangeable = evaluator.plan.is_exchangeable
    for bagging in iter_bagging_candidates(
        problem.model, problem.data, is_exchangeable
    ):
        outcomes |= evaluator.evaluate([bagging])
        if isinstance(outcomes[bagging.name], CandidateResult):
            break
    reference_outcomes, is_balanced, blend = _evaluate_references(evaluator)
    outcomes |= reference_outcomes
    for candidate in user_candidates:
        data = adapt_params(problem.data, estimator, candidate.estimator)
        outcomes |= evaluator.evaluate([candidate], data)

    surrogate_gain = None
    if blend and surrogate:
        with suppress(ValueError):  # Labels can be valid where probabilities are not.
            scores = [evaluator.score(each, surrogate) for each in (blend, predictions)]
            surrogate_gain = evaluator.compute_gain(scores[0], scores[1], surrogate)
    return Evaluation(
        evaluator,
        held_out,
        predictions,
        _score_constant(evaluator),
        select_results(outcomes),
        {name: each for name, each in outcomes.items() if isinstance(each, str)},
        is_balanced,
        _compute_auc_above_chance(evaluator, blend) if blend else None,
        surrogate_gain,
    )


def select_results(outcomes: Outcomes) -> dict[str, CandidateResult]:
    return {name: each for name, each in outcomes.items() if not isinstance(each, str)}


def _score_with_interval(
    evaluator: CandidateEvaluator, predictions: HeldOutPredictions, level: float
) -> HeldOutScores:
    problem = evaluator.problem
    metric = evaluator.selection.metric
    held_out = score_held_out(problem, [metric], predictions)
    if np.isnan(held_out.scores[0].value):
        raise ValueError(
            f"metric={metric.name!r} is undefined on these folds: it needs "
            f"{metric.requirement}. Pass fewer folds as cv, or another metric."
        )
    pair_count = None if len(problem.data) < LARGE_ROW_COUNT else _MAX_LARGE_PAIR_COUNT
    return add_intervals(
        [held_out], problem, evaluator.plan, [metric], level, max_pair_count=pair_count
    )[0]


def _evaluate_references(
    evaluator: CandidateEvaluator,
) -> tuple[Outcomes, bool, HeldOutPredictions | None]:
    """Evaluate each reference and their blend.

    Also return whether they got balanced class weights, and the blend's predictions
    if those are the mean of the references'.
    """
    problem = evaluator.problem
    selection = evaluator.selection
    try:
        with record_warnings():
            factory = ReferenceFactory.from_estimator(
                problem.model.estimator, problem.data, selection.reference_loss
            )
            balanced = replace(factory, class_weight="balanced")
            is_balanced = selection.tries_class_weights and _is_first_reference_better(
                evaluator, balanced, factory
            )
            factory = balanced if is_balanced else factory
            references = factory.make_references()
    except Exception as error:
        return {"the reference models": _describe_failure(error)}, False, None
    response = "predict" if problem.data.classes is None else "predict_proba"
    responses = [response] if factory.is_blend_a_mean else []
    outcomes = evaluator.evaluate(references, factory.data, responses)
    members = select_results(outcomes)
    if len(members) < 2:
        return outcomes, is_balanced, None
    blend = factory.make_candidate(BLEND, members)
    if not factory.is_blend_a_mean:
        return outcomes | evaluator.evaluate([blend], factory.data), is_balanced, None
    member_predictions = [member.predictions for member in members.values()]
    mean = np.mean([each.values[response] for each in member_predictions], axis=0)
    values = {response: mean}
    if response == "predict_proba":
        values["predict"] = mean.argmax(axis=1)
    predictions = replace(member_predictions[0], values=values)
    try:
        outcomes[BLEND] = evaluator.make_outcome(blend, predictions)
    except Exception as error:  # The metric may need a response that a blend lacks.
        return outcomes | {BLEND: _describe_failure(error)}, is_balanced, None
    return outcomes, is_balanced, predictions


def _is_first_reference_better(
    evaluator: CandidateEvaluator, new: ReferenceFactory, old: ReferenceFactory
) -> bool:
    """Compare two sets of references by the fastest of each."""
    new_score = evaluator.try_score(new.make_references()[0].estimator, new.data)
    old_score = evaluator.try_score(old.make_references()[0].estimator, old.data)
    if new_score is None or old_score is None:
        # Without class weights, a rare class may never be predicted, and have no score.
        return new_score is not None
    return evaluator.compute_gain(new_score, old_score).value > 0


def _compute_auc_above_chance(
    evaluator: CandidateEvaluator, predictions: HeldOutPredictions
) -> Gain | None:
    class_count = evaluator.problem.data.target.n_classes
    if class_count is None:
        return None
    # The diagnosed model may lack the probabilities that the metric asks for.
    problem = evaluator.problem.with_estimators([DummyClassifier()])
    (metric,) = resolve_metrics(
        "roc_auc" if class_count == 2 else "roc_auc_ovr", problem
    )
    auc = evaluator.score(predictions, metric)
    is_defined = np.isfinite(auc.standard_error)
    return Gain(auc.value - 0.5, auc.standard_error) if is_defined else None


def _score_constant(evaluator: CandidateEvaluator) -> Score | None:
    """Cross-validate a constant prediction, if the metric is defined for one."""
    data = evaluator.problem.data
    loss = evaluator.selection.reference_loss
    constant = DummyRegressor() if data.classes is None else DummyClassifier()
    if isinstance(loss, Pinball):
        constant = DummyRegressor(strategy="quantile", quantile=loss.quantile)
    weights = {"sample_weight": data.target.weights}
    return evaluator.try_score(constant, replace_params(data, weights))


def _describe_failure(error: BaseException) -> str:
    """Return the first line of the root cause."""
    while error.__cause__ is not None:
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:_MAX_MESSAGE_LENGTH]}"
