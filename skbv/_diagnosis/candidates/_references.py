"""Fast, untuned models of several families, which replace the user's learner.

They keep the rest of the user's estimator: its preprocessing, its column selection, its
class weights and its threshold. Their predictions do not depend on the unit of the
weights or of the target.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import ensemble, get_config, linear_model
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_selection import (
    SelectKBest,
    SelectorMixin,
    f_classif,
    f_regression,
)
from sklearn.kernel_approximation import Nystroem
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    QuantileTransformer,
    SplineTransformer,
    StandardScaler,
)
from sklearn.utils.validation import has_fit_parameter

from skbv._data._dataset import Dataset
from skbv._diagnosis.candidates._base import (
    BLEND,
    LARGE_ROW_COUNT,
    Candidate,
    find_weight_param,
    get_weight_key,
    replace_params,
)
from skbv._diagnosis.candidates._features import (
    FeatureEncoding,
    compute_learner_input,
    is_numeric,
    make_feature_encoding,
)
from skbv._diagnosis.candidates._structure import (
    THRESHOLD_CLASSIFIERS,
    find_class_weight,
    find_learner,
    has_component,
    replace_component,
    replace_learner,
    split_estimator,
)
from skbv._estimators._components import get_final_step, iter_components
from skbv.losses import Loss, Pinball, Tweedie

REFERENCE_NAMES = ("linear", "splines", "extra trees", "boosting", BLEND)
# Above this count, the nonlinear references get the features that best predict y.
_MAX_FEATURE_COUNT = 150
# Quantile regression solves a linear program, whose time is superlinear in the rows.
_MAX_QUANTILE_ROW_COUNT = 5000
# Deep trees on more rows would dominate the time of a diagnosis.
_MAX_TREE_ROW_COUNT = 10_000


type Member = tuple[list[Any], Any]  # Preprocessing steps and a learner.


class WeightedPipeline(Pipeline):
    """A pipeline that passes ``sample_weight`` to its final step, scaled to mean 1."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        if sample_weight is None:
            return super().fit(X, y)
        weights = np.asarray(sample_weight) / np.mean(sample_weight)
        return super().fit(X, y, **{get_weight_key(self): weights})


