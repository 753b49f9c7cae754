import numpy as np
import pytest
from entry_points import ENTRY_POINTS, Case
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from skbv import (
    BiasVarianceEstimator,
    bias_variance,
    compare,
    cross_validate_bias_variance,
    estimate_risk,
)

rng = np.random.default_rng(0)
LEVELS = np.arange(60)[:, None] % 3
LEVELS[17] = 7
y = LEVELS[:, 0] + rng.normal(size=60)
X = rng.normal(size=(60, 2))
STRICT = make_pipeline(OneHotEncoder(), Ridge())
ON_TRAINING_ROWS = [
    e
    for e in ENTRY_POINTS
    if e.__name__ in ("run_wrapper", "run_bias_variance", "run_risk_scorer")
]


@pytest.mark.parametrize("entry_point", ON_TRAINING_ROWS)
@pytest.mark.parametrize("encoder", [OneHotEncoder(), OrdinalEncoder()])
def test_a_row_that_redraws_would_drop_is_named(encoder, entry_point):
    case = Case(make_pipeline(encoder, Ridge()), LEVELS, y, None, None)
    with pytest.raises(ValueError, match=r"(?s)row 17 is held out.*handle_unknown"):
        entry_point(case)


@pytest.mark.parametrize(
    ("model", "target", "advice"),
    [
        (LogisticRegression(), np.arange(60) == 17, "A class is rare"),
        (CategoricalNB(), np.arange(60) % 2, "min_categories"),
    ],
)
def test_other_causes_get_their_own_advice(model, target, advice):
    with pytest.raises(
        ValueError, match=rf"row 17 is held out.*{advice}"
    ) as error_info:
        bias_variance(model, LEVELS, target, n_resamples=20, random_state=0)
    assert "handle_unknown" not in str(error_info.value)


def test_a_group_that_redraws_would_drop_is_named():
    levels = np.where(np.arange(60) // 3 == 4, 7, np.arange(60) % 2)[:, None]
    with pytest.raises(ValueError, match="row 12 is held out"):
        bias_variance(STRICT, levels, y, groups=np.arange(60) // 3, random_state=0)


def test_test_rows_allow_training_rows_never_held_out():
    rows = LEVELS, y, LEVELS[10:20], y[10:20] + 1
    result = bias_variance(STRICT, *rows, n_resamples=10, random_state=0)
    assert result.n_redraws > 0 == result.n_left_out
    assert "unknown categories" in " ".join(result.notes)


class RandomlyFailingRegressor(DummyRegressor):
    def __init__(self, error=ValueError):
        super().__init__()
        self.error = error

    def fit(self, X, y):
        if len(np.unique(y)) % 3 == 1:
            raise self.error("random failure")
        return super().fit(X, y)


@pytest.mark.parametrize(
    "error", [NameError, AttributeError, TypeError, KeyError, IndexError]
)
def test_a_programming_error_is_not_redrawn(error):
    with pytest.raises(error, match="random failure"):
        bias_variance(
            RandomlyFailingRegressor(error), X, y, n_resamples=20, random_state=0
        )


def test_redraw_note_names_cause_without_irrelevant_advice():
    options = {"n_resamples": 6, "random_state": 0}
    rows = RandomlyFailingRegressor(), X, y
    for result in [
        bias_variance(*rows, **options),
        estimate_risk(*rows, methods="oob", **options),
    ]:
        (note,) = [note for note in result.notes if "drawn again" in note]
        assert note.endswith(
            f"{result.n_redraws}. The cause was ValueError: random failure."
        )
    with pytest.warns(UserWarning, match="The cause was ValueError: random failure"):
        assert cross_validate_bias_variance(*rows, **options)["n_redraws"].any()


def test_too_few_rows_name_remedy():
    with pytest.raises(ValueError, match=r"30 resamples in a row.*needs more rows"):
        bias_variance(KNeighborsRegressor(40), X, y, resampling="subsample")


def test_failed_resamples_are_redrawn_for_all_models(always_parallel):
    labels = np.isin(np.arange(60), [5, 17])
    options = {"n_resamples": 30, "resampling": "bootstrap", "random_state": 0}
    model = BiasVarianceEstimator(LogisticRegression(), **options).fit(X, labels)
    assert all(labels[rows].any() for rows in model.estimators_samples_)
    splits = [(rows, np.arange(60)) for rows in model.estimators_samples_]
    bayes = GaussianNB(var_smoothing=0.1)
    expected = bias_variance(bayes, X, labels, resampling=splits)
    models = {"bayes": bayes, "logistic": LogisticRegression()}
    result = compare(models, X, labels, n_jobs=2, **options)["bayes"]
    assert_allclose(result.variance, expected.variance)
    assert result.n_redraws == model.decomposition_.n_redraws > 0


def test_persistent_failures_name_remedy():
    few = {"n_resamples": 4, "random_state": 0}
    with pytest.raises(ValueError, match=r"(?s)30 resamples in a row.*handle_unknown"):
        bias_variance(STRICT, X, y, **few)
    with pytest.raises(ValueError, match=r"(?s)cannot be redrawn.*handle_unknown"):
        estimate_risk(STRICT, X, y, methods="loo")
    wrapper = BiasVarianceEstimator(STRICT, oob=False, **few).fit(X, y)
    with pytest.raises(ValueError, match=r"(?s)cannot predict these.*handle_unknown"):
        wrapper.decompose_(X, y)


def test_a_model_that_fails_on_all_rows_raises_its_own_error():
    with pytest.raises(ValueError, match=r"^The 'alpha' parameter of Ridge"):
        bias_variance(Ridge(alpha=-1), X, y)
    with pytest.raises(ValueError, match=r"^Input X contains NaN"):
        bias_variance(Ridge(), X * np.nan, y)
