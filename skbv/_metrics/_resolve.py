"""From a ``metric`` argument to metrics."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from skbv._data._evaluation import EvaluationData
from skbv._data._rows import count_rows
from skbv._estimators._components import get_final_step, iter_components
from skbv._estimators._objective import find_objective
from skbv._estimators._task import is_search, unwrap_frozen
from skbv._metrics._base import Metric, get_scored_rows
from skbv._metrics._calibration import (
    CalibrationIntercept,
    CalibrationSlope,
    ObservedExpectedRatio,
)
from skbv._metrics._classwise import ClassWise, Specificity
from skbv._metrics._description import describe_data
from skbv._metrics._grouped import adapt_to_groups
from skbv._metrics._losses import (
    MeanLoss,
    NegativeRootMeanSquaredError,
    RootMeanSquaredError,
    RSquared,
)
from skbv._metrics._positive_class import (
    encode_pos_label,
    make_missing_label_error,
    set_positive_class,
)
from skbv._metrics._probes import identify_scorer, make_probes
from skbv._metrics._ranking import AUC, SCORE_RESPONSES, AveragePrecision
from skbv._metrics._routing import (
    get_requested_keys,
    get_requested_weights,
    name_metrics,
)
from skbv._metrics._scorer import ScorerMetric
from skbv._metrics._scores import score_predictions
from skbv._problem._problem import Problem
from skbv.losses import LOSSES, AbsoluteError, Loss, Pinball

CALIBRATION_METRICS = (
    "calibration_slope",
    "calibration_intercept",
    "observed_expected_ratio",
)
_CLASS_RANKING_SCORERS = (
    "average_precision",
    "roc_auc",
    "roc_auc_ovo",
    "roc_auc_ovo_weighted",
    "roc_auc_ovr",
    "roc_auc_ovr_weighted",
)
# These need no probes, which saves time where a fast path makes the fits nearly free.
_NEGATED_LOSSES = {
    "accuracy": "zero_one",
    "neg_brier_score": "brier",
    "neg_log_loss": "log_loss",
    "neg_mean_squared_error": "squared_error",
    "neg_mean_absolute_error": "absolute_error",
}
_MAKE_SCORER_ADVICE = (
    "A scorer takes (estimator, X, y) and asks the estimator for predictions. For a "
    "function of targets and predictions, pass sklearn.metrics.make_scorer(function), "
    "with greater_is_better=False for a loss."
)


def check_metric(metric: Any) -> None:
    """Reject anything that is not a single metric. It needs no data."""
    names = ("auto", *LOSSES, "rmse", "specificity", *CALIBRATION_METRICS)
    if isinstance(metric, Loss) or (
        isinstance(metric, str) and (metric in names or metric in get_scorer_names())
    ):
        return
    if not callable(metric) or isinstance(metric, type):
        raise ValueError(
            f"metric={metric!r} is unknown. Choose one of {list(names)}, a loss from "
            "skbv.losses, a name from sklearn.metrics.get_scorer_names(), or "
            "make_scorer(function)."
        )
    if not _accepts_arguments(metric, 3):
        raise _make_not_a_scorer_error(_get_name(metric))


def resolve_metrics(
    metric: Any,
    problem: Problem,
    *,
    pos_label: Any = None,
    score_params: Mapping[str, Any] | None = None,
) -> list[Metric]:
    """Return the metrics in one metric, a list or a dict, checked for the models.

    They are bound to the problem's scored rows. ``score_params`` is the second result
    of ``route_params``.
    """
    positive_code = encode_pos_label(pos_label, problem.data.classes)
    metrics = []
    for name, value in name_metrics(metric):
        resolved = _resolve_metric(value, problem, positive_code, score_params or {})
        if name is not None:
            resolved = replace(resolved, name=name)
        if problem.evaluation.is_out_of_bag and problem.data.has_user_groups:
            resolved = adapt_to_groups(resolved, problem.data.target)
        for model in problem.models:
            resolved.get_responses(model)
        if isinstance(resolved, MeanLoss):
            target = resolved.apply_weights(get_scored_rows(problem)).target
            resolved.loss.check_domain(target.y[target.weights > 0], "y")
        metrics.append(resolved)
    names = [resolved.name for resolved in metrics]
    if not names or len(set(names)) < len(names):
        raise ValueError(
            f"metric must hold one or more metrics with different names; got {names}. "
            "A dict can name them."
        )
    return metrics


def score_constant_prediction(metric: Metric, problem: Problem) -> float:
    """Return the score of the constant that fits the training rows best.

    That is the class proportions, or the mean, median or quantile that suits the loss.
    """
    target = problem.data.target
    fractions = target.weights / target.weights.sum()
    loss = metric.loss if isinstance(metric, MeanLoss) else None
    if target.n_classes is not None:
        prior = np.bincount(target.y, fractions, target.n_classes)
        constants = {
            "predict": prior.argmax(),
            "predict_proba": prior,
            "decision_function": prior @ [-1, 1] if len(prior) == 2 else prior,
        }
    elif isinstance(loss, AbsoluteError | Pinball):
        level = loss.quantile if isinstance(loss, Pinball) else 0.5
        quantile = np.quantile(
            target.y, level, axis=0, weights=target.weights, method="inverted_cdf"
        )
        constants = {"predict": quantile}
    else:
        constants = {"predict": fractions @ target.y}
    rows = get_scored_rows(problem)
    predictions = {k: np.repeat([v], len(rows.target), 0) for k, v in constants.items()}
    return score_predictions(metric, predictions, rows).value


def _resolve_metric(
    metric: Any,
    problem: Problem,
    positive_code: int | None,
    score_params: Mapping[str, Any],
) -> Metric:
    check_metric(metric)
    target = problem.data.target
    class_count = target.n_classes
    match metric:
        case "auto":
            return _resolve_auto(problem, positive_code, score_params)
        case str() if metric in CALIBRATION_METRICS:
            return _resolve_calibration(metric, problem, positive_code)
        case "rmse":
            if class_count is not None:
                raise ValueError(
                    "metric='rmse' is for regressors, but the model is a classifier. "
                    "Use 'brier', the mean squared error of its probabilities."
                )
            return RootMeanSquaredError(metric)
        case "specificity":
            return _resolve_specificity(problem, positive_code)
        case str() if class_count is None and metric in _CLASS_RANKING_SCORERS:
            raise ValueError(
                f"metric={metric!r} is not supported for a regressor: it ranks the "
                "rows of a classifier's classes. For a binary outcome, use a "
                "classifier, such as LogisticRegression. For a numeric one, use 'rmse' "
                "or 'r2'."
            )
        case "roc_auc":
            if class_count != 2:
                raise ValueError(
                    "metric='roc_auc' is for a classifier of two classes. For more "
                    "classes, use 'roc_auc_ovr'. "
                    + " ".join(describe_data(problem.data))
                )
            return AUC(metric)
        case str() if metric in _NEGATED_LOSSES:
            loss = LOSSES[_NEGATED_LOSSES[metric]]
            if loss.for_classes == (class_count is not None):
                return MeanLoss(metric, loss, class_count, greater_is_better=True)
        case str() if metric in LOSSES:
            return MeanLoss(metric, LOSSES[metric], class_count)
        case Loss():
            return MeanLoss(metric.name, metric, class_count)
    return _resolve_scorer(metric, problem, positive_code, score_params)


def _resolve_calibration(
    name: str, problem: Problem, positive_code: int | None
) -> Metric:
    target = get_scored_rows(problem).target
    if target.n_classes not in (None, 2) or target.y.ndim > 1:
        raise ValueError(
            f"metric={name!r} is for two classes or one numeric output. Use 'brier', "
            "'log_loss' or 'squared_error'."
        )
    is_logistic = target.n_classes == 2
    if name == "calibration_slope":
        # Folds are stratified by class, but each has its own mean of a numeric target.
        return CalibrationSlope(name, is_logistic, has_fold_intercepts=not is_logistic)
    if is_logistic and positive_code is None:
        positive_code = 1
    if name == "calibration_intercept":
        return CalibrationIntercept(name, is_logistic, positive_code=positive_code)
    if (minimum := target.y[target.weights > 0].min()) < 0:
        raise ValueError(
            f"metric={name!r} requires targets >= 0; got {minimum:g}. Use "
            "'calibration_intercept', the difference of observed and expected."
        )
    return ObservedExpectedRatio(name, is_logistic, positive_code=positive_code)


def _resolve_specificity(problem: Problem, positive_code: int | None) -> Metric:
    classes = problem.data.classes
    labels = [] if classes is None else classes.tolist()
    if len(labels) != 2:
        actual = f"{len(labels)} classes" if labels else "a numeric target"
        raise ValueError(
            f"metric='specificity' requires two classes, but y has {actual}. For more "
            "classes, use 'recall_macro'."
        )
    if positive_code is None:
        if 1 not in labels:
            raise make_missing_label_error("specificity", labels)
        positive_code = labels.index(1)
    return Specificity("specificity", 2, 1, positive_code=positive_code)


def _resolve_auto(
    problem: Problem, positive_code: int | None, score_params: Mapping[str, Any]
) -> Metric:
    """Return the models' common search scoring, or objective, or else the default."""
    is_regression = problem.data.classes is None
    estimators = [unwrap_frozen(model.estimator) for model in problem.models]
    preferences = [
        _find_search_scoring(estimator)
        or (find_objective(estimator) if is_regression else None)
        for estimator in estimators
    ]
    metric = preferences[0]
    # A search clones its scorer, so equal ones are not the same object.
    if metric is not None and len(set(map(repr, preferences))) == 1:
        # A search's callable may read what predictions do not give, such as coef_.
        with suppress(*[] if isinstance(metric, str | Loss) else [Exception]):
            return _resolve_metric(metric, problem, positive_code, score_params)
    default = "squared_error" if is_regression else "zero_one"
    return _resolve_metric(default, problem, None, {})


