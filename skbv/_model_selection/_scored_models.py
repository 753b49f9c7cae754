"""From the held-out scores of several models to their comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skbv._decomposition._decomposition import Decomposition
from skbv._estimators._template import EstimatorTemplate
from skbv._metrics._base import Metric, get_scored_rows
from skbv._metrics._description import describe_data, describe_scoring
from skbv._model_selection._comparison import MAX_LISTED_MODELS, Comparison
from skbv._model_selection._comparison_terms import TermPlan
from skbv._model_selection._comparison_text import (
    describe_search,
    describe_table,
    summarize_selection,
)
from skbv._model_selection._search import (
    Search,
    get_search_fields,
    scores_replicates,
)
from skbv._model_selection._selection import correct_for_selection
from skbv._problem._problem import Problem
from skbv._resampling._folds import CrossValidationPlan
from skbv._risk._cross_validation import add_intervals
from skbv._risk._held_out import HeldOutScores
from skbv._risk._report import RiskEstimate
from skbv._utils._notes import Note, merge_notes

# Among many models, this many get terms.
_LEADER_COUNT = 5


@dataclass(frozen=True)
class ScoredModels:
    """Models and their scores, by name. ``plan`` is None for test rows.

    A search's failed candidates are in ``models``, but not in ``held_out``.
    """

    problem: Problem
    models: Mapping[Any, EstimatorTemplate]
    metrics: Sequence[Metric]
    held_out: Mapping[Any, HeldOutScores]
    plan: CrossValidationPlan | None
    search: Search | None

    def get_value(self, name: Any) -> float:
        return self.held_out[name].scores[0].value

    def make_subproblem(self, names: Sequence[Any]) -> Problem:
        return replace(self.problem, models=[self.models[name] for name in names])

    def rank_names(self) -> list[Any]:
        """Return the names, best first. A search's own selection comes first."""
        to_loss = self.metrics[0].to_loss
        names = sorted(self.held_out, key=lambda name: to_loss(self.get_value(name)))
        if search := self.search:
            names.sort(key=lambda name: name != search.best_name)
        return names

    def describe_source(self) -> str:
        if self.plan is not None:
            return f"the held-out rows of {self.plan.description}"
        weights = get_scored_rows(self.problem).target.weights
        return f"{np.count_nonzero(weights)} test rows"


def make_comparison(
    scored: ScoredModels, term_plan: TermPlan, confidence_level: float | None
) -> Comparison:
    """Assess the selection of the best model, and compute the terms."""
    problem = scored.problem
    metrics = scored.metrics
    plan = scored.plan
    search = scored.search
    if search and (search.is_reranked or scores_replicates(search.source)):
        search = replace(search, score=None)  # It is not a score in this table.
    source = scored.describe_source()
    undefined_notes = _check_defined(scored.held_out, metrics, source, problem)
    ranking = scored.rank_names()
    selected_risk, tied_names, selection_notes = _assess_selection(
        scored, ranking, confidence_level
    )
    is_many = search is not None or len(ranking) > MAX_LISTED_MODELS
    leaders = ranking[:_LEADER_COUNT] if is_many else ranking
    leaders = [
        name for name in scored.held_out if name in leaders and term_plan.methods
    ]
    held_out = _add_candidate_intervals(scored, leaders, confidence_level)
    decompositions, term_notes = term_plan.decompose(
        scored.make_subproblem(leaders), plan, {n: scored.get_value(n) for n in leaders}
    )
    by_metric = {
        each.name: {name: s.get_estimate(index) for name, s in held_out.items()}
        for index, each in enumerate(metrics)
    }
    risks = by_metric[metrics[0].name]
    interval_name = f"{100 * (confidence_level or 0):g}% interval"
    if plan and plan.is_forward:
        interval_name += " for the next window"
    summary = summarize_selection(
        risks,
        ranking[0],
        selected_risk,
        len(tied_names),
        metric_name=metrics[0].name,
        interval_name=interval_name,
        search=search,
    )
    has_intervals = any(risk.interval for risk in risks.values())
    method_names = [each.name for each in term_plan.methods]
    first_terms = decompositions[leaders[0]][method_names[0]] if leaders else None
    return Comparison(
        risk=risks,
        metric=metrics[0].name,
        by_metric=by_metric,
        decompositions=decompositions,
        methods=method_names,
        resampling=first_terms.resampling if first_terms else None,
        best_name=ranking[0],
        selected_risk=selected_risk,
        tied_candidates=tied_names,
        notes=[
            describe_table(source, interval_name if has_intervals else None),
            *describe_scoring(metrics, problem),
            *undefined_notes,
            *(describe_search(search) if search else ()),
            *(plan.notes if plan else ()),
            *selection_notes,
            *_merge_model_notes(held_out, decompositions),
            *term_notes,
        ],
        _summary=list(summary),
        _ranking=ranking,
        _held_out=held_out,
        _target=problem.evaluation.target,
        **get_search_fields(search),
    )


