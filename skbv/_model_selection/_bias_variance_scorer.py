"""The scorer of a decomposition's terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from skbv._data._evaluation import EvaluationData
from skbv._data._rows import check_rows, take_rows
from skbv._data._targets import make_targets
from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._driver import decompose_models, resolve_methods
from skbv._decomposition._methods import is_scorer, resolve_method
from skbv._estimator import BiasVarianceEstimator, get_full_fit, get_training_record
from skbv._estimators._components import apply_transformers
from skbv._estimators._fitted import FittedReplicate
from skbv._model_selection._base_scorer import BaseScorer
from skbv._model_selection._folds import compute_model_error
from skbv._model_selection._leaks import (
    check_no_leak,
    get_leak_check_method,
    get_mean_error,
    get_out_of_bag_error,
    make_earlier_steps_error,
)
from skbv._model_selection._scorer_data import ScorerData, make_scorer_data
from skbv._problem._options import make_options
from skbv._resampling._plans import Split
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._validation import check_choice


@dataclass(repr=False, eq=False, kw_only=True)
class _BiasVarianceScorer(BaseScorer):
    variance_weight: float
    method: Any
    pos_label: Any
    debias: bool | None

    factory_name = "make_bias_variance_scorer"
    printed_fields = ("variance_weight", "method")

    def _score_wrapper(
        self,
        wrapper: BiasVarianceEstimator,
        steps: list[Any],
        X: Any,
        y: Any,
        weights: Any,
    ) -> float | dict[str, float]:
        record = get_training_record(wrapper)
        # A step may transform its input in place, so it gets a copy.
        features = apply_transformers(steps, take_rows(check_rows(X, "X"), slice(None)))
        is_training = record.make_evaluation(features, y).is_out_of_bag
        # A step may encode its training rows differently from new ones.
        if steps and (is_training or record.has_targets(y)):
            raise make_earlier_steps_error("The rows to score are the training rows")
        method = wrapper.method if self.method == "auto" else self.method
        decompose = partial(
            wrapper.decompose_, features, y, sample_weight=weights, debias=self.debias
        )
        pos_label = wrapper.pos_label if self.pos_label is None else self.pos_label
        result = decompose(method=method, pos_label=pos_label)
        if hasattr(wrapper, "decomposition_") and not is_training:
            checked = get_leak_check_method(method)
            outer = result if checked is method else decompose(method=checked)
            inner = get_out_of_bag_error(wrapper, checked, outer.method)
            check_no_leak(get_mean_error(outer), inner, steps, X, y)
        if self.name != "all":
            return self._compute_scores(result)[f"neg_{self.name}"]
        target = make_targets(y, record.classes, sample_weight=weights, X=features)
        rows = EvaluationData(check_rows(features, "X"), target)
        resolved = resolve_method(
            method, wrapper.estimator_, record.classes, rows, pos_label=pos_label
        )
        fitted = get_full_fit(wrapper)
        model_error = compute_model_error(fitted, resolved, features, y, weights)
        return self._compute_scores(result) | {"neg_model_error": -model_error}

    def _score_fold(
        self, fitted: Any, data: ScorerData, split: Split, X: Any, y: Any, weights: Any
    ) -> float | dict[str, float]:
        problem = self._make_problem(fitted, data, split, weights, data.params)
        (method,) = resolve_methods([self.method], problem, self.pos_label)
        scores = self._compute_scores(
            decompose_models(problem, [method])[0][method.name]
        )
        if self.name != "all":
            return scores[f"neg_{self.name}"]
        replicate = FittedReplicate(fitted, problem.data)
        model_error = compute_model_error(replicate, method, X, y, weights)
        return scores | {"neg_model_error": -model_error}

    def _compute_scores(self, result: Decomposition) -> dict[str, float]:
        penalty = self.variance_weight * result.variance
        return {
            "neg_error": -(result.noise + result.bias + penalty),
            "neg_bias": -result.bias,
            "neg_variance": -result.variance,
        }


@expand_shared_parameters
def make_bias_variance_scorer(
    term: str,
    *,
    variance_weight: float = 1.0,
    X: Any = None,
    y: Any = None,
    cv: Any = None,
    method: Any = "auto",
    pos_label: Any = None,
    n_resamples: int | str = 100,
    resampling: Any = "auto",
    groups: Any = None,
    params: Mapping[str, Any] | None = None,
    debias: bool | None = None,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Any:
    """Make a scorer of error, bias or variance. Greater is better, so it negates.

    Without data, it reads the replicates of a :class:`BiasVarianceEstimator`. With
    ``X``, ``y`` and ``cv``, it resamples the training rows of the fold that it is
    given. Training rows are decomposed out of bag. See :doc:`/model_selection`.

    Parameters
    ----------
    term : {"error", "bias", "variance", "all"}
        ``"error"`` scores ``-(noise + bias + variance_weight * variance)``.
        ``"all"`` gives a dict of ``neg_error``, ``neg_bias``, ``neg_variance`` and
        ``neg_model_error``, the fitted model's own loss on the rows.
    variance_weight : float, default=1.0
        Above 1, a search prefers the more stable model.
    X, y : array-like, default=None
        The rows that the search is fitted on. They go together with ``cv``.
    cv : int, splitter or iterable of (train, test), default=None
        The search's folds. Pass ``scorer.cv`` to the search. This form of the scorer
        does not support ``learning_curve``.
    method : str, loss or scorer, default="auto"
        One of the :ref:`methods <methods>`, a loss from :mod:`skbv.losses`, or a
        scikit-learn scorer or its name. ``"auto"`` is a wrapped model's own, and
        otherwise ``"kohavi_wolpert"`` or ``"squared_error"``.
    {pos_label n_resamples resampling groups params}
    debias : bool, default=None
        Correct for the finite number of replicates. By default, a wrapped model's own
        setting, and otherwise True.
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
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from skbv import make_bias_variance_scorer
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(100, random_state=0)
    >>> scorer = make_bias_variance_scorer("variance", X=X, y=y, cv=3)
    >>> model, grid = KNeighborsRegressor(), {"n_neighbors": [1, 20]}
    >>> search = GridSearchCV(
    ...     model, grid, scoring=scorer, cv=scorer.cv, error_score="raise"
    ... )
    >>> search.fit(X, y).best_params_
    {'n_neighbors': 20}
    """
    check_choice(term, "term", ("error", "bias", "variance", "all"))
    if not (isinstance(variance_weight, Real) and 0 <= variance_weight < np.inf):
        raise ValueError(
            f"variance_weight must be a finite number >= 0; got {variance_weight!r}."
        )
    is_scorer(method)  # It rejects an unknown method.
    options = make_options(
        random_state,
        n_resamples=n_resamples,
        resampling=resampling,
        debias=True if debias is None else debias,
        algorithm=algorithm,
        n_jobs=n_jobs,
    )
    if X is not None:
        options.require_resamples()
    return _BiasVarianceScorer(
        name=term,
        options=options,
        data=make_scorer_data(X, y, cv, groups=groups, params=params, options=options),
        variance_weight=variance_weight,
        method=method,
        pos_label=pos_label,
        debias=debias,
    )
