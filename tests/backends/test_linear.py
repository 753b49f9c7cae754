"""The fast paths for linear models, against real fits."""

import pickle
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from backend_checks import (
    assert_same,
    check_leave_one_out,
    check_models,
    check_replicates,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from optional import make_logistic
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import (
    ElasticNet,
    Lasso,
    LinearRegression,
    LogisticRegression,
    Ridge,
)
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skbv import BiasVarianceEstimator, bias_variance, leave_one_out_predict
from skbv._backends.linear import (
    _base,
    _logistic,
    _matrix,
    _newton,
    _ridge_leave_one_out,
)
from skbv._estimators._components import get_final_step

pytestmark = pytest.mark.filterwarnings("error")

# A real fit with this solver is as good as at the optimum.
EXACT = {"solver": "newton-cholesky", "tol": 1e-10}


def add_scaler(model, **options):
    return make_pipeline(StandardScaler(**options), model)


MODELS = {
    "least_squares": LinearRegression(),
    "ridge": Ridge(3.0),
    "scaled_ridge": add_scaler(Ridge(3.0)),
    "logistic": LogisticRegression(**EXACT),
    "scaled_logistic": add_scaler(LogisticRegression(**EXACT)),
}
parametrize_models = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def make_data(model, row_count=30, n_features=3, n_targets=1, seed=0):
    """Return X, y and test rows. A classifier gets ``n_targets + 1`` classes."""
    rng = np.random.default_rng(seed)
    X, X_test = np.split(rng.normal(size=(row_count + 9, n_features)), [row_count])
    Y = X @ rng.normal(size=(n_features, n_targets)) / np.sqrt(n_features)
    Y += rng.normal(size=Y.shape)
    if is_classifier(model):
        ranks = Y[:, 0].argsort().argsort()
        y = np.array(list("dbcae"))[ranks * (n_targets + 1) // row_count]
    else:
        y = Y[:, 0] if n_targets == 1 else Y
    spreads = rng.uniform(0.5, 2, n_features)
    return X * spreads + 1, y, X_test * spreads + 1


def get_backend_name(model):
    return "newton" if is_classifier(model) else "gram"


def get_check_options(model):
    if is_classifier(model):
        return {"response": "decision_function", "tolerance": 1e-6}
    return {"response": "predict", "tolerance": 1e-8}


def check_linear_replicates(model, X, y, X_test, **options):
    return check_replicates(model, X, y, X_test, **get_check_options(model) | options)


def check_linear_leave_one_out(model, X, y, params=None, **options):
    return check_leave_one_out(
        model, X, y, params=params, **get_check_options(model) | options
    )


def check_resamples_and_leave_one_out(model, X, y, X_test, **options):
    return check_linear_replicates(
        model, X, y, X_test, **options
    ), check_linear_leave_one_out(model, X, y, **options)


def get_algorithm(model, X, y, **options):
    return bias_variance(
        model, X, y, n_resamples=8, random_state=0, **options
    ).algorithm


def make_weight_params(model, row_count, seed=0):
    weights = np.random.default_rng(seed).uniform(0.2, 3, row_count)
    weights[0] = 0
    step = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
    return {f"{step}sample_weight": weights}


@st.composite
def draw_wrapped_model(draw, models):
    model = draw(models)
    if draw(st.booleans()):
        return model.set_params(fit_intercept=draw(st.booleans()))
    flags = {name: draw(st.booleans()) for name in ("copy", "with_mean")}
    return add_scaler(
        model, with_std=draw(st.sampled_from([True, True, False])), **flags
    )


strengths = st.floats(-2, 2).map(lambda power: 10**power)
seeds = st.integers(0, 1000)
regressors = st.one_of(
    st.builds(
        Ridge,
        alpha=strengths,
        solver=st.sampled_from(["auto", "cholesky", "svd"]),
        copy_X=st.booleans(),
    ),
    st.builds(LinearRegression, copy_X=st.booleans()),
)
classifiers = st.builds(
    make_logistic,
    alpha=strengths.map(lambda alpha: 10 * alpha),
    solver=st.sampled_from(["newton-cholesky", "lbfgs"]),
    tol=st.just(1e-9),
    max_iter=st.just(1000),
    class_weight=st.sampled_from([None, None, "balanced", {"b": 3}]),
)


@settings(max_examples=25)
@given(
    draw_wrapped_model(regressors),
    st.integers(1, 6),
    st.integers(1, 3),
    st.booleans(),
    seeds,
)
def test_random_regressors(model, n_features, n_outputs, weighted, seed):
    data = make_data(model, 24, n_features, n_outputs, seed)
    params = make_weight_params(model, 24, seed) if weighted else None
    assert check_resamples_and_leave_one_out(model, *data, params=params) == (
        "gram",
        "gram",
    )


@settings(max_examples=20)
@given(
    draw_wrapped_model(classifiers),
    st.integers(1, 3),
    st.sampled_from(["predict", "predict_proba", "decision_function"]),
    st.booleans(),
    seeds,
)
def test_random_classifiers(model, n_targets, response, weighted, seed):
    data = make_data(model, 32, 3, n_targets, seed)
    weighted = weighted and get_final_step(model).class_weight is None
    params = make_weight_params(model, 32, seed) if weighted else None
    algorithm_used = check_resamples_and_leave_one_out(
        model, *data, params=params, response=response, tolerance=1e-4
    )
    assert algorithm_used == ("newton", "newton")


@pytest.mark.parametrize("solver", ["lbfgs", "newton-cg", "newton-cholesky"])
def test_default_tolerance(solver):
    model = LogisticRegression(solver=solver)
    data = make_data(model, 400, 8, 2)
    assert (
        check_linear_replicates(model, *data, response="predict_proba", tolerance=0.01)
        == "newton"
    )


@parametrize_models
@pytest.mark.parametrize("n_resamples", [7, 24])
def test_many_columns_in_small_blocks(model, n_resamples, monkeypatch):
    monkeypatch.setattr(_matrix, "CACHE_SIZE", 2000)
    monkeypatch.setattr(_matrix, "_BLOCK_ROW_COUNT", 200)
    for module in _base, _matrix, _logistic:
        monkeypatch.setattr(module, "MEMORY_SIZE", 2000)
    data = make_data(model, 500, 28)
    options = {"n_resamples": n_resamples, "params": make_weight_params(model, 500)}
    assert check_linear_replicates(model, *data, **options) == get_backend_name(model)


@parametrize_models
def test_leave_one_out_in_small_blocks(model, monkeypatch):
    monkeypatch.setattr(_ridge_leave_one_out, "CACHE_SIZE", 100)
    monkeypatch.setattr(_logistic, "MEMORY_SIZE", 4000)
    assert check_linear_leave_one_out(model, *make_data(model)[:2]) == get_backend_name(
        model
    )


@pytest.mark.parametrize("model", [LinearRegression(), add_scaler(Ridge())])
@pytest.mark.parametrize("unit", [1e-22, 1e22])
def test_extreme_units_lose_no_digits(model, unit):
    X, y, X_test = make_data(model, 300, 30)
    assert (
        check_linear_replicates(model, X * unit, y, X_test * unit, tolerance=1e-9)
        == "gram"
    )


def test_many_classes():
    model = make_logistic(10, **EXACT)
    assert (
        check_linear_replicates(model, *make_data(model, 400, 14, 4), n_resamples=8)
        == "newton"
    )


@pytest.mark.parametrize("wrap", [clone, add_scaler])
def test_alphas_share_their_gram_matrices(wrap):
    X, y, X_test = make_data(Ridge())
    X[:, 2] = X[:, 1]
    models = [wrap(Ridge(alpha)) for alpha in (10, 1e-9, 0.1)]
    method = _matrix.DesignMatrix.iter_grams
    with patch.object(
        _matrix.DesignMatrix, "iter_grams", autospec=True, side_effect=method
    ) as spy:
        algorithms = check_models(models, X, y, X_test, n_resamples=5)
    assert algorithms == ["gram", "refit", "gram"]
    assert spy.call_count == 1


def make_read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def make_mixed_frame(X):
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1] > 1, "c": X[:, 2].astype(int)})


