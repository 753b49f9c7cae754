"""The search for short rules that select rows with a high error.

A rule's score is the squared z-statistic of its rows' excess error, minus a penalty for
the number of conditions that were tried. A rule grows one condition at a time, like a
path in a tree. Unlike in a tree, each condition is then optimized again given the
others, and is dropped if it adds little.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from skbv._decomposition.segments._columns import (
    MAX_LISTED_CATEGORIES,
    CategoricalColumn,
    Column,
)

MIN_SEGMENT_SIZE = 10
_MAX_CONDITIONS = 3
_START_COUNT = 3
# Each further condition must raise the score by this factor.
_MIN_SCORE_RATIO = 1.1


class Condition(NamedTuple):
    """Selects the rows whose bin in one column is marked in ``bin_mask``."""

    column: int
    bin_mask: tuple[bool, ...]
    penalty: float

    def evaluate(self, bins: np.ndarray) -> np.ndarray:
        return np.take(self.bin_mask, bins)


type Rule = tuple[Condition, ...]


def iter_rules(
    columns: Sequence[Column],
    rows: np.ndarray,
    errors: np.ndarray,
    signed_bias: np.ndarray | None,
    weights: np.ndarray,
) -> Iterator[Rule]:
    """Yield the best rule for these rows, then the best for the remaining rows, etc."""
    objectives = [errors]
    if signed_bias is not None:
        # An offset is easier to detect among the errors of one sign.
        objectives.append(np.where(signed_bias < 0, errors, 0))
        objectives.append(np.where(signed_bias > 0, errors, 0))
    objectives = [each for each in objectives if np.ptp(each) > 1e-9 * each.max()]
    table = _BinnedTable(columns, rows)
    while True:
        results = [_RuleSearch(table, each, weights).find_best() for each in objectives]
        score, rule = max(results, default=(0, ()))
        if score <= 0:
            return
        # Order by column, with a lower bound before an upper bound.
        yield tuple(sorted(rule, key=lambda c: (c.column, c.bin_mask[1])))
        table.is_remaining[table.select_rows(rule)] = False


class _BinnedTable:
    """The bins of the searched rows, with all columns padded to one bin count."""

    def __init__(self, columns: Sequence[Column], rows: np.ndarray) -> None:
        self.bins = np.array([column.digitize(rows) for column in columns])
        self.bin_counts = np.array([column.bin_count for column in columns])
        self.is_categorical = np.array(
            [isinstance(c, CategoricalColumn) for c in columns]
        )
        self.is_remaining = np.ones(len(rows), dtype=bool)
        self.min_segment_size = max(MIN_SEGMENT_SIZE, np.sqrt(len(rows)) / 2)
        padded_count = int(self.bin_counts.max())
        offsets = np.arange(len(columns), dtype=np.int32) * padded_count
        row_starts = np.arange(len(rows) + 1, dtype=np.int32) * len(columns)
        self._one_hot = csr_array(
            (np.ones(self.bins.size), (self.bins.T + offsets).ravel(), row_starts),
            shape=(len(rows), len(columns) * padded_count),
        )

    def select_rows(self, rule: Rule) -> np.ndarray:
        """Return the indices of the remaining rows that satisfy the rule."""
        rows = np.flatnonzero(self.is_remaining)
        for condition in rule:
            rows = rows[condition.evaluate(self.bins[condition.column, rows])]
        return rows

    def compute_histograms(self, rule: Rule, statistics: np.ndarray) -> np.ndarray:
        """Sum the statistics of the rule's rows, in shape (statistic, column, bin)."""
        rows = self.select_rows(rule)
        sums = self._one_hot[rows].T @ statistics[rows]
        return sums.T.reshape(statistics.shape[1], len(self.bins), -1)


