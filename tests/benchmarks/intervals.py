"""The coverage of a decomposition's standard errors and Monte Carlo errors.

Run: python tests/benchmarks/intervals.py [out_of_bag] [test_rows] [stopping]
"""

import sys
import warnings

import numpy as np
from harness import load, print_row
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from skbv import BiasVarianceEstimator, bias_variance, decompose
from skbv.datasets import make_noisy_classification, make_noisy_regression

TRIAL_COUNT = 1000
REPLICATE_COUNT = 100
ROW_COUNT = 500
GROUP_SIZE = 5
POPULATION_REPLICATE_COUNT = 4000
POPULATION_ROW_COUNT = 10_000
TERMS = ("error", "bias", "variance")
CASES = [
    (DecisionTreeRegressor(), make_noisy_regression, "squared_error"),
    (Ridge(), make_noisy_regression, "squared_error"),
    (DecisionTreeClassifier(), make_noisy_classification, "kohavi_wolpert"),
    (DecisionTreeClassifier(), make_noisy_classification, "domingos"),
]


def make_population(generate, n_rows, group_size, seed):
    """Return rows in groups of near duplicates."""
    X, y, _ = generate(n_rows // group_size, random_state=seed)
    groups = np.arange(len(y)).repeat(group_size)
    jitter = np.random.default_rng(seed).normal(0, 0.1, (n_rows, X.shape[1])) * X.std()
    return X[groups] + jitter, y[groups], groups


def measure_coverage(model, generate, method, group_size):
    X, y, groups = make_population(generate, 300, group_size, seed=0)
    X_all, y_all, all_groups = make_population(
        generate, POPULATION_ROW_COUNT, group_size, seed=1
    )
    wrapper = BiasVarianceEstimator(
        model, n_resamples=POPULATION_REPLICATE_COUNT, oob=False, random_state=0
    )
    table = wrapper.fit(X, y, groups=groups).predict_resamples(X_all)
    options = {"method": method, "debias": True}
    rng = np.random.default_rng(0)
    limit = decompose(y_all, table, **options).pointwise
    is_covered = []
    for _ in range(TRIAL_COUNT):
        replicates = table[
            rng.integers(POPULATION_REPLICATE_COUNT, size=REPLICATE_COUNT)
        ]
        indexed_resample = rng.integers(
            POPULATION_ROW_COUNT // group_size, size=ROW_COUNT // group_size
        )
        rows = (indexed_resample[:, None] * group_size + np.arange(group_size)).ravel()
        result = decompose(
            y_all[rows], replicates[:, rows], groups=all_groups[:ROW_COUNT], **options
        )
        on_all_rows = decompose(y_all, replicates, **options)
        for term in TERMS:
            value = getattr(result, term)
            errors = [result.standard_error[term], result.monte_carlo_error[term]]
            targets = [
                getattr(on_all_rows, term),
                limit[term][rows].mean(),
                limit[term].mean(),
            ]
            widths = 1.96 * np.array([*errors, np.hypot(*errors)])
            is_covered.append(np.abs(value - np.array(targets)) <= widths)
    return np.reshape(is_covered, (TRIAL_COUNT, len(TERMS), 3)).mean(axis=0).T


def report_test_rows():
    """Print how often 95% intervals cover their targets, for fixed training rows.

    The standard error targets the term over all test rows for the same replicates;
    the Monte Carlo error, the term over all replicates for the same test rows; and the
    two together, the term over all of both.
    """
    print("model, method, rows, standard error, Monte Carlo error, both")
    for model, generate, method in CASES:
        for kind, group_size in [("independent", 1), ("grouped", GROUP_SIZE)]:
            coverage_rates = measure_coverage(model, generate, method, group_size)
            cells = [join_values(100 * row, ".1f") for row in coverage_rates]
            print(type(model).__name__, method, kind, *cells, sep=", ", flush=True)


def join_values(values, style):
    return " / ".join(format(value, style) for value in values)


def get_terms_and_errors(result):
    return [(getattr(result, term), result.standard_error[term]) for term in TERMS]


QUIET = {"verbose": -1, "n_jobs": 1}
# A regressor, a classifier, and the number of replicates: fewer where fits are slow.
LEARNERS = {
    "linear": (Ridge(), LogisticRegression(), 100),
    "5-NN": (KNeighborsRegressor(), KNeighborsClassifier(), 100),
    "SVM": (SVR(), SVC(), 50),
    "tree": (DecisionTreeRegressor(), DecisionTreeClassifier(), 50),
    "forest": (
        RandomForestRegressor(8, max_features=0.3),
        RandomForestClassifier(8),
        32,
    ),
    "LightGBM": (
        LGBMRegressor(n_estimators=30, **QUIET),
        LGBMClassifier(n_estimators=30, **QUIET),
        32,
    ),
}
# The data set, its groups, the number of rows, the method and the learners.
SETTINGS = [
    ("CPS1988", None, 200, "auto", LEARNERS),
    ("hotel_rates", None, 200, "auto", ["linear", "5-NN", "tree"]),
    ("wa_churn", None, 200, "auto", LEARNERS),
    ("flchain", None, 200, "auto", LEARNERS),
    ("flchain", None, 200, "log_loss", ["linear"]),
    ("flchain", None, 200, "domingos", ["linear", "tree"]),
    ("CPS1988", None, 1500, "auto", ["linear", "tree"]),
    ("Chem97", "school", 150, "auto", ["linear"]),
    ("Chem97", "school", 400, "auto", ["linear", "5-NN", "tree"]),
]


def report_out_of_bag(n_samples=100):
    """Print how often term ± 1.96 standard errors covers its mean over data sets.

    The width is the root mean squared standard error over the terms' true deviation.
    """
    print_row("error / bias / variance", ["covered, %", "by rows alone", "width"], 20)
    for name, groups, n_rows, method, learners in SETTINGS:
        data = load(name, groups).encoded()
        for learner in learners:
            *models, replicate_count = LEARNERS[learner]
            estimates = []
            over_rows = []
            for seed in range(n_samples):
                rows, _ = data.draw(n_rows, seed, n_others=0)
                result = bias_variance(
                    models[data.is_classification],
                    rows.X,
                    rows.y,
                    method=method,
                    groups=rows.groups,
                    n_resamples=replicate_count,
                    random_state=seed,
                )
                estimates.append(get_terms_and_errors(result))
                over_rows.append(
                    [compute_row_error(result, t, rows.groups) for t in TERMS]
                )
            values, errors = np.moveaxis(estimates, -1, 0)
            # Samples from a finite population vary less: apply the correction factor.
            deviations = abs(values - values.mean(axis=0)) / np.sqrt(
                1 - n_rows / len(data)
            )
            cells = [
                join_values(
                    100 * np.mean(deviations <= 1.96 * np.array(e), axis=0), ".0f"
                )
                for e in (errors, over_rows)
            ]
            width = np.sqrt(np.sum(errors**2, axis=0) / np.sum(deviations**2, axis=0))
            label = f"{name} {n_rows} {method} {learner}"
            print_row(label, [*cells, join_values(width, ".1f")], 20)


def compute_row_error(result, term, groups):
    values = result.pointwise[term]
    influences = np.nan_to_num(values - np.nanmean(values)) / len(values)
    return np.linalg.norm(
        influences if groups is None else np.bincount(groups, influences)
    )


SLOW_LEARNERS = {
    "LightGBM": (LGBMRegressor(**QUIET), LGBMClassifier(**QUIET)),
    "XGBoost": (XGBRegressor(n_jobs=1), XGBClassifier(n_jobs=1)),
    "histogram boosting": (
        HistGradientBoostingRegressor(),
        HistGradientBoostingClassifier(),
    ),
    "forest": (RandomForestRegressor(30), RandomForestClassifier(30)),
}


def report_stopping(n_runs=4):
    """Print where "auto" stops on 3,000 rows, and its distance from 300 replicates.

    The distance is the largest over the three terms, in standard errors.
    """
    print_row("", ["replicates", "distance"], 30)
    for name in ("CPS1988", "flchain"):
        rows, _ = load(name).encoded().draw(3000, seed=0)
        for learner, models in SLOW_LEARNERS.items():
            arguments = models[rows.is_classification], rows.X, rows.y
            limit = bias_variance(*arguments, n_resamples=300, random_state=n_runs)
            counts = []
            distances = []
            for seed in range(n_runs):
                result = bias_variance(
                    *arguments, n_resamples="auto", random_state=seed
                )
                values, errors = np.transpose(get_terms_and_errors(result))
                differences = values - [getattr(limit, term) for term in TERMS]
                counts.append(result.n_resamples)
                distances.append(max(abs(differences) / errors))
            cells = [join_values(counts, "d"), join_values(distances, ".2f")]
            print_row(f"{name} {learner}", cells, 30)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        "out_of_bag": report_out_of_bag,
        "test_rows": report_test_rows,
        "stopping": report_stopping,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
