"""Fast paths that still make real fits: weights, support vectors and stages."""

import numpy as np
import pandas as pd
import pytest
from backend_checks import check_leave_one_out, check_models, check_replicates
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_array_equal
from scipy.sparse import csr_matrix
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, NuSVC
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
)
from xgboost import XGBClassifier, XGBRegressor

from skbv import bias_variance

# Gradient boosting calls a function that NumPy 2.6 deprecates.
pytestmark = pytest.mark.filterwarnings("error", "ignore:numpy.isfortran")


def make_data(row_count=80, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    X, X_test = rng.normal(size=(row_count, 4)), rng.normal(size=(40, 4))
    target = X[:, 0] + X[:, 1] + rng.normal(scale=0.5, size=row_count)
    return X, target.argsort().argsort() * n_classes // row_count, target, X_test


X, y, target, X_test = make_data()
seeds = st.integers(0, 99)
CONTAINERS = {
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: (3 * X).astype(int),
    "booleans": lambda X: X > 0,
    "frame": lambda X: pd.DataFrame(X, columns=list("abcd")),
    "list": lambda X: X.tolist(),
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "constant column": lambda X: np.column_stack([X, np.ones(len(X))]),
    "sparse": lambda X: csr_matrix(np.maximum(X, 0)),
}


def draw_params(**values):
    return st.fixed_dictionaries({k: st.sampled_from(v) for k, v in values.items()})


sizes = draw_params(
    max_depth=[None, 3],
    max_leaf_nodes=[None, 6],
    ccp_alpha=[0.0, 0.02],
    min_impurity_decrease=[0.0, 0.01],
    min_weight_fraction_leaf=[0.0, 0.05],
)


@given(
    st.sampled_from([DecisionTreeClassifier, ExtraTreeClassifier]),
    sizes,
    draw_params(
        criterion=["gini", "entropy"],
        splitter=["best", "random"],
        max_features=[None, 2],
    ),
    seeds,
)
def test_classification_trees_equal_refits(kind, size, params, seed):
    X, y, _, X_test = make_data(seed=seed)
    model = kind(**size, **params)
    algorithm_used = check_models([model], X, y, X_test, ["predict_proba"], tolerance=0)
    assert algorithm_used == ["weights"]


def test_trees_that_may_meet_missing_values_are_refitted():
    """A missing value goes to the child with more rows, whatever their weights."""
    incomplete = np.where(X_test > 0.5, np.nan, X_test)
    assert check_models([DecisionTreeClassifier()], X, y, incomplete) == ["refit"]
    assert check_replicates(DecisionTreeClassifier(), X, y, incomplete) == "refit"


@settings(max_examples=20)
@given(sizes, seeds, st.booleans())
def test_regression_trees_equal_refits_where_sums_are_exact(size, seed, two_outputs):
    X, _, target, X_test = make_data(seed=seed)
    targets = np.round(8 * (target[:, None] + X[:, :2] if two_outputs else target))
    model = DecisionTreeRegressor(**size, random_state=seed if seed % 2 else None)
    assert check_models([model], X, targets, X_test, tolerance=0) == ["weights"]


kernels = draw_params(
    gamma=["scale", "auto", 0.3],
    C=[1, 3],
    tol=[1e-6],
)
# libsvm keeps kernel values in float32.
SCORES = {"response": "decision_function", "tolerance": 1e-4}


@settings(max_examples=25)
@given(kernels, st.sampled_from([None, "balanced", {0: 3}]), st.integers(2, 4), seeds)
def test_svc_equals_refits(params, class_weight, n_classes, seed):
    X, y, _, X_test = make_data(60, n_classes, seed)
    model = SVC(class_weight=class_weight, decision_function_shape="ovo", **params)
    assert check_replicates(model, X, y, X_test, n_resamples=3, **SCORES) == "weights"
    assert check_replicates(model, X, y, X_test, n_resamples=3) == "weights"


@settings(max_examples=15)
@given(kernels, st.sampled_from([0.1, 0.5]), seeds)
def test_svr_equals_refits(params, epsilon, seed):
    X, _, target, X_test = make_data(40, seed=seed)
    model, weights = SVR(epsilon=epsilon, **params), {"sample_weight": abs(X[:, 3])}
    algorithm_used = check_replicates(
        model, X, target, X_test, params=weights, tolerance=1e-4
    )
    assert algorithm_used == "weights"


@pytest.mark.parametrize("break_ties", [False, True])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_svc_votes_as_libsvm_does(break_ties, n_classes):
    rows, labels = make_data(2000)[0], np.arange(len(X)) % n_classes
    model = SVC(break_ties=break_ties, tol=1e-6)
    assert check_replicates(model, X, labels, rows, n_resamples=2) == "weights"


def test_svr_keeps_the_digits_of_huge_targets():
    assert (
        check_replicates(SVR(tol=1e-6), X, target + 1e9, X_test, tolerance=1e-4)
        == "weights"
    )


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), SVC(tol=1e-6)])
@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_containers(model, convert):
    labels = np.array(list("cab"))[y]
    # On so few distinct rows, the tolerance of an SVC decides between tied classes.
    is_coarse = type(model) is SVC and convert is CONTAINERS["booleans"]
    (algorithm_used,) = check_models([model], convert(X), labels, convert(X_test))
    assert algorithm_used == ("refit" if is_coarse else "weights")


