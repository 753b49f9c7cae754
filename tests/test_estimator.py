import pickle

import numpy as np
import pytest
from joblib import parallel_config
from lightgbm import LGBMRegressor
from mlxtend.evaluate import bias_variance_decomp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import estimator_checks_generator

from skbv import BiasVarianceEstimator, Bootstrap, bias_variance, decompose
from skbv.datasets import make_noisy_classification, make_noisy_regression

X, y, _ = make_noisy_regression(80, random_state=0)
X_test, y_test, truth = make_noisy_regression(50, random_state=1)
C, labels, _ = make_noisy_classification(90, n_classes=3, random_state=0)
C_test, labels_test, _ = make_noisy_classification(50, n_classes=3, random_state=1)


def get_terms(result):
    return [result.error, result.noise, result.bias, result.variance]


CHECKS = [
    check
    for model in (
        DecisionTreeClassifier(),
        DecisionTreeRegressor(),
        LogisticRegression(),
        Ridge(),
        KNeighborsClassifier(),
        KNeighborsRegressor(),
    )
    for check in estimator_checks_generator(
        BiasVarianceEstimator(model, n_resamples=5, random_state=0)
    )
]


@pytest.mark.parametrize(
    ("estimator", "check"),
    CHECKS,
    ids=lambda value: getattr(value, "func", type(value)).__name__,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "data", "method", "loss"),
    [
        (Ridge(), (X, y, X_test, y_test), "squared_error", "mse"),
        (
            KNeighborsClassifier(),
            (C, labels, C_test, labels_test),
            "general",
            "0-1_loss",
        ),
    ],
)
def test_same_resamples_give_mlxtends_numbers(model, data, method, loss):
    rng, row_count = np.random.RandomState(3), len(data[0])
    splits = [(rng.choice(row_count, row_count), []) for _ in range(30)]
    actual = bias_variance(model, *data, method=method, resampling=splits, debias=False)
    expected = bias_variance_decomp(clone(model), *data, loss, 30, random_seed=3)
    assert_allclose(
        [actual.error, actual.bias, actual.variance], expected, rtol=0, atol=1e-12
    )


@pytest.mark.parametrize("method", ["kohavi_wolpert", "domingos", "brier", "log_loss"])
def test_out_of_bag_and_test_rows_equal_a_loop(method):
    plain = KNeighborsClassifier(7)
    model = BiasVarianceEstimator(plain, n_resamples=15, random_state=0).fit(C, labels)
    response = "predict_proba" if method in ("brier", "log_loss") else "predict"
    fits = [
        clone(plain).fit(C[rows], labels[rows]) for rows in model.estimators_samples_
    ]
    mask = np.array([~np.isin(np.arange(90), r) for r in model.estimators_samples_])
    for rows, features, observed, counted in [
        ((), C, labels, mask),
        ((C_test, labels_test), C_test, labels_test, None),
    ]:
        predictions = [getattr(fit, response)(features) for fit in fits]
        expected = decompose(
            observed, predictions, method=method, mask=counted, debias=True
        )
        one_call = bias_variance(
            plain, C, labels, *rows, method=method, n_resamples=15, random_state=0
        )
        assert_allclose(
            get_terms(model.decompose_(*rows, method=method)), get_terms(expected)
        )
        assert_allclose(get_terms(one_call), get_terms(expected))


@pytest.mark.parametrize(
    ("plain", "rows", "method"),
    [
        (DecisionTreeRegressor(), (X, y, X_test, y_test), "squared_error"),
        (KNeighborsClassifier(), (C, labels, C_test, labels_test), "brier"),
    ],
)
def test_disjoint_equals_the_function(plain, rows, method):
    options = {"resampling": "disjoint", "n_resamples": 40, "random_state": 0}
    model = BiasVarianceEstimator(plain, **options).fit(*rows[:2])
    assert_allclose(
        get_terms(model.decomposition_),
        get_terms(bias_variance(plain, *rows[:2], **options)),
    )
    for test in [(), rows[2:]]:
        expected = bias_variance(plain, *rows[:2], *test, method=method, **options)
        assert_allclose(
            get_terms(model.decompose_(*test, method=method)), get_terms(expected)
        )
    for name in ("predict_stability", "predict_aggregate", "predict_resamples"):
        with pytest.raises(ValueError, match="needs replicates of full size"):
            getattr(model, name)(rows[2])


