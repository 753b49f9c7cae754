"""Signs that the terms at the full size do not follow from those at smaller sizes."""

from collections.abc import Sequence
from contextlib import suppress
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from skbv._data._dataset import Dataset
from skbv._decomposition.disjoint._extrapolation import (
    Extrapolation,
    Means,
    divide_or_one,
)
from skbv._decomposition.disjoint._measurements import Measurements
from skbv._estimators._components import split_pipeline
from skbv._estimators._template import EstimatorTemplate
from skbv._resampling._disjoint import MIDDLE
from skbv._utils._notes import Note
from skbv._utils._warnings import record_warnings

# The largest factor by which twice the rows should reduce the loss.
_MAX_LOSS_RATIO = 2.5
# A relative increase of the loss is ignored below the first bound, and significant
# above the second. In between, it must exceed this many standard errors.
_MIN_LOSS_INCREASE = 0.15
_SIGNIFICANT_LOSS_INCREASE = 0.5
_CRITICAL_Z = 3
_MAX_VARIANCE_GROWTH = 1.6
# The growth of a variance below this fraction of the loss is ignored.
_NEGLIGIBLE_VARIANCE_FRACTION = 1 / 50
# The ratios of features to rows between which the interpolation peak matters.
_PEAK_FEATURE_RATIOS = (1 / 4, 3 / 2)


def assess_reliability(
    measurements: Measurements,
    estimator: Extrapolation,
    is_near_peak: bool,
    loss_name: str,
) -> tuple[Note, ...]:
    """Return the notes that say whether the extrapolation can be trusted.

    The numbers have a note of their own, so that a curve can merge the others.
    """
    means = measurements.means
    is_steep = means.small_loss > _MAX_LOSS_RATIO * means.middle_loss
    if is_near_peak or is_steep or _is_loss_increasing(measurements):
        message = (
            "The extrapolation is unreliable: it needs a loss that falls steadily with "
            "more rows. That fails where a third of the rows is too few for the model, "
            "and for least squares with nearly as many features as rows."
        )
        evidence = (
            f"The loss ({loss_name}) is {means.small_loss:.4g} on a third of the "
            f"rows, and {means.middle_loss:.4g} on two thirds."
        )
        return Note("unreliable", message), Note("evidence", evidence)
    variance = max(
        estimator.correct_overlap(means, MIDDLE, estimator.estimate_linearity(means)),
        estimator.compute_terms(means).variance,
    )
    if (
        variance > _MAX_VARIANCE_GROWTH * means.disjoint_spread
        and variance > _NEGLIGIBLE_VARIANCE_FRACTION * means.middle_loss
    ):
        message = (
            "The split into bias and variance is unreliable: variance grows with the "
            "rows. A third may be too few for the model, as under a minimum leaf size "
            "or with a rare class."
        )
        evidence = (
            f"Variance ({loss_name}) is {means.disjoint_spread:.2g} on a "
            f"third of the rows, and {variance:.2g} on more."
        )
        return Note("unreliable", message), Note("evidence", evidence)
    message = (
        "The terms are extrapolated from one training set, which adds an error, often "
        "of 10% to 20%, that is not in the table."
    )
    return (Note("extrapolated", message),)


def _is_loss_increasing(measurements: Measurements) -> bool:
    def compute_increase(means: Means) -> Any:
        return divide_or_one(means.middle_loss, means.small_loss) - 1

    increase = compute_increase(measurements.means)
    if increase <= _MIN_LOSS_INCREASE:
        return False
    errors = [
        measurements.compute_standard_error(compute_increase),
        measurements.compute_monte_carlo_error(compute_increase),
    ]
    threshold = _CRITICAL_Z * np.linalg.norm(np.nan_to_num(errors))
    # A loss that diverges has a standard error as large as itself.
    return bool(increase > min(threshold, _SIGNIFICANT_LOSS_INCREASE))


def detect_interpolation_peak(
    models: Sequence[EstimatorTemplate], data: Dataset, seed: int
) -> list[bool]:
    """Detect least squares, whose error peaks where rows equal features.

    A strong signal can hide that peak (double descent) from the smaller sizes.
    """
    is_near_peak = [False] * len(models)
    if data.classes is not None or data.pairwise:
        return is_near_peak
    lower, upper = _PEAK_FEATURE_RATIOS
    # Along a curve, the models often share their preprocessing.
    feature_counts: dict[str | None, int] = {}
    for index, model in enumerate(models):
        steps, regressor = split_regression_pipeline(model.make_estimator([seed]))
        # These fits are only probes, so a step that fails counts as no peak.
        with record_warnings(), suppress(Exception):
            if (key := _hash_steps(steps)) is None or key not in feature_counts:
                feature_counts[key] = np.shape(transform_features(steps, data))[1]
            if lower < feature_counts[key] / len(data) < upper:
                is_near_peak[index] = is_least_squares(regressor)
    return is_near_peak


def split_regression_pipeline(model: Any) -> tuple[list[Any], Any]:
    """Return the preprocessing, and the regressor within any target transform."""
    return split_pipeline(model, _get_inner_regressor)


def _get_inner_regressor(model: Any) -> Any:
    if not isinstance(model, TransformedTargetRegressor):
        return None
    return LinearRegression() if model.regressor is None else model.regressor


def _hash_steps(steps: list[Any]) -> str | None:
    with suppress(PicklingError):  # A lambda cannot be hashed.
        return str(joblib.hash(steps))
    return None


def transform_features(steps: list[Any], data: Dataset) -> Any:
    if not steps:
        return data.X
    rows = data.copy()
    return make_pipeline(*steps).fit_transform(rows.X, rows.y)


def is_least_squares(regressor: Any, scale: float = 1) -> bool:
    """Tell whether a fit to a few random rows equals the least-squares solution."""
    X, y = np.split(np.random.default_rng(0).normal(size=(12, 7)), [6], axis=1)
    X = scale * (X - X.mean(axis=0))
    y = y[:, 0] - y.mean()
    expected = X @ np.linalg.lstsq(X, y)[0]
    return bool(np.allclose(regressor.fit(X, y).predict(X), expected, atol=1e-3))
