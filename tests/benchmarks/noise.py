"""Compare Diagnosis.noise with known noise: python tests/benchmarks/noise.py.

A generator is fitted to a real data set, and new targets are drawn around its
predictions. Each error is a percentage of the target's variance.
"""

import argparse
import warnings
from itertools import product

import numpy as np
from harness import load, print_row
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skbv import diagnose

DATA_SETS = ("hotel_rates", "ames", "elecdemand", "CPS1988", "deliveries")
DATA_SETS += ("BudgetFood", "wa_churn", "flchain")
ROW_COUNTS = (400, 2000)
POPULATION_SIZE = 8000
# Each entry has a regressor and a classifier.
GENERATORS = {
    "boosting": (HistGradientBoostingRegressor, HistGradientBoostingClassifier),
    "MLP": (MLPRegressor, MLPClassifier),
}
REGRESSORS = (Ridge, DecisionTreeRegressor, KNeighborsRegressor)
CLASSIFIERS = (LogisticRegression, DecisionTreeClassifier, KNeighborsClassifier)


def fit_generator(rows, generator_name):
    """Return each row's conditional mean, and the held-out residuals' deviation."""
    regressor, classifier = GENERATORS[generator_name]
    model_type = classifier if rows.is_classification else regressor
    model = model_type(early_stopping=True, random_state=0)
    y = rows.y if rows.is_classification else (rows.y - rows.y.mean()) / rows.y.std()
    train_count = len(rows) * 4 // 5
    model.fit(rows.X[:train_count], y[:train_count])
    if rows.is_classification:
        means = model.predict_proba(rows.X)[:, 1]
    else:
        means = model.predict(rows.X)
    return means, np.std((y - means)[train_count:])


def measure_sample(rows, means, deviation, row_count, seed):
    """Return the sample's noise, and the errors of ``noise`` and of the best risk."""
    rng = np.random.default_rng(seed)
    indices = rng.permutation(len(rows))[:row_count]
    if rows.is_classification:
        y = rng.binomial(1, means[indices])
    else:
        y = rng.normal(means[indices], deviation)
    models = CLASSIFIERS if rows.is_classification else REGRESSORS
    report = diagnose(
        models[seed % len(models)](),
        rows.X[indices],
        y,
        metric="brier" if rows.is_classification else "squared_error",
        cv=KFold(3, shuffle=True, random_state=seed),
        n_resamples=20,
        random_state=seed,
    )
    noise = np.mean((y - means[indices]) ** 2)
    best_risk = min(report.risk.value, *(r.score for r in report.remedies.values()))
    return 100 * np.array([noise, report.noise - noise, best_risk - noise]) / y.var()


def main(names, sample_count):
    print_row("", ["noise", "error", "absolute", "lowest", "best risk"])
    results = []
    for name, generator_name in product(names, GENERATORS):
        rows = load(name).draw(POPULATION_SIZE, seed=0)[0].encoded()
        means, deviation = fit_generator(rows, generator_name)
        for row_count in ROW_COUNTS:
            noise, errors, risk_errors = np.transpose(
                [
                    measure_sample(rows, means, deviation, row_count, seed)
                    for seed in range(sample_count)
                ]
            )
            cells = [noise.mean(), errors.mean(), np.abs(errors).mean(), errors.min()]
            results.append([*cells, np.abs(risk_errors).mean()])
            label = f"{name}, {generator_name}, {row_count}"
            print_row(label, [f"{cell:.1f}" for cell in results[-1]])
    for label, summarize in [("mean", np.mean), ("maximum", np.max)]:
        print_row(label, [f"{cell:.1f}" for cell in summarize(results, axis=0)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=12, help="for each setting")
    parser.add_argument("--data-sets", nargs="+", default=DATA_SETS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    main(arguments.data_sets, arguments.samples)
