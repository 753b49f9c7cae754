"""How often the cross-validated intervals cover a fitted model's true score.

Each run draws a training sample from a population, and takes the truth from its other
rows. The same fits give the intervals of single models and of paired differences.

Run: python tests/benchmarks/risk_coverage.py OUTPUT_DIRECTORY
That directory keeps each finished case, so that an interrupted run can resume.
"""

import sys
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Rows, load
from lightgbm import LGBMClassifier, LGBMRegressor
from optional import make_logistic
from scipy import optimize, stats
from scipy.special import expit, logit
from sklearn import set_config
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import average_precision_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skbv._metrics._resolve import resolve_metrics
from skbv._problem._problem import make_problem
from skbv._resampling._folds import make_shuffled_plan
from skbv._risk._cross_validation import cross_validate, predict_for_metrics
from skbv._risk._held_out import score_held_out
from skbv._risk._planning import plan_cross_validation

RUN_COUNT = 200
CONSERVATIVE_Z_RUN_COUNT = 20
MAIN_METRICS = ["squared_error", "zero_one", "brier", "roc_auc"]
BOOSTER = {"n_estimators": 20, "num_leaves": 4, "learning_rate": 0.2, "verbose": -1}
LEARNERS = {  # A regressor and a classifier.
    "linear": (Ridge(0.1), make_logistic(0.1, solver="newton-cholesky")),
    "shrunk": (Ridge(10), make_logistic(10, solver="newton-cholesky")),
    "5-NN": (KNeighborsRegressor(), KNeighborsClassifier()),
    "small tree": (
        DecisionTreeRegressor(max_depth=3, random_state=0),
        DecisionTreeClassifier(max_depth=3, random_state=0),
    ),
    "full tree": (
        DecisionTreeRegressor(random_state=0),
        DecisionTreeClassifier(random_state=0),
    ),
    "booster": (
        LGBMRegressor(n_jobs=1, **BOOSTER),
        LGBMClassifier(n_jobs=1, **BOOSTER),
    ),
}
CASES = [
    ("hpc_data", 200, ["5-NN", "small tree"]),
    ("lending_club", 500, ["shrunk", "5-NN"]),
    ("4 centers", 200, ["linear", "small tree"]),
    ("60 patients", 300, ["linear", "5-NN"]),
    ("hotel_rates", 300, ["shrunk", "5-NN", "small tree"]),
    ("CPS1988", 2000, ["linear", "small tree"]),
    ("Chem97 by school", 300, ["linear", "small tree"]),
    ("flchain", 300, ["linear", "booster"]),
    ("gaussian", 50, ["linear", "5-NN", "small tree"]),
    ("wa_churn", 300, ["linear", "shrunk", "full tree"]),
    ("CPS1988", 50, ["linear", "5-NN", "full tree"]),
    ("friedman", 100, ["linear", "booster"]),
]


def load_population(name):
    rng = np.random.default_rng(1)
    row_count = 40_000
    if name == "friedman":
        return Rows(*make_friedman1(row_count, noise=1, random_state=1), False)
    if name == "Chem97 by school":
        return load("Chem97", groups="school").encoded()
    if name not in ("gaussian", "4 centers", "60 patients"):
        rows = load(name).encoded()
        # Without its rarest dummies, a fit takes a fraction of the time.
        return Rows(
            rows.X[:, abs(rows.X).mean(0) > 0.03], rows.y, rows.is_classification
        )
    X = rng.normal(size=(row_count, 5))
    groups = None
    shifts = 0
    if name != "gaussian":
        groups = np.arange(row_count) // (50 if name == "4 centers" else 5)
        X += 0.5 * rng.normal(size=X.shape)[groups]
        shifts = 0.8 * rng.normal(size=row_count)[groups]
    y = rng.random(row_count) < expit(X[:, 0] - 0.7 * X[:, 1] + shifts - 0.5)
    return Rows(X, y.astype(int), True, groups)


def compute_auc(y, scores):
    return stats.mannwhitneyu(scores[y == 1], scores[y == 0]).statistic / (
        y.sum() * (1 - y).sum()
    )


