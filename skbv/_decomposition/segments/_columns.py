"""Bin the columns of a table, and describe a selection of bins as text."""

import datetime
from collections.abc import Iterable, Iterator
from itertools import compress, pairwise
from types import NoneType
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from skbv._data._frames import get_column_names, is_pandas, iter_columns
from skbv._decomposition.segments._labels import factorize, is_number

MAX_LISTED_CATEGORIES = 6  # A longer list is no longer readable.
_MAX_BINS = 64
_MAX_CATEGORIES = 254  # A bin index must fit in a byte.
_MAX_COLUMNS = 2000

type Column = OrderedColumn | CategoricalColumn


def check_table(X: Any) -> Any:
    """Return ``X`` as a frame, a 2d array or a sparse matrix."""
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) != 2 or not shape[1]:
        raise ValueError(
            "X must be a table with at least one column; got a "
            f"{type(X).__name__} of shape {shape}. Pass a DataFrame or a 2d array that "
            "describes the rows."
        )
    if shape[1] > _MAX_COLUMNS:
        raise ValueError(
            f"X must have at most {_MAX_COLUMNS:,} columns; got {shape[1]:,}. Pass "
            "those that a readable rule could use."
        )
    return X


def iter_named_columns(X: Any) -> Iterator[tuple[str, Any]]:
    """Yield each column's name and values: a pandas Series, or else an array."""
    names = get_column_names(X)
    columns: Iterable[Any]
    if names is not None:
        columns = map(_unwrap_series, iter_columns(X))
    elif issparse(X):
        X = X.tocsc()
        columns = (X[:, [index]].toarray()[:, 0] for index in range(X.shape[1]))
    else:
        columns = np.asarray(X).T
    for name, values in zip(names or range(X.shape[1]), columns, strict=True):
        yield f"x{name}" if is_number(name) else str(name), values


def _unwrap_series(series: nw.Series[Any]) -> Any:
    if isinstance(series.dtype, nw.Datetime) and series.dtype.time_zone:
        series = series.dt.replace_time_zone(None)  # Rules are in local time.
    # NumPy would lose the order of pandas' categories and periods.
    return series.to_native() if is_pandas(series.to_native()) else series.to_numpy()


def make_column(name: str, values: Any, search_rows: np.ndarray) -> Column:
    """Bin a column, based on its values in ``search_rows``."""
    if (array := _convert_to_ordered(values, name)) is not None:
        return OrderedColumn(name, array, search_rows)
    # Periods and ordered categories get thresholds, unless lists cover every split.
    if getattr(values.dtype, "ordered", False) or hasattr(values.dtype, "freq"):
        codes, labels = factorize(values, f"Column {name!r}")
        if len(labels) > 2 * MAX_LISTED_CATEGORIES:
            ranks = np.where(codes < 0, np.nan, codes)
            return OrderedColumn(name, ranks, search_rows, labels)
    return CategoricalColumn(name, values, search_rows)


def _convert_to_ordered(values: Any, name: str) -> np.ndarray | None:
    """Return numbers or times as an array, with NaN or NaT where missing."""
    kind = values.dtype.kind
    if isinstance(values.dtype, np.dtype) and kind in "iufmM":
        return np.asarray(values)
    if kind in "iuf":  # A pandas extension type.
        return values.to_numpy(float, na_value=np.nan)
    if values.dtype != object and kind != "M":
        return None
    types = set(map(type, np.asarray(values)))
    if types <= {float, int, NoneType}:
        return np.asarray(values, dtype=float)
    if str in types:
        return None
    codes, labels = factorize(values, f"Column {name!r}")
    if all(map(is_number, labels)):
        return np.array([*labels, np.nan], dtype=float)[codes]
    if all(isinstance(label, datetime.date) for label in labels):
        local_times = [label.isoformat()[:19] for label in labels]
        return np.array([*local_times, "NaT"], dtype="datetime64[s]")[codes]
    return None


