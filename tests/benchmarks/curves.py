"""Check the curves, and the terms over new training sets, against real populations.

Run with one thread: OMP_NUM_THREADS=1 python tests/benchmarks/curves.py [PART ...]

The parts are "parameters", "sizes", "terms", "ensembles", "stopping" and "wild_rows".
With --development, they use data sets on which the recipe was chosen.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from accuracy import SCHEMES, fit, residuals
from harness import load, pipeline, preprocessing, print_row
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import sem
from sklearn import set_config
from sklearn.base import clone
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from skbv import bias_variance, bias_variance_curve, bias_variance_learning_curve

ROW_COUNT = 300
SIZES = (30, 75, 150, 225, 300)
NAMES = ("hotel_rates", "CPS1988", "wa_churn")
if "--development" in sys.argv:
    NAMES = ("Chem97", "credit_data", "mlc_churn")
QUIET = {"verbose": -1, "n_jobs": 1}
# A regressor and a classifier of each kind.
MODELS = {
    "k-NN": (KNeighborsRegressor(), KNeighborsClassifier()),
    "tree": (DecisionTreeRegressor(), DecisionTreeClassifier()),
    "ridge": (Ridge(), LogisticRegression(solver="newton-cholesky")),
    "LightGBM": (LGBMRegressor(**QUIET), LGBMClassifier(**QUIET)),
    "XGBoost": (XGBRegressor(n_jobs=1), XGBClassifier(n_jobs=1)),
    "histogram boosting": (
        HistGradientBoostingRegressor(),
        HistGradientBoostingClassifier(),
    ),
    "forest": (
        RandomForestRegressor(20, max_features="sqrt"),
        RandomForestClassifier(20),
    ),
}
GRIDS = {
    "n_neighbors": [1, 2, 4, 8, 16, 32],
    "max_depth": [2, 4, 8, None],
    "alpha": [0.1, 1, 10, 100, 1000],
    "C": [10, 1, 0.1, 0.01],
}
# From scikit-learn 1.10 on, logistic regression takes alpha = 1 / C.
LOGISTIC_ALPHAS = [0.1, 1, 10, 100]


def iter_cases(kinds, encode=True, names=NAMES):
    for name in names:
        rows = load(name).encoded() if encode else load(name)
        for kind in kinds:
            yield f"{kind}, {name}", MODELS[kind][rows.is_classification], rows


def compute_true_terms(models, rows, row_count, batch_count=30, test=None):
    """Return each batch's bias and variance for each model, by the default method.

    A batch is 8 training sets that share no rows. Each one encodes a frame again.
    """
    method = "kohavi_wolpert" if rows.is_classification else "squared_error"
    batches = []
    for batch in range(batch_count):
        pool, test_rows = rows.draw(8 * row_count, 10_000 + batch, 1500)
        test_rows = test or test_rows
        replicate_residuals = []
        for index, part in enumerate(np.split(np.arange(len(pool)), 8)):
            sample = pool.take(part)
            X = sample.X
            X_test = test_rows.X
            if isinstance(X, pd.DataFrame):
                encoder = preprocessing(dense=True).fit(X)
                X = encoder.transform(X)
                X_test = encoder.transform(X_test)
            if np.ptp(sample.y):
                fitted = [fit(m, X, sample.y, 8 * batch + index) for m in models]
                replicate_residuals.append(
                    [residuals(m, method, X_test, test_rows.y) for m in fitted]
                )
        variance = np.var(replicate_residuals, axis=0, ddof=1).sum(axis=2).mean(axis=1)
        error = np.square(replicate_residuals).sum(axis=3).mean(axis=(0, 2))
        batches.append(np.transpose([error - variance, variance]))
    return np.array(batches)


def estimate_terms(function, model, rows, sample_count, test=(), **options):
    """Return bias and variance from each of several training samples."""
    estimates = []
    for seed in range(sample_count):
        sample, _ = rows.draw(ROW_COUNT, seed, 0)
        result = function(
            model, sample.X, sample.y, *test, random_state=seed, **options
        )
        estimates.append(np.transpose([result.bias, result.variance]))
    return np.array(estimates)


def print_curve(label, values, estimates, batches):
    """Print each term's error and noise, and whether it moves as the truth does."""
    print_row(label, values, 11)
    mean = estimates.mean(axis=0)
    truth = batches.mean(axis=0)
    noise = np.hypot(sem(estimates), sem(batches)) / truth
    true_steps = np.diff(np.log(truth), axis=0)
    is_wrong = (np.diff(mean, axis=0) * true_steps < 0) & (abs(true_steps) > 0.05)
    for term, name in enumerate(["bias", "variance"]):
        pairs = zip((mean / truth - 1)[:, term], noise[:, term], strict=True)
        cells = [
            f"{error:+.0%} ±{standard_error:.0%}" for error, standard_error in pairs
        ]
        if is_wrong[:, term].any():
            cells.append(" wrong direction")
        print_row(f"  {name}", cells, 11)
    print_row("  true variance / error", (truth[:, 1] / truth.sum(axis=1)).round(3), 11)


