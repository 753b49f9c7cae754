"""The gain from more rows, extrapolated from a short learning curve."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import norm

from skbv._diagnosis._evaluation import Gain
from skbv._utils._result import Result

MAX_GROWTH = 10
# Half the rows rarely score better than all of them by this fraction of the error.
_LARGE_RISE_FRACTION = 0.3


@dataclass(frozen=True, repr=False, eq=False)
class Forecast(Result):
    """The expected gain of the model from more rows of the same distribution.

    Attributes
    ----------
    n_samples : int
        The total number of rows.
    gain : float
        The expected gain in the units of the metric. Positive is better.
    standard_error : float
        That of the gain. It includes the extrapolation error, and the sampling
        variance of the present rows and of the new ones.
    interval : (float, float)
        The range of the true gain, at the report's confidence level.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from skbv import diagnose
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forecast = diagnose(LinearRegression(), X, y, random_state=0).forecast(1000)
    >>> lower, upper = forecast.interval
    >>> lower < 0 < forecast.gain < upper
    True
    """

    n_samples: int
    gain: float
    standard_error: float
    interval: tuple[float, float]

    def _get_columns(self) -> dict[str, Any]:
        return {
            "n_samples": [self.n_samples],
            "gain": [self.gain],
            "lower": [self.interval[0]],
            "upper": [self.interval[1]],
        }


@dataclass(frozen=True, kw_only=True)
class Forecaster:
    """Extrapolates a learning curve. Its constants were fitted on 21 real data sets.

    ``curve_gains`` maps a fraction of each training fold to the gain from that fraction
    to the whole fold. ``gap`` is how much better the model scores on its training rows,
    and ``error`` is its distance from a perfect score. ``explained_fraction`` is the
    part of a constant's error that the best model removes, and ``variance_fraction``
    the part of the model's error that is variance.
    """

    row_count: int
    curve_gains: Mapping[float, Gain]
    gap: float
    error: float
    explained_fraction: float
    variance_fraction: float
    standard_error: float
    confidence_level: float
    is_high_dimensional: bool

    def compute_forecast(self, row_count: int) -> Forecast:
        # The reducible error is assumed to decay as 1 / sqrt(row_count).
        progress = 1 - (self.row_count / row_count) ** 0.5
        next_gain = self._predict_doubling_gain()
        gains_per_doubling = [
            gain.value / -np.log2(fraction)
            for fraction, gain in self.curve_gains.items()
        ]
        slope = 1.5 * float(np.mean(gains_per_doubling))
        # The slope is noisy on few rows. The gap is more precise, but if the target is
        # mostly noise, more rows close it by raising the training error.
        reducible_error = (
            0.5 * np.clip(slope, 0, self.error)
            + 1.4 * next_gain
            + 0.27 * self.explained_fraction * max(self.gap, 0)
        )
        gain = float(min(reducible_error, 0.8 * self.error) * progress)

        # Two training sets differ by chance, and more so for an unstable model.
        variance = self.variance_fraction * self._scale
        sampling_error = np.hypot(0.64 * self.standard_error, 0.14 * variance)
        components = [
            sampling_error * progress**0.5,
            0.22 * gain,
            self._estimate_shape_error(slope) * progress,
        ]
        standard_error = float(np.linalg.norm(components))
        # A curve that clearly falls, or has little noise below it, may not level off.
        headroom = np.hypot(
            0.87 * next_gain, 0.1 * self.explained_fraction**2 * self._scale
        )
        doubling_count = np.log2(row_count / self.row_count)
        upper_error = np.hypot(standard_error, headroom * progress * doubling_count)

        z = float(norm.ppf((1 + self.confidence_level) / 2))
        max_gain = self.error + z * self.standard_error
        lower = max(gain - z * standard_error, -max_gain)
        upper = min(gain + z * float(upper_error), max_gain)
        if self.is_high_dimensional and progress > 0:  # The curve may yet fall steeply.
            upper = max_gain
        return Forecast(row_count, gain, standard_error, (lower, upper))

    @property
    def _scale(self) -> float:
        return self.error if np.isfinite(self.error) else max(self.gap, 0)

    @property
    def _last_gain(self) -> Gain:
        return self.curve_gains[max(self.curve_gains)]

    def _predict_doubling_gain(self) -> float:
        """Continue the last doubling's gain, shrunk toward 0 by its standard error."""
        gain, standard_error = self._last_gain
        prior_deviation = 0.06 * self._scale
        if not (prior_deviation > 0 and standard_error >= 0 and gain > 0):
            return 0.0
        previous_gain = max(self.curve_gains[min(self.curve_gains)].value - gain, 0)
        decay = (gain + standard_error) / max(previous_gain + standard_error, gain / 2)
        # The posterior mean under a normal prior at 0 divides by this factor.
        shrinkage = 1 + (standard_error / prior_deviation) ** 2
        return float(min(gain, self.error) * np.clip(decay, 0.3, 1.2) / shrinkage)

    def _estimate_shape_error(self, slope: float) -> float:
        """Return the error of a curve that rises or plunges, as in double descent."""
        # One outlier can cause a large rise too, but not a significant one.
        last = self._last_gain
        if last.value < -_LARGE_RISE_FRACTION * self.error and last.z_score < -1.5:
            return 3 * self.error
        excess = max(-slope, slope - self.error)
        return max(excess - 2 * self.standard_error, 0)
