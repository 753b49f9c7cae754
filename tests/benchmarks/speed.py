"""Time pipelines on real frames: python tests/benchmarks/speed.py [--help].

Each job runs on one core, in CPU time, beside the plain loop that it replaces. The
loop is timed on a few of its fits, and scaled up. speed_bare.py times bare models.
"""

import argparse
import time
import warnings
from collections import defaultdict
from functools import partial

import harness
import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.linear_model import (
    ElasticNet,
    Lasso,
    LinearRegression,
    LogisticRegression,
    Ridge,
)
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import skbv

REPLICATE_COUNT = 100
TIMED_FIT_COUNT = 6
LINEAR_TYPES = ElasticNet, LinearRegression, LogisticRegression, Ridge
FOLDS = KFold(3, shuffle=True, random_state=0)
measure_cpu_seconds = partial(harness.seconds, budget=0.3, clock=time.process_time)


def make_models(rows):
    if rows.is_classification:
        return {
            "logistic": LogisticRegression(),
            "SVC": SVC(),
            "tree": DecisionTreeClassifier(max_depth=6),
            "k-NN": KNeighborsClassifier(),
            "LightGBM": LGBMClassifier(n_jobs=1, verbose=-1),
        }
    return {
        "ridge": Ridge(),
        "least squares": LinearRegression(),
        "lasso": Lasso(0.003 * rows.y.std()),
        "elastic net": ElasticNet(0.01),
        "tree": DecisionTreeRegressor(max_depth=6),
        "k-NN": KNeighborsRegressor(),
        "LightGBM": LGBMRegressor(n_jobs=1, verbose=-1),
    }


def time_refit(model, train, test, draw_rows=None):
    """Return the mean time to select rows, fit a clone and predict, as a loop does."""
    rng = np.random.default_rng(0)
    draw_rows = draw_rows or (lambda rng: rng.integers(len(train), size=len(train)))

    def run_loop():
        for _ in range(TIMED_FIT_COUNT):
            rows = train.take(draw_rows(rng))
            clone(model).fit(rows.X, rows.y).predict(test.X)

    return measure_cpu_seconds(run_loop) / TIMED_FIT_COUNT


def run_function(model, train, test, **options):
    options = {"n_resamples": REPLICATE_COUNT, "random_state": 0} | options
    return skbv.bias_variance(model, train.X, train.y, test.X, test.y, **options)


def run_wrapper(model, train, test, **options):
    wrapper = skbv.BiasVarianceEstimator(model, oob=False, **options)
    return wrapper.fit(train.X, train.y).decompose_(test.X, test.y)


def time_decomposition(run, model, train, test):
    """The resamples decide whether an optimum passes its check, so use three seeds."""
    seeds = range(3 if isinstance(model[-1], LINEAR_TYPES) else 1)
    calls = [partial(run, model, train, test, random_state=seed) for seed in seeds]
    seconds = np.mean([measure_cpu_seconds(call) for call in calls])
    return seconds, REPLICATE_COUNT * time_refit(model, train, test)


def time_search(model, train, test):
    """Two imputers on three folds, each scored by its replicates' error."""
    grid = {"columntransformer__pipeline__simpleimputer__strategy": ["median", "mean"]}
    scorer = skbv.make_bias_variance_scorer(
        "error", X=train.X, y=train.y, cv=FOLDS, n_resamples=100, random_state=0
    )
    search = GridSearchCV(model, grid, scoring=scorer, cv=scorer.cv, refit=False)
    seconds = measure_cpu_seconds(lambda: search.fit(train.X, train.y))
    fold, held_out = map(train.take, next(FOLDS.split(train.X)))
    return seconds, 6 * (REPLICATE_COUNT + 1) * time_refit(model, fold, held_out)


