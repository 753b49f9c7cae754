"""Check diagnose's advice, verdicts and forecasts against held-out rows.

Run with one thread: OMP_NUM_THREADS=1 python tests/benchmarks/diagnosis.py [PART ...]

"real" draws training samples from the reporting sets, none of which the rules were
chosen on, and takes the truth from their other rows. "simulated" uses generators whose
cause of error is known. "speed" counts the time in fits. With ``--cache FILE``, the
runs of "real" are saved as they finish, and are not repeated.
"""

import argparse
import json
import time
import warnings
from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import MORE_REPORTING, REPORTING, load, pipeline, print_row, seconds
from lightgbm import LGBMClassifier, LGBMRegressor
from optional import make_logistic
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skbv import diagnose
from skbv.datasets import make_noisy_classification, make_noisy_regression

LIGHTGBM_PARAMS = {"verbose": -1, "n_jobs": 1}
# A classifier and a regressor of each kind.
LEARNERS = {
    "linear": (LogisticRegression(max_iter=300), Ridge()),
    "k-NN": (KNeighborsClassifier(), KNeighborsRegressor()),
    "SVM": (SVC(), SVR()),
    "tree": (DecisionTreeClassifier(), DecisionTreeRegressor()),
    "forest": (RandomForestClassifier(20), RandomForestRegressor(20, max_features=0.3)),
    "LightGBM": (LGBMClassifier(**LIGHTGBM_PARAMS), LGBMRegressor(**LIGHTGBM_PARAMS)),
}
# Remedies that diagnose does not try, which also count as the best in hindsight.
OTHER_REMEDIES = [
    (make_logistic(10, max_iter=300), RidgeCV(np.logspace(-2, 4, 13))),
    (
        RandomForestClassifier(100, min_samples_leaf=5, random_state=0),
        RandomForestRegressor(
            100, min_samples_leaf=5, max_features=0.3, random_state=0
        ),
    ),
    (
        LGBMClassifier(num_leaves=8, **LIGHTGBM_PARAMS),
        LGBMRegressor(num_leaves=8, **LIGHTGBM_PARAMS),
    ),
]
SIZES = (100, 300, 1000, 3000)
SCORERS = {"squared_error": "neg_mean_squared_error", "zero_one": "accuracy"}
MIN_TEST_ROWS = 1200
MAX_TEST_ROWS = 4000


@cache
def load_encoded(name):
    return load(name).encoded()


def iter_real_cases():
    names = [name for name in REPORTING if name != "elecdemand"]  # It is a time series.
    grid = product(SIZES, [*names, *MORE_REPORTING], LEARNERS)
    for seed, (row_count, name, learner) in enumerate(grid, start=1000):
        # At the largest size, each data set gets half of the learners, in turn.
        is_slow = row_count > 1000 and (seed + seed // len(LEARNERS)) % 2
        if row_count + MIN_TEST_ROWS <= len(load(name)) and not is_slow:
            yield {"data": name, "learner": learner, "rows": row_count, "seed": seed}


def measure_case(case):
    """Diagnose one sample. True errors are distances from a perfect score."""
    population = load_encoded(case["data"])
    row_count = case["rows"]
    order = np.random.default_rng(case["seed"]).permutation(len(population))
    factors = [k for k in (1, 2, 4) if k * row_count + MIN_TEST_ROWS <= len(population)]
    sample = population.take(order[:row_count])
    test = population.take(order[factors[-1] * row_count :][:MAX_TEST_ROWS])
    task = 0 if population.is_classification else 1
    model = clone(LEARNERS[case["learner"]][task])
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    report = diagnose(model, sample.X, sample.y, random_state=case["seed"])
    scorer = get_scorer(SCORERS.get(report.metric, report.metric))

    best_score = 1 if population.is_classification else 0

    def compute_error(estimator, rows=sample):
        fitted = clone(estimator).fit(rows.X, rows.y)
        return best_score - scorer(fitted, test.X, test.y)

    model_error = compute_error(model)
    return case | {
        "metric": report.metric,
        "verdict": report.verdict,
        "advice": report.advice,
        "error": model_error,
        "constant": compute_error((DummyClassifier(), DummyRegressor())[task]),
        "others": [model_error - compute_error(pair[task]) for pair in OTHER_REMEDIES],
        "remedies": {
            name: [
                model_error - compute_error(remedy.estimator),
                remedy.gain,
                *remedy.interval,
            ]
            for name, remedy in report.remedies.items()
        },
        "forecasts": {
            str(k): [
                model_error
                - compute_error(model, population.take(order[: k * row_count])),
                report.forecast(k * row_count).gain,
                *report.forecast(k * row_count).interval,
            ]
            for k in factors[1:]
        },
    }


def summarize_run(run):
    """Return one run's statistics. Remedies' gains are fractions of the signal."""
    gains = np.array(list(run["remedies"].values()))
    best_tried = max(0, *gains[:, 0])
    best = max(best_tried, *run["others"])
    signal = run["constant"] - run["error"] + best
    # A fraction of a negligible signal is undefined.
    signal = signal if signal > 0.02 * run["constant"] else np.nan
    advised_gain = run["remedies"][run["advice"]][0] if run["advice"] else 0
    statistics = {key: run[key] for key in ("rows", "learner", "metric", "data")} | {
        "won": advised_gain / signal,
        "best tried": best_tried / signal,
        "best": best / signal,
        "silent": run["verdict"] in ("noise", "unclear"),
        "covered": np.mean((gains[:, 2] <= gains[:, 0]) & (gains[:, 0] <= gains[:, 3])),
    }
    for k, values in run["forecasts"].items():
        true_gain, gain, lower, upper = np.divide(values, run["error"])
        statistics[f"covered {k}"] = float(lower <= true_gain <= upper)
        statistics[f"width {k}"] = upper - lower
        statistics[f"miss {k}"] = abs(gain - true_gain)
        statistics[f"no change {k}"] = abs(true_gain)
    return statistics


STATISTICS = {
    "won of tried": lambda t: t["won"].sum() / t["best tried"].sum(),
    "won of all": lambda t: t["won"].sum() / t["best"].sum(),
    "harm": lambda t: (t["won"].dropna() < -0.05).mean(),
    "no verdict": lambda t: t["silent"][t["best"] > 0.2].mean(),
    "gains covered": lambda t: t["covered"].mean(),
    "2x covered": lambda t: t["covered 2"].mean(),
    "4x covered": lambda t: t["covered 4"].mean(),
    "2x width": lambda t: t["width 2"].mean(),
    "2x miss": lambda t: t["miss 2"].mean(),
    "no change": lambda t: t["no change 2"].mean(),
}


def run_real(cache_path):
    lines = (
        cache_path.read_text().splitlines()
        if cache_path and cache_path.exists()
        else []
    )
    runs = [json.loads(line) for line in lines]
    completed_seeds = {run["seed"] for run in runs}
    for case in iter_real_cases():
        if case["seed"] in completed_seeds:
            continue
        runs.append(measure_case(case))
        if cache_path:
            with cache_path.open("a") as file:
                print(json.dumps(runs[-1]), file=file)
    print_real_results(runs)


def print_real_results(runs):
    table = pd.DataFrame(map(summarize_run, runs))
    print(
        f"{len(table)} runs: {table['best'].isna().sum()} without signal, "
        f"{(table['best'] > 0.2).sum()} with over 20% of it to gain, "
        f"{table['covered 2'].count()} with twice the rows available and "
        f"{table['covered 4'].count()} with four times."
    )
    print("Verdicts:", dict(Counter(run["verdict"] for run in runs)))
    print("Advice:", dict(Counter(run["advice"] for run in runs).most_common()))
    print_row("", ["runs", *STATISTICS], 14)
    table["sets"] = np.where(table["data"].isin(REPORTING), "usual sets", "more sets")
    keys = ("sets", "rows", "metric", "learner", "data")
    for label, subset in [("all", table), *(g for k in keys for g in table.groupby(k))]:
        print_row(
            label, [len(subset), *(f"{f(subset):.1%}" for f in STATISTICS.values())], 14
        )


def make_friedman(row_count, seed):
    return make_noisy_regression(row_count, random_state=seed)[:2]


def make_linear(row_count, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 10))
    return X, X @ (1 / np.arange(1, 11)) + rng.normal(size=row_count)


