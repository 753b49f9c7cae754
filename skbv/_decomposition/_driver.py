"""Decompose models on shared resamples, keeping no replicates.

Every function that decomposes a plain model calls :func:`decompose_models`, so each
resampling scheme works in them all.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from skbv._data._targets import Targets
from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._methods import (
    METHODS,
    Method,
    accepts_truth,
    get_method,
    resolve_method,
)
from skbv._decomposition._scheme import make_scheme
from skbv._engine._engine import run_resamples
from skbv._engine._failures import explain_failure
from skbv._estimators._responses import get_available_responses
from skbv._problem._options import DEFAULT_RESAMPLE_COUNT
from skbv._problem._problem import Problem
from skbv._resampling._plans import ResamplingPlan
from skbv._utils._notes import Note
from skbv.losses import Tweedie


def resolve_methods(
    names: Any, problem: Problem, pos_label: Any = None
) -> list[Method]:
    """Look up one method, a list of them, or ``"all"`` that every model supports."""
    data = problem.data
    rows = problem.evaluation
    groups = None
    if rows.X is None:
        rows = replace(rows, X=data.X)
        groups = data.groups
    estimators = [model.estimator for model in problem.models]
    if isinstance(names, str) and names == "all":
        methods = list_methods(estimators, rows.target)
        is_disjoint = problem.options.scheme == "disjoint"
        return [m for m in methods if m.supports_disjoint or not is_disjoint]
    by_name: dict[str, Method] = {}
    for name in names if isinstance(names, list | tuple) and names else [names]:
        method = resolve_method(
            name, estimators[0], data.classes, rows, pos_label=pos_label, groups=groups
        )
        for model in problem.models[1:]:
            method.get_metric(rows.target.n_classes).get_responses(model)
        if method.name in by_name and callable(name) and method.metric:
            raise ValueError(
                f"method lists two scorers named {method.name!r}. Give each function "
                "its own __name__."
            )
        by_name[method.name] = method
    return list(by_name.values())


def list_methods(estimators: Sequence[Any], target: Targets) -> list[Method]:
    """Return the named methods that suit every estimator, the default first."""
    is_classifier = target.n_classes is not None
    default = get_method("auto", is_classifier)
    return [
        method
        for method in dict.fromkeys([default, *METHODS.values()])
        if method.get_loss().for_classes == is_classifier
        and not isinstance(method.loss, Tweedie)
        and accepts_truth(method, target)
        and all(method.responses[0] in get_available_responses(e) for e in estimators)
    ]


def decompose_models(
    problem: Problem, methods: Sequence[Method], plan: ResamplingPlan | None = None
) -> list[dict[str, Decomposition]]:
    """Return, for each model, its decomposition by each method.

    ``plan`` overrides the resampling that ``problem.options`` selects.
    """
    scheme = make_scheme(problem, plan)
    evaluation = problem.evaluation
    decomposers = [
        scheme.make_decomposer(
            [method.for_model(model) for method in methods],
            evaluation,
            problem.options.debias,
            index,
        )
        for index, model in enumerate(problem.models)
    ]
    problem = scheme.prepare_models(problem)
    results = {}
    # A run requests the same responses of all its models.
    for responses in dict.fromkeys(each.responses for each in decomposers):
        indices = [i for i, d in enumerate(decomposers) if d.responses == responses]
        run = run_resamples(
            replace(problem, models=[problem.models[index] for index in indices]),
            scheme.plan,
            [[decomposers[index]] for index in indices],
        )
        for run_index, index in enumerate(indices):
            metadata = run.get_metadata(evaluation, run_index)
            results[index] = decomposers[index].make_results(metadata)
    return [results[index] for index in range(len(decomposers))]


def decompose_with_fallback[Results](
    decompose: Callable[[Problem], Results],
    methods: Sequence[Method],
    problem: Problem,
) -> tuple[Results, list[str]]:
    """Call ``decompose`` with the meaning of ``"auto"`` in comparisons and curves.

    That is at most 100 replicates, and the terms over new training sets where possible.
    Return the results, and a note if they come from the bootstrap instead.
    """
    problem = problem.with_options(max_auto_resamples=DEFAULT_RESAMPLE_COUNT)
    if problem.options.scheme != "auto":
        return decompose(problem), []
    if unsupported := [
        method.name for method in methods if not method.supports_disjoint
    ]:
        reason = f"method={unsupported[0]!r} cannot be estimated over those."
    else:
        try:
            return decompose(problem.with_options(resampling="disjoint")), []
        except ValueError as error:  # An error with another cause recurs below.
            estimators = [model.estimator for model in problem.models]
            cause = error.__cause__
            text = (
                explain_failure(cause, estimators)
                if isinstance(cause, Exception)
                else str(error)
            )
            details = [text, *getattr(error, "__notes__", ())]
            reason = " ".join(["the disjoint subsamples are too small.", *details])
    message = f"The terms are over resamples, not over new training sets, as {reason}"
    return decompose(problem), [Note("bootstrap_fallback", message)]
