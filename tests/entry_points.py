"""Every way to call skbv, each reduced to the numbers that it reports."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, cross_validate

import skbv

OPTIONS = {"n_resamples": 8, "random_state": 0}
FOLDS = KFold(3, shuffle=True, random_state=0)


@dataclass
class Case:
    model: Any
    X: Any
    y: Any
    X_test: Any
    y_test: Any
    params: dict = field(default_factory=dict)
    groups: Any = None
    method: str = "auto"

    @property
    def train(self):
        return self.model, self.X, self.y

    @property
    def rows(self):
        return self.X, self.y, self.X_test, self.y_test

    @property
    def shared(self):
        return {"params": self.params, "groups": self.groups} | OPTIONS

    @property
    def options(self):
        return {"method": self.method} | self.shared

    def make_wrapper(self, **options):
        return skbv.BiasVarianceEstimator(
            self.model, method=self.method, **OPTIONS, **options
        )


def get_terms(result):
    return np.ravel([result.error, result.bias, result.variance])


def run_wrapper(case):
    model = case.make_wrapper(risk="oob").fit(
        case.X, case.y, groups=case.groups, **case.params
    )
    return [*get_terms(model.decomposition_), model.risk_["oob"].value]


def run_wrapper_on_test(case):
    model = case.make_wrapper().fit(case.X, case.y, groups=case.groups, **case.params)
    return get_terms(model.decompose_(case.X_test, case.y_test))


def run_bias_variance(case):
    return get_terms(skbv.bias_variance(*case.train, **case.options))


def run_bias_variance_on_test(case):
    return get_terms(skbv.bias_variance(case.model, *case.rows, **case.options))


def run_disjoint_on_test(case):
    options = case.options | {"resampling": "disjoint", "n_resamples": 20}
    return get_terms(skbv.bias_variance(case.model, *case.rows, **options))


def run_estimate_risk(case):
    metric = case.method.replace("kohavi_wolpert", "zero_one")
    report = skbv.estimate_risk(
        *case.train, methods=["empirical", "loo", "oob"], metric=metric, **case.shared
    )
    return [estimate.value for estimate in report.values()]


def _score(model, case, scorer, cv):
    options = {"params": case.params, "error_score": "raise"}
    scores = cross_validate(model, case.X, case.y, scoring=scorer, cv=cv, **options)
    return np.ravel([v for key, v in scores.items() if not key.endswith("time")])


def run_plain_scorer(case):
    scorer = skbv.make_bias_variance_scorer(
        "all", X=case.X, y=case.y, cv=FOLDS, **case.options
    )
    return _score(case.model, case, scorer, scorer.cv)


def run_wrapped_scorer(case):
    return _score(
        case.make_wrapper(), case, skbv.make_bias_variance_scorer("all"), FOLDS
    )


def run_risk_scorer(case):
    scorer = skbv.make_risk_scorer(
        "oob",
        metric=case.method,
        X=case.X,
        y=case.y,
        cv=skbv.FullSample(),
        **case.shared,
    )
    return _score(case.model, case, scorer, scorer.cv)


def run_cross_validation(case):
    scores = skbv.cross_validate_bias_variance(*case.train, cv=FOLDS, **case.options)
    return np.ravel([v for key, v in scores.items() if key.startswith("test_")])


def run_curve_on_test(case):
    params = getattr(case.model, "get_params", dict)()
    name = next(
        (key for key in params if key.endswith(("verbose", "n_jobs", "tol"))), ""
    )
    return get_terms(
        skbv.bias_variance_curve(
            case.model,
            *case.rows,
            param_name=name,
            param_range=[params.get(name)],
            **case.options,
        )
    )


def run_learning_curve_on_test(case):
    return get_terms(
        skbv.bias_variance_learning_curve(
            case.model, *case.rows, train_sizes=[0.8, 1.0], **case.options
        )
    )


def run_compare_on_test(case):
    models = {"first": case.model, "second": case.model}
    return get_terms(skbv.compare(models, *case.rows, **case.options)["second"])


ENTRY_POINTS = [
    run_wrapper,
    run_wrapper_on_test,
    run_bias_variance,
    run_bias_variance_on_test,
    run_disjoint_on_test,
    run_estimate_risk,
    run_plain_scorer,
    run_wrapped_scorer,
    run_risk_scorer,
    run_cross_validation,
    run_curve_on_test,
    run_learning_curve_on_test,
    run_compare_on_test,
]
