"""skbv learns how a model behaves, seeds its replicates, and never mutates it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from category_encoders import CatBoostEncoder, CountEncoder, LeaveOneOutEncoder
from mlxtend.regressor import StackingRegressor as UntaggedStacking
from numpy.testing import assert_allclose, assert_array_equal
from optional import make_optional_cases
from sklearn import ensemble
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    RegressorMixin,
    TransformerMixin,
    clone,
)
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import NMF
from sklearn.dummy import DummyRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from skbv import BiasVarianceEstimator, Bootstrap, bias_variance, decompose_ensemble
from skbv.datasets import make_noisy_classification, make_noisy_regression

X, y, _ = make_noisy_regression(60, n_features=5, random_state=0)
C, labels, _ = make_noisy_classification(60, n_features=3, random_state=0)
FRAME = pd.DataFrame({"level": list("abcde") * 12, "x": X[:, 0]})
OPTIONS = {"n_resamples": 4, "random_state": 0}
QUIET = {"iterations": 3, "verbose": 0, "allow_writing_files": False}
BOOSTER = ensemble.HistGradientBoostingClassifier(max_iter=3, random_state=0)


class OutOfFoldFeature(TransformerMixin, BaseEstimator):
    """Cross-fits on unseeded folds, and no parameter says so."""

    def fit(self, X, y):
        self.model_ = Ridge().fit(X, y)
        return self

    def transform(self, X):
        return self.model_.predict(X)[:, None]

    def fit_transform(self, X, y):
        self.fit(X, y)
        return cross_val_predict(Ridge(), X, y, cv=KFold(3, shuffle=True))[:, None]


class SubclassedNMF(NMF):
    """Its fit_transform differs from its transform, but ignores y."""


class HoldoutRegressor(DummyRegressor):
    def __init__(self, validation_size=0, folds=None):
        super().__init__()
        self.validation_size, self.folds = validation_size, folds


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "features", "params", "leaks"),
    [
        (make_pipeline(LeaveOneOutEncoder(), Ridge()), FRAME, {}, True),
        (
            make_pipeline(
                make_column_transformer((CatBoostEncoder(), ["level"])), Ridge()
            ),
            FRAME,
            {},
            True,
        ),
        (
            TransformedTargetRegressor(make_pipeline(OutOfFoldFeature(), Ridge())),
            X,
            {},
            True,
        ),
        (make_pipeline(CountEncoder(), Ridge()), FRAME, {}, False),
        (make_pipeline(SubclassedNMF(3, max_iter=2), Ridge()), X, {}, False),
        *make_optional_cases(
            "catboost",
            lambda catboost: [
                (
                    catboost.CatBoostRegressor(**QUIET),
                    FRAME,
                    {"cat_features": ["level"]},
                    True,
                ),
                (
                    catboost.CatBoostRegressor(cat_features=("level",), **QUIET),
                    FRAME,
                    {},
                    True,
                ),
                (catboost.CatBoostRegressor(eval_fraction=0.2, **QUIET), X, {}, True),
                (
                    catboost.CatBoostRegressor(boosting_type="Ordered", **QUIET),
                    X,
                    {},
                    True,
                ),
                (catboost.CatBoostRegressor(**QUIET), X, {}, False),
            ],
        ),
        (HoldoutRegressor(validation_size=0.15), X, {}, True),
        (HoldoutRegressor(folds=KFold()), X, {}, True),
        (HoldoutRegressor(), X, {}, False),
    ],
)
def test_repeats_are_avoided_where_they_would_leak(model, features, params, leaks):
    result = bias_variance(model, features, y, params=params, **OPTIONS)
    assert result.resampling == ("subsample" if leaks else "bootstrap")


@pytest.mark.parametrize(
    "resampling",
    ["bootstrap", Bootstrap(4), list(Bootstrap(4, random_state=0).split(X))],
)
def test_asking_for_repeats_warns_in_any_form(resampling):
    with pytest.warns(UserWarning, match="repeats leak"):
        result = bias_variance(
            HoldoutRegressor(0.1), X, y, resampling=resampling, **OPTIONS
        )
    assert "repeats leak" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("sampler", "n_rows", "stops"),
    make_optional_cases(
        "imblearn",
        lambda imblearn: [
            (imblearn.under_sampling.RandomUnderSampler, 10_500, False),
            (imblearn.over_sampling.RandomOverSampler, 7000, True),
        ],
    ),
)
def test_early_stopping_follows_the_rows_that_the_booster_gets(sampler, n_rows, stops):
    imblearn = pytest.importorskip("imblearn")
    features, _, _ = make_noisy_regression(n_rows, n_features=5, random_state=0)
    rare = features[:, 0] + features[:, 1] > 1.5
    model = imblearn.pipeline.make_pipeline(sampler(random_state=0), BOOSTER)
    wrapper = BiasVarianceEstimator(model, n_resamples=2, oob=False).fit(features, rare)
    plain = clone(model).fit(features, rare)
    assert_array_equal(wrapper.predict_proba(features), plain.predict_proba(features))
    assert wrapper.estimator_[-1].early_stopping == "auto"
    assert [replicate[-1].do_early_stopping_ for replicate in wrapper.estimators_] == [
        stops
    ] * 2


def test_validation_rows_are_accepted_on_small_data():
    wrapper = BiasVarianceEstimator(BOOSTER, **OPTIONS).fit(
        C, labels, X_val=C, y_val=labels
    )
    plain = clone(BOOSTER).fit(C, labels, X_val=C, y_val=labels)
    assert_array_equal(wrapper.predict_proba(C), plain.predict_proba(C))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_invalid_candidates_never_win(n_jobs, always_parallel):
    search = GridSearchCV(Ridge(), {"alpha": [-0.001, 1e4]}, cv=2)
    wrapper = BiasVarianceEstimator(search, n_jobs=n_jobs, **OPTIONS).fit(X, y)
    assert {replicate.best_params_["alpha"] for replicate in wrapper.estimators_} == {
        1e4
    }


class NoisyRegressor(DummyRegressor):
    def __init__(self, seed=None):
        super().__init__()
        self.seed = seed

    def fit(self, X, y):
        return super().fit(X, y + np.random.default_rng(self.seed).normal())


@pytest.mark.parametrize(
    ("model", "response"),
    [
        *make_optional_cases(
            "imblearn",
            lambda imblearn: [
                (
                    imblearn.pipeline.make_pipeline(
                        imblearn.over_sampling.SMOTE(k_neighbors=2), GaussianNB()
                    ),
                    "predict_proba",
                )
            ],
        ),
        (NoisyRegressor(), "predict"),
    ],
)
def test_seed_reproduces_third_party_components(model, response):
    rare = np.arange(60) % 4 == 0
    first, again = (
        BiasVarianceEstimator(model, **OPTIONS).fit(C, rare) for _ in range(2)
    )
    assert_array_equal(getattr(first, response)(C), getattr(again, response)(C))
    assert first.bias_ == again.bias_


@pytest.mark.parametrize(("own", "n_seeds"), [({}, 4), ({"random_seed": 3}, 1)])
def test_catboost_replicates_get_seeds_and_thread_limit(own, n_seeds, monkeypatch):
    catboost = pytest.importorskip("catboost")
    monkeypatch.setattr("skbv._engine._engine.cpu_count", lambda: 2)
    model = catboost.CatBoostRegressor(**QUIET, **own)
    wrapper = BiasVarianceEstimator(model, n_jobs=2, **OPTIONS).fit(X, y)
    assert len({replicate.random_seed_ for replicate in wrapper.estimators_}) == n_seeds
    assert {
        replicate.get_params()["thread_count"] for replicate in wrapper.estimators_
    } == {1}
    assert wrapper.estimator_.get_params() == model.get_params()


class AlignmentCheckingRegressor(RegressorMixin, BaseEstimator):
    """Refuses a fit parameter that is not in step with the rows."""

    def fit(self, X, y, **params):
        (value,) = params.values()
        assert_array_equal(np.asarray(value), y)
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


@pytest.mark.parametrize(
    "name", ["sensitive_features", "offset_val", "retrieval_id", "weight_init"]
)
def test_a_parameter_follows_the_rows_by_its_length(name):
    expected = bias_variance(DummyRegressor(), X, y, **OPTIONS).variance
    assert_allclose(
        bias_variance(
            AlignmentCheckingRegressor(), X, y, params={name: y}, **OPTIONS
        ).variance,
        expected,
    )


class GroupMeanRegressor(BaseEstimator, RegressorMixin):
    """Has no tag, as its mixin comes last, and a parameter that pipelines have."""

    def __init__(self, steps=3):
        self.steps = steps

    def fit(self, X, y):
        self.mean_ = y.groupby(X["level"]).mean()  # It needs a Series.
        return self

    def predict(self, X):
        return X["level"].map(self.mean_).to_numpy(float)


class UntaggedClassifier(BaseEstimator, ClassifierMixin):
    def fit(self, X, y):
        self.model_ = GaussianNB().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


class OldSearch(BaseEstimator):
    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y):
        self.model_ = clone(self.estimator).fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "same", "rows"),
    [
        (make_pipeline(UntaggedClassifier()), GaussianNB(), (C, labels)),
        (OldSearch(Ridge()), Ridge(), (X, y)),
        (UntaggedStacking([Ridge()], DummyRegressor()), DummyRegressor(), (X, y)),
    ],
)
def test_a_model_needs_no_tag_for_its_task(model, same, rows):
    actual, expected = (
        BiasVarianceEstimator(m, **OPTIONS).fit(*rows) for m in (model, same)
    )
    assert_allclose(actual.bias_, expected.bias_)


def test_a_series_stays_a_series():
    frame = FRAME.set_axis(np.arange(60)[::-1])
    wrapper = BiasVarianceEstimator(GroupMeanRegressor(), **OPTIONS).fit(
        frame, pd.Series(y, frame.index)
    )
    for replicate, rows in zip(
        wrapper.estimators_, wrapper.estimators_samples_, strict=True
    ):
        assert_allclose(replicate.mean_["a"], y[rows][rows % 5 == 0].mean())


def test_a_search_has_the_responses_of_its_candidates():
    def search(*losses):
        return GridSearchCV(SGDClassifier(random_state=0), {"loss": losses}, cv=2)

    actual = bias_variance(search("log_loss"), C, labels, method="brier", **OPTIONS)
    plain = SGDClassifier("log_loss", random_state=0)
    expected = bias_variance(
        plain, C, labels, method="brier", resampling="subsample", **OPTIONS
    )
    assert actual.bias == expected.bias
    with pytest.raises(ValueError, match="needs predict_proba"):
        bias_variance(search("hinge"), C, labels, method="brier")
    mixed = search("hinge", "log_loss")
    wrapper = BiasVarianceEstimator(mixed, **OPTIONS).fit(C, labels)
    assert wrapper.bias_ == bias_variance(mixed, C, labels, **OPTIONS).bias


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_groups_reach_any_component_with_group_splitter(in_pipeline):
    model, groups = RFECV(Ridge(), step=4, cv=GroupKFold(2)), np.arange(60) % 12
    model = make_pipeline(model, Ridge()) if in_pipeline else model
    result = bias_variance(model, X, y, groups=groups, **OPTIONS)
    assert result.resampling == "group subsample"
    params = {"rfecv__groups" if in_pipeline else "groups": groups}
    assert bias_variance(model, X, y, params=params, **OPTIONS).bias == result.bias


def test_xgboost_is_fitted_on_rows_that_lack_a_middle_class():
    classes = np.where(np.arange(60) == 30, 1, 2 * labels)
    booster = XGBClassifier(n_estimators=2, n_jobs=1)
    wrapper = BiasVarianceEstimator(booster, n_resamples=12, random_state=0).fit(
        C, classes
    )
    assert wrapper.decomposition_.n_redraws == 0
    assert wrapper.decomposition_.pointwise["error"][30] == 1
    number, rows = next(
        (n, r) for n, r in enumerate(wrapper.estimators_samples_) if 30 not in r
    )
    expected = clone(booster).fit(C[rows], labels[rows]).predict_proba(C)
    table = wrapper.predict_resamples(C, response_method="predict_proba")
    assert_allclose(table[number], np.insert(expected, 1, 0, axis=1))


def test_an_ensemble_behind_a_sampler():
    imblearn = pytest.importorskip("imblearn")
    forest = ensemble.RandomForestClassifier(3, random_state=0)
    idle = imblearn.under_sampling.RandomUnderSampler(sampling_strategy={})
    actual, expected = (
        decompose_ensemble(model, C, labels, **OPTIONS).diversity
        for model in (imblearn.pipeline.make_pipeline(idle, forest), forest)
    )
    assert actual == pytest.approx(expected, abs=0.06)


def test_multiclass_catboost_as_the_only_member_has_no_diversity():
    catboost = pytest.importorskip("catboost")
    voting = ensemble.VotingClassifier(
        [("cat", catboost.CatBoostClassifier(**QUIET))], voting="soft"
    )
    result = decompose_ensemble(voting, C, np.arange(60) % 3, **OPTIONS)
    assert result.diversity == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    "model", [KNeighborsClassifier(), DecisionTreeClassifier(), LogisticRegression()]
)
def test_many_probabilities_are_predicted_again_and_not_kept(model, monkeypatch):
    def fitted():
        return BiasVarianceEstimator(model, n_resamples=50, random_state=0).fit(
            C, labels
        )

    storing = fitted()
    monkeypatch.setattr("skbv._engine._out_of_bag._MAX_PROBABILITY_COUNT", 0)
    recomputing = fitted()
    assert len(pickle.dumps(recomputing)) < len(pickle.dumps(storing)) - 10_000
    assert_allclose(
        *(each.decompose_(method="log_loss").bias for each in (recomputing, storing))
    )