def test_svc_refuses_missing_test_values():
    with pytest.raises(ValueError, match="NaN"):
        bias_variance(SVC(), X, y, X_test * np.nan, y[:40])


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), SVC()])
def test_workers_do_not_matter(model, monkeypatch):
    monkeypatch.setattr("skbv._engine._pool.MIN_PARALLEL_SECONDS", 0)
    one, two = (
        bias_variance(model, X, y, n_resamples=10, n_jobs=n_jobs, random_state=0)
        for n_jobs in (1, 2)
    )
    assert_array_equal(one.pointwise["variance"], two.pointwise["variance"])


class Subclass(DecisionTreeClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "X", "y", "options"),
    [
        (Subclass(), X, y, {}),
        (DecisionTreeClassifier(min_samples_leaf=5), X, y, {}),
        (DecisionTreeClassifier(min_samples_leaf=0.1), X, y, {}),
        (DecisionTreeClassifier(min_samples_split=5), X, y, {}),
        (DecisionTreeClassifier(class_weight="balanced"), X, y, {}),
        (DecisionTreeClassifier(), np.where(X > 1, np.nan, X), y, {}),
        (DecisionTreeClassifier(), X, y, {"params": {"sample_weight": y + 1}}),
        (DecisionTreeClassifier(), X, y, {"resampling": "subsample"}),
        (DecisionTreeRegressor(), X, target, {}),
        (DecisionTreeRegressor(), X, y + 1e9 * (y > 0), {}),
        (DecisionTreeRegressor(max_features=2), X, y, {}),
        (DecisionTreeRegressor(criterion="absolute_error"), X, y, {}),
        (NuSVC(), X, y, {}),
        (SVC(kernel="sigmoid"), X, y, {}),
        (SVC(kernel="linear"), X, y, {}),
        (SVR(epsilon=10), X, target, {}),
        (SVC(kernel="precomputed"), X @ X.T, y, {}),
        (SVC(tol=1), X, y, {}),
        (SVC(max_iter=10_000), X, y, {}),
        (SVC(), X + 1e6, y, {}),
        (SVC(), csr_matrix(X + 1e6), y, {}),
        (SVC(), X, y, {"params": {"sample_weight": X[:, 3] > 0}}),
        (SVR(epsilon=0), X, 1e-3 * target, {}),
    ],
)
def test_weights_fall_back_to_refits(model, X, y, options):
    assert check_models([model], X, y, X, n_resamples=2, **options) == ["refit"]


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(max_depth=0), SVC(C=-1), SVC(gamma="wide")]
)
def test_invalid_parameters_get_the_models_own_error(model):
    with pytest.raises(ValueError, match=r"^The '\w+' parameter of"):
        bias_variance(model, X, y)


