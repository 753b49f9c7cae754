"""The result of comparing several models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skbv._data._targets import Targets
from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._row_terms import TERMS, get_term_labels
from skbv._risk._held_out import HeldOutScores
from skbv._risk._report import RiskEstimate
from skbv._utils._html import Table
from skbv._utils._result import Result
from skbv._utils._validation import check_choice

# Of more models, only the best are printed and drawn by name.
MAX_LISTED_MODELS = 20
_BEST_LISTED_COUNT = 10


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result, Mapping[Any, Decomposition]):
    """Several models' risks, which rank them, and their terms, which explain them.

    It is a mapping from a model's name to its decomposition by the first method. Models
    without terms are absent from it, but ``risk`` has them all.

    Attributes
    ----------
    risk : mapping of str to RiskEstimate
        Each model's score in the first metric, from cross-validation on shared folds
        or, with test rows, from the model fitted on all training rows. For a search, it
        is the mean over the splits, in the order of ``cv_results_``.
    metric : str
        The name of the first metric, which ranks the models.
    by_metric : mapping of str to mapping
        ``by_metric[metric][name]`` is a model's :class:`RiskEstimate` in any metric.
    decompositions : mapping
        ``decompositions[name][method]`` is a :class:`Decomposition`.
    methods : tuple of str
        The methods.
    resampling : str or None
        The resampling scheme, which all models share. It is None without terms.
    best_name : str
        The name of the best model, which for a search is the one that it selects.
    selected_risk : RiskEstimate
        The score to expect from the best model, corrected for its selection.
    tied_candidates : tuple of str
        The models that are not significantly worse than the best, best first. The test
        allows for the number of models.
    best_params : dict or None
        For a search, the best candidate's parameters.
    boundary_params : tuple of str
        For a search, the numeric parameters whose best value is the lowest or the
        highest one tried.
    search_score : float or None
        A search's own mean score for its best candidate, as in ``best_score_``.
    candidate_params : mapping of str to mapping
        For a search, each candidate's parameters.
    failed_candidates : mapping of str to str
        For a search, the candidates that are left out, with the cause.
    notes : tuple of str
        The notes under the printed table.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from skbv import compare
    >>> from skbv.datasets import make_noisy_regression
    >>> X, y, _ = make_noisy_regression(random_state=0)
    >>> models = {"weak": Ridge(1), "strong": Ridge(100)}
    >>> result = compare(models, X, y, random_state=0)
    >>> lower, upper = result.risk_difference("strong", "weak").interval
    >>> lower > 0
    True
    >>> result["strong"].bias > result["weak"].bias
    True
    """

    risk: Mapping[Any, RiskEstimate]
    metric: str
    by_metric: Mapping[str, Mapping[Any, RiskEstimate]]
    decompositions: Mapping[Any, Mapping[str, Decomposition]]
    methods: Sequence[str]
    resampling: str | None
    best_name: Any
    selected_risk: RiskEstimate
    tied_candidates: Sequence[Any]
    notes: Sequence[str]
    _summary: Sequence[str]
    _ranking: Sequence[Any]
    _held_out: Mapping[Any, HeldOutScores]
    _target: Targets
    best_params: dict[str, Any] | None = None
    boundary_params: Sequence[str] = ()
    search_score: float | None = None
    candidate_params: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    failed_candidates: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        best_params = self.best_params
        super().__post_init__()
        # Freezing would change a list or a dict that set_params needs as it is.
        object.__setattr__(self, "best_params", best_params)

    def __bool__(self) -> bool:
        return True  # Without terms, the mapping is empty.

    def __getitem__(self, name: Any) -> Decomposition:
        return self._get_decompositions(name)[self.methods[0]]

    def _get_decompositions(self, name: Any) -> Mapping[str, Decomposition]:
        self._check_names(name)
        if name not in self.decompositions:
            raise KeyError(
                f"{name!r} has no terms, as n_resamples=0 or it is not among the best. "
                "Its score is in risk. For its terms, pass it to compare in a list."
            )
        return self.decompositions[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.decompositions)

    def __len__(self) -> int:
        return len(self.decompositions)

    def risk_difference(
        self, first: Any, second: Any, *, metric: str | None = None
    ) -> RiskEstimate:
        """Return one model's risk minus another's, with an interval.

        Both are scored on the same rows, so the interval is usually far narrower than
        either model's own.

        Parameters
        ----------
        first, second : str
            The models' names.
        metric : str, default=None
            One of the names in ``by_metric``. By default, the first.

        Returns
        -------
        difference : RiskEstimate
            On the metric's own scale. For a loss, it is negative if ``first`` is
            better. For a scorer, it is then positive.
        """
        self._check_names(first, second)
        metric = self.metric if metric is None else metric
        check_choice(metric, "metric", self.by_metric)
        metric_index = list(self.by_metric).index(metric)
        return self._held_out[first].get_difference(
            self._held_out[second], metric_index
        )

    def difference(
        self, first: Any, second: Any, term: str = "error", *, method: str | None = None
    ) -> tuple[float, float]:
        """Return one model's term minus another's, with its standard error over rows.

        That error excludes the training-set variance and the Monte Carlo error. To
        test which model is better, use :meth:`risk_difference`.

        Parameters
        ----------
        first, second : str
            The models' names.
        term : {"error", "bias", "variance"}, default="error"
            The term.
        method : str, default=None
            One of ``methods``. By default, the first.

        Returns
        -------
        value, standard_error : float
            The difference, and its error over paired rows.
        """
        first_results = self._get_decompositions(first)
        second_results = self._get_decompositions(second)
        method = self.methods[0] if method is None else method
        check_choice(method, "method", self.methods)
        first_terms = first_results[method].pointwise
        second_terms = second_results[method].pointwise
        if not first_terms:
            raise ValueError(
                f"method={method!r} is a scorer, which has no terms for each row to "
                "pair. Use risk_difference, or compare with a loss as method."
            )
        check_choice(term, "term", first_terms)
        return self._target.compute_mean(first_terms[term] - second_terms[term])

    def _check_names(self, *names: Any) -> None:
        for name in names:
            if name not in self.risk:
                raise KeyError(f"{name!r} is not one of the models {list(self.risk)}.")

    def _get_title(self) -> str:
        return f"Comparison ({self.metric})"

    def _get_summary(self) -> list[str]:
        return list(self._summary)

    def _get_score_columns(self, names: Sequence[Any]) -> dict[str, list[float]]:
        differences = [self.risk_difference(name, self.best_name) for name in names]
        intervals = [each.interval or (np.nan, np.nan) for each in differences]
        return {
            "risk": [self.risk[name].value for name in names],
            "difference": [each.value for each in differences],
            "standard_error": [each.standard_error for each in differences],
            "lower": [lower for lower, _ in intervals],
            "upper": [upper for _, upper in intervals],
        }

    def _get_term_columns(self, rows: Sequence[tuple[Any, Any]]) -> dict[str, Any]:
        """Return the terms for each pair of a model's name and a method."""
        results = [self.decompositions.get(n, {}).get(method) for n, method in rows]
        return {term: [getattr(r, term, np.nan) for r in results] for term in TERMS}

    def _get_columns(self) -> dict[str, Any]:
        methods: Sequence[str | None] = self.methods or [None]
        rows = [(name, method) for method in methods for name in self.risk]
        names = [name for name, _ in rows]
        table: dict[str, Any] = {"model": names}
        if len(methods) > 1:
            table["method"] = [method for _, method in rows]
        if self.methods:
            table |= self._get_term_columns(rows)
        table |= self._get_score_columns(names)
        for metric, estimates in list(self.by_metric.items())[1:]:
            table[f"risk_{metric}"] = [estimates[name].value for name in names]
        return table | {"tied": [name in self.tied_candidates for name in names]}

    def _make_tables(self) -> list[Table]:
        """Return a table for each unit: the scores, other metrics, and the terms."""
        names = get_listed_names(self)
        scores: dict[str, Any] = self._get_score_columns(names)
        del scores["standard_error"]
        if np.isnan(scores["lower"]).all():
            del scores["lower"], scores["upper"]
        scores["tied"] = ["yes" if n in self.tied_candidates else "no" for n in names]
        values = scores.pop("risk")
        tables = [{"model": names, self.metric: values} | scores]
        tables += [
            {"model": names, metric: [estimates[name].value for name in names]}
            for metric, estimates in list(self.by_metric.items())[1:]
        ]
        names = [name for name in names if name in self.decompositions]
        for method in self.methods:
            terms = self._get_term_columns([(name, method) for name in names])
            labels = get_term_labels(method, any(terms["noise"]))
            columns = {label: terms[term] for term, label in labels.items()}
            unit = _format_unit(self.decompositions[self.best_name][method])
            tables.append({f"terms of {unit}": names} | columns)
        return [_PrintedTable(t, self.best_name)._make_tables()[0] for t in tables]

    def _get_notes(self) -> list[str]:
        omitted_count = len(self._ranking) - len(get_listed_names(self))
        omission = f"{omitted_count} more models are in to_frame()."
        return [*([omission] if omitted_count else []), *self.notes]


def _format_unit(result: Decomposition) -> str:
    if result._scorer_terms is None:
        return result.method
    metric = result._scorer_terms.metric
    if not metric.greater_is_better:
        return metric.name
    return (
        f"{metric.best_value:.4g} - {metric.name}"
        if metric.best_value
        else f"-{metric.name}"
    )


def get_listed_names(comparison: Comparison) -> Sequence[Any]:
    """Return the models to show by name, best first."""
    ranking = comparison._ranking
    return ranking[:_BEST_LISTED_COUNT] if len(ranking) > MAX_LISTED_MODELS else ranking


@dataclass(frozen=True, repr=False, eq=False)
class _PrintedTable(Result):
    """One of a comparison's tables, which ``Result`` formats."""

    columns: Mapping[str, Any]
    best_name: Any

    _interval_center = "difference"

    def _get_columns(self) -> Mapping[str, Any]:
        return self.columns

    def _get_highlighted_label(self) -> Any:
        return self.best_name
