"""Several estimates of one model's risk, which share their fits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from skbv._data._predictions import Predictions
from skbv._engine._cross_predict import predict_rows
from skbv._engine._stored import StoredReplicates
from skbv._metrics._base import Metric, get_responses, get_scored_rows
from skbv._metrics._description import describe_data, describe_scoring
from skbv._metrics._intervals import check_confidence_level
from skbv._metrics._routing import declines_fit_weights, route_params
from skbv._metrics._scores import score_predictions
from skbv._problem._checks import check_scoring_data
from skbv._problem._problem import Problem, make_problem
from skbv._risk._methods._bootstrap import BOOTSTRAP_METHODS, add_bootstrap_estimates
from skbv._risk._methods._builder import ReportBuilder
from skbv._risk._methods._capacity import add_capacity_estimates
from skbv._risk._methods._cv import add_cv_estimates, needs_training_slope
from skbv._risk._methods._leave_out import add_leave_out_estimates
from skbv._risk._methods._test_rows import (
    TestRowsPlan,
    add_test_estimates,
    drop_test_rows,
    make_frozen_problem,
    plan_test_estimate,
    select_training_methods,
)
from skbv._risk._planning import (
    RISK_METHODS,
    RiskPlan,
    check_risk_methods,
    plan_risk_estimates,
)
from skbv._risk._report import RiskEstimate, RiskReport
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._notes import Note
from skbv._utils._warnings import preserve_warning_filters


@expand_shared_parameters
@preserve_warning_filters
def estimate_risk(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    methods: str | Sequence[str] = "auto",
    metric: Any = "auto",
    cv: Any = None,
    confidence_level: float | None = 0.95,
    n_resamples: int | str = 100,
    resampling: Any = "auto",
    sample_weight: Any = None,
    pos_label: Any = None,
    groups: Any = None,
    test_groups: Any = None,
    params: Mapping[str, Any] | None = None,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> RiskReport:
    """Estimate how a model scores on new rows, from its training rows or on test rows.

    Parameters
    ----------
    estimator : estimator
        A classifier, a regressor, or a pipeline that ends in one. It is cloned and
        refitted. A :class:`~sklearn.frozen.FrozenEstimator` is scored as it is, with no
        fit: on the test rows, or without those on ``X`` and ``y``.
    {X}
    X_test, y_test : array-like, default=None
        The rows of the ``"test"`` estimate, which scores the fit on all training rows.
        Any training rows among them are omitted.
    methods : str or sequence of str, default="auto"
        Any of ``"empirical"``, ``"cv"``, ``"loo"``, ``"oob"``, ``"632"``, ``"632+"``,
        ``"optimism"`` and ``"capacity"``: see :doc:`/risk`. ``"auto"`` gives the first
        two, and ``"loo"`` where a fast path gives it or it takes at most 200 fits.
        Test rows add ``"test"``. With them, ``"auto"`` gives ``"cv"`` only if ``cv`` is
        passed. ``"cv"``, ``"test"`` and ``"optimism"`` have intervals.
    metric : str, loss, scorer, list or dict, default="auto"
        How the model is scored: a loss from :mod:`skbv.losses` or its name, a
        scikit-learn scorer or its name, ``"rmse"``, ``"specificity"``,
        ``"calibration_slope"``, ``"calibration_intercept"`` or
        ``"observed_expected_ratio"``. ``"auto"`` is a search's own ``scoring``, else a
        regressor's objective, else zero-one loss or squared error. The metrics of a
        list, or of a dict that names them, share one set of fits.
    cv : int, splitter or iterable of (train, test), default=None
        The splits of the ``"cv"`` estimate. By default, shuffled 10-fold, repeated up
        to three times, stratified for a classifier, and with groups kept whole. An
        integer means contiguous folds, as in scikit-learn, and raises if the order of
        the rows matters. Splits that are not known to be
        :ref:`exchangeable <exchangeable>` give no interval, unless they are three or
        more windows of a time series.
    confidence_level : float or None, default=0.95
        The level of the intervals. None skips them, and the fits that only they need.
    n_resamples : int or "auto", default=100
        The number of replicates behind ``"oob"``, ``"632"``, ``"632+"`` and
        ``"optimism"``. ``"auto"`` stops once more would not move the out-of-bag value
        by its standard error.
    resampling : str, splitter or iterable of (train, test), default="auto"
        How the replicates' rows are drawn: ``"bootstrap"``, ``"stratified"`` or
        ``"subsample"``. ``"auto"`` is the bootstrap, but a subsample for a model within
        which repeated rows would leak. All but ``"oob"`` need a true bootstrap.
    sample_weight : array-like or 1, default=None
        The rows' weights in the metric, by default ``params["sample_weight"]``. Pass 1
        for an unweighted score. They are never used in fitting. With test rows, they
        are those rows' weights.
    {pos_label groups}
    test_groups : array-like, default=None
        The test rows' groups, for the interval of ``"test"`` and for ``by_group``.
    params : dict, default=None
        Passed to the model's ``fit`` and, under metadata routing, to the scorers that
        request them. Those with an entry for each row follow their rows.
    {algorithm n_jobs random_state verbose}

    Returns
    -------
    report : RiskReport
        Each estimate, on the metric's own scale.

    Notes
    -----
    The interval is for the true score of the model fitted on all rows. Its variance
    is the sum of two parts: that of the held-out rows' mean, and that of the true
    score between training sets, which is measured on fits to random halves of the
    rows. It takes 90 fits below 1,000 rows, down to 20 on more, and 16 for a
    hyperparameter search. Under forward splits, it is instead a prediction interval
    for the score of the next window.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skbv import estimate_risk
    >>> X, y = load_iris(return_X_y=True)
    >>> report = estimate_risk(KNeighborsClassifier(1), X, y, random_state=0)
    >>> report["empirical"].value, round(report["cv"].value, 2)
    (0.0, 0.04)
    >>> [round(end, 2) for end in report["cv"].interval]
    [0.02, 0.1]
    """
    methods = check_risk_methods(methods, "methods", (*RISK_METHODS, "test"))
    if confidence_level is not None:
        check_confidence_level(confidence_level)
    fit_params, score_params = route_params(params, metric, [estimator])
    is_frozen = isinstance(estimator, FrozenEstimator)
    has_test_rows = X_test is not None or y_test is not None
    methods = select_training_methods(methods, cv, is_frozen, has_test_rows)
    problem = (make_frozen_problem if is_frozen else make_problem)(
        [estimator],
        X,
        y,
        X_test,
        y_test,
        sample_weight=sample_weight,
        groups=groups,
        test_groups=test_groups,
        params=fit_params,
        n_resamples=n_resamples,
        resampling=resampling,
        algorithm=algorithm,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    scoring = {"pos_label": pos_label, "score_params": score_params}
    test_plan = None
    if is_frozen or has_test_rows:
        labels = groups if test_groups is None and not has_test_rows else test_groups
        test_plan = plan_test_estimate(problem, metric, labels, **scoring)
        problem = drop_test_rows(problem)
    if test_plan is None or set(methods) - {"empirical"}:
        uses_given_resamples = problem.options.scheme is None and not (
            {"auto", "cv", "loo"} & set(methods)
        )
        has_clear_weights = test_plan is not None or declines_fit_weights(metric)
        check_scoring_data(
            problem,
            cv=resampling if uses_given_resamples else cv,
            sample_weight=1 if has_clear_weights else sample_weight,
        )
    plan = plan_risk_estimates(problem, methods, metric, cv=cv, **scoring)
    fitted = estimator if is_frozen else None
    report = compute_risk_report(
        problem, plan, confidence_level, fitted, test_plan=test_plan
    )
    # The clone shows whether the class appears fitted from its construction.
    if _is_fitted(estimator) and not _is_fitted(problem.model.estimator):
        message = (
            "The estimator was already fitted, and was refitted on X and y. To score "
            "it as it is on new rows, pass FrozenEstimator(estimator)."
        )
        return replace(report, notes=[Note("refitted", message), *report.notes])
    return report


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def compute_risk_report(
    problem: Problem,
    plan: RiskPlan,
    confidence_level: float | None = 0.95,
    fitted: Any = None,
    replicates: StoredReplicates | None = None,
    *,
    test_plan: TestRowsPlan | None = None,
) -> RiskReport:
    """Compute the estimates, reusing any given fit on all rows and replicates."""
    methods = plan.methods if test_plan is None else (*plan.methods, "test")
    metrics = plan.metrics
    builder = ReportBuilder()
    # Leave-one-out comes first, so that it can refuse before any other fit is made.
    if "loo" in methods:
        auto_folds = plan.folds if plan.is_auto else None
        add_leave_out_estimates(builder, problem, metrics, auto_folds)
    has_leave_one_out = bool(builder.estimates)
    needs_empirical = bool(set(plan.methods) - {"cv", "loo", "oob"})
    needs_empirical |= needs_training_slope(problem, plan)
    if fitted is None and (needs_empirical or test_plan):
        fitted = problem.model.fit_all_rows(problem.data, problem.options.seed)
    predictions: Predictions = {}
    if needs_empirical:
        predictions = _add_empirical_estimates(builder, problem, metrics, fitted)
    if plan.folds is not None:
        try:
            add_cv_estimates(builder, problem, plan, confidence_level)
        except ValueError as error:
            # A model can work without any one row, and yet fail without a whole fold.
            if not (plan.is_auto and has_leave_one_out):
                raise
            builder.add_warning("no_cv", f"There is no cv estimate. {error}")
    if plan.resamples is not None:
        requested = [method for method in methods if method in BOOTSTRAP_METHODS]
        resamples = plan.resamples if replicates is None else replicates
        add_bootstrap_estimates(
            builder,
            problem,
            metrics,
            requested,
            resamples,
            predictions,
            confidence_level,
        )
    if "capacity" in methods:
        add_capacity_estimates(builder, problem, metrics)
    if plan.methods:
        builder.notes += describe_scoring(metrics, problem)
    if test_plan is not None:
        add_test_estimates(builder, test_plan, plan, fitted, confidence_level)

    by_metric = {
        metric.name: {
            method: builder.estimates[method, metric.name]
            for method in methods
            if (method, metric.name) in builder.estimates
        }
        for metric in metrics
    }
    _report_undefined_values(builder, problem, metrics, by_metric)
    return RiskReport(
        by_metric[metrics[0].name],
        metrics[0].name,
        metrics[0].greater_is_better,
        by_metric,
        confidence_level,
        notes=list(dict.fromkeys(builder.notes)),
        **builder.attributes,
    )


def _add_empirical_estimates(
    builder: ReportBuilder, problem: Problem, metrics: Sequence[Metric], fitted: Any
) -> Predictions:
    """Score the fit on all rows on those rows, and return its predictions."""
    data = problem.data
    responses = get_responses(metrics, problem.model)
    predictions = predict_rows(fitted, data, data.X, responses)
    for metric in metrics:
        score = score_predictions(metric, predictions, get_scored_rows(problem))
        estimate = RiskEstimate("empirical", score.value, score.standard_error, "refit")
        builder.add_estimate(metric, estimate)
    return predictions


def _report_undefined_values(
    builder: ReportBuilder,
    problem: Problem,
    metrics: Sequence[Metric],
    by_metric: Mapping[str, Mapping[str, RiskEstimate]],
) -> None:
    """Explain each NaN. Raise if no metric has a held-out estimate left."""
    failures = []
    for metric in metrics:
        estimates = by_metric[metric.name]
        if undefined := [name for name, e in estimates.items() if np.isnan(e.value)]:
            message = (
                f"metric={metric.name!r} is undefined for {', '.join(undefined)}: the "
                f"rows that are scored together must have {metric.requirement}."
            )
            if set(estimates) <= {"empirical", *undefined}:
                failures.append(message)
            else:
                builder.add_note("undefined", message)
    if len(failures) == len(metrics):
        remedy = (
            "Hold more rows out at a time, or use a metric that is defined on any "
            "rows, such as a loss."
        )
        raise ValueError(" ".join([failures[0], remedy, *describe_data(problem.data)]))
    for message in failures:
        builder.add_warning("undefined", message)