CONTAINERS = {
    "list": np.ndarray.tolist,
    "frame": make_mixed_frame,
    "integer": lambda X: (10 * X).astype(np.int8),
    "boolean": lambda X: X > 1,
    "read_only": make_read_only,
    "constant": lambda X: np.column_stack([X, np.full(len(X), 0.1)]),
    "float32": lambda X: X.astype(np.float32),
}


@pytest.mark.parametrize(
    "model", [Ridge(), add_scaler(Ridge()), MODELS["scaled_logistic"]]
)
@pytest.mark.parametrize("kind", CONTAINERS)
def test_kinds_of_input(model, kind):
    X, y, X_test = make_data(model, 20)
    X, X_test, options = CONTAINERS[kind](X), CONTAINERS[kind](X_test), {}
    if kind == "float32":
        options = {"tolerance": 1e-2 if is_classifier(model) else 1e-5}
        model = add_scaler(LogisticRegression()) if is_classifier(model) else model
    assert (
        check_resamples_and_leave_one_out(model, X, y, X_test, **options)
        == (get_backend_name(model),) * 2
    )


@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"logistic"}))
def test_large_offsets_keep_six_digits(name):
    model = MODELS[name]
    X, y, _ = make_data(model, 60)
    offset = 0 if is_classifier(model) else 1e9
    far = X + 1e9, y + offset if offset else y
    near = far[0] - 1e9, far[1] - offset if offset else y
    options = {"method": "squared_error" if offset else "brier", "random_state": 0}
    fast = bias_variance(model, *far, n_resamples=20, **options)
    refitted = bias_variance(model, *near, n_resamples=20, algorithm="refit", **options)
    assert fast.algorithm == get_backend_name(model)
    assert fast.variance == pytest.approx(refitted.variance, rel=1e-6)
    response = get_check_options(model)["response"]
    assert_allclose(
        leave_one_out_predict(model, *far, method=response) - offset,
        leave_one_out_predict(model, *near, method=response, algorithm="refit"),
        atol=1e-6,
    )


