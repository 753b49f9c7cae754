"""A rule that selects the most stable of a search's best candidates."""

from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

import numpy as np


def select_most_stable(cv_results: Mapping[str, Any]) -> int:
    """Select the candidate with the lowest variance among those tied with the best.

    Pass it as ``refit`` to a search that is scored by
    ``make_bias_variance_scorer("all")``. A candidate is tied if its mean
    ``neg_model_error`` is within one standard error of the best. That error is of the
    paired differences over the splits. See :doc:`/search`.

    Parameters
    ----------
    cv_results : dict
        The search's ``cv_results_``.

    Returns
    -------
    best_index : int
        The index of the selected candidate. Failed candidates are never selected.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skbv import make_bias_variance_scorer, select_most_stable
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(100, random_state=0)
    >>> scorer = make_bias_variance_scorer("all", X=X, y=y, cv=5, random_state=0)
    >>> search = GridSearchCV(
    ...     Ridge(),
    ...     {"alpha": [0.1, 1, 10, 1000]},
    ...     scoring=scorer,
    ...     cv=scorer.cv,
    ...     refit=select_most_stable,
    ... )
    >>> search.fit(X, y).best_params_
    {'alpha': 1}
    """
    all_keys = (f"split{index}_test_neg_model_error" for index in count())
    keys = list(takewhile(cv_results.__contains__, all_keys))
    if len(keys) < 2 or "mean_test_neg_variance" not in cv_results:
        raise ValueError(
            "select_most_stable needs the scores neg_model_error and neg_variance on "
            f"two or more splits; got neg_model_error on {len(keys)}. Give the search "
            "scoring=make_bias_variance_scorer('all')."
        )
    scores = np.column_stack([cv_results[key] for key in keys])
    variances = -np.asarray(cv_results["mean_test_neg_variance"])
    indices = np.flatnonzero(np.isfinite(scores).all(axis=1) & np.isfinite(variances))
    if not len(indices):
        raise ValueError(
            "No candidate has finite scores. Fit the search with error_score='raise' "
            "to see the cause."
        )
    scores = scores[indices]
    differences = scores[scores.mean(axis=1).argmax()] - scores
    standard_errors = differences.std(axis=1, ddof=1) / np.sqrt(len(keys))
    tied = indices[differences.mean(axis=1) <= standard_errors]
    return int(tied[variances[tied].argmin()])
