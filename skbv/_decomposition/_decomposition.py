"""The result of a decomposition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from skbv._decomposition._methods import Method
from skbv._decomposition._row_terms import TERMS, RowTerms, get_term_labels
from skbv._decomposition.scorer._terms import ScorerTerms
from skbv._decomposition.segments._results import Segments
from skbv._decomposition.segments._segmentation import (
    find_high_error_segments,
    segment_by_label,
)
from skbv._engine._metadata import ResamplingMetadata
from skbv._utils._notes import Note
from skbv._utils._result import Result


@dataclass(frozen=True, repr=False, eq=False)
class Decomposition(Result):
    """A model's error, split into noise, bias and variance.

    Attributes
    ----------
    error : float
        The replicates' mean loss. It is the sum of the other three terms, under every
        method but ``"general"``. With ``truth``, it is the expected loss over the
        noise, and so differs a little from the loss on the observed targets. For a
        scorer, it is the distance of their mean score from the perfect one, such as
        one minus the AUC, or the negated score if no perfect one is known.
    noise : float
        The loss of the best possible prediction. Without ``truth`` it is 0 and is
        not printed, and bias includes it.
    bias, variance : float
        As ``method`` defines them. Under squared error, bias is the squared bias.
        For a scorer, variance is the gain from aggregating the replicates'
        predictions, and can be negative.
    details : mapping of str to float
        Further terms. ``"domingos"`` gives ``raw_noise``, ``unbiased_variance``
        and ``biased_variance``.
    pointwise : mapping of str to ndarray
        Each term for each evaluated row, or NaN for a row that was left out. It is
        empty for a scorer that is not the mean of a loss from :mod:`skbv.losses`.
    standard_error : mapping of str to float
        Out of bag, each term's standard error over data sets. With test rows, or from
        :func:`decompose`, it is over evaluated rows only, and excludes training-set
        variance. Groups count as units.
    monte_carlo_error : mapping of str to float
        Each term's standard error over sets of replicates. For a term that depends on
        a majority vote, it includes the bias from their finite number. It is NaN with
        fewer than four replicates.
    method : str
        The decomposition.
    resampling, algorithm : str or None
        How the resamples were drawn, and how the replicates were computed. Both are
        None for :func:`decompose`.
    n_resamples : int
        The number of replicates.
    n_redraws : int
        The number of resamples that the model failed on, and were drawn again.
    n_left_out : int
        The number of rows that too few replicates predicted.
    notes : tuple of str
        The remarks under the printed table.

    Examples
    --------
    >>> from skbv import decompose
    >>> result = decompose([1.0, 2.0], [[0.0, 2.0], [2.0, 4.0]])
    >>> result.bias, result.variance
    (0.5, 1.0)
    >>> result.pointwise["bias"]
    array([0., 1.])
    """

    error: float
    noise: float
    bias: float
    variance: float
    details: Mapping[str, float]
    pointwise: Mapping[str, np.ndarray]
    standard_error: Mapping[str, float]
    monte_carlo_error: Mapping[str, float]
    method: str
    resampling: str | None
    algorithm: str | None
    n_resamples: int
    n_redraws: int
    n_left_out: int
    notes: Sequence[str]
    _row_terms: RowTerms | None
    _scorer_terms: ScorerTerms | None = None

    @property
    def _terms(self) -> RowTerms | ScorerTerms:
        return cast(ScorerTerms, self._row_terms or self._scorer_terms)

    def _require_row_terms(self, task: str) -> RowTerms:
        if self._row_terms is None:
            raise ValueError(
                f"{task} needs the terms of each row, but method={self.method!r} only "
                "scores sets of rows. Use by(segments), or a method with a loss for "
                "each row, such as 'brier', 'log_loss' or 'squared_error'."
            )
        return self._row_terms

    def by(self, segments: Any) -> Segments:
        """Return the terms within each segment of the evaluated rows.

        Parameters
        ----------
        segments : array-like of shape (n_samples,)
            A label for each evaluated row, matched by position. A Series whose index
            has the evaluated rows in another order is rejected. Missing labels form
            one segment, named None. There may be up to 10,000 distinct labels.

        Returns
        -------
        segments : Segments
            A :class:`Segment` for each label, in sorted order. The rows keep their
            weights and groups. A scorer is computed on each segment's rows, and gives
            NaN where it is undefined.

        Examples
        --------
        >>> from skbv import decompose
        >>> result = decompose([1.0, 2.0, 3.0], [[1.0, 2.0, 0.0], [1.0, 2.0, 2.0]])
        >>> result.by(["north", "north", "south"])["south"].signed_bias
        -2.0
        """
        return segment_by_label(self._terms, segments, self.method, self.resampling)

    def find_segments(self, X: Any, *, random_state: Any = 0) -> Segments:
        """Find the few segments in which the error is highest.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            Up to 2,000 columns that describe the evaluated rows, matched by position.
            They may hold numbers, categories, text, dates and missing values, and need
            not be the model's features. An array's are named ``x0``, ``x1`` and so on.
        random_state : int, RandomState or None, default=0
            Seeds the choice of the rows that are searched.

        Returns
        -------
        segments : Segments
            At most five, the highest error first, each named by a rule of at most
            three conditions. It is empty if none is significant. Segments may overlap.
            A note names the text columns that have too many values to search.

        Notes
        -----
        Rules are searched on at most half of the rows or groups. The others test that
        the error is higher there, at a level of 5% for all rules together, and give
        each segment's terms. ``mask`` and ``n_samples`` cover all evaluated rows.
        If many rows are exact duplicates, each row and its repeats count as a group.

        Examples
        --------
        >>> import numpy as np
        >>> from skbv import decompose
        >>> X = np.random.default_rng(0).integers(10, size=(1000, 3))
        >>> y = 5.0 * ((X[:, 0] > 6) & (X[:, 2] <= 4))
        >>> segments = decompose(y, np.zeros((2, 1000))).find_segments(X)
        >>> [(rule, s.cause, round(s.signed_bias)) for rule, s in segments.items()]
        [('x0 > 6 and x2 <= 4', 'bias', -5)]
        """
        terms = self._require_row_terms("find_segments")
        return find_high_error_segments(
            terms, X, self.method, self.resampling, random_state
        )

    def to_frame(self, *, pointwise: bool = False) -> Any:
        """Return the terms as a pandas DataFrame.

        Parameters
        ----------
        pointwise : bool, default=False
            Give each evaluated row's terms, under the rows' own index if they came
            with one, in place of the means and their errors.

        Returns
        -------
        frame : DataFrame
            One row for each term, or for each evaluated row.
        """
        if not pointwise:
            return super().to_frame()
        terms = self._require_row_terms("to_frame(pointwise=True)")
        import pandas as pd

        return pd.DataFrame(dict(self.pointwise), index=terms.target.index)

    def _get_title(self) -> str:
        return f"Decomposition ({self.method})"

    def _get_columns(self) -> dict[str, Any]:
        return self._make_table({term: term for term in TERMS})

    def _get_printed_columns(self) -> dict[str, Any]:
        return self._make_table(get_term_labels(self.method, self._terms.has_noise))

    def _make_table(self, labels: dict[str, str]) -> dict[str, Any]:
        values = {term: getattr(self, term) for term in labels} | dict(self.details)
        if "noise" not in labels:
            values.pop("raw_noise", None)
        return {
            "term": [labels.get(term, term) for term in values],
            "value": list(values.values()),
            "standard_error": [self.standard_error[term] for term in values],
            "monte_carlo_error": [self.monte_carlo_error[term] for term in values],
        }

    def _get_notes(self) -> list[str]:
        return list(self.notes)


def make_decomposition(
    terms: RowTerms | ScorerTerms,
    monte_carlo_error: Mapping[str, float],
    method: Method,
    metadata: ResamplingMetadata,
    standard_error: Mapping[str, float] | None = None,
) -> Decomposition:
    """Average the rows' terms. ``standard_error`` overrides that of the means."""
    means, row_errors = terms.compute_means()
    left_out_count = terms.left_out_count
    summary = f"Over {metadata.subject}. {_describe_error(terms)}"
    if not terms.has_noise:
        summary += " Bias includes noise."
    messages = {}
    if metadata.resampling and not metadata.out_of_bag:
        messages["fixed_training_set"] = (
            "The errors are over test rows and replicates. They exclude training-set "
            "variance."
        )
    if method.name == "general":
        messages["not_additive"] = (
            "Under this method the terms do not add up to the error."
        )
    if left_out_count:
        messages["rows_left_out"] = (
            f"Rows left out, as too few replicates predicted them: {left_out_count}."
        )
    if isinstance(terms, ScorerTerms):
        undefined_count = np.isnan(terms.replicate_losses).sum()
        if undefined_count or np.isnan(means["variance"]):
            messages["undefined"] = (
                f"{method.name} needs {terms.metric.requirement}. It is undefined for "
                f"{undefined_count} of {len(terms.replicate_losses)} replicates, which "
                "are left out. A term is NaN if it is undefined for most of them, or "
                "for their aggregate."
            )
    target = terms.target
    if target.n_classes and (unseen_count := np.sum(target.y == target.n_classes)):
        messages["unseen_labels"] = (
            f"Rows with an unseen label, which count as errors: {unseen_count}."
        )
    return Decomposition(
        **{term: means[term] for term in TERMS},
        details={term: mean for term, mean in means.items() if term not in TERMS},
        pointwise=terms.pointwise if isinstance(terms, RowTerms) else {},
        standard_error=standard_error or row_errors,
        monte_carlo_error=monte_carlo_error,
        method=method.name,
        resampling=metadata.resampling,
        algorithm=metadata.algorithm,
        n_resamples=metadata.n_resamples,
        n_redraws=metadata.n_redraws,
        n_left_out=left_out_count,
        notes=[
            Note("summary", summary),
            *metadata.notes,
            *(Note(code, message) for code, message in messages.items()),
        ],
        _row_terms=terms if isinstance(terms, RowTerms) else None,
        _scorer_terms=terms if isinstance(terms, ScorerTerms) else None,
    )


def _describe_error(terms: RowTerms | ScorerTerms) -> str:
    if isinstance(terms, RowTerms):
        return "Error is the replicates' mean loss."
    best_value = terms.metric.best_value
    prefix = f"{best_value:.4g} minus " if best_value else "minus "
    if not terms.metric.greater_is_better:
        prefix = ""
    return (
        f"Error is {prefix}the replicates' mean score, and variance is the gain from "
        "aggregating their predictions."
    )
