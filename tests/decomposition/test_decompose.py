import json
import pickle
from dataclasses import FrozenInstanceError
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn import metrics

from skbv import decompose
from skbv._decomposition._methods import METHODS
from skbv.datasets import load_satimage

ZERO_ONE = [name for name, method in METHODS.items() if method.loss.name == "zero_one"]
METRICS = {
    "brier": lambda y, p, **kw: np.average(
        ((np.eye(3)[y] - p) ** 2).sum(axis=1), weights=kw["sample_weight"]
    ),
    "log_loss": lambda y, p, **kw: metrics.log_loss(y, p, labels=range(3), **kw),
    "squared_error": metrics.mean_squared_error,
    "absolute_error": metrics.mean_absolute_error,
    "poisson": metrics.mean_poisson_deviance,
    "gamma": metrics.mean_gamma_deviance,
} | dict.fromkeys(ZERO_ONE, metrics.zero_one_loss)


def make_case(method, rng, replicate_count=7, row_count=12):
    """Return y, predictions, a truth and the other arguments of decompose."""
    if not METHODS[method].loss.for_classes:
        y, truth = rng.gamma(3, size=(2, row_count))
        return (
            y,
            rng.gamma(3, size=(replicate_count, row_count)),
            truth,
            {"method": method},
        )
    y = rng.integers(3, size=row_count)
    truth = rng.dirichlet(np.ones(3), row_count)
    predictions = rng.dirichlet(np.ones(3), (replicate_count, row_count))
    if method in ZERO_ONE:
        predictions = predictions.argmax(axis=-1)
    if method == "kong_dietterich":
        truth = np.eye(3)[truth.argmax(axis=1)]
    return y, predictions, truth, {"method": method, "labels": [0, 1, 2]}


@pytest.mark.parametrize(
    ("method", "bias", "variance"),
    [  # Computed in R, from the same trees of rpart 4.1.19.
        ("general", 0.2135, 0.0638),
        ("kong_dietterich", 0.2135, -0.0071),
        ("tibshirani_vote", 0.0638, 0.1426),
        ("tibshirani", 0.2135, -0.0071),
        ("kohavi_wolpert", 0.1586, 0.0478),
        ("breiman_1996", 0.1859, 0.0205),
        ("breiman_2000", 0.1702, 0.0363),
        ("domingos", 0.2135, -0.0071),
    ],
)
def test_rpart_trees_give_the_values_from_r(method, bias, variance):
    y = load_satimage().y_test
    path = Path(__file__).parents[1] / "data" / "satimage-rpart.csv.gz"
    predictions = np.unique(y)[np.loadtxt(path, delimiter=",", dtype=int)]
    result = decompose(y, predictions, method=method)
    assert_allclose(
        [result.error, result.bias, result.variance],
        [0.2064, bias, variance],
        atol=5e-5,
    )


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"general"}))
@given(st.integers(0, 2**32), st.lists(st.booleans(), min_size=4, max_size=4))
def test_terms_add_up_in_every_row(method, seed, flags):
    rng = np.random.default_rng(seed)
    y, predictions, truth, options = make_case(method, rng, rng.integers(2, 40))
    mask = rng.random(predictions.shape[:2]) < 0.6
    mask[:2, 0] = True
    extras = {"truth": truth, "sample_weight": rng.random(12), "mask": mask}
    extras["debias"] = True
    options |= {k: v for (k, v), on in zip(extras.items(), flags, strict=True) if on}
    result = decompose(y, predictions, **options)
    rows = result.pointwise
    assert_allclose(
        rows["error"], rows["noise"] + rows["bias"] + rows["variance"], atol=1e-12
    )
    assert result.error == pytest.approx(result.noise + result.bias + result.variance)


@pytest.mark.parametrize("method", METHODS)
def test_error_is_the_mean_of_scikit_learns_metric(method):
    rng = np.random.default_rng(0)
    y, predictions, _, options = make_case(method, rng)
    weights = rng.random(len(y))
    losses = [METRICS[method](y, each, sample_weight=weights) for each in predictions]
    result = decompose(y, predictions, sample_weight=weights, **options)
    assert result.error == pytest.approx(np.mean(losses), rel=1e-12)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"kong_dietterich"}))