def test_truth_separates_the_noise():
    result = bias_variance(Ridge(), X, y, X_test, y_test, truth=truth, random_state=0)
    assert result.noise == pytest.approx(np.mean((y_test - truth) ** 2))
    assert "includes noise" not in repr(result)


@pytest.mark.parametrize(
    "plain",
    [
        DecisionTreeRegressor(max_features=2, random_state=4),
        LGBMRegressor(n_estimators=5, colsample_bytree=0.3, n_jobs=1, verbose=-1),
    ],
)
def test_wrapping_does_not_change_predictions(plain):
    model = BiasVarianceEstimator(plain, n_resamples=3, random_state=0).fit(X, y)
    assert_array_equal(model.predict(X_test), clone(plain).fit(X, y).predict(X_test))


def test_aggregate_is_the_vote_or_the_mean():
    words = np.array(["c", "a", "b"])[labels]
    model = BiasVarianceEstimator(DecisionTreeClassifier(), n_resamples=10).fit(
        C, words
    )
    tallies = [
        np.unique(v, return_counts=True) for v in model.predict_resamples(C_test).T
    ]
    votes = [classes[counts.argmax()] for classes, counts in tallies]
    assert_array_equal(model.predict_aggregate(C_test), votes)
    model = BiasVarianceEstimator(Ridge(), n_resamples=4, algorithm="refit").fit(X, y)
    expected = np.mean(
        [replicate.predict(X_test) for replicate in model.estimators_], axis=0
    )
    assert_allclose(model.predict_aggregate(X_test), expected)


@pytest.mark.parametrize(("seed", "n_distinct"), [(None, 6), (7, 1)])
def test_only_unseeded_components_get_new_seeds(seed, n_distinct):
    plain = make_pipeline(StandardScaler(), DecisionTreeRegressor(random_state=seed))
    model = BiasVarianceEstimator(plain, n_resamples=6, algorithm="refit").fit(X, y)
    assert (
        len({replicate[-1].random_state for replicate in model.estimators_})
        == n_distinct
    )
    assert plain[-1].random_state == seed


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
@pytest.mark.parametrize("n_resamples", [12, "auto"])
def test_workers_do_not_change_the_result(backend, n_resamples, always_parallel):
    def run(n_jobs):
        model = BiasVarianceEstimator(
            DecisionTreeRegressor(max_features=1),
            n_resamples=n_resamples,
            n_jobs=n_jobs,
            random_state=0,
        ).fit(X, y)
        on_test = model.decompose_(X_test, y_test).to_dict()
        return model.decomposition_.to_dict(), on_test, model.predict(X_test)

    with parallel_config(backend=backend):
        np.testing.assert_equal(run(2), run(1))


@pytest.mark.parametrize("resampling", [ShuffleSplit(20), Bootstrap(20), "stratified"])
def test_the_calls_seed_reaches_an_unseeded_splitter(resampling):
    first, again, other = (
        bias_variance(SVC(), C, labels, resampling=resampling, random_state=seed).bias
        for seed in (0, 0, 1)
    )
    assert first == again != other


def test_auto_stops_within_a_standard_error_of_many_replicates():
    """That is the error with the training-set variance, as reported out of bag."""
    tree = DecisionTreeRegressor()
    many = bias_variance(tree, X, y, n_resamples=1000, random_state=0)
    few = [
        bias_variance(tree, X, y, n_resamples="auto", random_state=seed)
        for seed in range(1, 9)
    ]
    for term in ("error", "bias", "variance"):
        gaps = [getattr(each, term) - getattr(many, term) for each in few]
        assert np.sqrt(np.mean(np.square(gaps))) < many.standard_error[term]
    on_test_rows = bias_variance(
        tree, X, y, X_test, y_test, n_resamples="auto", random_state=0
    )
    assert 20 <= on_test_rows.n_resamples < 512
    # Out of bag, it goes on until a row has eight replicates on average.
    assert bias_variance(Ridge(), X, y, n_resamples="auto").n_resamples * 0.368 >= 8


