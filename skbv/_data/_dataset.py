"""The training data, and the selection of its rows."""

from collections.abc import Mapping, Sized
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import column_or_1d, indexable

from skbv._data._arrays import check_labels, check_numeric, check_weights
from skbv._data._frames import check_index_alignment, get_index, is_pandas
from skbv._data._rows import check_rows, count_rows, take_columns, take_rows
from skbv._data._targets import Targets, make_targets
from skbv._utils._validation import check_length

# Documented fit parameters of well-known libraries that describe validation rows,
# features or classes. Any other parameter follows the rows if it has their length.
_NOT_PER_ROW = """
    X_val base_margin_eval_set callbacks cat_features categorical_feature classes
    coef_init embedding_features eval_X eval_class_weight eval_init_score eval_metric
    eval_names eval_sample_weight eval_set eval_y feature_name feature_names
    feature_weights intercept_init sample_weight_eval_set sample_weight_val
    text_features validation_data y_val
"""


@dataclass(frozen=True)
class Dataset:
    """Training rows, with their targets, groups and fit parameters.

    ``y`` is what a model is fitted on: labels, or floats. ``target`` is how the same
    rows are evaluated: class codes, fit weights and group codes. ``original_y`` is the
    caller's ``y``, if that is from pandas. Without ``has_user_groups``, any groups only
    tie a row to its repeats, and the model does not get them. ``aliases`` maps each
    metadata routing alias to its fit parameter.
    """

    X: Any
    y: np.ndarray
    classes: np.ndarray | None
    target: Targets
    groups: np.ndarray | None
    row_params: dict[str, Any]
    other_params: dict[str, Any]
    pairwise: bool
    original_y: Any = None
    has_user_groups: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def unit_count(self) -> int:
        return self.target.unit_count

    def get_fit_params(self) -> dict[str, Any]:
        """Return the fit parameters by name, without step prefixes or aliases."""
        params = self.row_params | self.other_params
        return {_get_param_name(key, self.aliases): v for key, v in params.items()}

    def has_param(self, *names: str) -> bool:
        """Tell whether any step's fit gets one of these parameters."""
        return not self.get_fit_params().keys().isdisjoint(names)

    def copy_other_params(self) -> dict[str, Any]:
        """Copy the arrays, which a fit may overwrite, as SGD does ``coef_init``."""
        return {key: _copy_arrays(value) for key, value in self.other_params.items()}

    def take(self, rows: np.ndarray) -> Self:
        """Return a copy of some rows. It keeps all classes, and their codes."""
        X = take_rows(self.X, rows)
        return replace(
            self,
            X=take_columns(X, rows) if self.pairwise else X,
            y=self.y[rows],
            target=self.target.take(rows),
            groups=None if self.groups is None else self.groups[rows],
            row_params={key: take_rows(v, rows) for key, v in self.row_params.items()},
            original_y=None if self.original_y is None else self.original_y.iloc[rows],
        )

    def split(self, train: np.ndarray, test: np.ndarray) -> tuple[Dataset, Any]:
        """Return ``train`` as a data set of its own, and the features of ``test``."""
        subset = self.take(train)
        has_repeats = self.groups is None and len(np.unique(train)) < len(train)
        data = make_dataset(
            subset.X,
            subset.get_fit_target(),
            is_classifier=self.classes is not None,
            pairwise=self.pairwise,
            # A row must be held out together with its repeats.
            groups=train if has_repeats else subset.groups,
            params=subset.row_params,
            aliases=self.aliases,
        )
        data = replace(
            data, other_params=self.other_params, has_user_groups=self.has_user_groups
        )
        X_test = take_rows(self.X, test)
        return data, take_columns(X_test, train) if self.pairwise else X_test

    def get_fit_target(self) -> Any:
        """Return ``y``, as a Series or a frame if the caller gave one."""
        original = self.original_y
        if original is None or original.ndim != self.y.ndim:
            return self.y
        if original.ndim == 2:
            return type(original)(self.y, original.index, original.columns)
        y = type(original)(self.y, original.index, name=original.name)
        return y if self._has_boxed_numbers(original) else y.astype(original.dtype)

    def with_original_target(self, y: Any) -> Self:
        """Fit on the caller's own ``y``, whose shape may decide the output's."""
        if self._has_boxed_numbers(y):
            return self
        if self.classes is not None and np.asarray(y).ndim == 2:
            y = column_or_1d(y, warn=True)
        return replace(self, y=y, original_y=None)

    def _has_boxed_numbers(self, y: Any) -> bool:
        """Tell whether ``y`` holds numbers as objects, which classifiers reject."""
        return self.y.dtype.kind in "biuf" and np.asarray(y).dtype == object

    def copy(self) -> Self:
        """Return all rows, safe to pass to a model that overwrites its input."""
        X, y, row_params = deepcopy((self.X, self.y, self.row_params))
        return replace(self, X=X, y=y, row_params=row_params)


