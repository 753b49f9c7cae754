"""Optimism-corrected AUC, Brier score and slope against R's rms: values and time.

It needs Rscript with the rms package. Both get the same rows and the same resamples.

Run: python tests/benchmarks/risk_rms.py
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import print_row, seconds
from optional import make_logistic
from sklearn.datasets import load_breast_cancer

from skbv import estimate_risk

ROW_COUNT = RESAMPLE_COUNT = 200
METRICS = ["roc_auc", "brier", "calibration_slope"]
# validate draws with sample(), so for the values that is replaced by given rows.
SCRIPT = """
suppressMessages(library(rms))
rows <- read.table("rows.txt")
drawn <- as.matrix(read.table("resamples.txt")) + 1
fit <- lrm(V1 ~ ., rows, x=TRUE, y=TRUE)
times <- replicate(5, sum(system.time(validate(fit, B=nrow(drawn)))[1:2]))
curve_times <- replicate(5, sum(system.time(calibrate(fit, B=nrow(drawn)))[1:2]))
count <- 0
given <- predab.resample
environment(given) <- list2env(
  list(sample=function(...) drawn[count <<- count + 1, ]), parent=asNamespace("rms"))
assignInNamespace("predab.resample", given, "rms")
table <- validate(fit, B=nrow(drawn))
stopifnot(count == nrow(drawn))
table["Dxy", ] <- table["Dxy", ] / 2 + c(0.5, 0.5, 0.5, 0, 0.5, 0)
cat(min(times), min(curve_times),
    format(t(table[c("Dxy", "B", "Slope"), 1:5]), digits=10))
"""


def make_sample():
    X, y = load_breast_cancer(return_X_y=True)
    resamples = np.random.RandomState(7).randint(
        ROW_COUNT, size=(RESAMPLE_COUNT, ROW_COUNT)
    )
    return X[::2, [1, 4, 8, 9, 11]][:ROW_COUNT], y[::2][:ROW_COUNT], resamples


def compute_validation_table(X, y, resamples):
    """Return rms's five columns for each metric."""
    report = estimate_risk(
        make_logistic(0, solver="newton-cholesky", tol=1e-8),
        X,
        y,
        methods=["empirical", "optimism"],
        metric=METRICS,
        resampling=[(rows, np.arange(len(y))) for rows in resamples],
    )
    pairs = [(report["empirical", m].value, report["optimism", m]) for m in METRICS]
    return np.array(
        [
            [apparent, e.training_score, e.test_score, e.optimism, e.value]
            for apparent, e in pairs
        ]
    )


def compute_table_and_curve(X, y):
    """Return what validate and calibrate give, and the estimate of cv too."""
    report = estimate_risk(
        make_logistic(0, solver="newton-cholesky", tol=1e-8),
        X,
        y,
        methods=["empirical", "cv", "optimism"],
        metric=METRICS,
        n_resamples=RESAMPLE_COUNT,
    )
    return report, report.compute_calibration_curve()


if __name__ == "__main__":
    X, y, resamples = make_sample()
    with tempfile.TemporaryDirectory() as directory:
        np.savetxt(Path(directory, "rows.txt"), np.column_stack([y, X]))
        np.savetxt(Path(directory, "resamples.txt"), resamples, "%d")
        Path(directory, "validate.R").write_text(SCRIPT)
        output = subprocess.check_output(["Rscript", "validate.R"], cwd=directory)
    rms_seconds, rms_curve_seconds, *rms_values = map(float, output.split())
    table = compute_validation_table(X, y, resamples)
    print_row("", ["original", "training", "test", "optimism", "corrected"])
    for metric, *tables in zip(
        METRICS, table, np.reshape(rms_values, (3, 5)), strict=True
    ):
        for library, values in zip(["skbv", "rms"], tables, strict=True):
            print_row(f"{metric}, {library}", [f"{value:.6f}" for value in values])
    skbv_seconds = seconds(
        lambda: compute_validation_table(X, y, resamples), 2, time.process_time
    )
    print(f"CPU seconds: skbv {skbv_seconds:.3f}, rms {rms_seconds:.3f}")
    both_seconds = seconds(lambda: compute_table_and_curve(X, y), 2, time.process_time)
    rms_seconds += rms_curve_seconds
    print(f"With the curve: skbv {both_seconds:.3f}, rms {rms_seconds:.3f}")