class _RuleSearch:
    """A local search for the rule whose remaining rows have the most excess error."""

    def __init__(
        self, table: _BinnedTable, errors: np.ndarray, weights: np.ndarray
    ) -> None:
        excess = weights * (errors - np.average(errors, weights=weights))
        # The variance of each row's excess, if all rows have one error distribution.
        variances = weights**2 * np.sum(excess**2) / np.sum(weights**2)
        self._get_columns = table
        self._statistics = np.column_stack([np.ones(len(errors)), excess, variances])
        self._extensions: dict[Rule, list[Rule]] = {}
        self._scores: dict[Rule, float] = {(): -np.inf}

    def find_best(self) -> tuple[float, Rule]:
        """Return the score and the rule of the best local optimum."""
        optima = map(self._optimize_rule, self._extend_rule(()))
        rule = max(optima, key=self._score_rule, default=())
        return self._score_rule(rule), rule

    def _optimize_rule(self, rule: Rule) -> Rule:
        """Add, replace or drop one condition at a time, while the score increases."""
        while True:
            shorter = [rule[:index] + rule[index + 1 :] for index in range(len(rule))]
            bases = [b for b in (*shorter, rule) if 0 < len(b) < _MAX_CONDITIONS]
            longer = [each for base in bases for each in self._extend_rule(base)[:1]]
            best = max([*bases, *longer], key=self._score_rule)
            score = self._score_rule(rule)
            if self._score_rule(best) <= score + 1e-9 * abs(score):
                return rule
            rule = best

    def _score_rule(self, rule: Rule) -> float:
        if rule not in self._scores:
            rows = self._get_columns.select_rows(rule)
            _, excess, variance = self._statistics[rows].sum(axis=0)
            score = excess * abs(excess) / variance / _MIN_SCORE_RATIO ** len(rule)
            self._scores[rule] = score - sum(condition.penalty for condition in rule)
        return self._scores[rule]

    def _extend_rule(self, rule: Rule) -> list[Rule]:
        """Return the rule with one more condition, for each of the best few columns."""
        if rule not in self._extensions:
            histograms = self._get_columns.compute_histograms(rule, self._statistics)
            conditions = _iter_best_conditions(histograms, self._get_columns)
            self._extensions[rule] = [(*rule, condition) for condition in conditions]
        return self._extensions[rule]


def _iter_best_conditions(
    histograms: np.ndarray, table: _BinnedTable
) -> Iterator[Condition]:
    """Yield the best condition of each of the best few columns.

    A column's bins are sorted, numbers by value and categories by error. There are four
    variants of condition: a prefix of the ascending order, a prefix of the descending
    order, and their complements. Bin 0, which holds missing numbers or rare categories,
    is never in a prefix.
    """
    counts, excess, variances = histograms
    is_categorical = table.is_categorical[:, None]
    bins = np.arange(counts.shape[1])
    is_usable = np.where(is_categorical, counts > 0, bins < table.bin_counts[:, None])
    is_usable[:, 0] = False
    usable_counts = is_usable.sum(axis=1, keepdims=True)
    prefix_sizes = bins + 1
    totals = histograms[:, 0].sum(axis=1).reshape(3, 1, 1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Shrink each category's mean, so that a rare one does not sort first by chance.
        shrunk_means = excess / variances / (1 + MIN_SEGMENT_SIZE / counts)
        keys = np.where(is_categorical, shrunk_means, bins)
        orders = np.where(is_usable, [keys, -keys], np.inf).argsort(kind="stable")
        prefixes = np.take_along_axis(histograms[:, None], orders[None], axis=-1)
        prefixes = prefixes.cumsum(axis=-1)
        # From here on, the axes are (variant, column, prefix size).
        counts, excess, variances = np.concatenate(
            [prefixes, totals - prefixes], axis=1
        )
        # The maximum of m squared z-statistics grows as log(m). There are
        # comb(usable, size) sets of categories, and 2 * usable thresholds.
        log_subset_counts = np.log((usable_counts - bins) / prefix_sizes).cumsum(axis=1)
        penalties = np.where(
            is_categorical, log_subset_counts, np.log(2 * usable_counts)
        )
        penalties += np.log(len(is_usable))
        scores = excess * np.abs(excess) / variances - penalties
        # Of two conditions that select the same rows, prefer the shorter text.
        negation_costs = np.reshape([0, 0, 0.5, 0.5], (4, 1, 1))
        scores -= 1e-6 * (np.where(is_categorical, prefix_sizes, 0) + negation_costs)
    max_sizes = np.where(
        is_categorical, np.minimum(usable_counts, MAX_LISTED_CATEGORIES), usable_counts
    )
    is_valid = (counts >= table.min_segment_size) & (counts < totals[0])
    scores = np.where(is_valid & (prefix_sizes <= max_sizes), scores, -np.inf)
    column_scores = scores.max(axis=(0, 2))
    condition_count = min(_START_COUNT, np.isfinite(column_scores).sum())
    for column in np.argsort(-column_scores, kind="stable")[:condition_count]:
        variant, last = divmod(scores[:, column].argmax(), len(bins))
        is_complement = variant >= 2
        bin_mask = np.full(table.bin_counts[column], is_complement)
        bin_mask[orders[variant % 2, column, : last + 1]] = not is_complement
        yield Condition(column, tuple(bin_mask.tolist()), penalties[column, last])
