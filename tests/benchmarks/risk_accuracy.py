"""The error of each risk estimate against true risk, and its intervals' coverage.

Run: python tests/benchmarks/risk_accuracy.py
"""

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from skbv import estimate_risk

TRIAL_COUNT = 200
METHODS = ("empirical", "loo", "oob", "632", "632+", "optimism", "capacity")
LEARNERS = {
    "logistic": LogisticRegression(),
    "5-NN": KNeighborsClassifier(),
    "depth-2 tree": DecisionTreeClassifier(max_depth=2, random_state=0),
    "full tree": DecisionTreeClassifier(random_state=0),
}
SEPARATIONS = {"overlapping": 1.0, "separated": 3.0}  # Between the classes' means.


def draw_sample(row_count, separation, rng):
    """Return two Gaussian classes in five features, and the probability of class 1."""
    y = rng.integers(2, size=row_count)
    X = rng.normal(size=(row_count, 5))
    X[:, :2] += (y[:, None] - 0.5) * separation / np.sqrt(2)
    return X, y, expit(separation * X[:, :2].sum(axis=1) / np.sqrt(2))


def run_trial(model, row_count, separation, seed):
    rng = np.random.default_rng(seed)
    X, y, _ = draw_sample(row_count, separation, rng)
    X_new, _, probabilities = draw_sample(5000, separation, rng)
    risk = np.abs(clone(model).fit(X, y).predict(X_new) - probabilities).mean()
    report = estimate_risk(model, X, y, methods=METHODS, random_state=seed)
    return [
        (estimate.value - risk, estimate.standard_error) for estimate in report.values()
    ]


if __name__ == "__main__":
    print("learner, classes, rows", *METHODS, "loo covers", "oob covers", sep=", ")
    for name, model in LEARNERS.items():
        for overlap, separation in SEPARATIONS.items():
            for row_count in (50, 200):
                trials = (
                    delayed(run_trial)(model, row_count, separation, s)
                    for s in range(TRIAL_COUNT)
                )
                deviations, standard_errors = np.transpose(
                    Parallel(n_jobs=-1)(trials), (2, 0, 1)
                )
                rmse = np.sqrt(np.mean(deviations**2, axis=0))
                covered = np.mean(np.abs(deviations) <= 1.96 * standard_errors, axis=0)[
                    1:3
                ]
                columns = [f"{v:.3f}" for v in rmse] + [f"{v:.0%}" for v in covered]
                print(name, overlap, row_count, *columns, sep=", ", flush=True)
