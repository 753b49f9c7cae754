import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression
from threadpoolctl import threadpool_info, threadpool_limits

import skbv
from skbv._utils._threads import limit_blas_threads
from skbv._utils._warnings import emit_warning, record_warnings

X, y, _ = skbv.datasets.make_noisy_regression(60, n_features=5, random_state=0)


def get_process_state():
    threads = [each["num_threads"] for each in threadpool_info()]
    return list(warnings.filters), warnings.showwarning, threads


def test_threads_that_leave_out_of_order_restore_the_process():
    has_entered, has_exited = threading.Event(), threading.Event()

    def warn_after_other_thread_exits():
        with record_warnings() as log, limit_blas_threads():
            has_entered.set()
            has_exited.wait(10)
            warnings.warn("theirs", stacklevel=1)
        return log

    with threadpool_limits(2), ThreadPoolExecutor(1) as executor:
        before = get_process_state()
        with record_warnings() as log, limit_blas_threads():
            other = executor.submit(warn_after_other_thread_exits)
            has_entered.wait(10)
        has_exited.set()
        assert (other.result(), log) == ([(UserWarning, "theirs")], [])
        assert get_process_state() == before


def test_calls_from_several_threads_leave_the_process_as_it_was():
    def call(seed):
        rows = LogisticRegression(), X, y > y.mean()
        skbv.estimate_risk(
            *rows, metric="f1", methods="oob", n_resamples=8, random_state=seed
        )
        return skbv.bias_variance(
            Lasso(0.1), X, y, n_resamples=8, random_state=seed
        ).bias

    with threadpool_limits(2):
        expected, before = [call(seed) for seed in range(8)], get_process_state()
        with ThreadPoolExecutor(4) as executor:
            assert list(executor.map(call, range(8))) == expected
        assert get_process_state() == before


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_warnings_arrive_once_with_a_count(n_jobs, always_parallel):
    with warnings.catch_warnings(record=True, action="always") as caught:
        skbv.bias_variance(
            Lasso(1e-6, max_iter=1),
            X,
            y,
            n_resamples=10,
            algorithm="refit",
            n_jobs=n_jobs,
        )
    assert [warning.category for warning in caught] == [ConvergenceWarning]
    assert "Raised 10 times" in str(caught[0].message)
    assert caught[0].filename == __file__


class TwoArgumentWarning(UserWarning):
    def __init__(self, what, where):
        super().__init__(f"{what} in {where}")


class WarningRegressor(DummyRegressor):
    def fit(self, X, y):
        warnings.warn(TwoArgumentWarning("a gap", "x0"), stacklevel=1)
        return super().fit(X, y)


def test_a_warning_class_may_take_two_arguments():
    with pytest.warns(TwoArgumentWarning, match=r"a gap in x0\n\(Raised 4 times"):
        skbv.bias_variance(WarningRegressor(), X, y, n_resamples=4, random_state=0)


def test_warning_from_skbv_is_not_swallowed_by_another_thread():
    with (
        warnings.catch_warnings(record=True, action="always") as caught,
        record_warnings() as log,
        ThreadPoolExecutor(1) as executor,
    ):
        executor.submit(emit_warning, "leak").result()
    assert (log, [str(item.message) for item in caught]) == ([], ["leak"])


CONTEXT_AWARE_SCRIPT = """
import threading, warnings
from skbv._utils._warnings import preserve_warning_filters, record_warnings

barrier = threading.Barrier(2, timeout=10)
outcomes = {}

@preserve_warning_filters
def record(action):
    with record_warnings() as log:
        barrier.wait()
        warnings.warn(action)
        barrier.wait()
    return [text for _, text in log]

def run(action):
    with warnings.catch_warnings(action=action):
        texts = record(action)
        barrier.wait()
        try:
            warnings.warn("after")
        except UserWarning:
            texts.append("raised")
        outcomes[action] = texts

threads = [threading.Thread(target=run, args=[a]) for a in ("error", "ignore")]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert outcomes == {"error": ["error", "raised"], "ignore": ["ignore"]}, outcomes
"""


def test_context_aware_filters_stay_in_their_thread():
    command = [sys.executable, "-X", "context_aware_warnings=1", "-c"]
    subprocess.run([*command, CONTEXT_AWARE_SCRIPT], check=True)
