"""The table of decomposition methods, and the method of any metric."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, cast

import numpy as np

from skbv._data._dataset import Dataset
from skbv._data._evaluation import EvaluationData
from skbv._data._rows import take_rows
from skbv._data._targets import Targets
from skbv._decomposition import _zero_one
from skbv._estimators._responses import check_loss
from skbv._estimators._template import EstimatorTemplate
from skbv._metrics._base import Metric, get_scored_rows
from skbv._metrics._losses import MeanLoss
from skbv._metrics._resolve import check_metric, resolve_metrics
from skbv._problem._options import ExecutionOptions
from skbv._problem._problem import Problem
from skbv.losses import LOSSES, Brier, Loss, SquaredError, ZeroOne


@dataclass(frozen=True)
class Method:
    """A decomposition of a ``loss``, or else of a ``metric`` without per-row values.

    Only those of zero-one loss have a ``formula``. ``pairwise`` is true if two
    replicates give an unbiased estimate of its variance. A ``metric`` is bound to the
    evaluated rows, and ``X`` has their features if it passes them to a scorer.
    """

    name: str
    loss: Loss | None
    formula: Callable[[_zero_one.Votes], _zero_one.Terms] | None = None
    pairwise: bool = False
    metric: Metric | None = None
    metric_responses: tuple[str, ...] = ()
    X: Any = field(default=None, compare=False)

    @property
    def responses(self) -> tuple[str, ...]:
        return self.metric_responses if self.loss is None else (self.loss.response,)

    @property
    def supports_disjoint(self) -> bool:
        """A majority vote over new training sets cannot be estimated from one."""
        return self.pairwise or self.formula is None

    def get_loss(self) -> Loss:
        assert self.loss is not None
        return self.loss

    def get_metric(self, class_count: int | None) -> Metric:
        """Return the metric of which ``error`` is ``to_loss``."""
        return self.metric or MeanLoss(
            self.get_loss().name, self.get_loss(), class_count
        )

    def for_model(self, model: EstimatorTemplate) -> Self:
        """Select the model's responses, such as its decision function for the AUC."""
        if self.metric is None:
            return self
        return replace(self, metric_responses=self.metric.get_responses(model))


def _make_method(loss: Loss) -> Method:
    return Method(loss.name, loss, pairwise=isinstance(loss, SquaredError | Brier))


METHODS = {
    name: Method(name, ZeroOne(), formula, pairwise=name == "kohavi_wolpert")
    for name, formula in _zero_one.FORMULAS.items()
} | {name: _make_method(loss) for name, loss in LOSSES.items() if loss != ZeroOne()}


def is_scorer(method: Any) -> bool:
    """Tell a scorer or its name from a loss or a name in ``METHODS``. Reject others."""
    if isinstance(method, Loss):
        return False
    if isinstance(method, str) and method in ("auto", *METHODS):
        return False
    try:
        check_metric(method)
    except ValueError as error:
        if callable(method) and not isinstance(method, type):
            raise
        names = ", ".join(map(repr, ["auto", *METHODS]))
        raise ValueError(
            f"method={method!r} is unknown. Choose one of {names}, a loss "
            "from skbv.losses, a name from sklearn.metrics.get_scorer_names(), or "
            "make_scorer(function)."
        ) from error
    return True


def get_method(method: Any, is_classifier: bool) -> Method:
    """Look up a method by its name or its loss. ``"auto"`` is the task's default."""
    if isinstance(method, ZeroOne):
        return METHODS["kohavi_wolpert"]
    if isinstance(method, Loss):
        return _make_method(method)
    default = "kohavi_wolpert" if is_classifier else "squared_error"
    return METHODS[default if method == "auto" else method]


class _Model(NamedTuple):
    """All that a metric reads of a template. The estimator may be fitted."""

    estimator: Any


def resolve_method(
    method: Any,
    estimator: Any,
    classes: np.ndarray | None,
    rows: EvaluationData,
    *,
    pos_label: Any = None,
    groups: np.ndarray | None = None,
) -> Method:
    """Look up a method, and raise if it cannot evaluate this estimator on ``rows``.

    ``rows.X`` is None if the features are not available. A scorer that requests
    ``groups`` by metadata routing gets these.
    """
    is_classifier = classes is not None
    if not is_scorer(method):
        resolved = get_method(method, is_classifier)
        check_loss(resolved.get_loss(), estimator, is_classifier, f"{method=}")
        return resolved
    target = rows.target
    data = Dataset(
        np.empty((len(target), 0)) if rows.X is None else rows.X,
        target.y,
        classes,
        target,
        groups,
        row_params={},
        other_params={},
        pairwise=False,
        original_y=None if target.index is None else target.index.to_series(),
    )
    models = [cast(EstimatorTemplate, _Model(estimator))]
    evaluation = EvaluationData(None, target)
    problem = Problem(models, data, evaluation, ExecutionOptions(seed=0))
    try:
        (metric,) = resolve_metrics(method, problem, pos_label=pos_label)
    except Exception as error:
        error.add_note(f"The metric was given as {method=}.")
        if rows.X is None and callable(method):
            error.add_note("The scorer got an X without columns, as none was passed.")
        raise
    if (scorer_method := make_metric_method(metric, problem)) is None:
        raise ValueError(
            f"{method=} is best at an interior value, so it has no bias and variance. "
            "Use a loss or a score, such as 'brier' or 'squared_error'."
        )
    return scorer_method


def make_metric_method(metric: Metric, problem: Problem) -> Method | None:
    """Return the method whose error is ``metric.to_loss`` of the replicates' score.

    A loss keeps its own centroid. A metric whose optimum is an interior value, such
    as the calibration slope, has no terms.
    """
    if isinstance(metric, MeanLoss):
        return get_method(metric.loss, metric.class_count is not None)
    if metric.greater_is_better is None:
        return None
    evaluation = problem.evaluation
    is_reordered = evaluation.is_out_of_bag and evaluation.X is not None
    if is_reordered and (metric.calls_scorer or metric.weights is not None):
        raise ValueError(
            f"X_test holds only training rows, in another order, for which the terms "
            f"of metric={metric.name!r} are not available. Omit X_test and y_test."
        )
    # The result scores segments later, so it must not share the caller's features.
    X = get_scored_rows(problem).X
    X = take_rows(X, slice(None)) if metric.calls_scorer else None
    return Method(metric.name, None, metric=metric, X=X).for_model(problem.model)


def accepts_truth(method: Method, target: Targets) -> bool:
    """Tell whether the method has a noise term, if ``target.truth`` needs one."""
    if method.name != "kong_dietterich" or target.truth is None:
        return True
    return bool(target.truth.max(axis=1).min() == 1)
