"""Check the terms against new simulated training sets.

Run with one thread: OMP_NUM_THREADS=1 python tests/benchmarks/accuracy.py [PART ...]

The parts are "terms" and "development". disjoint_constants.py fits the constants on
Friedman 1 and on real data, none of which "terms" uses.
"""

import sys
from collections import defaultdict
from itertools import count

import numpy as np
from scipy.special import expit
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_friedman2, make_friedman3, make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    GradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skbv import bias_variance
from skbv._utils._notes import find_notes
from skbv.datasets import make_noisy_regression

RUN_COUNT = 8
TEST_ROW_COUNT = 500
BATCH_COUNT = 12
BATCH_SIZE = 20
SCHEMES = ("bootstrap", "disjoint")
SIZES = (100, 500, 2000)
SIZES_IF_SLOW = (100, 200, 400)


def standardize_features(X):
    return (X - [50, 290 * np.pi, 0.5, 6]) / [29, 150 * np.pi, 0.29, 2.9]


def friedman2(n, seed):
    X, y = make_friedman2(n, noise=125, random_state=seed)
    return standardize_features(X), y / 380


def friedman3(n, seed):
    X, y = make_friedman3(n, noise=0.1, random_state=seed)
    return standardize_features(X), y / 0.32


def steps(n, seed):
    """Jumps in 3 of 8 correlated features, with noise that varies."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 8)) + 0.6 * rng.normal(size=(n, 1))
    signal = 1.5 * (X[:, 0] > 0) + np.sign(X[:, 1]) * (X[:, 2] > -0.5)
    return X, signal + (0.2 + 0.6 * expit(X[:, 3])) * rng.normal(size=n)


def moons(n, seed):
    # A draw from a larger set, so that the class proportions vary as they would.
    X, y = make_moons(10 * n, noise=0.3, random_state=seed)
    return X[:n], y[:n]


def waveform(n, seed):
    """Breiman's three classes of mixed triangular waves, at every other point."""
    rng = np.random.default_rng(seed)
    waves = np.maximum(6 - np.abs(np.arange(1, 22, 2) - np.c_[[7, 11, 15]]), 0)
    y = rng.integers(3, size=n)
    mix = rng.random((n, 1))
    X = mix * waves[y] + (1 - mix) * waves[(y + 1) % 3]
    return X + rng.normal(size=X.shape), y