def test_falls_back_to_refits_for_what_single_precision_rounds_away():
    X, y, _ = make_data(Ridge())
    assert get_algorithm(Ridge(), X.astype(np.float32), y + 1e7) == "refit"
    assert get_algorithm(Ridge(), (X + 1e6).astype(np.float32), y) == "refit"
    assert get_algorithm(add_scaler(Ridge()), X.astype(np.float16), y) == "refit"


def test_column_of_one_row():
    X, y, X_test = make_data(Ridge())
    X[:, 0] = np.arange(len(X)) == 3
    assert check_resamples_and_leave_one_out(LinearRegression(), X, y, X_test) == (
        "gram",
        "gram",
    )
    assert check_resamples_and_leave_one_out(Ridge(), X, y, X_test) == ("gram", "gram")
    assert check_resamples_and_leave_one_out(add_scaler(Ridge()), X, y, X_test) == (
        "gram",
        "gram",
    )


def test_outlier_that_dominates_the_scale():
    X, y, X_test = make_data(Ridge())
    X[3, 0] = 1e9
    assert check_resamples_and_leave_one_out(add_scaler(Ridge(10.0)), X, y, X_test) == (
        "gram",
        "gram",
    )


def test_column_that_the_scaler_takes_for_constant():
    X, y, X_test = make_data(Ridge())
    X[:, 0] += 1e15
    assert check_resamples_and_leave_one_out(add_scaler(Ridge()), X, y, X_test) == (
        "refit",
        "refit",
    )


def test_least_squares_of_least_norm():
    X, y, X_test = make_data(Ridge())
    X[:, 2] = 3 * X[:, 1]  # But not in the test rows.
    assert check_resamples_and_leave_one_out(LinearRegression(), X, y, X_test) == (
        "gram",
        "gram",
    )
    assert check_resamples_and_leave_one_out(
        add_scaler(LinearRegression()), X, y, X_test
    ) == ("gram", "gram")