@pytest.mark.parametrize("method", ["squared_error", "absolute_error"])
def test_small_rounds_give_the_same_result(method, monkeypatch):
    def run():
        options = {"method": method, "n_resamples": 9, "random_state": 0}
        model = BiasVarianceEstimator(Ridge(), **options).fit(X, y)
        one_call = bias_variance(Ridge(), X, y, X_test, y_test, **options)
        return get_terms(model.decompose_(X_test, y_test)) + get_terms(one_call)

    expected = run()
    monkeypatch.setattr("skbv._engine._engine.ROUND_ELEMENT_COUNT", 100)
    monkeypatch.setattr("skbv._engine._stored.ROUND_ELEMENT_COUNT", 100)
    assert_allclose(run(), expected)


@pytest.mark.parametrize("algorithm", ["auto", "refit"])
def test_a_fitted_estimator_pickles_without_the_training_rows(algorithm):
    model = BiasVarianceEstimator(Ridge(), n_resamples=5, algorithm=algorithm).fit(X, y)
    stored = pickle.dumps(model)
    assert X[3, 3].tobytes() not in stored
    model.decompose_(method="absolute_error")
    assert pickle.dumps(model) == stored
    assert pickle.loads(stored).decompose_().bias == model.bias_


def test_a_wrapper_is_resampled_as_its_model():
    wrapped = BiasVarianceEstimator(Ridge())
    actual, plain = (bias_variance(m, X, y, random_state=0) for m in (wrapped, Ridge()))
    assert (actual.bias, actual.algorithm) == (plain.bias, plain.algorithm)


def test_verbose_shows_progress(capsys):
    bias_variance(SVC(), C, labels, n_resamples=5)
    assert not capsys.readouterr().err
    bias_variance(SVC(), C, labels, n_resamples=5, verbose=1)
    assert "5/5" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "domingos"}, "is for classifiers, but Ridge is a regressor"),
        ({"method": "all"}, "Choose one of 'auto'"),
        ({"n_resamples": 1}, "at least 2; got n_resamples=1"),
        ({"resampling": "boot"}, "resampling='boot' is unknown"),
        ({"resampling": 5}, "resampling=5 is unknown"),
        ({"resampling": "stratified"}, "needs classes"),
        ({"resampling": "disjoint", "risk": "oob"}, "needs replicates of full size"),
        ({"resampling": KFold()}, "variance cannot be measured out of bag"),
        ({"resampling": [([0, 999], [1])] * 2}, "positions among 80 rows"),
        ({"algorithm": "fast"}, "algorithm='fast' is unknown"),
        ({"risk": "kfold"}, "risk='kfold' is unknown"),
        ({"risk": "oob", "n_resamples": 0}, "at least 2; got n_resamples=0"),
    ],
)
def test_invalid_options_are_named(options, message):
    model = BiasVarianceEstimator(Ridge(), **options)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert not hasattr(model, "estimator_")


def test_invalid_calls_of_decompose_are_named():
    model = BiasVarianceEstimator(SVC(), n_resamples=3, oob=False).fit(C, labels)
    with pytest.raises(TypeError, match="as in method='domingos'"):
        model.decompose_("domingos")
    with pytest.raises(ValueError, match="oob=False"):
        model.decompose_()
    with pytest.raises(ValueError, match="needs predict_proba, which SVC"):
        model.decompose_(C_test, labels_test, method="brier")
    with pytest.raises(ValueError, match="y has 49 rows, but 50"):
        model.decompose_(C_test, labels_test[1:])
