import numpy as np
import pytest
from matplotlib import pyplot as plt
from sklearn.linear_model import LinearRegression

from skbv import CurveDisplay

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 30))
y = rng.normal(size=60)
OPTIONS = {"train_sizes": [10, 60], "n_resamples": 24, "random_state": 0}


@pytest.mark.parametrize(
    ("resampling", "expected"),
    [("auto", "Unreliable at 60:"), ("bootstrap", "Over resamples (bootstrap)")],
)
def test_notes_name_the_resampling(resampling, expected):
    display = CurveDisplay.from_estimator(
        LinearRegression(), X, y, resampling=resampling, **OPTIONS
    )
    assert expected in " ".join(display.notes_.get_text().split())
    plt.close(display.figure_)


def test_shared_axis_holds_both_curves():
    figure, axes = plt.subplots(1, 2, sharey=True)
    for ax, scale in zip(axes, (1, 10), strict=True):
        display = CurveDisplay.from_estimator(
            LinearRegression(), X[:, :2], scale * y, ax=ax, **OPTIONS
        )
    assert axes[0].get_ylim()[1] > display.result.error.max()
    plt.close(figure)