def _find_search_scoring(estimator: Any) -> Any:
    """Return the scoring by which a search selects its best candidate, if any."""
    params = next(iter_components(get_final_step(estimator))).params
    if not is_search(params):
        return None
    scoring = params.get("scoring")
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, Mapping):
        return scoring.get(params.get("refit"))
    return scoring


def _resolve_scorer(
    metric: Any,
    problem: Problem,
    positive_code: int | None,
    score_params: Mapping[str, Any],
) -> Metric:
    name = _get_name(metric)
    data = problem.data
    rows = get_scored_rows(problem)
    is_builtin = isinstance(metric, str)
    weights = get_requested_weights(metric, score_params, rows.target.weights)
    target = rows.target if weights is None else replace(rows.target, weights=weights)
    # Test rows may have labels that the models never saw, which no scorer can be given.
    if target.n_classes is not None and target.y.max() == target.n_classes:
        target = replace(target, y=target.y % target.n_classes)
    probes = make_probes(EvaluationData(rows.X, target), samples_rows=is_builtin)
    row_metadata, other_metadata = _get_metadata(metric, problem, score_params)
    scorer = ScorerMetric(
        name,
        scorer=get_scorer(metric),
        example=probes.plausible,
        labels=data.classes,
        original_y=_get_original_y(problem) if not is_builtin else None,
        row_metadata=row_metadata,
        other_metadata=other_metadata,
        weights=weights,
    )
    labels = [] if data.classes is None else data.classes.tolist()
    is_binary = len(labels) == 2
    has_default_label = is_binary and positive_code is None and 1 in labels
    if is_binary and not has_default_label:
        scorer = set_positive_class(scorer, positive_code, is_builtin=is_builtin)
    try:
        responses = scorer.get_responses(problem.model)
    except Exception as error:
        if _accepts_arguments(metric, 2):
            raise ValueError(
                f"metric={name} raised {error!r}. {_MAKE_SCORER_ADVICE}"
            ) from error
        error.add_note(
            " ".join([f"It was raised by metric={name!r}.", *describe_data(data)])
        )
        raise
    if not responses:
        raise _make_not_a_scorer_error(name)
    candidates = _iter_candidates(name, target.n_classes, responses)
    resolved = identify_scorer(scorer, probes, candidates)
    if resolved.calls_scorer and (target.y != rows.target.y).any():
        raise ValueError(
            f"y_test has labels that are not in y, which metric={name!r} cannot score. "
            "Drop their rows, or use 'accuracy'."
        )
    if has_default_label and isinstance(resolved, ScorerMetric):
        # A vectorized metric knows its positive class without these extra calls.
        resolved = set_positive_class(resolved, None, is_builtin=is_builtin)
    return replace(resolved, weights=weights)


