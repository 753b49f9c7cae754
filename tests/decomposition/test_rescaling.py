"""Terms that are rescaled to a reported score."""

import numpy as np
import pytest

from skbv import decompose
from skbv._decomposition._rescaling import rescale_to_score
from skbv._metrics._base import Metric
from skbv._metrics._losses import MeanLoss
from skbv.losses import SquaredError


@pytest.mark.parametrize(
    ("metric", "score", "expected"),
    [
        (MeanLoss("squared_error", SquaredError(), None), 3.0, (3.0, 1.0, 2.0)),
        (MeanLoss("negated", SquaredError(), None, True), -3.0, (3.0, 1.0, 2.0)),
        (Metric("profit"), 3.0, (-3.0, -4.0, 1.0)),
    ],
)
def test_terms_add_up_to_the_score(metric, score, expected):
    original = decompose([1.0, 2.0], [[0.0, 2.0], [2.0, 4.0]])  # 1.5 = 0.5 + 1.0
    result = rescale_to_score(original, metric, score)
    assert (result.error, result.bias, result.variance) == pytest.approx(expected)
    segment = result.by(["all", "all"])["all"]
    assert (segment.error, segment.bias, segment.variance) == pytest.approx(expected)
    assert np.mean(result.pointwise["bias"]) == pytest.approx(result.bias)


def test_zero_error_gives_the_score_to_bias():
    original = decompose([1.0, 2.0], [[1.0, 2.0], [1.0, 2.0]])
    metric = MeanLoss("squared_error", SquaredError(), None)
    result = rescale_to_score(original, metric, 0.5)
    assert (result.error, result.bias, result.variance) == (0.5, 0.5, 0.0)
