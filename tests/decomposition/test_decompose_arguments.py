"""Per-row arguments are matched to the right rows, and no argument is mutated."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skbv

OPTIONS = {"n_resamples": 8, "random_state": 0}
ROW_COUNT = 60


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def rows():
    """Return a shuffled frame, so that sort_index gives it a default index."""
    rng = np.random.default_rng(0)
    values = rng.uniform(1, 2, size=(ROW_COUNT, 5))
    frame = pd.DataFrame(values, columns=["a", "b", "y", "truth", "sample_weight"])
    return frame.assign(groups=np.arange(ROW_COUNT) // 3).sample(frac=1, random_state=0)


def plot_fitted_wrapper(X, y, **arguments):
    wrapper = skbv.BiasVarianceEstimator(Ridge(), **OPTIONS).fit(X, y)
    return skbv.DecompositionDisplay.from_estimator(wrapper, **arguments)


CALLS = {
    "decompose": lambda X, y, **kw: skbv.decompose(y, [X["a"], X["b"]], **kw),
    "ensemble": lambda X, y, **kw: skbv.decompose_ensemble(
        BaggingRegressor(n_estimators=2), X, y, **OPTIONS, **kw
    ),
    "display": lambda X, y, **kw: skbv.DecompositionDisplay.from_estimator(
        Ridge(), X, y, **OPTIONS, **kw
    ),
    "wrapper display": plot_fitted_wrapper,
    "curve display": lambda X, y, **kw: skbv.CurveDisplay.from_estimator(
        Ridge(), X, y, param_name="alpha", param_range=[1, 2], **OPTIONS, **kw
    ),
}


@pytest.mark.parametrize("name", ["truth", "sample_weight", "groups"])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_permuted_series_raises(rows, call, name):
    with pytest.raises(ValueError, match=f"index of {name} .* different order"):
        call(rows[["a", "b"]], rows["y"], **{name: rows[name].sort_index()})


@pytest.mark.parametrize("name", ["sample_weight", "groups"])
@pytest.mark.parametrize("display", [skbv.RiskDisplay, skbv.DiagnosisDisplay])
def test_permuted_series_raises_in_scoring_displays(rows, display, name):
    with pytest.raises(ValueError, match=f"index of {name} .* different order"):
        display.from_estimator(
            Ridge(), rows[["a", "b"]], rows["y"], **{name: rows[name].sort_index()}
        )


@pytest.mark.parametrize("container", [list, pd.DataFrame])
def test_permuted_predictions_and_mask_raise(rows, container):
    aligned = container([rows["a"], rows["b"]])
    permuted = container([rows["a"].sort_index(), rows["b"].sort_index()])
    expected = np.mean(np.square(rows[["a", "b"]].sub(rows["y"], axis=0).to_numpy()))
    assert_allclose(skbv.decompose(rows["y"], aligned).error, expected)
    with pytest.raises(ValueError, match=r"index of predictions.* different order"):
        skbv.decompose(rows["y"], permuted)
    mask = container([rows["a"].sort_index() > 1.2] * 2)
    with pytest.raises(ValueError, match=r"index of mask.* different order"):
        skbv.decompose(rows["y"], aligned, mask=mask)


@pytest.mark.parametrize("method", ["squared_error", "absolute_error", "poisson"])
def test_decompose_mutates_no_argument(rows, method):
    arguments = {name: rows[name].to_numpy(copy=True) for name in rows.columns[3:]}
    arguments["y_true"] = rows["y"].to_numpy(copy=True)
    arguments["predictions"] = rows[["a", "b"]].to_numpy().T.copy()
    arguments["mask"] = arguments["predictions"] > 1.1
    X = rows[["a", "b"]].to_numpy(copy=True)
    before = pickle.dumps((arguments, X))
    result = skbv.decompose(**arguments, method=method)
    result.by(arguments["groups"])
    result.find_segments(X)
    skbv.DecompositionDisplay.from_result(result)
    assert pickle.dumps((arguments, X)) == before
    assert all(values.flags.writeable for values in arguments.values())


def measure_stability(model, X, y, X_test, y_test, **options):
    wrapper = skbv.BiasVarianceEstimator(model, **options).fit(X, y)
    return skbv.StabilityDisplay.from_estimator(wrapper, X_test).result


@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
@pytest.mark.parametrize(
    "call",
    [
        skbv.decompose_ensemble,
        measure_stability,
        lambda *args, **kw: skbv.DecompositionDisplay.from_estimator(
            *args, **kw
        ).result["BaggingRegressor"],
        lambda *args, **kw: (
            skbv.CurveDisplay.from_estimator(*args, train_sizes=[0.4], **kw).result
        ),
    ],
)
def test_in_place_step_mutates_no_argument_and_changes_no_result(rows, call, container):
    X = rows[["a", "b"]].to_numpy()
    y = rows["y"].to_numpy(copy=True)
    data = [container(X[:40].copy()), y[:40], container(X[40:].copy()), y[40:]]
    original = copy.deepcopy(data)
    bagging = BaggingRegressor(Ridge(), n_estimators=2)
    model = make_pipeline(StandardScaler(copy=False), bagging)
    pickled_model = pickle.dumps(model)
    actual = call(model, *data, **OPTIONS)
    assert pickle.dumps(model) == pickled_model
    for values, expected_values in zip(data, original, strict=True):
        assert_array_equal(values, expected_values)
    reference = clone(model).set_params(standardscaler__copy=True)
    expected = call(reference, *data, **OPTIONS)
    assert_allclose(actual.to_frame(), expected.to_frame())


def test_displays_pass_on_sample_weight_and_pos_label(rows):
    X = rows[["a", "b"]]
    y = np.where(rows["a"] + rows["y"] > 3, "yes", "no")
    options = {
        "metric": "f1",
        "pos_label": "no",
        "sample_weight": rows["sample_weight"],
        "cv": 2,
        "random_state": 0,
    }
    expected = skbv.estimate_risk(GaussianNB(), X, y, methods="cv", **options)["cv"]
    report = skbv.RiskDisplay.from_estimator(GaussianNB(), X, y, **options).result
    diagnosis = skbv.DiagnosisDisplay.from_estimator(
        GaussianNB(), X, y, **options
    ).result
    comparison = skbv.DecompositionDisplay.from_estimator(
        [GaussianNB(), GaussianNB(var_smoothing=1)], X, y, **options
    ).result
    for actual in (report["cv"], diagnosis.risk, next(iter(comparison.risk.values()))):
        assert actual.value == pytest.approx(expected.value)
