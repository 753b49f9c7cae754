"""Check the variance in other metrics than squared error against real populations.

Run with one thread: PYTHONPATH=tests python tests/benchmarks/metric_terms.py

Each figure is the mean estimate over samples of 400 rows, over the true variance: the
gain from aggregating models that are fitted on many such samples.
"""

import argparse

import numpy as np
from harness import load, print_row
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import gmean, sem
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skbv import BiasVarianceEstimator

ROW_COUNT = 400
TEST_ROW_COUNT = 1000
BOOSTER = {"n_estimators": 20, "num_leaves": 8, "verbose": -1, "n_jobs": 1}
FOREST = {"n_estimators": 10, "min_samples_leaf": 5, "max_features": "sqrt"}
# A regressor and a classifier of each kind.
MODELS = {
    "linear": (
        PoissonRegressor(solver="newton-cholesky"),
        LogisticRegression(solver="newton-cholesky"),
    ),
    "k-NN": (KNeighborsRegressor(15), KNeighborsClassifier(25)),
    "tree": (
        DecisionTreeRegressor(min_samples_leaf=10),
        DecisionTreeClassifier(min_samples_leaf=20),
    ),
    "forest": (RandomForestRegressor(**FOREST), RandomForestClassifier(**FOREST)),
    "LightGBM": (
        LGBMRegressor(objective="poisson", **BOOSTER),
        LGBMClassifier(**BOOSTER),
    ),
}


def compute_true_variances(model, rows, test, fit_count):
    """Return each method's variance, with scikit-learn's metrics alone."""
    samples = (rows.draw(ROW_COUNT, 10_000 + i, 0)[0] for i in range(fit_count))
    fitted = [clone(model).fit(sample.X, sample.y) for sample in samples]
    if not rows.is_classification:
        values = np.array([each.predict(test.X) for each in fitted])
        cases = {"poisson": (mean_poisson_deviance, values, gmean(values))}
    else:
        values = np.array([each.predict_proba(test.X) for each in fitted])
        centroid = gmean(np.maximum(values, np.finfo(float).eps))
        scores = values[..., 1]
        if hasattr(model, "decision_function"):
            scores = np.array([each.decision_function(test.X) for each in fitted])
        cases = {
            "roc_auc": (lambda *pair: -roc_auc_score(*pair), scores, scores.mean(0)),
            "log_loss": (log_loss, values, centroid / centroid.sum(1, keepdims=True)),
        }
    return {
        method: fit_count
        / (fit_count - 1)
        * (np.mean([loss(test.y, each) for each in values]) - loss(test.y, aggregate))
        for method, (loss, values, aggregate) in cases.items()
    }


def report_case(label, model, rows, sample_count, fit_count):
    test, rows = rows.draw(TEST_ROW_COUNT, 0, len(rows))
    truths = compute_true_variances(model, rows, test, fit_count)
    estimates = {method: [] for method in truths}
    for seed in range(sample_count):
        sample, _ = rows.draw(ROW_COUNT, seed, 0)
        wrapper = BiasVarianceEstimator(model, resampling="disjoint", random_state=seed)
        wrapper.fit(sample.X, sample.y)
        for method, values in estimates.items():
            results = [
                wrapper.decompose_(test.X, test.y, method=method),
                wrapper.decompose_(method=method),
            ]
            values.append([result.variance for result in results])
    for method, truth in truths.items():
        ratios = np.divide(estimates[method], truth)
        cells = [f"{column.mean():.2f} ± {sem(column):.2f}" for column in ratios.T]
        print_row(f"{label}, {method}", [f"{truth:.4g}", *cells], 14)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["wa_churn", "flchain", "CPS1988"])
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--fits", type=int, default=200)
    arguments = parser.parse_args()
    print_row("", ["true variance", "test rows", "held out"], 14)
    for name in arguments.names:
        rows = load(name, raw_target=True).encoded()
        for kind, models in MODELS.items():
            model = models[rows.is_classification]
            report_case(
                f"{name}, {kind}", model, rows, arguments.samples, arguments.fits
            )
