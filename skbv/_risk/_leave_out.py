"""Leave-one-out predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skbv._data._predictions import check_prediction
from skbv._engine._leave_one_out import predict_leave_one_out
from skbv._estimators._responses import get_available_responses
from skbv._problem._problem import make_problem
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._validation import check_choice
from skbv._utils._warnings import preserve_warning_filters


@expand_shared_parameters
@preserve_warning_filters
def leave_one_out_predict(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    method: str = "predict",
    groups: Any = None,
    params: Mapping[str, Any] | None = None,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> np.ndarray:
    """Predict each row with a model fitted on all the others.

    This is :func:`~sklearn.model_selection.cross_val_predict` with
    :class:`~sklearn.model_selection.LeaveOneOut`, but many models need no refits.
    It refuses to make more than 20,000.

    Parameters
    ----------
    {estimator X}
    method : {"predict", "predict_proba", "decision_function"}, default="predict"
        The model's method to call.
    groups : array-like, default=None
        If given, one group is left out at a time.
    {params algorithm n_jobs random_state verbose}

    Returns
    -------
    predictions : ndarray of shape (n_samples, ...)
        Probabilities have a column for each class, in sorted order.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from skbv import leave_one_out_predict
    >>> leave_one_out_predict(DummyRegressor(), [[0], [0], [0]], [1.0, 2.0, 6.0])
    array([4. , 3.5, 1.5])
    """
    problem = make_problem(
        [estimator],
        X,
        y,
        groups=groups,
        params=params,
        algorithm=algorithm,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    data = problem.data
    check_choice(method, "method", get_available_responses(estimator))
    predictions = predict_leave_one_out(problem, [method])[0][method]
    check_prediction(predictions, data.target)
    if method == "predict" and data.classes is not None:
        return data.classes[predictions]
    return predictions
