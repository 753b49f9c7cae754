"""The Monte Carlo study of the best hyperplane's empirical risk."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbv._utils._result import Result
from skbv.theory._curves import capacity_ratio
from skbv.theory._pivots import check_search_size, iter_pivot_batches
from skbv.theory._trials import run_trials
from skbv.theory._validation import check_count

_MAX_LABELINGS = 128
_BATCH_SIZE = 1024


@dataclass(frozen=True, repr=False, eq=False)
class LinearBias(Result):
    """What `linear_bias` returns.

    Attributes
    ----------
    value : float
        1/2 less the mean empirical risk.
    standard_error : float
        The Monte Carlo error of `value`, taken over the point sets.
    capacity_ratio : float
        The number of rows per bit of capacity.
    n_features, n_samples, n_trials : int
        The size of the study.
    n_point_sets : int
        The number of independent point sets among which the trials were shared.

    Examples
    --------
    >>> from skbv.theory import linear_bias
    >>> round(linear_bias(2, 20, random_state=0).capacity_ratio, 2)
    2.33
    """

    value: float
    standard_error: float
    capacity_ratio: float
    n_features: int
    n_samples: int
    n_trials: int
    n_point_sets: int

    def _get_title(self) -> str:
        return (
            f"Bias of the best hyperplane: {self.n_features} features, "
            f"{self.n_samples} rows"
        )

    def _get_columns(self) -> dict[str, Any]:
        return {
            "quantity": ["bias", "capacity ratio"],
            "value": [self.value, self.capacity_ratio],
            "standard error": [self.standard_error, math.nan],
        }

    def _get_notes(self) -> list[str]:
        return [f"From {self.n_trials} labelings of {self.n_point_sets} point sets."]


def linear_bias(
    n_features: int,
    n_samples: int,
    *,
    n_trials: int = 1000,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> LinearBias:
    """Simulate the bias of the empirical risk of the best hyperplane.

    Points are uniform on the unit cube and labels are fair coins, so every rule
    has risk 1/2. Each trial finds the true minimum of training errors.

    Parameters
    ----------
    n_features : int
        The dimension of the cube.
    n_samples : int
        The number of training rows: at most 20,000, and within the size limit of
        `ExactLinearClassifier`.
    n_trials : int, default=1000
        The number of labelings, from 2 to 1,000,000. Several share each point set,
        since listing its hyperplanes is most of the work.
    n_jobs : int or None, default=None
        The number of parallel jobs. It does not change the result.
    random_state : int, RandomState or None, default=None
        Seeds the points and the labels.

    Returns
    -------
    LinearBias
        The bias and its standard error.

    Examples
    --------
    >>> from skbv.theory import linear_bias
    >>> result = linear_bias(n_features=2, n_samples=20, random_state=0)
    >>> print(f"{result.value:.2f}")
    0.27
    """
    n_features = check_count(n_features, "n_features")
    n_samples = check_count(n_samples, "n_samples", maximum=20_000)
    n_trials = check_count(n_trials, "n_trials", minimum=2, maximum=10**6)
    # More point sets make the standard error more precise, so use more if cheap.
    preferred_count = 10 if check_search_size(n_samples, n_features) > 10**6 else 40
    set_count = max(
        min(preferred_count, n_trials), math.ceil(n_trials / _MAX_LABELINGS)
    )
    arguments = [
        (n_features, n_samples, len(trials))
        for trials in np.array_split(np.arange(n_trials), set_count)
    ]
    risks = run_trials(_simulate_empirical_risk, arguments, n_jobs, random_state)
    return LinearBias(
        value=0.5 - float(risks.mean()),
        standard_error=float(risks.std(ddof=1)) / math.sqrt(set_count),
        capacity_ratio=capacity_ratio(n_samples, n_features=n_features),
        n_features=n_features,
        n_samples=n_samples,
        n_trials=n_trials,
        n_point_sets=set_count,
    )


def _simulate_empirical_risk(
    n_features: int, n_samples: int, labeling_count: int, rng: np.random.Generator
) -> float:
    if n_samples <= n_features + 1:
        return 0.0
    X = rng.random((n_samples, n_features))
    signs = rng.choice([-1, 1], size=(n_samples, labeling_count))
    return compute_min_errors(X, signs).mean() / n_samples


def compute_min_errors(X: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Return the smallest error count of any hyperplane, for each column of labels.

    The rows of `X` must be in general position.
    """
    n_samples, n_features = X.shape
    labeling_count = signs.shape[1]
    points = np.column_stack([X, np.ones(n_samples)])
    # A row's score is +1 if it is classified correctly, -1 if not, and 0 for a pivot.
    scores = np.vstack([signs, -signs, np.zeros(labeling_count)])
    scores = scores.astype(np.min_scalar_type(-n_samples - 1))
    best_scores = np.zeros(labeling_count, dtype=int)
    for pivots in iter_pivot_batches(n_samples, n_features - 1, _BATCH_SIZE):
        total = np.zeros((len(pivots), labeling_count), dtype=scores.dtype)
        max_prefix = total.copy()
        min_prefix = total.copy()
        for indices in _compute_sweep_order(points, pivots):
            total += scores.take(indices, axis=0)
            np.maximum(max_prefix, total, out=max_prefix)
            np.minimum(min_prefix, total, out=min_prefix)
        # The rows of a prefix change sides, which scores |total - 2 * prefix|. This
        # order of operations cannot overflow the small integer type.
        pivot_scores = np.maximum(
            max_prefix - total + max_prefix, total - min_prefix - min_prefix
        )
        best_scores = np.maximum(best_scores, pivot_scores.max(axis=0))
    return (n_samples - (n_features - 1) - best_scores) // 2


def _compute_sweep_order(points: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    """Return score indices in the order in which each rotating hyperplane hits them."""
    n_samples = len(points)
    q, _ = np.linalg.qr(points[pivots].swapaxes(1, 2), mode="complete")
    x = q[..., -2] @ points.T
    y = q[..., -1] @ points.T
    indices = np.arange(n_samples) + np.where(y < 0, n_samples, 0)
    np.put_along_axis(indices, pivots, 2 * n_samples, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):  # Only at the pivots.
        order = (x / y).argsort(axis=1)
    return np.take_along_axis(indices, order, axis=1).T
