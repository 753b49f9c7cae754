"""The estimate from test rows, for the fit on all rows or for a frozen model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skbv._data._dataset import make_dataset
from skbv._data._evaluation import (
    EvaluationData,
    make_evaluation,
    make_oob_evaluation,
)
from skbv._data._targets import Targets, make_targets
from skbv._engine._cross_predict import predict_rows
from skbv._estimators._task import check_task
from skbv._estimators._template import EstimatorTemplate
from skbv._metrics._base import Metric, get_responses, get_scored_rows
from skbv._metrics._description import describe_metrics, describe_targets
from skbv._metrics._grouped import WithinGroups
from skbv._metrics._losses import MeanLoss
from skbv._metrics._prediction_sets import PredictionSets
from skbv._metrics._resolve import resolve_metrics
from skbv._problem._checks import is_sorted_time_index
from skbv._problem._options import make_options
from skbv._problem._problem import Problem
from skbv._risk._held_out import score_test_predictions
from skbv._risk._methods._builder import ReportBuilder
from skbv._risk._planning import RiskPlan
from skbv._risk._predictions import RowPredictions, select_response
from skbv._risk._subsets import SubsetScorer
from skbv.losses import ZeroOne


@dataclass(frozen=True)
class TestRowsPlan:
    """A problem with test rows, its metrics, and any group label of each test row."""

    problem: Problem
    metrics: Sequence[Metric]
    group_labels: np.ndarray | None


def select_training_methods(
    methods: tuple[str, ...], cv: Any, is_frozen: bool, has_test_rows: bool
) -> tuple[str, ...]:
    """Return the requested estimates other than "test", which test rows always add."""
    if not (is_frozen or has_test_rows):
        if "test" in methods:
            raise ValueError(
                "methods includes 'test', but there are no test rows. Pass X_test and "
                "y_test or, to score a fitted model on X and y, FrozenEstimator(model)."
            )
        return methods
    allowed = ("empirical",) if has_test_rows else ()
    if methods == ("auto",):
        methods = allowed if cv is None else (*allowed, "cv")
    methods = tuple(method for method in methods if method != "test")
    if is_frozen and (refused := [m for m in methods if m not in allowed]):
        raise ValueError(
            f"The estimates {refused} need the model's training rows or refits, but "
            "estimator is a FrozenEstimator. Omit methods and cv to score it as it is, "
            "or pass the model that it wraps."
        )
    return methods


def make_frozen_problem(
    estimators: Sequence[Any],
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    *,
    sample_weight: Any,
    groups: Any,
    test_groups: Any,
    params: Mapping[str, Any] | None,
    **options: Any,
) -> Problem:
    """Return the problem of a fitted model. Without test rows, it scores X and y."""
    (estimator,) = estimators
    is_classifier = check_task(estimator) == "classifier"
    check_is_fitted(estimator.estimator)
    has_test_rows = X_test is not None or y_test is not None
    if params:
        raise ValueError(
            f"params has the fit parameters {list(params)}, but a FrozenEstimator is "
            "not fitted. Omit them. To weight the metric, pass sample_weight."
        )
    if not has_test_rows and test_groups is not None:
        if groups is not None:
            raise ValueError(
                "groups and test_groups both describe the rows of X, as there is no "
                "X_test. Pass one of them."
            )
        groups = test_groups
    data = make_dataset(
        X, y, is_classifier=is_classifier, pairwise=False, groups=groups
    )
    # The new rows may lack some of the model's classes.
    classes = np.unique(estimator.classes_) if is_classifier else None
    weights = None if has_test_rows else sample_weight
    index = data.target.index
    target = make_targets(y, classes, sample_weight=weights, groups=groups, index=index)
    data = replace(data, classes=classes, target=target)
    evaluation = EvaluationData(data.X, target)
    if has_test_rows:
        evaluation = make_evaluation(
            data, X_test, y_test, None, sample_weight, test_groups
        )
    models = [EstimatorTemplate(estimator, data)]
    return Problem(models, data, evaluation, make_options(**options))


def plan_test_estimate(
    problem: Problem, metric: Any, group_labels: Any, **scoring: Any
) -> TestRowsPlan:
    """Validate the test rows. ``scoring`` is passed to ``resolve_metrics``."""
    target = get_scored_rows(problem).target
    if problem.evaluation.is_out_of_bag or not target.weights.any():
        raise ValueError(
            "X_test holds only training rows, so its score would be the training "
            "score. Pass new rows, or omit X_test and y_test to cross-validate."
        )
    metrics = resolve_metrics(metric, problem, **scoring)
    if unseen_count := _count_unseen_labels(target):
        assert problem.data.classes is not None
        for each in metrics:
            if not (isinstance(each, MeanLoss) and isinstance(each.loss, ZeroOne)):
                raise ValueError(
                    f"{unseen_count} test rows have labels outside the model's classes "
                    f"{problem.data.classes[:10].tolist()}, which metric={each.name!r} "
                    "cannot score. Recode or drop those rows, or use 'accuracy'."
                )
    labels = None if group_labels is None else np.array(group_labels).reshape(-1)
    return TestRowsPlan(problem, metrics, labels)


def _count_unseen_labels(target: Targets) -> int:
    return int(np.sum((target.y == target.n_classes)[target.weights > 0]))


def drop_test_rows(problem: Problem) -> Problem:
    """Evaluate the training rows, with their fit weights if the test rows have any."""
    weights = None if np.ptp(problem.evaluation.target.weights) else 1
    evaluation = make_oob_evaluation(problem.data, sample_weight=weights)
    return replace(problem, evaluation=evaluation)


def add_test_estimates(
    builder: ReportBuilder,
    test_plan: TestRowsPlan,
    plan: RiskPlan,
    fitted: Any,
    confidence_level: float | None,
) -> None:
    problem = test_plan.problem
    metrics = test_plan.metrics
    classes = problem.data.classes
    rows = get_scored_rows(problem)
    target = rows.target
    responses = get_responses(metrics, problem.model)
    response = select_response(problem)
    requested = dict.fromkeys([*responses, response])
    unscored = predict_rows(fitted, problem.data, rows.X, requested)
    predictions = {name: unscored[name] for name in responses}
    _describe_test_rows(builder, test_plan, plan)
    if (
        confidence_level
        and target.groups is None
        and is_sorted_time_index(target.index)
    ):
        confidence_level = None
        builder.add_note(
            "no_interval",
            "test has no interval, as its rows have a sorted time index and may be "
            "dependent. Pass periods such as weeks as test_groups or, for independent "
            "rows, drop the index.",
        )
    result = score_test_predictions(metrics, predictions, rows, confidence_level)
    builder.add_held_out_scores(metrics, result)
    builder.attributes["_predictions"] = RowPredictions(
        "test",
        response,
        unscored[response],
        np.arange(len(target)),
        target,
        classes,
        plan.positive_code,
    )
    if test_plan.group_labels is not None:
        overall = builder.get_estimates("test")
        scorer = SubsetScorer(
            metrics, rows, overall, plan.positive_code, confidence_level
        )
        builder.attributes["by_group"] = scorer.score_groups(
            lambda source: [PredictionSets.from_fits(source, [predictions])],
            test_plan.group_labels,
        )


def _describe_test_rows(
    builder: ReportBuilder, test_plan: TestRowsPlan, plan: RiskPlan
) -> None:
    problem = test_plan.problem
    target = problem.evaluation.target
    details = describe_targets(target.y, problem.data.classes, target.groups)
    builder.add_note("test_rows", " ".join([f"test: {len(target)} rows.", *details]))
    builder.notes += describe_metrics(test_plan.metrics, problem)
    if count := len(problem.evaluation.get_evaluated_training_rows()):
        builder.add_note("overlap", f"test omits {count} rows that are training rows.")
    if count := _count_unseen_labels(target):
        builder.add_warning(
            "unseen_labels",
            f"{count} test rows have labels outside the model's classes, and count as "
            "errors.",
        )
    if plan.methods and any(isinstance(m, WithinGroups) for m in plan.metrics):
        builder.add_note("overall", "test ranks its rows overall, not within groups.")