@dataclass(frozen=True)
class ReferenceFactory:
    """Builds the references that replace the learner of ``estimator``.

    ``data`` has no fit parameters but the weights. ``loss`` is the objective of
    regressors, or None for squared error.
    """

    estimator: Any
    data: Dataset
    encoding: FeatureEncoding
    loss: Loss | None
    class_weight: dict[int, float] | str | None

    @classmethod
    def from_estimator(cls, estimator: Any, data: Dataset, loss: Loss | None) -> Self:
        class_weight = None
        if data.classes is not None:
            class_weight = find_class_weight(estimator, data.classes)
        estimator = _remove_bottlenecks(_unwrap_learner(estimator), data.X)
        X = compute_learner_input(estimator, data)
        encoding = make_feature_encoding(X, find_learner(estimator), data)
        weights = {
            key: values
            for key, values in data.row_params.items()
            if key.rpartition("__")[2] == "sample_weight"
        }
        data = replace_params(data, weights or find_weight_param(data, estimator))
        return cls(estimator, data, encoding, loss, class_weight)

    @property
    def is_blend_a_mean(self) -> bool:
        """Whether the blend predicts the mean of the references' predictions."""
        return find_learner(self.estimator) is get_final_step(self.estimator)

    def make_references(self) -> list[Candidate]:
        return [self.make_candidate(name, [name]) for name in self._make_members()]

    def make_candidate(self, name: str, member_names: Iterable[str]) -> Candidate:
        """Return the reference that averages these members."""
        members_by_name = self._make_members()
        members = [(each, clone(members_by_name[each])) for each in member_names]
        learner = members[0][1]
        # VotingClassifier also encodes the labels, and class_weight is keyed by code.
        if len(members) > 1 or isinstance(self.class_weight, dict):
            if self.data.classes is None:
                learner = self._chain_steps([ensemble.VotingRegressor(members)])
            else:
                voting = ensemble.VotingClassifier(members, voting="soft")
                learner = self._chain_steps([voting])
        wrappers = replace_learner(self.estimator, None)
        if self.data.y.ndim > 1 and not has_component(wrappers, MultiOutputRegressor):
            learner = MultiOutputRegressor(learner)
        if self.data.row_params and get_config()["enable_metadata_routing"]:
            _request_weights(learner)
        return Candidate(name, "reference", replace_learner(self.estimator, learner))

    def _make_members(self) -> dict[str, Any]:
        is_regression = self.data.classes is None
        is_wide = self.encoding.feature_count > _MAX_FEATURE_COUNT
        dense_steps = list(self.encoding.steps)
        if is_wide:
            score_func = f_regression if is_regression else f_classif
            dense_steps.append(SelectKBest(score_func, k=_MAX_FEATURE_COUNT))
        if self.encoding.is_sparse:
            all_columns = [("all", "passthrough", slice(0, None))]
            dense_steps.append(ColumnTransformer(all_columns, sparse_threshold=0))
        linear_steps = self.encoding.steps if is_wide else dense_steps
        linear_penalty = 1
        if not (is_wide and self.encoding.is_sparse):
            linear_steps = [*linear_steps, _apply_to_continuous(StandardScaler())]
            linear_penalty = 4
        # Uniform knots and random thresholds would be wasted on a skewed tail.
        ranks = QuantileTransformer(n_quantiles=min(20, len(self.data)), random_state=0)
        members = {
            "linear": (linear_steps, self._make_linear(linear_penalty)),
            **self._make_smooth_member(dense_steps, ranks),
            "extra trees": (
                [*dense_steps, _apply_to_continuous(ranks)],
                self._make_extra_trees(),
            ),
            "boosting": (dense_steps, self._make_boosting()),
        }
        return {
            name: self._chain_steps([*steps, self._standardize_target(learner)])
            for name, (steps, learner) in members.items()
            if learner is not None
        }

    def _make_smooth_member(self, steps: list[Any], ranks: Any) -> dict[str, Member]:
        splines = make_pipeline(ranks, SplineTransformer(n_knots=4, degree=2))
        steps = [*steps, _apply_to_continuous(splines)]
        return {"splines": (steps, self._make_linear(1))}

    def _chain_steps(self, steps: list[Any]) -> Any:
        pipeline = make_pipeline(*steps)
        if self.data.row_params:
            return WeightedPipeline(pipeline.steps)
        return pipeline if len(steps) > 1 else steps[0]

    def _standardize_target(self, learner: Any) -> Any:
        is_invariant = isinstance(learner, linear_model.Ridge | linear_model.RidgeCV)
        if is_invariant or self.data.classes is not None:
            return learner
        # A Tweedie deviance needs a non-negative target.
        scaler = StandardScaler(with_mean=not isinstance(self.loss, Tweedie))
        return TransformedTargetRegressor(
            learner, transformer=scaler, check_inverse=False
        )

    def _make_linear(self, penalty: float) -> Any:
        row_count = len(self.data)
        if self.data.classes is not None:
            logistic = linear_model.LogisticRegression(
                class_weight=self.class_weight, max_iter=300
            )
            if hasattr(logistic, "alpha"):  # scikit-learn 1.10 deprecates C.
                return logistic.set_params(alpha=penalty)
            return logistic.set_params(C=1 / penalty)
        if isinstance(self.loss, Pinball):
            if row_count > _MAX_QUANTILE_ROW_COUNT:
                return None
            return linear_model.QuantileRegressor(
                quantile=self.loss.quantile, alpha=0.25 / row_count
            )
        if isinstance(self.loss, Tweedie):
            # The deviance, and so the penalty, has the unit mean ** (2 - power).
            scaled_mean = float(self.data.y.mean() / (self.data.y.std() or 1))
            alpha = penalty * scaled_mean ** (2 - self.loss.power) / row_count
            return linear_model.TweedieRegressor(
                power=self.loss.power, alpha=alpha, max_iter=300
            )
        encoding = self.encoding
        if encoding.is_sparse and encoding.feature_count > 10 * _MAX_FEATURE_COUNT:
            return linear_model.Ridge()
        return linear_model.RidgeCV(tuple(10.0**power for power in range(-3, 5)))

    @property
    def _imbalance(self) -> float:
        """The factor, from 1 to 10, by which a rare class enlarges the leaves."""
        if self.data.classes is None:
            return 1
        counts = np.bincount(self.data.target.y)
        return float(np.clip(counts.max() / counts.min() / 4, 1, 10))

    def _compute_leaf_size(self, default: int, size_per_imbalance: int) -> int:
        size = min(default, len(self.data) // 10)
        return max(size, round(size_per_imbalance * self._imbalance))

    def _make_extra_trees(self) -> Any:
        params = {
            "n_estimators": 30,
            "min_samples_leaf": self._compute_leaf_size(5, 3),
            "max_features": 0.5,
            "random_state": 0,
        }
        if (fraction := _MAX_TREE_ROW_COUNT / len(self.data)) < 1:
            params |= {"bootstrap": True, "max_samples": fraction}
        if self.data.classes is not None:
            return ensemble.ExtraTreesClassifier(
                class_weight=self.class_weight, **params
            )
        if isinstance(self.loss, Pinball):
            return None  # A forest predicts the mean, not a quantile.
        criterion = "poisson" if isinstance(self.loss, Tweedie) else "squared_error"
        return ensemble.ExtraTreesRegressor(criterion=criterion, **params)

    def _make_boosting(self) -> Any:
        leaf_count = len(self.data) / self._imbalance / 150
        params: dict[str, Any] = {
            "learning_rate": 0.1 if len(self.data) < LARGE_ROW_COUNT else 0.15,
            "max_iter": 50,
            "max_leaf_nodes": int(np.clip(leaf_count, 4, 31)),
            "min_samples_leaf": self._compute_leaf_size(10, 5),
            "max_features": 0.5,
            "l2_regularization": 5.0,
            "early_stopping": False,
            "random_state": 0,
        }
        if self.data.classes is not None:
            return ensemble.HistGradientBoostingClassifier(
                class_weight=self.class_weight, **params
            )
        if isinstance(self.loss, Pinball):
            params |= {"loss": "quantile", "quantile": self.loss.quantile}
            params["min_samples_leaf"] = 20  # A quantile needs more rows than a mean.
        elif isinstance(self.loss, Tweedie):
            params["loss"] = "poisson" if self.loss.power < 2 else "gamma"
        return ensemble.HistGradientBoostingRegressor(**params)


class LowBiasReferenceFactory(ReferenceFactory):
    """References for the noise, whose estimate does not depend on their variance.

    Their seeds are unset, so that the fits' random choices are independent too.
    """

    def _make_smooth_member(self, steps: list[Any], ranks: Any) -> dict[str, Member]:
        kernel = Nystroem(n_components=min(200, len(self.data) // 3))
        learner = linear_model.Ridge(0.1)
        if self.data.classes is not None:
            learner = self._make_linear(0.1)
        steps = [*steps, _apply_to_continuous(StandardScaler()), kernel]
        return {"kernel": (steps, learner)}

    def _make_extra_trees(self) -> Any:
        params = {"n_estimators": 10, "max_features": 1.0}
        if self.data.classes is None:
            return ensemble.ExtraTreesRegressor(**params)
        return ensemble.ExtraTreesClassifier(**params)

    def _make_boosting(self) -> Any:
        return (
            super()
            ._make_boosting()
            .set_params(
                learning_rate=0.3,
                max_iter=30,
                max_leaf_nodes=12,
                min_samples_leaf=3,
                l2_regularization=1.0,
                random_state=None,
            )
        )


def _apply_to_continuous(step: Any) -> ColumnTransformer:
    """Apply a step to the columns with over two values. It could inflate a rare dummy.

    The selector is composed of NumPy functions, so that a pickle loads without skbv.
    """
    functions = [
        partial(np.asarray, dtype=float),
        partial(np.sort, axis=0),
        partial(np.diff, axis=0),
        partial(np.count_nonzero, axis=0),
        partial(np.less, 1),
    ]
    selector = make_pipeline(*map(FunctionTransformer, functions))
    selector.set_output(transform="default")
    transformers = [("continuous", step, selector.fit_transform)]
    return ColumnTransformer(transformers, remainder="passthrough", sparse_threshold=0)


def _unwrap_learner(estimator: Any) -> Any:
    """Replace a search or an ensemble by the pipeline or threshold classifier in it."""
    for component, _ in iter_components(find_learner(estimator)):
        is_wrapper = isinstance(component, (Pipeline, *THRESHOLD_CLASSIFIERS))
        if is_wrapper and hasattr(component, "predict"):
            return _unwrap_learner(replace_learner(estimator, clone(component)))
    return estimator


def _remove_bottlenecks(estimator: Any, X: Any) -> Any:
    """Remove the steps that project or select numeric features, which can add bias."""
    for step in split_estimator(estimator)[0]:
        is_bottleneck = isinstance(step, SelectorMixin) or hasattr(step, "n_components")
        if is_bottleneck and is_numeric(X):
            estimator = replace_component(estimator, step, "passthrough")
            return _remove_bottlenecks(estimator, X)
    return estimator


def _request_weights(estimator: Any) -> None:
    """Route ``sample_weight`` to the predictors, and not to the transformers."""
    for component, params in iter_components(estimator):
        is_router = params.keys() & {"estimator", "estimators", "steps"}
        if has_fit_parameter(component, "sample_weight") and not is_router:
            component.set_fit_request(sample_weight=hasattr(component, "predict"))
