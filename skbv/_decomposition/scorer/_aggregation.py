"""The aggregated prediction of replicates, which may predict different rows."""

import numpy as np

from skbv._data._predictions import Predictions
from skbv._data._targets import Targets

_BACKFITTING_ITERATIONS = 3
# Values that agree to this precision are tied, as a constant model's predictions are.
_MANTISSA_BITS = 44


def aggregate_predictions(
    predictions: Predictions, is_predicted: np.ndarray, class_count: int | None
) -> Predictions:
    """Return each row's majority vote for labels, and its mean for other responses.

    The arrays have shape (replicate, row, ...), and only the entries in
    ``is_predicted`` count. A tied vote goes to the first class.
    """
    aggregate = {}
    for response, values in predictions.items():
        if response == "predict" and class_count is not None:
            rows = np.nonzero(is_predicted)[1]
            votes = np.bincount(
                rows * class_count + values[is_predicted],
                minlength=values.shape[1] * class_count,
            )
            aggregate[response] = votes.reshape(-1, class_count).argmax(axis=1)
        else:
            aggregate[response] = _compute_mean(values, is_predicted, axis=0)[0]
    return aggregate


def aggregate_for_ranking(
    predictions: Predictions, is_predicted: np.ndarray
) -> Predictions:
    """Return each row's mean after removing each replicate's offset.

    Resamples that lack a positive row have a lower intercept, so out-of-bag means rank
    a weak model's rows backwards. Backfitting of prediction = row + replicate effects
    removes that. For probabilities the offset is a factor on each class's odds.
    """
    aggregate = {}
    for response, values in predictions.items():
        overall = _compute_mean(values, is_predicted, axis=(0, 1))
        means = np.broadcast_to(overall, values[:1].shape)
        for _ in range(_BACKFITTING_ITERATIONS):
            observed = _compute_mean(values, is_predicted, axis=1)
            expected = np.broadcast_to(means, values.shape)
            expected = _compute_mean(expected, is_predicted, axis=1)
            if response == "predict_proba":
                aligned = values * (expected / np.where(observed > 0, observed, 1))
                totals = aligned.sum(axis=-1, keepdims=True)
                aligned /= np.where(totals > 0, totals, 1)
            else:
                aligned = values - observed + expected
            means = _compute_mean(aligned, is_predicted, axis=0)
        aggregate[response] = _merge_rounding_errors(means[0])
    return aggregate


def _merge_rounding_errors(values: np.ndarray) -> np.ndarray:
    """Replace each run of sorted values that differ by rounding with its first."""
    order = np.argsort(values, axis=None)
    ordered = values.ravel()[order]
    gaps = np.diff(ordered, prepend=-np.inf)
    is_first = gaps > np.ldexp(np.abs(ordered), -_MANTISSA_BITS)
    merged = np.empty(values.size)
    merged[order] = ordered[is_first][is_first.cumsum() - 1]
    return merged.reshape(values.shape)


def _compute_mean(
    values: np.ndarray, is_predicted: np.ndarray, axis: int | tuple[int, int]
) -> np.ndarray:
    """Return the mean of the predicted entries, or 0 if none. It keeps the axes."""
    mask = is_predicted[..., None] if values.ndim == 3 else is_predicted
    sums = values.sum(axis, dtype=float, keepdims=True, where=mask)
    return sums / np.maximum(mask.sum(axis, keepdims=True), 1)


def make_true_predictions(target: Targets) -> Predictions:
    """Return the responses of a model that predicts ``target.truth``."""
    truth = target.truth
    assert truth is not None
    if target.n_classes is None:
        return {"predict": truth}
    logits = np.log(np.maximum(truth, np.finfo(float).tiny))
    return {
        "predict": truth.argmax(axis=1),
        "predict_proba": truth,
        "decision_function": logits @ [-1, 1] if target.n_classes == 2 else logits,
    }
