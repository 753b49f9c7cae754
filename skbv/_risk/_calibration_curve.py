"""The mean outcome as a smooth function of the held-out prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbv._data._predictions import check_prediction
from skbv._metrics._intervals import check_confidence_level, make_interval
from skbv._risk._predictions import RowPredictions
from skbv._utils._notes import Note
from skbv._utils._result import Result

_POINT_COUNT = 100
_BIN_COUNT = 40
# The true curve of the fit on all rows also varies between training sets. On the
# development data of tests/benchmarks/risk_validation.py, the errors of a cv curve have
# up to about this multiple of the rows' variance.
_CV_VARIANCE_FACTOR = 1.5
# Fewer groups, such as centers, are fixed: a band for new ones would be uninformative.
_MIN_CLUSTER_COUNT = 11
_PRINTED_POINT_COUNT = 7


@dataclass(frozen=True, repr=False, eq=False)
class CalibrationCurve(Result):
    """The observed outcome against the prediction. :class:`RiskDisplay` draws it.

    Each point is a Gaussian kernel average over the ranks of the predictions. A
    calibrated model lies on the diagonal, where ``observed`` equals ``predicted``.

    Attributes
    ----------
    predicted : ndarray of shape (n_points,)
        The mean prediction, in ascending order. There are at most 100 points.
    observed : ndarray of shape (n_points,)
        The rate of the positive class, or the mean target.
    lower, upper : ndarray of shape (n_points,)
        A pointwise confidence band for ``observed``.
    bin_edges, bin_fractions : ndarray
        A histogram of the predictions, as fractions of the rows' weight.
    method : {"cv", "test"}
        The estimate whose predictions were used.
    pos_label : int, str, bool or None
        The positive class, or None for a regressor.
    confidence_level : float
        The level of the band.
    notes : tuple of str
        The remarks under the printed table.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skbv import estimate_risk
    >>> X, y = load_diabetes(return_X_y=True)
    >>> curve = estimate_risk(Ridge(), X, y, random_state=0).compute_calibration_curve()
    >>> bool(curve.lower[-1] > curve.predicted[-1])  # The penalty shrinks too much.
    True
    """

    predicted: np.ndarray
    observed: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    bin_edges: np.ndarray
    bin_fractions: np.ndarray
    method: str
    pos_label: Any
    confidence_level: float
    notes: Sequence[str] = ()

    _interval_center = "observed"

    def _get_title(self) -> str:
        return f"Calibration curve ({self.method})"

    def _get_columns(self) -> dict[str, np.ndarray]:
        names = ("predicted", "observed", "lower", "upper")
        return {name: getattr(self, name) for name in names}

    def _get_printed_columns(self) -> dict[str, np.ndarray]:
        spaced = np.linspace(0, len(self.predicted) - 1, _PRINTED_POINT_COUNT)
        points = np.unique(spaced.round().astype(int))
        return {name: column[points] for name, column in self._get_columns().items()}

    def _get_notes(self) -> list[str]:
        level = f"{100 * self.confidence_level:g}%"
        return [f"lower, upper: a pointwise {level} band.", *self.notes]


def compute_calibration_curve(
    predictions: RowPredictions, confidence_level: float
) -> CalibrationCurve:
    check_confidence_level(confidence_level)
    _check_task(predictions)
    check_prediction(predictions.values, predictions.target)
    is_scored = predictions.target.weights[predictions.rows] > 0
    target = predictions.target.take(predictions.rows[is_scored])
    predicted = predictions.decode_values()[is_scored].astype(float)
    weights = target.weights / target.weights.sum()
    notes = []
    outcomes = target.y
    pos_label = None
    if predictions.classes is not None:
        outcomes = (target.y == predictions.event_code).astype(float)
        pos_label = predictions.classes.tolist()[predictions.event_code]
        notes.append(Note("positive_class", f"The positive class is {pos_label!r}."))
    clusters, cluster_notes = _select_clusters(predictions, is_scored)
    notes += cluster_notes

    # Tied predictions share their mid-rank, on a scale from 0 to 1.
    _, codes = np.unique(predicted, return_inverse=True)
    masses = np.bincount(codes, weights)
    cumulative = masses.cumsum()
    distinct_ranks = cumulative - masses / 2
    ranks = distinct_ranks[codes]
    levels = np.linspace(0, 1, _POINT_COUNT)
    centers = np.unique(distinct_ranks[np.searchsorted(cumulative[:-1], levels)])
    # A rate of n^(-1/3), and not the n^(-1/5) that minimizes the squared error, keeps
    # the smoothing bias below the band's width (undersmoothing: Hall, 1992).
    bandwidth = np.sum(weights**2) ** (1 / 3) / 2
    points = []
    for center in centers:
        kernel = weights * np.exp(-0.5 * ((ranks - center) / bandwidth) ** 2)
        points.append(
            _estimate_point(
                kernel / kernel.sum(),
                predicted,
                outcomes,
                clusters,
                confidence_level,
                _CV_VARIANCE_FACTOR if predictions.method == "cv" else 1.0,
                is_binary=pos_label is not None,
            )
        )
    means, observed, lower, upper = np.transpose(points)
    bin_range = (0, 1) if pos_label is not None and not np.ptp(predicted) else None
    fractions, edges = np.histogram(predicted, _BIN_COUNT, bin_range, weights=weights)
    return CalibrationCurve(
        np.maximum.accumulate(means),  # They can decrease only by rounding error.
        observed,
        lower,
        upper,
        edges,
        fractions,
        predictions.method,
        pos_label,
        confidence_level,
        notes,
    )


def _check_task(predictions: RowPredictions) -> None:
    target = predictions.target
    if target.n_classes not in (None, 2) or target.y.ndim > 1:
        actual = f"{target.n_classes} classes" if target.n_classes else "more outputs"
        raise ValueError(
            "A calibration curve requires two classes or one numeric output, but y has "
            f"{actual}. Draw one curve for each column of report.predictions."
        )
    if target.n_classes and predictions.response != "predict_proba":
        raise ValueError(
            "A calibration curve requires predict_proba, which the model does not "
            "have. Wrap it in CalibratedClassifierCV."
        )


def _select_clusters(
    predictions: RowPredictions, is_scored: np.ndarray
) -> tuple[np.ndarray | None, list[Note]]:
    """Return the codes of the band's independent units, or None for the rows."""
    splits = predictions.split_indices
    if splits is not None and np.ptp(splits):
        message = "The band treats splits, and not rows, as independent."
        return splits[is_scored], [Note("clusters", message)]
    target = predictions.target.take(predictions.rows[is_scored])
    if target.groups is None:
        return None, []
    if target.unit_count < _MIN_CLUSTER_COUNT:
        message = (
            f"The band is for these {target.unit_count} groups, not for a new one."
        )
        return None, [Note("clusters", message)]
    message = "The band treats groups, and not rows, as independent."
    return target.groups, [Note("clusters", message)]


