"""Linear models behind imputers, encoders and scalers, against real fits."""

import pickle

import numpy as np
import pytest
from backend_checks import (
    ALGORITHMS,
    assert_same,
    check_leave_one_out,
    check_replicates,
    encoders,
    imputers,
    make_frame,
    make_mixed_pipeline,
    scalers,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    ElasticNet,
    Lasso,
    LinearRegression,
    LogisticRegression,
    Ridge,
)
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    StandardScaler,
)

from skbv import BiasVarianceEstimator, bias_variance
from skbv._backends.linear import _ridge

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore:Found unknown categories", "ignore:.*iprint:DeprecationWarning"
)

NUMBERS, CATEGORIES = ["size", "age", "count"], ["town", "kind", "grade"]
X, target, X_test = make_frame()
labels = np.where(target > np.median(target), "high", "low")


@st.composite
def draw_preprocessing(draw):
    fill = draw(st.sampled_from([None, "most_frequent", "constant"]))
    text = [SimpleImputer(strategy=fill)] if fill else []
    columns = make_column_transformer(
        (make_pipeline(draw(imputers), draw(scalers)), NUMBERS),
        (make_pipeline(*text, draw(encoders)), CATEGORIES[:2]),
        (draw(encoders), [5]),
        remainder=draw(st.sampled_from(["drop", "passthrough", StandardScaler()])),
    )
    return make_pipeline(columns, draw(scalers))


@settings(max_examples=14)
@given(
    draw_preprocessing(),
    st.sampled_from([Ridge(2.0), LinearRegression(), Lasso(0.02)]),
    st.integers(0, 99),
)
def test_random_preprocessing(preprocessing, model, seed):
    model = make_pipeline(preprocessing, clone(model))
    if type(model[-1]) is Lasso:
        model[-1].set_params(max_iter=10**5)
    algorithm_used = check_replicates(
        model, *make_frame(seed=seed), n_resamples=4, tolerance=1e-7
    )
    assert algorithm_used != "refit"


@settings(max_examples=3)
@given(
    draw_preprocessing(),
    st.sampled_from(
        [Ridge(2.0), LinearRegression(), ElasticNet(0.05, tol=1e-12, max_iter=10**5)]
    ),
    st.integers(0, 99),
)
def test_leave_one_out_with_random_preprocessing(preprocessing, model, seed):
    X, y, _ = make_frame(21, seed)
    algorithm_used = check_leave_one_out(
        make_pipeline(preprocessing, model), X, y, tolerance=1e-6
    )
    assert algorithm_used != "refit"


@settings(max_examples=4)
@given(draw_preprocessing(), st.integers(2, 3), st.booleans(), st.integers(0, 99))
def test_logistic_regression_with_random_preprocessing(
    preprocessing, n_classes, balanced, seed
):
    X, y, X_test = make_frame(seed=seed)
    classifier = LogisticRegression(
        class_weight="balanced" if balanced else None,
        solver="newton-cholesky",
        tol=1e-10,
    )
    model = make_pipeline(preprocessing, StandardScaler(), classifier)
    y = y.argsort().argsort() * n_classes // len(y)
    options = {"response": "decision_function", "tolerance": 1e-5, "n_resamples": 4}
    algorithm_used = check_replicates(model, X, y, X_test, **options)
    # The solver takes replicates that output a column which the full fit lacks.
    assert algorithm_used.split("+")[0] in ("newton", "solver")


@pytest.mark.parametrize("solver", ["lbfgs", "newton-cholesky"])
def test_logistic_optima(solver):
    model = make_mixed_pipeline(
        LogisticRegression(solver=solver, tol=1e-8, max_iter=999)
    )
    options = {"response": "predict_proba", "tolerance": 1e-5}
    assert check_replicates(model, X, labels, X_test, **options) == "newton"
    assert check_leave_one_out(model, X[:20], labels[:20], **options) == "newton"


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [(Ridge(), 1e-3), (LinearRegression(), 1e-3), (Lasso(0.02), 1e-6)],
)
def test_sparse_output(model, tolerance):
    model = make_mixed_pipeline(model, sparse_threshold=1)
    assert check_replicates(model, X, target, X_test, tolerance=tolerance) != "refit"


