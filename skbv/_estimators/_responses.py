"""The methods through which a model gives its predictions."""

from typing import Any

from sklearn.base import clone
from sklearn.ensemble import StackingClassifier
from sklearn.model_selection import ParameterSampler

from skbv._estimators._components import get_final_step, is_sklearn
from skbv._utils._warnings import record_warnings
from skbv.losses import Loss

RESPONSES = ("predict", "predict_proba", "decision_function")
_SAMPLED_CANDIDATE_COUNT = 32


def get_available_responses(estimator: Any, *, always: bool = True) -> tuple[str, ...]:
    """Return the responses that a model has, or will have once it is fitted.

    A search has those of its best candidate. Without ``always``, any candidate's count.
    """
    final_step = get_final_step(estimator)
    grid = getattr(
        final_step, "param_grid", getattr(final_step, "param_distributions", None)
    )
    if grid and is_sklearn(final_step) and not hasattr(final_step, "best_estimator_"):
        with record_warnings():  # It warns that a small grid has fewer candidates.
            sampled_params = list(
                ParameterSampler(grid, _SAMPLED_CANDIDATE_COUNT, random_state=0)
            )
        candidates = (
            clone(final_step.estimator).set_params(**clone(params, safe=False))
            for params in sampled_params
        )
        by_candidate = [
            get_available_responses(each, always=always) for each in candidates
        ]
        combine = all if always else any
        return tuple(
            r for r in RESPONSES if combine(r in each for each in by_candidate)
        )
    # Until a stacking classifier has fitted its default last step, it reports none.
    if (
        isinstance(final_step, StackingClassifier)
        and final_step.final_estimator is None
    ):
        return RESPONSES
    return ("predict", *(name for name in RESPONSES[1:] if hasattr(estimator, name)))


def check_loss(loss: Loss, estimator: Any, is_classifier: bool, argument: str) -> None:
    """Reject a model that a loss cannot score. ``argument`` is the caller's text."""
    name = type(estimator).__name__
    if loss.for_classes != is_classifier:
        kinds = ("regressor", "classifier")
        raise ValueError(
            f"{argument} is for {kinds[loss.for_classes]}s, but {name} is a "
            f"{kinds[is_classifier]}. Use 'auto', or another that suits it."
        )
    if loss.response not in get_available_responses(estimator, always=False):
        raise ValueError(
            f"{argument} needs {loss.response}, which {name} does not have. Use "
            "'auto' for zero-one loss, or wrap it in CalibratedClassifierCV."
        )
