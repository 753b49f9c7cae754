"""No estimate leaks across the user's splits, a time order or duplicated rows."""

from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from optional import make_logistic
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import skbv
from skbv._utils._notes import find_notes

rng = np.random.default_rng(0)
TIMES = np.arange(240.0)[:, None]
RANDOM_WALK = rng.normal(0, 0.3, 240).cumsum()
GROUPS = np.arange(60).repeat(4)
X_GROUPED = rng.normal(size=(60, 3))[GROUPS] + rng.normal(0, 0.01, (240, 3))
Y_GROUPED = rng.normal(size=60)[GROUPS]
GROUP_SPLITS = list(GroupKFold(4).split(X_GROUPED, groups=GROUPS))
NEAREST = KNeighborsRegressor(1)
OPTIONS = {"n_resamples": 20, "random_state": 0}
run_compare = partial(skbv.compare, **OPTIONS)
run_folds = partial(skbv.cross_validate_bias_variance, NEAREST, **OPTIONS)
run_curve = partial(
    skbv.bias_variance_curve, NEAREST, param_name="p", param_range=[2], **OPTIONS
)
run_learning_curve = partial(skbv.bias_variance_learning_curve, NEAREST, **OPTIONS)


def make_risk_scorer(X, y, cv=None, **options):
    cv = skbv.FullSample() if cv is None else cv
    return skbv.make_risk_scorer("loo", X=X, y=y, cv=cv, **options)


class RecordingRegressor(DummyRegressor):
    """Records the first column of the rows that each prediction was trained on."""

    calls: ClassVar = []

    def fit(self, X, y):
        self.training_values_ = X[:, 0]
        return super().fit(X, y)

    def predict(self, X):
        self.calls.append((self.training_values_, X[:, 0]))
        return super().predict(X)


@pytest.fixture
def recorder():
    RecordingRegressor.calls.clear()
    return RecordingRegressor()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"groups": np.arange(240) % 4},
        {"resampling": "subsample"},
        {"resampling": skbv.Bootstrap(20, block_size=10)},
        {"method": "absolute_error", "n_resamples": "auto"},
    ],
)
def test_compare_only_predicts_forward(recorder, options):
    cv = TimeSeriesSplit(4)
    result = run_compare([recorder], TIMES, RANDOM_WALK, cv=cv, **options)
    assert len(recorder.calls) >= 24
    assert all(train.max() < test.min() for train, test in recorder.calls)
    assert result.resampling.startswith("block")
    assert find_notes(result.notes, "within_splits")
    assert result.to_frame()["lower"].notna().all()


def test_terms_within_splits_equal_those_of_the_recorded_fits(recorder):
    options = {"cv": TimeSeriesSplit(4), "resampling": "bootstrap"}  # Not rescaled.
    result = run_compare({"mean": recorder}, TIMES, RANDOM_WALK, **options)
    means = [RANDOM_WALK[train.astype(int)].mean() for train, _ in recorder.calls[-20:]]
    expected = np.reshape(means, (4, 5)).var(axis=1, ddof=1).mean()
    assert result["mean"].variance == pytest.approx(expected)


def test_compare_terms_respect_listed_group_splits():
    options = {"cv": GROUP_SPLITS, "resampling": "bootstrap"}  # Not rescaled.
    result = run_compare({"knn": NEAREST}, X_GROUPED, Y_GROUPED, **options)
    assert result["knn"].error == pytest.approx(result.risk["knn"].value, rel=0.25)


def test_resample_without_the_rare_class_is_redrawn_within_its_split():
    labels = np.arange(240) % 40 == 5
    result = run_compare(
        {"model": make_logistic()}, X_GROUPED, labels, cv=TimeSeriesSplit(4)
    )
    assert result["model"].n_redraws > 0


def test_model_with_inner_splits_is_subsampled_within_splits():
    run = partial(run_compare, [RidgeCV()], TIMES, RANDOM_WALK, cv=TimeSeriesSplit(2))
    assert run().resampling == "block subsample"
    with pytest.warns(UserWarning, match="repeats leak"):
        run(resampling="bootstrap")


