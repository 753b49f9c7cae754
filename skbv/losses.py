"""Losses, to pass as ``method`` or as ``metric``.

Each loss defines its value on a row, the centroid of several predictions, its domain
and its no-information value. Values are on the scale of scikit-learn's metric.
"""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np
from scipy.special import softmax, xlogy
from sklearn.utils import check_scalar

__all__ = [
    "AbsoluteError",
    "BregmanLoss",
    "Brier",
    "LogLoss",
    "Loss",
    "Pinball",
    "SquaredError",
    "Tweedie",
    "ZeroOne",
]


@dataclass(frozen=True)
class Loss:
    """Base of all losses. A subclass defines ``elementwise`` and ``centre``.

    Bias is the loss of the centroid of the replicates' predictions, and variance is
    the rest of their mean loss.

    Examples
    --------
    >>> import numpy as np
    >>> from skbv import decompose, losses
    >>> class RelativeError(losses.AbsoluteError):
    ...     name = "relative_error"
    ...     chance = losses.Loss.chance
    ...     def elementwise(self, y, prediction):
    ...         return np.abs(prediction / y - 1)
    >>> decompose([2.0], [[1.0], [3.0], [5.0]], method=RelativeError()).bias
    0.5
    """

    for_classes: ClassVar[bool] = False
    response: ClassVar[str] = "predict"

    @property
    def name(self) -> str:
        """The name of this loss in results."""
        return type(self).__name__

    def __call__(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Return each row's loss, averaged over outputs. Classes are integer codes."""
        values = self.elementwise(np.asarray(y), np.asarray(prediction)).astype(float)
        return values if values.ndim == 1 else values.mean(axis=1)

    def elementwise(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Return the loss of each prediction."""
        raise NotImplementedError

    def centre(self, predictions: np.ndarray) -> np.ndarray:
        """Return the centroid over the first axis, the replicates, ignoring NaN."""
        raise NotImplementedError

    def check_domain(self, values: np.ndarray, name: str) -> None:
        """Raise if targets (``name="y"``) or predictions are outside the domain."""

    def chance(self, y: np.ndarray, f: np.ndarray, weights: np.ndarray) -> float:
        """Return the mean loss over every pairing of a target with a prediction.

        This is the no-information loss of the predictions ``f``. The rows' ``weights``
        sum to one. It takes O(rows * distinct targets) time, unless a subclass has a
        closed form.
        """
        targets, codes = np.unique(y, axis=0, return_inverse=True)
        means = [weights @ self(np.broadcast_to(t, y.shape), f) for t in targets]
        return float(np.bincount(codes, weights) @ means)


class BregmanLoss(Loss):
    """Base of losses whose centroid is a mean on the scale of ``link``.

    Their variance is never negative, and running sums are enough to decompose them.
    A subclass defines ``elementwise``, ``link`` and ``inverse_link``.

    Examples
    --------
    >>> import numpy as np
    >>> from skbv.losses import Tweedie
    >>> Tweedie(1).centre(np.array([[1.0], [4.0]]))
    array([2.])
    """

    def link(self, prediction: np.ndarray) -> np.ndarray:
        """Return predictions on the scale on which they are averaged."""
        return prediction

    def inverse_link(self, mean: np.ndarray) -> np.ndarray:
        """Invert ``link``."""
        return mean

    def centre(self, predictions: np.ndarray) -> np.ndarray:
        return self.inverse_link(np.nanmean(self.link(predictions), axis=0))

    def chance(self, y: np.ndarray, f: np.ndarray, weights: np.ndarray) -> float:
        # For independent y and f, E L(y, f) = E L(y, E y) + E L(E y, f), provided that
        # E y is in the domain.
        mean = np.broadcast_to(weights @ y, y.shape)
        with np.errstate(divide="ignore", invalid="ignore"):
            value = float(weights @ (self(y, mean) + self(mean, f)))
        return value if np.isfinite(value) else super().chance(y, f, weights)


class SquaredError(BregmanLoss):
    """Squared error, or ``"squared_error"``. Its centroid is the mean.

    Examples
    --------
    >>> from skbv.losses import SquaredError
    >>> SquaredError()([1.0, 2.0], [3.0, 2.0])
    array([4., 0.])
    """

    name = "squared_error"

    def elementwise(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return (y - prediction) ** 2


@dataclass(frozen=True)
class Tweedie(BregmanLoss):
    """The Tweedie deviance, as in :func:`sklearn.metrics.mean_tweedie_deviance`.

    Its centroid is the mean of the predictions to the power ``1 - power``: geometric
    for ``"poisson"``, which is power 1, and harmonic for ``"gamma"``, which is 2.

    Parameters
    ----------
    power : float
        At most 0, or at least 1. From 1 to 2, targets may be zero.

    Examples
    --------
    >>> from skbv import decompose
    >>> from skbv.losses import Tweedie
    >>> result = decompose([0.0], [[1.0], [4.0]], method=Tweedie(1.5))
    >>> round(result.bias, 2), round(result.variance, 2)
    (5.33, 0.67)
    """

    power: float

    def __post_init__(self) -> None:
        check_scalar(self.power, "power", Real)
        if 0 < self.power < 1 or not np.isfinite(self.power):
            raise ValueError(f"power must be <= 0 or >= 1; got {self.power}.")

    @property
    def name(self) -> str:
        names: dict[float, str] = {1: "poisson", 2: "gamma"}
        return names.get(self.power, f"tweedie({float(self.power)})")

    def elementwise(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        p = float(self.power)
        f = np.asarray(prediction, dtype=float)
        if p == 0:
            return (y - f) ** 2
        if p == 1:
            return 2 * (xlogy(y, y / f) - y + f)
        if p == 2:
            return 2 * (np.log(f / y) + y / f - 1)
        target_term = np.maximum(y, 0) ** (2 - p) / ((1 - p) * (2 - p))
        return 2 * (target_term - y * f ** (1 - p) / (1 - p) + f ** (2 - p) / (2 - p))

    def link(self, prediction: np.ndarray) -> np.ndarray:
        return np.log(prediction) if self.power == 1 else prediction ** (1 - self.power)

    def inverse_link(self, mean: np.ndarray) -> np.ndarray:
        return np.exp(mean) if self.power == 1 else mean ** (1 / (1 - self.power))

    def check_domain(self, values: np.ndarray, name: str) -> None:
        if not values.size or self.power == 0 or (name == "y" and self.power < 0):
            return
        may_be_zero = name == "y" and self.power < 2
        if values.min() < 0 or (values.min() == 0 and not may_be_zero):
            raise ValueError(
                f"method={self.name!r} requires {name} to be "
                f"{'non-negative' if may_be_zero else 'positive'}; got a minimum "
                f"of {values.min():.4g}. Use 'squared_error'."
            )


class AbsoluteError(Loss):
    """Absolute error, or ``"absolute_error"``. Its centroid is the median.

    Examples
    --------
    >>> from skbv.losses import AbsoluteError
    >>> AbsoluteError()([1.0, 2.0], [3.0, 2.0])
    array([2., 0.])
    """

    name = "absolute_error"

    def elementwise(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return np.abs(y - prediction)

    def centre(self, predictions: np.ndarray) -> np.ndarray:
        # Several times as fast as np.nanmedian. Sorting puts NaN last.
        ordered = np.sort(np.moveaxis(predictions, 0, -1))
        count = np.count_nonzero(~np.isnan(ordered), axis=-1)
        middle = np.stack([(count - 1) // 2, count // 2], axis=-1)
        return np.take_along_axis(ordered, middle, axis=-1).mean(axis=-1)

    def chance(self, y: np.ndarray, f: np.ndarray, weights: np.ndarray) -> float:
        columns = zip(y.reshape(len(y), -1).T, f.reshape(len(y), -1).T, strict=True)
        return float(
            np.mean([_compute_mean_distance(*pair, weights) for pair in columns])
        )


@dataclass(frozen=True)
class Pinball(Loss):
    """The pinball loss, as in :func:`sklearn.metrics.mean_pinball_loss`.

    It evaluates a quantile model. Its centroid is the median of the replicates'
    predictions: around their own quantile, variance would be negative in the tails.

    Parameters
    ----------
    quantile : float
        The quantile that the model predicts, between 0 and 1.

    Examples
    --------
    >>> from skbv.losses import Pinball
    >>> Pinball(0.9)([1.0, 1.0], [0.0, 2.0])
    array([0.9, 0.1])
    """

    quantile: float

    def __post_init__(self) -> None:
        check_scalar(self.quantile, "quantile", Real)
        if not 0 < self.quantile < 1:
            raise ValueError(f"quantile must be in (0, 1); got {self.quantile}.")

    @property
    def name(self) -> str:
        return f"pinball({float(self.quantile)})"

    def elementwise(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        slopes = np.where(y < prediction, self.quantile - 1, self.quantile)
        return slopes * (y - prediction)

    def centre(self, predictions: np.ndarray) -> np.ndarray:
        return AbsoluteError().centre(predictions)

    def chance(self, y: np.ndarray, f: np.ndarray, weights: np.ndarray) -> float:
        # pinball(r) = |r| / 2 + (quantile - 1/2) r, for the residual r = y - f.
        linear_term = (self.quantile - 0.5) * np.mean(weights @ (y - f))
        return float(AbsoluteError().chance(y, f, weights) / 2 + linear_term)


class ZeroOne(Loss):
    """Zero-one loss, or ``"zero_one"``. Its centroid is the majority vote.

    As ``method`` it stands for ``"kohavi_wolpert"``, one of several decompositions.

    Examples
    --------
    >>> from skbv.losses import ZeroOne
    >>> ZeroOne()([0, 1], [1, 1])
    array([1., 0.])
    """

    name = "zero_one"
    for_classes = True

    def elementwise(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return y != prediction

    def centre(self, predictions: np.ndarray) -> np.ndarray:
        codes = range(int(np.nanmax(predictions)) + 1)
        return np.argmax([np.sum(predictions == k, axis=0) for k in codes], axis=0)


class Brier(BregmanLoss):
    """The Brier score, or ``"brier"``. Its centroid is the mean probability.

    Examples
    --------
    >>> from skbv.losses import Brier
    >>> Brier()([1], [[0.2, 0.8]])
    array([0.04])
    """

    name = "brier"
    for_classes = True
    response = "predict_proba"

    @staticmethod
    def scale(n_classes: int) -> float:
        """Return the factor by which scikit-learn halves the score of two classes."""
        return 0.5 if n_classes == 2 else 1.0

    def elementwise(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        residuals = _pad_unseen_class(prediction).astype(float)
        residuals[np.arange(len(y)), y] -= 1
        return self.scale(prediction.shape[1]) * np.einsum(
            "ik,ik->i", residuals, residuals
        )

    def chance(self, y: np.ndarray, f: np.ndarray, weights: np.ndarray) -> float:
        class_weights = np.bincount(y, weights, minlength=f.shape[1] + 1)[:-1]
        # E|e_y - f|^2 = 1 - 2 E[e_y] . E[f] + E|f|^2, for one-hot e_y independent of f.
        squares = 1 - 2 * class_weights @ (weights @ f) + weights @ np.sum(f**2, axis=1)
        return float(self.scale(f.shape[1]) * squares)


class LogLoss(Loss):
    """Log loss, or ``"log_loss"``. Its centroid is the normalized geometric mean.

    Examples
    --------
    >>> from skbv.losses import LogLoss
    >>> LogLoss()([1], [[0.5, 0.5]]).round(3)
    array([0.693])
    """

    name = "log_loss"
    for_classes = True
    response = "predict_proba"

    @staticmethod
    def link(probabilities: np.ndarray) -> np.ndarray:
        """Return logarithms, clipped as in :func:`sklearn.metrics.log_loss`."""
        eps = np.finfo(probabilities.dtype).eps
        return np.log(np.clip(probabilities, eps, 1 - eps), dtype=float)

    def elementwise(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return -self.link(_pad_unseen_class(prediction)[np.arange(len(y)), y])

    def centre(self, predictions: np.ndarray) -> np.ndarray:
        return softmax(np.nanmean(self.link(predictions), axis=0), axis=-1)

    def chance(self, y: np.ndarray, f: np.ndarray, weights: np.ndarray) -> float:
        class_weights = np.bincount(y, weights, minlength=f.shape[1] + 1)
        return float(-class_weights @ (weights @ self.link(_pad_unseen_class(f))))


_NAMED_LOSSES = [ZeroOne(), Brier(), LogLoss(), SquaredError(), AbsoluteError()]
LOSSES = {loss.name: loss for loss in [*_NAMED_LOSSES, Tweedie(1), Tweedie(2)]}


def _pad_unseen_class(probabilities: np.ndarray) -> np.ndarray:
    """Add a probability of zero for the code of labels that the model never saw."""
    return np.pad(probabilities, [(0, 0), (0, 1)])


def _compute_mean_distance(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    """Return E|A - B| for independent A and B: the integral of F (1 - G) + G (1 - F).

    F and G are the weighted empirical distribution functions of ``a`` and ``b``.
    """
    points = np.concatenate([a, b])
    order = np.argsort(points)
    zeros = np.zeros_like(weights)
    cdf_a = np.concatenate([weights, zeros])[order].cumsum()[:-1]
    cdf_b = np.concatenate([zeros, weights])[order].cumsum()[:-1]
    integrand = cdf_a * (1 - cdf_b) + cdf_b * (1 - cdf_a)
    return float(integrand @ np.diff(points[order]))
