"""The one-call decomposition."""

from collections.abc import Mapping
from typing import Any

from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._driver import decompose_models, resolve_methods
from skbv._problem._checks import check_default_resampling
from skbv._problem._problem import make_problem
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._warnings import preserve_warning_filters


@expand_shared_parameters
@preserve_warning_filters
def bias_variance(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    method: Any = "auto",
    pos_label: Any = None,
    n_resamples: int | str = 100,
    resampling: Any = "auto",
    truth: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    test_groups: Any = None,
    params: Mapping[str, Any] | None = None,
    debias: bool = True,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> Decomposition:
    """Refit a model on resamples, and split its error into bias and variance.

    No replicate is kept. Memory grows with their number only for a scorer or a median,
    which need their predictions.

    Parameters
    ----------
    {estimator X X_test method pos_label n_resamples resampling truth sample_weight}
    {groups test_groups params debias algorithm n_jobs random_state verbose}

    Returns
    -------
    result : Decomposition
        The terms, their errors and their values for each row.

    See Also
    --------
    BiasVarianceEstimator : Keeps the replicates, to decompose again without refits.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from skbv import bias_variance
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(200, random_state=0)
    >>> stump = bias_variance(DecisionTreeRegressor(max_depth=1), X, y, random_state=0)
    >>> stump.bias > 3 * stump.variance
    True
    """
    problem = make_problem(
        [estimator],
        X,
        y,
        X_test,
        y_test,
        truth=truth,
        sample_weight=sample_weight,
        test_groups=test_groups,
        debias=debias,
        resampling=resampling,
        groups=groups,
        params=params,
        n_resamples=n_resamples,
        algorithm=algorithm,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    check_default_resampling(problem)
    (resolved,) = resolve_methods([method], problem, pos_label)
    return decompose_models(problem, [resolved])[0][resolved.name]
