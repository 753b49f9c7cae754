"""Time the batching of tasks beside joblib: python tests/benchmarks/pool.py."""

from unittest.mock import patch

from harness import load, print_row, seconds
from sklearn.linear_model import BayesianRidge
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.parallel import Parallel, delayed

import skbv
from skbv._engine._pool import WorkerPool, run_batch


def leave_to_joblib(pool, function, tasks):
    parallel = Parallel(pool.n_jobs, prefer="threads" if pool.threads else None)
    return parallel(delayed(run_batch)(function, [task]) for task in tasks)


if __name__ == "__main__":
    rows = load("CPS1988").encoded()
    print_row("100 replicates, two workers", ["skbv, s", "joblib, s"])
    for model, n_rows in [
        (BayesianRidge(), 100),
        (BayesianRidge(), 20_000),
        (DecisionTreeRegressor(), 100),
        (DecisionTreeRegressor(), 5000),
    ]:
        train, _ = rows.draw(n_rows, seed=0)

        def run(model=model, train=train):
            skbv.bias_variance(model, train.X, train.y, n_jobs=2, random_state=0)

        with patch.object(WorkerPool, "_run_batches", leave_to_joblib):
            run()  # Start the workers.
            theirs = seconds(run)
        print_row(f"{model}, {n_rows} rows", [f"{seconds(run):.3f}", f"{theirs:.3f}"])