def test_error_with_truth_agrees_with_the_loss_on_simulated_targets(method):
    rng = np.random.default_rng(1)
    _, predictions, truth, options = make_case(method, rng, 4, 40_000)
    if truth.ndim == 2:
        y = (rng.random((len(truth), 1)) > truth.cumsum(axis=1)).sum(axis=1)
    else:
        y = truth * rng.gamma(5, 1 / 5, len(truth))
    known, direct = (
        decompose(y, predictions, truth=t, **options) for t in (truth, None)
    )
    assert known.noise != 0
    assert abs(known.error - direct.error) < 4 * direct.standard_error["error"]


@pytest.mark.parametrize(
    ("method", "terms"),
    [  # Computed from the formulas for p = (0.5, 0.3, 0.2) and q = (0.25, 0.75, 0).
        ("general", (0.5, 1, 0.25)),
        ("tibshirani", (0.5, 0.2, -0.05)),
        ("tibshirani_vote", (0.5, -0.25, 0.4)),
        ("kohavi_wolpert", (0.31, 0.1525, 0.1875)),
        ("breiman_1996", (0.5, 0.15, 0)),
        ("breiman_2000", (0.5, 0.15, 0)),
        ("domingos", (-0.1, 1, -0.25)),
    ],
)
def test_noisy_row_matches_the_formulas(method, terms):
    result = decompose(
        [2], [[0], [1], [1], [1]], method=method, truth=[[0.5, 0.3, 0.2]]
    )
    assert_allclose([result.noise, result.bias, result.variance], terms, atol=1e-12)
    assert result.error == pytest.approx(0.65)


def test_domingos_splits_the_variance():
    result = decompose([0, 1], [[0, 0], [0, 0], [0, 1], [1, 0]], method="domingos")
    assert dict(result.details) == {
        "raw_noise": 0,
        "unbiased_variance": 0.125,
        "biased_variance": 0.125,
    }


@pytest.mark.parametrize(
    ("method", "centroid"),
    [
        ("squared_error", 7 / 3),
        ("poisson", 2),
        ("gamma", 12 / 7),
        ("absolute_error", 2),
    ],
)
def test_bias_is_the_loss_of_the_centroid(method, centroid):
    result = decompose([3.0], [[1.0], [2.0], [4.0]], method=method)
    assert result.bias == pytest.approx(METRICS[method]([3.0], [centroid]))


def test_log_loss_centroid_is_the_normalized_geometric_mean():
    replicates = [[[0.5, 0.5]], [[0.1, 0.9]]]
    result = decompose([0], replicates, method="log_loss", labels=[0, 1])
    assert result.bias == pytest.approx(-np.log(0.25))


def test_two_class_probabilities_are_on_scikit_learns_scale():
    y = [0, 1, 1]
    p = np.array([[0.8, 0.2], [1.0, 0.0], [0.4, 0.6]])
    assert decompose(y, [p]).error == pytest.approx(
        metrics.brier_score_loss(y, p[:, 1])
    )
    for each in (p, p.astype(np.float32)):
        error = decompose(y, [each], method="log_loss").error
        assert error == pytest.approx(metrics.log_loss(y, each), rel=1e-6)


def test_tied_vote_goes_to_the_first_class_not_the_label():
    assert decompose(["b"], [["a"], ["b"]], method="general").bias == 1
    assert (
        decompose(["b"], [["a"], ["b"]], method="general", labels=["b", "a"]).bias == 0
    )


@pytest.mark.parametrize("method", ["squared_error", "absolute_error"])
def test_outputs_are_averaged(method):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(9, 2))
    predictions = rng.normal(size=(6, 9, 2))
    both = decompose(y, predictions, method=method)
    each = [decompose(y[:, k], predictions[..., k], method=method) for k in (0, 1)]
    assert both.variance == pytest.approx(np.mean([r.variance for r in each]))
    assert both.bias == pytest.approx(np.mean([r.bias for r in each]))