def sphere(n, seed):
    """A minority class outside a blurred sphere, off the center of 5 features."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    probability = expit(((X - 0.5) ** 2).sum(axis=1) - 8)
    return X, (rng.random(n) < probability).astype(int)


def friedman1(n, seed):
    return make_noisy_regression(n, random_state=seed)[:2]


LEARNERS = {
    "least squares": (LinearRegression(), "squared_error"),
    "ridge": (Ridge(50), "squared_error"),
    "lasso": (Lasso(0.05), "squared_error"),
    "1-NN": (KNeighborsRegressor(1), "squared_error"),
    "5-NN": (KNeighborsRegressor(5), "squared_error"),
    "full tree": (DecisionTreeRegressor(), "squared_error"),
    "depth-3 tree": (DecisionTreeRegressor(max_depth=3), "squared_error"),
    "SVR": (SVR(C=10), "squared_error"),
    "forest": (RandomForestRegressor(5, max_features=0.5), "squared_error"),
    "boosting": (
        GradientBoostingRegressor(n_estimators=10, learning_rate=0.3),
        "squared_error",
    ),
    "logistic": (LogisticRegression(solver="newton-cholesky"), "brier"),
    "naive Bayes": (GaussianNB(), "brier"),
    "LDA": (LinearDiscriminantAnalysis(), "kohavi_wolpert"),
    "1-NN classifier": (KNeighborsClassifier(1), "kohavi_wolpert"),
    "9-NN classifier": (KNeighborsClassifier(9), "brier"),
    "tree classifier": (DecisionTreeClassifier(), "kohavi_wolpert"),
    "SVC": (SVC(), "kohavi_wolpert"),
}
SLOW = {"SVR", "forest", "boosting", "SVC"}


def iter_cases():
    """Give each learner three generators and three sizes, paired in rotation."""
    for shift, (name, (model, method)) in enumerate(LEARNERS.items()):
        generators = (friedman2, friedman3, steps)
        if is_classifier(model):
            generators = (moons, waveform, sphere)
        sizes = np.roll(SIZES_IF_SLOW if name in SLOW else SIZES, shift).tolist()
        for generate, n in zip(generators, sizes, strict=True):
            yield name, model, method, generate, n


def residuals(model, method, X, y):
    """Return vectors whose squared length is the loss of a fitted model."""
    if method == "squared_error":
        return (model.predict(X) - y)[:, None]
    one_hot = np.eye(len(model.classes_))
    if method == "kohavi_wolpert":
        return (one_hot[model.predict(X)] - one_hot[y]) / np.sqrt(2)
    return (model.predict_proba(X) - one_hot[y]) / np.sqrt(
        2 if len(one_hot) == 2 else 1
    )


def fit(model, X, y, seed):
    model = clone(model)
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    return model.fit(X, y)


def compute_true_terms(model, method, generate, n, test):
    """Return bias and variance on the test rows, and on the whole population."""
    seeds = count(10_000)
    batches = []
    for _ in range(BATCH_COUNT):
        new = generate(1000, next(seeds))
        X, y = (np.concatenate(pair) for pair in zip(test, new, strict=True))
        replicates = [
            residuals(fit(model, *generate(n, next(seeds)), next(seeds)), method, X, y)
            for _ in range(BATCH_SIZE)
        ]
        variance = np.var(replicates, axis=0, ddof=1).sum(axis=1)
        error = np.square(replicates).mean(axis=0).sum(axis=1)
        batches.append([error - variance, variance])
    on_test, on_new = np.split(np.mean(batches, axis=0), [len(test[1])], axis=1)
    return {"test rows": on_test.mean(axis=1), "held out": on_new.mean(axis=1)}


def measure_terms(name, model, method, generate, n, seed):
    """Yield a record for each way of evaluating and of resampling."""
    test = generate(TEST_ROW_COUNT, seed)
    for rows, truth in compute_true_terms(model, method, generate, n, test).items():
        for resampling in SCHEMES:
            results = [
                bias_variance(
                    model,
                    *generate(n, run),
                    *(test if rows == "test rows" else ()),
                    method=method,
                    resampling=resampling,
                    random_state=run,
                )
                for run in range(seed + 1, seed + 1 + RUN_COUNT)
            ]
            terms = np.array([[result.bias, result.variance] for result in results])
            yield {
                "learner": name,
                "generator": generate.__name__,
                "size": "100" if n == 100 else "2000" if n == 2000 else "200 to 500",
                "column": (rows, resampling),
                "truth": truth,
                "terms": terms,
                "errors": terms / truth - 1,
                "warned": sum(bool(find_notes(r.notes, "unreliable")) for r in results),
            }


def compute_rmse(records):
    """Return the relative root mean squared error of each case and term."""
    return np.array([np.sqrt(np.mean(r["errors"] ** 2, axis=0)) for r in records])


def compute_ranking_accuracy(records):
    clear = [r for r in records if r["truth"].max() >= 1.5 * r["truth"].min()]
    return np.mean([r["terms"].argmax(axis=1) == r["truth"].argmax() for r in clear])


SUMMARIES = {
    "mean": lambda records: compute_rmse(records).mean(),
    "mean, bias alone": lambda records: compute_rmse(records)[:, 0].mean(),
    "mean, variance alone": lambda records: compute_rmse(records)[:, 1].mean(),
    "worst case": lambda records: compute_rmse(records).max(),
    "scatter between runs": lambda records: np.mean(
        [r["errors"].std(axis=0, ddof=1) for r in records]
    ),
    "larger term named": compute_ranking_accuracy,
    "called unreliable": lambda records: (
        np.mean([r["warned"] for r in records]) / RUN_COUNT
    ),
}


def print_row(label, cells, width=12):
    print(
        label.ljust(30) + "".join(str(cell).rjust(width) for cell in cells), flush=True
    )


def print_terms(records, keys=("size", "generator", "learner")):
    columns = defaultdict(list)
    for record in records:
        columns[record["column"]].append(record)
    print("\nRelative root mean squared error of bias and variance")
    for heading in zip(*columns, strict=True):
        print_row("", heading)
    for label, summary in SUMMARIES.items():
        print_row(label, [f"{summary(column):.1%}" for column in columns.values()])
    for key in keys:
        print(f"mean by {key}")
        for value in dict.fromkeys(record[key] for record in records):
            selected = [[r for r in c if r[key] == value] for c in columns.values()]
            print_row(f"  {value}", [f"{compute_rmse(c).mean():.1%}" for c in selected])


def report_terms():
    print_terms(
        [
            record
            for index, case in enumerate(iter_cases())
            for record in measure_terms(*case, seed=100 * index)
        ]
    )


def report_development():
    """The regressors on Friedman 1 at 300 rows."""
    records = []
    for index, (name, (model, method)) in enumerate(LEARNERS.items()):
        if not is_classifier(model):
            records += measure_terms(name, model, method, friedman1, 300, 100 * index)
    print_terms(records, keys=["generator"])


if __name__ == "__main__":
    parts = {"terms": report_terms, "development": report_development}
    for name in sys.argv[1:] or parts:
        parts[name]()
