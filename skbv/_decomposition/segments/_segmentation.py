"""Divide a decomposition's rows into segments, by given labels or by a search."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from skbv._data._frames import check_index_alignment
from skbv._data._rows import count_rows
from skbv._decomposition._row_terms import TERMS, RowTerms
from skbv._decomposition.scorer._terms import ScorerTerms
from skbv._decomposition.segments._cause import find_main_cause, has_few_training_rows
from skbv._decomposition.segments._columns import (
    MAX_LISTED_CATEGORIES,
    CategoricalColumn,
    check_table,
    iter_named_columns,
    make_column,
)
from skbv._decomposition.segments._confirmation import find_confirmed_rules, split_rows
from skbv._decomposition.segments._duplicates import group_duplicates
from skbv._decomposition.segments._labels import factorize
from skbv._decomposition.segments._results import Segment, Segments
from skbv._utils._formatting import format_number
from skbv._utils._notes import Note
from skbv._utils._validation import check_length

_MAX_LABELS = 10_000


def segment_by_label(
    terms: RowTerms | ScorerTerms, labels: Any, method: str, resampling: str | None
) -> Segments:
    """Return a segment for each label, in sorted order and with missing labels last."""
    codes, names = factorize(_check_labels(labels), "segments")
    check_length(len(codes), "segments", len(terms))
    check_index_alignment(labels, "segments", terms.target.index)
    if len(names) > _MAX_LABELS:
        raise ValueError(
            f"segments must have at most {_MAX_LABELS:,} distinct labels; got "
            f"{len(names):,}. Bin a continuous column, as pandas.qcut does, or group "
            "the rows of to_frame(pointwise=True)."
        )
    codes = np.where(codes < 0, len(names), codes)
    ends = np.bincount(codes, minlength=len(names) + 1).cumsum()
    rows_by_label = np.split(np.argsort(codes, kind="stable"), ends[:-1])
    segments = {
        name: _make_segment(name, rows, terms.take(rows), len(terms), method)
        for name, rows in zip([*names, None], rows_by_label, strict=True)
        if len(rows)
    }
    notes = [
        Note("standard_error", "Each value is ± its standard error."),
        *_describe_terms(terms, resampling),
    ]
    return Segments(segments, method, notes, terms.has_noise)


def _check_labels(labels: Any) -> Any:
    """Return a sequence of labels. A table must have a single column."""
    shape: tuple[int, ...] = getattr(labels, "shape", ())
    if len(shape) == 2 and shape[1] == 1:
        ((_, values),) = iter_named_columns(labels)
        return values
    is_sequence = hasattr(labels, "__len__") and hasattr(labels, "__getitem__")
    if len(shape) > 1 or not is_sequence or isinstance(labels, str | Mapping):
        raise ValueError(
            "segments must hold one label for each evaluated row, as X['region'] does; "
            f"got a {type(labels).__name__} of shape {shape}. To cross several "
            "columns, pass list(zip(X['region'], X['product']))."
        )
    return labels


def find_high_error_segments(
    terms: RowTerms, X: Any, method: str, resampling: str | None, random_state: Any
) -> Segments:
    """Return the segments with a significantly higher error, the highest first."""
    X = check_table(X)
    check_length(count_rows(X), "X", len(terms))
    check_index_alignment(X, "X", terms.target.index)
    terms = group_duplicates(terms, X)
    search_rows, test_rows = split_rows(
        terms, X.shape[1], check_random_state(random_state)
    )
    columns = [
        make_column(name, values, search_rows) for name, values in iter_named_columns(X)
    ]
    masks = find_confirmed_rules(terms, columns, search_rows, test_rows)
    segments: list[Segment] = []
    if masks:
        segments, notes = _measure_segments(terms, masks, test_rows, method, resampling)
    else:
        message = (
            "No segment has an error that is clearly above that of the other rows."
        )
        notes = [Note("no_segments", message)]
    if names := [
        column.name
        for column in columns
        if isinstance(column, CategoricalColumn) and column.is_high_cardinality
    ]:
        message = (
            f"Columns with too many distinct values to search fully: {names}. They are "
            f"read as categories, of which a rule lists at most {MAX_LISTED_CATEGORIES}"
            ". Parse dates and numbers that are stored as text, or merge values."
        )
        notes.append(Note("high_cardinality", message))
    return Segments({s.name: s for s in segments}, method, notes, terms.has_noise)


def _measure_segments(
    terms: RowTerms,
    masks: Mapping[str, np.ndarray],
    test_rows: np.ndarray,
    method: str,
    resampling: str | None,
) -> tuple[list[Segment], list[Note]]:
    """Compute each rule's terms and main cause, on the rows that were not searched."""
    is_covered = np.any(list(masks.values()), axis=0)
    outside = terms.take(test_rows[~is_covered[test_rows]])
    is_resampled = resampling not in (None, "disjoint")
    message = (
        f"Each value is ± its standard error, and is measured among {len(test_rows)} "
        "rows that were held out of the search. Outside these segments the error is "
        f"{format_number(outside.error, 4)}."
    )
    notes = [Note("standard_error", message)]
    segments = []
    for rule, mask in masks.items():
        inside = terms.take(test_rows[mask[test_rows]])
        if has_few_training_rows(inside, outside):
            cause = "variance"
            message = (
                f"Where {rule}, the replicates repeat the targets of a few training "
                "rows. That counts as variance, and more rows there should help."
            )
            notes.append(Note("few_training_rows", message))
        else:
            cause = find_main_cause(inside, outside, is_resampled)
        rows = np.flatnonzero(mask)
        segments.append(_make_segment(rule, rows, inside, len(terms), method, cause))
    segments.sort(key=lambda segment: segment.error, reverse=True)
    if is_resampled and any(
        s.cause == "variance" and s.variance < s.bias for s in segments
    ):
        message = (
            "Variance can be the cause although bias is larger: replicates of one "
            "training set share its sampling error, which then counts as bias."
        )
        notes.append(Note("variance_as_bias", message))
    return segments, notes + _describe_terms(terms, resampling)