def benchmark_parameters(sample_count=20):
    print(f"\nPipelines on frames: error of the mean over {sample_count} samples")
    for label, model, rows in iter_cases(["k-NN", "tree", "ridge"], encode=False):
        name = next(name for name in GRIDS if name in model.get_params())
        values = GRIDS[name]
        if name == "alpha" and rows.is_classification:
            values = LOGISTIC_ALPHAS
        estimator = pipeline(model, dense=True)
        grid = {
            "param_name": f"{estimator.steps[-1][0]}__{name}",
            "param_range": values,
        }
        estimates = estimate_terms(
            bias_variance_curve, estimator, rows, sample_count, **grid
        )
        variants = [clone(model).set_params(**{name: value}) for value in values]
        batches = compute_true_terms(variants, rows, ROW_COUNT)
        print_curve(f"{label}: {name}", values, estimates, batches)


def benchmark_sizes(sample_count=30):
    print(f"\nLearning curves: error of the mean over {sample_count} samples")
    for label, model, rows in iter_cases(["k-NN", "tree", "ridge"]):
        estimates = estimate_terms(
            bias_variance_learning_curve, model, rows, sample_count
        )
        batches = np.hstack([compute_true_terms([model], rows, size) for size in SIZES])
        print_curve(f"{label}: rows", SIZES, estimates, batches)


def benchmark_terms(sample_count=8):
    print("\nRelative root mean squared error of the two terms, with 1,000 test rows")
    print_row("", SCHEMES)
    table = []
    for label, model, rows in iter_cases(["k-NN", "tree", "ridge"]):
        test, rest = rows.draw(1000, 0, len(rows))
        truth = compute_true_terms([model], rest, ROW_COUNT, test=test).mean(axis=0)
        arguments = bias_variance, model, rest, sample_count, (test.X, test.y)
        estimates = [
            estimate_terms(*arguments, resampling=scheme) for scheme in SCHEMES
        ]
        table.append(
            np.sqrt(np.mean((estimates / truth - 1) ** 2, axis=1)).mean(axis=1)
        )
        print_row(label, [f"{error:.1%}" for error in table[-1]])
    print_row("mean", [f"{error:.1%}" for error in np.mean(table, axis=0)])


def benchmark_ensembles(sample_count=8):
    print(f"\nError of the mean over {sample_count} samples of {ROW_COUNT} rows")
    print_row("", [f"{s}: {term}" for s in SCHEMES for term in ("bias", "var.")], 16)
    for label, model, rows in iter_cases(["LightGBM", "forest"]):
        truth = compute_true_terms([model], rows, ROW_COUNT, batch_count=12).mean(
            axis=0
        )
        arguments = bias_variance, model, rows, sample_count
        estimates = [
            estimate_terms(*arguments, resampling=s, n_resamples="auto")
            for s in SCHEMES
        ]
        errors = np.mean(estimates, axis=1) / truth - 1
        print_row(label, [f"{error:+.0%}" for error in errors.ravel()], 16)


def benchmark_stopping():
    print('\n3,000 rows, held out: "auto" less 300 fits, in standard errors')
    terms = ("error", "bias", "variance")
    print_row("", ["scheme", "fits", *terms])
    kinds = ["LightGBM", "XGBoost", "histogram boosting", "forest"]
    for label, model, rows in iter_cases(kinds, names=NAMES[1:]):
        sample, _ = rows.draw(3000, 0)
        run = partial(bias_variance, model, sample.X, sample.y, random_state=0)
        for scheme in SCHEMES:
            auto, many = (run(resampling=scheme, n_resamples=n) for n in ("auto", 300))
            differences = [
                (getattr(auto, t) - getattr(many, t)) / auto.standard_error[t]
                for t in terms
            ]
            print_row(
                label, [scheme, auto.n_resamples, *(f"{g:+.2f}" for g in differences)]
            )


def benchmark_outliers(sample_count=30):
    """Diamonds has a few rows whose measurements contradict each other."""
    frame = load("diamonds").X
    rows = load("diamonds").encoded()
    volume = frame.x * frame.y * frame.z / frame.carat
    is_outlier = (
        (abs(volume / volume.median() - 1) > 0.15)
        | (abs(frame.y / frame.x - 1) > 0.1)
        | (abs(200 * frame.z / (frame.x + frame.y) - frame.depth) > 3)
    ).to_numpy()
    print(f"\nRidge on diamonds: {len(rows)} rows, {is_outlier.sum()} outliers")
    grid = {"param_name": "alpha", "param_range": GRIDS["alpha"]}
    variants = [Ridge(alpha) for alpha in GRIDS["alpha"]]
    inliers = rows.take(~is_outlier)
    test, rest = rows.draw(len(rows) // 2, 0, len(rows))
    for label, population, evaluated, arguments in [
        ("all rows, held out", rows, rows, ()),
        ("without the outliers, held out", inliers, inliers, ()),
        ("all rows, half of them test rows", rest, test, (test.X, test.y)),
    ]:
        estimates = estimate_terms(
            bias_variance_curve, Ridge(), population, sample_count, arguments, **grid
        )
        batches = compute_true_terms(variants, population, ROW_COUNT, test=evaluated)
        print_curve(label, GRIDS["alpha"], estimates, batches)


if __name__ == "__main__":
    set_config(assume_finite=True, skip_parameter_validation=True)
    parts = {
        "parameters": benchmark_parameters,
        "sizes": benchmark_sizes,
        "terms": benchmark_terms,
        "ensembles": benchmark_ensembles,
        "stopping": benchmark_stopping,
        "wild_rows": benchmark_outliers,
    }
    for name in [arg for arg in sys.argv[1:] if arg != "--development"] or parts:
        parts[name]()
