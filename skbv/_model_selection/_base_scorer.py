"""How a scorer reaches the rows that a model was trained on.

A search passes a scorer only a fitted model and a fold. So either the model is a
:class:`BiasVarianceEstimator`, which has a record of those rows, or the scorer has the
data.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any, ClassVar, Self

from sklearn import get_config
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from skbv._data._arrays import check_uniform_array
from skbv._data._evaluation import make_evaluation
from skbv._data._frames import check_index_alignment, get_index
from skbv._estimator import BiasVarianceEstimator
from skbv._estimators._components import split_pipeline
from skbv._estimators._template import prepare_inputs
from skbv._model_selection._fixed_folds import FixedFolds
from skbv._model_selection._folds import make_fold_problem
from skbv._model_selection._scorer_data import ScorerData
from skbv._problem._options import ExecutionOptions
from skbv._problem._problem import Problem
from skbv._resampling._plans import Split
from skbv._utils._warnings import preserve_warning_filters

_USAGE = """
A scorer needs the model's training rows. Either wrap the model:
    scorer = {factory}({name!r})
    GridSearchCV(BiasVarianceEstimator(model{wrapper_arguments}), grid, \
scoring=scorer, error_score="raise")
or give the scorer the data, and the search the scorer's folds:
    scorer = {factory}({name!r}, X=X, y=y, cv=5)
    GridSearchCV(model, grid, scoring=scorer, cv=scorer.cv, error_score="raise")
Only the first form supports learning_curve, halving searches and nested searches."""


@dataclass(repr=False, eq=False, kw_only=True)
class BaseScorer(ABC):
    """Finds the training rows, for a subclass to compute the score called ``name``."""

    name: str
    options: ExecutionOptions
    data: ScorerData | None
    weight_request: bool | str | None = True

    factory_name: ClassVar[str]
    printed_fields: ClassVar[tuple[str, ...]]
    wrapper_arguments: ClassVar[str] = ""

    @property
    def cv(self) -> FixedFolds:
        """The scorer's own folds, to pass to the search."""
        if self.data is None:
            raise AttributeError("The scorer has no cv. Build it with X, y and cv.")
        return self.data.folds

    @preserve_warning_filters
    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any = None
    ) -> Any:
        check_index_alignment(sample_weight, "sample_weight", get_index(X))
        steps, final_step = split_pipeline(
            estimator, lambda m: getattr(m, "best_estimator_", None), with_samplers=True
        )
        if isinstance(final_step, BiasVarianceEstimator):
            return self._score_wrapper(final_step, steps, X, y, sample_weight)
        if self.data is None:
            raise self._make_usage_error(
                f"{type(estimator).__name__} is a plain model, and the scorer was "
                "given no data."
            )
        split = self.data.folds.find_split(
            X,
            check_uniform_array(y, "y"),
            pairwise=get_tags(estimator).input_tags.pairwise,
        )
        if split is None:
            raise self._make_usage_error(
                "The rows to score match none of the scorer's folds."
            )
        return self._score_fold(estimator, self.data, split, X, y, sample_weight)

    @abstractmethod
    def _score_wrapper(
        self,
        wrapper: BiasVarianceEstimator,
        steps: list[Any],
        X: Any,
        y: Any,
        weights: Any,
    ) -> Any:
        """Score a fitted wrapper, which ``steps`` precede in a pipeline."""

    @abstractmethod
    def _score_fold(
        self, fitted: Any, data: ScorerData, split: Split, X: Any, y: Any, weights: Any
    ) -> Any:
        """Score a plain model. ``X`` and ``y`` are the second part of ``split``."""

    def _make_problem(
        self,
        estimator: Any,
        data: ScorerData,
        split: Split,
        weights: Any,
        params: Mapping[str, Any],
    ) -> Problem:
        models, dataset = prepare_inputs(
            [estimator], data.X, data.y, groups=data.groups, params=params
        )
        # A key counts also if its value is None, which declares an unweighted fit.
        has_key = any(key.rpartition("__")[2] == "sample_weight" for key in data.params)
        if weights is not None and not (has_key or dataset.has_param("sample_weight")):
            self._check_fit_is_unweighted(estimator)
        problem = Problem(models, dataset, make_evaluation(dataset), self.options)
        return make_fold_problem(problem, estimator, split, weights)

    def _check_fit_is_unweighted(self, estimator: Any) -> None:
        """Raise unless the weights that the scorer got cannot have reached ``fit``."""
        if get_config()["enable_metadata_routing"]:
            keys = ["sample_weight", str(self.weight_request)]
            routing = get_routing_for_object(estimator)
            accepts_weights = bool(routing.consumes("fit", keys))
        else:
            accepts_weights = any(
                name == "sample_weight" or parameter.kind is Parameter.VAR_KEYWORD
                for name, parameter in signature(estimator.fit).parameters.items()
            )
        if accepts_weights:
            raise ValueError(
                "The scorer got sample_weight for the scored rows, but cannot tell "
                "which weights, if any, the model was fitted with. Build it with "
                "params={'sample_weight': weights}, or with None there if the fit has "
                "none."
            )

    def _make_usage_error(self, cause: str) -> ValueError:
        usage = _USAGE.format(
            factory=self.factory_name,
            name=self.name,
            wrapper_arguments=self.wrapper_arguments.format(name=self.name),
        )
        return ValueError(cause + usage)

    def __repr__(self) -> str:
        names = [*self.printed_fields, *(["cv"] if self.data else [])]
        arguments = [f"{name}={getattr(self, name)!r}" for name in names]
        return f"{self.factory_name}({self.name!r}, {', '.join(arguments)})"

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Set whether, or under which name, routing sends weights to the scorer."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Request ``sample_weight``, unless ``set_score_request`` changed that."""
        request = MetadataRequest(owner=self.factory_name)
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        return True  # Without routing, a search calls this on each scorer in a dict.