@pytest.mark.parametrize("method", METHODS)
def test_mask_equals_dropping_the_predictions(method):
    rng = np.random.default_rng(2)
    y, predictions, _, options = make_case(method, rng, 9)
    mask = rng.random(predictions.shape[:2]) < 0.5
    mask[:2] = True
    mask[:, -1] = False
    corrupted = predictions.astype(float)
    corrupted[~mask] = np.nan
    result = decompose(y, corrupted, mask=mask, debias=True, **options)
    for row, kept in enumerate(mask.T[:-1]):
        alone = decompose(y[[row]], predictions[kept][:, [row]], debias=True, **options)
        assert result.pointwise["variance"][row] == pytest.approx(alone.variance)
    assert result.n_left_out == 1
    assert "left out" in repr(result)


def test_debias_is_exact_for_few_replicates():
    rng = np.random.default_rng(0)
    votes = (rng.random((3, 50_000)) < 0.3).astype(int)
    result = decompose(np.zeros(50_000, dtype=int), votes, debias=True)
    assert_allclose([result.bias, result.variance], [0.3**2, 0.3 * 0.7], atol=0.004)
    values = rng.normal(size=(3, 20))
    result = decompose(np.zeros(20), values, debias=True)
    assert result.variance == pytest.approx(values.var(axis=0, ddof=1).mean())


@pytest.mark.parametrize(("offset", "dtype"), [(1e9, np.float64), (1e3, np.float32)])
def test_variance_is_precise_for_large_targets(offset, dtype):
    rng = np.random.default_rng(0)
    values = (offset + rng.normal(size=(100, 50))).astype(dtype)
    expected = (values.astype(float) - offset).var(axis=0).mean()
    assert decompose(values[0], values).variance == pytest.approx(expected, rel=1e-10)


def test_standard_errors_over_rows_and_groups():
    rng = np.random.default_rng(0)
    y = rng.normal(size=30)
    predictions = rng.normal(size=(5, 30))
    plain = decompose(y, predictions)
    expected = plain.pointwise["bias"].std(ddof=1) / np.sqrt(30)
    assert plain.standard_error["bias"] == pytest.approx(expected)
    groups = np.arange(30).repeat(4)
    repeated = decompose(y[groups], predictions[:, groups], groups=groups)
    assert repeated.standard_error["bias"] == pytest.approx(expected)


@pytest.mark.parametrize("method", ["kohavi_wolpert", "general", "absolute_error"])
def test_monte_carlo_error_is_the_std_over_sets_of_replicates(method):
    rng = np.random.default_rng(0)
    row_means = rng.normal(size=300)
    y = rng.integers(2, size=300)
    results = []
    for _ in range(150):
        scores = row_means + rng.normal(size=(40, 300)) + 0.3 * rng.normal(size=(40, 1))
        predictions = scores if method == "absolute_error" else (scores > 0).astype(int)
        results.append(decompose(y, predictions, method=method))
    fractions = norm.cdf(row_means / np.hypot(1, 0.3))
    limits = {
        "error": np.abs(fractions - y).mean(),
        "bias": np.mean((fractions > 0.5) != y),
        "variance": np.minimum(fractions, 1 - fractions).mean(),
    }
    for term, limit in limits.items():
        values = np.array([getattr(result, term) for result in results])
        center = limit if method == "general" else values.mean()
        reported = np.sqrt(np.mean([r.monte_carlo_error[term] ** 2 for r in results]))
        assert reported == pytest.approx(
            np.mean((values - center) ** 2) ** 0.5, rel=0.2
        )


def test_result_is_frozen_and_exports():
    result = pickle.loads(pickle.dumps(decompose([1.0, 2.0], np.eye(4, 2))))
    with pytest.raises(FrozenInstanceError):
        result.bias = 0
    with pytest.raises(TypeError):
        result.standard_error["bias"] = 0
    with pytest.raises(ValueError, match="read-only"):
        result.pointwise["bias"][0] = 0
    assert json.loads(json.dumps(result.to_dict()))["bias"] == result.bias
    assert result.to_frame().loc["variance", "value"] == result.variance
    assert "Bias includes noise" in result._repr_html_()