def _estimate_point(
    fractions: np.ndarray,
    predicted: np.ndarray,
    outcomes: np.ndarray,
    clusters: np.ndarray | None,
    level: float,
    variance_factor: float,
    *,
    is_binary: bool,
) -> tuple[float, float, float, float]:
    """Return the weighted means of the predictions and outcomes, and an interval."""
    mean = fractions @ predicted
    observed = fractions @ outcomes
    influences = fractions * (outcomes - predicted - (observed - mean))
    unit_fractions = fractions
    if clusters is not None:
        influences = np.bincount(clusters, influences)
        unit_fractions = np.bincount(clusters, fractions)
    # The cluster-robust variance, with Kish's effective number of units.
    unit_count = 1 / np.sum(unit_fractions**2)
    if unit_count < 1 + 1e-9:
        return mean, observed, np.nan, np.nan
    variance = influences @ influences * unit_count / (unit_count - 1)
    bounds = (-np.inf, np.inf)
    if is_binary:
        # With few events that variance is too small, so take at least the binomial.
        observed = np.clip(observed, 0, 1)
        variance = max(variance, observed * (1 - observed) * (fractions @ fractions))
        bounds = (0.0, 1.0)
    error = np.sqrt(variance_factor * variance)
    ends = make_interval(observed, error, unit_count, 0, bounds, level)
    return mean, observed, *ends
