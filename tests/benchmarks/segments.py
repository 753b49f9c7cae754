"""How often find_segments finds errors injected into real data, and nothing else.

Run: python tests/benchmarks/segments.py [offsets] [random_regions] [thin_regions]
[false_alarms] [errors] [disjoint] [speed]
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from harness import load, print_row, seconds
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skbv import BiasVarianceEstimator, bias_variance, decompose

REPLICATE_COUNT = 24
REGIONS = [
    ("CPS1988", "education > 14 and region == 'south'"),
    ("CPS1988", "experience > 30 and smsa == 'yes'"),
    ("hotel_rates", "lead_time > 150 and stays_in_week_nights > 4"),
    ("ames", "Gr_Liv_Area > 1700 and Year_Built <= 1975"),
    ("elecdemand", "Temperature <= 12 and WorkDay == 0"),
]


def draw_rows(data, sizes, seed):
    """Return random row indices, for each size."""
    order = np.random.default_rng(seed).permutation(len(data))
    return np.split(order, np.cumsum(sizes))[:-1]


def find_rank(segments, region, sign):
    """Return the rank of the region among the segments, or 0 if it is not there.

    A segment must overlap it by over half their union, and show the injected bias.
    """
    for rank, found in enumerate(segments.values(), start=1):
        overlap = (found.mask & region).sum() / (found.mask | region).sum()
        if overlap > 0.5 and found.cause == "bias" and not found.signed_bias * sign > 0:
            return rank
    return 0


def format_ranks(ranks):
    return f"{np.mean(np.equal(ranks, 1)):.0%} / {np.mean(np.greater(ranks, 0)):.0%}"


def predict_ridge_replicates(data, X, seed):
    """Return test rows, the replicates' predictions, and their signed RMSE."""
    train, test = draw_rows(data, [900, 2000], seed)
    model = BiasVarianceEstimator(
        Ridge(), n_resamples=REPLICATE_COUNT, random_state=seed
    )
    replicates = model.fit(X[train], data.y[train]).predict_resamples(X[test])
    return (
        test,
        replicates,
        (-1) ** seed * np.sqrt(decompose(data.y[test], replicates).error),
    )


def find_offset_rank(data, test, replicates, region, offset):
    result = decompose(data.y[test] + offset * region[test], replicates[:, : len(test)])
    return find_rank(result.find_segments(data.X.iloc[test]), region[test], offset)


def report_offsets(n_runs=50):
    """Add 2 or 3 root mean squared errors to the targets in a region, for ridge."""
    print_row("first / listed", ["share", "offset 2", "offset 3"], 14)
    for name, rule in REGIONS:
        data = load(name)
        ranks = []
        X = data.encoded().X
        region = data.X.eval(rule).to_numpy()
        for seed in range(n_runs):
            test, replicates, unit = predict_ridge_replicates(data, X, seed)
            ranks.append(
                [
                    find_offset_rank(data, test, replicates, region, k * unit)
                    for k in (2, 3)
                ]
            )
        cells = map(format_ranks, np.transpose(ranks))
        print_row(name, [f"{region.mean():.0%}", *cells, f"  {rule}"], 14)


def draw_condition(column, rng):
    if column.isna().mean() > 0.05 and rng.random() < 0.5:
        return column.isna().to_numpy()
    if column.dtype.kind in "if":
        cut = column.quantile(rng.uniform(0.1, 0.9))
        return (column > cut if rng.random() < 0.5 else column <= cut).to_numpy()
    labels = rng.permutation(column.dropna().unique().tolist())
    return column.isin(labels[: rng.integers(1, 4)]).to_numpy()


def draw_region(X, rng, fraction_bounds=(0.05, 0.2)):
    """Draw conditions on two columns, of which each drops a third of the other's."""
    while True:
        names = rng.choice(X.columns, 2, replace=False)
        first, second = (draw_condition(X[name], rng) for name in names)
        fraction = np.mean(first & second)
        if (
            fraction_bounds[0]
            < fraction
            < min(fraction_bounds[1], 2 / 3 * min(first.mean(), second.mean()))
        ):
            return first & second