def make_ring(row_count, seed):
    options = {"n_features": 4, "class_sep": 2.8, "random_state": seed}
    return make_noisy_classification(row_count, **options)[:2]


def make_random_labels(row_count, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(row_count, 5)), rng.integers(2, size=row_count)


def run_simulated(row_count=500, run_count=10):
    print(f"\nVerdicts in {run_count} runs on {row_count} rows")
    verdicts = ("bias", "variance", "noise", "unclear")
    print_row("", ["expected", *verdicts])
    for name, model, make_data, expected in [
        ("1-NN", KNeighborsRegressor(1), make_friedman, "variance"),
        ("full tree", DecisionTreeClassifier(), make_ring, "variance"),
        ("least squares", LinearRegression(), make_friedman, "bias"),
        ("logistic", LogisticRegression(), make_ring, "bias"),
        ("least squares", LinearRegression(), make_linear, "noise"),
        ("logistic", LogisticRegression(), make_random_labels, "noise"),
    ]:
        verdict_counts = Counter(
            diagnose(model, *make_data(row_count, run), random_state=run).verdict
            for run in range(run_count)
        )
        label = f"{name}, {make_data.__name__.removeprefix('make_')}"
        print_row(label, [expected, *(verdict_counts[verdict] for verdict in verdicts)])


def measure_time_in_fits(model, rows):
    clock = time.process_time
    fit = seconds(lambda: clone(model).fit(rows.X, rows.y), 1, clock)
    total = seconds(lambda: diagnose(model, rows.X, rows.y, random_state=0), 0, clock)
    return [f"{fit:.3f}", f"{total:.1f}", f"{total / fit:.0f}"]


def run_speed():
    print("\nLightGBM on 3,000 rows, in CPU seconds")
    print_row("", ["one fit", "diagnose", "fits"])
    for name in ("CPS1988", "wa_churn", "lending_club"):
        rows, _ = load(name).draw(3000, seed=0)
        model = LEARNERS["LightGBM"][0 if rows.is_classification else 1]
        print_row(f"{name}, encoded", measure_time_in_fits(model, rows.encoded()))
        print_row(f"{name}, in a pipeline", measure_time_in_fits(pipeline(model), rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["real", "simulated", "speed"])
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    parts = {
        "real": lambda: run_real(arguments.cache),
        "simulated": run_simulated,
        "speed": run_speed,
    }
    for part in arguments.parts:
        parts[part]()