def _get_original_y(problem: Problem) -> Any:
    """Return a pandas object with the index of the scored targets, if they have one."""
    original = problem.data.original_y
    index = problem.evaluation.target.index
    if original is None or problem.evaluation.is_out_of_bag:
        return original
    return None if index is None else original.iloc[:0].reindex(index)


def _get_metadata(
    scorer: Any, problem: Problem, score_params: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the requested metadata that follows the rows, and the rest."""
    available = {"groups": problem.data.groups, **score_params}
    row_metadata = {}
    other_metadata = {}
    for name, key in get_requested_keys(scorer).items():
        if name == "sample_weight" or (value := available.get(key)) is None:
            continue
        if not np.ndim(value) or count_rows(value) != len(problem.data):
            other_metadata[name] = value
        elif get_scored_rows(problem).X is problem.data.X:
            row_metadata[name] = value
        else:
            raise ValueError(
                f"metric={scorer!r} requests {key!r}, which describes the training "
                "rows, but X_test is scored. Have the scorer read it from X or y.index."
            )
    return row_metadata, other_metadata


def _iter_candidates(
    name: str, class_count: int | None, responses: tuple[str, ...]
) -> Iterator[Metric]:
    """Yield the vectorized metrics that a scorer might equal."""
    for loss in LOSSES.values():
        if loss.for_classes == (class_count is not None) and loss.response in responses:
            yield MeanLoss(name, loss, class_count, greater_is_better=True)
    codes = (1, 0) if class_count == 2 else ()
    if class_count is None:
        yield RSquared(name)
        yield NegativeRootMeanSquaredError(name)
    elif responses == ("predict",):
        for recall_weight, code in product((1, 0.5, 0), (None, *codes)):
            yield ClassWise(name, class_count, recall_weight, positive_code=code)
    elif responses[-1] != "predict":
        preferred = tuple(dict.fromkeys([responses[-1], *SCORE_RESPONSES]))
        yield AUC(name, preferred)
        for code in codes or [None]:
            yield AveragePrecision(name, preferred, positive_code=code)


def _make_not_a_scorer_error(name: str) -> ValueError:
    return ValueError(f"metric={name} is not a scorer. {_MAKE_SCORER_ADVICE}")


def _accepts_arguments(function: Any, argument_count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * argument_count)
    except TypeError, ValueError:
        return False
    return True


def _get_name(metric: Any) -> str:
    if isinstance(metric, str):
        return metric
    return getattr(metric, "__name__", None) or repr(metric)