def report_random_regions(n_runs=40):
    """Inject an offset in a new region in each run, under harder conditions too."""
    settings = ["offset 2", "offset 1", "small region", "300 rows", "out of bag"]
    print_row("first / listed", settings, 14)
    for name in ["CPS1988", "hotel_rates", "ames", "elecdemand"]:
        data = load(name)
        ranks = []
        X = data.encoded().X
        for seed in range(n_runs):
            rng = np.random.default_rng(seed)
            test, replicates, unit = predict_ridge_replicates(data, X, seed)
            region = draw_region(data.X, rng)
            small = draw_region(data.X, rng, (0.015, 0.04))
            y = data.y + 3 * unit * region
            result = bias_variance(
                Ridge(),
                X[test],
                y[test],
                n_resamples=REPLICATE_COUNT,
                random_state=seed,
            )
            out_of_bag = result.find_segments(data.X.iloc[test])
            ranks.append(
                [
                    find_offset_rank(data, test, replicates, region, 2 * unit),
                    find_offset_rank(data, test, replicates, region, unit),
                    find_offset_rank(data, test, replicates, small, 2 * unit),
                    find_offset_rank(data, test[:300], replicates, region, 2 * unit),
                    find_rank(out_of_bag, region[test], unit),
                ]
            )
        print_row(name, map(format_ranks, np.transpose(ranks)), 14)
    print_row("80% get the rarest class", ["zero-one", "Brier"], 14)
    for name in ["wa_churn", "flchain", "lending_club", "hpc_data"]:
        data = load(name)
        ranks = []
        X = data.encoded().X
        for seed in range(n_runs):
            rng = np.random.default_rng(seed)
            train, test = draw_rows(data, [900, 2000], seed)
            model = BiasVarianceEstimator(
                LogisticRegression(), n_resamples=REPLICATE_COUNT, random_state=seed
            ).fit(X[train], data.y[train])
            region = draw_region(data.X, rng)[test]
            is_changed = region & (rng.random(len(test)) < 0.8)
            y = np.where(is_changed, data.y.max(), data.y[test])
            results = [
                model.decompose_(X[test], y, method=m) for m in ("auto", "brier")
            ]
            frame = data.X.iloc[test]
            ranks.append(
                [find_rank(r.find_segments(frame), region, 1) for r in results]
            )
        print_row(name, map(format_ranks, np.transpose(ranks)), 14)


SPARSE_REGIONS = [
    ("ames", "Gr_Liv_Area > 1900"),
    ("hotel_rates", "historical_adr > 120"),
    ("elecdemand", "Temperature > 22"),
    ("CPS1988", "experience < 4"),
    ("ames", "Year_Built < 1940"),
    ("hotel_rates", "historical_adr < 55"),
    ("hotel_rates", "2016.5 < arrival_date_num < 2016.67"),
    ("elecdemand", "Temperature > 19"),
    ("elecdemand", "Temperature < 11"),
]


def draw_sparse_sample(data, region, pool, n_kept, noise, seed):
    """Return training rows, of which ``n_kept`` are in the region, and targets."""
    rng = np.random.default_rng(seed)
    train = rng.choice(pool, 600, replace=False)
    train = np.delete(train, np.flatnonzero(region[train])[n_kept:])
    errors = rng.normal(0, noise * data.y.std(), len(train))
    return train, data.y[train] + region[train] * errors


def evaluate_region(truth, X, region):
    """Say by the true terms, without the search, whether the region should be found.

    It is the worst if a shallow tree of the true errors has its worst leaf mostly in
    the region, with at least twice the error of the other rows.
    """
    errors = truth.pointwise["error"]
    tree = DecisionTreeRegressor(max_depth=3, min_samples_leaf=0.02, random_state=0)
    means = tree.fit(X, errors).predict(X)
    worst = means == means.max()
    is_worst = region[worst].mean() > 0.5 and means.max() >= 2 * errors[~worst].mean()
    rest, inside = truth.by(region).values()
    fraction = (inside.variance - rest.variance) / (inside.error - rest.error)
    return [f"{inside.error / rest.error:.1f}", is_worst, f"{fraction:.0%}"]


