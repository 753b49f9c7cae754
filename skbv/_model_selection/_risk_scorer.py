"""The scorer of a risk estimate on the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skbv._data._evaluation import make_evaluation
from skbv._data._rows import count_rows, take_rows
from skbv._decomposition._methods import get_method
from skbv._estimator import BiasVarianceEstimator, get_full_fit, get_training_record
from skbv._metrics._positive_class import encode_pos_label
from skbv._metrics._resolve import CALIBRATION_METRICS, check_metric
from skbv._metrics._routing import name_metrics, route_params
from skbv._model_selection._base_scorer import BaseScorer
from skbv._model_selection._folds import score_fit
from skbv._model_selection._leaks import (
    MeanError,
    check_no_leak,
    get_leak_check_method,
    get_mean_error,
    get_out_of_bag_error,
    make_earlier_steps_error,
)
from skbv._model_selection._scorer_data import ScorerData, make_scorer_data
from skbv._problem._options import make_options
from skbv._resampling._plans import Split
from skbv._resampling._splits import is_full_sample_split
from skbv._risk._estimate import compute_risk_report
from skbv._risk._planning import BOOTSTRAP_METHODS, RISK_METHODS, plan_risk_estimates
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._validation import check_choice
from skbv.losses import LOSSES, Loss

_NO_DIRECTION_MESSAGE = (
    "A calibration slope or intercept is not better when higher, so a search cannot "
    "maximize it. Use metric='brier' or 'log_loss', or call estimate_risk."
)


@dataclass(repr=False, eq=False, kw_only=True)
class _RiskScorer(BaseScorer):
    metric: Any
    pos_label: Any

    factory_name = "make_risk_scorer"
    printed_fields = ("metric", "pos_label")
    wrapper_arguments = ", risk={name!r}"

    def _score_wrapper(
        self,
        wrapper: BiasVarianceEstimator,
        steps: list[Any],
        X: Any,
        y: Any,
        weights: Any,
    ) -> float:
        if steps:
            raise make_earlier_steps_error("risk_ is estimated on the training rows")
        if self.name not in getattr(wrapper, "risk_", ()):
            raise self._make_usage_error(
                f"The estimator was not fitted with risk={self.name!r}."
            )
        if self.pos_label is not None and self.pos_label != getattr(
            wrapper, "pos_label", None
        ):
            raise ValueError(
                f"The scorer has pos_label={self.pos_label!r}, but the estimator has "
                f"pos_label={wrapper.pos_label!r}. Give the estimator that label."
            )
        report = wrapper.risk_
        metric_name = self._find_metric_name(wrapper)
        if self.name != "empirical":
            self._check_fold(wrapper, X, y, weights)
        greater_is_better = report.greater_is_better
        if metric_name != report.metric:
            is_loss = isinstance(self.metric, Loss) or self.metric in list(LOSSES)
            greater_is_better = not is_loss
        return _orient_score(report[self.name, metric_name].value, greater_is_better)

    def _find_metric_name(self, wrapper: BiasVarianceEstimator) -> str:
        """Return the name that the scorer's metric has in ``risk_``."""
        report = wrapper.risk_
        metrics = [metric for _, metric in name_metrics(wrapper.metric)]
        # A search clones the wrapper's scorers, and a clone equals only in its repr.
        for metric, name in zip(metrics, report.metrics, strict=True):
            if self.metric == "auto" or repr(metric) == repr(self.metric):
                return name
        if getattr(self.metric, "name", self.metric) == report.metric:
            return report.metric
        raise ValueError(
            f"The scorer has metric={self.metric!r}, but risk_ is in "
            f"{', '.join(map(repr, report.metrics))}. Give the estimator that metric."
        )

    def _check_fold(
        self, wrapper: BiasVarianceEstimator, X: Any, y: Any, weights: Any
    ) -> None:
        """Use the fold's test rows to detect a leak in ``risk_``."""
        record = get_training_record(wrapper)
        evaluation = record.make_evaluation(X, y)
        if evaluation.is_out_of_bag:
            return
        if record.target.groups is None and record.has_repeats(evaluation):
            raise ValueError(
                "The fold's training rows hold repeats, as with cv=Bootstrap(), and "
                "those leak into risk_. Give the scorer X, y and cv, or use folds "
                "without repeats."
            )
        name = get_leak_check_method(wrapper.method)
        method = get_method(name, record.classes is not None)
        if wrapper.risk_.metric == method.get_loss().name:
            score = score_fit(get_full_fit(wrapper), method, X, y, weights)
            estimate = wrapper.risk_[self.name]
            outer = MeanError(score.value, score.standard_error)
            inner = MeanError(estimate.value, estimate.standard_error)
        elif hasattr(wrapper, "decomposition_"):
            result = wrapper.decompose_(X, y, method=name, sample_weight=weights)
            outer = get_mean_error(result)
            inner = get_out_of_bag_error(wrapper, name, result.method)
        else:
            return
        check_no_leak(outer, inner, [], X, y)

    def _score_fold(
        self, fitted: Any, data: ScorerData, split: Split, X: Any, y: Any, weights: Any
    ) -> float:
        train, rows = split
        fit_params, score_params = route_params(data.params, self.metric, [fitted])
        problem = self._make_problem(fitted, data, split, weights, fit_params)
        if not is_full_sample_split(train, rows):  # Test rows play no part.
            problem = replace(problem, evaluation=make_evaluation(problem.data))
        for key, value in score_params.items():
            if np.ndim(value) and count_rows(value) == count_rows(data.X):
                score_params[key] = take_rows(value, train)
        metric = self.metric
        if metric == "auto":
            metric = "squared_error" if problem.data.classes is None else "zero_one"
        plan = plan_risk_estimates(
            problem,
            (self.name,),
            metric,
            pos_label=self.pos_label,
            score_params=score_params,
        )
        report = compute_risk_report(problem, plan, None, fitted)
        return _orient_score(report[self.name].value, report.greater_is_better)


