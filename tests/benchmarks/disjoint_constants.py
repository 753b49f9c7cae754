"""Derive the constants of resampling="disjoint", and test whether each one pays.

Run with one thread: PYTHONPATH=tests python tests/benchmarks/disjoint_constants.py

The estimate is a function of a few measurements from each run. Those are cached in the
temporary directory, so only the first call fits models. The constants are fitted on
the development cases, and evaluated on those of accuracy.py.
"""

from functools import cache
from pathlib import Path
from tempfile import gettempdir
from unittest.mock import patch

import accuracy
import numpy as np
from harness import load, print_row
from sklearn.base import is_classifier
from sklearn.tree import DecisionTreeRegressor

from skbv import BiasVarianceEstimator
from skbv._decomposition.disjoint import _decomposer
from skbv._decomposition.disjoint._extrapolation import (
    BootstrapTraits,
    Constants,
    Means,
    make_extrapolation,
)

CACHE_DIRECTORY = Path(gettempdir()) / "skbv_disjoint_measurements"
# For a regressor, and for a classifier.
DEVELOPMENT_SETS = (
    ("friedman1", "Chem97", "Computers"),
    ("credit_data", "mlc_churn", "HI"),
)
DEVELOPMENT_LEARNERS = accuracy.LEARNERS | {
    "stump": (DecisionTreeRegressor(max_depth=1), "squared_error")
}
DEVELOPMENT_SIZES = (100, 300, 600)
GRID = np.arange(1, 41) / 20
FITTED_NAMES = ("regular_model_weight", "instability_start", "instability_width")
# The values that turn off each part of the estimate.
ABLATIONS = {
    "overlap slope": {"overlap_slope": 0},
    "variance floor": {"min_variance_ratio": 0},
    "regular model weight": {"regular_model_weight": 0},
    "instability ramp": {"instability_start": -1, "instability_width": 1},
}


@cache
def load_encoded(name):
    return load(name).encoded()


def make_generator(name):
    """Return a function that draws independent rows from a development set."""
    if name == "friedman1":
        return accuracy.friedman1
    rows = load_encoded(name)
    y = rows.y if rows.is_classification else rows.y / rows.y.std()

    def generate(row_count, seed):
        indices = np.random.default_rng(seed).choice(len(y), row_count, replace=False)
        return rows.X[indices], y[indices]

    return generate


def iter_development_cases():
    """Give each learner three data sets and three sizes, paired in rotation."""
    for shift, (learner, (model, method)) in enumerate(DEVELOPMENT_LEARNERS.items()):
        names = DEVELOPMENT_SETS[is_classifier(model)]
        sizes = np.roll(DEVELOPMENT_SIZES, shift).tolist()
        for name, row_count in zip(names, sizes, strict=True):
            yield learner, model, method, make_generator(name), row_count


def measure_case(model, method, generate, row_count, seed):
    """Return the true terms and each run's measurements, with and without test rows."""
    test = generate(accuracy.TEST_ROW_COUNT, seed)
    truths = accuracy.compute_true_terms(model, method, generate, row_count, test)
    runs = []
    for run in range(seed + 1, seed + 1 + accuracy.RUN_COUNT):
        wrapper = BiasVarianceEstimator(
            model, method=method, resampling="disjoint", random_state=run
        )
        function = _decomposer.make_extrapolation
        with patch.object(_decomposer, "make_extrapolation", wraps=function) as spy:
            wrapper.fit(*generate(row_count, run)).decompose_(*test)
        # The call for the test rows comes last, and its truth first.
        calls = [call.args for call in reversed(spy.call_args_list)]
        runs.append([np.hstack(arguments[:3]) for arguments in calls])
    return np.array([*truths.values()]), np.swapaxes(runs, 0, 1)


def load_measurements(name, cases):
    """Return the truth by (case, rows, term), and runs by (field, case, rows, run)."""
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    truths = []
    runs = []
    for index, (_, *case) in enumerate(cases):
        path = CACHE_DIRECTORY / f"{name}_{index}.npz"
        if not path.exists():
            truth, case_runs = measure_case(*case, seed=100 * index)
            np.savez(path, truth=truth, runs=case_runs)
        with np.load(path) as cached:
            truths.append(cached["truth"])
            runs.append(cached["runs"][:, : accuracy.RUN_COUNT])
    return np.array(truths), np.moveaxis(runs, -1, 0).copy()


def compute_errors(constants, measurements):
    """Return each case's relative root mean squared error, in percent."""
    truths, runs = measurements
    ends = np.cumsum([len(Means._fields), len(BootstrapTraits._fields), 2])
    means, traits, fractions, _ = np.split(runs, ends)
    means = Means(*means)
    estimator = make_extrapolation(
        means, BootstrapTraits(*traits), fractions, constants
    )
    terms = estimator.compute_terms(means)
    ratios = np.stack([terms.bias, terms.variance], axis=-1) / truths[:, :, None]
    return 100 * np.sqrt(np.mean((ratios - 1) ** 2, axis=2))


def fit_constants(measurements, fixed):
    """Minimize the mean error by coordinate descent on a grid, from 0.2 for each."""

    def compute_mean_error(constants):
        # Half of one nearest neighbor's loss is variance, which must count as unstable.
        if constants.instability_start + constants.instability_width >= 1 / 2:
            return np.inf
        return compute_errors(constants, measurements).mean()

    constants = Constants(**dict.fromkeys(FITTED_NAMES, 0.2) | fixed)
    previous = None
    while constants != previous:
        previous = constants
        for name in FITTED_NAMES:
            if name not in fixed:
                candidates = (constants._replace(**{name: float(v)}) for v in GRID)
                constants = min(candidates, key=compute_mean_error)
    return constants


def main():
    development = load_measurements("development", iter_development_cases())
    reporting = load_measurements("reporting", accuracy.iter_cases())
    fitted = fit_constants(development, {})
    print(fitted)
    variants = {"shipped": Constants(), "fitted": fitted}
    for name, fixed in ABLATIONS.items():
        variants[f"refitted without {name}"] = fit_constants(development, fixed)
    print_row("Mean error, %", ["development", "test rows", "held out"])
    for name, constants in variants.items():
        errors = [
            compute_errors(constants, development).mean(),
            *compute_errors(constants, reporting).mean(axis=(0, 2)),
        ]
        print_row(name, [f"{error:.2f}" for error in errors])


if __name__ == "__main__":
    main()
