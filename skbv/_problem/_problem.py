"""The validated arguments of an entry point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from skbv._data._dataset import Dataset
from skbv._data._evaluation import EvaluationData, make_evaluation
from skbv._estimators._template import EstimatorTemplate, prepare_inputs
from skbv._problem._options import ExecutionOptions, make_options


@dataclass(frozen=True, eq=False)
class Problem:
    """Models, the rows to fit them on, the rows to evaluate, and how to compute."""

    models: Sequence[EstimatorTemplate]
    data: Dataset
    evaluation: EvaluationData
    options: ExecutionOptions

    @property
    def model(self) -> EstimatorTemplate:
        """The first model, which for most entry points is the only one."""
        return self.models[0]

    def with_options(self, **changes: Any) -> Self:
        return replace(self, options=replace(self.options, **changes))

    def with_estimators(
        self, estimators: Sequence[Any], data: Dataset | None = None
    ) -> Self:
        """Replace the models. ``data`` has the same rows, with other fit parameters."""
        data = self.data if data is None else data
        models = [EstimatorTemplate(estimator, data) for estimator in estimators]
        return replace(self, models=models, data=data)


def make_problem(
    estimators: Sequence[Any],
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    truth: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    test_groups: Any = None,
    params: Mapping[str, Any] | None = None,
    random_state: Any = None,
    **options: Any,
) -> Problem:
    """Validate the arguments that entry points share. See ``ExecutionOptions``."""
    execution_options = make_options(random_state, **options)
    models, data = prepare_inputs(estimators, X, y, groups=groups, params=params)
    evaluation = make_evaluation(
        data, X_test, y_test, truth, sample_weight, test_groups
    )
    return Problem(models, data, evaluation, execution_options)
