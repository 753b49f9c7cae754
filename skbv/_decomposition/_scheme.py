"""The resampling plan of a decomposition, and the decomposer that matches it."""

from collections.abc import Sequence
from dataclasses import dataclass

from skbv._data._evaluation import EvaluationData
from skbv._decomposition._base import CompositeDecomposer, Decomposer
from skbv._decomposition._bootstrap import BootstrapDecomposer
from skbv._decomposition._methods import Method
from skbv._decomposition.disjoint._decomposer import DisjointSubsampleDecomposer
from skbv._decomposition.disjoint._ratio import VarianceRatioDecomposer
from skbv._decomposition.disjoint._reliability import detect_interpolation_peak
from skbv._decomposition.scorer._decomposer import ScorerDecomposer
from skbv._estimators._responses import get_available_responses
from skbv._estimators._seeder import clone_without_seeds
from skbv._problem._planning import make_resampling_plan
from skbv._problem._problem import Problem
from skbv._resampling._disjoint import DisjointPlan, make_disjoint_plan
from skbv._resampling._plans import ResamplingPlan
from skbv._resampling._special_plans import SeedPlan
from skbv._utils._validation import check_flag


@dataclass(frozen=True)
class Scheme:
    """The plan that some models share, and a decomposer factory. It holds no data.

    ``is_near_peak`` has the result of ``detect_interpolation_peak`` for each model,
    and ``has_probabilities`` whether it has ``predict_proba``.
    """

    plan: ResamplingPlan
    training_unit_count: int
    is_near_peak: Sequence[bool]
    has_probabilities: Sequence[bool]

    @property
    def is_disjoint(self) -> bool:
        return isinstance(self.plan, DisjointPlan)

    @property
    def holds_rows_out(self) -> bool:
        return not isinstance(self.plan, SeedPlan)

    def prepare_models(self, problem: Problem) -> Problem:
        """Return the problem from which to fit the replicates."""
        if self.holds_rows_out:
            return problem
        estimators = [clone_without_seeds(m.estimator) for m in problem.models]
        # A fast path returns an optimum, and so hides the randomness of a solver.
        return problem.with_estimators(estimators).with_options(algorithm="refit")

    def make_decomposer(
        self,
        methods: Sequence[Method],
        evaluation: EvaluationData,
        debias: bool,
        model_index: int = 0,
    ) -> Decomposer:
        check_flag(debias, "debias")
        if evaluation.is_out_of_bag and not self.holds_rows_out:
            raise ValueError(
                "resampling='seed' fits every replicate on all rows, so none is held "
                "out. Pass test rows, or use resampling='bootstrap'."
            )
        if isinstance(self.plan, DisjointPlan):
            parts = self._make_disjoint_parts(
                methods, evaluation, self.plan, model_index
            )
        else:
            arguments = (evaluation.target, debias, self.training_unit_count)
            parts = [ScorerDecomposer(m, *arguments) for m in methods if m.metric]
            if of_losses := [method for method in methods if method.loss]:
                parts.append(BootstrapDecomposer(of_losses, *arguments))
        return CompositeDecomposer(parts, [method.name for method in methods])

    def _make_disjoint_parts(
        self,
        methods: Sequence[Method],
        evaluation: EvaluationData,
        plan: DisjointPlan,
        model_index: int,
    ) -> list[Decomposer]:
        if unsupported := [m.name for m in methods if not m.supports_disjoint]:
            raise ValueError(
                f"method={unsupported[0]!r} cannot be estimated over new training "
                "sets: it needs their majority vote, and resampling='disjoint' gives "
                "only pairs of independent replicates. Use 'kohavi_wolpert', or the "
                "bootstrap."
            )
        arguments = (evaluation, plan, self.is_near_peak[model_index])
        parts: list[Decomposer] = [
            VarianceRatioDecomposer(m, *arguments, self.has_probabilities[model_index])
            for m in methods
            if not m.pairwise
        ]
        if pairwise := [method for method in methods if method.pairwise]:
            parts.append(DisjointSubsampleDecomposer(pairwise, *arguments))
        return parts


def make_scheme(problem: Problem, plan: ResamplingPlan | None = None) -> Scheme:
    """Return the scheme of ``plan``, or by default of ``problem.options``."""
    if plan is None:
        plan = make_plan(problem)
    is_near_peak = [False] * len(problem.models)
    has_probabilities = [False] * len(problem.models)
    if isinstance(plan, DisjointPlan):
        has_probabilities = [
            "predict_proba" in get_available_responses(model.estimator)
            for model in problem.models
        ]
        if plan.is_extrapolated:
            is_near_peak = detect_interpolation_peak(
                problem.models, problem.data, plan.seed
            )
    return Scheme(plan, problem.data.unit_count, is_near_peak, has_probabilities)


def check_scheme(problem: Problem, methods: Sequence[Method]) -> None:
    """Raise, without any fit, if the resampling or the targets rule out a method."""
    scheme = Scheme(make_plan(problem), problem.data.unit_count, [False], [False])
    scheme.make_decomposer(methods, problem.evaluation, problem.options.debias)


def make_plan(problem: Problem) -> ResamplingPlan:
    """Return the plan of any ``resampling``, also of those that only terms take."""
    options = problem.options
    if options.scheme not in ("disjoint", "seed"):
        return make_resampling_plan(problem)
    options.require_resamples()
    size = None if options.n_resamples == "auto" else int(options.n_resamples)
    if options.scheme == "seed":
        return SeedPlan(seed=options.seed, size=size, row_count=len(problem.data))
    evaluation = problem.evaluation
    return make_disjoint_plan(
        problem.data,
        options.seed,
        size=size,
        train_fraction=options.train_fraction,
        has_test_rows=evaluation.X is not None and evaluation.training_rows is None,
        repeats_leak=any(model.inner_splitter for model in problem.models),
    )
