"""How often an interval would cover the true risk around each of the other estimates.

Each gets the standard error of the cross-validated estimate, and Wilson's interval.

Run: python tests/benchmarks/risk_other_intervals.py
"""

import warnings

import numpy as np
from harness import print_row
from risk_accuracy import LEARNERS, TRIAL_COUNT, draw_sample
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier

from skbv import estimate_risk
from skbv._metrics._intervals import make_interval

METHODS = ("cv", "loo", "oob", "632+", "optimism")
LEARNERS = LEARNERS | {"1-NN": KNeighborsClassifier(1)}
CASES = [  # The learner, the class separation, and the number of rows.
    ("logistic", 1.0, 200),
    ("depth-2 tree", 1.0, 50),
    ("5-NN", 3.0, 1000),
    ("1-NN", 2.0, 1000),
]


def run_trial(model, separation, row_count, seed):
    rng = np.random.default_rng(seed)
    X, y, _ = draw_sample(row_count, separation, rng)
    X_new, _, probabilities = draw_sample(5000, separation, rng)
    risk = np.abs(clone(model).fit(X, y).predict(X_new) - probabilities).mean()
    report = estimate_risk(model, X, y, methods=METHODS, random_state=seed)
    error = report["cv"].standard_error
    for estimate in report.values():
        lower, upper = make_interval(estimate.value, error, row_count, 0, (0, 1), 0.95)
        yield lower <= risk <= upper


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_row("learner, separation, rows", METHODS)
    for name, separation, row_count in CASES:
        is_covered = [
            list(run_trial(LEARNERS[name], separation, row_count, s))
            for s in range(TRIAL_COUNT)
        ]
        print_row(
            f"{name}, {separation}, {row_count}",
            [f"{s:.1%}" for s in np.mean(is_covered, 0)],
        )