def test_compare_refuses_disjoint_terms_under_forward_splits():
    with pytest.raises(ValueError, match="'disjoint' shuffles"):
        run_compare(
            [NEAREST], TIMES, RANDOM_WALK, cv=TimeSeriesSplit(), resampling="disjoint"
        )


def test_terms_of_folds_only_predict_forward(recorder):
    skbv.cross_validate_bias_variance(
        recorder, TIMES, RANDOM_WALK, cv=TimeSeriesSplit(3), **OPTIONS
    )
    scorer = skbv.make_bias_variance_scorer(
        "bias", X=TIMES, y=RANDOM_WALK, cv=TimeSeriesSplit(3), **OPTIONS
    )
    cross_val_score(recorder, TIMES, RANDOM_WALK, scoring=scorer, cv=scorer.cv)
    assert len(recorder.calls) >= 120
    assert all(train.max() < test.min() for train, test in recorder.calls)


@pytest.mark.parametrize("run", [partial(run_folds, risk="loo"), make_risk_scorer])
@pytest.mark.parametrize(
    ("X", "y", "cv"),
    [(TIMES, RANDOM_WALK, TimeSeriesSplit(3)), (X_GROUPED, Y_GROUPED, GROUP_SPLITS)],
)
def test_shuffled_risk_is_refused_under_other_splits(run, X, y, cv):
    with pytest.raises(ValueError, match=r"\['loo'\] shuffle"):
        run(X, y, cv=cv)


def test_listed_group_splits_with_groups_give_a_risk_without_leak():
    options = {"cv": GROUP_SPLITS, "groups": GROUPS}
    scores = run_folds(X_GROUPED, Y_GROUPED, risk="loo", **options)
    assert scores["risk_loo"].min() > 1
    scorer = make_risk_scorer(X_GROUPED, Y_GROUPED, **options)
    actual = cross_val_score(
        NEAREST, X_GROUPED, Y_GROUPED, scoring=scorer, cv=scorer.cv
    )
    assert -actual == pytest.approx(scores["risk_loo"])


@pytest.mark.parametrize("run", [partial(run_folds, risk="loo"), make_risk_scorer])
def test_risk_is_refused_under_folds_that_cut_through_groups(run):
    cv = list(KFold(3, shuffle=True, random_state=0).split(X_GROUPED))
    with pytest.raises(ValueError, match="cuts through groups"):
        run(X_GROUPED, Y_GROUPED, cv=cv, groups=GROUPS)


def test_default_folds_are_refused_if_the_row_order_matters():
    with pytest.raises(ValueError, match=r"shuffle=True.*TimeSeriesSplit"):
        run_folds(TIMES, RANDOM_WALK)


@pytest.mark.parametrize(
    ("run", "declaration"),
    [
        (partial(run_compare, [NEAREST]), {"cv": KFold(3, shuffle=True)}),
        (partial(run_folds, risk="loo"), {"cv": KFold(3, shuffle=True)}),
        (make_risk_scorer, {"cv": KFold(3, shuffle=True)}),
        (run_curve, {"resampling": "disjoint"}),
        (run_learning_curve, {"resampling": "bootstrap"}),
    ],
)
def test_sorted_time_index_is_only_shuffled_on_request(run, declaration):
    frame = pd.DataFrame(TIMES, index=pd.date_range("2020-01-01", periods=240))
    with pytest.raises(ValueError, match="sorted time index"):
        run(frame, RANDOM_WALK)
    run(frame, RANDOM_WALK, **declaration)


@pytest.mark.parametrize(
    "run", [partial(run_compare, [NEAREST]), run_folds, make_risk_scorer, run_curve]
)
def test_duplicated_rows_need_groups(run):
    rows = np.tile(np.arange(0, 240, 4), 2)
    with pytest.raises(ValueError, match="exact duplicate"):
        run(X_GROUPED[rows], Y_GROUPED[rows])
    run(X_GROUPED[rows], Y_GROUPED[rows], groups=rows)
