import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

from skbv import RiskDisplay, estimate_risk
from skbv.datasets import make_noisy_regression

X, y, _ = make_noisy_regression(100, random_state=0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def get_interval(points):
    return points.lines[2][0].get_segments()[0][:, 0]


@pytest.mark.parametrize(("metric", "better"), [("auto", "lower"), ("r2", "higher")])
def test_only_an_interval_gets_a_bar(metric, better):
    display = RiskDisplay.from_estimator(Ridge(), X, y, metric=metric)
    report = display.result
    assert display.ax_.get_xlabel() == f"{report.metric} ({better} is better)"
    for row, (method, estimate) in enumerate(report.items()):
        points = display.points_[method]
        assert_allclose(
            points.lines[0].get_xydata().astype(float), [[estimate.value, row]]
        )
        assert points.has_xerr == (method == "cv")
    assert_allclose(get_interval(display.points_["cv"]), report["cv"].interval)


def test_each_metric_gets_a_panel():
    report = estimate_risk(Ridge(), X, y, metric=["r2", "calibration_slope"])
    display = RiskDisplay.from_result(report, ax=plt.subplots(1, 2)[1][1])
    assert [ax.get_xlabel() for ax in display.axes_.values()] == list(report.metrics)
    key = "cv", "calibration_slope"
    assert_allclose(get_interval(display.points_[key]), report[key].interval)


def test_optimism_of_an_interpolating_model_is_marked():
    with pytest.warns(UserWarning, match=r"memori[sz]es"):
        display = RiskDisplay.from_estimator(
            KNeighborsRegressor(1), X, y, methods="optimism", random_state=0
        )
    assert display.ax_.get_yticklabels()[0].get_text() == "optimism\n(memorizes)"
    indexed_resample = np.concatenate([line.get_xdata() for line in display.ax_.lines])
    assert display.result["optimism"].out_of_bag in indexed_resample


def make_grouped_report(group_count):
    features, labels = make_classification(1200, 5, flip_y=0.3, random_state=0)
    return estimate_risk(
        FrozenEstimator(GaussianNB().fit(features, labels)),
        features,
        labels,
        groups=np.arange(1200) % group_count,
        metric=["brier", "roc_auc"],
    )


@pytest.mark.parametrize("group_count", [4, 200])
def test_forest_plot_draws_each_group(group_count):
    scores = make_grouped_report(group_count).by_group
    display = RiskDisplay.from_result(scores)
    display.figure_.draw_without_rendering()
    point, _, (bars,) = display.points_["brier"]
    labels = list(scores) if group_count == 4 else sorted(scores, key=scores.get)
    assert list(point.get_xdata()) == [scores[label] for label in labels]
    ends = [segment[:, 0] for segment in bars.get_segments()]
    assert np.allclose(ends, [scores.intervals["brier"][label] for label in labels])
    expected = [f"{g} ({scores.n_events[g]}/300)" for g in scores if group_count == 4]
    assert [text.get_text() for text in display.ax_.get_yticklabels()] == expected


def test_calibration_curve_is_drawn_above_its_histogram():
    curve = make_grouped_report(4).compute_calibration_curve()
    display = RiskDisplay.from_result(curve)
    assert np.array_equal(display.line_.get_data(), [curve.predicted, curve.observed])
    (histogram,) = display.axes_["histogram"].patches
    assert np.array_equal(histogram.get_data().values, curve.bin_fractions)
