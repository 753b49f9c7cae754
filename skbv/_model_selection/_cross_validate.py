"""Decompositions, risk estimates and ordinary scores, fold by fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np

from skbv._data._evaluation import make_evaluation
from skbv._decomposition._driver import decompose_models, resolve_methods
from skbv._decomposition._row_terms import TERMS
from skbv._decomposition._scheme import make_plan
from skbv._engine._cross_predict import predict_rows
from skbv._estimators._fitted import FittedReplicate
from skbv._metrics._base import Metric, get_responses, get_scored_rows
from skbv._metrics._prediction_sets import PredictionSets
from skbv._metrics._resolve import resolve_metrics
from skbv._metrics._routing import declines_fit_weights, route_params
from skbv._metrics._scorer import ScorerMetric
from skbv._model_selection._folds import (
    check_folds,
    compute_model_error,
    drop_index,
    make_fold_problem,
)
from skbv._model_selection._validation import check_resampling
from skbv._problem._problem import Problem, make_problem
from skbv._resampling._plans import RandomPlan, Split
from skbv._resampling._splits import make_splits
from skbv._risk._estimate import compute_risk_report
from skbv._risk._planning import check_risk_methods, plan_risk_estimates
from skbv._utils._docs import expand_shared_parameters
from skbv._utils._notes import Note, find_notes
from skbv._utils._warnings import emit_warning, preserve_warning_filters


@expand_shared_parameters
@preserve_warning_filters
def cross_validate_bias_variance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    method: Any = "auto",
    risk: str | Sequence[str] | None = None,
    scoring: Any = None,
    pos_label: Any = None,
    n_resamples: int | str = 100,
    resampling: Any = "auto",
    truth: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    params: Mapping[str, Any] | None = None,
    debias: bool = True,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> dict[str, np.ndarray]:
    """Resample each fold's training rows, and decompose the error on its test rows.

    Parameters
    ----------
    {estimator X}
    cv : int, splitter or iterable of (train, test), default=None
        The outer folds: by default five contiguous ones, stratified for a classifier.
        An integer keeps ``groups`` whole, and is refused if the rows' order matters.
    method : str, loss, scorer or sequence of them, default="auto"
        One of the :ref:`methods <methods>` or a scorer, or several, or ``"all"``. They
        share their fits.
    risk : str or sequence of str, default=None
        Methods of :func:`estimate_risk`, for each fold's training rows. ``"cv"``
        splits those rows again, in its default way. All but ``"empirical"`` shuffle
        them, so ``cv`` must treat the rows or groups as exchangeable.
    scoring : str, loss, scorer, list or dict, default=None
        Metrics of the model fitted on each fold's training rows: whatever ``metric``
        takes in :func:`estimate_risk`.
    {pos_label}
    {n_resamples resampling}
    truth : array-like, default=None
        The true class probabilities, or the noiseless target, of all rows.
    sample_weight : array-like, default=None
        All rows' weights as test rows, by default ``params["sample_weight"]``.
    {groups params debias algorithm n_jobs random_state verbose}

    Returns
    -------
    scores : dict of ndarray of shape (n_splits,)
        Losses are not negated, and a failed fit raises.

        ``test_error``, ``test_noise``, ``test_bias``, ``test_variance``
            With several methods, each key ends in the method's name, as in
            ``test_bias_domingos``.
        ``test_model_error``, ``risk_<name>``
            The model's own loss on the test rows, and the estimates of it. They are
            on the scale of the first method's error, such as one minus the AUC.
        ``test_score``, or ``test_<name>``
            From ``scoring``: one metric, or those of a list or dict. A score is NaN,
            with a warning, in a fold where it is undefined.
        ``fit_time``, ``score_time``
            Seconds spent on the model, its replicates and its risk; and on its scores.
        ``n_redraws``, ``subsampled``
            How many resamples were redrawn, and whether they were subsamples. A
            warning names the cause of any redraws.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from skbv import cross_validate_bias_variance
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(random_state=0)
    >>> scores = cross_validate_bias_variance(Ridge(), X, y, risk="loo")
    >>> scores["test_variance"].shape, scores["risk_loo"].shape
    ((5,), (5,))
    """
    fit_params, score_params = route_params(params, scoring, [estimator])
    problem = make_problem(
        [estimator],
        X,
        y,
        truth=truth,
        sample_weight=sample_weight,
        debias=debias,
        resampling=resampling,
        groups=groups,
        params=fit_params,
        n_resamples=n_resamples,
        algorithm=algorithm,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    data = problem.data
    options = problem.options
    options.reject_fixed_splits()
    methods = resolve_methods(method, problem, pos_label)
    if options.scheme != "seed":  # It needs test rows, which only a fold has.
        check_resampling(problem, methods)
    names = method if isinstance(method, list | tuple) else [method]
    if method == "all":
        names = [each.name for each in methods]
    is_single = not isinstance(method, list | tuple) and method != "all"
    term_keys = {
        f"test_{term}" if is_single else f"test_{term}_{each.name}": (each.name, term)
        for each in methods
        for term in TERMS
    }
    if pos_label is not None and scoring is None and all(m.loss for m in methods):
        raise ValueError(
            f"pos_label={pos_label!r} applies to scoring, which is None, or to a "
            "scorer as method. Pass one of those, or omit pos_label."
        )
    metrics = _resolve_scoring(scoring, problem, pos_label, score_params)
    if duplicates := sorted(metrics.keys() & {*term_keys, "test_model_error"}):
        raise ValueError(
            f"scoring gives the keys {duplicates}, which are already in use. Name "
            "those metrics otherwise, in a dict."
        )
    metric = methods[0].loss or names[0]
    risk_methods = () if risk is None else check_risk_methods(risk, "risk")
    if risk_methods:  # This only validates them. Each fold has its own plan.
        unindexed = replace(problem, data=drop_index(data))
        plan_risk_estimates(unindexed, risk_methods, metric, pos_label=pos_label)
    stratify = data.classes is not None
    splits = make_splits(
        cv, data.X, data.y, data.groups, stratify=stratify, seed=options.seed
    )
    check_folds(
        problem,
        cv,
        splits,
        risk_methods=risk_methods,
        sample_weight=1 if declines_fit_weights(scoring) else sample_weight,
        metrics=resolve_metrics(metric, problem, pos_label=pos_label),
    )

    evaluator = _FoldEvaluator(
        problem, estimator, names, pos_label, term_keys, risk_methods, metrics
    )
    rows, notes = zip(*map(evaluator.evaluate_fold, splits), strict=True)
    # The arrays cannot hold a note, so the first of each kind becomes a warning.
    for code in ("redrawn", "undefined"):
        if matching_notes := find_notes(chain.from_iterable(notes), code):
            emit_warning(f"In one fold: {matching_notes[0]}")
    return {
        key: np.array([row[key] for row in rows])
        for key in rows[0]
        if all(key in row for row in rows)
    }


def _resolve_scoring(
    scoring: Any, problem: Problem, pos_label: Any, score_params: Mapping[str, Any]
) -> dict[str, Metric]:
    """Return the metrics in ``scoring`` by their keys in the result."""
    if scoring is None:
        return {}
    # Each fold is scored on its own, as in scikit-learn. So its AUC is not adapted to
    # the groups of the whole sample, a sum is not rescaled to all rows, and a scorer is
    # also called on a fold with a single row.
    metrics = resolve_metrics(
        scoring,
        replace(problem, data=replace(problem.data, has_user_groups=False)),
        pos_label=pos_label,
        score_params=score_params,
    )
    for index, metric in enumerate(metrics):
        if isinstance(metric, ScorerMetric):
            metrics[index] = replace(metric, size_exponent=0, is_row_mean=True)
    if isinstance(scoring, list | tuple | Mapping):
        return {f"test_{each.name}": each for each in metrics}
    return {"test_score": metrics[0]}


@dataclass(frozen=True)
class _FoldEvaluator:
    """Computes one entry of each array. ``term_keys`` maps keys to (method, term)."""

    problem: Problem
    estimator: Any
    method_names: Sequence[Any]
    pos_label: Any
    term_keys: Mapping[str, tuple[str, str]]
    risk_methods: tuple[str, ...]
    metrics: Mapping[str, Metric]

    def evaluate_fold(self, split: Split) -> tuple[dict[str, Any], list[str]]:
        """Return the fold's values by key, and its notes."""
        start_time = perf_counter()
        train, test = split
        data = self.problem.data
        all_weights = self.problem.evaluation.target.weights
        weights = all_weights[test]
        fold = make_fold_problem(self.problem, self.estimator, split, weights)
        methods = resolve_methods(self.method_names, fold, self.pos_label)
        plan = make_plan(fold)
        fitted = fold.model.fit_all_rows(fold.data, fold.options.seed)
        (results,) = decompose_models(fold, methods, plan)
        values = {
            key: getattr(results[method], term)
            for key, (method, term) in self.term_keys.items()
        }
        if self.risk_methods:
            # The estimates are of test_model_error, so they share its weights.
            evaluation = make_evaluation(fold.data, sample_weight=all_weights[train])
            training = replace(fold, evaluation=evaluation)
            risk_plan = plan_risk_estimates(
                training,
                self.risk_methods,
                methods[0].loss or self.method_names[0],
                pos_label=self.pos_label,
            )
            report = compute_risk_report(training, risk_plan, None, fitted)
            to_loss = methods[0].get_metric(data.target.n_classes).to_loss
            values |= {f"risk_{k}": to_loss(risk.value) for k, risk in report.items()}

        fit_end_time = perf_counter()
        X_test = fold.data.X if fold.evaluation.X is None else fold.evaluation.X
        values["test_model_error"] = compute_model_error(
            FittedReplicate(fitted, fold.data),
            methods[0],
            X_test,
            data.y[test],
            weights,
        )
        first = results[methods[0].name]
        notes = list(first.notes)
        responses = get_responses(self.metrics.values(), fold.model)
        predictions = predict_rows(fitted, data, X_test, responses)
        for key, metric in self.metrics.items():
            rows = metric.apply_weights(get_scored_rows(self.problem))
            sets = PredictionSets.from_fits(rows, [predictions], [test])
            (values[key],) = metric.score_sets(sets)
            if np.isnan(values[key]):
                message = f"{key} is undefined: it needs {metric.requirement}."
                notes.append(Note("undefined", message))
        return {
            "fit_time": fit_end_time - start_time,
            "score_time": perf_counter() - fit_end_time,
            **values,
            "n_redraws": first.n_redraws,
            "subsampled": isinstance(plan, RandomPlan) and not plan.has_repeats,
        }, notes