def _assess_selection(
    scored: ScoredModels, ranking: Sequence[Any], confidence_level: float | None
) -> tuple[RiskEstimate, list[Any], Sequence[Note]]:
    """Return the selected model's risk, the names tied with it, and notes."""
    names = list(scored.held_out)
    selection = correct_for_selection(
        [each.scores[0] for each in scored.held_out.values()],
        names.index(ranking[0]),
        scored.metrics[0],
        scored.plan,
        confidence_level,
        scored.problem.options.seed,
    )
    is_tied = dict(zip(names, selection.is_tied, strict=True))
    tied_names = [name for name in ranking if is_tied[name]]
    estimate = scored.held_out[ranking[0]].get_estimate()
    # A search does not select on the test rows, and a single model is not selected.
    is_selected = scored.plan is not None if scored.search else len(names) > 1
    if not is_selected:
        return estimate, tied_names, ()
    estimate = replace(
        estimate,
        method="selected",
        value=selection.value,
        standard_error=selection.standard_error,
        interval=selection.interval,
    )
    return estimate, tied_names, selection.notes


def _add_candidate_intervals(
    scored: ScoredModels, leaders: Sequence[Any], confidence_level: float | None
) -> Mapping[Any, HeldOutScores]:
    """Give a search's candidates intervals: only ``leaders``, if that takes fits."""
    held_out = dict(scored.held_out)
    plan = scored.plan
    if scored.search is None or plan is None:
        return held_out
    if names := leaders if plan.is_exchangeable else list(held_out):
        scores = [held_out[name] for name in names]
        problem = scored.make_subproblem(names)
        scores = add_intervals(scores, problem, plan, scored.metrics, confidence_level)
        held_out |= zip(names, scores, strict=True)
    return held_out


def _check_defined(
    held_out: Mapping[Any, HeldOutScores],
    metrics: Sequence[Metric],
    source: str,
    problem: Problem,
) -> list[Note]:
    """Raise if the first metric cannot rank the models. Note any other NaN."""
    notes = []
    for index, metric in enumerate(metrics):
        values = {name: each.scores[index].value for name, each in held_out.items()}
        if names := [repr(name) for name in values if np.isnan(values[name])]:
            message = (
                f"metric={metric.name!r} is undefined for {', '.join(names)} on "
                f"{source}: it needs {metric.requirement}."
            )
            if metric is metrics[0]:
                remedy = "Choose another metric, or hold out other rows."
                raise ValueError(
                    " ".join([message, remedy, *describe_data(problem.data)])
                )
            notes.append(Note("undefined", message))
    return notes


def _merge_model_notes(
    held_out: Mapping[Any, HeldOutScores],
    decompositions: Mapping[Any, Mapping[str, Decomposition]],
) -> list[str]:
    """Return each note once, with the models and methods that it applies to."""
    # Models without intervals have no notes on them, and would all be named.
    score_notes = [
        (str(name), scores.notes)
        for name, scores in held_out.items()
        if scores.notes or scores.confidence_level
    ]
    term_notes = [
        (str(name), merge_notes([(m, r.notes) for m, r in results.items()], "With "))
        for name, results in decompositions.items()
    ]
    return [*merge_notes(score_notes, "For "), *merge_notes(term_notes, "For ")]
