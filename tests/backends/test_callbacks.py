"""scikit-learn callbacks, which a fast path must not bypass."""

import numpy as np
import pytest
from backend_checks import check_replicates, make_frame, make_mixed_pipeline
from sklearn.base import clone
from sklearn.callback import FitCallback, ProgressBar
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor

from skbv import BiasVarianceEstimator, bias_variance, leave_one_out_predict

X, y, X_test = make_frame()
labels = y > np.median(y)


class FitCounter(FitCallback):
    """Counts fits. With ``stops``, it also ends each solver after one iteration."""

    def __init__(self, stops=False):
        self.stops = stops
        self.fit_count = 0

    def setup(self, estimator, context):
        self.fit_count += 1

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context):
        return self.stops


def test_callback_that_stops_the_solver_changes_each_replicate():
    plain = make_mixed_pipeline(LogisticRegression(solver="lbfgs"))
    stopped = clone(plain)
    stopped[-1].set_callbacks(FitCounter(stops=True))
    options = {"response": "predict_proba", "tolerance": 0.01}
    assert check_replicates(stopped, X, labels, X_test, **options) == "refit"
    assert check_replicates(plain, X, labels, X_test, **options) == "newton"
    variances = [
        bias_variance(
            model, X, labels, method="brier", random_state=0, n_resamples=6
        ).variance
        for model in (stopped, plain)
    ]
    # scikit-learn 1.9's solver ignores a request to stop.
    iteration_counts = [m.fit(X, labels)[-1].n_iter_[0] for m in (stopped, plain)]
    has_stopped = iteration_counts[0] < iteration_counts[1]
    assert (variances[0] != pytest.approx(variances[1], rel=0.1)) == has_stopped


@pytest.mark.parametrize("last", [Ridge(), KNeighborsRegressor()])
@pytest.mark.parametrize("component", ["pipeline", "scaler"])
def test_callback_on_any_component_sees_each_fit(last, component):
    model = make_mixed_pipeline(last)
    counter = FitCounter()
    scaler = model[0].transformers[0][1][-1]
    (model if component == "pipeline" else scaler).set_callbacks(counter)
    assert bias_variance(model, X, y, n_resamples=5).algorithm == "refit"
    assert counter.fit_count == 5
    leave_one_out_predict(model, X[:7], y[:7])
    assert counter.fit_count == 5 + 7


@pytest.mark.filterwarnings("error")
def test_progress_bar_of_a_search_reaches_the_wrapper():
    wrapper = BiasVarianceEstimator(make_mixed_pipeline(Ridge()), n_resamples=8)
    search = GridSearchCV(wrapper, {"estimator__ridge__alpha": [1, 2]}, cv=2)
    search.set_callbacks(ProgressBar()).fit(X, y)
    assert search.best_estimator_.decomposition_.algorithm == "gram"


@pytest.mark.filterwarnings("error")
def test_callback_on_the_wrapper_sees_one_fit_and_keeps_the_fast_path():
    counter = FitCounter()
    wrapper = BiasVarianceEstimator(make_mixed_pipeline(Ridge()), n_resamples=8)
    assert wrapper.set_callbacks(counter).fit(X, y).decomposition_.algorithm == "gram"
    assert counter.fit_count == 1
