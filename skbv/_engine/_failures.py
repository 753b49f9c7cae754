"""Resamples on which a model fails: they are drawn again, or the cause is reported."""

from collections.abc import Callable, Iterator, Sequence
from traceback import walk_tb
from typing import Any

import numpy as np

from skbv._data._dataset import Dataset
from skbv._data._predictions import Resample
from skbv._data._rows import take_rows
from skbv._estimators._components import iter_components
from skbv._estimators._fitted import FittedReplicate
from skbv._problem._problem import Problem
from skbv._resampling._plans import ResamplingPlan
from skbv._utils._warnings import record_warnings

_MAX_ATTEMPTS = 30
# After this many failures, one fit on all rows tells whether redraws can help.
_ATTEMPTS_BEFORE_CHECK = 3
# Redraws would only hide these.
_PROGRAMMING_ERRORS = (
    AssertionError,
    AttributeError,
    ImportError,
    LookupError,
    MemoryError,
    NameError,
    NotImplementedError,
    OSError,
    RecursionError,
    SyntaxError,
    TypeError,
)


def is_due_to_rows(error: Exception) -> bool:
    """Tell a failure that other rows may not cause from a programming error."""
    if isinstance(error, IndexError):  # CategoricalNB raises it on a new category.
        *_, (frame, _) = walk_tb(error.__traceback__)
        return frame.f_globals.get("__name__") == "sklearn.naive_bayes"
    return not isinstance(error, _PROGRAMMING_ERRORS)


def explain_failure(failure: Exception, estimators: Sequence[Any] = ()) -> str:
    """Name a failure's cause, and the settings that reject a new category."""
    text = " ".join(str(failure).split()).rstrip(".")
    sentences = [f"The cause was {type(failure).__name__}: {text}."]
    for component, params in iter_components(list(estimators)):
        name = type(component).__name__
        if params.get("handle_unknown") == "error":
            sentences.append(
                f"If a category is rare, let {name} accept new ones, as with "
                "handle_unknown='ignore'."
            )
        if params.get("min_categories", 0) is None:
            sentences.append(f"If a category is rare, set {name}'s min_categories.")
    return " ".join(dict.fromkeys(sentences))


def _explain_resample_failure(
    failure: Exception, problem: Problem, resample: Resample
) -> str:
    cause = explain_failure(failure, [model.estimator for model in problem.models])
    return " ".join([cause, *_iter_resample_remedies(problem.data, resample)])


def _iter_resample_remedies(data: Dataset, resample: Resample) -> Iterator[str]:
    if data.classes is not None:
        counts = np.bincount(data.target.y, resample.counts > 0, len(data.classes))
        if counts.min() < 2:
            yield (
                "A class is rare: merge or drop it, or have the bootstrap keep it, "
                "with resampling='stratified'."
            )
    if 3 * len(resample.train) <= 2 * len(data):
        yield (
            f"The fit had {len(resample.train)} rows. If the model needs more rows, "
            "lower the setting named."
        )


def fit_with_redraws[T](
    problem: Problem,
    plan: ResamplingPlan,
    index: int,
    responses: Sequence[str],
    fit: Callable[[int], T],
) -> tuple[list[str], T]:
    """Call ``fit(attempt)`` until it succeeds. Return the failures, and its result."""
    causes: list[str] = []
    while True:
        try:
            return causes, fit(len(causes))
        except Exception as error:
            if not is_due_to_rows(error):
                raise
            failure = error
        resample = plan.draw(index, len(causes))
        causes.append(_explain_resample_failure(failure, problem, resample))
        if len(causes) == _ATTEMPTS_BEFORE_CHECK or not plan.can_redraw:
            _fit_all_rows(problem, responses, plan.seed)
        if len(causes) == _MAX_ATTEMPTS or not plan.can_redraw:
            subject = "one of the resamples, which cannot be redrawn"
            if plan.can_redraw:
                subject = f"{len(causes)} resamples in a row"
            raise ValueError(
                f"The model works on all rows, but failed on {subject} ({plan.name}). "
                + causes[-1]
            ) from failure


def _fit_all_rows(problem: Problem, responses: Sequence[str], seed: int) -> None:
    """Raise the model's own error, if resampling is not its cause."""
    data = problem.data
    X = data.X if problem.evaluation.X is None else problem.evaluation.X
    for model in problem.models:
        fitted = FittedReplicate(model.fit_all_rows(data, seed), data)
        for response in responses:
            fitted.predict_response(X, response)


def check_all_rows_evaluated(
    problem: Problem,
    plan: ResamplingPlan,
    responses: Sequence[str],
    attempts: Sequence[int],
) -> None:
    """Raise if the redraws kept an evaluated row from ever being held out.

    Such a row is one of the hardest, so the error would be too low without it.
    """
    data = problem.data
    is_in_failure = np.zeros(len(data), dtype=bool)
    is_evaluated = np.zeros(len(data), dtype=bool)
    for index, last_attempt in enumerate(attempts):
        for attempt in range(last_attempt):
            is_in_failure[plan.draw(index, attempt).test] = True
        is_evaluated[plan.draw(index, last_attempt).test] = True
    rows = problem.evaluation.get_evaluated_training_rows()
    rows = rows[(is_in_failure & ~is_evaluated)[rows]]
    if len(rows):
        units = data.target.get_unit_codes()
        with record_warnings():
            _bisect_failure(problem, responses, np.unique(units[rows]), plan.seed)


def _bisect_failure(
    problem: Problem, responses: Sequence[str], left_out: np.ndarray, seed: int
) -> None:
    """Raise if one of these units fails alone. Most were not held out by chance."""
    data = problem.data
    resample = Resample(np.where(np.isin(data.target.get_unit_codes(), left_out), 0, 1))
    try:
        for model in problem.models:
            estimator = model.fit(
                model.make_estimator([seed]), data.take(resample.train)
            )
            fitted = FittedReplicate(estimator, data, resample.train)
            for response in responses:
                fitted.predict_response(take_rows(data.X, resample.test), response)
        return
    except Exception as error:
        if not is_due_to_rows(error):
            raise
        failure = error
    if len(left_out) == 1:
        raise ValueError(
            f"The model fails whenever row {resample.test[0]} is held out, so that row "
            "cannot be evaluated, and the error would be too low without it. "
            f"{_explain_resample_failure(failure, problem, resample)} Otherwise, "
            "evaluate on test rows (in BiasVarianceEstimator, with oob=False)."
        ) from failure
    for half in np.array_split(left_out, 2):
        _bisect_failure(problem, responses, half, seed)
