"""No estimate shuffles rows that the splits, or the data, keep in order."""

import tracemalloc
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_iris
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from skbv import Bootstrap, estimate_risk
from skbv._metrics._resolve import resolve_metrics
from skbv._problem._problem import make_problem
from skbv._resampling._splits import make_splits
from skbv._risk._planning import plan_cross_validation
from skbv.datasets import make_noisy_regression

X, y, _ = make_noisy_regression(120, random_state=0)
ROW_IDS = np.arange(120)[:, None]
# A panel of 6 units over 20 periods, sorted by unit.
UNITS, PERIODS = np.divmod(np.arange(120), 20)
PANEL_SPLITS = [
    (np.flatnonzero(start > PERIODS), np.flatnonzero(start // 5 == PERIODS // 5))
    for start in (5, 10, 15)
]
DATES = pd.date_range("2024-01-01", periods=120)


class RecordingRegressor(RegressorMixin, BaseEstimator):
    """Records the row IDs, in column 0, of each training set."""

    training_sets: ClassVar[list] = []

    def fit(self, X, y):
        self.training_sets.append(tuple(X[:, 0]))
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


@pytest.fixture
def recorder():
    RecordingRegressor.training_sets.clear()
    return RecordingRegressor()


def make_plan(cv, groups=None):
    problem = make_problem([Ridge()], X, y, groups=groups, random_state=0)
    return plan_cross_validation(problem, cv, resolve_metrics("auto", problem))


@pytest.mark.parametrize(
    ("splits", "groups"),
    [
        (PANEL_SPLITS, None),
        (PANEL_SPLITS, UNITS),
        (PANEL_SPLITS[:1], UNITS),
        ([(119 - a, 119 - b) for a, b in ms.TimeSeriesSplit(3).split(X)], None),
        (list(ms.GroupKFold(3).split(X, y, UNITS)), None),
    ],
    ids=["panel", "panel with groups", "one window", "newest first", "listed groups"],
)
def test_estimates_stay_inside_unknown_splits(recorder, splits, groups):
    report = estimate_risk(recorder, ROW_IDS, y, cv=splits, groups=groups)
    expected = [tuple(range(120)), *(tuple(train) for train, _ in splits)]
    assert recorder.training_sets == expected
    assert list(report) == ["empirical", "cv"]
    has_windows = len(splits) >= 3 and len(splits[0][0]) < len(splits[1][0])
    assert (report["cv"].interval is not None) == has_windows
    errors = np.concatenate([y[test] - y[train].mean() for train, test in splits])
    assert report["cv"].value == pytest.approx(np.mean(errors**2))


@pytest.mark.parametrize("method", ["loo", "oob", "632+", "optimism"])
def test_shuffling_methods_are_rejected_under_forward_splits(recorder, method):
    with pytest.raises(ValueError, match="would mix rows"):
        estimate_risk(recorder, ROW_IDS, y, methods=["cv", method], cv=PANEL_SPLITS)
    assert not recorder.training_sets


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cv", "groups", "expected"),
    [
        (5, None, True),
        (3, UNITS, True),
        (ms.KFold(4), None, True),
        (ms.RepeatedKFold(n_splits=3, n_repeats=2), None, True),
        (ms.GroupShuffleSplit(2), UNITS, True),
        (Bootstrap(3), None, True),
        (list(ms.LeaveOneOut().split(X)), None, True),
        (list(ms.GroupKFold(3).split(X, y, UNITS)), UNITS, True),
        (Bootstrap(3, block_size=10), None, False),
        (ms.PredefinedSplit(UNITS), None, False),
        (ms.TimeSeriesSplit(3), PERIODS, False),
    ],
)
def test_plan_knows_whether_it_is_exchangeable(cv, groups, expected):
    assert make_plan(cv, groups).is_exchangeable == expected


@pytest.mark.parametrize("split_count", [1, 3])
def test_listed_random_splits_must_not_cut_groups(split_count):
    splits = list(ms.ShuffleSplit(split_count, test_size=0.4, random_state=0).split(X))
    with pytest.raises(ValueError, match="cuts through groups: 6 of the 6"):
        make_plan(splits, UNITS)


@pytest.mark.parametrize("key", ["target", "feature"])
def test_integer_cv_is_rejected_if_the_order_matters(key):
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (400, 2))
    # The classes are independent of each feature alone.
    labels = (features[:, 0] > 0) ^ (features[:, 1] > 0)
    order = np.argsort(features[:, 0])
    arguments = KNeighborsClassifier(), features[order], labels[order]
    if key == "target":
        arguments = Ridge(), X[np.argsort(y)], np.sort(y)
    with pytest.raises(ValueError, match=r"shuffle=True.*TimeSeriesSplit"):
        estimate_risk(*arguments, cv=2, random_state=0)