def compute_true_scores(fitted, rows, within_groups):
    """Score the other rows, without skbv's own arithmetic."""
    y = rows.y
    if not rows.is_classification:
        f = fitted.predict(rows.X)
        return {
            "squared_error": np.mean((y - f) ** 2),
            "absolute_error": np.mean(abs(y - f)),
            "r2": 1 - np.mean((y - f) ** 2) / y.var(),
            "calibration_slope": np.polyfit(f, y, 1)[0],
        }
    p = np.zeros((len(y), y.max() + 1))
    p[:, fitted.classes_] = fitted.predict_proba(rows.X)
    labels = p.argmax(axis=1)
    squares = np.sum((p - np.eye(p.shape[1])[y]) ** 2, axis=1)
    scores = {"zero_one": np.mean(labels != y), "brier": squares.mean()}
    if p.shape[1] > 2:
        return scores
    scores["brier"] /= 2
    scores["f1"] = 2 * (labels @ y) / (labels.sum() + y.sum())
    scores["roc_auc"] = compute_auc(y, p[:, 1])
    scores["average_precision"] = average_precision_score(y, p[:, 1])
    if within_groups:
        del scores["average_precision"]
        table = pd.DataFrame({"y": y, "p": p[:, 1]}).groupby(rows.groups)
        positives = table.y.sum()
        sizes = table.y.size()
        rank_sums = (table.p.rank() * y).groupby(rows.groups).sum()
        concordant = rank_sums - positives * (positives + 1) / 2
        # Each group's AUC has the weight n1 n0 / n.
        information = positives * (sizes - positives) / sizes
        scores["roc_auc"] = (concordant / sizes).sum() / information.sum()
    if isinstance(fitted, LogisticRegression | LGBMClassifier):
        x = logit(p[:, 1].clip(1e-15, 1 - 1e-15))
        joint = make_logistic(1e-10, solver="newton-cholesky").fit(x[:, None], y)
        scores["calibration_slope"] = joint.coef_.item()
        scores["calibration_intercept"] = optimize.brentq(
            lambda shift: np.sum(y - expit(x + shift)), -50, 50
        )
    return scores


def draw_random_splits(units, candidates, test_size, count, rng):
    for _ in range(count):
        order = rng.permutation(candidates)
        parts = order[test_size:], order[:test_size]
        yield tuple(np.flatnonzero(np.isin(units, part)) for part in parts)


def score_random_splits(problem, plan, metrics, with_halves):
    """Score 25 random splits, and then 5 within each of 20 halves."""
    data = problem.data
    rng = np.random.default_rng(problem.options.seed)
    units = data.target.get_unit_codes()
    test_size = max(round(data.unit_count / 10), 1)
    splits = list(draw_random_splits(units, data.unit_count, test_size, 25, rng))
    for _ in range(10 if with_halves else 0):
        for half in np.array_split(rng.permutation(data.unit_count), 2):
            splits += draw_random_splits(units, half, test_size, 5, rng)
    splits = [  # A classifier needs two classes.
        (train, test) if np.ptp(data.y[train]) else splits[0] for train, test in splits
    ]
    results = [
        score_held_out(problem, metrics, predictions, by_split=True)
        for predictions in predict_for_metrics(
            problem, plan.with_splits(splits), metrics
        )
    ]
    return results, test_size / (data.unit_count - test_size)


def compute_baseline_intervals(scores, ratio, unrepeated):
    """Return the other intervals' centers and half widths."""
    standard_error = np.nanstd(scores[:25], ddof=1) * np.sqrt(1 / 25 + ratio)
    intervals = {
        "t": (np.nanmean(scores[:25]), stats.t.ppf(0.975, 24) * standard_error),
        "10-fold": (unrepeated.value, 1.96 * unrepeated.standard_error),
    }
    if len(scores) > 25:
        halves = np.nanmean(scores[25:].reshape(10, 2, 5), axis=2)
        variance = np.nanmean(np.diff(halves) ** 2) / 2
        intervals["Z"] = np.nanmean(scores[:5]), 1.96 * np.sqrt(variance)
    return intervals


