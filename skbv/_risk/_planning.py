"""From the arguments ``methods`` and ``cv`` to validated plans."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from skbv._estimators._components import iter_components
from skbv._estimators._task import is_search
from skbv._metrics._base import Metric
from skbv._metrics._positive_class import encode_pos_label
from skbv._metrics._resolve import resolve_metrics
from skbv._problem._planning import make_resampling_plan
from skbv._problem._problem import Problem
from skbv._resampling._folds import (
    FOLD_COUNT,
    K_FOLD_SPLITTERS,
    CrossValidationPlan,
    is_partition,
    make_given_plan,
)
from skbv._resampling._plans import ResamplingPlan
from skbv._risk._cross_validation import make_default_plan, make_overall_auc_plan
from skbv._risk._exchangeability import (
    check_no_time_order,
    find_disagreement,
    has_serial_dependence,
)
from skbv._risk._methods._bootstrap import BOOTSTRAP_METHODS, check_bootstrap
from skbv._risk._methods._capacity import check_capacity
from skbv._risk._methods._leave_out import check_leave_one_out
from skbv._utils._notes import Note
from skbv._utils._validation import check_choice

RISK_METHODS = ("empirical", "cv", "loo", *BOOTSTRAP_METHODS, "capacity")
# With 10 folds and the fit on all rows, a hyperparameter search then runs 17 times.
_SEARCH_PAIR_COUNT = 3


@dataclass(frozen=True)
class RiskPlan:
    """The estimates to compute, and their splits.

    With ``is_auto``, an estimate that would cost too much is omitted from the report.
    ``max_pair_count`` limits the pairs of half-sample fits behind the interval of cv.
    """

    methods: tuple[str, ...]
    metrics: Sequence[Metric]
    folds: CrossValidationPlan | None
    resamples: ResamplingPlan | None
    is_auto: bool
    positive_code: int | None
    max_pair_count: int | None = None


def check_risk_methods(
    methods: Any, name: str, choices: tuple[str, ...] = RISK_METHODS
) -> tuple[str, ...]:
    is_list = isinstance(methods, Iterable) and not isinstance(methods, str)
    listed = (list(methods) if is_list else []) or [methods]
    for method in listed:
        check_choice(method, name, choices if is_list else ("auto", *choices))
    return tuple(dict.fromkeys(listed))


def plan_risk_estimates(
    problem: Problem,
    methods: tuple[str, ...],
    metric: Any,
    *,
    cv: Any = None,
    pos_label: Any = None,
    score_params: Mapping[str, Any] | None = None,
) -> RiskPlan:
    """Validate a request for estimates. Only checking ``cv`` can take any fits."""
    metrics = resolve_metrics(
        metric, problem, pos_label=pos_label, score_params=score_params
    )
    is_auto = methods == ("auto",)
    if cv is not None and not is_auto and "cv" not in methods:
        raise ValueError(
            f"cv sets the splits of the 'cv' estimate, but methods={list(methods)} "
            "lacks it. Add 'cv', or pass the splits of the replicates as resampling."
        )
    if "capacity" in methods:
        check_capacity(problem, metrics)
    if "loo" in methods:
        check_leave_one_out(problem, metrics)
    resamples = None
    if set(methods) & set(BOOTSTRAP_METHODS):
        resamples = make_resampling_plan(problem)
        check_bootstrap(methods, metrics, resamples)
    shuffling = [method for method in methods if method not in ("empirical", "cv")]
    has_search = any(is_search(p) for _, p in iter_components(problem.model.estimator))
    folds = None
    if cv is not None:
        folds = _plan_given_splits(problem, cv, metrics)
    elif is_auto or "cv" in methods:
        repeat_count = 1 if has_search else None
        folds = plan_cross_validation(problem, None, metrics, repeat_count=repeat_count)
    elif "loo" in methods or (shuffling and problem.options.scheme):
        check_no_time_order(problem)
    if folds and is_auto:
        has_loo = folds.is_exchangeable and not has_search
        methods = ("empirical", "cv", *(["loo"] if has_loo else []))
    elif folds and shuffling and not folds.is_exchangeable:
        raise ValueError(
            f"methods={shuffling} would mix rows that cv keeps apart, as its splits "
            "are not known to treat the rows as exchangeable. Use only 'empirical' and "
            "'cv'. For independent rows or groups, pass a splitter that shuffles them."
        )
    positive_code = encode_pos_label(pos_label, problem.data.classes)
    pair_count = _SEARCH_PAIR_COUNT if has_search else None
    return RiskPlan(
        methods, metrics, folds, resamples, is_auto, positive_code, pair_count
    )


def plan_cross_validation(
    problem: Problem,
    cv: Any,
    metrics: Sequence[Metric],
    *,
    fold_count: int = FOLD_COUNT,
    repeat_count: int | None = None,
) -> CrossValidationPlan:
    """Return the splits that ``cv`` asks for, and whether they are exchangeable.

    ``fold_count`` and ``repeat_count`` apply to the default folds.
    """
    if cv is None:
        check_no_time_order(problem)
        return make_default_plan(problem, metrics, fold_count, repeat_count)
    plan = _plan_given_splits(problem, cv, metrics)
    counts = {"fold_count": fold_count, "repeat_count": repeat_count}
    return make_overall_auc_plan(problem, plan, metrics, **counts) or plan


def _plan_given_splits(
    problem: Problem, cv: Any, metrics: Sequence[Metric]
) -> CrossValidationPlan:
    """Return the plan for a ``cv`` other than None.

    Contiguous folds, and other partitions of whole groups, are exchangeable unless
    their scores clearly disagree with those of shuffled folds.
    """
    data = problem.data
    plan = make_given_plan(data, cv, problem.options.seed)
    is_contiguous = isinstance(cv, Integral) or type(cv) in K_FOLD_SPLITTERS
    is_group_partition = data.groups is not None and is_partition(plan.splits)
    if plan.is_exchangeable or not (is_contiguous or is_group_partition):
        return plan
    needs_fits = is_group_partition or has_serial_dependence(data)
    disagreement = find_disagreement(problem, plan, metrics) if needs_fits else None
    if disagreement is None:
        return replace(plan, is_exchangeable=True)
    if isinstance(cv, Integral):
        splitter = "KFold" if data.classes is None else "StratifiedKFold"
        raise ValueError(
            f"cv={cv} takes contiguous folds, and the order of the rows matters: "
            f"{disagreement}. For independent rows that were sorted, pass "
            f"cv={splitter}({cv}, shuffle=True). For a time series, pass "
            f"cv=TimeSeriesSplit({cv}). For rows in groups, pass groups."
        )
    note = Note("folds_disagree", f"The folds are not exchangeable: {disagreement}.")
    return replace(plan, notes=(note,))
