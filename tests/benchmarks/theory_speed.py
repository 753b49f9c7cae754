"""Time the linear study, and ExactLinearClassifier beside e01loss.

Run with one thread: OMP_NUM_THREADS=1 python tests/benchmarks/theory_speed.py
"""

import time

import numpy as np
from e01loss.exact_classify01loss import exact_classify01loss_cell

from skbv.theory import ExactLinearClassifier, linear_bias

# The rows of Nedel'ko's first table, by number of features.
SIZES = {
    1: [3, 5, 10, 20, 50, 100],
    2: [4, 10, 20, 50, 100],
    3: [5, 10, 20, 50, 100],
    4: [6, 10, 20, 50],
    5: [7, 10, 20, 50],
}


def measure_time(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - start


def compute_table():
    return [linear_bias(d, N, random_state=0) for d in SIZES for N in SIZES[d]]


def solve_with_skbv(X, y):
    return ExactLinearClassifier().fit(X, y).n_errors_


def solve_with_e01loss(X, y):
    return int(exact_classify01loss_cell(X, y)[1])


def main():
    table, seconds = measure_time(compute_table)
    print(f"linear_bias: {len(table)} rows of 1000 trials in {seconds:.1f} s of CPU")
    print("Random labels, five data sets each; median CPU time")
    print("rows  features  skbv, s  e01loss, s  ratio  same minimum")
    rng = np.random.default_rng(0)
    for N, d in [(200, 2), (100, 3), (40, 4)]:
        problems = [(rng.random((N, d)), rng.choice([-1, 1], N)) for _ in range(5)]
        runs = np.array(
            [
                [measure_time(f, *p) for p in problems]
                for f in (solve_with_skbv, solve_with_e01loss)
            ]
        )
        fast, slow = np.median(runs[..., 1], axis=1)
        same = np.sum(runs[0, :, 0] == runs[1, :, 0])
        print(f"{N:4}{d:10}{fast:9.3f}{slow:12.3f}{slow / fast:7.0f}{same:9} of 5")


if __name__ == "__main__":
    main()
