"""Several models on the same folds, resamples and evaluated rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from skbv._estimators._naming import name_estimators
from skbv._metrics._intervals import check_confidence_level
from skbv._metrics._resolve import resolve_metrics
from skbv._metrics._routing import declines_fit_weights, route_params
from skbv._model_selection._comparison import Comparison
from skbv._model_selection._comparison_terms import plan_terms
from skbv._model_selection._scored_models import ScoredModels, make_comparison
from skbv._model_selection._search import (
    Search,
    find_search,
    get_search_metric,
    has_only_step_weights,
)
from skbv._model_selection._search_scores import (
    cross_validate_search,
    get_search_splitter,
)
from skbv._problem._checks import check_scoring_data
from skbv._problem._problem import make_problem
from skbv._risk._cross_validation import cross_validate
from skbv._risk._held_out import score_on_test_rows
from skbv._risk._planning import plan_cross_validation
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._warnings import preserve_warning_filters


@expand_shared_parameters
@preserve_warning_filters
def compare(
    estimators: Any,
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    method: Any = "auto",
    metric: Any = "auto",
    pos_label: Any = None,
    cv: Any = None,
    confidence_level: float | None = 0.95,
    n_resamples: int | str = "auto",
    resampling: Any = "auto",
    truth: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    test_groups: Any = None,
    params: Mapping[str, Any] | None = None,
    debias: bool = True,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> Comparison:
    """Rank models or a search's candidates, and split each one's error into terms.

    All models get the same folds, the same resamples and the same evaluated rows. The
    best one's score is also corrected for its selection. See :doc:`/search`.

    Parameters
    ----------
    estimators : dict or list of estimators, GridSearchCV or RandomizedSearchCV
        All classifiers or all regressors. They are cloned. Those in a list are named
        by their class, as in ``"Ridge"``, or ``"Ridge 1"`` and ``"Ridge 2"``. A search,
        fitted or not, gives its candidates, its scoring and its splits.
    {X}
    X_test, y_test : array-like, default=None
        The rows to evaluate. With them, risk is that of the models fitted on all
        training rows. Without them, it comes from cross-validation, and each training
        row is evaluated by the replicates whose resample excludes it.
    method : str, loss, scorer or sequence of them, default="auto"
        One of the :ref:`methods <methods>`, or several. ``"all"`` takes each that
        every model supports, except ``"poisson"`` and ``"gamma"``. ``"auto"``
        follows the first metric.
    metric : str, loss, scorer, list or dict, default="auto"
        One or several metrics, as :func:`estimate_risk` takes them. The first ranks
        the models. ``"auto"`` is the search scoring or the regression objective that
        all models share, and otherwise zero-one loss or squared error. For a search,
        another ``metric`` or a ``cv`` ranks its candidates again.
    {pos_label}
    cv : int, splitter or iterable of (train, test), default=None
        The splits for cross-validation, as in :func:`estimate_risk`. Unless they treat
        the rows or groups as exchangeable, the terms stay inside them too.
    confidence_level : float or None, default=0.95
        The level of every interval. None gives no intervals, and skips their fits.
    n_resamples : int or "auto", default="auto"
        The number of replicates of each model. ``"auto"`` stops once more would move
        no term by its standard error, and at 100 at most. 0 skips the terms. Of a
        search's candidates, or of more than 20 models, only the best five get terms.
    resampling : str, splitter or iterable of (train, test), default="auto"
        ``"auto"`` is ``"disjoint"``, which estimates the terms over new training
        sets. It is the bootstrap if the method does not allow that, or if a model
        cannot be fitted on a third of the rows. The first metric's terms then add up
        to its score, unless there is ``truth``. See :ref:`resampling` for the others.
    {truth sample_weight groups test_groups params debias algorithm}
    {n_jobs random_state verbose}

    Returns
    -------
    comparison : Comparison
        Each model's risk and terms, their paired differences, and the score to
        expect from the best.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from skbv import compare
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(200, random_state=0)
    >>> result = compare([Ridge(), DecisionTreeRegressor()], X, y, random_state=0)
    >>> result["DecisionTreeRegressor"].variance > 10 * result["Ridge"].variance
    True
    """
    if confidence_level is not None:
        check_confidence_level(confidence_level)
    search = find_search(estimators, random_state)
    if search is None:
        named = name_estimators(estimators, "estimators")
    else:
        n_jobs = search.source.n_jobs if n_jobs is None else n_jobs
        has_metric = not (isinstance(metric, str) and metric == "auto")
        if X_test is None and (has_metric or cv is not None):
            search = replace(search, best_name=None, is_reranked=True)
        elif X_test is not None and search.best_name is None:
            search = _select_candidate(
                search,
                X,
                y,
                pos_label=pos_label,
                groups=groups,
                params=params,
                algorithm=algorithm,
                n_jobs=n_jobs,
                random_state=random_state,
            )
        named = search.make_estimators()
        if not has_metric:
            metric = get_search_metric(search, named, X, y, groups, params)
        if sample_weight is None and X_test is None and has_only_step_weights(params):
            sample_weight = 1  # A search does not pass those to its scorer.
    if not named:
        raise ValueError(f"estimators must hold one or more models; got {estimators}.")
    fit_params, score_params = route_params(params, metric, list(named.values()))
    problem = make_problem(
        list(named.values()),
        X,
        y,
        X_test,
        y_test,
        truth=truth,
        sample_weight=sample_weight,
        test_groups=test_groups,
        debias=debias,
        resampling=resampling,
        groups=groups,
        params=fit_params,
        n_resamples=n_resamples,
        algorithm=algorithm,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    metrics = resolve_metrics(
        metric, problem, pos_label=pos_label, score_params=score_params
    )
    term_plan = plan_terms(problem, method, metrics[0], pos_label)
    metric_weights = 1 if declines_fit_weights(metric) else sample_weight
    given_cv = search.source.cv if search and cv is None else cv
    check_scoring_data(problem, cv=given_cv, sample_weight=metric_weights)

    plan = None
    if not problem.evaluation.is_out_of_bag:
        if cv is not None:
            raise ValueError("cv and X_test both select the rows to score. Omit one.")
        scores = score_on_test_rows(problem, metrics, confidence_level)
        held_out = dict(zip(named, scores, strict=True))
    elif search is None:
        plan = plan_cross_validation(problem, cv, metrics)
        term_plan.check_splits(problem, plan)
        scores = cross_validate(problem, plan, metrics, confidence_level)
        held_out = dict(zip(named, scores, strict=True))
    else:
        splitter = get_search_splitter(search, problem) if cv is None else cv
        search, held_out, plan = cross_validate_search(
            search, problem, metrics, splitter
        )
    models = dict(zip(named, problem.models, strict=True))
    scored = ScoredModels(problem, models, metrics, held_out, plan, search)
    return make_comparison(scored, term_plan, confidence_level)


def _select_candidate(search: Search, X: Any, y: Any, **options: Any) -> Search:
    """Select by cross-validation, as the search would, without any test rows."""
    comparison = compare(search, X, y, confidence_level=None, n_resamples=0, **options)
    return replace(
        search,
        failures=comparison.failed_candidates,
        best_name=comparison.best_name,
        score=comparison.search_score,
    )
