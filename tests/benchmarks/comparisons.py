"""How often ``compare``'s interval covers the true difference of two fitted models.

Run with one thread: OMP_NUM_THREADS=1 python tests/benchmarks/comparisons.py
"""

import warnings

import numpy as np
from harness import load, print_row
from optional import make_logistic
from risk_coverage import LEARNERS
from scipy import stats
from sklearn import set_config
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GroupShuffleSplit,
    ShuffleSplit,
    StratifiedShuffleSplit,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from skbv import compare

RUN_COUNT = 100
T_INTERVAL_RUN_COUNT = 20
SPLIT_COUNT = 25
MODELS = LEARNERS | {  # A regressor and a classifier.
    "plain": (Ridge(0.01), make_logistic(1 / 1000, solver="newton-cholesky")),
    "ridge": (Ridge(10), make_logistic(1 / 0.3, solver="newton-cholesky")),
    "15-NN": (KNeighborsRegressor(15), KNeighborsClassifier(15)),
}
SQUARED = "neg_mean_squared_error"
BRIER = "neg_brier_score"
SETTINGS = [
    ("rotterdam", 100, "plain", "ridge", "accuracy"),
    ("rotterdam", 100, "plain", "ridge", BRIER),
    ("flchain", 100, "plain", "ridge", "roc_auc"),
    ("flchain", 300, "ridge", "small tree", "accuracy"),
    ("wa_churn", 200, "5-NN", "full tree", "accuracy"),
    ("wa_churn", 200, "ridge", "15-NN", BRIER),
    ("hpc_data", 200, "5-NN", "small tree", "accuracy"),
    ("CPS1988", 60, "plain", "ridge", SQUARED),
    ("CPS1988", 300, "5-NN", "15-NN", SQUARED),
    ("CPS1988", 1000, "ridge", "small tree", SQUARED),
    ("hotel_rates", 300, "ridge", "full tree", SQUARED),
    ("Chem97 by school", 300, "ridge", "small tree", SQUARED),
]


def compute_corrected_t_width(models, sample, metric, seed):
    """Return the width of Nadeau and Bengio's paired interval."""
    splitter = StratifiedShuffleSplit if sample.is_classification else ShuffleSplit
    splitter = splitter if sample.groups is None else GroupShuffleSplit
    cv = splitter(SPLIT_COUNT, test_size=0.1, random_state=seed)
    first, second = (
        cross_val_score(
            model, sample.X, sample.y, groups=sample.groups, scoring=metric, cv=cv
        )
        for model in models
    )
    error = np.std(first - second, ddof=1) * np.sqrt(1 / SPLIT_COUNT + 1 / 9)
    return 2 * stats.t.ppf(0.975, SPLIT_COUNT - 1) * error


def run_trial(models, rows, row_count, metric, seed):
    """Return the coverage, a significant wrong sign, and the two intervals' widths."""
    sample, test_rows = rows.draw(row_count, seed)
    first, second = (
        get_scorer(metric)(
            clone(model).fit(sample.X, sample.y), test_rows.X, test_rows.y
        )
        for model in models
    )
    comparison = compare(
        dict(enumerate(models)),
        sample.X,
        sample.y,
        groups=sample.groups,
        metric=metric,
        resampling="bootstrap",  # The terms play no part in the risk.
        n_resamples=4,
        random_state=seed,
    )
    lower, upper = comparison.risk_difference(0, 1).interval
    truth = first - second
    widths = np.nan, np.nan
    if seed < T_INTERVAL_RUN_COUNT:
        widths = upper - lower, compute_corrected_t_width(models, sample, metric, seed)
    return lower <= truth <= upper, lower > 0 > truth or upper < 0 < truth, *widths


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    set_config(assume_finite=True, skip_parameter_validation=True)
    print_row("", ["covers", "wrong sign", "width / t"])
    table = []
    for name, row_count, *names, metric in SETTINGS:
        source, _, groups = name.partition(" by ")
        rows = load(source, groups or None).encoded()
        models = [MODELS[each][rows.is_classification] for each in names]
        runs = [
            run_trial(models, rows, row_count, metric, seed)
            for seed in range(RUN_COUNT)
        ]
        coverage, sign_error_rate, width, t_width = np.nanmean(runs, axis=0)
        table.append([coverage, sign_error_rate, width / t_width])
        print(f"{name}, {row_count} rows, {metric}")
        print_row("  " + " less ".join(names), np.round(table[-1], 3))
    for summary in (np.mean, np.min, np.max):
        print_row(summary.__name__, summary(table, axis=0).round(3))
