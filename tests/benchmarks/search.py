"""What ``compare`` says about a search, against the truth on held-out real rows.

Usage: ``search.py selection|forward|stable|speed [--runs N] [--nested-runs N]``.
"""

import argparse
import time
import warnings
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
from harness import load, pipeline, print_row, seconds
from lightgbm import LGBMRegressor
from optional import make_logistic
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit, check_cv
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skbv import compare, make_bias_variance_scorer, select_most_stable
from skbv._metrics._base import Metric
from skbv._model_selection._selection import correct_for_selection

TREE_GRID = {
    "max_depth": [2, 4, 8],
    "min_samples_leaf": [1, 4, 12],
    "max_features": [0.3, 0.6, 1.0],
}
PENALTY_NAME = "alpha" if "alpha" in make_logistic().get_params() else "C"
CLASS_TREE = DecisionTreeClassifier(random_state=0), TREE_GRID
REGRESSION_TREE = DecisionTreeRegressor(random_state=0), TREE_GRID
LOGISTIC = make_logistic(), {PENALTY_NAME: np.logspace(-1, 3, 20)}
RIDGE = Ridge(), {"alpha": np.logspace(-2, 3, 30)}
NEIGHBORS = (
    KNeighborsRegressor(),
    {"n_neighbors": range(1, 40, 4), "weights": ["uniform", "distance"]},
)
BINARY = ("accuracy", "roc_auc")
MULTICLASS = ("accuracy", "roc_auc_ovr")
SQUARED = ("neg_mean_squared_error",)
# The data set, its group column, the rows, the model with its grid, and the metrics.
SETTINGS = [
    ("flchain", None, 80, CLASS_TREE, BINARY),
    ("wa_churn", None, 150, CLASS_TREE, BINARY),
    ("flchain", None, 1000, LOGISTIC, BINARY),
    ("hpc_data", None, 300, CLASS_TREE, MULTICLASS),
    ("VietNamH", "commune", 500, CLASS_TREE, BINARY),
    ("ames", None, 150, RIDGE, SQUARED),
    ("CPS1988", None, 300, (Ridge(), {"alpha": np.logspace(-2, 4, 200)}), SQUARED),
    ("CPS1988", None, 100, REGRESSION_TREE, SQUARED),
    ("hotel_rates", None, 200, NEIGHBORS, SQUARED),
    ("airfare", "id", 200, REGRESSION_TREE, SQUARED),
]
LEAF_GRID = {"min_samples_leaf": [2, 4, 8, 16, 32], "max_depth": [3, 6]}
NEIGHBOR_GRID = {"n_neighbors": [3, 5, 9, 15, 21, 31, 45, 61]}
STABLE_SETTINGS = [
    ("wa_churn", KNeighborsClassifier(), NEIGHBOR_GRID),
    ("flchain", DecisionTreeClassifier(random_state=0), LEAF_GRID),
    ("hpc_data", DecisionTreeClassifier(random_state=0), LEAF_GRID),
    ("hotel_rates", Ridge(), {"alpha": np.logspace(-1, 2, 8)}),
]
TRUTH_ROW_COUNT = 2000
score_only = partial(compare, n_resamples=0, random_state=0)


@cache
def load_encoded(name, groups=None, is_binarized=False):
    rows = load(name, groups).encoded()
    if is_binarized and not rows.is_classification:
        labels = (rows.y > np.median(rows.y)).astype(int)
        return replace(rows, y=labels, is_classification=True)
    return rows


def make_search(model, metrics, cv):
    return GridSearchCV(*model, scoring=list(metrics), refit=metrics[0], cv=cv)


def get_values(comparison, metric):
    return np.array([risk.value for risk in comparison.by_metric[metric].values()])


def score_on_others(model, metrics, train, others):
    """Fit every candidate on ``train``, and score it on ``others``."""
    indices = np.arange(len(train) + len(others))
    split = np.split(indices, [len(train)])
    X = np.vstack([train.X, others.X])
    y = np.concatenate([train.y, others.y])
    return score_only(make_search(model, metrics, [tuple(split)]), X, y)