@pytest.mark.parametrize("intercept", [True, False])
def test_wide_ridge_is_solved_iteratively(intercept, monkeypatch):
    monkeypatch.setattr(_ridge, "_MAX_SPARSE_WIDTH", 0)
    monkeypatch.setattr(_ridge, "_MIN_BLOCK_DENSITY", 0.1)
    model = make_mixed_pipeline(Ridge(fit_intercept=intercept))
    if not intercept:
        model[0].transformers[0][1].steps.pop()
    weights = {"ridge__sample_weight": 1.0 + np.arange(len(X)) % 3}
    rows = X, np.c_[target, X.flag], X_test
    assert check_replicates(model, *rows, params=weights, tolerance=1e-3) == "gram"


@pytest.mark.parametrize("last", [Ridge(tol=0.1), LinearRegression(tol=0.1)])
def test_sparse_solver_that_stops_short_is_run_for_each_replicate(last):
    model = make_mixed_pipeline(last, sparse_threshold=1)
    assert check_replicates(model, X, np.c_[target, X.flag], X_test) == "solver"


@pytest.mark.parametrize("class_weight", [None, "balanced", {"low": 3}])
def test_unconverged_logistic_regression_is_run_for_each_replicate(class_weight):
    model = make_mixed_pipeline(
        LogisticRegression(max_iter=2, class_weight=class_weight)
    )
    with pytest.warns(ConvergenceWarning) as caught:
        algorithm_used = check_replicates(
            model, X, labels, X_test, response="decision_function"
        )
    assert algorithm_used == "solver"
    assert sum("Raised 6 times" in str(each.message) for each in caught) == 2


def test_replicates_that_lack_a_category_get_dense_rows():
    """Fewer columns raise the density, here past the threshold."""
    model = make_mixed_pipeline(Ridge(tol=0.1), sparse_threshold=0.51)
    refits = BiasVarianceEstimator(
        model, n_resamples=12, oob=False, algorithm="refit", random_state=0
    )
    solvers = {each[-1].solver_ for each in refits.fit(X, target).estimators_}
    assert solvers == {"sparse_cg", "cholesky"}
    assert check_replicates(model, X, target, X_test, n_resamples=12) == "solver"


def test_rare_categories_in_several_blocks_of_rows():
    X, y, X_test = make_frame(9000)
    X = X.assign(town=X.town.where(np.arange(len(X)) % 4000 > 1, X.index.astype(str)))
    assert check_replicates(make_mixed_pipeline(Ridge()), X, y, X_test) == "gram"


def convert_to_categories(frame):
    return frame.astype(dict.fromkeys(CATEGORIES[:2], "category"))


def convert_to_polars(frame):
    polars = pytest.importorskip("polars")
    return polars.DataFrame(frame.fillna({"town": "?"}).to_dict("list"))


CONTAINERS = {
    "categories": convert_to_categories,
    "objects": lambda frame: frame.astype(object),
    "array": lambda frame: frame.to_numpy(),
    "list": lambda frame: frame.to_numpy().tolist(),
    "odd index": lambda frame: frame.set_axis([7] * len(frame)),
    "nullable": lambda frame: frame.astype({"count": "Int64", "size": "Float64"}),
    "None": lambda frame: frame.astype(object).replace({"town": {np.nan: None}}),
    "polars": convert_to_polars,
}


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_containers(convert):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), slice(0, 3)),
        (OneHotEncoder(handle_unknown="ignore"), np.isin(range(7), [3, 4, 5])),
        sparse_threshold=0,
    )
    model = make_pipeline(columns, Ridge())
    assert check_replicates(model, convert(X), target, convert(X_test)) == "gram"


def test_given_categories_and_no_intercept():
    encoder = OneHotEncoder(categories=[["b", "z", "a"]], drop="first")
    columns = make_column_transformer(
        (SimpleImputer(), NUMBERS), (encoder, ["kind"]), sparse_threshold=0
    )
    model = make_pipeline(columns, Ridge(fit_intercept=False))
    assert check_replicates(model, X, target, X_test) == "gram"


