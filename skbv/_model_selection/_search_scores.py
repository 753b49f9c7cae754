"""Cross-validation of a search's candidates on its own splits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from skbv._engine._failures import explain_failure
from skbv._estimators._template import EstimatorTemplate
from skbv._metrics._base import Metric
from skbv._metrics._scores import Score
from skbv._model_selection._fixed_folds import FixedFolds
from skbv._model_selection._search import Search
from skbv._problem._problem import Problem
from skbv._resampling._folds import CrossValidationPlan, is_partition, make_given_plan
from skbv._resampling._splits import make_splits
from skbv._risk._cross_validation import predict_for_metrics
from skbv._risk._exchangeability import find_disagreement
from skbv._risk._held_out import HeldOutScores, score_held_out
from skbv._risk._planning import plan_cross_validation
from skbv._utils._warnings import record_warnings


def get_search_splitter(search: Search, problem: Problem) -> Any:
    """Return the search's ``cv`` as scikit-learn resolves it."""
    cv = search.source.cv
    data = problem.data
    if not isinstance(cv, Integral | None):
        return cv
    if data.groups is not None:
        raise ValueError(
            f"The search has cv={cv}, which ignores groups, so its scores leak across "
            "the rows of a group. Give the search cv=GroupKFold(), or pass that as cv "
            "to select among its candidates again."
        )
    return check_cv(cv, data.y, classifier=data.classes is not None)


def cross_validate_search(
    search: Search, problem: Problem, metrics: Sequence[Metric], cv: Any
) -> tuple[Search, dict[str, HeldOutScores], CrossValidationPlan]:
    """Score the candidates. Also return the search with its failures and selection."""
    names = [name for name in search.params if name not in search.failures]
    models = dict(zip(names, problem.models, strict=True))
    data = problem.data
    if not isinstance(cv, Integral | Sequence) and not hasattr(cv, "split"):
        # Several plans read an iterator's splits.
        cv = list(make_splits(cv, data.X, data.y, None, stratify=False, seed=0))
    plan = make_given_plan(data, cv, problem.options.seed)
    scored, scores = _score_candidates(search, models, problem, plan, metrics)
    # Checking every candidate against shuffled folds would cost more than the search,
    # and among many some would disagree by chance.
    best_problem = replace(problem, models=[models[str(scored.best_name)]])
    checked = plan_cross_validation(best_problem, cv, metrics[:1])
    if not np.array_equal(checked.splits.test_rows, plan.splits.test_rows):
        scored, scores = _score_candidates(search, models, problem, checked, metrics)
    if isinstance(cv, FixedFolds) and is_partition(checked.splits):
        # A scorer's folds do not show which splitter made them.
        disagreement = find_disagreement(best_problem, checked, metrics[:1])
        checked = replace(checked, is_exchangeable=disagreement is None)
    return scored, scores, checked


def _score_candidates(
    search: Search,
    models: Mapping[str, EstimatorTemplate],
    problem: Problem,
    plan: CrossValidationPlan,
    metrics: Sequence[Metric],
) -> tuple[Search, dict[str, HeldOutScores]]:
    failures = dict(search.failures)
    errors = []

    def score(names: Sequence[str], plan: CrossValidationPlan) -> dict[str, Any]:
        subset = replace(problem, models=[models[name] for name in names])
        results = [
            score_held_out(subset, metrics, predictions, by_split=True)
            for predictions in predict_for_metrics(subset, plan, metrics)
        ]
        return dict(zip(names, results, strict=True))

    def score_each(names: Sequence[str], plan: CrossValidationPlan) -> dict[str, Any]:
        results: dict[str, HeldOutScores] = {}
        for name in names:
            try:
                results |= score([name], plan)
            except Exception as error:
                errors.append(error)
                cause = error.__cause__
                failure = cause if isinstance(cause, Exception) else error
                failures[name] = explain_failure(failure)
        return results

    try:
        scores = score(list(models), plan)
    except Exception:
        if search.source.error_score == "raise":
            raise
        # One split reveals most failures, so the other candidates can still share work.
        with record_warnings():
            names = list(score_each(list(models), plan.with_splits(plan.splits[:1])))
        try:
            scores = score(names, plan) if names else {}
        except Exception:
            scores = score_each(names, plan)
    if not scores:
        errors[0].add_note(f"All {len(models)} candidates of the search failed.")
        raise errors[0]
    metric = metrics[0]
    if undefined := [n for n, s in scores.items() if np.isnan(s.scores[0].value)]:
        cause = f"{metric.name} is undefined: it needs {metric.requirement}."
        failures |= dict.fromkeys(
            undefined if len(undefined) < len(scores) else [], cause
        )
    scores = {
        name: replace(result, scores=[*map(_average_splits, result.scores)])
        for name, result in scores.items()
        if name not in failures
    }
    search = replace(search, failures=failures)
    if search.best_name in scores:
        return search, scores
    values = {name: result.scores[0].value for name, result in scores.items()}
    best_name = min(values, key=lambda name: metric.to_loss(values[name]))
    return replace(search, best_name=best_name, score=values[best_name]), scores


def _average_splits(score: Score) -> Score:
    """Report the mean of the splits' scores, as a search does, if all are defined."""
    assert score.split_values is not None
    mean = float(score.split_values.mean())
    if np.isnan(mean):
        return score
    return replace(score, rows=replace(score.rows, value=mean))
