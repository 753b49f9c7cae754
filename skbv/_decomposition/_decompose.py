"""Decompose predictions that the user already has."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from skbv._data._arrays import (
    check_labels,
    check_numeric,
    check_probabilities,
    check_same_type,
    check_uniform_array,
    encode_labels,
)
from skbv._data._evaluation import EvaluationData
from skbv._data._frames import check_index_alignment, get_index, is_pandas
from skbv._data._predictions import IndexedResample, ReplicatePredictions
from skbv._data._targets import Targets, make_targets
from skbv._decomposition._bootstrap import BootstrapDecomposer
from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._methods import Method, get_method, is_scorer, resolve_method
from skbv._decomposition.scorer._decomposer import ScorerDecomposer
from skbv._engine._metadata import ResamplingMetadata
from skbv._utils._validation import check_flag


def decompose(
    y_true: Any,
    predictions: Any,
    *,
    method: Any = "auto",
    labels: Any = None,
    pos_label: Any = None,
    truth: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    mask: Any = None,
    debias: bool = False,
) -> Decomposition:
    """Split the loss of replicates' predictions into noise, bias and variance.

    Nothing is fitted, so the predictions may come from any library.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The observed labels or targets.
    predictions : array-like of shape (n_resamples, n_samples, ...)
        Each replicate's predictions, with a last axis for probabilities or outputs.
    method : str, loss or scorer, default="auto"
        One of the :ref:`methods <methods>`, a loss from :mod:`skbv.losses`, or a
        scikit-learn scorer or its name. ``predictions`` holds what the scorer reads:
        labels, probabilities or decision values, of the second class if there are two.
        ``"auto"`` is ``"brier"`` for class probabilities, ``"kohavi_wolpert"`` for
        labels, and ``"squared_error"`` where either array holds floats and ``labels``
        is not given. Integers that are not clearly labels raise an error.
    labels : array-like of shape (n_classes,), default=None
        The classes, in the order of the probability columns. By default, the sorted
        labels that occur. A tied vote goes to the first.
    pos_label : int, str or bool, default=None
        The positive class, for a scorer that depends on one, such as ``"f1"``.
    truth : array-like, default=None
        Each row's true class probabilities or noiseless target. It separates noise
        from bias.
    sample_weight : array-like of shape (n_samples,), default=None
        The rows' weights in the means.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group count as dependent in the standard errors.
    mask : array-like of bool of shape (n_resamples, n_samples), default=None
        True where a prediction counts. The others are never read.
    debias : bool, default=False
        Correct ``"squared_error"``, ``"brier"``, ``"kohavi_wolpert"`` and scorers for
        the finite number of replicates. For a loss, a row then needs two replicates.

    Returns
    -------
    result : Decomposition
        The terms, their errors and their values for each row.

    Examples
    --------
    >>> from skbv import decompose
    >>> votes = [["cat", "cat"], ["cat", "cat"], ["cat", "dog"], ["dog", "cat"]]
    >>> result = decompose(["cat", "dog"], votes, method="breiman_1996")
    >>> result.error, result.bias, result.variance
    (0.5, 0.375, 0.125)
    """
    check_flag(debias, "debias")
    index = get_index(y_true)
    _check_replicate_indices(predictions, "predictions", index)
    _check_replicate_indices(mask, "mask", index)
    y_true = check_uniform_array(y_true, "y_true")
    predictions = np.asarray(predictions)
    if predictions.ndim not in (2, 3) or predictions.shape[1] != len(y_true):
        raise ValueError(
            f"predictions must have shape (n_resamples, {len(y_true)}, ...), as y_true "
            f"has {len(y_true)} rows; got shape {predictions.shape}."
        )
    mask = _check_mask(mask, predictions.shape[:2])
    values = check_uniform_array(predictions[mask], "predictions")
    make_row_targets = partial(
        make_targets,
        y_true,
        name="y_true",
        truth=truth,
        sample_weight=sample_weight,
        groups=groups,
        index=index,
    )
    if is_scorer(method):
        resolved, is_classifier = _resolve_scorer(
            method, y_true, values, labels, pos_label, make_row_targets
        )
    else:
        if method == "auto":
            method = _infer_method(y_true, values, labels, truth)
        resolved = get_method(method, is_classifier=False)
        is_classifier = resolved.get_loss().for_classes
    if len(resolved.responses) > 1:
        raise ValueError(
            f"method={resolved.name} needs {' and '.join(resolved.responses)}, but "
            "predictions holds one response. Use BiasVarianceEstimator.decompose_."
        )
    (response,) = resolved.responses
    classes = None
    if not is_classifier:
        values = check_numeric(values, "predictions")
    elif response == "predict":
        values, classes = _encode_votes(values, check_labels(y_true, "y_true"), labels)
    else:
        classes = _resolve_classes(labels, check_labels(y_true, "y_true"))
        if resolved.metric is None:
            values = _check_probability_columns(values, classes)
        else:
            values = _check_class_scores(values, classes, response)
    target = make_row_targets(classes)
    decomposer = (
        BootstrapDecomposer([resolved], target, debias)
        if resolved.metric is None
        else ScorerDecomposer(resolved, target, debias)
    )
    for i, prediction in enumerate(np.split(values, mask.sum(axis=1).cumsum()[:-1])):
        rows = slice(None) if mask[i].all() else np.flatnonzero(mask[i])
        decomposer.add(
            ReplicatePredictions(IndexedResample(i), {response: prediction}, rows)
        )
    subject = f"{len(mask)} given replicates, on {len(target)} rows"
    return decomposer.make_results(ResamplingMetadata(len(mask), subject))[
        resolved.name
    ]


def _resolve_scorer(
    scorer: Any,
    y_true: np.ndarray,
    values: np.ndarray,
    labels: Any,
    pos_label: Any,
    make_row_targets: Callable[[np.ndarray | None], Targets],
) -> tuple[Method, bool]:
    """Return the scorer's method, and whether it takes the targets as classes."""
    has_columns = values[0].size > y_true[0].size
    are_numbers = {y_true.dtype.kind, values.dtype.kind} <= set("iuf")
    tasks = [False, True]
    if labels is not None or has_columns or not are_numbers:
        tasks = [True]
    elif y_true[0].size > 1 or (y_true % 1).any():
        tasks = [False]
    elif not (values % 1).any() and _are_class_labels(y_true, values):
        tasks = [True, False]
    errors = []
    for is_classifier in tasks:
        # A stub of the model, of which only the presence of methods is read.
        model = SimpleNamespace()
        classes = None
        if is_classifier:
            model.predict_proba = None
            if not has_columns or not _are_probabilities(values):
                model.decision_function = None
            classes = _resolve_classes(labels, check_labels(y_true, "y_true"))
        try:
            rows = EvaluationData(None, make_row_targets(classes))
            method = resolve_method(scorer, model, classes, rows, pos_label=pos_label)
            if method.metric and is_classifier and method.responses == ("predict",):
                # A predicted class may be absent from y_true.
                classes = _encode_votes(values, y_true, labels)[1]
                if len(classes) > (rows.target.n_classes or 0):
                    rows = EvaluationData(None, make_row_targets(classes))
                    method = resolve_method(
                        scorer, model, classes, rows, pos_label=pos_label
                    )
        except (ValueError, AttributeError) as error:
            errors.append(error)
        else:
            return method, is_classifier
    raise errors[0]


