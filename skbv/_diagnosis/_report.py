"""The result of a diagnosis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from skbv._decomposition._decomposition import Decomposition
from skbv._diagnosis._forecast import MAX_GROWTH, Forecast, Forecaster
from skbv._diagnosis._text import format_notes, format_summary, make_tables
from skbv._metrics._intervals import Interval
from skbv._risk._report import RiskEstimate
from skbv._utils._html import Table
from skbv._utils._notes import Note
from skbv._utils._result import Result

_ESTIMATE_LABELS = {
    "error": "held-out error",
    "noise": "noise",
    "bias": "bias",
    "variance": "variance",
    "training_error": "training error",
    "gap": "generalization gap",
    "bagging_gain": "gain from bagging",
    "data_gain": "gain from twice the data",
    "flexibility_gain": "gain from a more flexible model",
}


@dataclass(frozen=True, repr=False, eq=False)
class Remedy(Result):
    """Another model, evaluated on the same splits as the diagnosed one.

    Attributes
    ----------
    estimator : estimator
        Unfitted. It takes the same ``X`` and ``y`` as the diagnosed model.
    gain : float
        How much better it scores, in the units of the metric. Positive is better.
    interval : (float, float) or None
        The range of the true gain, or None if the splits are not exchangeable.
    standard_error : float
        That of the gain.
    score : float
        Its held-out score.
    kind : str
        "simpler", "more flexible", "reweighted" or "bagging" for a variant of the
        model. Otherwise "reference", or "candidate" for one of the user's own.
    reduces : {"bias", "variance"}
        The term to which its gain is attributed.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from skbv import diagnose
    >>> X, y = load_diabetes(return_X_y=True)
    >>> report = diagnose(KNeighborsRegressor(1), X, y, random_state=0)
    >>> remedy = report.remedies["n_neighbors=9"]
    >>> remedy.estimator, remedy.kind, remedy.interval[0] > 0
    (KNeighborsRegressor(n_neighbors=9), 'simpler', True)
    """

    estimator: Any
    gain: float
    interval: Interval | None
    standard_error: float
    score: float
    kind: str
    reduces: str

    def _get_title(self) -> str:
        return f"Remedy ({self.kind})"

    def _get_columns(self) -> dict[str, Any]:
        lower, upper = self.interval or (np.nan, np.nan)
        return {
            "reduces": [self.reduces],
            "score": [self.score],
            "gain": [self.gain],
            "lower": [lower],
            "upper": [upper],
        }

    def _get_notes(self) -> list[str]:
        return [repr(self.estimator)]


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Result):
    """What limits a model, and the measured gain of each remedy.

    Scores and gains are in the units of the metric, and a positive gain is better. So
    are the terms, unless ``method`` selects another loss. ``to_frame()`` has the terms
    and all gains.

    Attributes
    ----------
    verdict : {"bias", "variance", "noise", "unclear"}
        The main cause of the avoidable error. ``"noise"`` means that neither an
        evaluated remedy nor more rows would gain much.
    advice : str or None
        The name of the remedy to adopt. Its gain is positive. It need not be the first,
        which may lead by chance.
    remedies : mapping of str to Remedy
        All that were evaluated, in descending order of gain.
    metric : str
        The metric's name.
    greater_is_better : bool
        Whether a higher score is better.
    confidence_level : float
        The level of every interval.
    n_samples : int
        The number of rows.
    risk : RiskEstimate
        The model's cross-validated score.
    training_score, baseline : float
        The model's score on its training rows, and that of a constant prediction.
    learning_curve : mapping of int to float
        The model's held-out score by the number of training rows.
    error : float
        The sum of ``noise``, ``bias`` and ``variance``. It is ``risk.value`` as a loss:
        a score's distance from the perfect score, or its negative if that is unknown.
    noise : float
        The part of the error that no model was seen to remove. It is an estimated upper
        bound on the true noise, from 0 to ``error - variance``. It can be negative only
        for a scorer with no known perfect score.
    bias : float
        The remainder, which is an estimated lower bound. It is never negative.
    variance : float
        Over new training sets, or over bootstrap replicates if the splits are not
        exchangeable. The three terms are NaN with ``n_resamples=0``.
    training_error, gap : float
        The loss on the rows that the model was fitted on, and ``error`` minus it.
    bagging_gain, data_gain : float
        The gain from bagging, and the forecast for twice the rows.
    flexibility_gain : float
        The largest gain of a remedy that reduces bias, and at least 0. It is NaN if no
        such remedy could run.
    standard_error : mapping of str to float
        That of each of the last nine attributes.
    references : mapping of str to float
        The held-out score of each reference model that ran.
    failures : mapping of str to str
        The remedies that could not run, each with the reason.
    decomposition : Decomposition or None
        The terms in full, with any values for each row. Its bias includes noise. It is
        None with ``n_resamples=0``.
    notes : tuple of str
        The remarks under the printed tables.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from skbv import diagnose
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(300, random_state=0)
    >>> report = diagnose(LinearRegression(), X, y, random_state=0)
    >>> report.verdict
    'bias'
    >>> report.remedies[report.advice].gain > 5 * report.forecast(600).gain
    True
    """

    verdict: str
    advice: str | None
    remedies: Mapping[str, Remedy]
    metric: str
    greater_is_better: bool
    confidence_level: float
    n_samples: int
    risk: RiskEstimate
    training_score: float
    baseline: float
    learning_curve: Mapping[int, float]
    error: float
    noise: float
    bias: float
    variance: float
    training_error: float
    gap: float
    bagging_gain: float
    data_gain: float
    flexibility_gain: float
    standard_error: Mapping[str, float]
    references: Mapping[str, float]
    failures: Mapping[str, str]
    decomposition: Decomposition | None
    notes: Sequence[str]
    _forecaster: Forecaster | Note  # A note says why there is none.
    _error_label: str
    _has_perfect_score: bool

    def forecast(self, n_samples: int) -> Forecast:
        """Return the model's expected gain from training on ``n_samples`` rows.

        Parameters
        ----------
        n_samples : int
            The total number of rows, from the present number to ten times that. With
            groups, the new rows are assumed to come in new groups.

        Returns
        -------
        forecast : Forecast
            The gain, and an interval that includes the extrapolation error.
        """
        if isinstance(self._forecaster, Note):
            raise ValueError(str(self._forecaster))
        limit = MAX_GROWTH * self.n_samples
        if not (
            isinstance(n_samples, Integral) and self.n_samples <= n_samples <= limit
        ):
            raise ValueError(
                f"n_samples must be an integer from {self.n_samples}, the present row "
                f"count, to {limit}; got {n_samples!r}. The learning curve cannot be "
                "extrapolated further."
            )
        return self._forecaster.compute_forecast(int(n_samples))

    def _get_columns(self) -> dict[str, Any]:
        rows = [
            (label, getattr(self, name), self.standard_error[name])
            for name, label in _ESTIMATE_LABELS.items()
        ]
        rows += [
            (f"remedy: {name}", remedy.gain, remedy.standard_error)
            for name, remedy in self.remedies.items()
        ]
        columns = map(list, zip(*rows, strict=True))
        return dict(zip(("figure", "value", "standard_error"), columns, strict=True))

    def _get_title(self) -> str:
        return f"Diagnosis: {self.verdict}"

    def _get_summary(self) -> list[str]:
        return format_summary(self)

    def _make_tables(self) -> list[Table]:
        return make_tables(self)

    def _get_notes(self) -> list[str]:
        return format_notes(self)
