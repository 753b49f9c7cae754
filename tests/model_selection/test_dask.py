"""Resampling on joblib's Dask backend."""

import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.tree import DecisionTreeRegressor

from skbv import bias_variance
from skbv.datasets import make_noisy_regression

X, y, _ = make_noisy_regression(200, n_features=5, random_state=0)


class PickleCountingList(list):
    """Rows that count how often they are sent to a worker."""

    pickle_count = 0

    def __reduce__(self):
        PickleCountingList.pickle_count += 1
        return list, (list(self),)


def decompose_tree(rows):
    tree = DecisionTreeRegressor(max_features=2)
    return bias_variance(tree, rows, y, n_resamples=200, random_state=0).to_dict()


# joblib 1.5 calls a deprecated method of its own Dask backend.
@pytest.mark.filterwarnings("ignore:`apply_async` is deprecated")
def test_dask_results_equal_serial_results(always_parallel):
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
        parallel_config(backend="dask"),
    ):
        actual = decompose_tree(PickleCountingList(X.tolist()))
    np.testing.assert_equal(actual, decompose_tree(X.tolist()))
    assert 0 < PickleCountingList.pickle_count < 60