def run_nested(search, comparison, rows):
    """Return each metric's mean score on the outer folds, which are the search's."""
    outer_cv = check_cv(search.cv, rows.y, classifier=rows.is_classification)
    outer_scores = list(comparison._held_out.values())
    fold_scores = []
    for fold, (train, _) in enumerate(outer_cv.split(rows.X, rows.y, rows.groups)):
        inner_rows = rows.take(train)
        inner = score_only(search, inner_rows.X, inner_rows.y, groups=inner_rows.groups)
        selected = [np.nanargmax(get_values(inner, name)) for name in inner.by_metric]
        fold_scores.append(
            [
                outer_scores[k].scores[i].split_values[fold]
                for i, k in enumerate(selected)
            ]
        )
    return np.nanmean(fold_scores, axis=0)


def iter_selection_records(setting, seed, is_nested):
    """Yield a record for each metric, as if the search had been scored by it."""
    name, groups, row_count, model, metrics = setting
    population = load_encoded(name, groups, metrics == BINARY)
    train, others = population.draw(row_count, seed, TRUTH_ROW_COUNT)
    search = make_search(model, metrics, GroupKFold(5) if groups else 5)
    comparison = score_only(search, train.X, train.y, groups=train.groups)
    truth = score_on_others(model, metrics, train, others)
    nested = run_nested(search, comparison, train) if is_nested else None
    for index, metric in enumerate(metrics):
        values = get_values(comparison, metric)
        true_values = get_values(truth, metric)
        best = values.argmax()
        scores = [each.scores[index] for each in comparison._held_out.values()]
        selection = correct_for_selection(
            scores, best, Metric(metric), None, 0.95, seed
        )
        lower, upper = selection.interval
        has_interval = comparison.selected_risk.interval is not None
        yield {
            "setting": f"{name} {row_count} {type(model[0]).__name__} {metric}",
            "candidates": len(values),
            "truth": true_values[best],
            "best_score": values[best] - true_values[best],
            "selected": selection.value - true_values[best],
            "nested": nested[index] - true_values[best] if is_nested else np.nan,
            "coverage": has_interval and lower <= true_values[best] <= upper,
            "width": upper - lower,
            "has_best": true_values[selection.is_tied].max() == true_values.max(),
            "tied": selection.is_tied.sum(),
        }


def measure_selection(run_count, nested_run_count):
    records = []
    for seed in range(run_count):
        for setting in SETTINGS:
            records += iter_selection_records(setting, seed, seed < nested_run_count)
        if seed % 10 == 9 or seed == run_count - 1:
            print(f"After {seed + 1} runs and {time.process_time():.0f} s:")
            print_selection_table(pd.DataFrame(records))


def print_selection_table(records):
    table = records.groupby("setting", sort=False).mean()
    # Biases are comparable across settings as fractions of the true error.
    errors = table["truth"].where(table["truth"] < 0, table["truth"] - 1).abs()
    for column in ("best_score", "selected", "nested", "width"):
        table[column] *= 100 / errors
    table = table.drop(columns="truth")
    table.loc["mean absolute"] = table.abs().mean()
    print(table.round(3).to_string(), flush=True)


def measure_forward(run_count, _):
    """Search on stretches of real series, and score the window after each."""
    model = Ridge(), {"alpha": np.logspace(-2, 3, 20)}
    for name, grid in [("ridge", model), ("tree", REGRESSION_TREE)]:
        for data_name in ("elecdemand", "hotel_rates"):
            rows = load_encoded(data_name)
            is_covered = []
            has_best = []
            for start in np.linspace(0, len(rows) - 700, run_count, dtype=int):
                train = rows.take(np.arange(start, start + 600))
                future = rows.take(np.arange(start + 600, start + 700))
                search = make_search(grid, SQUARED, TimeSeriesSplit(5))
                comparison = score_only(search, train.X, train.y)
                truth = score_on_others(grid, SQUARED, train, future)
                lower, upper = comparison.selected_risk.interval
                is_covered.append(
                    lower <= truth.risk[comparison.best_name].value <= upper
                )
                has_best.append(truth.best_name in comparison.tied_candidates)
            cells = [f"{np.mean(is_covered):.0%}", f"{np.mean(has_best):.0%}"]
            print_row(f"{data_name} {name}: covers, has best", cells)


