import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge

from skbv import (
    BiasVarianceEstimator,
    DecompositionDisplay,
    StabilityDisplay,
    decompose,
)

X = np.random.default_rng(0).normal(size=(20_000, 2))
y = X[:80, 0] + X[80:160, 1]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_segments_are_drawn_with_their_names_as_text():
    result = decompose([1.0, 2, 3, 4], [[0.0, 2, 3, 1], [2.0, 2, 5, 1]])
    segments = result.by([r"$\bad$", r"$\bad$", None, None])
    display = DecompositionDisplay.from_result(segments)
    display.figure_.canvas.draw()
    labels = [label.get_text() for label in display.ax_.get_yticklabels()]
    assert labels == ["$\\bad$\n(2 rows)", "(missing)\n(2 rows)"]
    assert_allclose(display.bars_["bias"].datavalues, [0, 5])


def test_no_segments_and_too_many():
    result = decompose(np.zeros(80), np.ones((2, 80)))
    display = DecompositionDisplay.from_result(result.find_segments(X[:80]))
    assert "No segment" in display.notes_.get_text()
    with pytest.raises(ValueError, match="at most 50"):
        DecompositionDisplay.from_result(result.by(np.arange(80)))


def test_stability_draws_a_bar_for_each_bin_and_not_for_each_row():
    model = BiasVarianceEstimator(LogisticRegression(), n_resamples=20, random_state=0)
    _, ax = pyplot.subplots()
    display = StabilityDisplay.from_estimator(model.fit(X[:80], y > 0), X, ax=ax)
    result = display.result
    bars = display.bars_
    assert display.ax_ is ax
    assert len(bars["typical"]) == 40
    bar = bars["typical"][20]
    rows = abs(result.prediction - bar.get_center()[0]) < bar.get_width() / 2
    assert bar.get_y() == pytest.approx(np.median(result.lower[rows]))
    assert bars["flip_rate"].datavalues[20] == pytest.approx(
        result.flip_rate[rows].mean()
    )


@pytest.mark.parametrize("n_rows", [1, 50])
def test_regressor_gets_one_panel(n_rows):
    model = BiasVarianceEstimator(Ridge(), n_resamples=20).fit(X[:80], y)
    display = StabilityDisplay.from_estimator(model, X[:n_rows])
    display.figure_.canvas.draw()
    assert display.flip_ax_ is None
    with pytest.raises(TypeError, match="keeps no replicates"):
        StabilityDisplay.from_estimator(Ridge(), X)


def test_outliers_do_not_determine_the_bins():
    model = BiasVarianceEstimator(Ridge(), n_resamples=20).fit(X[:80], y)
    display = StabilityDisplay.from_estimator(model, np.r_[X[:1999], [[1e6, 0]]])
    assert len(display.bars_["typical"]) > 30
    assert "The 4 most extreme" in display.notes_.get_text()


def test_stability_bars_of_a_small_forest_have_no_gaps():
    X, y = make_classification(600, flip_y=0.1, random_state=0)
    forest = RandomForestClassifier(10, random_state=0)
    model = BiasVarianceEstimator(forest, n_resamples=3).fit(X[:100], y[:100])
    bars = StabilityDisplay.from_estimator(model, X[100:]).bars_["flip_rate"]
    assert np.diff([bar.get_x() for bar in bars]) == pytest.approx(bars[0].get_width())