@pytest.mark.parametrize("size", [1e-11, 1e-8, 1e-6])
def test_where_least_squares_may_truncate(size):
    X, y, X_test = make_data(Ridge())
    units = [1, 1, size]
    algorithm_used, _ = check_resamples_and_leave_one_out(
        LinearRegression(), X * units, y, X_test * units
    )
    assert algorithm_used == "gram" or size > 1e-7
    X[:, 2] = X[:, 1] + size * X[:, 2]
    assert check_resamples_and_leave_one_out(LinearRegression(), X, y, X_test) == (
        "gram",
        "gram",
    )


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_singular_values_that_least_squares_drops(fit_intercept):
    model = LinearRegression(fit_intercept=fit_intercept)
    X, y, X_test = make_data(model, 60, 4)
    X[:, 3] = X[:, 2] + 1e-7 * X[:, 3]  # Dropped, yet test rows vary along it.
    X[:, 0], X_test[:, 0] = 1e5 * X[:, 0], 1e5 * X_test[:, 0]  # The rest are not.
    assert check_resamples_and_leave_one_out(model, X, y, X_test, tolerance=1e-4) == (
        "gram",
        "gram",
    )


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        Ridge(),
        add_scaler(Ridge(), with_mean=False),
        Lasso(0.01),
        LogisticRegression(tol=1e-6),
    ],
)
def test_sparse_rows(model):
    X, y, X_test = make_data(model, 90, 8)
    X, X_test = (sparse.csr_array(rows * (rows > 1.5)) for rows in (X, X_test))
    assert "refit" not in check_resamples_and_leave_one_out(
        model, X, y, X_test, tolerance=3e-3
    )


def test_wide_data():
    data = make_data(Ridge(), 30, 100)
    assert check_resamples_and_leave_one_out(add_scaler(Ridge(0.01)), *data) == (
        "refit",
        "gram",
    )
    assert check_resamples_and_leave_one_out(LinearRegression(), *data) == (
        "refit",
        "refit",
    )
    model = LogisticRegression()
    assert check_linear_replicates(model, *make_data(model, 30, 100)) == "refit"


def test_resample_that_lacks_a_class():
    model = LogisticRegression(**EXACT)
    X, y, X_test = make_data(model)
    y[3] = "z"
    algorithm_used = check_resamples_and_leave_one_out(
        model, X, y, X_test, response="predict_proba"
    )
    assert algorithm_used == ("newton+refit", "newton+refit")


def test_direction_that_a_resample_lacks():
    """Under a weak penalty, the full fit's coefficient would stay there unnoticed."""
    model = make_logistic(1e-9, tol=1e-7, solver="newton-cg")
    X, y, X_test = make_data(model, 200)
    rare = [np.flatnonzero(y == "b")[0], np.flatnonzero(y == "d")[0]]
    X[:, 0] = np.isin(np.arange(200), rare)
    rows = np.arange(200)
    splits = [(rows[rows != row], []) for row in range(50, 55)]
    splits.append((np.setdiff1d(rows, rare), []))
    algorithm_used = check_linear_replicates(
        model, X, y, X_test, resampling=splits, tolerance=0.01
    )
    assert algorithm_used == "newton+refit"


def test_no_penalty():
    model = make_logistic(0, tol=1e-9)
    X, y, X_test = make_data(model, 100)
    assert check_linear_replicates(model, X, y, X_test, tolerance=1e-5) == "newton"
    separable = X[:, 0] > 1
    assert (
        check_linear_replicates(model.set_params(tol=1e-4), X, separable, X_test)
        == "refit"
    )


def test_unconverged_solver_still_warns():
    X, y = load_wine(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="Raised 8 times"):
        assert get_algorithm(LogisticRegression(), X, y) == "refit"
    with pytest.warns(ConvergenceWarning):  # It stops close to the optimum.
        assert (
            get_algorithm(add_scaler(LogisticRegression(max_iter=20, tol=0)), X, y)
            == "newton"
        )
    with pytest.warns(ConvergenceWarning):
        leave_one_out_predict(LogisticRegression(max_iter=3), X[::9], y[::9])