def time_leave_one_out(model, train, test):
    train = train.take(np.arange(len(train) // 3))
    call = partial(skbv.leave_one_out_predict, model, train.X, train.y)

    def drop_one_row(rng):
        return np.delete(np.arange(len(train)), rng.integers(len(train)))

    refit_seconds = time_refit(model, train, train.take([0]), drop_one_row)
    return measure_cpu_seconds(call), len(train) * refit_seconds


def time_cross_validation(model, train, test):
    """The "cv" estimate with its interval, against one plain 10-fold run."""
    arguments = model, train.X, train.y
    call = partial(skbv.estimate_risk, *arguments, methods="cv", random_state=0)
    plain = partial(cross_val_score, *arguments, cv=10)
    return measure_cpu_seconds(call), measure_cpu_seconds(plain)


JOBS = {
    "function": partial(time_decomposition, run_function),
    "wrapper": partial(time_decomposition, run_wrapper),
    "search": time_search,
    "loo": time_leave_one_out,
    "cv": time_cross_validation,
}


def measure_speedups(jobs, model, train, test):
    """Return each job's speedup, and the wrapper's time over the function's."""
    if not isinstance(model[-1], LINEAR_TYPES):
        jobs = [job for job in jobs if job in ("function", "wrapper")]
    times = {job: JOBS[job](model, train, test) for job in jobs}
    ratios = {job: plain / seconds for job, (seconds, plain) in times.items()}
    if {"function", "wrapper"} <= times.keys():
        ratios["overhead"] = times["wrapper"][0] / times["function"][0]
    return ratios


def measure_agreement(model, train, test, seed):
    """Return each term's distance from that of refits, as a fraction of its tolerance.

    That is the Monte Carlo error, or 2% of the term if that is larger. The function or
    the wrapper counts, whichever is further off.
    """
    methods = ["auto", "brier"] if hasattr(model, "predict_proba") else ["auto"]
    count = 20 if isinstance(model[-1], SVC) else REPLICATE_COUNT
    options = {"n_resamples": count, "random_state": seed}
    wrapper, refits = (
        skbv.BiasVarianceEstimator(model, oob=False, algorithm=name, **options).fit(
            train.X, train.y
        )
        for name in ("auto", "refit")
    )
    distances = {}
    for method, prefix in zip(methods, ["", "Brier "], strict=False):
        results = [run_function(model, train, test, method=method, **options)]
        results.append(wrapper.decompose_(test.X, test.y, method=method))
        reference = refits.decompose_(test.X, test.y, method=method)
        for term in "bias", "variance":
            expected = getattr(reference, term)
            distance = max(abs(getattr(result, term) - expected) for result in results)
            tolerance = max(0.02 * expected, reference.monte_carlo_error[term], 1e-12)
            distances[prefix + term] = distance / tolerance
    return distances


def print_values(label, columns, values):
    cells = [
        f"{values[name]:.{2 if values[name] < 10 else 0}f}" if name in values else ""
        for name in columns
    ]
    harness.print_row(label, cells, 15)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sets", nargs="+", default=harness.REPORTING, help="also MORE or HARD"
    )
    parser.add_argument(
        "--models",
        nargs="+",
        default=["ridge", "least", "lasso", "elastic", "logistic"],
        help="also SVC, tree, k-NN or LightGBM",
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--rows", type=int, default=3000, help="training rows")
    parser.add_argument("--agreement", action="store_true", help="compare the terms")
    parser.add_argument("--seed", type=int, default=0, help="for the agreement")
    args = parser.parse_args()
    groups = {"MORE": harness.MORE_DEVELOPMENT + harness.MORE_REPORTING}
    groups["HARD"] = harness.HARD
    warnings.simplefilter("ignore")
    columns = [*args.jobs, "overhead"]
    if args.agreement:
        columns = ["bias", "variance", "Brier bias", "Brier variance"]
    harness.print_row("", columns, 15)
    by_model = defaultdict(list)
    for name in (each for word in args.sets for each in groups.get(word, [word])):
        rows = harness.load(name)
        row_count = min(args.rows, int(0.85 * len(rows)))
        train, test = rows.draw(row_count, 0, args.rows // 3)
        for label, last_step in make_models(train).items():
            if any(word in label for word in args.models):
                problem = harness.pipeline(last_step), train, test
                if args.agreement:
                    values = measure_agreement(*problem, args.seed)
                else:
                    values = measure_speedups(args.jobs, *problem)
                by_model[label].append(values)
                print_values(f"{name}, {len(train)}, {label}", columns, values)
    for summarize in np.min, np.median, np.max:
        for label, results in by_model.items():
            values = {key: summarize([r[key] for r in results]) for key in results[0]}
            print_values(f"{summarize.__name__}, {label}", columns, values)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
