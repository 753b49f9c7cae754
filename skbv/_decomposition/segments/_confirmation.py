"""Search for high-error rules on half of the rows, and test them on the other half."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from skbv._decomposition._row_terms import RowTerms
from skbv._decomposition.segments._columns import Column
from skbv._decomposition.segments._rules import MIN_SEGMENT_SIZE, iter_rules

_MIN_ROWS = 4 * MIN_SEGMENT_SIZE
_MIN_GROUPS = 8
# The fallback procedure for ordered hypotheses: the 5% level is divided among five
# rules, and a rule that is significant passes its level on to the next.
_SIGNIFICANCE_LEVELS = (0.035, 0.008, 0.004, 0.002, 0.001)
# The search uses at most this many table elements, within these bounds on its rows.
_MAX_SEARCH_ELEMENTS = 1_000_000
_SEARCH_ROW_BOUNDS = (5000, 50_000)
_MAX_WINSORIZED_TEST_ROWS = 10
# Chosen so that a full tree, fitted on heavy-tailed noise, seldom gives a segment.
_TRAINING_VARIANCE_FACTOR = 7


def split_rows(
    terms: RowTerms, column_count: int, rng: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to search and the rows to test on, with no group in both."""
    rows = np.flatnonzero(terms.is_counted)
    if len(rows) < _MIN_ROWS:
        raise ValueError(
            f"find_segments requires at least {_MIN_ROWS} evaluated rows, as it tests "
            f"its rules on half of them; got {len(rows)}. Pass known segments to by()."
        )
    limit = np.clip(_MAX_SEARCH_ELEMENTS // column_count, *_SEARCH_ROW_BOUNDS)
    if terms.target.groups is None:
        search_count = min(len(rows) // 2, limit)
        search_rows, test_rows = np.split(rng.permutation(rows), [search_count])
        return np.sort(search_rows), np.sort(test_rows)
    groups, codes = np.unique(terms.target.groups[rows], return_inverse=True)
    if len(groups) < _MIN_GROUPS:
        raise ValueError(
            f"find_segments requires at least {_MIN_GROUPS} groups, as it tests its "
            f"rules on half of them; got {len(groups)}. Pass known segments to by()."
        )
    is_searched = (rng.permutation(len(groups)) % 2 == 1)[codes]
    return np.sort(rng.permutation(rows[is_searched])[:limit]), rows[~is_searched]


def find_confirmed_rules(
    terms: RowTerms,
    columns: Sequence[Column],
    search_rows: np.ndarray,
    test_rows: np.ndarray,
) -> dict[str, np.ndarray]:
    """Return the text and row mask of each rule that is significant on test_rows."""
    errors = terms.pointwise["error"]
    # With untransformed heavy tails, every rule would select a few extreme rows.
    search_errors = _winsorize(errors[search_rows], len(search_rows) // 100)
    rules = iter_rules(
        columns,
        search_rows,
        np.sqrt(np.maximum(search_errors, 0)),
        None if terms.signed_bias is None else terms.signed_bias[search_rows],
        terms.target.weights[search_rows],
    )
    test_terms = terms.take(test_rows)
    winsorized_count = min(len(test_rows) // 100, _MAX_WINSORIZED_TEST_ROWS)
    test_errors = _winsorize(errors[test_rows], winsorized_count)
    test_terms = replace(
        test_terms, pointwise={**test_terms.pointwise, "error": test_errors}
    )
    masks = {}
    is_covered = np.zeros(len(test_rows), dtype=bool)
    level = 0.0
    for added_level, rule in zip(_SIGNIFICANCE_LEVELS, rules, strict=False):
        level += added_level
        mask = np.all([c.evaluate(columns[c.column].digitize()) for c in rule], axis=0)
        is_inside = mask[test_rows]
        # Test each rule among the rows that no earlier rule covers.
        uncovered = np.flatnonzero(~is_covered)
        min_new_count = max(is_inside[is_covered].sum(), MIN_SEGMENT_SIZE // 2)
        if not min_new_count <= is_inside[uncovered].sum() < len(uncovered):
            continue
        outside_error, inside_error, p_value = _test_error_difference(
            test_terms.take(uncovered), is_inside[uncovered], terms.training_unit_count
        )
        if p_value > level:
            level = 0.0
        elif inside_error > min(test_terms.error, 2 * outside_error):
            texts = [columns[c.column].describe(np.array(c.bin_mask)) for c in rule]
            masks[" and ".join(texts)] = mask
            is_covered |= is_inside
    return masks


def _winsorize(errors: np.ndarray, count: int) -> np.ndarray:
    """Clip the ``count`` largest errors, but at most a tenth of the nonzero ones."""
    count = min(count, int(np.count_nonzero(errors)) // 10)
    return np.minimum(errors, np.partition(errors, -count - 1)[-count - 1])


def _test_error_difference(
    terms: RowTerms, is_inside: np.ndarray, training_unit_count: int | None
) -> tuple[float, float, float]:
    """Return the mean errors outside and inside, and Welch's one-sided p-value."""
    target = terms.target
    sides = is_inside.astype(int)
    side_weights = np.bincount(sides, target.weights)
    errors, variances = (
        np.bincount(sides, target.weights * terms.pointwise[term]) / side_weights
        for term in ("error", "variance")
    )
    units = target.get_unit_codes()
    unit_weights = [
        np.bincount(units[m], target.weights[m]) for m in (~is_inside, is_inside)
    ]
    # Kish's effective sample size on each side: (sum w)^2 / sum w^2.
    effective_sizes = np.array([w.sum() ** 2 / (w @ w) for w in unit_weights])
    min_size = effective_sizes.min()
    difference = errors[1] - errors[0]
    if difference <= 1e-9 * errors[1] or min_size < 1.5:
        return errors[0], errors[1], 1.0
    residuals = (terms.pointwise["error"] - errors[sides]) * np.where(is_inside, 1, -1)
    influence_values = residuals * side_weights.sum() / side_weights[sides]
    variance = target.compute_mean(influence_values)[1] ** 2 * min_size / (min_size - 1)
    if training_unit_count:
        # A noisy training row raises the error of nearby rows in both halves, which
        # would falsely confirm a rule. The effect grows with the model's variance, and
        # averages out over the training rows on each side.
        training_sizes = training_unit_count * effective_sizes / target.unit_count
        unit_variances = errors * np.minimum(np.abs(variances), errors / 2)
        variance += _TRAINING_VARIANCE_FACTOR * np.sum(unit_variances / training_sizes)
    p_value = stdtr(min_size - 1, -difference / np.sqrt(variance)) if variance else 0.0
    return errors[0], errors[1], p_value
