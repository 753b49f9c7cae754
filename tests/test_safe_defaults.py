"""Models and data on which a plain bootstrap would be wrong, or would fail."""

import os
import pickle
import signal
import threading
import time
from dataclasses import replace
from itertools import repeat

import numpy as np
import pandas as pd
import pytest
from entry_points import ENTRY_POINTS, Case
from joblib.externals.loky.process_executor import TerminatedWorkerError
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from sklearn import config_context, ensemble
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    Ridge,
    RidgeCV,
    SGDRegressor,
)
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted
from xgboost import XGBClassifier

from skbv import (
    BiasVarianceEstimator,
    Bootstrap,
    bias_variance,
    compare,
    theory,
)
from skbv.datasets import make_noisy_classification, make_noisy_regression

X, y, _ = make_noisy_regression(60, n_features=5, random_state=0)
C, labels, _ = make_noisy_classification(60, n_features=3, random_state=0)
OPTIONS = {"n_resamples": 4, "random_state": 0}
RARE = np.repeat([0, 1, 2], [30, 1, 29])


@pytest.mark.parametrize(
    ("model", "splits"),
    [
        (GridSearchCV(Ridge(), {"alpha": [1]}, cv=2), True),
        (TransformedTargetRegressor(make_pipeline(RidgeCV())), True),
        (ensemble.VotingRegressor([("a", Ridge()), ("b", RidgeCV())]), True),
        (ensemble.StackingRegressor([("a", Ridge())], cv=2), True),
        (make_pipeline(TargetEncoder(), Ridge()), True),
        (CalibratedClassifierCV(GaussianNB(), cv=2), True),
        (SGDRegressor(early_stopping=True), True),
        (ensemble.GradientBoostingRegressor(n_estimators=2, n_iter_no_change=1), True),
        (ensemble.GradientBoostingRegressor(n_estimators=2), False),
        (ensemble.HistGradientBoostingRegressor(max_iter=2), False),
        (ensemble.RandomForestRegressor(2), False),
    ],
)
def test_models_that_split_their_rows_get_subsamples(model, splits):
    data = (C, labels) if isinstance(model, CalibratedClassifierCV) else (X, y)
    result = bias_variance(model, *data, *data, **OPTIONS)
    assert result.resampling == ("subsample" if splits else "bootstrap")
    assert ("splits its own" in " ".join(result.notes)) == splits


class RepeatRejectingRidge(Ridge):
    """Splits its own rows, by its parameters, and refuses repeated ones."""

    def __init__(self, cv=2, tol=1e-4):
        super().__init__(tol=tol)
        self.cv = cv

    def fit(self, X, y):
        assert len(np.unique(X, axis=0)) == len(X)
        return super().fit(X, y)


class GroupCheckingRidge(Ridge):
    """Refuses a part of a group, which the first column names."""

    def fit(self, X, y):
        assert (np.unique(X[:, 0], return_counts=True)[1] % 2 == 0).all()
        return super().fit(X, y)


class InnerSplitRidge(Ridge):
    """Is given subsamples, for its cv parameter, and accepts any rows."""

    def __init__(self, cv=2, tol=1e-4):
        super().__init__(tol=tol)
        self.cv = cv


class RecodingClassifier(ClassifierMixin, BaseEstimator):
    """Gives XGBoost labels without gaps."""

    def __init__(self, tol=0):
        self.tol = tol

    def fit(self, X, y):
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.model_ = XGBClassifier(n_estimators=1, n_jobs=1).fit(X, codes)
        return self

    def predict(self, X):
        return self.classes_[self.model_.predict(X)]

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


class StrictDummyRidge(RegressorMixin, BaseEstimator):
    """Ridge on dummies, written out, which fails on a level that it has not seen."""

    def __init__(self, tol=0):
        self.tol = tol

    def fit(self, X, y):
        self.levels_ = np.unique(X)
        self.model_ = Ridge().fit(np.equal(X, self.levels_), y)
        return self

    def predict(self, X):
        if not np.isin(X, self.levels_).all():
            raise ValueError("A level is new.")
        return self.model_.predict(np.equal(X, self.levels_))


