import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_score

from skbv import BiasVarianceEstimator, Bootstrap
from skbv._resampling._splits import make_explicit_plan
from skbv.datasets import make_noisy_classification, make_noisy_regression

X, y, _ = make_noisy_regression(60, random_state=0)


@given(st.integers(0, 2**31), st.booleans(), st.sampled_from([None, 0.25, 20]))
def test_test_rows_are_those_not_drawn(seed, replace, size):
    splitter = Bootstrap(2, train_size=size, replace=replace, random_state=seed)
    for train, test in splitter.split(X):
        assert len(train) == {None: 60 if replace else 30, 0.25: 15, 20: 20}[size]
        assert_array_equal(test, np.setdiff1d(np.arange(60), train))
        assert np.diff(train).min() >= (0 if replace else 1)


@pytest.mark.parametrize("block_size", [None, 6])
def test_every_row_is_drawn_equally_often(block_size):
    splits = Bootstrap(2000, block_size=block_size, random_state=0).split(X)
    counts = np.array([np.bincount(train, minlength=60) for train, _ in splits])
    assert np.abs(counts.mean(axis=0) - 1).max() < 0.1
    # Neighbours share five of the six blocks that cover either.
    correlation = np.corrcoef(counts[:, 30], counts[:, 31])[0, 1]
    assert correlation == pytest.approx(0.81 if block_size else 0, abs=0.06)


def test_strata_keep_their_sizes():
    labels = np.repeat(["a", "b", "c"], [50, 8, 2])
    for train, _ in Bootstrap(20, stratify=True, random_state=0).split(X, labels):
        assert_array_equal(labels[train], labels)


@pytest.mark.parametrize("options", [{}, {"replace": False}, {"stratify": True}])
def test_groups_are_drawn_whole(options):
    groups = np.tile(list("abcdefghij"), 6)
    for train, _ in Bootstrap(10, **options).split(X, groups > "e", groups):
        counts = np.bincount(train, minlength=60).reshape(6, 10)
        assert (counts == counts[0]).all()


def test_the_splitter_draws_what_the_estimator_does():
    model = BiasVarianceEstimator(Ridge(), n_resamples=4, random_state=3).fit(X, y)
    splitter = Bootstrap(4, random_state=3)
    assert_array_equal(model.estimators_samples_, [t for t, _ in splitter.split(X)])
    assert cross_val_score(Ridge(), X, y, cv=splitter).shape == (4,)


@pytest.mark.parametrize(
    "options",
    [
        {"n_splits": 0},
        {"train_size": 1.5},
        {"train_size": 60, "replace": False},
        {"block_size": 60},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        next(Bootstrap(**options).split(X))


def test_simulated_labels_follow_their_truth():
    _, labels, truth = make_noisy_classification(50_000, n_classes=3, random_state=0)
    for low in (0, 0.25, 0.5, 0.75):
        rows = (truth[:, 1] > low) & (truth[:, 1] <= low + 0.25)
        assert np.mean(labels[rows] == 1) == pytest.approx(
            truth[rows, 1].mean(), abs=0.02
        )


def test_leave_one_out_as_resampling_takes_linear_memory():
    tracemalloc.start()
    plan = make_explicit_plan(LeaveOneOut().split(np.zeros(1000)), 1000, 0, "given")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert plan.draw(7).test.tolist() == [7]
    assert peak_bytes < 2e6  # All training indices would take 8 MB.
