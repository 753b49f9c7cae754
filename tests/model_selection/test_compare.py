"""A comparison's risks and terms, against scikit-learn's scores and plain fits."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from optional import make_logistic
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import PoissonRegressor, Ridge, RidgeClassifierCV
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

from skbv import bias_variance, compare
from skbv._utils._notes import find_notes
from skbv.datasets import make_noisy_classification, make_noisy_regression

X, y, TRUTH = make_noisy_regression(120, n_features=5, random_state=0)
X_TEST, Y_TEST, TRUTH_TEST = make_noisy_regression(200, n_features=5, random_state=1)
X_CLASSES, LABELS, _ = make_noisy_classification(100, random_state=0)
MODELS = {"ridge": Ridge(), "knn": KNeighborsRegressor(1)}
OPTIONS = {"n_resamples": 20, "random_state": 0}
run_compare = partial(compare, **OPTIONS)


def test_risks_equal_cross_val_score_in_each_metric():
    metrics = ["neg_mean_absolute_error", "neg_mean_squared_error"]
    result = run_compare(MODELS, X, y, cv=KFold(4), metric=metrics)
    for metric in metrics:
        expected = {
            name: cross_val_score(model, X, y, cv=KFold(4), scoring=metric).mean()
            for name, model in MODELS.items()
        }
        actual = {name: risk.value for name, risk in result.by_metric[metric].items()}
        assert actual == pytest.approx(expected)
        difference = result.risk_difference("knn", "ridge", metric=metric)
        assert_allclose(difference.value, expected["knn"] - expected["ridge"])
        assert difference.interval[0] < difference.value < difference.interval[1]
    frame = result.to_frame()
    assert frame["risk_neg_mean_squared_error"].to_dict() == pytest.approx(expected)
    assert frame.loc["knn", "risk"] == result.by_metric[metrics[0]]["knn"].value
    # The best value of a scorer is its highest, so no difference is above 0.
    assert frame["difference"].max() == 0


@pytest.mark.parametrize(
    ("metric", "method", "best_value"),
    [
        ("roc_auc", "roc_auc", 1),
        ("accuracy", "kohavi_wolpert", 1),
        ("brier", "brier", 0),
    ],
)
def test_terms_follow_the_metric_and_add_up_to_its_score(metric, method, best_value):
    models = {"tree": DecisionTreeClassifier(), "bayes": GaussianNB()}
    result = run_compare(
        models, X_CLASSES, LABELS, metric=metric, confidence_level=None
    )
    for name, terms in result.items():
        assert terms.method == method
        expected = abs(best_value - result.risk[name].value)
        assert_allclose([terms.error, terms.bias + terms.variance], expected)
    header = next(line for line in str(result).splitlines() if "difference" in line)
    assert header.split()[:2] == ["model", metric]
    assert "variance" not in header


def test_first_metric_ranks_the_models():
    always = DummyClassifier(strategy="constant", constant=1)
    models = {"bayes": GaussianNB(), "always": always}
    for metrics, expected in [
        ({"hits": "recall", "error": "zero_one"}, "always"),
        ({"error": "zero_one", "hits": "recall"}, "bayes"),
    ]:
        result = run_compare(models, X_CLASSES, LABELS, metric=metrics)
        assert result.metric == next(iter(metrics))
        assert result.to_frame()["difference"].abs().idxmin() == expected


def test_list_of_models_is_named_by_class():
    scaled = make_pipeline(StandardScaler(), Ridge(100))
    result = run_compare([Ridge(), KNeighborsRegressor(), scaled], X, y)
    assert list(result) == ["Ridge 1", "KNeighborsRegressor", "Ridge 2"]
    assert result["Ridge 2"].variance < result["Ridge 1"].variance


def test_auto_metric_is_the_objective_that_all_models_share():
    counts = np.round(y - y.min())
    models = [PoissonRegressor(), PoissonRegressor(alpha=10)]
    assert run_compare(models, X, counts).metric == "poisson"
    assert run_compare([models[0], Ridge()], X, counts).metric == "squared_error"


def test_risks_on_test_rows_are_those_of_fits_on_all_rows():
    weights = np.arange(200) % 3
    result = run_compare(
        MODELS, X, y, X_TEST, Y_TEST, sample_weight=weights, truth=TRUTH_TEST
    )
    for name, model in MODELS.items():
        predicted = model.fit(X, y).predict(X_TEST)
        expected = mean_squared_error(Y_TEST, predicted, sample_weight=weights)
        assert_allclose(result.risk[name].value, expected)


@pytest.mark.parametrize("case", ["relabeled", "deduplicated"])
def test_test_rows_with_training_features_are_all_scored(case):
    rng = np.random.default_rng(0)
    if case == "relabeled":
        X_train = X_test = rng.normal(size=(300, 3))
    else:
        X_train = np.unique(rng.integers(6, size=(400, 3)), axis=0)
        X_test = rng.integers(6, size=(300, 3))
    y_train = rng.integers(2, size=len(X_train))
    y_test = rng.integers(2, size=len(X_test))
    tree = DecisionTreeClassifier(random_state=0)
    result = run_compare({"tree": tree}, X_train, y_train, X_test, y_test)
    expected = 1 - tree.fit(X_train, y_train).score(X_test, y_test)
    assert result.risk["tree"].value == pytest.approx(expected)


def test_ranking_is_not_that_of_the_replicates():
    # A bootstrap replicate has too few distinct rows for least squares.
    rng = np.random.default_rng(0)
    X_wide = rng.normal(size=(100, 60))
    target = X_wide.sum(axis=1) + rng.normal(size=100)
    models = {"plain": Ridge(1e-6), "shrunk": Ridge(20)}
    result = run_compare(models, X_wide, target, resampling="bootstrap")
    assert result["plain"].error > result["shrunk"].error
    assert result.to_frame()["difference"].idxmin() == "plain"


def test_training_rows_passed_as_test_rows_are_cross_validated():
    weights = np.arange(120) % 3
    actual = run_compare(MODELS, X, y, X[::-1], y[::-1], sample_weight=weights[::-1])
    expected = run_compare(MODELS, X, y, sample_weight=weights)
    assert_allclose(actual.risk["knn"].value, expected.risk["knn"].value)


def test_identical_models_have_zero_difference():
    result = run_compare({"a": Ridge(), "b": Ridge()}, X, y)
    assert result.risk_difference("a", "b").interval == (0, 0)


def test_lower_confidence_level_gives_narrower_interval():
    wide, narrow = (
        run_compare(MODELS, X, y, confidence_level=level).risk_difference(*MODELS)
        for level in (0.95, 0.5)
    )
    assert np.ptp(narrow.interval) < np.ptp(wide.interval) / 2


def test_term_difference_is_over_paired_rows():
    models = {"weak": Ridge(1), "strong": Ridge(2)}
    result = run_compare(models, X, y, X_TEST, Y_TEST, resampling="bootstrap")
    weak, strong = (
        bias_variance(model, X, y, X_TEST, Y_TEST, **OPTIONS)
        for model in models.values()
    )
    differences = strong.pointwise["bias"] - weak.pointwise["bias"]
    assert result["weak"].variance == pytest.approx(weak.variance)
    assert_allclose(
        result.difference("strong", "weak", "bias"),
        [differences.mean(), differences.std(ddof=1) / np.sqrt(200)],
    )
    assert result.to_frame()["difference"].min() == 0


def test_all_methods_are_those_that_every_model_supports():
    run_all = partial(run_compare, X=X_CLASSES, y=LABELS, method="all")
    assert len(run_all([GaussianNB(), SVC()]).methods) == 8
    assert len(run_all([GaussianNB()]).to_frame()) == 10
    with pytest.raises(ValueError, match="all classifiers or all regressors"):
        run_all([GaussianNB(), Ridge()])


def test_one_model_with_inner_splits_makes_all_subsample():
    data = X_CLASSES, LABELS
    models = [GaussianNB(), RidgeClassifierCV()]
    result = run_compare(models, *data, method="domingos")["GaussianNB"]
    expected = bias_variance(
        GaussianNB(), *data, resampling="subsample", method="domingos", **OPTIONS
    )
    assert result.variance == pytest.approx(expected.variance)
    assert "RidgeClassifierCV" in find_notes(result.notes, "subsampled")[0]


def test_result_pickles_and_names_unknown_keys():
    result = pickle.loads(pickle.dumps(run_compare(MODELS, X, y, truth=TRUTH)))
    assert result.resampling == "disjoint"
    assert result.to_dict()["risk"]["ridge"]["value"] == result.risk["ridge"].value
    with pytest.raises(KeyError, match="'tree' is not one of the models"):
        result.risk_difference("tree", "ridge")
    with pytest.raises(ValueError, match="metric='r2' is unknown"):
        result.risk_difference("knn", "ridge", metric="r2")


def test_undefined_metric_raises_only_if_it_ranks():
    never = DummyClassifier(strategy="constant", constant=0)
    run = partial(run_compare, {"bayes": GaussianNB(), "never": never}, X_CLASSES)
    with pytest.raises(ValueError, match=r"undefined for 'never'.*Classes: 0"):
        run(LABELS, metric=["precision", "accuracy"])
    result = run(LABELS, metric=["accuracy", "precision"])
    assert np.isnan(result.by_metric["precision"]["never"].value)
    assert "'never'" in find_notes(result.notes, "undefined")[0]


def test_report_prints_positive_class_classes_groups_and_weights():
    run = partial(
        run_compare,
        {"bayes": GaussianNB()},
        X_CLASSES,
        metric="f1",
        groups=np.arange(100) % 25,
        sample_weight=1 + np.arange(100) % 3,
    )
    text_labels = np.array(["no", "yes"])[LABELS]
    with pytest.raises(ValueError, match="pos_label"):
        run(text_labels)
    result = run(text_labels, pos_label="yes")
    assert result.risk["bayes"].value == pytest.approx(run(LABELS).risk["bayes"].value)
    printed = " ".join(str(result).split())
    expected_parts = [
        "positive class is 'yes'",
        f"'yes' ({LABELS.sum()})",
        "Groups: 25",
        "weighted by sample_weight",
    ]
    assert [part for part in expected_parts if part not in printed] == []


def test_class_balancing_fit_weights_need_explicit_metric_weights():
    weights = compute_sample_weight({0: 1, 1: 5}, LABELS)
    model = make_logistic()
    cv = KFold(4, shuffle=True, random_state=0)
    params = {"sample_weight": weights}
    run = partial(run_compare, {"model": model}, X_CLASSES, LABELS, params=params)
    with pytest.raises(ValueError, match="metric's sample_weight"):
        run(cv=cv)
    expected = 1 - cross_val_score(model, X_CLASSES, LABELS, cv=cv, params=params)
    actual = run(cv=cv, sample_weight=1).risk["model"].value
    assert actual == pytest.approx(expected.mean())