def _make_segment(
    name: Any,
    rows: np.ndarray,
    terms: RowTerms | ScorerTerms,
    evaluated_row_count: int,
    method: str,
    cause: str | None = None,
) -> Segment:
    means, errors = terms.compute_means()
    means["signed_bias"], errors["signed_bias"] = terms.compute_mean_signed_bias()
    values = {term: means[term] for term in (*TERMS, "signed_bias")}
    return Segment(
        name=name,
        n_samples=len(rows),
        standard_error={term: errors[term] for term in values},
        cause=cause,
        method=method,
        _row_indices=rows,
        _evaluated_row_count=evaluated_row_count,
        _has_noise=terms.has_noise,
        **values,
    )


def _describe_terms(
    terms: RowTerms | ScorerTerms, resampling: str | None
) -> list[Note]:
    messages = {}
    if resampling and not terms.has_training_set_variance:
        messages["fixed_training_set"] = (
            "The standard errors exclude training-set variance."
        )
    if resampling == "disjoint":
        messages["allocated_terms"] = (
            "The terms are allocated to the segments in the proportions of replicates "
            "fitted on subsamples."
        )
    if terms.signed_bias is not None:
        effect = "the second class too rarely" if terms.target.n_classes else "too low"
        messages["signed_bias"] = (
            f"Signed bias is negative where the model predicts {effect}."
        )
    if not terms.has_noise:
        condition = " and no signed bias" if isinstance(terms, RowTerms) else ""
        messages["bias_includes_noise"] = (
            f"Bias includes noise, so a segment with a large bias{condition} may only "
            "be noisy."
        )
    return [Note(code, message) for code, message in messages.items()]
