"""Simulated data. The seed selects the rows and never changes the population."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.datasets import make_friedman1
from sklearn.utils import check_random_state, check_scalar


def make_noisy_regression(
    n_samples: int = 500,
    *,
    n_features: int = 10,
    noise: float = 1.0,
    random_state: Any = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw rows of Friedman's first regression problem, with their noiseless target.

    Every seed draws from the same population, so two calls give a training set
    and a test set.

    Parameters
    ----------
    n_samples : int, default=500
        The number of rows.
    n_features : int, default=10
        At least 5. The target depends on the first five.
    noise : float, default=1.0
        The standard deviation of the Gaussian noise.
    random_state : int, RandomState or None, default=None
        Seeds the rows.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        Uniform on the unit cube.
    y : ndarray of shape (n_samples,)
        The observed target.
    truth : ndarray of shape (n_samples,)
        The target without its noise.

    Examples
    --------
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, truth = make_noisy_regression(10_000, noise=2.0, random_state=0)
    >>> print(f"{(y - truth).std():.1f}")
    2.0
    """
    check_scalar(noise, "noise", Real, min_val=0)
    rng = check_random_state(random_state)
    X, truth = make_friedman1(n_samples, n_features, random_state=rng)
    return X, truth + noise * rng.standard_normal(n_samples), truth


def make_noisy_classification(
    n_samples: int = 500,
    *,
    n_features: int = 10,
    n_classes: int = 2,
    class_sep: float = 2.0,
    random_state: Any = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw rows of overlapping Gaussian classes, with their true probabilities.

    Each class has two clusters, on opposite sides of a ring in the first two
    features, so no linear model separates them. Every seed draws from the same
    population, so two calls give a training set and a test set.

    Parameters
    ----------
    n_samples : int, default=500
        The number of rows.
    n_features : int, default=10
        At least 2. The label depends on the first two.
    n_classes : int, default=2
        The number of classes, all equally likely.
    class_sep : float, default=2.0
        The distance between neighboring clusters, in standard deviations. The
        smaller it is, the noisier the labels are.
    random_state : int, RandomState or None, default=None
        Seeds the rows.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The features.
    y : ndarray of shape (n_samples,)
        The labels, from 0 to ``n_classes - 1``.
    truth : ndarray of shape (n_samples, n_classes)
        Each class's probability given the row.

    Examples
    --------
    >>> from skbv.datasets import make_noisy_classification
    >>> X, y, truth = make_noisy_classification(n_classes=3, random_state=0)
    >>> truth.shape
    (500, 3)
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    check_scalar(n_features, "n_features", Integral, min_val=2)
    check_scalar(n_classes, "n_classes", Integral, min_val=2)
    check_scalar(class_sep, "class_sep", Real, min_val=0)
    rng = check_random_state(random_state)
    angles = np.arange(2 * n_classes) * np.pi / n_classes
    radius = class_sep / (2 * np.sin(angles[1] / 2))
    centers = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    cluster = rng.randint(len(centers), size=n_samples)
    X = rng.standard_normal((n_samples, n_features))
    X[:, :2] += centers[cluster]
    # The centers have one norm, so the dot product alone sets the posterior.
    posterior = softmax(X[:, :2] @ centers.T, axis=1)
    truth = posterior[:, :n_classes] + posterior[:, n_classes:]
    return X, cluster % n_classes, truth
