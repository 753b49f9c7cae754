"""One report on what limits a model, and on what would help."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sklearn.base import clone

from skbv._decomposition._driver import resolve_methods
from skbv._decomposition._methods import Method, make_metric_method
from skbv._decomposition._scheme import check_scheme
from skbv._diagnosis._evaluation import CandidateEvaluator, evaluate_model
from skbv._diagnosis._findings import make_diagnosis
from skbv._diagnosis._metric_selection import select_metrics
from skbv._diagnosis._report import Diagnosis
from skbv._diagnosis._terms import compute_terms
from skbv._diagnosis.candidates._base import LARGE_ROW_COUNT, Candidate
from skbv._diagnosis.candidates._references import REFERENCE_NAMES
from skbv._diagnosis.candidates._variants import make_variants
from skbv._estimators._naming import name_estimators
from skbv._metrics._base import Metric
from skbv._metrics._intervals import check_confidence_level
from skbv._metrics._losses import MeanLoss
from skbv._metrics._resolve import check_metric
from skbv._metrics._routing import declines_fit_weights, route_params
from skbv._problem._checks import check_scoring_data
from skbv._problem._problem import Problem, make_problem
from skbv._risk._planning import plan_cross_validation
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._warnings import preserve_warning_filters

_SMALL_ROW_COUNT = 250


@expand_shared_parameters
@preserve_warning_filters
def diagnose(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    metric: Any = "auto",
    pos_label: Any = None,
    cv: Any = None,
    candidates: Mapping[str, Any] | Sequence[Any] | None = None,
    confidence_level: float = 0.95,
    method: Any = "auto",
    groups: Any = None,
    params: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    n_resamples: int | str = "auto",
    algorithm: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> Diagnosis:
    """Tell whether bias, variance or noise limits a model, and what would help.

    It cross-validates simpler, more flexible and bagged variants of the model, and
    several reference models, on the same splits. See :ref:`diagnose` for the report.

    Parameters
    ----------
    {estimator}
    X, y : array-like
        The rows, in any form that the model takes. They are held out in turn.
    metric : str, loss or scorer, default="auto"
        What the remedies should improve: a loss from :mod:`skbv.losses` or its name,
        or a scikit-learn scorer or its name. ``"auto"`` is a search's own ``scoring``,
        else a regressor's objective, else zero-one loss or squared error. ROC AUC
        replaces zero-one loss for a rare class, class weights or a moved threshold
        (balanced accuracy for a model without scores).
    {pos_label}
    cv : int, splitter or iterable of (train, test), default=None
        The splits. The default is shuffled and stratified, and keeps groups whole: 10
        folds, repeated twice below 250 rows, and 5 folds from 2,000 rows. Every
        estimate stays within splits that are not known to be exchangeable, such as
        those of ``TimeSeriesSplit``.
    candidates : dict or list of estimators, default=None
        Further models to evaluate as remedies. They take the same ``X`` as the model.
    {confidence_level}
    method : str, loss or scorer, default="auto"
        The :ref:`decomposition <methods>` for the terms. ``"auto"`` follows ``metric``,
        so that the terms add up to the reported risk.
    {groups}
    params : dict, default=None
        Passed to the model's ``fit``. Those with an entry for each row follow their
        rows. Models of another class get only ``sample_weight``.
    sample_weight : array-like or 1, default=None
        The rows' weights in every score, by default ``params["sample_weight"]``. Pass
        1 for unweighted scores.
    n_resamples : int or "auto", default="auto"
        The number of replicates for the terms. ``"auto"`` takes at most 100, and 32
        from 2,000 rows on. 0 skips the terms.
    {algorithm n_jobs random_state verbose}

    Returns
    -------
    report : Diagnosis
        The verdict, the advice, each remedy with its gain, and the terms.

    See Also
    --------
    DiagnosisDisplay : The report as a figure.
    compare : Models of your choice, side by side.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from skbv import diagnose
    >>> X, y = load_diabetes(return_X_y=True)
    >>> report = diagnose(DecisionTreeRegressor(), X, y, random_state=0)
    >>> report.verdict
    'variance'
    >>> better = report.remedies[report.advice].estimator.fit(X, y)
    """
    check_metric(metric)
    check_confidence_level(confidence_level)
    named = {} if candidates is None else name_estimators(candidates, "candidates")
    estimators = [estimator, *named.values()]
    fit_params, score_params = route_params(params, metric, estimators)
    problem = make_problem(
        estimators,
        X,
        y,
        sample_weight=sample_weight,
        groups=groups,
        params=fit_params,
        n_resamples=n_resamples,
        algorithm=algorithm,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    problem = replace(problem, models=problem.models[:1])
    selection = select_metrics(metric, problem, pos_label, score_params)
    method, terms_metric = _select_method(method, selection.metric, problem, pos_label)
    user_candidates = _make_user_candidates(named, problem)
    if n_resamples != 0:
        check_scheme(problem, [method])
    score_weights = 1 if declines_fit_weights(metric) else sample_weight
    check_scoring_data(problem, cv=cv, sample_weight=score_weights)
    # Fewer folds than estimate_risk takes, since a dozen models are fitted on each.
    plan = plan_cross_validation(
        problem,
        cv,
        [selection.metric],
        fold_count=10 if len(problem.data) < LARGE_ROW_COUNT else 5,
        repeat_count=2 if len(problem.data) < _SMALL_ROW_COUNT else 1,
    )
    evaluator = CandidateEvaluator(problem, plan, selection, terms_metric)
    evaluation = evaluate_model(evaluator, user_candidates, confidence_level)
    return make_diagnosis(
        evaluation, compute_terms(evaluation, method), confidence_level
    )


def _select_method(
    name: Any, metric: Metric, problem: Problem, pos_label: Any
) -> tuple[Method, Metric]:
    """Return the method, and the metric that has the unit of its terms."""
    if isinstance(name, str) and name == "auto":
        method = make_metric_method(metric, problem)
        assert method is not None  # select_metrics rejects a metric without terms.
        return method, metric
    (method,) = resolve_methods([name], problem, pos_label)
    if isinstance(metric, MeanLoss) and method.loss == metric.loss:
        return method, metric
    return method, method.get_metric(problem.data.target.n_classes)


def _make_user_candidates(
    estimators: Mapping[Any, Any], problem: Problem
) -> list[Candidate]:
    candidates = [
        Candidate(str(name), "candidate", clone(estimator))
        for name, estimator in estimators.items()
    ]
    variants = make_variants(
        problem.model.estimator, problem.data, len(problem.data), reweight=True
    )
    reserved = {"bagging", *REFERENCE_NAMES, *(variant.name for variant in variants)}
    if conflicts := sorted(reserved.intersection(each.name for each in candidates)):
        raise ValueError(
            f"candidates has the names {conflicts}, which diagnose gives to remedies "
            "of its own. Rename them."
        )
    return candidates
