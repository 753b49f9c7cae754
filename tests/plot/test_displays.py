import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import BaggingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from skbv import (
    BiasVarianceEstimator,
    CurveDisplay,
    DecompositionDisplay,
    RiskDisplay,
    bias_variance,
    bias_variance_curve,
    bias_variance_learning_curve,
    compare,
    decompose,
    decompose_ensemble,
    estimate_risk,
)
from skbv.datasets import make_noisy_classification, make_noisy_regression

plt = pytest.importorskip("matplotlib.pyplot")
plt.switch_backend("Agg")

X, y, TRUTH = make_noisy_classification(60, random_state=0)
X_REG, Y_REG, TRUTH_REG = make_noisy_regression(60, random_state=0)
OPTIONS = {"n_resamples": 12, "random_state": 0}
TREE = DecisionTreeClassifier()
# Read as a formula, it would fail to draw. A legend would drop it.
SPECIAL_TEXT = r"_$\no{$ <b>\$"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def curve():
    return bias_variance_curve(
        Ridge(), X_REG, Y_REG, param_name="alpha", param_range=[3, 1, 2], random_state=0
    )


@pytest.fixture(scope="module")
def fitted():
    return BiasVarianceEstimator(TREE, method="domingos", **OPTIONS).fit(X, y)


def get_texts(artists):
    return [artist.get_text() for artist in artists]


def get_row_labels(display):
    return get_texts(display.ax_.get_yticklabels())


def get_legend(display):
    return get_texts(display.ax_.get_legend().get_texts())


def get_widths(display, term):
    return [bar.get_width() for bar in display.bars_[term]]


def get_spans(errorbar):
    return np.array(errorbar.lines[2][0].get_segments())[:, :, 0]


def plot_with_range(curve, values):
    is_numeric = all(isinstance(value, int | float) for value in values)
    values = np.array(values) if is_numeric else np.fromiter(values, dtype=object)
    return CurveDisplay.from_result(replace(curve, param_range=values))


def test_bars_show_the_terms_and_both_errors():
    result = bias_variance(Ridge(), X_REG, Y_REG, truth=TRUTH_REG, **OPTIONS)
    display = DecompositionDisplay.from_result(result)
    assert get_legend(display) == ["error", "noise", "squared bias", "variance"]
    for term, bars in display.bars_.items():
        value = getattr(result, term)
        error = np.hypot(result.standard_error[term], result.monte_carlo_error[term])
        assert_allclose(get_widths(display, term), [value])
        assert_allclose(get_spans(bars.errorbar), [[value - error, value + error]])
        assert get_texts(display.values_[term]) == [f"{value:.3g}"]
    assert display.ax_.get_xlabel() == "squared error"
    assert "Monte Carlo error" in display.notes_.get_text()


def test_unknown_monte_carlo_error_leaves_the_standard_error():
    display = DecompositionDisplay.from_result(decompose([1.0, 2], [[0.0, 2], [2, 4]]))
    assert_allclose(get_spans(display.bars_["bias"].errorbar), [[0, 1]])
    assert "Monte Carlo" not in display.notes_.get_text()
    assert get_legend(display) == ["error", "squared bias (includes noise)", "variance"]


def test_negative_term_points_left_and_its_number_is_in_view():
    result = decompose([0, 0], [[1, 1], [1, 1], [0, 0]], method="domingos")
    display = DecompositionDisplay.from_result(result)
    display.figure_.canvas.draw()
    (bar,) = display.bars_["variance"]
    (number,) = display.values_["variance"]
    assert (bar.get_x(), bar.get_width()) == pytest.approx((0, -1 / 3))
    assert number.get_text() == "\N{MINUS SIGN}0.333"
    box = number.get_window_extent()
    assert display.ax_.bbox.x0 < box.x0 < box.x1 < bar.get_window_extent().xmin


def test_each_bar_is_in_the_row_of_its_model_and_method():
    models = {"deep": TREE, "stump": DecisionTreeClassifier(max_depth=1)}
    options = {"method": ["domingos", "general"], **OPTIONS}
    expected = compare(models, X, y, **options).decompositions
    display = DecompositionDisplay.from_estimator(models, X, y, **options)
    assert len(set(get_row_labels(display))) == 4
    for bar in display.bars_["variance"]:
        name, method = get_row_labels(display)[round(bar.get_center()[1])].split("\n")
        assert bar.get_width() == pytest.approx(expected[name][method[1:-1]].variance)
    assert "do not add up" in display.notes_.get_text()