def report_thin_regions(n_runs=40, reference_count=100):
    """Leave a full tree few training rows in a region, and evaluate on test rows.

    With ``noise``, the targets of those few rows also get errors of that many standard
    deviations. The first three columns are the truth over new training sets.
    """
    truths = ["error ratio", "is worst", "variance"]
    print_row("", [*truths, "first, %", "as variance", "listed, %", "as variance"])
    for n_kept, noise, regions in [(20, 3, REGIONS), (6, 0, SPARSE_REGIONS)]:
        for name, rule in regions:
            data = load(name)
            tree = DecisionTreeRegressor(random_state=0)
            X = data.encoded().X
            region = data.X.eval(rule).to_numpy()
            test, pool = draw_rows(data, [2000, len(data) - 2000], seed=0)
            samples = [
                draw_sparse_sample(data, region, pool, n_kept, noise, seed)
                for seed in range(n_runs + reference_count)
            ]
            reference_predictions = [
                tree.fit(X[r], y).predict(X[test]) for r, y in samples[n_runs:]
            ]
            truth = decompose(data.y[test], reference_predictions, debias=True)
            hits = []
            for seed, (train, y) in enumerate(samples[:n_runs]):
                rows = X[train], y, X[test], data.y[test]
                result = bias_variance(
                    tree, *rows, n_resamples=REPLICATE_COUNT, random_state=seed
                )
                segments = result.find_segments(data.X.iloc[test])
                causes = [
                    found.cause if region[test][found.mask].mean() > 0.5 else ""
                    for found in segments.values()
                ]
                first = next(iter(causes), "")
                listed = next(filter(None, causes), "")
                hits.append([first != "", first == "variance"])
                hits[-1] += [listed != "", listed == "variance"]
            cells = evaluate_region(truth, X[test], region[test])
            cells += [f"{100 * fraction:.0f}" for fraction in np.mean(hits, axis=0)]
            print_row(f"{name}, noise {noise}", [*cells, f"  {rule}"])


def report_false_alarms(n_runs=100):
    """Search where no segment's error differs.

    Either real columns are shuffled against the rows, or the model and the search both
    get three columns of random numbers, so that neighbors' errors are dependent. That
    is done out of bag, and on 2,000 test rows.
    """
    print_row("a segment is reported, %", ["shuffled", "random", "test rows"])
    wages = load("CPS1988", raw_target=True)
    schools = load("Chem97", "school")
    for label, data, n_rows, model in [
        ("hotel_rates", load("hotel_rates"), 1000, Ridge(100)),
        ("CPS1988", load("CPS1988"), 300, KNeighborsRegressor()),
        ("CPS1988", load("CPS1988"), 1000, DecisionTreeRegressor()),
        ("raw wages", wages, 1000, Ridge()),
        ("raw wages", wages, 1000, DecisionTreeRegressor()),
        ("wa_churn", load("wa_churn"), 1000, LogisticRegression()),
        ("flchain", load("flchain"), 1000, DecisionTreeClassifier()),
        ("hpc_data", load("hpc_data"), 500, DecisionTreeClassifier(max_depth=4)),
        ("weighted", load("CPS1988"), 1000, Ridge()),
        ("by school", schools, 1000, Ridge()),
        ("weighted, by school", schools, 1000, DecisionTreeRegressor()),
    ]:
        encoded = data.encoded()
        alarms = np.zeros(3)
        for seed in range(n_runs):
            rows, test = encoded.draw(n_rows, seed, 2000)
            rng = np.random.default_rng(seed)
            frame = data.draw(n_rows, seed)[0].X
            shuffled = frame.iloc[rng.permutation(len(rows))]
            random = rng.random((len(rows), 3))
            unseen = rng.random((len(test), 3))
            for index, (arrays, columns) in enumerate(
                [
                    ((rows.X, rows.y), shuffled),
                    ((random, rows.y), random),
                    ((random, rows.y, unseen, test.y), unseen),
                ]
            ):
                weights = rng.lognormal(size=len(columns))
                result = bias_variance(
                    model,
                    *arrays,
                    groups=rows.groups,
                    sample_weight=weights if "weighted" in label else None,
                    n_resamples=REPLICATE_COUNT,
                    random_state=seed,
                )
                alarms[index] += bool(result.find_segments(columns))
        label = f"{label} {n_rows} {type(model).__name__}"
        print_row(label, (100 * alarms / n_runs).round())


