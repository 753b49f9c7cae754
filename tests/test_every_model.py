"""Every classifier and regressor passes through the wrapper, and is not changed."""

import warnings

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from optional import make_optional_cases
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import all_estimators, get_tags
from xgboost import XGBClassifier

from skbv import BiasVarianceEstimator

rng = np.random.default_rng(0)
X = rng.random((90, 3))
NUMBERS = 1 + X @ [1, 2, 3] + rng.random(90)
LABELS = (np.median(NUMBERS) < NUMBERS).astype(int)
# The model must be seeded to be compared, and small to be quick.
SETTINGS = {
    "random_state": 0,
    "n_estimators": 3,
    "max_iter": 20,
    "n_components": 1,
    "max_subpopulation": 50,
    "cv": 2,
}
# It takes only multi-label targets, which skbv does not support.
MULTI_LABEL = {"ClassifierChain", "MultiOutputClassifier"}


def iter_models():
    for task, inner in [("classifier", LogisticRegression()), ("regressor", Ridge())]:
        for name, kind in all_estimators(task):
            if name.startswith(("Voting", "Stacking")):
                yield kind([("inner", inner)])
            elif name not in MULTI_LABEL:
                try:
                    yield kind(inner) if name == "SelfTrainingClassifier" else kind()
                except TypeError:
                    yield kind(inner)
    yield XGBClassifier(subsample=0.7)
    yield LGBMClassifier(colsample_bytree=0.5, min_child_samples=3, verbose=-1)
    yield from make_optional_cases(
        "catboost",
        lambda catboost: [
            catboost.CatBoostClassifier(
                iterations=3, verbose=0, allow_writing_files=False
            )
        ],
    )
    yield from make_optional_cases(
        "imblearn",
        lambda imblearn: [imblearn.ensemble.BalancedRandomForestClassifier()],
    )


# scikit-learn lists estimators that it has deprecated too.
with warnings.catch_warnings(action="ignore", category=FutureWarning):
    MODELS = list(iter_models())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_wrapper_matches_model_and_ignores_n_jobs(model, always_parallel):
    own = model.get_params(deep=False)
    model = clone(model).set_params(**{k: v for k, v in SETTINGS.items() if k in own})
    tags = get_tags(model)
    features = X if tags.input_tags.two_d_array else X[:, 0]
    target = LABELS if is_classifier(model) else NUMBERS
    if not tags.target_tags.single_output or type(model).__name__ == "RegressorChain":
        target = np.column_stack([target, X[:, 0]])
    if "Pursuit" in type(model).__name__ and "max_iter" in own:
        model.set_params(max_iter=3)  # Here it counts features.
    if "out_of_bounds" in own:
        model.set_params(out_of_bounds="clip")
    serial, parallel = (
        BiasVarianceEstimator(model, n_resamples=4, n_jobs=n_jobs, random_state=0).fit(
            features, target
        )
        for n_jobs in (None, 2)
    )
    expected = clone(model).fit(features, target).predict(features)
    assert_array_equal(serial.predict(features), expected)
    assert_allclose(
        [parallel.bias_, parallel.variance_],
        [serial.bias_, serial.variance_],
        rtol=1e-9,
    )
