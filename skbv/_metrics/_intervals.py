"""Confidence intervals, on a scale that suits the metric's bounds."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit, exprel, logit, stdtrit

type Interval = tuple[float, float]

# Caps the upper end on the log scale, where the standard error exceeds the score.
_MAX_LOG_WIDTH = 2.0
# With one degree of freedom, a prediction interval spans 31 standard deviations.
MIN_WINDOW_COUNT = 3


def check_confidence_level(level: Any) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(
            f"confidence_level must be a number between 0 and 1, such as 0.95; got "
            f"{level!r}."
        )


def make_interval(
    value: float,
    standard_error: float,
    unit_count: float,
    skewness: float,
    bounds: Interval,
    level: float,
) -> Interval:
    """Return an interval from Student's t with ``unit_count - 1`` degrees of freedom.

    Between two bounds it is Wilson's. With one bound it is symmetric in the logarithm
    of the distance from that bound, and extends further if ``skewness`` indicates a
    heavier tail.
    """
    minimum, maximum = bounds
    if np.isinf(minimum) and np.isfinite(maximum):
        lower, upper = make_interval(
            -value, standard_error, unit_count, -skewness, (-maximum, np.inf), level
        )
        return -upper, -lower
    t = stdtrit(max(unit_count - 1, 1), (1 + level) / 2)
    margin = t * standard_error
    if np.isinf(minimum) or not minimum <= value <= maximum:
        return float(value - margin), float(value + margin)
    distance = value - minimum
    if np.isinf(maximum):
        log_width = margin / distance if distance > 0 else np.inf
        factor = exprel(min(max(log_width, t * skewness), _MAX_LOG_WIDTH))
        lower = minimum + distance * np.exp(-log_width)
        return float(lower), float(value + margin * factor)

    # Wilson (1927), at the binomial sample size that has this standard error.
    span = maximum - minimum
    p = distance / span
    variance = (standard_error / span) ** 2
    size = p * (1 - p) / variance if min(p * (1 - p), variance) > 1e-20 else unit_count
    ratio = t**2 / size
    half_width = np.sqrt(ratio * p * (1 - p) + ratio**2 / 4)
    lower = minimum + span * (p + ratio / 2 - half_width) / (1 + ratio)
    upper = minimum + span * (p + ratio / 2 + half_width) / (1 + ratio)
    return float(np.clip(lower, minimum, value)), float(np.clip(upper, value, maximum))


def make_next_window_interval(
    window_values: np.ndarray, bounds: Interval, level: float
) -> Interval | None:
    """Return a prediction interval for one more window's score, or None for too few.

    It is mean ± t s sqrt(1 + 1 / k) for the k scores that are not NaN: on the logit
    scale between two bounds, and on the log scale with one. If a score lies on a
    bound, it is on the metric's own scale.
    """
    values = window_values[~np.isnan(window_values)]
    count = len(values)
    if count < MIN_WINDOW_COUNT:
        return None
    minimum, maximum = bounds
    if np.isinf(minimum) and np.isfinite(maximum):
        ends = make_next_window_interval(-values, (-maximum, np.inf), level)
        return ends and (-ends[1], -ends[0])
    factor = stdtrit(count - 1, (1 + level) / 2) * np.sqrt(1 + 1 / count)

    def predict_range(scores: np.ndarray) -> np.ndarray:
        return scores.mean() + factor * scores.std(ddof=1) * np.array([-1, 1])

    span = maximum - minimum
    if np.isinf(minimum) or values.min() <= minimum or values.max() >= maximum:
        lower, upper = predict_range(values).clip(minimum, maximum)
    elif np.isinf(maximum):
        lower, upper = minimum + np.exp(predict_range(np.log(values - minimum)))
    else:
        logits = logit((values - minimum) / span)
        lower, upper = minimum + span * expit(predict_range(logits))
    return float(lower), float(upper)