def make_edge_cases():
    """Return pairs of an awkward case, and a model that must give the same values."""
    levels = np.arange(60)[:, None] % 3
    levels[:6] = levels[-2:] = 7
    rare = np.where(np.isin(np.arange(60), [0, 2, 5]), 1, 2 * labels)

    def case(model, features, target, **options):
        return Case(
            model, features[:48], target[:48], features[48:], target[48:], **options
        )

    encoded = make_pipeline(OneHotEncoder(sparse_output=False), Ridge())
    booster = XGBClassifier(n_estimators=1, n_jobs=1)
    return {
        "self-splitting": (case(RepeatRejectingRidge(), X, y), InnerSplitRidge()),
        "rare level": (case(encoded, levels, y), StrictDummyRidge()),
        "rare class": (case(booster, C, rare, method="brier"), RecodingClassifier()),
    }


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
@pytest.mark.parametrize("name", make_edge_cases())
def test_entry_points_handle_edge_cases(name, entry_point):
    case, same = make_edge_cases()[name]
    expected = entry_point(replace(case, model=same))
    assert_allclose(entry_point(case), expected, rtol=1e-6, equal_nan=False)


@pytest.mark.parametrize(
    "entry_point",
    [
        e
        for e in ENTRY_POINTS
        if e.__name__
        not in ("run_plain_scorer", "run_wrapped_scorer", "run_cross_validation")
    ],
)
def test_every_entry_point_keeps_groups_whole(entry_point):
    groups = np.arange(60) // 2
    features = np.column_stack([groups, X])
    grouped = Case(
        GroupCheckingRidge(), features, y, features[:9], y[:9], groups=groups
    )
    assert_allclose(entry_point(grouped), entry_point(replace(grouped, model=Ridge())))


def test_stacking_has_probabilities_before_it_is_fitted():
    model = make_pipeline(ensemble.StackingClassifier([("a", GaussianNB())], cv=2))
    wrapper = BiasVarianceEstimator(model, **OPTIONS).fit(C, labels)
    assert wrapper.decompose_(method="brier").variance > 0


def test_grouped_rows_give_the_variance_of_their_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(200).repeat(10)
    target = rng.normal(size=200)[groups]
    result = bias_variance(
        DummyRegressor(),
        groups[:, None],
        target,
        groups=groups,
        n_resamples=400,
        random_state=0,
    )
    assert result.variance == pytest.approx(1 / 200, rel=0.25)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_must_not_cut_through_groups():
    with pytest.raises(ValueError, match="cuts through groups"):
        bias_variance(
            Ridge(), X, y, groups=np.arange(60) % 6, resampling=ShuffleSplit()
        )


def test_target_encoding_is_reproducible():
    model, levels = make_pipeline(TargetEncoder(), Ridge()), X.round(1)
    assert len({bias_variance(model, levels, y, **OPTIONS).bias for _ in range(2)}) == 1


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_an_inner_search(routing):
    search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=GroupKFold(2))
    with config_context(enable_metadata_routing=routing):
        model = BiasVarianceEstimator(search, n_resamples=5, random_state=0)
        model.fit(X, y, groups=np.arange(60) % 12)
    assert model.decomposition_.resampling == "group subsample"


def test_half_the_rows_keep_early_stopping_on():
    features, target, _ = make_noisy_regression(10_001, random_state=0)
    booster = ensemble.HistGradientBoostingRegressor(max_iter=1)
    model = BiasVarianceEstimator(booster, oob=False, n_resamples=2).fit(
        features, target
    )
    assert [len(rows) for rows in model.estimators_samples_] == [5000, 5000]
    assert all(replicate.do_early_stopping_ for replicate in model.estimators_)


def test_probabilities_are_aligned_when_class_is_missing():
    model = BiasVarianceEstimator(
        DecisionTreeClassifier(), n_resamples=20, random_state=0
    )
    table = model.fit(C, RARE).predict_resamples(C, response_method="predict_proba")
    assert not all(30 in rows for rows in model.estimators_samples_)
    for probabilities, rows in zip(table, model.estimators_samples_, strict=True):
        assert_allclose(probabilities[rows], np.eye(3)[RARE[rows]])


@pytest.mark.parametrize(
    "booster",
    [
        ensemble.HistGradientBoostingClassifier(max_iter=2),
        LGBMClassifier(n_estimators=2, n_jobs=1, verbose=-1),
    ],
)
def test_single_class_replicate_predicts_probability_one(booster):
    splits = [(np.arange(10, 60), []), (np.arange(60), [])]
    model = BiasVarianceEstimator(booster, resampling=splits, oob=False)
    table = model.fit(C, np.arange(60) >= 10).predict_resamples(
        C, response_method="predict_proba"
    )
    assert (table[0] == [0, 1]).all()