def _orient_score(value: float, greater_is_better: bool | None) -> float:
    """Return the value with the sign by which greater is better."""
    if greater_is_better is None:
        raise ValueError(_NO_DIRECTION_MESSAGE)
    return value if greater_is_better else -value


@expand_shared_parameters
def make_risk_scorer(
    method: str = "loo",
    *,
    metric: Any = "auto",
    pos_label: Any = None,
    X: Any = None,
    y: Any = None,
    cv: Any = None,
    n_resamples: int | str = 100,
    resampling: Any = "auto",
    groups: Any = None,
    params: Mapping[str, Any] | None = None,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Any:
    """Make a scorer from a risk estimate on the training rows. Losses are negated.

    Without data, it reads ``risk_`` of a :class:`BiasVarianceEstimator`. With
    ``X``, ``y`` and ``cv``, it estimates on the training rows of the fold that it
    is given. Test rows play no part, so ``cv=FullSample()`` is the usual choice.

    Parameters
    ----------
    method : str, default="loo"
        One of the methods of :func:`estimate_risk`. All but ``"empirical"`` shuffle
        the training rows, so ``cv`` must treat the rows or groups as exchangeable.
    metric : str, loss or scorer, default="auto"
        A loss from :mod:`skbv.losses` or its name, or a scikit-learn scorer or its
        name. ``"auto"`` is a wrapped model's first metric, and otherwise zero-one loss
        or squared error: the candidates of a search may differ in their objectives,
        and must be scored alike.
    {pos_label}
    X, y : array-like, default=None
        The rows that the search is fitted on. They go together with ``cv``.
    cv : int, splitter or iterable of (train, test), default=None
        The search's folds. Pass ``scorer.cv`` to the search. This form of the scorer
        does not support ``learning_curve``.
    {n_resamples resampling groups params}
    {algorithm n_jobs}
    random_state : int, RandomState or None, default=None
        Seeds the resamples. Even with None, all candidates share the same ones.

    Returns
    -------
    scorer : callable
        To pass as ``scoring``, beside ``error_score="raise"``.

    Notes
    -----
    A wrapped model resamples by its own settings, so the options of resampling are for
    plain models. For those, repeat the search's fit parameters in ``params``. A grid
    that mixes models that split their own rows with others must name ``resampling``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skbv import FullSample, make_risk_scorer
    >>> X, y = load_diabetes(return_X_y=True)
    >>> scorer = make_risk_scorer("loo", X=X, y=y, cv=FullSample())
    >>> grid = {"alpha": [0.01, 1.0]}
    >>> search = GridSearchCV(
    ...     Ridge(), grid, scoring=scorer, cv=scorer.cv, error_score="raise"
    ... )
    >>> search.fit(X, y).best_params_
    {'alpha': 0.01}
    """
    check_choice(method, "method", RISK_METHODS)
    check_metric(metric)
    if metric in CALIBRATION_METRICS:
        raise ValueError(_NO_DIRECTION_MESSAGE)
    options = make_options(
        random_state,
        n_resamples=n_resamples,
        resampling=resampling,
        algorithm=algorithm,
        n_jobs=n_jobs,
    )
    if X is not None and method in BOOTSTRAP_METHODS:
        options.require_resamples()
    data = make_scorer_data(
        X, y, cv, groups=groups, params=params, options=options, risk_methods=[method]
    )
    if data is not None and pos_label is not None:
        encode_pos_label(pos_label, np.unique(data.y))
    return _RiskScorer(
        name=method, options=options, data=data, metric=metric, pos_label=pos_label
    )