def make_dataset(
    X: Any,
    y: Any,
    *,
    is_classifier: bool,
    pairwise: bool,
    groups: Any = None,
    params: Mapping[str, Any] | None = None,
    aliases: Mapping[str, str] | None = None,
) -> Dataset:
    """Validate training data, and partition the fit parameters by their rows."""
    X = check_rows(X, "X")
    original_y = y if is_pandas(y) else None
    y = check_labels(y, "y") if is_classifier else check_numeric(y, "y")
    check_length(len(y), "y", count_rows(X))
    if pairwise and (shape := np.shape(X)) != (len(y), len(y)):
        raise ValueError(
            f"The model takes a precomputed kernel or distances, but X has shape "
            f"{shape}. Pass a square matrix."
        )
    if not isinstance(params, Mapping | None):
        raise TypeError(f"params must be a dict of fit parameters, not {params!r}.")
    params = dict(params or {})
    if groups is None:  # They may also be addressed to a step of a pipeline.
        step_groups = (v for key, v in params.items() if key.endswith("__groups"))
        groups = params.get("groups", next(step_groups, None))
    params.pop("groups", None)
    index = get_index(X if is_pandas(X) else original_y)
    row_params, other_params = _partition_params(params, aliases or {}, len(y), index)
    classes = np.unique(y) if is_classifier else None
    weights = _get_fit_weights(row_params)
    target = make_targets(y, classes, sample_weight=weights, groups=groups, index=index)
    return Dataset(
        X,
        y,
        classes,
        target,
        None if groups is None else np.array(groups).reshape(-1),
        row_params,
        other_params,
        pairwise,
        original_y,
        groups is not None,
        aliases or {},
    )


def _partition_params(
    params: dict[str, Any], aliases: Mapping[str, str], row_count: int, index: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the fit parameters that have an entry for each row, and the others."""
    row_params = {}
    other_params = {}
    for key, value in params.items():
        name = _get_param_name(key, aliases)
        if name == "sample_weight":
            if value is not None:
                row_params[key] = check_weights(value, row_count)
        elif _is_per_row(name, value, row_count):
            (row_params[key],) = indexable(value)
        else:
            other_params[key] = value
            continue
        check_index_alignment(value, f"params[{key!r}]", index)
    return row_params, other_params


def _get_param_name(key: str, aliases: Mapping[str, str]) -> str:
    return aliases.get(key, key.rpartition("__")[2])


def _get_fit_weights(row_params: dict[str, Any]) -> np.ndarray | None:
    """Return the rows' weights, also if a pipeline's steps get them by name."""
    by_step = [v for key, v in row_params.items() if key.endswith("__sample_weight")]
    are_equal = by_step and all(np.array_equal(each, by_step[0]) for each in by_step)
    return row_params.get("sample_weight", by_step[0] if are_equal else None)


def _is_per_row(name: str, value: Any, row_count: int) -> bool:
    if name in _NOT_PER_ROW.split() or isinstance(value, str | bytes | Mapping | set):
        return False
    if hasattr(value, "shape"):
        return value.shape[:1] == (row_count,)
    return isinstance(value, Sized) and len(value) == row_count


def _copy_arrays(value: Any) -> Any:
    """Copy arrays and frames, also in an ``eval_set``. Callbacks stay shared."""
    if type(value) in (list, tuple):
        return type(value)(map(_copy_arrays, value))
    return value.copy() if hasattr(value, "shape") and hasattr(value, "copy") else value
