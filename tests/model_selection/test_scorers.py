"""The scorers in scikit-learn's searches, against direct calls."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from optional import make_logistic
from sklearn import config_context, get_config
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.callback import ProgressBar
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import QuantileRegressor, Ridge, RidgeCV
from sklearn.metrics import make_scorer, max_error, mean_squared_error
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbv import (
    BiasVarianceEstimator,
    FullSample,
    bias_variance,
    cross_validate_bias_variance,
    estimate_risk,
    make_bias_variance_scorer,
    make_risk_scorer,
)
from skbv.datasets import make_noisy_regression

X, y, _ = make_noisy_regression(90, random_state=0)
WEIGHTS = np.random.default_rng(0).exponential(size=90)
LABELS = (y > np.median(y)).astype(int)
GROUPS = np.arange(90) % 15
OPTIONS = {"n_resamples": 12, "random_state": 0}
RAISE_ERRORS = {"error_score": "raise"}


def make_wrapper(model=None, **options):
    return BiasVarianceEstimator(model or Ridge(), **OPTIONS, **options)


def compute_fold_scores(train, test, groups=None, weights=None):
    """Return the test and training scores of "error" for one fold."""
    options = OPTIONS | {"groups": None if groups is None else groups[train]}
    test_weights = None
    if weights is not None:
        options["params"] = {"sample_weight": weights[train]}
        test_weights = weights[test]
    rows = Ridge(), X[train], y[train]
    held_out = bias_variance(
        *rows, X[test], y[test], sample_weight=test_weights, **options
    )
    return -held_out.error, -bias_variance(*rows, **options).error


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        (ms.KFold(3, shuffle=True, random_state=0), None),
        (ms.GroupKFold(3), GROUPS),
        (ms.TimeSeriesSplit(3), None),
    ],
)
def test_both_forms_equal_a_loop(cv, groups, as_frame):
    expected = np.transpose(
        [compute_fold_scores(*s, groups) for s in cv.split(X, y, groups)]
    )
    data = (pd.DataFrame(X).add_prefix("x"), pd.Series(y)) if as_frame else (X, y)
    plain = make_bias_variance_scorer(
        "error", X=data[0], y=data[1], cv=cv, groups=groups, **OPTIONS
    )
    options = {"return_train_score": True, **RAISE_ERRORS}
    first = ms.cross_validate(Ridge(), *data, scoring=plain, cv=plain.cv, **options)
    with config_context(enable_metadata_routing=groups is not None):
        second = ms.cross_validate(
            make_wrapper(),
            *data,
            scoring=make_bias_variance_scorer("error"),
            cv=cv,
            params={} if groups is None else {"groups": groups},
            **options,
        )
    for scores in (first, second):
        assert_allclose([scores["test_score"], scores["train_score"]], expected)


@pytest.mark.parametrize("form", ["plain", "wrapped"])
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("in_dict", [False, True])
def test_weights_reach_fits_and_scores(form, routing, in_dict):
    cv = ms.KFold(3)
    expected = np.mean(
        [compute_fold_scores(*s, weights=WEIGHTS)[0] for s in cv.split(X)]
    )
    with config_context(enable_metadata_routing=routing):
        model = Ridge().set_fit_request(sample_weight=True) if routing else Ridge()
        scorer = make_bias_variance_scorer(
            "error", X=X, y=y, cv=cv, params={"sample_weight": WEIGHTS}, **OPTIONS
        )
        if form == "wrapped":
            model = make_wrapper(model)
            scorer = make_bias_variance_scorer("error")
        scoring = {"score": scorer} if in_dict else scorer
        search = ms.GridSearchCV(
            model, {}, scoring=scoring, cv=cv, refit=False, **RAISE_ERRORS
        )
        search.fit(X, y, sample_weight=WEIGHTS)
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(expected)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cv", [3, FullSample()])
def test_unknown_fit_weights_are_refused_until_declared(routing, cv):
    factory = partial(make_bias_variance_scorer, "bias", X=X, y=y, cv=cv, **OPTIONS)
    train, test = next(iter(factory().cv))
    rows = (X[test], y[test], WEIGHTS[test])
    with config_context(enable_metadata_routing=routing):
        model = Ridge().set_fit_request(sample_weight=True) if routing else Ridge()
        for weights in (None, WEIGHTS):
            params = {} if weights is None else {"sample_weight": weights[train]}
            model.fit(X[train], y[train], **params)
            with pytest.raises(ValueError, match=r"Build it with params.*None there"):
                factory()(model, *rows)
            expected = bias_variance(
                model,
                X[train],
                y[train],
                *rows[:2],
                sample_weight=rows[2],
                params=params,
                **OPTIONS,
            )
            actual = factory(params={"sample_weight": weights})(model, *rows)
            assert actual == pytest.approx(-expected.bias)


@pytest.mark.parametrize("routing", [False, True])
def test_fit_that_takes_no_weights_needs_no_declaration(routing):
    scorer = make_bias_variance_scorer("bias", X=X, y=y, cv=FullSample(), **OPTIONS)
    with config_context(enable_metadata_routing=routing):
        model = KNeighborsRegressor()
        if routing:
            model = Ridge().set_fit_request(sample_weight=False)
        expected = bias_variance(model, X, y, sample_weight=WEIGHTS, **OPTIONS)
        assert scorer(model.fit(X, y), X, y, WEIGHTS) == pytest.approx(-expected.bias)


@pytest.mark.skipif(
    "enable_metadata_auto_requests" not in get_config(), reason="needs default requests"
)
def test_default_weight_requests_reach_fits_and_scores():
    cv = ms.KFold(3)
    expected = [
        -compute_fold_scores(*split, weights=WEIGHTS)[0] for split in cv.split(X)
    ]
    params = {"sample_weight": WEIGHTS}
    factory = partial(make_bias_variance_scorer, "error", **OPTIONS)
    run = partial(ms.cross_val_score, X=X, y=y, cv=cv, params=params, **RAISE_ERRORS)
    with config_context(enable_metadata_routing=True):
        assert_allclose(-run(make_wrapper(), scoring=factory()), expected)
        scorer = factory(X=X, y=y, cv=cv, params=params)
        assert_allclose(-run(Ridge(), scoring=scorer), expected)
        with pytest.raises(ValueError, match="Build it with params"):
            run(Ridge(), scoring=factory(X=X, y=y, cv=cv))


def test_weights_with_a_permuted_index_are_refused():
    frame = pd.DataFrame(X, index=np.arange(90)[::-1])
    params = {"sample_weight": None}
    scorer = make_risk_scorer(X=frame, y=y, cv=FullSample(), params=params)
    with pytest.raises(ValueError, match="index of sample_weight"):
        scorer(Ridge().fit(frame, y), frame, y, pd.Series(WEIGHTS))


def test_risk_scorer_uses_the_declared_fit_weights():
    params = {"sample_weight": WEIGHTS}
    scorer = make_risk_scorer(X=X, y=y, cv=FullSample(), params=params)
    search = ms.GridSearchCV(Ridge(), {}, scoring=scorer, cv=scorer.cv, **RAISE_ERRORS)
    expected = estimate_risk(Ridge(), X, y, methods="loo", params=params)["loo"]
    assert search.fit(X, y, **params).best_score_ == pytest.approx(-expected.value)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["plain", "wrapped"])
def test_search_with_a_progress_callback_gives_the_same_score(form):
    pytest.importorskip("rich")
    model = make_logistic()
    scorer = make_bias_variance_scorer("bias", X=X, y=LABELS, cv=3, **OPTIONS)
    cv = scorer.cv
    if form == "wrapped":
        model = make_wrapper(model)
        scorer = make_bias_variance_scorer("bias")
    search = ms.GridSearchCV(model, {}, scoring=scorer, cv=cv, **RAISE_ERRORS)
    expected = clone(search).fit(X, LABELS).best_score_
    search.set_callbacks(ProgressBar())
    assert search.fit(X, LABELS).best_score_ == pytest.approx(expected)


def test_risk_scorer_takes_pos_label():
    labels = np.array(["no", "yes"])[LABELS]
    factory = partial(
        make_risk_scorer, "cv", metric="f1", X=X, cv=FullSample(), random_state=0
    )
    expected = factory(y=LABELS)(GaussianNB().fit(X, LABELS), X, LABELS)
    scorer = factory(y=labels, pos_label="yes")
    assert scorer(GaussianNB().fit(X, labels), X, labels) == pytest.approx(expected)
    with pytest.raises(ValueError, match="pos_label must be one of"):
        factory(y=labels, pos_label="Yes")


def test_risk_scorer_passes_the_target_index_and_metadata_to_its_metric():
    def compute_cost(y_true, y_pred, cost):
        return np.mean(cost * y_true.index * np.abs(y_true - y_pred))

    target = pd.Series(y, index=np.arange(90) + 7)
    with config_context(enable_metadata_routing=True):
        metric = make_scorer(compute_cost).set_score_request(cost=True)
        scorer = make_risk_scorer(
            "empirical", metric=metric, X=X, y=target, cv=3, params={"cost": WEIGHTS}
        )
        train, test = next(iter(scorer.cv))
        model = Ridge().fit(X[train], y[train])
        actual = scorer(model, X[test], y[test])
    expected = compute_cost(target.iloc[train], model.predict(X[train]), WEIGHTS[train])
    assert actual == pytest.approx(expected)


def test_risk_scorer_scores_different_objectives_alike():
    scorer = make_risk_scorer("empirical", X=X, y=y, cv=FullSample())
    for model in (Ridge(), QuantileRegressor()):
        expected = mean_squared_error(y, model.fit(X, y).predict(X))
        assert scorer(model, X, y) == pytest.approx(-expected)


@pytest.mark.parametrize("form", ["plain", "wrapped"])
@pytest.mark.parametrize("factory", [make_bias_variance_scorer, make_risk_scorer])
def test_every_search_and_helper_gives_the_same_score(form, factory):
    score_name = "loo" if factory is make_risk_scorer else "variance"
    model = make_wrapper(risk="loo")
    name = "estimator__alpha"
    cv = ms.KFold(3)
    scorer = factory(score_name)
    if form == "plain":
        scorer = factory(score_name, X=X, y=y, cv=3, **OPTIONS)
        model = Ridge()
        name = "alpha"
        cv = scorer.cv
    options = {"scoring": scorer, "cv": cv, "n_jobs": 2, **RAISE_ERRORS}
    grid = {name: [1.0]}
    scores = [
        ms.GridSearchCV(model, grid, **options).fit(X, y).best_score_,
        ms.RandomizedSearchCV(model, grid, n_iter=1, **options).fit(X, y).best_score_,
        ms.cross_val_score(model, X, y, **options).mean(),
        ms.cross_validate(model, X, y, **options)["test_score"].mean(),
        ms.validation_curve(model, X, y, param_name=name, param_range=[1.0], **options)[
            1
        ].mean(),
    ]
    if form == "wrapped":
        halving = ms.HalvingGridSearchCV(model, grid, **options).fit(X, y)
        assert halving.best_score_ == pytest.approx(scores[0], rel=0.3)
        inner = ms.GridSearchCV(model, grid, **options | {"n_jobs": None})
        scores += [
            ms.learning_curve(model, X, y, train_sizes=[0.5, 1.0], **options)[2][
                1
            ].mean(),
            ms.cross_val_score(inner, X, y, **options).mean(),
        ]
    folds = [(X[a], y[a], X[b], y[b]) for a, b in ms.KFold(3).split(X)]
    if factory is make_risk_scorer:
        expected = [estimate_risk(Ridge(), *fold[:2])["loo"].value for fold in folds]
    else:
        expected = [bias_variance(Ridge(), *fold, **OPTIONS).variance for fold in folds]
    assert_allclose(scores, -np.mean(expected))


def test_all_terms_come_from_one_decomposition():
    scorer = make_bias_variance_scorer("all", variance_weight=3, X=X, y=y, cv=3)
    train, test = next(iter(scorer.cv))
    model = Ridge().fit(X[train], y[train])
    scores = scorer(model, X[test], y[test])
    assert scores["neg_error"] == pytest.approx(
        scores["neg_bias"] + 3 * scores["neg_variance"]
    )
    expected = mean_squared_error(y[test], model.predict(X[test]))
    assert scores["neg_model_error"] == pytest.approx(-expected)
    # Without a seed, every candidate and every worker still gets the same resamples.
    assert pickle.loads(pickle.dumps(scorer))(model, X[test], y[test]) == scores
    assert repr(scorer).startswith("make_bias_variance_scorer('all', variance_weight=3")
    search = ms.GridSearchCV(
        Ridge(),
        {"alpha": [1, 1e3]},
        scoring=scorer,
        cv=scorer.cv,
        refit="neg_model_error",
    )
    assert clone(search).fit(X, y).best_params_ == {"alpha": 1}


def test_leave_one_out_search_equals_ridge_cv():
    alphas = np.logspace(-3, 2, 11)
    scorer = make_risk_scorer("loo", X=X, y=y, cv=FullSample())
    search = ms.GridSearchCV(Ridge(), {"alpha": alphas}, scoring=scorer, cv=scorer.cv)
    expected = RidgeCV(alphas).fit(X, y)
    assert search.fit(X, y).best_params_["alpha"] == expected.alpha_
    assert search.best_score_ == pytest.approx(expected.best_score_)


def test_pipeline_that_ends_in_the_wrapper_gives_only_held_out_terms():
    steps = make_pipeline(StandardScaler(), SelectKBest(f_regression, k=4))
    pipeline = make_pipeline(steps, make_wrapper(risk="loo")).fit(X[:60], y[:60])
    Z = steps.transform(X)
    expected = bias_variance(Ridge(), Z[:60], y[:60], Z[60:], y[60:], **OPTIONS)
    scorer = make_bias_variance_scorer("variance")
    assert scorer(pipeline, X[60:], y[60:]) == pytest.approx(-expected.variance)
    with pytest.raises(ValueError, match="Wrap the whole pipeline"):
        scorer(pipeline, X[:60], y[:60])
    with pytest.raises(ValueError, match="Wrap the whole pipeline"):
        make_risk_scorer()(pipeline, X[60:], y[60:])


def test_scorer_raises_without_matching_training_rows():
    model = Ridge().fit(X, y)
    scorer = make_bias_variance_scorer("bias", X=X, y=y, cv=3)
    with pytest.raises(
        ValueError, match=r"(?s)no data.*Estimator\(model.*cv=scorer.cv"
    ):
        make_bias_variance_scorer("bias")(model, X, y)
    with pytest.raises(ValueError, match="match none"):
        scorer(model, X[1:31], y[1:31])
    with pytest.raises(ValueError, match="other rows than the scorer's"):
        ms.GridSearchCV(model, {}, scoring=scorer, cv=scorer.cv).fit(X[::-1], y[::-1])
    with pytest.raises(ValueError, match="not fitted with risk='loo'"):
        make_risk_scorer()(make_wrapper().fit(X, y), X, y)
    with pytest.raises(ValueError, match="risk_ is in 'squared_error'"):
        make_risk_scorer(metric="r2")(make_wrapper(risk="loo").fit(X, y), X, y)


@pytest.mark.parametrize(
    ("metric", "sign"),
    [
        ("r2", 1),
        ("absolute_error", -1),
        (make_scorer(max_error, greater_is_better=False), 1),
    ],
)
def test_cv_estimate_in_any_metric_through_both_forms(metric, sign):
    expected = estimate_risk(Ridge(), X, y, methods="cv", metric=metric, random_state=0)
    model = clone(make_wrapper(risk="cv", metric=["squared_error", metric])).fit(X, y)
    plain = make_risk_scorer(
        "cv", metric=metric, X=X, y=y, cv=FullSample(), random_state=0
    )
    scores = (
        make_risk_scorer("cv", metric=metric)(model, X, y),
        plain(Ridge().fit(X, y), X, y),
    )
    assert_allclose(scores, sign * expected["cv"].value)
    assert_allclose(
        model.risk_["cv", expected.metric].interval, expected["cv"].interval
    )


def test_score_makes_no_fits_for_an_interval():
    sizes = []

    class CountingRidge(Ridge):
        def fit(self, X, y):
            sizes.append(len(X))
            return super().fit(X, y)

    make_risk_scorer("cv", X=X, y=y, cv=FullSample())(CountingRidge().fit(X, y), X, y)
    assert sizes == [90] + [81] * 30
    sizes.clear()
    cross_validate_bias_variance(
        CountingRidge(), X, y, cv=FullSample(), risk="cv", n_resamples=4
    )
    assert sizes == [90] * 5 + [81] * 30


def test_calibration_cannot_be_maximized():
    with pytest.raises(ValueError, match="not better when higher"):
        make_risk_scorer("cv", metric="calibration_slope")
    model = make_wrapper(risk="cv", metric="calibration_slope").fit(X, y)
    with pytest.raises(ValueError, match="not better when higher"):
        make_risk_scorer("cv")(model, X, y)