class OrderedColumn:
    """Numbers or times, binned at their quantiles. Bin 0 holds the missing values.

    With ``labels``, the values are indices into them.
    """

    def __init__(
        self,
        name: str,
        values: np.ndarray,
        search_rows: np.ndarray,
        labels: list[Any] | None = None,
    ) -> None:
        self.name = name
        self.values = values
        self.labels = labels
        sample = values[search_rows]
        sample = np.sort(sample[np.isfinite(sample)])
        if len(quantiles := np.unique(sample)) > _MAX_BINS:
            ranks = np.linspace(0, len(sample) - 1, _MAX_BINS).astype(int)
            quantiles = np.unique(sample[ranks])
        thresholds = [_round_between(*pair) for pair in pairwise(quantiles)]
        self.thresholds = np.array(thresholds, values.dtype)
        self.bin_count = len(thresholds) + 2

    def digitize(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the bin of each of these rows, or of all rows."""
        values = self.values if rows is None else self.values[rows]
        bins = np.searchsorted(self.thresholds, values).astype(np.uint8) + 1
        bins[np.isnan(values)] = 0
        return bins

    def describe(self, bin_mask: np.ndarray) -> str:
        """Return the text of the condition that selects these bins."""
        selects_missing = bin_mask[0]
        bin_mask = bin_mask[1:]
        if bin_mask.all() or not bin_mask.any():
            return f"{self.name} is {'missing' if selects_missing else 'not missing'}"
        threshold = self.thresholds[np.flatnonzero(bin_mask != bin_mask[0])[0] - 1]
        if self.labels:
            limit = _format_label(self.labels[int(threshold)])
        else:
            limit = _format_threshold(threshold)
        text = f"{self.name} {'<=' if bin_mask[0] else '>'} {limit}"
        return f"({text} or missing)" if selects_missing else text


def _format_threshold(threshold: np.generic) -> str:
    """Format a number, or a time in the largest unit that keeps it exact."""
    if threshold.dtype.kind in "mM":
        times = _truncate_to_units(threshold)
        threshold = next((time for time in times if time == threshold), threshold)
    return str(threshold).removesuffix(".0")


def _truncate_to_units(time: Any) -> list[Any]:
    return [time.astype(f"{time.dtype.kind}8[{unit}]") for unit in "Dhms"]


def _round_between(lower: Any, upper: Any) -> Any:
    """Return a value with few digits in the interval [lower, upper)."""
    candidates: Iterable[Any] = ()
    if lower.dtype.kind in "mM":
        candidates = _truncate_to_units(lower + (upper - lower) // 2)
    elif lower.dtype.kind == "f":
        middle = float(lower) / 2 + float(upper) / 2
        texts = (f"{v:.{digits}g}" for digits in range(1, 18) for v in (lower, middle))
        candidates = map(type(lower), texts)
    return next((value for value in candidates if lower <= value < upper), lower)


class CategoricalColumn:
    """Categories. The most frequent have a bin each, and the others share bin 0."""

    def __init__(self, name: str, values: Any, search_rows: np.ndarray) -> None:
        self.name = name
        self.values = values
        codes, labels = factorize(values.take(search_rows), f"Column {name!r}")
        counts = np.bincount(codes[codes >= 0], minlength=len(labels))
        frequent_count = min(np.count_nonzero(counts > 1), _MAX_CATEGORIES)
        frequent = np.sort(np.argsort(-counts, kind="stable")[:frequent_count])
        self.labels = [*(labels[code] for code in frequent), None]
        self.bin_count = len(self.labels) + 1
        # Even the longest list of categories selects under a quarter of the rows.
        max_listed_count = np.sort(counts)[-MAX_LISTED_CATEGORIES:].sum()
        self.is_high_cardinality = max_listed_count < counts.sum() / 4

    def digitize(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the bin of each of these rows, or of all rows."""
        values = self.values if rows is None else self.values.take(rows)
        codes, labels = factorize(values, f"Column {self.name!r}")
        bin_by_label = {label: index for index, label in enumerate(self.labels, 1)}
        bins = [bin_by_label.get(label, 0) for label in [*labels, None]]
        return np.array(bins, dtype=np.uint8)[codes]

    def describe(self, bin_mask: np.ndarray) -> str:
        """Return the text of the condition that selects these bins."""
        is_negated = bin_mask[0]
        names = [*map(_format_label, compress(self.labels, bin_mask[1:] != is_negated))]
        text = names[0] if len(names) == 1 else f"in [{', '.join(names)}]"
        return f"{self.name} is {'not ' if is_negated else ''}{text}"


def _format_label(label: Any) -> str:
    if label is None:
        return "missing"
    return repr(str(label)) if isinstance(label, str) else str(label)
