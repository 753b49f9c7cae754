"""The results of estimating risk."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbv._risk._calibration_curve import CalibrationCurve, compute_calibration_curve
from skbv._risk._predictions import RowPredictions
from skbv._utils._notes import find_notes
from skbv._utils._result import Result

_OPTIONAL_COLUMNS = ("training_score", "test_score", "optimism", "out_of_bag")


@dataclass(frozen=True, repr=False, eq=False)
class RiskEstimate(Result):
    """One entry of a :class:`RiskReport`. All numbers are on the metric's own scale.

    Attributes
    ----------
    method : str
        The estimate's name.
    value : float
        The estimate, or NaN if the metric is undefined for it.
    standard_error : float
        Where there is no ``interval``, it covers only the choice of rows, and can be
        much too small.
    algorithm : str
        How its fits were computed.
    interval : (float, float) or None
        The confidence interval, or None where none is known to cover.
    training_score, test_score, optimism : float or None
        For ``"optimism"``: the replicates' mean score on their own resamples, that on
        all rows, and the first less the second.
    out_of_bag : float or None
        For ``"optimism"`` of a model that memorizes its rows, where ``value`` is
        unreliable: the out-of-bag estimate.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from skbv import estimate_risk
    >>> estimate_risk(DummyRegressor(), [[0], [0]], [1.0, 3.0])["cv"].value
    4.0
    """

    method: str
    value: float
    standard_error: float
    algorithm: str
    interval: tuple[float, float] | None = None
    training_score: float | None = None
    test_score: float | None = None
    optimism: float | None = None
    out_of_bag: float | None = None

    def _get_title(self) -> str:
        return "Risk estimate"

    def _get_columns(self) -> dict[str, Any]:
        return _make_table([self])

    def _get_printed_columns(self) -> dict[str, Any]:
        return _format_table(self._get_columns())


@dataclass(frozen=True, repr=False, eq=False)
class GroupScores(Result, Mapping[Any, float]):
    """The held-out score of each group or split: a mapping from its label.

    ``scores[label]`` is in the first metric, and ``scores[label, name]`` in any. A
    score is NaN where it is undefined, as is the AUC of a group with one class.
    :class:`RiskDisplay` draws them as a forest plot.

    Attributes
    ----------
    by_metric : mapping of str to mapping
        For each metric's name, the scores by label.
    intervals : mapping of str to mapping
        For each metric's name, the ``(lower, upper)`` by label, or None. They cover
        the sampling of the rows within one group or split, for the fits that scored it.
    n_samples : mapping
        The number of scored rows by label.
    n_events : mapping or None
        For two classes, how many of those rows are of the positive class.
    overall : mapping of str to RiskEstimate
        For each metric's name, the estimate from all groups or splits.
    kind : {"group", "split", "window"}
        What the labels identify. Windows are forward splits.
    confidence_level : float or None
        The level of the intervals, or None if they were skipped.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from skbv import estimate_risk
    >>> X, y, groups = [[0]] * 4, [0.0, 0.0, 2.0, 4.0], ["a", "a", "b", "b"]
    >>> dict(estimate_risk(DummyRegressor(), X, y, groups=groups).by_group)
    {'a': 9.0, 'b': 10.0}
    """

    by_metric: Mapping[str, Mapping[Any, float]]
    intervals: Mapping[str, Mapping[Any, tuple[float, float] | None]]
    n_samples: Mapping[Any, int]
    n_events: Mapping[Any, int] | None
    overall: Mapping[str, RiskEstimate]
    kind: str
    confidence_level: float | None
    _max_printed_rows = 20

    def __getitem__(self, key: Any) -> float:
        if isinstance(key, tuple) and len(key) == 2 and key not in self.n_samples:
            return self.by_metric[key[1]][key[0]]
        return next(iter(self.by_metric.values()))[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.n_samples)

    def __len__(self) -> int:
        return len(self.n_samples)

    def _get_title(self) -> str:
        metric, *others = self.by_metric
        title = f"Scores of the held-out {self.kind}s"
        return title if others else f"{title} ({metric})"

    def _get_count_columns(self) -> dict[str, list[Any]]:
        columns = {self.kind: list(self), "n_samples": list(self.n_samples.values())}
        if self.n_events is not None:
            columns["n_events"] = list(self.n_events.values())
        return columns

    def _get_score_columns(self, metric: str) -> np.ndarray:
        """Return an array of three rows: the scores, and their lower and upper ends."""
        ends = [each or (np.nan, np.nan) for each in self.intervals[metric].values()]
        return np.vstack([list(self.by_metric[metric].values()), np.transpose(ends)])

    def _get_columns(self) -> dict[str, Any]:
        table: dict[str, Any] = self._get_count_columns()
        for index, metric in enumerate(self.by_metric):
            prefix = f"{metric}_" if index else ""
            names = (metric, f"{prefix}lower", f"{prefix}upper")
            table.update(zip(names, self._get_score_columns(metric), strict=True))
        return table

    def _get_printed_columns(self) -> dict[str, Any]:
        metrics = list(self.by_metric)
        counts = self._get_count_columns()
        table: dict[str, Any] = {}
        if len(metrics) > 1:
            table["metric"] = [metric for metric in metrics for _ in self]
        table |= {name: column * len(metrics) for name, column in counts.items()}
        scores = np.hstack([self._get_score_columns(metric) for metric in metrics])
        table["value"] = scores[0]
        if not np.isnan(scores[1]).all():
            table |= {"lower": scores[1], "upper": scores[2]}
        return table

    def _get_notes(self) -> list[str]:
        if self.confidence_level is None or "lower" not in self._get_printed_columns():
            return []
        level = f"{100 * self.confidence_level:g}%"
        return [f"lower, upper: a {level} interval from that {self.kind}'s own rows."]


@dataclass(frozen=True, repr=False, eq=False)
class RiskReport(Result, Mapping[str, RiskEstimate]):
    """Estimates of a model's risk: a mapping from method to :class:`RiskEstimate`.

    ``report["cv"]`` is in the first metric, and ``report["cv", name]`` in any.

    Attributes
    ----------
    estimates : mapping of str to RiskEstimate
        What the report itself maps.
    metric : str
        The first metric's name.
    greater_is_better : bool or None
        For that metric: true for a scorer, false for a loss, and None for calibration.
    by_metric : mapping of str to mapping
        For each metric's name, its estimates.
    confidence_level : float or None
        The level of the intervals, or None if they were skipped.
    by_group : GroupScores or None
        Each group's own score: that of ``"test"`` if the test rows have groups, or
        else that of ``"cv"``.
    by_split : GroupScores or None
        Each split's own score by its index, if the splits of ``"cv"`` are not
        exchangeable, as for the windows of a time series.
    capacity : float or None
        With the ``"capacity"`` estimate, the number of cells of a histogram that
        fits random labels as well as the model does. It is infinite for a model that
        memorizes them, and the estimate then carries no information.
    resampling : str or None
        How the replicates' rows were drawn, if any estimate needed replicates.
    n_resamples, n_redraws : int
        The number of replicates, and of resamples that had to be drawn again.
    notes : tuple of str
        The remarks under the printed table.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from skbv import estimate_risk
    >>> report = estimate_risk(DummyRegressor(), [[0], [0]], [1.0, 3.0])
    >>> {name: estimate.value for name, estimate in report.items()}
    {'empirical': 1.0, 'cv': 4.0}
    >>> report.predictions
    array([3., 1.])
    """

    estimates: Mapping[str, RiskEstimate]
    metric: str
    greater_is_better: bool | None
    by_metric: Mapping[str, Mapping[str, RiskEstimate]]
    confidence_level: float | None
    by_group: GroupScores | None = None
    capacity: float | None = None
    resampling: str | None = None
    n_resamples: int = 0
    n_redraws: int = 0
    notes: Sequence[str] = ()
    by_split: GroupScores | None = None
    _predictions: RowPredictions | None = None

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of all the metrics."""
        return tuple(self.by_metric)

    @property
    def predictions(self) -> Any:
        """The predictions of ``"test"``, or else of ``"cv"``, in the rows' order.

        For two classes they are the probability of ``pos_label``, by default the later
        label in sorted order. For more, there is a column for each class. A classifier
        without probabilities gives its ``decision_function`` for two classes, or else
        labels. Rows with a pandas index give a Series or a DataFrame with that index.

        Each row has the prediction of the first split that holds it out, or NaN if
        none does. Without either estimate, the attribute is None.
        """
        return self._predictions and self._predictions.to_output()

    def compute_calibration_curve(
        self, *, confidence_level: float | None = None
    ) -> CalibrationCurve:
        """Smooth the observed outcome as a function of :attr:`predictions`.

        It makes no fit. It is for two classes with probabilities, and for a regressor
        of one output.

        Parameters
        ----------
        confidence_level : float, default=None
            The level of the band. By default that of the report, or else 0.95.

        Returns
        -------
        curve : CalibrationCurve
            The curve, with a pointwise band.
        """
        if self._predictions is None:
            raise ValueError(
                "A calibration curve needs the predictions of 'cv' or 'test', but the "
                f"report has only {tuple(self)}. Add 'cv' to methods."
            )
        if confidence_level is None:
            confidence_level = self.confidence_level or 0.95
        return compute_calibration_curve(self._predictions, confidence_level)

    def __getitem__(self, key: str | tuple[str, str]) -> RiskEstimate:
        method, metric = key if isinstance(key, tuple) else (key, self.metric)
        if metric not in self.by_metric:
            raise KeyError(f"The report has no metric {metric!r}, only {self.metrics}.")
        if method not in self.by_metric[metric]:
            raise KeyError(
                f"The report has no {method!r} estimate of {metric}, only "
                f"{tuple(self.by_metric[metric])}. Name it among the methods."
            )
        return self.by_metric[metric][method]

    def __iter__(self) -> Iterator[str]:
        return iter(self.estimates)

    def __len__(self) -> int:
        return len(self.estimates)

    def to_frame(self) -> Any:
        """Return the table, indexed by method, or by metric and method for several."""
        frame = super().to_frame()
        return frame.set_index("method", append=True) if self.metrics[1:] else frame

    def _get_highlighted_label(self) -> str:
        return "test" if "test" in self else "cv"

    def _get_title(self) -> str:
        if self.metrics[1:]:
            return "Risk estimates"
        if self.greater_is_better is None:
            return f"Risk estimates ({self.metric})"
        better = "higher" if self.greater_is_better else "lower"
        return f"Risk estimates ({self.metric}, {better} is better)"

    def _get_columns(self) -> dict[str, Any]:
        names = [name for name, estimates in self.by_metric.items() for _ in estimates]
        table = _make_table([e for by in self.by_metric.values() for e in by.values()])
        return {"metric": names} | table if self.metrics[1:] else table

    def _get_printed_columns(self) -> dict[str, Any]:
        return _format_table(self._get_columns())

    def _get_notes(self) -> list[str]:
        if (
            self.confidence_level is None
            or "lower" not in self._get_printed_columns()
            or find_notes(self.notes, "next_window")
        ):
            return list(self.notes)
        level = f"{100 * self.confidence_level:g}%"
        model = "fitted model" if "test" in self else "model on all rows"
        return [f"lower, upper: a {level} interval for the {model}.", *self.notes]


def _make_table(estimates: list[RiskEstimate]) -> dict[str, Any]:
    ends = [estimate.interval or (np.nan, np.nan) for estimate in estimates]
    table: dict[str, Any] = {
        "method": [estimate.method for estimate in estimates],
        "value": [estimate.value for estimate in estimates],
        "lower": [lower for lower, _ in ends],
        "upper": [upper for _, upper in ends],
        "standard_error": [estimate.standard_error for estimate in estimates],
    }
    for name in _OPTIONAL_COLUMNS:
        values = [getattr(estimate, name) for estimate in estimates]
        if any(value is not None for value in values):
            table[name] = [np.nan if value is None else value for value in values]
    return table


def _format_table(table: dict[str, Any]) -> dict[str, Any]:
    """Drop the standard errors, which would be read as intervals that do not cover."""
    hidden = ["standard_error"]
    if np.isnan(table["lower"]).all():
        hidden += ["lower", "upper"]
    # A solver's tolerance, as in a training intercept, would add needless decimals.
    is_zero = np.abs(table["value"]) < 1e-3 * np.array(table["standard_error"])
    table = table | {"value": np.where(is_zero, 0.0, table["value"])}
    return {name: column for name, column in table.items() if name not in hidden}
