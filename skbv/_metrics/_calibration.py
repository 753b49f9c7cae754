"""Calibration: its slope and intercept, and the ratio of observed to expected."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from skbv._estimators._responses import check_loss
from skbv._estimators._template import EstimatorTemplate
from skbv._metrics._base import Linearization, Metric
from skbv._metrics._prediction_sets import PredictionSets, divide
from skbv.losses import LogLoss

_MAX_ITERATIONS = 200
_TOLERANCE = 1e-7
_MAX_INTERCEPT_STEP = 4.0
# An intercept for every m rows inflates a logistic slope by about 1 / m (the
# incidental parameter problem), so smaller folds share one.
_MIN_ROWS_PER_INTERCEPT = 20


@dataclass(frozen=True, eq=False)
class _Calibration(Metric):
    """The regression is logistic on the log odds for a classifier, and else linear."""

    is_logistic: bool

    greater_is_better = None  # type: ignore[assignment]

    def get_responses(self, model: EstimatorTemplate) -> tuple[str, ...]:
        if not self.is_logistic:
            return ("predict",)
        check_loss(LogLoss(), model.estimator, True, f"metric={self.name!r}")
        return ("predict_proba",)

    def _get_variables(self, sets: PredictionSets) -> tuple[np.ndarray, np.ndarray]:
        """Return the regressor and the response."""
        if not self.is_logistic:
            return sets.predictions["predict"].astype(float), sets.y
        code = 0 if self.positive_code == 0 else 1
        logs = LogLoss.link(sets.predictions["predict_proba"])
        return logs[:, code] - logs[:, 1 - code], (sets.y == code).astype(float)


class ObservedExpectedRatio(_Calibration):
    """The sum of the targets over the sum of the predictions."""

    bounds = (0.0, np.inf)
    requirement = "predictions with a positive sum"
    best_value = 1.0

    def linearize(self, sets: PredictionSets, units: np.ndarray) -> Linearization:
        x, y = self._get_variables(sets)
        expected = expit(x) if self.is_logistic else x
        means = sets.compute_means(expected).clip(0)
        values = divide(sets.compute_means(y), means)
        gradients = divide(y - sets.broadcast(values) * expected, sets.broadcast(means))
        return Linearization(values, sets.fractions * gradients, sets.fractions)


class CalibrationIntercept(_Calibration):
    """The intercept, with the slope fixed at one: calibration in the large."""

    requirement = "rows of both classes"
    best_value = 0.0

    def linearize(self, sets: PredictionSets, units: np.ndarray) -> Linearization:
        x, y = self._get_variables(sets)
        if not self.is_logistic:
            values = sets.compute_means(y - x)
            residuals = y - x - sets.broadcast(values)
            return Linearization(values, sets.fractions * residuals, sets.fractions)
        values = np.where(sets.has_variation(y), 0.0, np.nan)
        max_step = np.full(sets.set_count, _MAX_INTERCEPT_STEP)
        step = np.zeros(sets.set_count)
        for _ in range(_MAX_ITERATIONS):
            residuals, curvature = _get_derivatives(y, x + sets.broadcast(values))
            information = sets.broadcast(sets.sum(sets.weights * curvature))
            influences = divide(sets.weights * residuals, information)
            newton_step = sets.sum(influences)
            # Extreme offsets make Newton's method overshoot, so bisect on a reversal.
            max_step = np.where(newton_step * step < 0, abs(step) / 2, max_step)
            step = newton_step.clip(-max_step, max_step)
            values = values + step
            is_active = 2 * abs(step) > _TOLERANCE * (1 + abs(values))
            if not is_active.any():
                break
        values[is_active] = np.nan
        return Linearization(values, influences, sets.fractions)


@dataclass(frozen=True, eq=False)
class CalibrationSlope(_Calibration):
    """The slope of the joint fit of intercept and slope.

    With ``has_fold_intercepts``, each fit's predictions get their own intercept. A fit
    without one fold is shifted against that fold's mean target, which would bias a
    slope with a shared intercept downwards.
    """

    has_fold_intercepts: bool = False

    best_value = 1.0

    @property
    def requirement(self) -> str:  # type: ignore[override]
        if self.is_logistic:
            return "predictions that vary, and do not separate the classes perfectly"
        return "predictions that vary"

    def linearize(self, sets: PredictionSets, units: np.ndarray) -> Linearization:
        x, y = self._get_variables(sets)
        strata = sets
        parents = np.arange(sets.set_count)
        if self.has_fold_intercepts:
            folds, fold_parents = sets.subdivide(sets.fit_indices)
            min_size = _MIN_ROWS_PER_INTERCEPT if self.is_logistic else 2
            if len(x) >= min_size * folds.set_count:
                strata = folds
                parents = fold_parents

        def in_any_stratum(condition: np.ndarray) -> np.ndarray:
            return np.bincount(parents, condition, sets.set_count) > 0

        weights = sets.weights
        is_defined = in_any_stratum(strata.has_variation(x))
        if self.is_logistic:
            # The maximum likelihood estimate exists unless x separates the classes.
            min_0, max_0 = strata.get_range(x, y == 0)
            min_1, max_1 = strata.get_range(x, y == 1)
            is_defined = in_any_stratum(min_1 < max_0) & in_any_stratum(min_0 < max_1)
            # A stratum of one class has an infinite intercept, and no information.
            weights = np.where(strata.broadcast(strata.has_variation(y)), weights, 0)

        def get_stratum_ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
            ratio = divide(strata.sum(weights * top), strata.sum(weights * bottom))
            return strata.broadcast(np.nan_to_num(ratio))

        # Newton's method from zero, which needs no damping. Centering x makes the
        # slope's step independent of the intercepts' steps.
        values = np.where(is_defined, 0.0, np.nan)
        linear_predictor = sets.broadcast(values)
        for _ in range(_MAX_ITERATIONS):
            residuals = y - linear_predictor
            curvature = np.ones(len(x))
            if self.is_logistic:
                residuals, curvature = _get_derivatives(y, linear_predictor)
            centered = x - get_stratum_ratio(curvature * x, curvature)
            information = sets.broadcast(sets.sum(weights * curvature * centered**2))
            influences = divide(weights * centered * residuals, information)
            step = sets.sum(influences)
            shift = get_stratum_ratio(residuals, curvature)
            values = values + step
            linear_predictor += shift + sets.broadcast(step) * centered
            change = abs(step) + (
                sets.compute_means(abs(shift)) if self.is_logistic else 0
            )
            is_active = change > _TOLERANCE * (1 + abs(values))
            if not is_active.any():
                break
        values[is_active] = np.nan
        return Linearization(values, influences, sets.fractions)


def _get_derivatives(
    y: np.ndarray, logits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradient and negated curvature of the Bernoulli log likelihood."""
    probabilities = expit(logits)
    return y - probabilities, np.maximum(probabilities * (1 - probabilities), 1e-300)
