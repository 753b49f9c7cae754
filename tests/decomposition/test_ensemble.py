import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.base import clone
from sklearn.linear_model import Perceptron, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skbv import Bootstrap, bias_variance, decompose_ensemble
from skbv.datasets import make_noisy_classification, make_noisy_regression

X, y, _ = make_noisy_regression(100, random_state=0)
C, codes, _ = make_noisy_classification(100, n_classes=3, random_state=0)
LABELS = np.array(["a", "b", "c"])[codes]
RESAMPLING = Bootstrap(5, random_state=0)
VOTERS = [("tree", DecisionTreeClassifier(random_state=0)), ("bayes", GaussianNB())]


def predict_members(model, features, method):
    """Return an array of shape (n_members, n_rows, n_columns)."""
    if method == "squared_error" or method == "zero_one":
        response = "predict"
    else:
        response = (
            "predict_proba"
            if hasattr(model.estimators_[0], "predict_proba")
            else "predict"
        )
    columns = getattr(model, "estimators_features_", [slice(None)] * 99)
    outputs = np.array(
        [
            getattr(m, response)(features[:, c])
            for m, c in zip(model.estimators_, columns, strict=False)
        ]
    )
    if method == "squared_error":
        return outputs[..., None]
    return np.eye(3)[outputs.astype(int)] if response == "predict" else outputs


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (ensemble.RandomForestRegressor(4, random_state=0), "squared_error"),
        (
            ensemble.BaggingRegressor(None, 4, max_features=0.5, random_state=0),
            "squared_error",
        ),
        (
            ensemble.VotingRegressor(
                [
                    ("tree", DecisionTreeRegressor(random_state=0)),
                    ("no", "drop"),
                    ("ridge", Ridge()),
                ],
                weights=[1, 5, 3],
            ),
            "squared_error",
        ),
        (ensemble.ExtraTreesClassifier(4, max_depth=3, random_state=0), "brier"),
        (ensemble.RandomForestClassifier(4, max_depth=3, random_state=0), "zero_one"),
        (ensemble.BaggingClassifier(Perceptron(), 4, random_state=0), "brier"),
        (ensemble.VotingClassifier(VOTERS, voting="soft", weights=[1, 3]), "brier"),
        (ensemble.VotingClassifier(VOTERS, weights=[1, 3]), "zero_one"),
    ],
)
def test_terms_equal_their_definitions(model, method):
    features, target = (X, y) if method == "squared_error" else (C, LABELS)
    data = features[:70], target[:70], features[70:], target[70:]
    fits = [
        clone(model).fit(features[r], target[r]) for r, _ in RESAMPLING.split(data[0])
    ]
    outputs = np.array([predict_members(fit, data[2], method) for fit in fits])
    is_voting = hasattr(model, "weights")
    fractions = [0.25, 0.75] if is_voting else [0.25] * 4
    centroids = outputs.mean(axis=0 if is_voting else (0, 1), keepdims=True)
    observed = y[70:, None] if method == "squared_error" else np.eye(3)[codes[70:]]

    def compute_mean_loss(a, b):
        losses = np.broadcast_to((a - b) ** 2, outputs.shape).sum(axis=-1)
        return losses.mean(axis=(0, 2)) @ fractions / (2 if method == "zero_one" else 1)

    if method == "zero_one":
        centroids = np.eye(3)[centroids.argmax(axis=-1)]
        real = np.array([fit.predict(data[2])[:, None] == fit.classes_ for fit in fits])
        variance = compute_mean_loss(observed, outputs) - compute_mean_loss(
            observed, centroids
        )
        diversity = compute_mean_loss(observed, outputs) - compute_mean_loss(
            observed, real[:, None]
        )
    else:
        variance = compute_mean_loss(outputs, centroids)
        diversity = compute_mean_loss(
            outputs, np.average(outputs, 1, fractions)[:, None]
        )
    options = {"resampling": RESAMPLING, "debias": False}
    result = decompose_ensemble(model, *data, method=method, **options)
    assert_allclose(
        [result.bias, result.variance, result.diversity],
        [compute_mean_loss(observed, centroids), variance, diversity],
        atol=1e-6,
    )
    plain = bias_variance(
        model, *data, method=method.replace("zero_one", "auto"), **options
    )
    assert result.bias + result.variance - result.diversity == pytest.approx(
        plain.error
    )


def test_pipeline_works_out_of_bag():
    model = make_pipeline(StandardScaler(), ensemble.RandomForestRegressor(5))
    options = {"n_resamples": 10, "random_state": 0}
    result, plain = (
        f(model, X, y, **options) for f in (decompose_ensemble, bias_variance)
    )
    assert_allclose([result.error, result.bias], [plain.error, plain.bias])
    assert result.variance - result.diversity == pytest.approx(plain.variance)


def test_boosting_raises():
    with pytest.raises(TypeError, match="bagging, forest or voting"):
        decompose_ensemble(ensemble.GradientBoostingRegressor(), X, y)
