"""What every result shares: it is frozen, prints as a table, and exports."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from skbv._utils._formatting import format_column, format_table
from skbv._utils._html import (
    IntervalBar,
    Row,
    Table,
    render_figure,
    render_fragment,
    render_page,
)


class FrozenDict(Mapping[Any, Any]):
    """A read-only mapping that, unlike a mapping proxy, can be pickled."""

    def __init__(self, items: Mapping[Any, Any]) -> None:
        self._items = {key: _freeze(value) for key, value in items.items()}

    def __getitem__(self, key: Any) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Base of all results. Subclasses repeat the decorator and give a table."""

    # A longer table is printed without its middle.
    _max_printed_rows: ClassVar[int | None] = None
    # The fields that hold a value for each row.
    _pointwise_fields: ClassVar[tuple[str, ...]] = ("pointwise",)
    # The printed column that "lower" and "upper" enclose.
    _interval_center: ClassVar[str] = "value"

    def _get_title(self) -> str:
        return type(self).__name__

    def _get_columns(self) -> Mapping[str, Sequence[Any] | np.ndarray]:
        """Return columns by name. The first holds the row labels."""
        raise NotImplementedError

    def _get_printed_columns(self) -> Mapping[str, Sequence[Any] | np.ndarray]:
        """Return the table as people read it, if that differs from ``to_frame``."""
        return self._get_columns()

    def _get_notes(self) -> list[str]:
        return []

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _freeze(getattr(self, field.name)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()  # Unpickled arrays are writeable again.

    def to_dict(self, *, pointwise: bool = True) -> dict[str, Any]:
        """Return the fields as plain numbers, text, lists and dicts.

        Parameters
        ----------
        pointwise : bool, default=True
            If False, omit the values for each row, and give None for NaN and infinity.
            That summary is small, and is valid JSON.

        Returns
        -------
        fields : dict
            Each public field by name.
        """
        omitted = () if pointwise else self._pointwise_fields
        return {
            field.name: _convert_to_builtin(getattr(self, field.name), pointwise)
            for field in fields(self)
            if not field.name.startswith("_") and field.name not in omitted
        }

    def to_html(self, path: str | PathLike[str] | None = None) -> str | None:
        """Make a self-contained page, with the figure if the result has a display.

        Parameters
        ----------
        path : str or path-like, default=None
            The file to write. Without it, the page is returned.

        Returns
        -------
        page : str or None
            The page, or None if it was written to ``path``.
        """
        page = render_page(self._get_title(), self._repr_html_(), render_figure(self))
        if path is None:
            return page
        Path(path).write_text(page, encoding="utf-8")
        return None

    def to_frame(self) -> Any:
        """Return the table as a pandas DataFrame."""
        import pandas as pd

        table = self._get_columns()
        return pd.DataFrame(dict(table)).set_index(next(iter(table)))

    def _get_summary(self) -> list[str]:
        """Return the sentences that give the answer, above the table."""
        return []

    def _get_highlighted_label(self) -> Any:
        """Return the label of the row that a notebook should highlight."""
        return None

    def _make_tables(self) -> list[Table]:
        columns = self._get_printed_columns()
        row_count = len(next(iter(columns.values())))
        limit = self._max_printed_rows or row_count
        if row_count > limit:
            indices = [*range(limit // 2), *range(row_count - limit // 2, row_count)]
            columns = {k: [column[i] for i in indices] for k, column in columns.items()}
        cells = zip(*map(format_column, columns.values()), strict=True)
        highlighted = self._get_highlighted_label()
        labels = next(iter(columns.values()))
        rows = [
            Row(row_cells, interval, highlighted is not None and label == highlighted)
            for row_cells, interval, label in zip(
                cells, self._list_intervals(columns), labels, strict=True
            )
        ]
        if row_count > limit:
            rows.insert(limit // 2, Row(["..."] * len(columns)))
        return [Table(list(columns), rows, self._interval_center == "difference")]

    def _list_intervals(self, columns: Mapping[str, Any]) -> list[IntervalBar | None]:
        row_count = len(next(iter(columns.values())))
        names = ("lower", self._interval_center, "upper")
        if not all(name in columns for name in names):
            return [None] * row_count
        scales = columns.get("metric", [None] * row_count)
        return list(
            map(IntervalBar, *(columns[name] for name in names), scales, strict=True)
        )

    def __repr__(self) -> str:
        lines = [
            textwrap.fill(text, 79)
            for text in [self._get_title(), *self._get_summary()]
        ]
        tables = self._make_tables()
        gap = [""] if len(tables) > 1 else []
        for table in tables:
            lines += gap + format_table(
                [table.header, *(row.cells for row in table.rows)]
            )
        lines += gap + [textwrap.fill(note, 79) for note in self._get_notes()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return render_fragment(
            self._get_title(),
            self._get_summary(),
            self._make_tables(),
            self._get_notes(),
        )


def _freeze(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    elif isinstance(value, dict | FrozenDict):
        value = FrozenDict(value)
    elif isinstance(value, list):
        value = tuple(value)
    return value


def _convert_to_builtin(value: Any, pointwise: bool) -> Any:
    if isinstance(value, Result):
        return value.to_dict(pointwise=pointwise)
    if isinstance(value, Mapping):
        return {
            _convert_key(key): _convert_to_builtin(item, pointwise)
            for key, item in value.items()
        }
    if isinstance(value, np.datetime64 | np.timedelta64 | str):
        return str(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and pointwise:
        return value.tolist()
    if isinstance(value, tuple | list | np.ndarray):
        return [_convert_to_builtin(item, pointwise) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not (pointwise or math.isfinite(value)):
        return None
    return value if isinstance(value, int | float | None) else repr(value)


def _convert_key(key: Any) -> Any:
    return repr(key) if isinstance(key, tuple) else _convert_to_builtin(key, True)