def measure_stable(run_count, _):
    """Compare each rule's true error, and its churn between training samples."""
    print_row("", ["error", "stable", "churn", "stable"])
    for name, model, grid in STABLE_SETTINGS:
        test, pool = load_encoded(name).draw(1500, 0, n_others=10**6)
        predictions = defaultdict(list)
        for seed in range(run_count):
            train, _ = pool.draw(300, seed)
            scorer = make_bias_variance_scorer(
                "all", X=train.X, y=train.y, cv=5, n_resamples=10, random_state=seed
            )
            search = GridSearchCV(
                model, grid, scoring=scorer, cv=scorer.cv, refit=False
            )
            results = search.fit(train.X, train.y).cv_results_
            indices = {
                "best": results["mean_test_neg_model_error"].argmax(),
                "stable": select_most_stable(results),
            }
            for rule, index in indices.items():
                fitted = clone(model).set_params(**results["params"][index])
                predictions[rule].append(fitted.fit(train.X, train.y).predict(test.X))
        errors = []
        churns = []
        for values in map(np.array, predictions.values()):
            errors.append(compute_distance(values, test.y, test))
            pairs = np.triu_indices(len(values), 1)
            churns.append(compute_distance(values[pairs[0]], values[pairs[1]], test))
        label = f"{name} {type(model).__name__}"
        print_row(label, [f"{value:.4g}" for value in (*errors, *churns)])


def compute_distance(first, second, rows):
    """Return the fraction of labels that differ, or the mean squared difference."""
    return np.mean(first != second if rows.is_classification else (first - second) ** 2)


def measure_speed(*_):
    round_counts = [10, 20, 30, 40, 50]
    neighbors = {"n_neighbors": range(1, 40, 2)}
    forest = RandomForestRegressor(10, random_state=0), {"max_depth": [2, 4, 6, 8]}
    cases = [
        ("hotel_rates", 3000, RIDGE),
        ("CPS1988", 3000, RIDGE),
        ("wa_churn", 1000, LOGISTIC),
        ("hotel_rates", 1000, (KNeighborsRegressor(), neighbors)),
        (
            "CPS1988",
            1000,
            (HistGradientBoostingRegressor(), {"max_iter": round_counts}),
        ),
        ("CPS1988", 1000, (LGBMRegressor(verbose=-1), {"n_estimators": round_counts})),
        ("wa_churn", 1000, CLASS_TREE),
        ("CPS1988", 1000, forest),
    ]
    print_row("", ["search", "compare", "speedup"])
    for name, row_count, (model, grid) in cases:
        rows, _ = load(name).draw(row_count, 0)
        steps = pipeline(model, dense=not isinstance(model, Ridge))
        step_name = steps.steps[-1][0]
        search = GridSearchCV(steps, {f"{step_name}__{k}": v for k, v in grid.items()})
        times = [
            seconds(partial(function, rows.X, rows.y), 1, time.process_time)
            for function in (clone(search).fit, partial(score_only, search))
        ]
        cells = [*(f"{each:.2f}" for each in times), f"{times[0] / times[1]:.1f}"]
        print_row(f"{name} {row_count} {step_name}"[:36], cells)


if __name__ == "__main__":
    benchmarks = {
        "selection": measure_selection,
        "forward": measure_forward,
        "stable": measure_stable,
        "speed": measure_speed,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--nested-runs", type=int, default=100)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    benchmarks[arguments.benchmark](arguments.runs, arguments.nested_runs)
