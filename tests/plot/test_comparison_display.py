"""The panel of a comparison's scores."""

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from skbv import DecompositionDisplay, compare
from skbv.datasets import make_noisy_regression

X, y, _ = make_noisy_regression(100, n_features=5, random_state=0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def get_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_scores_are_drawn_best_first_with_their_intervals():
    models = {"strong": Ridge(1000), "weak": Ridge(1)}
    comparison = compare(models, X, y, n_resamples=20, random_state=0)
    display = DecompositionDisplay.from_result(comparison)
    assert get_labels(display.score_ax_)[1:] == ["weak", "strong"]
    assert get_labels(display.ax_) == ["weak", "strong"]
    lines = display.score_ax_.collections
    indexed_resample = [tuple(line.get_segments()[0][:, 0]) for line in lines]
    estimates = [
        comparison.selected_risk,
        *map(comparison.risk.get, ["weak", "strong"]),
    ]
    assert indexed_resample == [estimate.interval for estimate in estimates]


def test_many_candidates_share_one_row():
    search = GridSearchCV(Ridge(), {"alpha": np.logspace(-2, 5, 100)})
    display = DecompositionDisplay.from_result(compare(search, X, y, n_resamples=0))
    labels = get_labels(display.ax_)
    assert len(labels) == 12
    assert labels[-1].startswith("90 others")
    assert display.figure_.get_figheight() < 5