@pytest.mark.parametrize("model", [Ridge(), Lasso(0.02), LogisticRegression()])
def test_weights_folds_and_nested_pipelines(model):
    y = labels if is_classifier(model) else target
    nested = make_pipeline(make_mixed_pipeline(model)[0], make_pipeline(model))
    key = f"pipeline__{type(model).__name__.lower()}__sample_weight"
    options = {"params": {key: np.arange(len(y)) % 3}, "resampling": KFold(5)}
    tolerance = 1e-2 if is_classifier(model) else 1e-6
    algorithm_used = check_replicates(
        nested, X, y, X_test, tolerance=tolerance, **options
    )
    assert "refit" not in algorithm_used


def test_encoder_that_refuses_unknown_categories():
    columns = make_column_transformer((OneHotEncoder(sparse_output=False), ["town"]))
    model, common = make_pipeline(columns, Ridge()), X[X.town == "north"]
    # Replicates that lack a category fail on it, so only real fits can stand for them.
    assert check_replicates(model, X, target, common) == "gram+refit"
    with pytest.raises(ValueError, match="unknown categories"):
        bias_variance(model, X, target, X_test, target[: len(X_test)])
    fitted = BiasVarianceEstimator(model, n_resamples=5, oob=False)
    with pytest.raises(ValueError, match="unknown categories"):
        fitted.fit(common, target[: len(common)]).predict_resamples(X)


def test_kept_replicates_hold_no_rows_and_check_new_ones():
    X, y, X_test = make_frame(3000)
    fitted = BiasVarianceEstimator(
        make_mixed_pipeline(Ridge()), n_resamples=5, oob=False
    )
    fitted = pickle.loads(pickle.dumps(fitted.fit(X, y)))
    assert len(pickle.dumps(fitted._replicates.run.kept)) < 2 * len(X)
    with pytest.raises(ValueError, match="infinity"):
        fitted.predict_resamples(X_test.assign(size=np.inf))


def test_frames_that_a_sparse_encoder_refuses():
    model = make_mixed_pipeline(Ridge()).set_output(transform="pandas")
    with pytest.raises(ValueError, match="does not support sparse"):
        bias_variance(model, X, target)


def test_value_that_only_a_test_row_lacks():
    assert X["count"].notna().all() and X_test["count"].isna().any()
    fast, refitted = (
        bias_variance(
            make_mixed_pipeline(Ridge()),
            X,
            target,
            X_test,
            target[:20],
            n_resamples=3,
            algorithm=name,
            random_state=0,
        )
        for name in ALGORITHMS
    )
    assert fast.algorithm == "gram"
    assert_same(fast.pointwise["bias"], refitted.pointwise["bias"], 1e-8)


def test_documents_are_refitted():
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    documents = ["red wine", "white tea", "red tea"] * 8
    assert check_replicates(model, documents, [0, 1] * 12, documents) == "refit"


def test_column_that_a_resample_leaves_empty():
    sparse = X.assign(age=np.where(np.arange(len(X)) < 1, 1.0, np.nan))
    with pytest.warns(UserWarning, match="Skipping features"):
        algorithm_used = check_replicates(
            make_mixed_pipeline(Ridge()), sparse, target, X_test, random_state=1
        )
    assert algorithm_used == "gram+refit"


@pytest.mark.parametrize(
    "preprocessing",
    [
        make_column_transformer((StandardScaler(), lambda X: ["flag"])),
        make_column_transformer((MinMaxScaler(clip=True), ["flag"])),
        make_column_transformer(
            (make_pipeline(StandardScaler(), SimpleImputer()), NUMBERS)
        ),
        make_column_transformer(("passthrough", ["flag"])).set_params(
            transformer_weights={"passthrough": 2}
        ),
        make_column_transformer((SimpleImputer(missing_values=0), ["grade"])),
    ],
)
def test_other_preprocessing_is_refitted(preprocessing):
    model = make_pipeline(preprocessing, Ridge())
    assert check_replicates(model, X, target, X_test, n_resamples=2) == "refit"


@pytest.mark.parametrize(
    ("transformer", "columns"),
    [
        (OneHotEncoder(sparse_output="no"), ["kind"]),
        ("passthrough", ["absent"]),
        ("passthrough", ["town"]),
    ],
)
def test_invalid_pipelines_raise_their_own_error(transformer, columns):
    model = make_pipeline(make_column_transformer((transformer, columns)), Ridge())
    messages = []
    for algorithm in ALGORITHMS:
        with pytest.raises(ValueError) as caught:
            bias_variance(model, X, target, algorithm=algorithm, random_state=0)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