def test_unconverged_lasso_warns_once_for_each_replicate():
    model = Lasso(1e-6, max_iter=1)
    with pytest.warns(ConvergenceWarning, match="Raised 8 times") as caught:
        assert get_algorithm(model, *make_data(model)[:2]) == "coordinate_descent"
    assert len(caught) == 1


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("kind", [Lasso, ElasticNet])
def test_lasso_and_elastic_net(kind, positive):
    model = kind(
        0.05, positive=positive, fit_intercept=positive, tol=1e-12, max_iter=10**4
    )
    data, params = make_data(model, 24, 6), make_weight_params(model, 24)
    assert (
        check_resamples_and_leave_one_out(model, *data, params=params, tolerance=1e-6)
        == ("coordinate_descent",) * 2
    )


def test_solver_that_stops_early_without_a_warning():
    model = make_logistic(1e-12)
    X, y, X_test = make_data(model)
    assert check_resamples_and_leave_one_out(
        LogisticRegression(tol=0.1), X, y, X_test
    ) == ("refit", "refit")
    # Tiny features make the gradient look flat from the start.
    assert check_resamples_and_leave_one_out(model, X * 1e-6, y, X_test * 1e-6) == (
        "refit",
        "refit",
    )


def test_replicate_that_all_but_separates():
    model = make_logistic(1e-3, solver="newton-cholesky")
    X, _, X_test = make_data(model, 40, 1)
    y = X[:, 0] > 1
    X += np.where(y, 1, -1)[:, None]
    y[:4] = ~y[:4]
    rows = np.arange(40)
    splits = [(rows[:-size], []) for size in range(1, 6)] + [(rows[4:], [])]
    algorithm_used = check_linear_replicates(
        model, X, y, X_test, resampling=splits, tolerance=0.01
    )
    assert algorithm_used == "newton+refit"


@pytest.mark.parametrize(("n_targets", "class_weight"), [(1, None), (2, "balanced")])
def test_one_newton_step_for_many_rows(n_targets, class_weight, monkeypatch):
    model = add_scaler(make_logistic(100, class_weight=class_weight))
    X, y, _ = make_data(model, 2100, 4, n_targets)
    solved, solve = [], _newton.NewtonSolver.solve
    monkeypatch.setattr(
        _newton.NewtonSolver,
        "solve",
        lambda self, loss, *rest: (
            solved.extend(loss.penalties) or solve(self, loss, *rest)
        ),
    )
    found = leave_one_out_predict(model, X, y, method="decision_function")
    assert len(solved) < 100
    model[-1].set_params(**EXACT)
    in_sample = model.fit(X, y).decision_function(X)
    for row in range(4):
        model.fit(np.delete(X, row, axis=0), np.delete(y, row))
        expected = model.decision_function(X[[row]])[0]
        assert_allclose(
            found[row], expected, atol=0.01 * abs(expected - in_sample[row]).max()
        )


def test_row_with_a_direction_of_its_own():
    model = make_logistic(1e-4, **EXACT)
    X, y, _ = make_data(model)
    X[:, 0] = np.arange(len(X)) == 3
    assert check_linear_leave_one_out(model, X, y) == "newton+refit"


class Subclass(Ridge):
    pass


@pytest.mark.parametrize(
    "model",
    [
        Subclass(),
        Ridge(positive=True),
        Ridge(solver="lsqr"),
        Ridge(alpha=np.array([1.0])),
        LinearRegression(positive=True),
        LogisticRegression(solver="saga", max_iter=10**4),
        add_scaler(Ridge(fit_intercept=False)),
        make_pipeline(MinMaxScaler(clip=True), Ridge()),
    ],
)
def test_falls_back_to_refits_for_other_models(model):
    assert get_algorithm(model, *make_data(model)[:2]) == "refit"


@pytest.mark.parametrize(
    "model",
    [
        Ridge(-1),
        Ridge(tol=-1),
        Ridge(random_state=-1),
        LinearRegression(fit_intercept="no"),
        make_logistic(-1),
        LogisticRegression(warm_start="no"),
        KernelRidge(kernel="rbf", gamma=-1),
        add_scaler(Ridge(), with_std="no"),
        Pipeline([("same", StandardScaler()), ("same", Ridge())]),
    ],
)
def test_invalid_parameters_raise(model):
    X, y, _ = make_data(model)
    for function in get_algorithm, leave_one_out_predict:
        with pytest.raises(ValueError, match=r"parameter|unique"):
            function(model, X, y)


