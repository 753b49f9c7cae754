"""What a model's parameters determine: its default metric and its variants."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping, log_evaluation
from numpy.testing import assert_allclose
from optional import make_logistic, make_optional_cases
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.linear_model import (
    Lasso,
    LogisticRegression,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
)
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor
from xgboost.callback import EarlyStopping

from skbv._diagnosis._metric_selection import select_metrics
from skbv._diagnosis.candidates._bagging import iter_bagging_candidates
from skbv._diagnosis.candidates._variants import make_variants
from skbv._problem._problem import make_problem
from skbv.datasets import make_noisy_classification, make_noisy_regression
from skbv.losses import AbsoluteError, Pinball, SquaredError, Tweedie

LIGHTGBM_PARAMS = {"verbose": -1, "n_jobs": 1}
CATBOOST_PARAMS = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
BALANCED_LABELS = np.arange(100) % 2
RARE_LABELS = np.arange(100) < 10


def list_variants(model, X, y):
    return make_variants(
        model, make_problem([model], X, y).data, len(y), reweight=False
    )


def select_auto_metric(model, y):
    problem = make_problem([model], np.zeros((len(y), 1)), y)
    return select_metrics("auto", problem).metric


@pytest.mark.parametrize(
    ("model", "metric"),
    [
        (Ridge(), SquaredError()),
        (LGBMRegressor(), SquaredError()),
        (make_pipeline(QuantileRegressor(quantile=0.2)), Pinball(0.2)),
        (GridSearchCV(PoissonRegressor(), {}), Tweedie(1)),
        (GradientBoostingRegressor(loss="quantile", alpha=0.7), Pinball(0.7)),
        (HistGradientBoostingRegressor(loss="quantile", quantile=0.1), Pinball(0.1)),
        (HistGradientBoostingRegressor(loss="gamma"), Tweedie(2)),
        (RandomForestRegressor(criterion="absolute_error"), AbsoluteError()),
        (LGBMRegressor(objective="quantile"), Pinball(0.9)),
        (LGBMRegressor(objective="tweedie", tweedie_variance_power=1.2), Tweedie(1.2)),
        (XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.8), Pinball(0.8)),
        (XGBRegressor(objective="count:poisson"), Tweedie(1)),
        *make_optional_cases(
            "catboost",
            lambda catboost: [
                (
                    catboost.CatBoostRegressor(loss_function="Quantile:alpha=0.3"),
                    Pinball(0.3),
                ),
                (catboost.CatBoostRegressor(objective="Poisson"), Tweedie(1)),
            ],
        ),
    ],
)
def test_auto_metric_is_regressor_objective(model, metric):
    assert select_auto_metric(model, np.arange(1.0, 101)).loss == metric


@pytest.mark.parametrize(
    ("model", "y", "metric"),
    [
        (LogisticRegression(), BALANCED_LABELS, "zero_one"),
        (XGBClassifier(), BALANCED_LABELS, "zero_one"),
        (SVC(), RARE_LABELS, "roc_auc"),
        (OutputCodeClassifier(SVC()), RARE_LABELS, "balanced_accuracy"),
        (
            LogisticRegression(),
            np.r_[BALANCED_LABELS, BALANCED_LABELS, [2] * 5],
            "roc_auc_ovr",
        ),
        (LogisticRegression(class_weight="balanced"), BALANCED_LABELS, "roc_auc"),
        (FixedThresholdClassifier(LogisticRegression()), BALANCED_LABELS, "roc_auc"),
        *make_optional_cases(
            "imblearn",
            lambda imblearn: [
                (
                    imblearn.pipeline.make_pipeline(
                        imblearn.under_sampling.RandomUnderSampler(), SVC()
                    ),
                    BALANCED_LABELS,
                    "roc_auc",
                )
            ],
        ),
        (XGBClassifier(scale_pos_weight=3), BALANCED_LABELS, "roc_auc"),
        (LGBMClassifier(is_unbalance=True), BALANCED_LABELS, "roc_auc"),
        *make_optional_cases(
            "catboost",
            lambda catboost: [
                (
                    catboost.CatBoostClassifier(auto_class_weights="Balanced"),
                    BALANCED_LABELS,
                    "roc_auc",
                )
            ],
        ),
    ],
)
def test_auto_metric_follows_class_balance_and_threshold(model, y, metric):
    assert select_auto_metric(model, y).name == metric


@pytest.mark.parametrize(
    ("model", "y", "scoring"),
    [
        (PoissonRegressor(), np.arange(1.0, 101), "neg_mean_absolute_error"),
        (LogisticRegression(), RARE_LABELS, "accuracy"),
        (LogisticRegression(class_weight="balanced"), BALANCED_LABELS, "f1"),
    ],
)
def test_auto_metric_is_search_scoring(model, y, scoring):
    search = make_pipeline(StandardScaler(), GridSearchCV(model, {}, scoring=scoring))
    assert select_auto_metric(search, y).name == scoring


@pytest.mark.parametrize(
    "model",
    [
        Lasso(0.1),
        make_pipeline(StandardScaler(), Ridge()),
        TransformedTargetRegressor(make_pipeline(SVR(C=20, gamma=0.5))),
        KNeighborsRegressor(),
        DecisionTreeRegressor(max_depth=5, min_samples_leaf=2, random_state=0),
        RandomForestRegressor(10, max_features="sqrt", max_depth=4, random_state=0),
        GradientBoostingRegressor(n_estimators=9),
        HistGradientBoostingRegressor(max_iter=9),
        LGBMRegressor(n_estimators=9, min_data_in_leaf=15, **LIGHTGBM_PARAMS),
        XGBRegressor(n_estimators=6, n_jobs=1),
        *make_optional_cases(
            "catboost",
            lambda catboost: [
                catboost.CatBoostRegressor(
                    n_estimators=9, max_depth=4, learning_rate=0.2, **CATBOOST_PARAMS
                )
            ],
        ),
    ],
)
def test_training_score_follows_variant_kind(model):
    X, y, _ = make_noisy_regression(200, random_state=0)
    params_before = repr(model.get_params())
    variants = list_variants(model, X, y)
    assert repr(model.get_params()) == params_before
    assert {variant.kind for variant in variants} == {"simpler", "more flexible"}
    score = model.fit(X, y).score(X, y)
    for name, kind, estimator in variants:
        assert (estimator.fit(X, y).score(X, y) < score) == (kind == "simpler"), name


def test_variant_name_lists_changed_parameters():
    X, y, _ = make_noisy_classification(3000, random_state=0)
    variants = list_variants(LGBMClassifier(), X, y)
    assert [variant.name for variant in variants] == [
        "num_leaves=4",
        "num_leaves=4, n_estimators=33",
        "num_leaves=124",
        "n_estimators=300",
    ]


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(**LIGHTGBM_PARAMS),
        XGBRegressor(n_jobs=1),
        HistGradientBoostingRegressor(),
    ],
)
def test_default_booster_is_offered_larger_trees(model):
    X, y, _ = make_noisy_regression(2000, random_state=0)
    rounds = {"max_iter" if "max_iter" in model.get_params() else "n_estimators": 3}
    variants = list_variants(model.set_params(**rounds), X, y)
    larger = next(each.estimator for each in variants if each.kind == "more flexible")
    assert larger.get_params().items() >= rounds.items()
    assert larger.fit(X, y).score(X, y) > model.fit(X, y).score(X, y)


@pytest.mark.parametrize(
    "params",
    [
        {"num_boost_round": 6},
        {"num_trees": 6, "num_boost_round": 4},
        {"max_iter": 6},
        {"n_estimators": 6, "min_data": 60},
    ],
)
@pytest.mark.filterwarnings("ignore:Found ")
def test_lightgbm_aliases_give_distinct_variants(params):
    X, y, _ = make_noisy_regression(200, random_state=0)
    model = LGBMRegressor(**params, **LIGHTGBM_PARAMS)
    flexible = [v.estimator for v in list_variants(model, X, y) if v.kind != "simpler"]
    scores = {each.fit(X, y).score(X, y) for each in (model, *flexible)}
    assert len(scores) == 3


@pytest.mark.parametrize(
    ("model", "params", "varies_rounds"),
    [
        (HistGradientBoostingRegressor(early_stopping=True), None, False),
        (HistGradientBoostingRegressor(early_stopping=False), None, True),
        (HistGradientBoostingRegressor(), None, True),
        (GradientBoostingRegressor(n_iter_no_change=5), None, False),
        (XGBRegressor(early_stopping_rounds=5), None, False),
        (XGBRegressor(callbacks=[EarlyStopping(rounds=5)]), None, False),
        (LGBMRegressor(early_stopping_round=5), None, False),
        (LGBMRegressor(), {"callbacks": [early_stopping(5)]}, False),
        (LGBMRegressor(), {"callbacks": [log_evaluation(5)]}, True),
    ],
)
def test_early_stopped_booster_keeps_its_round_count(model, params, varies_rounds):
    X, y, _ = make_noisy_regression(200, random_state=0)
    data = replace(make_problem([Ridge()], X, y).data, other_params=params or {})
    variants = make_variants(model, data, len(y), reweight=False)
    assert variants
    assert any("=300" in variant.name for variant in variants) == varies_rounds


def test_pls_components_are_limited_by_the_feature_count():
    X, y, _ = make_noisy_regression(50, random_state=0)
    model = make_pipeline(PCA(7), PLSRegression(2))
    variants = list_variants(model, X, y)
    assert [v.estimator.fit(X, y)[-1].n_components for v in variants] == [1, 4, 7]


HAS_ALPHA = "alpha" in LogisticRegression().get_params()


@pytest.mark.parametrize(
    ("params", "expected_alphas"),
    [
        ({"C": 0.5}, [20, 200]),
        ({"C": np.inf}, [1, 10]),
        ({"alpha": 0} if HAS_ALPHA else {"penalty": None}, [1, 10]),
    ],
)
def test_logistic_remedies_set_no_deprecated_parameter(params, expected_alphas):
    X, y, _ = make_noisy_classification(60, class_sep=0.5, random_state=0)
    model = LogisticRegression(**params)
    problem = make_problem([model], X, y)
    variants = make_variants(model, problem.data, len(y), reweight=True)
    bagging = iter_bagging_candidates(problem.model, problem.data, is_exchangeable=True)
    with warnings.catch_warnings(action="error", category=FutureWarning):
        for candidate in [*variants, *bagging]:
            candidate.estimator.fit(X, y)
    simpler = [variant for variant in variants if variant.kind == "simpler"]
    for variant, alpha in zip(simpler, expected_alphas, strict=True):
        assert variant.name.startswith("alpha=" if HAS_ALPHA else "C=")
        assert_allclose(variant.estimator.coef_, make_logistic(alpha).fit(X, y).coef_)
