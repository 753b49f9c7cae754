import itertools
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skbv import BiasVarianceEstimator, _stability

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 3))
X_NEW = RNG.normal(size=(40, 3))
Y_REGRESSION = X[:, 0] + RNG.normal(size=90)
Y_BINARY = np.where(Y_REGRESSION > 0, "yes", "no")
Y_MULTICLASS = np.array(["b", "c", "a"])[np.digitize(Y_REGRESSION, [-0.5, 0.5])]


def fit_wrapper(model, y, X=X, n_resamples=12):
    wrapper = BiasVarianceEstimator(model, n_resamples=n_resamples, random_state=0)
    return wrapper.fit(X, y)


@pytest.mark.parametrize(
    ("model", "y", "response", "threshold"),
    [
        (Ridge(), Y_REGRESSION, "predict", 0.3),
        (LogisticRegression(), Y_BINARY, "predict_proba", None),
        (LogisticRegression(), Y_BINARY, "predict_proba", 0.2),
        (DecisionTreeClassifier(max_depth=3), Y_MULTICLASS, "predict_proba", None),
        (SVC(), Y_BINARY, "decision_function", None),
        (SVC(), Y_BINARY, "decision_function", -0.5),
        (RidgeClassifier(), Y_MULTICLASS, "predict", None),
    ],
)
def test_stability_matches_a_plain_loop(model, y, response, threshold, monkeypatch):
    monkeypatch.setattr(_stability, "_BLOCK_ELEMENTS", 200)
    model = fit_wrapper(model, y)
    result = model.predict_stability(X_NEW, threshold=threshold, confidence_level=0.8)
    assert result.response_method == response
    outputs = [getattr(model, response)(X_NEW)]
    outputs += list(model.predict_resamples(X_NEW, response_method=response))
    predicted = np.array([model.predict(X_NEW), *model.predict_resamples(X_NEW)])
    churns = []
    for row in range(len(X_NEW)):
        values = np.array([o[row] for o in outputs])
        labels = predicted[:, row]
        if response == "predict_proba":
            values = values[
                :, list(model.classes_).index("yes" if y is Y_BINARY else labels[0])
            ]
        elif y is Y_MULTICLASS:
            values = 1.0 * (labels == labels[0])
        if threshold is not None:
            labels = values >= threshold
        expected = [
            values[0],
            *np.quantile(values[1:], [0.1, 0.9]),
            np.mean(abs(values[1:] - values[0])),
            np.mean(labels[1:] != labels[0]),
        ]
        assert_allclose(result.to_frame().iloc[row], expected, atol=1e-12)
        churns += [a != b for a, b in itertools.combinations(labels[1:], 2)]
    assert result.churn == pytest.approx(np.mean(churns))
    assert result.churn > 0


def test_regressor_has_no_labels_and_may_have_several_outputs():
    both = fit_wrapper(Ridge(), np.c_[Y_REGRESSION, -Y_REGRESSION]).predict_stability(
        X_NEW
    )
    one = fit_wrapper(Ridge(), Y_REGRESSION).predict_stability(X_NEW)
    assert_allclose(both.lower, np.c_[one.lower, -one.upper])
    assert_allclose(both.to_frame()["deviation_1"], one.deviation)
    assert np.isnan([one.churn, *one.flip_rate]).all()
    assert "flip" not in repr(one)


def test_frames_keep_their_index_and_print_briefly():
    new = pd.DataFrame(X_NEW, index=[f"<{i}>" for i in range(40)])
    result = fit_wrapper(
        LogisticRegression(), Y_BINARY, pd.DataFrame(X)
    ).predict_stability(new)
    assert_array_equal(result.to_frame().index, new.index)
    assert len(repr(result).splitlines()) < 20
    assert "&lt;39&gt;" in result._repr_html_()
    assert "not a range for the outcome" in result.notes[0]
    assert json.loads(json.dumps(result.to_dict()))["churn"] == result.churn


def test_memory_does_not_grow_with_rows_times_replicates():
    model = fit_wrapper(Ridge(), Y_REGRESSION, n_resamples=400)
    rows = np.random.default_rng(0).normal(size=(80_000, 3))
    tracemalloc.start()
    model.predict_stability(rows, threshold=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * 8 * 400 * len(rows)


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (
            LogisticRegression(),
            Y_MULTICLASS,
            {"threshold": 0.5},
            "requires two classes",
        ),
        (LogisticRegression(), Y_BINARY, {"threshold": 20}, "must be a probability"),
        (Ridge(), Y_REGRESSION, {"threshold": "high"}, "finite number"),
        (Ridge(), np.c_[Y_REGRESSION, Y_REGRESSION], {"threshold": 0}, "one output"),
        (Ridge(), Y_REGRESSION, {"confidence_level": 95}, "confidence_level"),
    ],
)
def test_invalid_arguments_raise(model, y, options, message):
    with pytest.raises(ValueError, match=message):
        fit_wrapper(model, y).predict_stability(X_NEW, **options)
