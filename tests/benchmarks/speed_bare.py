"""Time each fast path against refits: python tests/benchmarks/speed_bare.py [--help].

Jobs run on one core, in CPU time. A refit job is timed on a few fits, and scaled up.
"""

import argparse
import time
import tracemalloc
import warnings
from functools import partial

import harness
import numpy as np
from mlxtend.evaluate import bias_variance_decomp
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, make_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import skbv

REPLICATE_COUNT = 100
TIMED_FIT_COUNT = 4
measure_cpu_seconds = partial(harness.seconds, budget=0.5, clock=time.process_time)


def load_satimage(model):
    data = skbv.datasets.load_satimage()
    encode = partial(np.searchsorted, np.unique(data.y_train))  # For mlxtend.
    return data.X_train, encode(data.y_train), data.X_test, encode(data.y_test)


def load_scaled_cancer(model):
    X, y = load_breast_cancer(return_X_y=True)
    return scale(X), y, None, None


def simulate(row_count, feature_count, model):
    """Return training rows, and a quarter as many test rows."""
    shape = {"n_samples": row_count + row_count // 4, "n_features": feature_count}
    if is_classifier(model):
        X, y = make_classification(**shape, n_redundant=0, flip_y=0.1, random_state=1)
    else:
        X, y = make_regression(**shape, noise=10, random_state=1)
    if isinstance(model, MultinomialNB):
        X = np.floor(np.exp(X))
    return X[:row_count], y[:row_count], X[row_count:], y[row_count:]


def time_replicates(run, fast_count):
    """Return the seconds for 100 replicates, with fast paths and without."""
    fast = partial(run, n_resamples=fast_count, random_state=0)
    refits = partial(fast, n_resamples=TIMED_FIT_COUNT, algorithm="refit")
    return (
        measure_cpu_seconds(fast) * REPLICATE_COUNT / fast_count,
        measure_cpu_seconds(refits) * REPLICATE_COUNT / TIMED_FIT_COUNT,
    )


def time_decomposition(model, data, fast_count=REPLICATE_COUNT):
    return time_replicates(partial(skbv.bias_variance, model, *data), fast_count)


def time_curve(name, values, model, data, fast_count=REPLICATE_COUNT):
    options = {"param_name": name, "param_range": values, "resampling": "bootstrap"}
    run = partial(skbv.bias_variance_curve, model, *data, **options)
    return time_replicates(run, fast_count)


def time_leave_one_out(model, data):
    X, y, _, _ = data
    fast = measure_cpu_seconds(partial(skbv.leave_one_out_predict, model, X, y))
    refit = measure_cpu_seconds(lambda: clone(model).fit(X[1:], y[1:]).predict(X[:1]))
    return fast, len(y) * refit


def time_mlxtend(model, data):
    loss = "0-1_loss" if is_classifier(model) else "mse"
    peer = partial(bias_variance_decomp, clone(model), *data, loss, 10, random_seed=0)
    return measure_cpu_seconds(peer) * REPLICATE_COUNT / 10


def make_jobs():
    """Return, by name, a model, a function that gives its data, and a timer."""
    small, medium, large = (
        partial(simulate, *shape) for shape in [(2000, 20), (10000, 50), (50000, 30)]
    )
    one_by_one = partial(time_decomposition, fast_count=TIMED_FIT_COUNT)
    alphas = np.logspace(-2, 3, 20).tolist()
    over_k = partial(time_curve, "n_neighbors", list(range(1, 41, 2)))
    over_stages = partial(time_curve, "n_estimators", [*range(2, 21, 2)], fast_count=4)
    over_last_alpha = partial(time_curve, "ridge__alpha", alphas, fast_count=4)
    scaled_logistic = make_pipeline(StandardScaler(), LogisticRegression())
    jobs = {
        "ridge, 10000 x 50": (Ridge(), medium, time_decomposition),
        "lasso, 10000 x 50": (Lasso(), medium, time_decomposition),
        "scaled logistic, 10000 x 50": (scaled_logistic, medium, time_decomposition),
        "k-NN, 10000 x 50": (KNeighborsClassifier(), medium, time_decomposition),
        "Gaussian NB, 50000 x 30": (GaussianNB(), large, time_decomposition),
        "multinomial NB, 50000 x 30": (MultinomialNB(), large, time_decomposition),
        "Bernoulli NB, 50000 x 30": (BernoulliNB(), large, time_decomposition),
        "tree, Satimage": (DecisionTreeClassifier(), load_satimage, one_by_one),
        "SVC, Satimage": (SVC(), load_satimage, one_by_one),
        "SVR, 2000 x 20": (SVR(), small, one_by_one),
        "curve over alpha": (Ridge(), small, partial(time_curve, "alpha", alphas)),
        "curve over k": (KNeighborsClassifier(), small, over_k),
        "curve over stages": (
            GradientBoostingRegressor(max_depth=2),
            partial(simulate, 500, 10),
            over_stages,
        ),
        "curve over alpha after PCA": (
            make_pipeline(PCA(20), Ridge()),
            medium,
            over_last_alpha,
        ),
    }
    for model in (
        Ridge(),
        Lasso(),
        LogisticRegression(),
        KNeighborsClassifier(),
        GaussianNB(),
        KernelRidge(kernel="rbf"),
    ):
        jobs[f"leave-one-out, {type(model).__name__}"] = (
            model,
            small,
            time_leave_one_out,
        )
    svc = SVC(gamma="auto")
    return jobs | {"leave-one-out, SVC": (svc, load_scaled_cancer, time_leave_one_out)}


def print_peak_memory():
    for model in (Ridge(), Lasso(), GaussianNB()):
        X, y, X_test, y_test = simulate(4_000_000, 5, model)
        tracemalloc.start()
        skbv.bias_variance(model, X[:2000], y[:2000], X_test, y_test)
        print(f"{model}, 10^6 test rows: {tracemalloc.get_traced_memory()[1] >> 20} MB")
        tracemalloc.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs that name one")
    parser.add_argument("--memory", action="store_true", help="measure memory instead")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.memory:
        return print_peak_memory()
    harness.print_row("", ["skbv, s", "refits, s", "ratio", "mlxtend, s"])
    for name, (model, load_data, time_job) in make_jobs().items():
        if not args.words or any(word in name for word in args.words):
            data = load_data(model)
            fast, refits = time_job(model, data)
            cells = [f"{fast:.3f}", f"{refits:.2f}", f"{refits / fast:.1f}"]
            if getattr(time_job, "func", time_job) is time_decomposition:
                cells.append(f"{time_mlxtend(model, data):.2f}")
            harness.print_row(name, cells)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
