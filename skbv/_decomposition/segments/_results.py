"""The terms of a decomposition within segments of the rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbv._decomposition._row_terms import TERMS, get_term_labels, make_term_table
from skbv._utils._formatting import format_column
from skbv._utils._result import Result


@dataclass(frozen=True, repr=False, eq=False)
class Segment(Result):
    """A decomposition's terms over some of its rows.

    Attributes
    ----------
    name : object
        The segment's label, or its rule. None denotes a missing label.
    mask : ndarray of bool of shape (n_evaluated_rows,)
        True for the segment's rows.
    n_samples : int
        The number of those rows.
    error, noise, bias, variance : float
        The weighted means of the rows' terms, or NaN if none of the rows counts.
    signed_bias : float
        The replicates' mean prediction minus the target: negative where the model
        predicts too low. For two classes it refers to the second: its probability or,
        under a zero-one method, its fraction of the votes. It is NaN for more classes,
        and the mean over outputs for several.
    standard_error : mapping of str to float
        The standard error of each of the five values above.
    cause : {"bias", "variance"} or None
        Which term mainly raises the error above that of the other rows. Only
        :meth:`Decomposition.find_segments` sets it.
    method : str
        The decomposition.

    Examples
    --------
    >>> from skbv import decompose
    >>> result = decompose([1.0, 2.0, 3.0], [[1.0, 2.0, 0.0], [1.0, 2.0, 2.0]])
    >>> segment = result.by(["north", "north", "south"])["south"]
    >>> segment.mask, segment.bias, segment.signed_bias
    (array([False, False,  True]), 4.0, -2.0)
    """

    name: Any
    n_samples: int
    error: float
    noise: float
    bias: float
    variance: float
    signed_bias: float
    standard_error: Mapping[str, float]
    cause: str | None
    method: str
    # Indices, since a mask for each segment would take O(rows * segments) memory.
    _row_indices: np.ndarray
    _evaluated_row_count: int
    _has_noise: bool

    @property
    def mask(self) -> np.ndarray:
        mask = np.zeros(self._evaluated_row_count, dtype=bool)
        mask[self._row_indices] = True
        return mask

    def _get_title(self) -> str:
        name = format_segment_name(self.name)
        return f"Segment {name} ({self.method}, {self.n_samples} rows)"

    def _get_columns(self) -> dict[str, Any]:
        return make_term_table(self, {term: term for term in self.standard_error})

    def _get_printed_columns(self) -> dict[str, Any]:
        return make_term_table(self, _get_labels([self], self.method, self._has_noise))


@dataclass(frozen=True, repr=False, eq=False)
class Segments(Result, Mapping[Any, Segment]):
    """A mapping from each segment's label, or rule, to its :class:`Segment`.

    Attributes
    ----------
    segments : mapping of object to Segment
        The same mapping.
    method : str
        The decomposition.
    notes : tuple of str
        The remarks under the printed table.

    Examples
    --------
    >>> from skbv import decompose
    >>> result = decompose([1.0, 2.0, 3.0], [[1.0, 2.0, 0.0], [1.0, 2.0, 2.0]])
    >>> segments = result.by(["north", None, "north"])
    >>> {name: segment.error for name, segment in segments.items()}
    {'north': 2.5, None: 0.0}
    """

    segments: Mapping[Any, Segment]
    method: str
    notes: Sequence[str]
    _has_noise: bool

    _max_printed_rows = 60

    def __getitem__(self, name: Any) -> Segment:
        return self.segments[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.segments)

    def __len__(self) -> int:
        return len(self.segments)

    def _get_title(self) -> str:
        return f"Segments ({self.method})"

    def _get_columns(self) -> dict[str, Any]:
        segments = list(self.values())
        table = {"segment": list(self), "n_samples": [s.n_samples for s in segments]}
        for term in (*TERMS, "signed_bias"):
            table[term] = [getattr(s, term) for s in segments]
            table[f"{term}_standard_error"] = [s.standard_error[term] for s in segments]
        if any(segment.cause for segment in segments):
            table["cause"] = [segment.cause for segment in segments]
        return table

    def _get_printed_columns(self) -> dict[str, Any]:
        columns = self._get_columns()
        table = {
            "segment": [format_segment_name(name) for name in self],
            "rows": columns["n_samples"],
        }
        labels = _get_labels(list(self.values()), self.method, self._has_noise)
        for term, label in labels.items():
            numbers = columns[term] + columns[f"{term}_standard_error"]
            cells = format_column(numbers, digits=3)
            errors = cells[len(self) :]
            width = max(map(len, errors), default=0)
            table[label] = [
                f"{value} ± {error:>{width}}"
                for value, error in zip(cells[: len(self)], errors, strict=True)
            ]
        if "cause" in columns:
            table["mainly"] = columns["cause"]
        return table

    def _get_notes(self) -> list[str]:
        return list(self.notes)


def format_segment_name(name: Any) -> str:
    return "(missing)" if name is None else str(name)


def _get_labels(
    segments: Sequence[Segment], method: str, has_noise: bool
) -> dict[str, str]:
    """Return the terms to print, with their labels."""
    labels = get_term_labels(method, has_noise)
    if not all(np.isnan(segment.signed_bias) for segment in segments):
        labels["signed_bias"] = "signed bias"
    return labels
