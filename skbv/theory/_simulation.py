"""The simulated distributions of any classifier's empirical risk and leave-one-out."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from skbv.theory._distributions import EstimateDistribution, make_law
from skbv.theory._trials import MAX_SEED, run_trials
from skbv.theory._validation import check_count


def simulate_distribution(
    estimator: Any,
    n_features: int,
    n_samples: int,
    *,
    n_trials: int = 1000,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> EstimateDistribution:
    """Simulate the distributions of a classifier's empirical risk and leave-one-out.

    Points are uniform on the unit cube and labels are fair coins, so the true risk
    is 1/2. A training set of one class predicts that class, without a fit.

    Parameters
    ----------
    estimator : classifier
        It is cloned and fitted ``n_trials * (n_samples + 1)`` times.
    n_features : int
        The dimension of the cube.
    n_samples : int
        The number of training rows, at least 2.
    n_trials : int, default=1000
        The number of independent training sets, at least 2. Each takes a fit for each
        row, and the limit is 10,000,000 fits in all.
    n_jobs : int or None, default=None
        The number of parallel jobs. It does not change the result.
    random_state : int, RandomState or None, default=None
        Seeds the data, and each ``random_state`` of `estimator` that is None.

    Returns
    -------
    EstimateDistribution
        The observed frequencies of both estimates.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skbv.theory import simulate_distribution
    >>> tree = DecisionTreeClassifier()
    >>> simulate_distribution(tree, 2, 10, n_trials=5, random_state=0).empirical.mean
    0.0
    """
    if not (
        hasattr(estimator, "__sklearn_tags__")
        and not isinstance(estimator, type)
        and is_classifier(estimator)
    ):
        raise TypeError(
            "estimator must be an instance of a scikit-learn classifier, such as "
            f"ExactLinearClassifier(); got {estimator!r}."
        )
    n_features = check_count(n_features, "n_features")
    n_samples = check_count(n_samples, "n_samples", minimum=2)
    n_trials = check_count(n_trials, "n_trials", minimum=2)
    check_count(n_trials * n_samples, "n_trials * n_samples", maximum=10**7)
    check_count(n_features * n_samples, "n_features * n_samples", maximum=10**7)
    arguments = [(estimator, n_features, n_samples)] * n_trials
    estimates = run_trials(_simulate_estimates, arguments, n_jobs, random_state)
    empirical, loo = (make_law(*np.unique(e, return_counts=True)) for e in estimates.T)
    return EstimateDistribution(empirical, loo, n_samples, n_trials)


def _simulate_estimates(
    estimator: Any, n_features: int, n_samples: int, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the empirical risk and leave-one-out estimate on one random data set."""
    X = rng.random((n_samples, n_features))
    y = rng.integers(2, size=n_samples)
    unseeded_names = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]

    def fit_and_score(train: np.ndarray, test: np.ndarray) -> float:
        if np.ptp(y[train]) == 0:
            return np.mean(y[test] != y[train][0])
        seeds = {name: int(rng.integers(MAX_SEED)) for name in unseeded_names}
        model = clone(estimator).set_params(**seeds).fit(X[train], y[train])
        return np.mean(model.predict(X[test]) != y[test])

    rows = np.arange(n_samples)
    loo = np.mean([fit_and_score(rows != row, rows == row) for row in rows])
    return fit_and_score(rows, rows), float(loo)