def test_one_model_is_named_and_evaluated_on_the_test_rows():
    split = X[:40], y[:40], X[40:], y[40:]
    display = DecompositionDisplay.from_estimator(TREE, *split, **OPTIONS)
    assert get_row_labels(display) == ["DecisionTreeClassifier"]
    assert_allclose(
        get_widths(display, "bias"), bias_variance(TREE, *split, **OPTIONS).bias
    )
    assert display.ax_.get_xlabel() == "zero-one loss (kohavi_wolpert)"
    assert "add up" not in display.notes_.get_text()


def test_only_ensembles_have_diversity():
    bagging = BaggingRegressor(n_estimators=2)
    results = {
        "ridge": bias_variance(Ridge(), X_REG, Y_REG, truth=TRUTH_REG, **OPTIONS),
        "bagging": decompose_ensemble(bagging, X_REG, Y_REG, **OPTIONS),
    }
    display = DecompositionDisplay.from_result(results)
    (bar,) = display.bars_["diversity"]
    assert get_row_labels(display)[round(bar.get_center()[1])] == "bagging"
    assert bar.get_width() == pytest.approx(results["bagging"].diversity)
    for note in ("minus diversity", "where known", "Where noise is 0"):
        assert note in display.notes_.get_text()


def test_fitted_wrapper_is_not_refitted(fitted, monkeypatch):
    monkeypatch.delattr(DecisionTreeClassifier, "fit")
    display = DecompositionDisplay.from_estimator(fitted, method="all", truth=TRUTH)
    assert {"general", "brier"} < set(get_row_labels(display))
    assert "kong_dietterich" not in get_row_labels(display)  # It allows no noise.
    expected = [
        fitted.decompose_(method=m, truth=TRUTH).bias for m in get_row_labels(display)
    ]
    assert_allclose(get_widths(display, "bias"), expected)
    assert "own scale" in display.ax_.get_xlabel()


def test_fitted_wrapper_is_evaluated_on_held_out_rows(fitted):
    new = make_noisy_classification(30, random_state=1)[:2]
    test_bias = fitted.decompose_(*new).bias
    cases = [((), fitted.bias_), ((X, y), fitted.bias_)]
    for arguments, bias in [*cases, (new, test_bias), ((X, y, *new), test_bias)]:
        display = DecompositionDisplay.from_estimator(fitted, *arguments)
        assert_allclose(get_widths(display, "bias"), bias)


def test_unfitted_wrapper_raises():
    with pytest.raises(NotFittedError):
        DecompositionDisplay.from_estimator(BiasVarianceEstimator(TREE), X, y)


def test_curve_is_sorted_with_its_bands(curve):
    display = CurveDisplay.from_result(curve)
    order = [1, 2, 0]
    assert get_legend(display) == ["error", "squared bias (includes noise)", "variance"]
    for term, line in display.lines_.items():
        values = getattr(curve, term)[order]
        errors = np.hypot(curve.standard_error[term], curve.monte_carlo_error[term])
        assert_allclose(line.get_data(), [[1, 2, 3], values])
        x, edge = display.bands_[term].get_paths()[0].vertices.T
        assert_allclose(
            [edge[x == at].max() for at in (1, 2, 3)], values + errors[order]
        )
        assert_allclose(
            [edge[x == at].min() for at in (1, 2, 3)], values - errors[order]
        )


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([100, 0.01, 1], "log"),
        ([1, 4, 16], "log"),
        ([1, 50, 100], "linear"),
        ([1, 2, 4], "linear"),
        ([-1, 1, 100], "linear"),
    ],
)
def test_curve_scale(curve, values, scale):
    assert plot_with_range(curve, values).ax_.get_xscale() == scale


def test_zero_stays_in_view_beside_log_spaced_values():
    display = CurveDisplay.from_estimator(
        Ridge(),
        X_REG,
        Y_REG,
        param_name="alpha",
        param_range=[0, 0.1, 1, 10],
        **OPTIONS,
    )
    assert display.ax_.get_xscale() == "symlog"
    assert display.ax_.get_xlim()[0] < 0