@pytest.mark.parametrize("response", ["predict", "decision_function"])
@pytest.mark.parametrize(
    ("params", "n_classes", "convert"),
    [
        ({"kernel": "linear"}, 2, np.asarray),
        ({"gamma": "auto", "class_weight": {0: 2}}, 3, csr_matrix),
        ({"kernel": "poly", "gamma": 0.5, "decision_function_shape": "ovo"}, 4, list),
    ],
)
def test_only_support_vectors_are_left_out(params, n_classes, convert, response):
    X, y, _, _ = make_data(36, n_classes)
    model = SVC(C=5, tol=1e-6, **params)
    algorithm_used = check_leave_one_out(
        model, convert(X), y, response=response, tolerance=1e-4
    )
    assert algorithm_used == "support_vectors+refit"


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        SVC(gamma=0.2, class_weight="balanced"),
        SVC(kernel="linear", C=1e-3),
    ],
)
def test_support_vectors_fall_back_to_refits(model):
    # With a small C, all support vectors are at their bounds.
    rows, labels = np.arange(12.0)[:, None] ** 1.3, np.arange(12) > 8
    assert check_leave_one_out(model, rows, labels, **SCORES) == "refit"


def check_stages(models, X_test=X_test, params=None):
    """Compare all responses of models that are fitted together."""
    responses = ("predict", "predict_proba", "decision_function")
    responses = [name for name in responses if hasattr(models[0], name)]
    options = {"params": params, "n_resamples": 2, "tolerance": 1e-12}
    for labels in [y, y > 0] if is_classifier(models[0]) else [target]:
        algorithms = check_models(models, X, labels, X_test, responses, **options)
    return algorithms[0]


def make_staged_models(model, name, stages=(4, 1, 7)):
    return [clone(model).set_params(**{name: count}) for count in stages]


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (GradientBoostingClassifier(subsample=0.7, max_features=2), "n_estimators"),
        (GradientBoostingRegressor(n_iter_no_change=1, tol=0.5), "n_estimators"),
        (HistGradientBoostingClassifier(max_features=0.5), "max_iter"),
        (
            HistGradientBoostingRegressor(early_stopping=True, n_iter_no_change=1),
            "max_iter",
        ),
        (AdaBoostClassifier(), "n_estimators"),
        (AdaBoostClassifier(DecisionTreeClassifier()), "n_estimators"),
        (AdaBoostRegressor(), "n_estimators"),
        (LGBMClassifier(min_child_samples=3, verbose=-1), "n_estimators"),
        (LGBMRegressor(subsample=0.7, subsample_freq=2, verbose=-1), "n_estimators"),
        (XGBClassifier(subsample=0.7, num_parallel_tree=2), "n_estimators"),
        (make_pipeline(StandardScaler(), XGBRegressor()), "xgbregressor__n_estimators"),
        (
            make_pipeline(StandardScaler(), "passthrough", GradientBoostingRegressor()),
            "gradientboostingregressor__n_estimators",
        ),
    ],
)
def test_stages_equal_refits(model, name):
    assert check_stages(make_staged_models(model, name)) == "stages"


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(boosting_type="dart", verbose=-1),
        LGBMRegressor(boosting="dart", verbose=-1),
        XGBRegressor(rate_drop=0.5),
    ],
)
def test_boosters_that_rescale_earlier_trees_are_refitted(model):
    assert check_stages(make_staged_models(model, "n_estimators")) == "refit"


def test_stages_with_weights_and_one_test_row():
    models = make_staged_models(GradientBoostingClassifier(), "n_estimators", [2, 1])
    assert check_stages(models, X_test[:1], {"sample_weight": y + 1}) == "stages"


def test_stages_fall_back_to_refits():
    models = make_staged_models(GradientBoostingRegressor(), "n_estimators")
    assert check_stages(models, params={"monitor": lambda *_: False}) == "refit"
    models[0].max_depth = 1
    assert check_stages(models) == "refit"
    with pytest.raises(ValueError, match="'n_estimators' parameter"):
        check_stages(make_staged_models(AdaBoostRegressor(), "n_estimators", [0, 3]))
