"""The terms of a comparison, which follow its metric and its splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._driver import (
    decompose_models,
    decompose_with_fallback,
    resolve_methods,
)
from skbv._decomposition._methods import Method, make_metric_method
from skbv._decomposition._rescaling import rescale_to_score
from skbv._decomposition._within_splits import (
    check_within_splits,
    decompose_within_splits,
)
from skbv._metrics._base import Metric
from skbv._model_selection._validation import check_resampling
from skbv._problem._problem import Problem
from skbv._resampling._folds import CrossValidationPlan


@dataclass(frozen=True)
class TermPlan:
    """The methods to compute, of which there are none for ``n_resamples=0``.

    The terms of the method ``rescaled_name`` add up to the score in ``metric``.
    """

    methods: Sequence[Method]
    metric: Metric
    rescaled_name: str | None = None

    def check_splits(self, problem: Problem, plan: CrossValidationPlan) -> None:
        if self.methods and not plan.is_exchangeable:
            check_within_splits(problem)

    def decompose(
        self,
        problem: Problem,
        plan: CrossValidationPlan | None,
        scores: Mapping[Any, float],
    ) -> tuple[dict[Any, dict[str, Decomposition]], list[str]]:
        """Return the terms and notes. ``scores`` has each model's name and score."""
        if not self.methods:
            return {}, []
        notes: list[str] = []
        if plan is not None and not plan.is_exchangeable:
            results = decompose_within_splits(problem, self.methods, plan)
        else:
            decompose = partial(decompose_models, methods=self.methods)
            results, notes = decompose_with_fallback(decompose, self.methods, problem)
        if name := self.rescaled_name:
            for by_method, score in zip(results, scores.values(), strict=True):
                by_method[name] = rescale_to_score(by_method[name], self.metric, score)
        return dict(zip(scores, results, strict=True)), notes


def plan_terms(
    problem: Problem, method: Any, metric: Metric, pos_label: Any
) -> TermPlan:
    """Validate ``method`` and ``resampling``. It makes no fit."""
    is_auto = isinstance(method, str) and method == "auto"
    methods = resolve_methods(method, problem, pos_label)
    if problem.options.n_resamples == 0:
        return TermPlan([], metric)
    has_truth = problem.evaluation.target.truth is not None
    metric_method = make_metric_method(metric, problem)
    # Only a loss has a noise term for truth to give.
    if is_auto and metric_method and (metric_method.loss or not has_truth):
        methods = [metric_method]
    check_resampling(problem, methods)
    name = metric_method.name if metric_method else None
    # With truth the noise is exact, and rescaling would change it.
    is_rescaled = problem.options.scheme == "auto" and not has_truth
    has_method = any(each.name == name for each in methods)
    return TermPlan(methods, metric, name if is_rescaled and has_method else None)