@pytest.mark.parametrize(
    "values",
    [[8, None, 2], ["rbf", (5, 5), ""], [1.5, np.inf, 0.5], [True, False, True]],
)
def test_other_values_are_named_in_the_order_given(curve, values):
    display = plot_with_range(curve, values)
    assert get_texts(display.ax_.get_xticklabels()) == [str(value) for value in values]
    assert_allclose(display.lines_["bias"].get_data(), [[0, 1, 2], curve.bias])
    bands = np.array(display.bands_["bias"].get_segments())
    assert_allclose(bands.mean(axis=1).T, [[0, 1, 2], curve.bias])


def test_learning_curve():
    options = {"train_sizes": [0.5, 1.0], "truth": TRUTH_REG, **OPTIONS}
    expected = bias_variance_learning_curve(Ridge(), X_REG, Y_REG, **options)
    display = CurveDisplay.from_estimator(Ridge(), X_REG, Y_REG, **options)
    assert_allclose(display.lines_["noise"].get_data(), [[30, 60], expected.noise])
    assert display.ax_.get_xlabel() == "training rows"


@pytest.mark.parametrize(
    ("model", "label", "fill"),
    [
        (KNeighborsClassifier(1), "capacity\n(no information)", "white"),
        (LogisticRegression(), "capacity", "black"),
    ],
)
def test_empty_capacity_estimate_is_marked(model, label, fill):
    display = RiskDisplay.from_estimator(
        model, X, y, methods=["empirical", "capacity"], random_state=0
    )
    assert get_row_labels(display) == ["empirical", label]
    assert display.points_["capacity"].lines[0].get_markerfacecolor() == fill


def test_users_text_is_drawn_literally(curve, monkeypatch):
    report = replace(estimate_risk(Ridge(), X_REG, Y_REG), metric=SPECIAL_TEXT)
    displays = [
        DecompositionDisplay.from_result({SPECIAL_TEXT: curve.decompositions[0]}),
        plot_with_range(
            replace(curve, param_name=SPECIAL_TEXT), [SPECIAL_TEXT, None, 1]
        ),
        RiskDisplay.from_result(report),
    ]
    indexed_resample = []

    def record(self, gc, x, y, text, *args, **kwargs):
        indexed_resample.append(text)

    monkeypatch.setattr("matplotlib.backends.backend_agg.RendererAgg.draw_text", record)
    for display in displays:
        display.figure_.canvas.draw()
    assert sum(SPECIAL_TEXT in text for text in indexed_resample) == 4


def test_term_colors_are_consistent(curve):
    from matplotlib.colors import to_rgba

    lines = CurveDisplay.from_result(curve).lines_
    bars = DecompositionDisplay.from_result(curve.decompositions[0]).bars_
    colors = {term: to_rgba(line.get_color()) for term, line in lines.items()}
    assert colors == {term: each[0].get_facecolor() for term, each in bars.items()}
    assert len(set(colors.values())) == 3


def test_display_stores_and_then_draws_on_the_given_axes(curve):
    display = CurveDisplay(curve)
    assert not plt.get_fignums()
    figure, axes = plt.subplots(2)
    for ax in axes:
        assert display.plot(ax) is display
        assert (display.ax_, display.figure_) == (ax, figure)
        assert display.lines_["bias"] in ax.lines
    assert len(plt.get_fignums()) == 1


@pytest.mark.parametrize("display", [DecompositionDisplay, CurveDisplay, RiskDisplay])
@pytest.mark.parametrize("wrong", [TREE, {}, {"tree": TREE}])
def test_invalid_result_raises(display, wrong):
    with pytest.raises(TypeError, match=r"result must be a .* use from_estimator"):
        display.from_result(wrong)


@pytest.mark.parametrize("display", [DecompositionDisplay, CurveDisplay, RiskDisplay])
def test_missing_matplotlib_is_reported_before_fitting(display, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setattr(DecisionTreeClassifier, "fit", lambda *_, **__: pytest.fail())
    with pytest.raises(ImportError, match=r"pip install matplotlib.*`plot` extra"):
        display.from_estimator(TREE, X, y)


def test_importing_skbv_does_not_import_matplotlib():
    code = "import sys, skbv; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
