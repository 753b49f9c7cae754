"""DiagnosisDisplay draws the numbers of its report."""

import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.tree import DecisionTreeRegressor

from skbv import DiagnosisDisplay, diagnose
from skbv.datasets import make_noisy_regression

X, y, _ = make_noisy_regression(90, random_state=0)
NAME = r"$\unknown$ <b>"


@pytest.fixture(scope="module", params=["squared_error", "r2"])
def report(request):
    options = {"cv": 2, "n_resamples": 20, "random_state": 0, "metric": request.param}
    yield diagnose(DecisionTreeRegressor(), X, y, candidates={NAME: Ridge()}, **options)
    plt.close("all")


def test_draws_the_gains_the_terms_and_the_forecast(report):
    display = DiagnosisDisplay.from_result(report)
    display.figure_.canvas.draw()  # It would fail if the name were read as a formula.
    for name, remedy in report.remedies.items():
        assert_allclose(display.points_[name].get_xdata(), remedy.gain)
    for term in ("noise", "bias", "variance"):
        assert_allclose(display.bars_[term].get_width(), getattr(report, term))
    assert dict(display.curve_.get_xydata()) == dict(report.learning_curve)
    gain = report.forecast(900).gain * (1 if report.metric == "r2" else -1)
    assert_allclose(display.forecast_.get_xydata()[-1], [900, report.risk.value + gain])
    assert "<b>" not in report._repr_html_()


def test_draws_on_one_subplot_or_on_three(report):
    figure, axes = plt.subplots(2, 3)
    assert list(DiagnosisDisplay(report).plot(axes[0]).axes_.values()) == list(axes[0])
    assert DiagnosisDisplay(report).plot(axes[1, 0]).figure_ is figure
    assert len(figure.axes) == 9
    with pytest.raises(ValueError, match="or three Axes"):
        DiagnosisDisplay(report).plot(axes)


def test_time_order_omits_the_forecast():
    display = DiagnosisDisplay.from_estimator(Ridge(), X, y, cv=TimeSeriesSplit(2))
    assert display.forecast_ is None
    assert "interval" not in display.ax_.get_xlabel()
    plt.close(display.figure_)