@pytest.mark.parametrize("method", ["kohavi_wolpert", "domingos", "brier", "log_loss"])
def test_an_unseen_test_label_is_an_error(method):
    result = bias_variance(
        DecisionTreeClassifier(), C, labels, C[:3], [7, 8, 7], method=method, **OPTIONS
    )
    expected = {"brier": 1, "log_loss": -np.log(np.finfo(float).eps)}.get(method, 1)
    assert result.error == pytest.approx(expected)
    assert "unseen label, which count as errors: 3" in " ".join(result.notes)


@pytest.mark.parametrize("model", [LinearRegression(), DecisionTreeRegressor()])
@pytest.mark.parametrize(("offset", "dtype"), [(1e9, np.float64), (0, np.float32)])
def test_variance_keeps_six_digits(model, offset, dtype):
    features, target = X.astype(dtype), (offset + y / y.std()).astype(dtype)
    wrapper = BiasVarianceEstimator(model, n_resamples=20).fit(
        features[:40], target[:40]
    )
    table = wrapper.predict_resamples(features[40:]).astype(float)
    expected = (table - offset).var(axis=0, ddof=1).mean()
    result = wrapper.decompose_(features[40:], target[40:])
    assert result.variance == pytest.approx(expected, rel=1e-6)


def test_names_stay_text_in_notebooks():
    view = compare(
        {"<b>$a$</b>": LogisticRegression()}, C, labels, **OPTIONS
    )._repr_html_()
    assert "&lt;b&gt;<span>$</span>a<span>$</span>" in view


def test_replicates_keep_frame_dtypes():
    class Typed(DummyRegressor):
        def fit(self, X, y):
            assert X.dtypes.equals(frame.dtypes)
            return super().fit(X, y)

    frame = pd.DataFrame({"code": pd.Categorical(RARE), "n": pd.array(RARE, "Int64")})
    assert bias_variance(Typed(), frame, y, **OPTIONS).n_redraws == 0


class WorkerFailingRegressor(DummyRegressor):
    """Fits in the parent process, and in a worker exits or hangs."""

    def __init__(self, parent_pid=None, exits=True):
        super().__init__()
        self.parent_pid, self.exits = parent_pid, exits

    def fit(self, X, y):
        if os.getpid() != self.parent_pid:
            os._exit(1) if self.exits else time.sleep(600)
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("exits", "error"), [(True, TerminatedWorkerError), (False, KeyboardInterrupt)]
)
def test_an_interrupted_fit_does_not_look_fitted(exits, error, always_parallel):
    model = BiasVarianceEstimator(
        WorkerFailingRegressor(os.getpid(), exits), n_resamples=10
    ).fit(X, y)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    if not exits:
        threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(error):
        model.set_params(n_jobs=2).fit(X, y)
    signal.signal(signal.SIGINT, handler)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


@pytest.mark.parametrize(
    "call",
    [
        lambda: bias_variance(Ridge(), X, y, n_resamples=10**9),
        lambda: bias_variance(Ridge(), X, y, resampling=ShuffleSplit(10**9)),
        lambda: bias_variance(Ridge(), X, y, resampling=repeat(([0, 1], [2]))),
        lambda: bias_variance(Ridge(), X, y, resampling=Bootstrap(train_size=10**10)),
        lambda: Bootstrap(10**9),
        lambda: theory.linear_bias(1, 5, n_trials=10**10),
        lambda: theory.simulate_distribution(GaussianNB(), 1, 5, n_trials=10**10),
        lambda: theory.capacity_ratio(10**12, n_features=10**11),
    ],
)
def test_sizes_above_limit_are_rejected(call):
    with pytest.raises(ValueError, match=r"limit|must be <="):
        call()


def test_survival_target_is_rejected():
    with pytest.raises(ValueError, match="survival outcomes are not supported"):
        bias_variance(Ridge(), X, np.rec.fromarrays([labels > 0, y]))


def test_wrapper_decomposes_auc_without_storing_features():
    wrapper = BiasVarianceEstimator(LogisticRegression(), **OPTIONS).fit(C, labels)
    assert C[17, 1].tobytes() not in pickle.dumps(wrapper)
    expected = wrapper.decompose_(C, labels, method="roc_auc").error
    assert wrapper.decompose_(method="roc_auc").error == pytest.approx(expected)
