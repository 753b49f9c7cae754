"""A model's held-out scores, from which estimates and paired differences follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import Predictions
from skbv._engine._cross_predict import predict_rows
from skbv._metrics._base import Metric, get_responses, get_scored_rows
from skbv._metrics._prediction_sets import HeldOutPredictions
from skbv._metrics._scores import Score, score_predictions
from skbv._problem._problem import Problem
from skbv._risk._report import RiskEstimate
from skbv._utils._notes import Note


@dataclass(frozen=True)
class HeldOutScores:
    """One model's scores, in the order of the metrics. An undefined value is NaN."""

    method: str
    scores: Sequence[Score]
    algorithm: str
    confidence_level: float | None = None
    notes: tuple[Note, ...] = ()

    def get_estimate(self, metric_index: int = 0) -> RiskEstimate:
        score = self.scores[metric_index]
        level = self.confidence_level
        interval = None if level is None else score.get_interval(level)
        return RiskEstimate(
            self.method, score.value, score.standard_error, self.algorithm, interval
        )

    def get_difference(self, other: Self, metric_index: int = 0) -> RiskEstimate:
        """Return this model's score less that of another on the same test rows."""
        difference = self.scores[metric_index] - other.scores[metric_index]
        algorithms = dict.fromkeys(f"{self.algorithm}+{other.algorithm}".split("+"))
        paired = replace(self, scores=[difference], algorithm="+".join(algorithms))
        return paired.get_estimate()


def score_held_out(
    problem: Problem,
    metrics: Sequence[Metric],
    predictions: HeldOutPredictions,
    *,
    by_split: bool = False,
) -> HeldOutScores:
    """Score stored out-of-fold predictions. It makes no fit, and gives no interval.

    Splits that are not exchangeable are also scored one by one.
    """
    rows = get_scored_rows(problem)
    by_split = by_split or not predictions.plan.is_exchangeable
    scores = [
        score_predictions(metric, predictions, rows, by_split=by_split)
        for metric in metrics
    ]
    return HeldOutScores("cv", scores, predictions.algorithm)


def score_on_test_rows(
    problem: Problem, metrics: Sequence[Metric], confidence_level: float | None
) -> list[HeldOutScores]:
    """Score each model as fitted on all rows. The interval is for the test rows."""
    rows = get_scored_rows(problem)
    results = []
    for model in problem.models:
        fitted = model.fit_all_rows(problem.data, problem.options.seed)
        responses = get_responses(metrics, model)
        predictions = predict_rows(fitted, problem.data, rows.X, responses)
        results.append(
            score_test_predictions(metrics, predictions, rows, confidence_level)
        )
    return results


def score_test_predictions(
    metrics: Sequence[Metric],
    predictions: Predictions,
    rows: EvaluationData,
    confidence_level: float | None,
) -> HeldOutScores:
    scores = [
        replace(score_predictions(metric, predictions, rows), shift=0.0)
        for metric in metrics
    ]
    return HeldOutScores("test", scores, "refit", confidence_level)