def report_errors(n_runs=100):
    """Print how often a segment's out-of-bag terms cover their means over data sets."""
    terms = ["error", "bias", "variance", "signed_bias"]
    print_row("covered, %", terms)
    for name, column, models in [
        ("CPS1988", "region", [Ridge(), DecisionTreeRegressor()]),
        ("wa_churn", "contract", [LogisticRegression(), DecisionTreeClassifier()]),
    ]:
        data = load(name)
        X = data.encoded().X
        labels = data.X[column].to_numpy()
        for model in models:
            found = []
            for seed in range(n_runs):
                (rows,) = draw_rows(data, [400], seed)
                result = bias_variance(
                    model, X[rows], data.y[rows], n_resamples=50, random_state=seed
                )
                frame = result.by(labels[rows]).to_frame()
                found.append(
                    [frame[terms], frame[[f"{t}_standard_error" for t in terms]]]
                )
            values, widths = np.moveaxis(found, 1, 0)
            covered = abs(values - values.mean(axis=0)) <= 1.96 * widths
            print_row(
                f"{name} {type(model).__name__}",
                (100 * covered.mean(axis=(0, 1))).round(),
            )


def report_disjoint(n_runs=20, n_rows=400):
    """Compare segments under "disjoint" with the truth from 200 new training sets.

    Each cell is the largest relative error, over segments, of the mean over runs.
    """
    terms = ["error", "bias", "variance"]
    print_row("off by at most, %", [*terms, "bootstrap's"], 14)
    for name, segment, models in [
        (
            "CPS1988",
            lambda X: pd.qcut(X.experience, 4),
            [Ridge(), KNeighborsRegressor(), DecisionTreeRegressor()],
        ),
        (
            "hotel_rates",
            lambda X: pd.qcut(X.historical_adr, 4),
            [Ridge(10), KNeighborsRegressor(), DecisionTreeRegressor()],
        ),
        (
            "wa_churn",
            lambda X: X.contract,
            [LogisticRegression(), DecisionTreeClassifier()],
        ),
    ]:
        data = load(name)
        X = data.encoded().X
        y = data.y
        labels = segment(data.X)
        (test,) = draw_rows(data, [2000], seed=0)
        others = np.setdiff1d(np.arange(len(y)), test)
        rng = np.random.default_rng(0)
        samples = [rng.choice(others, n_rows, replace=False) for _ in range(200)]
        for model in models:
            replicates = [
                model.fit(X[rows], y[rows]).predict(X[test]) for rows in samples
            ]
            truth = decompose(y[test], replicates, debias=True).by(labels.iloc[test])
            worst = {}
            for scheme in ("disjoint", "bootstrap"):
                frames = [
                    bias_variance(
                        model,
                        X[rows],
                        y[rows],
                        X[test],
                        y[test],
                        resampling=scheme,
                        n_resamples=50,
                        random_state=seed,
                    )
                    .by(labels.iloc[test])
                    .to_frame()[terms]
                    for seed, rows in enumerate(samples[:n_runs])
                ]
                ratios = np.mean(frames, axis=0) / truth.to_frame()[terms].to_numpy()
                worst[scheme] = [f"{v:.0f}" for v in 100 * abs(ratios - 1).max(axis=0)]
            cells = [*worst["disjoint"], " / ".join(worst["bootstrap"])]
            print_row(f"{name} {type(model).__name__}", cells, 14)


def report_speed(n_rows=10**6):
    """Time the search on a million rows of 20 columns of real hotel bookings."""
    data = load("hotel_rates")
    residuals = data.y - Ridge().fit(X := data.encoded().X, data.y).predict(X)
    rng = np.random.default_rng(0)
    rows = rng.integers(len(data), size=n_rows)
    result = decompose(residuals[rows], rng.normal(size=(4, n_rows)))
    mixed = data.X.iloc[rows, :20]
    numbers = mixed.apply(lambda column: pd.factorize(column)[0] + rng.random(n_rows))
    for kind, X in [("numbers and text", mixed), ("floats", numbers.to_numpy())]:
        duration = seconds(lambda X=X: result.find_segments(X), clock=time.process_time)
        print_row(kind, [f"{duration:.1f} s", f"{len(result.find_segments(X))} found"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        "offsets": report_offsets,
        "random_regions": report_random_regions,
        "thin_regions": report_thin_regions,
        "false_alarms": report_false_alarms,
        "errors": report_errors,
        "disjoint": report_disjoint,
        "speed": report_speed,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