@pytest.mark.parametrize(
    ("y", "predictions", "options", "message"),
    [
        ([0, 1], [[0, 1]], {"method": "mse"}, "'mse' is unknown.*'domingos'"),
        ([0, 1], [[0, 1, 1]], {}, r"2 rows; got shape \(1, 3\)"),
        ([0, 1], [0, 1], {}, r"must have shape \(n_resamples, 2"),
        ([], [[]], {}, "y_true is empty"),
        ([0.0, np.nan], [[0, 1]], {}, "y_true contains NaN"),
        (["a", np.nan], [["a", "a"]], {}, "missing values"),
        ([0, 1], [[0, np.inf]], {}, "predictions contains NaN or infinity"),
        (["0", "1"], [[0, 1]], {}, "another type"),
        ([0, 1], [[0.2, 1]], {"method": "domingos"}, "continuous"),
        ([0, 1], [[0, 2]], {"labels": [0, 1]}, "Add them to labels"),
        ([0, 1], [[0.2, 0.9]], {"method": "brier"}, "third axis"),
        ([0, 1], [[[2, 3], [1, 1]]], {"method": "brier"}, "sum to 1"),
        ([0, 1], [[0, 1]], {"truth": [0.5, 0.5]}, r"truth has shape \(2,\)"),
        ([0, 1], [[0, 1]], {"truth": [[2, -1], [0, 1]]}, "truth must hold class prob"),
        (
            [0, 1],
            [[0, 1]],
            {"truth": np.full((2, 2), 0.5), "method": "kong_dietterich"},
            "noisy",
        ),
        ([0, 1], [[0, 1]], {"sample_weight": [1, -1]}, "none negative"),
        ([0, 1], [[0, 1]], {"sample_weight": [0, 0]}, "not all zero"),
        ([0, 1], [[0, 1]], {"groups": [0]}, "groups has 1 rows"),
        ([0, 1], [[0, 1]], {"mask": [[1, 0]]}, "mask must be boolean"),
        ([0, 1], [[0, 1]], {"debias": True}, "2 or more replicates"),
        ([-1, 1], [[1, 1]], {"method": "poisson"}, "y to be non-negative"),
        ([0, 1], [[0, 1]], {"method": "poisson"}, "predictions to be positive"),
        ([0, 1], [[1, 1]], {"method": "gamma"}, "y to be positive"),
    ],
)
def test_invalid_arguments_raise(y, predictions, options, message):
    with pytest.raises(ValueError, match=message):
        decompose(y, predictions, **options)


@pytest.mark.parametrize(
    ("y", "predictions"),
    [
        ([10, 20, 30], [[11, 19, 33], [9, 22, 28]]),
        ([10], [[9], [11]]),
        ([1, 3, 5], [[2, 3, 4], [1, 4, 6]]),
        (np.arange(100) ** 2, [np.roll(np.arange(100) ** 2, 1)]),
        (np.arange(100), [np.arange(100)[::-1]]),
    ],
)
def test_ambiguous_integers_require_a_method(y, predictions):
    with pytest.raises(ValueError, match="Pass method='squared_error'"):
        decompose(y, predictions)
    classes = np.union1d(y, predictions)
    assert decompose(y, predictions, labels=classes).method == "kohavi_wolpert"


@pytest.mark.parametrize(
    ("y", "predictions"),
    [
        ([-1, -1], [[1, -1]]),
        ([0, 1], [[0, 2]]),
        ([10, 20, 30], [[10, 30, 30], [20, 20, 30]]),
        (np.arange(200) % 50, [np.arange(200) % 49]),
        ([True, False], [[True, True]]),
    ],
)
def test_auto_method_detects_labels(y, predictions):
    assert decompose(y, predictions).method == "kohavi_wolpert"
