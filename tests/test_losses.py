from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import QuantileRegressor, TweedieRegressor
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import skbv
from skbv import losses

SEEDS = st.integers(0, 10**6)
POWERS = st.sampled_from([-1, 0, 1, 1.01, 1.5, 2, 3])
REGRESSION = st.one_of(
    st.builds(losses.Pinball, st.floats(0.01, 0.99)),
    st.builds(losses.Tweedie, POWERS),
    st.sampled_from([losses.SquaredError(), losses.AbsoluteError()]),
)


def get_sklearn_metric(loss):
    if isinstance(loss, losses.Pinball):
        return partial(metrics.mean_pinball_loss, alpha=loss.quantile)
    if isinstance(loss, losses.Tweedie):
        return partial(metrics.mean_tweedie_deviance, power=loss.power)
    return getattr(metrics, f"mean_{loss.name}")


@given(REGRESSION, SEEDS)
def test_terms_match_sklearn_metric_at_the_centroid(loss, seed):
    y, *replicates = np.random.default_rng(seed).lognormal(size=(8, 20))
    if 1 <= getattr(loss, "power", 0) < 2:
        y[:5] = 0
    metric = get_sklearn_metric(loss)
    result = skbv.decompose(y, replicates, method=loss)
    assert_allclose(
        result.error, np.mean([metric(y, replicate) for replicate in replicates])
    )
    assert_allclose(result.bias, metric(y, loss.centre(np.array(replicates))))
    assert_allclose(result.bias + result.variance, result.error)


@given(POWERS, SEEDS)
def test_tweedie_variance_is_the_loss_from_the_centroid(power, seed):
    y, *replicates = np.random.default_rng(seed).lognormal(size=(8, 20))
    loss = losses.Tweedie(power)
    centre = loss.centre(np.array(replicates))
    expected = np.mean(
        [get_sklearn_metric(loss)(centre, replicate) for replicate in replicates]
    )
    assert_allclose(skbv.decompose(y, replicates, method=loss).variance, expected)


def test_pinball_splits_around_the_median():
    replicates = np.random.default_rng(0).normal(size=(21, 2000))
    y = np.random.default_rng(1).normal(size=2000) - 1.645
    loss = losses.Pinball(0.95)
    result = skbv.decompose(y, replicates, method=loss)
    assert_allclose(
        result.bias, get_sklearn_metric(loss)(y, np.median(replicates, axis=0))
    )
    assert result.variance > 0


@given(REGRESSION | st.sampled_from(list(losses.LOSSES.values())), SEEDS)
def test_chance_is_the_mean_over_all_pairs(loss, seed):
    rng = np.random.default_rng(seed)
    (y, f) = rng.lognormal(size=(2, 15))
    weights = rng.dirichlet(np.ones(15))
    if loss.for_classes:
        y = rng.integers(3, size=15)
        f = rng.dirichlet(np.ones(3), size=15)
        f = f.argmax(axis=1) if loss.response == "predict" else f
    expected = weights @ [weights @ loss(np.full(15, target), f) for target in y]
    assert_allclose(loss.chance(y, f, weights), expected)


class CubedError(losses.Loss):
    def elementwise(self, y, prediction):
        return np.abs(y - prediction) ** 3

    def centre(self, predictions):
        return np.nanmean(predictions, axis=0)


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        (QuantileRegressor(quantile=0.9, alpha=0.01), losses.Pinball(0.9)),
        (TweedieRegressor(power=1.5), losses.Tweedie(1.5)),
        (TweedieRegressor(), CubedError()),
    ],
)
def test_loss_object_is_accepted_as_method_and_metric(model, loss):
    X, y, _ = skbv.datasets.make_noisy_regression(20, n_features=5, random_state=0)
    options = {"method": loss, "n_resamples": 6, "random_state": 0}
    wrapper = skbv.BiasVarianceEstimator(model, risk="loo", **options).fit(X, y)
    held_out = cross_val_predict(model, X, y, cv=LeaveOneOut())
    assert_allclose(wrapper.risk_["loo"].value, loss(y, held_out).mean())
    assert wrapper.decomposition_.method == wrapper.risk_.metric == loss.name
    scorer = skbv.make_bias_variance_scorer("all")
    assert_allclose(-scorer(wrapper, X, y)["neg_bias"], wrapper.bias_)
    scores = skbv.cross_validate_bias_variance(
        model, X, y, cv=skbv.FullSample(), **options
    )
    assert_allclose(scores["test_bias"], wrapper.bias_)


@pytest.mark.parametrize(
    ("kind", "value"),
    [(losses.Pinball, 1), (losses.Pinball, np.nan), (losses.Tweedie, 0.5)],
)
def test_invalid_parameters_raise(kind, value):
    with pytest.raises(ValueError, match=f"got {value}"):
        kind(value)
