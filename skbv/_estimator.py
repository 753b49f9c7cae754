"""The wrapper that fits a model together with its replicates."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import (
    UNUSED,
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skbv._data._evaluation import EvaluationData, TrainingRecord, make_oob_evaluation
from skbv._data._predictions import Accumulator
from skbv._data._rows import check_rows
from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._driver import resolve_methods
from skbv._decomposition._methods import Method, resolve_method
from skbv._decomposition._scheme import Scheme, make_scheme
from skbv._engine._engine import run_resamples
from skbv._engine._out_of_bag import OutOfBagPredictions
from skbv._engine._stored import ResampleIndices, StoredReplicates
from skbv._estimators._fitted import FittedReplicate
from skbv._estimators._responses import RESPONSES, get_available_responses
from skbv._estimators._template import EstimatorWrapper
from skbv._problem._options import DEFAULT_RESAMPLE_COUNT
from skbv._problem._planning import make_full_size_error
from skbv._problem._problem import Problem, make_problem
from skbv._risk._estimate import compute_risk_report
from skbv._risk._planning import check_risk_methods, plan_risk_estimates
from skbv._stability import Stability, measure_stability
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._validation import check_choice, check_flag
from skbv._utils._warnings import preserve_warning_filters
from skbv.losses import ZeroOne

_DELEGATED_METHODS = (*RESPONSES, "predict_log_proba", "score")


def _estimator_has(name: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), name)


@expand_shared_parameters
class BiasVarianceEstimator(
    EstimatorWrapper, CallbackSupportMixin, MetaEstimatorMixin, BaseEstimator
):
    """A model that also knows its bias and variance.

    It predicts as the wrapped model does. It also fits replicates of that model on
    resamples and keeps them, so that any decomposition is available without a refit.

    Parameters
    ----------
    {estimator method}
    n_resamples : int or "auto", default=100
        The number of replicates, at most 100,000. ``"auto"`` stops once no term's
        Monte Carlo error exceeds its standard error. 0 fits none, for risk estimates
        that need none.
    {resampling}
    oob : bool, default=True
        Whether to evaluate the training rows out of bag.
    risk : str or sequence of str, default=None
        The methods of :func:`estimate_risk` to put in ``risk_``.
    metric : str, loss, scorer, list or dict, default="auto"
        The metrics of ``risk_``, as :func:`estimate_risk` takes them. ``"auto"`` is
        the loss or scorer that ``method`` decomposes.
    {pos_label debias algorithm n_jobs random_state verbose}

    Attributes
    ----------
    estimator_ : estimator
        The model, fitted on all rows.
    decomposition_ : Decomposition
        Out of bag, weighted by the ``sample_weight`` of ``fit``. Needs ``oob=True``,
        and is not set under ``resampling="seed"``, which holds no row out.
    error_, bias_, variance_ : float
        The terms of ``decomposition_``.
    risk_ : RiskReport
        The estimates that ``risk`` names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skbv import BiasVarianceEstimator
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BiasVarianceEstimator(DecisionTreeClassifier(), random_state=0)
    >>> print(f"{model.fit(X, y).bias_:.2f} {model.variance_:.2f}")
    0.03 0.02
    >>> model.decompose_(method="domingos").method
    'domingos'
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__score: ClassVar = {"sample_weight": UNUSED}

    def __init__(
        self,
        estimator: Any,
        *,
        method: Any = "auto",
        n_resamples: int | str = 100,
        resampling: Any = "auto",
        oob: bool = True,
        risk: str | Sequence[str] | None = None,
        metric: Any = "auto",
        pos_label: Any = None,
        debias: bool = True,
        algorithm: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.n_resamples = n_resamples
        self.resampling = resampling
        self.oob = oob
        self.risk = risk
        self.metric = metric
        self.pos_label = pos_label
        self.debias = debias
        self.algorithm = algorithm
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @preserve_warning_filters
    @with_callbacks
    def fit(self, X: Any, y: Any, *, groups: Any = None, **params: Any) -> Self:
        """Fit the model on all rows, and its replicates on resamples.

        Parameters
        ----------
        X, y : array-like
            The training rows, in any form that the model takes.
        groups : array-like, default=None
            Groups, which are resampled whole.
        **params : dict
            Passed to the model's ``fit``. Those with an entry for each row, such as
            ``sample_weight``, follow their rows.

        Returns
        -------
        self : BiasVarianceEstimator
            The fitted estimator.
        """
        context = self._init_callback_context()
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # An interrupted fit must not look like a complete one.
        check_flag(self.oob, "oob")
        problem = make_problem(
            [self.estimator],
            X,
            y,
            groups=groups,
            params=self._route_params("fit", params),
            n_resamples=self.n_resamples,
            resampling=self.resampling,
            debias=self.debias,
            algorithm=self.algorithm,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
            verbose=self.verbose,
        )
        data = problem.data
        (method,) = resolve_methods([self.method], problem, self.pos_label)
        self._scheme: Scheme | None = None
        if self.n_resamples != 0 or problem.options.scheme in (
            None,
            "disjoint",
            "seed",
        ):
            self._scheme = make_scheme(problem)
        risk_plan = None
        if self.risk is not None:
            is_auto = isinstance(self.metric, str) and self.metric == "auto"
            risk_plan = plan_risk_estimates(
                problem,
                check_risk_methods(self.risk, "risk"),
                (method.loss or self.method) if is_auto else self.metric,
                pos_label=self.pos_label,
            )

        estimator = problem.model.fit_all_rows(
            data.with_original_target(y), problem.options.seed, recode=False
        )
        attributes: dict[str, Any] = {"estimator_": estimator}
        self._training = TrainingRecord.from_data(data)
        self._full_fit = FittedReplicate(estimator, data)
        self._replicates: StoredReplicates | None = None
        self._out_of_bag: OutOfBagPredictions | None = None
        if self._scheme is not None:
            attributes |= self._fit_replicates(problem, self._scheme, method)
        if risk_plan is not None:
            attributes["risk_"] = compute_risk_report(
                problem, risk_plan, fitted=estimator, replicates=self._replicates
            )
        self.__dict__.update(attributes)
        context.call_on_fit_task_end(
            estimator=self, X=X, y=y, reconstruction_attributes={}
        )
        return self

    def _fit_replicates(
        self, problem: Problem, scheme: Scheme, method: Method
    ) -> dict[str, Any]:
        """Fit and keep the replicates, and return the out-of-bag attributes."""
        accumulators: list[Accumulator] = []
        # Out-of-bag rows also tell when to stop, and which resamples to redraw.
        has_oob = self.oob and scheme.holds_rows_out
        if not scheme.holds_rows_out:  # Nothing tells "auto" when to stop.
            size = scheme.plan.size or DEFAULT_RESAMPLE_COUNT
            scheme = replace(scheme, plan=replace(scheme.plan, size=size))
        elif self.oob or self.risk or scheme.plan.size is None:
            decomposer = scheme.make_decomposer(
                [method], problem.evaluation, self.debias
            )
            accumulators.append(decomposer)
        if has_oob:
            self._out_of_bag = OutOfBagPredictions(problem, scheme.plan, method.X)
            accumulators.append(self._out_of_bag)
        problem = scheme.prepare_models(problem)
        run = run_resamples(problem, scheme.plan, [accumulators], keep=True)
        output_count = problem.data.target.n_classes or problem.data.y[0].size
        self._replicates = StoredReplicates(run, problem.model.estimator, output_count)
        if not has_oob:
            return {}
        result = decomposer.make_results(run.get_metadata())[method.name]
        return {
            "decomposition_": result,
            "error_": result.error,
            "bias_": result.bias,
            "variance_": result.variance,
        }

    def decompose_(
        self,
        X: Any = None,
        y: Any = None,
        *,
        method: Any = None,
        pos_label: Any = None,
        truth: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        debias: bool | None = None,
    ) -> Decomposition:
        """Decompose the replicates' error, without refitting or changing anything.

        Parameters
        ----------
        X, y : array-like, default=None
            The rows to evaluate. Without them, the training rows are evaluated out
            of bag. So are training rows that are passed here.
        method : str, loss or scorer, default=None
            One of the :ref:`methods <methods>`, a loss from :mod:`skbv.losses`, or a
            scikit-learn scorer or its name. By default, the estimator's own. Pass
            ``X`` and ``y`` for another scorer that reads the features.
        pos_label : int, str or bool, default=None
            The scorer's positive class. By default, the estimator's own.
        truth : array-like, default=None
            The true class probabilities, or the noiseless target, of these rows.
        sample_weight, groups : array-like, default=None
            The weights and groups of these rows. Out of bag, they default to those
            of ``fit``.
        debias : bool, default=None
            Correct for the finite number of replicates. By default, the estimator's
            own.

        Returns
        -------
        result : Decomposition
            The terms, their errors and their values for each row.
        """
        scheme, replicates = self._get_replicates()
        training = self._training
        if X is None and y is None:
            rows = make_oob_evaluation(training, truth, sample_weight, groups)
        else:
            rows = training.make_evaluation(X, y, truth, sample_weight, groups)
        features = rows.X
        if features is None and X is not None:
            features = check_rows(X, "X")
        elif features is None and self._out_of_bag is not None:
            features = self._out_of_bag.X
        resolved = resolve_method(
            self.method if method is None else method,
            self.estimator_,
            training.classes,
            replace(rows, X=features),
            pos_label=self.pos_label if pos_label is None else pos_label,
        )
        debias = self.debias if debias is None else debias
        decomposer = scheme.make_decomposer([resolved], rows, debias)
        # Disjoint subsamples pair the replicates, and so need all rows at once.
        all_rows = scheme.is_disjoint
        if rows.X is None and self._out_of_bag is not None:
            self._out_of_bag.replay(
                decomposer, replicates, rows.target, self.n_jobs, all_rows
            )
        elif X is None:
            raise ValueError(
                "The estimator was fitted with oob=False. Pass rows X and y, or fit it "
                "with oob=True."
            )
        else:
            if rows.X is None:  # They are the training rows, in their order.
                indices = np.arange(len(training.y))
                rows = EvaluationData(check_rows(X, "X"), rows.target, indices)
            replicates.replay([decomposer], rows, self.n_jobs, all_rows=all_rows)
        return decomposer.make_results(replicates.run.get_metadata(rows))[resolved.name]

    def predict_stability(
        self, X: Any, *, threshold: float | None = None, confidence_level: float = 0.95
    ) -> Stability:
        """Tell how far each row's prediction would move on retraining.

        Parameters
        ----------
        X : array-like
            The rows to predict. No labels are needed.
        threshold : float, default=None
            The prediction from which a label is positive: a probability for two
            classes, or an amount for a regressor. By default, the labels are those
            of ``predict``.
        confidence_level : float, default=0.95
            The fraction of the replicates that a row's range holds.

        Returns
        -------
        stability : Stability
            Each row's prediction, its range over the replicates, and its flip rate.
        """
        replicates = self._get_full_size_replicates("predict_stability")
        X = self._training.columns.check(X, "X")
        return measure_stability(
            self._full_fit, replicates, X, threshold, confidence_level, self.n_jobs
        )

    def predict_resamples(
        self, X: Any, *, response_method: str = "predict"
    ) -> np.ndarray:
        """Return every replicate's predictions.

        Parameters
        ----------
        X : array-like
            The rows to predict.
        response_method : str, default="predict"
            ``"predict"``, ``"predict_proba"`` or ``"decision_function"``.

        Returns
        -------
        predictions : ndarray of shape (n_resamples, n_samples, ...)
            Probabilities have a column for each of ``classes_``.
        """
        predictions = self._predict_replicates(X, response_method)
        if response_method == "predict" and self._training.classes is not None:
            return self._training.classes[predictions]
        return predictions

    def predict_aggregate(self, X: Any) -> np.ndarray:
        """Return the replicates' majority vote or mean, as bagging would.

        Parameters
        ----------
        X : array-like
            The rows to predict.

        Returns
        -------
        prediction : ndarray of shape (n_samples, ...)
            A tied vote goes to the first class.
        """
        predictions = self._predict_replicates(X, "predict")
        if self._training.classes is None:
            return predictions.mean(axis=0, dtype=float)
        return self._training.classes[ZeroOne().centre(predictions)]

    def _predict_replicates(self, X: Any, response: str) -> np.ndarray:
        replicates = self._get_full_size_replicates("Predicting with the replicates")
        responses = get_available_responses(self.estimator_)
        check_choice(response, "response_method", responses)
        X = self._training.columns.check(X, "X")
        return replicates.predict(X, response, self.n_jobs)

    def _get_full_size_replicates(self, task: str) -> StoredReplicates:
        scheme, replicates = self._get_replicates()
        if scheme.is_disjoint:
            raise make_full_size_error(task)
        return replicates

    def _get_replicates(self) -> tuple[Scheme, StoredReplicates]:
        check_is_fitted(self)
        if self._scheme is None or self._replicates is None:
            raise ValueError(
                "The estimator was fitted with n_resamples=0, so it has no replicates. "
                "Fit it with n_resamples of at least 2."
            )
        return self._scheme, self._replicates

    def predict(self, X: Any, **params: Any) -> Any:
        """Call ``predict`` of the model fitted on all rows."""
        return self._delegate("predict", X, **params)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> Any:
        """Call ``predict_proba`` of the model fitted on all rows."""
        return self._delegate("predict_proba", X, **params)

    @available_if(_estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Any, **params: Any) -> Any:
        """Call ``predict_log_proba`` of the model fitted on all rows."""
        return self._delegate("predict_log_proba", X, **params)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Any:
        """Call ``decision_function`` of the model fitted on all rows."""
        return self._delegate("decision_function", X, **params)

    @available_if(_estimator_has("score"))
    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Any:
        """Call ``score`` of the model fitted on all rows."""
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        return self._delegate("score", X, y, **params)

    def _delegate(self, name: str, /, *args: Any, **params: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.estimator_, name)(*args, **self._route_params(name, params))

    def _route_params(self, name: str, params: dict[str, Any]) -> dict[str, Any]:
        if not get_config()["enable_metadata_routing"]:
            return params
        return dict(process_routing(self, name, **params)["estimator"][name])

    @property
    def estimators_(self) -> list[Any]:
        """The fitted replicates. Only ``algorithm="refit"`` promises them."""
        check_is_fitted(self)
        estimators = self._replicates and self._replicates.get_estimators()
        if not estimators:
            raise AttributeError(
                "The replicates were not fitted one by one, so there is no "
                "estimators_. Use predict_resamples, or fit with algorithm='refit'."
            )
        return estimators

    @property
    def estimators_samples_(self) -> Sequence[np.ndarray]:
        """For each replicate, the indices of the rows that it was fitted on."""
        check_is_fitted(self)
        return ResampleIndices(self._replicates.run) if self._replicates else []

    @property
    def classes_(self) -> np.ndarray:
        """The classes of ``estimator_``."""
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of features of ``estimator_``."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The feature names of ``estimator_``."""
        return self.estimator_.feature_names_in_

    def get_metadata_routing(self) -> MetadataRouter:
        """Request ``groups``, and route what the model requests to it."""
        mapping = MethodMapping()
        for name in ("fit", *_DELEGATED_METHODS):
            mapping.add(caller=name, callee=name)
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Any:
        if not hasattr(self.estimator, "__sklearn_tags__"):
            return super().__sklearn_tags__()  # fit says what is wrong.
        tags = deepcopy(get_tags(self.estimator))
        tags.array_api_support, tags.requires_fit = False, True
        tags.transformer_tags = None
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = tags.target_tags.multi_output = False
        return tags


def get_training_record(wrapper: BiasVarianceEstimator) -> TrainingRecord:
    """Return what a fitted wrapper knows of its training rows."""
    check_is_fitted(wrapper)
    return wrapper._training


def get_full_fit(wrapper: BiasVarianceEstimator) -> FittedReplicate:
    """Return a fitted wrapper's model of all rows."""
    check_is_fitted(wrapper)
    return wrapper._full_fit