def test_contiguous_splitter_on_sorted_rows_keeps_its_own_value():
    arguments = Ridge(), X[np.argsort(y)], np.sort(y)
    report = estimate_risk(*arguments, cv=ms.KFold(4), random_state=0)
    scores = ms.cross_val_score(*arguments, cv=4, scoring="neg_mean_squared_error")
    assert report["cv"].value == pytest.approx(-scores.mean())
    assert report["cv"].interval is None
    assert "loo" not in report
    assert "folds_disagree" in [note.code for note in report.notes]


def test_rows_sorted_by_class_suit_stratified_folds():
    report = estimate_risk(
        GaussianNB(), *load_iris(return_X_y=True), methods="cv", cv=5
    )
    assert report["cv"].interval is not None


def test_rows_in_random_order_need_no_extra_fits(recorder):
    estimate_risk(recorder, X, y, methods="cv", cv=5, confidence_level=None)
    assert len(recorder.training_sets) == 5


def test_splits_coarser_than_the_groups_are_not_exchangeable():
    rng = np.random.default_rng(0)
    features = UNITS[:, None] + rng.normal(0, 0.01, (120, 1))
    target = np.array([0, 5, 0, 5, 0, 5])[UNITS] + rng.normal(size=120)
    report = estimate_risk(
        KNeighborsRegressor(),
        features,
        target,
        groups=np.arange(120) // 2,
        cv=ms.PredefinedSplit(UNITS),
        random_state=0,
    )
    assert list(report) == ["empirical", "cv"]


@pytest.mark.parametrize(
    "index",
    [
        DATES,
        DATES[::-1],
        DATES.to_period("D"),
        DATES[PERIODS],
        pd.MultiIndex.from_arrays([UNITS, DATES[PERIODS]]),
    ],
)
@pytest.mark.parametrize("methods", ["auto", "loo", "oob"])
def test_sorted_time_index_is_not_shuffled_by_default(index, methods):
    with pytest.raises(ValueError, match=r"TimeSeriesSplit.*KFold\(10, shuffle=True\)"):
        estimate_risk(Ridge(), pd.DataFrame(X, index=index), y, methods=methods)


def test_time_index_of_y_counts_too():
    with pytest.raises(ValueError, match="sorted time index"):
        estimate_risk(Ridge(), pd.DataFrame(X), pd.Series(y, index=DATES))


def test_time_index_is_accepted_if_unsorted_or_with_cv():
    shuffled = pd.DataFrame(X, index=np.random.default_rng(0).permutation(DATES))
    assert "loo" in estimate_risk(Ridge(), shuffled, y)
    cv = ms.KFold(shuffle=True)
    assert "loo" in estimate_risk(Ridge(), pd.DataFrame(X, index=DATES), y, cv=cv)


def test_model_that_is_tuned_in_time_order_is_not_shuffled_by_default():
    search = ms.GridSearchCV(Ridge(), {"alpha": [1, 10]}, cv=ms.TimeSeriesSplit(2))
    with pytest.raises(ValueError, match="splits its own rows with TimeSeriesSplit"):
        estimate_risk(search, X, y)


def test_interval_covers_with_two_rows_per_class():
    rng = np.random.default_rng(1)
    labels = np.arange(80).repeat(2)
    test_labels = np.arange(80).repeat(20)
    is_covered = []
    for seed in range(12):
        centers = rng.normal(size=(80, 10))
        features = centers[labels] + rng.normal(0, 0.7, (160, 10))
        test_features = centers[test_labels] + rng.normal(0, 0.7, (1600, 10))
        model = KNeighborsClassifier(1).fit(features, labels)
        report = estimate_risk(model, features, labels, methods="cv", random_state=seed)
        lower, upper = report["cv"].interval
        is_covered.append(lower < 1 - model.score(test_features, test_labels) < upper)
        assert upper - lower < 0.4
    assert np.mean(is_covered) >= 0.9


@pytest.mark.parametrize(
    "cv", [ms.LeaveOneOut(), ms.TimeSeriesSplit(599), ms.KFold(300, shuffle=True)]
)
def test_splits_are_stored_in_linear_memory(cv):
    rows = np.zeros((600, 1))
    tracemalloc.start()
    splits = make_splits(cv, rows, rows[:, 0], None, stratify=False, seed=0)
    stored_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert stored_bytes < 200_000  # The training rows alone would take 1.4 MB or more.
    if not getattr(cv, "shuffle", False):
        for actual, expected in zip(splits, cv.split(rows), strict=True):
            assert_array_equal(np.r_[actual], np.r_[expected])


@pytest.mark.parametrize("model", [Ridge(), DummyRegressor()])
def test_leave_one_out_splitter_equals_the_loo_estimate(model):
    report = estimate_risk(model, X[:30], y[:30], cv=ms.LeaveOneOut())
    predictions = ms.cross_val_predict(model, X[:30], y[:30], cv=ms.LeaveOneOut())
    assert report["cv"].value == pytest.approx(np.mean((predictions - y[:30]) ** 2))
    assert "loo" not in report
    loo = estimate_risk(model, X[:30], y[:30], methods="loo")["loo"]
    assert report["cv"].algorithm == loo.algorithm