@parametrize_models
def test_data_that_real_fits_must_answer(model):
    X, y, _ = make_data(model)
    if isinstance(model, Pipeline):
        with pytest.raises(ValueError, match="sparse"):
            get_algorithm(model, sparse.csr_array(X), y)
    with pytest.raises((TypeError, ValueError), match="unknown"):
        get_algorithm(model, X, y, params={"unknown": 1})
    with pytest.raises(TypeError, match="string names"):
        get_algorithm(model, pd.DataFrame(X, columns=["a", 1, 2]), y)
    X[0, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        get_algorithm(model, X, y)


def test_falls_back_to_refits_for_weights_for_the_scaler():
    model = add_scaler(Ridge())
    X, y, _ = make_data(model)
    (weights,) = make_weight_params(model, len(y)).values()
    params = {"standardscaler__sample_weight": weights}
    assert get_algorithm(model, X, y, params=params) == "refit"
    with config_context(enable_metadata_routing=True):
        for step in model:
            step.set_fit_request(sample_weight=True)
        assert get_algorithm(model, X, y, params={"sample_weight": weights}) == "refit"
        assert get_algorithm(model, X, y) == "gram"


@parametrize_models
def test_kept_replicates(model):
    X, y, X_test = make_data(model, 2000, 10)
    before = X.copy()
    fitted = BiasVarianceEstimator(model, n_resamples=5, oob=False).fit(X, y)
    assert_array_equal(X, before)
    dump = pickle.dumps(fitted._replicates.run.kept)
    assert len(dump) < len(X) * 2
    expected = fitted.predict_resamples(X_test)
    assert_array_equal(
        pickle.loads(pickle.dumps(fitted)).predict_resamples(X_test), expected
    )
    if isinstance(model, Pipeline):
        with pytest.raises(ValueError, match="sparse"):
            fitted.predict_resamples(sparse.csr_array(X_test))
    else:
        assert_same(fitted.predict_resamples(sparse.coo_array(X_test)), expected, 1e-12)
    X_test[0, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        fitted.predict_resamples(X_test)


@settings(max_examples=20)
@given(
    st.builds(
        KernelRidge,
        alpha=strengths,
        kernel=st.sampled_from(["linear", "poly", "rbf", "laplacian", "cosine"]),
        gamma=st.sampled_from([None, 0.1, 1]),
        degree=st.integers(1, 3),
        coef0=st.floats(0, 2),
    ),
    st.integers(1, 2),
    st.booleans(),
    seeds,
)
def test_random_kernel_ridge(model, n_outputs, weighted, seed):
    X, y, _ = make_data(model, 15, 3, n_outputs, seed)
    params = {"sample_weight": np.linspace(0.1, 3, 15)} if weighted else None
    assert check_linear_leave_one_out(model, X, y, params) == "kernel_inverse"


def test_precomputed_kernel():
    model = KernelRidge(kernel="precomputed")
    X, y, _ = make_data(model, 15)
    kernel = rbf_kernel(X)
    assert (
        check_linear_leave_one_out(model, make_read_only(kernel), y) == "kernel_inverse"
    )
    kernel[0, 1] += 0.1
    assert check_linear_leave_one_out(model, kernel, y) == "refit"


def test_kernel_ridge_falls_back_to_refits():
    model = KernelRidge(kernel="rbf")
    X, y, _ = make_data(model, 15)
    assert check_linear_leave_one_out(model, X + 1e7, y) == "refit"
    assert check_linear_leave_one_out(model, X.astype(np.float32), y) == "refit"
    assert (
        check_linear_leave_one_out(model, X, y, make_weight_params(model, 15))
        == "refit"
    )
    assert check_linear_leave_one_out(add_scaler(model), X, y) == "refit"
    assert check_linear_leave_one_out(KernelRidge(1e-11), X, y) == "refit"
    with warnings.catch_warnings(action="ignore"):
        assert (
            check_linear_leave_one_out(KernelRidge(0.01, kernel="sigmoid"), X, y)
            == "refit"
        )