def _are_probabilities(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and np.allclose(values.sum(axis=1), 1, atol=1e-4))


def _check_class_scores(
    values: np.ndarray, classes: np.ndarray, response: str
) -> np.ndarray:
    """Validate a scorer's input. For two classes, it may be the second's column."""
    if values[0].size == 1 and len(classes) == 2:
        values = check_numeric(values, "predictions")
        if response == "decision_function":
            return values
        values = np.column_stack([1 - values, values])
    if response == "decision_function" and values.shape[1:] == classes.shape:
        return check_numeric(values, "predictions")
    return _check_probability_columns(values, classes)


def _check_replicate_indices(replicates: Any, name: str, index: Any) -> None:
    """Raise if pandas labels show that a replicate has the rows in another order."""
    if is_pandas(replicates) and replicates.ndim == 2 and len(replicates):
        check_index_alignment(replicates.iloc[0], f"{name}.iloc[i]", index)
    elif isinstance(replicates, list | tuple):
        for i, replicate in enumerate(replicates):
            check_index_alignment(replicate, f"{name}[{i}]", index)


def _check_mask(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    mask = np.ones(shape, dtype=bool) if mask is None else np.asarray(mask)
    if mask.dtype != bool or mask.shape != shape or not mask.any():
        raise ValueError(
            f"mask must be boolean, of shape {shape} and true somewhere; got "
            f"dtype {mask.dtype}, shape {mask.shape} and {np.count_nonzero(mask)} "
            "true values."
        )
    return mask


def _infer_method(
    y_true: np.ndarray, values: np.ndarray, labels: Any, truth: Any
) -> str:
    if y_true[0].size > 1:
        return "squared_error"
    if values[0].size > 1:
        return "brier"
    kinds = {y_true.dtype.kind, values.dtype.kind}
    if labels is None and "f" in kinds:
        return "squared_error"
    has_classes = labels is not None or (np.ndim(truth) == 2 and np.shape(truth)[1] > 1)
    if kinds <= set("iu") and not (has_classes or _are_class_labels(y_true, values)):
        raise ValueError(
            "y_true and predictions hold integers that could be quantities or class "
            "labels. Pass method='squared_error' for quantities, or "
            "method='kohavi_wolpert' for labels."
        )
    return "kohavi_wolpert"


def _are_class_labels(y_true: np.ndarray, values: np.ndarray) -> bool:
    """Tell whether targets and predictions are mostly the same few integers."""
    observed = np.union1d(y_true, values)
    are_codes = observed[0] in (0, 1) and observed[-1] - observed[0] + 1 == len(
        observed
    )
    if len(observed) <= (3 if are_codes else 2):
        return True
    are_few = len(observed) <= 20 or (are_codes and len(observed) <= len(y_true) / 2)
    return bool(are_few and np.isin(values, y_true).mean() >= 0.9)


def _resolve_classes(labels: Any, observed: np.ndarray) -> np.ndarray:
    if labels is None:
        return np.unique(observed)
    classes = check_labels(labels, "labels")
    if len(np.unique(classes)) != len(classes):
        raise ValueError(f"labels={classes.tolist()} repeats a class. List each once.")
    return classes


def _encode_votes(
    values: np.ndarray, y_true: np.ndarray, labels: Any
) -> tuple[np.ndarray, np.ndarray]:
    if values[0].size > 1:
        raise ValueError(
            "predictions has a third axis, but a zero-one method needs labels. Pass "
            "labels, or use method='brier' or 'log_loss' for probabilities."
        )
    values = check_labels(values, "predictions")
    check_same_type(values, np.unique(y_true), "predictions")
    classes = _resolve_classes(labels, np.concatenate([np.unique(values), y_true]))
    codes = encode_labels(values, classes, "predictions")
    if unknown := np.unique(values[codes == len(classes)]).tolist():
        raise ValueError(f"predictions holds {unknown}. Add them to labels.")
    return codes, classes


def _check_probability_columns(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    if values.shape[1:] != classes.shape:
        raise ValueError(
            f"predictions has {values[0].size} column(s) for the {len(classes)} "
            f"classes {classes[:10].tolist()}. Pass each class's probability on a "
            "third axis, and name the columns with labels."
        )
    if values.dtype != np.float32:  # The precision sets where log loss is clipped.
        values = check_numeric(values, "predictions").reshape(values.shape)
    check_probabilities(values, "predictions")
    return values