def run_trial(rows, row_count, names, seed):
    sample, test_rows = rows.draw(row_count, seed, max(5000, 10 * row_count))
    estimators = [LEARNERS[name][rows.is_classification] for name in names]
    problem = make_problem(
        estimators, sample.X, sample.y, groups=sample.groups, random_state=seed
    )
    data = problem.data
    truths = [
        compute_true_scores(
            clone(estimator).fit(sample.X, sample.y), test_rows, data.unit_count <= 10
        )
        for estimator in estimators
    ]
    metrics = resolve_metrics(list(truths[0]), problem)
    plan = plan_cross_validation(problem, None, metrics)
    repeated = cross_validate(problem, plan, metrics, 0.95)
    single_repeat = make_shuffled_plan(data, problem.options.seed, 10, 1)
    unrepeated = cross_validate(problem, single_repeat, metrics, None)
    with_halves = seed < CONSERVATIVE_Z_RUN_COUNT
    by_split, ratio = score_random_splits(problem, plan, metrics, with_halves)
    indices = range(len(names))
    for m, metric in enumerate(metrics):
        for a, b in [*((a, None) for a in indices), *combinations(indices, 2)]:
            truth = truths[a].get(metric.name, np.nan)
            scores = by_split[a].scores[m].split_values
            estimate = repeated[a].get_estimate(m)
            naive = unrepeated[a].get_estimate(m)
            if b is not None:
                truth -= truths[b].get(metric.name, np.nan)
                scores = scores - by_split[b].scores[m].split_values
                estimate = repeated[a].get_difference(repeated[b], m)
                naive = unrepeated[a].get_difference(unrepeated[b], m)
            if np.isnan(truth):
                continue
            lower, upper = estimate.interval or (np.nan, np.nan)
            record = {
                "learner": names[a] if b is None else f"{names[a]} - {names[b]}",
                "is_pair": b is not None,
                "metric": metric.name,
                "bias": estimate.value - truth,
                "covers": lower <= truth <= upper,
                "wrong sign": lower > 0 > truth or upper < 0 < truth,
                "width": upper - lower,
            }
            for baseline, (center, half_width) in compute_baseline_intervals(
                scores, ratio, naive
            ).items():
                record[f"{baseline} covers"] = float(abs(center - truth) <= half_width)
                record[f"{baseline} width"] = 2 * half_width
            yield record


def print_summary(title, settings):
    print(f"\n{title}: {len(settings)} settings")
    for name in ("", "10-fold ", "t ", "Z "):
        coverage = settings[f"{name}covers"]
        width = settings[f"{name}width"]
        print(
            f"  {name or 'skbv':9} covers {coverage.mean():.1%}, at worst "
            f"{coverage.min():.1%}. Width: {(width / settings['Z width']).mean():.2f} "
            f"of Z's, {(width / settings['t width']).mean():.2f} of t's"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    set_config(assume_finite=True, skip_parameter_validation=True)
    output_directory = Path(sys.argv[1])
    tables = []
    output_directory.mkdir(exist_ok=True)
    for name, row_count, names in CASES:
        if not (path := output_directory / f"{name} {row_count}.csv").exists():
            rows = load_population(name)
            runs = (
                run_trial(rows, row_count, names, seed) for seed in range(RUN_COUNT)
            )
            pd.DataFrame([r for run in runs for r in run]).to_csv(path, index=False)
        tables.append(pd.read_csv(path).assign(data=name, rows=row_count))
    keys = ["is_pair", "metric", "data", "rows", "learner"]
    table = pd.concat(tables).groupby(keys).mean().reset_index()
    print(table.round(3).to_string(index=False))
    single = table[~table.is_pair]
    pairs = table[table.is_pair]
    print_summary("Single models", single[single.metric.isin(MAIN_METRICS)])
    for metric, settings in single.groupby("metric"):
        print_summary(metric, settings)
    print_summary("Differences", pairs := pairs[pairs.metric.isin(MAIN_METRICS)])
    print(f"  Significant with the wrong sign: {pairs['wrong sign'].mean():.2%}")
